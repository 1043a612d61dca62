"""Searches in a loop use what was found before, and still see every change."""

import random
import re
from contextlib import suppress

import pytest

from airflow_provider_dts.scripting.com.ado import criteria
from airflow_provider_dts.scripting.com.msxml import tree
from airflow_provider_dts.scripting.com.msxml.document import Document, XPathDocument
from airflow_provider_dts.vbscript import ScriptError
from tests.support.scripts import said

XML = "<!--top--><r xmlns:p='u'>\n<a k='1'><b>x</b></a>\n<a><p:c/><!--in--></a>t<b/></r>"
QUERIES = [
    "//a",
    "a",
    ".//b",
    "/r/a/b",
    "r//b",
    "//p:c",
    "//a[@k='1']",
    "//@k",
    "//b/text()",
    "*",
    "a[b]",
    "//*[.='x']",
    "//comment()",
    "../b",
]
RECORDSET = """Set rs = CreateObject("ADODB.Recordset")
rs.Fields.Append "id", 3 : rs.Fields.Append "name", 200, 9 : rs.Open
For i = 1 To 200 : rs.AddNew Array("id", "name"), Array(i, "N" & i Mod 90) : Next
"""


def counted(monkeypatch, module, name):
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *arguments: calls.append(1) or function(*arguments))
    return calls


def edit(chance, documents, nodes):
    """Make one change, which may be refused. Any node that was ever seen can take part."""
    node, other, document = chance.choice(nodes), chance.choice(nodes), chance.choice(documents)
    parent = chance.choice([each for each in nodes if each.node_type == 1])
    child, text = chance.choice([*parent.child_nodes, None]), chance.choice(["x", "1", " ", ""])
    makers = [document.create_text_node, document.create_cdata_section, document.create_comment]
    changes = [
        lambda: parent.set_attribute("k", text),
        lambda: parent.remove_attribute("k"),
        lambda: setattr(node, "text", text),
        lambda: parent.insert_before(document.create_element(chance.choice(["a", "b", "p:c"])), child),
        lambda: parent.insert_before(chance.choice(makers)(text), child),
        lambda: parent.insert_before(node, child),
        lambda: parent.append_child(node.clone_node(True)),
        lambda: parent.replace_child(other, child or node),
        node._leave,
    ]
    rare = [
        lambda: setattr(document, "document_element", parent),
        lambda: document.select_nodes(chance.choice(QUERIES)).remove_all(),
        lambda: document.load_xml(XML),
    ]
    with suppress(ScriptError):
        chance.choice(changes * 3 + rare)()


def found_while_editing(seed):
    chance, documents, seen = random.Random(seed), [Document(), XPathDocument()], []
    for document in documents:
        document.preserve_white_space = seed % 3 == 0
        document.set_property("SelectionNamespaces", "xmlns:p='u'")
        document.load_xml(XML)
    nodes = [node for document in documents for node in document.select_nodes("//node() | //@*")]
    start = chance.choice([*documents, *(node for node in nodes if node.node_type == 1)])
    for _ in range(12):
        edit(chance, documents, nodes)
        for query in QUERIES:
            found = [*start.select_nodes(query)]
            nodes += [node for node in found if node not in nodes]
            seen.append([(node.xml, nodes.index(node)) for node in found])
        for node in nodes:
            assert [each.place for each in node.child_nodes] == list(node.places())
    return seen


def test_kept_answers_equal_new_ones(monkeypatch):
    kept = [found_while_editing(seed) for seed in range(60)]
    monkeypatch.setattr(tree, "answer", lambda *arguments: arguments[-1]())
    assert kept == [found_while_editing(seed) for seed in range(60)]


def test_a_comment_that_has_left_the_top_is_not_found():
    (document := XPathDocument()).load_xml(XML)
    document.remove_child(document.select_single_node("//comment()"))
    assert [each.text for each in document.select_nodes("//comment()")] == ["in"]


def test_a_query_in_a_loop_that_builds_and_edits_runs_once(monkeypatch):
    queries = counted(monkeypatch, tree, "select")
    script = """Set d = CreateObject("MSXML2.DOMDocument") : d.loadXML "<r/>"
        For i = 1 To 50 : d.selectSingleNode("//r").appendChild d.createElement("a") : Next
        For i = 0 To 49 : d.getElementsByTagName("a").item(i).text = i : Next
        Say d.documentElement.lastChild.text"""
    assert (said(script), len(queries)) == (["49"], 2)


@pytest.mark.parametrize("order", ["", "name DESC, id"])
def test_an_index_finds_what_a_scan_does(order):
    chance, lines = random.Random(order), [RECORDSET, f'rs.Sort = "{order}" : Set twin = rs.Clone']
    for _ in range(60):
        column, value = chance.choice([("id", chance.randrange(220)), ("name", f"'n{chance.randrange(99)}'")])
        lines += [
            chance.choice(
                [
                    f'rs.MoveFirst : rs.Find "<{column}|{value}>"',
                    f'rs.MoveLast : rs.Find "<{column}|{value}>", 1, -1',
                    f'rs.Filter = "<{column}|{value}> AND id > 9 OR <id|{chance.randrange(220)}>"',
                ]
            ),
            'If Not (rs.BOF Or rs.EOF) Then Say rs("id") & "," & rs.RecordCount & "," & rs.Bookmark : '
            + chance.choice(["rs.Delete", 'rs("name") = "n7"', 'rs("id") = 5 : rs.CancelUpdate']),
            chance.choice(["rs.Filter = 0", 'rs.Filter = 0 : twin.AddNew "id", 210']),
        ]
    script = "\n".join(lines)

    def spelt(form):
        return re.sub(r"<(\w+)\|([\w']+)>", form, script)

    indexed = said(spelt(r"\1 = \2"))
    assert indexed == said(spelt(r"(\1 >= \2 AND \1 <= \2)"))
    assert len(indexed) > 30


def test_a_search_for_each_row_reads_each_value_a_few_times(monkeypatch):
    values = counted(monkeypatch, criteria, "_comparable")
    script = """For i = 1 To 200
        rs.Filter = "id = " & i : total = total + rs("id") : rs.Filter = 0
        rs.Find "id = " & i : total = total + rs("id")
        Next : Say total"""
    assert said(RECORDSET + script) == [str(200 * 201)]
    assert len(values) < 1500

"""The MSXML DOM, from VBScript."""

import logging
import random
from xml.dom import minidom

import pytest

from airflow_provider_dts.dag_run.codec import decode, encode
from airflow_provider_dts.errors import UnsupportedError
from airflow_provider_dts.scripting.com.msxml.document import Document
from airflow_provider_dts.vbscript import NOTHING
from tests.support.scripts import error_number, failure, said

ORDERS = """<?xml version="1.0" encoding="windows-1252"?>
<!-- sent nightly -->
<orders day="Mon">
  <order id="1"><item> Café </item><qty>2</qty></order>
  <order id="2">
    <item><![CDATA[ a<b ]]></item>
    <qty>5</qty>
  </order>
</orders>
"""
XSL = '<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">{}</xsl:stylesheet>'


def quoted(text):
    return '"' + text.replace('"', '""').replace("\n", '" & vbLf & "') + '"'


def loaded(text, name="d", prog_id="MSXML2.DOMDocument"):
    return f'Set {name} = CreateObject("{prog_id}") : {name}.async = False : {name}.loadXML {quoted(text)}\n'


def test_a_file_is_read_with_msxmls_rules_for_blanks(tmp_path):
    (tmp_path / "Orders.xml").write_bytes(ORDERS.encode("cp1252"))
    script = r"""Set d = CreateObject("Microsoft.XMLDOM")
        Say d.load("C:\in\orders.XML") : Say d.parseError
        Say d.childNodes.length : Say d.firstChild.nodeName
        Set root = d.documentElement
        Say root.childNodes.length : Say root.text : Say root.getAttribute("day") : Say root.getAttribute("x")
        For Each order In root.childNodes
            Set item = order.firstChild
            Say order.attributes(0).value & item.text & item.nextSibling.text & item.firstChild.nodeType
        Next
        Say root.firstChild.firstChild.firstChild.nodeValue : Say root.lastChild.nextSibling Is Nothing
        Say root.lastChild.previousSibling Is root.childNodes(0) : Say root.parentNode Is d
        Say d.selectNodes("//order/text()").length : Say d.getElementsByTagName("qty")(1).text
        d.preserveWhiteSpace = True : Say root.childNodes.length : Say root.childNodes(1).text"""
    assert said(script, paths={r"C:\in": str(tmp_path)}) == [
        *("True", "0", "3", "xml", "2", "Café 2  a<b  5", "Mon", "Null", "1Café23", "2 a<b 54"),
        *(" Café ", "True", "True", "True", "0", "5", "5", " Café 2"),
    ]


def test_old_versions_count_from_zero_and_match_names_as_written():
    text = '<r xmlns="urn:a" xmlns:p="urn:p"><n>a</n><n p:k="1">b</n><p:n>c</p:n><or>d</or></r>'
    script = f"""{loaded(text)}{loaded(text, "e", "MSXML2.DOMDocument.6.0")}
        For Each query In Array("r/n[1]", "/r/p:n", "//n[@p:k $eq$ 1 && . != 'x']", _
                "r/or", "r/n[end()]", "//@p:k")
            Say d.selectSingleNode(query).text
        Next
        Say e.selectNodes("r/n").length
        e.setProperty "SelectionNamespaces", "xmlns:a='urn:a'"
        Say e.selectSingleNode("a:r/a:n[1] | a:r/a:or").text
        d.setProperty "SelectionLanguage", "XPath"
        Say d.selectSingleNode("*/*[1]").text : Say d.selectSingleNode("//@*").selectSingleNode("..").text
        {error_number('d.selectNodes "a["')}{error_number('d.selectNodes "count(*)"')}"""
    assert said(script) == [*"bcbdb10aab", "-2147467259", "-2147467259"]
    assert "$ieq$ is not supported" in failure(loaded(text) + "d.selectNodes \"r[n $ieq$ 'A']\"")


def test_a_built_document_is_saved_in_the_encoding_that_it_declares(tmp_path):
    script = (
        r"""Set d = CreateObject("MSXML2.DOMDocument.3.0")
        d.appendChild d.createProcessingInstruction("xml", "version=""1.0"" encoding=""ISO-8859-1"""
        + '"""'
        + r""")
        Set root = d.appendChild(d.createElement("s:Envelope"))
        root.setAttribute "xmlns:s", "urn:s" : root.setAttribute "s:ok", True
        Set a = root.appendChild(d.createElement("a")) : a.text = "é & " & ChrW(8364) & vbCrLf & "<"
        Set k = d.createAttribute("k") : a.setAttributeNode k : k.value = 1.5
        root.insertBefore d.createComment("first"), a
        root.appendChild(d.createElement("b")).appendChild d.createCDATASection("x<y")
        root.appendChild d.createNode(1, "q:c", "urn:q")
        d.save "C:\out.xml" : Say Left(d.xml, 21) : Say d.selectSingleNode("s:Envelope/@s:ok").name"""
    )
    script += (
        "\n" + error_number('d.appendChild d.createElement("second")') + error_number("a.appendChild root")
    )
    script += error_number('d.createElement "a b"') + error_number(r'd.save "C:\none\out.xml"')
    assert said(script, paths={"C:": str(tmp_path)}) == [
        '<?xml version="1.0"?>',
        "s:ok",
        *["-2147467259"] * 3,
        "76",
    ]
    assert (tmp_path / "out.xml").read_bytes() == (
        b'<?xml version="1.0" encoding="ISO-8859-1"?>\r\n<s:Envelope xmlns:s="urn:s" s:ok="-1"><!--first-->'
        b'<a k="1.5">\xe9 &amp; &#8364;\r\n&lt;</a><b><![CDATA[x<y]]></b>'
        b'<q:c xmlns:q="urn:q"/></s:Envelope>\r\n'
    )


@pytest.mark.parametrize(
    "declared, codec", [("UTF-16", "utf-16"), ("UTF-8", "utf-8-sig"), ("Shift_JIS", "cp932"), ("", "utf-8")]
)
def test_a_file_keeps_its_encoding(tmp_path, declared, codec):
    head = f'<?xml version="1.0" encoding="{declared}"?>\r\n' * bool(declared)
    (tmp_path / "a.xml").write_bytes(f"{head}<a>日本</a>\r\n".encode(codec))
    script = r'Set d = CreateObject("MSXML.DOMDocument") : d.load "C:\a.xml" : Say d.text'
    script += r' : d.save "C:\b.xml"'
    assert said(script, paths={"C:": str(tmp_path)}) == ["日本"]
    assert (tmp_path / "b.xml").read_bytes().decode(codec) == f"{head}<a>日本</a>\r\n"


def test_a_node_moves_to_another_document():
    script = f"""{loaded("<a><b><c>1</c></b>tail</a>")}Set e = CreateObject("MSXML2.DOMDocument")
        Set c = d.selectSingleNode("//c") : e.appendChild d.selectSingleNode("a/b") : c.text = 2
        Say d.documentElement.xml : Say e.selectSingleNode("/b/c").text
        Set f = e.cloneNode(True) : c.text = 3 : Say f.text"""
    assert said(script) == ["<a>tail</a>", "2", "2"]


def test_random_edits_give_what_pythons_own_dom_gives():
    for seed in range(150):
        chance, ours, theirs = random.Random(seed), Document(), minidom.parseString("<r>a<x/>b<y>c</y></r>")
        ours.load_xml(theirs.documentElement.toxml())
        for turn in range(12):
            one, other = ours.document_element, theirs.documentElement
            at = chance.randrange(len(other.childNodes) + 1)
            old, their_old = one.child_nodes.item(at), other.childNodes.item(at)
            new, their_new = chance.choice(
                [
                    (ours.create_element(f"e{turn}"), theirs.createElement(f"e{turn}")),
                    (ours.create_text_node(f"t{turn}"), theirs.createTextNode(f"t{turn}")),
                    (ours.create_comment("c"), theirs.createComment("c")),
                ]
            )
            if old is NOTHING:
                one.append_child(new), other.appendChild(their_new)
            elif (edit := chance.randrange(4)) == 0:
                one.insert_before(new, old), other.insertBefore(their_new, their_old)
            elif edit == 1:
                one.replace_child(new, old), other.replaceChild(their_new, their_old)
            elif edit == 2:
                one.append_child(old), other.appendChild(their_old)
            else:
                assert one.remove_child(old).xml == other.removeChild(their_old).toxml()
            other.normalize()
            assert [each.xml for each in one.child_nodes] == [each.toxml() for each in other.childNodes], seed
            assert not other.lastChild or one.last_child.xml == other.lastChild.toxml()


@pytest.mark.parametrize(
    ("edit", "result"),
    [
        ('For Each n In a.selectNodes("node()") : z.appendChild n : Next', "<a/><z>1<b/>2<!--c-->3</z>"),
        ("For Each n In a.childNodes : z.appendChild n : Next", "<a/><z>1<b/>2<!--c-->3</z>"),
        (
            "Set n = a.firstChild\nDo Until n Is Nothing\n"
            "Set m = n.nextSibling : a.removeChild n : Set n = m\nLoop",
            "<a/><z/>",
        ),
        (
            'Set n = a.firstChild : a.insertBefore z, a.firstChild : n.text = "0"',
            "<a><z/>0<b/>2<!--c-->3</a>",
        ),
        ('Set n = a.lastChild : a.text = "new" : z.appendChild n', "<a>new</a><z>3</z>"),
        ("a.insertBefore a.childNodes(1), a.childNodes(2)", "<a>1<b/>2<!--c-->3</a><z/>"),
        ("z.text = a.lastChild.text", "<a>1<b/>2<!--c-->3</a><z>3</z>"),
    ],
)
def test_a_text_that_the_script_holds_stays_itself_while_its_neighbours_move(edit, result):
    start = loaded('<r xml:space="default"><a>1<b/>2<!--c-->3</a><z/></r>')
    script = (
        f"{start}Set r = d.documentElement : Set a = r.firstChild : Set z = r.lastChild\n{edit}\nSay r.xml"
    )
    assert said(script) == [f'<r xml:space="default">{result}</r>']


def test_an_old_pattern_takes_any_name_of_a_prefix():
    script = loaded('<r xmlns:p="urn:p"><p:a/><b/><p:c/></r>') + 'Say d.selectNodes("r/p:*").length'
    assert said(script) == ["2"]


def test_a_stylesheet_writes_large_and_small_numbers_in_full():
    rules = """<xsl:output omit-xml-declaration="yes"/><xsl:template match="r">
        <xsl:variable name="total" select="sum(n)"/><xsl:variable name="tree"><i>1e+10</i>!</xsl:variable>
        <out total="{$total}" braces="{{x}}" both="{concat('(', $total * 2, ',', n[position() = 1])}">
        <xsl:value-of select="1 div 1000000"/>;<xsl:value-of select="$tree"/>;<xsl:value-of select="0 div 0"/>
        </out></xsl:template>"""
    script = loaded("<r><n>1500000000</n><n>0.5</n></r>") + loaded(XSL.format(rules), "s")
    assert said(script + "Say d.transformNode(s)") == [
        '<out total="1500000000.5" braces="{x}" both="(3000000001,1500000000">0.000001;1e+10!;NaN</out>\r\n'
    ]


def test_a_stylesheet_tells_arithmetic_from_a_path_or_a_text():
    selects = [
        "n[1]-n[2]",
        "-n",
        "translate(n, ',', '') * count(n)",
        "n[. = ']' or @k][1]/@k",
        "string(n/@k)",
    ]
    values = "".join(f'<xsl:value-of select="{each}"/>;' for each in selects)
    rules = f'<xsl:output method="text"/><xsl:template match="r">{values}</xsl:template>'
    script = loaded("<r><n k='1e+10'>15000000000</n><n>5</n></r>") + loaded(XSL.format(rules), "s")
    assert said(script + "Say d.transformNode(s)") == ["14999999995;-15000000000;30000000000;1e+10;1e+10;"]


def test_a_failed_load_says_why_and_is_logged(tmp_path, caplog):
    script = loaded("<a/>") + "".join(
        f"Say d.{call} & d.parseError.errorCode & d.parseError.line & d.parseError.srcText & d.xml\n"
        for call in ['loadXML("<a>" & vbLf & "<b></a>")', 'loadXML("")', r'load("C:\none.xml")']
    )
    assert said(script, paths={"C:": str(tmp_path)}) == [
        "False-10728966592<b></a>",
        "False-10728966801",
        "False-21466972100",
    ]
    assert (
        sum("was not loaded" in each.message for each in caplog.records if each.levelno == logging.WARNING)
        == 3
    )


def test_hostile_xml_gets_a_clear_error_and_reads_nothing(tmp_path):
    (secret := tmp_path / "secret.txt").write_text("marked")
    (tmp_path / "outside.dtd").write_text('<!ENTITY e "marked">')
    laughs = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 12))
    texts = {
        "laughs": f'<!DOCTYPE a [<!ENTITY e0 "ha">{laughs}]><a>&e11;</a>',
        "wide": f'<!DOCTYPE a [<!ENTITY e "{"x" * 50_000}">]><a>{"&e;" * 50_000}</a>',
        "deep": "<a>" * 100_000 + "</a>" * 100_000,
        "file": f'<!DOCTYPE a [<!ENTITY e SYSTEM "{secret.as_uri()}">]><a>&e;</a>',
        "dtd": f'<!DOCTYPE a SYSTEM "{tmp_path}/outside.dtd"><a>&e;</a>',
        "parameter": f'<!DOCTYPE a [<!ENTITY % p SYSTEM "{tmp_path}/outside.dtd">%p;]><a>&e;</a>',
        "harmless": '<!DOCTYPE a SYSTEM "a.dtd" [<!ENTITY e "own">]><a>&e;</a>',
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    script = rf"""Set d = CreateObject("MSXML2.DOMDocument") : d.resolveExternals = True
        For Each name In Split("{" ".join(texts)}")
            Say d.load("C:\" & name) & d.text & d.parseError.reason
        Next"""
    *refused, harmless = said(script, paths={"C:": str(tmp_path)})
    assert all(each.startswith("FalseThe XML is nested too deeply, or its entities") for each in refused[:3])
    assert all(each.startswith("False") and "never read" in each for each in refused[3:])
    assert harmless == "Trueown"


def test_xslt_gives_text_a_document_and_takes_parameters(tmp_path):
    sheet = XSL.format(
        '<xsl:param name="p"/><xsl:template match="/"><o p="{$p}">'
        '<xsl:apply-templates select="*/node()"/></o>'
        '</xsl:template><xsl:template match="n"><xsl:value-of select="position()"/><xsl:text> </xsl:text>'
        '<xsl:value-of select="."/></xsl:template>'
    )
    script = loaded("<r>\n <n>é</n>\n <n>b</n>\n</r>") + loaded(sheet, "x")
    script += r"""Say d.transformNode(x)
        Set out = CreateObject("MSXML2.DOMDocument") : d.transformNodeToObject x, out : out.save "C:\out.xml"
        Set t = CreateObject("MSXML2.XSLTemplate") : Set t.stylesheet = x : Set p = t.createProcessor()
        p.input = d : p.addParameter "p", "it's" : p.transform : Say p.output"""
    result = '<?xml version="1.0" encoding="UTF-16"?>\r\n<o p="{}">1 é2 b</o>\r\n'
    assert said(script, paths={"C:": str(tmp_path)}) == [result.format(""), result.format("it's")]
    assert (tmp_path / "out.xml").read_text("utf-16") == result.format("").replace("\r", "")


@pytest.mark.parametrize(
    "body, message",
    [
        ('<xsl:include href="{}"/>', "xsl:include is not supported"),
        (
            "<xsl:template match='/'><xsl:copy-of select=\"document('{}')\"/></xsl:template>",
            "stylesheet failed",
        ),
        (
            '<xsl:template match="/" name="t"><xsl:call-template name="t"/></xsl:template>',
            "stylesheet failed",
        ),
    ],
)
def test_a_stylesheet_reads_nothing_and_cannot_recurse_without_end(tmp_path, body, message):
    (other := tmp_path / "other.xsl").write_text(XSL.format(""))
    assert message in failure(
        loaded("<a/>") + loaded(XSL.format(body.format(other)), "x") + "d.transformNode x"
    )


def test_bytes_go_to_base64_and_back():
    script = f"""{loaded("<a>aGk=</a>")}Set a = d.documentElement : a.dataType = "bin.base64"
        bytes = a.nodeTypedValue : Say LenB(bytes)
        a.dataType = "bin.hex" : a.nodeTypedValue = bytes : Say a.text"""
    assert said(script) == ["2", "6869"]


def test_line_breaks_between_tags_come_back_as_tabs():
    text = "<a>\n\n  <b>\n<c> </c><d/>\n </b>\n</a>"
    script = loaded(text) + f"Say d.xml : d.preserveWhiteSpace = True : d.loadXML {quoted(text)} : Say d.xml"
    tabbed = "<a>\n\t<b>\n\t\t<c> </c><d/>\n\t</b>\n</a>"
    assert said(script) == [f"{each}\n".replace("\n", "\r\n") for each in (tabbed, text)]


def test_an_attribute_brings_its_namespace_and_nesting_has_room():
    script = f"""{loaded("<a/>")}Set k = d.createNode(2, "x:k", "urn:x") : k.value = 1
        d.documentElement.setAttributeNode k : Say d.documentElement.xml
        For Each depth In Array(2048, 2050)
            Say d.loadXML(Replace(Space(depth), " ", "<a>") & Replace(Space(depth), " ", "</a>"))
        Next"""
    assert said(script) == ['<a xmlns:x="urn:x" x:k="1"/>', "True", "False"]


def test_a_document_that_is_left_in_a_global_fails_only_a_later_task_that_uses_it():
    left = decode(encode(decode(encode(Document()))))
    with pytest.raises(UnsupportedError, match="A DOMDocument cannot pass from one Airflow task"):
        left.vb_get("text", ())


def test_shift_jis_is_read_as_windows_reads_it(tmp_path):
    text = "C:\\①~"
    (tmp_path / "a.xml").write_bytes(
        f'<?xml version="1.0" encoding="Shift_JIS"?><r>{text}</r>'.encode("cp932")
    )
    script = r'Set d = CreateObject("MSXML2.DOMDocument") : d.load "C:\a.xml" : Say d.text'
    assert said(script, paths={"C:": str(tmp_path)}) == [text]

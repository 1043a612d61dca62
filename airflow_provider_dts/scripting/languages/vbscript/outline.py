"""Reads a VBScript syntax tree into an `Outline`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from airflow_provider_dts.scripting.languages.outline import COLLECTIONS, PASSWORD_POSITIONS, Mention, Outline
from airflow_provider_dts.vbscript import Script, nodes

# None of these runs SQL or a program, whatever object it is applied to.
_HARMLESS_MEMBERS = {
    *("value", "item", "count", "name", "lastrowcount", "addtocache", "removefromcache", "maxcacherows"),
    *("add", "exists", "keys", "items", "remove", "removeall", "comparemode", "writeline", "write"),
    *("pattern", "global", "ignorecase", "test", "replace", "number", "description", "clear", "raise"),
    *("currentsourcerow", "destinationrowscomplete", "errorrows", "errorcode", "transformstatus"),
}


def outline_of(script: Script) -> Outline:
    outline = Outline(
        functions=[procedure.name for procedure in script.tree.procedures],
        ignores_case=True,
        prog_ids=[Mention(each.prog_id or "", each.line) for each in script.facts.creations],
        only_computes=True,
        may_set_globals=_may_set_globals(script.tree),
        is_dynamic=bool(script.facts.evaluations),
    )
    labelled: list[tuple[str, nodes.Node]] = []
    assigned = defaultdict[str, list[nodes.Node]](list)
    # By id: the members that the node above them has shown to be a lookup's, or to pick one named item.
    explained: set[int] = set()
    for node in nodes.walk(script.tree):
        match node:
            case nodes.Name():
                outline.names.add(node.key)
            case nodes.Literal(value=str(text)):
                outline.strings.append(Mention(text, node.line))
            case nodes.Member(key="execute", target=nodes.Call(target=nodes.Name(key="dtslookups"))):
                outline.members.append(Mention(node.key, node.line))
            case nodes.Member(key=key):
                outline.members.append(Mention(key, node.line))
                outline.only_computes &= key in _HARMLESS_MEMBERS
                outline.walks_package |= key in COLLECTIONS and id(node) not in explained
            case nodes.Call(args=[nodes.Literal(value=str()) | nodes.Name()]):
                explained.add(id(_without(node.target, "item")))
            case nodes.Call(target=nodes.Member(key=key)) if key in PASSWORD_POSITIONS:
                passwords = [node.args[at] for at in PASSWORD_POSITIONS[key] if at < len(node.args)]
                labelled += [("password=", password) for password in passwords]
            case nodes.OnError(target="next"):
                outline.handles_errors = True
            case nodes.Assign(target=target, value=value):
                labelled.append((f"{_label(target)}=", value))
                if isinstance(member := _without(target, "value"), nodes.Member):
                    outline.assigned_members.add(member.key)
                elif isinstance(target, nodes.Name):
                    assigned[target.key].append(value)
                if isinstance(value, nodes.Literal) and isinstance(value.value, str):
                    outline.assigned_strings.append((_label(target), value.value))
            case nodes.Binary(operator="="):
                labelled.append((f"{_label(node.left)}=", node.right))
            case nodes.Concat() | nodes.Binary(operator="+"):
                parts = node.parts if isinstance(node, nodes.Concat) else [node.left, node.right]
                labelled += [(_last_text(before), after) for before, after in pairwise(parts)]
    for label, value in labelled:
        origins = assigned.get(value.key, []) if isinstance(value, nodes.Name) else [value]
        outline.labelled_globals += [(label, name) for each in origins for name in _leading_global(each)]
    for mentions in (outline.members, outline.strings):
        mentions.sort(key=lambda each: each.line)
    outline.uses_globals = "dtsglobalvariables" in outline.names
    outline.reaches_package = any(member.text == "parent" for member in outline.members)
    return outline


def _without(node: nodes.Node, default_member: str) -> nodes.Node:
    """Return `x` for `x.Value` or `x.Item`, which VBScript lets a script leave out."""
    return (node.target or node) if isinstance(node, nodes.Member) and node.key == default_member else node


def _label(node: nodes.Node) -> str:
    """Return the last name in `a`, `a.b` or `a.b("c").Value`."""
    match _without(node, "value"):
        case nodes.NamedNode(name=name):
            return name
        case nodes.Call(args=[key]):
            return _last_text(key)
    return ""


def _last_text(node: nodes.Node) -> str:
    match node:
        case nodes.Literal(value=str(text)):
            return text
        case nodes.Concat(parts=[*_, last]) | nodes.Binary(operator="+", right=last):
            return _last_text(last)
    return ""


def _leading_global(node: nodes.Node) -> Iterator[str]:
    """Yield the name of the global with whose value the expression starts, if it starts with one."""
    while isinstance(node, nodes.Binary) and node.operator == "+":
        node = node.left
    match _without(node, "value"):
        case nodes.Parenthesized(inner=inner) | nodes.Concat(parts=[inner, *_]):
            yield from _leading_global(inner)
        case nodes.Call(target=nodes.Name(key="cstr" | "trim"), args=[inner]):
            yield from _leading_global(inner)
        case nodes.Call(target=target, args=[nodes.Literal(value=str(name))]):
            if _label(_without(target, "item")).lower().endswith("globalvariables"):
                yield name


def _may_set_globals(module: nodes.Module) -> bool:
    """Say whether the script may set a global, even through another name for its object."""
    reads = 0
    for node in nodes.walk(module):
        match node:
            case nodes.Name(key="dtsglobalvariables"):
                reads -= 1
            case nodes.Call(target=nodes.Name(key="dtsglobalvariables")):
                reads += 1
            case nodes.Assign(target=nodes.Member() | nodes.Call() as target) if (
                _root(target) != "dtsdestination"
            ):
                return True
            case nodes.Member(key="parent" | "execute") if _root(node) != "dtslookups":
                return True
    return reads < 0


def _root(node: nodes.Node) -> str:
    while isinstance(node, nodes.Member | nodes.Call) and node.target:
        node = node.target
    return node.key if isinstance(node, nodes.Name) else ""

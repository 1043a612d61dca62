"""Reads a JScript syntax tree into an `Outline`."""

from __future__ import annotations

from collections import defaultdict

from airflow_provider_dts.scripting.languages.jscript.syntax import Node, assigned_by, is_name, line_of, walk
from airflow_provider_dts.scripting.languages.outline import COLLECTIONS, PASSWORD_POSITIONS, Mention, Outline


def outline_of(tree: Node) -> Outline:
    outline = Outline(functions=_functions(tree), ignores_case=True)
    labelled: list[tuple[str, Node]] = []
    assigned = defaultdict[str, list[Node]](list)
    # By id: the nodes that the one above them has shown to be a member's name, to create an object,
    # or to pick one named item.
    explained: set[int] = set()
    has_with = False
    for node in walk(tree):
        match node.type:
            case "Identifier" if id(node) not in explained:
                outline.names.add(node.name.lower())
                outline.is_dynamic |= node.name in ("eval", "Function", "ActiveXObject")
                if has_with:
                    outline.members.append(Mention(node.name.lower(), line_of(node)))
            case "Literal" if isinstance(node.value, str):
                outline.strings.append(Mention(node.value, line_of(node)))
            case "MemberExpression":
                explained |= set() if node.computed else {id(node.property)}
                if key := _member(node):
                    outline.members.append(Mention(key, line_of(node.property)))
                    outline.walks_package |= key in COLLECTIONS and id(node) not in explained
            case "CallExpression" | "NewExpression":
                arguments = node.arguments
                if is_name(node.callee, "ActiveXObject"):
                    explained.add(id(node.callee))
                    outline.prog_ids.append(Mention(first_text(node), line_of(node)))
                elif len(arguments) == 1 and first_text(node):
                    explained.add(id(_without(node.callee, "item")))
                elif places := PASSWORD_POSITIONS.get(_member(node.callee)):
                    labelled += [("password=", arguments[at]) for at in places if at < len(arguments)]
            case "BinaryExpression" if node.operator == "+":
                labelled.append((_last_text(node.left), node.right))
            case "TryStatement":
                outline.handles_errors = True
            case "WithStatement":  # From here on, any name may be a member.
                has_with = outline.walks_package = True
        target, value = (
            (node.id, node.init) if node.type == "VariableDeclarator" else (assigned_by(node), node.right)
        )
        if target and (key := _member(_without(target, "value")) or _label(target).lower() * has_with):
            outline.assigned_members.add(key)
        if target and value:
            labelled.append((f"{_label(target)}=", value))
            assigned[target.name or ""].append(value)
            if isinstance(value.value, str):
                outline.assigned_strings.append((_label(target), value.value))
    for label, value in labelled:
        origins = assigned.get(value.name, []) if value.type == "Identifier" else [value]
        outline.labelled_globals += [(label, name) for name in map(_leading_global, origins) if name]
    for mentions in (outline.members, outline.strings):
        mentions.sort(key=lambda each: each.line)
    outline.uses_globals = outline.may_set_globals = "dtsglobalvariables" in outline.names
    outline.reaches_package = any(member.text == "parent" for member in outline.members)
    return outline


def first_text(call: Node) -> str:
    """Return a call's first argument if it is a string literal, or else nothing."""
    return next((each.value for each in call.arguments[:1] if isinstance(each.value, str)), "")


def _functions(tree: Node) -> list[str]:
    declared = [each for statement in tree.body for each in statement.declarations or [statement]]
    return [each.id.name for each in declared if (each.init or each).type.startswith("Function")]


def _member(node: Node) -> str:
    """Return `b` for `a.B` and `a["B"]`, or else nothing."""
    if node.type != "MemberExpression":
        return ""
    return str((_last_text(node.property) if node.computed else node.property.name).lower())


def _without(node: Node, default_member: str) -> Node:
    return node.object if _member(node) == default_member else node


def _label(node: Node) -> str:
    """Return the last name in `a`, `a.b` or `a.b("c").Value`."""
    node = _without(node, "value")
    if node.type == "CallExpression":
        return _last_text(node.arguments[0]) if node.arguments else ""
    return node.name or _member(node)


def _last_text(node: Node) -> str:
    while node.operator == "+" and node.right:
        node = node.right
    return node.value if isinstance(node.value, str) else ""


def _leading_global(node: Node) -> str:
    """Return the name of the global with whose value the expression starts, if it starts with one."""
    while True:
        node = _without(node, "value")
        if node.operator == "+" and node.left:
            node = node.left
        elif node.callee and is_name(node.callee, "String") and node.arguments:
            node = node.arguments[0]
        else:
            is_global = node.callee and _label(_without(node.callee, "item")).lower().endswith(
                "globalvariables"
            )
            return first_text(node) if is_global else ""

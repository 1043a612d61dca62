"""Parses a Python script, and reads its syntax tree into an `Outline`."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from airflow_provider_dts.errors import did_you_mean
from airflow_provider_dts.model.script_text import ScriptText
from airflow_provider_dts.scripting.languages.outline import COLLECTIONS, PASSWORD_POSITIONS, Mention, Outline
from airflow_provider_dts.scripting.languages.uses import Root, Use

FILE_NAME = "<script>"
PARSE_ERRORS = (SyntaxError, ValueError, RecursionError, MemoryError)

_HARMLESS_MEMBERS = {"lookup", "log", "globals", "row_number", "rows_written", "rows_rejected", "error"}
_HARMLESS_MODULES = {"collections", "datetime", "decimal", "hashlib", "json", "math", "re", "string", "uuid"}
_WAYS_OUT = {"__import__", "eval", "exec", "getattr", "open", "execute", "connect", "create_object"}
_PROGRAMS = {"subprocess", "os.system", "os.popen"}


@lru_cache(256)
def parsed(code: str) -> ast.Module:
    tree = ast.parse(code, FILE_NAME)
    compile(tree, FILE_NAME, "exec")  # Some mistakes, such as a stray `return`, show only now.
    return tree


def find_mistakes(script: ScriptText) -> Iterator[tuple[int, str]]:
    try:
        tree = parsed(script.code)
    except PARSE_ERRORS as error:
        yield (
            getattr(error, "lineno", None) or 1,
            f"This is not valid Python: {getattr(error, 'msg', error)}.",
        )
        return
    functions = _functions(tree)
    if script.function and script.function not in functions:
        yield 1, f"The script must define `{script.function}(dts)`.{did_you_mean(script.function, functions)}"


def _functions(tree: ast.Module) -> list[str]:
    return [node.name for node in tree.body if isinstance(node, ast.FunctionDef)]


def outline_of(tree: ast.Module) -> Outline:
    everything = list(ast.walk(tree))
    outline = Outline(
        has_own_io=True, may_set_globals=True, only_computes=all(map(_only_computes, everything))
    )
    # By id: docstrings, which are comments, and the members that pick one named item.
    explained: set[int] = set()
    has_computed_member = False
    for node in everything:
        match node:
            case ast.FunctionDef():
                outline.functions.append(node.name)
            case ast.Expr(value=ast.Constant() as inner):
                explained.add(id(inner))
            case ast.Subscript(slice=ast.Constant() | ast.Name()):
                explained.add(id(node.value))
            case ast.Constant(value=str(text)) if id(node) not in explained:
                outline.strings.append(Mention(text, node.lineno))
            case ast.Name():
                outline.names.add(node.id.lower())
                outline.is_dynamic |= node.id in ("eval", "exec")
            case ast.Attribute(attr=name):
                outline.members.append(Mention(name.lower(), node.lineno))
                outline.walks_package |= name in COLLECTIONS and id(node) not in explained
            case ast.Call(func=ast.Name(id="getattr" | "setattr"), args=[owner, name, *_]):
                if isinstance(name, ast.Constant):
                    outline.members.append(Mention(str(name.value).lower(), node.lineno))
                else:
                    has_computed_member = True
                    outline.is_dynamic |= _label(owner) == "dts"
        outline.programs += _programs(node)
    for mentions in (outline.members, outline.strings):
        mentions.sort(key=lambda each: each.line)
    members = {member.text for member in outline.members}
    outline.uses_globals, outline.reaches_package = "globals" in members, "package" in members
    outline.is_dynamic |= has_computed_member and outline.reaches_package
    outline.needed_globals = _needed_globals(everything)
    _read_labelled_values(everything, outline)
    return outline


def _needed_globals(nodes: list[ast.AST]) -> list[Mention]:
    copies = (each for each in nodes if isinstance(each, ast.Assign) and _label(each.value) == "globals")
    holders = {"globals", *(_label(target) for each in copies for target in each.targets)}
    reads = (each for each in nodes if isinstance(each, ast.Subscript) and isinstance(each.ctx, ast.Load))
    return [
        Mention(_label(each), each.lineno) for each in reads if _label(each) and _label(each.value) in holders
    ]


def column_uses(tree: ast.Module) -> list[Use]:
    """Return each `source[...]`, `destination[...]` and `dts.lookup(...)`, as VBScript would write it."""
    from airflow_provider_dts.vbscript.known_texts import KnownText

    uses = []
    for node in ast.walk(tree):
        match node:
            case ast.Subscript(value=ast.Name(id="source" | "destination" as name), slice=key):
                root = f"dts{name}"
            case ast.Call(func=ast.Attribute(value=ast.Name(id="dts"), attr="lookup"), args=[key, *_]):
                root = "dtslookups"
            case _:
                continue
        text = KnownText(str(key.value), True) if isinstance(key, ast.Constant) else KnownText()
        uses.append(Use(Root(root), "", (text,), node.lineno))
    return sorted(uses, key=lambda use: use.line)


def _only_computes(node: ast.AST) -> bool:
    match node:
        case ast.Import(names=names):
            return all(each.name in _HARMLESS_MODULES for each in names)
        case ast.ImportFrom(module=module):
            return module in _HARMLESS_MODULES
        case ast.Attribute(value=ast.Name(id="dts"), attr=name):
            return name in _HARMLESS_MEMBERS
        case ast.Attribute(attr=name) | ast.Name(id=name):
            return name not in _WAYS_OUT
    return True


def _programs(node: ast.AST) -> list[Mention]:
    match node:
        case ast.Import():
            names = [each.name for each in node.names]
        case ast.ImportFrom():
            names = [node.module or "", *(f"{node.module}.{each.name}" for each in node.names)]
        case ast.Attribute(value=ast.Name(id=owner)):
            names = [owner, f"{owner}.{node.attr}"]
        case _:
            return []
    return [Mention(name, node.lineno) for name in names if name in _PROGRAMS]


def _read_labelled_values(everything: list[ast.AST], outline: Outline) -> None:
    labelled: list[tuple[str, ast.expr]] = []
    assigned = defaultdict[str, list[ast.expr]](list)
    for node in everything:
        match node:
            case ast.Assign(targets=[*_, target], value=value):
                labelled.append((f"{_label(target)}=", value))
                if isinstance(target, ast.Name):
                    assigned[target.id].append(value)
                if isinstance(value, ast.Constant) and isinstance(value.value, str):
                    outline.assigned_strings.append((_label(target), value.value))
            case ast.keyword(arg=str(name)):
                labelled.append((f"{name}=", node.value))
            case ast.Dict():
                pairs = zip(node.keys, node.values, strict=True)
                labelled += [(f"{_label(key)}=", value) for key, value in pairs if key]
            case ast.Call(func=ast.Attribute(attr=method), args=arguments):
                places = PASSWORD_POSITIONS.get(method.replace("_", ""), ())
                labelled += [("password=", arguments[at]) for at in places if at < len(arguments)]
            case ast.JoinedStr():
                labelled += [(_label(before), after) for before, after in pairwise(node.values)]
            case ast.BinOp(op=ast.Add()):
                before = node.left.right if isinstance(node.left, ast.BinOp) else node.left
                labelled.append((_label(before), node.right))
    for label, value in labelled:
        value = value.value if isinstance(value, ast.FormattedValue) else value
        for origin in assigned.get(value.id, []) if isinstance(value, ast.Name) else [value]:
            while isinstance(origin, ast.BinOp):
                origin = origin.left
            if isinstance(origin, ast.Subscript) and _label(origin.value) == "globals":
                outline.labelled_globals.append((label, _label(origin)))


def _label(node: ast.expr) -> str:
    """Return the last name in `a`, `a.b`, `a.b["c"]` or `"c"`."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.Constant(value=str(name)):
            return name
        case ast.Subscript(slice=ast.Constant(value=str(name))):
            return name
    return ""

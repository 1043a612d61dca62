"""Finds the columns and globals that a script names outright, so that no row has to look for them again."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields
from functools import partial
from typing import Any

from airflow_provider_dts.scripting.objects.global_variables import GlobalVariables
from airflow_provider_dts.scripting.transform.columnar.names import PURE_FUNCTIONS
from airflow_provider_dts.scripting.transform.row_objects import PumpCollection
from airflow_provider_dts.vbscript import ScriptError, Variant, nodes
from airflow_provider_dts.vbscript.compiler.scopes import EVALUATORS
from airflow_provider_dts.vbscript.runtime.appending import Growing
from airflow_provider_dts.vbscript.runtime.calls import let

_NAMING = (nodes.Dim, nodes.Const, nodes.Parameter, nodes.Procedure)


def add_shortcuts(
    collections: Mapping[str, PumpCollection], variables: GlobalVariables | None, module: nodes.Module
) -> None:
    everything = list(nodes.walk(module))
    own = {node.key for node in everything if isinstance(node, _NAMING)}
    targets = (node.target for node in everything if isinstance(node, nodes.Assign | nodes.ReDim))
    own |= {target.key for target in targets if isinstance(target, nodes.Name)}
    mentioned = {node.key for node in everything if isinstance(node, nodes.Name)}
    if mentioned & EVALUATORS or own & {*collections, "dtsglobalvariables"}:
        return
    appends = {id(node) for node in everything if nodes.is_append(node)}
    rewriter = _Rewriter(collections, variables, PURE_FUNCTIONS - own, appends)
    for node in reversed(everything):
        for field in fields(node):
            child = getattr(node, field.name)
            rewritten = partial(rewriter.rewritten, rewriter.takes_value(node, field.name))
            if isinstance(child, list):
                child[:] = map(rewritten, child)
            elif not _is_assigned(node, field.name):
                setattr(node, field.name, rewritten(child))


def _is_assigned(parent: nodes.Node, field: str) -> bool:
    return field == "target" and isinstance(parent, nodes.Assign | nodes.ReDim | nodes.Call)


class _Rewriter:
    def __init__(
        self,
        collections: Mapping[str, PumpCollection],
        variables: GlobalVariables | None,
        functions: frozenset[str],
        appends: set[int],
    ) -> None:
        self._collections, self._variables, self._functions = collections, variables, functions
        self._appends = appends

    def takes_value(self, parent: nodes.Node, field: str) -> bool:
        """Say whether an object in that place stands for its value."""
        match parent:
            case nodes.Binary():
                return parent.operator != "is"
            case nodes.Assign():
                return not parent.is_set
            case nodes.Call(target=nodes.Name(key=key)):
                return key in self._functions
        return isinstance(parent, nodes.Concat | nodes.Branch | nodes.Select | nodes.CaseTest)

    def rewritten(self, takes_value: bool, node: Any) -> Any:
        match node, literal_item(node.target if isinstance(node, nodes.Assign) else node):
            case nodes.Assign(is_set=False), ("dtsdestination", key) if column := self._find(
                "dtsdestination", key
            ):
                return nodes.Shortcut(node.line, column.shortcut(), [node.value])
            case nodes.Assign(is_set=False), ("dtsglobalvariables", str(key)) if self._variables:
                write = partial(_set_global, self._variables, key)
                return nodes.Shortcut(node.line, write, [node.value], id(node) in self._appends)
            case _ if isinstance(node, nodes.Assign) or not (takes_value or isinstance(node, nodes.Member)):
                pass
            case _, ("dtssource", key) if column := self._find("dtssource", key):
                return nodes.Shortcut(node.line, column.shortcut(), [])
            case nodes.Member(), ("dtsglobalvariables", str(key)) if self._variables:
                return nodes.Shortcut(node.line, partial(_get_global, self._variables, key), [])
        return node

    def _find(self, collection: str, key: Variant) -> Any:
        return find_column(self._collections[collection], key)


def find_column(collection: PumpCollection, key: Variant) -> Any:
    """Return the column of that name or position, or None: the row that comes to it will say so."""
    try:
        return collection.vb_get("", (key,))
    except ScriptError:
        return None


def _get_global(variables: GlobalVariables, name: str) -> Variant:
    return variables.item(name).value


def _set_global(variables: GlobalVariables, name: str, value: Variant) -> None:
    if type(value) is Growing:
        variables.append(name, value)
    else:
        variables.write(name, let(value))


def literal_item(node: Any) -> tuple[str, Variant] | None:
    """Return the name and the literal in `name(literal)` or `name(literal).Value`."""
    match node.target if isinstance(node, nodes.Member) and node.key == "value" else node:
        case nodes.Call(target=nodes.Name(key=name), args=[nodes.Literal(value=key)]):
            return name, key
    return None

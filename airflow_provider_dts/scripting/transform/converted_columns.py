"""Finds the source columns whose text a transformation script turns straight into dates or numbers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from airflow_provider_dts.scripting.transform.row_objects import PumpCollection
from airflow_provider_dts.scripting.transform.shortcuts import find_column, literal_item
from airflow_provider_dts.vbscript import nodes

_DATE, _NUMBER = pa.timestamp("us"), pa.float64()
_DATE_FUNCTIONS = ("cdate", "datevalue", "year", "month", "day", "weekday", "formatdatetime")
_NUMBER_FUNCTIONS = ("cdbl", "csng", "ccur", "clng", "cint", "round", "formatnumber", "formatcurrency")
# What each function makes of its first arguments.
_ARGUMENTS: Mapping[str, tuple[pa.DataType | None, ...]] = {
    **dict.fromkeys(_DATE_FUNCTIONS, (_DATE,)),
    **dict.fromkeys(_NUMBER_FUNCTIONS, (_NUMBER,)),
    "datepart": (None, _DATE),
    "dateadd": (None, None, _DATE),
    "datediff": (None, _DATE, _DATE),
}


def converted_columns(
    module: nodes.Module, collections: Mapping[str, PumpCollection]
) -> dict[int, tuple[int, pa.DataType]]:
    """Return each such column's position and the type that it becomes, by the id of the converted node.

    The text may be trimmed, and may pass through a variable that is assigned in one place.
    """
    everything = list(nodes.walk(module))
    if any(isinstance(node, nodes.Name) and node.key == "setlocale" for node in everything):
        return {}
    assigned = defaultdict[str, list[nodes.Node]](list)
    for node in everything:
        if isinstance(node, nodes.Assign) and isinstance(node.target, nodes.Name):
            assigned[node.target.key].append(node.value)

    def column(collection: str, node: nodes.Node) -> Any:
        item = literal_item(node)
        return find_column(collections[collection], item[1]) if item and item[0] == collection else None

    def conversions(node: nodes.Node) -> Iterator[tuple[nodes.Node, pa.DataType | None]]:
        match node:
            case nodes.Assign(is_set=False) if destination := column("dtsdestination", node.target):
                yield node.value, destination.column.type
            case nodes.Call(target=nodes.Name(key=key)):
                yield from zip(node.args, _ARGUMENTS.get(key, ()), strict=False)
            case nodes.Binary(operator="-" | "*" | "/"):
                yield from ((node.left, _NUMBER), (node.right, _NUMBER))

    found = {}
    for value, kind in (each for node in everything for each in conversions(node)):
        origin = _bare(value)
        if isinstance(origin, nodes.Name) and len(assigned[origin.key]) == 1:
            origin = _bare(assigned[origin.key][0])
        if kind is not None and (source := column("dtssource", origin)):
            found[id(value)] = source.index, kind
    return found


def _bare(node: nodes.Node) -> nodes.Node:
    match node:
        case nodes.Parenthesized(inner=inner):
            return _bare(inner)
        case nodes.Call(target=nodes.Name(key="trim" | "ltrim" | "rtrim" | "cstr"), args=[inner]):
            return _bare(inner)
    return node

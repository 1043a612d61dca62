"""Which timings a run takes."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from benchmarks.cases import CASES
from benchmarks.data import LOOKUP_KEYS, PUMP_SHAPES, fitted
from benchmarks.harness import FEW

USUAL, MANY = 2_000_000, 20_000_000
MARIADB_ROWS, SHEET_ROWS = 200_000, 50_000
KEYED_ROWS, TSQL_TURNS = 500_000, 50_000
SIZES = (FEW, USUAL, MANY)
SCRIPT_TURNS = {"appends": 1_000_000, "moves": 10_000}
FEATURE_SIZES = {
    "german": 200_000,
    "procedure": 200,
    "xml": 5000,
    "jscript": 5000,
    "xls-in": 6000,
    "xls-out": 6000,
    "compare": 100_000,
    "report": 150,
    "jobs": 150,
}
"""The usual size of each case that is also timed at ten times that."""


class Key(NamedTuple):
    case: str
    tool: str
    shape: str = ""
    rows: int = 0


# Cases, shapes, rows, and tools with their runs; `*` is each of the case's other tools, once.
# Small sizes come first, and warm the caches.
_DEFAULT = [
    ("start", "", 0, "dts:5 import:5"),
    ("parse", "", 0, "python:3 by-hand:3"),
    ("csv postgres", "narrow", FEW, "dts:3 python:3 psql:3 dag:2 *"),
    ("fixed-width text-out", "narrow", FEW, "dts:2 python psql:2"),
    ("tds duckdb", "narrow", FEW, "dts:2 duckdb:2 *"),
    ("simple-script counting-script looping-script lookup", "people", FEW, "*"),
    ("csv postgres", "narrow", USUAL, "dts:3 psql:3 python:2 dlt:2 connectorx:2 *"),
    ("csv postgres", "wide", USUAL, "dts:2 psql:2 connectorx"),
    ("csv postgres", "blobs", 20_000, "dts psql connectorx"),
    ("fixed-width text-out", "narrow", USUAL, "dts:2 psql:2 *"),
    ("spellings", "dated timed", USUAL, "dts:2 us:2 us-locale:2"),
    ("tds duckdb", "narrow", USUAL, "dts:2 freebcp:2 duckdb:2 *"),
    ("from-mariadb to-mariadb odbc", "narrow", MARIADB_ROWS, "dts:2 connectorx dlt sling pandas"),
    ("excel-in excel-out", "narrow", SHEET_ROWS, "dts:2 dlt sling pandas"),
    ("plain-copy", "people", USUAL, "dts:2"),
    ("simple-script", "people", USUAL, "dts:2 *"),
    ("counting-script looping-script lookup", "people", USUAL, "dts asppy row-by-row:3"),
    ("lookup", "people", LOOKUP_KEYS, "dts:2 row-by-row"),
    ("changes", "plain", 200_000, "dts:2 *"),
    ("changes", "plain", USUAL, "dts row-by-row"),
    ("changes", "cyrillic", 200_000, "dts row-by-row"),
    ("changes", "trigger", 200_000, "dts:2 row-by-row"),
    ("rejects", "clean", 1_000_000, "dts:2"),
    ("rejects", "dirty", 1_000_000, "dts:2 *"),
    ("rejects", "half-duplicate half-unconvertible", 1_000_000, "dts"),
    *((case, "", rows, "dts") for case, most in SCRIPT_TURNS.items() for rows in (most // 10, most)),
    ("tsql-loops tsql-loops-duckdb", "while cursor calls upserts inserts", TSQL_TURNS, "*"),
    ("tsql-queries", "not-in join lookup update", FEW, "*"),
    ("tsql-queries", "not-in join lookup update", KEYED_ROWS, "*"),
    *((case, *CASES[case].shapes, n, "*") for case, rows in FEATURE_SIZES.items() for n in (rows, rows * 10)),
    ("access", "", 0, "python:3 mdb-export:3"),
    ("foodmart", "", 0, "dts:3 shell:3 dag-one-task:2 dag:2 dag-no-op:2 *"),
    ("chain", "", 0, "dag:3 dag-no-op:3 *"),
    ("csv postgres duckdb", "narrow", MANY, "dts"),
]


def default_plan() -> dict[Key, int]:
    """The number of runs of each timing."""
    plan = {}
    for cases, shapes, rows, tools in _DEFAULT:
        runs = {tool: int(count or 1) for tool, _, count in (each.partition(":") for each in tools.split())}
        for case, shape in product(cases.split(), shapes.split() or [""]):
            for tool in CASES[case].tools:
                if count := runs.get(tool, runs.get("*")):
                    plan[Key(case, tool, shape, rows)] = count
    return plan


def cross_product(sizes: Sequence[int], shapes: Sequence[str]) -> Iterator[Key]:
    """`shapes` chooses among the pumps' shapes. Cases with data of their own keep it."""
    for name, case in CASES.items():
        chosen = [each for each in case.shapes if each in shapes or each not in PUMP_SHAPES]
        for rows, shape, tool in product(sizes, chosen, case.tools):
            yield Key(name, tool, shape, fitted(shape, min(rows, case.most_rows)))

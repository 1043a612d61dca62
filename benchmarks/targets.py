"""What the project aims for, as ratios between timings."""

import operator
from collections.abc import Callable, Iterable
from typing import NamedTuple

from benchmarks.cases import CASES
from benchmarks.harness import FEW, OURS
from benchmarks.plan import KEYED_ROWS, MANY, MARIADB_ROWS, SCRIPT_TURNS, SHEET_ROWS, TSQL_TURNS, USUAL, Key

MOST_MEGABYTES = 300
MOST_MEMORY_GROWTH = 1.1
"""What counts as the same memory, at ten times the rows."""

_COMPARISONS = {"at most": operator.le, "under": operator.lt, "at least": operator.ge, "over": operator.gt}


class Target(NamedTuple):
    ours: Key
    others: tuple[Key, ...]
    name: str
    """Of the others."""
    comparison: str
    bound: float
    combine: Callable[[Iterable[float]], float] = sum
    """Makes one time of the others'."""
    start_up_aside: bool = False
    """Whether each side's time on a few rows is taken off."""

    @property
    def timings(self) -> list[Key]:
        """Ours, the others, and then any that stand for their start-up, in the same order."""
        sides = [self.ours, *self.others]
        return sides + [key._replace(rows=FEW) for key in sides if self.start_up_aside]

    @property
    def is_speed_up(self) -> bool:
        return self.comparison in ("at least", "over")

    def ratio(self, our_seconds: float, other_seconds: float) -> float:
        return other_seconds / our_seconds if self.is_speed_up else our_seconds / other_seconds

    def is_met(self, ratio: float) -> bool:
        return bool(_COMPARISONS[self.comparison](ratio, self.bound))

    def __str__(self) -> str:
        relation = "as fast as" if self.is_speed_up else "the time of"
        aside = ", start-up aside" * self.start_up_aside
        return f"{self.comparison} {self.bound:g}x {relation} {self.name}{aside}"


def _beside(ours: Key, tool: str, name: str, comparison: str, bound: float) -> Target:
    return Target(ours, (ours._replace(tool=tool),), name, comparison, bound)


def _beside_best_peer(ours: Key) -> Target:
    peers = tuple(ours._replace(tool=tool) for tool in CASES[ours.case].tools if tool not in OURS)
    return Target(ours, peers, "the best peer", "at least", 2, combine=min)


def _usual(case: str, shape: str = "narrow", rows: int = USUAL) -> Key:
    return Key(case, "dts", shape, rows)


_CSV, _POSTGRES, _TDS, _FOODMART = _usual("csv"), _usual("postgres"), _usual("tds"), Key("foodmart", "dts")
_CLEAN = _usual("rejects", "clean", 1_000_000)
_IMPORT = (Key("start", "import"),), "importing pyarrow and duckdb"

TARGETS = [
    _beside(_CSV, "psql", "`psql` COPY", "at most", 1.5),
    *(
        _beside(_usual("postgres", shape), "psql", "a `psql` pipe", "at most", 1.4)
        for shape in ("narrow", "wide")
    ),
    _beside(_POSTGRES, "connectorx", "ConnectorX + ADBC", "at least", 2),
    _beside(_POSTGRES, "sling", "Sling", "at least", 4),
    _beside(_POSTGRES, "generic-transfer", "`GenericTransfer`", "at least", 15),
    _beside(_TDS, "freebcp", "freebcp", "at most", 1.3),
    _beside(_TDS, "insert-rows", "`MsSqlHook.insert_rows`", "at least", 30),
    Target(_usual("fixed-width"), (_CSV,), "the CSV load", "at most", 2),
    Target(_usual("text-out"), (_CSV,), "the CSV load", "at most", 2),
    *(
        _beside(_usual(case), tool, "the database's own COPY", "at most", 1.5)._replace(start_up_aside=True)
        for case, tool in (("text-out", "psql"), ("duckdb", "duckdb"))
    ),
    *(_beside_best_peer(_usual(case, rows=MARIADB_ROWS)) for case in ("from-mariadb", "to-mariadb", "odbc")),
    *(_beside_best_peer(_usual(case, rows=SHEET_ROWS)) for case in ("excel-in", "excel-out")),
    *(
        _beside(Key("spellings", tool, "dated", USUAL), "dts", "the same rows in ISO form", "at most", 1.3)
        for tool in ("us", "us-locale")
    ),
    _beside(Key("access", "python"), "mdb-export", "`mdb-export`", "at least", 2),
    Target(
        _usual("simple-script", "people"), (_usual("plain-copy", "people"),), "a plain copy", "at most", 2
    ),
    _beside(_usual("counting-script", "people"), "asppy", "ASPPY", "at least", 15),
    _beside(_usual("looping-script", "people"), "asppy", "ASPPY", "at least", 15),
    _beside(_usual("lookup", "people"), "row-by-row", "one query a row", "at least", 10),
    *(
        _beside(_usual("changes", shape, rows), "row-by-row", "one statement a row", "at least", 8)
        for shape, rows in (("plain", USUAL), ("cyrillic", 200_000))
    ),
    *(
        Target(_usual("rejects", shape, 1_000_000), (_CLEAN,), "a clean load", "under", bound)
        for shape, bound in (("dirty", 2), ("half-duplicate", 5), ("half-unconvertible", 5))
    ),
    *(
        Target(_usual(case, "", rows), (_usual(case, "", rows // 10),), "a tenth of the rows", "at most", 10)
        for case, rows in SCRIPT_TURNS.items()
    ),
    *(
        _beside(_usual("tsql-queries", shape, KEYED_ROWS), "psql", "hand-written SQL", "at most", 2)._replace(
            start_up_aside=True
        )
        for shape in CASES["tsql-queries"].shapes
    ),
    *(
        _beside(_usual(case, shape, TSQL_TURNS), "singly", "each statement by itself", "at least", 10)
        for case in ("tsql-loops", "tsql-loops-duckdb")
        for shape in CASES[case].shapes
    ),
    _beside(_FOODMART, "shell", "a shell script", "over", 1),
    Target(
        Key("foodmart", "dag"),
        (Key("foodmart", "dag-no-op"), _FOODMART),
        "no-op tasks plus `dts run`",
        "at most",
        1.15,
    ),
    _beside(Key("chain", "dag"), "dag-no-op", "no-op tasks", "at most", 1.25),
    _beside(Key("foodmart", "dag-one-task"), "dag-stock", "stock operators", "at least", 4),
    _beside(Key("parse", "python"), "by-hand", "a hand-written DAG", "under", 1.5),
    Target(_usual("csv", rows=FEW), *_IMPORT, "under", 3),
    Target(Key("start", "dts"), *_IMPORT, "under", 1),
]
MEMORY = [(_usual(case), _usual(case, rows=MANY)) for case in ("csv", "postgres", "duckdb")]

"""Translated T-SQL: loops, a script of INSERTs, NOT IN, and keys of text."""

import sys
from functools import partial
from typing import Any, NamedTuple

import duckdb

from benchmarks.harness import FEW, OURS, Bench, Case, Tool, Work, fingerprint, psql, sql

_TABLES = """
    CREATE TABLE facts (id int PRIMARY KEY, name varchar(30));
    CREATE TABLE names AS SELECT i::int AS id, ('name ' || i)::varchar(30) AS name
    FROM generate_series(1, {}) AS s (i)
"""
_PROCEDURE = "CREATE PROC put @id int, @name varchar(30) AS INSERT INTO facts VALUES (@id, @name)"
_NAME = "'name ' + CAST(@id AS varchar(10))"
_WHILE = "SET @id = 1 WHILE @id <= {rows} BEGIN {body} SET @id = @id + 1 END"
_CURSOR = """
    DECLARE c CURSOR FOR SELECT id, name FROM names OPEN c FETCH c INTO @id, @name
    WHILE @@FETCH_STATUS = 0 BEGIN {body} FETCH c INTO @id, @name END
"""
_LOOPS = {
    "while": (_WHILE, f"INSERT INTO facts VALUES (@id, {_NAME})"),
    "cursor": (_CURSOR, "INSERT INTO facts VALUES (@id, @name)"),
    "calls": (_WHILE, f"SET @name = {_NAME} EXEC put @id, @name"),
    "upserts": (
        "INSERT INTO facts SELECT id, 'old' FROM names WHERE id % 2 = 0" + _CURSOR,
        "UPDATE facts SET name = @name WHERE id = @id "
        "IF @@ROWCOUNT = 0 INSERT INTO facts VALUES (@id, @name)",
    ),
}
_STATEMENTS_PER_BATCH = 10_000
_SINGLY = """
import sys
from airflow_provider_dts import run_package
from airflow_provider_dts.stores.sql.translation import group_host, plain_values
from airflow_provider_dts.tsql.syntax import parser

def refuse(*_):
    raise plain_values.NotPlainError

for method in ("holds", "computed", "converted"):
    setattr(plain_values.PlainValues, method, refuse)
group_host.GroupHost.is_ready = lambda _: False
parser.LEAST_SERIES = sys.maxsize
sys.exit(run_package(sys.argv[1]).result != "success")
"""


def _statements(shape: str, rows: int) -> str:
    if shape == "inserts":
        return "".join(
            f"INSERT INTO facts VALUES ({i}, 'name {i}')\n" + "GO\n" * (i % _STATEMENTS_PER_BATCH == 0)
            for i in range(1, rows + 1)
        )
    loop, body = _LOOPS[shape]
    return f"DECLARE @id int, @name varchar(30) {loop.format(rows=rows, body=body)}"


def _task(text: str) -> dict[str, object]:
    return {"execute_sql": {"connection": "target", "sql": text}}


def loops(bench: Bench, shape: str, rows: int, *, on_duckdb: bool) -> Work:
    name, file = f"tsql_{shape}_{rows}{'_duckdb' * on_duckdb}", bench.folder / "tsql.duckdb"
    task = _task(f"{_PROCEDURE}\nGO\n{_statements(shape, rows)}")
    timers = bench.one_step(name, task, target=f"duckdb:///{file}" if on_duckdb else bench.target)
    timers["singly"] = bench.command(sys.executable, "-c", _SINGLY, bench.dags / name / f"{name}.yaml")

    def run(statements: str) -> list[tuple[Any, ...]]:
        if not on_duckdb:
            return sql(bench.target, statements)
        with duckdb.connect(file) as connection:
            return connection.execute(statements).fetchall()

    def reset() -> None:
        file.unlink(missing_ok=True) if on_duckdb else bench.empty_target()
        run(_TABLES.format(rows))

    found = "SELECT count(*), min(id), max(id) FROM facts WHERE name = 'name ' || id"
    return Work(timers, reset, lambda: run(found), [(rows, 1, rows)])


class _Query(NamedTuple):
    tsql: str
    by_hand: str = ""
    needs_index: bool = False
    setup: str = "SELECT"


_QUERIES = {
    "not-in": _Query(
        "INSERT INTO found SELECT id, id FROM facts WHERE id NOT IN (SELECT id FROM codes)",
        "INSERT INTO found SELECT id, id FROM facts f WHERE NOT EXISTS (SELECT FROM codes WHERE id = f.id)",
    ),
    "join": _Query("INSERT INTO found SELECT f.id, c.id FROM facts f JOIN codes c ON c.code = f.code"),
    "lookup": _Query(
        "INSERT INTO found SELECT id, (SELECT c.id FROM codes c WHERE c.code = f.code) FROM facts f",
        needs_index=True,
    ),
    "update": _Query(
        "UPDATE f SET other = c.id FROM found f JOIN codes c ON c.code = f.code",
        "UPDATE found f SET other = c.id FROM codes c WHERE c.code = f.code",
        setup="DROP TABLE found; CREATE TABLE found AS SELECT id, NULL::int AS other, code FROM facts",
    ),
}
_KEYED_TABLES = (
    "CREATE TABLE facts AS SELECT i AS id, ('Key' || i)::varchar(20) AS code FROM generate_series(1, {0}) i",
    "CREATE TABLE codes AS SELECT id * 2 AS id, ('Key' || id * 2)::varchar(20) AS code FROM facts",
    "CREATE INDEX ON codes (code)",
    "CREATE TABLE found (id int, other int)",
)
_FOUND = {
    "not-in": "(SELECT i, i FROM generate_series(1, {}, 2) i)",
    "join": "(SELECT i, i FROM generate_series(2, {}, 2) i)",
    "lookup": "(SELECT i, CASE WHEN i % 2 = 0 THEN i END FROM generate_series(1, {}) i)",
}
_FOUND["update"] = _FOUND["lookup"]


def queries(bench: Bench, shape: str, rows: int) -> Work:
    name, query = f"tsql_{shape.replace('-', '_')}_{rows}", _QUERIES[shape]
    index = bench.one_step(
        f"{name}_index", _task("CREATE INDEX by_code ON codes (code)"), target=bench.target
    )

    def reset() -> None:
        bench.empty_target(*(each.format(rows) for each in _KEYED_TABLES), query.setup)
        if query.needs_index:  # The one that the log asks for.
            index["dts"]()
        sql(bench.target, "VACUUM ANALYZE")

    timers = {
        "dts": bench.one_step(name, _task(query.tsql), target=bench.target)["dts"],
        "psql": bench.shell(psql(bench.target, query.by_hand or query.tsql)),
    }
    expected = fingerprint(bench.source, _FOUND[shape].format(rows))
    return Work(timers, reset, lambda: fingerprint(bench.target, "(SELECT id, other FROM found)"), expected)


CASES = {
    **{
        name: Case(
            f"T-SQL a row at a time on {engine}",
            partial(loops, on_duckdb=engine == "DuckDB"),
            {"dts": OURS["dts"], "singly": Tool("Each statement sent by itself", max_rows=2 * FEW)},
            (*_LOOPS, "inserts"),
            most_rows=50_000,
        )
        for name, engine in (("tsql-loops", "PostgreSQL"), ("tsql-loops-duckdb", "DuckDB"))
    },
    "tsql-queries": Case(
        "T-SQL's NOT IN and text keys on PostgreSQL",
        queries,
        {"dts": OURS["dts"], "psql": Tool("Hand-written SQL in `psql`")},
        tuple(_QUERIES),
        most_rows=500_000,
    ),
}

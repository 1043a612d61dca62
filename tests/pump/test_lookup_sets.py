"""A lookup that is answered for many keys at once gives what a query for each row gives."""

import os
import random
from contextlib import closing, nullcontext
from datetime import datetime

import pyarrow as pa
import pytest

from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.model.tasks.data_pump import DataPump
from airflow_provider_dts.scripting.transform.lookups import PumpLookups
from airflow_provider_dts.stores.base import Column, Query, Table
from airflow_provider_dts.stores.endpoint import Endpoint
from tests.support import packages
from tests.support.pumps import Pumps, vbscript
from tests.support.stages import outcome, stage_for

TABLE = Table("t", (Column("id", pa.int32(), "int"), Column("answer", pa.string(), "text")))
BY_ROW = "Set own = DTSSource\n"
TABLES = """
    CREATE TABLE t (id int, answer varchar(60));
    CREATE TABLE codes (n smallint, code varchar(5), padded char(4), since datetime, price decimal(6, 2));
    INSERT INTO codes VALUES
        (1, 'ab', 'ab', '20010101', 1.5), (2, 'Cd ', 'cd', '20020101', NULL), (0, '', 'z', '20010101', 0),
        (3, 'twin', 'x', '20030101', 3), (3, 'TWIN', 'y', '20030101', 4), (4, 'twin', NULL, '20000101', 5),
        (NULL, NULL, 'é', NULL, 6), (5, 'o''k"', 'x', '20040101', 7)
"""
KEYS = {
    "n": [0, 1, 2, 3, 4, 5, 9, 70_000, None],
    "s": ["ab", "AB  ", "cd", " cd", "twin", "x", "", "É", "o'k\"", "far too long", "{,}\\", None],
    "digits": ["1", "02", "3", "9", " 4", None],
    "at": [datetime(2001, 1, 1), datetime(2003, 6, 1, 1, 2, 3), datetime(2002, 1, 1, 0, 0, 0, 3000), None],
}
QUERIES = [
    ("SELECT code FROM codes WHERE n = ?", "n"),
    ("SELECT price, code, since FROM dbo.codes WHERE n = ? -- Comment", "digits"),
    ("SELECT n FROM codes WHERE code = ?;", "s"),
    ("SELECT TOP 1 * FROM codes c WITH (NOLOCK) WHERE UPPER(c.padded) = RTRIM(?)", "s"),
    ("SELECT TOP 1 code FROM codes WHERE since <= ? ORDER BY since DESC", "at"),
    ("SELECT DISTINCT n FROM codes WHERE code = ? OR n = ? ORDER BY n DESC", "s n"),
    ("SELECT COUNT(*), MAX(since) FROM codes WHERE n BETWEEN ? AND ?", "digits n"),
    ("SELECT b.code + '!' FROM codes a JOIN codes b ON b.n = a.n AND a.price > ? WHERE a.code = ?", "n s"),
]
SHOWN = """
    found = DTSLookups("q").Execute({})
    If IsArray(found) Then found = found(0) & "|" & found(1) & "|" & VarType(found(1))
    If IsEmpty(found) Then found = "none"
    DTSDestination("answer") = found
    DTSDestination("id") = DTSSource("id")
"""
PYTHON = """
def main(dts, source, destination):
    found = dts.lookup("q", *(source[name] for name in {!r}))
    destination.update(id=source["id"], answer=str(found)[:60])
"""


@pytest.fixture
def store(database_url):
    with closing(Endpoint(database_url).open()) as store:
        store.execute(Query(TABLES))
        yield store


@pytest.fixture
def asked_alone(monkeypatch):
    asked, ask = [], PumpLookups._ask
    monkeypatch.setattr(PumpLookups, "_ask", lambda *given: asked.append(tuple(given[2])) or ask(*given))
    return asked


def scripts_for(names):
    """One that runs on columns, and two that run a row at a time."""
    body = SHOWN.format(", ".join(f'DTSSource("{name}")' for name in names))
    python = {"type": "script", "language": "python", "code": PYTHON.format(names)}
    return [vbscript(body), vbscript(BY_ROW + body), python]


def answers(store, script, sql, batches, cache_rows=0, native=False):
    lookups = {"q": {"connection": "db", "sql": sql, "cache_rows": cache_rows}}
    task = DataPump(source="a", source_table="s", destination="b", transformations=[script], lookups=lookups)
    stage = stage_for(task, batches[0].schema, TABLE, store, native=native)
    return [outcome(stage, batch)[:2] for batch in batches]


@pytest.mark.parametrize("seed", range(int(os.environ.get("DTS_TEST_SEEDS", "1"))))
def test_random_keys(store, seed, monkeypatch, caplog):
    chance = random.Random(seed)
    caplog.set_level("INFO")
    for sql, names in QUERIES:
        keys = {
            name: pa.array(chance.choices(values, k=20), pa.array(values).type)
            for name, values in KEYS.items()
        }
        rows = pa.record_batch({"id": range(20), **keys})
        batches, script = [rows[:10], rows[10:]], chance.choice(scripts_for(names.split()))
        with store.transaction() if chance.random() < 0.7 else nullcontext():
            found = answers(store, script, sql, batches, chance.choice([0, 3, 100]))
            with monkeypatch.context() as patch:
                patch.setattr(PumpLookups, "in_sets", lambda *_: None)
                assert found == answers(store, script, sql, batches, 100), (sql, script)
        assert [len(written) for written, _ in found] == [10, 10], found
    assert "many keys" not in caplog.text


def test_which_lookups_take_a_query_a_row(store, asked_alone):
    rows = pa.record_batch({"id": range(300), "n": range(300)})
    for script in scripts_for(["n"]):
        ((written, _),) = answers(store, script, "SELECT code FROM codes WHERE n = ?", [rows])
        assert [written[place][2]["answer"].lower() for place in (2, 299)] == ["cd ", "none"]
    assert {key for (key,) in asked_alone} == {0, 1, 3}
    store.execute(Query("CREATE VIEW drawn AS SELECT n, NEWID() AS id FROM codes"))
    for sql in ("SELECT NEWID() FROM codes WHERE n = ?", "SELECT id FROM drawn WHERE n = ?"):
        asked_alone.clear()
        answers(store, scripts_for(["n"])[0], sql, [rows.take([1] * 5)])
        assert asked_alone == [(1,)] * 5


def test_a_lookup_in_the_databases_own_sql(store, asked_alone):
    limit = "" if store.label == "SQL Server" else "LIMIT 1"
    sql = f"SELECT n FROM codes WHERE padded = ? ORDER BY price DESC {limit}"
    rows, script = pa.record_batch({"id": range(4), "s": ["ab", "AB", "ab  ", "x"]}), scripts_for(["s"])[0]
    found = answers(store, script, sql, [rows], native=True)
    assert not asked_alone
    script["code"] += "\nFunction Counted : Counted = DTSLookups(1).LastRowCount : End Function"
    assert answers(store, script, sql, [rows], native=True) == found
    assert len(asked_alone) == 4


def test_keys_beyond_the_code_page_compare_as_nvarchar(store, monkeypatch):
    wide = "\N{FULLWIDTH LATIN SMALL LETTER A}\N{FULLWIDTH LATIN SMALL LETTER B}"
    rows = pa.record_batch({"id": range(4), "s": [wide, "cd", wide, "ab"], "z": ["x", "x", "日", wide]})
    sql, script = "SELECT COUNT(*) FROM codes WHERE code = ? OR padded = ?", scripts_for(["s", "z"])[0]
    found = answers(store, script, sql, [rows])
    monkeypatch.setattr(PumpLookups, "in_sets", lambda *_: None)
    assert found == answers(store, script, sql, [rows])


def test_keys_may_come_as_an_array_of_columns(store):
    script = vbscript(SHOWN.format('Array(DTSSource("id"), DTSSource("s"))'))
    rows = pa.record_batch({"id": [1, 2], "s": ["ab", "ab"]})
    ((written, _),) = answers(store, script, "SELECT code FROM codes WHERE n = ? AND code = ?", [rows])
    assert [row["answer"] for _, _, row in written] == ["ab", "none"]


def test_python_gets_each_number_with_its_own_places(postgres_url):
    with closing(Endpoint(postgres_url).open()) as store:
        prices = "CREATE TABLE p AS SELECT n, round(1.0 / 3, n) AS price FROM generate_series(1, 6) n"
        store.execute(Query(prices, native=True))
        rows, script = pa.record_batch({"id": range(6), "n": range(1, 7)}), scripts_for(["n"])[2]
        ((written, _),) = answers(store, script, "SELECT price FROM p WHERE n = ?", [rows], native=True)
    assert [row["answer"] for _, _, row in written] == [f"0.{'3' * n}" for n in range(1, 7)]


def test_a_set_that_ends_its_transaction_says_why(duckdb_url, tmp_path):
    pumps = Pumps(duckdb_url, tmp_path)
    pumps.sql(TABLES)
    lookups = {"q": {"connection": "db", "sql": "SELECT COUNT(*) FROM codes WHERE code < ?"}}
    rows = {"id": [1, 2], "s": ["a", "\N{HALFWIDTH KATAKANA LETTER A}"]}
    error = pumps.run(rows, scripts_for(["s"])[0], lookups=lookups).error
    assert "cannot be translated" in error and "Conversion Error" not in error


def test_an_error_names_its_row_and_a_branch_avoids_it(store):
    for sql, keys in (
        ("SELECT code FROM codes WHERE n = ?", ["1", "2", "4", "5", "five", "1"]),
        ("SELECT 10 / n FROM codes WHERE n = ?", [1, 2, 4, 5, 0, 1]),
    ):
        rows = pa.record_batch({"id": range(6), "n": keys})
        for script in scripts_for(["n"])[:2]:
            try:
                ((_, (error,)),) = answers(store, script, sql, [rows])
            except DtsError as fatal:
                if store.label != "SQL Server":  # Babelfish does not always say that the row is to blame.
                    raise
                error = fatal
            assert str(error).startswith("Row 5: ")
        for start in ("", BY_ROW):
            guarded = vbscript(f'{start}If DTSSource("id") <> 4 Then{SHOWN.format("DTSSource(2)")}End If')
            with store.transaction():
                ((written, rejects),) = answers(store, guarded, sql, [rows])
            assert (len(written), rejects) == (6, [])


def test_lookups_that_see_changes_keep_their_order(store, database_url, tmp_path):
    store.close()
    pumps, rows = Pumps(database_url, tmp_path), {"id": range(6), "n": [-1] * 6}
    body, expected = SHOWN.format('DTSSource("n")'), [(number, str(number)) for number in range(6)]
    lookups = {"q": {"connection": "db", "sql": "SELECT COUNT(*) FROM t WHERE id > ?"}}
    assert pumps.load(rows, vbscript(body), lookups=lookups) == expected
    lookups = {
        "q": {"connection": "db", "sql": "SELECT COUNT(*) FROM codes WHERE n = ?"},
        "add": {"connection": "db", "sql": "INSERT INTO codes (n) VALUES (-1)"},
    }
    assert pumps.load(rows, vbscript(body + 'DTSLookups("add").Execute'), lookups=lookups)[::2] == expected


def test_a_set_sees_what_the_packages_transaction_has_written(store, database_url, asked_alone):
    store.close()
    pump = DataPump(
        source="db",
        source_sql="SELECT 1 AS id, 7 AS n",
        destination="db",
        destination_table="t",
        transformations=scripts_for(["n"])[:1],
        lookups={"q": {"connection": "db", "sql": "SELECT code FROM codes WHERE n = ?"}},
    )
    join = {"join_transaction": True}
    add = packages.sql("INSERT INTO codes (n, code) VALUES (7, 'new')")
    report = packages.run({"add": (add, join), "pump": (pump, {**join, "after": "add"})}, database_url)
    assert report.steps["pump"].error is None
    assert (packages.query(database_url, "SELECT * FROM t"), asked_alone) == ([(1, "new")], [])

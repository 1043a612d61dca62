"""Rows that pass from one session to another undecoded must end as those that are decoded do."""

import pytest

from airflow_provider_dts import DataPump
from airflow_provider_dts.pump import pump
from airflow_provider_dts.stores.postgres import reading, relay
from tests.support.packages import run
from tests.support.postgres import execute

ROWS = 2000
EVERY_TYPE = {
    "boolean": "n % 2 = 0",
    "smallint": "-n",
    "bigint": "n * 1e15",
    "real": "'NaN'",
    "float8": "n / 7.0",
    "numeric(19, 4)": "n / -7.0",
    "numeric(70, 30)": "n / 7.0",
    "bytea": r"'\x00ff'",
    "text": "repeat('é😀', n % 5)",
    "char(6)": "n",
    "date": "date '1999-01-01' + n",
    "time": "'23:59:59.999999'",
    "timestamp": "'0001-01-01'",
    "timestamptz": "'9999-12-31'",
}


@pytest.fixture
def compare(postgres_url, monkeypatch):
    """Copies `s` to `t` both ways. Gives the outcome, and how many rows were never decoded."""
    monkeypatch.setattr(reading, "CHUNK_BYTES", 2000)
    monkeypatch.setattr(relay, "BYTES_PER_COPY", 10_000)
    counts, accept = [], relay.CopyRelay.accept
    monkeypatch.setattr(relay.CopyRelay, "accept", lambda self: counts.append(accept(self)) or counts[-1])

    def copy(fields):
        execute(postgres_url, "TRUNCATE t RESTART IDENTITY")
        source = {} if "source_sql" in fields else {"source_table": "s"}
        task = DataPump(source="db", destination="db", destination_table="t", **source, **fields)
        outcome = run({"copy": task}, postgres_url).steps["copy"]
        assert outcome.rows_read == outcome.rows + outcome.rows_skipped + outcome.rows_rejected
        rows = execute(postgres_url, "SELECT t::text FROM t ORDER BY 1")
        return outcome, (outcome.error, outcome.rows, outcome.rows_rejected, rows)

    def compare(setup, **fields):
        execute(postgres_url, setup)
        outcome, relayed = copy(fields)
        monkeypatch.setattr(pump, "plan_relay", lambda *_: None)
        assert relayed == copy(fields)[1]
        return outcome, sum(counts)

    return compare


def tables(kind, usual, odd, destination=None):
    """Row 1,500 has the odd value."""
    return f"""CREATE TABLE s (id int, v {kind}); CREATE TABLE t (id int, v {destination or kind});
        INSERT INTO s SELECT n, CASE n WHEN 1500 THEN ({odd})::{kind} ELSE ({usual})::{kind} END
        FROM generate_series(1, {ROWS}) AS n;"""


def test_every_type_passes_into_columns_of_another_order(compare):
    columns = [f"c{n} {kind}" for n, kind in enumerate(EVERY_TYPE)]
    values = [f"CASE WHEN n % 9 > 0 THEN ({value})::{kind} END" for kind, value in EVERY_TYPE.items()]
    outcome, relayed = compare(
        f"""CREATE TABLE s ({", ".join(columns)}); CREATE TABLE t ({", ".join(columns[::-1])}, more serial);
            INSERT INTO s SELECT {", ".join(values)} FROM generate_series(1, {ROWS}) AS n""",
        columns="by_name",
    )
    assert outcome.rows == relayed == ROWS


@pytest.mark.parametrize(
    ("setup", "max_errors"),
    [
        (tables("numeric(9, 2)", "n", "'NaN'"), 0),
        (tables("numeric(9, 2)", "n", "'NaN'"), 1),
        (tables("date", "'2001-01-01'", "'infinity'"), 1),
        (tables("time", "'01:00'", "'24:00'"), 0),
        (tables("text", "'ab  '", "'abcd'", "varchar(3)"), 0),
        (tables("int", "n", "NULL", "int NOT NULL"), 0),
        (tables("int", "n", "1", "int PRIMARY KEY"), 0),
        (tables("int", "n", "-1", "int CHECK (v > 0)"), 1),
    ],
    ids=["NaN", "NaN borne", "infinity borne", "24:00", "long", "NULL", "duplicate", "check borne"],
)
def test_a_row_that_cannot_be_loaded_is_named(compare, setup, max_errors):
    outcome, relayed = compare(setup, max_errors=max_errors)
    assert 0 < relayed < 1500
    assert (outcome.rows, outcome.rows_rejected) == (max_errors * (ROWS - 1), 1)
    assert max_errors or outcome.error.startswith("Row 1,500")


@pytest.mark.parametrize(
    ("setup", "fields"),
    [
        (tables("int", "n", "NULL", "int DEFAULT 7"), {"keep_nulls": False}),
        (tables("text", "'ab'", "'abcd'", "varchar(3)"), {"allow_truncation": True}),
    ],
    ids=["default", "cut"],
)
def test_a_value_that_the_pump_changes_is_changed(compare, setup, fields):
    outcome, relayed = compare(setup, **fields)
    assert 0 < relayed < 1500 < outcome.rows == ROWS


@pytest.mark.parametrize("source", ["text", "char(4)"])
@pytest.mark.parametrize("fields", [{"allow_truncation": True}, {"max_errors": 1}])
def test_long_text_leaves_no_gap_in_an_identity(compare, postgres_url, source, fields):
    setup = tables(source, "'é😀'", "'abcd'", "varchar(3)") + "ALTER TABLE t ADD number serial"
    outcome, relayed = compare(setup, columns="by_name", **fields)
    assert 0 < relayed < 1500
    assert execute(postgres_url, "SELECT max(number) FROM t") == [(outcome.rows,)]


@pytest.mark.parametrize(
    ("setup", "fields"),
    [
        (tables("timestamp", "'2001-01-01'", "'2001-01-01 00:00:00.5'", "timestamp(0)"), {}),
        (tables("numeric(9, 2)", "n", "0.25", "numeric(9, 1)"), {}),
        (tables("uuid", "md5(n::text)", "NULL"), {}),
        (tables("int", "n", "0", "serial"), {}),
        (tables("int", "n", "0"), {"first_row": 2}),
        (tables("int", "n", "0"), {"last_row": 1700}),
        (tables("int", "n", "0"), {"commit_size": 700}),
        (tables("int", "n", "0"), {"fast_load": False}),
        (tables("int", "n", "0"), {"columns": {"v": "v"}}),
    ],
    ids=["rounded", "scale", "as text", "identity", "first", "last", "commits", "slow", "some columns"],
)
def test_what_is_no_plain_copy_is_decoded(compare, setup, fields):
    assert compare(setup, **fields)[1] == 0


def test_a_kept_identity_moves_its_sequence(postgres_url, monkeypatch):
    monkeypatch.setattr(reading, "CHUNK_BYTES", 2000)
    execute(postgres_url, tables("int", "n", "9000", "serial"))
    task = DataPump(
        source="db", source_table="s", destination="db", destination_table="t", keep_identity=True
    )
    assert run({"copy": task}, postgres_url).rows == ROWS
    assert execute(postgres_url, "INSERT INTO t (id) VALUES (0) RETURNING v") == [(9001,)]


def test_the_rest_of_the_sources_batch_knows_its_row_count(compare, postgres_url):
    sql = "SELECT [id], [v] FROM [dbo].[s]; INSERT INTO counts VALUES (@@ROWCOUNT)"
    outcome, relayed = compare(tables("int", "n", "0") + "CREATE TABLE counts (n int)", source_sql=sql)
    assert outcome.rows == relayed == ROWS
    assert execute(postgres_url, "TABLE counts") == [(ROWS,), (ROWS,)]


def test_a_source_that_fails_late_leaves_no_rows(compare):
    sql = "SELECT id, id / v AS v FROM s"
    outcome, relayed = compare(tables("int", "1", "0"), source_sql=sql, max_errors=9)
    assert (relayed > 0, outcome.rows, outcome.rows_rejected) == (True, 0, 0)
    assert "by zero" in outcome.error

"""Batches must leave what one statement a row leaves. The reference here is a plain loop over `execute`."""

import os
import random
import re
from contextlib import closing, nullcontext
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from airflow_provider_dts.errors import RowError, StoreError
from airflow_provider_dts.pump.dispatch import writer as writing
from airflow_provider_dts.pump.dispatch.writer import QueryWriter
from airflow_provider_dts.pump.rows import Rows
from airflow_provider_dts.stores.base import Query
from airflow_provider_dts.stores.base import fetch as native_fetch
from airflow_provider_dts.stores.duckdb.batching import DuckDbBatchRunner
from airflow_provider_dts.stores.endpoint import Endpoint
from airflow_provider_dts.stores.postgres.batching import PostgresBatchRunner
from airflow_provider_dts.stores.sql.batching import Template
from airflow_provider_dts.stores.sql.batching.sets import SetPlan

SEEDS = int(os.environ.get("DTS_TEST_SEEDS", "1"))
ITEMS = """CREATE TABLE items (
    serial int IDENTITY, id int NOT NULL, code varchar(8) NOT NULL,
    amount int NOT NULL CHECK (amount >= 0), {})"""
AUDIT = "CREATE TABLE audit (serial int IDENTITY, id int NOT NULL{})"
INSERT = "INSERT items (id, code, amount) VALUES (?, ?, ?)", "id code amount"
BY_ID = {
    "insert": INSERT,
    "update": ("UPDATE items SET amount = amount + ?, code = ? WHERE id = ?", "amount code id"),
    "delete": ("DELETE items WHERE id = ?", "id"),
    "user": ("INSERT audit (id) VALUES (?)", "id"),
}
BY_CODE = {
    "insert": INSERT,
    "update": ("UPDATE items SET amount = amount + ? WHERE code = ? AND amount < 50", "amount code"),
    "delete": ("DELETE items WHERE ? = code", "code"),
    "user": ("UPDATE items SET id = id * 2 % 97 + ? WHERE code = ?", "id code"),
}
UPSERT = f"UPDATE items SET amount = amount + ? WHERE id = ? IF @@ROWCOUNT = 0 {INSERT[0]}"
CHOOSING = f"IF EXISTS (SELECT * FROM items WHERE code = ?) DELETE items WHERE id = ? ELSE {INSERT[0]}"
# Each has the keys of items, those of audit, the queries, and whether sets are safe.
CASES = {
    "number key": ("PRIMARY KEY (id)", "", BY_ID, True),
    "text key": ("PRIMARY KEY (code)", "", BY_CODE, True),
    "no unique key": ("PRIMARY KEY (serial)", "", BY_CODE, True),
    "second unique key": ("PRIMARY KEY (id), UNIQUE (code)", "", BY_ID, False),
    "foreign key": ("PRIMARY KEY (id)", " REFERENCES items (id)", BY_ID, False),
    "changing key": (
        "PRIMARY KEY (serial)",
        "",
        BY_ID | {"user": ("UPDATE items SET id = ? WHERE id = ?", "amount id")},
        False,
    ),
    "subquery": (
        "PRIMARY KEY (id)",
        "",
        BY_ID | {"user": ("UPDATE items SET amount = (SELECT COUNT(*) FROM items) WHERE id = ?", "id")},
        False,
    ),
    "branches": (
        "PRIMARY KEY (id)",
        "",
        BY_ID
        | {"update": (UPSERT, "amount id id code amount"), "user": (CHOOSING, "code id id code amount")},
        False,
    ),
    "variables": (
        "PRIMARY KEY (id)",
        "",
        BY_ID | {"user": ("DECLARE @n int SET @n = ? INSERT audit (id) VALUES (@n + 1)", "id")},
        False,
    ),
}


@pytest.fixture
def store(database_url):
    with closing(Endpoint(database_url).open()) as opened:
        yield opened


@pytest.fixture
def postgres(postgres_url):
    with closing(Endpoint(postgres_url).open()) as opened:
        yield opened


@pytest.fixture
def sets(monkeypatch):
    """Makes even small logs run as sets, and collects the rows of each."""
    for batch_runner in (PostgresBatchRunner, DuckDbBatchRunner):
        monkeypatch.setattr(batch_runner, "least_rows_per_set", 1)
    monkeypatch.setattr(writing, "ROWS_TO_SEARCH_IN_TURN", 4)
    made, arrange = [], SetPlan.arranged

    def noting(*arguments):
        made.append(arrange(*arguments))
        return made[-1]

    monkeypatch.setattr(SetPlan, "arranged", noting)
    return made


def fetch(store, sql):
    return [tuple(row.values()) for row in store.execute(Query(sql), max_rows=10**6).rows.to_pylist()]


def templates(queries, native=False):
    return {kind: Template(sql, tuple(names.split()), native) for kind, (sql, names) in queries.items()}


def random_log(seed, count):
    pick = random.Random(seed)
    return [
        {
            "kind": pick.choice(["insert", "insert", "update", "update", "delete", "user"]),
            "id": pick.randrange(count // 4),
            "code": pick.choice("abcdefghijABCDEFGHIJ") + pick.choice(["", " ", "'", "-x"]),
            "amount": pick.choice([None, None, -9, *range(12)]),
        }
        for _ in range(count)
    ]


def row_by_row(store, queries, log):
    refused = {}
    for position, row in enumerate(log):
        query = queries[row["kind"]]
        try:
            with store.transaction():
                store.execute(Query(query.text, [row[name] for name in query.columns], query.native))
        except RowError as error:
            refused[position] = str(error)
    return refused


def batched(store, queries, log, *, table="items", batch_rows=1000, tolerance=10**6):
    lender = store.describe(table)
    schema = pa.schema((each.name, each.type) for each in lender.columns if each.name in log[0])
    values, kinds = pa.RecordBatch.from_pylist(log, schema), pa.array([row["kind"] for row in log])
    whole = Rows(values, pa.arange(1, len(log) + 1), values, 1, kinds)
    parts = (whole.part(start, start + batch_rows) for start in range(0, len(log), batch_rows))
    writer, refused = QueryWriter(store, lender, queries), {}
    with writer.transaction():
        for rows, refusals in writer.write_all(parts, lambda: tolerance - len(refused)):
            refused.update((rows.numbers[position].as_py() - 1, reason) for position, reason in refusals)
    return refused


def outcome(store, set_up, run, queries, log, **options):
    """The rows in the order of their identity values, and the refusals."""
    for query in set_up:
        store.execute(query)
    refused = run(store, queries, log, **options)
    items = fetch(store, "SELECT id, code, amount FROM items ORDER BY serial")
    audit = fetch(store, "SELECT id FROM audit ORDER BY serial")
    store.execute(Query("DROP TABLE audit DROP TABLE items"))
    return items, audit, {place: comparable(reason) for place, reason in refused.items()}


def comparable(reason):
    """PostgreSQL shows the row's identity value. DuckDB words a broken constraint, and picks among
    several, by whether the other row is committed, as it is in the reference."""
    reason = re.sub("_[0-9a-f]{8,}", "", reason)  # The suffix of an index's name.
    return reason.partition("Constraint Error" if reason.startswith("DuckDB") else "\nFailing row")[0]


def assert_same(store, set_up, queries, log, sets):
    expected = outcome(store, set_up, row_by_row, queries, log)
    assert expected[0]
    assert expected[2]
    assert outcome(store, set_up, batched, queries, log, batch_rows=23) == expected
    # Without its bad rows, a log goes through with no retry, which could hide a wrong order.
    clean = [row for place, row in enumerate(log) if place not in expected[2]]
    sets.clear()
    # PostgreSQL runs small batches together, unless one of the queries must go a row at a time.
    size = 7 if store.label == "PostgreSQL" and "DECLARE" not in queries["user"].text else 1000
    assert outcome(store, set_up, batched, queries, clean, batch_rows=size) == (*expected[:2], {})


@pytest.mark.parametrize("case", CASES)
def test_random_logs_give_the_result_of_one_row_at_a_time(store, case, sets):
    keys, reference, queries, in_sets = CASES[case]
    if reference and store.label == "SQL Server" and "Babelfish" in fetch(store, "SELECT @@VERSION")[0][0]:
        pytest.skip("Babelfish cannot check a foreign key again once a #temp table has been made")
    set_up = [Query(ITEMS.format(keys)), Query(AUDIT.format(reference))]
    is_slow = store.label != "PostgreSQL"
    for seed in range(SEEDS):
        assert_same(
            store, set_up, templates(queries), random_log(f"{case}{seed}", 30 if is_slow else 60), sets
        )
        assert bool(sets) == (in_sets and store.label != "SQL Server")


NATIVE_INSERT = "INSERT INTO items (id, code, amount) VALUES (?, ?, ?)"
NATIVE = {
    "insert": (f"{NATIVE_INSERT} -- it's new?", "id code amount"),
    "update": ("update items set amount = coalesce(?, 0) + amount where id = ?;", "amount id"),
    "delete": ('DELETE FROM "items" WHERE id = ?', "id"),
    "user": ("INSERT INTO audit (id) VALUES (?)", "id"),
}
COUNTING = """CREATE OR REPLACE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN INSERT INTO audit (id) SELECT count(*) FROM items; RETURN NULL; END $$;
    CREATE TRIGGER note AFTER UPDATE OR DELETE ON items FOR EACH ROW EXECUTE FUNCTION note()"""
TOTAL = """CREATE OR REPLACE FUNCTION total() RETURNS bigint LANGUAGE plpgsql AS $$
    BEGIN RETURN (SELECT count(*) FROM items); END $$;"""
PROCEDURE = """CREATE OR REPLACE PROCEDURE bump(which int) LANGUAGE plpgsql AS $$ BEGIN
    UPDATE items SET amount = amount + 1 WHERE id <= which;
    IF which % 7 = 0 THEN RAISE 'No sevens'; END IF; END $$"""


@pytest.mark.parametrize(
    ("extra", "user", "in_sets"),
    [
        ("SELECT 1", NATIVE["user"], True),
        (COUNTING, NATIVE["user"], False),
        (f"{TOTAL} ALTER TABLE items ADD CHECK (total() < 7)", NATIVE["user"], False),
        (
            f"{TOTAL} ALTER TABLE audit ALTER id SET DEFAULT total()",
            ("INSERT INTO audit DEFAULT VALUES", ""),
            False,
        ),
        (TOTAL, ("UPDATE items SET amount = total() WHERE id = ?", "id"), False),
        ("CREATE UNIQUE INDEX ON items ((id % 11))", NATIVE["user"], False),
        ("SELECT 2", (f"{NATIVE_INSERT} ON CONFLICT (id) DO UPDATE SET amount = 1", "id code amount"), False),
        (PROCEDURE, ("CALL bump(?)", "id"), False),
    ],
    ids=["plain", "trigger", "check", "default", "function", "index", "upsert", "procedure"],
)
def test_what_postgresql_can_hide_behind_a_statement(postgres, sets, extra, user, in_sets):
    set_up = [Query(ITEMS.format("PRIMARY KEY (id)")), Query(AUDIT.format("")), Query(extra, native=True)]
    assert_same(
        postgres, set_up, templates(NATIVE | {"user": user}, native=True), random_log(extra, 60), sets
    )
    assert bool(sets) == in_sets


@pytest.mark.parametrize("as_sets", [True, False])
def test_values_arrive_unchanged(store, sets, as_sets, caplog):
    store.execute(
        Query("""CREATE TABLE things (id int PRIMARY KEY, words nvarchar(40), price money, ratio float,
            flag bit, day date, moment datetime, data varbinary(8), guid uniqueidentifier, tiny tinyint)""")
    )
    names = [column.name for column in store.describe("things").columns]
    guid = "00112233-4455-6677-8899-aabbccddeeff"
    others = [
        Decimal("-1.0001"),
        0.1 + 0.2,
        True,
        date(2001, 2, 3),
        datetime(2001, 2, 3, 4, 5, 6),
        b"\0\\\xff",
    ]
    texts = ["", "NULL", "a ", '{"x\\,}', "'); DROP TABLE things --", "$$ ? %s", "日本\n語"]
    rows = [(number, text, *others, guid, 255) for number, text in enumerate(texts)] + [(99, *[None] * 9)]
    sql = f"{'' if as_sets else 'IF 1 = 1 '}INSERT things VALUES ({', '.join('?' * len(names))})"
    log = [{"kind": "insert", **dict(zip(names, row, strict=True))} for row in rows]

    with caplog.at_level("INFO"):
        assert batched(store, {"insert": Template(sql, tuple(names))}, log, table="things") == {}

    found = fetch(store, "SELECT * FROM things ORDER BY id")
    assert [(*row[:8], row[8] and str(row[8]).lower(), row[9]) for row in found] == rows
    assert "plainer way" not in caplog.text


def test_sets_leave_the_planner_as_they_found_it(postgres, sets):
    postgres.execute(Query(ITEMS.format("PRIMARY KEY (id)")))
    with postgres.transaction():
        batched(postgres, templates(BY_ID), [{"kind": "delete", "id": number} for number in range(9)])
        setting = postgres.execute(Query("SHOW enable_hashjoin", native=True), max_rows=1).rows[0]
    assert (len(sets), setting.to_pylist()) == (1, ["on"])


PARTIAL = "CREATE UNIQUE INDEX ON items (id) WHERE amount > 0"
OTHER_RULES = "CREATE UNIQUE INDEX ON items (lower(code))"


@pytest.mark.parametrize(
    ("code", "index", "queries", "probes"),
    [
        ("nvarchar(8) PRIMARY KEY", "SELECT 1", BY_CODE, True),
        ("varchar(8) PRIMARY KEY", "SELECT 1", BY_CODE, True),
        ("varchar(8)", "ALTER TABLE items ADD PRIMARY KEY (id)", BY_ID, True),
        ("varchar(8)", "ALTER TABLE items ADD PRIMARY KEY (code)", BY_CODE, False),
        ("varchar(8)", OTHER_RULES, BY_CODE, False),
        ("varchar(8)", PARTIAL, BY_ID, False),
    ],
)
def test_only_an_index_that_serves_the_key_is_forced(
    postgres, sets, monkeypatch, code, index, queries, probes
):
    postgres.execute(Query(f"CREATE TABLE items (id int, code {code}, amount int)"))
    postgres.execute(Query(index, native=True))
    seen = []
    monkeypatch.setattr(
        PostgresBatchRunner,
        "_run_set",
        lambda *_: seen.extend(native_fetch(postgres, "SHOW enable_hashjoin")),
    )
    batched(postgres, templates(queries), [{"kind": "delete", "id": n, "code": f"я{n}"} for n in range(9)])
    assert seen == [("off" if probes else "on",)]


def test_windows_shrink_at_a_bad_row_and_grow_again(postgres, sets, monkeypatch):
    postgres.execute(Query(ITEMS.format("PRIMARY KEY (id)")))
    log = [{"kind": "insert", "id": n, "code": "a", "amount": -(n in (3, 25))} for n in range(100)]
    monkeypatch.setattr(Rows, "nbytes", property(len))
    monkeypatch.setattr(writing, "BYTES_PER_WINDOW", 20)
    assert list(batched(postgres, templates(BY_ID), log, batch_rows=5)) == [3, 25]
    assert fetch(postgres, "SELECT id FROM items ORDER BY serial") == [
        (n,) for n in range(100) if n not in (3, 25)
    ]
    assert list(map(len, sets[-5:])) == [5, 10, 20, 20, 10]


def test_a_bad_row_is_reported_before_a_later_failure_of_the_source(postgres):
    postgres.execute(Query("CREATE TABLE items (id int PRIMARY KEY)"))
    values = pa.record_batch({"id": pa.array([1, 1], pa.int32())})

    def source():
        yield Rows(values, pa.arange(1, 3), values, 1)
        raise StoreError("The source is gone.")

    queries = templates({"insert": ("INSERT items VALUES (?)", "id")})
    writer = QueryWriter(postgres, postgres.describe("items"), queries)
    with writer.transaction():
        written = writer.write_all(source(), lambda: 1)
        assert [refusal.position for refusal in next(written)[1]] == [1]
        with pytest.raises(StoreError, match="source is gone"):
            next(written)


def test_text_that_only_a_single_statement_can_convert_is_not_refused(postgres):
    postgres.execute(Query("CREATE TABLE events (code varchar(20), day datetime)"))
    log = [{"kind": "insert", "code": f"Feb {day} 2001"} for day in range(1, 20)]
    queries = templates({"insert": ("INSERT events (day) VALUES (?)", "code")})
    assert batched(postgres, queries, log, table="events") == {}
    assert fetch(postgres, "SELECT SUM(DAY(day)) FROM events") == [(190,)]


@pytest.mark.parametrize("shared", [False, True])
def test_wrong_sql_is_an_error_and_not_a_refusal(store, shared):
    store.execute(Query(ITEMS.format("PRIMARY KEY (id)")))
    log = [{"kind": "user", "id": number} for number in range(9)]
    queries = templates({"user": ("DELETE nowhere WHERE id = ?", "id")})
    with (
        pytest.raises(StoreError, match="nowhere"),
        store.transaction() if shared else nullcontext(),
    ):
        batched(store, queries, log)


def test_a_statement_that_has_no_set_form_runs_in_a_loop(tmp_path, sets):
    """A row limit adds a subquery to an UPDATE, and NULL for a row version becomes DEFAULT."""
    queries = templates(
        {
            "insert": ("INSERT items VALUES (?, ?, NULL)", "id amount"),
            "update": ("UPDATE items SET amount = ? WHERE id = ?", "amount id"),
        }
    )
    with closing(Endpoint(f"duckdb:///{tmp_path}/d.duckdb").open()) as store:
        store.execute(Query("CREATE TABLE items (id int PRIMARY KEY, amount int, v timestamp)"))
        batched(store, queries, [{"kind": "insert", "id": n, "amount": 0} for n in range(3)])
        store.execute(Query("SET ROWCOUNT 5"))
        batched(store, queries, [{"kind": "update", "id": n, "amount": n} for n in range(3)])
        assert fetch(store, "SELECT id, amount FROM items ORDER BY id") == [(0, 0), (1, 1), (2, 2)]
    assert sets == []


@pytest.mark.parametrize("native", [False, True])
def test_a_comment_does_not_keep_a_statement_out_of_sets(postgres, sets, native):
    sql = "-- Was @@IDENTITY, see [#12]\nUPDATE items SET amount = ? /* WHERE $1 */ WHERE id = ? -- end"
    postgres.execute(Query("CREATE TABLE items (id int PRIMARY KEY, amount int) INSERT items VALUES (1, 0)"))
    batched(
        postgres,
        templates({"update": (sql, "amount id")}, native),
        [{"kind": "update", "id": n, "amount": 7} for n in (1, 2)],
    )
    assert len(sets) == 1
    assert fetch(postgres, "SELECT amount FROM items") == [(7,)]

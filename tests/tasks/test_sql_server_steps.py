"""Whole steps on the scripted SQL Server: its locks, linked servers, XACT_ABORT and old releases."""

import pytest

from airflow_provider_dts import Connection, DataDrivenQuery, DataPump, run_package
from airflow_provider_dts.stores.mssql import rows as row_batches
from airflow_provider_dts.stores.mssql.introspection import SqlServerIntrospector
from tests.support.packages import package_of, sql
from tests.support.pumps import vbscript
from tests.support.tds import Server

RELEASES = pytest.mark.parametrize("release", [2000, 2005, 2022])
STOCK = "CREATE TABLE t (id int PRIMARY KEY, name varchar(20) NOT NULL)"
ENDS = {"source": "in", "source_sql": "SELECT id, name FROM s", "destination": "db", "destination_table": "t"}
GOOD, ONE_BAD = [(1, "a"), (2, "b"), (3, "c")], [(1, "a"), (1, "again"), (3, "c")]
REMOTE = "INSERT FAR.db.dbo.t VALUES (?, ?)"
LOOKING_UP = vbscript("""found = DTSLookups("it").Execute(DTSSource("id"), DTSSource("name"))
    DTSDestination("id") = DTSSource("id")
    DTSDestination("name") = DTSSource("name") & found""")


def fill(server, rows):
    server.run(f"CREATE TABLE s (id int, name varchar(8000)) {STOCK}")
    server.table("s").rows = rows


def run(server, task, **others):
    package = package_of({"step": task, **others}, connections={"in": Connection(), "db": Connection()})
    return run_package(package, connections={"in": server.url, "db": server.url}).steps["step"]


def pump(**fields):
    return DataPump.model_validate(ENDS | fields)


def queries(text="INSERT t VALUES (?, ?)", parameters=("id", "name"), **fields):
    return DataDrivenQuery.model_validate(
        ENDS | {"queries": {"insert": {"sql": text, "parameters": parameters}}} | fields
    )


def looking_up(text, **fields):
    lookups = {"it": {"connection": "db", "sql": text}}
    return pump(lookups=lookups, transformations=[LOOKING_UP], **fields)


@pytest.fixture
def linked():
    with Server() as near, Server() as far:
        far.run(STOCK)
        near.linked_servers["FAR"] = far
        yield near, far


@pytest.mark.parametrize(
    "make", [pump, lambda **fields: queries("INSERT t (id) VALUES (?)", ["id"], **fields)]
)
def test_a_step_can_read_the_table_that_it_writes(make, monkeypatch):
    monkeypatch.setattr(row_batches, "MAX_BATCH_BYTES", 1 << 20)
    with Server() as server:
        server.run("CREATE TABLE t (id int, name varchar(8000))")
        # More than sockets and queues hold, so that the server is still reading at the first write.
        server.table("t").rows = [(number, "x" * 8000) for number in range(3000)]
        outcome = run(server, make(source_sql="SELECT id, name FROM t"))
        assert (outcome.error, server.waits, len(server.rows("t"))) == (None, [], 6000)


@RELEASES
@pytest.mark.parametrize("xact_abort", [False, True])
@pytest.mark.parametrize("task", [pump, lambda **fields: pump(fast_load=False, **fields), queries])
def test_max_errors_passes_over_a_bad_row(release, xact_abort, task):
    with Server(release, xact_abort=xact_abort) as server:
        fill(server, ONE_BAD)
        outcome = run(server, task(max_errors=1))
        assert (outcome.error, outcome.rows_rejected, server.rows("t")) == (None, 1, [(1, "a"), (3, "c")])
        assert len(server.sent("SET XACT_ABORT OFF")) == len(server.sent("SET XACT_ABORT ON"))


@RELEASES
@pytest.mark.parametrize("task", [pump, queries])
def test_a_bad_row_is_named_and_nothing_is_kept(release, task):
    with Server(release) as server:
        fill(server, ONE_BAD)
        error = run(server, task()).error
        assert "row 2" in error.lower() and "PRIMARY KEY" in error and "<row" not in error
        assert server.rows("t") == []


@pytest.mark.parametrize(("rows", "kept"), [(GOOD, GOOD), (ONE_BAD, [])])
def test_queries_that_may_send_mail_run_in_one_loop_inside_a_package_transaction(rows, kept, monkeypatch):
    monkeypatch.setattr(SqlServerIntrospector, "undoes_all_of", lambda *_: False)
    with Server() as server:
        fill(server, rows)
        error = run(server, (queries(), {"join_transaction": True})).error
        assert error is None if kept else error.startswith("Row 2: ")
        assert server.rows("t") == kept
        assert len(server.sent(r"INSERT t VALUES")) == 1


@RELEASES
@pytest.mark.parametrize("size", [1, 150])
def test_a_data_driven_query_takes_wide_rows(release, size):
    names = [f"column_number_{number}" for number in range(40)]
    definitions = ", ".join(f"{name} varchar(150)" for name in names)
    with Server(release) as server:
        server.run(f"CREATE TABLE s ({definitions}) CREATE TABLE t ({definitions})")
        server.table("s").rows = [(letter * size,) * 40 for letter in "aé"]
        insert = f"INSERT t ({', '.join(names)}) VALUES ({', '.join('?' * 40)})"
        assert run(server, queries(insert, names, source_sql="SELECT * FROM s")).error is None
        assert server.rows("t") == server.rows("s")


@pytest.mark.parametrize(("name", "sql_type"), [("plain", "varchar"), ("café", "nvarchar")])
def test_ascii_keys_are_staged_as_varchar(name, sql_type):
    with Server() as server:
        fill(server, [(1, name), (2, name)])
        assert run(server, queries("DELETE t WHERE name = ?", ["name"])).error is None
        assert server.sent(rf"CREATE TABLE #dts_rows.* {sql_type}\(21\)")
        assert server.sent(rf"(?s)DECLARE.* {sql_type}\(21\).*DELETE t")


@pytest.mark.parametrize("release", [2000, 2005])
def test_an_old_server_is_source_destination_and_lookup(release):
    with Server(release) as server:
        fill(server, GOOD)
        task = looking_up(
            "SELECT name FROM s WHERE id = ? AND name = ?", source_sql=None, source_table="s", commit_size=2
        )
        assert run(server, task).error is None
        assert server.rows("t") == [(1, "aa"), (2, "bb"), (3, "cc")]
        assert len(server.rows("dts_loads")) == 1


@pytest.mark.parametrize("task", [queries(REMOTE), looking_up(REMOTE)], ids=["query", "lookup"])
def test_sql_writes_through_a_linked_server(linked, task):
    near, far = linked
    fill(near, GOOD)
    assert (run(near, task).error, far.rows("t")) == (None, GOOD)


@pytest.mark.parametrize("task", [pump(fast_load=False), queries(), queries(max_errors=1)])
def test_a_trigger_writes_through_a_linked_server(linked, task):
    near, far = linked
    fill(near, GOOD)
    near.run("CREATE TRIGGER copying ON t FOR INSERT AS INSERT FAR.db.dbo.t SELECT * FROM inserted")
    assert (run(near, task).error, near.rows("t"), far.rows("t")) == (None, GOOD, GOOD)


def test_queries_through_a_linked_server_pass_over_a_bad_row(linked):
    near, far = linked
    fill(near, ONE_BAD)
    outcome = run(near, queries(REMOTE, max_errors=1))
    assert (outcome.error, outcome.rows_rejected, far.rows("t")) == (None, 1, [(1, "a"), (3, "c")])


@pytest.mark.parametrize("task", [pump(fast_load=False), queries(), queries(REMOTE)])
def test_without_savepoints_a_bad_row_is_named_and_nothing_is_kept(linked, task):
    near, far = linked
    fill(near, ONE_BAD)
    error = run(near, task).error
    assert "row 2" in error.lower() and "PRIMARY KEY" in error
    assert near.rows("t") == far.rows("t") == []


def test_a_pump_that_needs_savepoints_says_why_it_cannot_reach_a_linked_server(linked):
    near, far = linked
    fill(near, GOOD)
    assert "Turn off max_errors" in run(near, looking_up(REMOTE, max_errors=1, commit_size=1)).error
    assert len(near.rows("t")) == len(far.rows("t"))


def test_a_transaction_goes_on_from_a_pump_to_a_linked_server(linked):
    near, far = linked
    fill(near, GOOD)
    copy = sql("INSERT FAR.db.dbo.t SELECT * FROM t"), {"join_transaction": True, "after": "step"}
    assert run(near, (pump(), {"join_transaction": True}), copy=copy).error is None
    assert far.rows("t") == GOOD

"""What `dts check` says of a package is what a run then does."""

import hashlib

import pytest

from airflow_provider_dts import run_package
from airflow_provider_dts.cli.main import main
from tests.support import postgres
from tests.support.checking import TABLES, check, package_file, pump, row_script, script, sql
from tests.support.packages import query


def row_queries(*transformations, **fields):
    insert = {"sql": "INSERT copies VALUES (?, ?)", "parameters": ["id", "amount"]}
    task = pump("copies", transformations=list(transformations))["data_pump"]
    return {"data_driven_query": task | {"queries": {"insert": insert}} | fields}


def picking(status):
    return {"type": "script", "code": f"Function Main()\nMain = {status}\nEnd Function"}


FAULTS = [
    ([sql("UPDATE nowhere SET a = 1")], "no table or view nowhere"),
    ([sql("SELECT amuont FROM orders")], "Did you mean 'amount'?"),
    ([sql("EXEC usp_absent")], "no procedure usp_absent"),
    ([sql("TRUNCATE TABLE Staging..t")], "Staging"),
    ([sql("EXEC ('DELETE ' + 'nowhere')")], "no table or view nowhere"),
    ([sql("DROP TABLE nowhere")], "to drop"),
    ([sql("CREATE TABLE orders (a int)")], "already"),
    ([sql("CREATE TABLE a (x int)"), sql("SELECT y FROM a")], "no column 'y'"),
    ([sql("SELECT id INTO b FROM orders DROP TABLE b"), pump("b")], "no table or view b"),
    ([sql("CREATE TABLE c (id int)"), pump("c")], "no column 'amount'"),
    ([sql("CREATE PROC p1 @a int AS DELETE nowhere"), sql("EXEC p1 1")], "(In p1.)"),
    ([sql("CREATE PROC p2 @a int AS RETURN"), sql("EXEC p2")], "needs an argument for @a"),
    ([sql("SELECT dbo.absent(id) FROM orders")], "no function absent"),
    ([sql("CREATE TABLE #t (a int)", close_connection=True), sql("DELETE #t")], "no table or view #t"),
    ([pump("nowhere")], "no table nowhere"),
    ([pump("copies", source_sql="SELECT id AS other FROM orders")], "no column 'other'"),
    ([row_script('DTSDestination("id") = DTSSource("key")')], "no column 'key'"),
    ([row_script('DTSDestination("id") = DTSLookups("x").Execute()')], "no lookup 'x'"),
    ([{"bulk_insert": {"connection": "db", "table": "copies", "file": "absent.txt"}}], "no file absent.txt"),
    ([script('DTSGlobalVariables.Parent.SaveToSQLServer "OLD"')], "SaveToSQLServer"),
    ([sql("EXEC ('CREATE TABLE #e (a int)') DELETE #e")], "no table or view #e"),
    (
        [sql("CREATE PROC p5 AS DELETE #f"), sql("SELECT 1 a INTO #f EXEC p5 DROP TABLE #f EXEC p5")],
        "(In p5.)",
    ),
    ([sql("SELECT * INTO #h FROM orders"), pump("copies", source_sql="SELECT * FROM #h")], "view #h"),
    ([sql("SELECT OBJECT_ID(CAST(id AS char)) o INTO m FROM orders")], "OBJECT_ID of a name"),
    ([sql("ALTER TABLE orders ADD id int")], "has a column id already"),
    ([sql("ALTER DATABASE nowhere SET RECOVERY SIMPLE")], "no database nowhere"),
    (
        [sql("CREATE TABLE n (id datetime)"), pump("n", source_sql="SELECT id FROM orders")],
        "cannot be loaded",
    ),
    ([row_queries(columns={"id": "id"})], "'amount', which nothing fills"),
]
SOUND = [
    [sql("IF OBJECT_ID('d') IS NOT NULL DROP TABLE d CREATE TABLE d (id int, amount money)"), pump("d")],
    [sql("DROP TABLE e"), sql("CREATE TABLE e (id int)", after={"s0": "completion"})],
    [sql("SELECT id INTO f FROM orders"), sql("ALTER TABLE f ADD amount money"), pump("f")],
    [sql("SELECT id INTO #g FROM orders"), sql("DELETE copies FROM #g g WHERE g.id = copies.id")],
    [sql("CREATE VIEW h AS SELECT id FROM orders"), pump("copies", source_sql="SELECT * FROM h")],
    [sql("CREATE PROC p3 AS SELECT id INTO i FROM orders"), sql("EXEC p3"), sql("DELETE i")],
    [sql("CREATE TABLE j (id int IDENTITY) SET IDENTITY_INSERT j ON INSERT j (id) VALUES (7)")],
    [sql("CREATE INDEX k ON copies (id)"), sql("DROP INDEX copies.k")],
    [
        sql("CREATE PROC p4 AS CREATE TABLE #l (b int)"),
        sql("CREATE TABLE #l (a int) EXEC p4 SELECT a FROM #l"),
    ],
    [sql("CREATE PROC p6 AS CREATE TABLE o (a int)"), sql("EXEC p6 DROP TABLE o EXEC p6 DELETE o")],
    [sql("DECLARE @n int, @t char SELECT @n = 1, @t = 'a' SELECT TOP (@n) OBJECT_ID(@t) FROM orders")],
    [row_queries(picking("DTSTransformStat_InsertQuery"))],
    [row_script('DTSDestination("ID") = DTSSource("id") + 1')],
]


@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
def test_the_verdict_is_what_a_run_finds(tmp_path, new_database, capsys, engine):
    query(url := new_database(engine), TABLES)
    for steps, message in FAULTS:
        verdict, said = check(capsys, file := package_file(tmp_path, steps), url, "--connect")
        assert (verdict, message in said) == ("cannot_run", True), said
        assert main(["run", str(file), "--server", f"OLD={url}"]) != 0, steps
    for steps in SOUND:
        verdict, said = check(capsys, file := package_file(tmp_path, steps), url, "--connect")
        assert verdict == "runs_as_is", said
        assert run_package(file, servers={"OLD": url}).first_error is None


@pytest.mark.parametrize(
    ("steps", "verdict", "message"),
    [
        ([sql("DECLARE @t varchar(9) EXEC ('DELETE ' + @t)")], "not_fully_checked", "put together"),
        ([sql("INSERT copies EXEC ('SELECT 1')")], "not_fully_checked", "INSERT ... EXEC"),
        ([row_queries(queries={"insert": {"sql": "PRINT 1\nGO\nPRINT 2"}})], "cannot_run", "no GO"),
        ([row_queries(picking("DTSTransformStat_UserQuery"))], "has_warnings", "Add `queries.user`"),
        ([row_queries(picking("128"))], "not_fully_checked", "which queries a script picks"),
        ([sql("IF @@SPID = 0 CREATE TABLE x (a int)"), sql("DELETE x")], "not_fully_checked", "earlier IF"),
        ([sql("IF @@SPID = 0 DROP TABLE copies"), sql("DELETE copies")], "has_warnings", "earlier IF"),
        (
            [sql("CREATE TABLE x (a char) DECLARE @i int SELECT @i = PATINDEX(a, a) FROM x WHERE @i = 1")],
            "not_fully_checked",
            "PATINDEX",
        ),
        ([script('x = CDate("15/01/04")')], "not_fully_checked", "Set `locale`"),
        ([sql("DROP INDEX orders.absent")], "not_fully_checked", "index absent"),
        ([sql("DELETE FROM orders", native_sql=True)], "not_fully_checked", "Only the tables"),
        ([sql("DELETE FROM nowhere", native_sql=True)], "cannot_run", "nowhere"),
        ([script('Set f = CreateObject("Scripting.FileSystemObject")')], "not_fully_checked", "FileSystem"),
        ([sql("IF OBJECT_ID('x') IS NOT NULL DELETE x")], "has_warnings", "may never run"),
        ([sql("CREATE TABLE x (a int)"), sql("DELETE x", after=[])], "has_warnings", "need not come first"),
        ([sql("DECLARE @t varchar(9) EXEC (@t)"), sql("DELETE x")], "has_warnings", "'s0' may see to that"),
        ([script("Set p = DTSGlobalVariables.Parent"), sql("DELETE x")], "has_warnings", "may change that"),
        ([sql("DELETE x"), script("Set p = DTSGlobalVariables.Parent")], "cannot_run", "no table or view x"),
        ([pump("copies", source="far", columns={"id": "id"})], "needs_bindings", "E:\\in is not mapped"),
        ([sql("DELETE nowhere", disabled=True), sql("DELETE nowhere")], "runs_as_is", ""),
        ([{"send_mail": {"to": "a@example.com"}}], "needs_bindings", "No mail server"),
    ],
)
def test_what_is_not_certain_is_said(tmp_path, duckdb_url, capsys, steps, verdict, message):
    query(duckdb_url, TABLES)
    far = {} if "script" in str(steps) else {"far": {"file": r"E:\in\a.csv"}}  # A script might use it.
    found, said = check(capsys, package_file(tmp_path, steps, connections=far), duckdb_url, "--connect")
    assert (found, message in said) == (verdict, True), said


def test_without_connect_only_a_package_that_just_computes_runs_as_is(tmp_path, duckdb_url, capsys):
    assert check(capsys, package_file(tmp_path, [sql("SELECT 1")]), duckdb_url)[0] == "not_fully_checked"
    assert check(capsys, package_file(tmp_path, [script("x = 1")]), duckdb_url)[0] == "runs_as_is"
    steps = [pump("t", destination="old")]
    file = package_file(tmp_path, steps, connections={"old": {"file": "t.dbf"}})
    assert check(capsys, file, duckdb_url)[0] == "cannot_run"


def test_a_child_finds_its_parents_tables_and_its_faults_are_the_parents(tmp_path, duckdb_url, capsys):
    child = package_file(tmp_path, [sql("SELECT a INTO later FROM made")], "child")
    call = {"execute_package": {"package": "child"}}
    assert check(capsys, child, duckdb_url, "--connect")[0] == "cannot_run"
    file = package_file(tmp_path, [sql("CREATE TABLE made (a int)"), call, sql("DELETE later")])
    assert check(capsys, file, duckdb_url, "--connect")[0] == "runs_as_is"
    verdict, said = check(capsys, package_file(tmp_path, [call]), duckdb_url, "--connect")
    assert (verdict, "no table or view made. (In child.yaml:" in said) == ("cannot_run", True)


def test_what_may_wait_for_a_load_or_a_transaction_is_not_passed(
    tmp_path, postgres_url, new_database, capsys
):
    query(postgres_url, TABLES)
    package_file(tmp_path, [script("x = 1")], "child")
    file = package_file(
        tmp_path, [sql("DELETE copies", join_transaction=True), {"execute_package": {"package": "child"}}]
    )
    assert "whether a child waits" in check(capsys, file, postgres_url, "--connect")[1]
    postgres.execute(other := new_database("postgres"), "CREATE EXTENSION dblink")
    file = package_file(tmp_path, [pump("copies", lookups={"k": {"connection": "other", "sql": "SELECT 1"}})])
    assert check(capsys, file, postgres_url, "--connect")[0] == "runs_as_is"
    assert (
        "whether lookup 'k'" in check(capsys, file, postgres_url, "--connect", "--conn", f"other={other}")[1]
    )


def test_a_check_changes_no_file_and_starts_no_program(tmp_path, capsys):
    query(url := f"duckdb:///{tmp_path}/db.duckdb", TABLES)
    (tmp_path / "db.duckdb.lock").unlink()
    steps = [
        sql("DROP TABLE orders CREATE DATABASE more"),
        pump("copies"),
        pump("t", destination="sheet"),
        pump("t", destination="new"),
        pump("t", destination="lite"),
        {"execute_process": {"command": f"touch {tmp_path}/started"}},
    ]
    others = {"sheet": {"file": "out.xlsx"}, "new": {"file": "new.duckdb"}, "lite": {}}
    file = package_file(tmp_path, steps, connections=others)

    def contents():
        return {each.name: hashlib.sha256(each.read_bytes()).digest() for each in tmp_path.iterdir()}

    before = contents()
    check(capsys, file, url, "--connect", "--conn", f"lite=sqlite:///{tmp_path}/lite.db")
    assert contents() == before


def test_a_check_runs_no_query_that_a_view_or_function_could_make_write(tmp_path, postgres_url, capsys):
    postgres.execute(
        postgres_url,
        "CREATE SEQUENCE s; CREATE VIEW v AS SELECT nextval('s') AS id; CREATE TABLE copies (id bigint)",
    )
    steps = [
        pump("copies", source_sql="SELECT id FROM v"),
        pump("copies", source="db", source_table="v"),
        pump("copies", source_sql="SELECT nextval('s') AS id;") | {"native_sql": True},
    ]
    verdict, said = check(capsys, package_file(tmp_path, steps), postgres_url, "--connect")
    assert verdict == "runs_as_is", said
    assert postgres.execute(postgres_url, "SELECT is_called FROM s") == [(False,)]

    trigger = "BEFORE UPDATE ON copies FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()"
    postgres.execute(postgres_url, f"CREATE TRIGGER t {trigger}")
    verdict, said = check(capsys, package_file(tmp_path, steps), postgres_url, "--connect")
    assert (verdict, "There is one on copies" in said) == ("not_fully_checked", True)


@pytest.mark.parametrize(
    ("inside", "outside", "options", "verdict"),
    [
        ("TRUNCATE TABLE t", "SELECT * FROM dbo.t", {}, "cannot_run"),
        ("DELETE t", "UPDATE t SET a = 1", {}, "has_warnings"),
        ("DELETE t", "SELECT * FROM t", {}, "not_fully_checked"),
        ("TRUNCATE TABLE t", "SELECT * FROM u", {}, "not_fully_checked"),
        ("TRUNCATE TABLE t", "SELECT * FROM t", {"commit_on_success": True}, "not_fully_checked"),
    ],
)
def test_a_wait_for_the_packages_own_transaction(tmp_path, capsys, inside, outside, options, verdict):
    steps = [
        sql(inside, join_transaction=True, **options),
        {"execute_sql": {"connection": "other", "sql": outside}},
    ]
    assert check(capsys, package_file(tmp_path, steps), "postgresql://127.0.0.1/never_opened")[0] == verdict


@pytest.mark.parametrize(
    ("commit", "slots", "verdict"),
    [
        (script("x = 1"), 4, "not_fully_checked"),
        (script("x = 1"), 1, "has_warnings"),
        (script("x = 1") | {"after": {"s0": "failure"}}, 4, "has_warnings"),
        ({"execute_sql": {"connection": "other", "sql": "DELETE u"}}, 4, "has_warnings"),
    ],
)
def test_a_wait_for_a_branch_that_may_not_get_to_commit(tmp_path, capsys, commit, slots, verdict):
    steps = [
        sql("TRUNCATE TABLE t", join_transaction=True),
        {"execute_sql": {"connection": "other", "sql": "DELETE t"}},
        {"after": ["s0"], "commit_on_success": True} | commit,
    ]
    file = package_file(tmp_path, steps, max_concurrent_steps=slots)
    assert check(capsys, file, "postgresql://127.0.0.1/never_opened")[0] == verdict


def python(line):
    return {"script": {"language": "python", "code": f"def main(dts): {line}"}}


def test_a_global_that_python_reads_must_come_from_somewhere(tmp_path, duckdb_url, capsys):
    read, make = python("g = dts.globals; dts.log(g['Day'])"), python("dts.globals['Day'] = 1")
    for steps, verdict in (([read], "not_fully_checked"), ([make, read], "runs_as_is")):
        assert check(capsys, file := package_file(tmp_path, steps), duckdb_url, "--connect")[0] == verdict
        assert (run_package(file, servers={"OLD": duckdb_url}).first_error is None) == (steps != [read])


@pytest.mark.parametrize(
    ("line", "verdict"),
    [
        ('CreateObject("WScript.Shell").Run "absent.exe"', "cannot_run"),
        ('On Error Resume Next : CreateObject("WScript.Shell").Run "absent.exe"', "has_warnings"),
        ('c.ActiveConnection = "Server=OLD" : c.CommandText = "SELECT ? = 5"', "not_fully_checked"),
        ('c.ActiveConnection = "Server=OLD" : c.CommandText = "SELECT ? FOR XML RAW"', "cannot_run"),
    ],
)
def test_what_a_script_can_get_past_is_no_error(tmp_path, duckdb_url, capsys, line, verdict):
    file = package_file(tmp_path, [script(f'Set c = CreateObject("ADODB.Command") : {line}')])
    assert check(capsys, file, duckdb_url)[0] == verdict


def test_a_later_call_meets_the_catalog_as_it_is_by_then(tmp_path, duckdb_url, capsys):
    query(duckdb_url, f"{TABLES} EXEC ('CREATE PROC clear AS DELETE copies')")
    package_file(tmp_path, [sql("DELETE copies")], "child")
    call = {"execute_package": {"package": "child"}}
    for steps, verdict in (
        ([call] * 7, "runs_as_is"),
        ([call, sql("DROP TABLE copies"), call], "cannot_run"),
        ([sql("EXEC clear " * 6 + "DROP TABLE copies EXEC clear")], "cannot_run"),
    ):
        assert check(capsys, package_file(tmp_path, steps), duckdb_url, "--connect")[0] == verdict

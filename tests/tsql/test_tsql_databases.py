"""Several databases, USE, and what generated scripts leave behind for pumps and other sessions."""

import json
import uuid

import pyarrow as pa
import pytest

from airflow_provider_dts.cli.main import main
from airflow_provider_dts.errors import DtsError, RowError, UnsupportedError
from airflow_provider_dts.stores.base import LoadOptions
from tests.support import postgres
from tests.support.packages import query, write

SCHEMAS = {"staging": "stage", "mart": "mart"}
PACKAGE = """
    dts: 1
    name: Two
    connections:
      staging: {server: old, database: Staging}
      mart: {server: old, database: Mart}
    steps:
      prepare:
        execute_sql:
          connection: staging
          sql: |
            CREATE TABLE t (a int)
            CREATE TABLE Mart..t (a int)
            INSERT t VALUES (1), (2)
      copy:
        after: prepare
        data_pump: {source: staging, source_table: t, destination: mart, destination_table: Mart.dbo.t}
      add:
        after: copy
        execute_sql: {connection: mart, sql: INSERT t SELECT a * 10 FROM Staging..t}
"""


@pytest.fixture
def mapped(translated_url, connect):
    session = connect(translated_url, alias="Mart", schemas=SCHEMAS)
    session("CREATE SCHEMA stage\nGO\nCREATE SCHEMA mart\nGO\nSELECT 1 a INTO Staging..t SELECT 2 a INTO t")
    return session


def test_each_mapped_database_has_its_own_names(mapped):
    assert mapped("SELECT s.a, m.a, DB_NAME() FROM staging.dbo.t s, dbo.t m") == [(1, 2, "Mart")]
    mapped("DROP TABLE t")
    seen = "SELECT OBJECT_ID('t'), SIGN(OBJECT_ID('Staging..t')), COUNT(*) FROM {}sysobjects WHERE name = 't'"
    assert mapped(seen.format("")) == [(None, 1, 0)]
    assert mapped(seen.format("Staging..")) == [(None, 1, 1)]


def test_use_moves_among_mapped_databases_and_keeps_the_session(mapped):
    text = "SELECT 5 b INTO #t BEGIN TRAN USE Staging SELECT a, b, DB_NAME() FROM t, #t COMMIT"
    assert mapped(text) == [(1, 5, "Staging")]
    assert mapped("EXEC ('USE Mart INSERT #t SELECT a FROM t') SELECT SUM(b), DB_NAME() FROM #t") == [
        (7, "Staging")
    ]


def test_what_a_schema_cannot_stand_for_is_refused(mapped):
    for text, cause in {
        "SELECT * FROM Staging.etl.t": "The owner etl",
        "DROP DATABASE Staging": "several databases",
        "SELECT * FROM Other..t": "under `databases`",
    }.items():
        with pytest.raises(UnsupportedError, match=cause):
            mapped(text)


def test_the_settings_map_databases_for_checks_pumps_and_sql(translated_url, tmp_path, capsys):
    package = str(write(tmp_path / "two.yaml", PACKAGE))
    settings = f"dts_settings: 1\nservers: {{old: '{translated_url}'}}\n"
    write(tmp_path / "dts-settings.yaml", settings)
    assert main(["check", package]) == 1
    assert "other database Staging" in capsys.readouterr().out
    write(tmp_path / "dts-settings.yaml", settings + "databases: {Staging: stage, Mart: mart}")
    query(translated_url, "CREATE SCHEMA stage; CREATE SCHEMA mart")
    assert main(["run", package]) == 0
    assert query(translated_url, "SELECT a FROM mart.t ORDER BY a") == [(1,), (2,), (10,), (20,)]


def test_a_script_remakes_the_bound_database_from_master(translated_url, connect):
    session = connect(translated_url, alias="Shop")
    session("SELECT 1 a INTO old")
    session("""
        USE master
        IF EXISTS (SELECT * FROM sysdatabases WHERE name = 'shop') DROP DATABASE Shop
        GO
        DECLARE @folder nvarchar(520)
        SELECT @folder = LEFT(filename, CHARINDEX('master.mdf', filename) - 1) FROM sysaltfiles WHERE dbid = 1
        EXEC ('CREATE DATABASE Shop ON (NAME = shop, FILENAME = ''' + @folder + 'shop.mdf'')')
        ALTER DATABASE Shop SET ANSI_NULLS OFF, PAGE_VERIFY CHECKSUM WITH NO_WAIT
        GO
        USE Shop
        SELECT DB_NAME() a INTO new
    """)
    assert query(translated_url, "SELECT a, OBJECT_ID('old') FROM new") == [("Shop", None)]


def test_use_opens_another_database_unless_something_would_be_lost(translated):
    other = f"other_{uuid.uuid4().hex[:8]}"
    ((home,),) = translated(f"CREATE DATABASE {other} SELECT DB_NAME()")
    with pytest.raises(DtsError, match="does not exist"):
        translated("USE nowhere")
    with pytest.raises(UnsupportedError, match="inside a transaction"):
        translated(f"BEGIN TRAN USE {other}")
    with pytest.raises(UnsupportedError, match="while #t exists"):
        translated(f"SELECT 1 a INTO #t USE {other}")
    assert translated(f"DROP TABLE #t USE {other} SELECT 7 a INTO t SELECT a FROM {other}..t") == [(7,)]
    assert translated(f"USE [{home}] DROP DATABASE {other} SELECT OBJECT_ID('t')") == [(None,)]


def test_a_pump_keeps_a_key_that_old_rows_break(translated):
    translated("""
        CREATE TABLE t (id int PRIMARY KEY, boss int)
        INSERT t VALUES (1, 9)
        ALTER TABLE t WITH NOCHECK ADD FOREIGN KEY (boss) REFERENCES t
    """)
    store = translated.store
    table = store.describe("t")

    def load(**columns):
        store.load(
            table,
            [pa.record_batch(columns).cast(pa.schema(dict.fromkeys(columns, pa.int32())))],
            LoadOptions(),
        )

    load(id=[2, 3], boss=[3, 1])
    with pytest.raises(RowError, match="foreign key"):
        load(id=[4, 5], boss=[1, 9])
    assert translated("SELECT COUNT(*) FROM t") == [(3,)]


def test_a_pump_rejects_only_the_orphan_and_trims_as_the_column_does(translated_url, tmp_path):
    query(
        translated_url,
        """SET ANSI_PADDING OFF
        CREATE TABLE t (id int PRIMARY KEY, boss int REFERENCES t, name varchar(5))""",
    )
    rows = "SELECT 1 id, 1 boss, 'a  ' name UNION ALL SELECT 2, 7, 'b' UNION ALL SELECT 3, 1, '  '"
    pump = {
        "source": "db",
        "source_sql": rows,
        "destination": "db",
        "destination_table": "t",
        "max_errors": 1,
    }
    package = {"dts": 1, "name": "P", "connections": {"db": {}}, "steps": {"load": {"data_pump": pump}}}
    path = write(tmp_path / "p.yaml", json.dumps(package))
    assert main(["run", str(path), "--conn", f"db={translated_url}"]) == 0
    assert query(translated_url, "SELECT id, name FROM t ORDER BY id") == [(1, "a"), (3, " ")]


@pytest.mark.parametrize(
    "reading", ["SET TRANSACTION ISOLATION LEVEL SERIALIZABLE SELECT * FROM t", "SELECT * FROM t (UPDLOCK)"]
)
def test_what_a_transaction_holds_makes_other_writers_wait(postgres_url, connect, reading):
    session, insert = connect(postgres_url), "SET lock_timeout = 1; INSERT INTO t VALUES (1)"
    session(f"CREATE TABLE t (a int) BEGIN TRAN {reading}")
    with pytest.raises(Exception, match="lock timeout"):
        postgres.execute(postgres_url, insert)
    session("COMMIT")
    postgres.execute(postgres_url, "INSERT INTO t VALUES (1)")


def test_a_view_keeps_its_grants_and_comment_while_its_table_is_remade(postgres_url, connect):
    connect(postgres_url)("CREATE TABLE t (a money)\nGO\nCREATE VIEW v AS SELECT a FROM t")
    postgres.execute(postgres_url, "GRANT SELECT ON v TO public; COMMENT ON VIEW v IS 'Ours'")
    query(postgres_url, "DROP TABLE t")
    query(postgres_url, "CREATE TABLE t (a money) INSERT t VALUES (1)")
    facts = "SELECT a, has_table_privilege('public', 'v', 'select'), obj_description('v'::regclass) FROM v"
    assert postgres.execute(postgres_url, facts) == [(1, True, "Ours")]


def test_a_pump_refuses_a_view_whose_table_has_other_types(translated):
    translated("CREATE TABLE t (a int)\nGO\nCREATE VIEW v AS SELECT a / 2 half FROM t")
    with translated.store.read("v") as rows:
        assert rows.read_all().num_rows == 0
    translated("DROP TABLE t\nGO\nCREATE TABLE t (a decimal(5, 1)) INSERT t VALUES (3)")
    with pytest.raises(DtsError, match="create anew the view"), translated.store.read("v") as rows:
        rows.read_all()


def test_dropping_the_bound_database_twice_spares_one_that_differs_in_case(postgres_url, connect):
    server, _, name = postgres_url.rpartition("/")
    postgres.execute(postgres_url, f'CREATE DATABASE "{name.upper()}"')
    session = connect(postgres_url, alias="Shop")
    session("USE master DROP DATABASE Shop")
    session("IF DB_ID('Shop') IS NOT NULL DROP DATABASE Shop CREATE DATABASE Shop")
    postgres.execute(f"{server}/postgres", f'DROP DATABASE "{name.upper()}"')


def test_the_name_of_a_system_database_never_drops_the_bound_one(translated_url, connect):
    with pytest.raises(DtsError, match="cannot be dropped"):
        connect(translated_url, alias="tempdb")("USE master DROP DATABASE tempdb")


def test_a_table_is_not_copied_without_its_kept_key(duckdb_url, tmp_path, capsys, caplog):
    query(duckdb_url, "CREATE TABLE t (id int PRIMARY KEY, boss int REFERENCES t)")
    copy = {"copy_objects": {"source": "a", "destination": "b"}}
    package = {"dts": 1, "name": "P", "connections": {"a": {}, "b": {}}, "steps": {"copy": copy}}
    path, other = write(tmp_path / "p.yaml", json.dumps(package)), f"duckdb:///{tmp_path}/other.duckdb"
    assert main(["run", str(path), "--conn", f"a={duckdb_url}", "--conn", f"b={other}"]) == 1
    assert "which DuckDB does not hold" in "".join(capsys.readouterr()) + caplog.text
    assert query(other, "SELECT OBJECT_ID('t')") == [(None,)]


def test_no_query_takes_a_waiting_view_for_an_empty_one(translated):
    translated("CREATE TABLE t (a int) SELECT 1 a INTO u\nGO\nCREATE VIEW v AS SELECT a FROM t")
    translated("DROP TABLE t\nGO\nCREATE TABLE t (a bigint) INSERT t VALUES (1)")
    for text in (
        "SELECT * FROM u JOIN v ON v.a = u.a",
        "SELECT * FROM u LEFT JOIN v ON v.a = u.a",
        "SELECT * FROM v WHERE a IS NOT NULL",
        "DELETE u WHERE NOT EXISTS (SELECT * FROM v WHERE v.a = u.a)",
        "BEGIN TRY SELECT * FROM v END TRY BEGIN CATCH END CATCH",
    ):
        with pytest.raises(DtsError, match="create anew the view"):
            translated(text)


def test_a_change_through_an_inner_join_leaves_other_rows_free(postgres_url, connect):
    session = connect(postgres_url)
    session("SELECT 1 a INTO t INSERT t VALUES (2) SELECT 1 a INTO u INSERT u VALUES (1)")
    assert session("BEGIN TRAN UPDATE t SET a = 5 FROM u JOIN t ON t.a = u.a SELECT @@ROWCOUNT") == [(1,)]
    postgres.execute(postgres_url, "SET lock_timeout = 1; UPDATE t SET a = 6 WHERE a = 2")
    assert session("COMMIT SELECT a FROM t ORDER BY a") == [(5,), (6,)]

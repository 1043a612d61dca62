"""Faults that rest on a table's rows, or on a view's tables, are found before the run that meets them."""

import pytest

from airflow_provider_dts import run_package
from airflow_provider_dts.checks.live import origins
from tests.support import postgres
from tests.support.checking import TABLES, check, package_file, pump, script, sql
from tests.support.packages import query, write

NAMES = """
    CREATE TABLE latin (name nvarchar(9), born varchar(20)) INSERT latin VALUES (N'Müller', '3rd of May')
    CREATE TABLE kana (name nvarchar(9), code varchar(9)) INSERT kana VALUES (N'xｱｲ', 'a')
    CREATE TABLE empty (name nvarchar(9)) CREATE TABLE days (day datetime)
"""
SORT = sql("SELECT * FROM empty ORDER BY name")
EMPTY = sql("TRUNCATE TABLE empty")
BULK = {
    "connection": "db",
    "table": "empty",
    "file": "feed.csv",
    "row_terminator": "\\n",
    "code_page": "65001",
}
REFUSED = "Sorting the nvarchar 'ｱ' cannot be translated from T-SQL. It is in "
TRIM = {"type": "trim", "source": "day", "destination": "day"}
TO_DATE = TRIM | {"type": "date_time"}
TO_TEXT = TO_DATE | {"destination": "name", "output_format": "yyyy"}
ASSIGN = {
    "type": "script",
    "code": 'Function Main\nDTSDestination("day") = DTSSource("day")\nMain = 1\nEnd Function',
}
LOOK = ASSIGN | {"code": 'Function Main\nx = DTSLookups("q").Execute(DTSSource(1))\nMain = 1\nEnd Function'}
LOOKUPS = {"q": {"connection": "db", "sql": "SELECT COUNT(*) FROM latin WHERE born < ?"}}
TOTALS = "name,n\na,1\nb,2\nTotal,3\n"

# Each has the steps, the file that they may read, the verdict, and a part of what is said.
VALUES = [
    ([sql("SELECT name FROM kana ORDER BY name")], "", "has_warnings", REFUSED + "kana.name"),
    ([sql("SELECT x FROM (SELECT name x FROM kana) d ORDER BY x")], "", "has_warnings", REFUSED),
    ([sql("SELECT name INTO #k FROM kana"), sql("SELECT max(name) FROM #k")], "", "has_warnings", REFUSED),
    (
        [sql("DECLARE @n nchar(9), @c char SELECT @n = name FROM kana SET @c = right(rtrim(@n), 1)")],
        "",
        "has_warnings",
        "kana.name",
    ),
    (
        [sql("CREATE VIEW v AS SELECT max(name) m FROM kana"), sql("SELECT * FROM v")],
        "",
        "has_warnings",
        REFUSED,
    ),
    ([sql("SELECT * FROM v")], "", "not_fully_checked", "a view can translate"),
    ([EMPTY, sql("INSERT empty VALUES (N'ｱ')"), SORT], "", "has_warnings", REFUSED + "the SQL of 's1'"),
    ([EMPTY, pump("empty"), SORT], "name\nｱ\n", "has_warnings", REFUSED + "feed.csv"),
    ([EMPTY, {"bulk_insert": BULK}, SORT], "ｱ\n", "has_warnings", REFUSED + "feed.csv"),
    ([EMPTY, pump("empty", source_sql="SELECT name FROM kana"), SORT], "", "has_warnings", "kana.name"),
    ([pump("copies", transformations=[LOOK], lookups=LOOKUPS)], "name\néｱｲ\n", "has_warnings", REFUSED),
    ([pump("copies", transformations=[LOOK], lookups=LOOKUPS)], "name\né\n", "runs_as_is", ""),
    ([sql("SELECT CAST(born AS datetime) FROM latin")], "", "not_fully_checked", 'the text "born"'),
    ([pump("days")], "day\n01/02/2004\n", "cannot_run", "Set `locale`"),
    ([pump("days")], "day\n01/15/35\n", "cannot_run", "Set `two_digit_year_cutoff`"),
    ([pump("days", transformations=[TRIM])], "day\n 01/02/2004\n", "cannot_run", "Set `locale`"),
    ([pump("days", transformations=[TO_DATE])], "day\n01/02/2004\n", "cannot_run", "Set `locale`"),
    ([pump("empty", transformations=[TO_TEXT])], "day\n01/02/2004\n", "cannot_run", "Set `locale`"),
    ([pump("empty", transformations=[TO_TEXT])], "day\n01/15/35\n", "cannot_run", "Set `two_digit"),
    ([pump("empty", transformations=[TO_TEXT])], "day\n01/15/2004\n", "runs_as_is", ""),
    ([pump("days", transformations=[ASSIGN])], "day\n01/15/35\n", "has_warnings", "Set `two_digit"),
    ([pump("days", transformations=[ASSIGN])], "day\n01/15/04\n", "runs_as_is", ""),
    ([script("x = DateSerial(35, 1, 1)")], "", "not_fully_checked", "Set `two_digit"),
    ([pump("empty", columns={"name": "name"})], TOTALS, "cannot_run", "Set `footer_rows`"),
    ([pump("empty", columns={"name": "name"}, last_row=2)], TOTALS, "runs_as_is", ""),
    (
        [{"bulk_insert": BULK | {"table": "kana", "field_terminator": ","}}],
        TOTALS,
        "cannot_run",
        "Set `footer_rows`",
    ),
    ([pump("days")], "day\n01/02/2004\n01/15/2004\n", "runs_as_is", ""),
    ([EMPTY, pump("empty"), SORT], "name\nÅsa\n", "runs_as_is", ""),
    ([sql("SELECT name FROM kana ORDER BY code")], "", "runs_as_is", ""),
    (
        [sql("SELECT upper(a.name) FROM latin a JOIN latin b ON a.name = b.name ORDER BY 1")],
        "",
        "runs_as_is",
        "",
    ),
    (
        [sql("DECLARE @s char(8), @d datetime SET @s = CONVERT(char, getdate(), 112) SET @d = @s")],
        "",
        "runs_as_is",
        "",
    ),
    ([sql("DELETE kana"), sql("SELECT name FROM kana ORDER BY name")], "", "runs_as_is", ""),
]


def test_text_that_would_be_refused(tmp_path, duckdb_url, capsys):
    query(duckdb_url, NAMES + TABLES)
    for steps, feed, verdict, message in VALUES:
        found, said = check(capsys, file := package_file(tmp_path, steps, feed=feed), duckdb_url, "--connect")
        assert (found, message in said, "ｲ" in said) == (verdict, True, False), (steps, said)
        assert (run_package(file, servers={"OLD": duckdb_url}).first_error is None) == (found == "runs_as_is")


def test_rows_that_are_not_read_count_only_where_they_could_matter(tmp_path, duckdb_url, capsys, monkeypatch):
    query(duckdb_url, NAMES + "INSERT latin SELECT * FROM latin")
    monkeypatch.setattr(origins, "SAMPLE_ROWS", 1)

    def said(*steps):
        return check(capsys, package_file(tmp_path, steps), duckdb_url, "--connect")

    assert "Not all of latin.name was read" in said(sql("SELECT * FROM latin ORDER BY name"))[1]
    assert said(sql("SELECT * FROM latin ORDER BY born"))[0] == "runs_as_is"
    file = package_file(tmp_path, [pump("empty")], feed="name\na\nb\n")
    assert "a long file ends in totals" in check(capsys, file, duckdb_url, "--connect")[1]
    to_days = pump("days", source_sql="SELECT born AS day FROM latin")
    assert "Set `locale` and `two_digit_year_cutoff`" in said(to_days)[1]
    write(tmp_path / "dts-settings.yaml", "dts_settings: 1\nlocale: en-GB\ntwo_digit_year_cutoff: 2029")
    assert said(to_days)[0] == "runs_as_is"


READ = sql("SELECT * FROM w")
AS_IT_WAS = "CREATE TABLE orders (id int, amount money, more int)"
DROP = {"execute_sql": {"connection": "other", "sql": "DROP TABLE orders"}}
# Each finds the database as the one before it has left it.
VIEWS = [
    ([DROP, sql(AS_IT_WAS), sql("DROP TABLE copies"), READ], "runs_as_is", ""),
    ([DROP, sql("SELECT 'a' id, $1 amount INTO orders"), READ], "cannot_run", "v needs orders.id"),
    ([READ], "cannot_run", "is gone"),
    ([DROP, sql(AS_IT_WAS), READ], "not_fully_checked", "gets its tables back"),
    ([DROP, pump("orders", source="db", source_table="w")], "cannot_run", "an earlier step drops"),
    ([sql("DROP VIEW w DROP VIEW v")], "runs_as_is", ""),
]


@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
def test_a_view_whose_table_is_made_anew(tmp_path, new_database, capsys, engine):
    query(url := new_database(engine), f"{TABLES} EXEC ('CREATE VIEW v AS SELECT id, amount FROM orders')")
    query(url, "CREATE VIEW w AS SELECT id FROM v")
    for steps, verdict, message in VIEWS:
        found, said = check(capsys, file := package_file(tmp_path, steps), url, "--connect")
        assert (found, message in said) == (verdict, True), (steps, said)
        assert bool(run_package(file, servers={"OLD": url}).first_error) == (found == "cannot_run")


def test_a_routine_in_the_databases_own_sql_cannot_be_dropped(tmp_path, postgres_url, capsys):
    postgres.execute(postgres_url, "CREATE PROCEDURE ported() LANGUAGE sql AS 'SELECT 1'")
    verdict, said = check(
        capsys, package_file(tmp_path, [sql("DROP PROC ported")]), postgres_url, "--connect"
    )
    assert (verdict, "PostgreSQL's own SQL" in said) == ("cannot_run", True)

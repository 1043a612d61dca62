"""What is particular to MySQL and MariaDB. test_contract.py runs the common store tests on MariaDB too."""

from contextlib import closing
from datetime import time
from decimal import Decimal

import pyarrow as pa
import pytest

from airflow_provider_dts import run_package
from airflow_provider_dts.errors import HarmlessDdlError, MissingTableError, StoreError
from airflow_provider_dts.pump.pump import PumpError, pump
from airflow_provider_dts.stores.base import LoadOptions, Query, fetch
from airflow_provider_dts.stores.endpoint import Endpoint
from tests.support.packages import write


@pytest.fixture(params=["mariadb", "mariadb_odbc"])
def url(request):
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def store(url):
    with closing(Endpoint(url).open()) as opened:
        yield opened


def load(store, columns, table="t", **options):
    pump(pa.table(columns).to_reader(), store, table, options=LoadOptions(**options))


def read(store, source):
    with store.read(source) as reader:
        return reader.read_all().to_pydict()


def test_its_own_types_make_a_round_trip(store, url):
    values = {
        "bigint unsigned": [Decimal(2 ** (63 if url.startswith("odbc") else 64) - 1), Decimal(0)],
        "int unsigned": [2**32 - 1, 0],
        "tinyint unsigned": [255, 0],
        "float": [1234567.0, 0.10000000149011612],
        "time(6)": [time(23, 59, 59, 999_999), time(1, 2, 3)],
        "year": [1901, 2155],
        "set('a', 'b')": ["a,b", ""],
        "enum('a', 'bb')": ["a", "bb"],
        "varchar(400)": ["é😀" * 200, "\\"],
    }
    fetch(store, f"CREATE TABLE t ({', '.join(f'`{name}` {name}' for name in values)})")
    load(store, values)
    assert read(store, "t") == values


@pytest.mark.parametrize("sql_type", ["date", "datetime"])
@pytest.mark.parametrize("text", ["0000-00-00", "2001-00-00"])
def test_a_zero_date_is_exact_or_refused(store, url, sql_type, text):
    fetch(store, f"SET sql_mode = ''; CREATE TABLE t (d {sql_type}); INSERT t VALUES (NULL), ('{text}')")
    if url.startswith("odbc"):
        with pytest.raises(StoreError, match=f"{text}.*CAST"):
            read(store, "t")
    else:
        assert read(store, "t")["d"][1].startswith(text)


def test_a_float_in_a_query_is_exact_or_refused(store, url):
    fetch(store, "CREATE TABLE t (f float, fixed float(9, 1)); INSERT t VALUES (1234567, 1234567.5)")
    if url.startswith("odbc"):
        assert fetch(store, "SELECT f FROM t") == [(1234567,)]
    else:
        with pytest.raises(StoreError, match=r"'f' is a FLOAT.*f \+ 0e0"):
            fetch(store, "SELECT f FROM t")
    assert fetch(store, "SELECT f + 0e0, fixed FROM t") == [(1234567, 1234567.5)]


def test_a_time_that_is_no_time_of_day_is_exact_or_refused(store, url):
    query = Query("SELECT CAST('-01:00:00.5' AS time(1)) AS a, CAST('100:00:00' AS time) AS b")
    if url.startswith("odbc"):
        with pytest.raises(StoreError, match=r"-01:00:00.*CAST"):
            read(store, query)
    else:
        assert read(store, query) == {"a": ["-01:00:00.500000"], "b": ["100:00:00"]}


def test_a_lax_server_cuts_no_value_and_keeps_its_mode(store):
    fetch(store, "SET sql_mode = ''; CREATE TABLE t (s tinytext, latin varchar(5) CHARSET latin1)")
    for columns in ({"s": ["a", "x" * 256]}, {"latin": ["a", "東"]}):
        with pytest.raises(PumpError, match="Row 2"):
            load(store, columns)
    assert fetch(store, "SELECT count(*), @@sql_mode FROM t") == [(0, "")]


@pytest.mark.parametrize("sql_type", ["datetime", "datetime(2)", "timestamp", "time"])
def test_a_fraction_of_a_second_is_cut_only_when_that_is_allowed(store, sql_type):
    fetch(store, f"CREATE TABLE t (at {sql_type} NULL)")
    day = "" if sql_type == "time" else "2004-01-15 "
    rows = pa.table({"at": [f"{day}10:30:00.009"]})
    with pytest.raises(PumpError, match="finer fraction of a second"):
        pump(rows.to_reader(), store, "t")
    assert pump(rows.to_reader(), store, "t", allow_truncation=True) == (1, 1)
    assert [str(at) for at in read(store, "t")["at"]] == [f"{day}10:30:00"]


def test_an_identity_of_zero_is_kept(store):
    fetch(store, "CREATE TABLE t (id int AUTO_INCREMENT PRIMARY KEY)")
    load(store, {"id": [0, 5]}, keep_identity=True)
    assert read(store, "t") == {"id": [0, 5]}


def test_rows_of_nothing_but_defaults(store):
    fetch(store, "CREATE TABLE t (n int DEFAULT 7)")
    load(store, {"n": [None, None, 1]}, keep_nulls=False)
    assert read(store, "t") == {"n": [7, 7, 1]}


def test_a_namesake_in_another_database_is_not_taken(store):
    other = f"{store.database_name}_2"
    fetch(
        store, f"CREATE DATABASE {other}; CREATE TABLE {other}.t (theirs int); CREATE TABLE {other}.u (n int)"
    )
    fetch(store, "CREATE TABLE t (ours int)")
    load(store, {"ours": [1]}, f"`{store.database_name}`.`t`")
    load(store, {"theirs": [2]}, f"{other}.t")
    assert (read(store, "t"), read(store, f"{other}.t")) == ({"ours": [1]}, {"theirs": [2]})
    with pytest.raises(MissingTableError):
        store.describe("u")


def test_markers_and_semicolons_in_its_quotes_and_comments_are_text(mariadb_url):
    sql = "SELECT 'it\\'s; ?' AS `a;?`, ? AS b, 1--1 AS c # ; ?\n; -- the end"
    with closing(Endpoint(mariadb_url).open()) as store:
        assert read(store, Query(sql, ["'"])) == {"a;?": ["it's; ?"], "b": ["'"], "c": [2]}


def test_a_compound_statement_stays_whole(store):
    block = "BEGIN NOT ATOMIC DECLARE x int DEFAULT 4; SELECT x + 1; END"
    assert fetch(store, block) == [(5,)]


def test_bits_and_signed_numbers_keep_their_kinds(store):
    fetch(store, "CREATE TABLE t (flag bit, n bigint); INSERT t VALUES (1, -1)")
    assert repr(fetch(store, "SELECT flag, n, count(*) AS c FROM t")) == "[(True, -1, 1)]"


def test_a_batchs_own_transaction_outlasts_a_select(store):
    fetch(store, "CREATE TABLE t (n int); START TRANSACTION; INSERT t VALUES (1); SELECT 1; ROLLBACK")
    assert read(store, "t") == {"n": []}


def test_a_create_that_finds_its_quoted_table_is_harmless(store):
    fetch(store, "CREATE TABLE `a b` (n int)")
    with pytest.raises(HarmlessDdlError):
        fetch(store, "CREATE TABLE `a b` (n int)")


@pytest.mark.parametrize("sql", ["TRUNCATE TABLE t", "DO 1; /* first */ drop table t"])
def test_what_would_commit_a_transaction_is_refused(store, sql):
    fetch(store, "CREATE TABLE t (n int); INSERT t VALUES (1)")
    with pytest.raises(StoreError, match="would commit the open transaction"), store.transaction():
        fetch(store, "INSERT t VALUES (2); CREATE TEMPORARY TABLE u (n int)")
        fetch(store, sql)
    assert read(store, "t") == {"n": [1]}


@pytest.mark.parametrize("bad", ["1", "x"], ids=["refused by the server", "refused by the pump"])
@pytest.mark.parametrize("engine", ["InnoDB", "MyISAM"])
def test_a_failed_load_says_whether_its_rows_were_undone(store, bad, engine):
    fetch(store, f"CREATE TABLE t (n int PRIMARY KEY) ENGINE = {engine}")
    with pytest.raises(PumpError) as caught:
        load(store, {"n": ["1", bad]})
    has_rows = bool(read(store, "t")["n"])
    assert has_rows == (engine == "MyISAM")
    assert ("No rows were committed" in str(caught.value)) != has_rows
    assert ("keeps the rows" in str(caught.value)) == has_rows


def test_a_package_passes_over_refused_rows(store, url, tmp_path):
    fetch(store, "CREATE TABLE s (n int); INSERT s VALUES (1), (2), (2), (-3), (NULL), (4)")
    fetch(store, "CREATE TABLE t (n int PRIMARY KEY CHECK (n > 0))")
    package = """
        dts: 1
        name: Copy
        connections: {A: {server: A}, B: {server: B}}
        steps:
          copy:
            data_pump:
              source: A
              source_table: s
              destination: B
              destination_table: t
              max_errors: 3
              commit_size: 2
        """
    report = run_package(write(tmp_path / "copy.yaml", package), connections={"A": url, "B": url})
    assert report.first_error is None
    assert read(store, "t") == {"n": [1, 2, 4]}


@pytest.mark.parametrize("longest", [1, 20_000, 100_000])  # In one statement, in several, and by the driver.
def test_numbers_beside_text_load_exactly_whatever_a_statement_holds(store, longest):
    fetch(store, "CREATE TABLE `t%s` (n bigint, `a%?` longtext, d decimal(65, 30), b blob, e decimal(9, 0))")
    values = {
        "n": [-(2**63), None, 0, 2**63 - 1] * 15,
        "a%?": ["%s", "'),(?\\", None, "x" * longest] * 15,
        "d": [Decimal("1E-30"), Decimal(0), Decimal("-" + "9" * 35), None] * 15,
        "b": [None, b"\0%", b"", b"'"] * 15,
        "e": [Decimal(100), None, Decimal(-1), Decimal(0)] * 15,
    }
    load(store, values, "[t%s]")
    assert read(store, "[t%s]") == values

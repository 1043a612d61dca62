"""Rows that are read a column at a time must equal those that PyMySQL parses, in value and in type."""

from contextlib import closing
from decimal import Decimal

import pytest

from airflow_provider_dts.errors import StoreError
from airflow_provider_dts.stores.base import Query, fetch
from airflow_provider_dts.stores.endpoint import Endpoint
from airflow_provider_dts.stores.mysql import drivers, pymysql_rows

# Each type's usual values, and then one that comes only in the last row.
VALUES = {
    "tinyint": ("-128", "127", "0"),
    "int(6) zerofill": ("12", "0", "4294967295"),
    "bigint": ("-9223372036854775808", "9223372036854775807", "0"),
    "bigint unsigned": ("1", "9223372036854775807", "18446744073709551615"),
    "decimal(19, 4)": ("-0.5", "12.25", "-999999999999999.9999"),
    "decimal(9, 2) zerofill": ("0", "12.5", "100"),
    "decimal(4, 4)": ("0.5", "-0.0001", "0"),
    "decimal(65, 30)": ("1e-30", "0", "'" + "9" * 35 + "'"),
    "decimal(10, 0)": ("0", "-100", "1000"),
    "double": ("0.1", "-1.7976931348623157e308", "5e-324"),
    "float(9, 1)": ("1234567.5", "0", "-1"),
    "year": ("1901", "0", "2155"),
    "date": ("'0001-01-01'", "'9999-12-31'", "'2000-02-29'"),
    "date /* zero */": ("'2004-01-31'", "'1969-12-31'", "'0000-00-00'"),
    "date /* year 0 */": ("'2004-01-31'", "'1969-12-31'", "'0000-01-01'"),
    "datetime(6)": ("'0001-01-01 00:00:00.000001'", "'9999-12-31 23:59:59.999999'", "'2001-01-01'"),
    "datetime(1)": ("'2004-01-31 01:02:03.5'", "'2004-01-31'", "'2001-02-31'"),
    "timestamp null": ("'2004-01-31 01:02:03'", "'1999-01-01'", "'2001-01-01'"),
    "time(3)": ("'23:59:59.999'", "'00:00:00'", "'-100:00:00'"),
    "bit": ("1", "0", "1"),
    "bit(64)": ("1", "256", "18446744073709551615"),
    "varchar(300)": ("''", "REPEAT('é😀', 42)", "REPEAT('x', 251)"),
    "char(3) CHARSET latin1": ("'é'", "'a\\0'", "' '"),
    "longtext": ("REPEAT('x', 250)", "REPEAT('y', 300)", "REPEAT('東', 30000)"),
    "longblob": ("x'fbfcfdfeff00'", "''", "REPEAT(x'fe', 65536)"),
    "json": ("'[1]'", "'{}'", "'null'"),
    "set('a', 'b')": ("'a,b'", "''", "'b'"),
    "point": ("POINT(1, 2)", "POINT(0, 0)", "POINT(3, 4)"),
    "int /* empty */": ("NULL", "NULL", "NULL"),
    "decimal(9, 2) /* late */": ("NULL", "NULL", "1.5"),
}


@pytest.fixture
def store(mariadb_url):
    with closing(Endpoint(mariadb_url).open()) as opened:
        yield opened


def read(store, source):
    with store.read(source) as reader:
        return reader.read_all()


@pytest.mark.parametrize("options", ["", "?charset=latin1"])
def test_every_type_comes_as_the_driver_gives_it(mariadb_url, monkeypatch, options):
    columns = ", ".join(f"c{n} {sql_type}" for n, sql_type in enumerate(VALUES))
    usual = ", ".join(f"CASE seq % 3 WHEN 0 THEN {a} WHEN 1 THEN {b} END" for a, b, _ in VALUES.values())
    last = ", ".join(each for _, _, each in VALUES.values())
    with closing(Endpoint(mariadb_url).open()) as store:
        fetch(store, f"SET sql_mode = 'ALLOW_INVALID_DATES'; CREATE TABLE t ({columns})")
        fetch(store, f"INSERT t SELECT {usual} FROM seq_1_to_600; INSERT t VALUES ({last})")
    query = Query("SELECT *, NULL, c4 / 3, c9 / 3 FROM t")
    monkeypatch.setattr(pymysql_rows, "CHUNK_BYTES", 50_000)
    with closing(Endpoint(mariadb_url + options).open()) as store:
        in_columns = read(store, query)
        monkeypatch.setattr(drivers, "ROWS_BY_DRIVER", None)
        by_driver = read(store, query)
    assert in_columns.column(0).num_chunks > by_driver.column(0).num_chunks
    assert (in_columns.num_rows, in_columns.schema) == (601, by_driver.schema)
    assert in_columns.equals(by_driver)


def test_a_row_of_several_packets_is_whole(store):
    size = 9_000_000
    long = f"IF(seq = 150, REPEAT('x', {size}), '')"
    rows = read(store, Query(f"SELECT {long} AS a, {long} AS b, seq FROM seq_1_to_300")).to_pydict()
    assert list(map(len, rows["a"])) == list(map(len, rows["b"])) == [*[0] * 149, size, *[0] * 150]
    assert rows["seq"] == list(range(1, 301))


def test_the_read_sees_its_sessions_temporary_tables_and_pending_rows(store):
    with store.transaction():
        fetch(store, "CREATE TEMPORARY TABLE t (n decimal(9, 2)); INSERT t SELECT seq FROM seq_1_to_5000")
        assert read(store, "t")["n"].to_pylist() == list(map(Decimal, range(1, 5001)))


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("IF(seq < 4000, 0, (SELECT seq UNION SELECT 0))", "Subquery returns more than 1 row"),
        ("IF(seq < 4000, NULL, CAST(seq AS float))", "is a FLOAT"),
    ],
)
def test_a_late_error_fails_the_read_and_leaves_the_session_usable(store, value, message):
    with pytest.raises(StoreError, match=message):
        read(store, Query(f"SELECT {value} AS v FROM seq_1_to_300000"))
    assert fetch(store, "SELECT 1") == [(1,)]


def test_a_lost_session_is_not_taken_for_the_end_of_the_rows(store, mariadb_url, monkeypatch):
    ((session,),) = fetch(store, "SELECT CONNECTION_ID()")
    with closing(Endpoint(mariadb_url).open()) as other:
        kills = [f"KILL {session}"]
        monkeypatch.setattr(store, "_check_cancelled", lambda: kills and fetch(other, kills.pop()))
        with pytest.raises(StoreError, match=r"Lost connection|was killed"):
            read(store, Query("SELECT seq FROM seq_1_to_1000000000"))

import json
import math
import struct
import subprocess
from contextlib import closing
from datetime import datetime
from decimal import Decimal
from itertools import accumulate
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pyarrow import csv
from pyopenvba.access import AccessDatabase, ColumnSpec
from pyopenvba.access._pages import OFFSET_ENCODING_KEY, PAGE_SIZE
from pyopenvba.access._tdef import ColumnDef

from airflow_provider_dts.errors import StoreError, UnsupportedError
from airflow_provider_dts.stores.base import Query
from airflow_provider_dts.stores.endpoint import Endpoint
from airflow_provider_dts.stores.files.access import file, jet3, rows
from airflow_provider_dts.stores.files.access.types import JetType
from tests.support.needs import require_program, shared_file

EMPTY_LONG_VALUE = b"\0\0\0\x80" + bytes(8)
EDGES = {
    ColumnSpec("flag", "boolean"): [True, False, False],
    ColumnSpec("byte", "byte"): [0, 255, None],
    ColumnSpec("short", "integer"): [-32768, 32767, None],
    ColumnSpec("long", "long"): [-(2**31), 2**31 - 1, None],
    ColumnSpec("big", "bigint"): [-(2**63), 2**63 - 1, None],
    ColumnSpec("money", "currency"): [Decimal("-922337203685477.5808"), Decimal("0.0001"), None],
    ColumnSpec("single", "single"): [0.5, -(2.0**127), None],
    ColumnSpec("double", "double"): [0.1 + 0.2, 5e-324, None],
    ColumnSpec("exact", "decimal", (28, 10)): [Decimal(f"-{'9' * 18}.{'9' * 10}"), Decimal("1e-10"), None],
    ColumnSpec("moment", "datetime"): [
        datetime(1900, 1, 1),
        datetime(9999, 12, 31, 23, 59, 59, 999000),
        None,
    ],
    ColumnSpec("text", "text", 20): ["山田 😀 é\0\r\n", "", None],
    ColumnSpec("latin", "text", 20, required=True): ["Größe ", "ab", ""],
    ColumnSpec("memo", "memo"): ["é山" * 9000, "", None],
    ColumnSpec("binary", "binary", 4): [b"\0\xff\0\0", b"\xff\xfe\0\0", None],
    ColumnSpec("ole", "ole"): [bytes(range(256)) * 100, b"", None],
    ColumnSpec("guid", "guid"): [UUID(int=1), UUID("00112233-4455-6677-8899-aabbccddeeff"), None],
}


def create(path, columns):
    database = AccessDatabase.create_new(path)
    table = database.create_table("Things", list(columns))
    # pyOpenVBA cannot write an empty memo. Access writes one as an inline value of length 0.
    store = table._store_long_value
    table._store_long_value = lambda column, value: store(column, value) if value else EMPTY_LONG_VALUE
    for row in zip(*columns.values(), strict=True):
        table.insert_row(dict(zip(table.column_names, row, strict=True)))
    database.save()
    return database, table


def connect(path):
    return closing(Endpoint(f"access:///{path}").open())


def read(path, source="Things"):
    with connect(path) as store, store.read(source) as reader:
        table = reader.read_all()
    table.validate(full=True)
    return table


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my things #1?.accdb"


@pytest.fixture(scope="module")
def edges(tmp_path_factory):
    return create(tmp_path_factory.mktemp("access") / "edges.accdb", EDGES)[0].path


@pytest.mark.parametrize("source", ["Things", "[shop].[dbo].[THINGS]", Query("SELECT * FROM things")])
def test_every_type_arrives_exactly_and_the_file_is_untouched(edges, source):
    before = edges.read_bytes(), edges.stat().st_mtime_ns
    assert read(edges, source).to_pydict() == {
        column.name: [str(value) if isinstance(value, UUID) else value for value in values]
        for column, values in EDGES.items()
    }
    assert (edges.read_bytes(), edges.stat().st_mtime_ns) == before
    assert list(edges.parent.iterdir()) == [edges]


def test_describe(edges):
    with connect(edges) as store:
        columns = {column.name: column for column in store.describe("things").columns}
    assert (columns["latin"].max_length, columns["latin"].nullable) == (20, False)
    assert (columns["money"].type, columns["money"].nullable) == (pa.decimal128(19, 4), True)


def test_the_time_of_day_runs_forwards_before_1900(path):
    create(path, {ColumnSpec("moment", "datetime"): [-657434.0, -1.25, -0.75]})
    assert read(path)["moment"].to_pylist() == [
        datetime(100, 1, 1),
        datetime(1899, 12, 29, 6),
        datetime(1899, 12, 30, 18),
    ]


def test_an_extended_date_keeps_six_decimals_and_a_seventh_is_refused(path):
    days, ticks = datetime(2004, 1, 31).toordinal() - 1, 3723_1234560
    stored = {"six": ticks, "seven": ticks + 7}
    database, _ = create(
        path, {ColumnSpec(name, "binary", 42): [b"%019d:%019d:7\0" % (days, n)] for name, n in stored.items()}
    )
    # pyOpenVBA cannot make such a column, so each is retyped in the table's definition.
    content = database.to_bytes()
    for column in database.table("Things").definition.columns:
        content = content.replace(column.raw, bytes([JetType.DATETIME2]) + column.raw[1:])
    path.write_bytes(content)
    six = read(path, Query("SELECT six FROM Things"))["six"]
    assert six.to_pylist() == [datetime(2004, 1, 31, 1, 2, 3, 123456)]
    with pytest.raises(UnsupportedError, match="'seven' has a seventh decimal"):
        read(path)


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 59), st.none() | st.text(max_size=100)), max_size=25))
def test_rows_that_were_deleted_grown_or_reshaped(tmp_path_factory, changes):
    path = tmp_path_factory.mktemp("access") / "changed.accdb"
    columns = {ColumnSpec("id", "long"): range(60), ColumnSpec("old", "text"): ["x" * 100] * 60}
    database, table = create(path, columns)
    table.add_column(ColumnSpec("new", "text"))
    table.add_column(ColumnSpec("flag", "boolean"))
    for key, text in changes:
        table = database.table("Things")
        for row_id in [row_id for row_id, row in table.rows_with_ids() if row["id"] == key]:
            table.delete_row(row_id) if text is None else table.update_row(row_id, {"new": text + "山" * 50})
    database.table("Things").drop_column("old")
    database.save()
    assert read(path).to_pylist() == list(database.table("Things").rows())


def test_batches_are_bounded_by_pages_and_by_long_values(path, monkeypatch):
    monkeypatch.setattr(file, "PAGES_PER_BATCH", 1)
    monkeypatch.setattr(rows, "LONG_VALUE_BYTES_PER_BATCH", 10_000)
    blobs = [b"x" * 5000] * 20 + [None] * 1000
    create(path, {ColumnSpec("blob", "ole"): blobs})
    table = read(path)
    assert table["blob"].to_pylist() == blobs
    assert max(batch.nbytes for batch in table.to_batches()) < 15_000
    assert max(map(len, table.to_batches())) < 500


def test_an_empty_table_has_its_columns(path):
    create(path, {ColumnSpec("id", "long"): []})
    assert read(path).to_pydict() == {"id": []}
    assert read(path, Query("SELECT Count(*) AS n FROM Things")).to_pydict() == {"n": [0]}


def test_an_attachment_column_is_refused_but_a_query_can_leave_it_out(path):
    database, table = create(path, {ColumnSpec("id", "long"): [1]})
    table.add_complex_column("files", "attachment")
    database.save()
    for source in ["Things", Query("SELECT * FROM Things")]:
        with pytest.raises(UnsupportedError, match=r"'files'.*attachment"):
            read(path, source)
    assert read(path, Query("SELECT id FROM Things")).to_pydict() == {"id": [1]}


def test_cancel_stops_a_read(edges):
    with connect(edges) as store, store.read("Things") as reader:
        store.cancel()
        with pytest.raises(StoreError, match="cancelled"):
            reader.read_all()


def test_mistakes_are_named(edges, path):
    with pytest.raises(StoreError, match=r"no table 'Thing'\. Did you mean 'Things'"):
        read(edges, "Thing")
    with pytest.raises(StoreError, match="No such file"):
        read(path)


def with_byte_flipped(content, position):
    return content[:position] + bytes([content[position] ^ 0xFF]) + content[position + 1 :]


@pytest.mark.parametrize("source", ["Things", Query("SELECT * FROM Things")])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda content: b"", "not an Access database"),
        (lambda content: b"id,name\n" * 512, "not an Access database"),
        (lambda content: content[:-100], "cut short"),
        (lambda content: content[: -2 * PAGE_SIZE], "cut short"),
        (lambda content: content[: 2 * PAGE_SIZE], "cut short"),
        (lambda content: content[:-PAGE_SIZE] + bytes(PAGE_SIZE), "damaged"),
        (lambda content: content[:-PAGE_SIZE] + b"\xa5" * PAGE_SIZE, "damaged"),
        (lambda content: with_byte_flipped(content, OFFSET_ENCODING_KEY), "encrypted"),
    ],
)
def test_a_bad_file_is_never_read_as_a_shorter_one(path, long_file, spoil, message, source):
    path.write_bytes(spoil(long_file))
    with pytest.raises(StoreError, match=message):
        read(path, source)


@pytest.fixture(scope="module")
def long_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("access") / "long.accdb"
    database, table = create(path, {ColumnSpec("text", "text"): ["x" * 250] * 600})
    content = database.to_bytes()
    return content[: (table.data_pages()[-1] + 1) * PAGE_SIZE]


def test_a_value_that_is_no_date_is_refused(path):
    create(path, {ColumnSpec("moment", "datetime"): [12345.678]})
    path.write_bytes(path.read_bytes().replace(struct.pack("<d", 12345.678), struct.pack("<d", 1e300)))
    with pytest.raises(StoreError, match="'moment' is not a date"):
        read(path)


def test_foodmart_has_its_known_rows_sums_and_nulls():
    path = shared_file("data/foodmart/FoodMart2000.mdb")
    tables = json.loads(shared_file("data/foodmart/expected.json").read_text())
    assert len(tables) == 24
    for name, expected in tables.items():
        table = read(path, name)
        assert (table.column_names, len(table)) == (list(expected["columns"]), expected["source_rows"])
        if expected.get("duplicated_keys"):
            key = table.column_names[:5]
            counts = table.group_by(key).aggregate([([], "count_all")])
            table = table.join(counts.filter(pc.field("count_all") == 1).select(key), key, join_type="inner")
        assert len(table) == expected["final_rows"]
        sums = {column: str(pc.sum(table[column])) for column in expected["final_sums"]}
        nulls = {
            column: table[column].null_count for column in table.column_names if table[column].null_count
        }
        assert (sums, nulls) == (expected["final_sums"], expected["final_nulls"])


@pytest.mark.parametrize("name", ["customer", "employee", "product", "store", "inventory_fact_1998"])
def test_foodmart_equals_what_mdbtools_reads(name):
    path = shared_file("data/foodmart/FoodMart2000.mdb")
    formats = ["--date-format=%Y-%m-%d", "--datetime-format=%Y-%m-%d %H:%M:%S"]
    exported = subprocess.check_output([require_program("mdb-export"), *formats, path, name])
    ours = read(path, name)
    options = csv.ConvertOptions(column_types=ours.schema, null_values=[""], strings_can_be_null=True)
    assert ours == csv.read_csv(pa.BufferReader(exported), convert_options=options)


def test_a_query_joins_foodmarts_tables():
    query = Query(
        "SELECT Sum(`store_sales`) AS total FROM `sales_fact_1997` AS s "
        "INNER JOIN [time_by_day] AS t ON s.time_id = t.time_id WHERE t.the_year = ?",
        [1997],
    )
    result = read(shared_file("data/foodmart/FoodMart2000.mdb"), query)
    assert result.to_pydict() == {"total": [Decimal("565238.13")]}


@pytest.fixture
def northwind():
    return shared_file("data/access/nwind.mdb")


def test_access_97(northwind):
    counts = {name: len(read(northwind, name)) for name in ["[Order Details]", "customers", "Umsätze"]}
    assert counts == {"[Order Details]": 2155, "customers": 91, "Umsätze": 830}
    query = Query("SELECT ShipCity, Freight, OrderDate, ShipRegion FROM Orders WHERE OrderID = 10249")
    assert list(read(northwind, query).to_pylist()[0].values()) == [
        "Münster",
        Decimal("11.61"),
        datetime(1994, 8, 5),
        None,
    ]
    assert all(b"Bitmap Image\0" in image for image in read(northwind, "Categories")["Picture"].to_pylist())


@pytest.mark.parametrize("name", ["Customers", "Employees", "Products", "Suppliers", "Orders"])
def test_access_97_equals_what_mdbtools_reads(northwind, name):
    ours = read(northwind, name)
    ours = ours.select([field.name for field in ours.schema if field.type != pa.binary()])
    formats = ["--bin=strip", "--date-format=%Y-%m-%d", "--datetime-format=%Y-%m-%d %H:%M:%S"]
    exported = subprocess.check_output([require_program("mdb-export"), *formats, northwind, name])
    options = csv.ConvertOptions(
        include_columns=ours.column_names,
        column_types=ours.schema,
        null_values=[""],
        strings_can_be_null=True,
    )
    parsing = csv.ParseOptions(newlines_in_values=True)
    assert ours == csv.read_csv(pa.BufferReader(exported), parse_options=parsing, convert_options=options)


@pytest.mark.parametrize("moment", [datetime(1850, 1, 2, 6), datetime(2000, 1, 2, 3, 4, 5, 678000)])
def test_access_97_keeps_old_dates_and_milliseconds(northwind, path, moment):
    days, time_of_day = divmod((moment - datetime(1899, 12, 30)).total_seconds(), 86400)
    serial = days + math.copysign(time_of_day / 86400, days)
    path.write_bytes(northwind.read_bytes().replace(struct.pack("<d", 34551), struct.pack("<d", serial)))
    assert moment in read(path, "Orders")["OrderDate"].to_pylist()


@given(st.lists(st.integers(0, 255), min_size=1, max_size=7))
@example([0, 250])
def test_access_97_rows_of_any_length_keep_empty_text(sizes):
    values = [bytes([65 + index]) * size for index, size in enumerate(sizes)]
    offsets = list(accumulate(sizes, initial=1))
    row = bytes([len(sizes)]) + b"".join(values) + bytes(offset % 256 for offset in reversed(offsets))
    jumps = []
    while len(jumps) < (len(row) + len(jumps) + 1) // 256:
        jumps.append(next((i for i, at in enumerate(offsets) if at >= 256 * (len(jumps) + 1)), 255))
    row += bytes([*reversed(jumps), len(sizes), 0xFF])
    stored = jet3.Jet3File.row_format(row, np.array([0]), np.array([len(row)]))
    for index, value in enumerate(values):
        cells = stored.cells(ColumnDef("c", 10, index, index, index, 0, 255, 0, 0, 0, 0, b""))
        assert row[cells.starts[0] : cells.ends[0]] == value


def test_access_97_cut_short(northwind, path):
    path.write_bytes(northwind.read_bytes()[: 200 * 2048])
    with pytest.raises(StoreError, match="cut short"):
        read(path, "Order Details")


def test_access_97_is_only_a_source(northwind, path):
    path.write_bytes(northwind.read_bytes())
    with connect(path) as store, pytest.raises(UnsupportedError, match="Access 97"):
        store.execute(Query("DROP TABLE Orders"))

from datetime import datetime
from decimal import Decimal

import pytest

from airflow_provider_dts import Connection, DtsError, run_package
from airflow_provider_dts.model.tasks.copy_objects import CopyObjects
from airflow_provider_dts.stores.base import Query
from airflow_provider_dts.stores.endpoint import Endpoint
from tests.conftest import TSQL_ENGINES
from tests.support.packages import package_of, query

PAIRS = [(one, other) for one in TSQL_ENGINES for other in TSQL_ENGINES]
SAME = [(engine, engine) for engine in TSQL_ENGINES]
# The child sorts before its parent.
SHOP = """
    CREATE TABLE shops (
        id int IDENTITY(5, 2) NOT NULL PRIMARY KEY, code int NOT NULL UNIQUE,
        name nvarchar(10) NULL DEFAULT 'it''s', fee money NULL, opened datetime NULL, logo varbinary(4) NULL)
    CREATE TABLE [order lines] (
        id int NOT NULL PRIMARY KEY, shop int NOT NULL REFERENCES shops (id),
        quantity int NOT NULL DEFAULT 1 CHECK (quantity > 0))
    CREATE UNIQUE INDEX by_shop ON [order lines] (shop, quantity)
    INSERT shops (code) VALUES (1)
    INSERT shops VALUES (2, N'Åbo 東', 1.2345, '2001-02-03 04:05:06', 0x00FF)
    INSERT shops (code, name) VALUES (3, NULL)
    DELETE shops WHERE code = 1
    INSERT [order lines] VALUES (1, 7, 3)
"""
SHOPS = [
    (7, 2, "Åbo 東", Decimal("1.2345"), datetime(2001, 2, 3, 4, 5, 6), b"\0\xff"),
    (9, 3, None, None, None, None),
]


@pytest.fixture
def urls(request, new_database):
    source, destination = map(new_database, request.param)
    query(source, SHOP)
    return source, destination


def pairs(engines):
    return pytest.mark.parametrize("urls", engines, indirect=True, ids="-".join)


def copy(urls, *tables, **fields):
    listed = {"all_objects": False, "objects": [{"name": name} for name in tables]} if tables else {}
    task = CopyObjects(source="from", destination="to", **listed | fields)
    package = package_of({"copy": task}, connections={"from": Connection(), "to": Connection()})
    return run_package(package, connections=dict(zip(("from", "to"), urls, strict=True))).steps["copy"]


def native(url, text):
    store = Endpoint(url).open()
    try:
        store.execute(Query(text, native=True))
    finally:
        store.close()


def shops(url):
    return query(url, "SELECT * FROM shops ORDER BY id")


def tables(url):
    return sorted(name for (name,) in query(url, "SELECT name FROM sysobjects WHERE type = 'U'"))


@pairs(PAIRS)
def test_tables_arrive_with_rows_keys_defaults_checks_and_indexes(urls):
    outcome, url = copy(urls), urls[1]
    assert outcome.rows == 3, outcome.error
    assert shops(url) == SHOPS
    query(url, "INSERT shops (code) VALUES (4) INSERT [order lines] (id, shop) VALUES (2, 9)")
    assert query(url, "SELECT id, name FROM shops WHERE code = 4") == [(11, "it's")]
    assert query(url, "SELECT * FROM [order lines] ORDER BY id") == [(1, 7, 3), (2, 9, 1)]
    for broken in ("1, 9, 5", "3, 8, 5", "3, 9, 0", "3, 7, 3"):
        with pytest.raises(DtsError, match=r"(?i)constraint|duplicate"):
            query(url, f"INSERT [order lines] VALUES ({broken})")
    for broken in ("2, 'x'", "8, 'eleven long'"):
        with pytest.raises(DtsError):
            query(url, f"INSERT shops (code, name) VALUES ({broken})")


@pairs(SAME)
@pytest.mark.parametrize("fields", [{}, {"drop_first": True}, {"copy_schema": False}], ids=str)
def test_a_second_copy_replaces_the_rows(urls, fields):
    copy(urls)
    query(urls[1], "INSERT shops (code) VALUES (4) UPDATE [order lines] SET quantity = 8")
    assert copy(urls, **fields).error is None
    assert (shops(urls[1]), query(urls[1], "SELECT * FROM [order lines]")) == (SHOPS, [(1, 7, 3)])


@pairs(SAME)
def test_append_and_schema_only(urls):
    assert copy(urls, "SHOPS", copy_data="none").error is None
    query(urls[1], "INSERT shops (code) VALUES (4)")
    assert copy(urls, "shops", copy_data="append").rows == 2
    assert ([row[0] for row in shops(urls[1])], tables(urls[1])) == ([5, 7, 9], ["shops"])


@pairs(SAME)
def test_rows_go_into_a_table_that_is_there_by_column_name(urls):
    query(urls[0], "CREATE TABLE t (a int, b int) INSERT t VALUES (1, 2)")
    query(urls[1], "CREATE TABLE t (c int, b int, a int)")
    assert copy(urls, "t").error is None
    query(urls[0], "ALTER TABLE t ADD d int")
    assert "'d'" in copy(urls, "t").error
    assert query(urls[1], "SELECT a, b, c FROM t") == [(1, 2, None)]


@pairs(SAME)
def test_a_failure_loses_nothing(urls):
    query(urls[1], "CREATE TABLE [order lines] (id int, shop int, quantity int CHECK (quantity > 5))")
    query(urls[1], "INSERT [order lines] VALUES (9, 9, 9)")
    outcome = copy(urls)
    assert "table dbo.order lines" in outcome.error and "as it was" in outcome.error
    assert (outcome.rows, tables(urls[1])) == (0, ["order lines"])
    assert query(urls[1], "SELECT * FROM [order lines]") == [(9, 9, 9)]


@pairs([("postgres", "postgres")])
def test_a_failure_after_the_drop_loses_nothing(urls):
    copy(urls)
    native(urls[0], "CREATE TYPE mood AS ENUM ('ok'); ALTER TABLE shops ADD mood mood")
    assert "mood" in copy(urls, drop_first=True).error
    assert shops(urls[1]) == SHOPS


@pairs(SAME)
def test_dependencies(urls):
    assert "shops, which is not copied" in copy(urls, "order lines", include_dependencies=False).error
    assert tables(urls[1]) == []
    assert copy(urls, "order lines").rows == 3
    for fields in ({}, {"drop_first": True}):
        assert "the table dbo.order lines refers to it" in copy(urls, "shops", **fields).error


@pairs([pair for pair in PAIRS if pair[0] != "duckdb"])
def test_tables_that_refer_to_each_other(urls):
    query(urls[0], "ALTER TABLE shops ADD best int NULL REFERENCES [order lines] (id)")
    query(urls[0], "UPDATE shops SET best = 1")
    fields = {"drop_first": True}
    if urls[1].startswith("duckdb"):
        assert "leads back to the table itself (`leave_out: [foreign_keys]`)" in copy(urls).error
        fields["leave_out"] = ["foreign_keys"]
    assert [copy(urls, **fields).error for _ in range(2)] == [None, None]
    assert query(urls[1], "SELECT best FROM shops") == [(1,), (1,)]


@pairs([pair for pair in PAIRS if pair != ("mssql", "mssql")])
def test_a_view_is_refused_unless_both_are_sql_servers(urls):
    query(urls[0], "CREATE VIEW names AS SELECT name FROM shops")
    assert "- The view dbo.names." in copy(urls).error
    assert tables(urls[1]) == []


@pairs([("postgres", "postgres"), ("postgres", "duckdb")])
def test_what_only_postgres_can_express(urls):
    native(
        urls[0],
        """CREATE SCHEMA "Sales"; CREATE TABLE "Sales"."Tags" (
            id serial PRIMARY KEY, tag text CHECK (tag = lower(tag)),
            twice int GENERATED ALWAYS AS (id * 2) STORED);
        CREATE INDEX ON "Sales"."Tags" (upper(tag)); INSERT INTO "Sales"."Tags" (tag) VALUES ('a')""",
    )
    error = copy(urls).error
    if urls[1].startswith("duckdb"):
        assert all(part in error for part in ("computed column twice", "lower(tag)", "upper(tag)"))
    else:
        query(urls[1], "INSERT Sales.Tags (tag) VALUES ('b')")
        assert query(urls[1], "SELECT * FROM Sales.Tags ORDER BY id") == [(1, "a", 2), (2, "b", 4)]


@pairs([("postgres", "duckdb"), ("duckdb", "postgres")])
def test_a_check_on_a_length_still_holds_on_another_engine(urls):
    native(
        urls[0],
        """CREATE TABLE codes (
            "key" varchar(10) CHECK (length("key") <= 3) CHECK (length("key") <= 8),
            n numeric(5, 2) CHECK (n > -1.5), made timestamp DEFAULT now());
        CREATE INDEX "by key" ON codes (n DESC, "key")""",
    )
    assert copy(urls).error is None
    query(urls[1], "INSERT codes ([key], n) VALUES ('abc', -1)")
    assert query(urls[1], "SELECT [key] FROM codes WHERE made IS NOT NULL") == [("abc",)]
    for row in (
        "codes ([key]) VALUES ('abcd')",
        "codes (n) VALUES (-2)",
        "shops (code, logo) VALUES (9, 0x0102030405)",
    ):
        with pytest.raises(DtsError):
            query(urls[1], f"INSERT {row}")


@pairs([("postgres", "duckdb")])
def test_keys_and_indexes_with_a_clause_that_tsql_lacks_are_refused(urls):
    clauses = {
        "DEFERRABLE": "UNIQUE (a) DEFERRABLE",
        "INCLUDE (b)": "PRIMARY KEY (a) INCLUDE (b)",
        "UNIQUE (b)": "UNIQUE (b)",
        "MATCH FULL": "FOREIGN KEY (a) REFERENCES shops (id) MATCH FULL",
        "NOT VALID": "CHECK (a > 0) NOT VALID",
        "length(c": "CHECK (length(c) <= 2)",
    }
    indexes = ["USING hash (a)", "(a) WHERE a > 0", "(d text_pattern_ops)"]
    statements = [
        "CREATE TABLE odd (a int NOT NULL, b int, c char(5), d text)",
        *(f"ALTER TABLE odd ADD {each}" for each in clauses.values()),
        *(f"CREATE INDEX ON odd {each}" for each in indexes),
    ]
    native(urls[0], ";".join(statements))
    error = copy(urls).error
    assert [each for each in (*clauses, *indexes) if each not in error] == []


def test_a_key_on_nvarchar_is_copied_with_its_function(new_database):
    urls = new_database("postgres"), new_database("postgres")
    query(urls[0], "CREATE TABLE names (s nvarchar(9) PRIMARY KEY) INSERT names VALUES (N'Straße')")
    assert copy(urls).error is None
    with pytest.raises(DtsError, match="duplicate key"):
        query(urls[1], "INSERT names VALUES ('STRASSE')")


def test_views_procedures_triggers_and_types_between_sql_servers(mssql_url, new_database):
    urls = mssql_url, new_database("mssql")
    for batch in (
        "CREATE SCHEMA sales",
        "CREATE TYPE code FROM varchar(5) NOT NULL",
        "CREATE TABLE sales.items (id int PRIMARY KEY, c code, twice AS id * 2, note varchar(9))",
        "CREATE TABLE audit (id int)",
        "CREATE FUNCTION dbo.plus(@n int) RETURNS int AS BEGIN RETURN @n + 1 END",
        "CREATE VIEW z AS SELECT dbo.plus(twice) AS n FROM sales.items -- why?",
        "CREATE VIEW a AS SELECT n FROM z",
        "CREATE PROCEDURE total AS SELECT SUM(n) AS total FROM a",
        "CREATE TRIGGER sales.note ON sales.items AFTER INSERT AS INSERT dbo.audit SELECT id FROM inserted",
        "INSERT sales.items (id, c) VALUES (1, 'x')",
    ):
        query(urls[0], batch)
    assert [copy(urls, drop_first=True, use_collation=True).error for _ in range(2)] == [None, None]
    query(urls[1], "INSERT sales.items (id, c) VALUES (2, 'y')")
    assert query(urls[1], "EXEC total") == [(8,)]
    assert query(urls[1], "SELECT id FROM audit ORDER BY id") == [(1,), (2,)]
    error = copy((urls[0], new_database("duckdb"))).error
    assert all(part in error for part in ("trigger sales.note", "procedure dbo.total", "computed column"))


@pairs(SAME)
def test_mistakes_in_the_bindings_and_names(urls, tmp_path):
    for other_name in (urls[0], urls[0].replace("127.0.0.1", "localhost")):
        assert "lead to one database" in copy((urls[0], other_name), drop_first=True).error
    assert "Did you mean 'shops'?" in copy(urls, "shop").error
    assert "destination has no table dbo.shops" in copy(urls, "shops", copy_schema=False).error
    assert "Use a data pump" in copy((urls[0], str(tmp_path / "out.csv"))).error
    assert shops(urls[0]) == SHOPS


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"include_users": True}, "users and roles"),
        ({"include_logins": True}, "logins"),
        ({"script_options": 0x40000004}, "NoIdentity"),
        ({"all_objects": False, "objects": [{"name": "r", "type": "rule"}]}, "the rule r"),
        ({"all_objects": False}, "nothing to copy"),
    ],
)
def test_options_that_are_refused_at_load(fields, message):
    with pytest.raises(DtsError, match=message):
        copy(("a", "b"), **fields)

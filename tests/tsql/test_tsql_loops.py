"""What is worked out without the engine, or sent in groups, equals what it gives a statement at a time."""

import itertools
import random
from contextlib import suppress

import pytest

from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.stores.base import Query
from airflow_provider_dts.stores.sql.translation import turn_groups
from airflow_provider_dts.stores.sql.translation.group_host import GroupHost
from airflow_provider_dts.stores.sql.translation.plain_values import NotPlainError, PlainValues
from airflow_provider_dts.tsql import check
from airflow_provider_dts.tsql.syntax.fragments import read_expression
from airflow_provider_dts.tsql.syntax.tokens import TokenCursor, tokenize
from tests.support import packages, postgres

TABLE = "CREATE TABLE t (id int PRIMARY KEY, name varchar(4) NULL)"
COUNTERS = "SELECT @@ROWCOUNT, @@ERROR, @@FETCH_STATUS, @@IDENTITY"


def script(ids, values="{}, 'a'"):
    return "\n".join(f"INSERT t VALUES ({values.format(each)})" for each in ids)


def loop(body):
    return f"DECLARE @i int SET @i = 0 WHILE @i < 18 BEGIN SET @i = @i + 1 {body} END"


def cursor(source, variable):
    fetch = "FETCH c INTO @i, @n"
    return (
        f"DECLARE @i int, @n {variable} DECLARE c CURSOR FOR {source} OPEN c {fetch} "
        f"WHILE @@FETCH_STATUS = 0 BEGIN INSERT t VALUES (@i, @n) {fetch} END"
    )


NAMES = "SELECT id, name FROM names ORDER BY id"
BATCHES = {
    "script": script(range(9), "{}, N'it''s'"),
    "a duplicate": script([*range(6), 2, 7, 8]),
    "a duplicate in a transaction": f"BEGIN TRAN {script([*range(6), 2, 7, 8])} COMMIT",
    "values that read the table": script(range(9), "{}, (SELECT COUNT(*) FROM t)"),
    "loop": loop("IF @i % 3 <> 0 INSERT t VALUES (@i, CAST(@i AS varchar(4)))"),
    "a count": loop("INSERT t VALUES (@i, 'a') IF @@ROWCOUNT = 1 SET @i = @i + 1"),
    "a caught error": f"BEGIN TRY {loop('INSERT t VALUES (@i, @i * @i * 9 / (17 - @i))')} END TRY "
    "BEGIN CATCH INSERT t VALUES (-@i, 'stop') END CATCH",
    "cursor": cursor(NAMES, "varchar(4)"),
    "a cursor whose text is cut": cursor(NAMES, "varchar(2)"),
    "a cursor that meets a duplicate": cursor("SELECT id % 17, name FROM names ORDER BY id", "varchar(9)"),
}


def outcome(sql, text):
    sql("DELETE t")
    try:
        result = sql.store.execute(Query(f"{text}\n{COUNTERS}"), max_rows=1)
        ending = result.rows.to_pylist(), result.affected
    except DtsError as error:
        ending = str(error)
    return ending, sql("SELECT * FROM t ORDER BY id")


def without_shortcuts(monkeypatch):
    def refuse(*_):
        raise NotPlainError

    for method in ("holds", "computed", "converted"):
        monkeypatch.setattr(PlainValues, method, refuse)
    monkeypatch.setattr(GroupHost, "is_ready", lambda _: False)


def test_groups_leave_the_same_rows_counters_and_errors(translated, monkeypatch):
    translated(f"{TABLE} {script(range(18), '''{0}, NULLIF('n{0}', 'n9')''')}")
    translated(f"SELECT * INTO names FROM t {cursor('SELECT 99, NULL', 'int')}")
    quick = {name: outcome(translated, text) for name, text in BATCHES.items()}
    without_shortcuts(monkeypatch)
    assert quick == {name: outcome(translated, text) for name, text in BATCHES.items()}
    assert len(quick["a duplicate"][1]) == 8
    assert "line 7" in quick["a duplicate"][0]


@pytest.mark.parametrize("name", ["t", "#t"])
def test_a_long_loop_takes_few_round_trips(translated, monkeypatch, name):
    translated(f"CREATE TABLE {name} (id int)")
    native, sent = translated.store.native, []
    run = native._run
    monkeypatch.setattr(native, "_run", lambda statement: sent.append(statement) or run(statement))
    translated(loop(f"INSERT {name} VALUES (@i)").replace("18", "600"))
    assert len(sent) < 35
    assert translated(f"SELECT COUNT(*), SUM(id) FROM {name}") == [(600, 180300)]


def test_a_row_cannot_refer_to_a_later_one(translated):
    translated("CREATE TABLE t (id int PRIMARY KEY, boss int NULL REFERENCES t (id))")
    with pytest.raises(DtsError):
        translated(f"INSERT t VALUES (9, 1) {script(range(9), '{}, NULL')}")
    assert translated("SELECT COUNT(*) FROM t") == [(9,)]


def test_a_loop_that_sends_nothing_can_be_cancelled(translated, monkeypatch):
    groups = []
    monkeypatch.setattr(turn_groups, "_apply", lambda *_: groups.append(translated.store.cancel()))
    with pytest.raises(DtsError, match="ancel"):
        translated(loop("").replace("18", "9000"))
    assert len(groups) == 1


def test_two_procedures_with_one_text_keep_their_own_tables(translated_url, connect):
    sql = connect(translated_url, alias="A", schemas={"a": "a", "b": "b"})
    sql("CREATE SCHEMA a\nGO\nCREATE SCHEMA b")
    for database in "BA":
        sql(f"USE {database} {TABLE}")
        sql("CREATE PROC put @id int AS INSERT t (id) VALUES (@id)")
    sql(loop("IF @i % 2 = 0 EXEC A..put @i ELSE EXEC B..put @i"))
    assert sql("SELECT COUNT(*) FROM A..t UNION ALL SELECT COUNT(*) FROM B..t") == [(9,), (9,)]


def test_the_count_of_a_scripts_last_update_can_be_read(translated):
    updates = "\n".join(f"UPDATE t SET name = 'b' WHERE id = {each}" for each in range(40))
    translated(f"{TABLE} INSERT t VALUES (39, 'a') {updates} UPDATE t SET name = @@ROWCOUNT")
    assert translated("SELECT name FROM t") == [("1",)]


def test_a_series_may_stand_inside_another(translated):
    def block(outer):
        inserts = script(range(outer * 100, outer * 100 + 33), "{}, NULL")
        return f"IF NOT EXISTS (SELECT * FROM t WHERE id = {outer * 100}) BEGIN {inserts} END"

    translated(f"{TABLE} {' '.join(map(block, range(33)))}")
    expected = sum(outer * 100 + inner for outer in range(33) for inner in range(33))
    assert translated("SELECT SUM(id) FROM t") == [(expected,)]


def test_a_scripts_double_byte_text_must_fit_in_bytes(translated_url, connect):
    sql = connect(translated_url, ansi="cp932")
    rows = [f"INSERT t VALUES ({each}, '{'日本日本' if each == 20 else 'abcd'}')" for each in range(40)]
    with pytest.raises(DtsError, match="too long"):
        sql(f"{TABLE} {' '.join(rows)}")


def test_each_row_of_a_group_gets_its_own_guid(translated):
    translated("CREATE TABLE t (id int, a uniqueidentifier DEFAULT NEWID(), b uniqueidentifier, r float)")
    translated(loop("INSERT t (id) VALUES (@i)"))
    translated(loop("INSERT t (id, b, r) VALUES (@i, NEWID(), RAND())"))
    assert translated("SELECT COUNT(DISTINCT a), COUNT(DISTINCT b), COUNT(DISTINCT r) FROM t") == [
        (36, 18, 18)
    ]


NATIVE_TABLES = {
    "a shared sequence": (
        "CREATE SEQUENCE s; CREATE TABLE t (id int CHECK (id <> 15), n int DEFAULT nextval('s'))",
        "INSERT t (id) VALUES (@i)",
    ),
    "a partial index": (
        "CREATE TABLE t AS SELECT i AS id, i / 2 AS pair, i % 2 AS n FROM generate_series(18, 1, -1) i;"
        "CREATE UNIQUE INDEX ON t (pair) WHERE n = 1",
        "IF @i IN (9, 13) UPDATE t SET n = 0 WHERE id = @i IF @i = 12 UPDATE t SET n = 1 WHERE id = @i",
    ),
    "a trigger": (
        "CREATE TABLE t (id int, n int); CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS "
        "'BEGIN UPDATE t SET n = n + 1; RETURN NULL; END'; "
        "CREATE TRIGGER counts AFTER INSERT ON t EXECUTE FUNCTION f()",
        "INSERT t VALUES (@i, 0)",
    ),
}


@pytest.mark.parametrize("name", NATIVE_TABLES)
def test_a_native_table_fares_as_it_does_a_turn_at_a_time(postgres_url, connect, monkeypatch, name):
    def rows():
        postgres.execute(postgres_url, f"DROP SCHEMA public CASCADE; CREATE SCHEMA public; {table}")
        with suppress(DtsError):
            connect(postgres_url)(loop(body))
        return postgres.execute(postgres_url, "SELECT * FROM t ORDER BY id")

    table, body = NATIVE_TABLES[name]
    quick = rows()
    without_shortcuts(monkeypatch)
    assert quick == rows() != []


def test_integer_arithmetic_is_the_engines(translated, monkeypatch):
    values = [
        ("tinyint", 200),
        ("smallint", -7),
        ("int", 2**31 - 1),
        ("int", 0),
        ("int", 3),
        ("bigint", 2**40),
    ]
    cases = list(itertools.product(values, "+-*/%", values, ("tinyint", "int", "bigint")))
    batches = [
        f"DECLARE @a {one} = {a}, @b {other} = {b}, @c {target} SET @c = @a {sign} @b "
        "IF NOT (@c < 3 AND @a >= -7) OR @b = 0 SELECT @c ELSE SELECT @c, 0"
        for (one, a), sign, (other, b), target in random.Random(0).sample(cases, 40)
    ]

    def result(text):
        try:
            return translated(text)
        except DtsError:
            return "error"

    quick = list(map(result, batches))
    without_shortcuts(monkeypatch)
    assert quick == list(map(result, batches))
    assert 0 < quick.count("error") < 30


@pytest.mark.parametrize("constant", ["1", ".5", "1.", "$2.50", "1e3", "'it''s'", "''", "N'é'", "null"])
def test_a_constant_in_a_list_is_read_as_any_other(constant):
    listed, alone = (read_expression(TokenCursor(tokenize(constant + end, 1))) for end in (",", ""))
    assert (type(listed), listed.args) == (type(alone), alone.args)


@pytest.mark.parametrize(("room", "parses"), [(10_000, 7), (1, 14)])
def test_a_script_is_parsed_once_for_its_check_and_its_run(duckdb_url, monkeypatch, room, parses):
    parsed, parse = [], check.parse
    monkeypatch.setattr(
        check, "parse", lambda text, *more, **keys: parsed.append(text) or parse(text, *more, **keys)
    )
    monkeypatch.setattr(check, "_MOST_KEPT_CHARACTERS", room)
    text = "\nGO\n".join([TABLE, *(script([room + each]) for each in range(6))])
    assert packages.run({"load": packages.sql(text)}, duckdb_url).result == "success"
    assert len(parsed) == parses
    assert packages.query(duckdb_url, "SELECT COUNT(*) FROM t") == [(6,)]

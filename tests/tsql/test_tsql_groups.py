"""Random loops, scripts and expressions give the same with every shortcut as with none."""

import logging
import os
import random

import pytest

from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.stores.base import Query
from airflow_provider_dts.stores.sql.translation import turn_groups
from airflow_provider_dts.stores.sql.translation.group_host import GroupHost
from airflow_provider_dts.stores.sql.translation.plain_values import NotPlainError, PlainValues
from airflow_provider_dts.tsql.syntax import parser

TRIES = int(os.environ.get("DTS_TEST_LOOPS", "1"))
SETUP = """
CREATE TABLE t (id int PRIMARY KEY, code varchar(6) NULL, n int NULL CHECK (n < 900))
CREATE TABLE u (code varchar(6) NULL, n smallint NOT NULL UNIQUE)
CREATE TABLE v (code char(4) NULL, n money NULL)
CREATE TABLE log (id int NULL, note varchar(9) NULL)
CREATE TABLE numbered (n int IDENTITY (5, 2) PRIMARY KEY, id int NULL UNIQUE)
CREATE TABLE source (n int)
GO
CREATE PROC put @id int, @code varchar(6) = 'none', @rows int = NULL OUTPUT AS
SET NOCOUNT ON
UPDATE t SET code = @code WHERE id = @id
SET @rows = @@ROWCOUNT
IF @rows > 0 RETURN 1
INSERT t VALUES (@id, @code, 0)
"""
RESET = (
    "DELETE FROM t; DELETE FROM u; DELETE FROM v; DELETE FROM log; DELETE FROM source;"
    "INSERT INTO source SELECT i FROM generate_series(1, 24) AS s (i);"
    "INSERT INTO t SELECT i, 'K' || i, i FROM generate_series(0, 40, 3) AS s (i);"
    "INSERT INTO u SELECT 'k' || i || ' ', i FROM generate_series(0, 40, 2) AS s (i);"
    "INSERT INTO v SELECT 'K' || i, i FROM generate_series(0, 40, 5) AS s (i)"
)
KEYS = ["@i", "@i", "@i", "40 - @i", "@i % 19", "@i * @i % 37", "@i / 2"]
STATEMENTS = [
    "INSERT log VALUES (@i, @s + '.')",
    "INSERT log (id, note) VALUES (@n, UPPER(@code))",
    "IF @i % 3 = 0 INSERT log VALUES (@k, 'a') ELSE INSERT log VALUES (-@k, STR(@n, 4))",
    "INSERT log VALUES (100 / (21 - @i), NULL)",
    "INSERT t VALUES (@k, @code, @i)",
    "INSERT numbered VALUES (@k) SELECT @n = @@IDENTITY, @e = @@ERROR INSERT log VALUES (@n, 'id')",
    "INSERT numbered VALUES (@i)",
    "UPDATE t SET n = n + @i WHERE id = @k",
    "UPDATE t SET n = n * @i WHERE id = @k SET @e = @e + @@ERROR",
    "UPDATE t SET n = n + 1 WHERE id < @k",
    "UPDATE t SET id = id + 3 WHERE id = @k",
    "UPDATE u SET code = code + ' ' WHERE code = @code SET @n = @@ROWCOUNT",
    "UPDATE u SET n = n + 2 WHERE code = @code",
    "UPDATE t SET code = @code WHERE id = @k IF @@ROWCOUNT = 0 INSERT t VALUES (@k, 'new', @n)",
    "IF EXISTS (SELECT * FROM t WHERE id = @k) UPDATE t SET n = @i WHERE id = @k "
    "ELSE INSERT t VALUES (@k, @code, 1)",
    "IF NOT EXISTS (SELECT 1 FROM u WHERE code = @code) INSERT u VALUES (@code, 100 + @i)",
    "IF NOT EXISTS (SELECT 1 FROM v WHERE code = @code) INSERT v VALUES (@code, @i / 3.0)",
    "UPDATE v SET n = n + 1 WHERE code = @code IF @@ROWCOUNT = 0 INSERT v VALUES (@code, 0)",
    "DELETE t WHERE id = @k",
    "DELETE t WHERE id = @k INSERT t VALUES (@k, 'again', @i)",
    "SELECT @n = n, @s = code FROM t WHERE id = @k",
    "SELECT @n = n FROM u WHERE code = @code IF @@ROWCOUNT = 0 CONTINUE",
    "SET @n = (SELECT COUNT(*) FROM log WHERE id = @k)",
    "SELECT @n = MAX(n) FROM t",
    "SET @s = RIGHT(@s + CAST(@i AS varchar(2)), 7)",
    "SET @s = REPLACE(@code, 'k', 'é')",
    "PRINT @s + STR(@n)",
    "EXEC @n = put @k, @code",
    "EXEC put @id = @k, @rows = @n OUTPUT INSERT log VALUES (@n, 'put')",
    "IF @n = 18 BREAK",
    "BEGIN TRAN UPDATE t SET n = 7 WHERE id = @k COMMIT",
    "BEGIN TRAN DELETE t WHERE id = @k IF @i = 20 ROLLBACK ELSE COMMIT",
    "BEGIN TRY INSERT u VALUES (@code, @k + 25) END TRY BEGIN CATCH PRINT ERROR_NUMBER() END CATCH",
    "SELECT @n = ISNULL(MAX(n), 5) + COUNT(*) FROM u WHERE code = @code INSERT log VALUES (@n, @s)",
    "SELECT @n = SUM(@i) FROM u WHERE n = @k",
    "IF @code LIKE 'K1%' PRINT @code ELSE IF @code > 'K3' INSERT log (id) VALUES (@i)",
    "DELETE u WHERE code = @code SET @e = @e + @@ROWCOUNT",
    "SET @code = CASE @i % 3 WHEN 0 THEN UPPER(@code) WHEN 1 THEN @code + ' ' END",
    "SET @n = 0 WHILE @n < @i % 3 BEGIN INSERT log VALUES (@n, @code) SET @n = @n + 1 END",
    "INSERT log VALUES (@@ROWCOUNT, CONVERT(char(8), DATEADD(day, @k, '20000220'), 112))",
    "IF @i = 19 RAISERROR ('stop', 16, 1)",
]
SERIES = [
    "INSERT log VALUES ({k}, {text})",
    "INSERT log VALUES ({amount}, {amount})",
    "INSERT t (id, code, n) VALUES (10{k}, N'é{i}', {text})",
    "INSERT u VALUES ({text}, 10{k});",
    "INSERT numbered VALUES ({k})",
    "UPDATE t SET code = {text}, n = n + 1 WHERE id = {k}",
    "UPDATE t SET n = {i} WHERE code = 'k{k} '",
    "DELETE u WHERE code = 'k{k}'",
    "EXEC put {k}, {text}",
    "IF NOT EXISTS (SELECT * FROM t WHERE id = {k}) INSERT t VALUES ({k}, {text}, {i})",
    "IF @@ROWCOUNT = 0 UPDATE t SET n = {i} WHERE id = {k}",
]
AROUND = [
    *["{}"] * 4,
    "BEGIN TRAN {} COMMIT",
    "SET XACT_ABORT ON {}",
    "BEGIN TRY {} END TRY BEGIN CATCH INSERT log VALUES (ERROR_NUMBER(), STR(@i, 3)) END CATCH",
]


def random_loop(rng):
    body = "\n".join(rng.sample(STATEMENTS, rng.choice([1, 2, 2, 3])))
    body = f"SET @k = {rng.choice(KEYS)} SET @code = 'k' + CAST(@k AS varchar(3))\n{body}\n"
    if rng.random() < 0.7:
        return f"WHILE @i < 24 BEGIN SET @i = @i + 1 {body} END"
    return (
        "DECLARE c CURSOR FOR SELECT n FROM source ORDER BY n OPEN c WHILE 1 = 1 BEGIN "
        f"FETCH c INTO @i IF @@FETCH_STATUS <> 0 BREAK {body} END"
    )


def random_script(rng):
    statement, texts = rng.choice(SERIES), ["'7'", "'12   '", "''", "NULL"]
    keys, odd_one = rng.sample(range(45), 34), rng.randrange(68)
    lines = [
        statement.format(i=i, k=k, text=rng.choice(texts), amount=f"{k}.{i % 10}0")
        for i, k in enumerate(keys)
    ]
    if odd_one < len(lines):  # A key that comes twice, with text that fits nowhere.
        lines[odd_one] = statement.format(i=999, k=keys[9], text="'far too long'", amount="1234567.89")
    return "\n".join([*lines, f"{lines[0]} INSERT log VALUES (@@ROWCOUNT, 'end')"])


def random_batch(rng, make):
    loop = make(rng)
    return (
        "SET XACT_ABORT OFF DECLARE @i int = 0, @k int, @n int = 0, @e int = 0, @code varchar(6), "
        f"@s varchar(8) = '' {rng.choice(AROUND).format(loop)} SELECT @@ROWCOUNT, @i, @n, @e, @s"
    )


def outcome(sql, text, caplog):
    """Return the batch's end, what it printed, and each table. Those that only grow keep their order."""
    sql.store.execute(Query(RESET, native=True))
    if "numbered" in text:
        sql("TRUNCATE TABLE numbered")
    caplog.clear()
    try:
        result = sql.store.execute(Query(text), max_rows=1)
        ending = result.rows.to_pylist(), result.affected
    except DtsError as error:
        ending = str(error)
    tables = [
        "t ORDER BY id",
        "u ORDER BY n",
        "v ORDER BY 1, 2",
        "log",
        *["numbered ORDER BY n"] * ("numbered" in text),
    ]
    rows = [
        sql.store.execute(Query(f"SELECT * FROM {each}", native=True), max_rows=999).rows for each in tables
    ]
    return ending, list(caplog.messages), [each.to_pylist() for each in rows]


@pytest.mark.parametrize(("make", "count"), [(random_loop, 12), (random_script, 8)])
def test_groups_end_as_their_statements_do_one_at_a_time(
    translated, connect, monkeypatch, caplog, make, count
):
    caplog.set_level(logging.INFO, "airflow_provider_dts")
    translated(SETUP)
    batches = [random_batch(random.Random(seed), make) for seed in range(count * TRIES)]
    applied, apply = [], turn_groups._apply
    monkeypatch.setattr(turn_groups, "_apply", lambda *given: applied.append(apply(*given)))
    quick = [outcome(translated, text, caplog) for text in batches]
    monkeypatch.setattr(GroupHost, "is_ready", lambda _: False)
    monkeypatch.setattr(parser, "LEAST_SERIES", 999)
    translated.close()
    plain = connect(translated.url)  # A session keeps the batches that it has read.
    for text, found in zip(batches, quick, strict=True):
        assert found == outcome(plain, text, caplog), text
    assert len(applied) > len(batches) / 5


VARIABLES = {
    "@i int": "7",
    "@z int": "NULL",
    "@t tinyint": "200",
    "@b bit": "1",
    "@m money": "-12.3456",
    "@d decimal(5, 2)": "999.50",
    "@s varchar(6)": "' Ab  '",
    "@c char(4)": "'ab'",
    "@u nvarchar(5)": "N'Жé😀'",
    "@v varchar(9)": "'café'",
    "@w varchar(3)": "NULL",
    "@day datetime": "'20000228 23:59:59.997'",
}
TYPES = [name.partition(" ")[2] for name in VARIABLES]
NUMBERS, TEXTS = (
    ["@i", "@z", "@t", "@b", "@m", "@d", "0", "2", "-3", "0.5", "@@ROWCOUNT"],
    [
        *("@s", "@c", "@u", "@v", "@w", "''", "'AB'", "N'é '", "NULL"),
    ],
)
NUMBER_FORMS = ["({n} + {n})", "({n} - {n})", "({n} * {n})", "({n} / {n})", "LEN({t})", "ISNULL(@z, {n})"]
TEXT_FORMS = [
    *("({t} + {t})", "LEFT({t}, {n})", "RIGHT({t}, {n})", "SUBSTRING({t}, {n}, {n})", "LTRIM({t})"),
    *("RTRIM({t})", "ISNULL(@w, {t})", "CAST({n} AS varchar(2))", "CONVERT(char(3), {t})"),
]


def random_expression(rng, kind, depth=2):
    if not depth or rng.random() < 0.3:
        return rng.choice(NUMBERS if kind == "n" else TEXTS)
    first, *pieces = rng.choice(NUMBER_FORMS if kind == "n" else TEXT_FORMS).split("{")
    return first + "".join(random_expression(rng, each[0], depth - 1) + each[2:] for each in pieces)


def random_statements(rng):
    kind = rng.choice("nt")
    one, other, type_ = random_expression(rng, kind), random_expression(rng, kind, 0), rng.choice(TYPES)
    if rng.random() < 0.1:
        one, other, type_ = f"DATEADD(day, {random_expression(rng, 'n')}, @day)", "@day", "datetime"
    test = f"{one} {rng.choice(['=', '<>', '<'])} {other}"
    test = rng.choice(
        [test, f"NOT {test}", f"{test} OR @z = 1", f"NOT (@z = 1 AND {test})", f"{one} IS NOT NULL"]
    )
    return rng.choice([f"DECLARE @x {type_} = {one} SELECT @x", f"IF {test} SELECT 1 ELSE SELECT 0"])


def test_values_worked_out_here_are_the_engines(translated, monkeypatch):
    def refuse(*_):
        raise NotPlainError

    def result(statements):
        declared = ", ".join(
            f"{name} = {value}" for name, value in VARIABLES.items() if name.split()[0] in statements
        )
        try:
            return repr(
                translated(f"DECLARE @first int, {declared or '@none int'} SET @first = 1 {statements}")
            )
        except DtsError as error:
            return str(error)

    cases = [random_statements(random.Random(seed)) for seed in range(60 * TRIES)]
    quick = {each: result(each) for each in cases}
    for method in ("holds", "computed", "converted"):
        monkeypatch.setattr(PlainValues, method, refuse)
    assert quick == {each: result(each) for each in cases}

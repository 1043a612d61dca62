"""Rows that are rejected in bulk are those, with the reasons, that are found one at a time."""

import random
from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from airflow_provider_dts.locales import locale_of
from airflow_provider_dts.pump.casts.conversion import Converter
from airflow_provider_dts.pump.rows import Reject, Rows
from airflow_provider_dts.pump.writers import table as table_writer
from airflow_provider_dts.runtime.rejects import without_secrets
from airflow_provider_dts.secrets import Secrets
from airflow_provider_dts.stores.base import Column
from airflow_provider_dts.stores.postgres.store import PostgresStore
from tests.support import postgres
from tests.support.pumps import Pumps

COLUMNS = "place int, n int, word varchar(9), code char(3), price numeric(5, 2), at timestamp"
TRIGGER = """
    CREATE FUNCTION moved() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.n := NEW.n / 2; RETURN NEW; END';
    CREATE TRIGGER moved BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION moved()
"""
WORDS = ["a", "A", "a, b", "b", "b, c", "c", 'q"\\', "NULL", "", "я", ")=(", None]


def rows_of(chance, count):
    return {
        "place": range(count),
        "n": [chance.randrange(20) for _ in range(count)],
        "word": chance.choices(WORDS, k=count),
        "code": chance.choices(["x", "x ", "yz", None], k=count),
        "price": chance.choices([Decimal("1.50"), Decimal("-2.00")], k=count),
        "at": chance.choices([datetime(2001, 2, 3), datetime(2001, 2, 3, 4, 5, 6, 700)], k=count),
    }


@pytest.mark.parametrize(
    ("rules", "fields", "is_in_bulk"),
    [
        ("ALTER TABLE t ADD PRIMARY KEY (n); INSERT INTO t (n) VALUES (3), (4)", {}, True),
        ("ALTER TABLE t ADD id serial PRIMARY KEY, ADD UNIQUE (code, price, at)", {"fast_load": False}, True),
        ("CREATE UNIQUE INDEX folded ON t (lower(word))", {}, True),
        ("ALTER TABLE t ADD UNIQUE (n), ADD UNIQUE (word), ADD CHECK (place % 29 > 0)", {}, None),
        ("ALTER TABLE t ADD UNIQUE (n)", {"max_errors": 25, "commit_final_batch": True}, None),
        ("ALTER TABLE t ADD UNIQUE (n) DEFERRABLE", {}, False),
        (f"ALTER TABLE t ADD UNIQUE (n); {TRIGGER}", {}, False),
    ],
)
def test_duplicates_on_postgres(rules, fields, is_in_bulk, postgres_url, tmp_path, monkeypatch):
    pumps, rows, found = Pumps(postgres_url, tmp_path), rows_of(random.Random(rules), 60), []
    load_unique = PostgresStore.load_unique
    monkeypatch.setattr(
        PostgresStore, "load_unique", lambda *given: found.append(load_unique(*given)) or found[-1]
    )

    monkeypatch.setattr(table_writer, "ROWS_PER_TOLERANT_LOAD", 20)
    monkeypatch.setattr(table_writer, "_ROWS_PER_TRIAL", 2)

    def result(many):
        monkeypatch.setattr(table_writer, "_MANY_REFUSALS", many)
        postgres.execute(postgres_url, "DROP TABLE IF EXISTS t; DROP FUNCTION IF EXISTS moved")
        postgres.execute(postgres_url, f"CREATE TABLE t ({COLUMNS}); {rules}")
        outcome = pumps.run(rows, **{"max_errors": 100} | fields)
        loaded = postgres.execute(postgres_url, "SELECT place, n, word, code, price, at FROM t ORDER BY 1, 2")
        return outcome.rows, outcome.error, pumps.rejects(), loaded

    one_by_one = result(1000)
    assert not found
    assert len(one_by_one[2]) > 20
    assert result(1) == one_by_one
    assert found
    assert is_in_bulk in (None, any(found))


NUMBERS = ["1", " -7 ", "1.5", "1,000", "40000", "1e2", "1e400", "9" * 40, "x", "", "0x1F", None]
MOMENTS = ["2001-02-03", "2001-02-03 04:05", "2001-02-03T04:05:06+02:00", "2/30/2001", "4:05", "x", None]
MONEY = pa.decimal128(5, 2)


@pytest.mark.parametrize(
    ("given", "kind", "wanted"),
    [
        *((NUMBERS, pa.string(), each) for each in (pa.int16(), pa.uint8(), MONEY, pa.float32(), pa.bool_())),
        *((MOMENTS, pa.string(), each) for each in (pa.date32(), pa.timestamp("s"), pa.time32("s"))),
        (["ab", "abcd  ", "abcde", "яяяя", None], pa.string(), pa.string()),
        (["12345678-1234-1234-1234-123456789abc", "1234", None], pa.string(), pa.uuid()),
        *(([0, -32768, 32768, 2**62, None], pa.int64(), each) for each in (pa.int16(), MONEY, pa.string())),
        *(([0.5, 2.0, 1e30, float("nan"), None], pa.float64(), each) for each in (pa.int32(), MONEY)),
        ([Decimal("999.994"), Decimal("999.995"), Decimal(1), None], pa.decimal128(9, 3), MONEY),
    ],
)
@pytest.mark.parametrize("is_lenient", [False, True])
def test_a_column_converts_as_its_values_do_alone(given, kind, wanted, is_lenient):
    converter = Converter(
        pa.field("a", kind),
        Column("a", wanted, "some", max_length=4),
        allow_nulls=is_lenient,
        allow_truncation=is_lenient,
        locale=locale_of("en-US"),
    )
    alone = [converter.convert(pa.array([each], kind)) for each in given]
    chance = random.Random(0)
    for tolerance in (None, 0, 3):
        picks = chance.choices(range(len(given)), k=30)
        problems = [(at, alone[pick].problems[0]) for at, pick in enumerate(picks) if alone[pick].problems]
        end = problems[tolerance][0] + 1 if tolerance is not None and len(problems) > tolerance else 30
        together = converter.convert(pa.array([given[pick] for pick in picks], kind), tolerance)
        assert list(together.problems.items()) == [each for each in problems if each[0] < end]
        assert together.values.to_pylist() == [
            alone[pick].values[0].as_py() if at < end else None for at, pick in enumerate(picks)
        ]
        assert together.cuts == sum(alone[pick].cuts for pick in picks[:end])


def refused(columns):
    values = pa.record_batch(columns)
    rows = Rows(values, pa.arange(1, 3), values, 1)
    return [reject.reason for reject in rows.refused([(0, "No M."), (1, "No.")])]


def test_a_reason_shows_the_values_of_its_row():
    columns = {"a": [1, -2], "b": ["it's", ""], "c": ["x" * 81, "y"], "d": [None, 3], "e": [True, False]}
    assert refused(columns) == [
        f"No M.\nThe row has a = 1, b = \"it's\", c = '{'x' * 80}'..., d = NULL, e = True.",
        "No.\nThe row has a = -2, b = '', c = 'y', d = 3, e = False.",
    ]


def test_of_a_wide_row_the_columns_that_the_reason_names_come_first():
    first, second = refused({name: [1, 2] for name in "abcdefghijklm"})
    assert first.startswith("No M.\nThe row has m = 1, a = 1, ")
    assert first.endswith(", k = 1, ....")
    assert second.endswith(", l = 2, ....")


def test_rejects_that_pass_unmasked_hold_no_secret():
    chance, secrets, secret = random.Random(0), Secrets(), "Tr0ub'4dor &3"
    secrets.add(secret)
    secrets.add("123456", in_pieces=False)
    bits = ["'", '"', "...", " ", ";", "PWD=", "x://u:p@h", "123456", "plain", secret.upper()]
    bits += [secret[start:stop] for start in (0, 2, 5) for stop in (3, 9, None)]
    reasons = ["".join(chance.choices(bits, k=3)) for _ in range(500)]
    masked = without_secrets([Reject(1, reason, ["plain", 7]) for reason in reasons], secrets)
    assert [reject.reason for reject in masked] == list(map(secrets.mask, reasons))
    for value, shown in ((secret, "***"), (secret.encode(), b"***"), (123456, "***")):
        assert without_secrets([Reject(1, "", [value])], secrets)[0].source == [shown]
        assert without_secrets([Reject(1, "", [], [value])], secrets)[0].destination == [shown]

"""A script that runs on whole columns gives what it gives a row at a time."""

import os
import random
import re
from datetime import date, datetime
from decimal import Decimal
from functools import partial

import pyarrow as pa
import pytest

from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.locales import locale_of
from airflow_provider_dts.model.tasks.data_driven_query import DataDrivenQuery
from airflow_provider_dts.model.tasks.data_pump import DataPump
from airflow_provider_dts.pump import plan
from airflow_provider_dts.pump.stages.assigned import AssignedValues
from airflow_provider_dts.pump.stages.columnar import ColumnarStage
from airflow_provider_dts.pump.stages.current_row import RowFailure
from airflow_provider_dts.pump.stages.row_by_row import RowStage
from airflow_provider_dts.pump.target import Target
from airflow_provider_dts.scripting.languages.vbscript import transformation as transformation_vbscript
from airflow_provider_dts.scripting.transform.columnar import dates, logic, numbers, texts
from airflow_provider_dts.scripting.transform.columnar.operations import apply
from airflow_provider_dts.scripting.transform.columnar.values import Constant, Segment, as_scalar, from_arrow
from airflow_provider_dts.scripting.transform.row_columns import PumpColumn
from airflow_provider_dts.stores.base import Column, LoadOptions, Table
from airflow_provider_dts.vbscript import to_currency, to_date, to_python
from airflow_provider_dts.vbscript.library import builtins_of
from airflow_provider_dts.vbscript.library.text import text_or_null
from airflow_provider_dts.vbscript.runtime import operators
from airflow_provider_dts.vbscript.runtime.comparison import COMPARISONS, Mixed
from airflow_provider_dts.vbscript.runtime.region import REGION, Region
from airflow_provider_dts.vbscript.runtime.values import INTEGERS
from tests.support.pumps import vbscript
from tests.support.stages import outcome, stage_for

SEEDS = range(int(os.environ.get("DTS_TEST_SEEDS", "2")))
LOCALES = ["en-US", "de-DE", "en-GB", "ko-KR", None]
MONEY = pa.decimal128(19, 4)
TEXTS = ["", " a ", "ab", "Straße", "ÿİ😀a", "éΣ", "12", " -7 ", "1.5", "1,000", "2001-02-03", "a b", None]
DATED = [
    "2/3/2001",
    "13/2/2001",
    "2/29/2001",
    "2001-02-03 4:05",
    "20010203",
    "03.02.2001",
    "12-31-1999 23:59:59",
    "x",
    None,
]
MOMENTS = [
    datetime(1950, 6, 1, 12),
    datetime(2001, 2, 3),
    datetime(2001, 2, 3, 4, 5, 6, 7),
    datetime(1999, 12, 31, 23, 59, 59, 700_000),
]
SOURCE = {
    "s": (pa.string(), TEXTS),
    "z": (pa.string(), TEXTS),
    "digits": (
        pa.string(),
        ["0", "-0", "007", "2.5", " 3.50 ", "-0.4", "0.12345", "1e2", "40000", "$1", "2,5", None],
    ),
    "dated": (pa.string(), DATED),
    "n": (pa.int32(), [0, 1, -3, 12, 200, 32767, 2**31 - 1, -(2**31), None]),
    "big": (pa.int64(), [0, 5, -7, 2**40, None]),
    "b": (pa.bool_(), [True, False, None]),
    "f": (pa.float64(), [0.0, 2.0, -2.5, 0.00005, 1.005, 1 / 3, 1e300, None]),
    "r": (pa.float32(), [0.1, 2.0, None]),
    "m": (MONEY, [Decimal("1.25"), Decimal(3), Decimal("-0.0005"), Decimal("5e14"), None]),
    "d": (pa.decimal128(9, 2), [Decimal("0.10"), Decimal("2.5"), Decimal("-1234567.89"), Decimal(0), None]),
    "wide": (pa.decimal128(38, 10), [Decimal("2.5"), Decimal(f"{'9' * 28}.9"), None]),
    "at": (pa.timestamp("us"), [*MOMENTS, datetime.min, None]),
    "on": (pa.date32(), [date(1800, 1, 2), date(2001, 2, 3), date.min, None]),
}
TABLE = Table(
    "t",
    (
        Column("text", pa.string(), "varchar(8)", max_length=8),
        Column("small", pa.int16(), "smallint"),
        Column("money", MONEY, "money"),
        Column("real", pa.float64(), "float"),
        Column("bit", pa.bool_(), "bit"),
        Column("moment", pa.timestamp("us"), "datetime"),
        Column("day", pa.date32(), "date"),
        Column("usual", pa.string(), "text", nullable=False, has_default=True),
    ),
)
HELPERS = """
Const SEP = "-"
Dim scratch, counter
Function OrElse(ByVal one, other)
    If IsNull(one) Then OrElse = other : Exit Function
    OrElse = one
End Function
Sub Tidy(text)
    text = Trim(text)
End Sub
"""
GRAMMAR = {
    "text": [
        *['DTSSource("s")', "DTSSource(2).Value", '"ab"', "v", "SEP"] * 5,
        *("Trim({any})", "RTrim({text})", "LTrim({text})", "UCase({text})", "LCase({text})", "CStr({any})"),
        *(
            "Left({text}, {count})",
            "Right({text}, {count})",
            "Mid({text}, {count})",
            "Mid({any}, 2, {count})",
        ),
        *("({text} & {any})", "({any} & Null & {text})", "({text} + {text})", 'Replace({text}, "a", "é")'),
        *('OrElse({text}, "")', 'Split({text} & " ")(0)', 'DTSGlobalVariables("g").Value'),
    ],
    "count": [
        "0",
        "1",
        "2",
        "3",
        'InStr({text}, "a")',
        'InStr(1, {text}, "😀") - 1',
        "Len({text})",
        "{number}",
    ],
    "number": [
        *[f'DTSSource("{name}")' for name in ("N", "big", "f", "m", "d", "r", "digits")] * 5,
        *["12", "200", "0", "2.5", "100", "w"] * 2,
        *(f"{name}({{number}})" for name in ("CLng", "CInt", "CDbl", "CCur", "Abs", "Int", "Fix", "Round")),
        *(f"({{number}} {operator} {{number}})" for operator in ("+", "-", "*", "/", "\\", "Mod")),
        *("Len({any})", "(-{number})", "Round({number}, 2)", "CDbl({text})", "OrElse({number}, 0)"),
        *("Year({moment})", "Second({moment})", "Day({moment})", "VarType({any})"),
    ],
    "moment": [
        *['DTSSource("at")', 'DTSSource("on")', 'DTSSource("dated")', "#2/3/2001#"] * 2,
        *("CDate({moment})", "DateValue({moment})", "DateSerial(2001, {count}, {count})", "({moment} + 1)"),
    ],
    "test": [
        *('DTSSource("b")', "IsNull({any})", "IsNumeric({any})", "IsDate({moment})", "IsEmpty({any})"),
        *("({text} = {text})", "({text} < {text})", "({number} >= {number})", "({any} <> {any})"),
        "(Err.Number = 0)",
        *("({moment} <= {moment})", "(Not {test})", "({test} And {test})", "({test} Or {test})", "{number}"),
    ],
    "any": [*["{text}", "{number}"] * 3, "{moment}", "{test}", "Null", "Empty"],
    "status": ["OK", "SkipRow", "SkipRow", "InsertQuery", "DeleteQuery", "Error", "SkipInsert"],
    "line": [
        *('DTSDestination("text") = {any}', 'DTSDestination("usual") = {any}', "DTSDestination(1) = {text}"),
        *(f'DTSDestination("{name}") = {{number}}' for name in ("small", "money", "real", "bit")),
        *('DTSDestination("moment") = {moment}', 'DTSDestination("day").Value = {moment}', "v = {text}"),
        *('DTSDestination("bit") = {test}', 'DTSDestination("money") = {any}', "w = {any}", "Tidy v"),
        'scratch = {any}\nDTSDestination("usual") = scratch & DTSDestination("text")',
        'If {test} Then counter = counter + 1 : DTSDestination("usual") = counter',
        "If {test} Then Main = DTSTransformStat_{status}",
        "If {test} Then Exit Function",
        "If {test} Then\n{line}\nElseIf {test} Then\n{line}\nElse\n{line}\nEnd If",
        'Select Case {any}\nCase "ab", {any}\n{line}\nCase 12\nCase Else\n{line}\nEnd Select',
        'For i = 1 To Len(v)\nIf Mid(v, i, 1) = "a" Then Exit For\nNext\nDTSDestination("small") = i',
        'Do While Len(v) > 2\nv = Mid(v, 3)\nLoop\nDTSDestination("text") = v',
    ],
}


class Writing(dict):
    def __init__(self, chance):
        self.chance = chance

    def __missing__(self, symbol):
        return self.chance.choice(GRAMMAR[symbol]).format_map(self)


def stage_of(task, schema, locale="en-US"):
    return stage_for(task, schema, TABLE, locale=locale)


def outcome_or_doubt(stage, batch):
    try:
        return outcome(stage, batch)
    except DtsError as error:
        if "Set `locale`" not in str(error):
            raise
        return "needs a locale"


def task_of(bodies, kind=DataPump, **fields):
    scripts = [vbscript(body, HELPERS) for body in bodies]
    for script in scripts:  # It must come first, as it does in real scripts.
        script["code"] = re.sub(r"(Main = \w+\n)(On Error.*\n)", r"\2\1", script["code"], count=1)
    return kind(source="a", source_table="s", destination="b", transformations=scripts, **fields)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_scripts(seed, monkeypatch):
    chance = random.Random(seed)
    start = 'Dim v\nIf Not IsNull(DTSSource("n")) Then v = DTSSource("z")\n'
    for _ in range(25):
        batch = pa.record_batch(
            {name: pa.array(chance.choices(values, k=30), kind) for name, (kind, values) in SOURCE.items()}
        )
        bodies = [
            (chance.choice(["", "", "On Error Resume Next\n"]) + start + "{line}\n" * 3).format_map(
                Writing(chance)
            )
            for _ in range(chance.randint(1, 2))
        ]
        fields = chance.choice([{}, {"columns": {"small": "n"}}])
        if chance.random() < 0.3:
            dispatch = {"column": "b", "values": {"True": "update", "False": "skip"}}
            fields |= {"kind": DataDrivenQuery, "dispatch": chance.choice([None, dispatch])}
        task = task_of(bodies, **fields)
        locale = chance.choice(LOCALES)
        compiled = stage_of(task, batch.schema, locale)
        with monkeypatch.context() as patch:
            patch.setattr(plan, "_can_run_twice", lambda step: False)
            patch.setattr(transformation_vbscript, "add_shortcuts", lambda *_: None)
            by_row = stage_of(task, batch.schema, locale)
        assert isinstance(compiled, ColumnarStage), bodies
        assert outcome_or_doubt(compiled, batch) == outcome_or_doubt(by_row, batch), bodies


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ('UCase(Trim(DTSSource("s"))) & CLng(DTSSource("n")) * 2', ["É2", "4"]),
        ('Right("00" & DTSSource.Item("n").Value, 2) & vbTab', ["01\t", "02\t"]),
        ('OrElse(DTSSource("s"), DTSGlobalVariables("g"))', [" é ", "G"]),
        ('MonthName(Month(CDate(DTSSource("n") & "/1/2001")), True)', ["Jan", "Feb"]),
        ('Array("a", "b", "c")(DTSSource("n")) & SEP & DTSSource("n") / 8', ["b-0.125", "c-0.25"]),
    ],
)
def test_plain_rows_never_reach_the_script(value, expected, monkeypatch):
    batch = pa.record_batch({"s": [" é ", None], "n": ["1", "2"]})
    body = f'scratch = {value}\nIf scratch = "" Then Err.Raise 5\nDTSDestination("text") = scratch'
    monkeypatch.delattr(RowStage, "transform")
    monkeypatch.setattr(RowStage, "__abstractmethods__", frozenset())
    written, _, _ = outcome(stage_of(task_of([body]), batch.schema), batch)
    assert [row["text"] for _, _, row in written] == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("counter = counter + 1\nDTSDestination(1) = counter", ["1", "2", "3"]),
        ('If DTSSource(1) = "a" Then scratch = "x"\nDTSDestination(1) = scratch', ["x", "x", "x"]),
        (
            'If DTSSource(1) = "b" Then DTSGlobalVariables("g") = "H"\n'
            'DTSDestination(1) = DTSGlobalVariables("g")',
            ["G", "H", "H"],
        ),
        (
            'If DTSSource(1) = "a" Then DTSDestination(1) = "x" : Main = DTSTransformStat_SkipInsert',
            ["x", None],
        ),
        (
            "On Error Resume Next\nscratch = 6 / (Asc(DTSSource(1)) - 98)\nDTSDestination(1) = scratch",
            ["-6", "-6", "6"],
        ),
        ('If DTSSource(1) = "b" Then Main = DTSTransformStat_NoMoreRows + 1', [None, None]),
    ],
)
def test_what_a_row_leaves_behind_reaches_the_next(body, expected):
    batch = pa.record_batch({"s": ["a", "b", "c"]})
    written, _, _ = outcome(stage_of(task_of([body]), batch.schema), batch)
    assert [row["text"] for _, _, row in written] == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ('DTSDestination(1) = Round(DTSSource("wide"), 2) & "/" & CLng(DTSSource("wide"))', "2.5/2"),
        ('On Error Resume Next\nDTSDestination(1) = CLng(DTSSource("widest"))', None),
        ('On Error Resume Next\nv = "a"\nDTSDestination(1) = v()', None),
        (
            'DTSDestination(1) = "old"\nDTSDestination(1) = DTSDestination(1) & Renew()\nEnd Function\n'
            'Function Renew()\nDTSDestination(1) = "new"',
            "new",
        ),
    ],
)
def test_corners_of_the_language(body, expected):
    kind, (wide, widest, _) = SOURCE["wide"]
    batch = pa.record_batch({"wide": pa.array([wide] * 2, kind), "widest": pa.array([widest] * 2, kind)})
    written, _, _ = outcome(stage_of(task_of([body]), batch.schema), batch)
    assert [row["text"] for _, _, row in written] == [expected] * 2


def by_kernel(function, kernel, arguments, count):
    """Each row's subtype and value. A row on which the function fails is left out."""
    found = {}
    for where, data in apply(function, arguments, pa.repeat(True, count), [kernel] if kernel else []):
        values = [data.value] * count if isinstance(data, Constant) else data.variants(data.values)
        found |= {
            row: (type(values[row]), to_python(values[row])) for row in range(count) if where[row].as_py()
        }
    return found


@pytest.mark.parametrize("seed", SEEDS)
def test_each_kernel_gives_what_its_function_gives(seed, request):
    request.addfinalizer(partial(REGION.reset, REGION.set(Region(LOCALES[seed % len(LOCALES)]))))
    chance, count = random.Random(seed), 24
    everywhere = pa.repeat(True, count)
    cases = [(operators.concat, texts.join, 2), (operators.negate, numbers.negate, 1)]
    for name, kernel in (texts.KERNELS | numbers.KERNELS | dates.KERNELS | logic.KERNELS).items():
        routine = builtins_of(False)[name].routine
        cases += [(routine.function, kernel, size) for size in {routine.required, min(routine.count, 3)}]
    cases += [
        (operators.BINARY[name], each, 2) for name, each in (numbers.OPERATORS | logic.OPERATORS).items()
    ]
    for mixed in Mixed:
        cases.append((partial(COMPARISONS["<="], mixed=mixed), partial(logic.compare, "<=", mixed), 2))

    for unit in ("d", "h", "m", "yyyy"):
        for name in ("dateadd", "datediff"):
            function, kernel = builtins_of(False)[name].routine.function, dates.KERNELS[name]
            cases.append((partial(function, unit), partial(kernel, as_scalar(unit)), 2))
    cases += [(text_or_null, texts.as_text, 1)] * 5

    def argument():
        if chance.random() < 0.3:
            constants = [
                INTEGERS[1],
                INTEGERS[2],
                100,
                2001,
                0.5,
                "a",
                "2",
                to_currency(2),
                to_date("2001-02-03"),
            ]
            return [Segment(everywhere, Constant(chance.choice(constants)))]
        kind, values = chance.choice(list(SOURCE.values()))
        read = PumpColumn(Column("c", kind, "")).to_script
        return from_arrow(pa.array(chance.choices(values, k=count), kind), everywhere, read)

    for function, kernel, size in cases:
        for _ in range(3 * size**2):
            arguments = [argument() for _ in range(size)]
            expected = by_kernel(function, None, arguments, count)
            assert by_kernel(function, kernel, arguments, count) == expected, (function, kernel, arguments)


@pytest.mark.parametrize("locale", ["en-US", "de-DE"])
def test_a_value_that_is_checked_alone_is_judged_as_in_its_batch(locale):
    values = AssignedValues(Target(TABLE, LoadOptions(), False, locale=locale_of(locale)))
    candidates = [value for _, column in SOURCE.values() for value in column]
    for column in TABLE.columns:
        for value in [*candidates, 32768, -32768, "1.", "-", "\ud800", 1e15, -1e16]:
            if problem := values.convert(column, [value]).problems.get(0):
                with pytest.raises(RowFailure, match=re.escape(problem)):
                    values.check(column, value)

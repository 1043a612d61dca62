"""A DTS global to which a script adds a line at a time."""

import pytest

from airflow_provider_dts import run_package
from airflow_provider_dts.runtime import globals as run_globals
from airflow_provider_dts.runtime.globals import Globals, PassedValue
from tests.support.scripts import package_of

LINES = "".join(f"Line {i} of the log\n" for i in range(1, 2001))
APPENDS = [
    'DTSGlobalVariables("log").Value = DTSGlobalVariables("log").Value & {}',
    'DTSGlobalVariables("log") = DTSGlobalVariables("log") + {}',
]


@pytest.fixture
def searched(monkeypatch):
    """The lengths of the texts that are searched for passwords."""
    lengths, search = [], run_globals.passwords_in
    monkeypatch.setattr(run_globals, "passwords_in", lambda text: lengths.append(len(text)) or search(text))
    return lengths


@pytest.mark.parametrize("append", APPENDS)
def test_a_task_appends_without_reading_the_whole_text(append, searched):
    line = append.format('"Line " & i & " of the log" & vbLf')
    keep = 'If i = 1000 Then DTSGlobalVariables("half") = DTSGlobalVariables("log")'
    report = run_package(package_of(f"For i = 1 To 2000\n{line}\n{keep}\nNext"))
    assert (report.globals["log"], report.globals["half"]) == (LINES, LINES[: LINES.index("Line 1001")])
    assert sum(length > 1100 for length in searched) == 1


@pytest.mark.parametrize("append", APPENDS)
def test_a_transformation_appends_for_each_row(append, tmp_path):
    (tmp_path / "in.csv").write_text(f"line\n{LINES}")
    line = append.format('DTSSource("line") & vbLf')
    code = f"Function Main()\n{line}\nMain = DTSTransformStat_SkipRow\nEnd Function"
    pump = {"source": "in", "destination": "out", "transformations": [{"type": "script", "code": code}]}
    pump |= {"source_table": "in", "destination_table": "out"}
    files = {name: str(tmp_path / f"{name}.csv") for name in ("in", "out")}
    package = package_of({"data_pump": pump}, connections={name: {} for name in files})
    assert run_package(package, connections=files).globals["log"] == LINES


@pytest.mark.parametrize("append", APPENDS)
def test_a_password_that_arrives_in_pieces_is_masked(append):
    pieces = ["Space(5000)", '";Pass"', '"word=hun"', '"ter22;"']
    report = run_package(package_of("\n".join([*map(append.format, pieces), 'Err.Raise 5, , "hunter22"'])))
    assert "hunter22" not in str(report.globals) + report.first_error


def test_a_log_that_holds_a_secret_is_secret_but_not_kept_for_each_line():
    values, log = Globals(package_of("")), "x" * 2000
    values["log"] = log
    for line in ["a;PWD=hunter22;", *["more"] * 100]:
        values["log"] = log = log + line
    assert values.is_secret("log")
    assert values.masked(log) == log.replace("hunter22", "***")


def test_a_secret_log_from_another_task_stays_secret_as_it_grows(searched):
    values, first = Globals(package_of("")), "x" * 2000
    values["log"] = first
    values.adopt({"log": PassedValue(log := first + "private", secret=True)})
    for _ in range(100):
        values["log"] = log = log + "more"
    assert values.is_secret("log")
    assert values.masked(log) == "***" + "more" * 100
    assert sum(length > 1100 for length in searched) == 2

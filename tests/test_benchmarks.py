"""The benchmark command runs, refuses wrong data, and judges by its figures."""

import subprocess
import sys
from contextlib import ExitStack

from benchmarks import report, runner
from benchmarks.cases import CASES
from benchmarks.harness import FEW, Bench, Case, Tool, Usage, Work
from benchmarks.plan import FEATURE_SIZES, SHEET_ROWS, USUAL, Key, default_plan
from benchmarks.results import Result, Results
from benchmarks.targets import MEMORY, TARGETS
from tests.support import postgres
from tests.support.needs import ROOT, require


def test_the_command_times_a_load(tmp_path):
    require(postgres.find_programs(), "PostgreSQL's server programs")
    options = ["--cases", "csv", "--shapes", "wide", "--sizes", "50", "--tools", "dts", "--output", tmp_path]
    subprocess.run([sys.executable, "-m", "benchmarks", *options], cwd=ROOT, check=True)
    best = Results.load(tmp_path / "results.json")[Key("csv", "dts", "wide", 50)].best
    assert f"| `dts run` | {best.seconds:.2f} (" in (tmp_path / "tables.md").read_text()


def test_wrong_data_gets_no_time(tmp_path, monkeypatch):
    work = Work({"lossy": lambda: Usage(1)}, lambda: None, lambda: "9 rows", "10 rows")
    monkeypatch.setitem(CASES, "load", Case("Load", lambda *_: work, {"lossy": Tool("Lossy")}))
    ((_, result),) = runner.run(Bench("", tmp_path, ExitStack()), {Key("load", "lossy"): 2})
    assert (result.runs, result.failure) == ([], "Wrong data: 9 rows, not 10 rows")


def test_verdicts_follow_the_best_runs():
    runs = {"dts": [9, 2], "psql": [1], "sling": [12]}
    timings = {Key("postgres", tool, "narrow", USUAL): Result(list(map(Usage, runs[tool]))) for tool in runs}
    text = report.tables(Results("", timings))
    assert "`psql` pipe | 2.00 | 1.00 | 2.00x | **missed** |" in text
    assert "Sling | 2.00 | 12.00 | 6.00x | met |" in text
    assert "ADBC |  |  |  | not run |" in text


def test_a_target_can_take_the_best_peer_or_leave_start_up_aside():
    seconds = {
        Key("excel-out", "dts", "narrow", SHEET_ROWS): 2,
        Key("excel-out", "pandas", "narrow", SHEET_ROWS): 9,
        Key("excel-out", "sling", "narrow", SHEET_ROWS): 3,
        Key("duckdb", "dts", "narrow", USUAL): 4,
        Key("duckdb", "dts", "narrow", FEW): 1.5,
        Key("duckdb", "duckdb", "narrow", USUAL): 2.25,
        Key("duckdb", "duckdb", "narrow", FEW): 0.25,
    }
    text = report.tables(Results("", {key: Result([Usage(each)]) for key, each in seconds.items()}))
    assert "the best peer | 2.00 | 3.00 | 1.50x | **missed** |" in text
    assert "start-up aside | 2.50 | 2.00 | 1.25x | met |" in text


def test_a_feature_shows_its_growth_once():
    size = FEATURE_SIZES["report"]
    timings = {Key("report", "dts", "", size * times): Result([Usage(1 + times)]) for times in (1, 10)}
    text = report.tables(Results("", timings))
    assert f"| {size} | 2.00, 11.00 (5.5x) |  |  |" in text
    assert text.count(CASES["report"].title) == 1
    assert timings.keys() <= default_plan().keys()


def test_the_default_run_covers_every_target():
    needed = {key for target in TARGETS for key in target.timings}.union(*MEMORY)
    assert needed <= default_plan().keys()

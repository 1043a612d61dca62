"""What the tab and Airflow's own views are made from, without a scheduler."""

import json
from datetime import date
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from airflow_provider_dts import load_dags
from airflow_provider_dts.api import deploy, load_package
from airflow_provider_dts.dag_run.monitor import Monitor
from airflow_provider_dts.dag_run.progress import Progress, StepProgress
from airflow_provider_dts.dag_run.stored_rejects import StoredRejects, rejects_folder
from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.formats.files import find_settings
from airflow_provider_dts.model.package import Package
from airflow_provider_dts.model.settings import Bindings
from airflow_provider_dts.plugin.rejects import PREVIEW_BYTES, PREVIEW_CHARACTERS, PREVIEW_ROWS, files_of
from airflow_provider_dts.plugin.timing import seconds_of
from airflow_provider_dts.plugin.view import status_of
from airflow_provider_dts.runtime.outcome import Outcome
from airflow_provider_dts.sqltext.showing import fit_for_log
from airflow_provider_dts.workflow.runner import Runner
from tests.plugin.tries import TI, TRY, at, task_try

ORDERS = Path(__file__).parent / "dags" / "orders.yaml"
SCRIPT = "Function Main()\nEnd Function"


@pytest.fixture
def storage(tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW__DTS__VALUE_STORAGE", f"file://{tmp_path}/storage")
    return tmp_path / "storage"


def keep(*batches):
    keeper = StoredRejects(TI, lambda context: context.name)
    context = SimpleNamespace(name="copy", rejects_place=None)
    for cells in batches:
        context.rejects_place = keeper(context, pa.record_batch({"cell": cells}))
    return files_of("dag", "run", "copy", [TRY])[context.rejects_place.rpartition("/")[2]]


def test_parts_make_one_file(storage):
    file = keep(["=1", "a\r\nb"], ["'c"], *([str(number)] for number in range(10)))
    assert (
        b"".join(file.chunks())
        .decode("utf-8-sig")
        .startswith('"cell"\r\n"\'=1"\r\n"a\r\nb"\r\n"\'\'c"\r\n"0"')
    )
    preview = file.preview()
    assert [cell for (cell,) in preview.rows] == ["=1", "a\r\nb", "'c", *map(str, range(10))]
    assert (preview.columns, preview.more) == (["cell"], False)


@pytest.mark.parametrize(
    ("cell", "shown"),
    [("x", PREVIEW_ROWS), ('é"\r\n' * 20, PREVIEW_ROWS), ("x" * 140_000, 29)],
    ids=["many", "quoted", "long"],
)
def test_a_preview_holds_whole_rows_and_cuts_long_values(storage, cell, shown):
    preview = keep([cell] * (PREVIEW_ROWS + 1)).preview()
    cut = cell if len(cell) <= PREVIEW_CHARACTERS else f"{cell[:PREVIEW_CHARACTERS]}…"
    assert (preview.rows, preview.more) == ([[cut]] * shown, True)


@pytest.mark.parametrize(("length", "rows"), [(140_000, 2), (2 * PREVIEW_BYTES, 1)])
def test_one_huge_value_does_not_empty_the_preview(storage, length, rows):
    preview = keep(['"' * length, "short"]).preview()
    assert preview.rows == [['"' * PREVIEW_CHARACTERS + "…"], ["short"]][:rows]
    assert preview.more == (rows == 1)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text("\",\r\n'= aé", max_size=6), min_size=1, max_size=5))
def test_a_preview_gives_back_what_was_kept(storage, cells):
    assert keep(cells).preview().rows == [[cell] for cell in cells]


def test_a_file_of_the_first_release_belongs_to_the_try_that_was_running(storage):
    for second in (5, 15, 35):  # The first is from a deleted run with the same id.
        (rejects_folder("dag", "run", "copy") / f"{at(second):%Y%m%dT%H%M%S%fZ}-abcdef-copy").mkdir(
            parents=True
        )
    tries = [task_try(10, 20), task_try(30, 40, number=2), task_try(None, None, number=3)]
    assert [file.try_number for file in files_of("dag", "run", "copy", tries).values()] == [2, 1]


@pytest.mark.parametrize(
    ("tries", "run", "seconds"),
    [
        ([(1, 20), (21, 41)], (0, 42, 0), 42),
        ([(1, 20), (21, 41), (901, 902, 2)], (900, 902, 1), 42),
        ([(1, 20), (501, 521, 2), (901, 902, 3)], (900, 902, 2), 41),
        ([(901, 920, 2), (921, 941, 2)], (900, 942, 1), 42),
        ([(1, 20), (None, None, 2)], (None, None, 1), 19),
        ([(1, 20), (5, 10), (21, 41), (901, None, 2)], None, 139),
    ],
    ids=["plain", "cleared", "twice", "whole", "queued", "task group"],
)
def test_a_run_keeps_its_duration_when_it_is_cleared(tries, run, seconds):
    run = run and SimpleNamespace(started=at(run[0]), finished=at(run[1]), clearings=run[2])
    assert seconds_of([task_try(*each) for each in tries], run, at(1000)) == seconds


def test_no_name_leads_out_of_its_folder(storage):
    names = ["..", "../..", "/", "a/b", "a_b", "a b", "A b"]
    folders = {Path(rejects_folder(name, name, name).path).resolve() for name in names}
    assert len(folders) == len(names)
    assert {folder.parents[2] for folder in folders} == {storage / "rejects"}


def test_storage_that_cannot_be_written_fails_the_step(storage):
    storage.touch()
    with pytest.raises(DtsError, match="value_storage"):
        keep(["a"])


def test_a_child_in_the_same_process_keeps_its_rejects_under_its_parents_step(
    storage, duckdb_url, monkeypatch
):
    monkeypatch.setenv("TEST_PASSWORD", "marked-Pa55word")
    child = load_package(ORDERS)
    parent = Package(name="parent", steps={"call": {"execute_package": {"package": child.name}}})
    deployment = deploy(find_settings(ORDERS.parent), Bindings(connections={"Warehouse": duckdb_url}))
    monitor = Monitor(run := deployment.new_run(parent), {"ti": None})
    Runner(deployment, monitor, StoredRejects(TI, monitor.step_of)).run(run)
    assert [file.step for file in files_of("dag", "run", "call", [TRY]).values()] == ["copy"]
    assert [step.name for step in Progress.model_validate_json(monitor.final_progress(None)).steps] == [
        "call"
    ]


@pytest.mark.parametrize(
    "sql",
    [
        "CREATE LOGIN x WITH PASSWORD = 'hunter2'",
        "CREATE LOGIN x WITH PASSWORD = 0xhunter2 HASHED",
        "EXEC sp_addlogin x, hunter2",
        "EXEC sp_password NULL, hunter2",
        "SELECT * FROM OPENROWSET('SQLOLEDB', 's'; 'sa'; 'hunter2', 'SELECT 1')",
        "-- hunter2 is the password\nSELECT 1",
        "CREATE USER x IDENTIFIED BY hunter2",
        "ALTER ROLE x PASSWORD $$hunter2$$",
        "ATTACH 'postgresql://x:hunter2@s/d'",
    ],
)
def test_sql_is_cut_before_a_password(sql):
    assert "hunter2" not in fit_for_log(sql)


@pytest.mark.parametrize("sql", ["SELECT 'a' -- {{ b }}", "CREATE TABLE logins (password_hash binary(32))"])
def test_other_sql_is_whole(sql):
    assert fit_for_log(sql) == sql


def test_a_loop_shows_its_totals_while_it_runs(storage, duckdb_url):
    deployment = deploy(find_settings(ORDERS.parent), Bindings(connections={"Warehouse": duckdb_url}))
    run, seen = deployment.new_run(load_package(ORDERS.with_name("each_day.yaml"))), []

    class EagerMonitor(Monitor):
        def finished(self, context, outcome):
            super().finished(context, outcome)
            steps = Progress.model_validate_json(self.final_progress(None)).steps
            seen.extend(each.outcome.rows_rejected for each in steps if each.name == context.name == "copy")

    monitor = EagerMonitor(run, {"ti": None})
    Runner(deployment, monitor, StoredRejects(TI, monitor.step_of)).run(run)
    assert seen == [2, 4, 6]


@pytest.mark.parametrize(
    ("task_state", "told", "alone", "state"),
    [
        (None, Outcome(result="success"), True, "waiting"),
        ("deferred", None, True, "running"),
        ("running", None, False, "waiting"),
        ("failed", None, False, "not_run"),
        ("failed", "started", False, "failure"),
        ("failed", Outcome(result="success"), False, "success"),
        ("failed", Outcome(result="failure", tolerated=True), True, "tolerated"),
        ("success", Outcome(result="failure", error="e"), True, "success"),
        ("up_for_retry", Outcome(result="failure"), True, "retrying"),
        ("upstream_failed", None, True, "not_run"),
    ],
)
def test_a_steps_state(task_state, told, alone, state):
    task = TRY._replace(state=task_state)
    progress = told and StepProgress(name="a", outcome=None if told == "started" else told)
    assert status_of(task, progress, alone=alone)["state"] == state


def test_the_dag_has_tags_labels_and_a_drawing_without_code():
    (dag,) = load_dags(ORDERS, one_task=False, tags=["mine"])
    assert dag.tags == {"dts", "Sales", "Import", "mine"}
    labels = {task: edge["label"] for edges in dag.edge_info.values() for task, edge in edges.items()}
    assert labels.items() >= {"publish": "On Success"}.items()
    assert "copy" not in labels
    text = dag.get_task("package").doc_json
    assert [step["pump"] for step in json.loads(text)["steps"] if "pump" in step] == [["Orders", "Warehouse"]]
    assert not any(word in text for word in ("SELECT", "def main", "TEST_PASSWORD", "orders.csv"))


def test_the_form_says_how_to_write_what_it_cannot_type():
    values = {"Since": date(2001, 12, 31), "Rate": Decimal("1.50"), "Count": 1, "Password": "x"}
    (dag,) = load_dags(Package(name="typed", globals=values, steps={"a": {"script": {"code": SCRIPT}}}))
    assert dag.params.dump() == {"Since": "2001-12-31 00:00:00", "Rate": "1.50", "Count": "1"}
    assert "YYYY-MM-DD" in dag.params.get_param("Since").description

"""A task learns of its ancestors from the last one's record, and gets what their own records would give."""

import json
import random
import textwrap

import pytest
from airflow.sdk import DAG
from airflow.sdk.exceptions import AirflowFailException, AirflowSkipException

from airflow_provider_dts import Script
from airflow_provider_dts.api import deploy
from airflow_provider_dts.dag_run import exchange
from airflow_provider_dts.dag_run.layout import Layout
from airflow_provider_dts.loader.tasks import add_tasks
from airflow_provider_dts.model.package import Package
from airflow_provider_dts.model.settings import Settings
from tests.support.task_instance import TaskInstance


def python(body, after=(), **options):
    code = "def main(dts):\n" + textwrap.indent(body, "    ")
    return {"script": {"language": "python", "code": code}, "after": after or [], **options}


def chain(*bodies):
    return {f"s{n}": python(body, n and f"s{n - 1}") for n, body in enumerate(bodies)}


def airflow_for(steps):
    package = Package(name="p", steps=steps, globals={"N": 0}, connections={"db": {}})
    with DAG("nightly") as dag:
        add_tasks(Layout(package, deploy(Settings()), owns_dag=True), one_task=False)
    return TaskInstance(dag)


def play(ti, *task_ids):
    """Runs these tasks, or all, and returns the globals that the last one was left with."""
    for task_id in task_ids or list(ti.states):
        try:
            ti.execute(task_id)
            ti.states[task_id] = "success"
        except (AirflowFailException, AirflowSkipException) as ending:
            ti.states[task_id] = "failed" if isinstance(ending, AirflowFailException) else "skipped"
    return dict(ti.operator.task_run.run.globals)


COUNT = "dts.globals['N'] += 1"


def test_each_task_of_a_chain_pulls_one_record_which_does_not_grow():
    ti = airflow_for(chain(*[COUNT] * 20))
    play(ti, *(f"s{n}" for n in range(10)))
    ti.pulls = 0
    assert play(ti, *(f"s{n}" for n in range(10, 20))) == {"N": 20}
    assert ti.pulls == 10
    assert [*ti.xcom_pull("s19", "dts_steps")["relay"]["records"]] == ["s0", "s18"]


def test_a_task_that_ran_again_by_itself_is_heard(monkeypatch):
    ti = airflow_for(chain("import os; dts.globals['Day'] = os.environ['DAY']", *[COUNT] * 5))
    monkeypatch.setenv("DAY", "Monday")
    play(ti)
    monkeypatch.setenv("DAY", "Tuesday")
    assert play(ti, "s0", "s5") == {"N": 5, "Day": "Tuesday"}


def test_a_run_goes_on_from_records_that_have_no_relay():
    ti = airflow_for(chain(*[COUNT] * 7))
    play(ti, *(f"s{n}" for n in range(5)))
    for key, text in ti.xcoms.items():
        older = {name: each for name, each in json.loads(text).items() if name not in ("relay", "progress")}
        ti.xcoms[key] = json.dumps(older)
    assert play(ti, "s5", "s6", "package") == {"N": 7}


def test_a_large_value_is_not_copied_from_task_to_task():
    ti = airflow_for(chain("dts.globals['Text'] = 'x' * 30_000", *[COUNT] * 5))
    assert len(play(ti, *(f"s{n}" for n in range(6)))["Text"]) == 30_000
    assert sum("x" * 30_000 in each for each in ti.xcoms.values()) == 1


def test_a_script_still_reads_an_early_steps_time_and_error():
    steps = chain("raise ValueError('No file.')", *[COUNT] * 4)
    steps["s1"]["after"] = {"s0": "completion"}
    code = """
        Function Main()
            Set first = DTSGlobalVariables.Parent.Steps("s0")
            first.GetExecutionErrorInfo number, source, description
            isDated = Year(first.StartTime) > 2000
            DTSGlobalVariables("Seen").Value = first.ExecutionResult & isDated & description
            Main = DTSTaskExecResult_Success
        End Function
    """
    ti = airflow_for(steps | {"look": {"script": Script(code=code), "after": "s4"}})
    seen = play(ti, *steps, "look")["Seen"]
    assert seen.startswith("1True")
    assert "No file." in seen


def random_steps(rng):
    steps = {}
    for n in range(12):
        actions = [
            f"dts.globals[{rng.choice('ABC')!r}] = {n}",
            f"dts.globals[{rng.choice('ABC')!r}] = {n}",
            f"dts.globals.pop({rng.choice('ABC')!r}, None)",
            f"dts.package.connections['db'].database = 'd{n}'",
            COUNT,
        ]
        body = "\n".join([*rng.sample(actions, 3), f"return {rng.random() < 0.85}"])
        earlier = {rng.choice([*steps][-3:]) for _ in range(2) if steps}
        after = {name: rng.choice(["completion"] * 5 + ["success"]) for name in sorted(earlier)}
        steps[f"s{n}"] = python(body, after, tolerate_failure=rng.random() < 0.5)
    return steps


@pytest.mark.parametrize("seed", range(6))
def test_after_any_clearing_and_marking_a_task_starts_as_if_it_had_pulled_every_record(seed, monkeypatch):
    def history():
        rng, seen = random.Random(seed), []
        ti = airflow_for(random_steps(rng))
        tasks = list(ti.states)
        for turn, task_id in enumerate(tasks + rng.choices(tasks, k=12)):
            if turn >= len(tasks) and rng.random() < 0.4:
                ti.states[rng.choice(tasks)] = rng.choice(["success", "failed", "skipped"])
            values, run = play(ti, task_id), ti.operator.task_run.run
            results = {name: (each.result, each.fails_run) for name, each in run.outcomes.items()}
            seen.append(([*values.items()], run.package.connections["db"].database, results))
        return seen, ti.pulls

    relayed, few = history()
    monkeypatch.setattr(exchange, "_MOST_PULLS", 1000)
    pulled, many = history()
    assert relayed == pulled
    assert few < many

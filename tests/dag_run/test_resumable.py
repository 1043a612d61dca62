"""Clearing a package that runs as one task. A dictionary stands for Airflow's store of task state."""

import textwrap
from collections import Counter

import pytest
import yaml
from airflow.sdk.exceptions import AirflowFailException

from airflow_provider_dts import DtsError, load_dags
from airflow_provider_dts.model.step import Step
from airflow_provider_dts.workflow.engine import Engine
from tests.support.packages import query, write
from tests.support.task_instance import StateStore, TaskInstance


def note(name, after=(), **options):
    """A step that leaves its name in the table `done`."""
    return sql(f"INSERT done VALUES ('{name}')", after, **options)


def gated(name, after=(), **options):
    """The same, but it fails until the table `gate_NAME` exists."""
    return sql(f"INSERT done SELECT '{name}' FROM gate_{name}", after, **options)


def sql(text, after=(), *, parameters=(), **options):
    task = {"connection": "db", "sql": text, "parameters": list(parameters)}
    return {"execute_sql": task, "after": after or [], **options}


def script(body, after=()):
    code = "def main(dts):\n" + textwrap.indent(body, "    ")
    return {"script": {"language": "python", "code": code}, "after": after or []}


class Deployed:
    def __init__(self, folder):
        self.folder, self.url, self.store, self.tries = (
            folder,
            f"duckdb:///{folder}/db.duckdb",
            StateStore(),
            0,
        )
        query(self.url, "CREATE TABLE done (step varchar(20))")
        self.set(one_task="resumable")

    def set(self, **settings):
        settings |= {"dts_settings": 1, "connections": {"db": self.url}}
        write(self.folder / "dts-settings.yaml", yaml.safe_dump(settings))

    def write(self, steps, name="p", **fields):
        package = {"dts": 1, "name": name, "connections": {"db": {}}, "steps": steps, **fields}
        write(self.folder / f"{name}.yaml", yaml.safe_dump(package, sort_keys=False))

    def run(self):
        (dag,) = load_dags(self.folder / "p.yaml")
        self.ti, self.tries = TaskInstance(dag), self.tries + 1
        self.ti.max_tries = self.tries  # As each clearing raises it.
        return self.ti.execute("package", store=self.store)

    def fail(self, match=None):
        with pytest.raises(AirflowFailException, match=match):
            self.run()

    def open(self, name):
        query(self.url, f"SELECT 1 AS a INTO gate_{name}")

    @property
    def done(self):
        return " ".join(step for (step,) in query(self.url, "SELECT step FROM done ORDER BY step"))


@pytest.fixture
def site(tmp_path):
    return Deployed(tmp_path)


def test_a_resumed_package_repeats_and_skips_no_step_and_a_green_one_starts_again(site):
    site.write(
        {"a": note("a"), "b": gated("b", "a"), "c": gated("c", "b"), "d": note("d", "c"), "e": note("e")}
    )
    site.fail("gate_b")
    site.fail("gate_b")
    site.open("b")
    site.fail("gate_c")
    site.open("c")
    report = site.run()
    assert site.done == "a b c d e"
    assert [step["rows"] for step in report["steps"].values()] == [1] * 5
    site.run()
    assert site.done == "a a b b c c d d e e"


@pytest.mark.parametrize(("one_task", "keeps_state"), [(True, True), ("resumable", False)])
def test_without_both_the_setting_and_the_task_state_it_starts_again(site, one_task, keeps_state):
    site.set(one_task=one_task)
    site.write({"a": note("a"), "b": gated("b", "a")})
    site.fail()
    site.open("b")
    site.store = site.store if keeps_state else StateStore()
    site.run()
    assert site.done == "a a b"


def test_a_child_goes_on_at_its_own_failed_step(site):
    call = {"execute_package": {"package": "child"}, "after": "a"}
    site.write({"a": note("a"), "call": call, "z": note("z", "call")})
    site.write(child := {"b": note("b"), "c": gated("c", "b")}, "child")
    site.fail("gate_c")
    site.write(child | {"b": note("edited")}, "child")
    site.fail("'b' is no longer as it was")
    site.write(child, "child")
    site.open("c")
    assert site.run()["steps"]["call"]["rows"] == 2
    assert site.done == "a b c z"


def test_globals_are_as_the_kept_steps_left_them(site, caplog):
    steps = {
        "set": script("dts.globals['Text'] = 'set'"),
        "b": gated("b", "set"),
        "handle": script("dts.globals['Text'] = 'handled'", [{"step": "b", "on": "failure"}]),
        "c": sql("INSERT done VALUES (?)", "b", parameters=["Text"]),
    }
    site.write(steps, globals={"Text": "first"})
    site.fail()
    assert "would also run again: 'handle'." in caplog.text
    site.open("b")
    assert site.run()["steps"]["handle"]["result"] == "not_run"
    assert site.done == "b set"


def test_a_transaction_that_was_rolled_back_runs_again_and_one_that_committed_does_not(site):
    steps = {
        "a": note("a"),
        "b": note("b", "a", join_transaction=True),
        "c": gated("c", "b", join_transaction=True, commit_on_success=True),
        "d": script(f"open({str(site.folder / 'gate')!r}).close()", "c"),
    }
    site.write(steps)
    site.fail("gate_c")
    assert site.done == "a"
    site.open("c")
    site.fail("'d'")
    (site.folder / "gate").touch()
    site.run()
    assert site.done == "a b c"


def test_steps_that_share_a_session_run_again_together(site):
    site.open("b")
    use = sql("INSERT done SELECT step FROM #t, gate_c", "make")
    site.write(
        {"b": gated("b"), "make": sql("SELECT 'c' AS step INTO #t", "b", close_connection=False), "c": use}
    )
    site.fail("gate_c")
    site.open("c")
    site.run()
    assert site.done == "b c"


def test_a_step_that_a_failure_halted_runs(site):
    steps = {"a": gated("a", fail_package_on_error=True), "b": note("b"), "off": note("off", disabled=True)}
    site.write(steps, max_concurrent_steps=1)
    site.fail()
    site.open("a")
    site.run()
    assert site.done == "a b"


def test_the_failed_step_may_be_edited_and_a_kept_one_may_not(site):
    site.write({"a": note("a"), "b": gated("b", "a")})
    site.fail()
    site.write({"a": note("edited"), "b": note("b", "a")})
    site.fail("cannot resume. The step 'a' is no longer as it was")
    site.write({"a": note("a"), "b": note("b", "a")})
    site.run()
    assert site.done == "a b"


def test_after_a_killed_try_it_refuses(site, monkeypatch):
    site.write({"a": note("a"), "b": gated("b", "a")})
    site.fail()
    left = StateStore()
    monkeypatch.setattr(Engine, "run", lambda *_, **__: left.update(site.store))
    site.fail()
    site.store = left
    site.fail("cannot resume. The last try was killed")


def test_a_try_that_is_cleared_while_it_runs_leaves_nothing_to_resume_from(site, monkeypatch):
    site.write({"a": note("a"), "b": gated("b", "a")})
    run = Engine.run
    monkeypatch.setattr(Engine, "run", lambda *each, **more: (run(*each, **more), site.store.clear()))
    site.fail()
    assert not site.store


def test_scripts_that_overlapped_cannot_be_told_apart(site):
    wait = "import time\ndts.globals[{0!r}] = 1\nwhile not dts.globals[{1!r}]: time.sleep(0.01)\n"
    steps = {"a": script(wait.format("A", "B")), "b": script(wait.format("B", "A") + "1 / 0")}
    site.write(steps, globals={"A": 0, "B": 0})
    site.fail()
    site.fail("cannot resume. 'a' and 'b' ran at the same time")


def test_the_loads_of_an_earlier_try_are_announced(site):
    query(site.url, "CREATE TABLE copy (step varchar(20))")
    pump = {"source": "db", "source_table": "done", "destination": "db", "destination_table": "copy"}
    site.write({"a": note("a"), "copy": {"data_pump": pump, "after": "a"}, "b": gated("b", "copy")})
    site.fail()
    site.open("b")
    site.run()
    assert [event.extra for event in site.ti.outlet_events.values()] == [{"rows": 1}]


def test_another_word_for_the_setting_is_refused(site):
    site.set(one_task="resume")
    site.write({"a": note("a")})
    with pytest.raises(DtsError, match="true, false or resumable"):
        site.run()


def test_the_search_for_changes_grows_as_the_steps_do(site, monkeypatch):
    monkeypatch.setattr("airflow_provider_dts.workflow.engine.RETRY_SECONDS", 60)  # A pause reads every step.
    dumps, dump = Counter(), Step.model_dump
    monkeypatch.setattr(Step, "model_dump", lambda step, **how: dumps.update([size]) or dump(step, **how))
    for size in (10, 40):
        steps = {f"s{n}": script("dts.globals['N'] += 1", n and f"s{n - 1}") for n in range(size)}
        site.write(steps, globals={"N": 0})
        assert site.run()["globals"] == {"N": size}
    assert 0 < dumps[40] < 5 * dumps[10]

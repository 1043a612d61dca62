"""A stand-in for Airflow's scheduler and API, for playing many more sequences than the real one has time for.

Tasks are real processes that read the DAG file anew. It follows Airflow 3.4 in what packages depend on: XComs
belong to a try, clearing raises `max_tries` and discards the state store, and a signal comes at a heartbeat.
"""

import itertools
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Listener

from airflow.sdk.exceptions import ErrorType
from airflow.sdk.execution_time import comms

from tests.support.site import ENDED, Site

HEARTBEAT_SECONDS = 3

_REPORTS = ("SucceedTask", "TaskState", "RetryTask", "DeferTask")


@dataclass
class Try:
    number: int
    max_tries: int
    state: str | None = None
    pid: int | None = None
    duration: float | None = None
    awaited: tuple[str, str] | None = None
    """The run that it was deferred for."""
    xcoms: dict = field(default_factory=dict)

    def end(self, state):
        self.state, self.duration = state, time.monotonic()


@dataclass
class DagRun:
    dag_id: str
    run_id: str
    conf: dict
    state: str = "queued"
    tries: dict[str, Try] = field(default_factory=dict)
    stores: dict[str, dict] = field(default_factory=dict)


class SimulatedSite(Site):
    def start(self):
        self._mutex, self._jobs, self._numbers = threading.RLock(), queue.SimpleQueue(), itertools.count()
        self._shapes, self._files, self._runs = {}, {}, {}
        self._listener = Listener()
        with (self.home / "workers.log").open("wb") as log:
            self._processes["workers"] = subprocess.Popen(
                [sys.executable, "-m", "tests.support.simulated_worker", self._listener.address],
                env=self.environment,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        for loop in (self._accept, self._schedule):
            threading.Thread(target=loop, daemon=True).start()
        for file in self.dags_folder.glob("*/packages.py"):
            self._parse(file)

    def parse(self, dag_id):
        self._parse(self._files[dag_id])

    def api(self, method, path, json=None, params=None):
        with self._mutex:
            match method, path.split("/")[1:]:
                case "POST", [dag_id, "dagRuns"]:
                    return {"dag_run_id": self._create(dag_id, f"manual__{next(self._numbers)}", {}).run_id}
                case "GET", [dag_id, "dagRuns"]:
                    newest = [run for run in reversed(self._runs.values()) if run.dag_id == dag_id]
                    return {"dag_runs": [{"dag_run_id": run.run_id, "conf": run.conf} for run in newest]}
                case "POST", [dag_id, "clearTaskInstances"]:
                    run, names = self._runs[dag_id, json["dag_run_id"]], set(json["task_ids"])
                    names |= self._downstream(run, names) if json["include_downstream"] else set()
                    return {"task_instances": [{"task_id": name} for name in self._clear(run, names)]}
                case _, [dag_id, "dagRuns", run_id, *rest]:
                    return self._run_api(self._runs[dag_id, run_id], method, rest, json)

    def _run_api(self, run, method, path, body):
        match method, path:
            case "GET", []:
                return {"state": run.state}
            case "GET", ["taskInstances"]:
                return {
                    "task_instances": [
                        {"task_id": name, "state": each.state} for name, each in run.tries.items()
                    ]
                }
            case "GET", ["taskInstances", name]:
                return {"pid": run.tries[name].pid}
            case "PATCH", []:
                run.state = "failed"
                for each in (each for each in run.tries.values() if each.state not in ENDED):
                    each.end("failed" if each.state in ("running", "deferred") else "skipped")
            case "PATCH", ["taskInstances", name]:
                run.tries[name].end(body["new_state"])
                later = self._downstream(run, {name})
                self._clear(
                    run, {each for each in later if run.tries[each].state in ("failed", "upstream_failed")}
                )
        return None

    def _create(self, dag_id, run_id, conf):
        run = self._runs[dag_id, run_id] = DagRun(dag_id, run_id, conf)
        self._add_new_tasks(run)
        return run

    def _add_new_tasks(self, run):
        for name, (*_, retries) in self._shapes[run.dag_id].items():
            run.tries.setdefault(name, Try(1, retries))

    def _downstream(self, run, names):
        shape = self._shapes[run.dag_id]
        after = {name for name, (upstream, *_) in shape.items() if upstream & names}
        return after and (after | self._downstream(run, after)) & run.tries.keys()

    def _clear(self, run, names):
        for name in names:
            run.stores.pop(name, None)
            if run.tries[name].state in ("running", "restarting"):
                run.tries[name].state = "restarting"
            else:
                self._renew(run, name)
        if names and run.state in ENDED:
            run.state = "queued"
        return sorted(names)

    def _renew(self, run, name):
        done = run.tries[name].number - (run.tries[name].state is None)
        run.tries[name] = Try(done + 1, done + self._shapes[run.dag_id][name][2])

    def _schedule(self):
        while self._processes["workers"].poll() is None:
            time.sleep(0.2)
            with self._mutex:
                active = [run for run in self._runs.values() if run.state not in ENDED]
                for run in active:
                    if not any(each.state == "running" and each.dag_id == run.dag_id for each in active):
                        run.state = "running"
                    if run.state == "running":
                        self._advance(run)

    def _advance(self, run):
        self._add_new_tasks(run)
        for name, (upstream, rule, _) in self._shapes[run.dag_id].items():
            own, before = run.tries[name], {run.tries[each].state for each in upstream}
            if own.state == "deferred" and self._runs[own.awaited].state in ENDED:
                self._launch(run, name)
            elif own.state is None and rule == "all_success" and before & {"failed", "upstream_failed"}:
                own.end("upstream_failed")
            elif own.state is None and rule == "all_success" and "skipped" in before:
                own.end("skipped")
            elif own.state is None and before <= set(ENDED):
                self._launch(run, name)
        if all(each.state in ENDED for each in run.tries.values()):
            run.state = "failed" if run.tries["package"].state == "failed" else "success"

    def _launch(self, run, name):
        own = run.tries[name]
        own.state, own.pid, context = "running", None, {"should_retry": own.number <= own.max_tries}
        if own.awaited:
            event = ["trigger", {"dag_id": own.awaited[0], "run_ids": [own.awaited[1]]}]
            context |= {"next_method": "execute_complete", "next_kwargs": {"event": event}}
        ids = {"dag_id": run.dag_id, "run_id": run.run_id, "task_id": name}
        ids |= {"try_number": own.number, "max_tries": own.max_tries}
        job = {"file": str(self._files[run.dag_id]), "ti": ids, "conf": run.conf, "context": context}
        self._fork(job, lambda connection, pid: self._supervise(run, name, own, connection, pid))

    def _parse(self, file):
        parsed = queue.SimpleQueue()
        self._fork({"file": str(file)}, lambda connection, _: parsed.put(connection.recv()))
        shapes = parsed.get(timeout=300)
        with self._mutex:
            self._shapes |= shapes
            self._files |= dict.fromkeys(shapes, file)

    def _fork(self, job, serve):
        self._jobs.put((job, serve))
        os.write(self._processes["workers"].stdin.fileno(), b"\n")

    def _accept(self):
        while connection := self._listener.accept():
            (job, serve), pid = self._jobs.get(), connection.recv()
            connection.send(job)
            threading.Thread(target=serve, args=[connection, pid], daemon=True).start()

    def _supervise(self, run, name, own, connection, pid):
        own.pid, beat, has_reported = pid, time.monotonic(), False
        with suppress(EOFError, OSError), connection:
            while True:
                if connection.poll(0.2):
                    message = connection.recv()
                    with self._mutex:
                        if message.type in _REPORTS and own.state == "running":
                            self._conclude(run, name, message)
                        has_reported |= message.type in _REPORTS
                        answer = self._answer(run, name, own, message)
                    connection.send(answer)
                if time.monotonic() - beat > HEARTBEAT_SECONDS:
                    beat = time.monotonic()
                    if own.state != "running" and not has_reported:
                        os.kill(pid, signal.SIGTERM)
        with self._mutex:
            if own.state == "restarting" and own.pid == pid:
                self._renew(run, name)
            elif own.state == "running" and not has_reported:
                self._conclude(run, name, None)

    def _conclude(self, run, name, message):
        own = run.tries[name]
        match message:
            case comms.SucceedTask() | comms.TaskState():
                own.end(getattr(message.state, "value", message.state))
            case comms.DeferTask(trigger_kwargs=trigger):
                own.state, own.awaited = "deferred", (trigger["dag_id"], trigger["run_ids"][0])
            case _ if own.number <= own.max_tries:
                own.end("failed")
                run.tries[name] = Try(own.number + 1, own.max_tries)
            case _:
                own.end("failed")

    def _answer(self, run, name, own, message):
        def tries(run_id=None):
            found = self._runs.get((message.dag_id, run_id or message.run_id))
            return found.tries if found else {}

        store = run.stores.setdefault(name, {}) if run.tries[name] is own else {}
        match message:
            case comms.GetTaskStates(run_ids=[run_id]):
                states = {key: each.state for key, each in tries(run_id).items()}
                return comms.TaskStatesResult(task_states={run_id: states})
            case comms.GetTaskBreadcrumbs():
                ended = [
                    {"task_id": key, "state": each.state, "duration": each.duration}
                    for key, each in tries().items()
                    if each.duration
                ]
                return comms.TaskBreadcrumbsResult(breadcrumbs=ended)
            case comms.GetXComSequenceSlice(key=key):
                xcoms = tries()[message.task_id].xcoms
                return comms.XComSequenceSliceResult(root=[xcoms[key]] if key in xcoms else [])
            case comms.GetXCom(key=key):
                return comms.XComResult(key=key, value=tries()[message.task_id].xcoms.get(key))
            case comms.SetXCom():
                is_own = (message.dag_id, message.task_id) == (run.dag_id, name)
                (own if is_own else tries()[message.task_id]).xcoms[message.key] = message.value
            case comms.GetTaskStateStore(key=key) if key in store:
                return comms.TaskStateStoreResult(value=store[key])
            case comms.GetTaskStateStore():
                return comms.ErrorResponse(error=ErrorType.TASK_STORE_NOT_FOUND)
            case comms.SetTaskStateStore():
                store[message.key] = message.value
            case comms.DeleteTaskStateStore():
                store.pop(message.key, None)
            case comms.GetDRCount(run_ids=[run_id]):
                return comms.DRCount(count=int((message.dag_id, run_id) in self._runs))
            case comms.GetDagRunState():
                return comms.DagRunStateResult(state=self._runs[message.dag_id, message.run_id].state)
            case comms.GetDag():
                return comms.DagResult.model_construct(is_paused=False, tags=["dts"])
            case comms.TriggerDagRun() if tries():
                return comms.ErrorResponse(error=ErrorType.DAGRUN_ALREADY_EXISTS)
            case comms.TriggerDagRun():
                self._create(message.dag_id, message.run_id, message.conf)
            case comms.ValidateInletsAndOutlets():
                return comms.InactiveAssetsResult()
        return None

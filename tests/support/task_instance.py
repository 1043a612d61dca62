"""What an operator needs of Airflow, without a scheduler."""

import itertools
import json
from collections import defaultdict
from types import SimpleNamespace


class StateStore(dict):
    def set(self, key, value):
        self[key] = json.loads(json.dumps(value))

    def delete(self, key):
        self.pop(key, None)


class TaskInstance:
    """Stands in for Airflow's API server: XComs and task states, passed through JSON."""

    dag_id, run_id, start_date, max_tries, map_index = "nightly", "manual__1", None, 0, -1

    def __init__(self, dag):
        self.xcoms, self.states, self.task_id, self._dag = {}, dict.fromkeys(dag.task_ids), None, dag
        self._durations, self._clock, self.pulls = {}, itertools.count(1), 0

    def execute(self, task_id, params=(), store=None):
        self.task_id, self.states[task_id] = task_id, "running"
        self._durations[task_id] = next(self._clock)
        self.xcoms = {key: value for key, value in self.xcoms.items() if key[0] != task_id}
        run = SimpleNamespace(conf={})
        self.outlet_events = defaultdict(SimpleNamespace)
        context = {"ti": self, "params": dict(params), "dag_run": run, "outlet_events": self.outlet_events}
        context["task_state_store"] = StateStore() if store is None else store
        self.operator = self._dag.get_task(task_id)
        return self.operator.execute(context)

    def xcom_push(self, key, value):
        self.xcoms[self.task_id, key] = json.dumps(value)

    def xcom_pull(self, task_ids, key):
        self.pulls += 1
        return json.loads(self.xcoms.get((task_ids, key), "null"))

    def get_task_states(self, dag_id, run_ids, task_ids=None):
        return {self.run_id: dict(self.states)}

    def get_task_breadcrumbs(self, dag_id, run_id):
        return [
            {"task_id": task_id, "state": state, "duration": self._durations.get(task_id, 0)}
            for task_id, state in self.states.items()
            if state not in (None, "running")
        ]

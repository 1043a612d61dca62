"""Follows a task's steps, for its log and for the Package tab."""

from __future__ import annotations

import itertools
import json
import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import UTC, datetime

from airflow.sdk import Context

from airflow_provider_dts.dag_run.polling import polling
from airflow_provider_dts.dag_run.progress import PROGRESS_KEY, Progress, StepProgress
from airflow_provider_dts.runtime.context import StepContext, current_step
from airflow_provider_dts.runtime.globals import MASK, Blank, ScriptValue, without_subtype
from airflow_provider_dts.runtime.outcome import Outcome
from airflow_provider_dts.runtime.state import RunState
from airflow_provider_dts.sqltext.showing import fit_for_log
from airflow_provider_dts.workflow.loops import combined
from airflow_provider_dts.workflow.report import Report, shown_value
from airflow_provider_dts.workflow.watcher import Watcher

MAX_GLOBALS = 200
MAX_VALUE_LENGTH = 300

_SECONDS_BETWEEN_PUSHES = 2

_log = logging.getLogger(__name__)


class Monitor(Watcher):
    def __init__(self, run: RunState, context: Context) -> None:
        super().__init__()
        self._run = run
        self._ti = context["ti"]
        self._running: dict[str, StepProgress] = {}
        self._first_globals = self._globals()
        self._globals_after: dict[str, dict[str, object]] = {}
        self._last_pass: dict[str, Outcome] = {}
        self._all_passes: dict[str, Outcome] = {}
        self._step_of_child: dict[int, str] = {}
        self._stale = False
        self.sql: dict[str, str] = {}
        """By step, what it last ran."""
        self.earlier_loads: Counter[str] = Counter()
        """By asset, the rows of the tries that this one goes on from."""

    def step_of(self, context: StepContext) -> str:
        """Return the name of this package's step: the given one, or the one that led to a child's."""
        return context.name if context.run is self._run else self._step_of_child[id(context.run)]

    def started(self, context: StepContext) -> None:
        super().started(context)
        if context.run is self._run:
            self._running[context.name] = StepProgress(
                name=context.name, started=datetime.now(UTC), rows_so_far=self._rows_before(context)
            )
            self._stale = True
        else:  # A child's engine runs in the thread of its parent's step.
            self._step_of_child[id(context.run)] = self.step_of(current_step.get())
        self._log_sql(context)

    def progressed(self, context: StepContext, rows: int) -> None:
        super().progressed(context, rows)
        if context.run is self._run:
            self._running[context.name].rows_so_far = self._rows_before(context) + rows
            self._stale = True

    def postponed(self, context: StepContext) -> None:
        super().postponed(context)
        if context.run is self._run:
            del self._running[context.name]
            self._stale = True

    def finished(self, context: StepContext, outcome: Outcome) -> None:
        if outcome.result != "not_run" and context.step.workflow_script:  # It may have changed the SQL.
            self._log_sql(context)
        super().finished(context, outcome)
        if context.run is self._run:
            self.show_ended(context.name, outcome)

    def show_ended(self, step: str, outcome: Outcome) -> None:
        self._all_passes[step] = combined(self._all_passes.get(step), outcome)
        self._last_pass[step] = outcome
        self._globals_after.pop(step, None)
        self._globals_after[step] = self._globals()
        self._running.pop(step, None)
        self._stale = True

    def resuming(self) -> AbstractContextManager[None]:
        """Surround the task's work. Only the monitor of a resumable package has anything to do."""
        return nullcontext()

    def live(self) -> AbstractContextManager[None]:
        """Push during the block, from another thread, so that no step waits for Airflow."""
        return polling(_SECONDS_BETWEEN_PUSHES, self._push_if_stale)

    def _push_if_stale(self) -> None:
        if self._stale:
            self._stale = False
            with _only_warning():
                self._ti.xcom_push(key=PROGRESS_KEY, value=self._as_text(None))

    def final_progress(self, report: Report | None) -> str | None:
        """Return what the tab shows of a task that has ended. It goes into the task's record."""
        with _only_warning():
            return self._as_text(report)
        return None

    def _as_text(self, report: Report | None) -> str:
        """Return the progress as text, since XCom would alter some keys and refuse some characters."""
        return json.dumps(self._progress(report).model_dump(mode="json", exclude_defaults=True))

    def _progress(self, report: Report | None) -> Progress:
        running, before = dict(self._running), self._first_globals
        first = {name: self._text(name, value) for name, value in before.items()}
        steps = []
        for step, after in dict(self._globals_after).items():
            changed: dict[str, str | None] = dict.fromkeys(before.keys() - after.keys())
            for name, value in after.items():
                if name not in before or value is not before[name]:
                    changed[name] = self._text(name, value)
            outcome = None if step in running else self._outcome(step).model_copy(update={"records": ()})
            entry = running.pop(step, StepProgress(name=step))
            steps.append(entry.model_copy(update={"outcome": outcome, "changed": changed}))
            before = after
        return Progress(
            globals=first,
            steps=[*steps, *running.values()],
            error=report.first_error if report else None,
        )

    def _outcome(self, step: str) -> Outcome:
        """Return a step's outcome over its passes so far. The engine adds them up only at its end."""
        outcome = self._run.outcomes.get(step)
        return self._all_passes[step] if outcome is None or outcome is self._last_pass[step] else outcome

    def _rows_before(self, context: StepContext) -> int:
        """Return the rows that a running step's earlier passes and tries have written."""
        earlier = self._all_passes.get(context.name)
        return context.counts.written_before + (earlier.rows_written if earlier else 0)

    def _globals(self) -> dict[str, object]:
        """Return the globals uncopied, as a loop may end thousands of steps between two pushes."""
        return dict(itertools.islice(self._run.globals.held().items(), MAX_GLOBALS))

    def _text(self, name: str, value: object) -> str:
        variables, value = self._run.globals, without_subtype(value)
        if isinstance(value, Blank):
            return f"<{value.value}>"
        if isinstance(value, ScriptValue | list | tuple | dict):  # Later steps may be changing it in place.
            return f"<{type(getattr(value, 'variant', value)).__name__.lower()}>"
        if variables.is_secret(name) or variables.holds_secret(value):
            return MASK
        shown = shown_value(value, variables)
        text = shown if isinstance(shown, str) else json.dumps(shown)
        return text if len(text) <= MAX_VALUE_LENGTH else f"{text[:MAX_VALUE_LENGTH]}…"

    def _log_sql(self, context: StepContext) -> None:
        name = context.name if context.run is self._run else f"{context.run.declared.name}: {context.name}"
        if (sql := _shown_sql(context)) and sql != self.sql.get(name):
            self.sql[name] = sql
            context.log(f"SQL:\n{sql}")


@contextmanager
def _only_warning() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # A load must not fail for want of a picture.
        _log.warning("The Package tab could not be updated: %s", type(error).__name__)


def _shown_sql(context: StepContext) -> str:
    """Return a step's SQL as earlier steps have left it. Parameters stay markers."""
    uses = [use for task in context.step.tasks for use in task.connection_uses() if use.sql]
    return "\n\n".join(
        f"-- On {use.connection}\n{fit_for_log(context.run.globals.masked(str(use.sql)))}" for use in uses
    )

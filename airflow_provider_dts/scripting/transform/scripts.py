"""Gives a pump its scripts. Each language is imported only for a task that uses it."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

import pyarrow as pa

from airflow_provider_dts.errors import notes_of
from airflow_provider_dts.model.tasks.row_task import RowTask
from airflow_provider_dts.model.transformations import ScriptTransformation
from airflow_provider_dts.pump.stages.current_row import CurrentRow
from airflow_provider_dts.pump.stages.row_step import RowStep, ScriptColumns
from airflow_provider_dts.runtime.context import StepContext
from airflow_provider_dts.scripting.languages import language_of
from airflow_provider_dts.scripting.languages.base import PumpContext
from airflow_provider_dts.scripting.transform.lookup_sessions import LookupSessions


class Scripts:
    def __init__(
        self, task: RowTask, context: StepContext, sessions: LookupSessions, cleanup: ExitStack
    ) -> None:
        self._task, self._context, self._sessions, self._cleanup = task, context, sessions, cleanup
        self._has_failed = False
        self._shared: PumpContext | None = None

    def start(self, script: ScriptTransformation, row: CurrentRow, columns: ScriptColumns) -> RowStep:
        step = language_of(script).start_rows(script, columns, self._pump_context(row))
        step.on_error = partial(self._keep_first_error, script)
        return step

    def start_batches(
        self, script: ScriptTransformation, row: CurrentRow
    ) -> Callable[[pa.RecordBatch], object]:
        return language_of(script).start_batches(script, self._pump_context(row))

    def _keep_first_error(self, script: ScriptTransformation, error: Exception) -> None:
        """Have the step's error, if it fails, show where a script first failed."""
        if self._has_failed:
            return
        from airflow_provider_dts.scripting.call_stacks import call_stack

        self._has_failed = True
        if stack := call_stack(error, script.code):
            note = "\n".join(["The script's first error was at:", stack, *notes_of(error)])
            self._cleanup.push(lambda _, failure, __: failure.add_note(note) if failure else None)

    def _pump_context(self, row: CurrentRow) -> PumpContext:
        from airflow_provider_dts.scripting.transform.lookups import PumpLookups

        if not self._shared:  # A task's scripts share its lookups, and their caches.
            lookups = PumpLookups(self._task, self._context, self._sessions, row)
            self._shared = PumpContext(self._context, row, lookups, self._cleanup)
        return self._shared

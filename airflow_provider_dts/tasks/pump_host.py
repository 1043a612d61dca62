"""Ties a pump to its step: its scripts, its stop signal, its rejected rows and its resume point."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

import pyarrow as pa

from airflow_provider_dts.locales import locale_of
from airflow_provider_dts.model.tasks.row_task import RowTask
from airflow_provider_dts.model.transformations import ScriptTransformation, WriteFile
from airflow_provider_dts.pump.exception_file import ExceptionFiles
from airflow_provider_dts.pump.host import PumpHost
from airflow_provider_dts.pump.rejects import rejects_batch
from airflow_provider_dts.pump.rows import Reject
from airflow_provider_dts.runtime.context import StepContext
from airflow_provider_dts.runtime.rejects import without_secrets
from airflow_provider_dts.scripting.transform.lookup_sessions import LookupSessions
from airflow_provider_dts.scripting.transform.scripts import Scripts
from airflow_provider_dts.stores.base import Source
from airflow_provider_dts.stores.files.folders import remembering_names
from airflow_provider_dts.tasks.resuming import Resumption


class StepHost(PumpHost):
    def __init__(
        self,
        task: RowTask,
        context: StepContext,
        source: Source,
        lookups: LookupSessions,
        resumption: Resumption,
        cleanup: ExitStack,
    ) -> None:
        self._task, self._context, self._source = task, context, source
        self._lookups, self._resumption = lookups, resumption
        self._exception_files: ExceptionFiles | None = None
        cleanup.enter_context(remembering_names(is_on=not any(map(_makes_files, task.transformations))))
        self.scripts = Scripts(task, context, lookups, cleanup)
        self.ansi, self.locale = context.run.encoding, context.run.settings.locale
        self._decimal_mark = locale_of(self.locale).decimal if self.locale else "."
        self.writes_each_row = lookups.see_loaded_rows
        self.columns: list[str] = []

    def locate(self, path: str) -> Path:
        return self._context.locate(path)

    def check(self) -> None:
        self._context.signal.check()

    def start(self, columns: Sequence[str]) -> int:
        self.columns = list(columns)
        self._resumption.find_start()
        if (settings := self._task.exception_file) and settings.path:
            title = f"Package {self._context.run.declared.name}, step {self._context.name}"
            self._exception_files = ExceptionFiles(
                settings, self.locate(settings.path), self.ansi, title, self._decimal_mark
            )
        return self._resumption.skipped_rows

    def watch(
        self, batches: Iterable[pa.RecordBatch], reading: Callable[[int], str]
    ) -> Iterable[pa.RecordBatch]:
        return self._resumption.watch(batches, reading)

    def progress(self, rows: int) -> None:
        self.check()
        self._context.on_progress(rows)

    def keep_rejects(self, rejects: Sequence[Reject]) -> None:
        context = self._context
        masked = without_secrets(rejects, context.run.globals.secrets)
        context.rejects_place = context.keep_rejects(
            context, rejects_batch(masked, self.columns, self._decimal_mark)
        )
        if self._exception_files:
            self._exception_files.add(masked)

    def around_transaction(self) -> AbstractContextManager[None]:
        return self._lookups.transaction()

    def before_commit(self, source_rows: int) -> None:
        self._source.check()
        self._lookups.check_transactions()
        self._context.signal.confirm()
        self._resumption.record(source_rows)

    def after_commit(self) -> None:
        self._resumption.committed()


def _makes_files(transformation: object) -> bool:
    """Say whether it may make files that `changing` does not hear of."""
    if isinstance(transformation, ScriptTransformation):
        return transformation.language.lower() == "python"
    return isinstance(transformation, WriteFile)

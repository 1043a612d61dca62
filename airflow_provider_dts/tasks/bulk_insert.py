"""A data pump from a text file, which is read on the worker."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from airflow_provider_dts.code_pages import resolve_encoding
from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.model.tasks.base import Mistake
from airflow_provider_dts.model.tasks.bulk_insert import BulkInsert
from airflow_provider_dts.model.tasks.data_pump import DataPump
from airflow_provider_dts.runtime.context import StepContext
from airflow_provider_dts.runtime.files import read_text
from airflow_provider_dts.stores.base import Table
from airflow_provider_dts.tasks import data_pump

if TYPE_CHECKING:
    from airflow_provider_dts.stores.files.text.bulk import BulkFile
    from airflow_provider_dts.stores.files.text.format_file import FormatFile

_CODE_PAGES = {"ACP": "ansi", "OEM": "oem", "RAW": "ansi", "1200": "unicode", "28591": "latin-1"}


def run(task: BulkInsert, context: StepContext) -> None:
    with context.connect(task.connection) as (destination,):
        table = destination.describe(task.table)
    pump, file = as_pump(task, table, context.locate, context.run.encoding)
    with closing(file):
        data_pump.run(pump, context, source=file)


def as_pump(
    task: BulkInsert, table: Table, locate: Callable[[str], Path], ansi: str
) -> tuple[DataPump, BulkFile]:
    """Return the pump that does the task's work, and the source that it reads."""
    from airflow_provider_dts.stores.files.text.bulk import BulkFile

    fields, is_wide = _layout(task, table, locate, ansi)
    names = [f"Field {number}" for number in range(1, len(fields) + 1)]
    skipped = max(task.first_row - 1, 0)
    pump = DataPump(
        source=task.connection,
        source_table=task.file,
        destination=task.connection,
        destination_table=task.table,
        columns=_pairs(task, table, [field.column for field in fields], names),
        last_row=task.last_row and task.last_row - skipped,
        commit_size=task.batch_size,
        **task.model_dump(
            include={"max_errors", "check_constraints", "keep_identity", "keep_nulls", "table_lock"}
        ),
    )
    encoding = "unicode" if is_wide else _encoding(task)
    return pump, BulkFile(locate(task.file), fields, names, skipped, encoding, ansi, task.footer_rows)


def refusals(task: BulkInsert) -> Iterator[Mistake]:
    if task.file_type in ("native", "widenative"):
        message = f"The file type `{task.file_type}` is not supported. Export the data with bcp -c or -w."
        yield Mistake(("file_type",), message)
    if 0 < task.last_row < task.first_row:
        yield Mistake(("last_row",), "`last_row` comes before `first_row`. Raise it, or give 0 for no limit.")
    for key in ("field_terminator", "row_terminator"):
        if not task.format_file and not getattr(task, key):
            yield Mistake((key,), f"`{key}` is empty. Set it, or give a `format_file`.")
    try:
        resolve_encoding(_encoding(task), "cp1252")
    except DtsError:
        message = (
            f"The code page {task.code_page!r} is not supported. Use ACP, OEM, RAW or a number such as 1252."
        )
        yield Mistake(("code_page",), message)


def _encoding(task: BulkInsert) -> str:
    name = task.code_page.strip().upper() or "OEM"
    return _CODE_PAGES.get(name, f"cp{name}")


def _layout(task: BulkInsert, table: Table, locate: Callable[[str], Path], ansi: str) -> FormatFile:
    from airflow_provider_dts.stores.files.text.format_file import (
        BulkField,
        FormatFile,
        narrowed,
        parse_format_file,
        unescape,
    )

    if task.format_file:
        path = locate(task.format_file)
        return parse_format_file(read_text(path, ansi), path)
    is_wide = task.file_type == "widechar"
    terminators = [*[task.field_terminator] * (len(table.columns) - 1), task.row_terminator]
    terminators = [narrowed(each) if is_wide else each for each in map(unescape, terminators)]
    return FormatFile([BulkField(each, 0, number) for number, each in enumerate(terminators, 1)], is_wide)


def _pairs(task: BulkInsert, table: Table, numbers: list[int], names: list[str]) -> dict[str, str]:
    """Pair columns with fields. Those of identity and computed columns are in the file, but left out."""
    loaded = [number for number in numbers if number]
    if max(loaded) > len(table.columns) or len(set(loaded)) < len(loaded):
        raise DtsError(
            f"{task.format_file} must give each field a different column of {task.table}, "
            f"from 1 to {len(table.columns)}, or 0 to leave it out."
        )
    fed = [(table.columns[number - 1], name) for number, name in zip(numbers, names, strict=True) if number]
    return {
        column.name: name
        for column, name in fed
        if not column.computed and (task.keep_identity or not column.identity)
    }

"""A data file of BULK INSERT's: no header, no qualifiers, and each field with a terminator or a length."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Generator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_dts.code_pages import is_double_byte
from airflow_provider_dts.model.connection import TextFormat
from airflow_provider_dts.stores.base import Column, Table
from airflow_provider_dts.stores.endpoint import Endpoint
from airflow_provider_dts.stores.files.reading import Reading
from airflow_provider_dts.stores.files.text.decoding import DecodedText
from airflow_provider_dts.stores.files.text.format_file import BulkField
from airflow_provider_dts.stores.files.text.rows import FileLayout, Lines, RowReader, split_lines
from airflow_provider_dts.stores.files.text.schema_ini import Schema
from airflow_provider_dts.stores.files.text.store import TextStore


class BulkFile(TextStore):
    """Read by the fast readers, unless its fields end in different ways."""

    def __init__(
        self,
        path: Path,
        fields: Sequence[BulkField],
        names: list[str],
        skip_rows: int,
        encoding: str,
        ansi: str,
        footer: int | None,
    ) -> None:
        *leading, last = self._fields = fields
        between = {field.terminator for field in leading}
        layout = TextFormat(
            row_delimiter=last.terminator,
            qualifier="",
            skip_rows=skip_rows,
            encoding=encoding,
            column_names=names,
        )
        self._is_fixed = between <= {""} and last.length > 0 and bool(leading or not last.terminator)
        if self._is_fixed:
            layout.widths = [field.length for field in fields]
        elif len(between) == 1 and "" not in between and last.terminator not in leading[0].terminator:
            layout.delimiter = leading[0].terminator
        super().__init__(
            Endpoint(f"text:///{path}", header=False, text=layout, ansi=ansi, footer_rows=footer, exact=True)
        )

    def schema(self, path: Path, reading: Reading) -> Schema:
        return Schema(self._layout)

    def row_reader(
        self, text: DecodedText, layout: FileLayout, expected: Collection[str], passed_over: Counter[str]
    ) -> RowReader:
        if layout.text.delimiter or self._is_fixed:
            return super().row_reader(text, layout, expected, passed_over)
        return _FieldReader(text, layout.text, self._fields, passed_over)

    def scan(self, table: Table, columns: Sequence[Column], reading: Reading) -> Generator[pa.RecordBatch]:
        """Yield the rows, with empty text for the one NUL character that bcp writes for it."""
        for batch in super().scan(table, columns, reading):
            arrays = [
                pc.if_else(is_nul, "", values) if (is_nul := pc.equal(values, "\0")).true_count else values
                for values in batch.columns
            ]
            yield pa.record_batch(arrays, schema=batch.schema)


class _FieldReader(RowReader):
    def __init__(
        self, text: DecodedText, layout: TextFormat, fields: Sequence[BulkField], passed_over: Counter[str]
    ) -> None:
        super().__init__(text, passed_over)
        self.names, self._fields = layout.column_names, fields
        self._lines = Lines(text, layout.row_delimiter)
        # Where one terminator ends both fields and rows, each field is a "line".
        self._lines_per_row = sum(field.terminator == layout.row_delimiter for field in fields)
        skipped = self._lines.skip(layout.skip_rows * self._lines_per_row)
        passed_over["title"] += skipped // self._lines_per_row

    def parse(self) -> tuple[int, list[pa.Array]]:
        size, step = self._lines.whole_rows(), self._lines_per_row
        while not self.text.at_end and self.text.pending.count(self._lines.end, 0, size) % step:
            previous = self.text.pending.rfind(self._lines.end, 0, size - len(self._lines.end))
            size = previous + len(self._lines.end) if previous >= 0 else 0
        lines = split_lines(self.text.pending[:size], self._lines.end).to_pylist()
        rows: list[list[str | None]] = []
        for start in range(0, len(lines), step):
            line = self._fields[-1].terminator.join(lines[start : start + step])
            try:
                if line or len(self._fields) == 1:
                    rows.append([*self._cut(line), None])
                else:
                    self.passed_over["empty"] += 1
            except ValueError as error:
                rows.append([*[None] * len(self.names), self.row_error(start, str(error), line)])
        columns = list(zip(*rows, strict=True)) or [()]
        return size, [pa.array(column, pa.string()) for column in columns]

    def _cut(self, rest: str) -> list[str | None]:
        *leading, _ = self._fields
        values = []
        for number, field in enumerate(leading, 1):
            if field.terminator:
                value, found, rest = rest.partition(field.terminator)
                if not found:
                    raise ValueError(f"Field {number} has no {field.terminator!r} after it")
            else:
                value = self._leading(rest, field.length, number)
                value, rest = value.rstrip(" "), rest[len(value) :]
            values.append(value or None)
        if leading and leading[-1].terminator and leading[-1].terminator in rest:
            raise ValueError(f"It has more than {len(self._fields)} fields")
        return [*values, rest or None]

    def _leading(self, text: str, length: int, number: int) -> str:
        if not text.isascii() and is_double_byte(encoding := self.text.encoding):
            value = text.encode(encoding)[:length].decode(encoding, "ignore")
            size = len(value.encode(encoding))
        else:
            size = len(value := text[:length])
        if size < length:
            raise ValueError(f"Field {number} is not {length} wide")
        return value

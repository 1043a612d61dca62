"""Writes rejected rows as DTS did: errors and rows in one file, or in PATH, PATH.Source and PATH.Dest."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path

from airflow_provider_dts.code_pages import resolve_encoding
from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.model.tasks.row_task import ExceptionFile
from airflow_provider_dts.pump.rejects import as_text
from airflow_provider_dts.pump.rows import Reject


class ExceptionFiles:
    def __init__(self, settings: ExceptionFile, path: Path, ansi: str, title: str, decimal_mark: str) -> None:
        """Open the files at once, so that a wrong path stops the pump before it loads anything."""
        self._settings, self._encoding = settings, resolve_encoding(settings.encoding, ansi)
        self._decimal_mark = decimal_mark
        self._single = not (settings.errors or settings.source_rows or settings.destination_rows)
        self._errors = path if settings.errors or (self._single and settings.single_file) else None
        self._sources = Path(f"{path}.Source") if settings.source_rows else None
        self._destinations = Path(f"{path}.Dest") if settings.destination_rows else None
        started = f"{title}, started {datetime.now():%Y-%m-%d %H:%M:%S}"
        for file, lines in ((self._errors, [started]), (self._sources, []), (self._destinations, [])):
            self._write(file, lines, afresh=settings.overwrite)

    def add(self, rejects: Sequence[Reject]) -> None:
        rejects = [reject for reject in rejects if reject.in_exception_file]
        errors = []
        for reject in rejects:
            errors.append(" ".join(str(reject).splitlines()))
            if self._single and reject.source:
                errors.append(self._line(reject.source))
        self._write(self._errors, errors)
        self._write(self._sources, (self._line(reject.source) for reject in rejects if reject.source))
        refused = (reject.destination for reject in rejects if reject.destination)
        self._write(self._destinations, map(self._line, refused))

    def _line(self, values: Iterable[object]) -> str:
        quote = self._settings.qualifier
        return self._settings.delimiter.join(
            quote + value.replace(quote, quote * 2) + quote
            if isinstance(value, str)
            else as_text(value, self._decimal_mark) or ""
            for value in values
        )

    def _write(self, path: Path | None, lines: Iterable[str], *, afresh: bool = False) -> None:
        if path is None:
            return
        try:
            with path.open("wb" if afresh else "ab") as file:
                mark = "\ufeff" if self._encoding.startswith("utf-16") and not file.tell() else ""
                text = mark + "".join(line + self._settings.row_delimiter for line in lines)
                file.write(text.encode(self._encoding, "backslashreplace"))
        except OSError as error:
            raise DtsError(
                f"Cannot write the exception file {path}: {error.strerror}. Check the path and the path maps."
            ) from None

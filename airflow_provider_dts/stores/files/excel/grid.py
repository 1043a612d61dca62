"""An area of a sheet as rows of cells, with the names that Jet gives its columns."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineSheet, CellError

from airflow_provider_dts.stores.files.excel.areas import Area

_EXACT_INTEGERS = 2**53


class Grid:
    def __init__(self, sheet: CalamineSheet, area: Area, header: bool) -> None:
        self._sheet, self._area = sheet, area
        (_, self._left), (_, right) = sheet.start or (0, 0), sheet.end or (0, -1)
        self.span = range(self._left, right + 1) if area.columns == Area("").columns else area.columns
        """The sheet's columns that the table has."""
        first = next(self.filled_rows(), None)
        self.is_empty = first is None
        self.top = first[0] if first else area.rows.start
        self.names = _names(first[1] if first and header else [None] * len(self.span))

    def next_row(self) -> int:
        """Return the row after the last one that has a value."""
        return max((number + 1 for number, _ in self.filled_rows()), default=self.top)

    def filled_rows(self) -> Iterator[tuple[int, list[object]]]:
        if self._sheet.start is None:
            return
        width = len(self.span)
        before: list[object] = [None] * min(max(self._left - self.span.start, 0), width)
        wanted = slice(max(self.span.start - self._left, 0), max(self.span.stop - self._left, 0))
        # Calamine starts at the sheet's first row, but at its first column that has a value.
        rows = enumerate(self._sheet.iter_rows(preserve_errors=True, empty_as_none=True))
        is_every_column = self.span == range(self._left, self._left + self._sheet.width)
        for number, whole in islice(rows, self._area.rows.start, self._area.rows.stop):
            row: list[Any] = whole if is_every_column else [*before, *whole[wanted]]
            if row and (row[0] is not None or row.count(None) < len(row)):
                yield number, row if len(row) == width else row + [None] * (width - len(row))


def _names(header: Sequence[object]) -> list[str]:
    """Name columns as Jet does: F3 for a blank, # for a full stop, and a number after a repeat."""
    names: dict[str, str] = {}
    for position, cell in enumerate(header, 1):
        name = base = (cell_text(cell) or "").strip().replace(".", "#") or f"F{position}"
        repeat = 0
        while name.casefold() in names:
            repeat += 1
            name = f"{base}{repeat}"
        names[name.casefold()] = name
    return list(names.values())


def cell_value(cell: object) -> object:
    if type(cell) is float and cell.is_integer() and abs(cell) <= _EXACT_INTEGERS:
        return int(cell)
    return datetime.combine(cell, time()) if type(cell) is date else cell


def are_whole(numbers: pa.Array) -> bool:
    """Say whether `cell_value` would make an integer of each of these floats."""
    is_whole = pc.and_(pc.equal(pc.trunc(numbers), numbers), pc.less_equal(pc.abs(numbers), _EXACT_INTEGERS))
    return not is_whole.false_count


def cell_text(cell: object) -> str | None:
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, timedelta):
        hours, rest = divmod(abs(cell), timedelta(hours=1))
        return f"{'-' if cell.days < 0 else ''}{hours}:{str(rest).partition(':')[2]}"
    return str(cell_value(cell))

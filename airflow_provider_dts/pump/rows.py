"""Rows on their way to the destination, and those that fell out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pyarrow as pa

from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.stores.arrow_text import MAX_SHOWN_CHARACTERS, show
from airflow_provider_dts.stores.dates import odd_text

_COLUMNS_SHOWN = 12


class Reject(NamedTuple):
    number: int
    """Of the source row, from 1. It is 0 for a row that a script wrote before or after the source's."""
    reason: str
    source: Sequence[object]
    destination: Sequence[object] | None = None
    """The converted row, if it got as far as the destination."""
    in_exception_file: bool = True

    def __str__(self) -> str:
        row = f"Row {self.number:,}" if self.number else "A row that a script added"
        return f"{row}{',' if self.reason.startswith('column ') else ':'} {self.reason}"


@dataclass(frozen=True)
class Rows:
    """What the transformations made of some source rows."""

    values: pa.RecordBatch
    """Destination rows in source order: some of the table's columns, each in its `Column.type`."""
    numbers: pa.Array
    """The number of each one's source row."""
    source: pa.RecordBatch
    first_number: int
    """The number of the first row in `source`."""
    kinds: pa.Array | None = None
    """For a Data Driven Query, each row's query: "insert", "update", "delete" or "user"."""
    read: int = 0
    """A source row counts again each time that a script repeats it."""
    skipped: int = 0
    rejects: Sequence[Reject] = ()
    cuts: int = 0

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def nbytes(self) -> int:
        """Estimate the memory that they hold. A copied column shares its source's."""
        return int(max(self.values.nbytes, self.source.nbytes) + self.numbers.nbytes)

    def part(self, start: int, stop: int) -> Rows:
        """Return some of the destination rows, with none of the counts."""
        kinds = None if self.kinds is None else self.kinds[start:stop]
        return Rows(self.values[start:stop], self.numbers[start:stop], self.source, self.first_number, kinds)

    def only(self, mask: pa.Array) -> Rows:
        kinds = None if self.kinds is None else self.kinds.filter(mask)
        return replace(self, values=self.values.filter(mask), numbers=self.numbers.filter(mask), kinds=kinds)

    def about(self, index: int, message: str) -> str:
        """Return a message that starts by naming a destination row's source row."""
        return str(Reject(self.numbers[index].as_py(), message, ()))

    def reject(self, index: int, reason: str) -> Reject:
        return self.refused([(index, reason)])[0]

    def refused(self, refusals: Sequence[tuple[int, str]]) -> list[Reject]:
        """Return a reject for each destination row's index and reason. The row's values join the reason."""
        if not refusals:
            return []
        indices = [index for index, _ in refusals]
        numbers = self.numbers.take(pa.array(indices, pa.int64())).to_pylist()
        columns = _columns_at(self.values, indices)
        reasons = _with_values([reason for _, reason in refusals], self.values.schema.names, columns)
        read = iter(rows_at(self.source, [number - self.first_number for number in numbers if number]))
        sources = [next(read) if number else () for number in numbers]
        return list(map(Reject, numbers, reasons, sources, _as_rows(columns, len(indices))))


@dataclass
class Counts:
    """Once a pump has ended, `read` is the sum of `written`, `skipped` and `rejected`."""

    read: int = 0
    written: int = 0
    """Committed."""
    skipped: int = 0
    """Left out by a script or a dispatch, or undone because the pump failed."""
    rejected: int = 0
    cuts: int = 0
    """Values that `allow_truncation` let through with a part missing."""
    pending: int = 0
    """Written, and not yet committed."""
    in_doubt: int = 0
    """In a commit that was asked for, and gave no clear answer. They count as skipped."""


class AbortError(DtsError):
    """The pump stops at a row, and its open transaction is still sound."""

    def __init__(self, message: str, number: int) -> None:
        super().__init__(message)
        self.number = number


def row_at(batch: pa.RecordBatch, index: int) -> list[object]:
    return [_python_value(column[index]) for column in batch.columns]


def rows_at(batch: pa.RecordBatch, indices: Sequence[int]) -> Sequence[Sequence[object]]:
    """Return many rows, in less time than `row_at` takes for each."""
    return _as_rows(_columns_at(batch, indices), len(indices)) if indices else []


def _columns_at(batch: pa.RecordBatch, indices: Sequence[int]) -> list[list[object]]:
    wanted = pa.array(indices, pa.int64())
    try:
        return [python_values(column.take(wanted)) for column in batch.columns]
    except pa.ArrowNotImplementedError:  # Arrow cannot take from a view.
        return [[_python_value(column[index]) for index in indices] for column in batch.columns]


def _as_rows(columns: Sequence[Sequence[object]], count: int) -> Sequence[Sequence[object]]:
    return list(zip(*columns, strict=True)) if columns else [()] * count


def _with_values(reasons: list[str], names: Sequence[str], columns: Sequence[Sequence[object]]) -> list[str]:
    """Add each row's values to its reason, named columns first, as a server may name only a constraint."""

    def most_telling(reason: str, row: Sequence[str]) -> list[str]:
        said = reason.casefold()
        places = sorted(range(len(names)), key=lambda place: names[place].casefold() not in said)
        return [*(row[place] for place in places[:_COLUMNS_SHOWN]), "..."]

    if not names:
        return reasons
    shown = (map(f"{name} = ".__add__, _shown(values)) for name, values in zip(names, columns, strict=True))
    rows: Iterable[Sequence[str]] = zip(*shown, strict=True)
    if len(names) > _COLUMNS_SHOWN:
        rows = map(most_telling, reasons, rows)
    return [f"{reason}\nThe row has {', '.join(row)}." for reason, row in zip(reasons, rows, strict=True)]


def _shown(values: Sequence[Any]) -> Iterator[str]:
    """Do `show` for a column, with a short cut for whole numbers and short text."""
    kinds = set(map(type, values))
    is_short_text = kinds == {str} and max(map(len, values)) <= MAX_SHOWN_CHARACTERS
    return map(repr if kinds == {int} or is_short_text else show, values)


def python_values(values: pa.Array) -> list[Any]:
    try:
        return list(values.to_pylist())
    except (ValueError, OverflowError):
        return list(map(_python_value, values))


def _python_value(value: pa.Scalar) -> object:
    try:
        return value.as_py()
    except (ValueError, OverflowError):  # Python's dates are narrower and coarser than Arrow's.
        return odd_text(value) if pa.types.is_temporal(value.type) else value.cast(pa.string()).as_py()

"""What every stage takes and gives."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_dts.pump.arrays import other_positions
from airflow_provider_dts.pump.casts.conversion import Converter
from airflow_provider_dts.pump.rows import Reject, Rows, rows_at
from airflow_provider_dts.pump.writers.base import Refusal
from airflow_provider_dts.stores.base import ROW_ERROR, Column

SKIP = "skip"


@dataclass
class Filled:
    """Destination columns, with a value for every source row."""

    values: dict[str, pa.Array] = field(default_factory=dict)
    problems: dict[int, str] = field(default_factory=dict)
    """By position."""
    kinds: pa.Array | None = None
    """Each row's query, or `SKIP`. NULL leaves it to the others."""
    cuts: int = 0

    def add(self, later: Filled) -> None:
        """Merge in a later step's. A row keeps its first problem, and a skipped one has no further ones."""
        self.values |= later.values
        self.problems = {i: why for i, why in later.problems.items() if not self.skips(i)} | self.problems
        self.cuts += later.cuts
        if self.kinds is None or later.kinds is None:
            self.kinds = later.kinds if self.kinds is None else self.kinds
        else:
            self.kinds = pc.coalesce(pc.if_else(pc.equal(self.kinds, SKIP), SKIP, later.kinds), self.kinds)

    def skips(self, position: int) -> bool:
        return self.kinds is not None and self.kinds[position].as_py() == SKIP


class ColumnStep(ABC):
    """A transformation that works on whole columns."""

    batch_rows = 1 << 16
    may_skip = False

    @abstractmethod
    def fill(self, source: pa.RecordBatch, tolerance: int | None) -> Filled:
        """Fill destination columns. The rows after one problem more than `tolerance` may be left undone."""


class Feed(NamedTuple):
    source: int
    destination: Column
    converter: Converter


class Conversions(ColumnStep):
    def __init__(self, feeds: Sequence[Feed]) -> None:
        self.feeds = feeds

    def fill(self, source: pa.RecordBatch, tolerance: int | None) -> Filled:
        filled = Filled()
        for position, column, converter in self.feeds:
            values, problems, cuts = converter.convert(source.column(position), tolerance)
            filled.add(Filled({column.name: values}, problems, cuts=cuts))
        return filled


class Stage(ABC):
    batch_rows = 1 << 16
    uses_sessions = False
    """It may run queries, or wants to hear of each write before it goes on."""
    finished = False
    """It wants no more source rows."""

    @abstractmethod
    def transform(self, batch: pa.RecordBatch, first_number: int, tolerance: int) -> Iterator[Rows]:
        """Yield what becomes of a batch, perhaps only up to one reject more than `tolerance`."""

    def copied_columns(self, width: int) -> list[Column] | None:
        """Return the destination of each of the source's columns, if the stage does nothing but copy them."""
        return None

    def before_source(self) -> Iterator[Rows]:
        return iter(())

    def after_source(self) -> Iterator[Rows]:
        return iter(())

    def after_write(self, rows: Rows, refusals: Sequence[Refusal]) -> None:  # noqa: B027
        """Act once the written rows are counted."""

    def after_batch(self) -> None:  # noqa: B027
        """Act once a transaction that held rows has ended, well or badly."""

    def after_pump(self) -> None:  # noqa: B027
        """Act once everything has ended, well or badly."""


class ColumnStage(Stage):
    def __init__(self, steps: Sequence[ColumnStep], *, dispatches: bool = False) -> None:
        self._steps, self._dispatches = steps, dispatches
        self._may_skip = any(step.may_skip for step in steps)
        self.batch_rows = min(step.batch_rows for step in steps)

    def copied_columns(self, width: int) -> list[Column] | None:
        copies = [step for step in self._steps if isinstance(step, Conversions)]
        feeds = sorted((feed for step in copies for feed in step.feeds), key=lambda feed: feed.source)
        is_copy = len(copies) == len(self._steps) and all(feed.converter.keeps_values for feed in feeds)
        names = {feed.destination.name for feed in feeds}
        is_one_to_one = [feed.source for feed in feeds] == list(range(width)) and len(names) == width
        return [feed.destination for feed in feeds] if is_copy and is_one_to_one else None

    def transform(self, batch: pa.RecordBatch, first_number: int, tolerance: int) -> Iterator[Rows]:
        source, unread = split_unread(batch)
        filled = Filled(problems=unread)
        for step in self._steps:
            filled.add(step.fill(source, None if self._may_skip else tolerance))
        problems = sorted(filled.problems.items())[: tolerance + 1]
        count = problems[-1][0] + 1 if len(problems) > tolerance else source.num_rows
        numbers = pa.arange(first_number, first_number + count)
        values = as_batch({name: column[:count] for name, column in filled.values.items()}, count)
        kinds = pa.repeat("insert", count) if self._dispatches else None
        positions, skipped = [i for i, _ in problems], 0
        keep = other_positions(count, positions) if problems else None
        if filled.kinds is not None:
            kinds = filled.kinds[:count].fill_null("insert")
            wanted = pc.not_equal(kinds, SKIP)
            keep = wanted if keep is None else pc.and_(keep, wanted)
            skipped = keep.false_count - len(problems)
        rejects = [
            Reject(first_number + i, reason, row)
            for (i, reason), row in zip(problems, rows_at(source, positions), strict=True)
        ]
        rows = Rows(values, numbers, source, first_number, kinds, count, skipped, rejects, filled.cuts)
        yield rows if keep is None else rows.only(keep)


def split_unread(batch: pa.RecordBatch) -> tuple[pa.RecordBatch, dict[int, str]]:
    """Return the source's own columns, and why it could not read some rows."""
    if ROW_ERROR not in batch.schema.names:
        return batch, {}
    reasons = batch[ROW_ERROR]
    positions = pc.indices_nonzero(reasons.is_valid()).to_pylist()
    unread = dict(zip(positions, reasons.drop_null().to_pylist(), strict=True))
    return batch.drop_columns([ROW_ERROR]), unread


def as_batch(columns: Mapping[str, pa.Array], count: int) -> pa.RecordBatch:
    """Return a batch that has `count` rows even with no columns, as when no query takes a parameter."""
    return pa.record_batch(dict(columns) or {"": pa.nulls(count)}).select(range(len(columns)))

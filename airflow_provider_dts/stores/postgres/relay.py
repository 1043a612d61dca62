"""Passes the rows of a binary COPY from one session to another without decoding them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_dts.stores.base import Column, LoadOptions
from airflow_provider_dts.stores.postgres import binary
from airflow_provider_dts.stores.postgres.reading import CopyColumn, CopyReader
from airflow_provider_dts.stores.postgres.types import MONEY_OID, takes_binary

BYTES_PER_COPY = 32 << 20
"""The rows of one COPY stay in memory until the server has accepted them."""


class CopyRelay:
    """Takes a source's batches for as long as their bytes are what a load of their values would send."""

    def __init__(
        self,
        reader: CopyReader,
        batches: Iterator[pa.RecordBatch],
        columns: Sequence[Column],
        options: LoadOptions,
    ) -> None:
        self._reader, self._batches = reader, batches
        self.has_ended = not (
            all(each.oid != MONEY_OID for each in reader.declared)  # It may have more places than its type.
            and all(takes_binary(each) and (options.keep_identity or not each.identity) for each in columns)
        )
        self._checks = [_Check.of(*each, options) for each in zip(reader.declared, columns, strict=True)]
        while self._checks and self._checks[-1].takes_all:
            self._checks.pop()
        self._pending: list[binary.CopyRows] = []
        self._stopper: list[Callable[[], pa.RecordBatch]] = []

    def next_rows(self) -> Iterator[memoryview]:
        """Yield the data of one COPY."""
        size = 0
        while size < BYTES_PER_COPY and (rows := self._take()):
            self._pending.append(rows)
            size += len(rows.data)
            yield rows.content()

    def accept(self) -> int:
        """Forget the rows that the server has taken, and return their number."""
        accepted, self._pending = self._pending, []
        return sum(len(rows.starts) for rows in accepted)

    def unloaded(self) -> Iterator[pa.RecordBatch]:
        """Yield, decoded, the batches that were taken and not accepted."""
        while self._pending:
            yield self._reader.decode(self._pending.pop(0))
        yield from (batch() for batch in self._stopper)

    def _take(self) -> binary.CopyRows | None:
        with self._reader.undecoded():
            batch = next(self._batches, None)
        rows = self._reader.latest
        if batch is not None and rows and all(map(_Check.passes, self._checks, rows.fields())):
            return rows
        if batch is not None:
            self._stopper.append(lambda: self._reader.decode(rows) if rows else batch)
        self.has_ended = True
        return None


class _Check(NamedTuple):
    """Finds what the pump would refuse or change. The server's own refusal would use up identity values."""

    type: pa.DataType
    takes_nulls: bool
    max_length: int | None
    """None if every value of the source's column fits."""

    @classmethod
    def of(cls, source: CopyColumn, column: Column, options: LoadOptions) -> _Check:
        takes_nulls = column.nullable and (options.keep_nulls or not column.has_default)
        fits = source.max_length and source.max_length <= (column.max_length or 0)
        return cls(column.type, takes_nulls, None if fits else column.max_length)

    @property
    def takes_all(self) -> bool:
        return self.takes_nulls and not (self.max_length or binary.may_be_unfit(self.type))

    def passes(self, field: binary.CopyField) -> bool:
        if self.max_length and field.most_bytes > self.max_length:
            lengths = pc.utf8_length(pc.ascii_rtrim(field.as_arrow(self.type), " "))
            if pc.max(lengths).as_py() > self.max_length:
                return False
        return (self.takes_nulls or not field.has_nulls) and not field.set_aside(self.type)

"""Arrow batches to and from the rows of a binary COPY, a column at a time.

A row is a 16-bit count of its fields. Each field is a 32-bit length, or -1 for NULL, and then its bytes.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import date
from itertools import groupby
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import types

from airflow_provider_dts.stores.arrow_text import bitmap, bytes_between, offsets_and_data
from airflow_provider_dts.stores.dates import beyond_calendar, odd_text, outside_calendar
from airflow_provider_dts.stores.postgres import numerics

HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
TRAILER = b"\xff\xff"
MARGIN = bytes(64)
"""Values are read with some of the bytes around them, which must exist."""

_HEAD_BYTES = 16
_SPECIAL_NUMBERS = {0xC000: "NaN", 0xD000: "Infinity", 0xF000: "-Infinity"}
_DAY = 86_400_000_000
_EPOCH = (date(2000, 1, 1) - date(1970, 1, 1)).days

Piece: TypeAlias = NDArray[Any] | pa.Array


class CopyField:
    """One column of some rows. Reading a value that Arrow cannot hold raises `ValueError`."""

    def __init__(self, data: bytearray, positions: NDArray[Any]) -> None:
        self._data, self._starts = data, positions + 4
        self._heads = _gather(data, positions, _HEAD_BYTES)
        lengths = self._heads.view(">i4")[:, 0].astype(np.int64)
        self._present = lengths >= 0 if lengths.min() < 0 else None
        self.ends = self._starts + (lengths if self._present is None else lengths * self._present)

    @property
    def has_nulls(self) -> bool:
        return self._present is not None

    @property
    def most_bytes(self) -> int:
        return int((self.ends - self._starts).max())

    def set_aside(self, kind: pa.DataType) -> dict[int, str]:
        """Make NULL of each NaN, infinity and date beyond the calendar. Returns what each was, by row."""
        if not may_be_unfit(kind):
            return {}
        present = np.ones(len(self._starts), bool) if self._present is None else self._present
        if types.is_decimal(kind):
            signs = self._heads[:, 8:10].view(">u2")[:, 0]
            rows = np.flatnonzero(present & (signs >= min(_SPECIAL_NUMBERS)))
            unfit = {int(row): _SPECIAL_NUMBERS[signs[row]] for row in rows}
        else:
            values, stored = self._fixed(kind), self._integers(kind)
            end = np.iinfo(stored.dtype).max
            unfit = {
                int(row): {end: "infinity", ~end: "-infinity"}.get(stored[row]) or odd_text(values[row])
                for row in np.flatnonzero(outside_calendar(values))
            }
        if unfit:
            present[list(unfit)] = False
            self._present = present
        return unfit

    def numerics(self) -> numerics.Numerics:
        def shorts(count: int, shifts: NDArray[Any] | None = None) -> NDArray[Any]:
            if shifts is None:
                return self._heads[:, 4 : 4 + 2 * count].view(">i2")
            return _gather(self._data, self._starts + 2 * shifts, 2 * count).view(">i2")

        return numerics.Numerics(shorts, self._present)

    def as_arrow(self, kind: pa.DataType) -> pa.Array:
        if types.is_decimal(kind):
            return self.numerics().as_arrow(kind, bitmap(self._present))
        if _varies(kind):
            return bytes_between(self._data, self._starts, self.ends, self._present).view(kind)
        return _in_range(self._fixed(kind))

    def _integers(self, kind: pa.DataType) -> NDArray[Any]:
        size = max(kind.bit_width // 8, 1)
        values = self._heads[:, 4 : 4 + size].view(f">i{size}")[:, 0].astype(f"i{size}")
        if self._present is not None:
            values *= self._present
        return values

    def _fixed(self, kind: pa.DataType) -> pa.Array:
        values = self._integers(kind)
        if types.is_temporal(kind):
            values += _epoch(kind)
        content = bitmap(values) if types.is_boolean(kind) else pa.py_buffer(values)
        return pa.Array.from_buffers(kind, len(values), [bitmap(self._present), content])


def may_be_unfit(kind: pa.DataType) -> bool:
    """Say whether PostgreSQL's type has values that Arrow's, or Python's, lacks."""
    return bool(types.is_decimal(kind) or types.is_temporal(kind))


class CopyRows(NamedTuple):
    """Some rows as the server sent them."""

    data: bytearray
    """It has `MARGIN` before and after them."""
    starts: NDArray[Any]
    end: int
    width: int

    def fields(self) -> Iterator[CopyField]:
        positions = self.starts + 2
        for _ in range(self.width):
            yield (field := CopyField(self.data, positions))
            positions = field.ends

    def content(self) -> memoryview:
        return memoryview(self.data)[self.starts[0] : self.end]


def encode_field(values: pa.Array) -> tuple[NDArray[Any], Piece]:
    """Return the lengths and the values. Raise `ValueError` for one that PostgreSQL would misread."""
    if _varies(values.type):
        return _numbers(pc.binary_length(values).fill_null(-1)).astype(">i4"), values.view(pa.binary())
    if types.is_decimal(values.type):
        fixed = numerics.encode(values)
    else:
        fixed = _numbers(values.cast(pa.int8()) if types.is_boolean(values.type) else _in_range(values))
        if types.is_temporal(values.type):
            fixed = fixed - _epoch(values.type)
        fixed = fixed.astype(f">i{fixed.itemsize}")
    width = fixed.nbytes // len(values)
    if not values.null_count:
        return np.full(len(values), width, ">i4"), fixed
    present = values.is_valid()
    lengths = np.where(present.to_numpy(zero_copy_only=False), width, -1)
    return lengths.astype(">i4"), _as_binary([fixed], present.buffers()[1])


def join_rows(encoded: Sequence[tuple[NDArray[Any], Piece]]) -> memoryview:
    counts = np.full(len(encoded[0][0]), len(encoded), ">i2")
    pieces: list[pa.Array] = []
    for is_fixed, run in groupby([counts, *sum(encoded, ())], lambda piece: isinstance(piece, np.ndarray)):
        alike = list(run)
        pieces += [_as_binary(alike)] if is_fixed else alike
    rows = pc.binary_join_element_wise(*pieces, b"", null_handling="replace") if pieces[1:] else pieces[0]
    return offsets_and_data(rows)[1]


def _as_binary(pieces: Sequence[NDArray[Any]], validity: pa.Buffer | None = None) -> pa.Array:
    """Join each row of the pieces, side by side, into one value."""
    count = len(pieces[0])
    opaque = [piece.view(f"V{piece.nbytes // count}").ravel() for piece in pieces]
    rows = np.rec.fromarrays(opaque)
    offsets = np.arange(0, rows.nbytes + 1, rows.itemsize, dtype=np.int32)
    content = pa.py_buffer(rows.view(np.uint8))
    return pa.Array.from_buffers(pa.binary(), count, [validity, pa.py_buffer(offsets), content])


def _numbers(values: pa.Array) -> NDArray[Any]:
    """Return the bits of each value as an integer, with anything at all for a NULL."""
    size = values.type.byte_width
    return np.frombuffer(values.buffers()[1] or b"", f"i{size}", len(values), values.offset * size)


def _gather(data: bytearray, starts: NDArray[Any], size: int) -> NDArray[np.uint8]:
    """Return a row of that many bytes from each start. The size hardly changes what it costs."""
    windows: NDArray[Any] = np.ndarray(len(data) - size, f"V{size or 1}", data, strides=1)
    gathered: NDArray[np.uint8] = windows[starts].view(np.uint8)
    return gathered.reshape(len(starts), -1)[:, :size]


def _varies(kind: pa.DataType) -> bool:
    return bool(types.is_string(kind) or types.is_binary(kind))


def _epoch(kind: pa.DataType) -> int:
    """Return what Arrow calls the moment that PostgreSQL calls 0."""
    return 0 if types.is_time(kind) else _EPOCH * (1 if types.is_date(kind) else _DAY)


def _in_range(values: pa.Array) -> pa.Array:
    if problem := beyond_calendar(values):
        raise ValueError(problem)
    return values

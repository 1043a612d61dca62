"""Reads a result from PyMySQL's session a column at a time. Only this module uses its private API.

A row is a packet: a 24-bit size, a sequence number, and then each value as its length and its text.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from airflow_provider_dts.errors import StoreError
from airflow_provider_dts.stores.arrow_text import bytes_between
from airflow_provider_dts.stores.dates import beyond_calendar
from airflow_provider_dts.stores.generic.decimals import DecimalDigits
from airflow_provider_dts.stores.generic.rows import Chunk, Values

CHUNK_BYTES = 1 << 20

_HEADER_BYTES = 4
# What a value, or a packet, starts with. Any lower byte is the value's length.
_NULL, _END = 0xFB, 0xFE
_LENGTH_BYTES = {0xFC: 2, 0xFD: 3, 0xFE: 8}

Mend = Callable[[Any], object]


@contextmanager
def unbuffered_cursor(connection: Any) -> Iterator[Any]:
    from pymysql.cursors import SSCursor  # type: ignore[import-untyped]

    cursor = connection.cursor(SSCursor)
    try:
        yield cursor
    except BaseException:
        if cursor._result and not connection.open:  # The driver would go on reading a lost session.
            cursor._result.unbuffered_active = False
        with suppress(Exception):  # The first error says why.
            cursor.close()
        raise
    cursor.close()


def remaining_chunks(cursor: Any, mends: Sequence[Mend | None]) -> Iterator[Chunk]:
    """Yield the rows that an unbuffered cursor has not fetched, with the values that it would give.

    `mends` has, for each column, what is then applied to each value but NULL.
    """
    result = cursor._result
    while result.unbuffered_active:
        data, edges = _next_rows(cursor.connection, result)
        if len(edges) == 1:
            return
        positions, chunk = edges[:-1] + _HEADER_BYTES, []
        for (encoding, convert), mend in zip(result.converters, mends, strict=True):
            raw, positions = _field(data, positions, edges[1:])
            whole = None if mend else _at_once(raw, encoding, convert)
            chunk.append(_one_by_one(raw, encoding, convert, mend) if whole is None else whole)
        yield chunk


def _next_rows(connection: Any, result: Any) -> tuple[bytearray, NDArray[Any]]:
    """Return some rows end to end, and the edges between them."""
    data, edges = bytearray(), [0]
    while len(data) < CHUNK_BYTES:
        _take_buffered(connection, data, edges)
        # The driver reads all else: a row that has not wholly arrived, the result's end, or an error.
        packet = connection._read_packet()
        if result._check_packet_is_eof(packet):
            result.unbuffered_active = False
            break
        data += bytes(_HEADER_BYTES)
        data += packet.get_all_data()
        edges.append(len(data))
    return data, np.fromiter(edges, np.int64, len(edges))


def _take_buffered(connection: Any, data: bytearray, edges: list[int]) -> None:
    """Add the rows that lie whole in the socket's buffer."""
    waiting = b""
    with suppress(OSError):  # The driver's own read then fails, and says why.
        waiting = connection._rfile.peek()
    at, size, base, before = 0, len(waiting), len(data), len(edges)
    with suppress(IndexError):
        while waiting[at + 4] < _END and not waiting[at + 2]:
            if (end := at + 4 + waiting[at] + 256 * waiting[at + 1]) > size:
                break
            edges.append(base + (at := end))
    if at:
        data += connection._rfile.read(at)
        connection._next_seq_id = (connection._next_seq_id + len(edges) - before) % 256


def _field(data: bytearray, positions: NDArray[Any], row_ends: NDArray[Any]) -> tuple[pa.Array, NDArray[Any]]:
    """Return the bytes of the value at each position, and where each value ends."""
    octets = np.frombuffer(data, np.uint8)
    firsts = octets[positions]
    starts, lengths, present = positions + 1, firsts.astype(np.int64), None
    if firsts.max() >= _NULL:
        lengths *= (present := firsts != _NULL)
        for first, count in _LENGTH_BYTES.items():
            if len(rows := np.flatnonzero(firsts == first)):
                digits = octets[starts[rows, None] + np.arange(count)]
                lengths[rows] = digits @ 256 ** np.arange(count)
                starts[rows] += count
    ends = starts + lengths
    if ((ends < starts) | (ends > row_ends)).any():
        raise StoreError("The server sent a row that does not match its result's columns.")
    return bytes_between(data, starts, ends, present), ends


def _at_once(raw: pa.Array, encoding: str | None, convert: Mend | None) -> Values | None:
    """Return the column's values, or None unless Arrow is sure to read them as the driver would."""
    from pymysql.converters import convert_date, convert_datetime  # type: ignore[import-untyped]

    kinds = {
        None: pa.string(),
        int: pa.int64(),
        float: pa.float64(),
        convert_date: pa.date32(),
        convert_datetime: pa.timestamp("us"),
    }
    if encoding is None:
        return None if convert else raw
    if encoding not in ("ascii", "utf8"):
        return None
    with suppress(pa.ArrowInvalid):  # A zero date, an integer past 63 bits, or bytes that are not text.
        text = raw.cast(pa.string())
        if convert is Decimal:
            return DecimalDigits.of_text(text)
        if convert in kinds and not beyond_calendar(values := text.cast(kinds[convert])):
            return values
    return None


def _one_by_one(raw: pa.Array, encoding: str | None, *steps: Mend | None) -> list[Any]:
    values: list[Any] = raw.to_pylist()
    if encoding:
        values = [None if value is None else value.decode(encoding) for value in values]
    for step in filter(None, steps):
        values = [None if value is None else step(value) for value in values]
    return values

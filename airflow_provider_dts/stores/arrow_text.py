"""Whole columns to and from text, where Arrow's own cast does not serve."""

from __future__ import annotations

import binascii
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

MAX_SHOWN_CHARACTERS = 80
ANY_DECIMAL = pa.decimal256(76, 38)
"""Stands for numbers with no declared scale, so its trailing zeros mean nothing."""


def show(value: object) -> str:
    """Return a value as a message quotes it."""
    if isinstance(value, str | bytes):
        return repr(value[:MAX_SHOWN_CHARACTERS]) + ("..." if len(value) > MAX_SHOWN_CHARACTERS else "")
    return "NULL" if value is None else str(value)[:MAX_SHOWN_CHARACTERS]


def matches(text: pa.Array, pattern: str) -> pa.Array:
    """Say which values match a pattern from start to end."""
    return pc.match_substring_regex(text, f"^(?:{pattern})$")


def as_flags(mask: pa.Array) -> NDArray[np.bool_]:
    """Return a mask for NumPy, with false for NULL."""
    return np.asarray(mask.fill_null(False).to_numpy(zero_copy_only=False), bool)


def literal_pattern(text: str) -> str:
    """Return the pattern that matches just this text."""
    return "".join(f"\\x{{{ord(character):x}}}" for character in text)


def decimal_text(values: pa.Array) -> pa.Array:
    """Return plain digits. Arrow gives zero and small numbers an exponent when the scale is over six."""
    text = values.cast(pa.string())
    if not 0 <= values.type.scale <= 6:
        text = pc.if_else(pc.starts_with(text, "0E"), f"{0:.{max(values.type.scale, 0)}f}", text)
        has_exponent = pc.match_substring(text, "E").fill_null(False)
        plain = [f"{Decimal(each):f}" for each in text.filter(has_exponent).to_pylist()]
        text = pc.replace_with_mask(text, has_exponent, pa.array(plain, pa.string()))
    return pc.ascii_rtrim(pc.ascii_rtrim(text, "0"), ".") if values.type == ANY_DECIMAL else text


def to_hex(values: pa.Array) -> pa.Array:
    offsets, data = offsets_and_data(values.cast(pa.binary()))
    digits = pa.py_buffer(data.hex().encode())
    return with_offsets(pa.string(), values, pc.multiply_checked(offsets, pa.scalar(2, pa.int32())), digits)


def from_hex(text: pa.Array) -> pa.Array:
    """Read hexadecimal text as bytes. Raise `ValueError` unless each value is pairs of digits."""
    offsets, digits = offsets_and_data(text)
    if (offsets.to_numpy() & 1).any():
        raise ValueError("An odd number of digits.")
    data = pa.py_buffer(binascii.a2b_hex(digits))
    return with_offsets(pa.binary(), text, pc.divide(offsets, pa.scalar(2, pa.int32())), data)


def offsets_and_data(values: pa.Array) -> tuple[pa.Array, memoryview]:
    offsets = pa.py_buffer(content_offsets(values))  # `pa.array` would import numpy.ma, which is slow.
    return pa.Array.from_buffers(pa.int32(), len(values) + 1, [None, offsets]), content_bytes(values).data


def content_bytes(values: pa.Array) -> NDArray[np.uint8]:
    """Return all the values, end to end, without a copy. What lies under a NULL may be among them."""
    offsets = _own_offsets(values)
    return np.frombuffer(values.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]]


def content_offsets(values: pa.Array) -> NDArray[np.int32]:
    """Return where each value starts in `content_bytes`, and where the last one ends."""
    offsets = _own_offsets(values)
    return offsets - offsets[0] if offsets[0] else offsets


def _own_offsets(values: pa.Array) -> NDArray[np.int32]:
    if not len(values):  # It may have no buffer.
        return np.zeros(1, np.int32)
    return np.frombuffer(values.buffers()[1], np.int32, len(values) + 1, 4 * values.offset)


def bytes_between(
    data: bytearray, starts: NDArray[Any], ends: NDArray[Any], present: NDArray[Any] | None
) -> pa.Array:
    """Return these parts of `data`, as every other item of an array that also holds the gaps between them."""
    count = len(starts)
    edges = np.empty(2 * count, np.int32)
    edges[::2], edges[1::2] = starts, ends
    every_other = pa.py_buffer(np.arange(0, 2 * count, 2, dtype=np.int32))
    positions = pa.Array.from_buffers(pa.int32(), count, [bitmap(present), every_other])
    with_gaps = pa.Array.from_buffers(pa.binary(), 2 * count - 1, [None, *map(pa.py_buffer, (edges, data))])
    return with_gaps.take(positions)


def bitmap(flags: NDArray[Any] | None) -> pa.Buffer | None:
    return None if flags is None else pa.py_buffer(np.packbits(flags, bitorder="little"))


def longest(values: pa.Array) -> int:
    """Return the length of the longest value, in bytes."""
    return pc.max(pc.binary_length(values)).as_py() or 0


def with_offsets(kind: pa.DataType, original: pa.Array, offsets: pa.Array, data: pa.Buffer) -> pa.Array:
    """Return a column of new contents that has its NULLs where `original` has."""
    validity = original.is_valid().buffers()[1]
    return pa.Array.from_buffers(kind, len(original), [validity, offsets.buffers()[1], data])

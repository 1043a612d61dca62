"""A driver's decimals as text, which is far quicker than `Decimal` to measure, pickle and convert."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_dts.stores.arrow_text import content_bytes


@dataclass(frozen=True)
class DecimalDigits:
    text: pa.Array
    whole_digits: int
    scale: int

    @classmethod
    def of(cls, values: Sequence[object]) -> DecimalDigits | None:
        """Return None unless every value but NULL is a decimal with no exponent, and is finite."""
        first = next((value for value in values if value is not None), None)
        if type(first) is not Decimal or not set(map(type, values)) <= {Decimal, type(None)}:
            return None
        return cls.of_text(pa.array([None if value is None else str(value) for value in values], pa.string()))

    @classmethod
    def of_text(cls, text: pa.Array) -> DecimalDigits | None:
        """Return None if there is no number, or one that is more than a sign, digits and a point."""
        if text.null_count == len(text) or content_bytes(text).max() > ord("9"):
            return None
        unsigned = pc.ascii_ltrim(text.drop_null(), "-0")
        lengths, points = pc.binary_length(unsigned).to_numpy(), pc.find_substring(unsigned, ".").to_numpy()
        after_whole = (lengths - points) * (points >= 0)
        return cls(text, int((lengths - after_whole).max()), max(int(after_whole.max()) - 1, 0))

    def as_arrow(self, kind: pa.DataType) -> pa.Array:
        if kind == pa.string():
            return self.text
        # Arrow's cast from text does not notice every overflow.
        if pa.types.is_decimal(kind) and self.scale <= kind.scale <= kind.precision - self.whole_digits:
            return self.text.cast(kind)
        return pa.array([text and Decimal(text) for text in self.text.to_pylist()], kind)

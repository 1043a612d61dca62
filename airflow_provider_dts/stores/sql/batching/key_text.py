"""Keys as text that is coarser than any comparison in the SQL. Taking two keys for one only costs time."""

from __future__ import annotations

import unicodedata
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_dts.stores.arrow_text import content_bytes, offsets_and_data, with_offsets
from airflow_provider_dts.tsql.collation.code_pages import WESTERN
from airflow_provider_dts.tsql.collation.rewrites import rewritten
from airflow_provider_dts.tsql.collation.unicode_classes import NORMALIZING
from airflow_provider_dts.tsql.collation.weights import NVARCHAR

UNSURE = "?"
"""Stands for a capital that T-SQL ignores and `lower` turns into a letter, so that it may equal either."""


def key_text(values: pa.Array) -> pa.Array:
    """Return the keys' bare letters and digits, in any alphabet."""
    if not pa.types.is_string(values.type):
        return values.cast(pa.string())
    text = values.fill_null("")
    codes = np.frombuffer(str(content_bytes(text).data, "utf-8").encode("utf-32-le"), "<u4")
    characters = pc.dictionary_encode(codes)
    letters = pa.array([_bare(chr(code)) for code in characters.dictionary.to_pylist()], pa.string())
    offsets, data = offsets_and_data(letters.take(characters.indices))
    edges = np.append(0, np.cumsum(pc.utf8_length(text)))
    return with_offsets(pa.string(), values, offsets.take(edges), pa.py_buffer(data))


@cache
def _bare(character: str) -> str:
    if unicodedata.category(character) == "Cn":  # A database with a newer Unicode may know it as a capital.
        return UNSURE
    own, small = _letters(character), _letters(character.lower())
    return small if own or not small else UNSURE


def _letters(character: str) -> str:
    text = rewritten(character, [WESTERN.decoding, *NORMALIZING])
    text = rewritten(unicodedata.normalize("NFKD", text), [*NVARCHAR.folding, *NVARCHAR.expanding])
    # Turkish has two kinds of i.
    return "".join(each for each in text if each.isalnum() and each not in "i\u0131")

"""Keeps a step's rejected rows as a CSV file that is safe to open in a spreadsheet."""

from __future__ import annotations

import os
import re
import uuid
from codecs import BOM_UTF8
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.secrets import MASK, Secrets

if TYPE_CHECKING:
    import pyarrow as pa

    from airflow_provider_dts.pump.rows import Reject
    from airflow_provider_dts.runtime.context import StepContext

_FORMULA = re.compile(r"(?![+-]\d+(?:[.,]\d+)?\Z)(?:\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|['\t\r\n])")
_LONGEST_NAME = 60


def without_secrets(rejects: Sequence[Reject], secrets: Secrets) -> Sequence[Reject]:
    """Mask the secrets in each reject's reason, and in the values of its source and destination rows."""

    def masked(value: object) -> object:
        if isinstance(value, bytes):
            return secrets.mask_value(value.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        if isinstance(value, int | Decimal) and secrets.mask_value(str(value)) == MASK:
            return MASK
        return secrets.mask_value(value) if isinstance(value, str) else value

    rejects = list(rejects)
    for index in _holding_any([reject.reason for reject in rejects], secrets.clues()):
        rejects[index] = rejects[index]._replace(reason=secrets.mask(rejects[index].reason))
    if not secrets:
        return rejects
    values = [*chain.from_iterable(reject.source for reject in rejects)]
    values += chain.from_iterable(reject.destination or () for reject in rejects)
    if bytes not in set(map(type, values)) and secrets.mask_value(text := " ".join(map(str, values))) == text:
        return rejects
    return [
        reject._replace(
            source=list(map(masked, reject.source)),
            destination=reject.destination and list(map(masked, reject.destination)),
        )
        for reject in rejects
    ]


def _holding_any(texts: Sequence[str], clues: Iterable[str]) -> Sequence[int]:
    """Return the positions of the texts that may hold a clue, in any letter case."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from airflow_provider_dts.stores.arrow_text import literal_pattern

    pattern = "|".join(map(literal_pattern, clues))
    try:
        found = pc.match_substring_regex(pa.array(texts, pa.string()), pattern, ignore_case=True)
    except (UnicodeError, pa.ArrowInvalid):  # Half of a surrogate pair, or too long a pattern.
        return range(len(texts))
    return list(pc.indices_nonzero(found).to_pylist())


def keep_in_folder(context: StepContext, rejects: pa.RecordBatch) -> str:
    """Append rejected rows to this run of the step's own file, and return its path."""
    path = Path(context.rejects_place or context.run.rejects_folder / new_file_name(context))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o640)) as file:
            file.write(as_csv(rejects, header=not file.tell()))
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise DtsError(
            f"Cannot keep the rejected rows in {path}: {error.strerror}. "
            "Set `rejects` in the settings to a folder that can be written."
        ) from None
    return str(path)


def new_file_name(context: StepContext) -> str:
    package, step = (
        re.sub(r"[^\w-]+", "_", name)[:_LONGEST_NAME] for name in (context.run.declared.name, context.name)
    )
    return f"{package}/{step}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{uuid.uuid4().hex[:6]}.csv"


def as_csv(rejects: pa.RecordBatch, *, header: bool = True) -> bytes:
    """Encode rejected rows as CSV.

    Text that a spreadsheet would run as a formula, or that starts with `'`, gets a `'` in front.
    """
    import pyarrow as pa
    import pyarrow.compute as pc

    from airflow_provider_dts.stores.arrow_text import content_bytes

    def quoted(cells: pa.Array) -> pa.Array:
        cells = cells.cast(pa.string()).fill_null("")
        if (is_odd := pc.match_substring_regex(cells, "^[^0-9A-Za-z]")).true_count:
            safe = [f"'{cell}" if _FORMULA.match(cell) else cell for cell in cells.filter(is_odd).to_pylist()]
            cells = pc.replace_with_mask(cells, is_odd, pa.array(safe, pa.string()))
        return pc.replace_substring(cells, '"', '""')

    def lines(columns: Iterable[pa.Array]) -> bytes:
        cells = pc.binary_join_element_wise(*map(quoted, columns), '","')
        return content_bytes(pc.binary_join_element_wise('"', cells, '"\r\n', "")).tobytes()

    # Excel needs the mark.
    names = BOM_UTF8 + lines(pa.array([name]) for name in rejects.schema.names) if header else b""
    return names + lines(rejects.columns)

"""Decides whether a pump may offer its rows to the destination undecoded."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa

from airflow_provider_dts.pump.rules import Rules
from airflow_provider_dts.pump.stages.base import Stage
from airflow_provider_dts.pump.target import Target
from airflow_provider_dts.stores.base import RelayOffer, Store

Relay = Callable[[Iterator[pa.RecordBatch], Callable[[int], None]], Iterable[pa.RecordBatch]]
"""May load the first batches by itself, and count their rows. Returns those that it took and left."""


def plan_relay(
    source: Store, width: int, stage: Stage, rules: Rules, destination: Store, target: Target
) -> Relay | None:
    """Return a relay if every value of the source's `width` columns is copied unchanged, in one commit."""
    if rules.commits_in_parts or rules.first_row > 1 or rules.last_row or stage.uses_sessions:
        return None
    if not (columns := stage.copied_columns(width)):
        return None
    return lambda batches, count: destination.relay(
        target.table, RelayOffer(source, batches, columns, count), target.options
    )

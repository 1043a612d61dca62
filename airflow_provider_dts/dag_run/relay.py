"""Passes on in one task's record what its ancestors' records say, so that later tasks need not pull each."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from airflow_provider_dts.dag_run.changes import REMOVED

Record = dict[str, Any]
"""What a task has published, as the XCom `dts_steps`."""

_MAX_BYTES = 4 * 2**10  # Of one record. Every later task stores a copy.
_DECISIVE = ("result", "tolerated", "halts")


def pack(records: Mapping[str, Record], steps_of: Mapping[str, tuple[str, ...]]) -> dict[str, Record | None]:
    """Return the least that stands for these records, which are in order. None is one too large to copy."""
    overwritten = {*map(id, _overwritten(records.values()))}
    packed: dict[str, Record | None] = {}
    for task_id, record in records.items():
        brief = {key: record[key] for key in ("blocked", "refusal") if record.get(key)}
        if changes := [each for each in record.get("changes", ()) if id(each) not in overwritten]:
            brief["changes"] = changes
        outcomes = {
            name: {key: outcome[key] for key in _DECISIVE if key in outcome}
            for name, outcome in record.get("outcomes", {}).items()
        }
        if outcomes != _all_green(steps_of[task_id]):
            brief["outcomes"] = outcomes
        if brief:
            packed[task_id] = brief if len(json.dumps(brief)) <= _MAX_BYTES else None
    return packed


def unpack(packed: Mapping[str, Record | None], task_id: str, steps: tuple[str, ...]) -> Record | None:
    """Return a packed task's record, without times, counts or errors. None means that it must be pulled."""
    brief = packed.get(task_id, {})
    return None if brief is None else {"outcomes": _all_green(steps)} | brief


def _all_green(steps: tuple[str, ...]) -> dict[str, Any]:
    return {name: {"result": "success"} for name in steps}


def _overwritten(records: Iterable[Record]) -> Iterator[Record]:
    """Yield the sealed changes that leave no trace.

    A global's first value gives it its place among the others, a secret stays masked when it has been
    replaced, and a property's earlier value may explain why a step did not run. So those are never yielded.
    """
    present: set[tuple[str, ...]] = set()
    latest: dict[tuple[str, ...], Record] = {}
    for change in (each for record in records for each in record.get("changes", ())):
        if earlier := latest.pop(key := tuple(change["key"]), None):
            yield earlier
        if change.get("value") == REMOVED:
            present.discard(key)
        elif key not in present:
            present.add(key)
        elif "value" in change and key[0] == "globals":
            latest[key] = change

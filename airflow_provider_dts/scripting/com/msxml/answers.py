"""Keeps what queries have found, since scripts write `doc.selectNodes("//order").item(i)` in a loop.

The answers go with the root of lxml's document, which every change can reach, whichever object makes it.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

_MOST_KEPT = 64


class _Answer(NamedTuple):
    start: Any
    found: list[Any]
    tags: tuple[str, ...]
    """If the query is only a path of names, those that its last step may match."""


def answer(
    root: Any, query: Hashable, start: Any, tags: tuple[str, ...], find: Callable[[], list[Any]]
) -> list[Any]:
    """Return the query's latest answer if it had that start and still holds, or else what `find` gives."""
    answers = root.answers = root.answers or {}
    latest: _Answer | None = answers.pop(query, None)
    if latest is None or latest.start is not start:
        latest = _Answer(start, find(), tags)
    if len(answers) == _MOST_KEPT:
        del answers[next(iter(answers))]
    answers[query] = latest
    return latest.found


def changed(node: Any, moved: Any = None) -> None:
    """Drop the answers that a change at a node may spoil. `moved` came or went, with all that it holds."""
    if (root := node.getroottree().getroot()) is not None and root.answers:
        root.answers = {
            query: each
            for query, each in root.answers.items()
            if each.tags
            and (moved is None or (each.start is root and next(moved.iter(*each.tags), None) is None))
        }


def forget(node: Any) -> None:
    """Drop all the answers in the node's document."""
    if (root := node.getroottree().getroot()) is not None:
        root.answers = None

"""Finds files by name as Windows does."""

from __future__ import annotations

import os
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

from airflow_provider_dts.errors import DtsError

_LISTING_SECONDS = 1.0


@dataclass
class _Listing:
    expires: float
    state: tuple[int, int] | None
    """Of the folder, after the last change that is known."""
    names: defaultdict[str, set[str]]
    """By their folded case. Some may be gone, or not made yet."""


_listings: ContextVar[dict[Path, _Listing] | None] = ContextVar("listings", default=None)


def file_name(table: str) -> str:
    """Return the file that a table's name means. It may be an old path, or Jet's data#csv for data.csv."""
    return re.sub(r"#(?=\w{3}$)", ".", re.split(r"[/\\]", table.strip('[]`"'))[-1])


def files_of(path: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """Return a folder's files of these kinds, or else the one file that the path is."""
    return (
        sorted(each for each in path.iterdir() if each.suffix.lower() in suffixes)
        if path.is_dir()
        else [path]
    )


def file_in(folder: Path, name: str) -> Path:
    """Return a file's path, perhaps a new one. Letter case, and blanks and dots at the end, are ignored."""
    if not folder.is_dir() or (folder / name).exists():
        return folder / name
    name = name.rstrip(" .") or name
    twins = sorted(_names_like(folder, name))
    if len(twins) > 1:
        raise DtsError(f"{folder / name} could mean {' or '.join(twins)}. Rename or remove one of them.")
    return folder / (twins[0] if twins else name)


def path_in(folder: Path, names: Sequence[str]) -> Path:
    """Return the path that `file_in` finds, name by name. Mostly all are spelt right, or all but the last."""
    for known in (len(names), len(names) - 1):
        if os.path.exists(path := folder.joinpath(*names[:known])):  # noqa: PTH110  It never raises.
            return reduce(file_in, names[known:], path)
    return reduce(file_in, names, folder)


@contextmanager
def remembering_names(*, is_on: bool = True) -> Iterator[None]:
    """Let `file_in` keep its listings for a moment, or else each new file costs a listing of its folder.

    A folder is listed again once it has changed, unless that was done under `changing`. Its clock can miss a
    change that closely follows another, so turn this off round work that makes files by itself.
    """
    token = _listings.set({} if is_on else None)
    try:
        yield
    finally:
        _listings.reset(token)
        (_listings.get() or {}).clear()


@contextmanager
def changing(*paths: Path, with_contents: bool = False) -> Iterator[None]:
    """Keep the listings of these paths' folders, while the block makes or removes just those paths.

    `with_contents` is for folders that bring their files, and drops every other listing.
    """
    listings = _listings.get() or {}
    current = [path for path in paths if _is_current(listings.get(path.parent), path.parent)]
    try:
        yield
    finally:
        for folder in listings.keys() - {path.parent for path in current} if with_contents else ():
            del listings[folder]
    for path in current:
        if listing := listings.get(path.parent):
            listing.names[path.name.casefold()].add(path.name)
            listing.state = _state(path.parent)


def _state(folder: Path) -> tuple[int, int] | None:
    try:
        status = folder.stat()
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns


def _is_current(listing: _Listing | None, folder: Path) -> bool:
    return listing is not None and time.monotonic() < listing.expires and listing.state == _state(folder)


def _names_like(folder: Path, name: str) -> list[str]:
    folded, listings = name.casefold(), _listings.get()
    if listings is None or not _is_current(listings.get(folder), folder):
        started, state = time.monotonic(), _state(folder)
        names = os.listdir(folder)  # noqa: PTH208  A Path for each would take several times as long.
        if listings is None:
            return [entry for entry in names if entry.casefold() == folded]
        by_case = defaultdict[str, set[str]](set)
        for entry in names:
            by_case[entry.casefold()].add(entry)
        seconds = max(_LISTING_SECONDS, 20 * (time.monotonic() - started))
        listings[folder] = _Listing(started + seconds, state, by_case)
    (spellings := listings[folder].names[folded]).add(name)  # It may be about to be made.
    return [entry for entry in spellings if os.path.lexists(folder / entry)]

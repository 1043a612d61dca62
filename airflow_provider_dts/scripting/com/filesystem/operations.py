"""Copying, moving and deleting, with Windows' rules for wildcards and for what exists already."""

from __future__ import annotations

import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from airflow_provider_dts.runtime.context import current_step
from airflow_provider_dts.scripting.com.filesystem import paths
from airflow_provider_dts.scripting.com.filesystem.paths import locate, reporting
from airflow_provider_dts.stores.files.folders import changing
from airflow_provider_dts.vbscript import ScriptError


def exists(written: str, *, folder: bool) -> bool:
    if not paths.is_valid(written) or (not folder and written.endswith(paths.SEPARATORS)):
        return False
    with reporting(written):
        return locate(written).is_dir() if folder else locate(written).is_file()


def existing(written: str, *, folder: bool) -> str:
    if not exists(written, folder=folder):
        raise _missing(written, folder)
    return paths.normalised(written)


def copy(source: str, destination: str, *, folder: bool, overwrite: bool) -> None:
    for old, new, written in _pairs(source, destination, folder):
        with reporting(written), changing(new, with_contents=folder):
            (_copy_folder if folder else _copy_file)(old, new, overwrite)


def move(source: str, destination: str, *, folder: bool) -> str:
    """Move what the source matches, and return the last new path."""
    for old, new, written in _pairs(source, destination, folder):
        with reporting(written):
            if new == old:  # Only the letter case differs, if anything.
                new = new.with_name(paths.name_of(written))
            if new != old and new.exists():
                raise ScriptError(paths.ALREADY_EXISTS, detail=written)
            _require_not_root(old, source)
            with changing(old, new, with_contents=folder):
                shutil.move(old, new)
    return paths.normalised(written)


def delete(written: str, *, folder: bool, force: bool) -> None:
    for match in _matches(written, folder):
        path = locate(match)
        with reporting(match), changing(path):
            _require_not_root(path, match)
            if not force and any(map(is_read_only, [path, *(path.rglob("*") if folder else ())])):
                raise ScriptError(paths.PERMISSION_DENIED, detail=f"{match} is read-only")
            if folder and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()


def is_read_only(path: Path) -> bool:
    return not path.lstat().st_mode & stat.S_IWUSR


def _copy_folder(old: Path, new: Path, overwrite: bool) -> None:
    """Copy a folder's entries onto their namesakes in any letter case. A link stays a link."""
    new.mkdir(exist_ok=True)
    there = {each.name.casefold(): each for each in new.iterdir()}
    for entry in old.iterdir():
        target = there.get(entry.name.casefold(), new / entry.name)
        if entry.is_symlink():
            target.symlink_to(entry.readlink())
        else:
            (_copy_folder if entry.is_dir() else _copy_file)(entry, target, overwrite)


def _copy_file(old: Path, new: Path, overwrite: bool) -> None:
    if new.exists() and (new.is_dir() or not overwrite or is_read_only(new) or new.samefile(old)):
        number = paths.PERMISSION_DENIED if overwrite or new.is_dir() else paths.ALREADY_EXISTS
        raise ScriptError(number, detail=new.name)
    shutil.copy2(old, new)


def _require_not_root(path: Path, written: str) -> None:
    mapped = current_step.get().run.binder.paths
    is_drive = not paths.name_of(paths.normalised(written))
    is_folder = path.is_dir() and not path.is_symlink()
    if is_drive or (is_folder and mapped.folder.resolve().is_relative_to(path.resolve())):
        raise ScriptError(paths.PERMISSION_DENIED, detail=f"{written} is a drive, or holds the package")


def _matches(written: str, folder: bool) -> Iterator[str]:
    if not paths.has_wildcard(written):
        found = [existing(written, folder=folder)]
    elif not (
        found := paths.children(paths.parent_of(written), folders=folder, pattern=paths.name_of(written))
    ):
        raise _missing(written, folder)
    for match in found:
        current_step.get().signal.check()
        yield match


def _pairs(source: str, destination: str, folder: bool) -> Iterator[tuple[Path, Path, str]]:
    into_folder = paths.has_wildcard(source) or destination.endswith(paths.SEPARATORS)
    for match in _matches(source, folder):
        old = locate(match)
        written = paths.joined(destination, old.name) if into_folder else destination
        new = locate(written)
        if not destination or not new.parent.is_dir():
            raise ScriptError(paths.PATH_NOT_FOUND, detail=destination)
        if folder and old.resolve() in new.resolve().parents:
            raise ScriptError(5, detail=f"{destination} is inside {match}")
        yield old, new, written


def _missing(written: str, folder: bool) -> ScriptError:
    return ScriptError(paths.PATH_NOT_FOUND if folder else paths.FILE_NOT_FOUND, detail=written)

"""File, Folder and Drive."""

from __future__ import annotations

import ntpath
import os
import shutil
import stat
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import ClassVar

from airflow_provider_dts.scripting.com.base import Items, StandIn
from airflow_provider_dts.scripting.com.filesystem import operations, paths
from airflow_provider_dts.scripting.com.filesystem.paths import locate, reporting
from airflow_provider_dts.scripting.com.filesystem.streams import READING, WRITING, TextStream, open_stream
from airflow_provider_dts.stores.files.folders import changing
from airflow_provider_dts.vbscript import NOTHING, HostObject, ScriptError, Variant, local_time

_READ_ONLY, _DIRECTORY, _ARCHIVE = 1, 16, 32
_LONG_MAX = 2**31 - 1


def _bytes(count: int) -> int | float:
    return count if count <= _LONG_MAX else float(count)


class Drive(StandIn):
    """The folder that a drive letter or a share is mapped to."""

    default_member = "path"
    refused = "FileSystem SerialNumber VolumeName"

    def __init__(self, name: str) -> None:
        self._name = name

    @property
    def name(self) -> str:
        return self._name

    path = name

    @property
    def drive_letter(self) -> str:
        return self._name[0].upper() if self._name.endswith(":") else ""

    @property
    def share_name(self) -> str:
        return "" if self.drive_letter else self._name

    @property
    def drive_type(self) -> int:
        return 2 if self.drive_letter else 3

    @property
    def is_ready(self) -> bool:
        return operations.exists(self._name + "\\", folder=True)

    @property
    def root_folder(self) -> Folder:
        return Folder(self._name + "\\")

    @property
    def free_space(self) -> int | float:
        with reporting(self._name):
            return _bytes(shutil.disk_usage(locate(self._name + "\\")).free)

    available_space = free_space

    @property
    def total_size(self) -> int | float:
        with reporting(self._name):
            return _bytes(shutil.disk_usage(locate(self._name + "\\")).total)


class Entry(StandIn):
    default_member = "path"
    is_folder: ClassVar[bool]

    def __init__(self, written: str) -> None:
        self._written = written

    @property
    def path(self) -> str:
        return self._written

    short_path = path

    @property
    def name(self) -> str:
        """Return the name, in the letter case that it has on disk."""
        name = paths.name_of(self._written)
        on_disk = locate(self._written).name if paths.is_valid(name) else name
        return on_disk if name in (".", "..") or on_disk.casefold() == name.casefold() else name

    @name.setter
    def name(self, name: str) -> None:
        if not name or name != paths.name_of(name):
            raise ScriptError(5, detail=f"{name!r} is not a name")
        self.move(paths.joined(paths.parent_of(self._written), name))

    @property
    def short_name(self) -> str:
        return self.name

    @property
    def parent_folder(self) -> Variant:
        return Folder(paths.parent_of(self._written) or ".") if paths.name_of(self._written) else NOTHING

    @property
    def drive(self) -> Drive:
        return Drive(ntpath.splitdrive(self._written)[0])

    @property
    def date_last_modified(self) -> datetime:
        return _on_clock(self._status().st_mtime)

    @property
    def date_created(self) -> datetime:
        """Return when it was created or, where the system does not say, last written."""
        status = self._status()
        return _on_clock(getattr(status, "st_birthtime", status.st_mtime))

    @property
    def date_last_accessed(self) -> datetime:
        return _on_clock(self._status().st_atime)

    @property
    def attributes(self) -> int:
        writable = self._status().st_mode & stat.S_IWUSR
        return (_DIRECTORY if self.is_folder else _ARCHIVE) | (0 if writable else _READ_ONLY)

    @attributes.setter
    def attributes(self, flags: int) -> None:
        """Set a file's read-only flag, which is the only one with an equivalent."""
        mode = stat.S_IMODE(self._status().st_mode)
        if not self.is_folder:
            with reporting(self._written):
                locate(self._written).chmod(mode & ~0o222 if flags & _READ_ONLY else mode | stat.S_IWUSR)

    def copy(self, destination: str, over_write_files: bool = True) -> None:
        operations.copy(self._written, destination, folder=self.is_folder, overwrite=over_write_files)

    def move(self, destination: str) -> None:
        self._written = operations.move(self._written, destination, folder=self.is_folder)

    def delete(self, force: bool = False) -> None:
        operations.delete(self._written, folder=self.is_folder, force=force)

    def _status(self) -> os.stat_result:
        with reporting(self._written):
            return locate(self._written).stat()


class File(Entry):
    is_folder = False

    @property
    def size(self) -> int | float:
        return _bytes(self._status().st_size)

    @property
    def type(self) -> str:
        suffix = ntpath.splitext(self._written)[1][1:].upper()
        return "Text Document" if suffix == "TXT" else f"{suffix} File".lstrip()

    def open_as_text_stream(self, io_mode: int = READING, format: int = 0) -> TextStream:
        return open_stream(self._written, io_mode, create=False, text_format=format)


class Folder(Entry):
    is_folder = True
    ignored = {"type": "File Folder"}

    @property
    def size(self) -> int | float:
        with reporting(self._written):
            return _bytes(
                sum(one.stat().st_size for one in locate(self._written).rglob("*") if one.is_file())
            )

    @property
    def is_root_folder(self) -> bool:
        return not paths.name_of(self._written)

    @property
    def files(self) -> HostObject:
        return Files(self._written)

    @property
    def sub_folders(self) -> HostObject:
        return Folders(self._written)

    def create_text_file(self, file_name: str, overwrite: bool = True, unicode: bool = False) -> TextStream:
        return create_text_file(paths.joined(self._written, file_name), overwrite, unicode)


class Files(Items[Entry]):
    first_position = 1

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def _items(self) -> Sequence[Entry]:
        return [File(written) for written in paths.children(self._folder, folders=False)]


class Folders(Files):
    def add(self, name: str) -> Folder:
        return create_folder(paths.joined(self._folder, name))

    def _items(self) -> Sequence[Entry]:
        return [Folder(written) for written in paths.children(self._folder, folders=True)]


def create_text_file(written: str, overwrite: bool, unicode: bool) -> TextStream:
    return open_stream(written, WRITING, create=True, text_format=-unicode, overwrite=overwrite)


def create_folder(written: str) -> Folder:
    with reporting(written), changing(path := locate(written)):
        path.mkdir()
    return Folder(paths.normalised(written))


def _on_clock(seconds: float) -> datetime:
    """Return a file's time in the zone of `Now`, with which scripts compare it."""
    return local_time(datetime.fromtimestamp(int(seconds), UTC))

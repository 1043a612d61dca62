"""Paths as scripts write them."""

from __future__ import annotations

import errno
import fnmatch
import ntpath
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from airflow_provider_dts.errors import StoreError, UnsupportedError
from airflow_provider_dts.runtime.context import current_step
from airflow_provider_dts.scripting.com.base import binding_required
from airflow_provider_dts.stores.files import replacement
from airflow_provider_dts.stores.files.folders import changing
from airflow_provider_dts.vbscript import ScriptError

BAD_NAME, FILE_NOT_FOUND, ALREADY_EXISTS, PERMISSION_DENIED, PATH_NOT_FOUND = 52, 53, 58, 70, 76
SEPARATORS = ("\\", "/")

_LONGEST_NAME = 255
_NUMBERS = {
    errno.EEXIST: ALREADY_EXISTS,
    errno.EACCES: PERMISSION_DENIED,
    errno.EPERM: PERMISSION_DENIED,
    errno.EISDIR: PERMISSION_DENIED,
    errno.EROFS: PERMISSION_DENIED,
    errno.ENOSPC: 61,
    errno.ENOTDIR: PATH_NOT_FOUND,
    errno.ENAMETOOLONG: BAD_NAME,
}
_NEVER_IN_A_NAME = re.compile(r'[\x00-\x1f\ud800-\udc7f\udd00-\udfff*?"<>|]')


def is_valid(written: str) -> bool:
    return bool(written.strip()) and not _NEVER_IN_A_NAME.search(written)


def locate(written: str) -> Path:
    if not is_valid(written):
        raise ScriptError(BAD_NAME, detail=repr(written))
    # What an empty variable leaves of `folder & "\\*.*"` must not mean this machine's root.
    if written.startswith("\\") and not written.startswith("\\\\"):
        raise UnsupportedError(f"The path {written} has no drive. Look for an empty folder name before it.")
    with binding_required(), reporting(written):
        return current_step.get().locate(written)


@contextmanager
def reporting(written: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        number = _NUMBERS.get(error.errno or 0, 75)
        if error.errno == errno.ENOENT:
            in_folder = error.filename and Path(error.filename).parent.is_dir()
            number = FILE_NOT_FOUND if in_folder else PATH_NOT_FOUND
        raise ScriptError(number, detail=written) from None


def write_whole(written: str, content: bytes | Iterable[bytes], *, overwrite: bool = True) -> None:
    """Write a file so that no reader sees it half done, and a failure leaves the old one."""
    path = locate(written)
    if not path.parent.is_dir():
        raise ScriptError(PATH_NOT_FOUND, detail=written)
    if path.exists() and not overwrite:
        raise ScriptError(ALREADY_EXISTS, detail=written)
    try:
        with changing(path):
            replacement.write_whole(path, content)
    except StoreError as error:
        raise ScriptError(PERMISSION_DENIED, detail=str(error)) from None


def joined(folder: str, name: str) -> str:
    if not folder or not name:
        return folder + name
    if folder.endswith(SEPARATORS):
        return folder + (name[1:] if name.startswith(SEPARATORS) else name)
    if name.startswith(SEPARATORS) or folder.endswith(":"):
        return folder + name
    return folder + ("/" if _is_posix(folder) else "\\") + name


def normalised(written: str) -> str:
    path = ntpath.normpath(written + "\\" if written.endswith(":") else written)
    return path.replace("\\", "/") if _is_posix(written) else path


def name_of(written: str) -> str:
    return ntpath.basename(written.rstrip("\\/"))


def parent_of(written: str) -> str:
    return ntpath.dirname(written.rstrip("\\/")) if name_of(written) else ""


def has_wildcard(written: str) -> bool:
    return bool(re.search(r"[*?]", name_of(written)))


def children(folder: str, *, folders: bool, pattern: str = "*") -> list[str]:
    """Return a folder's entries in the order of their names, as on NTFS."""
    patterns = _patterns_for(pattern.casefold().replace("[", "[[]"))
    with reporting(folder):
        names = [
            entry.name
            for entry in locate(folder or ".").iterdir()
            if (entry.is_dir() if folders else entry.is_file())
            and any(fnmatch.fnmatchcase(_with_dot(entry.name.casefold()), one) for one in patterns)
        ]
    return [joined(folder, name) for name in sorted(names, key=str.upper)]


def _patterns_for(pattern: str) -> list[str]:
    """Return patterns for names that have a dot. A `?` that ends a stem or an extension may match nothing."""

    def shorter(part: str) -> list[str]:
        return [part[:length] for length in range(len(part.rstrip("?")), min(len(part), _LONGEST_NAME) + 1)]

    stem, dot, extension = pattern.rpartition(".")
    if not dot:
        return [each + ending for each in shorter(pattern) for ending in ("", ".")]
    patterns = [f"{one}.{other}" for one in shorter(stem) for other in shorter(extension)]
    return [*patterns, stem] if extension == "*" and "." in stem else patterns


def _with_dot(name: str) -> str:
    """Return a name as Windows matches it, so that `*.*` and `*.` take one with no extension."""
    return name if "." in name else f"{name}."


def _is_posix(written: str) -> bool:
    return "/" in written and "\\" not in written

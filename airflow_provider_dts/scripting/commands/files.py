"""The commands that work on files. One that fails as it would on Windows raises `ScriptError`."""

from __future__ import annotations

import ntpath
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import IO

from airflow_provider_dts.code_pages import AS_WINDOWS
from airflow_provider_dts.errors import UnsupportedError
from airflow_provider_dts.model.settings import SETTINGS_FILE
from airflow_provider_dts.runtime.context import current_step
from airflow_provider_dts.scripting.com.filesystem import operations, paths
from airflow_provider_dts.scripting.com.filesystem.paths import locate, reporting
from airflow_provider_dts.scripting.commands.arguments import Arguments
from airflow_provider_dts.scripting.commands.command_state import CommandState
from airflow_provider_dts.services.command_lines import plain
from airflow_provider_dts.stores.files.folders import changing
from airflow_provider_dts.vbscript import ScriptError

_CHUNK_BYTES = 1 << 20
_DEPLOYED = (".bas", ".dts", ".py", ".yaml", ".yml")
_END_OF_TEXT = b"\x1a"


class FileCommands:
    """Each public method that is named after a command runs it."""

    def __init__(self, state: CommandState, arguments: Arguments | None = None) -> None:
        self._state, (self._switches, self._words) = state, arguments or Arguments(set(), [])

    def path(self, word: str) -> str:
        if paths.has_wildcard(plain(word)) and not paths.has_wildcard(word):  # It came from a global.
            raise ScriptError(paths.BAD_NAME, detail=plain(word))
        return self._state.path(word)

    def matches(self, word: str, *, folders: bool = False) -> list[str]:
        """Return the files, or the folders, that a name or a pattern matches."""
        path = self.path(word)
        if not paths.has_wildcard(path):
            return [path] if operations.exists(path, folder=folders) else []
        if not operations.exists(parent := paths.parent_of(path), folder=True):
            return []
        return paths.children(parent, folders=folders, pattern=paths.name_of(path))

    def exists(self, word: str) -> bool:
        word = re.sub(r'(?i)(?<=\\)nul(?="?$)', "", word)  # `folder\nul` asks for the folder.
        return bool(plain(word).strip('"') and (self.matches(word) or self.matches(word, folders=True)))

    def copy(self) -> None:
        groups = re.sub(r" ?\+ ?", "+", " ".join(each.replace(" ", "\0") for each in self._words)).split(" ")
        self._words = [each.replace("\0", " ") for each in groups]
        source, destination = self._pair(".")
        sources = re.findall(r'(?:"[^"]*"|[^+"])+', source)
        files = [file for each in sources if not is_nul(each) for file in self._sources(each)]
        if is_nul(destination):
            return
        new = self.path(destination)
        if len(sources) == 1 and files and (_is_folder(new) or paths.has_wildcard(new) or len(files) == 1):
            for file in files:
                operations.copy(file, _new_path(file, new), folder=False, overwrite=True)
        else:
            self._join(
                files, files[0] if len(groups) == 1 and files else _new_path(files[0], new) if files else new
            )

    def xcopy(self) -> None:
        source, destination = self._pair(".")
        old, new = self.path(source), self.path(destination)
        if is_tree := _is_folder(old):
            old = paths.joined(old, "*")
        is_one = not paths.has_wildcard(old) and not _is_folder(new) and not new.endswith(paths.SEPARATORS)
        if is_one and not (operations.exists(new, folder=False) or paths.has_wildcard(new)):
            raise ScriptError(5, f"Windows would ask whether {new} is a file or a folder. Use `copy`")
        top = paths.parent_of(operations.existing(old, folder=False) if is_one else old)
        root, found = operations.existing(top, folder=True), False
        folder, mask = ntpath.split(new) if is_one or paths.has_wildcard(new) else (new, "*")
        for parent in list(_tree(root, bool(self._switches & {"s", "e"}))):
            into = paths.joined(folder, parent[len(root) :].lstrip("\\/"))
            files = paths.children(parent, folders=False, pattern=paths.name_of(old))
            with reporting(into):
                if files or "e" in self._switches:
                    locate(into).mkdir(parents=True, exist_ok=True)
                for file in files:
                    found, copied = True, _new_path(file, paths.joined(into, mask))
                    is_current = locate(copied).exists() and _changed(copied) >= _changed(file)
                    if not ("d" in self._switches and is_current):
                        operations.copy(file, copied, folder=False, overwrite=True)
        if not (found or is_tree):
            raise ScriptError(paths.FILE_NOT_FOUND, detail=old)

    def move(self) -> None:
        source, destination = self._pair(".")
        new, is_folder = self.path(destination), _is_folder(self.path(source))
        found = [self.path(source)] if is_folder else self._sources(source)
        if not _is_folder(new) and (len(found) > 1 or new.endswith(paths.SEPARATORS)):
            raise ScriptError(paths.PATH_NOT_FOUND, detail=new)
        for old in list(map(_not_deployed, found)):
            moved = _new_path(old, new)
            if not is_folder and locate(moved) != locate(old) and operations.exists(moved, folder=False):
                with reporting(moved), changing(locate(old), locate(moved)):
                    shutil.move(locate(old), locate(moved))
            else:
                operations.move(old, moved, folder=is_folder)

    def ren(self) -> None:
        source, name = self._pair()
        if ntpath.dirname(mask := plain(name.replace('"', ""))):
            raise ScriptError(paths.BAD_NAME, detail=f"{mask} must be a name, without a folder")
        self.path(name)
        is_folder = _is_folder(self.path(source))
        found = [self.path(source)] if is_folder else self._sources(source)
        for old in list(map(_not_deployed, found)):
            new = paths.joined(paths.parent_of(old), _masked(paths.name_of(old), mask))
            operations.move(old, new, folder=is_folder)

    def delete(self) -> None:
        """Run `del`, to which a file that is not there is no failure."""
        for word in self._some():
            if "q" not in self._switches and self.path(word).endswith(paths.SEPARATORS):
                detail = f"Windows would ask before emptying {self.path(word)}"
                raise ScriptError(5, f"{detail}. Look for an empty variable after it, or add /q")
            folder, pattern = ntpath.split(self._inside(word))
            parents = _tree(folder, "s" in self._switches) if _is_folder(folder) else ()
            files = [
                file for each in parents for file in paths.children(each, folders=False, pattern=pattern)
            ]
            for file in list(map(_not_deployed, files)):
                operations.delete(file, folder=False, force="f" in self._switches)
            if not files:
                current_step.get().log(f"del: Nothing matches {self.path(word)}.")

    def md(self) -> None:
        for path in map(self.path, self._some()):
            with reporting(path), changing(folder := locate(path)):
                folder.mkdir(parents=True)

    def rd(self) -> None:
        for path in map(self.path, self._some()):
            if any(locate(operations.existing(path, folder=True)).iterdir()) and "s" not in self._switches:
                raise ScriptError(paths.PERMISSION_DENIED, "The directory is not empty", detail=path)
            operations.delete(_not_deployed(path), folder=True, force=True)

    def type(self) -> Iterator[bytes]:
        for file in [file for word in self._some() if not is_nul(word) for file in self._sources(word)]:
            yield from _content(file)

    def find(self, given: IO[bytes] | None, show: Callable[[str], None]) -> int:
        """Show the lines that hold a text, and return 1 if there are none."""
        fold = str.lower if "i" in self._switches else str
        wanted, *words = self._words or [""]
        wanted, is_found = fold(plain(wanted.strip('"').replace('""', '"'))), False
        for file in [file for word in words for file in self._sources(word)] or [""]:
            title, count = f"\r\n---------- {file.upper()}" if file else "", 0
            show(f"{title}\r\n" if file and "c" not in self._switches else "")
            with reporting(file), locate(file).open("rb") if file else nullcontext(given or ()) as lines:
                for line in (
                    each.decode(self._state.binder.ansi, AS_WINDOWS).rstrip("\r\n") for each in lines
                ):
                    current_step.get().signal.check()
                    if (wanted != "" and wanted in fold(line)) != ("v" in self._switches):
                        count, is_found = count + 1, True
                        show("" if "c" in self._switches else f"{line}\r\n")
            show(f"{title}{': ' * bool(file)}{count}\r\n" if "c" in self._switches else "")
        return int(not is_found)

    def listing(self) -> list[str]:
        """Return the lines of `dir /b`."""
        found = []
        for word in self._words or ["."]:
            folder, pattern = ntpath.split(self._inside(word))
            for parent in _tree(operations.existing(folder, folder=True), "s" in self._switches):
                kinds = [
                    kind
                    for kind, left_out in ((False, "ad"), (True, "a-d"))
                    if left_out not in self._switches
                ]
                names = [
                    each for kind in kinds for each in paths.children(parent, folders=kind, pattern=pattern)
                ]
                names.sort(key=str.upper)
                if self._switches & {"od", "o-d"}:
                    names.sort(key=_changed)
                found += names[:: -1 if self._switches & {"o-n", "o-d"} else 1]
        if not found and any(map(paths.has_wildcard, self._words)):
            raise ScriptError(paths.FILE_NOT_FOUND, detail=plain(" ".join(self._words)))
        return found if "s" in self._switches else list(map(paths.name_of, found))

    def _some(self) -> list[str]:
        if not self._words or not all(plain(word).strip('" ') for word in self._words):
            raise ScriptError(5, "A file's name is missing or empty")
        return self._words

    def _pair(self, *default: str) -> list[str]:
        if len(words := self._some()) == 1:
            words = [*words, *default]
        if len(words) != 2:
            raise ScriptError(5, "The command takes two names. Put quotes round one that has blanks")
        return words

    def _inside(self, word: str) -> str:
        """Return the path, or for a folder the pattern of all that it holds."""
        return paths.joined(path, "*") if _is_folder(path := self.path(word)) else path

    def _sources(self, word: str) -> list[str]:
        if _is_folder(path := self.path(word)):
            found = paths.children(path, folders=False)
        else:
            found = self.matches(word)
        if not found:
            raise ScriptError(paths.FILE_NOT_FOUND, detail=path)
        return found

    def _join(self, files: list[str], new: str) -> None:
        """Join files. As text, which is the default, each loses the Ctrl-Z at its end."""
        parts = [file for position, file in enumerate(files) if not position or locate(file) != locate(new)]
        is_text = "b" not in self._switches
        paths.write_whole(new, (piece for file in parts for piece in _content(file, is_text=is_text)))


def is_nul(word: str) -> bool:
    return word.strip('"').lower() in ("nul", "nul:")


def _is_folder(path: str) -> bool:
    return operations.exists(path, folder=True)


def _changed(path: str) -> float:
    return locate(path).stat().st_mtime


def _tree(folder: str, is_deep: bool) -> Iterator[str]:
    yield folder
    for child in paths.children(folder, folders=True) if is_deep else ():
        if not locate(child).is_symlink():
            yield from _tree(child, is_deep)


def _content(file: str, *, is_text: bool = False) -> Iterator[bytes]:
    with reporting(file), locate(file).open("rb") as stream:
        left = locate(file).stat().st_size  # No more, as `type a >> a` would never end.
        while chunk := stream.read(min(left, _CHUNK_BYTES)):
            current_step.get().signal.check()
            left -= len(chunk)
            yield chunk.removesuffix(_END_OF_TEXT) if is_text and not left else chunk


def _not_deployed(path: str) -> str:
    """Refuse to remove a package, a DAG file or the settings. On Windows, commands started far from those."""
    local, folder = locate(path).resolve(), current_step.get().run.binder.package_folder.resolve()
    files = [local, *local.rglob("*")] if folder in local.parents else []
    if local.name == SETTINGS_FILE or any(each.suffix.lower() in _DEPLOYED for each in files):
        raise UnsupportedError(
            f"{path} may be a package, a DAG file or the settings, or hold one. Give a full path."
        )
    return path


def _new_path(old: str, destination: str) -> str:
    if _is_folder(destination):
        return paths.joined(destination, paths.name_of(old))
    if destination.endswith(paths.SEPARATORS):
        raise ScriptError(paths.PATH_NOT_FOUND, detail=destination)
    return paths.joined(paths.parent_of(destination), _masked(paths.name_of(old), paths.name_of(destination)))


def _masked(name: str, mask: str) -> str:
    """Return the new name that a mask such as `*.bak` gives."""
    new, position = "", 0
    for index, character in enumerate(mask):
        if character == "*":
            following = mask[index + 1 : index + 2]
            end = name.rfind(following, position) if following not in ("", "?") else -1
            end = len(name) if end < 0 else end
            new, position = new + name[position:end], end
        elif character == ".":
            new, position = new + ".", name.find(".", position) + 1 or len(name)
        else:
            old = name[position : position + 1].strip(".")
            new, position = new + (old if character == "?" else character), position + len(old)
    return new.rstrip(". ")

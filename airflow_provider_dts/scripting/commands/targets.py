"""Decides what a command names: one of `cmd`'s own, a batch file, a script, `dtsrun` or a program."""

from __future__ import annotations

import ntpath
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from airflow_provider_dts.encodings import decode
from airflow_provider_dts.errors import DtsError, UnsupportedError
from airflow_provider_dts.model.settings import SETTINGS_FILE, look_up
from airflow_provider_dts.runtime.files import read_up_to
from airflow_provider_dts.runtime.paths import UnboundError
from airflow_provider_dts.scripting.com.filesystem.paths import children
from airflow_provider_dts.scripting.commands.command_state import CommandState
from airflow_provider_dts.services.command_lines import UNKNOWN, VALUE_MARK, plain, split_command_line
from airflow_provider_dts.vbscript import ScriptError

MAX_FILE_BYTES = 1 << 20
"""Of a batch file or a script."""

# The commands that are run here, each with its switches. None means that its text is not read for switches.
SWITCHES: dict[str, str | None] = {
    **dict.fromkeys(["call", "cls", "color", "echo", "endlocal", "goto", "pause", "prompt", "setlocal"]),
    **dict.fromkeys(["md", "popd", "pushd", "ren", "shift", "type"], ""),
    **dict.fromkeys(["path", "ping", "rem", "start", "title", "verify"]),
    "cd": "d",
    "copy": "a b v y z",
    "date": "t",
    "del": "f q s",
    "dir": "b s ad a-d on o-n od o-d",
    "exit": "b",
    "find": "c i v",
    "move": "y",
    "rd": "q s",
    "set": "a p",
    "time": "t",
    "timeout": "t nobreak",
    "xcopy": "c d e f h i k q r s v y z",
}
_ALIASES = {"chdir": "cd", "erase": "del", "mkdir": "md", "rename": "ren", "rmdir": "rd"}
_STOOD_IN_FOR = ("find", "ping", "timeout", "xcopy")
_OF_WINDOWS = """
    assoc at attrib break cacls chcp choice comp compact expand fc findstr forfiles ftp ftype iisreset
    mklink mode more msg net netsh reg robocopy sc schtasks shutdown sort subst taskkill tasklist tree ver
    vol whoami wmic"""
"""This machine's program of such a name, if it has one, takes other arguments."""
_KINDS: dict[str, TargetKind] = {".bat": "batch", ".cmd": "batch", ".vbs": "script", ".js": "script"}
_OWN_NAME = re.compile(r"(?:echo|cd|chdir|rem)(?=[.(])|[a-z]++(?![^\s/\\,;=:+\"])", re.IGNORECASE)
_NAME_WORD = re.compile(r'(?:"[^"]*+"?|[^\s"])++')
_LEADING_SWITCH = re.compile(r"\s*(cmd|dtsrun)(\.exe)?(?=/)", re.IGNORECASE)
# A path alone, or after a switch: `C:\x`, `/FC:\x`, `/out:C:\x`, `--to=\\host\share`.
_PATH_ARGUMENT = re.compile(r"(|[-/]\w|[-/]{0,2}[\w-]+=|[-/]{1,2}[\w-]+:)([A-Za-z]:\\.*|\\\\\w[^\\]*\\.+)")
_MOST_WORDS_IN_A_NAME = 8

TargetKind = Literal["own", "cmd", "batch", "script", "dtsrun", "program"]


class ProgramNotFoundError(DtsError):
    pass


class CommandTarget(NamedTuple):
    kind: TargetKind
    name: str
    """Of a batch file or script, its full path as the package would write it."""
    rest: str
    """The text after the name."""
    local: tuple[str, ...] = ()
    """A program's path on this machine, and any arguments that the settings give it."""
    is_mapped: bool = False


def target_of(line: str, state: CommandState, *, in_cmd: bool) -> CommandTarget:
    """Return what the line starts. Outside `cmd`, its own commands are only programs' names."""
    line = line.lstrip()
    if in_cmd and (own := _own(line)):
        return own
    names = list(_names(line))
    if not names:
        raise DtsError("The command line is empty.")
    for name, rest in names:
        if local := _mapped_program(name, state):
            return CommandTarget("program", name, rest, local, is_mapped=True)
    for name, rest in names:
        stem = _stem(name)
        if stem in ("cmd", "command", "%comspec%", "dtsrun"):
            return CommandTarget("dtsrun" if stem == "dtsrun" else "cmd", stem, rest)
        if stem in ("cscript", "wscript"):
            return _script_after_host(rest, state)
        if stem == "xcopy" or (in_cmd and stem in _STOOD_IN_FOR):
            return CommandTarget("own", stem, rest)
    if in_cmd and (stem := _stem(names[0][0])) in _OF_WINDOWS.split():
        raise UnsupportedError(f"`{stem}` is part of Windows, and is not supported. {_advice(stem)}")
    for name, rest in names:
        if target := _find(name, rest, state):
            return target
    name = plain(names[0][0])
    raise ProgramNotFoundError(
        f"There is no program {name}. Install it on the workers' PATH, or correct the path maps. "
        + _advice(name)
    )


def program_arguments(target: CommandTarget, state: CommandState) -> list[str]:
    """Return a program's path and arguments. In a mapped command, `%1` and `%*` pick from the old ones."""
    given = [_local_words(word, state, target.is_mapped) for word in split_command_line(target.rest)]
    picks = {f"%{number}": given[number - 1 : number] for number in range(1, 10)} | {"%*": given}
    words = target.local if picks.keys() & target.local else (*target.local, "%*")
    return [each for word in words for group in picks.get(word, [[word]]) for each in group]


def read_source(target: CommandTarget, state: CommandState) -> str:
    """Return the text of a batch file or script."""
    try:
        content = read_up_to(state.locate(target.name), MAX_FILE_BYTES)
    except OSError as error:
        raise ProgramNotFoundError(
            f"Cannot read {target.name}: {error.strerror}. Check the path maps."
        ) from None
    if content is None:
        raise UnsupportedError(f"{target.name} has over {MAX_FILE_BYTES:,} bytes. Split it.")
    return decode(content, "ansi", state.binder.ansi).partition("\x1a")[0]


def _own(line: str) -> CommandTarget | None:
    if re.fullmatch(r"[a-z]:\\?\s*", line, re.IGNORECASE):
        return CommandTarget("own", "drive", line[:2])
    if match := _OWN_NAME.match(line):
        name = _ALIASES.get(match[0].lower(), match[0].lower())
        if name in SWITCHES and name not in _STOOD_IN_FOR:
            return CommandTarget("own", name, line[match.end() :])
    return None


def _names(line: str) -> Iterator[tuple[str, str]]:
    """Like Windows, try ever more words as the name of a program whose path has spaces and no quotes."""
    line = _LEADING_SWITCH.sub(r"\g<0> ", line) if _LEADING_SWITCH.match(line) else line
    for count, word in enumerate(islice(_NAME_WORD.finditer(line), _MOST_WORDS_IN_A_NAME)):
        if count and (ntpath.splitdrive(word[0].strip('"'))[0] or word[0].startswith(("/", "-", '"'))):
            return
        yield (name := line[: word.end()].replace('"', "")), line[word.end() :]
        if line.startswith('"') or not ntpath.dirname(name) or name.lower().endswith((".exe", *_KINDS)):
            return


def _stem(name: str) -> str:
    return ntpath.basename(name).lower().removesuffix(".exe").removesuffix(".com")


def _advice(name: str) -> str:
    return f"To run something else, add `{_stem(name)}: COMMAND` under `programs:` in {SETTINGS_FILE}."


def _mapped_program(name: str, state: CommandState) -> tuple[str, ...]:
    for bindings, folder in state.binder.layers:
        command = look_up(bindings.programs, name, ntpath.basename(name), _stem(name), f"{_stem(name)}.exe")
        if words := split_command_line(command or ""):
            program = str(folder / words[0]) if "/" in words[0] else words[0]
            if not (found := shutil.which(program)):
                raise UnsupportedError(
                    f"The settings run {words[0]} for {name}, and there is no such program. Install it."
                )
            return str(Path(found).absolute()), *words[1:]
    return ()


def _script_after_host(rest: str, state: CommandState) -> CommandTarget:
    for word in _NAME_WORD.finditer(rest):
        if word[0].lower().endswith((".vbs", ".js", '.vbs"', '.js"')) or UNKNOWN in word[0]:
            return CommandTarget("script", state.path(word[0]), rest[word.end() :])
        if not re.fullmatch(r"//?(nologo|logo|b|i|t:\d+)", word[0], re.IGNORECASE):
            raise UnsupportedError(
                f"`cscript {plain(word[0])}` is not supported. Give it a .vbs or .js file."
            )
    raise UnsupportedError("`cscript` needs a .vbs or .js file.")


def _find(name: str, rest: str, state: CommandState) -> CommandTarget | None:
    bare = name[:-4] if name.lower().endswith(".exe") else name
    folders = [] if ntpath.dirname(name) else state.environment.get("PATH", "").split(";")
    for folder in ["", *(each for each in folders if "\\" in each)]:
        for candidate in dict.fromkeys([name, bare, *(bare + suffix for suffix in (".exe", ".bat", ".cmd"))]):
            with suppress(OSError, *([UnboundError] if folder else [])):
                if target := _in_file(ntpath.join(folder, candidate), rest, state):
                    return target
    if not ntpath.dirname(name):
        search_path, bare = state.program_environment()["PATH"], plain(bare)
        if found := shutil.which(bare, path=search_path) or shutil.which(bare.lower(), path=search_path):
            return CommandTarget("program", name, rest, (found,))
    return None


def _in_file(name: str, rest: str, state: CommandState) -> CommandTarget | None:
    if not (path := state.locate(name)).is_file():
        return None
    start = b""
    with suppress(PermissionError), path.open("rb") as file:
        start = file.read(2)
    if start != b"#!" and (kind := _KINDS.get(path.suffix.lower())):
        return CommandTarget(kind, state.path(name), rest)
    if start == b"MZ" and os.name != "nt":
        raise UnsupportedError(f"{plain(name)} is a Windows program, which cannot run here. {_advice(name)}")
    is_program = ntpath.dirname(name) or os.access(path, os.X_OK)
    return CommandTarget("program", name, rest, (str(path),)) if is_program else None


def _local_words(word: str, state: CommandState, expands: bool) -> list[str]:
    """Map an argument's path. Windows' programs expanded wildcards, and this machine's need it done."""
    match = None if word.startswith(VALUE_MARK) else _PATH_ARGUMENT.fullmatch(word)
    if expands and re.search(r"[*?]", ntpath.basename(word)) and not (match and match[1]):
        folder, pattern = ntpath.split(state.path(word))
        with suppress(ScriptError):
            if found := children(folder, folders=False, pattern=pattern):
                return [str(state.locate(each)) for each in found]
    if match:
        return [match[1] + str(state.locate(match[2])) + ("/" if word.endswith("\\") else "")]
    return [plain(word)]

"""Finds what is wrong with a command line, and with the batch files that it starts, without running any."""

from __future__ import annotations

import ntpath
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.model.tasks.execute_package import ExecutePackage
from airflow_provider_dts.runtime.paths import UnboundError
from airflow_provider_dts.scripting.commands import arguments
from airflow_provider_dts.scripting.commands.arithmetic import calculate
from airflow_provider_dts.scripting.commands.batch import BatchFile
from airflow_provider_dts.scripting.commands.command_state import CommandState
from airflow_provider_dts.scripting.commands.script_host import script_of, script_problems
from airflow_provider_dts.scripting.commands.syntax import (
    Chain,
    Command,
    For,
    If,
    LineParser,
    Redirection,
    Simple,
    words_of,
)
from airflow_provider_dts.scripting.commands.targets import (
    CommandTarget,
    ProgramNotFoundError,
    program_arguments,
    target_of,
)
from airflow_provider_dts.services.command_lines import UNKNOWN, plain
from airflow_provider_dts.services.dtsrun import dtsrun_arguments

_WITH_PATHS = ("cd", "copy", "del", "dir", "md", "move", "pushd", "rd", "ren", "type", "xcopy")
_NEW_ARGUMENTS = re.compile(r"\s*(:[^:]|shift)", re.IGNORECASE)  # A label may be called with others.
_OF_WINDOWS = re.compile(r"\.(exe|com)\b", re.IGNORECASE)
_WRITTEN = re.compile(r"\.(bat|cmd|vbs|js)\b", re.IGNORECASE)
_LEAVING = re.compile(r"(goto|exit)\b", re.IGNORECASE)
_ONLY_A_RUN = "Only a run can tell what this command starts."


FindingKind = Literal["refused", "missing", "not_here", "unbound", "unknown", "program"]
"""Only "refused" is sure to fail. A Windows program that is "missing" may be on a path that is never taken.
What is "not_here" may be on the workers, or be written by an earlier step."""


class CommandFinding(NamedTuple):
    kind: FindingKind
    where: str
    """The batch file and line, if there is one, as the start of a sentence."""
    message: str
    """For a "program", its name."""


@dataclass
class Review:
    findings: list[CommandFinding] = field(default_factory=list)
    children: list[tuple[str, ExecutePackage]] = field(default_factory=list)
    """What `dtsrun` lines run, each after its batch file and line."""


def review(line: str, state: CommandState) -> Review:
    """Follow a line whose variables are expanded. Each line of a batch file is read once, in order."""
    reviewer = _Reviewer(state)
    reviewer.line(line, in_cmd=False)
    return Review(list(dict.fromkeys(reviewer.found.findings)), reviewer.found.children)


class _Reviewer:
    def __init__(self, state: CommandState) -> None:
        self.found = Review()
        self._state = state.copy()
        self._state.is_checking = True
        self._batch: BatchFile | None = None
        self._read: set[str] = set()
        self._assigned: set[str] = set()
        self._loops: dict[str, str] = {}

    def line(self, text: str, *, in_cmd: bool) -> None:
        name = "".join(words_of(text)[:1])
        with self._noting():
            try:
                target = target_of(text, self._state, in_cmd=in_cmd)
            except (ProgramNotFoundError, UnboundError) as error:
                if UNKNOWN in name + self._state.folder:
                    self._add("unknown", _ONLY_A_RUN)
                elif isinstance(error, UnboundError):
                    raise
                else:
                    is_windows = (in_cmd or _OF_WINDOWS.search(text)) and not _WRITTEN.search(text)
                    self._add("missing" if is_windows else "not_here", str(error))
            else:
                self._target(target)

    @property
    def _where(self) -> str:
        return self._batch.where if self._batch else ""

    def _add(self, kind: FindingKind, message: str) -> None:
        self.found.findings.append(CommandFinding(kind, self._where, plain(message).replace(UNKNOWN, "...")))

    @contextmanager
    def _noting(self) -> Iterator[None]:
        try:
            yield
        except ProgramNotFoundError as error:
            self._add("not_here", str(error))
        except DtsError as error:
            self._add("unbound" if isinstance(error, UnboundError) else "refused", str(error))

    def _target(self, target: CommandTarget) -> None:
        if target.kind == "own":
            self._own(target)
        elif target.kind == "cmd":
            line, self._state.delays_expansion = arguments.line_of_cmd(target)
            self._cmd(line)
        elif target.kind == "program":
            self._add("program", plain(target.name))
            if UNKNOWN not in target.rest + self._state.folder:
                program_arguments(target._replace(is_mapped=False), self._state)
        elif target.kind == "dtsrun":
            self._dtsrun(target)
        elif UNKNOWN in target.name:
            self._add("unknown", _ONLY_A_RUN)
        elif target.kind == "script":
            for number, message in script_problems(script_of(target, self._state)):
                self._add("refused", f"{ntpath.basename(target.name)}, line {number}: {message}")
        elif target.name.lower() not in self._read:
            self._read.add(target.name.lower())
            self._file(BatchFile.of(target, self._state))

    def _dtsrun(self, target: CommandTarget) -> None:
        given = dtsrun_arguments(f"dtsrun {target.rest}") or []
        known = [each for each in given if UNKNOWN not in each]
        if known != given and not any(each[1:2].upper() in ("F", "G", "N") for each in known):
            self._add("unknown", _ONLY_A_RUN)
        else:
            locale = self._state.binder.settings.locale
            _, task = arguments.call_of_dtsrun(target._replace(rest=" ".join(known)), locale)
            self.found.children.append((self._where, task))

    def _cmd(self, line: str) -> None:
        self._command(LineParser(self._state.expand(line), self._batch.line if self._batch else 0).parse())

    def _file(self, batch: BatchFile) -> None:
        outer, self._batch = self._batch, batch
        while batch.position < len(batch.lines):
            if _NEW_ARGUMENTS.match(batch.lines[batch.position]):
                batch.arguments[1:], batch.all_arguments = [], UNKNOWN
            with self._noting():
                if command := batch.next_command(self._state):
                    self._command(command)
                    if isinstance(command, Simple) and _LEAVING.match(command.text):
                        batch.skip_to_label()  # What follows is often notes, or another language.
        self._batch = outer

    def _command(self, command: Command | None) -> None:
        if self._batch and isinstance(command, Simple | For):
            self._batch.line = command.line
        with self._noting():
            match command:
                case Simple(text, redirections):
                    if text.strip():
                        self.line(self._state.expand_late(text, self._loops), in_cmd=True)
                    self._redirections(redirections)
                case Chain(_, commands, redirections):
                    for each in commands:
                        self._command(each)
                    self._redirections(redirections)
                case If():
                    self._command(command.then)
                    self._command(command.otherwise)
                    self._paths(command.operands if command.test == "exist" else [])
                case For():
                    if line := arguments.line_of_loop(command):
                        self._cmd(self._state.expand_late(line, self._loops))
                    letters = range(ord(command.variable), ord(command.variable) + 26)
                    self._loops |= dict.fromkeys(map(chr, letters), UNKNOWN)
                    self._command(command.body)

    def _redirections(self, redirections: list[Redirection]) -> None:
        self._paths([each.target for each in redirections])

    def _paths(self, words: list[str]) -> None:
        """Raise for a Windows path that is not mapped, as far as its text is known."""
        for word in words:
            text = self._state.expand_late(word, self._loops).replace('"', "").partition("+")[0]
            known = ntpath.dirname(text.partition(UNKNOWN)[0]) if UNKNOWN in text else text
            if all(ntpath.splitdrive(known)) and (UNKNOWN not in text or ntpath.basename(known)):
                self._state.locate(known)

    def _own(self, target: CommandTarget) -> None:
        name, rest, state = target.name, target.rest, self._state
        switches, words = arguments.arguments_of(target)
        if name in ("goto", "call") and (name == "goto" or rest.lstrip().startswith(":")):
            if self._batch and UNKNOWN not in rest:
                try:
                    self._batch.find(rest)
                except DtsError as error:  # Many files have such a jump on a path that they never take.
                    raise ProgramNotFoundError(str(error)) from None
        elif name in ("call", "start") and rest.strip():
            self.line(rest if name == "call" else arguments.line_of_start(target), in_cmd=True)
        elif name in ("ping", "timeout"):
            arguments.pause_of(target)
        elif name == "date":
            state.date()
        elif name == "setlocal":
            state.delays_expansion |= "enabledelayedexpansion" in rest.lower()
        elif name == "set" and "a" in switches:
            if UNKNOWN not in (assignment := arguments.assignment_of(target))[0]:
                calculate("=".join(assignment), state)
        elif name == "set":
            key, value = arguments.assignment_of(target)
            is_sure = key.upper() == "PATH" or key.upper() not in self._assigned  # Else a branch decides.
            state.assign(key, value if is_sure and not switches else UNKNOWN)
            self._assigned.add(key.upper())
        elif name in ("cd", "pushd") and words:
            folder = " ".join(words)
            state.folder = UNKNOWN if UNKNOWN in folder or folder.startswith("\\") else state.path(folder)
        elif name == "popd" or (name == "drive" and not state.folder.upper().startswith(rest.upper())):
            state.folder = UNKNOWN
        self._paths(words if name in _WITH_PATHS else [])

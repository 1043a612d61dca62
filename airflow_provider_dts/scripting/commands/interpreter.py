"""Runs command lines and batch files, as `cmd` did."""

from __future__ import annotations

import logging
import ntpath
import re
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from airflow_provider_dts.errors import DtsError, UnsupportedError
from airflow_provider_dts.runtime.context import StepContext
from airflow_provider_dts.scripting.com.filesystem import paths
from airflow_provider_dts.scripting.commands import arguments
from airflow_provider_dts.scripting.commands.arithmetic import calculate
from airflow_provider_dts.scripting.commands.batch import BatchFile
from airflow_provider_dts.scripting.commands.command_state import CommandState
from airflow_provider_dts.scripting.commands.conditions import holds
from airflow_provider_dts.scripting.commands.failures import CommandFailures
from airflow_provider_dts.scripting.commands.files import FileCommands
from airflow_provider_dts.scripting.commands.folders import CurrentFolders
from airflow_provider_dts.scripting.commands.loops import turns
from airflow_provider_dts.scripting.commands.redirection import Terminal
from airflow_provider_dts.scripting.commands.review import review
from airflow_provider_dts.scripting.commands.script_host import Console, WScript, pause, run_script
from airflow_provider_dts.scripting.commands.syntax import (
    MAX_NESTING,
    Chain,
    Command,
    For,
    If,
    LineParser,
    Simple,
    words_of,
)
from airflow_provider_dts.scripting.commands.targets import CommandTarget, program_arguments, target_of
from airflow_provider_dts.services.command_lines import plain, without_operators
from airflow_provider_dts.services.process import RunningProgram, Streams
from airflow_provider_dts.stores.files.folders import remembering_names
from airflow_provider_dts.vbscript import ScriptError, ScriptStoppedError

_CHANGING_FILES = ("copy", "del", "md", "move", "rd", "ren", "xcopy")
_MOST_REFUSALS = 3


class _Jump(Exception):  # noqa: N818
    """Leaves the line at work. The batch file goes on from its `position`."""


class _Exit(Exception):  # noqa: N818
    """Ends the innermost `cmd`."""


def run_commands(
    line: str, state: CommandState, context: StepContext, streams: Streams
) -> tuple[int, CommandFailures]:
    """Run a line that starts no program directly. Return its exit code, and what failed.

    Nothing runs if any part is sure to be refused.
    """
    findings = review(line, state).findings
    if refusals := [where + message for kind, where, message in findings if kind == "refused"]:
        raise UnsupportedError(" ".join(refusals[:_MOST_REFUSALS]))
    failures = CommandFailures()
    interpreter = _Interpreter(replace(state.copy(), failures=failures), context, streams)
    with remembering_names():
        code = interpreter.whole(lambda: interpreter.start(target_of(line, state, in_cmd=False)))
    if code:  # The caller gets it.
        failures.test()
    return code, failures


class _Interpreter:
    """One `cmd`. Each command returns a result, for `&&` and `||`, and most also set the error level."""

    def __init__(self, state: CommandState, context: StepContext, streams: Streams, depth: int = 0) -> None:
        self._state, self._context, self._failures = state, context, state.failures
        self._terminal, self._folders = Terminal(state, context, streams), CurrentFolders(state)
        self._depth = depth
        self._batch: BatchFile | None = None
        self._loops: Mapping[str, str] = {}

    def whole(self, work: Callable[[], int]) -> int:
        try:
            return work()
        except _Exit:
            return self._state.error_level

    def start(self, target: CommandTarget, *, is_called: bool = True) -> int:
        self._context.signal.check()
        if target.kind == "own":
            return self._own(target)
        if target.kind == "cmd":
            code = self._cmd(*arguments.line_of_cmd(target))
        elif target.kind == "batch":
            code = self._run_batch(BatchFile.of(target, self._state))
            if self._batch and not is_called:  # Without `call`, a batch file never comes back.
                self._jump(":eof")
        else:
            run = {"dtsrun": self._dtsrun, "script": self._script, "program": self._program}[target.kind]
            self._failures.pass_over()
            with remembering_names(is_on=False):
                code = run(target)
        self._state.error_level = code
        return code

    def _cmd(self, line: str, delays_expansion: bool = False) -> int:
        state = replace(self._state.copy(), delays_expansion=delays_expansion, error_level=0)
        inner = _Interpreter(state, self._context, self._terminal.streams, self._deeper())
        return inner.whole(lambda: inner._run(LineParser(state.expand(line), 0).parse()))

    def _deeper(self) -> int:
        if self._depth == MAX_NESTING:
            raise UnsupportedError(f"Calls are nested {MAX_NESTING} deep. Look for one that calls itself.")
        return self._depth + 1

    def _run_batch(self, batch: BatchFile) -> int:
        outer = self._batch, self._loops, self._depth
        self._batch, self._loops, self._depth = batch, {}, self._deeper()
        try:
            with batch.naming_the_line():
                while command := batch.next_command(self._state):
                    try:
                        self._run(command)
                    except _Jump:
                        self._loops = {}
        finally:
            while batch.saved:
                self._restore(batch.saved.pop())
            self._batch, self._loops, self._depth = outer
        return self._state.error_level

    def _restore(self, saved: CommandState) -> None:
        state = self._state
        state.environment, state.folder = saved.environment, saved.folder
        state.delays_expansion = saved.delays_expansion

    def _run(self, command: Command | None) -> int:
        self._context.signal.check()
        if self._batch and isinstance(command, Simple | For):
            self._batch.line = command.line
        try:
            match command:
                case Simple(text, redirections):
                    with self._terminal.redirected(redirections, self._late):
                        text = self._late(text)
                        return self._simple(text) if text.strip() else 0
                case Chain(_, _, redirections):
                    with self._terminal.redirected(redirections, self._late):
                        return self._chain(command)
                case If():
                    is_true = holds(command, list(map(self._late, command.operands)), self._state)
                    return self._run(command.then if is_true != command.is_negated else command.otherwise)
                case For():
                    return self._loop(command._replace(items=self._late(command.items)))
        except ScriptError as error:
            self._state.error_level = 1
            return self._failed(error.summary)
        return 0

    def _late(self, text: str) -> str:
        return self._state.expand_late(text, self._loops)

    def _simple(self, text: str, *, is_called: bool = False) -> int:
        return self.start(target_of(text, self._state, in_cmd=True), is_called=is_called)

    def _chain(self, chain: Chain) -> int:
        code, piped = 0, b""
        for position, command in enumerate(chain.commands):
            if chain.operator == "|":
                with (
                    tempfile.TemporaryFile() as given,
                    self._terminal.using(input=given if position else self._terminal.streams.input),
                ):
                    given.write(piped)
                    given.seek(0)
                    if position < len(chain.commands) - 1:
                        piped = self._terminal.output_of(partial(self._run, command))
                    else:
                        code = self._run(command)
            elif not position or chain.operator == "&":
                code = self._run(command)
            else:
                if code:
                    self._failures.test()
                if (chain.operator == "||") == bool(code):
                    code = self._run(command)
        return code

    def _loop(self, loop: For) -> int:
        code, outer = 0, self._loops
        for values in turns(
            loop, self._state, lambda line: self._terminal.output_of(partial(self._cmd, line))
        ):
            self._loops = {**outer, **{chr(ord(loop.variable) + at): each for at, each in enumerate(values)}}
            code = self._run(loop.body)
        self._loops = outer
        return code

    def _failed(self, message: str, code: int = 1, *, is_harmless: bool = False) -> int:
        """Report a failure that the commands may go on from."""
        self._context.signal.check()
        message = f"{self._batch.where if self._batch else ''}{plain(message).rstrip('.')}."
        message = self._context.run.globals.masked(message)
        self._context.log(message, logging.WARNING)
        self._failures.add(message, is_harmless=is_harmless)
        if self._terminal.streams.errors:
            self._terminal.print(f"{message}\r\n", to_errors=True)
        return code

    def _program(self, target: CommandTarget) -> int:
        state = self._state
        words, folder = program_arguments(target, state), state.locate(".")
        program = RunningProgram(
            words, self._context, folder, state.program_environment(), redirected=self._terminal.streams
        )
        code = program.wait() or 0
        if code < 0:  # It was ended by a signal, and `if errorlevel 1` must see that.
            code = 128 - code
        return code and self._failed(f"{program.name} ended with exit code {code}", code)

    def _script(self, target: CommandTarget) -> int:
        host = WScript(
            target, Console(self._terminal.print), Console(partial(self._terminal.print, to_errors=True))
        )
        name = ntpath.basename(target.name)
        try:
            code = run_script(target, self._state, self._context, host)
        except ScriptError as error:
            self._context.signal.check()
            message = f"{name}, line {error.line or 1}: {error.without_place}"
            if isinstance(error, ScriptStoppedError):
                raise UnsupportedError(message) from None
            return self._failed(message)
        return code and self._failed(f"{name} ended with exit code {code}", code)

    def _dtsrun(self, target: CommandTarget) -> int:
        call, task = arguments.call_of_dtsrun(target, self._state.binder.settings.locale)
        for switch in "PM":
            self._context.run.globals.keep_secret(call.switches.get(switch, ""))
        try:
            self._context.run_child(self._context, task)
        except DtsError as error:
            return self._failed(str(error))
        return 0

    def _own(self, target: CommandTarget) -> int:
        given, name = arguments.arguments_of(target), target.name
        files = FileCommands(self._state, given)
        try:
            if name in _CHANGING_FILES:
                self._require_safe(name, given.words)
                getattr(files, "delete" if name == "del" else name)()
            elif name == "type":
                self._terminal.write(files.type())
            elif name == "dir":
                self._terminal.print("".join(f"{line}\r\n" for line in files.listing()))
            elif name == "find":
                self._failures.pass_over()
                self._state.error_level = files.find(self._terminal.streams.input, self._terminal.print)
                return self._state.error_level
            elif name == "cd" and not given.words:
                self._terminal.print(f"{self._state.variable('CD')}\r\n")
            elif name in ("cd", "drive", "popd", "pushd"):
                self._folders.change(name, " ".join(given.words), changes_drive="d" in given.switches)
            elif name in ("ping", "timeout"):
                pause(arguments.pause_of(target))
            else:
                return self._control(target, given)
        except ScriptError as error:
            if name == "md" and error.number == paths.ALREADY_EXISTS:  # Most batch files count on this.
                return 1
            self._state.error_level = 1
            is_harmless = _had_nothing_to_do(name, given.words, error)
            return self._failed(f"{name}: {error.summary}", is_harmless=is_harmless)
        self._failures.pass_over()
        self._state.error_level = 0
        return 0

    def _require_safe(self, name: str, words: list[str]) -> None:
        """Refuse to change what, after an earlier failure, may be the wrong file or the only copy."""
        into_current = name in ("copy", "move", "xcopy") and len(words) == 1
        self._folders.require_reached(words[:1] if name == "ren" else words + ["."] * into_current)
        if name in ("del", "rd") and self._failures.untested:
            raise UnsupportedError(
                f"Nothing is deleted after a failure that no command tested for. {self._failures.untested[0]}"
            )

    def _control(self, target: CommandTarget, given: arguments.Arguments) -> int:
        """Run a command that leaves the error level alone. Those not named here only changed the window."""
        state, batch, rest = self._state, self._batch, target.rest
        match target.name:
            case "echo" if rest.strip().lower() not in ("", "on", "off") or rest[:1].strip():
                self._terminal.print(f"{rest[1:]}\r\n")
            case "date" | "time":
                self._terminal.print(
                    f"{state.date() + ' ' if target.name == 'date' else state.short_time()}\r\n"
                )
            case "set":
                return self._set(*arguments.assignment_of(target), given.switches)
            case "path" if rest.strip():
                state.assign("PATH", rest.strip(" ="))
            case "start":
                state.error_level = self._cmd(arguments.line_of_start(target))
                return state.error_level
            case "call" if batch and rest.lstrip().startswith(":"):
                label, *words = words_of(rest)
                everything = rest.lstrip()[len(label) :].strip()
                called = replace(
                    batch, arguments=[batch.arguments[0], *words], all_arguments=everything, saved=[]
                )
                called.position = batch.find(label)
                return self._run_batch(called)
            case "call" if rest.strip():
                return self._simple(state.expand(rest), is_called=True)
            case "goto" if batch:
                self._jump(plain(rest))
            case "exit":
                if number := re.fullmatch(r"-?\d{1,10}", plain("".join(given.words))):
                    state.error_level = int(number[0])
                if not (batch and "b" in given.switches):
                    raise _Exit
                self._jump(":eof")
            case "shift" if batch:
                del batch.arguments[:1]
            case "setlocal" if batch:
                batch.saved.append(state.copy())
                if "delayedexpansion" in rest.lower():
                    state.delays_expansion = "enabledelayed" in rest.lower()
            case "endlocal" if batch and batch.saved:
                self._restore(batch.saved.pop())
        return 0

    def _set(self, name: str, value: str, switches: set[str]) -> int:
        if "a" in switches:
            calculate(f"{name}={value}", self._state)
        elif "p" in switches:  # The value is a prompt. With nothing to read, the variable stays as it is.
            self._terminal.print(value.strip('"'))
            if not (line := self._terminal.read_line()):
                return 1
            self._state.assign(name, without_operators(line))
        else:
            self._state.assign(name, value)
        return 0

    def _jump(self, label: str) -> None:
        assert self._batch
        self._batch.position = self._batch.find(label)
        raise _Jump


def _had_nothing_to_do(name: str, words: list[str], error: ScriptError) -> bool:
    """Say whether a command failed only for want of files, and left no old one in a new one's place."""
    if name in ("dir", "rd"):
        return error.number in (paths.FILE_NOT_FOUND, paths.PATH_NOT_FOUND)
    is_sweep = name in ("move", "ren") and paths.has_wildcard("".join(words[:1]))
    return is_sweep and error.number == paths.FILE_NOT_FOUND

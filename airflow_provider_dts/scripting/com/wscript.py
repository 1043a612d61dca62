"""WScript.Shell and WScript.Network."""

from __future__ import annotations

import io
import logging
import os
from collections.abc import Iterator

from airflow_provider_dts.runtime.context import current_step
from airflow_provider_dts.scripting.com.base import StandIn, binding_required
from airflow_provider_dts.scripting.com.filesystem.operations import existing
from airflow_provider_dts.scripting.com.filesystem.streams import ProgramOutput, TextStream
from airflow_provider_dts.scripting.com.filesystem.system import FileSystemObject
from airflow_provider_dts.scripting.commands.command_state import (
    CommandState,
    computer_name,
    inherited_variables,
    user_name,
)
from airflow_provider_dts.scripting.commands.starting import FinishedCommands, start_command
from airflow_provider_dts.scripting.commands.targets import ProgramNotFoundError
from airflow_provider_dts.services.command_lines import expand_environment, variable_key
from airflow_provider_dts.services.process import Output, RunningProgram
from airflow_provider_dts.stores.files.folders import remembering_names
from airflow_provider_dts.vbscript import ScriptError

_FILE_NOT_FOUND = -2147024894
_NOBODY_ANSWERED = -1


class Network(StandIn):
    type_name = "IWshNetwork2"

    @property
    def computer_name(self) -> str:
        return computer_name()

    @property
    def user_name(self) -> str:
        return user_name()

    @property
    def user_domain(self) -> str:
        return os.environ.get("USERDOMAIN", self.computer_name)


class Environment(StandIn):
    """A change reaches the programs that this Shell starts, and never the worker's own environment."""

    default_member = "item"
    type_name = "IWshEnvironment"

    def __init__(self, values: dict[str, str]) -> None:
        self._values = values

    def item(self, name: str) -> str:
        return self._values.get(variable_key(self._values, name), "")

    def let_item(self, name: str, value: str) -> None:
        self._values[variable_key(self._values, name)] = value

    def remove(self, name: str) -> None:
        self._values.pop(variable_key(self._values, name), None)

    @property
    def count(self) -> int:
        return len(self._values)

    length = count

    def __iter__(self) -> Iterator[str]:
        return iter([f"{name}={value}" for name, value in self._values.items()])


class Execution(StandIn):
    type_name = "WshScriptExec"

    def __init__(self, program: RunningProgram | FinishedCommands) -> None:
        self._program = program
        self._input = TextStream(program.stdin or io.BytesIO(), "utf-8", program.name)
        encoding = "utf-8" if isinstance(program, RunningProgram) else current_step.get().run.encoding
        self._output = ProgramOutput(io.BufferedReader(program.stdout), encoding, program.name)
        self._errors = ProgramOutput(io.BufferedReader(program.stderr), encoding, program.name)

    @property
    def status(self) -> int:
        """Return the status after a moment, because scripts poll it in a loop that cannot sleep."""
        return int(self._program.wait(0.01) is not None)

    @property
    def exit_code(self) -> int:
        return self._program.exit_code or 0

    @property
    def process_id(self) -> int:
        return self._program.pid

    @property
    def std_in(self) -> TextStream:
        return self._input

    @property
    def std_out(self) -> TextStream:
        return self._output

    @property
    def std_err(self) -> TextStream:
        return self._errors

    def terminate(self) -> None:
        self._program.terminate()


class Shell(StandIn):
    type_name = "IWshShell3"

    def __init__(self) -> None:
        self._environment = inherited_variables()
        self._folder = current_step.get().folder or "."

    @property
    def current_directory(self) -> str:
        return FileSystemObject().get_absolute_path_name(self._folder)

    @current_directory.setter
    def current_directory(self, folder: str) -> None:
        self._folder = existing(folder, folder=True)

    def run(self, command: str, window_style: int | None = None, wait_on_return: bool = False) -> int:
        with remembering_names(is_on=False):  # A program makes files by itself.
            program = self._start(command, "log" if wait_on_return else "discard")
            code = (program.wait() or 0) if wait_on_return else 0
        if code:
            # Few scripts look at the code. The arguments are left out, as they may hold a password.
            context = current_step.get()
            message = f"WScript.Shell.Run: {program.name} ended with exit code {code}."
            context.log(message, logging.WARNING)
            if not (isinstance(program, FinishedCommands) and program.failures.messages):
                context.note = message
        return code

    def exec(self, command: str) -> Execution:
        return Execution(self._start(command, "keep"))

    def expand_environment_strings(self, src: str) -> str:
        return expand_environment(src, self._environment)

    @property
    def environment(self) -> Environments:
        return Environments(self._environment)

    def popup(
        self, text: str, seconds_to_wait: int | None = None, title: str = "", type: int | None = None
    ) -> int:
        current_step.get().log(f"{title}: {text}" if title else text)
        return _NOBODY_ANSWERED if seconds_to_wait else 1

    def log_event(self, type: int, message: str, target: str = "") -> bool:
        current_step.get().log(message)
        return True

    def _start(self, command: str, output: Output) -> RunningProgram | FinishedCommands:
        context = current_step.get()
        state = CommandState(context.run.binder, self._environment, self._folder)
        try:
            with binding_required():
                program = start_command(command, state, context, output)
        except ProgramNotFoundError as error:
            raise ScriptError(_FILE_NOT_FOUND, str(error), source="WScript.Shell") from None
        if isinstance(program, FinishedCommands) and program.failures.messages:
            context.note = program.failures.note  # Few scripts look at the exit code.
            program.exit_code = program.exit_code or int(bool(program.failures.untested))
        return program


class Environments(Environment):
    """A shell's Environment: "Process" names an environment, and any other name a system variable."""

    def item(self, name: str) -> Environment | str:  # type: ignore[override]
        if name.lower() in ("process", "system", "user", "volatile"):
            return Environment(self._values)
        return super().item(name)

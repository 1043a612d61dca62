"""Starts a command line, for Execute Process and WScript.Shell."""

from __future__ import annotations

import io
import ntpath
import os
import tempfile
from collections.abc import Sequence

from airflow_provider_dts.runtime.context import StepContext, current_step
from airflow_provider_dts.scripting.commands.command_state import CommandState, within_limit
from airflow_provider_dts.scripting.commands.failures import CommandFailures
from airflow_provider_dts.scripting.commands.targets import program_arguments, target_of
from airflow_provider_dts.services.command_lines import expand_environment, plain, with_values
from airflow_provider_dts.services.process import Output, RunningProgram, Streams


class FinishedCommands:
    """Stands for a `RunningProgram` once a line has been run here. Such a line is never left running."""

    stdin = None

    def __init__(
        self, name: str, exit_code: int, failures: CommandFailures, output: bytes, errors: bytes
    ) -> None:
        self.name, self.exit_code, self.failures, self.pid = name, exit_code, failures, os.getpid()
        self.stdout, self.stderr = io.BytesIO(output), io.BytesIO(errors)

    def wait(self, timeout: float = 0) -> int:
        return self.exit_code

    def terminate(self) -> None:
        pass


def start_command(
    line: str,
    state: CommandState,
    context: StepContext,
    output: Output = "log",
    values: Sequence[str] = (),
    timeout: float = 0,
) -> RunningProgram | FinishedCommands:
    """Start a program, or run to their end the commands that stand in for Windows' own.

    :param values: replace the `?` arguments, and are neither split, expanded nor mapped.
    :param timeout: the seconds after which those commands stop the step. It does not apply to a program.
    """
    line = with_values(within_limit(expand_environment(line, state.environment)), values)
    token = current_step.set(context)
    try:
        target = target_of(line, state, in_cmd=False)
        if target.kind == "program":
            arguments, environment = program_arguments(target, state), state.program_environment()
            return RunningProgram(arguments, context, state.locate("."), environment, output)
        name = plain(ntpath.basename(target.name))
        with context.signal.time_limit(timeout, name):
            return _finish(name, line, state, output)
    finally:
        current_step.reset(token)


def _finish(name: str, line: str, state: CommandState, output: Output) -> FinishedCommands:
    from airflow_provider_dts.scripting.commands.interpreter import run_commands

    with tempfile.TemporaryFile(buffering=0) as printed, tempfile.TemporaryFile(buffering=0) as errors:
        streams = Streams(None, printed, errors) if output == "keep" else Streams()
        code, failures = run_commands(line, state, current_step.get(), streams)
        printed.seek(0)
        errors.seek(0)
        return FinishedCommands(name, code, failures, printed.read(), errors.read())

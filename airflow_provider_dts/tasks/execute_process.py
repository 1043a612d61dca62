from __future__ import annotations

from collections.abc import Iterator
from datetime import date, time
from numbers import Number
from time import monotonic

from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.model.tasks.base import Mistake
from airflow_provider_dts.model.tasks.execute_process import ExecuteProcess
from airflow_provider_dts.runtime.context import StepContext
from airflow_provider_dts.runtime.stopping import StoppedError
from airflow_provider_dts.services.command_lines import value_marker_mistake


def run(task: ExecuteProcess, context: StepContext) -> None:
    from airflow_provider_dts.scripting.commands.command_state import CommandState
    from airflow_provider_dts.scripting.commands.starting import FinishedCommands, start_command

    values = [_as_argument(name, context.run.globals[name]) for name in task.parameters]
    state, started = CommandState(context.run.binder), monotonic()
    try:
        program = start_command(task.command, state, context, values=values, timeout=task.timeout)
    except StoppedError:
        context.halts = task.fail_package_on_timeout and 0 < task.timeout <= monotonic() - started
        raise
    code = program.wait(task.timeout)
    if code is None:
        if task.terminate_on_timeout:
            program.terminate()
        context.halts = task.fail_package_on_timeout
        fate = "was ended" if task.terminate_on_timeout else f"still runs, as process {program.pid}"
        raise DtsError(f"{program.name} timed out after {task.timeout:g} s, and {fate}. Raise its `timeout`.")
    context.signal.check()
    failures = program.failures if isinstance(program, FinishedCommands) else None
    if code < 0 and not failures:
        raise DtsError(f"{program.name} was ended by signal {-code}. Its output is in the log.")
    if code != task.success_code:
        failure = failures and "".join(failures.messages[-1:])
        raise DtsError(
            f"{program.name} ended with exit code {code}, and `success_code` is {task.success_code}. "
            + (f"The last failure: {failure}" if failure else "Its output is in the log.")
        )
    if failures and failures.untested:
        raise DtsError(
            f"{program.name} went on after a failure that no command tested for. {failures.untested[0]} "
            "If that is expected, put `if exist` before the command, or `|| rem` after it."
        )
    if failures and failures.messages and not code:
        context.note = failures.note


def refusals(task: ExecuteProcess) -> Iterator[Mistake]:
    if task.parameters and (mistake := value_marker_mistake(task.command, len(task.parameters))):
        yield Mistake(("parameters",), mistake)


def _as_argument(name: str, value: object) -> str:
    if value is None:
        return ""
    if not isinstance(value, str | Number | date | time) or "\0" in str(value):
        raise DtsError(
            f"The global {name!r} cannot be an argument. Give text without NUL, a number or a date."
        )
    return str(value)

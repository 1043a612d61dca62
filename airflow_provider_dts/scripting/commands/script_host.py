"""Runs a .vbs or .js file as `cscript` did."""

from __future__ import annotations

import ntpath
import threading
from collections.abc import Callable, Iterator

from airflow_provider_dts.model.script_text import ScriptText
from airflow_provider_dts.runtime.context import StepContext, current_step
from airflow_provider_dts.scripting.com.base import StandIn
from airflow_provider_dts.scripting.com.prog_ids import create_object, prog_id_refusal
from airflow_provider_dts.scripting.commands.command_state import CommandState, script_variables
from airflow_provider_dts.scripting.commands.targets import CommandTarget, read_source
from airflow_provider_dts.scripting.facts import facts_of
from airflow_provider_dts.scripting.languages import language_of
from airflow_provider_dts.scripting.languages.activex import ActiveXLanguage
from airflow_provider_dts.scripting.support import unsupported_uses
from airflow_provider_dts.services.command_lines import plain, split_command_line
from airflow_provider_dts.vbscript import EMPTY, HostObject, ScriptError, Variant, to_long


class _Quit(BaseException):
    """No `On Error` or `catch` holds it."""


class ScriptArguments(StandIn):
    default_member = "item"
    type_name = "WshArguments"

    def __init__(self, words: list[str]) -> None:
        self._words = words

    def item(self, index: int | str) -> Variant:
        if not 0 <= (position := to_long(index)) < len(self._words):
            raise ScriptError(9, detail=f"the script has {len(self._words)} argument(s)")
        return plain(self._words[position])

    def count(self) -> int:
        return len(self._words)

    length = count

    @property
    def named(self) -> NamedArguments:
        return NamedArguments([word[1:] for word in self._words if word.startswith("/")])

    @property
    def unnamed(self) -> ScriptArguments:
        return ScriptArguments([word for word in self._words if not word.startswith("/")])

    def __iter__(self) -> Iterator[str]:
        return map(plain, self._words)


class NamedArguments(ScriptArguments):
    def item(self, index: int | str) -> Variant:
        pairs = (plain(word).partition(":") for word in self._words)
        return next((value for name, _, value in pairs if name.lower() == str(index).lower()), EMPTY)

    def exists(self, name: str) -> bool:
        return self.item(name) is not EMPTY

    def __iter__(self) -> Iterator[str]:
        return (plain(word).partition(":")[0] for word in self._words)


class Console(StandIn):
    type_name = "TextStream"

    def __init__(self, write: Callable[[str], None]) -> None:
        self._write = write

    def write(self, text: str) -> None:
        self._write(text)

    def write_line(self, text: str = "") -> None:
        self._write(f"{text}\r\n")

    def write_blank_lines(self, lines: int) -> None:
        self._write("\r\n" * lines)


class WScript(StandIn):
    refused = "ConnectObject DisconnectObject GetObject Path StdIn"
    ignored = {
        "fullname": r"C:\WINDOWS\system32\cscript.exe",
        "interactive": False,
        "name": "Windows Script Host",
        "timeout": 0,
        "version": "5.6",
    }

    def __init__(self, target: CommandTarget, output: Console, errors: Console) -> None:
        self._target, self._output, self._errors = target, output, errors

    @property
    def arguments(self) -> ScriptArguments:
        return ScriptArguments([each for each in split_command_line(self._target.rest) if each[:2] != "//"])

    @property
    def script_full_name(self) -> str:
        return self._target.name

    @property
    def script_name(self) -> str:
        return ntpath.basename(self._target.name)

    @property
    def std_out(self) -> Console:
        return self._output

    @property
    def std_err(self) -> Console:
        return self._errors

    def echo(self, *texts: str | None) -> None:
        self._output.write_line(" ".join(text or "" for text in texts))

    def create_object(self, prog_id: str) -> HostObject:
        return create_object(prog_id)

    def sleep(self, milliseconds: float) -> None:
        pause(milliseconds / 1000)

    def quit(self, exit_code: int = 0) -> None:
        raise _Quit(exit_code)


def pause(seconds: float) -> None:
    """Wait, unless the step is stopped."""
    stopped, signal = threading.Event(), current_step.get().signal
    with signal.interrupting(stopped.set):
        stopped.wait(min(seconds, threading.TIMEOUT_MAX))
    signal.check()


def script_of(target: CommandTarget, state: CommandState) -> ScriptText:
    language = "jscript" if target.name.lower().endswith(".js") else "vbscript"
    return ScriptText(language=language, code=read_source(target, state), function="", add_globals=False)


def script_problems(script: ScriptText) -> Iterator[tuple[int, str]]:
    """Yield what is sure to be refused in a script, each with its line."""
    yield from language_of(script).mistakes(script)
    yield from unsupported_uses(script)
    for use in facts_of(script).uses:
        if "wscript" in use.roots:
            prog_id, is_whole = next(iter(use.arguments), ("", False))
            is_creating = use.member.lower() == "createobject" and is_whole
            if refusal := prog_id_refusal(prog_id) if is_creating else WScript.refusal(use.member, []):
                yield use.line, refusal


def run_script(target: CommandTarget, state: CommandState, context: StepContext, host: WScript) -> int:
    """Return the script's exit code, or raise the `ScriptError` that it did not handle."""
    script = script_of(target, state)
    language = language_of(script)
    assert isinstance(language, ActiveXLanguage)
    outer, context.folder = context.folder, state.path(".")
    token = script_variables.set({name: plain(value) for name, value in state.environment.items()})
    try:
        with language.start(script, context, {"WScript": host, "WSH": host}):
            return 0
    except _Quit as end:
        return int(end.args[0])
    finally:
        context.folder = outer
        script_variables.reset(token)

"""Reads the arguments of the commands that are run here. A check and a run refuse the same ones."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from airflow_provider_dts.errors import UnsupportedError
from airflow_provider_dts.model.tasks.execute_package import ExecutePackage
from airflow_provider_dts.scripting.commands.syntax import For, words_of
from airflow_provider_dts.scripting.commands.targets import SWITCHES, CommandTarget
from airflow_provider_dts.services.command_lines import UNKNOWN, plain
from airflow_provider_dts.services.dtsrun import DtsrunCall, dtsrun_arguments, parse_dtsrun

# Anything else that starts with a slash is a path of this machine.
_SWITCH = re.compile(r"(?:/-?\w{1,2}(?::?-?\w*)){2,}(?<!\w{4})|/[-\w]+(?::[^/]*)?")
_CMD = re.compile(
    r"(?P<switches>(?:\s*/(?![ckr])[\w:]+)*)\s*/[ckr]\s*(?P<line>.*)", re.IGNORECASE | re.DOTALL
)
_START = re.compile(
    r'\s*(?:"[^"]*"\s*)?(?P<switches>(?:/\w+\s+)*)(?:"[^"]*"\s+(?=[^\s/-]))?(?P<line>.*)', re.DOTALL
)
_LOOP_OPTION = re.compile(
    r"\s*(?:(usebackq)|(delims)=(.*?)(?= \w+=| usebackq|$)|(tokens|skip|eol)=(\S*))", re.IGNORECASE
)


class Arguments(NamedTuple):
    switches: set[str]
    """In lower case, without their slashes and colons."""
    words: list[str]


def arguments_of(target: CommandTarget) -> Arguments:
    name, rest = target.name, target.rest
    if (known := SWITCHES.get(name)) is None:
        return Arguments(set(), words_of(rest))
    switches, words = set[str](), []
    for word in re.findall(r"^\s*(/\w)", rest) if name == "set" else _parted(words_of(rest), known.split()):
        if _SWITCH.fullmatch(word):
            given = word.lower().replace(":", "").split("/")[1:]
            is_run_together = name == "xcopy" and set(word[1:].lower()) <= set(known)
            switches.update(given[0] if is_run_together else given)
        else:
            words.append(word)
    if unknown := switches - set(known.split()):
        raise _refused(f"{name} /{min(unknown)}")
    if (needed := {"date": "t", "time": "t", "dir": "b"}.get(name)) and needed not in switches:
        raise _refused(f"{name}` without `/{needed}")
    return Arguments(switches, words)


def _parted(words: list[str], switches: list[str]) -> Iterator[str]:
    """Part a name from the switches that follow it with no blank, as in `del *.tmp/q` and `copy a/b+c/b`."""
    attached = re.compile(rf"(?:/(?:{'|'.join(switches)}))+(?=\+|\Z)", re.IGNORECASE)
    for word in words:
        if not switches or word.startswith("/") or "/" in attached.sub("", word):  # A path of this machine.
            yield word
        else:
            yield from [attached.sub("", word), *attached.findall(word)]


def line_of_cmd(target: CommandTarget) -> tuple[str, bool]:
    """Return the line that follows `cmd /c`, and whether `/v` turns `!NAME!` on."""
    if not (match := _CMD.match(target.rest)):
        raise _refused("cmd` without `/c")
    line = match["line"]
    if line.startswith('"'):
        line = "".join(line[1:].rsplit('"', 1))
    return line, bool(re.search("/v(?!:off)", match["switches"], re.IGNORECASE))


def line_of_start(target: CommandTarget) -> str:
    match = _START.match(target.rest)
    assert match
    switches = set(match["switches"].lower().split())
    if not switches & {"/w", "/wait"} or switches - {"/w", "/wait", "/b", "/min", "/max", "/low", "/high"}:
        raise _refused("start` other than as `start /wait")
    return match["line"]


def pause_of(target: CommandTarget) -> float:
    """Return the seconds that `timeout` waits, or a `ping` of this machine, which sends nothing."""
    text = target.rest.lower()
    if target.name == "ping" and not {"127.0.0.1", "localhost"} & set(text.split()):
        raise _refused("ping` of anything but `127.0.0.1")
    count = re.search(r"[-/]n\s+(\d+)" if target.name == "ping" else r"(?<![\d-])(\d+)", text)
    if target.name == "ping":
        return int(count[1]) - 1 if count else 3
    if not count and UNKNOWN not in text:
        raise _refused("timeout` without `/t SECONDS")
    return int(count[1]) if count else 0


def call_of_dtsrun(target: CommandTarget, locale: str | None) -> tuple[DtsrunCall, ExecutePackage]:
    """Return the switches, and the task that would run the same package."""
    call = parse_dtsrun(list(map(plain, dtsrun_arguments(f"dtsrun {target.rest}") or [])))
    if "!X" in call.switches:
        raise _refused("dtsrun /!X")
    if not call.references:
        raise UnsupportedError("`dtsrun` names no package. Give it /F, /N or /G.")
    file, package_id, name = map(call.switches.get, "FGN")
    return call, ExecutePackage(
        file=file, package_id=package_id, package=name, inner_globals=call.values(locale)
    )


def loop_options(loop: For) -> dict[str, str]:
    """Return the options of `for /f`, by name."""
    if loop.switch not in ("", "/d", "/f", "/l"):
        raise _refused(f"for {loop.switch}")
    options, position = {}, 0
    while match := _LOOP_OPTION.match(loop.options, position):
        options[(match[1] or match[2] or match[4]).lower()] = match[3] or match[5] or ""
        position = match.end()
    numbers = options.get("skip", "0").isdigit() and re.fullmatch(
        r"(\d\d?(-\d\d?)?,?)*\*?", options.get("tokens", "")
    )
    if (loop.options[position:].strip() or not numbers) and UNKNOWN not in loop.options:
        raise _refused(f'for /f "{loop.options}"')
    return options


def line_of_loop(loop: For) -> str | None:
    """Return the command whose output a `for /f` reads, if it reads one."""
    quote = "`" if "usebackq" in loop_options(loop) else "'"
    is_command = loop.switch == "/f" and len(loop.items) > 1 and loop.items[0] == loop.items[-1] == quote
    return loop.items[1:-1] if is_command else None


def _refused(what: str) -> UnsupportedError:
    return UnsupportedError(f"`{what}` is not supported. Do this in a script.")


def assignment_of(target: CommandTarget) -> tuple[str, str]:
    """Return what stands before and after the `=` of a `set`."""
    text = re.sub(r"^\s*(/[ap]\s*)?", "", target.rest, flags=re.IGNORECASE)
    if text.startswith('"') and "a" not in arguments_of(target).switches:
        text = text[1:].rsplit('"', 1)[0]
    name, equals, value = text.partition("=")
    if not equals and UNKNOWN not in name:  # It would show the worker's own variables, and their secrets.
        raise _refused("set` without `=")
    return plain(name), value

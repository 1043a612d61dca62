"""What a command starts from: its folder, its variables, and the deployment's path maps."""

from __future__ import annotations

import getpass
import ntpath
import os
import random
import re
import socket
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from airflow_provider_dts.errors import UnsupportedError
from airflow_provider_dts.locales import US_ENGLISH, LocaleNeededError, locale_of
from airflow_provider_dts.runtime.bindings import Binder
from airflow_provider_dts.runtime.paths import UnboundError
from airflow_provider_dts.scripting.commands.failures import CommandFailures
from airflow_provider_dts.services.command_lines import (
    UNKNOWN,
    as_value,
    plain,
    variable_key,
    without_operators,
)
from airflow_provider_dts.vbscript.runtime.calendar import written

MAX_LINE = 32_767
"""As for a command line on Windows."""

_CUT = r":~\s*(?P<start>-?\d+)?(?:,\s*(?P<length>-?\d+))?"
_NAMED = "(?P<name>[^{0}:]+)(?:" + _CUT + "|:(?P<old>[^={0}]+)=(?P<new>[^{0}]*))?"
_IN_LINE = re.compile(f"%{_NAMED.format('%')}%")
_IN_BATCH = re.compile(rf"%%|%(?P<parts>~[a-z]*)?(?P<position>[\d*])|{_IN_LINE.pattern}|%", re.IGNORECASE)
_DELAYED = re.compile(f"!{_NAMED.format('!')}!")

script_variables: ContextVar[Mapping[str, str]] = ContextVar("script_variables", default=os.environ)
"""The environment of a script that `cscript` runs, which its batch file may have changed."""


def computer_name() -> str:
    return socket.gethostname().partition(".")[0].upper()


def user_name() -> str:
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return str(os.getuid())  # A container's user may have no name.


def inherited_variables() -> dict[str, str]:
    """Return the environment, with the variables that Windows always set."""
    temporary = dict.fromkeys(["TEMP", "TMP"], tempfile.gettempdir())
    return {"COMPUTERNAME": computer_name(), "USERNAME": user_name(), **temporary, **script_variables.get()}


@dataclass
class CommandState:
    binder: Binder
    environment: dict[str, str] = field(default_factory=inherited_variables)
    folder: str = "."
    """As the package would write it."""
    error_level: int = 0
    delays_expansion: bool = False
    is_checking: bool = False
    """Nothing runs, so what the text does not show is `UNKNOWN`."""
    failures: CommandFailures = field(default_factory=CommandFailures)
    """Its copies share them."""

    def copy(self) -> CommandState:
        return replace(self, environment=dict(self.environment))

    def tested_level(self) -> int:
        """Return the error level to a command that asks for it."""
        self.failures.test()
        return self.error_level

    def path(self, word: str) -> str:
        """Return the full path that an argument names, as the package would write it."""
        folder = str(self.binder.package_folder.absolute()) if self.folder == "." else self.folder
        name = plain(word.replace('"', ""))
        if name.startswith("\\") and not name.startswith("\\\\"):
            raise UnsupportedError(f"The path {name} has no drive. Look for an empty variable before it.")
        path = name if name.startswith("/") else ntpath.join(folder, name)
        return path.replace("\\", "/") if path.startswith("/") else path

    def locate(self, word: str) -> Path:
        return self.binder.paths.locate(self.path(word))

    def program_environment(self) -> dict[str, str]:
        """Return the variables for a program. A batch file may have put Windows folders on the PATH."""
        folders = []
        for folder in filter(None, self.environment.get("PATH", os.defpath).split(";")):
            with suppress(UnboundError):
                folders.append(str(self.binder.paths.locate(folder)) if "\\" in folder else folder)
        return {name: plain(value) for name, value in self.environment.items()} | {"PATH": ":".join(folders)}

    def assign(self, name: str, value: str) -> None:
        key = variable_key(self.environment, name)
        if value:
            self.environment[key] = value
        else:
            self.environment.pop(key, None)

    def variable(self, name: str) -> str | None:
        if (value := self.environment.get(variable_key(self.environment, name))) is not None:
            return value
        makers: dict[str, Callable[[], object]] = {
            "CD": lambda: without_operators(self.parts(".", "~f")),
            "COMSPEC": lambda: "cmd.exe",
            "DATE": self.date,
            "ERRORLEVEL": self.tested_level,
            "RANDOM": lambda: random.randrange(2**15),
            "TIME": self.time,
        }
        made = makers[name.upper()]() if name.upper() in makers else None
        if self.is_checking and name.upper() != "COMSPEC":
            return UNKNOWN
        return None if made is None else str(made)

    def date(self) -> str:
        """Return today as `cmd` wrote it. Batch files cut it up by position, so its form must be known."""
        if not self.binder.settings.locale:
            raise LocaleNeededError("The form of %DATE% and `date /t` depends on the machine")
        locale, now = locale_of(self.binder.settings.locale), self._now()
        picture = re.sub("d+|M+", lambda part: part[0][0] * 2, locale.short_date)
        weekday = f"{locale.short_weekdays[now.isoweekday() % 7]} " if locale is US_ENGLISH else ""
        return weekday + written(now, picture, locale)

    def time(self) -> str:
        now, mark = self._now(), locale_of(self.binder.settings.locale or US_ENGLISH.tag).decimal
        return f"{now.hour:2}:{now:%M:%S}{mark}{now.microsecond // 10_000:02}"

    def short_time(self) -> str:
        locale = locale_of(self.binder.settings.locale or US_ENGLISH.tag)
        return written(self._now(), "hh:mm tt" if "t" in locale.long_time else "HH:mm", locale)

    def _now(self) -> datetime:
        zone = self.binder.settings.timezone
        return datetime.now(ZoneInfo(zone) if zone else None)

    def expand(self, line: str, arguments: Sequence[str] | None = None, all_arguments: str = "") -> str:
        """Replace `%NAME%`. With a batch file's `arguments`, replace `%1` too, and drop what is unset."""

        def in_batch(match: re.Match[str]) -> str:
            assert arguments is not None
            if match["position"] == "*":
                return all_arguments
            if match["position"]:
                argument = next(iter(arguments[int(match["position"]) :]), "")
                return self.parts(argument or UNKNOWN * self.is_checking, match["parts"])
            return self._edited(match) or "" if match["name"] else match[0][1:]

        if arguments is not None:
            return within_limit(_IN_BATCH.sub(in_batch, line))
        pieces, done, searched = [], 0, 0
        while match := _IN_LINE.search(line, searched):
            searched = match.end() - 1
            if (value := self._edited(match)) is not None and (value != UNKNOWN or " " not in match[0]):
                pieces += [line[done : match.start()], value]
                done = searched = match.end()
        return within_limit("".join([*pieces, line[done:]]))

    def expand_late(self, text: str, loops: Mapping[str, str]) -> str:
        """Replace the variables of `for` loops, and `!NAME!` if that is on, in a line that is parsed."""
        if loops:
            pattern = f"%(~(?i:[fdpnxszta])*)?([{re.escape(''.join(loops))}])"
            text = re.sub(pattern, lambda match: self.parts(loops[match[2]], match[1]), text)
        if self.delays_expansion:
            text = _DELAYED.sub(lambda match: self._edited(match) or "", text)
        return within_limit(text)

    def parts(self, word: str, modifiers: str | None) -> str:
        """Return what `%~nx1` and the like make of an argument."""
        letters = set((modifiers or "").lower()) - {"~"}
        if refused := letters - set("fdpnxz"):
            raise UnsupportedError(f"%~{min(refused)} is not supported. Use a script for this.")
        if not letters or not word or UNKNOWN in word + self.folder:
            return UNKNOWN if letters and word else word.strip('"') if modifiers else word
        if "z" in letters:
            return str(path.stat().st_size) if (path := self.locate(word)).exists() else ""
        full = self.path(word)
        drive, rest = ntpath.splitdrive(os.path.normpath(full) if full[0] == "/" else ntpath.normpath(full))
        name = ntpath.basename(rest)
        pieces = zip("dpnx", [drive, rest.removesuffix(name), *ntpath.splitext(name)], strict=True)
        return _like(word, "".join(piece for letter, piece in pieces if letters & {letter, "f"}))

    def _edited(self, match: re.Match[str]) -> str | None:
        """Return a variable's value, cut by `:~start,length` or with `:old=new` replaced."""
        value = self.variable(match["name"])
        if value is None or match.lastgroup == "name" or UNKNOWN in value:
            return value
        text = plain(value)
        if old := match["old"]:
            pattern = f"^.*?{re.escape(old[1:])}" if old[0] == "*" else re.escape(old)
            return _like(value, re.sub(pattern, lambda _: match["new"], text, flags=re.IGNORECASE))
        length = int(match["length"]) if match["length"] else None
        return _like(value, text[int(match["start"] or 0) :][:length])


def _like(original: str, text: str) -> str:
    """Return text that was made from another, and keep it a value if that one held any."""
    return text if plain(original) == original else as_value(text)


def within_limit(line: str) -> str:
    if len(line) > MAX_LINE:
        raise UnsupportedError(f"A command line has at most {MAX_LINE:,} characters.")
    return line

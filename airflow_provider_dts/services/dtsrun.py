"""Reads the switches of `dtsrun`, for that command and for the lines in jobs, steps and batch files."""

from __future__ import annotations

import ntpath
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from airflow_provider_dts import vbscript
from airflow_provider_dts.errors import DtsError, UnsupportedError
from airflow_provider_dts.model.values import convert
from airflow_provider_dts.vbscript.runtime.region import REGION, Region

USAGE = """\
dtsrun (/F FILE | /N NAME | /G GUID) [/A NAME:TYPEID=VALUE]... [/L LOGFILE] [/!X]

Packages are looked for in the folder that DTS_PACKAGES names, or else the current one.
/S /U /P /E /R /M /V /W are accepted and have no effect. /!X loads the package and does not run it."""

_SWITCH = re.compile(r"[/-](~?)(![XDYC]|[SUPENMGVFRALWZ?])(.*)", re.IGNORECASE | re.DOTALL)
_TAKE_VALUE = set("SUPNMGVFRALW")
_ASSIGNMENT = re.compile(r'"?(?P<name>[^"]+?)"?(?::"?(?P<type>[0-9]+)"?)?=(?P<value>.*)', re.DOTALL)
_PROGRAM = re.compile(
    r"""\s*(?:"(?P<quoted>[^"]*)"|(?:(?:[a-z]:|[\\.%])[^"/:]*?\\)?dtsrun(?:\.exe)?(?![^\s/]))""",
    re.IGNORECASE,
)
_QUOTED_OR_SWITCH = re.compile(r'"[^"]*"|(?P<switch>(?<![^\s"])(?:/|-(?=[~!SUPENMGVFRALWZ])))', re.IGNORECASE)
_REFUSED = {
    "!D": "/!D would delete a stored package. Delete the package's file instead.",
    "!Y": "/!Y is not supported: there are no encrypted arguments here, as passwords live in Airflow.",
    "!C": "/!C is not supported: there is no clipboard here.",
}
_ENCRYPTED = (
    "/~Z arguments are encrypted, and only DTS can read them. On the old server, run the same line with "
    "`/!X /!C` added: it copies the plain arguments to the clipboard and runs nothing."
)


def _whole(text: str) -> int:
    return int(text.strip())


def _as_vbscript(coerce: Callable[[str], vbscript.Variant]) -> Callable[[str], object]:
    return lambda text: vbscript.to_python(coerce(text))


def _money(text: str) -> object:
    """Read an amount. As in the other numbers, a point is a decimal point in any locale."""
    with suppress(ValueError):
        return vbscript.to_python(vbscript.to_currency(convert(text, "decimal")))
    return vbscript.to_python(vbscript.to_currency(text))


_TYPES: dict[int, Callable[[str], object]] = {
    **dict.fromkeys([2, 3, 16, 17, 18, 19, 20, 21, 22, 23, 25, 26], _whole),
    **dict.fromkeys([4, 5], float),
    6: _money,
    7: _as_vbscript(vbscript.to_date),
    **dict.fromkeys([8, 30, 31], str),
    11: _as_vbscript(vbscript.to_boolean),
    14: lambda text: convert(text, "decimal"),
}


class EncryptedArgumentsError(DtsError):
    pass


@dataclass
class DtsrunCall:
    switches: dict[str, str] = field(default_factory=dict)
    """By letter, in upper case."""
    globals: dict[str, tuple[int, str]] = field(default_factory=dict)
    """The type id and the text of each."""

    def values(self, locale: str | None) -> dict[str, object]:
        """Return the globals' values. A date or an amount is read by the locale, as a script reads it."""
        token = REGION.set(Region(locale))
        try:
            return {name: _value(name, *written) for name, written in self.globals.items()}
        finally:
            REGION.reset(token)

    @property
    def references(self) -> list[str]:
        """Return the package's file, GUID and name, as far as they are given."""
        return [self.switches[switch] for switch in "FGN" if switch in self.switches]


def dtsrun_arguments(line: str) -> list[str] | None:
    """Return the arguments of a Windows command line, or None if its program is not `dtsrun`.

    A value runs up to the next switch, blanks and all, as in `/NName with blanks /E`.
    """
    if not (program := _PROGRAM.match(line)) or (
        program["quoted"] is not None
        and ntpath.basename(program["quoted"]).lower() not in ("dtsrun", "dtsrun.exe")
    ):
        return None
    rest, starts = line[program.end() :], [0]
    for match in _QUOTED_OR_SWITCH.finditer(rest):
        # The value of /F or /L may be a path of this machine.
        if match["switch"] and rest[starts[-1] : match.start()].strip()[1:].upper() not in ("F", "L"):
            starts.append(match.start())
    pieces = [rest[start:end].strip() for start, end in zip(starts, [*starts[1:], None], strict=True)]
    return [re.sub(r"^(\W~?\w)\s+", r"\1", piece) for piece in pieces if piece]


def parse_dtsrun(arguments: Sequence[str]) -> DtsrunCall:
    call, rest = DtsrunCall(), list(arguments)
    while rest:
        position = len(arguments) - len(rest) + 1
        if not (match := _SWITCH.fullmatch(rest.pop(0).replace("--help", "/?"))):
            raise DtsError(f"Argument {position} is not a switch.\n\n{USAGE}")  # It may be a password.
        encrypted, switch, value = match[1], match[2].upper(), match[3]
        if encrypted or switch == "Z":
            raise EncryptedArgumentsError(_ENCRYPTED)
        if switch in _REFUSED:
            raise DtsError(_REFUSED[switch])
        # An empty password is often written as /P and nothing.
        if switch in _TAKE_VALUE and not value and rest and not (switch in "PM" and _is_switch(rest[0])):
            value = rest.pop(0)
        if switch == "A":
            call.globals.update([_assignment(value)])
        elif switch in "FGNL" and not value:
            raise DtsError(f"/{switch} needs a value.")
        else:
            call.switches[switch] = _unquoted(value)
    return call


def _is_switch(argument: str) -> bool:
    return argument.startswith("/") and bool(_SWITCH.fullmatch(argument))


def _assignment(text: str) -> tuple[str, tuple[int, str]]:
    if not (match := _ASSIGNMENT.fullmatch(_unquoted(text) if text.count('"') == 2 else text)):
        raise DtsError("Write a global as /A NAME:TYPEID=VALUE, such as /A Region:8=West.")
    name, type_id = match["name"], int(match["type"] or 8)
    if type_id not in _TYPES:
        raise DtsError(
            f"/A {name}: {type_id} is not a type id. Use 8 for text, 3 for a number or 7 for a date."
        )
    return name, (type_id, _unquoted(match["value"]))


def _value(name: str, type_id: int, text: str) -> object:
    try:
        return _TYPES[type_id](text)
    except UnsupportedError as error:  # It names the setting that is needed.
        raise UnsupportedError(f"/A {name}: {error}") from None
    except (ValueError, DtsError):
        raise DtsError(
            f"/A {name}: the value is not of type {type_id}. Correct it, or use 8 for text."
        ) from None


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] == '"' else text

"""`dts exporter`"""

from __future__ import annotations

import re
from argparse import Namespace
from collections.abc import Mapping
from contextlib import suppress
from locale import windows_locale
from pathlib import Path

from babel.core import Locale, UnknownLocaleError, get_global

from airflow_provider_dts.cli.commands import SUCCESS
from airflow_provider_dts.secrets.names import SECRET_NAME
from airflow_provider_dts.secrets.patterns import PASSWORD_GLOBAL, PASSWORD_PATTERNS, PasswordPattern


def main(arguments: Namespace) -> int:
    file = Path(arguments.output)
    file.write_text(exporter_script(), encoding="ascii", newline="\r\n")
    print(f"Wrote {file}. Copy it to the old server, and there run: cscript {file.name} C:\\export")
    return SUCCESS


def exporter_script() -> str:
    """Return the script, with our password patterns and our names for Windows' locales and time zones."""
    locales = {}
    for number, name in windows_locale.items():
        with suppress(UnknownLocaleError, ValueError):
            locales[str(number)] = str(Locale.parse(name)).replace("_", "-")
    blanks = {
        "locales": _table(locales),
        "zones": _table(get_global("windows_zone_mapping")),
        "secret_name": _literal(SECRET_NAME.pattern),
        "password_global": _literal(PASSWORD_GLOBAL),
        "password_clue": _literal("|".join(dict.fromkeys(each.clue for each in PASSWORD_PATTERNS))),
        "password_patterns": ", _\n        ".join(map(_pattern_entry, PASSWORD_PATTERNS)),
    }
    script = Path(__file__).with_suffix(".vbs").read_text(encoding="ascii")
    return re.sub(r"\{(\w+)\}", lambda blank: blanks[blank[1]], script)


def _pattern_entry(pattern: PasswordPattern) -> str:
    groups = "".join(f"${number + 1}" for number in range(re.compile(pattern.text).groups))
    return f"Array(NewPattern({_literal(pattern.text)}, {pattern.ignores_case}), {_literal(groups)})"


def _table(items: Mapping[str, str]) -> str:
    return _literal("|".join(f"{key}={value}" for key, value in items.items()))


def _literal(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'

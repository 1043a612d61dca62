"""`dts init`"""

from __future__ import annotations

from argparse import Namespace
from collections import defaultdict
from pathlib import Path

import yaml

from airflow_provider_dts.checks.needed_bindings import find_needs
from airflow_provider_dts.cli.commands import SUCCESS
from airflow_provider_dts.cli.deployment import settings_for
from airflow_provider_dts.deploy import deploy
from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.formats.files import package_files, read_package
from airflow_provider_dts.model.base import LoadError
from airflow_provider_dts.model.settings import SETTINGS_FILE, Settings
from airflow_provider_dts.stores.files.replacement import write_whole

DAG_FILE = "dts_dags.py"

_DAG_TEXT = '''\
"""Turns each package in this folder into an Airflow DAG."""

from airflow_provider_dts import load_dags

load_dags()
'''
_REGIONAL_LINES = (
    "",
    "# The old machine's regional settings, such as en-US, en-GB or de-DE. They say how to read 01/02/2004",
    "# and 1,200. Without them, a step fails on such a value unless the rest of its column settles it.",
    "# locale: en-US",
    "",
    "# The old machine's time zone, for schedules, Now and GETDATE().",
    "# timezone: America/Chicago",
    "",
    "# The last year that two digits stood for: 2029 on Windows, and 2049 in SQL Server.",
    "# two_digit_year_cutoff: 2029",
)
_SECTIONS = {
    "servers": (
        "Each old server, FTP site and web host, and the Airflow connection that stands for it.",
        "AIRFLOW_CONNECTION_ID",
    ),
    "connections": (
        "Connections that name no server, and `mail` for the SMTP server.",
        "AIRFLOW_CONNECTION_ID",
    ),
    "paths": ("Each Windows folder, and where it is on the workers.", "/path/on/the/workers"),
}

_Users = dict[tuple[str, str], list[str]]
"""By a need's section and name, the packages that have it."""


def main(arguments: Namespace) -> int:
    folder = Path(arguments.folder).absolute()
    if not (files := list(package_files(folder)) if folder.is_dir() else []):
        raise DtsError(f"There is no package in {folder}. Copy your .bas or .yaml files there first.")
    settings = settings_for(folder / SETTINGS_FILE, arguments)
    users: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    spellings: dict[str, str] = {}
    for file in files:
        try:
            package = read_package(file, settings)
            needs = find_needs(package, deploy(settings).binder(package))
        except LoadError:
            print(f"{file.name} does not load, so its needs are not listed. `dts check` says why.")
            continue
        for need in (each for each in needs if not each.is_bound):
            users[need.section, spellings.setdefault(need.name.casefold(), need.name)].append(file.stem)
    own = folder / SETTINGS_FILE
    if own.exists():
        _add_needs(own, settings, users)
    else:
        lines = ["dts_settings: 1", f"encoding: {settings.encoding}", *_REGIONAL_LINES]
        lines += [line for section in _SECTIONS for line in _section(section, _bindings(section, users))]
        lines += ["", "# A package with no schedule runs only when it is triggered.", "packages:"]
        lines += [f'  # {_key(file.stem)}: {{schedule: "0 2 * * *"}}' for file in files]
        own.write_text("\n".join(lines) + "\n", encoding="utf-8")
        print(f"Wrote {SETTINGS_FILE}.")
    if (folder / DAG_FILE).exists():
        print(f"{DAG_FILE} is there already, and is left as it is.")
    else:
        (folder / DAG_FILE).write_text(_DAG_TEXT, encoding="utf-8")
        print(f"Wrote {DAG_FILE}.")
    print(f"Fill in {SETTINGS_FILE}, then run: dts check --connect {arguments.folder}")
    return SUCCESS


def _add_needs(file: Path, settings: Settings, users: _Users) -> None:
    """Add to the settings a comment for each binding that they lack, and keep every line that is there."""
    content = file.read_bytes()
    lines, count = content.splitlines(keepends=True), 0
    if b"\0" not in content:  # Or it is in UTF-16.
        lines[-1] += b"" if lines[-1].endswith(b"\n") else b"\n"
        for section in _SECTIONS:
            encoded = ((line, line.partition(": ")[0].encode()) for line in _bindings(section, users))
            new = [line for line, start in encoded if start + b": " not in content]
            at = settings.origin.lines.get((section,))
            added = "".join(f"{line}\n" for line in (new if at else _section(section, new)))
            lines[(at or len(lines)) - 1] += added.encode()
            count += len(new)
    if count:
        write_whole(file, b"".join(lines))
        print(f"Added {count} binding(s) to {SETTINGS_FILE}, as comments to fill in.")
    else:
        print(f"{SETTINGS_FILE} is there already, and is left as it is.")


def _section(section: str, bindings: list[str]) -> list[str]:
    return ["", f"# {_SECTIONS[section][0]}", f"{section}:", *bindings] if bindings else []


def _bindings(section: str, users: _Users) -> list[str]:
    """Return a section's bindings as comments: nothing is bound until someone has chosen where."""
    lines = []
    for name, stems in sorted((name, stems) for (kind, name), stems in users.items() if kind == section):
        more = f" and {len(stems) - 1} more" if len(stems) > 1 else ""
        lines.append(f"  # {_key(name)}: {_SECTIONS[section][1]}  # For {_key(stems[0])}{more}.")
    return lines


def _key(name: str) -> str:
    quote = "'" if name.isprintable() else '"'
    written = yaml.safe_dump(name, default_style=quote, allow_unicode=True, width=2**30).strip()
    return name if name.replace("-", "_").isidentifier() else written

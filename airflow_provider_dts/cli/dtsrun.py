"""`dtsrun`, with DTS's own switches, so that old job lines keep working."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from pathlib import Path

from airflow_provider_dts.cli.collector import spare_collector
from airflow_provider_dts.cli.commands import SUCCESS, exit_code
from airflow_provider_dts.cli.deployment import use_airflows_database
from airflow_provider_dts.cli.run import run_and_show
from airflow_provider_dts.deploy import deploy
from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.formats.files import find_settings, read_package
from airflow_provider_dts.formats.library import Library, load_package
from airflow_provider_dts.services.dtsrun import USAGE, DtsrunCall, parse_dtsrun
from airflow_provider_dts.workflow.known_globals import uses_global


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:  # The process is the command's own.
        spare_collector()
    return exit_code(lambda: _run(parse_dtsrun(sys.argv[1:] if argv is None else argv)))


def _run(call: DtsrunCall) -> int:
    switches = call.switches
    if "?" in switches:
        print(USAGE)
        return SUCCESS
    if not (references := call.references):
        raise DtsError(f"Name a package with /F, /N or /G.\n\n{USAGE}")
    if {"!X", "S", "F"} <= switches.keys():
        raise DtsError(
            "/!X with /S and /F would export a stored package. Save it as Visual Basic in DTS instead."
        )
    file = Path(references[0])
    if not file.is_file() or file.suffix.lower() == ".dts":
        folder = Path(os.environ.get("DTS_PACKAGES") or (file.parent if file.is_file() else ".")).absolute()
        found = Library(find_settings(folder)).find(references, folder)
        assert isinstance(found, Path)
        file = found
    settings = find_settings(file.absolute().parent)
    values = (
        call.values(settings.for_run(*read_package(file, settings).aliases).locale) if call.globals else {}
    )
    package = load_package(file, settings=settings, values=values)
    if {"F", "N"} <= switches.keys() and switches["N"].casefold() not in map(str.casefold, package.aliases):
        raise DtsError(  # A .dts file could hold several packages.
            f"{file} holds the package {package.name!r}, not {switches['N']!r}. Give /F that package's own "
            "file, or leave /F out."
        )
    if "!X" in switches:
        return SUCCESS
    package.log_file = switches.get("L", package.log_file)
    use_airflows_database()
    deployment = deploy(settings)
    run = deployment.new_run(package)
    for name, value in package.origin.without_inputs(values).items():
        if not uses_global(package, name):  # DTS creates it, so an old job may well pass one.
            print(f"The package does not use the global {name!r}. Names are case-sensitive.", file=sys.stderr)
        run.globals[name] = value
    return run_and_show(deployment, run)

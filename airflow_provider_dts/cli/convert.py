"""`dts convert`"""

from __future__ import annotations

import sys
from argparse import Namespace
from pathlib import Path

from airflow_provider_dts.checks.package import find_problems
from airflow_provider_dts.cli.commands import SUCCESS
from airflow_provider_dts.cli.deployment import settings_for
from airflow_provider_dts.errors import DtsError, did_you_mean
from airflow_provider_dts.formats.files import YAML_SUFFIXES, read_package
from airflow_provider_dts.formats.passwords import remove_passwords
from airflow_provider_dts.formats.yaml_document import parse_document
from airflow_provider_dts.formats.yaml_writer import package_yaml
from airflow_provider_dts.model.base import LoadError
from airflow_provider_dts.model.package import Package
from airflow_provider_dts.secrets.names import looks_secret
from airflow_provider_dts.stores.files.replacement import write_whole


def main(arguments: Namespace) -> int:
    file, output, values = Path(arguments.package), Path(arguments.output), dict(arguments.set)
    if output.suffix.lower() not in YAML_SUFFIXES or output.resolve() == file.resolve():
        raise DtsError("Give -o the name of a .yaml file other than the package's own.")
    package = read_package(file, settings_for(file, arguments), values)
    if errors := [problem for problem in package.origin.problems if problem.severity == "error"]:
        raise LoadError(*errors)
    for name in package.origin.without_inputs(values):
        hint = did_you_mean(name, sorted(package.origin.inputs))
        raise DtsError(f"--set: the file has no parameter or outside variable {name!r}.{hint}")

    problems = find_problems(package)
    problems += remove_passwords(package, [value for name, value in values.items() if looks_secret(name)])
    content = package_yaml(package).encode(errors="replace")
    if parse_document(Package, content, output) != package:
        raise DtsError(f"{file} holds a value that YAML would change, so nothing was written.")
    write_whole(output, content)
    for problem in problems:
        print(problem.severity, problem, file=sys.stderr)
    print(f"Wrote {output}.")
    return SUCCESS

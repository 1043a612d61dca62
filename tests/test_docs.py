"""The manual's examples load or run, and its links lead somewhere."""

import configparser
import json
import re
import subprocess
import sys
import textwrap
from typing import get_args
from urllib.parse import unquote, urlsplit

import pytest
import yaml
from markdown_it import MarkdownIt

import airflow_provider_dts
from airflow_provider_dts import Connection, GlobalVariable, Script, load_package
from airflow_provider_dts.formats.yaml_document import parse_document
from airflow_provider_dts.model.package import Package
from airflow_provider_dts.model.settings import Settings
from airflow_provider_dts.model.step import Step
from airflow_provider_dts.model.tasks.base import Task
from airflow_provider_dts.model.tasks.row_task import RowTask
from tests.support.needs import ROOT
from tests.support.packages import package_of, write
from tests.support.parsing import environment

PAGES = {
    page: MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))
    for page in [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
}
MANUAL = [page for page in PAGES if page.name != "CHANGELOG.md"]
PLUGIN = "".join(file.read_text() for file in (ROOT / "docs" / "example_plugin").rglob("*.py"))
PUMP = {"source": "a", "source_table": "t", "destination": "b", "destination_table": "t"}

# One process for them all, as Airflow is slow to import.
RUN_EACH = """
import json, os, runpy, sys, traceback

errors = {}
for file in sys.argv[1:]:
    os.chdir(os.path.dirname(file))
    try:
        dags = [dag for name, dag in runpy.run_path(file).items() if name.startswith("dts:")]
        errors[file] = "".join(dag.description for dag in dags if "load error" in dag.tags)
    except Exception:
        errors[file] = traceback.format_exc()
print(json.dumps(errors))
"""


def examples(language):
    return {
        f"{page.relative_to(ROOT)}:{token.map[0] + 1}": token.content
        for page, tokens in PAGES.items()
        for token in tokens
        if token.type == "fence" and token.info == language
    }


YAML, PYTHON, INI = map(examples, ("yaml", "python", "ini"))
FUNCTIONS = {place: code for place, code in PYTHON.items() if code.startswith("def ")}
PROGRAMS = {place: code for place, code in PYTHON.items() if place not in FUNCTIONS}


def is_settings(data):
    binds = any(isinstance(each, str) for each in data.get("connections", {}).values())
    own_keys = {"dts_settings", *Settings.model_fields} - Package.model_fields.keys()
    return binds or bool(data.keys() & own_keys)


def around(data):
    """The package that a list of transformations, a step's keys, steps or a package's keys are part of."""
    if isinstance(data, list):
        data = {"data_pump": PUMP | {"transformations": data}}
    if data.keys() <= Step.model_fields.keys():
        data = {"only": data}
    if data.keys().isdisjoint(Package.model_fields):
        data = {"steps": data}
    return {"dts": 1, "name": "Example", "steps": {"only": {"data_pump": PUMP}}} | data


@pytest.mark.parametrize("place", YAML)
def test_yaml_loads(place, tmp_path):
    file = write(tmp_path / "example.yaml", YAML[place])
    data = yaml.safe_load(file.read_text())
    if "dts" in data:
        assert load_package(file).steps
    elif isinstance(data, dict) and is_settings(data):
        text = file.read_text() if "dts_settings" in data else f"dts_settings: 1\n{file.read_text()}"
        assert parse_document(Settings, text.encode(), file).model_fields_set
    else:
        package = parse_document(Package, yaml.safe_dump(around(data)).encode(), file)
        for name in [each.step for step in package.steps.values() for each in step.after]:
            package.steps.setdefault(name, Step(data_pump=PUMP))
        tasks = [step.task for step in package.steps.values()]
        used = {use.connection for task in tasks for use in task.connection_uses()}
        for name in filter(None, {*used, package.log_connection}):
            package.connections.setdefault(name, Connection())
        for _, name in (each for task in tasks for each in task.globals_read()):
            package.globals.setdefault(name, GlobalVariable())
        # The example plugin is not installed here. Its own tests run its steps.
        assert "prog_id" in YAML[place] or load_package(package)


@pytest.mark.parametrize("place", FUNCTIONS)
def test_a_function_is_a_script_or_part_of_the_example_plugin(place):
    code = FUNCTIONS[place]
    if code.startswith("def main("):
        compile(code, place, "exec")
        assert load_package(package_of({"only": Script(language="python", code=code)}))
    else:
        assert code in PLUGIN


@pytest.fixture(scope="module")
def failures(tmp_path_factory):
    """Each program runs beside the package of docs/format.md."""
    folder = tmp_path_factory.mktemp("examples")
    package = next(text for place, text in YAML.items() if place.startswith("docs/format.md"))
    files = {}
    for number, (place, code) in enumerate(PROGRAMS.items()):
        write(folder / str(number) / "nightly_sales.yaml", package)
        needs_server = "run_package(" in code and re.search(r"(mssql|postgresql)://", code)
        text = f"def never_called():\n{textwrap.indent(code, '    ')}" if needs_server else code
        files[place] = str(write(folder / str(number) / "example.py", text))
    command = [sys.executable, "-c", RUN_EACH, *files.values()]
    done = subprocess.run(command, env=environment(folder / "home"), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    errors = json.loads(done.stdout.splitlines()[-1])
    return {place: errors[file] for place, file in files.items()}


@pytest.mark.parametrize("place", PROGRAMS)
def test_python_runs(place, failures):
    assert failures[place] == ""


@pytest.mark.parametrize("place", INI)
def test_ini_parses_and_so_does_the_json_in_it(place):
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(INI[place])
    values = [value for section in parser.values() for value in section.values()]
    assert values and all(json.loads(value) for value in values if value.startswith(("[", "{")))


def anchors(page):
    tokens = PAGES[page]
    titles = (tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_resolve(page):
    inline = (child for token in PAGES[page] for child in token.children or ())
    links = (urlsplit(url) for child in inline if (url := child.attrs.get("href") or child.attrs.get("src")))
    broken = []
    for link in (link for link in links if not link.scheme):
        target = (page.parent / unquote(link.path)).resolve() if link.path else page
        has_anchor = not link.fragment or target not in PAGES or link.fragment in anchors(target)
        if not (target.exists() and target.is_relative_to(ROOT) and has_anchor):
            broken.append(link.geturl())
    assert broken == []


def test_python_can_import_every_kind_of_task_from_the_top():
    hints = [kind for field in Step.model_fields.values() for kind in get_args(field.annotation)]
    kinds = [kind for kind in hints if kind in Task.__subclasses__() + RowTask.__subclasses__()]
    assert len(kinds) > 10
    assert [getattr(airflow_provider_dts, kind.__name__) for kind in kinds] == kinds


def test_each_guarantee_names_tests_that_exist():
    source = "".join(file.read_text() for file in (ROOT / "tests").rglob("test_*.py"))
    rows = [
        line for line in (ROOT / "docs" / "guarantees.md").read_text().splitlines() if line.endswith("` |")
    ]
    names = [name for row in rows for name in re.findall(r"`(\w+)`", row.split("|")[-2])]
    assert names and [name for name in names if f"def {name}(" not in source] == []


def source_file(path):
    """Return the file or folder that a page means by a path, or None."""
    return next(
        (file for top in (ROOT / "airflow_provider_dts", ROOT) if (file := top / path).exists()), None
    )


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_code_that_a_page_names_exists(page):
    text = page.read_text(encoding="utf-8")
    paths = re.findall(r"[` ]((?:\w+/)+\w+\.(?:py|js))\b|`((?:\w+/){2,})`", text)
    assert [path for path in map("".join, paths) if not source_file(path)] == []
    for name, path in re.findall(r"`(\w+)`\s+in\s+`([\w/]+\.py)`", text):
        assert re.search(rf"(?m)^(def |class )?{name}\b", source_file(path).read_text()), (name, path)

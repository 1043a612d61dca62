"""Reads a package from a .bas export or a .vbs port of one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from airflow_provider_dts.encodings import BadByteError, decode
from airflow_provider_dts.errors import did_you_mean
from airflow_provider_dts.formats.vb.evaluation import Evaluation
from airflow_provider_dts.formats.vb.outline import TOP, ModuleOutline
from airflow_provider_dts.formats.vb.outside import Inputs
from airflow_provider_dts.model.base import LoadError, Problem
from airflow_provider_dts.model.package import Package
from airflow_provider_dts.model.settings import SETTINGS_FILE, Settings, look_up
from airflow_provider_dts.vbscript import Dialect, Limits, Script, ScriptError, nodes

ENTRY_KEY = "Sub"
"""Picks the entry point, among the values. No variable can have this name."""
BASE_STEPS, STEPS_PER_CHARACTER, MAX_SECONDS = 100_000, 2, 20

_CLOCK = ("now", "date", "time", "timer", "rnd")


def parse_export(content: bytes, file: Path, settings: Settings, values: Mapping[str, object]) -> Package:
    """Return an export's package. `values`, for its parameters and outside variables, override settings."""
    text = _decode(content, file, settings)
    dialect = Dialect.VBSCRIPT if file.suffix.lower() == ".vbs" else Dialect.VB6
    try:
        script = Script(text, dialect=dialect, prepare=_turn_off_handlers)
    except ScriptError as error:
        raise LoadError(
            Problem(f"This is not valid Visual Basic: {error.without_place}", file, error.line)
        ) from None
    outline = ModuleOutline(script.tree)
    limits = Limits(steps=BASE_STEPS + STEPS_PER_CHARACTER * len(text), seconds=MAX_SECONDS)
    by_file = settings.of(file.stem, file.name).globals
    package = _evaluate(script, outline, file, {**by_file, **values}, limits)
    if (own := settings.of(*package.aliases).globals) != by_file:
        return _evaluate(script, outline, file, {**own, **values}, limits)
    return package


def _turn_off_handlers(module: nodes.Module) -> None:
    """Make each `On Error` a `GoTo 0`. A handler would hide a failure, and leave half a package."""
    for node in nodes.walk(module):
        if isinstance(node, nodes.OnError):
            node.target = "0"


def _evaluate(
    script: Script, outline: ModuleOutline, file: Path, values: Mapping[str, object], limits: Limits
) -> Package:
    entry, problems = _entry_point(outline, file, look_up(values, ENTRY_KEY))
    inputs = Inputs(values, outline.called, truthy=False)
    try:
        package = Evaluation(script, outline, file, inputs).run(entry, limits)
    except LoadError as error:
        if not inputs.lacking:
            raise
        # Text may have stood in where the file wanted a number or a condition.
        try:
            inputs = Inputs(values, outline.called, truthy=True)
            package = Evaluation(script, outline, file, inputs).run(entry, limits)
        except LoadError:
            raise error from None
    origin = package.origin
    problems += _unsteady_values(outline, file, entry)
    return package.read_from(
        replace(origin, problems=(*origin.problems, *problems), inputs=origin.inputs | {ENTRY_KEY.casefold()})
    )


def _entry_point(
    outline: ModuleOutline, file: Path, chosen: object
) -> tuple[nodes.Procedure | None, list[Problem]]:
    if chosen is not None:
        if entry := outline.procedures.get(str(chosen).lower()):
            return entry, []
        hint = did_you_mean(str(chosen), (procedure.name for procedure in outline.procedures.values()))
        raise LoadError(Problem(f"There is no procedure {chosen!r}.{hint}", file))
    if outline.builds(TOP):
        return None, []
    entries = outline.entry_points()
    if len(entries) < 2:
        return next(iter(entries), outline.procedures.get("main")), []
    names = [entry.name for entry in entries]
    message = (
        f"The file has {len(names)} entry points: {', '.join(names[:12])}. Choose one with "
        f"--set {ENTRY_KEY}={names[0]}, or with `{ENTRY_KEY}` under its `globals` in {SETTINGS_FILE}."
    )
    return entries[0], [Problem(message, file, entries[0].line)]


def _unsteady_values(outline: ModuleOutline, file: Path, entry: nodes.Procedure | None) -> Iterator[Problem]:
    for key in sorted(outline.reached_from(entry.key if entry else TOP)):
        names = outline.names[key]
        if line := names.get("inputbox"):
            yield Problem(
                "Nobody can answer InputBox. Write a variable in its place, and use --set.", file, line
            )
        for name in (name for name in _CLOCK if name in names and name not in outline.assigned):
            message = (
                f"{name.title()} is read each time the file loads, and fixed by `dts convert`. Use a global."
            )
            yield Problem(message, file, names[name], severity="warning")


def _decode(content: bytes, file: Path, settings: Settings) -> str:
    try:
        return decode(content, "ansi", settings.encoding)
    except BadByteError as error:
        message = f"{error} Mend it, or name its code page with --encoding or `encoding` in the settings."
        raise LoadError(Problem(message, file, error.line)) from None

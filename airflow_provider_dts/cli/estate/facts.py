"""What `dts check` has found, as JSON. The page is made from this alone."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from airflow_provider_dts.checks.verdicts import BLOCKING, VERDICTS, cause_of, worst
from airflow_provider_dts.cli.estate.assessment import Assessment
from airflow_provider_dts.model.base import Problem, Severity

Json = dict[str, Any]


def estate_facts(results: Sequence[Assessment], *, connected: bool) -> Json:
    typed = {each.file.resolve(): str(each.file) for each in results}
    calls = {
        each.file: [typed.get(child.resolve(), str(child)) for child in each.children] for each in results
    }
    callers = defaultdict[str, list[str]](list)
    for file, children in calls.items():
        for child in children:
            callers[child].append(str(file))
    counts = Counter(worst(each.problems) for each in results)
    return {
        "packages": [
            _package(each) | {"calls": calls[each.file], "called_by": callers[str(each.file)]}
            for each in results
        ],
        "connected": connected,
        "verdicts": {verdict.key: counts[severity] for severity, verdict in VERDICTS.items()},
        "causes": _causes(results),
        "resources": _resources(results),
    }


def shown_severity(problem: Problem) -> Severity:
    return "warning" if problem.severity == "unbound" else problem.severity


def _package(result: Assessment) -> Json:
    package = result.package
    steps = package.steps.values() if package else []
    severity = worst(result.problems)
    return {
        "file": str(result.file),
        "name": package and package.name,
        "description": result.description,
        "verdict": VERDICTS[severity].key,
        "reason": next(
            (cause_of(each) for each in result.problems if each.severity == severity != "note"), None
        ),
        "connections": len(package.connections) if package else 0,
        "steps": len(steps),
        "constraints": sum(len(step.after) for step in steps),
        "needs": [
            {"section": each.section, "name": each.name, "bound": each.is_bound} for each in result.needs
        ],
        "problems": [_problem(each, result.file) for each in result.problems if each.severity != "unchecked"],
        "unchecked": [
            _problem(each, result.file) for each in result.problems if each.severity == "unchecked"
        ],
        "resources": [each._asdict() for each in result.resources],
        "schedules": list(result.schedules),
        "job": result.job,
    }


def _problem(problem: Problem, file: Path) -> Json:
    found = {"severity": shown_severity(problem), "step": problem.step, "line": problem.line}
    elsewhere = {} if problem.file in (None, file.absolute()) else {"file": str(problem.file)}
    return found | elsewhere | {"message": problem.message}


def _causes(results: Sequence[Assessment]) -> list[Json]:
    """Rank the causes: those that stop packages first, and then by how many packages have each."""
    causes: dict[tuple[Severity, str], Json] = {}
    for result in results:
        own = {(each.severity, cause_of(each)): each for each in reversed(result.problems)}
        stops = [key for key in own if key[0] in BLOCKING]
        for (severity, cause), problem in own.items():
            if severity == "note":
                continue
            first = {"verdict": VERDICTS[severity].key, "cause": cause, "advice": "", "packages": []}
            found = causes.setdefault((severity, cause), first | {"only_blocker_of": 0})
            found["packages"].append(str(result.file))
            found["only_blocker_of"] += stops == [(severity, cause)]
            if not (found["advice"] or (rest := problem.message.removeprefix(cause).strip()).startswith("(")):
                found["advice"] = rest
    ranked = sorted(
        causes.items(), key=lambda item: (_urgency(item[0][0]), -len(item[1]["packages"]), item[0][1])
    )
    return [cause for _, cause in ranked]


def _urgency(severity: Severity) -> int:
    return {"warning": 1, "unchecked": 2}.get(severity, 0)


def _resources(results: Sequence[Assessment]) -> list[Json]:
    """Return each server, table, procedure and file, with the packages that read, write, call or use it."""
    found: dict[tuple[str, ...], Json] = {}
    for result in results:
        for kind, name, verb, server in result.resources:
            key = kind, server.casefold(), name.casefold()
            entry = found.setdefault(key, {"kind": kind, "server": server, "name": name, "packages": {}})
            entry["packages"].setdefault(verb, []).append(str(result.file))
    return [found[key] for key in sorted(found)]

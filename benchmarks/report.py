"""Markdown tables and a chart, computed from the results."""

import json
import operator
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from benchmarks.cases import CASES
from benchmarks.harness import HERE, OURS, PEERS
from benchmarks.plan import FEATURE_SIZES, USUAL, Key
from benchmarks.results import Result, Results
from benchmarks.targets import MEMORY, MOST_MEGABYTES, MOST_MEMORY_GROWTH, TARGETS

_CHARTED = ("csv", "postgres", "tds", "looping-script", "changes", "foodmart")


def tables(results: Results) -> str:
    return "\n\n".join(_sections(results)) + "\n"


def draw(results: Results, file: Path) -> None:
    """Draws nothing unless a charted case ran at its usual size."""
    file.unlink(missing_ok=True)
    if not PEERS.exists():
        print("There is no chart, as Matplotlib comes with the peers. Run `make bench`.", file=sys.stderr)
    elif panels := list(_panels(results)):
        command: list[Path | str] = [PEERS / "bin" / "python", "-P", HERE / "chart.py", file]
        subprocess.run(command, input=json.dumps(panels), text=True, check=True)


def _sections(results: Results) -> Iterator[str]:
    yield results.setting
    yield "### Targets"
    yield _table(["Work", "Target", "Ours, s", "Theirs, s", "Measured", "Result"], _targets(results), 2)
    yield "### Memory"
    yield (
        f"The target is a peak under {MOST_MEGABYTES} MB at both sizes, "
        f"which grows by at most {MOST_MEMORY_GROWTH - 1:.0%}."
    )
    sizes = [f"MB at {key.rows:,} rows" for key in MEMORY[0]]
    yield _table(["`dts run`", *sizes, "Growth", "Result"], _memory(results))
    yield "### Features at ten times their usual size"
    yield "Each cell has the seconds at the usual size and at ten times that, and how they grew."
    yield _table(["Work", "Usual size", "Command", "`run_package`", "Our DAG"], _growth(results))
    for name, case in CASES.items():
        timings = {key: result for key, result in results.timings.items() if key.case == name}
        if any(key not in _feature_timings(name, key.tool) for key in timings):
            columns = sorted({(case.shapes.index(key.shape), key.rows) for key in timings})
            keys = [Key(name, "", case.shapes[shape], rows) for shape, rows in columns]
            rows = (
                [facts.label, *(_cell(timings.get(key._replace(tool=tool))) for key in keys)]
                for tool, facts in case.tools.items()
                if any(key.tool == tool for key in timings)
            )
            yield f"### {case.title}"
            yield _table(["Seconds (peak MB)", *(_data(key) or "Best run" for key in keys)], rows)


def _targets(results: Results) -> Iterator[list[str]]:
    for target in TARGETS:
        case, sides = CASES[target.ours.case], [results[key] for key in target.timings]
        interface = "" if target.ours.tool == "dts" and case.most_rows else case.tools[target.ours.tool].label
        work = "; ".join(filter(None, [case.title, interface, _data(target.ours)]))
        if gap := _gap(sides):
            yield [work, str(target), "", "", "", gap]
            continue
        seconds = [side.best.seconds for side in sides]
        if target.start_up_aside:
            seconds = list(map(operator.sub, seconds, seconds[len(seconds) // 2 :]))
        ours, theirs = seconds[0], target.combine(seconds[1:])
        ratio = target.ratio(ours, theirs)
        figures = f"{ours:.2f}", f"{theirs:.2f}{_scaling(sides[1])}", f"{ratio:.2f}x"
        yield [work, str(target), *figures, _verdict(target.is_met(ratio))]


def _memory(results: Results) -> Iterator[list[str]]:
    for keys in MEMORY:
        title, sides = CASES[keys[0].case].title, [results[key] for key in keys]
        if gap := _gap(sides):
            yield [title, "", "", "", gap]
            continue
        small, large = (side.best.peak_megabytes or 0 for side in sides)
        is_met = max(small, large) < MOST_MEGABYTES and large <= small * MOST_MEMORY_GROWTH
        yield [title, f"{small:.0f}", f"{large:.0f}", f"{large / small - 1:+.0%}", _verdict(is_met)]


def _feature_timings(name: str, tool: str) -> list[Key]:
    if name not in FEATURE_SIZES or tool not in CASES[name].tools:
        return []
    return [Key(name, tool, CASES[name].shapes[0], FEATURE_SIZES[name] * times) for times in (1, 10)]


def _growth(results: Results) -> Iterator[list[str]]:
    def cell(sides: list[Result]) -> str:
        if (gap := _gap(sides)) or not sides:
            return gap
        usual, large = (side.best.seconds for side in sides)
        return f"{usual:.2f}, {large:.2f} ({large / usual:.1f}x)"

    for name, size in FEATURE_SIZES.items():
        cells = (cell([results[key] for key in _feature_timings(name, tool)]) for tool in OURS)
        yield [CASES[name].title, f"{size:,}", *cells]


def _panels(results: Results) -> Iterator[dict[str, object]]:
    for name in _CHARTED:
        case = CASES[name]
        key = Key(name, "", case.shapes[0], min(USUAL, case.most_rows))
        bars = [
            (
                facts.label.replace("`", "") + " (scaled)" * bool(result.scaled_from),
                result.best.seconds,
                tool in OURS,
            )
            for tool, facts in case.tools.items()
            if not _gap([result := results[key._replace(tool=tool)]])
        ]
        if bars:
            yield {"title": f"{case.title}\n{_data(key)}", "bars": bars}


def _gap(sides: Sequence[Result]) -> str:
    """Why there is no figure."""
    if any(side.failure for side in sides):
        return "**failed**"
    missing = [side for side in sides if not side.runs]
    return ": ".join(filter(None, ["not run", missing[0].not_run])) if missing else ""


def _verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def _scaling(result: Result) -> str:
    return f" (scaled from {result.scaled_from:,} rows)" if result.scaled_from else ""


def _data(key: Key) -> str:
    shape = key.shape if len(CASES[key.case].shapes) > 1 else ""
    return " ".join(filter(None, [f"{key.rows:,}", shape, "rows"])) if key.rows else ""


def _cell(result: Result | None) -> str:
    if not result:
        return ""
    if gap := _gap([result]):
        return gap
    seconds, _, peak = result.best
    return f"{seconds:.2f}" + (f" ({peak:.0f})" if peak else _scaling(result))


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> str:
    rule = ["---"] * text_columns + ["--:"] * (len(heads) - text_columns)
    return "\n".join(f"| {' | '.join(row)} |" for row in [heads, rule, *rows])

"""The items of `for` loops."""

from __future__ import annotations

import ntpath
import re
from collections.abc import Callable, Iterator

from airflow_provider_dts.encodings import decode
from airflow_provider_dts.scripting.com.filesystem import paths
from airflow_provider_dts.scripting.commands.arguments import line_of_loop, loop_options
from airflow_provider_dts.scripting.commands.command_state import CommandState
from airflow_provider_dts.scripting.commands.conditions import WHOLE_NUMBER
from airflow_provider_dts.scripting.commands.files import FileCommands
from airflow_provider_dts.scripting.commands.syntax import For, words_of
from airflow_provider_dts.services.command_lines import plain, without_operators


def turns(loop: For, state: CommandState, output_of: Callable[[str], bytes]) -> Iterator[list[str]]:
    """Yield the values of the loop's variables for each turn. `output_of` runs a command."""
    words = words_of(loop.items)
    if loop.switch == "/f":
        yield from _fields(loop, state, output_of)
    elif loop.switch == "/l":
        start, step, end = [
            int(each) if WHOLE_NUMBER.fullmatch(each) else 0 for each in [*map(plain, words), "", "", ""]
        ][:3]
        while start >= end if step < 0 else start <= end:
            yield [str(start)]
            start += step
    else:
        for word in words:
            if paths.has_wildcard(word):
                folder = word.replace('"', "").removesuffix(ntpath.basename(word.replace('"', "")))
                for match in FileCommands(state).matches(word, folders=loop.switch == "/d"):
                    yield [folder + without_operators(paths.name_of(match))]
            else:
                yield [word]


def _fields(loop: For, state: CommandState, output_of: Callable[[str], bytes]) -> Iterator[list[str]]:
    options = loop_options(loop)
    tokens, delimiters = options.get("tokens") or "1", options.get("delims", " \t")
    spans = re.findall(r"(\d+)(?:-(\d+))?", tokens)
    numbers = sorted(
        {number for first, last in spans for number in range(int(first), int(last or first) + 1)}
    )
    field = re.compile(f"[^{re.escape(delimiters)}]+" if delimiters else ".+")
    for text in _texts(loop, options, state, output_of):
        for line in re.split(r"\r?\n", text)[int(options.get("skip", 0)) :]:
            found = list(field.finditer(line))
            values = [found[number - 1][0] if 0 < number <= len(found) else "" for number in numbers]
            if tokens.endswith("*"):
                values.append("".join(line[each.start() :] for each in found[max(numbers, default=0) :][:1]))
            if any(values) and found[0][0][0] != options.get("eol", ";"):
                yield list(map(without_operators, values))


def _texts(
    loop: For, options: dict[str, str], state: CommandState, output_of: Callable[[str], bytes]
) -> Iterator[str]:
    if (command := line_of_loop(loop)) is not None:
        yield decode(output_of(command), "ansi", state.binder.ansi)
    elif loop.items.startswith("'" if "usebackq" in options else '"'):
        yield plain(loop.items[1:-1])
    else:
        for path in map(FileCommands(state).path, words_of(loop.items)):
            with paths.reporting(path):
                content = paths.locate(path).read_bytes()
            yield decode(content, "ansi", state.binder.ansi)

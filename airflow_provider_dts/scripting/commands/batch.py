"""A batch file's lines, and a place among them."""

from __future__ import annotations

import ntpath
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from airflow_provider_dts.errors import DtsError, UnsupportedError
from airflow_provider_dts.runtime.stopping import StoppedError
from airflow_provider_dts.scripting.commands.command_state import CommandState
from airflow_provider_dts.scripting.commands.syntax import Command, LineParser, words_of
from airflow_provider_dts.scripting.commands.targets import CommandTarget, read_source

_LABEL = re.compile(r"[\s@]*:\s*([^\s:+,;=&|<>]+)")
_REMARK = re.compile(r"[\s@]*(?::|rem(?!\S))", re.IGNORECASE)


class BatchError(UnsupportedError):
    """It names its batch file and line."""


@dataclass
class BatchFile:
    name: str
    lines: list[str]
    labels: dict[str, list[int]]
    arguments: list[str]
    """From `%0`."""
    all_arguments: str
    position: int = 0
    """Of the next line to read, from 0."""
    line: int = 0
    """The number of the line at work."""
    saved: list[CommandState] = field(default_factory=list)
    """By `setlocal`."""

    @classmethod
    def of(cls, target: CommandTarget, state: CommandState) -> BatchFile:
        lines, labels = re.split(r"\r*\n|\r", read_source(target, state)), defaultdict(list)
        for position, line in enumerate(lines):
            if label := _LABEL.match(line):
                labels[label[1].lower()].append(position)
        arguments = [target.name, *words_of(target.rest)]
        return cls(ntpath.basename(target.name), lines, dict(labels), arguments, target.rest.strip())

    @property
    def where(self) -> str:
        return f"{self.name}, line {self.line}: "

    def next_command(self, state: CommandState) -> Command | None:
        def next_line() -> str | None:
            if self.position == len(self.lines):
                return None
            text = self.lines[self.position]
            self.position = self.line = self.position + 1
            return "" if _REMARK.match(text) else state.expand(text, self.arguments, self.all_arguments)

        return None if (first := next_line()) is None else LineParser(first, self.line, next_line).parse()

    def skip_to_label(self) -> None:
        while self.position < len(self.lines) and not _LABEL.match(self.lines[self.position]):
            self.position += 1

    def find(self, label: str) -> int:
        """Return the position of the next such label, going round from the end to the start."""
        name = "".join(words_of(label)[:1]).lstrip(":").rstrip(":").lower()
        if name == "eof" and (label.lstrip().startswith(":") or name not in self.labels):
            return len(self.lines)
        if not (positions := self.labels.get(name)):
            raise UnsupportedError(f"There is no label {name!r}. Add it, or correct the jump.")
        return positions[bisect_left(positions, self.position) % len(positions)]

    @contextmanager
    def naming_the_line(self) -> Iterator[None]:
        try:
            yield
        except (BatchError, StoppedError):
            raise
        except DtsError as error:
            raise BatchError(f"{self.where}{error}") from None

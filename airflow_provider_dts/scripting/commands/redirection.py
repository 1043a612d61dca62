"""Where the commands of one `cmd` read and write."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from airflow_provider_dts.code_pages import AS_WINDOWS
from airflow_provider_dts.errors import UnsupportedError
from airflow_provider_dts.runtime.context import StepContext
from airflow_provider_dts.scripting.com.filesystem import paths
from airflow_provider_dts.scripting.commands.command_state import CommandState
from airflow_provider_dts.scripting.commands.files import is_nul
from airflow_provider_dts.scripting.commands.syntax import Redirection
from airflow_provider_dts.services.command_lines import plain
from airflow_provider_dts.services.process import Streams
from airflow_provider_dts.stores.files.folders import changing


class Terminal:
    """What is not redirected goes to the step's log. Text is written in the deployment's code page."""

    def __init__(self, state: CommandState, context: StepContext, streams: Streams) -> None:
        self._state, self._context, self.streams = state, context, streams

    def read_line(self) -> str:
        line = self.streams.input.readline() if self.streams.input else b""
        return line.decode(self._state.binder.ansi, AS_WINDOWS).rstrip("\r\n")

    def output_of(self, work: Callable[[], int]) -> bytes:
        with tempfile.TemporaryFile(buffering=0) as file, self.using(output=file):
            work()
            file.seek(0)
            return file.read()

    @contextmanager
    def using(self, **streams: IO[bytes] | None) -> Iterator[None]:
        outer, self.streams = self.streams, self.streams._replace(**streams)
        try:
            yield
        finally:
            self.streams = outer

    @contextmanager
    def redirected(self, redirections: list[Redirection], expand: Callable[[str], str]) -> Iterator[None]:
        with ExitStack() as stack:
            for stream, mode, target in redirections:
                if stream > 2 or (target.startswith("&") and target > "&2"):
                    raise UnsupportedError("Only the streams 0, 1 and 2 can be redirected.")
                if target.startswith("&"):
                    file = self.streams[int(target[1])]
                else:
                    with paths.reporting(plain(target := expand(target))):
                        path = Path(os.devnull) if is_nul(target) else paths.locate(self._state.path(target))
                        with changing(path):
                            file = stack.enter_context(path.open({"<": "rb", ">": "wb", ">>": "ab"}[mode], 0))
                stack.enter_context(self.using(**{Streams._fields[stream]: file}))
            yield

    def write(self, pieces: Iterable[bytes], *, to_errors: bool = False) -> None:
        file = self.streams.errors if to_errors else self.streams.output
        for piece in pieces:
            if file:
                with paths.reporting("the redirected output"):
                    while piece := piece[file.write(piece) :]:
                        pass
            else:
                for line in filter(str.strip, piece.decode(self._state.binder.ansi, "replace").splitlines()):
                    self._context.log(line)

    def print(self, text: str, *, to_errors: bool = False) -> None:
        if self.streams.errors if to_errors else self.streams.output:
            self.write([plain(text).encode(self._state.binder.ansi, AS_WINDOWS)], to_errors=to_errors)
        elif text.strip():
            self._context.log(plain(text).rstrip())

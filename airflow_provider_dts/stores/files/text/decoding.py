"""Reads a text file a block at a time, as UTF-8 whatever it was saved as."""

from __future__ import annotations

import codecs
import logging
import re
from pathlib import Path
from typing import BinaryIO

import numpy as np

from airflow_provider_dts.encodings import (
    BadByteError,
    byte_order_mark,
    encoding_of,
    is_open,
    is_utf8,
)
from airflow_provider_dts.errors import StoreError

log = logging.getLogger(__name__)

BLOCK_BYTES = 1 << 20
MAX_ROW_BYTES = 16 << 20

_NOT_TEXT = {
    b"PK\3\4": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Office document",
    b"\x1f\x8b": "compressed with gzip",
}
_UTF16_START = re.compile(rb"(?:[^\0]\0){2}|(?:\0[^\0]){2}")
_CTRL_Z_AT_END = re.compile(rb"\x1a[\x1a\r\n]*+\Z")
_ASCII = bytes(range(128))
_SET_ENCODING = "Mend the file, or set `encoding` in the connection's `text` (`code_page` for Bulk Insert)."


class DecodedText:
    """`pending` is what has been read and not yet taken. It starts on line number `line`."""

    def __init__(self, stream: BinaryIO, path: Path, encoding: str, ansi: str) -> None:
        self.path, self._stream = path, stream
        self.pending, self.line, self.at_end = b"", 1, False
        self.line_end = b"\n"
        """What is counted to number the lines."""
        self._ahead = stream.read(BLOCK_BYTES)
        mark = byte_order_mark(self._ahead)
        self._use(encoding_of(mark, encoding, ansi))
        self._may_be_utf8 = not mark and is_open(encoding)
        self._is_all_ascii = True
        if mark:
            self._ahead = self._ahead[len(mark) :] or stream.read(BLOCK_BYTES)
        else:
            self._check_start()
        self.read_more()

    def read_more(self) -> None:
        if len(self.pending) > MAX_ROW_BYTES:
            raise self.error(
                f"This row runs on for over {MAX_ROW_BYTES >> 20} MB. "
                "Check `row_delimiter`, and look for a qualifier that is never closed."
            )
        # Twice as much each time, so that a long row is not searched over and over.
        more = min(len(self.pending) - BLOCK_BYTES, MAX_ROW_BYTES - len(self.pending))
        block = self._ahead + self._stream.read(max(0, more))
        self._ahead = self._stream.read(BLOCK_BYTES)
        self.at_end = not self._ahead
        self.pending += self._as_utf8(block)
        if self.at_end and (mark := _CTRL_Z_AT_END.search(self.pending, len(self.pending) - 1024)):
            self.pending = self.pending[: mark.start()]

    def take(self, size: int) -> None:
        self.line += self.lines_before(size)
        self.pending = self.pending[size:]

    def lines_before(self, position: int) -> int:
        if len(self.line_end) > 1:
            return self.pending.count(self.line_end, 0, position)
        # On a block, NumPy takes a tenth of the time, and lets other threads run.
        return int(np.count_nonzero(np.frombuffer(self.pending, np.uint8)[:position] == self.line_end[0]))

    def error(self, problem: str, lines_on: int = 0) -> StoreError:
        return StoreError(f"Line {self.line + lines_on:,} of {self.path}: {problem}")

    def _use(self, encoding: str) -> None:
        self.encoding = encoding
        self._decoder = codecs.getincrementaldecoder(encoding)()
        self._extends_ascii = "2022" not in encoding and _ASCII.decode(encoding, "replace").encode() == _ASCII

    def _as_utf8(self, block: bytes) -> bytes:
        if self._extends_ascii and block.isascii() and not self._decoder.getstate()[0]:
            return block
        try:
            self._choose_encoding(block)
            return self._decoder.decode(block, self.at_end).encode()
        except (UnicodeDecodeError, BadByteError) as error:
            bad = error if isinstance(error, BadByteError) else BadByteError.of(error, self.encoding)
            lines_on = (self.pending + bad.before.encode()).count(self.line_end)
            raise self.error(f"{bad} {_SET_ENCODING}", lines_on) from None

    def _choose_encoding(self, block: bytes) -> None:
        if self._may_be_utf8 and self.encoding != "utf-8" and is_utf8(block + self._ahead[:3], self.encoding):
            if not self._is_all_ascii:
                raise self.error(f"The text above is {self.encoding}, but UTF-8 follows. {_SET_ENCODING}")
            log.info("%s is UTF-8, so it is not read as %s.", self.path, self.encoding)
            self._use("utf-8")
        self._is_all_ascii = False

    def _check_start(self) -> None:
        for signature, kind in _NOT_TEXT.items():
            if self._ahead.startswith(signature):
                raise StoreError(f"{self.path} is {kind}, not text. Save or unpack it as text.")
        is_wide = self.encoding.startswith(("utf-16", "utf-32"))
        if not is_wide and _UTF16_START.match(self._ahead):
            name = "unicode" if self._ahead[0] else "utf-16-be"
            raise self.error(f"This looks like UTF-16, not {self.encoding}. Set `encoding: {name}`.")
        if is_wide and 0 not in self._ahead and b"\n" in self._ahead:
            raise self.error(f"This is not {self.encoding}. Set `encoding` to `ansi` or `utf-8`.")

"""ADODB.Stream: bytes in memory, which a script reads and writes as they are or as text."""

from __future__ import annotations

import codecs
import io
from collections.abc import Sequence

from airflow_provider_dts.code_pages import AS_WINDOWS, resolve_encoding
from airflow_provider_dts.errors import StoreError, UnsupportedError
from airflow_provider_dts.runtime.files import read_up_to
from airflow_provider_dts.scripting.com.ado import errors
from airflow_provider_dts.scripting.com.ado.errors import ado_error
from airflow_provider_dts.scripting.com.base import StandIn
from airflow_provider_dts.scripting.com.filesystem.paths import locate, write_whole
from airflow_provider_dts.vbscript import ScriptError, Value

MAX_BYTES = 2**28
"""Of a stream, an XML file or a reply over HTTP, as each is held in memory."""

SHIFT_JIS = ("shift_jis", "shift-jis", "sjis", "x-sjis")

_BINARY, _TEXT = 1, 2
_ALL, _LINE = -1, -2
_OVERWRITE = 2
_SEPARATORS = {-1: "\r\n", 10: "\n", 13: "\r"}
# Where Windows means something else than Python, or Python does not know the name.
_CHARSETS = {
    "unicodefffe": "utf-16-be",
    "x-ansi": "cp1252",
    "windows-874": "cp874",
    "gb2312": "gbk",
    "ks_c_5601-1987": "cp949",
    **dict.fromkeys(SHIFT_JIS, "cp932"),
}


class Stream(StandIn):
    hidden = ("put", "put_text", "take")
    stays_in_process = True
    ignored = {"mode": 0}

    def __init__(self) -> None:
        self._content: io.BytesIO | None = None
        self._type = _TEXT
        self._charset = "Unicode"
        self._separator = -1

    @classmethod
    def refusal(cls, name: str, texts: Sequence[str | None] = ()) -> str | None:
        if name.lower() == "open" and texts and texts[0] != "":
            return "Stream.Open is not supported with a source. Call it with none, and then LoadFromFile."
        if name.lower() == "charset" and texts and (texts[0] or "").startswith("_autodetect"):
            return "The Charset _autodetect is not supported. Name the file's encoding."
        return super().refusal(name, texts)

    @property
    def type(self) -> int:
        return self._type

    @type.setter
    def type(self, kind: int) -> None:
        self._require_start("Type")
        if kind not in (_BINARY, _TEXT):
            raise ado_error(errors.INVALID_ARGUMENT, "Type is 1 for bytes, or 2 for text.")
        self._type = kind

    @property
    def charset(self) -> str:
        return self._charset

    @charset.setter
    def charset(self, name: str) -> None:
        self._refuse("Charset", name)
        self._require_start("Charset")
        codec_of(name)
        self._charset = name

    @property
    def line_separator(self) -> int:
        return self._separator

    @line_separator.setter
    def line_separator(self, separator: int) -> None:
        if separator not in _SEPARATORS:
            raise ado_error(errors.INVALID_ARGUMENT, "LineSeparator is adCRLF, adLF or adCR.")
        self._separator = separator

    @property
    def state(self) -> int:
        return int(self._content is not None)

    @property
    def size(self) -> int:
        return self._opened().getbuffer().nbytes

    @property
    def position(self) -> int:
        return self._opened().tell()

    @position.setter
    def position(self, position: int) -> None:
        if not 0 <= position <= self.size:
            raise ado_error(errors.INVALID_ARGUMENT, f"The Position {position} is outside the stream.")
        self._opened().seek(position)

    @property
    def eos(self) -> bool:
        return self.position >= self.size

    def open(self, source: str = "", *options: Value) -> None:
        self._refuse("Open", source)
        if self._content is not None:
            raise ado_error(errors.OBJECT_OPEN, "Operation is not allowed when the stream is open.")
        self._content = io.BytesIO()

    def close(self) -> None:
        self._opened()
        self._content = None

    def flush(self) -> None:
        """Do nothing, as only SaveToFile writes."""

    cancel = flush

    def seteos(self) -> None:  # As `set_eos`, it would be taken for the setter of EOS.
        self._opened().truncate()

    def read(self, num_bytes: int = _ALL) -> bytes | None:
        return self._opened(_BINARY).read(num_bytes) or None

    def write(self, buffer: Value) -> None:
        self._opened(_BINARY)
        if not isinstance(buffer, bytes):
            raise ado_error(
                errors.INVALID_ARGUMENT, "Write takes an array of bytes. For text, use WriteText."
            )
        self.put(buffer)

    let_write = write  # `stream.Write = bytes`, which ADO happened to accept.

    def read_text(self, num_chars: int = _ALL) -> str:
        content, codec = self._opened(_TEXT), codec_of(self._charset)
        if not content.tell() and content.read(len(mark := _mark(codec))) != mark:
            content.seek(0)
        start, separator = content.tell(), _SEPARATORS[self._separator]
        # No character takes over four bytes. A line is looked for in ever larger pieces.
        size = 256 if num_chars == _LINE else max(4 * num_chars, _ALL)
        while True:
            content.seek(start)
            piece = content.read(size)
            text = self._decoded(piece, is_last=self.eos)
            if num_chars != _LINE or self.eos or separator in text:
                break
            size *= 4
        if num_chars == _ALL:
            return text
        text, ending, _ = text.partition(separator) if num_chars == _LINE else (text[:num_chars], "", "")
        content.seek(start + len(encoded(text + ending, self._charset)))
        return text

    def skip_line(self) -> None:
        self.read_text(_LINE)

    def write_text(self, data: str, options: int | None = None) -> None:
        is_start = not self._opened(_TEXT).tell()
        self.put(
            encoded(data + _SEPARATORS[self._separator] * (options == 1), self._charset, with_mark=is_start)
        )

    def let_write_text(self, data: str) -> None:
        self.write_text(data)

    def copy_to(self, dest_stream: Stream, char_number: int = _ALL) -> None:
        if self._type == dest_stream.type == _TEXT:
            dest_stream.write_text(self.read_text(char_number))
        else:
            dest_stream.put(self._opened().read(char_number))

    def load_from_file(self, file_name: str) -> None:
        self._opened()
        try:
            content = read_up_to(locate(file_name), MAX_BYTES)
        except (OSError, ScriptError):
            raise ado_error(errors.CANNOT_OPEN_FILE, f"The file {file_name} could not be opened.") from None
        if content is None:
            raise UnsupportedError(f"{file_name} is over {MAX_BYTES >> 20} MB, too large for a Stream.")
        self._content = io.BytesIO(content)

    def save_to_file(self, file_name: str, options: int | None = None) -> None:
        content = self._opened()
        try:
            write_whole(file_name, content.getvalue(), overwrite=options == _OVERWRITE)
        except ScriptError as error:
            raise ado_error(
                errors.CANNOT_WRITE_FILE, f"Write to file failed. {error.without_place}"
            ) from None
        content.seek(0)

    def put(self, content: bytes) -> None:
        """Write bytes for another object, whatever the stream's type."""
        if self.position + len(content) > MAX_BYTES:
            raise UnsupportedError(f"A Stream holds at most {MAX_BYTES >> 20} MB. Write the data in parts.")
        self._opened().write(content)

    def put_text(self, text: str) -> None:
        """Write text for another object: as UTF-8 if the stream holds bytes."""
        self.write_text(text) if self._type == _TEXT else self.put(text.encode())

    def take(self) -> bytes:
        """Read the rest for another object, whatever the stream's type."""
        return self._opened().read()

    def _decoded(self, piece: bytes, *, is_last: bool) -> str:
        try:
            return codecs.getincrementaldecoder(codec_of(self._charset))(AS_WINDOWS).decode(piece, is_last)
        except UnicodeError:
            raise ado_error(
                errors.WRONG_TYPE, f"The stream is not {self._charset} text. Set its Charset."
            ) from None

    def _opened(self, kind: int | None = None) -> io.BytesIO:
        if self._content is None:
            raise ado_error(errors.OBJECT_CLOSED, "Operation is not allowed when the stream is closed.")
        if kind and kind != self._type:
            raise ado_error(errors.ILLEGAL_OPERATION, f"That needs a stream whose Type is {kind}.")
        return self._content

    def _require_start(self, member: str) -> None:
        if self._content and self._content.tell():
            raise ado_error(errors.ILLEGAL_OPERATION, f"{member} can be changed only at Position 0.")


def codec_of(charset: str) -> str:
    """Return Python's name for a character set of Windows."""
    try:
        return resolve_encoding(_CHARSETS.get(charset.lower(), charset), "cp1252")
    except StoreError:
        raise ado_error(errors.INVALID_ARGUMENT, f"{charset!r} is not a character set.") from None


def encoded(text: str, charset: str, handler: str = AS_WINDOWS, *, with_mark: bool = False) -> bytes:
    """Return text as bytes. Where Windows would write `?` for a character, this raises."""
    codec = codec_of(charset)
    try:
        return _mark(codec) * with_mark + text.encode(codec, handler)
    except UnicodeEncodeError as error:
        raise ado_error(
            errors.WRONG_TYPE, f"{charset} has no character U+{ord(text[error.start]):04X}."
        ) from None


def _mark(codec: str) -> bytes:
    return "\ufeff".encode(codec) if codec.startswith(("utf-8", "utf-16")) else b""

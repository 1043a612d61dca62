"""Masks secrets in text, also where they were cut, quoted or escaped on the way there.

A server cuts and escapes the values in its messages before we see them, so masking cannot simply come first.
"""

from __future__ import annotations

import json
import logging
import re
import threading
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from urllib.parse import quote, quote_plus

MASK = "***"

listeners: set[Callable[[str], None]] = set()
"""Each is told of the new secrets in this process. Airflow's own masker is one."""
MOST_ANNOUNCED = 100
"""For one run. Airflow compiles one pattern of them all, again for each."""

_SHORTEST = 3  # Masking a shorter text would garble every message.
_SHORTEST_PIECE = 6
_SHORTEST_IN_ANY_CASE = 8
# The password in a connection string or a URL, known as a secret or not.
_LOGIN = re.compile(
    r"""(?P<before>(?:^|(?<=[;"'?&]))[ \t]?(?:\w{1,9}[ :]){0,3}(?:password|pwd)=
        |(?<=;)\s{0,9}(?:password|pwd)[ ]{0,9}=[ ]{0,9}+|\b(?:password|pwd)=(?=[^;\n]{1,200};[\w ]{1,30}=)
        |://[^/:@\s]{1,200}:(?=[^@\s]{1,200}@))
        (?P<password>(?<=:)[^@\s]++(?:@[^@\s/]{1,200}+(?=@))*+|\{[^}\n]{1,200}\}|"[^"\n;]{1,200}"(?=;|$)
        |'[^'"\n;]{1,200}'(?=;|$)|(?!\?)[^;"'\n]++)""",
    re.IGNORECASE | re.VERBOSE,
)
_LOGIN_CLUES = ("password", "pwd", "://")
# Where an excerpt can start and end.
_OPENING = re.compile(r"""^|(?<=['"…])|(?<=\.\.\.)""", re.MULTILINE)
_CLOSING = re.compile(r"""(?P<ellipsis>['"]?(?:\.\.\.|…))|['"),\r]|$""", re.MULTILINE)
_ESCAPES: tuple[Callable[[str], str], ...] = (
    lambda text: text,
    lambda text: repr(f'"{text}')[2:-1],
    lambda text: repr(text)[1:-1],
    lambda text: repr(text.encode(errors="replace"))[2:-1],
    lambda text: json.dumps(text)[1:-1],
    lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    lambda text: text.replace("'", "''"),
    lambda text: text.replace('"', '""'),
    lambda text: text.replace("]", "]]"),
    lambda text: text.replace("}", "}}"),
    lambda text: text.replace("\\", "\\\\"),
    lambda text: " ".join(text.split()),
)

_handlers_lock = threading.Lock()

Extent = tuple[int, int]


class Secrets:
    """The secret texts of one run."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._added: set[tuple[str, bool]] = set()
        self._new: list[tuple[str, bool]] = []
        self._spellings: list[str] = []
        self._heads: frozenset[str] = frozenset()
        self._haystack = "\0"

    def __bool__(self) -> bool:
        return bool(self._added)

    def add(self, secret: str, *, in_pieces: bool = True) -> None:
        """Add a secret. Turn `in_pieces` off for text that only contains one, as the rest is harmless."""
        if len(secret) < _SHORTEST or (secret, in_pieces) in self._added:
            return
        with self._lock:
            self._added.add((secret, in_pieces))
            self._new.append((secret, in_pieces))
        for listener in listeners if len(self._added) <= MOST_ANNOUNCED else ():
            listener(secret)

    def take_in(self, other: Secrets) -> None:
        for secret, in_pieces in list(other._added):
            self.add(secret, in_pieces=in_pieces)

    def found_in(self, text: str) -> bool:
        """Say whether the text holds a whole secret, or a password in a connection string."""
        return any(each in text for each in self._all_spellings()) or _without_logins(text) != text

    def mask_value(self, value: str) -> str:
        """Mask the whole secrets in data, which nothing has cut."""
        return _hide(value, list(self._wholes(value)))

    def mask(self, message: str) -> str:
        """Mask whole secrets, excerpts of them, and the passwords in connection strings."""
        return _without_logins(_hide(message, [*self._wholes(message), *self._pieces(message)]))

    def clues(self) -> set[str]:
        """Return short texts, one of which is in any message that `mask` changes, in some letter case."""
        heads, haystack = {each[:_SHORTEST] for each in self._all_spellings()}, self._haystack
        starts = range(len(haystack) - _SHORTEST_PIECE + 1)
        return {*_LOGIN_CLUES, *heads, *(haystack[at : at + _SHORTEST_PIECE] for at in starts)}

    def _all_spellings(self) -> list[str]:
        """Return every spelling. They are worked out late, as a script may set a password for each row."""
        with self._lock:
            if new := self._new:
                cuttable = [each for secret, in_pieces in new if in_pieces for each in _spellings(secret)]
                self._spellings += [*cuttable, *(secret for secret, in_pieces in new if not in_pieces)]
                self._heads |= {each[:_SHORTEST] for each in cuttable}
                self._haystack += "".join(f"{each}\0" for each in cuttable)
                self._new = []
            return self._spellings

    def _wholes(self, text: str) -> Iterator[Extent]:
        for spelling in self._all_spellings():
            if spelling in text:
                yield from ((start, start + len(spelling)) for start in _places(spelling, text))

    def _pieces(self, text: str) -> Iterator[Extent]:
        if not (self._all_spellings() and self._heads):
            return
        openings = {match.start() for match in _OPENING.finditer(text)}
        heads = {start for head in self._heads for start in _places(head, text)}
        covered = 0
        for start in sorted(openings | heads):
            if start >= covered and (end := self._end_of_piece(text, start, is_opened=start in openings)):
                yield start, (covered := end)

    def _end_of_piece(self, text: str, start: int, *, is_opened: bool) -> int | None:
        """Return where a piece of a secret ends. Each of its ends is the secret's own, or an excerpt's."""
        haystack, lead = self._haystack, "" if is_opened else "\0"
        if lead + text[start : start + _SHORTEST] not in haystack:
            return None
        ends = range(start + 1, min(len(text), start + len(haystack)) + 1)
        farthest = start + bisect_left(ends, True, key=lambda end: lead + text[start:end] not in haystack)
        # The secret may go on with the very marks that end the excerpt.
        for end in range(farthest, max(farthest - len("'..."), start + _SHORTEST) - 1, -1):
            piece, closing = text[start:end], _CLOSING.match(text, end)
            if len(piece) >= _SHORTEST_PIECE and (closing or f"{piece}\0" in haystack):
                return end
            if closing and (is_opened or closing["ellipsis"]) and f"\0{piece}" in haystack:
                return end
        return None


def passwords_in(text: str) -> list[str]:
    """Return the passwords of the connection strings and URLs in the text."""
    logins = _LOGIN.finditer(text) if _may_hold_login(text) else ()
    return [login["password"].strip("\"'{}") for login in logins]


@contextmanager
def masking_logs(secrets: Secrets) -> Iterator[None]:
    """Mask what our modules log in the block, such as a server's PRINT, and the SQL that SQLGlot quotes."""
    loggers, masker = [*map(logging.getLogger, ("airflow_provider_dts", "sqlglot"))], _LogMasker(secrets)
    with _handlers_lock:
        for logger in loggers:
            logger.handlers = [masker, *logger.handlers]
    try:
        yield
    finally:
        with _handlers_lock:
            for logger in loggers:
                logger.handlers = [each for each in logger.handlers if each is not masker]


class _LogMasker(logging.Handler):
    """Rewrites a record for the handlers after it. A filter would miss the records of child loggers."""

    def __init__(self, secrets: Secrets) -> None:
        super().__init__()
        self._secrets = secrets

    def emit(self, record: logging.LogRecord) -> None:
        record.msg, record.args = self._secrets.mask(record.getMessage()), ()
        # Python prints warnings by itself only where it finds no handler, and it finds this one.
        is_last = [*logging.getLogger("airflow_provider_dts").handlers, *logging.root.handlers][-1:] == [self]
        if is_last and logging.lastResort and record.levelno >= logging.lastResort.level:
            logging.lastResort.handle(record)


def _spellings(secret: str) -> set[str]:
    """Return the secret as Python, JSON, SQL and URLs write it, also one inside another."""
    once = {escape(secret) for escape in _ESCAPES}
    spellings = {escape(each) for each in once for escape in _ESCAPES}
    encoded = secret.encode(errors="replace")
    spellings |= {quote(encoded), quote(encoded, safe=""), quote_plus(encoded)}
    if len(secret) >= _SHORTEST_IN_ANY_CASE:
        spellings |= {secret.upper(), secret.lower(), encoded.hex(), encoded.hex().upper()}
    return {each for each in spellings if len(each) >= _SHORTEST}


def _places(part: str, text: str) -> Iterator[int]:
    start = text.find(part)
    while start >= 0:
        yield start
        start = text.find(part, start + 1)


def _hide(text: str, spans: list[Extent]) -> str:
    """Put a mask over each span, and one only over spans that overlap."""
    shown, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            shown += [text[position:start], MASK]
        position = max(position, end)
    return "".join([*shown, text[position:]])


def _without_logins(text: str) -> str:
    return _LOGIN.sub(rf"\g<before>{MASK}", text) if _may_hold_login(text) else text


def _may_hold_login(text: str) -> bool:
    """Say so far sooner than the pattern could."""
    return any(map(text.casefold().__contains__, _LOGIN_CLUES))

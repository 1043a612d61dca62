"""String functions. Those that run for each row test for a plain ``str`` and ``int`` first."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache, lru_cache

from airflow_provider_dts.vbscript.errors import fail
from airflow_provider_dts.vbscript.library.registry import Kind, builtin
from airflow_provider_dts.vbscript.runtime.arrays import Array, as_array
from airflow_provider_dts.vbscript.runtime.coercion import to_byte, to_long, to_text, value_of
from airflow_provider_dts.vbscript.runtime.limits import ELEMENT_BYTES, SMALL, reserve, spend, tracked
from airflow_provider_dts.vbscript.runtime.region import REGION
from airflow_provider_dts.vbscript.runtime.values import INTEGERS, LONG_MAX, MISSING, WHOLE, Byte, Variant


def text_or_null(value: Variant) -> str | None:
    value = value_of(value)
    return None if value is None else to_text(value)


def at_least(minimum: int, value: Variant) -> int:
    number = to_long(value)
    if number < minimum:
        raise fail(5, f"{number} is less than {minimum}")
    return number


def _recased(text: str, change: Callable[[str], str]) -> str:
    """Change the case one character for one, as Windows does, so that ß stays ß."""
    changed = change(text)
    if len(changed) == len(text):
        return changed
    return "".join(new if len(new := change(old)) == 1 else old for old in text)


def folded(text: str) -> str:
    return _recased(text, str.lower)


_folded_again = lru_cache(1)(folded)


def _searchable(text: str, fold: Callable[[str], str]) -> str:
    """Fold a long text only once for a loop of searches in it."""
    return _folded_again(text) if fold is folded and len(text) > SMALL else fold(text)


def _folder(compare: Variant) -> Callable[[str], str]:
    mode = to_long(compare)
    if mode not in (0, 1):
        raise fail(5, "compare is vbBinaryCompare or vbTextCompare")
    return folded if mode else str


@builtin("Len")
def len_(string: Variant) -> Variant:
    if type(string) is not str and (string := text_or_null(string)) is None:
        return None
    return len(string)


@builtin("Left")
def left(string: Variant, length: Variant) -> Variant:
    if type(length) not in WHOLE or length < 0:
        length = at_least(0, length)
    if type(string) is not str and (string := text_or_null(string)) is None:
        return None
    return string[:length]


@builtin("Right")
def right(string: Variant, length: Variant) -> Variant:
    if type(length) not in WHOLE or length < 0:
        length = at_least(0, length)
    if type(string) is not str and (string := text_or_null(string)) is None:
        return None
    return string[-length:] if length else ""


@builtin("Mid")
def mid(string: Variant, start: Variant, length: Variant = LONG_MAX) -> Variant:
    if type(start) not in WHOLE or type(length) not in WHOLE or start < 1 or length < 0:
        length, start = to_long(length), at_least(1, start)
        at_least(0, length)
    if type(string) is not str and (string := text_or_null(string)) is None:
        return None
    return string[start - 1 : start - 1 + length]


def _trimmer(strip: Callable[[str, str], str]) -> Callable[[Variant], Variant]:
    def trim(string: Variant) -> Variant:
        if type(string) is not str and (string := text_or_null(string)) is None:
            return None
        return strip(string, " ")

    return trim


def _recaser(change: Callable[[str], str]) -> Callable[[Variant], Variant]:
    def recase(string: Variant) -> Variant:
        if type(string) is not str and (string := text_or_null(string)) is None:
            return None
        return change(string) if string.isascii() else _recased(string, change)

    return recase


builtin("Trim")(_trimmer(str.strip))
builtin("LTrim")(_trimmer(str.lstrip))
builtin("RTrim")(_trimmer(str.rstrip))
builtin("UCase")(_recaser(str.upper))
builtin("LCase")(_recaser(str.lower))
builtin("StrReverse", Kind.TEXT)(lambda string: to_text(string)[::-1])


@builtin("InStr")
def in_str(first: Variant, second: Variant, third: Variant = MISSING, compare: Variant = 0) -> Variant:
    if third is MISSING:
        if type(first) is str and type(second) is str and first:
            return first.find(second) + 1
        first, second, third = 1, first, second
    start, fold = at_least(1, 1 if first is MISSING else first), _folder(compare)
    text, sought = text_or_null(second), text_or_null(third)
    if text is None or sought is None:
        return None
    return _searchable(text, fold).find(fold(sought), start - 1) + 1 if start <= len(text) else 0


@builtin("InStrRev")
def in_str_rev(string: Variant, match: Variant, start: Variant = -1, compare: Variant = 0) -> int:
    text, sought, end, fold = to_text(string), to_text(match), at_least(-1, start), _folder(compare)
    end = len(text) if end == -1 else at_least(1, end)
    if end > len(text):
        return 0
    return _searchable(text, fold).rfind(fold(sought), 0, end) + 1 if sought else end


@builtin("StrComp")
def str_comp(string1: Variant, string2: Variant, compare: Variant = 0) -> Variant:
    fold, first, second = _folder(compare), text_or_null(string1), text_or_null(string2)
    if first is None or second is None:
        return None
    return INTEGERS[(fold(first) > fold(second)) - (fold(first) < fold(second))]


def _pieces(text: str, separator: str, cuts: int, fold: Callable[[str], str]) -> list[str]:
    if not separator:
        return [text]
    haystack, needle = fold(text), fold(separator)
    if len(text) > SMALL:
        count = haystack.count(needle)
        reserve(len(text) + count * ELEMENT_BYTES)
        spend(count // 8)
    pieces = haystack.split(needle, cuts)
    if fold is folded:
        start = 0
        for index, piece in enumerate(pieces):
            pieces[index] = text[start : start + len(piece)]
            start += len(piece) + len(needle)
    return pieces


def _joined(pieces: list[str], separator: str) -> str:
    reserve(sum(map(len, pieces)) + len(separator) * len(pieces))
    return tracked(separator.join(pieces))


@builtin("Replace", Kind.TEXT)
def replace(
    expression: Variant,
    find: Variant,
    replace: Variant,
    start: Variant = 1,
    count: Variant = -1,
    compare: Variant = 0,
) -> str:
    text, old, new = to_text(expression), to_text(find), to_text(replace)
    if (start, count, compare) == (1, -1, 0) and old and len(text) * len(new) <= SMALL * len(old):
        return text.replace(old, new)
    return _joined(_pieces(text[at_least(1, start) - 1 :], old, at_least(-1, count), _folder(compare)), new)


@builtin("Split")
def split(expression: Variant, delimiter: Variant = " ", limit: Variant = -1, compare: Variant = 0) -> Array:
    text, separator, most, fold = (
        to_text(expression),
        to_text(delimiter),
        at_least(-1, limit),
        _folder(compare),
    )
    pieces = _pieces(text, separator, max(most - 1, -1), fold) if text and most else []
    return Array([tracked(piece) for piece in pieces] if len(text) > SMALL else pieces)


def _texts(values: Variant) -> list[str]:
    if (values := value_of(values)) is None:
        raise fail(94)
    array = as_array(values)
    if len(array.ranges) > 1 or any(item is None for item in array.items):
        raise fail(13, "the array must have one dimension and no Null")
    spend(len(array) // 8)
    return [to_text(item) for item in array.items]


@builtin("Join", Kind.TEXT)
def join(array: Variant, delimiter: Variant = " ") -> str:
    return _joined(_texts(array), to_text(delimiter))


@builtin("Filter")
def filter_(array: Variant, match: Variant, include: Variant = True, compare: Variant = 0) -> Array:
    texts, fold, wanted = _texts(array), _folder(compare), bool(to_long(include))
    sought = fold(to_text(match))
    spend(sum(map(len, texts)) // SMALL)
    return Array([text for text in texts if (sought in fold(text)) == wanted])


@builtin("String")
def string_(count: Variant, character: Variant) -> Variant:
    count, character = value_of(count), value_of(character)
    if count is None or character is None:
        return None
    if character == "":
        raise fail(5)
    reserve(at_least(0, count))
    return tracked(
        (character[0] if type(character) is str else _ansi_character(to_long(character) % 256))
        * to_long(count)
    )


builtin("Space", Kind.TEXT)(lambda count: string_(to_long(count), " "))


def _first_character(string: Variant) -> str:
    if not (text := to_text(string)):
        raise fail(5, "the string is empty")
    return text[0]


@builtin("Asc")
def asc(string: Variant) -> int:
    """Return a character's code. One of two bytes has both in it, and is negative as an Integer."""
    character, encoding = _first_character(string), REGION.get().encoding
    if (code := _one_byte_characters(encoding).find(character)) >= 0:
        return INTEGERS[code]
    data = character.encode(encoding, "replace")
    return INTEGERS[int.from_bytes(data, signed=True) if len(data) == 2 else ord("?")]


@builtin("AscW")
def asc_w(string: Variant) -> int:
    return INTEGERS[int.from_bytes(_bytes(_first_character(string))[:2], "little", signed=True)]


@builtin("Chr", Kind.TEXT)
def chr_(code: Variant) -> str:
    if 0 <= (number := to_long(code)) <= 255:
        return _ansi_character(number)
    data = (number & 0xFFFF).to_bytes(2)
    character = data.decode(REGION.get().encoding, "replace")
    if not -32768 <= number <= 65535 or len(character) != 1 or character == "\ufffd":
        raise fail(5, "Chr takes the codes of the code page, which are mostly 0 to 255; use ChrW")
    return character


def _ansi_character(code: int) -> str:
    return _one_byte_characters(REGION.get().encoding)[code]


@cache
def _one_byte_characters(encoding: str) -> str:
    return "".join(bytes([code]).decode(encoding, "ignore") or chr(code) for code in range(256))


@builtin("ChrW", Kind.TEXT)
def chr_w(code: Variant) -> str:
    if not -32768 <= (number := to_long(code)) <= 65535:
        raise fail(5)
    return chr(number & 0xFFFF)


@builtin("Escape", Kind.TEXT)
def escape(string: Variant) -> str:
    def escaped(match: re.Match[str]) -> str:
        units = memoryview(_bytes(match[0])).cast("H")
        return "".join(f"%{unit:02X}" if unit < 256 else f"%u{unit:04X}" for unit in units)

    text = to_text(string)
    reserve(6 * len(text))
    spend(len(text) // 8)
    return tracked(re.sub(r"[^\w@*+./-]", escaped, text, flags=re.ASCII))


@builtin("Unescape", Kind.TEXT)
def unescape(string: Variant) -> str:
    text = to_text(string)
    spend(len(text) // 8)
    return re.sub(
        r"%u([0-9a-fA-F]{4})|%([0-9a-fA-F]{2})", lambda code: chr(int(code[1] or code[2], 16)), text
    )


def _bytes(value: Variant) -> bytes:
    return value if type(value) is bytes else to_text(value).encode("utf-16-le", "surrogatepass")


def _on_bytes(function: Callable[..., Variant], *args: Variant, strings: tuple[int, ...] = (0,)) -> Variant:
    """Run a string function on bytes, each standing in as one character. An odd count stays as bytes."""
    values = [value_of(argument) for argument in args]
    for position in strings:
        if values[position] is not None:
            values[position] = _bytes(values[position]).decode("latin-1")
    result = function(*values)
    if type(result) is not str:
        return result
    data = result.encode("latin-1")
    return data if len(data) % 2 or type(value_of(args[0])) is bytes else to_text(data)


@builtin("InStrB")
def in_str_b(first: Variant, second: Variant, third: Variant = MISSING, compare: Variant = 0) -> Variant:
    return _on_bytes(in_str, first, second, third, compare, strings=(0, 1) if third is MISSING else (1, 2))


builtin("LenB")(lambda string: _on_bytes(len_, string))
builtin("LeftB")(lambda string, length: _on_bytes(left, string, length))
builtin("RightB")(lambda string, length: _on_bytes(right, string, length))
builtin("MidB")(lambda string, start, length=LONG_MAX: _on_bytes(mid, string, start, length))
builtin("AscB")(lambda string: Byte(ord(_first_character(_bytes(value_of(string))[:1].decode("latin-1")))))
builtin("ChrB")(lambda code: bytes([to_byte(code)]))

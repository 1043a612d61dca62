"""Keys by which the engines compare and sort values as SQL Server does."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from airflow_provider_dts.tsql.collation import unicode_classes, weights
from airflow_provider_dts.tsql.collation.rewrites import TRIM, ranges, rewritten
from airflow_provider_dts.tsql.collation.weights import LEVEL_END, Alphabet
from airflow_provider_dts.tsql.index_keys import LookupKey
from airflow_provider_dts.tsql.problems import refusal
from airflow_provider_dts.tsql.render.accents import without_accents
from airflow_provider_dts.tsql.render.context import Context, LateRefusal, Value
from airflow_provider_dts.tsql.render.dialects import SqlDialect
from airflow_provider_dts.tsql.render.local_rules import sortable, with_plain_case
from airflow_provider_dts.tsql.types import Family

_IN_DOUBT = "'\ue010'"
"""The lenient key of all text that cannot be compared. No other text has it."""


def alphabet_of(context: Context, *values: Value) -> Alphabet:
    is_windows = max(value.type.collation for value in values).is_windows
    is_unicode = any(value.type.is_unicode for value in values)
    is_western = context.dialect.code_page.is_western
    return weights.NVARCHAR if is_windows or is_unicode or not is_western else weights.VARCHAR


def equality_key(context: Context, value: Value, *, lenient: bool = False) -> str:
    """Return a key that is equal where SQL Server finds the values equal. A lenient one refuses no text."""
    if value.family is Family.FOREIGN:
        raise refusal(f"Comparing or sorting values of type {value.type}")
    if value.family is Family.BINARY:  # The shorter of two is padded with zeros.
        return f"rtrim({context.dialect.bytewise.format(context.dialect.to_hex.format(value))}, '0')"
    if value.family is not Family.TEXT:
        return value.sql
    alphabet = alphabet_of(context, value)

    def key(text: Value) -> str:
        normal = normalized(context, text, alphabet, None if lenient else "Comparing")
        return _folded(context, text, normal, alphabet, expands=True)

    (bare,) = without_accents(context, _unpadded(value), lenient=lenient)
    return f"rtrim({context.once(with_plain_case(context, bare), key)}, ' ')"


def index_hints(context: Context, original: Value, subject: Value, choices: Sequence[Value]) -> list[str]:
    """Return conditions that follow from `subject IN choices`, in the words of the indexes on its column.

    `original` is the subject before it took their common type.
    """
    if not original.column or context.in_table:
        return []
    if (advice := original.column.index_advice) and _keeps_key(context, original, subject):
        context.catalog.advise(advice)
    if subject.family is not Family.TEXT:
        return []
    keys, alphabet, hints = original.column.lookup_keys, alphabet_of(context, subject), []
    if (
        not keys
        or subject.type.collation.ignores_accents
        or any(context.dialect.new_guid in each.sql for each in choices)
    ):
        return []
    if LookupKey.LENIENT in keys and alphabet.not_normal:
        # The rows in doubt are fetched too, for the comparison itself to refuse.
        wanted = ", ".join([*(equality_key(context, each) for each in choices), _IN_DOUBT])
        hints.append(f"{equality_key(context, subject, lenient=True)} IN ({wanted})")
    if LookupKey.LOWER in keys and not alphabet.not_normal:
        cased = context.dialect.cased
        column, *others = (
            "lower(" + cased.format(f"rtrim({_unpadded(each)}, ' ')") + ")" for each in (subject, *choices)
        )
        hints.append(f"{column} IN ({', '.join(others)})")
    return hints


def _keeps_key(context: Context, original: Value, subject: Value) -> bool:
    """Say whether a column is compared by its own rules, which are those of any index on it."""
    if subject.family is not Family.TEXT:
        return subject.family is Family.UNKNOWN
    same_accents = original.type.collation.ignores_accents == subject.type.collation.ignores_accents
    return same_accents and alphabet_of(context, original) is alphabet_of(context, subject)


def normalized(context: Context, text: Value, alphabet: Alphabet, construct: str | None) -> Value:
    """Return text in which only what `Alphabet.folding` and `expanding` cover can still be spelt in two ways.

    If that is in doubt, the `construct` is refused.
    """
    dialect, pattern = context.dialect, alphabet.not_normal
    if not pattern or pattern in text.lacks:
        return text
    doubts = unicode_classes.DOUBTS

    def is_refused(value: str) -> bool:
        found = (re.search(doubt, rewritten(value, steps)) for doubt, steps in doubts.items())
        return bool(re.search(pattern, value)) and any(found)

    if isinstance(constant := text.constant, str):
        if constant.isascii() or not re.search(pattern, constant):
            return text
        if is_refused(constant):
            raise refusal(f"{construct} {constant[:40]!r}")
        normal = context.bind(rewritten(constant, unicode_classes.NORMALIZING), text.type)
        return replace(normal, lacks=frozenset([pattern]))
    if construct:
        context.late_refusals.append(LateRefusal(construct, text, is_refused))

    def checked(text: Value) -> str:
        tests = (dialect.match(dialect.rewrite(text.sql, steps), doubt) for doubt, steps in doubts.items())
        failure = dialect.refuse(construct, text.sql) if construct else _IN_DOUBT
        return (
            f"CASE WHEN {dialect.is_ascii.format(text)} OR NOT {dialect.match(text.sql, pattern)} "
            f"THEN {text} WHEN {' OR '.join(tests)} THEN {failure} "
            f"ELSE {dialect.rewrite(text.sql, unicode_classes.NORMALIZING)} END"
        )

    return Value(context.once(text, checked), text.type, lacks=frozenset([pattern]))


def folded(context: Context, text: Value, alphabet: Alphabet) -> str:
    """Return text in which equal characters are the same, and each keeps its place."""

    def key(each: Value) -> str:
        checked = context.without(each, alphabet.not_normal, "Searching in")
        return _folded(context, each, checked, alphabet, expands=False)

    return context.once(text, key)


def _folded(context: Context, text: Value, normal: Value, alphabet: Alphabet, *, expands: bool) -> str:
    dialect = context.dialect
    if isinstance(text.constant, str) and text.constant.isascii():
        return lower_ascii(dialect, text)
    # The swap is slow, and little text needs it.
    unusual = "|".join(filter(None, [f"[{ranges(''.join(alphabet.folds))}]", alphabet.not_normal]))
    swapped = dialect.rewrite(normal.sql, alphabet.folding[:1])
    key = f"CASE WHEN {dialect.match(text.sql, unusual)} THEN {swapped} ELSE {text} END"
    key = dialect.rewrite(key, [*alphabet.folding[1:], *(alphabet.expanding if expands else ())])
    return f"CASE WHEN {dialect.is_ascii.format(text)} THEN {lower_ascii(dialect, text)} ELSE {key} END"


def sort_key(context: Context, value: Value) -> str:
    """Return a key that sorts as SQL Server sorts the value."""
    if value.family is Family.TEXT:
        text = sortable(context, *without_accents(context, _unpadded(value)))
        return context.dialect.bytewise.format(context.once(text, partial(_text_order, context)))
    key = equality_key(context, value)
    if value.family is not Family.GUID:
        return key
    # Its last bytes count most, and those of its first three groups run backwards.
    spans = ((25, 12), (20, 4), *((start, 2) for start in (17, 15, 12, 10, 7, 5, 3, 1)))
    return "(" + " || ".join(f"substr(CAST({key} AS text), {start}, {size})" for start, size in spans) + ")"


def _text_order(context: Context, text: Value) -> str:
    """Return a key of the text's letters, then its accents, then its hyphens and the like."""
    dialect, alphabet = context.dialect, alphabet_of(context, text)
    end = dialect.string(LEVEL_END)
    key = f"{dialect.rewrite(lower_ascii(dialect, text), [TRIM, *alphabet.ascii_order])} || {end}"
    if not (isinstance(text.constant, str) and text.constant.isascii() and text.constant.isprintable()):
        checked = context.without(text, alphabet.beyond_sorting, f"Sorting the {text.type.name}")
        letters = dialect.rewrite(checked.sql, alphabet.letter_order)
        accents = dialect.rewrite(text.sql, [TRIM, *alphabet.accent_order])
        is_unusual = dialect.match(text.sql, "[^ -~]")
        key = f"CASE WHEN {is_unusual} THEN {letters} || {end} || {accents} ELSE {key} END"
    if not alphabet.faint:
        return key
    has_faint = dialect.match(text.sql, f"[{alphabet.faint}]")
    faint = dialect.rewrite(text.sql, alphabet.faint_order)
    return f"{key} || {end} || CASE WHEN {has_faint} THEN {faint} ELSE '' END"


def _unpadded(text: Value) -> Value:
    return Value(text.unpadded, text.type) if text.unpadded else text


def lower_ascii(dialect: SqlDialect, text: Value) -> str:
    return f"lower({dialect.bytewise.format(text)})"

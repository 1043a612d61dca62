"""The passwords that a package spells out, so that a report which quotes the package can mask them."""

from __future__ import annotations

from collections.abc import Iterator

from airflow_provider_dts.formats.parts import parts_of
from airflow_provider_dts.formats.passwords import remove_passwords
from airflow_provider_dts.model.package import Package

_GAP = "\0"


def passwords_of(package: Package) -> Iterator[str]:
    """Yield what converting the package would take out of it."""
    remove_passwords(cleaned := package.model_copy(deep=True), mask=_GAP)
    for (_, part), (_, cleaned_part) in zip(parts_of(package), parts_of(cleaned), strict=True):
        for key, text in cleaned_part:
            if isinstance(text, str) and _GAP in text:
                yield from _in_gaps(str(getattr(part, key)), text)


def _in_gaps(whole: str, cleaned: str) -> Iterator[str]:
    first, *others = cleaned.split(_GAP)
    rest = whole.removeprefix(first)
    for kept in others:
        password, _, rest = rest.partition(kept) if kept else (rest, "", "")
        yield password.strip("\"'{}")

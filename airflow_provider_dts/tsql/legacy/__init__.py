"""Forms that SQL Server 2000 ran, and that Microsoft has since removed.

Those whose meaning is certain are rewritten in today's T-SQL. The others are reported, and left as they are.
"""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Iterable
from functools import partial

from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.sqltext.batches import split_batches
from airflow_provider_dts.tsql.legacy.commands import ADVICE, rewrite_commands
from airflow_provider_dts.tsql.legacy.drafts import Draft, Finding
from airflow_provider_dts.tsql.legacy.hints import HINTS, rewrite_hints
from airflow_provider_dts.tsql.legacy.joins import rewrite_joins
from airflow_provider_dts.tsql.problems import TsqlError
from airflow_provider_dts.tsql.syntax.tokens import Token, tokenize

__all__ = ["Finding", "find_removed", "log_findings", "may_hold_removed", "modernize", "modernize_tokens"]

log = logging.getLogger(__name__)

_CURRENT_MAJOR, _CURRENT_LEVEL, _LEVEL_OF_2000 = 16, 160, 80

# Text without any of these is not even cut into tokens.
_SIGNS = re.compile(
    rf"""(?=[*=(]|\b[a-z])  # This quick test halves the search's time.
    (?: \*= | =\* | \bRAISERROR\b\s*+[^(\s]
       | \(\s*+(?:INDEX|HOLDLOCK|--|/\*|(?:{"|".join(HINTS)})\b\s*+[^)\s])
       | \b(?:sp_dboption|DUMP|LOAD|BACKUP|FASTFIRSTROW|{"|".join(each.split()[-1] for each in ADVICE)})\b
    )""",
    re.IGNORECASE | re.VERBOSE,
)


def may_hold_removed(text: str) -> bool:
    """Return False, quickly, for most text that has no removed form."""
    return bool(_SIGNS.search(text))


def modernize(
    text: str, first_line: int = 1, *, major: int = _CURRENT_MAJOR, level: int = _CURRENT_LEVEL
) -> tuple[str, list[Finding]]:
    """Rewrite what a server of this version and compatibility level lacks.

    A rewritten join may change the order of its `?` markers.
    """
    if not may_hold_removed(text):
        return text, []
    try:
        tokens = tokenize(text, first_line)
    except TsqlError as error:
        return text, [Finding(first_line, f"Removed forms were not looked for. {error}", "warning")]
    tokens, findings = modernize_tokens(text, tokens, has_log=True, major=major, level=level)
    return "".join(token.written for token in tokens), findings


def modernize_tokens(
    text: str, tokens: list[Token], *, has_log: bool, major: int = _CURRENT_MAJOR, level: int = _CURRENT_LEVEL
) -> tuple[list[Token], list[Finding]]:
    """Rewrite a batch's tokens. `has_log` says that the database has SQL Server's log and recovery models."""
    if not may_hold_removed(text):
        return tokens, []
    findings: list[Finding] = []
    rewrites: list[Callable[[Draft], None]] = [partial(rewrite_commands, major=major)]
    if level > _LEVEL_OF_2000:
        rewrites += [rewrite_hints, rewrite_joins]
    for rewrite in rewrites:
        draft = Draft(tokens, findings, has_log)
        rewrite(draft)
        tokens = draft.finish()
    return tokens, sorted(findings)


def log_findings(findings: Iterable[Finding]) -> None:
    for line, message, severity in findings:
        log.log(logging.INFO if severity == "note" else logging.WARNING, "Line %d: %s", line, message)


def find_removed(script: str) -> list[Finding]:
    """Find the removed forms in all of a script's batches."""
    try:
        batches = dict.fromkeys(split_batches(script))
    except DtsError as error:
        return [Finding(1, str(error), "warning")]
    return [finding for batch in batches for finding in modernize(*batch)[1]]

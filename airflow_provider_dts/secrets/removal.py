"""Takes out the passwords that people write inside scripts, SQL and command lines."""

from __future__ import annotations

import re

from airflow_provider_dts.secrets import MASK
from airflow_provider_dts.secrets.names import looks_secret
from airflow_provider_dts.secrets.patterns import PASSWORD_PATTERNS

# These take a password without saying so.
_TAKES_PASSWORD = re.compile(
    r"sp_add\w*(?:login|role)|sp_setapprole|openrowset|opendatasource|xp_cmdshell|identified\s+by|://",
    re.IGNORECASE,
)
_CONTINUED_LINE = re.compile(r"(?:[^\r\n]*+(?<=[_\\(,=+])\r?\n)*+[^\r\n]*")
_COMMENT_OR_OPTION = re.compile(r"['#]|//|/\*|\brem\b|\s[-/]+\w", re.IGNORECASE)
_TEXT_OR_COMMENT = re.compile(r"""['"$]|--|/\*""")
_TAKES_BARE_PASSWORD = re.compile(r"\b(?:sp_\w+|identified\s+by)|password\s*=", re.IGNORECASE)


def cut_at_password(sql: str) -> str:
    """Return SQL that is fit for a log: if it may hold a password, it ends where one could start."""
    if looks_secret(sql) or _TAKES_PASSWORD.search(sql):
        found = [_TEXT_OR_COMMENT.search(sql), _TAKES_BARE_PASSWORD.search(sql)]
        if ends := [match.end() for match in found if match]:
            return f"{sql[: min(ends)]}{MASK}\n-- The rest is not shown, as it may hold a password."
    return sql


def cut_lines_at_secrets(code: str) -> str:
    """Return a script or command fit to show. A line ends at a secret's name if its value may follow."""

    def cut(line: re.Match[str]) -> str:
        if not (word := next((each for each in re.finditer(r"\w+", line[0]) if looks_secret(each[0])), None)):
            return line[0]
        start, rest = line[0][: word.end()], line[0][word.end() :]
        is_in_text = start.count('"') % 2 and not rest.startswith('"')
        is_quoted = re.search("[\"']", rest.replace(f'"{MASK}"', "").lstrip("\"'"))
        if not (is_in_text or is_quoted or _COMMENT_OR_OPTION.search(start)):
            return line[0]
        return f"{start} {MASK}" + "\n" * rest.count("\n")

    return _CONTINUED_LINE.sub(cut, code)


def without_passwords(text: str, mask: str = "") -> str:
    """Return the text with `mask` for each password. The text around it stays valid."""
    for pattern in PASSWORD_PATTERNS:
        if re.search(pattern.clue, text, re.IGNORECASE):
            flags = re.ASCII | (re.IGNORECASE if pattern.ignores_case else re.NOFLAG)
            text = re.sub(pattern.text, lambda match: "".join(match.groups("")) + mask, text, flags=flags)
    return text

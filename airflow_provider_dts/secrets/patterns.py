"""Where people write passwords inside scripts, SQL and command lines.

The exporter's script gets these same patterns, so they keep to what VBScript's RegExp has too: no lookbehind,
named group, possessive repeat or inline flag. Of a match, the groups stay and the rest is the password.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from airflow_provider_dts.secrets.names import SECRET_WORDS

_GAP = r"(?:[ \t]|_\r?\n){0,200}"  # Also VBScript's continued line.
_EQUALS = rf"{_GAP}={_GAP}"

# The ways to write a password. The group is its opening quote.
_VB_TEXT = r'(")(?:[^"\n]|"")+(?="(?!"))'
_JOINS = r"[ \t]+\+|\+[ @]"  # After a quote that ends SQL's text, and starts none.
_SQL_TEXT = rf"""(N?')(?!''|{_JOINS})(?:[^'"\n]|'')+(?='(?!'))"""
_NESTED_SQL_TEXT = r"""(N?'')[^'"\s,;)+]+(?='')"""
_SQL = (_SQL_TEXT, _NESTED_SQL_TEXT)
_WORD = (
    r'("")[^"\n]{1,200}(?="")',
    r"""(")[^"'\s&+%][^"\n]{0,200}(?=")""",
    r"""(?!%\d|%\w+%|\$\()[^\s"'/&|<>*-][^\s"']{0,200}""",  # Not a variable, nor the next option.
)
_IN_CONNECTION_STRING = (
    r"\{[^}\n]{1,500}\}",
    r'("")[^"\n]{1,500}(?="")',
    r'(")[^"\s&+;,)][^"\n]{0,500}(?="(?:;|$))',
    rf"""(')(?!{_JOINS})[^'"\n;]{{1,500}}(?='(?:[;"]|$))""",
    r"""(?!\?\B)[^;"'\s][^;"\n]{0,500}?(?=[;"]|'+[ \t]*(?:[,;)+\r\n]|$)|\r?\n|$)""",
)

_KEY = r"[ \t]{0,9}(?:Jet OLEDB:\w+ )?(?:password|pwd)[ \t]{0,9}="
_ABOUT_A_SECRET = (
    "file|path|url|type|kind|name|column|field|prompt|label|text|length|flag|date|status|required|ary|bypass"
)


def _secret_name(letter: str) -> str:
    """Return a pattern for a whole name of these letters that is a secret's, and not one about a secret."""
    return (
        f"(?={letter}{{0,200}}?(?:{SECRET_WORDS}|(?:pass|pw)(?!{letter})))"
        f"(?!{letter}{{0,200}}?(?:{_ABOUT_A_SECRET})(?!{letter})){letter}{{1,200}}"
    )


_LETTER = r"[\w.\u00C0-\u024F]"
_IN_KEY = r'[^"\n]'
_STATEMENT = r"(?:^|[\n:]|\b(?:Then|Else|Const|var)[ \t])[ \t']{0,200}(?!DTSDestination\b)"
_OWNERS = rf"(?:{_LETTER}{{1,200}}\([^()\n]{{0,200}}\)){{0,5}}"
_SECRET_KEY = rf'[\w &+]{{0,50}}"{_secret_name(_IN_KEY)}"|\w{{0,50}}password'
_SECRET_ITEM = rf"{_LETTER}{{1,200}}{_GAP}\((?:{_SECRET_KEY})\)(?:\.Value)?"

_ARGUMENT = r'(?:"[^"\n]*"|\([^()\n]{0,500}\)|_\r?\n|[^,"()\n]){0,500},'
_METHODS = {  # By the number of arguments before the password.
    1: "SetCredentials|SetProxyCredentials|LoadFromStorageFile",
    2: "Open|Connect|LoadFromSQLServer",
    4: "Open|MapNetworkDrive|LoadFromSQLServer",
}
_SQL_ARGUMENT = r"[^,\n]{1,200},\s{0,200}"
_PROCEDURES = {
    0: "sp_password",
    1: "sp_password|sp_addlogin|sp_addapprole|sp_setapprole",
    4: "sp_addlinkedsrvlogin",
}

# The rest of a command, which a script or SQL may put together over several lines.
_OPTIONS = r"(?:[^\n]{0,2000}[_+&][ \t]*\r?\n){0,20}?[^\n]{0,2000}?"
_SQL_TOOLS = re.sub("[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", "osql|isql|sqlcmd|bcp")

# A script for Windows' ftp.exe has the login and the password on the lines after `open`.
_WRITES = r'(?:WriteLine[ \t(]{0,9}"|echo[ \t]{1,9})'
_NEXT_LINE = r"[^\n]{0,500}\n\s{0,200}"
_WRITES_NEXT = rf"{_NEXT_LINE}[^\n]{{0,200}}?{_WRITES}"
_FTP_COMMAND = (
    r"(?:ascii|bin|binary|bye|l?cd|m?delete|dir|m?get|hash|literal|ls|prompt|m?put|quit|quote|user)\b"
)


class PasswordPattern(NamedTuple):
    clue: str
    """What a text must hold, in any letter case. Most lack it, and a pattern is slow to compile."""
    text: str
    ignores_case: bool


def _after(start: str, rest: str, *forms: str, clue: str = "", ignores_case: bool = True) -> PasswordPattern:
    return PasswordPattern(clue or start, f"((?:{start}){rest})(?:{'|'.join(forms)})", ignores_case)


def _option(programs: str, option: str) -> PasswordPattern:
    return _after(rf"\b(?:{programs})\b", rf"""{_OPTIONS}[ \t"']{option}""", *_WORD)


_ANY_SECRET = f"pass|pw|{SECRET_WORDS}"
PASSWORD_PATTERNS = (
    # Assignments: `strPassword = "x"`, `Fields("sendpassword") = "x"`, and SQL's `PASSWORD = 'x'`.
    _after(
        _STATEMENT,
        rf"{_OWNERS}(?:{_secret_name(_LETTER)}|{_SECRET_ITEM}){_EQUALS}",
        _VB_TEXT,
        clue=_ANY_SECRET,
    ),
    _after("passw|pwd", rf"(?!\w{{0,100}}?(?:{_ABOUT_A_SECRET})\b)\w{{0,100}}{_EQUALS}", *_SQL),
    _after(r"@(?!bypass)\w{0,100}(?:pass|pw)\b", rf"{_EQUALS}(?=N?'[^']{{4}})", _SQL_TEXT),
    # Connection strings and URLs. In `"PWD=" & x` there is nothing to remove.
    _after(
        rf"""(?:["']|^(?=[^\n]*;|[^\s"(]*$)){_KEY}|;{_KEY}[ \t]{{0,9}}""",
        "",
        *_IN_CONNECTION_STRING,
        clue="password|pwd",
    ),
    _after("://", r"""[^/:@\s"']{1,200}:""", r"""[^/\s"']{1,200}(?=@)"""),
    # Calls.
    *(
        _after(rf"[.'](?:{methods})\b", rf"{_GAP}\(?(?:{_ARGUMENT}){{{before}}}{_GAP}", _VB_TEXT, _SQL_TEXT)
        for before, methods in _METHODS.items()
    ),
    *(
        _after(procedures, rf"\s+(?:{_SQL_ARGUMENT}){{{before}}}", *_SQL)
        for before, procedures in _PROCEDURES.items()
    ),
    _after("sp_OASetProperty", rf"\s+{_SQL_ARGUMENT}'\w{{0,50}}password'\s*,\s*", *_SQL),
    _after("OPENROWSET", rf"\s*\(\s*{_SQL_ARGUMENT}(?:'[^;=\n]{{1,200}}'\s*;\s*){{2}}", *_SQL),
    # Command lines. To SQL Server's tools, -p is another option than -P.
    _after(
        rf"""\b(?:{_SQL_TOOLS})\b{_OPTIONS}|["'] ?(?:[-/][^"'\n]{{0,200}} )?[-/]U[^\n]{{0,100}}?""",
        r"""[ \t"'][-/]P(?!ASSWORD\b)[ \t]*""",
        *_WORD,
        clue="[-/]P",
        ignores_case=False,
    ),
    _option("dtsrun", r"[-/]P[ \t]*"),
    _option("dtsrun", r"[-/]M[ \t]*"),
    _after(r"[ \t]/(?:password|decrypt)", r"[ \t:]+", *_WORD),
    _after(r"[ \t][-/]A", rf'[ \t]*"{{0,2}}{_secret_name(_LETTER)}"{{0,2}}:"{{0,2}}\d+"{{0,2}}=', *_WORD),
    _after("[-/]~[ZPM]", "", r"[ \t]*0x[0-9A-F]+"),
    _option("psftp|pscp|plink|blat", r"-pw[ \t]+"),
    _option("psexec", r"[-/]p[ \t]+"),
    _option("7za?|rar|unrar|winrar|mysql|mysqldump", "-p"),
    _option("(?:pk|wz)(?:un)?zip|winzip32", r"-s(?!pan\b|fx\b)"),
    _option("curl", r'(?:-u|--user)[ \t]+"{0,2}[^\s:"]{1,200}:'),
    _option("curl|wget|gpg|mysql|mysqldump", r"--(?:\w{1,9}-)?pass(?:word|phrase)[= ]"),
    _after(r"\b(?:sqlplus|sqlldr)\b", rf"""{_OPTIONS}[ \t="]\w{{1,50}}/""", r"""[^\s"'/]{1,200}(?=@)"""),
    _after(r"\bnet[ \t]+use\b", r"[^\n]{0,500}?\\\\\S{1,500}[ \t]+(?:/\S{1,200}[ \t]+){0,2}", *_WORD),
    _after(
        rf"{_WRITES}open[ \t]",
        rf'(?:{_WRITES_NEXT}user[ \t]+[^\s">]{{1,200}}[ \t]+|{_NEXT_LINE}\S{_WRITES_NEXT}(?!{_FTP_COMMAND}))',
        r"""[^\s"'>%][^\s"'>]{0,200}(?="|[ \t]?>)""",
    ),
)

PASSWORD_GLOBAL = (
    r"""(?:password|pwd)\w{0,20}"?\)?(?:\.Value)? ?=["' {&+]{0,9}DTSGlobalVariables(?:\.Item)?\("([^"\n]+)"""
)
"""The global that a script puts into a password. Only the exporter needs it, as it has no parser to ask."""

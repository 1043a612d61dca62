"""Has a stylesheet write numbers in full, as XPath and MSXML do. libxslt would write 1.5e+09."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import Any

from lxml import etree

from airflow_provider_dts.scripting.com.msxml.markup import new_parser

XSL = "{http://www.w3.org/1999/XSL/Transform}"
EXSLT = "http://exslt.org/common"

_OWN = "urn:airflow-provider-dts"
_PREFIXES = {"dts-own": _OWN, "dts-exslt": EXSLT}
_LITERAL = r"""'[^']*'|"[^"]*\""""
_TOKEN = re.compile(rf"{_LITERAL}|[\w:.-]*\s*[(\[]|[\w:.-]+|.", re.DOTALL)
_IN_BRACES = re.compile(rf"""\{{\{{|\{{((?:{_LITERAL}|[^'"}}])+)\}}""")
_TAKING_TEXT = ("concat", "string", "string-length", "substring-after", "substring-before", "translate")
_PATH = re.compile(r"(?:[./@:]|[^\W\d][\w.-]*+|\[\](?![\w.]))*+")


def _in_full(_: object, text: str, kind: str) -> str:
    return f"{Decimal(text):f}" if kind == "number" and "e" in text else text


FUNCTIONS = {(_OWN, "in-full"): _in_full}


def with_plain_numbers(stylesheet: Any) -> Any:
    """Return the stylesheet, with a call of `FUNCTIONS` wherever it may turn a number into text."""
    declarations = "".join(f' xmlns:{prefix}="{uri}"' for prefix, uri in _PREFIXES.items())
    markup = re.sub(r"\A<[^\s/>]+", rf"\g<0>{declarations}", etree.tostring(stylesheet, encoding="unicode"))
    root: Any = etree.fromstring(markup, new_parser())
    for element in root.iter(etree.Element):
        if not element.tag.startswith(XSL):
            for name, value in element.items():
                element.set(name, _IN_BRACES.sub(lambda m: f"{{{_as_text(m[1])}}}" if m[1] else m[0], value))
        elif select := element.get("select"):
            element.set("select", (_as_text if element.tag == f"{XSL}value-of" else _in_calls)(select))
    excluded = "exclude-result-prefixes" if root.tag.startswith(XSL) else f"{XSL}exclude-result-prefixes"
    root.set(excluded, " ".join([*root.get(excluded, "").split(), *_PREFIXES]))
    return root


def _as_text(expression: str) -> str:
    return _converted(_in_calls(expression))


def _converted(expression: str) -> str:
    outline = _outline(expression)
    if _PATH.fullmatch(outline) or re.fullmatch(_LITERAL, outline) or _is_text_call(outline):
        return expression
    return f"dts-own:in-full(string({expression}), dts-exslt:object-type({expression}))"


def _outline(expression: str) -> str:
    """Return the expression with nothing between its brackets."""
    depth, kept = 0, []
    for token in _TOKEN.findall(expression):
        depth -= token in ")]"
        kept += [] if depth else [token]
        depth += token[-1] in "(["
    return "".join(kept).strip()


def _is_text_call(outline: str) -> bool:
    return outline.removesuffix("()").rstrip() in _TAKING_TEXT


def _in_calls(expression: str) -> str:
    """Convert the arguments of the functions that take text."""
    calls = [("", [""])]  # Each open bracket with the name before it, and the arguments so far.
    for token in _TOKEN.findall(expression):
        if token[-1] in "([":
            calls.append((token, [""]))
        elif token == "," and len(calls) > 1:
            calls[-1][1].append("")
        elif token in ")]" and len(calls) > 1:
            opening, arguments = calls.pop()
            takes_text = opening[:-1].strip() in _TAKING_TEXT
            calls[-1][1][-1] += (
                opening + ",".join(map(_converted, arguments) if takes_text else arguments) + token
            )
        else:
            calls[-1][1][-1] += token
    return calls[0][1][0] if len(calls) == 1 else expression

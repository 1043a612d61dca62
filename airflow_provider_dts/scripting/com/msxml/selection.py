"""XPath, and XSLPattern, the older language that MSXML 3 and before use unless a script asks for XPath."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

from lxml import etree

from airflow_provider_dts.errors import UnsupportedError
from airflow_provider_dts.scripting.com.msxml.markup import COLON, xml_error

_NAME = r"[^\W\d][\w.-]*"
_TOKEN = re.compile(
    rf"""(?P<ordered>(?:[<>]=?|\$[lg][te]\$)\s*['"]) | '[^']*' | "[^"]*"
       | \[\s*(?P<index>\d+)\s*\]
       | (?P<word>\$\w+\$ | && | \|\| | !(?!=) | (?:index|end|nodeName|textNode|pi|element|attribute)\(\s*\))
       | {_NAME}\s*(?:\(|::)
       | (?P<prefix>{_NAME}:)\*
       | (?P<name>(?:{_NAME}:)?{_NAME})
       | \d+ | \S""",
    re.VERBOSE,
)
_PATH_OF_NAMES = re.compile(rf"(?:\.?//?)?(?:(?:{_NAME}:)?{_NAME}//?)*(?P<last>(?:{_NAME}:)?{_NAME})")
_AS_XPATH = {
    "$and$": "and",
    "&&": "and",
    "$or$": "or",
    "||": "or",
    "$eq$": "=",
    "$ne$": "!=",
    "$lt$": "<",
    "$le$": "<=",
    "$gt$": ">",
    "$ge$": ">=",
    "index()": "(position() - 1)",
    "end()": "position() = last()",
    "nodeName()": "name()",
    "textNode()": "text()",
    "pi()": "processing-instruction()",
    "element()": "*",
    "attribute()": "@*",
}
_OPERATORS = ("and", "or", "div", "mod")

Namespaces = tuple[tuple[str, str], ...]


@lru_cache(1024)
def as_xpath(pattern: str) -> str:
    """Translate XSLPattern, which counts from 0 and matches names as they are written, prefix and all."""

    def translated(token: re.Match[str]) -> str:
        if token["ordered"] or (token["word"] and token[0] not in _AS_XPATH):
            what = "Comparing texts by their order" if token["ordered"] else token[0]
            raise UnsupportedError(
                f"{what} is not supported in the XSLPattern {pattern!r}. Write it as XPath."
            )
        if token["index"]:
            return f"[{int(token['index']) + 1}]"
        if token["word"]:
            return f" {_AS_XPATH[token[0]]} "
        if token["prefix"]:
            return f"*[starts-with(name(), '{token['prefix']}')]"
        before = pattern[: token.start()].rstrip()
        if not (name := token["name"]) or (name in _OPERATORS and before[-1:] not in "/@[(|"):
            return token[0]
        built = f" or name() = '{name.replace(':', COLON)}'" if ":" in name else ""
        return f"*[name() = '{name}'{built}]"

    return _TOKEN.sub(translated, pattern)


@lru_cache(1024)
def last_tags(query: str) -> tuple[str, ...]:
    """Return lxml's tags that cover what a path such as `//order/item` finds. Other queries give none."""
    if not (path := _PATH_OF_NAMES.fullmatch(query)):
        return ()
    return "{*}" + path["last"].rpartition(":")[2], path["last"].replace(":", COLON)


def select(element: Any, step: str, xpath: str, namespaces: Namespaces, written: str) -> list[Any]:
    """Return lxml's nodes for `xpath`, starting from the node that `step` leads to from `element`."""
    found: Any = []

    def keep(_: object, value: object) -> bool:
        nonlocal found
        found = value
        return False

    try:
        compiled = _compiled(xpath, namespaces)
        if step == ".":
            found = compiled(element)
        else:  # lxml starts only from elements.
            extensions = {(None, "keep"): keep}
            element.xpath(f"{step}[keep({xpath})]", namespaces=dict(namespaces), extensions=extensions)
    except (etree.XPathError, ValueError) as error:
        raise xml_error(f"The query {written!r} is not valid: {error}.") from None
    if not isinstance(found, list):
        raise xml_error(f"The query {written!r} gives a value, and not nodes.")
    return found


@lru_cache(1024)
def _compiled(xpath: str, namespaces: Namespaces) -> etree.XPath:
    return etree.XPath(xpath, namespaces=dict(namespaces), regexp=False)

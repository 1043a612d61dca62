"""Runs XSLT 1.0. A stylesheet reads and writes no file or URL."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from lxml import etree

from airflow_provider_dts.errors import UnsupportedError
from airflow_provider_dts.scripting.com.msxml.markup import BLANKS, new_parser, xml_error
from airflow_provider_dts.scripting.com.msxml.xslt_numbers import EXSLT, FUNCTIONS, XSL, with_plain_numbers

_MICROSOFT = "urn:schemas-microsoft-com:xslt"
_REFUSED = {
    f"{XSL}include": "xsl:include",
    f"{XSL}import": "xsl:import",
    f"{{{_MICROSOFT}}}script": "msxsl:script",
    "{http://www.w3.org/TR/WD-xsl}*": "The draft language WD-xsl",
}
_NO_ACCESS = etree.XSLTAccessControl.DENY_ALL  # type: ignore[attr-defined]
_BLANK_TEXTS = "//text()[not(normalize-space())][not(ancestor::*[@xml:space][1]/@xml:space = 'preserve')]"


class Stylesheet:
    def __init__(self, markup: str) -> None:
        root = _parsed(markup, "stylesheet")
        for tag, what in _REFUSED.items():
            if next(root.iter(tag), None) is not None:
                raise UnsupportedError(f"{what} is not supported. Make the stylesheet one file of XSLT 1.0.")
        if re.search(r":node-set\s*\(", markup):
            root = _parsed(markup.replace(_MICROSOFT, EXSLT), "stylesheet")
        named = [name for output in root.iterchildren(f"{XSL}output") if (name := output.get("encoding"))]
        self.encoding = named[-1] if named else "UTF-16"
        if root.tag.startswith(XSL):
            etree.SubElement(root, f"{XSL}output", encoding="UTF-8")
        try:
            self._transform: Any = etree.XSLT(
                with_plain_numbers(root), access_control=_NO_ACCESS, extensions=FUNCTIONS
            )
        except etree.XSLTError as error:
            raise xml_error(f"The stylesheet is not valid: {error}") from None

    def apply(self, markup: str, parameters: Mapping[str, object], *, keep_blanks: bool) -> str:
        """Return the result, whose declaration names the encoding that the stylesheet asks for."""
        root = _parsed(markup, "document")
        for blank in () if keep_blanks else root.xpath(_BLANK_TEXTS):
            holder, part = blank.getparent(), "tail" if blank.is_tail else "text"
            if not (getattr(holder, part) or "").strip(BLANKS):  # It may be beside a CDATA section.
                setattr(holder, part, None)
        values = {name: _as_expression(value) for name, value in parameters.items()}
        try:
            text = bytes(self._transform(root.getroottree(), **values)).decode()
        except etree.XSLTError as error:
            raise xml_error(f"The stylesheet failed: {error}") from None
        text = re.sub(
            r'\A(<\?xml version="1.0")( encoding="UTF-8")?', rf'\1 encoding="{self.encoding}"', text
        )
        text = re.sub(r'(<meta [^>]*charset="?)UTF-8', rf"\g<1>{self.encoding}", text, count=1)
        return re.sub(r"(?:\r|&#13;)?\n", "\r\n", text)


def _parsed(markup: str, what: str) -> Any:
    try:
        return etree.fromstring(markup.encode(), new_parser("utf-8"))
    except etree.XMLSyntaxError as error:
        raise xml_error(f"The {what} is empty or not well formed: {error.msg}. See its parseError.") from None


def _as_expression(value: object) -> object:
    if isinstance(value, bool):
        return f"{str(value).lower()}()"
    return str(value) if isinstance(value, int | float) else etree.XSLT.strparam(str(value))

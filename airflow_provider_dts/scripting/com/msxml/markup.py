"""XML text to lxml's trees, and back. Nothing outside the text is ever read."""

from __future__ import annotations

import re
from typing import Any

from lxml import etree

from airflow_provider_dts.scripting.com.msxml.answers import changed
from airflow_provider_dts.vbscript import ScriptError
from airflow_provider_dts.vbscript.errors import E_FAIL

BLANKS = " \t\r\n"
COLON = "·colon·"
"""Stands in a name whose prefix is not declared yet, which MSXML allows and lxml does not."""

_XML_NAMESPACE = "http://www.w3.org/XML/1998/namespace"
_ONLY_CDATA = re.compile(r"[^>]*>\s*<!\[CDATA\[((?:(?!]]>).)*)]]>\s*</[^>]*>", re.DOTALL)


class Branch(etree.ElementBase):
    """An element of lxml. These attributes last while Python holds it."""

    listed: list[Any] | None = None
    """Its children, as `childNodes` last found them."""
    edited_at = 0
    """The position in `listed` of the latest change."""
    answers: dict[Any, Any] | None = None
    """For a document's root, what its queries have found."""


def xml_error(description: str) -> ScriptError:
    return ScriptError(E_FAIL, description, source="MSXML")


def new_parser(encoding: str | None = None, *, drop_blanks: bool = False) -> Any:
    parser = etree.XMLParser(
        encoding=encoding,
        resolve_entities="internal",  # type: ignore[arg-type]
        no_network=True,
        strip_cdata=False,
        remove_blank_text=drop_blanks,
        # For texts over 10 MB. In an older libxml2 this would also lift the limit on entities.
        huge_tree=etree.LIBXML_VERSION >= (2, 11),
    )
    parser.set_element_class_lookup(etree.ElementDefaultClassLookup(element=Branch))
    return parser


_MAKER = new_parser()


def new_element(name: str, namespace: str = "") -> Any:
    prefix, _, local = name.rpartition(":")
    try:
        if namespace:
            return _MAKER.makeelement(f"{{{namespace}}}{local}", nsmap={prefix or None: namespace})
        return _MAKER.makeelement(name.replace(":", COLON).replace("{", " "))
    except ValueError:
        raise xml_error(f"{name!r} is not a valid name in XML.") from None


def without_children(element: Any) -> Any:
    return _MAKER.makeelement(element.tag, element.attrib, element.nsmap)


def written_name(element: Any, key: str | None = None) -> str:
    """Return the element's name, or that of one of its attributes, with its prefix."""
    namespace, _, local = (key or element.tag).rpartition("}")
    prefix = element.prefix if key is None else None
    if key and namespace:
        prefix = next(each for each, uri in _prefixes(element).items() if each and uri == namespace[1:])
    return str(f"{prefix}:{local}" if prefix else local.replace(COLON, ":"))


def attribute_key(element: Any, name: str) -> str:
    """Return lxml's key for an attribute's name as it is written."""
    prefix, _, local = name.rpartition(":")
    plain = name.replace(":", COLON)
    if prefix and plain not in element.attrib and (namespace := _prefixes(element).get(prefix)):
        return f"{{{namespace}}}{local}"
    return plain


def declarations(element: Any) -> dict[str, str]:
    """Return the element's own `xmlns` attributes, which lxml keeps apart from the others."""
    parent = element.getparent()
    inherited = {} if parent is None else parent.nsmap
    own = {prefix: uri for prefix, uri in element.nsmap.items() if inherited.get(prefix) != uri}
    return {f"xmlns:{prefix}" if prefix else "xmlns": uri for prefix, uri in own.items()}


def _prefixes(element: Any) -> dict[str | None, str]:
    return {"xml": _XML_NAMESPACE, **element.nsmap}


def put_text(element: Any, text: str, *, as_tail: bool = False, as_cdata: bool = False) -> None:
    changed(element)
    try:
        text = text.replace("\r\n", "\n")
        setattr(element, "tail" if as_tail else "text", etree.CDATA(text) if as_cdata else text)
    except ValueError:
        raise xml_error("The text holds a control character, which XML does not allow.") from None


def indent_with_tabs(root: Any) -> None:
    """Make each line break between two tags one new line and a tab for each level, as MSXML does."""
    pending = [(root, "\n")]
    while pending:
        element, outer = pending.pop()
        inner, child = outer + "\t", None
        for child in element:
            if _is_line_break(child.tail):
                child.tail = inner
            if len(child):
                pending.append((child, inner))
        if child is not None and child.tail == inner:
            child.tail = outer
        if child is not None and _is_line_break(element.text):
            element.text = inner


def _is_line_break(text: str | None) -> bool:
    return bool(text and "\n" in text and not text.strip(BLANKS))


def cdata_of(element: Any) -> str | None:
    """Return the element's CDATA section, if that is all that it holds."""
    match = next(iter(element), None) is None and _ONLY_CDATA.fullmatch(_serialised(element))
    return match[1] if match else None


def markup_of(node: Any) -> str:
    """Return the XML of an element, comment or instruction, with Windows' line ends."""
    return _serialised(node).replace(COLON, ":").replace("\n", "\r\n")


def _serialised(node: Any) -> str:
    return etree.tostring(node, encoding="unicode", with_tail=False)

"""DOMDocument: loading, saving and transforming."""

from __future__ import annotations

import logging
import re
from collections.abc import Sequence
from typing import Any, Self

from lxml import etree

from airflow_provider_dts.errors import UnsupportedError
from airflow_provider_dts.runtime.context import current_step
from airflow_provider_dts.runtime.files import read_up_to
from airflow_provider_dts.scripting.com.ado.stream import MAX_BYTES, SHIFT_JIS, Stream, encoded
from airflow_provider_dts.scripting.com.base import StandIn, unwrapped
from airflow_provider_dts.scripting.com.filesystem.paths import locate, write_whole
from airflow_provider_dts.scripting.com.msxml.answers import forget
from airflow_provider_dts.scripting.com.msxml.leaves import LOOSE, Instruction
from airflow_provider_dts.scripting.com.msxml.markup import (
    BLANKS,
    indent_with_tabs,
    new_element,
    new_parser,
)
from airflow_provider_dts.scripting.com.msxml.nodes import Node, Place
from airflow_provider_dts.scripting.com.msxml.tree import Tree
from airflow_provider_dts.scripting.com.msxml.xslt import Stylesheet
from airflow_provider_dts.vbscript import ScriptError, Value

_DECLARATION = re.compile(r"\W{0,3}\s*<\?xml\s(.*?)\?>", re.DOTALL | re.ASCII)
_ENCODING = re.compile(r"""\A(<\?xml\s[^>]*?)\s+encoding\s*=\s*["']([^"']*)["']""")
_URL = re.compile(r"\s*(?!file:)[a-z]{2,}://", re.IGNORECASE)
_NOT_FOUND, _NO_ROOT, _INVALID = -2146697210, -1072896680, -1072896682
# MSXML's numbers, by libxml2's.
_NUMBERS = {
    5: -1072896683,
    9: -1072896760,
    26: -1072898046,
    27: -1072898046,
    76: -1072896659,
    77: -1072896685,
}
_UNDEFINED_ENTITY, _OVER_LIMIT = (26, 27), (89, 114)


class ParseError(StandIn):
    default_member = "error_code"
    type_name = "IXMLDOMParseError"

    def __init__(
        self, code: int = 0, reason: str = "", url: str = "", at: tuple[int, int] = (0, 0), line: str = ""
    ) -> None:
        self._code = code
        self.ignored = {  # type: ignore[misc]
            "reason": reason and f"{reason}\r\n",
            "url": url,
            "line": at[0],
            "linepos": at[1],
            "filepos": 0,
            "srctext": line,
        }

    @property
    def error_code(self) -> int:
        return self._code


class Document(Tree):
    """The document of MSXML 3 and before."""

    type_name = "DOMDocument"
    refused = """CreateDocumentFragment CreateEntityReference Definition Implementation Namespaces NodeFromID
        OnDataAvailable OnReadyStateChange OnTransformNode Schemas Validate ValidateNode"""
    ignored = {
        "async": True,
        "readystate": 4,
        "resolveexternals": False,
        "validateonparse": True,
        "parsed": True,
    }
    hidden = (*Tree.hidden, "parse", "as_bytes", "transformed")

    def __init__(self) -> None:
        super().__init__()
        self._error = ParseError()
        self._url = ""

    @classmethod
    def refusal(cls, name: str, texts: Sequence[str | None] = ()) -> str | None:
        if name.lower() in ("load", "save") and texts and _URL.match(texts[0] or ""):
            return f"DOMDocument.{name} of a URL is not supported. Use MSXML2.ServerXMLHTTP."
        return super().refusal(name, texts)

    @property
    def parse_error(self) -> ParseError:
        return self._error

    @property
    def url(self) -> str:
        return self._url

    @property
    def xml(self) -> str:
        """Return its XML. A string has no encoding, so the declaration names none."""
        return _ENCODING.sub(r"\1", self._markup())

    def get_property(self, name: str) -> Value:
        return self._properties.get(name, False)

    def set_property(self, name: str, value: Value) -> None:
        self._properties[name] = str(value or "") if name.startswith("Selection") else value

    def load_xml(self, xml: str) -> bool:
        self._url = ""
        return self.parse(xml.encode(errors="surrogatepass"), "utf-8")

    def load(self, xml_source: Any) -> bool:
        source, self._url = unwrapped(xml_source, Document, Stream), ""
        if isinstance(source, Document):
            return self.load_xml(source._markup())
        if isinstance(source, Stream | bytes):
            return self.parse(source if isinstance(source, bytes) else source.take())
        self._refuse("load", source)
        self._url = re.sub(r"(?i)\Afile:/*(?=[a-z]:)|\Afile:", "", str(source or ""))
        try:
            content = read_up_to(locate(self._url), MAX_BYTES)
        except (OSError, ScriptError):
            return self._fail(ParseError(_NOT_FOUND, "The file cannot be found or read.", self._url))
        if content is None:
            raise UnsupportedError(f"{self._url} is over {MAX_BYTES >> 20} MB, too large for the XML DOM.")
        return self.parse(content)

    def save(self, destination: Any) -> None:
        destination = unwrapped(destination, Document, Stream)
        if isinstance(destination, Document | Stream):
            deliver(self._markup(), self._encoding(), destination)
        else:
            self._refuse("save", destination)
            write_whole(str(destination or ""), self.as_bytes())

    def clone_node(self, deep: bool = False) -> Self:
        made = type(self)()
        made._properties, made.preserve_white_space = dict(self._properties), self.preserve_white_space
        if deep:
            made.load(self)
        return made

    def transform_node(self, stylesheet: Node) -> str:
        return as_string(self.transformed(stylesheet_of(stylesheet), {}))

    def transform_node_to_object(self, stylesheet: Node, output_object: Document | Stream) -> None:
        compiled = stylesheet_of(stylesheet)
        deliver(self.transformed(compiled, {}), compiled.encoding, output_object)

    def abort(self) -> None:
        """Do nothing, as a load has ended by the time that it returns."""

    def as_bytes(self) -> bytes:
        """Return it as a file holds it, in the encoding that it declares."""
        return _bytes_of(self._markup(), self._encoding())

    def parse(self, content: bytes, encoding: str | None = None) -> bool:
        """Replace the tree. Without `encoding`, the content says which it has."""
        for place in self._top:
            forget(place.anchor)  # Or the old tree would wait for the garbage collector.
        self._top, self._held, self._error = [], set(), ParseError()
        start = content[:400].replace(b"\0", b"").decode("latin-1")
        if (declaration := _DECLARATION.match(start)) and b"\0" not in content[:2]:
            content = content.lstrip(BLANKS.encode())
        declared = _ENCODING.match(start.lstrip())
        if (encoding or (declared[2] if declared else "")).lower() in SHIFT_JIS:
            encoding = "cp932"  # libxml2's own Shift_JIS has a yen sign for the backslash.
        try:
            root: Any = etree.fromstring(content, new_parser(encoding))
        except etree.XMLSyntaxError as error:
            return self._fail(_parse_error(error, content, self._url))
        if declaration:
            self._top.append(self.create_processing_instruction("xml", declaration[1]).place)
        if doctype := root.getroottree().docinfo.doctype:
            self._top.append(Place(holder := new_element(LOOSE)))
            holder.text = doctype
        self._top += map(Place, [*[*root.itersiblings(preceding=True)][::-1], root, *root.itersiblings()])
        self._has_space_attributes = root.xpath("boolean(/descendant::*/@xml:space)")
        if not (self.preserve_white_space or self._has_space_attributes):
            indent_with_tabs(root)
        return True

    def _fail(self, error: ParseError) -> bool:
        self._top, self._error = [], error
        reason = str(error.ignored["reason"]).strip()  # Logged, as few scripts look at the result.
        current_step.get().log(f"{self._url or 'The XML'} was not loaded. {reason}", logging.WARNING)
        return False

    def _markup(self) -> str:
        return "".join(f"{node.vb_get('xml', ())}\r\n" for node in self.child_nodes)

    def _encoding(self) -> str:
        first = self.first_child
        declared = isinstance(first, Instruction) and _ENCODING.match(first.xml)
        return declared[2] if declared else "UTF-8"

    def transformed(self, stylesheet: Stylesheet, parameters: dict[str, object]) -> str:
        return stylesheet.apply(self.xml, parameters, keep_blanks=self.preserve_white_space)


class XPathDocument(Document):
    """The document of MSXML 4 and later."""

    language = "XPath"


def stylesheet_of(node: Node) -> Stylesheet:
    return Stylesheet(node.vb_get("xml", ()))


def as_string(result: str) -> str:
    """Return a transformation's result as MSXML does, declaring the encoding of Windows' strings."""
    return _ENCODING.sub(r'\1 encoding="UTF-16"', result)


def deliver(markup: str, encoding: str, destination: Document | Stream) -> None:
    if isinstance(destination, Document):
        destination.load_xml(markup)
    else:
        destination.put(_bytes_of(markup, encoding))


def _bytes_of(markup: str, encoding: str) -> bytes:
    for section in re.findall(r"<!\[CDATA\[.*?]]>", markup, re.DOTALL):
        encoded(section, encoding)  # There, a reference to a character would not be read as one.
    return encoded(markup, encoding, "xmlcharrefreplace", with_mark=encoding.lower() != "utf-8")


def _parse_error(error: Any, content: bytes, url: str) -> ParseError:
    reason, (line, column) = f"{error.msg}.", error.position
    if error.code in _UNDEFINED_ENTITY:
        reason += " Entities from outside the document are never read."
    elif error.code in _OVER_LIMIT:
        reason = f"The XML is nested too deeply, or its entities expand too far, at line {line}."
    text = b"".join(content.split(b"\n", line)[line - 1 : line])[:500].decode(errors="replace").strip()
    number = _NUMBERS.get(error.code, _INVALID) if content.strip() else _NO_ROOT
    return ParseError(number, reason, url, (line, column), text)

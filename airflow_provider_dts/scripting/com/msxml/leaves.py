"""The nodes that hold only a value: texts, comments, instructions and attributes."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self
from weakref import WeakValueDictionary
from xml.sax.saxutils import escape

from airflow_provider_dts.scripting.com.msxml.answers import changed
from airflow_provider_dts.scripting.com.msxml.markup import (
    BLANKS,
    cdata_of,
    markup_of,
    new_element,
    put_text,
    written_name,
    xml_error,
)
from airflow_provider_dts.scripting.com.msxml.nodes import TAIL, TEXT, Node, NodeList, NodeOwner, Place
from airflow_provider_dts.vbscript import NOTHING, Value, Variant, to_plain, to_text
from airflow_provider_dts.vbscript.runtime.values import Nothing

LOOSE = "loose·node"
"""The name of the element that holds a text or attribute which is in no tree."""

_PSEUDO_ATTRIBUTE = re.compile(r"""(\w+)\s*=\s*["']([^"']*)""")


class Leaf(Node):
    refused = f"{Node.refused} DeleteData InsertData ReplaceData SplitText SubstringData"

    @property
    def node_value(self) -> Value:
        return self._read()

    @node_value.setter
    def node_value(self, value: Variant) -> None:
        self._write(text_of(value))

    data = value = node_typed_value = text = node_value

    @property
    def length(self) -> int:
        return len(self._read())

    @property
    def xml(self) -> str:
        return markup_of(self.place.anchor)

    def append_data(self, data: str) -> None:
        self._write(self._read() + data)

    def clone_node(self, deep: bool = False) -> Node:
        return self.owner.node_at(Place(copy.copy(self.place.anchor)))

    def _read(self) -> str:
        return str(self.place.anchor.text or "")

    def _write(self, text: str) -> None:
        put_text(self.place.anchor, text)


class Comment(Leaf):
    type_name = "IXMLDOMComment"
    kind = 8, "comment"


class Instruction(Leaf):
    """A processing instruction. To MSXML, the XML declaration is one too."""

    type_name = "IXMLDOMProcessingInstruction"
    kind = 7, "processinginstruction"
    DECLARATION = "xml·declaration"
    """The target that stands for `xml`, which lxml refuses."""

    @property
    def node_name(self) -> str:
        return "xml" if self.place.anchor.target == self.DECLARATION else str(self.place.anchor.target)

    target = node_name

    @property
    def attributes(self) -> Any:
        pairs = _PSEUDO_ATTRIBUTE.findall(self._read())
        made = [Attribute.loose(self.owner, name, value).place for name, value in pairs]
        return NamedNodes(lambda: made, self.owner.node_at)

    @property
    def xml(self) -> str:
        return f"<?{self.node_name} {self._read()}?>"


class DocumentType(Leaf):
    """A DOCTYPE line. It is kept as the text of a loose element."""

    type_name = "IXMLDOMDocumentType"
    refused = f"{Leaf.refused} Entities Notations"
    kind = 10, "documenttype"

    @property
    def node_name(self) -> str:
        return self._read().split()[1].rstrip(">")

    name = node_name

    @property
    def xml(self) -> str:
        return self._read()


class Text(Leaf):
    """A text or a CDATA section. Texts that come to stand side by side become one."""

    type_name = "IXMLDOMText"
    hidden = (*Leaf.hidden, "move_to")
    _held: ClassVar[WeakValueDictionary[Place, Text]] = WeakValueDictionary()
    """Those that a script holds. Editing a text's neighbours changes its place, and they must follow."""

    @classmethod
    def at(cls, owner: NodeOwner, place: Place) -> Text:
        text = cls._held.setdefault(place, cls(owner, place))
        text.owner = owner
        return text

    @classmethod
    def follow(cls, old: Place, new: Place) -> None:
        """Tell the object that stands for a text, if there is one, that the text has moved."""
        if (text := cls._held.pop(old, None)) is not None:
            text.move_to(new)

    @classmethod
    def set_loose(cls, place: Place) -> None:
        """Give the object that stands for a text, if there is one, a copy: the text is about to go."""
        if (text := cls._held.get(place)) is not None:
            cls.follow(place, text.clone_node().place)

    def move_to(self, place: Place) -> None:
        if self._held.get(self.place) is self:
            del self._held[self.place]
        self.place = place
        self._held.setdefault(place, self)

    @classmethod
    def loose(cls, owner: NodeOwner, text: str, *, as_cdata: bool = False) -> Self:
        put_text(holder := new_element(LOOSE), text, as_cdata=as_cdata)
        return cls(owner, Place(holder, TEXT))

    @property
    def kind(self) -> tuple[int, str]:  # type: ignore[override]
        return (3, "text") if self._cdata() is None else (4, "cdatasection")

    @property
    def node_name(self) -> str:
        return "#text" if self._cdata() is None else "#cdata-section"

    @property
    def text(self) -> str:
        is_kept = self._cdata() is not None or self.owner.keeps_blanks(self._parent())
        return self._read() if is_kept else self._read().strip(BLANKS)

    @text.setter
    def text(self, text: str) -> None:
        self._write(text)

    @property
    def xml(self) -> str:
        markup = escape(self._read()) if self._cdata() is None else f"<![CDATA[{self._read()}]]>"
        return markup.replace("\n", "\r\n")

    def clone_node(self, deep: bool = False) -> Text:
        return Text.loose(self.owner, self._read(), as_cdata=self._cdata() is not None)

    def _parent(self) -> Any:
        return self.place.anchor.getparent() if self.place.part == TAIL else self.place.anchor

    def _cdata(self) -> str | None:
        return cdata_of(self.place.anchor) if self.place.part == TEXT else None

    def _read(self) -> str:
        anchor, part = self.place
        return self._cdata() or str((anchor.tail if part == TAIL else anchor.text) or "")

    def _write(self, text: str) -> None:
        anchor, part = self.place
        put_text(anchor, text, as_tail=part == TAIL, as_cdata=self._cdata() is not None)
        self._parent().listed = None


class Attribute(Leaf):
    type_name = "IXMLDOMAttribute"
    kind = 2, "attribute"

    @classmethod
    def loose(cls, owner: NodeOwner, name: str, value: str = "") -> Self:
        made = cls(owner, Place(new_element(LOOSE), new_element(name).tag))
        made._write(value)
        return made

    @property
    def node_name(self) -> str:
        return written_name(*self.place)

    name = node_name

    @property
    def namespace_uri(self) -> str:
        return self.place.part.rpartition("}")[0][1:]

    @property
    def parent_node(self) -> Node | Nothing:
        return NOTHING

    @property
    def xml(self) -> str:
        return f'{self.node_name}="{escape(self._read(), {chr(34): "&quot;"})}"'

    def clone_node(self, deep: bool = False) -> Attribute:
        return Attribute.loose(self.owner, self.node_name, self._read())

    def _leave(self) -> None:
        (anchor, key), self.place = self.place, self.clone_node().place
        anchor.attrib.pop(key, None)
        changed(anchor)

    def _read(self) -> str:
        return str(self.place.anchor.get(self.place.part, ""))

    def _write(self, text: str) -> None:
        changed(self.place.anchor)
        try:
            self.place.anchor.set(self.place.part, text)
        except ValueError:
            raise xml_error(
                "The attribute's name or value holds a character that XML does not allow."
            ) from None


class NamedNodes(NodeList):
    """A node's attributes."""

    type_name = "IXMLDOMNamedNodeMap"
    refused = "GetQualifiedItem RemoveQualifiedItem"

    def __init__(
        self,
        found: Callable[[], Sequence[Any]],
        as_node: Callable[[Any], Node],
        add: Callable[[Attribute], object] | None = None,
    ) -> None:
        super().__init__(found, as_node)
        self._add = add

    def get_named_item(self, name: str) -> Node | Nothing:
        return next((node for node in self if node.node_name == name), NOTHING)

    def set_named_item(self, new_item: Attribute) -> Attribute:
        if self._add is None:
            raise xml_error("An instruction's attributes are read-only. Assign its text.")
        self._add(new_item)
        return new_item

    def remove_named_item(self, name: str) -> Node | Nothing:
        if isinstance(found := self.get_named_item(name), Node):
            found._leave()
        return found


def text_of(value: Variant) -> str:
    """Return a value as MSXML writes it, which for True is -1."""
    plain = to_plain(value)
    return str(-plain) if isinstance(plain, bool) else to_text(value)

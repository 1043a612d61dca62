"""Elements: their text, attributes and children."""

from __future__ import annotations

import base64
import copy
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, dropwhile, takewhile
from typing import Any

from airflow_provider_dts.errors import UnsupportedError
from airflow_provider_dts.scripting.com.msxml.answers import changed
from airflow_provider_dts.scripting.com.msxml.leaves import Attribute, NamedNodes, Text, text_of
from airflow_provider_dts.scripting.com.msxml.markup import (
    BLANKS,
    attribute_key,
    cdata_of,
    declarations,
    markup_of,
    put_text,
    without_children,
    written_name,
    xml_error,
)
from airflow_provider_dts.scripting.com.msxml.nodes import ITSELF, TAIL, TEXT, Node, NodeList, Place
from airflow_provider_dts.vbscript import NOTHING, Value, Variant
from airflow_provider_dts.vbscript.runtime.values import Nothing

_TYPES_NAMESPACE = "urn:schemas-microsoft-com:datatypes"
_BASE64, _HEX = "bin.base64", "bin.hex"
_BASE64_LINE = 72


class Element(Node):
    type_name = "IXMLDOMElement"
    kind = 1, "element"

    @classmethod
    def refusal(cls, name: str, texts: Sequence[str | None] = ()) -> str | None:
        if name.lower() == "datatype" and texts and texts[0] not in (None, _BASE64, _HEX, "string"):
            return f"The dataType {texts[0]!r} is not supported. Convert the element's text yourself."
        return super().refusal(name, texts)

    @property
    def node_name(self) -> str:
        return written_name(self.place.anchor)

    tag_name = node_name

    @property
    def namespace_uri(self) -> str:
        return str(self.place.anchor.tag.rpartition("}")[0][1:])

    @property
    def xml(self) -> str:
        return markup_of(self.place.anchor)

    @property
    def text(self) -> str:
        """Return all the text inside. It is trimmed, and the blanks between two tags count as one space."""
        element = self.place.anchor
        if next(iter(element), None) is None:
            text: str = element.text or ""
            trimmed = text.strip(BLANKS)
            return (
                text if trimmed == text or self.owner.keeps_blanks(element) else cdata_of(element) or trimmed
            )
        pieces = element.xpath(".//text()", smart_strings=False)
        if self.owner.keeps_blanks(element):
            return "".join(pieces)
        pieces = [piece if piece.strip(BLANKS) else " " for piece in pieces]
        pairs = zip(["", *pieces], pieces, strict=False)
        return "".join(piece for before, piece in pairs if not before == piece == " ").strip(BLANKS)

    @text.setter
    def text(self, text: str) -> None:
        element = self.place.anchor
        for place in [Place(element, TEXT), *(Place(child, TAIL) for child in element)]:
            Text.set_loose(place)
        put_text(element, text)
        if len(element):
            changed(element, moved=element)
            del element[:]
        element.listed = None

    @property
    def data_type(self) -> Value:
        return self.place.anchor.get(f"{{{_TYPES_NAMESPACE}}}dt") or self.get_attribute("dt:dt")

    @data_type.setter
    def data_type(self, name: str) -> None:
        self._refuse("dataType", name)
        self.set_attribute("xmlns:dt", _TYPES_NAMESPACE)
        self.set_attribute("dt:dt", name)

    @property
    def node_typed_value(self) -> Value:
        self._refuse("dataType", kind := self.data_type or "string")
        try:
            if kind == _BASE64:
                return base64.b64decode("".join(self.text.split()), validate=True)
            return bytes.fromhex(self.text) if kind == _HEX else self.text
        except ValueError:
            raise xml_error(f"The text of {self.node_name} is not {kind}.") from None

    @node_typed_value.setter
    def node_typed_value(self, value: Variant) -> None:
        if not isinstance(value, bytes):
            self.text = text_of(value)
        elif self.data_type == _HEX:
            self.text = value.hex()
        elif self.data_type == _BASE64:
            digits = base64.b64encode(value).decode()
            self.text = "\n".join(
                digits[at : at + _BASE64_LINE] for at in range(0, len(digits), _BASE64_LINE)
            )
        else:
            raise xml_error(f"Set the dataType of {self.node_name} to {_BASE64} or {_HEX} first.")

    @property
    def attributes(self) -> NamedNodes:
        element = self.place.anchor
        declared = [Attribute.loose(self.owner, *pair).place for pair in declarations(element).items()]
        return NamedNodes(
            lambda: [*declared, *(Place(element, key) for key in element.attrib)],
            self.owner.node_at,
            self.set_attribute_node,
        )

    def get_attribute(self, name: str) -> Value:
        element = self.place.anchor
        if name.startswith("xmlns") and name in declarations(element):
            return declarations(element)[name]
        return element.get(attribute_key(element, name)) if name else None

    def set_attribute(self, name: str, value: Variant) -> None:
        element, text = self.place.anchor, text_of(value)
        declared = declarations(element).get(name) if name.startswith("xmlns") else None
        if declared is None:
            Attribute(self.owner, Place(element, attribute_key(element, name)))._write(text)
        elif declared != text:
            raise UnsupportedError(f"Changing {name} is not supported. Make the element with createNode.")

    def remove_attribute(self, name: str) -> None:
        if name in declarations(self.place.anchor):
            raise UnsupportedError(f"Removing {name} is not supported. Make the element with createNode.")
        self.attributes.remove_named_item(name)

    def get_attribute_node(self, name: str) -> Node | Nothing:
        return self.attributes.get_named_item(name)

    def set_attribute_node(self, attribute: Attribute) -> Nothing:
        element, name = self.place.anchor, attribute.node_name
        if attribute.namespace_uri and attribute.prefix not in ("xml", *element.nsmap):
            self.set_attribute(f"xmlns:{attribute.prefix}", attribute.namespace_uri)
        self.set_attribute(name, attribute.node_value)
        if (key := attribute_key(element, name)) in element.attrib:
            attribute.place = Place(element, key)
        return NOTHING

    def remove_attribute_node(self, attribute: Attribute) -> Attribute:
        attribute._leave()
        return attribute

    def get_elements_by_tag_name(self, tag_name: str) -> NodeList:
        return self.owner.query(self, f".//{tag_name}", as_pattern=True)

    def clone_node(self, deep: bool = False) -> Element:
        element = self.place.anchor
        made = copy.copy(element) if deep else without_children(element)
        made.tail = None
        return Element(self.owner, Place(made))

    def normalize(self) -> None:
        """Do nothing, as texts that stand side by side are always one."""

    def places(self, after: Place | None = None, *, backwards: bool = False) -> Iterator[Place]:
        element = self.place.anchor
        if after is None or after.part == TEXT:
            children = element.iterchildren(reversed=backwards) if not (after and backwards) else ()
        else:
            children = chain([after.anchor], after.anchor.itersiblings(preceding=backwards))
        parts = (TAIL, ITSELF) if backwards else (ITSELF, TAIL)
        inner, first = (Place(child, part) for child in children for part in parts), [Place(element, TEXT)]
        places: Iterator[Place] = chain(inner, first) if backwards else chain(first, inner)
        if after:
            next(places := dropwhile(after.__ne__, places))
        shows_blanks = self.owner.keeps_blanks(element)
        return (
            each
            for each in places
            if each.part == ITSELF or _text_at(each).strip(BLANKS * (not shows_blanks))
        )

    def _listed(self) -> Sequence[Place]:
        element = self.place.anchor
        if element.listed is None:
            element.listed = list(self.places())
            self.owner.hold(element)
        listed: list[Place] = element.listed
        return listed

    def _insert(self, child: Node, before: Node | None) -> None:
        if child.node_type in (2, 9, 10):
            super()._insert(child, before)
        element = self.place.anchor
        if child == self or (child.node_type == 1 and child.place.anchor in element.iterancestors()):
            raise xml_error("A node cannot be put inside itself.")
        child._leave()
        child.owner = self.owner
        spot = before.place if before and before.place.part != ITSELF else self._spot_before(before)
        # It goes after the spot's text, unless that text is the node to go before.
        goes_first = before is not None and before.place == spot
        if isinstance(child, Text):
            new, old = child.node_value, _text_at(spot)
            as_cdata = child.node_type == 4 and not old.strip(BLANKS)
            _put_at(spot, new if as_cdata else new + old if goes_first else old + new, as_cdata=as_cdata)
            child.move_to(spot)
            self._relist(spot, _node_after(spot))
            return
        node = child.place.anchor
        node.tail = None
        element.insert(0, node) if spot.part == TEXT else spot.anchor.addnext(node)
        if before and goes_first:
            node.tail, before.place = _text_at(spot), Place(node, TAIL)
            Text.follow(spot, before.place)
            _put_at(spot, "")
        self._relist(spot, node.getnext(), moved=node)

    def _remove(self, child: Node) -> None:
        element, place = self.place.anchor, child.place
        if isinstance(child, Text):
            child.move_to(child.clone_node().place)
            Text.set_loose(place)
            _put_at(place, "")
            self._relist(place, _node_after(place))
            return
        spot, tail = self._spot_before(child), place.anchor.tail or ""
        element.remove(place.anchor)
        place.anchor.tail = None
        Text.follow(Place(place.anchor, TAIL), spot)
        if tail.strip(BLANKS) or self.owner.keeps_blanks(element) or _text_at(spot).strip(BLANKS):
            _put_at(spot, _text_at(spot) + tail)
        else:
            _put_at(spot, tail)  # Its line goes with it.
        self._relist(spot, _node_after(spot), moved=place.anchor)

    def _relist(self, spot: Place, until: Any, moved: Any = None) -> None:
        """Take note of a change among its children, from a text's place up to a node or else the end."""
        changed(element := self.place.anchor, moved)
        if (listed := element.listed) is None:
            return
        after = Place(spot.anchor) if spot.part == TAIL else None
        start = element.edited_at = _position(listed, after, element.edited_at) + 1 if after else 0
        end = len(listed) if until is None else listed.index(Place(until), start)
        listed[start:end] = takewhile(Place(until).__ne__, self.places(after))

    def _replace(self, child: Node, old: Node) -> None:
        # Beside a text, a new text would merge with the old one. So a mark keeps the place.
        mark = self.clone_node()
        self._insert(mark, old)
        self._remove(old)
        try:
            self._insert(child, mark)
        finally:
            self._remove(mark)

    def _spot_before(self, child: Node | None) -> Place:
        """Return the place of the text, if only an empty one, that comes before a child or at the end."""
        element = self.place.anchor
        last = child.place.anchor.getprevious() if child else next(element.iterchildren(reversed=True), None)
        return Place(element, TEXT) if last is None else Place(last, TAIL)


def _position(places: list[Place], place: Place, near: int) -> int:
    """Search outward from `near`, as a loop's changes are close to one another."""
    reach = 4
    while reach < len(places):
        with suppress(ValueError):
            return places.index(place, max(near - reach, 0), near + reach)
        reach *= 8
    return places.index(place)


def _node_after(spot: Place) -> Any:
    return spot.anchor.getnext() if spot.part == TAIL else next(iter(spot.anchor), None)


def _text_at(place: Place) -> str:
    return str((place.anchor.tail if place.part == TAIL else place.anchor.text) or "")


def _put_at(place: Place, text: str, *, as_cdata: bool = False) -> None:
    if text or as_cdata:
        put_text(place.anchor, text, as_tail=place.part == TAIL, as_cdata=as_cdata)
    else:
        setattr(place.anchor, "tail" if place.part == TAIL else "text", None)

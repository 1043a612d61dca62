"""The document as a node: the top of its tree, which makes the other nodes and answers their queries."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from lxml import etree

from airflow_provider_dts.errors import UnsupportedError
from airflow_provider_dts.scripting.com.msxml.answers import answer, changed, forget
from airflow_provider_dts.scripting.com.msxml.elements import Element
from airflow_provider_dts.scripting.com.msxml.leaves import (
    LOOSE,
    Attribute,
    Comment,
    DocumentType,
    Instruction,
    Text,
)
from airflow_provider_dts.scripting.com.msxml.markup import BLANKS, new_element, xml_error
from airflow_provider_dts.scripting.com.msxml.nodes import ITSELF, TAIL, TEXT, Node, NodeList, Place
from airflow_provider_dts.scripting.com.msxml.selection import as_xpath, last_tags, select
from airflow_provider_dts.vbscript import NOTHING
from airflow_provider_dts.vbscript.runtime.values import Nothing

_DECLARED_PREFIX = re.compile(r"""xmlns:([^\s=]+)\s*=\s*["']([^"']+)""")
_KEEPS_BLANKS = etree.XPath("ancestor-or-self::*[@xml:space][1]/@xml:space = 'preserve'")


class Tree(Node):
    hidden = (*Node.hidden, "node_at", "query", "keeps_blanks", "parent_of", "hold")
    kind = 9, "document"
    language = "XSLPattern"
    """That of its queries, until a script sets SelectionLanguage."""

    def __init__(self) -> None:
        super().__init__(self, Place(object()))
        self._top: list[Place] = []
        self._held: set[Any] = set()
        self._properties: dict[str, Any] = {"SelectionLanguage": self.language, "SelectionNamespaces": ""}
        self._keeps_all_blanks = self._has_space_attributes = False

    @property
    def owner_document(self) -> Any:
        return NOTHING

    @property
    def parent_node(self) -> Node | Nothing:
        return NOTHING

    @property
    def preserve_white_space(self) -> bool:
        return self._keeps_all_blanks

    @preserve_white_space.setter
    def preserve_white_space(self, keep: bool) -> None:
        self._keeps_all_blanks = keep
        while self._held:
            self._held.pop().listed = None

    @property
    def document_element(self) -> Element | Nothing:
        return next((node for node in self.child_nodes if isinstance(node, Element)), NOTHING)

    @document_element.setter
    def document_element(self, element: Element) -> None:
        old = self.document_element
        self.replace_child(element, old) if isinstance(old, Element) else self.append_child(element)

    @property
    def doctype(self) -> DocumentType | Nothing:
        return next((node for node in self.child_nodes if isinstance(node, DocumentType)), NOTHING)

    @property
    def text(self) -> str:
        root = self.document_element
        return root.text if isinstance(root, Element) else ""

    def get_elements_by_tag_name(self, tag_name: str) -> NodeList:
        return self.query(self, f"//{tag_name}", as_pattern=True)

    def create_element(self, tag_name: str) -> Element:
        return Element(self, Place(new_element(tag_name)))

    def create_attribute(self, name: str) -> Attribute:
        return Attribute.loose(self, name)

    def create_text_node(self, data: str) -> Text:
        return Text.loose(self, data)

    def create_cdata_section(self, data: str) -> Text:
        return Text.loose(self, data, as_cdata=True)

    def create_comment(self, data: str) -> Comment:
        try:
            return Comment(self, Place(etree.Comment(data.replace("\r\n", "\n"))))
        except ValueError as error:
            raise xml_error(f"{error}.") from None

    def create_processing_instruction(self, target: str, data: str) -> Instruction:
        try:
            made = etree.ProcessingInstruction(
                Instruction.DECLARATION if target == "xml" else target, data.strip()
            )
        except ValueError as error:
            raise xml_error(f"{error}.") from None
        return Instruction(self, Place(made))

    def create_node(self, type: int | str, name: str, namespace_uri: str) -> Node:
        match str(type).lower():
            case "1" | "element":
                return Element(self, Place(new_element(name, namespace_uri)))
            case "2" | "attribute":
                made = self.create_attribute(name)
                if namespace_uri and ":" in name and not name.startswith("xmlns:"):
                    made.place = Place(holder := new_element(name, namespace_uri), holder.tag)
                return made
            case "3" | "text":
                return self.create_text_node("")
            case "4" | "cdatasection":
                return self.create_cdata_section("")
            case "7" | "processinginstruction":
                return self.create_processing_instruction(name, "")
            case "8" | "comment":
                return self.create_comment("")
        raise UnsupportedError(f"createNode is not supported for the type {type!r}. Use a Python script.")

    def import_node(self, node: Node, deep: bool) -> Node:
        made: Node = node.vb_get("cloneNode", (deep,))
        made.owner = self
        return made

    def places(self, after: Place | None = None, *, backwards: bool = False) -> Iterator[Place]:
        places = self._top[:: -1 if backwards else 1]
        return iter(places[places.index(after) + 1 :] if after else places)

    def node_at(self, place: Place) -> Node:
        anchor, part = place
        if part != ITSELF:
            return Text.at(self, place) if part in (TEXT, TAIL) else Attribute(self, place)
        kinds = {etree.Comment: Comment, etree.ProcessingInstruction: Instruction, LOOSE: DocumentType}
        made: Node = kinds.get(anchor.tag, Element)(self, place)
        return made

    def parent_of(self, place: Place) -> Node | Nothing:
        parent = place.anchor if place.part == TEXT else place.anchor.getparent()
        if parent is None:
            return self if place in self._top else NOTHING
        return NOTHING if parent.tag == LOOSE else Element(self, Place(parent))

    def keeps_blanks(self, element: Any) -> bool:
        return self._keeps_all_blanks or (self._has_space_attributes and bool(_KEEPS_BLANKS(element)))

    def hold(self, element: Any) -> None:
        """Keep lxml's object alive, and with it the list of its children."""
        self._held.add(element)

    def query(self, start: Node, query: str, *, as_pattern: bool = False) -> NodeList:
        is_pattern = as_pattern or self._properties["SelectionLanguage"].lower() == "xslpattern"
        namespaces = tuple(_DECLARED_PREFIX.findall(self._properties["SelectionNamespaces"]))
        element, step = self._way_to(start)
        xpath = as_xpath(query) if is_pattern else query
        find = partial(select, element, step, xpath, namespaces, query)
        if Place(root := element.getroottree().getroot()) in self._top:
            tags = last_tags(query) if start.place.part == ITSELF else ()
            found = answer(root, (step, xpath, namespaces), element, tags, find)
        else:
            found = find()
        if "(" in query:  # Only text() and node() lead to texts. Those are made now, as they may move.
            found = [self._found_node(each) if isinstance(each, str) else each for each in found]
            found = [each for each in found if not self._is_hidden(each)]
        elif query.strip() == "/" or (start is self and query.strip() == "."):
            return NodeList(lambda: [self], lambda node: node)
        return NodeList(lambda: found, self._found_node)

    def _way_to(self, node: Node) -> tuple[Any, str]:
        """Return an element, and the step of XPath that leads from it to the node."""
        anchor, part = node.place
        if node is self:
            root = self.document_element
            return (
                (root.place.anchor, "/self::node()")
                if isinstance(root, Element)
                else (new_element(LOOSE), "*")
            )
        if isinstance(node, Attribute):
            return anchor, f"@*[name() = '{node.node_name}']"
        if isinstance(node, Element) or (isinstance(node, Text) and isinstance(anchor.tag, str)):
            return anchor, {ITSELF: ".", TEXT: "text()[1]", TAIL: "following-sibling::text()[1]"}[part]
        raise UnsupportedError("A query that starts at a comment or an instruction is not supported.")

    def _is_hidden(self, found: Any) -> bool:
        return isinstance(found, Text) and not found.text

    def _found_node(self, found: Any) -> Node:
        if isinstance(found, Node):
            return found
        if isinstance(found, tuple):
            return Attribute.loose(self, f"xmlns:{found[0]}" if found[0] else "xmlns", found[1])
        if not isinstance(found, str):
            return self.node_at(Place(found))
        text: Any = found
        return self.node_at(Place(text.getparent(), text.attrname or (TAIL if text.is_tail else TEXT)))

    def _insert(self, child: Node, before: Node | None) -> None:
        if isinstance(child, Text) and not child.node_value.strip(BLANKS):
            return  # Each node at the top has a line of its own already.
        if isinstance(child, Text | Attribute | Tree):
            super()._insert(child, before)
        if isinstance(child, Element) and self.document_element not in (NOTHING, child):
            raise xml_error("Only one top level element is allowed in an XML document.")
        child._leave()
        old = child.place.anchor
        if isinstance(child, Element) and old.getroottree().getroot() is not old:
            # For `/` in a query, the root must be that of lxml's document too.
            child.place = child.clone_node().place
            child.place.anchor.text = old.text
            child.place.anchor.extend(list(old))
            old.listed = None
            changed(old, moved=child.place.anchor)
        child.owner = self
        self._top.insert(self._top.index(before.place) if before else len(self._top), child.place)

    def _remove(self, child: Node) -> None:
        self._top.remove(child.place)
        forget(node := child.place.anchor)
        if isinstance(child, Comment | Instruction):  # Or a query would still find it beside the root.
            (holder := new_element(LOOSE)).append(node)
            holder.remove(node)

    def _replace(self, child: Node, old: Node) -> None:
        following = old.next_sibling
        self._remove(old)
        self._insert(child, following if isinstance(following, Node) and following != child else None)

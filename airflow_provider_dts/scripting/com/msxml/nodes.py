"""What every node of a document can do: move about the tree, select, and change its children.

lxml has no text nodes: a text is the `text` of its parent, or the `tail` of the node before it. So a node is
known by its `Place`, and several objects may stand for one node.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, ClassVar, NamedTuple, Protocol

from airflow_provider_dts.scripting.com.base import StandIn
from airflow_provider_dts.scripting.com.msxml.markup import xml_error
from airflow_provider_dts.vbscript import NOTHING, Value
from airflow_provider_dts.vbscript.runtime.values import Nothing

ITSELF, TEXT, TAIL = "", "#text", "#tail"


class Place(NamedTuple):
    anchor: Any
    """An element, comment or instruction of lxml."""
    part: str = ITSELF
    """`ITSELF`, `TEXT`, `TAIL`, or the key of an attribute."""


class NodeOwner(Protocol):
    """What nodes need of their document."""

    def node_at(self, place: Place) -> Node: ...

    def query(self, start: Node, query: str, *, as_pattern: bool = False) -> NodeList: ...

    def keeps_blanks(self, element: Any) -> bool: ...

    def parent_of(self, place: Place) -> Node | Nothing: ...

    def hold(self, element: Any) -> None: ...


class Node(StandIn):
    hidden: ClassVar[tuple[str, ...]] = ("places",)
    refused = "Definition TransformNode TransformNodeToObject DataType NodeTypedValue"
    ignored = {"parsed": True, "specified": True}
    stays_in_process = True
    kind: ClassVar[tuple[int, str]]
    """Its type, as a number and as a word."""

    def __init__(self, owner: NodeOwner, place: Place) -> None:
        self.owner = owner
        self.place = place

    @property
    def node_type(self) -> int:
        return self.kind[0]

    @property
    def node_type_string(self) -> str:
        return self.kind[1]

    @property
    def node_name(self) -> str:
        return f"#{self.kind[1]}"

    @property
    def base_name(self) -> str:
        return "" if self.node_name.startswith("#") else self.node_name.rpartition(":")[2]

    @property
    def prefix(self) -> str:
        return self.node_name.rpartition(":")[0]

    @property
    def namespace_uri(self) -> str:
        return ""

    @property
    def node_value(self) -> Value:
        return None

    @property
    def attributes(self) -> Any:
        return NOTHING

    @property
    def owner_document(self) -> Any:
        return self.owner

    @property
    def parent_node(self) -> Node | Nothing:
        return self.owner.parent_of(self.place)

    @property
    def child_nodes(self) -> NodeList:
        return NodeList(self._listed, self.owner.node_at)

    @property
    def first_child(self) -> Node | Nothing:
        return self._first(self.places())

    @property
    def last_child(self) -> Node | Nothing:
        return self._first(self.places(backwards=True))

    @property
    def next_sibling(self) -> Node | Nothing:
        parent = self.parent_node
        return self._first(parent.places(self.place)) if isinstance(parent, Node) else NOTHING

    @property
    def previous_sibling(self) -> Node | Nothing:
        parent = self.parent_node
        return self._first(parent.places(self.place, backwards=True)) if isinstance(parent, Node) else NOTHING

    def has_child_nodes(self) -> bool:
        return self.first_child is not NOTHING

    def select_nodes(self, query_string: str) -> NodeList:
        return self.owner.query(self, query_string)

    def select_single_node(self, query_string: str) -> Node | Nothing:
        return self.owner.query(self, query_string).item(0)

    def append_child(self, new_child: Node) -> Node:
        return self.insert_before(new_child)

    def insert_before(self, new_child: Node, ref_child: Node | None = None) -> Node:
        if ref_child is not None:
            self._require_child(ref_child)
        if new_child != ref_child and (ref_child is None or new_child.next_sibling != ref_child):
            self._insert(new_child, ref_child)
        return new_child

    def remove_child(self, child_node: Node) -> Node:
        self._require_child(child_node)
        self._remove(child_node)
        return child_node

    def replace_child(self, new_child: Node, old_child: Node) -> Node:
        self._require_child(old_child)
        if new_child != old_child:
            self._replace(new_child, old_child)
        return old_child

    def places(self, after: Place | None = None, *, backwards: bool = False) -> Iterator[Place]:
        """Yield the places of its children, from one end or from beside one of them."""
        return iter(())

    def _listed(self) -> Sequence[Place]:
        return list(self.places())

    def _insert(self, child: Node, before: Node | None) -> None:
        raise xml_error(f"A node of the type {self.kind[1]} cannot hold one of the type {child.kind[1]}.")

    def _remove(self, child: Node) -> None:
        raise NotImplementedError

    def _replace(self, child: Node, old: Node) -> None:
        raise NotImplementedError

    def _leave(self) -> None:
        if isinstance(parent := self.parent_node, Node):
            parent._remove(self)

    def _first(self, places: Iterator[Place]) -> Node | Nothing:
        return next(map(self.owner.node_at, islice(places, 1)), NOTHING)

    def _require_child(self, node: Node) -> None:
        if node.parent_node != self:
            raise xml_error("The node is not a child of this node.")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and other.place == self.place

    def __hash__(self) -> int:
        return hash(self.place)


class NodeList(StandIn):
    default_member = "item"
    type_name = "IXMLDOMNodeList"
    stays_in_process = True
    refused = "Clone Context Expr GetProperty Matches SetProperty"

    def __init__(self, found: Callable[[], Sequence[Any]], as_node: Callable[[Any], Node]) -> None:
        self._found = found
        self._as_node = as_node
        self._next = 0

    def item(self, index: int) -> Node | Nothing:
        found = self._found()
        return self._as_node(found[index]) if 0 <= index < len(found) else NOTHING

    def get_dynamic(self, name: str, args: tuple[Any, ...]) -> object:
        """Give JScript's `nodes[0]`."""
        return self.item(int(name)) if name.isdecimal() and not args else super().get_dynamic(name, args)

    @property
    def length(self) -> int:
        return len(self._found())

    def peek_node(self) -> Node | Nothing:
        return self.item(self._next)

    def next_node(self) -> Node | Nothing:
        self._next += 1
        return self.item(self._next - 1)

    def reset(self) -> None:
        self._next = 0

    def remove_all(self) -> None:
        for node in self:
            node._leave()

    def __iter__(self) -> Iterator[Node]:
        # All are made first, as the loop may move them.
        return iter([*map(self._as_node, self._found())])

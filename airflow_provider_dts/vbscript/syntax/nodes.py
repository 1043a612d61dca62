"""The syntax tree. Names keep their spelling; ``key`` is the lower-case form. Only `prepare` changes one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any, TypeAlias


class Dialect(Enum):
    VBSCRIPT = "vbscript"
    VB6 = "vb6"


@dataclass(slots=True)
class Node:
    line: int


@dataclass(slots=True)
class NamedNode(Node):
    name: str

    @property
    def key(self) -> str:
        return self.name.lower()


Block: TypeAlias = list[Node]


@dataclass(slots=True)
class Literal(Node):
    """``value`` is a script value, so Empty, Null and Nothing are literals too."""

    value: Any


@dataclass(slots=True)
class Name(NamedNode):
    pass


@dataclass(slots=True)
class Me(Node):
    pass


@dataclass(slots=True)
class Member(NamedNode):
    """``target.name``; inside With, ``target`` is None."""

    target: Node | None


@dataclass(slots=True)
class Call(Node):
    """``target(args)``: a call, an array's element or a default member. One left out is Literal(MISSING)."""

    target: Node
    args: list[Node]


@dataclass(slots=True)
class Shortcut(Node):
    """A Python function of script values. A host puts it in place of an expression or a statement."""

    function: Any
    args: list[Node]
    appends: bool = False
    """It stands for an `is_append` statement, and its one argument may come as a `Growing`."""


@dataclass(slots=True)
class NamedArgument(NamedNode):
    value: Node


@dataclass(slots=True)
class Parenthesized(Node):
    inner: Node


@dataclass(slots=True)
class Unary(Node):
    operator: str
    operand: Node


@dataclass(slots=True)
class Binary(Node):
    """``operator`` is a symbol or a lower-case word."""

    operator: str
    left: Node
    right: Node


@dataclass(slots=True)
class Concat(Node):
    """A whole chain of ``&``."""

    parts: list[Node]


@dataclass(slots=True)
class New(NamedNode):
    pass


@dataclass(slots=True)
class TypeOf(NamedNode):
    operand: Node


@dataclass(slots=True)
class Assign(Node):
    target: Node
    value: Node
    is_set: bool = False


@dataclass(slots=True)
class CallStatement(Node):
    call: Call


@dataclass(slots=True)
class Bound(Node):
    lower: Node | None
    upper: Node


@dataclass(slots=True)
class Dim(NamedNode):
    """One declared variable. ``bounds`` is None unless it is an array."""

    bounds: list[Bound] | None = None
    type_name: str = ""
    is_new: bool = False
    is_public: bool = True
    is_static: bool = False


@dataclass(slots=True)
class ReDim(Node):
    target: Node
    bounds: list[Bound]
    type_name: str
    preserve: bool


@dataclass(slots=True)
class Const(NamedNode):
    value: Node
    type_name: str = ""


@dataclass(slots=True)
class Erase(Node):
    target: Node


@dataclass(slots=True)
class Branch(Node):
    test: Node
    body: Block


@dataclass(slots=True)
class If(Node):
    branches: list[Branch]
    otherwise: Block


@dataclass(slots=True)
class CaseTest(Node):
    """``Case value``, and Visual Basic's ``Case Is < value`` and ``Case value To upper``."""

    operator: str
    value: Node
    upper: Node | None = None


@dataclass(slots=True)
class Case(Node):
    tests: list[CaseTest]
    body: Block


@dataclass(slots=True)
class Select(Node):
    subject: Node
    cases: list[Case]
    otherwise: Block


@dataclass(slots=True)
class For(Node):
    counter: Name
    first: Node
    last: Node
    step: Node | None
    body: Block


@dataclass(slots=True)
class ForEach(Node):
    item: Name
    collection: Node
    body: Block


@dataclass(slots=True)
class Loop(Node):
    """``keyword`` is "do" or "while"."""

    keyword: str
    test: Node | None
    until: bool
    tests_last: bool
    body: Block


@dataclass(slots=True)
class Exit(Node):
    keyword: str


@dataclass(slots=True)
class With(Node):
    subject: Node
    body: Block


@dataclass(slots=True)
class OnError(Node):
    """``target`` is "next" for Resume Next, "0", "-1" or a lower-case label."""

    target: str


@dataclass(slots=True)
class Label(NamedNode):
    pass


@dataclass(slots=True)
class GoTo(Node):
    target: str


@dataclass(slots=True)
class Resume(Node):
    """``target`` is "", "next" or a lower-case label."""

    target: str


@dataclass(slots=True)
class End(Node):
    pass


@dataclass(slots=True)
class Unsupported(Node):
    """Visual Basic that is refused if it is reached, such as ``Open ... For Input``."""

    what: str


@dataclass(slots=True)
class Parameter(NamedNode):
    by_value: bool = False
    type_name: str = ""
    is_optional: bool = False
    default: Node | None = None
    takes_rest: bool = False


@dataclass(slots=True)
class Procedure(NamedNode):
    """``kind`` is "sub", "function", or a property's "get", "let" or "set"."""

    kind: str
    parameters: list[Parameter]
    body: Block
    type_name: str = ""
    is_public: bool = True
    is_default: bool = False


@dataclass(slots=True)
class Class(NamedNode):
    """A class, or a Visual Basic ``Type``."""

    fields: list[Dim]
    procedures: list[Procedure]
    is_record: bool = False


@dataclass(slots=True)
class Declare(NamedNode):
    library: str


@dataclass(slots=True)
class Module(Node):
    dialect: Dialect
    is_explicit: bool
    body: Block
    procedures: list[Procedure]
    classes: list[Class]
    declares: list[Declare]
    enums: list[str]


def walk(roots: Node | Iterable[Node]) -> Iterator[Node]:
    """Yield every node at or under the roots, parents first, in the order of the text."""
    pending: list[Any] = [roots] if isinstance(roots, Node) else list(roots)[::-1]
    while pending:
        node = pending.pop()
        yield node
        for field in _CHILDREN[type(node)]:
            child = getattr(node, field)
            if type(child) is list:
                pending.extend(reversed(child))
            elif child is not None:
                pending.append(child)


def is_append(node: Node) -> bool:
    """Say whether a statement looks like `x = x & ...` or `x = x + ...`, where `x` may be text."""
    if type(node) is not Assign or node.is_set:
        return False
    first = node.value.parts[0] if type(node.value) is Concat else node.value
    while type(first) is Binary and first.operator == "+":
        if type(first.right) is Literal and type(first.right.value) is not str:
            return False
        first = first.left
    return first is not node.value and _names_in(first) == _names_in(node.target)


def _names_in(node: Node) -> list[str]:
    """Return the names in an expression, but for members that a script may as well leave out."""
    keys = (each.key for each in walk(node) if isinstance(each, NamedNode))
    return [key for key in keys if key not in ("item", "value")]


_CHILDREN = {
    kind: [
        name
        for name, field in reversed(kind.__dataclass_fields__.items())
        if field.type not in ("int", "str", "bool", "Any", "Dialect", "list[str]")
    ]
    for kind in list(globals().values())
    if isinstance(kind, type) and issubclass(kind, Node)
}

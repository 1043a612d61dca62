"""Expressions, for the rows that reach them. A row that gets no value here is in doubt."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial, reduce

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_dts.pump.set_lookup import SetLookup
from airflow_provider_dts.scripting.objects.constants import CONSTANTS
from airflow_provider_dts.scripting.transform.columnar import dates, logic, numbers, texts
from airflow_provider_dts.scripting.transform.columnar.batch_columns import BatchColumns, look_up
from airflow_provider_dts.scripting.transform.columnar.names import CLOCKS, PURE_FUNCTIONS
from airflow_provider_dts.scripting.transform.columnar.operations import Kernel, apply
from airflow_provider_dts.scripting.transform.columnar.values import (
    Constant,
    LookupRow,
    NotCompiledError,
    Segment,
    Segments,
    Typed,
    in_arrow_types,
    merged,
    restricted,
)
from airflow_provider_dts.scripting.transform.row_objects import PumpCollection
from airflow_provider_dts.vbscript import Variant, nodes
from airflow_provider_dts.vbscript.compiler.expressions import mixed_rule
from airflow_provider_dts.vbscript.compiler.scopes import ModuleScope, Scope, Storage, Variable
from airflow_provider_dts.vbscript.library import Builtin
from airflow_provider_dts.vbscript.library.text import text_or_null
from airflow_provider_dts.vbscript.runtime import calls, coercion, operators
from airflow_provider_dts.vbscript.runtime.comparison import COMPARISONS, Mixed
from airflow_provider_dts.vbscript.runtime.region import REGION, Region
from airflow_provider_dts.vbscript.runtime.values import EMPTY, MISSING, SCALARS

_FUNCTIONS = texts.KERNELS | numbers.KERNELS | dates.KERNELS | logic.KERNELS
_OPERATORS = numbers.OPERATORS | logic.OPERATORS
_OF_THE_SHAPE = {"isarray", "isempty", "isnull", "lbound", "ubound", "vartype"}
_HOST_CONSTANTS = {name.lower(): value for name, value in CONSTANTS.items()}


@dataclass(frozen=True)
class ColumnarScript:
    """A transformation script, with all that stays the same from batch to batch."""

    module: ModuleScope
    main: nodes.Procedure
    scratch: set[str]
    starts_without_error: bool
    collections: Mapping[str, PumpCollection]
    in_sets: Callable[[str], SetLookup | None]
    read_global: Callable[[str], Variant]
    """MISSING where only the script may read it."""
    region: Region
    surveyed: Container[int]
    """The ids of the nodes that stand for a source column which has proved to be in US English."""
    counters: Mapping[str, tuple[calls.ItemRef, int]]
    """The variables that seem to count rows, each with its step."""


@dataclass
class Cell:
    parts: Segments


@dataclass
class Frame:
    scope: Scope
    cells: dict[str, Cell] = field(default_factory=dict)


class Expressions(ABC):
    def __init__(self, script: ColumnarScript, columns: BatchColumns, count: int) -> None:
        self.script, self.columns = script, columns
        self.here = self.everywhere = pa.repeat(True, count)
        self.nowhere = pc.invert(self.everywhere)
        self.frame = self._top = Frame(script.module.top)

    @abstractmethod
    def call(self, procedure: nodes.Procedure, arguments: Sequence[nodes.Node]) -> Segments: ...

    def value(self, node: nodes.Node) -> Segments:
        match node:
            case nodes.Literal(value=value) if type(value) in SCALARS and value is not MISSING:
                return self.same(value)
            case nodes.Parenthesized():
                return self.value(node.inner)
            case nodes.Name(key="err") | nodes.Member(key="number", target=nodes.Name(key="err")):
                if self.script.starts_without_error:
                    return self.same(0)
            case nodes.Name():
                return self._named(node, self.frame.scope.resolve(node.key), [])
            case nodes.Concat():
                parts = [self.apply(text_or_null, [self.value(each)], texts.as_text) for each in node.parts]
                return self.apply(operators.concat, parts, texts.join)
            case nodes.Unary(operator="not"):
                return self.apply(operators.not_, [self.value(node.operand)], logic.not_)
            case nodes.Unary(operator="-"):
                return self.apply(operators.negate, [self.value(node.operand)], numbers.negate)
            case nodes.Binary(operator=operator) if operator in COMPARISONS:
                mixed = mixed_rule(node.left, node.right, vb6=False)
                return self.compare(operator, self.value(node.left), self.value(node.right), mixed)
            case nodes.Binary(operator=operator) if operator in operators.BINARY:
                operands = [self.value(node.left), self.value(node.right)]
                return self.apply(operators.BINARY[operator], operands, _OPERATORS.get(operator))
            case nodes.Call(target=nodes.Member(key="execute", target=nodes.Node() as owner)):
                return self._look_up(owner, node.args)
            case nodes.Member(key="count", target=nodes.Name() as name) if self._is_host(name):
                return self.same(self._collection(name).count)
            case nodes.Member(key="value") | nodes.Call() if item := self.item(node):
                return self._read(*item)
            case nodes.Call(target=nodes.Name() as name):
                callee = self.frame.scope.resolve_callee(name.key)
                if node.args or not isinstance(callee, Variable):
                    return self._named(name, callee, node.args)
            case nodes.Call(target=nodes.Call() as array):
                return self._element(self.value(array), node.args)
        raise NotCompiledError

    def same(self, value: Variant) -> Segments:
        return [Segment(self.everywhere, Constant(value))]

    def apply(
        self, function: Callable[..., Variant], values: Sequence[Segments], kernel: Kernel | None = None
    ) -> Segments:
        return apply(function, values, self.here, [kernel] if kernel else [])

    def compare(self, operator: str, left: Segments, right: Segments, mixed: Mixed) -> Segments:
        relation = COMPARISONS[operator]
        return self.apply(
            lambda a, b: relation(a, b, mixed), [left, right], partial(logic.compare, operator, mixed)
        )

    def outcomes(self, test: Segments) -> tuple[pa.Array, pa.Array]:
        """Return the rows for which it holds, and those for which it does not."""
        truths, holds = self.apply(coercion.is_true, [test], logic.is_true), self.nowhere
        for where, data in in_arrow_types(truths):
            if isinstance(data, Typed):
                holds = pc.or_(holds, pc.and_kleene(where, data.values))
            elif isinstance(data, Constant) and data.value:
                holds = pc.or_(holds, where)
        return holds, pc.and_not(self.covered(truths), holds)

    def covered(self, parts: Segments) -> pa.Array:
        return pc.and_(self.here, reduce(pc.or_, (part.where for part in parts), self.nowhere))

    def cell(self, key: str) -> Cell:
        """Return the cell of a variable that starts afresh in each row, or counts the rows."""
        scope, found = self.frame.scope, self.frame.scope.resolve(key)
        if not isinstance(found, Variable) or found.is_constant:
            raise NotCompiledError
        if found.storage is Storage.GLOBAL and (key in self.script.scratch or key in self.script.counters):
            return self._top.cells.setdefault(key, Cell([]))
        if key not in self.frame.cells:
            is_array = isinstance(dim := _declaration(scope, key), nodes.Dim) and dim.bounds is not None
            if (
                found.storage is not Storage.LOCAL
                or is_array
                or key in _HOST_CONSTANTS
                or key.startswith("dts")
            ):
                raise NotCompiledError
            self.frame.cells[key] = Cell(self.same(EMPTY))
        return self.frame.cells[key]

    def item(self, node: nodes.Node) -> tuple[nodes.Name, Variant] | None:
        """Return the collection and the key in `DTSSource(key)`, `DTSSource.Item(key).Value` and the like."""
        if isinstance(node, nodes.Member) and node.key == "value" and node.target:
            node = node.target
        match node:
            case nodes.Call(
                target=(nodes.Name() as name) | nodes.Member(key="item", target=nodes.Name() as name),
                args=[key],
            ) if self._is_host(name):
                value = self.value(key)
                match self.apply(lambda each: each, [value]):
                    case [Segment(where, Constant(value=same))] if where.true_count == self.here.true_count:
                        return name, same
                raise NotCompiledError
        return None

    def member(self, name: nodes.Name, key: Variant) -> Variant:
        return self._collection(name).vb_get("", (key,))

    def _is_host(self, name: nodes.Name) -> bool:
        found = self.frame.scope.resolve(name.key)
        return name.key.startswith("dts") and isinstance(found, Variable) and found.storage is Storage.OUTSIDE

    def _collection(self, name: nodes.Name) -> PumpCollection:
        if name.key not in self.script.collections:
            raise NotCompiledError
        return self.script.collections[name.key]

    def _read(self, name: nodes.Name, key: Variant) -> Segments:
        if name.key in ("dtssource", "dtsdestination"):
            return self.columns.read(self.member(name, key), self.here)
        if name.key != "dtsglobalvariables" or type(key) is not str:
            raise NotCompiledError
        return self.value(nodes.Literal(name.line, self.script.read_global(key)))

    def _look_up(self, owner: nodes.Node, arguments: Sequence[nodes.Node]) -> Segments:
        if not (item := self.item(owner)) or item[0].key != "dtslookups" or isinstance(owner, nodes.Member):
            raise NotCompiledError
        if not (in_sets := self.script.in_sets((lookup := self.member(*item)).name)):
            raise NotCompiledError
        return look_up(lookup, in_sets, [self.value(each) for each in arguments], self.here)

    def _named(
        self, name: nodes.Name, found: Variable | nodes.Procedure | Builtin, arguments: Sequence[nodes.Node]
    ) -> Segments:
        if isinstance(found, nodes.Procedure):
            with self.columns.keeping_what_was_read():
                return self.call(found, arguments)
        if isinstance(found, Builtin):
            return self._builtin(name.key, found, arguments)
        if found.is_constant:
            scope = self.frame.scope
            constant = _declaration(scope if name.key in scope.locals else self._top.scope, name.key)
            if not isinstance(constant, nodes.Const) or any(
                isinstance(each, nodes.Name) for each in nodes.walk(constant.value)
            ):
                raise NotCompiledError
            value = self.value(constant.value)
        elif found.storage is Storage.OUTSIDE and name.key in _HOST_CONSTANTS and name.key.startswith("dts"):
            value = self.same(_HOST_CONSTANTS[name.key])
        else:
            value = self.cell(name.key).parts
        return self._element(value, arguments) if arguments else value

    def _builtin(self, key: str, found: Builtin, arguments: Sequence[nodes.Node]) -> Segments:
        if not (routine := found.routine):
            if arguments:
                raise NotCompiledError
            return self.same(found.constant)
        is_listing = key == "array" and all(isinstance(each, nodes.Literal) for each in arguments)
        if not is_listing and (
            key not in PURE_FUNCTIONS | CLOCKS or not routine.required <= len(arguments) <= routine.count
        ):
            raise NotCompiledError
        values = [self.value(each) for each in arguments]
        if key in _OF_THE_SHAPE:
            values[0] = [
                Segment(where, data.likeness if isinstance(data, LookupRow) else data)
                for where, data in values[0]
            ]
        with self.reading_dates(arguments, values):
            return self.apply(routine.function, values, _FUNCTIONS.get(key))

    @contextmanager
    def reading_dates(self, operands: Sequence[nodes.Node], values: Sequence[Segments]) -> Iterator[None]:
        """Let a conversion read dates month first, if that is proved of all the text that it is given."""
        region, is_proven = REGION.get(), all(map(self._has_month_first, operands, values))
        region.is_proven = lambda _: is_proven
        try:
            yield
        finally:
            region.is_proven = lambda _: False

    def _has_month_first(self, node: nodes.Node, value: Segments) -> bool:
        match node:
            case nodes.Call(target=nodes.Name(key="formatdatetime" as key)):
                return isinstance(self.frame.scope.resolve(key), Builtin)
        return (
            id(node) in self.script.surveyed
            or isinstance(node, nodes.Literal)
            or all(
                (isinstance(data, Typed) and data.subtype not in (str, object))
                or (isinstance(data, Constant) and type(data.value) is not str)
                for _, data in value
            )
        )

    def _element(self, array: Segments, arguments: Sequence[nodes.Node]) -> Segments:
        indexes, results, others = [self.value(each) for each in arguments], list[Segment](), []
        for where, data in restricted(array, self.here):
            match data, indexes:
                case LookupRow(), [[Segment(rows, Constant(value=int(index)))]] if (
                    0 <= index < data.rows.num_columns
                ):
                    results += data.column(int(index), pc.and_(where, rows))
                case _:
                    others.append(Segment(where, data))
        results += self.apply(
            lambda target, *args: calls.apply(target, args), [others, *indexes], texts.element
        )
        return merged(results)


def _declaration(scope: Scope, key: str) -> nodes.Node | None:
    return next((each for each in scope.usage.declarations if each.key == key), None)

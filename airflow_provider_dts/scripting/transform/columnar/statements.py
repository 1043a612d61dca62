"""Statements, for the rows that reach them.

Each returns the rows that go on to the next. A row that meets an error, or anything that could reach beyond
its own row, goes no further, and so is in doubt. The script itself then takes it from the start.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import copy

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.pump.stages.row_step import MAX_DOUBTS, ColumnRun, ScriptColumns
from airflow_provider_dts.scripting.transform.columnar.batch_columns import BatchColumns
from airflow_provider_dts.scripting.transform.columnar.counters import RowCounter
from airflow_provider_dts.scripting.transform.columnar.expressions import (
    Cell,
    ColumnarScript,
    Expressions,
    Frame,
)
from airflow_provider_dts.scripting.transform.columnar.values import (
    LONG,
    Constant,
    NotCompiledError,
    Segments,
    Typed,
    in_arrow_types,
    merged,
    restricted,
)
from airflow_provider_dts.vbscript import EMPTY, ScriptError, nodes
from airflow_provider_dts.vbscript.compiler.expressions import case_rule
from airflow_provider_dts.vbscript.compiler.scopes import Storage, Variable
from airflow_provider_dts.vbscript.runtime import coercion, operators
from airflow_provider_dts.vbscript.runtime.limits import ACTIVE, Limits, Meter
from airflow_provider_dts.vbscript.runtime.region import REGION
from airflow_provider_dts.vbscript.runtime.values import INTEGERS, WHOLE

MAX_STATEMENTS = 10_000
"""Run for one batch. A loop that goes on for longer is left to the script, which can be stopped."""
_MAX_DEPTH = 16


class _GivenUpError(Exception):
    pass


def run_on_columns(script: ColumnarScript, columns: ScriptColumns, batch: pa.RecordBatch) -> ColumnRun | None:
    """Run the script on a batch, or return None if it had better take each row itself."""
    # No one row is current here, so nothing that a row holds or formats can vouch for a date.
    region = copy(script.region)
    region.just_formatted, region.is_proven = None, lambda _: False
    token, outer_region = ACTIVE.set(Meter(Limits())), REGION.set(region)
    try:
        return _Run(script, BatchColumns(batch, columns), batch.num_rows).result()
    except (
        _GivenUpError,
        NotCompiledError,
        pa.ArrowException,
        UnicodeError,
        OverflowError,
        RecursionError,
        DtsError,
    ):
        return None
    finally:
        ACTIVE.reset(token)
        REGION.reset(outer_region)


class _Run(Expressions):
    def __init__(self, script: ColumnarScript, columns: BatchColumns, count: int) -> None:
        super().__init__(script, columns, count)
        self._exits: dict[str, pa.Array] = {}
        self._lost = self.nowhere
        self._statements = self._depth = 0

    def result(self) -> ColumnRun:
        counters = {key: RowCounter(*each, len(self.here)) for key, each in self.script.counters.items()}
        for key, counter in counters.items():
            self.cell(key).parts = counter.before_rows()
        returned = self.apply(_status, [self.call(self.script.main, [])])
        statuses = pa.nulls(len(self.here), LONG)
        for where, data in in_arrow_types(returned):
            if isinstance(data, Constant | Typed):
                values = data.values if isinstance(data, Typed) else pa.scalar(data.value, LONG)
                statuses = pc.if_else(where, values, statuses)
        assigned, sure = self.columns.converted(pc.and_not(self.covered(returned), self._lost))
        for key, counter in counters.items():
            sure = pc.and_(sure, counter.rows_as_foreseen(self.cell(key).parts))
        return ColumnRun(assigned, statuses, pc.invert(sure), list(counters.values()))

    def call(self, procedure: nodes.Procedure, arguments: Sequence[nodes.Node]) -> Segments:
        if len(arguments) != len(procedure.parameters) or self._depth == _MAX_DEPTH:
            raise NotCompiledError
        frame = Frame(self.script.module.scopes[id(procedure)])
        for parameter, argument in zip(procedure.parameters, arguments, strict=True):
            by_reference = frame.scope.locals[parameter.key].storage is Storage.REFERENCE
            frame.cells[parameter.key] = self._passed(argument, by_reference)
        outer = self.frame, self._exits, self.here, self._depth
        self.frame, self._exits, self._depth = frame, {}, self._depth + 1
        try:
            ended = self._leaving(procedure.kind, lambda: self._block(procedure.body, self.here))
            return restricted(
                self.cell(procedure.key).parts if frame.scope.result else self.same(EMPTY), ended
            )
        finally:
            self.frame, self._exits, self.here, self._depth = outer

    def _passed(self, argument: nodes.Node, by_reference: bool) -> Cell:
        # A column would be passed as an object, whose value could change, or an element as a variable.
        if any(
            isinstance(each, nodes.Name) and each.key == "dtsdestination" for each in nodes.walk(argument)
        ):
            raise NotCompiledError
        named = argument.target if isinstance(argument, nodes.Call) else argument
        if by_reference and isinstance(named, nodes.Name) and not named.key.startswith("dts"):
            found = self.frame.scope.resolve(named.key)
            if isinstance(found, Variable) and not found.is_constant:
                if named is not argument:
                    raise NotCompiledError
                return self.cell(named.key)
        return Cell(self._evaluated(argument))

    def _evaluated(self, node: nodes.Node) -> Segments:
        """Return a value that may never be used, though its error counts."""
        parts = self.value(node)
        self._lose(pc.and_not(self.here, self.covered(parts)))
        return parts

    def _lose(self, rows: pa.Array) -> None:
        if rows.true_count:
            self._lost = pc.or_(self._lost, rows)
            if self._lost.true_count > MAX_DOUBTS:
                raise _GivenUpError

    def _leaving(self, keyword: str, run: Callable[[], pa.Array]) -> pa.Array:
        """Return the rows that come to the end, or that leave by `Exit keyword`."""
        outer = self._exits.pop(keyword, self.nowhere)
        rows = pc.or_(run(), self._exits.get(keyword, self.nowhere))
        self._exits[keyword] = outer
        return rows

    def _block(self, body: nodes.Block, rows: pa.Array) -> pa.Array:
        for statement in body:
            if not rows.true_count:
                break
            self._spend()
            self.here = rows
            try:
                rows = self._statement(statement)
            except (NotCompiledError, ScriptError):
                self._lose(rows)
                rows = self.nowhere
        return rows

    def _spend(self) -> None:
        self._statements += 1
        if self._statements > MAX_STATEMENTS:
            raise _GivenUpError

    def _statement(self, statement: nodes.Node) -> pa.Array:
        match statement:
            case nodes.Dim() | nodes.Const():
                return self.here
            case (
                nodes.OnError()
                | nodes.CallStatement(
                    call=nodes.Call(target=nodes.Member(key="clear", target=nodes.Name(key="err")), args=[])
                )
            ) if self.script.starts_without_error:
                return self.here
            case nodes.Exit(keyword=keyword):
                self._exits[keyword] = pc.or_(self._exits.get(keyword, self.nowhere), self.here)
                return self.nowhere
            case nodes.Assign(target=nodes.Name(key=key), is_set=False):
                return self._store(key, self.value(statement.value))
            case nodes.Assign(is_set=False) if (item := self.item(statement.target)) and item[
                0
            ].key == "dtsdestination":
                value = self.value(statement.value)
                with self.reading_dates([statement.value], [value]):
                    return self.covered(self.columns.write(self.member(*item), value, self.here))
            case nodes.CallStatement(call=nodes.Call(target=nodes.Name() as name) as call) if isinstance(
                procedure := self.frame.scope.resolve_callee(name.key), nodes.Procedure
            ):
                return self.covered(self.call(procedure, call.args))
            case nodes.If(branches=branches):
                return self._branch(
                    [([each.test], each.body) for each in branches], statement.otherwise, self.value
                )
            case nodes.Select():
                return self._select(statement)
            case nodes.For():
                return self._leaving("for", lambda: self._for(statement))
            case nodes.Loop():
                return self._leaving(statement.keyword, lambda: self._loop(statement))
        raise NotCompiledError

    def _store(self, key: str, value: Segments) -> pa.Array:
        cell = self.cell(key)
        cell.parts = merged([*restricted(value, self.here), *restricted(cell.parts, pc.invert(self.here))])
        return self.covered(value)

    def _branch(
        self,
        arms: Sequence[tuple[Sequence[nodes.Node], nodes.Block]],
        otherwise: nodes.Block,
        holds: Callable[[nodes.Node], Segments],
    ) -> pa.Array:
        rest, ended = self.here, self.nowhere
        for tests, body in arms:
            taken = self.nowhere
            for test in tests:
                if rest.true_count:
                    self.here = rest
                    matched, rest = self.outcomes(holds(test))
                    taken = pc.or_(taken, matched)
            ended = pc.or_(ended, self._block(body, taken))
        return pc.or_(ended, self._block(otherwise, rest))

    def _select(self, select: nodes.Select) -> pa.Array:
        subject = self._evaluated(select.subject)
        arms = [([test.value for test in case.tests], case.body) for case in select.cases]
        return self._branch(
            arms,
            select.otherwise,
            lambda test: self.compare(
                "=", subject, self.value(test), case_rule(select.subject, test, vb6=False)
            ),
        )

    def _for(self, loop: nodes.For) -> pa.Array:
        bounds = loop.first, loop.last, loop.step or nodes.Literal(loop.line, INTEGERS[1])
        first, last, step = (self.apply(coercion.to_number, [self.value(each)]) for each in bounds)
        key, ended = loop.counter.key, self.nowhere
        self.here = self._store(key, first)
        while self.here.true_count:
            self._spend()
            staying, leaving = self.outcomes(self.apply(operators.within, [self.cell(key).parts, last, step]))
            ended, self.here = pc.or_(ended, leaving), self._block(loop.body, staying)
            self.here = self._store(key, self.apply(operators.advance, [self.cell(key).parts, step]))
        return ended

    def _loop(self, loop: nodes.Loop) -> pa.Array:
        ended = self.nowhere
        rows = self._block(loop.body, self.here) if loop.tests_last else self.here
        while rows.true_count:
            self._spend()
            if loop.test:
                self.here = rows
                rows, leaving = self.outcomes(self.value(loop.test))[:: -1 if loop.until else 1]
                ended = pc.or_(ended, leaving)
            rows = self._block(loop.body, rows)
        return ended


def _status(returned: object) -> int:
    return int(returned) if isinstance(returned, int) and type(returned) in WHOLE else 0

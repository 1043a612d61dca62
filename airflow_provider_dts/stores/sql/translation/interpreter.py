"""Steps through a batch. Control flow and calls are handled here, and the rest by the executor."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.sqltext.showing import showing_on_error
from airflow_provider_dts.stores.base import Table
from airflow_provider_dts.stores.sql.translation import calls
from airflow_provider_dts.stores.sql.translation.engine import SqlEngine
from airflow_provider_dts.stores.sql.translation.error_handling import ErrorHandling
from airflow_provider_dts.stores.sql.translation.executor import Executor
from airflow_provider_dts.stores.sql.translation.failures import (
    ErrorReach,
    UnwindingError,
    raise_error,
    throw,
    unwinding,
)
from airflow_provider_dts.stores.sql.translation.frames import CallFrame, ResultSet
from airflow_provider_dts.stores.sql.translation.group_host import GroupHost, Pace, SetRunner
from airflow_provider_dts.stores.sql.translation.insert_groups import run_inserts
from airflow_provider_dts.stores.sql.translation.plain_values import NotPlainError
from airflow_provider_dts.stores.sql.translation.routines import check_calls
from airflow_provider_dts.stores.sql.translation.transactions import Transactions
from airflow_provider_dts.stores.sql.translation.turn_groups import run_loop, run_series
from airflow_provider_dts.tsql.problems import ErrorNumber, InvalidSqlError, at_line
from airflow_provider_dts.tsql.render.catalog import TableInfo
from airflow_provider_dts.tsql.render.context import SCOPE_IDENTITY, Context, SessionState, TypedValue, Value
from airflow_provider_dts.tsql.syntax import statements as st
from airflow_provider_dts.tsql.syntax.cursors import CHANGES

_MAX_NESTING = 32

_Flow = Generator[ResultSet, None, str | None]
"""Yields a result set that is to be streamed, and returns the word of the jump that cut it short."""


class Interpreter:
    def __init__(
        self,
        engine: SqlEngine,
        session: SessionState,
        transactions: Transactions,
        receive: Callable[[ResultSet], None],
        runner_for: Callable[[Table], SetRunner],
    ) -> None:
        self._engine = engine
        self._session, self._transactions = session, transactions
        self._executor = Executor(engine, session, transactions)
        self._receivers = [receive]
        """The last takes each result set. INSERT ... EXEC adds one."""
        self._streams = False
        self._frames: list[CallFrame] = []
        """The call stack. The batch's own frame is the first."""
        self._errors = ErrorHandling(engine, session, transactions, self._frames)
        self._groups = GroupHost(engine, session, transactions, self._frames, runner_for)

    @property
    def affected(self) -> int:
        return self._executor.affected + self._groups.affected

    @property
    def _frame(self) -> CallFrame:
        return self._frames[-1]

    def run(
        self, program: st.ParsedBatch, parameters: Sequence[object], *, streams: bool = False
    ) -> Generator[ResultSet, None, None]:
        """Run a batch. With `streams`, yield its first result set, which the caller reads before going on."""
        check_calls(self._engine, program)
        self._frames.append(CallFrame(program, self._context(program, parameters), self._engine))
        self._streams = streams
        with self._errors.batch():
            yield from self._run_all(program.statements)

    def _run_all(self, statements: Sequence[st.Statement]) -> _Flow:
        place = singly_until = 0
        while place < len(statements):
            self._engine.check_cancelled()
            if place >= singly_until:
                count, is_done = run_inserts(self._groups, statements, place)
                singly_until = place + count
                if is_done:
                    place += count
                    continue
            statement, place, jump = statements[place], place + 1, None
            self._begin(statement)
            try:
                with at_line(statement.line):
                    jump = yield from self._run(statement)
                    if not self._frame.is_function:  # The statement that called it has yet to read its table.
                        self._executor.drop_ended_tables(self._frame)
            except UnwindingError:
                raise
            except DtsError as error:
                self._errors.fail(error, statement)
            if jump:
                labels = {each.name: at for at, each in enumerate(statements) if isinstance(each, st.Label)}
                if jump not in labels:
                    return jump
                place = labels[jump]
        return None

    def _begin(self, statement: st.Statement) -> None:
        self._frame.line = statement.line or self._frame.line
        self._session.transaction_count = self._transactions.count
        self._session.is_uncommittable = self._transactions.is_uncommittable

    def _run(self, statement: st.Statement) -> _Flow:
        frame = self._frame
        if isinstance(statement, CHANGES) and not frame.is_function:
            self._tell_cursors(statement)
        match statement:
            case st.Series():
                return (yield from self._series(statement))
            case st.Block():
                return (yield from self._run_all(statement.statements))
            case st.If():
                branch = statement.then if self._test(statement) else statement.otherwise
                return (yield from self._run_all([branch]))
            case st.While():
                return (yield from self._loop(statement))
            case st.Try():
                return (yield from self._try(statement))
            case st.Jump():
                return statement.word
            case st.Label():
                pass
            case st.SetOption(field="ansi_nulls" | "quotes_names") if frame.routine:
                pass  # It keeps those with which it was created.
            case st.Call():
                yield from self._call(statement)
            case st.Dynamic():
                with self._errors.guard():
                    text, declared = calls.dynamic_text(statement, frame)
                with showing_on_error(text), self._errors.guard():
                    invoked = calls.invoke_text(statement, text, declared, frame, self._engine, self._session)
                    check_calls(self._engine, invoked.program)
                yield from self._invoke(invoked, statement.status)
            case st.InsertResults():
                yield from self._insert_results(statement)
            case st.Select():
                yield from self._deliver(frame.result_set(statement))
            case st.RaiseError():
                raise_error(statement, frame, self._session)
            case st.Throw():
                throw(statement, frame, self._session)
            case st.Transaction():
                if statement.action == "ROLLBACK" and len(self._receivers) > 1:
                    raise InvalidSqlError("ROLLBACK cannot run inside an INSERT ... EXEC.")
                self._executor.transact(statement, self._frames)
                self._session.row_count = self._session.error = 0
            case _:
                self._perform(statement)
        return None

    def _perform(self, statement: st.Statement) -> None:
        try:
            count = self._frame.run_plain(statement)
        except NotPlainError:
            count = None
        if count is None:
            with self._errors.guard(statement):
                count = self._executor.perform(statement, self._frame)
        self._frame.finish(statement, count)

    def _loop(self, loop: st.While) -> _Flow:
        pace, holds = Pace(), self._test(loop)
        while holds:
            before = self.affected
            for _ in range(pace.singles):
                if (jump := (yield from self._run_all([loop.body]))) not in (None, "CONTINUE"):
                    return None if jump == "BREAK" else jump
                if not self._test(loop):
                    return None
            count, holds = run_loop(self._groups, self._entering, loop, pace.most(self.affected - before))
            pace.note(count)
        return None

    def _series(self, series: st.Series) -> _Flow:
        pace, place = Pace(), 0
        while place < len(series.rows):
            before, start, place = self.affected, place, place + pace.singles
            if jump := (yield from self._run_all(series.statements[start:place])):
                return jump
            count = run_series(self._groups, self._entering, series, place, pace.most(self.affected - before))
            pace.note(count)
            place += count
        return None

    def _tell_cursors(self, change: st.Statement) -> None:
        for frame in self._frames:
            frame.notice(change)

    def _test(self, statement: st.If | st.While) -> bool:
        self._begin(statement)
        try:
            holds = self._frame.plain.holds(statement.condition)
        except NotPlainError:
            with self._errors.guard():
                (holds,) = self._frame.values(statement)
        self._session.row_count = self._session.error = 0
        return bool(holds)

    def _deliver(self, result: ResultSet) -> Iterator[ResultSet]:
        if self._streams and len(self._receivers) == 1:
            self._streams = False
            try:
                yield result
            except DtsError as error:  # Some rows have been loaded, so no CATCH may make a success of this.
                failure = unwinding(error, self._engine, self._frames)
                raise UnwindingError(error, failure.facts, ErrorReach.EVERYTHING) from None
        else:
            with self._errors.guard():
                self._receivers[-1](result)
        self._session.error = 0

    def _call(self, call: st.Call) -> Iterator[ResultSet]:
        frame = self._frame
        if isinstance(call.procedure, str):
            named = calls.named_call(call, call.procedure, frame)
            check_calls(self._engine, replace(frame.program, statements=(named,)))
            yield from self._run(named)
        elif routine := self._engine.routine(call.procedure):
            if routine.kind not in ("P", "FN"):
                raise InvalidSqlError(f"{routine.name} returns a table. SELECT from it.")
            with self._errors.guard():
                invoked = calls.invoke_routine(routine, call.arguments, frame.converted)
            yield from self._invoke(invoked, call.status)
        else:
            self._transactions.require_sound()
            self._tell_cursors(call)
            self._session.keep_identity(SCOPE_IDENTITY)
            with self._errors.guard():
                result, status = calls.call_ported(call, frame, self._engine)
            self._session.row_count = self._session.error = 0
            yield from self._deliver(result) if result else ()
            if call.status:
                frame.store([call.status], [status])

    def _invoke(self, invoked: calls.Invocation, status: str | None) -> Iterator[ResultSet]:
        """Run a procedure, or the text of an EXEC, and hand its outputs to the caller."""
        count = self._transactions.count
        try:
            with self._entering(invoked) as frame:
                yield from self._run_all(invoked.program.statements)
        except UnwindingError as failure:
            self._errors.fail_call(failure)
            return
        if outputs := calls.outputs_of(invoked, frame, status, self._session):
            with self._errors.guard():
                self._frame.store(list(outputs), list(outputs.values()))
        if count != self._transactions.count:
            name = invoked.routine.name if invoked.routine else "the EXEC"
            raise InvalidSqlError(
                f"@@TRANCOUNT was {count} before {name}, and is {self._transactions.count} after it.",
                number=ErrorNumber.TRANSACTION_COUNT,
            )

    def _run_function(
        self, routine: st.Routine, arguments: Mapping[str, Value], context: Context
    ) -> TypedValue | TableInfo:
        """Run a function while the statement that calls it is being translated. Return its value or table."""
        values = dict(zip(arguments, self._frame.evaluated(list(arguments.values()), context), strict=True))
        session = self._session
        counters = session.row_count, session.error, self._executor.affected
        with self._entering(calls.Invocation(routine.body, routine, values, {})) as frame:
            session.row_limit = 0
            next(self._run_all(routine.body.statements), None)
            session.row_count, session.error, self._executor.affected = counters
            return self._engine.table(routine.table) if routine.table else frame.variable(st.RETURNED)

    @contextmanager
    def _entering(self, invoked: calls.Invocation) -> Iterator[CallFrame]:
        engine, routine = self._engine, invoked.routine
        if self._session.nesting >= _MAX_NESTING:
            raise InvalidSqlError(
                f"Calls are nested more than {_MAX_NESTING} deep.", number=ErrorNumber.TOO_DEEP
            )
        frame = CallFrame(
            invoked.program,
            self._context(invoked.program, ()),
            engine,
            routine,
            invoked.values,
            invoked.built_text,
        )
        with self._session.inner_scope(routine), engine.scopes.scope(), engine.inside(routine):
            self._frames.append(frame)
            try:
                yield frame
            finally:
                self._frames.pop()

    def _context(self, program: st.ParsedBatch, parameters: Sequence[object]) -> Context:
        engine = self._engine
        return Context(
            engine.dialect,
            engine,
            program.variables,
            {},
            parameters,
            self._session,
            run_function=self._run_function,
        )

    def _insert_results(self, insert: st.InsertResults) -> Iterator[ResultSet]:
        if len(self._receivers) > 1:
            raise InvalidSqlError(
                "An INSERT ... EXEC cannot run inside another.", number=ErrorNumber.NESTED_INSERT
            )
        with self._executor.collecting(insert, self._frame) as collect:
            self._receivers.append(collect)
            try:
                self._begin(insert)
                yield from self._run(insert.call)
            finally:
                self._receivers.pop()

    def _try(self, statement: st.Try) -> _Flow:
        try:
            with self._errors.trying():
                return (yield from self._run_all(statement.body.statements))
        except UnwindingError as failure:
            with self._errors.catching(failure):
                return (yield from self._run_all(statement.handler.statements))

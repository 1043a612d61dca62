"""Runs T-SQL batches on one session, and hands out their rows."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import lru_cache

import pyarrow as pa

from airflow_provider_dts.errors import DtsError, HarmlessDdlError, StoreError
from airflow_provider_dts.sqltext.names import TableName
from airflow_provider_dts.stores.base import Column, Query, Result, Table
from airflow_provider_dts.stores.sql.batching.programs import OpenSteps
from airflow_provider_dts.stores.sql.translation.engine import SqlEngine
from airflow_provider_dts.stores.sql.translation.frames import ResultSet
from airflow_provider_dts.stores.sql.translation.group_host import SetRunner
from airflow_provider_dts.stores.sql.translation.interpreter import Interpreter
from airflow_provider_dts.stores.sql.translation.templates import TemplateTranslator
from airflow_provider_dts.stores.sql.translation.transactions import Transactions
from airflow_provider_dts.tsql.check import parse_checked
from airflow_provider_dts.tsql.languages import SqlLanguage
from airflow_provider_dts.tsql.legacy import log_findings
from airflow_provider_dts.tsql.problems import InvalidSqlError, at_line
from airflow_provider_dts.tsql.render.context import Context, SessionState
from airflow_provider_dts.tsql.syntax import statements as st


class TsqlSession:
    def __init__(
        self, engine: SqlEngine, transactions: Transactions, runner_for: Callable[[Table], SetRunner]
    ) -> None:
        self._runner_for = runner_for
        self.engine = engine
        self._store = engine.store
        self._transactions = transactions
        engine.check_tables = transactions.check_not_lost
        self._state = SessionState(self.engine.dialect.login)
        # A Data Driven Query sends the same few statements for every row.
        self._prepare = lru_cache(maxsize=16)(self._parse_and_check)

    def execute(self, query: Query, max_rows: int) -> Result:
        tables: list[pa.Table] = []

        def receive(result: ResultSet) -> None:
            is_wanted = max_rows and (query.keeps_all_results or not tables)
            table = self._first_rows(result.query, max_rows if is_wanted else 0)
            tables.extend([table] if is_wanted else [])

        interpreter = Interpreter(self.engine, self._state, self._transactions, receive, self._runner_for)
        with self._batch(query) as program:
            next(interpreter.run(program, query.parameters), None)
        return Result(tables[0] if tables else None, interpreter.affected, tables[1:])

    @contextmanager
    def read(self, query: Query) -> Iterator[pa.RecordBatchReader]:
        def discard(result: ResultSet) -> None:
            self._first_rows(result.query, 0)

        interpreter = Interpreter(self.engine, self._state, self._transactions, discard, self._runner_for)
        with self._batch(query) as program, ExitStack() as stack:
            run = stack.enter_context(closing(interpreter.run(program, query.parameters, streams=True)))
            first = None
            with suppress(HarmlessDdlError):
                first = next(run, None)
            if not first:
                raise StoreError("The source query returns no result set. End it with a SELECT.")
            with _told_to(run):
                reader = stack.enter_context(self._reading(first.query, row_errors=True))

            def batches() -> Iterator[pa.RecordBatch]:
                with _told_to(run):
                    yield from self._counted(reader, first.query)
                with suppress(HarmlessDdlError):
                    next(run, None)

            stream = batches()
            yield pa.RecordBatchReader.from_batches(reader.schema, stream)
            # The rest runs even if the caller wanted only some rows.
            if [type(each) for each in program.statements] != [st.Select]:
                for _ in stream:
                    pass

    def parameters_of(self, name: TableName) -> Sequence[st.Parameter]:
        engine = self.engine
        engine.forget()
        if routine := engine.routine(name):
            context = Context(engine.dialect, engine, {})
            return [each._replace(type=context.resolve(each.type)[0]) for each in routine.parameters]
        ported = engine.ported_routine(name)
        return [each.in_tsql for each in ported.parameters] if ported else ()

    def forget_identity(self) -> None:
        """Call when rows may have been inserted by other means than a batch."""
        self._state.identities = {}

    def translate(self, text: str, parameters: Sequence[Column]) -> OpenSteps:
        self.forget_identity()  # Its inserts will not report back.
        return TemplateTranslator(self.engine, self._state, parameters).translate(
            self._prepare(text, 1, self._state.language, self._state.quotes_names)
        )

    @contextmanager
    def _batch(self, query: Query) -> Iterator[st.ParsedBatch]:
        try:
            program = self._prepare(
                query.text, query.first_line, self._state.language, self._state.quotes_names
            )
            if program.markers != len(query.parameters):
                given = len(query.parameters)
                raise InvalidSqlError(
                    f"The SQL has {program.markers} `?` marker(s) but {given} value(s) were given."
                )
            if not self._store.in_transaction:
                self.engine.forget()
            self.engine.scopes.lost.clear()
            yield program
        except HarmlessDdlError:
            raise
        except BaseException:
            # A batch that fails leaves no BEGIN TRAN for a later one to commit.
            self._transactions.abandon()
            self.engine.forget()
            raise

    def _parse_and_check(
        self, text: str, first_line: int, language: SqlLanguage, quotes_names: bool
    ) -> st.ParsedBatch:
        program = parse_checked(text, first_line, self.engine.dialect, language, quotes_names)
        log_findings(program.rewrites)
        return program

    def _first_rows(self, select: Query, count: int) -> pa.Table:
        kept = []
        with self._reading(select) as reader:
            for batch in self._counted(reader, select):
                if count > 0:
                    kept.append(batch.slice(0, min(count, batch.num_rows)))
                    count -= batch.num_rows
            return pa.Table.from_batches(kept, reader.schema)

    @contextmanager
    def _reading(self, select: Query, *, row_errors: bool = False) -> Iterator[pa.RecordBatchReader]:
        with ExitStack() as stack:
            with at_line(select.first_line):
                reader = stack.enter_context(self._store.read(select, row_errors=row_errors))
            yield reader

    def _counted(self, reader: pa.RecordBatchReader, select: Query) -> Iterator[pa.RecordBatch]:
        self._state.row_count = 0
        with at_line(select.first_line):
            for batch in reader:
                self._state.row_count += batch.num_rows
                yield batch


@contextmanager
def _told_to(run: Generator[ResultSet, None, None]) -> Iterator[None]:
    """Raise a failure to read a result set inside the batch that gave it, which adds where it was."""
    try:
        yield
    except DtsError as error:
        run.throw(error)
        raise

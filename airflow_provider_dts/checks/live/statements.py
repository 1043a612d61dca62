"""Looks up what each statement names. T-SQL is translated against the catalog, and never sent."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial

from sqlglot import exp

from airflow_provider_dts.checks.live.catalog import ForeseenCatalog
from airflow_provider_dts.checks.live.definitions import changed_table, foresee
from airflow_provider_dts.checks.live.doubts import doubts, note_trigger
from airflow_provider_dts.checks.live.findings import StepFindings
from airflow_provider_dts.checks.live.late_refusals import TextFlow, check_parameter_text, check_view_text
from airflow_provider_dts.checks.live.views import check_view, note_view, tables_named, views_under
from airflow_provider_dts.errors import DtsError, HarmlessDdlError, UnsupportedError
from airflow_provider_dts.sqltext.batches import split_batches
from airflow_provider_dts.sqltext.effects import effects_of
from airflow_provider_dts.sqltext.names import TableName
from airflow_provider_dts.tsql.check import declared_parameters, parse_checked
from airflow_provider_dts.tsql.problems import TsqlError, UntranslatableError
from airflow_provider_dts.tsql.render.catalog import TableInfo
from airflow_provider_dts.tsql.render.context import Context
from airflow_provider_dts.tsql.render.plans import plan
from airflow_provider_dts.tsql.render.queries import render_statement_query
from airflow_provider_dts.tsql.render.routines import match_arguments, plan_ported_call
from airflow_provider_dts.tsql.syntax import statements as st
from airflow_provider_dts.tsql.syntax.common_tables import trees_in
from airflow_provider_dts.tsql.syntax.fragments import variable_name
from airflow_provider_dts.tsql.syntax.references import Reference, references
from airflow_provider_dts.tsql.types import Family, SqlType
from airflow_provider_dts.workflow.transaction.membership import joins

_MOST_CALLS = 5
"""How many calls of one procedure are followed between changes to the catalog, as nested calls multiply."""


class SqlCheck:
    def __init__(self, catalog: ForeseenCatalog, use: Callable[[str], ForeseenCatalog], step: str) -> None:
        """`use` moves the session to another database, and returns its catalog there."""
        self.columns: list[tuple[str, SqlType]] | None = None
        """Those of the first result set, if they are known."""
        self._catalog, self._use, self._text = catalog, use, TextFlow(step)
        self._calls = Counter[str]()
        self._inside: list[str] = []
        """The procedures that are being followed, and "" for the text of an EXEC."""
        self._is_unsure = False
        """The rows or the variables decide whether the current statement runs."""

    def check(self, sql: str, findings: StepFindings, *, native: bool) -> None:
        for text, line in dict.fromkeys(split_batches(sql, native=native)):
            self._check_batch(text, line, findings, native=native)

    def _check_batch(
        self, text: str, line: int, findings: StepFindings, declared: str = "", *, native: bool = False
    ) -> None:
        catalog = self._catalog
        if catalog.runs_tsql and not (native and catalog.translates):
            try:
                variables = declared_parameters(declared, line)
                language, quotes_names = catalog.session.language, catalog.session.quotes_names
                program = parse_checked(text, line, catalog.dialect, language, quotes_names, variables)
            except DtsError:
                pass  # If it has to be translated, that is reported already.
            else:
                with self._own_tables(program) if self._inside[-1:] == [""] else nullcontext():
                    self._check_all(program.statements, program, findings)
                return
        findings.on_line(line).unchecked("Only the tables and procedures of some SQL were looked up.")
        for each in references(text, line):
            if each.access == "call" and catalog.translates and not native:
                continue  # It may be the very thing that was refused.
            self._attempt(
                self._check_name, each, findings.on_line(each.line, is_conditional=each.is_conditional)
            )
        if effects_of(text, native=native).may_shape_tables:
            findings.foresight.may_make("objects")

    def _attempt(
        self, check: Callable[..., None], subject: object, findings: StepFindings, *more: object
    ) -> None:
        catalog = self._catalog
        catalog.missed = None
        catalog.advice.clear()
        try:
            check(subject, findings, *more)
        except DtsError as error:
            message = error.message if isinstance(error, TsqlError) else str(error)
            if isinstance(error, HarmlessDdlError):
                findings.harmless_fault(message, catalog.missed, "objects")
            elif not isinstance(error, UnsupportedError):
                findings.fault(message, catalog.missed, "objects")
            elif catalog.translates:
                findings.fault(message)
            else:
                findings.unchecked("The names in a statement could not be looked up.")

    def _check_name(self, reference: Reference, findings: StepFindings) -> None:
        catalog, (name, access, _, is_routine, *_) = self._catalog, reference
        key = catalog.key(name, "routine" if is_routine else "table")
        if reference.linked_server:
            return  # It has its own warning.
        if access in ("create", "drop", "alter") and not reference.is_temporary:
            catalog.foresight.may_make("definitions", *["drops"] * (access != "create"))
        if access in ("create", "drop"):
            catalog.foresight.record(key, TableInfo("", name.name, None) if access == "create" else None)
        elif is_routine:
            self._check_routine(name, "procedure", findings)
        else:
            table = catalog.table(name)
            check_views(name, catalog, findings)
            if access == "alter":
                catalog.foresight.record(key, replace(table, columns=None))

    def _check_all(
        self, statements: Iterable[st.Statement], program: st.ParsedBatch, findings: StepFindings
    ) -> None:
        for statement in statements:
            own = findings.on_line(statement.line)
            self._attempt(self._check_statement, statement, own, program)
            branches = isinstance(statement, st.If | st.While | st.Try)
            was_unsure = self._is_unsure
            self._is_unsure |= isinstance(statement, st.If | st.While) and not _guards(statement)
            self._check_all(st.children(statement), program, findings.on_line(None, is_conditional=branches))
            self._is_unsure = was_unsure
            if branches and any(
                isinstance(each, st.Jump) and _guards(statement) for each in st.walk([statement])
            ):
                findings = findings.on_line(None, is_conditional=True)

    def _check_statement(
        self, statement: st.Statement, findings: StepFindings, program: st.ParsedBatch
    ) -> None:
        catalog = self._catalog
        context = Context(catalog.dialect, catalog, program.variables, session=catalog.session)
        nodes = [node for tree in trees_in(_own_parts(statement)) for node in tree.walk()]
        functions = list(dict.fromkeys(filter(None, map(_users_function, nodes))))
        # The translator checks more when it is connected, but then it needs every value.
        is_open = functions or any(variable_name(node) or node.name == "?" for node in nodes)
        catalog.is_connected = catalog.translates and not (
            is_open or isinstance(statement, st.Call | st.Definition)
        )
        plan(statement, context)
        if catalog.translates and not (catalog.is_connected or functions or isinstance(statement, st.Call)):
            _plan_connected(statement, context, program, findings, is_sure=not is_open)
        while catalog.advice:
            findings.note(catalog.advice.pop())
        for name in () if isinstance(statement, st.CreateView) else tables_named(statement, nodes):
            check_views(name, catalog, findings)
        for doubt in doubts(statement, nodes, program, catalog, is_conditional=findings.is_conditional):
            findings.unchecked(f"Only a run can tell {doubt}.")
        refusals = context.late_refusals[:] if catalog.translates else []
        self._text.check(statement, nodes, refusals, catalog, findings)
        match statement:
            case st.Select() if self.columns is None:
                rows = render_statement_query(statement.query, context)
                named = enumerate(rows.outputs, 1)
                columns = [(name or f"column{place}", value.type) for place, (name, value) in named]
                self.columns = columns if rows.is_complete else None
            case st.Insert() | st.Update() | st.Delete() if findings.suffix:  # The step's own are seen to.
                note_trigger(statement.table, catalog, findings)
            case st.SetOption():
                catalog.session.apply(statement)
            case st.SetIdentityInsert():
                table = catalog.table(statement.table)
                catalog.session.identity_insert = table.sql if statement.on else None
            case st.InsertResults():
                catalog.table(statement.table)
                findings.unchecked(
                    "Only a run can tell whether the rows of an INSERT ... EXEC suit its table."
                )
            case st.DatabaseCommand(action="USE"):
                self._move(statement.name, program, findings)
            case st.Call():
                self._check_call(statement, findings, context)
            case st.Dynamic():
                self._check_dynamic(statement, findings)
            case _:
                foresee(statement, catalog, context)
        if isinstance(statement, st.CreateView):
            note_view(statement, nodes, refusals, catalog)
        if isinstance(statement, st.Definition) and not self._inside:
            self._calls.clear()
        if changed := changed_table(statement):
            catalog.foresight.note_unsure(catalog.key(changed), is_unsure=self._is_unsure)
        for name in functions:
            self._check_routine(name, "function", findings)

    def _check_call(self, call: st.Call, findings: StepFindings, context: Context) -> None:
        catalog, name = self._catalog, call.procedure
        if not isinstance(name, TableName):
            self._is_unseen("A variable names the procedure that is called.", findings)
        elif routine := catalog.routine(name):
            match_arguments(routine.name, routine.parameters, call.arguments)
            self._follow(routine, findings)
        else:
            if catalog.ported_routine(name):
                plan_ported_call(call, context)  # It raises if the arguments do not fit.
            self._check_routine(name, "procedure", findings)

    def _move(self, database: str, program: st.ParsedBatch, findings: StepFindings) -> None:
        catalog, self._catalog = self._catalog, self._use(database)
        has_transaction = joins(findings.package, findings.package.steps[findings.step]) or any(
            isinstance(each, st.Transaction) for each in st.walk(program.statements)
        )
        is_held = has_transaction or catalog.has_temporary_table or self._inside
        if is_held and catalog.translates and self._catalog is not catalog:
            findings.unchecked(
                "Only a run can tell whether a USE is in an EXEC or a transaction, or leaves a #table behind."
            )

    def _follow(self, routine: st.Routine, findings: StepFindings) -> None:
        self._calls[routine.name] += 1
        if routine.name in self._inside or self._calls[routine.name] > _MOST_CALLS:
            return
        catalog, columns = self._catalog, self.columns
        outer, catalog.session = catalog.session, replace(catalog.session, ansi_nulls=routine.ansi_nulls)
        with self._within(routine.name), self._own_tables(routine.body):
            self._check_all(routine.body.statements, routine.body, findings.inside(routine.name))
        catalog.session = outer
        self.columns = self.columns if routine.kind == "P" else columns

    @contextmanager
    def _within(self, routine: str) -> Iterator[None]:
        self._inside.append(routine)
        try:
            yield
        finally:
            self._inside.pop()

    @contextmanager
    def _own_tables(self, body: st.ParsedBatch) -> Iterator[None]:
        """End with the block the #tables that a procedure or an EXEC makes."""
        catalog, had_one = self._catalog, self._catalog.has_temporary_table
        made = (each for each in st.walk(body.statements) if isinstance(each, st.CreateTable | st.SelectInto))
        hidden = {each.table: catalog.find(each.table) for each in made if each.table.name.startswith("#")}
        yield
        catalog.has_temporary_table = had_one
        for name, table in hidden.items():
            catalog.foresight.record(catalog.key(name), table)

    def _check_routine(self, name: TableName, noun: str, findings: StepFindings) -> None:
        if (is_there := self._catalog.has_routine(name)) is False:
            raise DtsError(f"There is no {noun} {name.name}. Create it in that database first.")
        if noun == "function" and (routine := self._catalog.routine(name)):
            self._follow(routine, findings)
        known = f"{name.name} is there" if is_there else f"Nor was {name.name} looked up"
        findings.unchecked(f"Only a run can tell what a {noun} does. {known}.")
        findings.foresight.may_make(*["objects"] * (noun == "procedure"))

    def _check_dynamic(self, statement: st.Dynamic, findings: StepFindings) -> None:
        parts = statement.pieces, [each.value for each in statement.arguments[:1]]
        if all(
            each and (each.is_string or isinstance(each, exp.National)) for part in parts for each in part
        ):
            text, declared = ("".join(each.name for each in part if each) for part in parts)
            with self._within(""):
                self._check_batch(text, statement.line, findings, declared)
        else:
            self._is_unseen(
                "Some SQL is put together while it runs. `dts run --show-sql` shows it.", findings
            )

    def _is_unseen(self, message: str, findings: StepFindings) -> None:
        findings.unchecked(message)
        findings.foresight.may_make("objects")


def check_views(name: TableName, catalog: ForeseenCatalog, findings: StepFindings) -> None:
    """Check a view that is read, and those that it reads. A table needs nothing."""
    for view in views_under(name, catalog):
        check_view(view, catalog, findings)
        check_view_text(view, catalog, findings)


def _plan_connected(
    statement: st.Statement,
    context: Context,
    program: st.ParsedBatch,
    findings: StepFindings,
    *,
    is_sure: bool,
) -> None:
    """Translate again as a run would, with stand-ins for the values, for the refusals that this adds."""
    refusal_with = partial(_refusal_with, statement, context, program)
    if error := refusal_with(None):
        if is_sure:
            raise error
        findings.unchecked(f"Only a run can tell whether a statement can be translated. {error.cause}")
    elif program.markers:
        check_parameter_text(refusal_with, findings)


def _refusal_with(
    statement: st.Statement, context: Context, program: st.ParsedBatch, parameter: str | None
) -> UntranslatableError | None:
    stand_ins = {Family.INTEGER: 1, Family.TEXT: "20010203"}
    variables: dict[str, object] = {
        name: stand_ins.get(each.family) for name, each in program.variables.items()
    }
    parameters: list[object] = [parameter] * program.markers
    context.catalog.is_connected = True
    try:
        plan(statement, replace(context, variables=variables, parameters=parameters, late_refusals=[]))
    except UntranslatableError as error:
        return error
    except DtsError:
        pass  # The stand-ins may be to blame.
    finally:
        context.catalog.is_connected = False
    return None


def _own_parts(statement: st.Statement) -> object:
    """Return what holds the statement's expressions, but not those of the statements inside it."""
    if isinstance(statement, st.CreateTable | st.AddToTable):
        rules = (*statement.constraints, *(each.default for each in statement.columns))
        return tuple(getattr(each, "condition", None) or getattr(each, "value", None) for each in rules)
    return getattr(statement, "condition", ()) if st.children(statement) else statement


def _users_function(node: exp.Expr) -> TableName | None:
    if isinstance(node, exp.Table) and isinstance(node.this, exp.Anonymous):
        return TableName(node.catalog or None, node.db or None, node.this.name)
    if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Anonymous):
        *_, database, schema = None, *(each.name for each in node.this.find_all(exp.Identifier, bfs=False))
        return TableName(database, schema, node.expression.name)
    return None


def _guards(statement: st.Statement) -> bool:
    """Say whether a branch tests the catalog, so that a jump in it may pass over what is missing."""
    condition = getattr(statement, "condition", None)
    names = {node.name.lower() for node in condition.walk()} if condition else set()
    return not names.isdisjoint(
        {"object_id", "sysobjects", "col_length", "tables", "objects", "views", "db_id"}
    )

"""Any database that SQLAlchemy reaches and that has no store of its own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from itertools import pairwise
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.engine.interfaces import ReflectedColumn
from sqlalchemy.exc import ArgumentError, NoSuchModuleError

from airflow_provider_dts.errors import StoreError, UnsupportedError
from airflow_provider_dts.secrets.names import is_secret_option
from airflow_provider_dts.sqltext.batches import marker_offsets
from airflow_provider_dts.sqltext.names import parse_table_name
from airflow_provider_dts.stores.base import Column, Table
from airflow_provider_dts.stores.endpoint import Endpoint
from airflow_provider_dts.stores.generic.dbapi import DbapiStore, dialect_of, odbc_secrets
from airflow_provider_dts.stores.generic.rows import Chunk, Row, arrow_type, infer_types, to_batch
from airflow_provider_dts.stores.mssql.types import INCOMPARABLE
from airflow_provider_dts.stores.sql.session import Relation, StatementResult
from airflow_provider_dts.stores.sql.statements import Statement

_MARKERS = {
    "format": "%s",
    "pyformat": "%s",
    "named": ":{}",
    "numeric": ":{}",
    "numeric_dollar": "${}",
}
_DISTRIBUTIONS = {"MySQLdb": "mysqlclient", "mysql": "mysql-connector-python"}
_LABELS = {
    "db2": "DB2",
    "ibm_db_sa": "DB2",
    "mariadb": "MariaDB",
    "mssql": "SQL Server",
    "mysql": "MySQL",
    "postgresql": "PostgreSQL",
    "sqlite": "SQLite",
}


class GenericStore(DbapiStore):
    _cursor_needs_transaction = True

    def __init__(self, endpoint: Endpoint, url: sa.URL, **connect_args: object) -> None:
        super().__init__(endpoint, list(_secrets(url)))
        self.label = _LABELS.get(url.get_backend_name(), url.get_backend_name().capitalize())
        self.dialect = dialect_of(self.label)
        self._url = url
        self._schema_sought: str | None = None
        try:
            engine = sa.create_engine(url, poolclass=sa.NullPool, connect_args=connect_args)
            self._connection = engine.connect()
            self._dialect, self._driver = engine.dialect, self._connection.connection
            self._isolation = self._connection.default_isolation_level
            self._has_autocommit = self._start_autocommit()
        except NoSuchModuleError:
            raise UnsupportedError(
                f"No driver is known for {url.drivername}:// URLs. Check the spelling, "
                "or pip install that database's SQLAlchemy dialect."
            ) from None
        except ModuleNotFoundError as error:
            module = (error.name or url.get_driver_name()).partition(".")[0]
            raise UnsupportedError(
                f"{url.drivername}:// URLs need a driver: pip install {_DISTRIBUTIONS.get(module, module)}"
            ) from None
        except Exception as error:
            raise StoreError(f"Cannot connect to {self.label}: {self._explain(error)}") from None

    @property
    def database_name(self) -> str:
        return self._url.database or ""

    def cancel(self) -> None:
        super().cancel()
        with suppress(Exception):  # Not every driver can. The work then stops at its next batch.
            self._driver.cancel()

    def close(self) -> None:
        with self._driver_errors():
            self._connection.close()

    def _start_autocommit(self) -> bool:
        """Return False if the dialect has no such mode, as DB2's has not."""
        try:
            self._connection.execution_options(isolation_level="AUTOCOMMIT")
        except (ArgumentError, NotImplementedError):
            return False
        return True

    @contextmanager
    def _committing(self, statement: Statement | None = None) -> Iterator[None]:
        """Commit the block's work at once, which also frees its locks, unless a transaction is open."""
        needs_own = not (self._has_autocommit or self.in_transaction)
        with self._transaction() if needs_own else nullcontext(), self._driver_errors(statement):
            yield

    def _send(self, sql: str) -> None:
        with closing(self._driver.cursor()) as cursor:
            cursor.execute(sql)

    def _send_control(self, verb: str) -> None:
        # Through the driver too, as SQLAlchemy does not know of the work done on its cursors.
        for party in (self._driver, self._connection):
            party.rollback() if verb == "ROLLBACK" else party.commit()
        if self._has_autocommit:
            level = self._isolation if verb == "BEGIN" else "AUTOCOMMIT"
            self._connection.execution_options(isolation_level=level)

    def _run(self, statement: Statement) -> StatementResult:
        if self._dialect.supports_server_side_cursors and statement.verb in ("SELECT", "WITH"):
            return self._run_on_server_cursor(statement)
        with self._committing(statement), closing(self._driver.cursor()) as cursor:
            cursor.execute(*self._bound(statement))
            outcome, affected = StatementResult(), 0
            while True:
                if not cursor.description:
                    affected += max(cursor.rowcount, 0)
                elif outcome.schema is None:
                    outcome = self._outcome(cursor.description, iter(cursor.fetchone, None))
                if not self._next_result(cursor):
                    return StatementResult(outcome.schema, outcome.batches, affected)

    def _run_on_server_cursor(self, statement: Statement) -> StatementResult:
        """Stream the rows, which such a driver would otherwise hold in memory."""
        scope = self._transaction() if self._cursor_needs_transaction else nullcontext()
        with scope, self._driver_errors(statement):
            sql, *values = self._bound(statement)
            options = {"stream_results": True, "no_parameters": not values}
            with self._connection.exec_driver_sql(sql, values[0] if values else None, options) as result:
                if not result.returns_rows:
                    return StatementResult(affected=max(result.rowcount, 0))
                return self._outcome(result.cursor.description, iter(result))

    def _outcome(self, description: Sequence[Row], rows: Iterator[Row]) -> StatementResult:
        return self._typed(description, self._chunks(rows))

    def _typed(self, description: Sequence[Row], chunks: Iterator[Chunk]) -> StatementResult:
        schema, chunks = infer_types([column[0] for column in description], chunks)
        return StatementResult(schema, (to_batch(chunk, schema) for chunk in chunks))

    def _next_result(self, cursor: Any) -> bool:
        """Move to the next result, if the driver can. Only then does an error later in the batch come out."""
        if self.dialect == "db2":  # Its driver raises if the statement gave no rows.
            return False
        with suppress(AttributeError, NotImplementedError, self._dialect.loaded_dbapi.NotSupportedError):
            return bool(cursor.nextset())
        return False

    def _insert(self, sql: str, rows: list[Row]) -> None:
        with closing(self._driver.cursor()) as cursor:
            cursor.executemany(self._with_driver_markers(sql) if rows[0] else sql, rows)

    def _bound(self, statement: Statement) -> tuple[Any, ...]:
        if not statement.parameters:  # Then no driver looks for markers, or for % signs.
            return (statement.text,)
        return self._with_driver_markers(statement.text), tuple(statement.parameters)

    def _with_driver_markers(self, sql: str) -> str:
        if not (marker := _MARKERS.get(self._dialect.paramstyle)):
            return sql
        edges = pairwise([-1, *self._marker_offsets(sql), len(sql)])
        first, *others = (sql[a + 1 : b].replace("%", "%%" if marker == "%s" else "%") for a, b in edges)
        return first + "".join(marker.format(number) + piece for number, piece in enumerate(others, 1))

    def _marker_offsets(self, sql: str) -> Sequence[int]:
        return marker_offsets(sql, native=True)

    def _quote(self, name: str) -> str:
        # SQLAlchemy doubles % signs for the driver, which `_with_driver_markers` does again.
        quoted = self._dialect.identifier_preparer.quote(name)
        return quoted.replace("%%", "%") if quoted.count("%") > name.count("%") else quoted

    def _find(self, table: str) -> Relation:
        self._schema_sought = parse_table_name(table).schema
        return super()._find(table)

    def _relations(self) -> list[Relation]:
        """List the tables of the default schema and of the one sought. A server may have thousands."""
        with self._committing():
            inspector, sought = sa.inspect(self._connection), (self._schema_sought or "").casefold()
            named = (
                [each for each in inspector.get_schema_names() if each.casefold() == sought] if sought else []
            )
            return [
                Relation(
                    self.database_name,
                    schema or "",
                    name,
                    temporary=False,
                    on_path=not schema,
                    is_view=is_view,
                )
                for schema in [None, *named]
                for is_view, names_in in (
                    (False, inspector.get_table_names),
                    (True, inspector.get_view_names),
                )
                for name in names_in(schema)
            ]

    def _describe(self, relation: Relation) -> Table:
        with self._committing():
            columns = sa.inspect(self._connection).get_columns(relation.name, relation.schema or None)
        sql_name = ".".join(map(self._quote, filter(None, (relation.schema, relation.name))))
        return Table(sql_name, tuple(map(self._column, columns)))

    def _column(self, reflected: ReflectedColumn) -> Column:
        kind = reflected["type"]
        python_type: type = str
        with suppress(NotImplementedError):
            python_type = float if isinstance(kind, sa.Float) else kind.python_type
        wanted = arrow_type(python_type, getattr(kind, "precision", None), getattr(kind, "scale", None))
        if pa.types.is_timestamp(wanted) and getattr(kind, "timezone", False):
            wanted = pa.timestamp("us", "UTC")
        sql_type = "untyped" if isinstance(kind, sa.types.NullType) else kind.compile(self._dialect)
        identity = "identity" in reflected or reflected.get("autoincrement") is True
        return Column(
            reflected["name"],
            wanted,
            sql_type,
            nullable=reflected["nullable"],
            max_length=getattr(kind, "length", None),
            identity=identity,
            has_default=reflected["default"] is not None and not identity,
            computed="computed" in reflected,
            comparable=self.dialect != "tsql" or sql_type.lower().split()[0] not in INCOMPARABLE,
        )


def _secrets(url: sa.URL) -> Iterator[str]:
    yield url.password or ""
    for key, values in url.normalized_query.items():
        for value in values:
            if key == "odbc_connect":
                yield from odbc_secrets(value)
            elif is_secret_option(key):
                yield value

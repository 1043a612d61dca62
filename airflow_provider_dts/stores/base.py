"""What every data store offers. Rows cross this interface as Arrow batches."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from airflow_provider_dts.errors import DtsError, RowError, UnsupportedError

if TYPE_CHECKING:
    import pyarrow as pa

    from airflow_provider_dts.sqltext.names import TableName

ROW_ERROR = "__dts_row_error__"
"""A last, nullable text column that `Store.read` may add. It is NULL for a good row. For a row that could
not be read it gives the line, the cause and the raw text, and the row's other columns are NULL, unless the
field has the metadata `rest_is_read`."""

_MAX_FETCHED_ROWS = 1 << 22


@dataclass(frozen=True)
class Query:
    """One batch of SQL (no GO lines), with a value for each `?`."""

    text: str
    parameters: Sequence[object] = ()
    native: bool = False
    """The text is in the store's own dialect, not T-SQL."""
    first_line: int = 1
    """Where the batch starts in the user's text, for messages."""
    keeps_all_results: bool = False


@dataclass(frozen=True)
class Result:
    rows: pa.Table | None = None
    """The first result set, if there was one and the caller asked for rows."""
    affected: int = 0
    """Rows inserted, updated or deleted by the whole batch."""
    later_rows: Sequence[pa.Table | DtsError] | None = field(default=None, compare=False)
    """The other result sets, or why one cannot be read, if the query asked. None if the store cannot tell."""


@dataclass(frozen=True)
class Column:
    name: str
    type: pa.DataType
    """The type in which `Store.load` wants this column's values."""
    sql_type: str
    nullable: bool = True
    max_length: int | None = None
    """In characters for text, in bytes for binary."""
    identity: bool = False
    has_default: bool = False
    computed: bool = False
    judges_dates: bool = False
    """The store itself takes or refuses a date outside the years 1 to 9999, and the time 24:00."""
    comment: str | None = None
    comparable: bool = True
    """SQL can test it with `=`."""
    base_type: str = ""
    """The SQL type that lies under `sql_type`, where that may be a domain."""
    decimal_mark: str = ""
    """What a number written into this text column must have, if not the locale's mark."""


@dataclass(frozen=True)
class Table:
    sql_name: str
    """Quoted and qualified as its store needs it."""
    columns: tuple[Column, ...]


@dataclass(frozen=True)
class LoadOptions:
    fast: bool = True
    """Use the store's bulk path, rather than INSERT statements."""
    table_lock: bool = False
    check_constraints: bool = True
    keep_nulls: bool = True
    """When off, NULL becomes the column's default."""
    keep_identity: bool = False
    recoverable: bool = False
    """A refused row must leave the transaction usable, even if that takes a slower route."""


@dataclass(frozen=True)
class Source:
    """The rows that a load reads, and what else it needs to know of them."""

    rows: pa.RecordBatchReader
    check: Callable[[], None] = lambda: None
    """Raises if a file has changed since the read began. A load calls it before each commit."""
    passed_over: Counter[str] = field(default_factory=Counter)
    """The lines that have given no row so far, by kind: `title`, `empty` or `footer`."""


@dataclass(frozen=True)
class RelayOffer:
    """A source's rows that need no conversion, and so might be loaded as its server sent them."""

    source: Store
    batches: Iterator[pa.RecordBatch]
    """Of the source's open `read`, from the first."""
    columns: Sequence[Column]
    """The destination's column for each of the source's, which has its type."""
    count: Callable[[int], None]
    """Takes the number of rows that have just been loaded."""


class Store(ABC):
    """One session. It serves one thread at a time; only `cancel` may come from another.

    Work outside `transaction` commits at once. Driver errors come out as `StoreError`.
    Table names are given as packages write them: `t`, `dbo.t` or `[db].[dbo].[t]`, in any letter case.
    """

    label: str
    """What messages call this store, such as "PostgreSQL". Nothing else depends on it."""
    dialect = ""
    """Its own SQL, whichever driver carries it: tsql, postgres, duckdb, mysql, sqlite, oracle or db2."""
    has_one_writer = False
    """A second session that writes waits until the first has committed."""
    commits_once = False
    """Each commit replaces a whole file, so all the loads of one pump must share one `transaction`."""
    commits_later = False
    """It is inside the package's transaction, so `transaction` commits nothing."""
    has_savepoints = False
    rows_per_block = 0
    """If it is not 0, a load of just so many rows costs less, for each, than one of more or fewer."""
    reads_pending_rows = True
    """A query sees the rows that this session has loaded and not yet committed."""
    blocking_scope: str | None = None
    """Names the server, if its readers wait for its writers. A read there must end before a write begins."""

    @property
    def runs_tsql(self) -> bool:
        """Say whether T-SQL runs here, as it is or in translation."""
        return self.dialect == "tsql"

    @property
    def unwrapped(self) -> Store:
        """Return the store that holds the session, behind any that forward to it."""
        return self

    @abstractmethod
    def read(self, source: Query | str) -> AbstractContextManager[pa.RecordBatchReader]:
        """Stream a query's rows, or those of the named table, in batches of bounded size."""

    @abstractmethod
    def describe(self, table: str) -> Table:
        """Return the columns of a table, in order."""

    @abstractmethod
    def close(self) -> None:
        """Roll back what is pending and end the session."""

    @contextmanager
    def read_for_load(self, source: Query | str, expected: Callable[[], Collection[str]]) -> Iterator[Source]:
        """Read as `read` does. `expected` gives the names by which a file's header is told from a title."""
        with self.read(source) as rows:
            yield Source(rows)

    def tables(self) -> list[TableName]:
        """Return the tables, without views. One has a schema only if its bare name does not find it."""
        raise UnsupportedError(f"{self.label} cannot list its tables. Name each one.")

    def describe_destination(self, table: str, offered: pa.Schema) -> Table:
        """Return the table to load. A store with no columns of its own takes those that are offered."""
        return self.describe(table)

    def execute(self, query: Query, *, max_rows: int = 0) -> Result:
        """Run a batch to its end, and keep at most `max_rows` rows of its first result set."""
        raise UnsupportedError(f"{self.label} cannot run SQL statements. Bind the connection to a database.")

    def load(self, table: Table, batches: Iterable[pa.RecordBatch], options: LoadOptions) -> None:
        """Append rows, inside the caller's `transaction`.

        The batches share one schema: some of the table's columns, by exact name, each in its `Column.type`.
        """
        raise self._read_only()

    def relay(self, table: Table, offer: RelayOffer, options: LoadOptions) -> Iterable[pa.RecordBatch]:
        """Load the first rows undecoded, for as long as that is sure to equal `load` and none is refused.

        Return the batches that were taken and not loaded. The caller goes on with them.
        """
        return ()

    def transaction(self) -> AbstractContextManager[None]:
        """Commit when the block ends, or roll back if it raises. An inner block joins the outer one."""
        raise self._read_only()

    def check_transaction(self) -> None:  # noqa: B027
        """Raise now if the open `transaction` is bound to fail at its commit."""

    @property
    def in_transaction(self) -> bool:
        """Say whether a transaction is open. A store that cannot tell says yes."""
        return True

    def forbid_commit(self) -> None:  # noqa: B027
        """Let the open transaction only roll back, as it holds half of some work."""

    def keeps_undone_rows(self) -> bool:
        """Say, after a failure, whether a rollback leaves some of the last transaction's changes in place."""
        return False

    def savepoint(self) -> AbstractContextManager[None]:
        """Undo only the block's work if it raises. It must be inside a `transaction`.

        A `RowError` comes out as such only if the transaction can go on.
        """
        raise UnsupportedError(f"{self.label} has no savepoints.")

    def do_without_savepoints(self, can: bool) -> None:  # noqa: B027
        """Say whether the step can bear a `savepoint` that loses the whole transaction when it fails."""

    def load_unique(
        self, table: Table, batch: pa.RecordBatch, options: LoadOptions, clue: RowError
    ) -> dict[int, str] | None:
        """Load the rows that do not repeat a key, and say by position, in order, why `load` refuses the rest.

        `clue` is the error that `load` has raised for this batch. None means that the store cannot be sure
        of the same result, and the caller must then roll back to its savepoint.
        """
        return None

    def foresee_refusals(
        self, table: Table, batch: pa.RecordBatch, options: LoadOptions, clue: RowError | None = None
    ) -> dict[int, str]:
        """Say by position why `load` would refuse rows, as far as a store without savepoints can tell.

        `clue` is the error of a load that has since been rolled back.
        """
        return {}

    def cancel(self) -> None:  # noqa: B027
        """Interrupt the call in progress, which then raises."""

    def _read_only(self) -> UnsupportedError:
        return UnsupportedError(f"{self.label} can only be a source. Bind the destination to a database.")


def fetch(store: Store, sql: str, *parameters: object, native: bool = True) -> list[tuple[Any, ...]]:
    """Run a statement of our own, in the store's dialect or else in T-SQL, and return its rows."""
    return as_tuples(store.execute(Query(sql, parameters, native=native), max_rows=_MAX_FETCHED_ROWS).rows)


def as_tuples(rows: pa.Table | pa.RecordBatch | None) -> list[tuple[Any, ...]]:
    return [] if rows is None else list(zip(*(column.to_pylist() for column in rows.columns), strict=True))

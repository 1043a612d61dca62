"""What statements that are sent as a group need of the session that they run in."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

from airflow_provider_dts.stores.base import Table
from airflow_provider_dts.stores.sql.translation.engine import SqlEngine
from airflow_provider_dts.stores.sql.translation.frames import CallFrame
from airflow_provider_dts.stores.sql.translation.plain_values import NotPlainError
from airflow_provider_dts.stores.sql.translation.transactions import Transactions
from airflow_provider_dts.tsql.render.catalog import TableInfo
from airflow_provider_dts.tsql.render.context import SessionState

if TYPE_CHECKING:
    import pyarrow as pa

    from airflow_provider_dts.stores.sql.batching.sets import PlainTable, RowSource

LEAST_GROUP = 8
"""In statements or turns. Fewer would not pay for the look at the table's triggers."""
_MOST_TURNS = 2048
FEW_ROWS = 50
"""Statements that touch more rows than this, on average, gain little, and may be meant to commit singly."""
MOST_CHARACTERS = 4_000_000


class SetRunner(Protocol):
    """The part of a store's `BatchRunner` that groups use."""

    def plain_table(self, name: str) -> PlainTable | None: ...

    def as_source(self, rows: pa.RecordBatch) -> AbstractContextManager[RowSource]: ...


@dataclass
class GroupHost:
    engine: SqlEngine
    session: SessionState
    transactions: Transactions
    frames: Sequence[CallFrame]
    runner_for: Callable[[Table], SetRunner]
    affected: int = 0
    _verdicts: dict[str, tuple[TableInfo, PlainTable | None]] = field(default_factory=dict)

    def is_ready(self) -> bool:
        """Say whether a group may run now, and could be undone."""
        store, transactions = self.engine.store, self.transactions
        can_undo = store.has_savepoints or not store.in_transaction
        return can_undo and not (
            self.frames[-1].is_function or transactions.lost or transactions.is_uncommittable
        )

    def find_plain(self, table: TableInfo) -> PlainTable:
        """Describe a table, or raise `NotPlainError` for a view, or a table with a trigger or the like."""
        known, plain = self._verdicts.get(table.sql, (None, None))
        if known is not table:  # The catalog makes a new one after a change.
            plain = self.runner_for(Table(table.sql, ())).plain_table(table.sql)
            self._verdicts[table.sql] = table, plain
        if not plain:
            raise NotPlainError
        return plain

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        store = self.engine.store
        is_own = not store.in_transaction
        with store.transaction() if is_own else store.savepoint(), self.engine.grouping(is_own=is_own):
            yield


class Pace:
    """Decides how many turns run singly before the next try at a group, so that tries in vain cost little."""

    def __init__(self) -> None:
        self.singles, self._most = LEAST_GROUP, 8 * LEAST_GROUP

    def most(self, affected: int) -> int:
        """Return how many turns to try, after single ones that touched this many rows."""
        return self._most if affected <= FEW_ROWS * self.singles else 0

    def note(self, count: int) -> None:
        """Call with the number of turns that the try has run."""
        is_full = count == self._most
        # What cut a group short must run by itself.
        self.singles = int(not is_full) if count else min(max(4 * self.singles, LEAST_GROUP), _MOST_TURNS)
        self._most = min((8 if is_full else 2) * max(count, LEAST_GROUP), _MOST_TURNS)

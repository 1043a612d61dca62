"""The table `dts_loads`: how far each batched load has got, and which writer alone may go on with it."""

from __future__ import annotations

import hashlib
import uuid
from typing import NamedTuple

from airflow_provider_dts.errors import DtsError, MissingTableError, StoreError
from airflow_provider_dts.runtime.state import Attempt
from airflow_provider_dts.sqltext.own_tables import LOADS_TABLE
from airflow_provider_dts.stores.base import Query, Store, Table, fetch

DEFINITION = (
    f"CREATE TABLE {LOADS_TABLE} (load_id varchar(32) NOT NULL PRIMARY KEY, attempt varchar(32) NOT NULL, "
    "finished int NOT NULL, source_rows bigint NOT NULL, fingerprint varchar(64) NOT NULL, "
    "rows_before bigint NOT NULL, rows_loaded bigint NOT NULL)"
)
UNCOUNTED = -1
"""As `rows_before`: the table's row count has not been seen to rise with the load."""

_HALF = 16
"""The column `attempt` holds this much of the attempt's id, and then as much of its writer's."""


class Checkpoint(NamedTuple):
    """How far a load has got."""

    finished: int = 0
    source_rows: int = 0
    fingerprint: str = "none"
    rows_before: int = 0
    rows_loaded: int = 0


def has_table(store: Store) -> bool:
    try:
        return bool(store.describe(LOADS_TABLE))
    except MissingTableError:
        return False


def create_table(store: Store) -> None:
    try:
        fetch(store, DEFINITION)
    except StoreError:
        if not has_table(store):  # Another step may have created it meanwhile.
            raise


class LoadRecord:
    """One writer's hold on a load's row. Each claim fences out every writer before it."""

    def __init__(self, store: Store, package: str, step: str, table: Table, attempt: Attempt) -> None:
        self.id = _digest(package, step, table.sql_name)
        if attempt.share:  # The shares of one load begin alike, so that each can find the others.
            self.id = self.id[:_HALF] + _digest(attempt.share)[:_HALF]
        self._store, self._table = store, table
        self._attempt, self._writer = attempt.id[:_HALF].ljust(_HALF, "0"), uuid.uuid4().hex[:_HALF]
        self._predecessor: str | None = None
        """The attempt whose rows the claim found."""

    def is_open(self, *, counts_own: bool) -> bool:
        """Say whether there is a load to go on with. `counts_own` includes one that this attempt ended."""
        found = self._read(self.id)
        return found is not None and self._continues(*found, counts_own)

    def has_other_shares(self) -> bool:
        """Say whether another map index of this step has loaded the same table."""
        sql = f"SELECT load_id FROM {LOADS_TABLE} WHERE load_id LIKE ? AND load_id <> ?"
        return bool(fetch(self._store, sql, f"{self.id[:_HALF]}%", self.id))

    @property
    def found_own_rows(self) -> bool:
        """Say whether the claim found the rows of an earlier try of this same attempt."""
        return self._predecessor == self._attempt

    def claim(self, *, counts_own: bool) -> Checkpoint:
        """Become the load's only writer, and return the place that the writers before have left."""
        try:
            return self._claim(counts_own)
        except StoreError:
            if self._store.commits_later or not self._read(self.id):
                raise
            return self._claim(counts_own)  # Two first writers met, and the other one inserted the row.

    def fence(self) -> None:
        """Stop whoever is writing an unfinished load, and leave its place as it is."""
        with self._store.transaction():
            if (found := self._lock()) and not found[1].finished:
                self._update(found[0][:_HALF], found[1])

    def save(self, place: Checkpoint, *, resumed: bool) -> None:
        """Write the place, in the transaction that commits its rows, or raise if the claim is lost."""
        owners = (self._attempt + self._writer, (self._predecessor or self._attempt) + self._writer)
        changed = self._update(self._attempt, place, " AND attempt IN (?, ?)", *owners)
        # Not every driver counts the rows that an UPDATE changed.
        if changed != 1 and self._read(self.id) != (owners[0], place):
            raise self.fenced()
        if resumed and self._predecessor not in (None, self._attempt):
            # Should that attempt be retried or cleared, it must know that its load was carried on.
            if not self._read(key := _digest(self.id, str(self._predecessor))):
                self._insert(key, owners[1], Checkpoint(finished=1))
            self._predecessor = None

    def is_fenced(self) -> bool:
        return (found := self._read(self.id)) is not None and not found[0].endswith(self._writer)

    def fenced(self) -> DtsError:
        return DtsError(
            f"Another run has taken over this load into {self._table.sql_name}, so this one stops. "
            "Look at the newer run for the result."
        )

    def _claim(self, counts_own: bool) -> Checkpoint:
        with self._store.transaction():
            if not (found := self._lock()):
                self._insert(self.id, self._attempt + self._writer, Checkpoint())
                return Checkpoint()
            owner, place = found
            if not (self._continues(owner, place, counts_own) and place.rows_loaded):
                self._update(self._attempt, Checkpoint())
                return Checkpoint()
            # The rows stay that attempt's until this one has proved that it has the same source.
            self._predecessor = owner[:_HALF]
            self._update(self._predecessor, place)
            return place

    def _continues(self, owner: str, place: Checkpoint, counts_own: bool) -> bool:
        return not place.finished or (
            counts_own
            and (owner.startswith(self._attempt) or bool(self._read(_digest(self.id, self._attempt))))
        )

    def _lock(self) -> tuple[str, Checkpoint] | None:
        """Read the row, which no other writer can then change. An UPDATE locks it in every database."""
        fetch(self._store, f"UPDATE {LOADS_TABLE} SET finished = finished WHERE load_id = ?", self.id)
        return self._read(self.id)

    def _read(self, key: str) -> tuple[str, Checkpoint] | None:
        sql = f"SELECT attempt, {', '.join(Checkpoint._fields)} FROM {LOADS_TABLE} WHERE load_id = ?"
        for owner, finished, source_rows, fingerprint, before, loaded in fetch(self._store, sql, key):
            return owner, Checkpoint(int(finished), int(source_rows), fingerprint, int(before), int(loaded))
        return None

    def _insert(self, key: str, owner: str, place: Checkpoint) -> None:
        fetch(self._store, f"INSERT INTO {LOADS_TABLE} VALUES (?, ?, ?, ?, ?, ?, ?)", key, owner, *place)

    def _update(self, attempt: str, place: Checkpoint, condition: str = "", *values: str) -> int:
        assignments = ", ".join(f"{name} = ?" for name in ("attempt", *Checkpoint._fields))
        sql = f"UPDATE {LOADS_TABLE} SET {assignments} WHERE load_id = ?{condition}"
        parameters = [attempt + self._writer, *place, self.id, *values]
        return self._store.execute(Query(sql, parameters, native=True)).affected


def _digest(*parts: str) -> str:
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:32]

"""The table `dts_commits`. A row in it commits with a database's work, and so proves that work."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from airflow_provider_dts.errors import DtsError, MissingTableError, StoreError
from airflow_provider_dts.runtime.introspection import introspector_of
from airflow_provider_dts.sqltext.own_tables import COMMITS_TABLE
from airflow_provider_dts.stores.base import Store, fetch
from airflow_provider_dts.stores.postgres.deletes import Deletes
from airflow_provider_dts.stores.sql.rollback import roll_back, throwaway_transaction
from airflow_provider_dts.transactions.databases import Database

_MAX_KEY_LENGTH = 160


class Follower(BaseModel):
    """A participant that commits after the decider."""

    model_config = ConfigDict(defer_build=True)

    connection: str
    address: str
    xid: str | None = None
    """PostgreSQL's id of its transaction."""
    xid_is_reserved: bool = False
    """No other transaction can have that id, even after a crash of the server."""
    gid: str | None = None
    """The name under which it is prepared."""
    deletes: Deletes | None = None
    """All of its work, if that can be repeated."""
    has_receipt: bool = False
    """It wrote a row of its own to `dts_commits`."""
    committed: bool = False
    """It is known to have."""

    def __str__(self) -> str:
        return f"{self.connection!r} ({self.address})"


class Marker(BaseModel):
    model_config = ConfigDict(defer_build=True)

    key: str
    transaction: str
    decided_at: str = Field(default_factory=lambda: datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S UTC"))
    followers: list[Follower] = []

    def receipt(self, follower: Follower) -> Marker:
        return Marker(key=f"{self.transaction}/{digest(follower.address)}", transaction=self.transaction)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def key_of(package: str) -> str:
    """Return the package's key in the table. It is ASCII, and so safe in any code page."""
    plain = package.encode("ascii", "backslashreplace").decode()
    return plain if len(plain) <= _MAX_KEY_LENGTH else f"{plain[:_MAX_KEY_LENGTH]} {digest(package)}"


def gid_prefix(key: str, decider: Database | None = None) -> str:
    """Return how a prepared transaction's name starts: whose it is, and where the decision on it is kept."""
    return f"dts_{digest(key)}_{digest(decider.address) + '_' if decider else ''}"


def definition(store: Store) -> str:
    return (
        f"CREATE TABLE {COMMITS_TABLE} (package varchar(200) NOT NULL PRIMARY KEY, "
        "transaction_id varchar(32) NOT NULL, decided_at varchar(32) NOT NULL, "
        f"participants {introspector_of(store).long_text_type} NOT NULL)"
    )


def find_table(store: Store) -> str | None:
    """Return the table's full name, or None if it is absent or this login may not write to it."""
    if not introspector_of(store).may_insert(COMMITS_TABLE):
        return None
    try:
        return store.describe(COMMITS_TABLE).sql_name
    except MissingTableError:
        return None


def require_table(database: Database, store: Store) -> str:
    if name := find_table(store):
        return name
    cause = None
    try:
        fetch(store, definition(store))
    except StoreError as error:  # Another package may have just created it.
        cause = error
    if name := find_table(store):
        return name
    raise DtsError(
        f"A transaction that writes to several databases needs the table {COMMITS_TABLE} on {database}, "
        f"which this login can neither write nor create. {cause or ''}\n"
        f"Create it, and grant SELECT, INSERT, UPDATE and DELETE on it:\n{definition(store)}"
    )


class Markers:
    def __init__(self, store: Store, table: str) -> None:
        self._store = store
        self._table = table

    def insert(self, marker: Marker) -> None:
        sql = f"INSERT INTO {self._table} (package, transaction_id, decided_at, participants)"
        values = marker.key, marker.transaction, marker.decided_at, _followers(marker)
        fetch(self._store, f"{sql} VALUES (?, ?, ?, ?)", *values)

    def update(self, marker: Marker) -> None:
        sql = f"UPDATE {self._table} SET participants = ? WHERE package = ? AND transaction_id = ?"
        fetch(self._store, sql, _followers(marker), marker.key, marker.transaction)

    def remove(self, marker: Marker) -> None:
        sql = f"DELETE FROM {self._table} WHERE package = ? AND transaction_id = ?"
        fetch(self._store, sql, marker.key, marker.transaction)

    @contextmanager
    def probe(self, key: str) -> Iterator[Marker | None]:
        """Yield the marker. If there is none, none can be written until the block ends.

        A SELECT would miss the row of a dead client whose commit is still in flight. An INSERT waits for it.
        """
        with throwaway_transaction(self._store) as block:
            try:
                self.insert(Marker(key=key, transaction="probe"))
            except StoreError as error:
                roll_back(block)
                if not (found := self._read(key)):
                    raise StoreError(
                        f"Cannot tell whether an earlier commit finished. {error}\n"
                        f"If another session holds a lock on {COMMITS_TABLE}, wait for it or end it, "
                        "and run again."
                    ) from None
            else:
                found = None
            yield found

    def _read(self, key: str) -> Marker | None:
        sql = f"SELECT transaction_id, decided_at, participants FROM {self._table} WHERE package = ?"
        for transaction, decided_at, followers in fetch(self._store, sql, key):
            try:
                listed = _Followers.model_validate_json(followers).followers
            except ValidationError:
                raise DtsError(
                    f"The row for {key!r} in {COMMITS_TABLE} cannot be read. It stands for a commit of "
                    f"{decided_at} that may be unfinished. Check the databases that it names, then delete it."
                ) from None
            return Marker(key=key, transaction=transaction, decided_at=decided_at, followers=listed)
        return None


def look_up(store: Store, key: str) -> Marker | None:
    if not (table := find_table(store)):
        return None
    with Markers(store, table).probe(key) as found:
        return found


class _Followers(BaseModel):
    model_config = ConfigDict(defer_build=True)

    followers: list[Follower]


def _followers(marker: Marker) -> str:
    return json.dumps(_Followers(followers=marker.followers).model_dump(exclude_defaults=True))  # ASCII.

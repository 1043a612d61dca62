"""Finds what a run that died left half committed, and finishes it or says exactly how things stand."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping
from contextlib import nullcontext, suppress

from airflow_provider_dts.errors import DtsError, StoreError
from airflow_provider_dts.sqltext.own_tables import COMMITS_TABLE
from airflow_provider_dts.stores.base import Store
from airflow_provider_dts.stores.postgres import deletes
from airflow_provider_dts.stores.postgres import transactions as postgres
from airflow_provider_dts.transactions.databases import Database, Signal
from airflow_provider_dts.transactions.markers import (
    Follower,
    Marker,
    Markers,
    find_table,
    gid_prefix,
    look_up,
    require_table,
)
from airflow_provider_dts.transactions.postgres_participant import reserve_xid

log = logging.getLogger(__name__)


class Recovery:
    """What one run has found on the databases that it has come to know."""

    def __init__(self, key: str) -> None:
        self.key = key
        self._databases: dict[str, Database] = {}
        self._markers: dict[str, tuple[Marker, Database]] = {}
        """By transaction, each with its decider."""
        self._prepared: dict[str, Database] = {}

    def survey(self, database: Database, signal: Signal) -> None:
        """Note what earlier runs left on the database, and change nothing."""
        if database.address in self._databases:
            return
        with database.visit(signal) as store:
            if database.kind == "postgres":
                self._prepared |= dict.fromkeys(postgres.prepared(store, gid_prefix(self.key)), database)
            if marker := look_up(store, self.key):
                self._markers[marker.transaction] = marker, database
        self._databases[database.address] = database

    @property
    def can_repair(self) -> bool:
        return any(not self._strangers(marker) for marker, _ in self._markers.values()) or any(
            self._decider_of(gid) for gid in self._orphans()
        )

    def repair(self, signal: Signal) -> None:
        for marker, decider in list(self._markers.values()):
            if not self._strangers(marker):
                finish(marker, decider, self._databases, signal)
                del self._markers[marker.transaction]
                for follower in marker.followers:
                    self._prepared.pop(follower.gid or "", None)
        for gid in self._orphans():
            if known_decider := self._decider_of(gid):
                self._settle(gid, known_decider, signal)
                del self._prepared[gid]

    @property
    def obstacle(self) -> str | None:
        """Describe an unfinished commit that involves a database which this run has not reached."""
        for marker, decider in self._markers.values():
            return (
                f"The transaction of {marker.decided_at} committed on {decider}, and may not have on "
                f"{_listed(self._strangers(marker))}, which this run has not reached. Bind the package as "
                f"it was then and run it again. Or mend it by hand, and {_removal(marker, decider)}"
            )
        for gid, database in self._prepared.items():
            return (
                f"The transaction {gid} is left prepared on {database}, and the database that decided it "
                "is not among this run's. Bind the package as it was then and run it again. Or, if that "
                f"database has a row for {self.key!r} in {COMMITS_TABLE}, run COMMIT PREPARED '{gid}', "
                f"and otherwise ROLLBACK PREPARED '{gid}'."
            )
        return None

    def _strangers(self, marker: Marker) -> list[Follower]:
        return [
            each for each in marker.followers if each.address not in self._databases and not each.committed
        ]

    def _orphans(self) -> list[str]:
        decided = {each.gid for marker, _ in self._markers.values() for each in marker.followers}
        return [gid for gid in self._prepared if gid not in decided]

    def _decider_of(self, gid: str) -> Database | None:
        databases = self._databases.values()
        return next(
            (database for database in databases if gid.startswith(gid_prefix(self.key, database))), None
        )

    def _settle(self, gid: str, decider: Database, signal: Signal) -> None:
        database = self._prepared[gid]
        with (
            decider.visit(signal) as deciding,
            database.visit(signal) as store,
            # Asked again, and held meanwhile: the transaction may be that of a run that is alive.
            Markers(deciding, require_table(decider, deciding)).probe(self.key) as marker,
        ):
            if not postgres.prepared(store, gid):
                return
            commit = bool(marker and marker.transaction in gid)
            postgres.end_prepared(store, gid, commit=commit)
        if not commit:
            log.warning(
                "An earlier run ended before it committed anything. What it left prepared on %s is now "
                "rolled back.",
                database,
            )


def finish(
    marker: Marker, decider: Database, databases: Mapping[str, Database], signal: Signal | None = None
) -> None:
    """Bring the followers up to their decider, which has committed. Raise if one stays behind."""
    told, behind = [f"The transaction of {marker.decided_at} committed on {decider}."], False
    for follower in marker.followers:
        try:
            with nullcontext() if follower.committed else databases[follower.address].visit(signal) as store:
                news = (
                    _catch_up(follower, store, databases[follower.address], marker, decider)
                    if store
                    else None
                )
        except StoreError as error:
            raise DtsError(
                f"{' '.join(told)} It is not yet finished on {follower}: {error}\n"
                "Run the package again: it will take this up before it reads anything."
            ) from None
        told.append(f"On {follower} it {news or 'committed too'}.")
        behind |= not follower.committed
    with decider.visit(signal) as store:
        markers = Markers(store, require_table(decider, store))
        if behind:
            with suppress(StoreError):
                markers.update(marker)
            raise DtsError(
                f"{' '.join(told)} Running the package again could apply work twice, so it is refused. "
                f"Do by hand what is missing, and {_removal(marker, decider)}"
            )
        markers.remove(marker)
    log.warning("%s", " ".join(told))
    for follower in marker.followers:
        if follower.has_receipt and (database := databases.get(follower.address)):
            with suppress(DtsError), database.visit(signal) as store:
                Markers(store, require_table(database, store)).remove(marker.receipt(follower))


def _catch_up(
    follower: Follower, store: Store, database: Database, marker: Marker, decider: Database
) -> str | None:
    """Commit the follower if that can be done. Return any news, other than that it had committed."""
    committed, news = None, None
    if follower.xid:
        if follower.gid and postgres.prepared(store, follower.gid):
            news = "was left prepared, and is now committed"
        committed = postgres.has_committed(store, follower.xid, follower.gid)
        if committed and not (follower.gid or follower.xid_is_reserved):
            committed = None  # A server that crashed may have given the id to another transaction.
    elif follower.has_receipt and (database.has_one_writer or find_table(store)):
        # In a file, the table itself may have been part of the transaction.
        committed = look_up(store, marker.receipt(follower).key) is not None
    if follower.deletes and (committed is False or deletes.any_present(store, follower.deletes)):
        return _repeat(follower, follower.deletes, database, store, marker, decider)
    follower.committed = bool(committed)
    if committed is None:
        return "may or may not have committed, and that database cannot tell"
    return news if committed else "did not commit"


class _ChangedError(Exception):
    pass


def _repeat(
    follower: Follower,
    rows: deletes.Deletes,
    database: Database,
    store: Store,
    marker: Marker,
    decider: Database,
) -> str:
    what = ", ".join(f"{len(listed):,} row(s) from {table}" for table, listed in rows.items())
    try:
        with store.transaction():
            if not deletes.repeat(store, rows):
                raise _ChangedError
            # So that a crash just after this commit is not taken for one before it.
            follower.xid = postgres.own_xid(store)
            follower.xid_is_reserved = reserve_xid(database, store)
            with decider.visit() as deciding:
                Markers(deciding, require_table(decider, deciding)).update(marker)
    except _ChangedError:
        return f"did not commit its delete of {what}, and those rows have changed since"
    follower.committed = True
    return f"had not committed, so its delete of {what} is now repeated"


def _listed(followers: Iterable[Follower]) -> str:
    return " and ".join(map(str, followers))


def _removal(marker: Marker, decider: Database) -> str:
    return (
        f"then run this on {decider.connection!r}: "
        f"DELETE FROM {COMMITS_TABLE} WHERE transaction_id = '{marker.transaction}'"
    )

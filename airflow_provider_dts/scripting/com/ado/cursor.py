"""A place among a recordset's rows, as they are filtered and sorted, and the edit made there."""

from __future__ import annotations

from bisect import bisect_left, insort
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from airflow_provider_dts.scripting.com.ado.criteria import parse_criteria, sorted_rows
from airflow_provider_dts.scripting.com.ado.errors import NO_CURRENT_RECORD, ado_error
from airflow_provider_dts.scripting.com.ado.rows import AdoRows, Edit
from airflow_provider_dts.vbscript import ScriptError


class Cursor:
    def __init__(self, rows: AdoRows) -> None:
        self.rows = rows
        self.place = 0
        """In the view. Before it is -1."""
        self.on_deleted = False
        """The row that was at `place` is gone, and the next one is not current until a move."""
        self.edit: Edit | None = None
        self.criteria = self.order = ""
        self.chunks: dict[tuple[int, int], int] = {}
        """How far GetChunk has read its latest row and column."""
        self._places: dict[int, int] | None = None
        """By row, in a sorted view, as if no row had left it since."""
        self._gaps: list[int] = []
        """In order, the `_places` of the rows that have left."""
        rows.cursors.add(self)
        for cursor in rows.cursors if self._clones() else ():
            cursor.view = cursor.view  # Listed now, as a clone may change the rows.

    @cached_property
    def view(self) -> list[int]:
        """Return the rows' numbers. With no filter or clone they are listed late, as a filter may follow."""
        return sorted_rows(self.rows.live(), self.order, self.rows)

    @property
    def is_before_first(self) -> bool:
        return not self.on_deleted and (self.place < 0 or not self.view)

    @property
    def is_after_last(self) -> bool:
        return not self.on_deleted and (self.place >= len(self.view) or not self.view)

    @property
    def row(self) -> int:
        if self.on_deleted or not 0 <= self.place < len(self.view):
            raise no_current_record()
        return self.view[self.place]

    def place_of(self, row: int) -> int | None:
        if not self.order:
            place = bisect_left(self.view, row)
            return place if self.view[place : place + 1] == [row] else None
        if self._places is None:
            self._places, self._gaps = {number: place for place, number in enumerate(self.view)}, []
        known = self._places.get(row)
        return None if known is None else known - bisect_left(self._gaps, known)

    def go(self, place: int) -> None:
        self.place, self.on_deleted = max(-1, min(place, len(self.view))), False
        self.chunks.clear()

    def move(self, count: int) -> None:
        if (count > 0 and self.is_after_last) or (count < 0 and self.is_before_first):
            raise no_current_record()
        if count:
            self.go(self.place + count - (self.on_deleted and count > 0))

    def arrange(self, criteria: str, order: str) -> None:
        if criteria:
            passes, candidates = parse_criteria(criteria, self.rows)
            numbers = self.rows.live() if candidates is None else sorted(candidates - self.rows.deleted)
            self.view = sorted_rows(list(filter(passes, numbers)), order, self.rows)
        elif order != self.order or self._clones():
            self.view = sorted_rows(self.rows.live(), order, self.rows)
        else:
            vars(self).pop("view", None)
        self.criteria, self.order, self._places = criteria, order, None
        self.place, self.on_deleted = 0, False
        self.chunks.clear()

    def find(self, criteria: str, skip: int, step: int) -> None:
        passes, candidates = parse_criteria(criteria, self.rows)
        end = len(self.view) if step > 0 else -1
        start = max(0, min(self.place, len(self.view) - 1)) if self.place != end else end
        places: Sequence[int] = range(start + max(skip, 0) * step, end, step) if self.view else ()
        # Among many candidates, the next is soon met without the index.
        if candidates is not None and len(candidates) ** 2 < len(places):
            found = map(self.place_of, candidates)
            places = sorted(place for place in found if place is not None and place in places)[::step]
        self.go(next((place for place in places if passes(self.view[place])), end))

    def add(self) -> None:
        # The view is listed before the row is there.
        for cursor in [self, *(clone for clone in self._clones() if not clone.criteria)]:
            if cursor._places is not None:
                cursor._places[self.rows.count] = len(cursor.view) + len(cursor._gaps)
            cursor.view.append(self.rows.count)
        self.rows.add()
        self.go(len(self.view) - 1)
        self.edit = Edit("insert")

    def assign(self, column: int, value: object) -> None:
        row, edit = self.row, self.edit or Edit("update")
        self.rows.assign(row, column, value, edit)
        self.edit = edit

    def finish_edit(self, save: Callable[[int, Edit], None]) -> None:
        if self.edit:
            save(self.row, self.edit)
            self.edit = None

    def cancel_edit(self) -> None:
        if self.edit:
            self.rows.undo(self.row, self.edit)
            if self.edit.kind == "insert":
                self._remove_current()
                self.go(self.place - 1)
            self.edit = None

    def delete(self, save: Callable[[int, Edit], None]) -> None:
        row, deletion = self.row, Edit("delete")
        if edit := self.edit.then(deletion) if self.edit else deletion:
            save(row, edit)
        self.rows.deleted.add(row)
        self._remove_current()
        self.edit, self.on_deleted = None, True

    def _remove_current(self) -> None:
        row = self._remove(self.place)
        for clone in self._clones():
            if (place := clone.place_of(row)) is not None:
                clone._remove(place)
                if place == clone.place:
                    clone.edit, clone.on_deleted = None, True
                clone.place -= place < clone.place

    def _remove(self, place: int) -> int:
        row = self.view.pop(place)
        if self._places is not None:
            insort(self._gaps, self._places.pop(row))
        return row

    def _clones(self) -> list[Cursor]:
        return [each for each in self.rows.cursors if each is not self]

    def saved(self) -> list[Any]:
        view = None if self.view == list(range(self.rows.count)) else self.view
        edit = self.edit and (self.edit.kind, self.edit.before)
        return [self.rows.saved(), view, edit, self.place, self.on_deleted, self.criteria, self.order]

    @classmethod
    def restored(cls, saved: list[Any]) -> Cursor:
        cursor = cls(AdoRows.restored(saved[0]))
        view, edit, cursor.place, cursor.on_deleted, cursor.criteria, cursor.order = saved[1:]
        cursor.view, cursor.edit = cursor.view if view is None else view, edit and Edit(*edit)
        return cursor


def no_current_record() -> ScriptError:
    return ado_error(NO_CURRENT_RECORD, "Either BOF or EOF is True, or the current record has been deleted.")

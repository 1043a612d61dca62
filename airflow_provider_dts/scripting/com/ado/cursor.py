"""A place among a recordset's rows, as they are filtered and sorted, and the edit made there."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from airflow_provider_dts.scripting.com.ado.criteria import parse_criteria, sorted_rows
from airflow_provider_dts.scripting.com.ado.errors import NO_CURRENT_RECORD, ado_error
from airflow_provider_dts.scripting.com.ado.rows import AdoRows, Edit
from airflow_provider_dts.vbscript import ScriptError


class Cursor:
    def __init__(self, rows: AdoRows) -> None:
        self.rows = rows
        self.view = list(range(rows.count))
        self.place = 0
        """In the view. Before it is -1."""
        self.on_deleted = False
        """The row that was at `place` is gone, and the next one is not current until a move."""
        self.edit: Edit | None = None
        self.criteria = self.order = ""
        self.chunks: dict[tuple[int, int], int] = {}
        """How far GetChunk has read its latest row and column."""
        self._places: dict[int, int] = {}
        rows.cursors.add(self)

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
        known = self._places.get(row)
        if known is None or self.view[known : known + 1] != [row]:  # The view has changed.
            self._places = {number: place for place, number in enumerate(self.view)}
        return self._places.get(row)

    def go(self, place: int) -> None:
        self.place, self.on_deleted = max(-1, min(place, len(self.view))), False
        self.chunks.clear()

    def move(self, count: int) -> None:
        if (count > 0 and self.is_after_last) or (count < 0 and self.is_before_first):
            raise no_current_record()
        if count:
            self.go(self.place + count - (self.on_deleted and count > 0))

    def arrange(self, criteria: str, order: str) -> None:
        numbers = self.rows.live()
        if criteria:
            numbers = list(filter(parse_criteria(criteria, self.rows), numbers))
        self.view = sorted_rows(numbers, order, self.rows)
        self.criteria, self.order = criteria, order
        self.go(0)

    def find(self, criteria: str, skip: int, step: int) -> None:
        test = parse_criteria(criteria, self.rows)
        end = len(self.view) if step > 0 else -1
        start = max(0, min(self.place, len(self.view) - 1)) if self.place != end else end
        places = range(start + max(skip, 0) * step, end, step) if self.view else ()
        self.go(next((place for place in places if test(self.view[place])), end))

    def add(self) -> None:
        row = self.rows.add()
        self.view.append(row)
        for clone in self._clones():
            if not clone.criteria:
                clone.view.append(row)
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
        row = self.view.pop(self.place)
        for clone in self._clones():
            if (place := clone.place_of(row)) is not None:
                del clone.view[place]
                if place == clone.place:
                    clone.edit, clone.on_deleted = None, True
                clone.place -= place < clone.place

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

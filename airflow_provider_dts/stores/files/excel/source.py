"""Reads an area of a sheet as a table. Each column takes a type that holds every one of its cells."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import datetime, time
from itertools import islice, repeat

import pyarrow as pa
import pyarrow.compute as pc

from airflow_provider_dts.errors import StoreError
from airflow_provider_dts.locales import locale_of
from airflow_provider_dts.stores.base import Column
from airflow_provider_dts.stores.endpoint import Endpoint
from airflow_provider_dts.stores.files import footers, titles
from airflow_provider_dts.stores.files.excel.areas import MAX_ROWS, Area, column_letters
from airflow_provider_dts.stores.files.excel.grid import Grid, are_whole, cell_text, cell_value
from airflow_provider_dts.stores.files.excel.workbook import Workbook

CELLS_PER_BATCH = 1 << 18
_TYPES = {
    frozenset({bool}): (pa.bool_(), "boolean"),
    frozenset({int}): (pa.int64(), "number"),
    frozenset({float}): (pa.float64(), "number"),
    frozenset({int, float}): (pa.float64(), "number"),
    frozenset({datetime}): (pa.timestamp("us"), "date"),
    frozenset({time}): (pa.time64("us"), "time"),
}


class SheetSource:
    def __init__(
        self, workbook: Workbook, table: str, endpoint: Endpoint, expected: Callable[[], Collection[str]]
    ) -> None:
        area = workbook.require(table)
        self._endpoint, self._name = endpoint, area.sheet
        self._place = f"{area.sheet!r} in {workbook.path}"
        self._sheet = workbook.sheet(area.sheet)
        self._grid = Grid(self._sheet, area, endpoint.header)
        if not self._grid.span:
            raise StoreError(f"{table} in {workbook.path} is empty, so it has no columns.")
        self._point = locale_of(endpoint.locale).decimal if endpoint.locale else "."
        self._passed_over = Counter[str]()
        if endpoint.header and not endpoint.exact and area == Area(area.sheet) and not self._grid.is_empty:
            self._pass_title(expected())
        self._doubt: StoreError | None = None
        self._found: list[set[type]] = [set() for _ in self._grid.span]
        self._parts: list[list[pa.Array]] = []
        """Some rows at a time. Each column has a type that holds its cells in those rows."""
        self._read(area.rows.start)

    def columns(self) -> list[Column]:
        return [
            Column(name, *_type_of(found)) for name, found in zip(self._grid.names, self._found, strict=True)
        ]

    def batches(
        self, positions: Sequence[int], schema: pa.Schema, passed_over: Counter[str]
    ) -> Iterator[pa.RecordBatch]:
        passed_over.update(+self._passed_over)
        for part in self._parts:
            arrays = [self._widened(part[at], kind) for at, kind in zip(positions, schema.types, strict=True)]
            yield pa.record_batch(arrays, schema=schema)
        if self._doubt:  # Not sooner, as a pump's `last_row` may stop above it.
            raise self._doubt

    def _keep(self, rows: Sequence[Sequence[object]]) -> None:
        if rows:
            self._parts.append(list(map(self._array, zip(*rows, strict=True), self._found)))

    def _array(self, cells: Sequence[object], found: set[type]) -> pa.Array:
        """Return the cells as one array, and add to `found` the types that `cell_value` gives them."""
        types = set(map(type, cells)) - {type(None)}
        if types == {float}:
            numbers = pc.add(pa.array(cells, pa.float64()), 0.0)  # Adding makes 0 of -0.
            found.add(int if are_whole(numbers) else float)
            return numbers
        values = cells if types <= {str} else list(map(cell_value, cells))
        if values is not cells:
            types = set(map(type, values)) - {type(None)}
        found |= types
        kind, _ = _type_of(types)
        return pa.array(values if kind != pa.string() or types <= {str} else map(self._text, cells), kind)

    def _widened(self, values: pa.Array, kind: pa.DataType) -> pa.Array:
        if values.null_count == len(values):
            return pa.nulls(len(values), kind)
        if kind == pa.string() != values.type:
            return pa.array(map(self._text, values.to_pylist()), kind)
        return values.cast(kind)

    def _text(self, cell: object) -> str | None:
        """Write a number among text with the locale's decimal mark, by which it will be read."""
        text = cell_text(cell)
        return text.replace(".", self._point) if text and type(cell) is float else text

    def _pass_title(self, expected: Collection[str]) -> None:
        numbers, cells = zip(*islice(self._grid.filled_rows(), titles.REACH), strict=True)
        rows = [[(cell_text(cell) or "").strip() for cell in row] for row in cells]
        found = titles.find_header(rows, expected)
        if found == 0 or (found is None and not titles.looks_like_title(rows[0], rows[1:])):
            return
        if found:
            is_apart = numbers[found] > numbers[found - 1] + 1
            if titles.is_title([*rows[:found], *[[]] * is_apart], rows[found]):
                titles.log_title(self._place, rows[:found])
                self._passed_over["title"] = found
                self._start_at(numbers[found])
                return
        likely = numbers[found or max(range(len(rows)), key=lambda at: sum(map(bool, rows[at])))]
        left, right = column_letters(self._grid.span[0]), column_letters(self._grid.span[-1])
        raise StoreError(
            f"Row {numbers[0] + 1} of {self._place} looks like a title, not a header: "
            f"{titles.shown(rows[:1])}. Read the table as {self._name}${left}{likely + 1}:{right}, or give "
            "another range. If it is the header, set the connection's `exact: true`."
        )

    def _start_at(self, top: int) -> None:
        """Make that row the header, and drop the columns at either side that only the title used."""
        area = Area(self._name, range(top, MAX_ROWS))
        unused = list(range(len(self._grid.span)))
        for _, row in Grid(self._sheet, area, True).filled_rows():
            if not (unused := [at for at in unused if row[at] is None]):
                break
        used = [column for at, column in enumerate(self._grid.span) if at not in unused]
        self._grid = Grid(self._sheet, area._replace(columns=range(used[0], used[-1] + 1)), True)

    def _read(self, start: int) -> None:
        """Keep the rows of data. A footer must not be typed with them, as its label would make them text."""
        endpoint, count, unkeyed, end = self._endpoint, 0, 0, 0
        reach = footers.REACH if endpoint.footer_rows is None else endpoint.footer_rows
        batch_rows = CELLS_PER_BATCH // len(self._grid.span)
        held: list[Sequence[object]] = []
        for end, row in self._rows():  # noqa: B007
            count += 1
            unkeyed += row[0] is None
            held.append(row)
            if len(held) == batch_rows + reach:
                self._keep(held[:batch_rows])
                del held[:batch_rows]
        if count:
            above = self._passed_over["title"] + endpoint.header
            self._passed_over["empty"] = end + 1 - start - above - count
        if endpoint.footer_rows is not None:
            size = self._passed_over["footer"] = min(reach, count)
        elif size := footers.totals_size(tail := _as_text(held[-reach:])):
            self._doubt = footers.question(self._place, tail[-size:], count, unkeyed)
            size = size if self._doubt else 0
        self._keep(held[: len(held) - size])

    def _rows(self) -> Iterator[tuple[int, Sequence[object]]]:
        """Yield the numbered rows below the header, the footer among them."""
        empty, following = [None] * len(self._grid.span), self._grid.top
        for number, row in self._grid.filled_rows():
            if self._endpoint.exact:
                yield from zip(range(following, number), repeat(empty))
            if number > self._grid.top or not self._endpoint.header:
                yield number, row
            following = number + 1


def _type_of(found: set[type]) -> tuple[pa.DataType, str]:
    return _TYPES.get(frozenset(found), (pa.string(), "text"))


def _as_text(rows: Iterable[Sequence[object]]) -> pa.RecordBatch:
    arrays = [pa.array(map(cell_text, cells), pa.string()) for cells in zip(*rows, strict=True)]
    return pa.record_batch(arrays, [""] * len(arrays))

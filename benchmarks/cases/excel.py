"""An .xlsx or .xls workbook to and from PostgreSQL."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import openpyxl
from python_calamine import CalamineWorkbook

from airflow_provider_dts.stores.files.excel.grid import cell_value
from benchmarks import data
from benchmarks.cases.pumps import sling
from benchmarks.harness import OURS, Bench, Case, Tool, Work

_MOST_ROWS, _MOST_XLS_ROWS = 1_000_000, 65_000


def _workbook(bench: Bench, shape: str, rows: int) -> Path:
    file, seeded = bench.folder / f"{shape}_{rows}.xlsx", data.seeded_rows(shape, rows)
    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet("facts")
    for row in [seeded.columns, *seeded.fetchall()]:
        sheet.append(row)
    workbook.save(file)
    return file


def _rows(file: Path) -> Iterator[list[object]]:
    sheet = CalamineWorkbook.from_path(file).get_sheet_by_index(0)
    return (list(map(cell_value, row)) for row in islice(sheet.iter_rows(), 1, None))


def from_excel(bench: Bench, shape: str, rows: int) -> Work:
    file = _workbook(bench, shape, rows)
    timers = bench.one_step(f"excel_in_{shape}_{rows}", data.pump("facts$"), source=file, target=bench.target)
    timers |= {each: bench.peer(f"{each}_from_excel", file, bench.target) for each in ("dlt", "pandas")}
    timers["sling"] = sling(bench, "--src-stream", file.as_uri(), "--src-options", '{"empty_as_null": true}')
    return data.exact_copy(bench, shape, rows, timers)


def from_xls(bench: Bench, shape: str, rows: int) -> Work:
    """No library at hand writes the format, so the workbook is our own."""
    table, file = data.source_table(bench, shape, rows), bench.folder / f"{shape}_{rows}.xls"
    bench.one_step(f"xls_made_{table}", data.pump(table), source=bench.source, target=file)["dts"]()
    timers = bench.one_step(f"xls_in_{table}", data.pump("facts$"), source=file, target=bench.target)
    return data.exact_copy(bench, shape, rows, timers)


def to_excel(bench: Bench, shape: str, rows: int, kind: str = "xlsx") -> Work:
    table, file = data.source_table(bench, shape, rows), bench.folder / f"out.{kind}"
    timers = bench.one_step(f"{kind}_out_{table}", data.pump(table), source=bench.source, target=file)
    timers |= {
        "pandas": bench.peer("pandas_to_excel", bench.source, table, file),
        "sling": sling(bench, "--src-conn", "SOURCE", "--src-stream", f"public.{table}", into=file),
    }
    return Work(
        timers,
        lambda: file.unlink(missing_ok=True),
        lambda: data.rows_fingerprint(bench, shape, _rows(file)),
        data.source_fingerprint(bench, shape, rows),
    )


_SHAPES = "narrow", "wide"
_TOOLS = OURS | {"pandas": Tool("pandas"), "sling": Tool("Sling")}
CASES = {
    "excel-in": Case("Excel to PostgreSQL", from_excel, _TOOLS | {"dlt": Tool("dlt")}, _SHAPES, _MOST_ROWS),
    "excel-out": Case("PostgreSQL to Excel", to_excel, _TOOLS, _SHAPES, _MOST_ROWS),
    "xls-in": Case("Wide rows from an `.xls` workbook", from_xls, OURS, ["wide"], _MOST_XLS_ROWS),
    "xls-out": Case(
        "Wide rows to an `.xls` workbook", partial(to_excel, kind="xls"), OURS, ["wide"], _MOST_XLS_ROWS
    ),
}

"""The commands of a migration: comparing results, the report on a folder of exports, and importing jobs."""

import json
import shlex
import shutil
from pathlib import Path

import yaml

from benchmarks import data
from benchmarks.harness import DTS, HERE, Bench, Case, Tool, Work, sql

_EXPORT = HERE.parent / "docs" / "guide" / "example" / "Nightly.bas"
_JOB = """
EXEC msdb.dbo.sp_add_job @job_name = N'Job {0}'
EXEC msdb.dbo.sp_add_jobstep @job_name = N'Job {0}', @step_name = N'Run', @subsystem = N'CmdExec',
    @command = N'dtsrun /S OLDSQL /E /N Nightly{0}'
EXEC msdb.dbo.sp_add_jobschedule @job_name = N'Job {0}', @name = N'Daily', @freq_type = 4, @freq_interval = 1
GO
"""


def comparison(bench: Bench, shape: str, rows: int) -> Work:
    """One row in a hundred differs."""
    table, out = data.source_table(bench, shape, rows), bench.folder / "compared.json"
    sql(bench.source, f"CREATE TABLE {table}_new AS TABLE {table}")
    sql(bench.source, f"UPDATE {table}_new SET token = 'changed' WHERE id % 100 = 0")
    sides = [bench.source, bench.source, "--table", f"{table}={table}_new"]
    command = shlex.join([str(DTS), "compare", *sides, "--key", "id", "--json"])
    counts = {"left_rows": rows, "right_rows": rows, "changed": rows // 100, "only_left": 0, "only_right": 0}
    return Work(
        {"dts": bench.shell(f"{command} > {shlex.quote(str(out))} || test $? = 1")},
        lambda: out.unlink(missing_ok=True),
        lambda: {key: json.loads(out.read_text())["tables"][0][key] for key in counts},
        counts,
    )


def _exports(folder: Path, count: int) -> None:
    """Fill the folder with copies of the guide's export, each with a name and tables of its own."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    export = _EXPORT.read_text()
    for n in range(count):
        own = export.replace("Nightly", f"Nightly{n}").replace("rders", f"rders{n}")
        (folder / f"Nightly{n}.bas").write_text(own)


def estate_report(bench: Bench, _shape: str, count: int) -> Work:
    folder, page = bench.folder / "estate", bench.folder / "estate" / "report.html"
    return Work(
        {"dts": bench.command(DTS, "check", folder, "--html", page)},
        lambda: _exports(folder, count),
        lambda: page.read_text().count(' id="package-'),
        count,
    )


def job_import(bench: Bench, _shape: str, count: int) -> Work:
    folder, script = bench.folder / "estate", bench.folder / f"jobs_{count}.sql"
    script.write_text("".join(map(_JOB.format, range(count))))

    def found() -> object:
        sections = yaml.safe_load((folder / "dts-settings.yaml").read_text())["packages"]
        return {name: section["job"] for name, section in sections.items() if section["schedule"]}

    return Work(
        {"dts": bench.command(DTS, "import-jobs", script, folder)},
        lambda: _exports(folder, count),
        found,
        {f"Nightly{n}": f"Job {n}" for n in range(count)},
    )


_COMMAND = {"dts": Tool("The command")}
CASES = {
    "compare": Case("Wide rows in `dts compare`", comparison, _COMMAND, ["wide"]),
    "report": Case("Exports in `dts check --html`", estate_report, _COMMAND, most_rows=5000),
    "jobs": Case("Jobs in `dts import-jobs`", job_import, _COMMAND, most_rows=5000),
}

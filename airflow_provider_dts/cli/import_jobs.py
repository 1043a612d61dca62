"""`dts import-jobs`"""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator
from datetime import date
from pathlib import Path

from airflow_provider_dts.cli.commands import FAILURE, SUCCESS
from airflow_provider_dts.cli.deployment import settings_for
from airflow_provider_dts.encodings import BadByteError, decode
from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.formats.agent.importing import ImportedJob, JobImport
from airflow_provider_dts.formats.agent.jobs import JobScript
from airflow_provider_dts.formats.agent.settings_text import with_jobs
from airflow_provider_dts.formats.files import MAX_FILE_BYTES
from airflow_provider_dts.formats.yaml_writer import package_yaml
from airflow_provider_dts.model.base import LoadError, Problem
from airflow_provider_dts.model.settings import SETTINGS_FILE
from airflow_provider_dts.runtime.files import read_up_to
from airflow_provider_dts.stores.files.replacement import write_whole
from airflow_provider_dts.tsql.problems import TsqlError


def main(arguments: Namespace) -> int:
    source, folder = Path(arguments.script), Path(arguments.folder).absolute()
    if not folder.is_dir():
        raise DtsError(f"There is no folder {folder}. Name the one that holds the packages.")
    settings = settings_for(folder / SETTINGS_FILE, arguments)
    script = _read(source, settings.encoding)
    found = JobImport(script, folder, settings, date.today())
    imported = [job for job in found.jobs if job.file]

    file = settings.origin.file or folder / SETTINGS_FILE
    opening = f"dts_settings: 1\nencoding: {settings.encoding}\n".encode()
    content = with_jobs(file.read_bytes() if file.exists() else opening, file, found)
    for job in imported:
        if job.file and job.package:
            job.file.parent.mkdir(exist_ok=True)
            write_whole(job.file, package_yaml(job.package).encode())
    if imported:
        write_whole(file, content)

    for job in found.jobs:
        print(*_lines(job, source, folder), sep="\n  ")
    for name in found.known:
        print(f"{name}: imported before, and left as it is.")
    for stray in script.strays:
        print(Problem(str(stray), source, stray.line))
    print(f"Imported {len(imported)} of {len(found.jobs)} new job(s). Their DAGs arrive paused.")
    if unknown := [name for name, address in found.recipients.items() if not address]:
        print(f"Give the address of {', '.join(unknown)} under `recipients:` in {SETTINGS_FILE}.")
    if not settings.timezone and any(job.schedules for job in imported):
        print(f"Set `timezone` in {SETTINGS_FILE} to the old server's, or the schedules follow Airflow's.")
    return FAILURE if script.strays or len(imported) < len(found.jobs) else SUCCESS


def _read(source: Path, encoding: str) -> JobScript:
    if (content := read_up_to(source, MAX_FILE_BYTES)) is None:
        raise LoadError(Problem(f"The file is over {MAX_FILE_BYTES >> 20} MB. Import it in parts.", source))
    try:
        script = JobScript(decode(content, "ansi", encoding))
    except BadByteError as error:
        raise LoadError(Problem(f"{error} Name its code page with --encoding.", source, error.line)) from None
    except TsqlError as error:
        raise LoadError(Problem(f"{error.cause} Script the jobs again.", source, error.line)) from None
    if not (script.jobs or script.strays):
        raise LoadError(Problem("The file has no call of sp_add_job. Script the jobs as CREATE.", source))
    return script


def _lines(job: ImportedJob, source: Path, folder: Path) -> Iterator[str]:
    if not job.file:
        yield f"{job.name or 'A job'}: not imported."
    else:
        shown = job.file.relative_to(folder) if job.file.is_relative_to(folder) else job.file
        times = "; ".join(each.in_words() for each, is_on in job.schedules if is_on) or "when triggered"
        yield f"{job.name}: {'the new package ' if job.package else ''}{shown} runs {times}."
    yield from dict.fromkeys(str(note._replace(file=source)) for note in job.notes)

"""Looks for the files that a step reads, the folders of those that it writes, and its mail or FTP server."""

from __future__ import annotations

from pathlib import Path

from airflow_provider_dts.checks.inventory import step_files
from airflow_provider_dts.checks.live.findings import StepFindings
from airflow_provider_dts.checks.live.opening import Opener
from airflow_provider_dts.checks.live.origins import Read, take_sample
from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.model.step import Step
from airflow_provider_dts.runtime.bindings import Binder
from airflow_provider_dts.runtime.files import read_text
from airflow_provider_dts.sqltext.batches import marker_offsets
from airflow_provider_dts.stores.base import Query, Store
from airflow_provider_dts.stores.files.statements import CreateTable, DropTable, parse_statement
from airflow_provider_dts.stores.files.text.format_file import parse_format_file
from airflow_provider_dts.tasks.ftp import missing_files


def check_files(step: Step, binder: Binder, opener: Opener, findings: StepFindings) -> None:
    for written, verb in step_files(step):
        with findings.noting():
            path = binder.paths.locate(written)
            if verb == "writes":
                will_write(path, findings)
            elif not path.exists():
                findings.fault(f"There is no file {path.name} in {path.parent}.", path, "files")
            elif step.bulk_insert and written == step.bulk_insert.format_file:
                parse_format_file(read_text(path, binder.ansi), path)
    with findings.noting():
        if step.send_mail:
            opener.try_mail(binder, step.send_mail.profile)
        for file in missing_files(step.ftp, binder) if step.ftp and not step.ftp.from_folder else ():
            findings.fault(f"The FTP site has no file {file}.", None, "files")


def check_rows(read: Read, last_row: int | None, footer_rows: int | None, findings: StepFindings) -> None:
    """Report what ends the reading of a text file or sheet, such as a last row that looks like totals."""
    sample = take_sample(read)
    if last_row and last_row <= sum(map(len, sample.batches)):
        return
    if sample.error:
        findings.fault(str(sample.error), None, "files")
    elif not sample.is_whole and footer_rows is None:
        findings.unchecked("Only a run can tell whether a long file ends in totals. Set `footer_rows`.")


def will_write(path: Path, findings: StepFindings) -> None:
    if not path.parent.is_dir():
        message = f"There is no folder {path.parent}. Create it, or correct the binding."
        findings.fault(message, path.parent, "files")
    findings.foresight.may_make(path)


def check_sql_on_file(sql: str, store: Store, path: Path, findings: StepFindings) -> None:
    if not (statement := parse_statement(sql)):
        if marker_offsets(sql):
            findings.unchecked("A query with parameters on a file was not tried.")
        else:
            with store.read(Query(sql)):
                pass
        return
    try:
        store.describe(statement.table)
    except DtsError as error:
        if not isinstance(statement, CreateTable):
            note = findings.harmless_fault if isinstance(statement, DropTable) else findings.fault
            note(str(error), path, "files")
    else:
        if isinstance(statement, CreateTable) and not findings.foresight.is_made(path):
            findings.harmless_fault(f"{path.name} has a table {statement.table} already.")
    will_write(path, findings)

"""Decides what each job becomes in a folder of packages. It writes nothing."""

from __future__ import annotations

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.formats.agent.flow import JobFlow, unused_name
from airflow_provider_dts.formats.agent.jobs import Job, JobError, JobScript, JobStep, ScriptedJob
from airflow_provider_dts.formats.agent.schedules import EVENTS, recurrence_of
from airflow_provider_dts.formats.agent.steps import StepReader
from airflow_provider_dts.formats.files import package_files
from airflow_provider_dts.formats.library import Library
from airflow_provider_dts.formats.passwords import remove_passwords
from airflow_provider_dts.model.base import Problem
from airflow_provider_dts.model.package import Package
from airflow_provider_dts.model.recurrence import Recurrence
from airflow_provider_dts.model.settings import Settings, look_up
from airflow_provider_dts.model.tasks.execute_package import ExecutePackage

JOBS_FOLDER = "jobs"

_LONGEST_STEM = 60
_MAIL_BITS = {"mail_on_failure": 2, "mail_on_success": 1}


@dataclass
class ImportedJob:
    name: str
    line: int
    file: Path | None = None
    """The package that gets its schedules, or None if the job is not imported."""
    package: Package | None = None
    """What to write there, unless that package exists."""
    section: dict[str, Any] = field(default_factory=dict)
    """For the settings, apart from the schedules."""
    schedules: list[tuple[Recurrence, bool]] = field(default_factory=list)
    """Each with whether it is on."""
    notes: list[Problem] = field(default_factory=list)

    def note(self, message: str, line: int | None = None) -> None:
        self.notes.append(Problem(message, None, line or self.line, None, "warning"))


class JobImport:
    def __init__(self, script: JobScript, folder: Path, settings: Settings, today: date) -> None:
        self._script, self._folder, self._settings, self._today = script, folder, settings, today
        self._library = Library(settings)
        self._packages = {package.origin.file: package for package in self._library.packages()}
        self.recipients: dict[str, str] = {}
        """The operators that the jobs mail and the settings lack, with their addresses if those are known."""
        known = {section.job.casefold() for section in settings.packages.values() if section.job}
        self.known = [job.name for job in script.jobs if job.name.casefold() in known]
        """The jobs that an earlier import brought."""
        self.jobs = [self._read(job) for job in script.jobs if job.name.casefold() not in known]
        self._place()

    def _read(self, scripted: ScriptedJob) -> ImportedJob:
        imported = ImportedJob(scripted.name, scripted.own.line)
        try:
            job = scripted.job()
            self._read_schedules(job, imported)
            reader = StepReader(
                job, lambda task: bool(self._find(task, self._folder)), self._settings.locale, imported.notes
            )
            flow = JobFlow(job, reader, imported.notes)
        except JobError as error:
            imported.notes = [Problem(str(error), None, error.line)]
            return imported
        imported.package = flow.package
        for problem in remove_passwords(flow.package):
            imported.notes.append(problem._replace(line=flow.sources.get(problem.step or "", job).line))
        imported.section = {"job": job.job_name, **self._mail(job, imported)}
        if retried := {name: _retries(step) for name, step in flow.sources.items() if step.retry_attempts}:
            imported.section["steps"] = retried
        return imported

    def _read_schedules(self, job: Job, imported: ImportedJob) -> None:
        off = (
            "The job is disabled" if not job.enabled else "The job deletes itself" if job.delete_level else ""
        )
        for each in job.schedules:
            if each.freq_type in EVENTS:
                imported.note(
                    f"Airflow has no schedule for {EVENTS[each.freq_type]}. It is left out.", each.line
                )
                continue
            recurrence = recurrence_of(each, self._today)
            imported.schedules.append((recurrence, each.enabled and not off))
            if off or not each.enabled:
                imported.note(f"{off or 'This is disabled'}, so its schedule is only a comment.", each.line)
            elif {"29", "30", "31"}.intersection(recurrence.days):
                imported.note("A month without that day has no run. `last day` is in every month.", each.line)

    def _mail(self, job: Job, imported: ImportedJob) -> dict[str, str]:
        if other := job.notify_page_operator_name or job.notify_netsend_operator_name:
            imported.note(f"{other!r} gets no page or net send. Use `mail_on_failure`.")
        name = job.notify_email_operator_name
        mail = {key: name for key, bit in _MAIL_BITS.items() if name and job.notify_level_email & bit}
        if mail and not look_up(self._settings.recipients, name):
            self.recipients[name] = look_up(self._script.addresses, name) or ""
        return mail

    def _place(self) -> None:
        """Give each job a file. One that only runs a package, which nothing else runs, takes that one's."""
        read = [(job, job.package) for job in self.jobs if job.package]
        callers = Counter(
            self._find(step.execute_package, package.origin.folder if package.origin.file else self._folder)
            for package in [*self._packages.values(), *(package for _, package in read)]
            for step in package.steps.values()
            if step.execute_package
        )
        taken = {file.stem.casefold() for file in package_files(self._settings.origin.folder)}
        taken |= {key.casefold() for key in self._settings.packages}
        for job, package in read:
            if (file := self._only_child(package)) and callers[file] == 1:
                job.file, job.package = file, None
                job.section |= next(iter(job.section.pop("steps", {}).values()), {})
            else:
                self._note_paused_children(job, package)
                words = "_".join(["job", *re.findall(r"\w+", job.name.casefold())])
                taken.add(stem := unused_name(words[:_LONGEST_STEM], taken))
                job.file = self._folder / JOBS_FOLDER / f"{stem}.yaml"

    def _only_child(self, package: Package) -> Path | None:
        """Return the package that is all of a job, if it has no settings yet."""
        step, *others = package.steps.values()
        task = step.execute_package
        if others or not task or task.inner_globals or step.tolerate_failure:
            return None
        file = self._find(task, self._folder)
        return file if file and not self._settings.key_of(*self._aliases(file)) else None

    def _aliases(self, file: Path) -> list[str]:
        return self._packages[file].aliases if file in self._packages else [file.stem, file.name]

    def _note_paused_children(self, job: ImportedJob, package: Package) -> None:
        tasks = (step.execute_package for step in package.steps.values() if step.execute_package)
        for file in dict.fromkeys(filter(None, (self._find(task, self._folder) for task in tasks))):
            if (own := self._settings.of(*self._aliases(file))).job or own.schedule:
                job.note(
                    f"{file.name} has a schedule or job of its own. Unpause it too, or this cannot run it."
                )

    def _find(self, task: ExecutePackage, near: Path) -> Path | None:
        with suppress(DtsError):
            if isinstance(found := self._library.search(task.references, near), Path):
                return found
        return None


def _retries(step: JobStep) -> dict[str, int]:
    return {"retries": step.retry_attempts, "retry_delay": step.retry_interval * 60}

"""The task that does the work of one job step."""

from __future__ import annotations

import re
from collections.abc import Callable

from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.formats.agent.jobs import Job, JobStep
from airflow_provider_dts.model.base import Problem
from airflow_provider_dts.model.tasks.base import Task
from airflow_provider_dts.model.tasks.custom import CustomTask
from airflow_provider_dts.model.tasks.execute_package import ExecutePackage
from airflow_provider_dts.model.tasks.execute_process import ExecuteProcess
from airflow_provider_dts.model.tasks.execute_sql import ExecuteSql
from airflow_provider_dts.model.tasks.script import Script
from airflow_provider_dts.scripting.objects.line_ends import for_model
from airflow_provider_dts.services.dtsrun import EncryptedArgumentsError, dtsrun_arguments, parse_dtsrun
from airflow_provider_dts.sqltext.scan import scan

# Agent replaces these before anything reads the step, inside strings and comments too.
_TOKEN = re.compile(
    r"\$\(ESCAPE_\w+\([^()\n]{1,100}\)\)|(?:\[|\$\()"
    r"(?:A-(?:DBN|SVR|ERR|SEV|MSG)|DATE|TIME|JOBID|MACH|MSSA|SQLDIR|SRVR|INST|STEPCT|STEPID|STRTTM|STRTDT)[\])]"
)
_NEEDS_CMD = re.compile(
    r"^(?:call|cd|copy|del|dir|echo|erase|exit|for|if|md|mkdir|move|rd|rem|ren|rename|rmdir|set|start|type)\b(?![.-])"
    r'|^(?!cmd\b)(?:[^"&|<>]|"[^"]*")*+[&|<>]',
    re.IGNORECASE,
)
_ENDINGS = {
    "vbscript": "Function Finish()\n    Finish = DTSTaskExecResult_Success\nEnd Function\n",
    "jscript": "function Finish() {\n    return DTSTaskExecResult_Success;\n}\n",
}
_UNUSED_SWITCHES = {
    "L": "The log file of /L is not written.",
    "V": "The exported version runs, not that of /V.",
}


class StepReader:
    def __init__(
        self,
        job: Job,
        has_package: Callable[[ExecutePackage], bool],
        locale: str | None,
        notes: list[Problem],
    ) -> None:
        self._job, self._locale = job, locale
        self._has_package = has_package
        self._notes = notes

    def task(self, step: JobStep) -> Task:
        subsystem, language = step.subsystem.lower(), step.database_name.lower() or "vbscript"
        language = language.replace("javascript", "jscript")  # As Management Studio writes it.
        if subsystem == "tsql":
            sql = for_model(step.command, is_sql=True)
            if any(span.kind == "name" and sql[span.start] == '"' for span in scan(sql)):
                sql = f"SET QUOTED_IDENTIFIER OFF\nGO\n{sql}"  # As Agent's sessions have it.
            return ExecuteSql(connection=step.database_name or "master", sql=sql)
        if subsystem == "cmdexec":
            return self._command(step, step.command.strip())
        if subsystem == "activescripting" and language in _ENDINGS:
            # Agent runs a script from its top, and a task then calls one function.
            code = f"{for_model(step.command, is_sql=False).rstrip()}\n\n{_ENDINGS[language]}"
            return Script(language=language, code=code, function="Finish")
        self._note(step, f"Steps of the type {step.subsystem} are not supported. Replace this one.")
        return CustomTask(prog_id=f"SQLAgent.{step.subsystem}")

    def obstacle(self, step: JobStep, task: Task) -> str | None:
        """Say what a person must change in a step's text before it does what it did under Agent."""
        advice = None
        if not isinstance(task, CustomTask) and (token := _TOKEN.search(step.command)):
            advice = f"Agent put a value in place of {token[0]}. Write one there, or use a global."
        elif isinstance(task, ExecuteProcess) and "\n" in task.command:
            advice = "The command has several lines. Keep those that should run, in a step each."
        if advice:
            self._note(step, advice)
        return advice

    def _command(self, step: JobStep, line: str) -> Task:
        if _NEEDS_CMD.match(line):
            line = f"cmd /c {line}"
        elif "\n" not in line and not step.cmdexec_success_code and (child := self._child(step, line)):
            return child
        return ExecuteProcess(command=line.replace("\r\n", "\n"), success_code=step.cmdexec_success_code)

    def _child(self, step: JobStep, line: str) -> ExecutePackage | None:
        """Return the task for a plain `dtsrun` line. Any other stays a command, which `dts check` judges."""
        try:
            call = parse_dtsrun(dtsrun_arguments(line) or [])
            values = call.values(self._locale)
        except EncryptedArgumentsError:
            return self._encrypted(step)
        except DtsError:
            return None
        switches = call.switches
        if not call.references or "!X" in switches or re.search(r"%\w+%", line):
            return None
        for switch in filter(switches.get, _UNUSED_SWITCHES):
            self._note(step, _UNUSED_SWITCHES[switch])
        child = ExecutePackage(
            package=switches.get("N"),
            file=switches.get("F"),
            package_id=switches.get("G"),
            inner_globals=values,
        )
        if not self._has_package(child):
            self._note(step, f"There is no package {child.references[-1]!r} yet. Export it.")
        return child

    def _encrypted(self, step: JobStep) -> ExecutePackage:
        """Go by names. Schedule Package gives its package's to the step, the job and the description."""
        job, names = self._job, [step.step_name]
        if sum(bool(dtsrun_arguments(each.command)) for each in job.steps) == 1:
            names += [job.description.partition(": ")[2].strip(), job.job_name]
        children = [ExecutePackage(package=name) for name in names if name]
        found = next(filter(self._has_package, children), None)
        verdict = (
            f"is taken to run {found.package!r}, by its name" if found else "matches no package by its name"
        )
        self._note(
            step,
            f"The /~Z line is encrypted, and {verdict}. To see its package and globals, run it on the old "
            "server with `/!X /!C` added, and paste.",
        )
        return found or ExecutePackage(package=step.step_name or job.job_name)

    def _note(self, step: JobStep, message: str) -> None:
        self._notes.append(Problem(message, None, step.line, step.step_name, "warning"))

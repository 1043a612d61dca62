"""The jobs that a script would create. Their fields are the parameters of msdb's procedures."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError

from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.formats.agent.calls import AgentCall, JobArgument, UnknownValue, find_calls

QUIT_WITH_SUCCESS, QUIT_WITH_FAILURE, GO_TO_NEXT, GO_TO = 1, 2, 3, 4


class JobError(DtsError):
    """Why one job cannot be imported."""

    def __init__(self, message: str, line: int) -> None:
        super().__init__(message)
        self.line = line


class _Row(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    line: int


class JobStep(_Row):
    step_name: str
    subsystem: str = "TSQL"
    command: str = ""
    database_name: str = ""
    cmdexec_success_code: int = 0
    on_success_action: int = Field(QUIT_WITH_SUCCESS, ge=1, le=4)
    on_success_step_id: int = 0
    on_fail_action: int = Field(QUIT_WITH_FAILURE, ge=1, le=4)
    on_fail_step_id: int = 0
    retry_attempts: NonNegativeInt = 0
    retry_interval: NonNegativeInt = 0
    """Minutes."""


class JobSchedule(_Row):
    name: str = ""
    enabled: bool = True
    freq_type: int = 1
    freq_interval: int = 0
    freq_subday_type: Literal[0, 1, 2, 4, 8] = 0
    freq_subday_interval: int = 0
    freq_relative_interval: int = 0
    freq_recurrence_factor: int = 0
    active_start_date: int = 0
    active_end_date: int = 99991231
    active_start_time: int = 0
    active_end_time: int = 235959


class Job(_Row):
    job_name: str
    enabled: bool = True
    description: str = ""
    start_step_id: int = 1
    notify_level_email: int = 0
    """1 on success, 2 on failure, 3 always."""
    notify_email_operator_name: str = ""
    notify_netsend_operator_name: str = ""
    notify_page_operator_name: str = ""
    delete_level: int = 0
    steps: list[JobStep] = []
    schedules: list[JobSchedule] = []


_R = TypeVar("_R", bound=_Row)


@dataclass
class ScriptedJob:
    """The calls that make one job, with later updates worked in."""

    own: AgentCall
    steps: list[AgentCall] = field(default_factory=list)
    schedules: list[AgentCall] = field(default_factory=list)
    doubt: JobError | None = None

    @property
    def name(self) -> str:
        return " ".join(_text(self.own.arguments.get("job_name")).split())

    def job(self) -> Job:
        if self.doubt:
            raise self.doubt
        self.own.arguments["description"] = _text(self.own.arguments.get("description"))
        job = _row(Job, self.own)
        job.job_name = self.name
        job.steps = [_row(JobStep, call) for call in self.steps]
        job.schedules = [_row(JobSchedule, call) for call in self.schedules]
        return job


class JobScript:
    def __init__(self, text: str) -> None:
        self.addresses: dict[str, str] = {}
        """Of Agent's operators, by name."""
        self.strays: list[JobError] = []
        self._jobs: dict[object, ScriptedJob] = {}
        self._job_ids: dict[JobArgument, ScriptedJob] = {}
        self._schedules: dict[object, AgentCall] = {}
        for call in find_calls(text):
            try:
                self._take(call)
            except JobError as error:
                self.strays.append(error)

    @property
    def jobs(self) -> list[ScriptedJob]:
        return list(self._jobs.values())

    def _take(self, call: AgentCall) -> None:
        given = call.arguments
        match call.procedure:
            case "sp_add_operator":
                if address := _text(given.get("email_address")):
                    self.addresses[_text(given.get("name"))] = address
            case "sp_add_job":
                self._jobs[_key(given.get("job_name"))] = job = ScriptedJob(call)
                self._job_ids[given.get("job_id")] = job
            case "sp_add_schedule":
                given["name"] = given.get("schedule_name", "")
                self._schedules |= dict.fromkeys([_key(given["name"]), given.get("schedule_id", "")], call)
            case "sp_update_schedule":
                self._schedule(call, "name").arguments.update(given)
            case _:
                job = self._job(call)
                try:
                    self._change(job, call)
                except JobError as error:
                    job.doubt = error

    def _change(self, job: ScriptedJob, call: AgentCall) -> None:
        given = call.arguments
        match call.procedure:
            case "sp_update_job":
                job.own.arguments.update(given)
                job.own.arguments["job_name"] = given.get("new_name", job.own.arguments["job_name"])
                if "new_name" in given:
                    self._jobs = {_key(each.own.arguments.get("job_name")): each for each in self.jobs}
            case "sp_add_jobstep" if given.get("step_id", (last := len(job.steps) + 1)) == last:
                job.steps.append(call)
            case "sp_update_jobstep" if given.get("step_id") in range(1, len(job.steps) + 1):
                job.steps[int(str(given["step_id"])) - 1].arguments.update(given)
            case "sp_add_jobschedule":
                job.schedules.append(call)
                self._schedules |= dict.fromkeys(
                    [_key(given.get("name")), given.get("schedule_id", "")], call
                )
            case "sp_update_jobschedule":  # Its name need only be unique within its job.
                self._schedules |= {_key(each.arguments.get("name")): each for each in job.schedules}
                self._schedule(call, "name").arguments.update(given)
            case "sp_attach_schedule":
                job.schedules.append(self._schedule(call, "schedule_name"))
            case _:
                raise JobError(f"Its steps are not numbered in order. {_RESCRIPT}", call.line)

    def _job(self, call: AgentCall) -> ScriptedJob:
        given = call.arguments
        if found := self._jobs.get(_key(given.get("job_name"))) or self._job_ids.get(given.get("job_id", "")):
            return found
        error = JobError(
            f"{call.procedure} is for a job that the script does not name. {_RESCRIPT}", call.line
        )
        if isinstance(given.get("job_id"), UnknownValue):  # It may be any of them.
            for job in self.jobs[-1:]:
                job.doubt = error
        raise error

    def _schedule(self, call: AgentCall, name: str) -> AgentCall:
        with suppress(KeyError):
            return self._schedules[_key(call.arguments.get(name) or call.arguments.get("schedule_id"))]
        raise JobError(
            f"{call.procedure} is for a schedule that is not in the script. {_RESCRIPT}", call.line
        )


_RESCRIPT = "Script the job from the server that runs it."


def _key(name: JobArgument) -> object:
    return name.casefold() if isinstance(name, str) else name


def _text(value: JobArgument) -> str:
    return "" if value is None or isinstance(value, UnknownValue) else str(value)


def _row(kind: type[_R], call: AgentCall) -> _R:
    try:
        return kind.model_validate(call.arguments | {"line": call.line})
    except ValidationError as error:
        value = call.arguments.get(name := str(error.errors()[0]["loc"][0]))
        fault = "is missing" if value is None else f"cannot be {value!r}"
        if isinstance(value, UnknownValue):
            fault = "is worked out as the script runs"
        raise JobError(f"@{name} of {call.procedure} {fault}. {_RESCRIPT}", call.line) from None

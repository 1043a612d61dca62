"""Everything that the steps of one run share."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Iterable
from dataclasses import InitVar, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Protocol

from airflow_provider_dts.model.package import Package
from airflow_provider_dts.model.settings import RunSettings
from airflow_provider_dts.model.targets import named
from airflow_provider_dts.model.tasks.execute_package import ExecutePackage
from airflow_provider_dts.runtime.bindings import Address, Binder
from airflow_provider_dts.runtime.globals import Globals
from airflow_provider_dts.runtime.loads import Load
from airflow_provider_dts.runtime.outcome import LogLine, Outcome, Outcomes, StepResult
from airflow_provider_dts.runtime.sessions import Sessions
from airflow_provider_dts.stores.base import Query
from airflow_provider_dts.transactions.scope import TransactionScope

Status = Literal["waiting", "in_progress", "inactive", "completed"]


@dataclass
class Attempt:
    """A task's work over all its tries, by which a batched load knows its own rows."""

    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    """The same for a task and its retries. A batched load that it has finished is not loaded again."""
    is_retry: bool = False
    """An earlier try may have committed rows."""
    share: str = ""
    """Names this process's share of a step's work, where a mapped task divides it."""


@dataclass
class LogState:
    """What a run keeps for DTS's own logs, which are written at its end."""

    lineage: uuid.UUID = field(default_factory=uuid.uuid4)
    """What the logs call the run."""
    records: dict[str, list[LogLine]] = field(default_factory=dict)
    """By step, over all its passes."""
    error: str | None = None
    """Why the logs could not be written."""
    unlogged_children: list[RunState] = field(default_factory=list)
    """Children whose log tables are in a file that the transaction holds."""


class Launcher(Protocol):
    """Runs the packages and steps that a script starts. `caller` is the context of the script's step."""

    def load_child(self, task: ExecutePackage, parent: RunState) -> RunState: ...

    def run_loaded(self, child: RunState, caller: Any) -> str | None: ...

    def run_one_step(self, run: RunState, name: str, caller: Any) -> Outcome: ...


@dataclass
class RunState:
    declared: Package
    """As loaded. It never changes."""
    binder: Binder
    password_globals: InitVar[Iterable[str]]
    """The globals that end up in a password, whatever they are called."""
    callers: tuple[str, ...] = ()
    """The names of the packages that led to this one, outermost first."""
    rejects_folder: Path = Path("dts-rejects")
    outcomes: Outcomes = field(default_factory=Outcomes)
    earlier_passes: dict[str, Outcome] = field(default_factory=dict)
    """For each step that ran again, the outcome of all its passes but the latest."""
    running: set[str] = field(default_factory=set)
    requeued: set[str] = field(default_factory=set)
    """Steps that a script has set back to waiting."""
    sessions: Sessions = field(default_factory=Sessions)
    transactions: TransactionScope = field(default_factory=TransactionScope)
    attempt: Attempt = field(default_factory=Attempt)
    failed_sql: list[Query] = field(default_factory=list, repr=False)
    """Batches that failed outside the package's transaction. What they did before that is not counted."""
    may_have_written: bool = False
    """A batch that can write has run outside the package's transaction, though it may count no rows."""
    logs: LogState = field(default_factory=LogState)
    loads: list[Load] = field(default_factory=list)
    before_task: Callable[[Any], None] = lambda _: None
    """Takes the context of each step whose task is about to run. Children inherit it."""
    recall: Callable[[str, Outcome], Outcome] = lambda _, outcome: outcome
    """Takes a step and its outcome, and adds the times, counts and error if another process has them."""
    launcher: Launcher = field(init=False, repr=False)
    """Set once the run has an engine, or is a child."""
    package: Package = field(init=False)
    """The run's own copy, which steps may change."""
    globals: Globals = field(init=False)

    def __post_init__(self, password_globals: Iterable[str]) -> None:
        self.package = self.declared.model_copy(deep=True)
        self.globals = Globals(self.package, password_globals)

    @property
    def settings(self) -> RunSettings:
        return self.binder.settings

    @property
    def encoding(self) -> str:
        """The encoding that "ANSI" means."""
        return self.binder.ansi

    @cached_property
    def batched_loads(self) -> list[str]:
        """The steps that are declared to commit their rows in parts."""
        return [name for name, step in self.declared.steps.items() if step.loads_in_parts]

    def start_over(self) -> None:
        """Forget the run that has ended, but for its globals and its changes to the package."""
        self.outcomes, self.earlier_passes, self.requeued = Outcomes(), {}, set()
        self.attempt, self.logs, self.loads = Attempt(), LogState(), []

    def status(self, step: str) -> Status:
        if step in self.running:
            return "in_progress"
        if step in self.requeued or step not in self.outcomes:
            return "waiting"
        return "inactive" if self.outcomes[step].result == "not_run" else "completed"

    def set_status(self, step: str, status: Status) -> None:
        """Set a step's status, for a script.

        Waiting runs the step again, and those after it. Inactive or completed settles one that waits.
        """
        if status == "waiting":
            self.requeued.add(step)
        elif status != "in_progress" and self.status(step) == "waiting":
            self.requeued.discard(step)
            result: StepResult = "not_run" if status == "inactive" else "success"
            self.outcomes[step] = Outcome(result=result, note=f"A script made it {status}.")

    def address(self, connection: str) -> Address:
        current = named(self.package.connections, connection, "connection")
        return Address(connection, self.declared.connections.get(connection, current), current.model_copy())

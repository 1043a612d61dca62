"""Words what a check finds in one step, and decides how sure that is."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from airflow_provider_dts.checks.live.foresight import Foresight, Unseen
from airflow_provider_dts.checks.readiness import ChangeTest
from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.model.base import Place, Problem, Severity
from airflow_provider_dts.model.package import Package
from airflow_provider_dts.runtime.paths import UnboundError
from airflow_provider_dts.workflow.rules import is_tolerated


@dataclass(frozen=True)
class StepFindings:
    package: Package
    step: str
    foresight: Foresight
    may_be_changed: ChangeTest
    problems: list[Problem] = field(default_factory=list)
    within: Place = ()
    connections: tuple[str, ...] = ()
    """Those on which what is found here depends."""
    line: int | None = None
    """Within the SQL or script."""
    is_conditional: bool = False
    suffix: str = ""

    def at(self, *within: str | int, connections: tuple[str, ...] = ()) -> StepFindings:
        return replace(self, within=within, connections=connections)

    def on_line(self, line: int | None, *, is_conditional: bool = False) -> StepFindings:
        """Return the findings of one statement. Inside a procedure, the line stays that of its call."""
        return replace(
            self,
            line=self.line if self.suffix else line,
            is_conditional=self.is_conditional or is_conditional,
        )

    def inside(self, what: str) -> StepFindings:
        return replace(self, suffix=f" (In {what}.)")

    def note(self, message: str) -> None:
        self._add(message, "note")

    def warning(self, message: str) -> None:
        self._add(message, "warning")

    def unchecked(self, message: str) -> None:
        self._add(message, "unchecked")

    def fault(self, message: str, key: Hashable = None, kind: Unseen | None = None) -> None:
        """Note what would fail the step. With `kind`, it is that something is missing, known by `key`."""
        is_changed = self.may_be_changed("steps", self.step, self.step) or any(
            self.may_be_changed("connections", each, self.step) for each in self.connections
        )
        if excuse := kind and self.foresight.excuse(key, kind):
            self._add(f"{message} {excuse}", "unchecked" if self.foresight.is_made(key) else "warning")
        elif self.foresight.is_unsure(key):
            self._add(f"{message} That depends on an earlier IF or WHILE.", "warning")
        elif is_changed:
            self._add(f"{message} An earlier step may change that.", "warning")
        elif self.is_conditional:
            self._add(f"{message} That part may never run.", "warning")
        else:
            self._add(message, "warning" if self.package.steps[self.step].tolerate_failure else "error")

    def harmless_fault(self, message: str, key: Hashable = None, kind: Unseen | None = None) -> None:
        """Note a DROP that finds nothing, or a CREATE that finds its object, unless that is expected."""
        if not (self.is_conditional or is_tolerated(self.package, self.step, harmless=True)):
            self.fault(message, key, kind)

    @contextmanager
    def noting(self) -> Iterator[None]:
        """Note an error in the block as a fault, or as a missing binding."""
        try:
            yield
        except UnboundError as error:
            self._add(str(error), "unbound")
        except DtsError as error:
            self.fault(str(error))

    def _add(self, message: str, severity: Severity) -> None:
        place = ("steps", self.step, *self.within)
        problem = self.package.origin.problem(place, message + self.suffix, severity, text_line=self.line)
        self.problems.append(problem)

"""The interface of a script language."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Literal, NamedTuple, NoReturn, Protocol

from airflow_provider_dts.errors import UnsupportedError
from airflow_provider_dts.model.script_text import ScriptText
from airflow_provider_dts.model.transformations import ScriptTransformation
from airflow_provider_dts.scripting.languages.outline import Outline
from airflow_provider_dts.scripting.languages.uses import Use

if TYPE_CHECKING:
    import pyarrow as pa

    from airflow_provider_dts.pump.lookups import CachedLookup
    from airflow_provider_dts.pump.set_lookup import SetLookup
    from airflow_provider_dts.pump.stages.current_row import CurrentRow
    from airflow_provider_dts.pump.stages.row_step import RowStep, ScriptColumns
    from airflow_provider_dts.runtime.context import StepContext

WorkflowAnswer = Literal["execute", "skip", "later"]
ANSWERS: tuple[WorkflowAnswer, ...] = ("execute", "skip", "later")


class TaskLookups(Protocol):
    """A pump's lookups, which all its scripts share."""

    scripts: list[ScriptTransformation]
    by_name: dict[str, CachedLookup]

    def find(self, name: str) -> CachedLookup: ...

    def in_sets(self, name: str) -> SetLookup | None: ...


class PumpContext(NamedTuple):
    """What a pump gives to each of its scripts."""

    context: StepContext
    row: CurrentRow
    lookups: TaskLookups
    cleanup: ExitStack


class Language(ABC):
    """An adapter is imported while a DAG loads, so it imports what runs scripts only when it runs one."""

    takes_batches = False
    """A transformation can take and return a whole Arrow batch."""
    sees_decimal_scale = False
    """A script can tell 1.5 from 1.50."""

    @abstractmethod
    def outline(self, code: str) -> Outline | None:
        """Return what the script's syntax tree holds, or None if it does not parse."""

    def uses(self, code: str) -> list[Use]:
        """Return each use of an object's member. The script parses."""
        return []

    @abstractmethod
    def mistakes(self, script: ScriptText) -> Iterator[tuple[int, str]]:
        """Yield what is wrong with the script, each with its line, without running anything."""

    @abstractmethod
    def run_task(self, script: ScriptText, context: StepContext) -> None:
        """Run a Script task, and raise if it fails or asks to be tried again."""

    @abstractmethod
    def ask(self, script: ScriptText, context: StepContext) -> WorkflowAnswer:
        """Run a workflow script, and return what it decides for its step."""

    @abstractmethod
    def start_rows(self, script: ScriptTransformation, columns: ScriptColumns, pump: PumpContext) -> RowStep:
        """Start a transformation, and return its function for each phase."""

    def start_batches(
        self, script: ScriptTransformation, pump: PumpContext
    ) -> Callable[[pa.RecordBatch], object]:
        """Start a transformation of whole batches, if the language `takes_batches`."""
        raise UnsupportedError(f"A script in {script.language} cannot take a whole batch.")


class UnknownLanguage(Language):
    def __init__(self, name: str) -> None:
        self._refusal = (
            f"The script language {name} is not supported. Rewrite it in VBScript, JScript or Python."
        )

    def outline(self, code: str) -> None:
        return None

    def mistakes(self, script: ScriptText) -> Iterator[tuple[int, str]]:
        yield 1, self._refusal

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise UnsupportedError(self._refusal)

    run_task = ask = start_rows = _refuse

"""Python as a `Language`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.model.script_text import ScriptText
from airflow_provider_dts.model.transformations import ScriptTransformation
from airflow_provider_dts.runtime.context import StepContext
from airflow_provider_dts.scripting.languages.base import ANSWERS, Language, PumpContext, WorkflowAnswer
from airflow_provider_dts.scripting.languages.outline import Outline
from airflow_provider_dts.scripting.languages.python.host import call_python
from airflow_provider_dts.scripting.languages.python.outline import (
    PARSE_ERRORS,
    column_uses,
    find_mistakes,
    outline_of,
    parsed,
)
from airflow_provider_dts.scripting.languages.uses import Use

if TYPE_CHECKING:
    import pyarrow as pa

    from airflow_provider_dts.pump.stages.row_step import RowStep, ScriptColumns


class Python(Language):
    takes_batches = True
    sees_decimal_scale = True

    def outline(self, code: str) -> Outline | None:
        try:
            return outline_of(parsed(code))
        except PARSE_ERRORS:
            return None

    def uses(self, code: str) -> list[Use]:
        return column_uses(parsed(code))

    def mistakes(self, script: ScriptText) -> Iterator[tuple[int, str]]:
        return find_mistakes(script)

    def run_task(self, script: ScriptText, context: StepContext) -> None:
        if call_python(script, context) is False:
            raise DtsError("The script returned False.")

    def ask(self, script: ScriptText, context: StepContext) -> WorkflowAnswer:
        result = call_python(script, context)
        if result is None or isinstance(result, bool):
            return "skip" if result is False else "execute"
        for answer in ANSWERS:
            if isinstance(result, str) and result == answer:
                return answer
        raise DtsError("The workflow script must return 'execute', 'skip', 'later', True or False.")

    def start_rows(self, script: ScriptTransformation, columns: ScriptColumns, pump: PumpContext) -> RowStep:
        from airflow_provider_dts.scripting.languages.python.transformation import start_rows

        return start_rows(script, columns, pump)

    def start_batches(
        self, script: ScriptTransformation, pump: PumpContext
    ) -> Callable[[pa.RecordBatch], object]:
        from airflow_provider_dts.scripting.languages.python.transformation import start_batches

        return start_batches(script, pump)

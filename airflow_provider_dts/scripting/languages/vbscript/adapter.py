"""VBScript as a `Language`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from airflow_provider_dts.errors import did_you_mean
from airflow_provider_dts.model.script_text import ScriptText
from airflow_provider_dts.model.transformations import ScriptTransformation
from airflow_provider_dts.runtime.context import StepContext
from airflow_provider_dts.scripting.com.prog_ids import get_object_refusal, prog_id_refusal
from airflow_provider_dts.scripting.languages.activex import ActiveXLanguage, lacking_members
from airflow_provider_dts.scripting.languages.base import PumpContext
from airflow_provider_dts.scripting.languages.outline import Outline
from airflow_provider_dts.scripting.languages.uses import Use
from airflow_provider_dts.scripting.languages.vbscript.outline import outline_of
from airflow_provider_dts.vbscript import Instance, ScriptError, compiled

if TYPE_CHECKING:
    from airflow_provider_dts.pump.stages.row_step import RowStep, ScriptColumns


class VBScript(ActiveXLanguage):
    returning = "{function} = {result}"

    def outline(self, code: str) -> Outline | None:
        try:
            return outline_of(compiled(code))
        except ScriptError:
            return None

    def uses(self, code: str) -> list[Use]:
        from airflow_provider_dts.scripting.languages.vbscript.uses import uses_of

        return uses_of(compiled(code))

    def mistakes(self, script: ScriptText) -> Iterator[tuple[int, str]]:
        try:
            facts = compiled(script.code).facts
        except ScriptError as error:
            yield error.line or 1, f"This is not valid VBScript: {error.without_place}."
            return
        names = [procedure.name for procedure in facts.procedures]
        if script.function and script.function.lower() not in map(str.lower, names):
            hint = did_you_mean(script.function, names)
            yield 1, f"The script must define `Function {script.function}`.{hint}"
        for creation in facts.creations:
            if creation.how == "GetObject":
                yield creation.line, get_object_refusal(creation.prog_id or "")
            elif creation.prog_id is not None and (refusal := prog_id_refusal(creation.prog_id)):
                yield creation.line, refusal
        prog_ids = [creation.prog_id or "" for creation in facts.creations]
        yield from lacking_members(prog_ids, ((use.name, use.line) for use in facts.members))

    def start(self, script: ScriptText, context: StepContext, objects: Mapping[str, object]) -> Instance:
        from airflow_provider_dts.scripting.languages.vbscript.host import start_script

        return start_script(script, context, objects)

    def start_rows(self, script: ScriptTransformation, columns: ScriptColumns, pump: PumpContext) -> RowStep:
        from airflow_provider_dts.scripting.languages.vbscript.transformation import start_rows

        return start_rows(script, columns, pump)

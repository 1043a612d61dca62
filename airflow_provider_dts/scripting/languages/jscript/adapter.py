"""JScript as a `Language`."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import TYPE_CHECKING

from airflow_provider_dts.errors import DtsError, did_you_mean
from airflow_provider_dts.model.script_text import ScriptText
from airflow_provider_dts.model.transformations import ScriptTransformation
from airflow_provider_dts.runtime.context import StepContext
from airflow_provider_dts.scripting.com.prog_ids import get_object_refusal, prog_id_refusal
from airflow_provider_dts.scripting.languages.activex import ActiveXLanguage, lacking_members
from airflow_provider_dts.scripting.languages.base import PumpContext
from airflow_provider_dts.scripting.languages.jscript.outline import first_text, outline_of
from airflow_provider_dts.scripting.languages.jscript.syntax import is_name, line_of, parse, walk
from airflow_provider_dts.scripting.languages.outline import Outline
from airflow_provider_dts.scripting.languages.uses import Use
from airflow_provider_dts.vbscript import ScriptError

if TYPE_CHECKING:
    from airflow_provider_dts.pump.stages.row_step import RowStep, ScriptColumns
    from airflow_provider_dts.scripting.languages.jscript.engine import JScriptInstance


class JScript(ActiveXLanguage):
    returning = "return {result};"

    def outline(self, code: str) -> Outline | None:
        try:
            return outline_of(parse(code))
        except ScriptError:
            return None

    def uses(self, code: str) -> list[Use]:
        from airflow_provider_dts.scripting.languages.jscript.uses import uses_of

        return uses_of(parse(code))

    def mistakes(self, script: ScriptText) -> Iterator[tuple[int, str]]:
        try:
            tree = parse(script.code)
        except ScriptError as error:
            yield error.line or 1, f"{error.without_place}."
            return
        outline = outline_of(tree)
        if script.function and script.function.lower() not in map(str.lower, outline.functions):
            hint = did_you_mean(script.function, outline.functions)
            yield 1, f"The script must define `function {script.function}`.{hint}"
        for node in walk(tree):
            if node.callee and is_name(node.callee, "GetObject"):
                yield line_of(node), get_object_refusal(first_text(node))
        for prog_id, line in outline.prog_ids:
            if prog_id and (refusal := prog_id_refusal(prog_id)):
                yield line, refusal
        yield from lacking_members([text for text, _ in outline.prog_ids], outline.members)

    def start(
        self,
        script: ScriptText,
        context: StepContext,
        objects: Mapping[str, object],
        fixed: Collection[object] = (),
    ) -> JScriptInstance:
        from airflow_provider_dts.scripting.languages.jscript.engine import JScriptInstance
        from airflow_provider_dts.scripting.languages.vbscript.host import step_host

        return JScriptInstance(script.code, step_host(script, context, objects), context.signal, fixed)

    def start_rows(self, script: ScriptTransformation, columns: ScriptColumns, pump: PumpContext) -> RowStep:
        from airflow_provider_dts.pump.stages.row_step import RowStep
        from airflow_provider_dts.scripting.languages import activex_rows as rows

        collections, context = rows.row_collections(script, columns, pump), pump.context
        ending = self.returning.format(result="DTSTransformStat_OK")
        try:
            instance = pump.cleanup.enter_context(
                self.start(script, context, collections | rows.row_reports(pump.row), collections.values())
            )
            functions = {
                phase: rows.returning_status(
                    instance.procedure(name), ending, phase, context, instance.region
                )
                for phase, name in script.entry_points().items()
            }
        except ScriptError as error:
            raise DtsError(rows.described(error)) from error
        return RowStep(functions)

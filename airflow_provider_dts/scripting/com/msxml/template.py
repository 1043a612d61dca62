"""XSLTemplate, and the processors that it makes."""

from __future__ import annotations

from typing import Any

from airflow_provider_dts.scripting.com.ado.stream import Stream
from airflow_provider_dts.scripting.com.base import StandIn
from airflow_provider_dts.scripting.com.msxml.document import Document, as_string, deliver, stylesheet_of
from airflow_provider_dts.scripting.com.msxml.markup import xml_error
from airflow_provider_dts.scripting.com.msxml.nodes import Node
from airflow_provider_dts.scripting.com.msxml.xslt import Stylesheet
from airflow_provider_dts.vbscript import Value


class XslTemplate(StandIn):
    type_name = "IXSLTemplate"
    set_optional = ("stylesheet",)

    def __init__(self) -> None:
        self._source: Node | None = None

    @property
    def stylesheet(self) -> Any:
        return self._source

    @stylesheet.setter
    def stylesheet(self, stylesheet: Node) -> None:
        self._source = stylesheet

    def create_processor(self) -> Processor:
        if self._source is None:
            raise xml_error("Set the template's stylesheet first.")
        return Processor(stylesheet_of(self._source))


class Processor(StandIn):
    type_name = "IXSLProcessor"
    refused = "AddObject OwnerTemplate SetStartMode StartMode StartModeURI Stylesheet"
    ignored = {"readystate": 4}
    set_optional = ("input", "output")

    def __init__(self, stylesheet: Stylesheet) -> None:
        self._stylesheet = stylesheet
        self._parameters: dict[str, object] = {}
        self._input = Document()
        self._output: Document | Stream | str = ""

    @property
    def input(self) -> Document:
        return self._input

    @input.setter
    def input(self, document: Document) -> None:
        self._input = document

    @property
    def output(self) -> Any:
        return self._output

    @output.setter
    def output(self, output: Document | Stream) -> None:
        self._output = output

    def add_parameter(self, base_name: str, parameter: Value, namespace_uri: str = "") -> None:
        self._parameters[f"{{{namespace_uri}}}{base_name}" if namespace_uri else base_name] = parameter

    def transform(self) -> bool:
        result = self._input.transformed(self._stylesheet, self._parameters)
        if isinstance(self._output, str):
            self._output = as_string(result)
        else:
            deliver(result, self._stylesheet.encoding, self._output)
        return True

    def reset(self) -> None:
        """Do nothing, as a transformation has ended by the time that it returns."""

"""ADODB.Command. Connections and recordsets run their SQL through one too."""

from __future__ import annotations

import re
import weakref
from contextlib import suppress
from typing import Any

from airflow_provider_dts.errors import StoreError
from airflow_provider_dts.scripting.com.ado.connection import (
    USUAL_TIMEOUT,
    Connection,
    connection_from,
    required,
)
from airflow_provider_dts.scripting.com.ado.errors import INVALID_ARGUMENT, ado_error
from airflow_provider_dts.scripting.com.ado.parameters import INPUT, RETURN_VALUE, Parameter, Parameters
from airflow_provider_dts.scripting.com.ado.procedures import call_procedure, describe_procedure, run_text
from airflow_provider_dts.scripting.com.ado.types import INTEGER, VARIANT, AdoColumn
from airflow_provider_dts.scripting.com.base import StandIn, unwrapped
from airflow_provider_dts.scripting.com.prog_ids import create_object
from airflow_provider_dts.scripting.com.properties import NamedValues
from airflow_provider_dts.sqltext.batches import marker_offsets
from airflow_provider_dts.stores.base import Result
from airflow_provider_dts.vbscript import EMPTY, MISSING, NOTHING, ByRef, Variant, from_python
from airflow_provider_dts.vbscript.runtime.arrays import Array

_TEXT, _TABLE, _PROCEDURE, _UNKNOWN, _TABLE_DIRECT = 1, 2, 4, 8, 512
_KINDS = _TEXT | _TABLE | _PROCEDURE | _TABLE_DIRECT
_NAME = r"(?:\[(?:[^\]]|\]\])++\]|[\w#$.])++"
_LONE_NAME = re.compile(_NAME)
_ODBC_CALL = re.compile(rf"\{{\s*+(?:\?\s*+=\s*+)?call\s++({_NAME})\s*+(?:\((.*)\)\s*+)?\}}", re.I | re.S)
_ONLY_MARKERS = re.compile(r"[\s?,]*")
_LONE_STATEMENTS = {"begin", "checkpoint", "commit", "reconfigure", "rollback", "vacuum"}


class Command(StandIn):
    hidden = ("perform", "sql")
    refused = "Dialect"
    ignored = {"name": "", "prepared": False, "state": 0}
    set_optional = ("activeconnection",)

    def __init__(self) -> None:
        self._connection: Connection | None = None
        self._text = ""
        self._kind = _UNKNOWN
        self._timeout: int | None = None
        self._by_name = False
        self._sql = ""
        self._properties: dict[str, Any] = {}
        this = weakref.proxy(self)  # A cycle would keep the connection open.
        self._parameters = Parameters(lambda: this._describe())

    @property
    def active_connection(self) -> Any:
        return self._connection or NOTHING

    @active_connection.setter
    def active_connection(self, connection: Any) -> None:
        self._connection = connection_from(connection)

    @property
    def command_text(self) -> str:
        return self._text

    @command_text.setter
    def command_text(self, text: str) -> None:
        self._text = text

    @property
    def command_type(self) -> int:
        return self._kind

    @command_type.setter
    def command_type(self, kind: int) -> None:
        self._kind = kind

    @property
    def command_timeout(self) -> int:
        return USUAL_TIMEOUT if self._timeout is None else self._timeout

    @command_timeout.setter
    def command_timeout(self, seconds: int) -> None:
        self._timeout = max(seconds, 0)

    @property
    def named_parameters(self) -> bool:
        return self._by_name

    @named_parameters.setter
    def named_parameters(self, by_name: bool) -> None:
        self._by_name = by_name

    @property
    def parameters(self) -> Parameters:
        return self._parameters

    @property
    def properties(self) -> NamedValues:
        return NamedValues(self._properties)

    def get_dynamic(self, name: str, args: tuple[Any, ...]) -> Any:
        """Return a parameter, as Parameters is the default member."""
        return (
            self._parameters.item(*args) if not name and len(args) == 1 else super().get_dynamic(name, args)
        )

    def put_dynamic(self, name: str, args: tuple[Any, ...], value: Any) -> None:
        if not name and len(args) == 1:
            self._parameters.item(*args).value = value
        else:
            super().put_dynamic(name, args, value)

    def create_parameter(
        self,
        name: str = "",
        type: int | None = None,
        direction: int | None = None,
        size: int | None = None,
        value: Variant = MISSING,
    ) -> Parameter:
        parameter = Parameter(AdoColumn(name, type or VARIANT, size or 0), direction or INPUT)
        parameter.value = value
        return parameter

    def execute(
        self, records_affected: ByRef | None = None, parameters: Variant = MISSING, options: int | None = None
    ) -> Any:
        result = self.perform(options, parameters)
        if records_affected is not None:
            records_affected.value = (
                -1 if result.rows is not None and not result.affected else result.affected
            )
        recordset: Any = create_object("ADODB.Recordset")  # By its ProgID, as recordsets import commands.
        recordset.source = self
        recordset.fill(result.rows, self, result.later_rows)
        return recordset

    def cancel(self) -> None:
        """Do nothing, as every call has ended by the time that it returns."""

    def perform(self, options: int | None = None, given: Variant = MISSING) -> Result:
        connection, text = required(self._connection), self._text.strip()
        if not text:
            raise ado_error(INVALID_ARGUMENT, "The command has no text.")
        parameters, self._sql = self._with_values(given), ""
        kind = self._kind_of(options)
        if procedure := self._procedure(kind):
            by_name = self._by_name or self._parameters.were_described()
            return call_procedure(connection, procedure, parameters, by_name=by_name, timeout=self._timeout)
        if call := _ODBC_CALL.fullmatch(text):
            self._sql = f"EXEC {'? = ' * ('=' in text[: call.start(1)])}{call[1]} {call[2]}"
        else:
            self._sql = f"SELECT * FROM {text}" if kind & (_TABLE | _TABLE_DIRECT) else self._text
        return run_text(connection, self._sql, parameters, is_call=bool(call), timeout=self._timeout)

    def sql(self) -> str:
        """Return what last ran, unless that was a procedure."""
        return self._sql

    def _kind_of(self, options: int | None) -> int:
        if kind := (max(options or 0, 0) & _KINDS) or (max(self._kind, 0) & _KINDS):
            return kind
        text = self._text.strip()
        if not _LONE_NAME.fullmatch(text) or text.lower() in _LONE_STATEMENTS:
            return _TEXT
        with required(self._connection).using() as link, link.store() as store, suppress(StoreError):
            store.describe(text)
            return _TABLE
        return _PROCEDURE

    def _procedure(self, kind: int) -> str | None:
        text = self._text.strip()
        if call := _ODBC_CALL.fullmatch(text):
            return call[1] if _ONLY_MARKERS.fullmatch(call[2] or "") else None
        return text.removesuffix(";1") if kind & _PROCEDURE else None

    def _describe(self) -> list[Parameter]:
        if self._connection is None or not self._text:
            return []
        procedure = self._procedure(self._kind_of(None))
        if procedure and not self._text.lstrip().startswith("{"):
            return describe_procedure(self._connection, procedure)
        markers = marker_offsets(self._text, native=self._connection.link().is_native)
        found = [Parameter(AdoColumn(f"Param{number + 1}", VARIANT)) for number in range(len(markers))]
        if procedure:
            found = [Parameter() for _ in found]
            if "=" in self._text.partition(procedure)[0]:
                found[0] = Parameter(AdoColumn("", INTEGER), RETURN_VALUE)
        return found

    def _with_values(self, given: Variant) -> list[Parameter]:
        """Return the parameters, with the values given to Execute in place of their own."""
        parameters = list(self._parameters.listed())
        if given is MISSING or given is EMPTY:
            return parameters
        given = from_python(unwrapped(given))
        inputs = [one for one in parameters if one.direction != RETURN_VALUE]
        for position, value in enumerate(given.items if isinstance(given, Array) else [given]):
            if position == len(inputs):
                inputs.append(Parameter())
                parameters.append(inputs[-1])
            if value is not EMPTY:
                inputs[position].value = value
        return parameters

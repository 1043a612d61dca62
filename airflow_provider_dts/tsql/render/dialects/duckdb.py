"""DuckDB's dialect."""

from __future__ import annotations

from collections.abc import Sequence

from airflow_provider_dts.tsql.clock import CLOCK_VARIABLE
from airflow_provider_dts.tsql.render.dialects import SqlDialect, date_fields
from airflow_provider_dts.tsql.types import SqlType


class DuckDb(SqlDialect):
    label = "DuckDB"

    tinyint = "utinyint"
    blob = "blob"
    bytewise = "({})"
    cased = "{}"
    uncollated = "{}"
    is_ascii = "strlen({0}) = length({0})"
    composed = "nfc_normalize({})"
    matches = "regexp_matches({}, {})"
    divide_integers = "({} // {})"
    from_hex = "from_hex({})"
    to_hex = "hex({})"
    hex_to_bigint = "CAST(CAST(from_hex({}) AS bit) AS bigint)"
    scientific = "printf('%.{1}e', {0})"
    milliseconds = "to_microseconds({} * 1000)"
    now = f"greatest(getvariable('{CLOCK_VARIABLE}'), now())"
    new_guid = "uuid()"
    format_date = "strftime({}, '{}')"
    date_fields = date_fields("%Y %y %m %d %b %B %A %H %I %M %S %g %p T")
    let = "(list_transform([{value}], lambda {name}: {body})[1])"
    fence = ""
    changes_joined_rows_once = False
    row_id = ("rowid",)
    row_id_lock = None
    key_function = None
    temporary_schema = "temp"

    has_updatable_views = False
    holds_any_key = False
    has_identity_columns = False
    has_owned_sequences = False
    shares_sequences_with_temporary_tables = False
    searches_expression_indexes = False
    joins_not_in = True
    checks_text_length = False
    checks_tinyint_range = True
    folds_constants = False
    checks_floats = False

    def allows_let(self, value: str, others: Sequence[str], group_keys: Sequence[str]) -> bool:
        return not any(
            mark in each for each in others for mark in ("SELECT ", " OVER (", "GROUPING(")
        )  # No lambda may.

    def extreme(self, function: str, value: str, type_: SqlType, key: str, over: str) -> str:
        return f"first({value} ORDER BY {key} {'ASC' if function == 'MIN' else 'DESC'} NULLS LAST){over}"

    def quotient_digits(self, left: str, left_scale: int, right: str, right_scale: int, scale: int) -> str:
        def digits(sql: str, places: int, shift: int) -> str:
            text = f"replace(CAST(CAST({sql} AS numeric(38, {places})) AS text), '.', '')"
            return f"(CAST({text} AS hugeint) * CAST('{10 ** max(shift, 0)}' AS hugeint))"

        shift = scale - left_scale + right_scale
        dividend, divisor = digits(left, left_scale, shift), digits(right, right_scale, -shift)
        return f"CAST({dividend} // {divisor} AS numeric(38, 0))"


DUCKDB = DuckDb()

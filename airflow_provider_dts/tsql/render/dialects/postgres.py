"""PostgreSQL's dialect."""

from __future__ import annotations

from collections.abc import Sequence

from airflow_provider_dts.tsql.problems import refusal
from airflow_provider_dts.tsql.render.dialects import SqlDialect, date_fields
from airflow_provider_dts.tsql.types import SqlType

_NAME_BYTES = 63
_SYSTEM_COLUMNS = ("tableoid", "xmin", "cmin", "xmax", "cmax", "ctid")
"""No column may have one of these names, but in upper case they are others."""


class Postgres(SqlDialect):
    label = "PostgreSQL"

    tinyint = "smallint"
    blob = "bytea"
    bytewise = '(({}) COLLATE "C")'
    cased = '({}) COLLATE "und-x-icu"'
    uncollated = '(({}) COLLATE "default")'
    is_ascii = "octet_length({0}) = length({0})"
    composed = "normalize({}, NFC)"
    matches = "({} ~ {})"
    divide_integers = "({} / {})"
    from_hex = "decode({}, 'hex')"
    to_hex = "encode({}, 'hex')"
    hex_to_bigint = "CAST(CAST('x' || {} AS bit(64)) AS bigint)"
    scientific = "ltrim(to_char({0}, '9.{2}EEEE'))"
    milliseconds = "{} * INTERVAL '1 millisecond'"
    now = "statement_timestamp()"
    new_guid = "gen_random_uuid()"
    format_date = "to_char({}, '{}')"
    date_fields = date_fields('YYYY YY MM DD Mon FMMonth FMDay HH24 HH12 MI SS MS AM "T"')
    let = "(SELECT {body} FROM (SELECT {value} AS {name} OFFSET 0) AS {name}_row)"
    fence = " OFFSET 0"
    changes_joined_rows_once = True
    row_id = ("tableoid", "ctid")
    row_id_lock = "LOCK TABLE {} IN SHARE ROW EXCLUSIVE MODE"
    # An index's whole definition must fit into 8 kB.
    key_function = "CREATE FUNCTION {}(text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE AS {}"
    temporary_schema = "pg_temp"

    has_updatable_views = True
    holds_any_key = True
    has_identity_columns = True
    has_owned_sequences = True
    shares_sequences_with_temporary_tables = True
    searches_expression_indexes = True
    joins_not_in = False
    checks_text_length = True
    checks_tinyint_range = False
    folds_constants = True
    checks_floats = True

    def string(self, text: str) -> str:
        # An E string means the same whatever standard_conforming_strings is set to.
        return "E" + super().string(text.replace("\\", "\\\\")) if "\\" in text else super().string(text)

    def new_name(self, name: str) -> str:
        return name.upper() if name.lower() in _SYSTEM_COLUMNS else self.whole_name(name.lower())

    def whole_name(self, name: str) -> str:
        """Return the name, or refuse one that the server would cut short."""
        if len(name.encode()) > _NAME_BYTES:
            raise refusal(f"The name {name}, longer than PostgreSQL's {_NAME_BYTES} bytes,")
        return name

    def unless_present(self, create: str) -> str:
        handler = "EXCEPTION WHEN duplicate_function OR unique_violation THEN NULL"
        return f"DO {self.string(f'BEGIN {create}; {handler}; END')}"

    def allows_let(self, value: str, others: Sequence[str], group_keys: Sequence[str]) -> bool:
        # In a subquery, these would no longer belong to the query's rows.
        marks = "count(*)", " OVER (", "GROUPING(", self.new_guid, *group_keys
        return not any(mark in each for each in (value, *others) for mark in marks)

    def extreme(self, function: str, value: str, type_: SqlType, key: str, over: str) -> str:
        pair = f"ARRAY[{key}, {self.bytewise.format(f'CAST({value} AS text)')}]"
        chosen = f"({function}({pair}) FILTER (WHERE {value} IS NOT NULL){over})[2]"
        return self.cast(self.uncollated.format(chosen), type_)

    def quotient_digits(self, left: str, left_scale: int, right: str, right_scale: int, scale: int) -> str:
        return f"div(CAST({left} AS numeric) * {10**scale}, {right})"


POSTGRES = Postgres()

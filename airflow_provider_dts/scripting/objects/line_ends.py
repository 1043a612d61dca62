"""The model keeps SQL and scripts with plain line feeds, wherever that changes nothing that they do."""

from __future__ import annotations

from airflow_provider_dts.sqltext.scan import scan


def for_model(text: str, *, is_sql: bool) -> str:
    return text if is_sql and _quotes_a_line_end(text) else text.replace("\r\n", "\n")


def for_windows(text: str, *, is_sql: bool) -> str:
    return text if "\r" in text or (is_sql and _quotes_a_line_end(text)) else text.replace("\n", "\r\n")


def _quotes_a_line_end(sql: str) -> bool:
    return any(kind in ("string", "name") and "\n" in sql[start:end] for kind, start, end, _ in scan(sql))

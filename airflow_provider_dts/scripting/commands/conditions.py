"""The tests of `if`."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable

from airflow_provider_dts.errors import UnsupportedError
from airflow_provider_dts.scripting.commands.command_state import CommandState
from airflow_provider_dts.scripting.commands.files import FileCommands
from airflow_provider_dts.scripting.commands.syntax import If
from airflow_provider_dts.services.command_lines import plain, variable_key

_ORDERS = dict(
    zip(["equ", "neq", "lss", "leq", "gtr", "geq"], ["eq", "ne", "lt", "le", "gt", "ge"], strict=True)
)
WHOLE_NUMBER = re.compile(r"[-+]?\d{1,10}")


def holds(condition: If, operands: list[str], state: CommandState) -> bool:
    """Return the result of the test, before any `not`."""
    texts = [plain(each).lower() if condition.ignores_case else plain(each) for each in operands]
    if condition.test == "exist":
        return FileCommands(state).exists(operands[0])
    if condition.test == "defined":
        return variable_key(state.environment, texts[0]) in state.environment
    if condition.test == "errorlevel":
        if not WHOLE_NUMBER.fullmatch(texts[0]):
            raise UnsupportedError(
                "`if errorlevel` needs a number. Use `if %errorlevel% neq 0`, or the like."
            )
        return state.tested_level() >= int(texts[0])
    if condition.test == "==":
        return texts[0] == texts[1]
    compare: Callable[..., bool] = getattr(operator, _ORDERS[condition.test])
    if all(map(WHOLE_NUMBER.fullmatch, texts)):
        return compare(*map(int, texts))
    return compare(*((text.lower(), text.swapcase()) for text in texts))

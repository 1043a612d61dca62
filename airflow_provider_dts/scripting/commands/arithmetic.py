"""The sums of `set /a`, in 32-bit whole numbers."""

from __future__ import annotations

import ast
import math
import operator
import re
from collections.abc import Callable

from airflow_provider_dts.errors import UnsupportedError
from airflow_provider_dts.scripting.commands.command_state import CommandState
from airflow_provider_dts.services.command_lines import UNKNOWN, plain
from airflow_provider_dts.vbscript import ScriptError

_ASSIGNMENT = re.compile(r"\s*(?P<name>[^\s=+*/%-]+)\s*(?P<operator>[-+*/%]?)=(?P<sum>[^=<>&|^!~]+)")
_OPERAND = re.compile(r"[^\s()+*/%-]+")
_NUMBER = re.compile(r"[-+]?(?:(?P<hex>0x[\da-f]+)|(?P<octal>0[0-7]*)|[1-9]\d{0,9})", re.IGNORECASE)
_OPERATORS: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Mod: math.fmod,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


def calculate(text: str, state: CommandState) -> None:
    """Make the assignments in the text. In a check, their variables become unknown."""
    for part in text.replace('"', "").split(","):
        if not (match := _ASSIGNMENT.fullmatch(part)):
            raise UnsupportedError("`set /a` supports only NAME=SUM, with + - * / % and brackets.")
        name = plain(match["name"])
        whole = f"{name}{match['operator']}({match['sum']})" if match["operator"] else match["sum"]
        state.assign(name, UNKNOWN if state.is_checking else str(_sum(whole, state)))


def _sum(text: str, state: CommandState) -> int:
    def operand(word: re.Match[str]) -> str:
        is_number = (name := plain(word[0]))[:1].isdigit() or name != word[0]
        if not (number := _NUMBER.match(name if is_number else plain(state.variable(name) or "").strip())):
            return "?" if is_number else "0"
        if is_number and number[0] != name:  # As on Windows, 08 is no number: a leading zero means octal.
            return "?"
        return f"({int(number[0], 16 if number['hex'] else 8 if number['octal'] else 10)})"

    try:
        return _value(ast.parse(_OPERAND.sub(operand, text).strip(), mode="eval").body)
    except (SyntaxError, ValueError, KeyError, ZeroDivisionError, RecursionError, MemoryError):
        raise ScriptError(5, "set /a: A number or operator is not valid, or a divisor is 0") from None


def _value(node: ast.expr) -> int:
    match node:
        case ast.Constant(value=int(number)):
            result: float = number
        case ast.UnaryOp(op=sign, operand=operand):
            result = _OPERATORS[type(sign)](_value(operand))
        case ast.BinOp(left=left, op=sign, right=right):
            result = _OPERATORS[type(sign)](_value(left), _value(right))
        case _:
            raise ValueError(node)
    return (int(result) + 2**31) % 2**32 - 2**31

"""`s = s & line`, which grows a long string where it is."""

import random

import pytest

from airflow_provider_dts.vbscript import Limits, Script, ScriptStoppedError
from airflow_provider_dts.vbscript.runtime import appending

HELPERS = """
Dim s, copy, log, items(0)
Set d = CreateObject("Scripting.Dictionary")
Function Spoil() : s = "spoilt" : Spoil = "!" : End Function
Function Peek() : Peek = Len(s) : End Function
Sub Add(text, line) : text = text & line : End Sub
Class Report
    Public body
    Sub Add(line) : body = body & line : End Sub
    Property Get Shout : Shout = body : End Property
    Property Let Shout(text) : body = UCase(text) : End Property
End Class
"""
LINES = [
    *('s = s & "ab" & 1', "s = s & Null", 's = s & "я"', "s = s & s", "s = s & Spoil()", "s = s & Peek()"),
    *('s = s & "x" & (1 / 0)', "s = s & Array(1)", "copy = s", 'Add s, "by reference"', "s = Null", "s = 5"),
    *('own = own & "o" & s', "s = own", "r.Add s", "s = r.body", 'Add list(0), "item"', "list(0) = s"),
    *('s = s + "+" + CStr(2)', 's = s + "a" & 1', "s = s + Null", "s = s + Empty", "s = s + Peek() + s"),
    *("list(0) = list(0) & Spoil()", 'list(0) = list(0) + "e"', 'list(1) = list(0) & "x"', "s = list(0)"),
    *('r.body = r.body & "f"', 'r.body = r.body + "g" & (1 / 0)', 'r.Shout = r.Shout & "p"'),
    *('d(1) = d(1) & "d" & s', 'd.Item(1) = d(1) + "i"', 'd(2) = d(1) & "other"', "s = d(1) & d(2)"),
]


@pytest.mark.parametrize("seed", range(3))
def test_random_appends_equal_plain_joins(seed, monkeypatch):
    note = 'log = Join(Array(log, "" & s, "" & copy, own, r.body, list(0) & d(1), Err.Number)) : Err.Clear'
    body = "\n".join(f"{line}\n{note}" for line in random.Random(seed).choices(LINES, k=60))
    code = f"{HELPERS}Sub Main()\nOn Error Resume Next\nDim own, list(0)\nSet r = New Report\n{body}\nEnd Sub"

    def log(long_text):
        monkeypatch.setattr(appending, "LONG_TEXT", long_text)
        instance = Script(code).start()
        instance.call("Main")
        return instance["log"]

    assert log(0) == log(10**9)


@pytest.mark.parametrize(
    "line",
    [
        *("s = s & i & Space(99)", "Add s, Space(100)", "r.Add Space(100)", "s = s + Space(99) + vbLf"),
        *("r.body = r.body + Space(99) & i", "items(0) = items(0) & Space(100)", "d(1) = d(1) & Space(100)"),
    ],
)
def test_steps_grow_with_the_lines_alone(line):
    """Copying the string each time would take over 300,000 steps."""
    code = f"{HELPERS}Set r = New Report\nFor i = 1 To 5000 : {line} : Next\n"
    code += "size = Len(s & r.body & items(0) & d(1))"
    assert Script(code).start(limits=Limits(steps=60_000))["size"] >= 500_000


def test_a_growing_string_counts_against_memory():
    with pytest.raises(ScriptStoppedError, match="100,000 bytes"):
        Script("Do : s = s & Space(100) : Loop").start(limits=Limits(memory=100_000))

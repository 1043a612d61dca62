"""Errors that carry VBScript's number and description, and the script's line."""

from __future__ import annotations

from airflow_provider_dts.errors import DtsError, UnsupportedError

RUNTIME_SOURCE = "Microsoft VBScript runtime error"
COMPILER_SOURCE = "Microsoft VBScript compilation error"
E_FAIL = -2147467259
SCRIPT_FILE = "<vbscript>"

DESCRIPTIONS = {
    5: "Invalid procedure call or argument",
    6: "Overflow",
    7: "Out of memory",
    9: "Subscript out of range",
    10: "This array is fixed or temporarily locked",
    11: "Division by zero",
    13: "Type mismatch",
    14: "Out of string space",
    17: "Can't perform requested operation",
    18: "User interrupt occurred",
    20: "Resume without error",
    28: "Out of stack space",
    35: "Sub or Function not defined",
    48: "Error in loading DLL",
    51: "Internal error",
    52: "Bad file name or number",
    53: "File not found",
    54: "Bad file mode",
    55: "File already open",
    57: "Device I/O error",
    58: "File already exists",
    61: "Disk full",
    62: "Input past end of file",
    67: "Too many files",
    68: "Device unavailable",
    70: "Permission denied",
    71: "Disk not ready",
    74: "Can't rename with different drive",
    75: "Path/File access error",
    76: "Path not found",
    91: "Object variable not set",
    92: "For loop not initialized",
    93: "Invalid pattern string",
    94: "Invalid use of Null",
    424: "Object required",
    429: "ActiveX component can't create object",
    430: "Class doesn't support Automation",
    432: "File name or class name not found during Automation operation",
    438: "Object doesn't support this property or method",
    440: "Automation error",
    445: "Object doesn't support this action",
    446: "Object doesn't support named arguments",
    447: "Object doesn't support current locale setting",
    448: "Named argument not found",
    449: "Argument not optional",
    450: "Wrong number of arguments or invalid property assignment",
    451: "Object not a collection",
    457: "This key is already associated with an element of this collection",
    458: "Variable uses an Automation type not supported in VBScript",
    462: "The remote server machine does not exist or is unavailable",
    500: "Variable is undefined",
    501: "Illegal assignment",
    505: "Invalid or unqualified reference",
    506: "Class not defined",
    1002: "Syntax error",
    1005: "Expected '('",
    1006: "Expected ')'",
    1010: "Expected identifier",
    1011: "Expected '='",
    1013: "Expected 'To'",
    1014: "Expected 'End'",
    1017: "Expected 'Then'",
    1018: "Expected 'Wend'",
    1019: "Expected 'Loop'",
    1020: "Expected 'Next'",
    1021: "Expected 'Case'",
    1024: "Expected statement",
    1025: "Expected end of statement",
    1030: "Identifier too long",
    1031: "Invalid number",
    1032: "Invalid character",
    1033: "Unterminated string constant",
    1039: "Invalid 'exit' statement",
    1041: "Name redefined",
    1044: "Cannot use parentheses when calling a Sub",
    1046: "Expected 'In'",
    5017: "Syntax error in regular expression",
    32811: "Element not found",
}


class ScriptError(DtsError):
    """An error as ``Err`` shows it. A host object raises one to choose the number that scripts see.

    ``detail`` adds to the message for people, and is no part of ``Err.Description``.
    """

    def __init__(
        self,
        number: int,
        description: str = "",
        *,
        detail: str = "",
        source: str = RUNTIME_SOURCE,
        line: int | None = None,
    ) -> None:
        super().__init__(number)
        self.number = number
        self.description = description or DESCRIPTIONS.get(number, "Unknown runtime error")
        self.detail = detail
        self.source = source
        self.line = line
        self.script = ""
        self.help_file = ""
        self.help_context = 0

    def __str__(self) -> str:
        place = ", ".join(filter(None, [self.script, f"line {self.line}" if self.line else ""]))
        return f"{place}: {self.without_place}" if place else self.without_place

    @property
    def summary(self) -> str:
        """Return the description and the detail, without the error's number."""
        return ": ".join(filter(None, [self.description, self.detail]))

    @property
    def without_place(self) -> str:
        """Return the message without the script's name and line."""
        return f"{self.summary} (VBScript error {self.number})"


class ScriptSyntaxError(ScriptError):
    """The text is not a script. Nothing of it has run."""


class ScriptStoppedError(ScriptError):
    """A limit or a cancellation ended the script. ``On Error`` does not catch it."""


class ScriptUnsupportedError(ScriptStoppedError, UnsupportedError):
    """The script asked for something that we refuse. ``On Error`` does not catch it."""


def fail(number: int, detail: str = "") -> ScriptError:
    return ScriptError(number, detail=detail)


def syntax_error(number: int, line: int, detail: str = "") -> ScriptSyntaxError:
    return ScriptSyntaxError(number, detail=detail, source=COMPILER_SOURCE, line=line)


def as_script_error(error: Exception) -> ScriptError | None:
    """Return what a Python exception means to a script, with its line; None if it is a bug."""
    found: ScriptError
    if isinstance(error, ScriptError):
        found = error
    elif isinstance(error, UnsupportedError):
        found = ScriptUnsupportedError(445, str(error).removesuffix("."))
    elif isinstance(error, DtsError):
        found = ScriptError(E_FAIL, str(error), source="DTS")
    elif isinstance(error, RecursionError):
        found = fail(28, "calls or values are nested too deeply; look for a procedure that calls itself")
    else:
        return None
    if found.line is None:
        trace = error.__traceback__
        while trace:
            if trace.tb_frame.f_code.co_filename == SCRIPT_FILE:
                found.line = trace.tb_lineno
            trace = trace.tb_next
    return found

"""What a script's syntax tree holds, in terms that all languages share. `scripting.facts` decides from it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

COLLECTIONS = frozenset({"steps", "tasks", "connections"})
"""The members of a package that hold its parts."""
PASSWORD_POSITIONS = {
    "open": (2, 4),
    "connect": (2,),
    "setcredentials": (1,),
    "loadfromsqlserver": (2, 4),
    "loadfromstoragefile": (1,),
}
"""By method, the arguments that are passwords."""


class Mention(NamedTuple):
    text: str
    line: int


@dataclass
class Outline:
    """The names, strings and traits of one script.

    Names are in lower case, but for those of functions and globals. Comments leave no trace.
    """

    functions: list[str] = field(default_factory=list)
    ignores_case: bool = False
    """In the names of its functions."""
    names: set[str] = field(default_factory=set)
    """Of the variables, constants and functions that it uses."""
    members: list[Mention] = field(default_factory=list)
    """What follows a dot, in the order of the lines."""
    assigned_members: set[str] = field(default_factory=set)
    strings: list[Mention] = field(default_factory=list)
    """The literals, in the order of the lines."""
    assigned_strings: list[tuple[str, str]] = field(default_factory=list)
    """Each literal that is assigned to something, after the name or key of that thing."""
    labelled_globals: list[tuple[str, str]] = field(default_factory=list)
    """Each global after the text that introduces its value: `pwd=` for both `"pwd=" & g` and `pwd = g`."""
    needed_globals: list[Mention] = field(default_factory=list)
    """Each read of a global that fails if there is none. VBScript and JScript would create it."""
    prog_ids: list[Mention] = field(default_factory=list)
    """Of the objects that it creates. The text is empty if only a run can tell it."""
    programs: list[Mention] = field(default_factory=list)
    """The language's own ways to start a program."""
    uses_globals: bool = False
    may_set_globals: bool = False
    reaches_package: bool = False
    walks_package: bool = False
    """It uses one of the `COLLECTIONS` other than to pick an item by a name that it spells out."""
    handles_errors: bool = False
    has_own_io: bool = False
    """It can reach files or servers without creating an object."""
    only_computes: bool = False
    """It runs no SQL and no program, other than through a lookup."""
    is_dynamic: bool = False
    """It runs code that is not in the tree, as Execute and `eval` do."""

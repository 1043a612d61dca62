"""What a script does, decided from its syntax tree.

A script that does not parse, or that runs code which it builds, may do anything. Each answer is then the
safe one: it keeps steps in one process, bars a retry, or turns a fast path off.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache, partial

from airflow_provider_dts.entry_points import without_version
from airflow_provider_dts.model.package import Package
from airflow_provider_dts.model.script_text import ScriptText
from airflow_provider_dts.model.targets import assigned_passwords
from airflow_provider_dts.model.transformations import ScriptTransformation
from airflow_provider_dts.scripting.com.prog_ids import PACKAGES, WEB_CLIENTS, XML_DOCUMENTS
from airflow_provider_dts.scripting.languages import language_of
from airflow_provider_dts.scripting.languages.outline import Mention, Outline
from airflow_provider_dts.scripting.languages.uses import Use
from airflow_provider_dts.scripting.reach import Reach
from airflow_provider_dts.sqltext.effects import effects_of

_MEMORY_OBJECTS = ("scripting.dictionary", "vbscript.regexp")
# What a script sends through ADO is counted. Besides that, these change nothing until they are saved.
_WATCHED_OBJECTS = ("adodb.", *_MEMORY_OBJECTS, *XML_DOCUMENTS)
_LOCAL_OBJECTS = ("adodb.stream", *XML_DOCUMENTS, *WEB_CLIENTS, *PACKAGES)
_SAVING_MEMBERS = {"save", "savetofile"}
# What only the other objects have. One of those may reach a script in a global.
_OUTSIDE_MEMBERS = {
    *("createtextfile", "opentextfile", "openastextstream", "write", "writeline", "writeblanklines"),
    *("copyfile", "movefile", "deletefile", "createfolder", "copyfolder", "movefolder", "deletefolder"),
    *("getfile", "getfolder", "copy", "run", "exec", "send"),
}
_MAILERS = ("cdo.message", "cdonts.newmail")
_PASSWORD_LABEL = re.compile(r"""(?:password|pwd)\w{0,20} ?=["' {]{0,3}\Z""", re.IGNORECASE)


class ScriptFacts(Reach):
    def __init__(self, outline: Outline, find_uses: Callable[[], list[Use]] = list) -> None:
        super().__init__(find_uses)
        self._outline = outline
        self._is_opaque = outline.is_dynamic
        self._members = {member.text for member in outline.members}

    @property
    def strings(self) -> list[Mention]:
        """Return the string literals, in the order of their lines."""
        return self._outline.strings

    def defines(self, function: str) -> bool:
        fold = str.lower if self._outline.ignores_case else str
        return self._is_opaque or fold(function) in map(fold, self._outline.functions)

    def may_use(self, *names: str) -> bool:
        """Say whether it may use a variable, constant or member whose name holds one of these."""
        used = self._outline.names | self._members
        return self._is_opaque or any(name.lower() in each for name in names for each in used)

    def may_name_global(self, name: str) -> bool:
        word = re.compile(rf"(?<!\w){re.escape(name)}(?!\w)")
        return self._is_opaque or any(word.search(text) for text, _ in self.strings)

    @property
    def needed_globals(self) -> list[Mention]:
        return self._outline.needed_globals

    def may_create_global(self, name: str) -> bool:
        """Say whether it names the global other than in a read that needs it."""
        named, read = (
            [each.text for each in them].count(name) for them in (self.strings, self.needed_globals)
        )
        return self._is_opaque or named > read

    @property
    def reaches_package(self) -> bool:
        """Say whether it may read or change the package's own steps, tasks and connections."""
        return self._is_opaque or self._outline.reaches_package

    @cached_property
    def steers_workflow(self) -> bool:
        """Say whether it may set a step's status, wait for one, or edit constraints."""
        by_property = "properties" in self._members and any(
            text.lower() == "executionstatus" for text, _ in self.strings
        )
        return (
            self._is_opaque
            or by_property
            or self.executes_steps
            or "executionstatus" in self._outline.assigned_members
            or ("executionstatus" in self._members and self.may_use("RetryLater"))
            or not self._members.isdisjoint({"precedenceconstraints", "after", "set_status"})
        )

    @cached_property
    def executes_steps(self) -> bool:
        """Say whether it may call Execute on one of its own package's steps."""
        return (
            self._outline.reaches_package
            and {"steps", "execute"} <= self._members
            and any(use.member.lower() == "execute" and not use.roots for use in self.uses)
        )

    @property
    def may_disable_any_step(self) -> bool:
        """Say whether it may enable or disable a step whose name it does not spell out."""
        disables = not self._members.isdisjoint({"disablestep", "disabled"}) or any(
            text.lower() == "disablestep" for text, _ in self.strings
        )
        return self._is_opaque or (self._outline.walks_package and disables)

    @cached_property
    def may_keep_session(self) -> bool:
        """Say whether it may leave in a global a connection with a transaction, #temp table or setting."""
        verbs = [
            text for text, _ in self._outline.members if text.removesuffix("trans") in ("begin", "commit")
        ]
        stays_open = bool(verbs) and verbs[-1].startswith("begin")
        return self._is_opaque or (
            self._outline.uses_globals
            and (stays_open or any(_changes_session(text) for text, _ in self.strings))
        )

    @property
    def may_keep_local_object(self) -> bool:
        """Say whether it may leave in a global an object that cannot travel to another process."""
        return any(_key(text) in _LOCAL_OBJECTS for text, _ in self._outline.prog_ids) and any(
            use.gives_object and use.first_root == "dtsglobalvariables" for use in self.uses
        )

    @property
    def has_unseen_effects(self) -> bool:
        """Say whether it may do lasting work that the run does not count, such as writing a file."""
        return (
            self._is_opaque
            or self._outline.has_own_io
            or self.executes_steps
            or not self._members.isdisjoint(_SAVING_MEMBERS)
            or (self._outline.uses_globals and not self._members.isdisjoint(_OUTSIDE_MEMBERS))
            or not all(_key(text).startswith(_WATCHED_OBJECTS) for text, _ in self._outline.prog_ids)
        )

    @property
    def outside_objects(self) -> list[Mention]:
        """Return the ProgIDs that reach beyond memory. The text is empty where only a run can tell."""
        found = [each for each in self._outline.prog_ids if _key(each.text) not in _MEMORY_OBJECTS]
        is_unseen = self._is_opaque or (self._outline.has_own_io and not self._outline.only_computes)
        return [Mention("", 1)] * is_unseen + found

    @property
    def only_computes(self) -> bool:
        """Say whether it is sure to run no SQL and no program, other than through a lookup."""
        return self._outline.only_computes and not self._is_opaque

    @property
    def locks_globals(self) -> bool:
        """Say whether it may call a global's Lock, which holds only within one process."""
        return self._is_opaque or (self._outline.uses_globals and "lock" in self._members)

    @property
    def may_set_globals(self) -> bool:
        return self._is_opaque or self._outline.may_set_globals

    @property
    def handles_errors(self) -> bool:
        return self._is_opaque or self._outline.handles_errors

    @property
    def program_starts(self) -> list[Mention]:
        """Return each place that may start a program, with what it uses to do so."""
        shells = [Mention("WScript.Shell", line) for line in self._lines_creating("wscript.shell")]
        return sorted([*self._outline.programs, *shells], key=lambda each: each.line)

    @property
    def mail_lines(self) -> list[int]:
        return self._lines_creating(*_MAILERS)

    def _lines_creating(self, *prog_ids: str) -> list[int]:
        # Any string counts, as it may be on its way to a function that creates the object.
        named = {line for text, line in self.strings if _key(text) in prog_ids}
        return sorted(named or {line for text, line in self._outline.prog_ids if _key(text) in prog_ids})

    @property
    def smtp_server(self) -> str | None:
        settings = self._outline.assigned_strings
        return next((text for key, text in settings if key.lower().endswith("smtpserver")), None)

    @cached_property
    def password_globals(self) -> set[str]:
        """Return the globals whose values it uses as passwords."""
        return {name for label, name in self._outline.labelled_globals if _PASSWORD_LABEL.search(label[-40:])}


def facts_of(script: ScriptText) -> ScriptFacts:
    """Return what the script does. Each text is parsed once."""
    return _facts(script.language, script.code)


@lru_cache(4096)
def _facts(language: str, code: str) -> ScriptFacts:
    adapter = language_of(ScriptText(language=language, code=code))
    outline = adapter.outline(code)
    return ScriptFacts(outline, partial(adapter.uses, code)) if outline else ScriptFacts(_skimmed(code))


def _skimmed(code: str) -> Outline:
    """Return the quoted text of a script with no tree, so that its servers and passwords are still found."""
    outline = Outline(is_dynamic=True)
    for number, line in enumerate(code.splitlines(), 1):
        outline.strings += [Mention(text, number) for text in line.split('"')[1:-1:2]]
        if password := re.search("password|pwd", line, re.IGNORECASE):
            names = re.findall(r"""(?i:globalvariables\(|globals\[) ?["']([^"']+)""", line[password.end() :])
            outline.labelled_globals += [("password=", name) for name in names[:1]]
    return outline


def _changes_session(literal: str) -> bool:
    """Say whether a string is SQL, or a piece from the middle of it, whose effect stays in its session."""
    text = literal.lstrip().upper()
    is_sql = text.startswith(("USE", "BEGIN", "SET", "CREATE")) or (
        "#" in text and ("INTO" in text or "TABLE" in text)
    )
    return is_sql and effects_of(f"SELECT 1; {literal} more").lasting_effect is not None


def _key(prog_id: str) -> str:
    return without_version(prog_id.strip().lower())


def package_facts(package: Package) -> Iterator[ScriptFacts]:
    """Yield the facts of every script in the package."""
    return (facts_of(script) for step in package.steps.values() for _, script in step.scripts)


def password_globals(package: Package) -> set[str]:
    """Return the globals that end up in a password, whatever they are called."""
    return assigned_passwords(package).union(*(facts.password_globals for facts in package_facts(package)))


def transformation_mistakes(script: ScriptTransformation) -> Iterator[str]:
    """Yield what is wrong with the functions that a transformation names."""
    if script.batch and (not language_of(script).takes_batches or script.phases or not script.function):
        yield "`batch` is for one Python function, with no `phases`."
    if not script.entry_points():
        yield "The script is never called. Give `function` or `phases`."
    for phase, name in script.phases.items():
        if name and not facts_of(script).defines(name):
            yield f"The script does not define {name!r}, its function for the {phase} phase."

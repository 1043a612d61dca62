"""One running JScript, in a QuickJS context of its own. Its only way out is `JScriptInstance._answer`."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache, partial
from importlib import resources
from typing import Any, Self

import quickjs

from airflow_provider_dts.errors import UnsupportedError, did_you_mean
from airflow_provider_dts.runtime.stopping import StopSignal
from airflow_provider_dts.scripting.languages.jscript.rewriting import rewritten
from airflow_provider_dts.scripting.languages.jscript.values import (
    Values,
    instant_of,
    local_moment,
    offset_at,
)
from airflow_provider_dts.vbscript import (
    Host,
    HostObject,
    Limits,
    ScriptError,
    ScriptStoppedError,
    Variant,
    from_python,
    to_python,
)
from airflow_provider_dts.vbscript.errors import as_script_error
from airflow_provider_dts.vbscript.library import builtins_of
from airflow_provider_dts.vbscript.runtime.arrays import Array
from airflow_provider_dts.vbscript.runtime.region import REGION, Region
from airflow_provider_dts.vbscript.runtime.values import Object

MAX_MEMORY = Limits.memory
MAX_BUSY_SECONDS = 10.0
"""Of computing, without using an object or reading the clock."""

_SCRIPT_FACILITY = 0x800A0000 - 2**32
_NO_LIMIT = -1
_FRAME = re.compile(r"at (\S+) \(<input>:(\d+)")


class JScriptError(ScriptError):
    script_frames: Sequence[tuple[int, str]] = ()
    """The line and function of each call that led to it, from the outermost."""

    @property
    def without_place(self) -> str:
        return self.description


class JScriptStoppedError(JScriptError, ScriptStoppedError):
    """A limit, a stop or a refusal ended the script. `catch` cannot hold it."""


class JScriptInstance:
    """Starting one runs the statements outside all functions. One thread at a time may use it.

    :param fixed: the host's collections in which a name always gives the same item.
    """

    def __init__(self, code: str, host: Host, signal: StopSignal, fixed: Collection[object] = ()) -> None:
        self.region = Region(host.locale, host.timezone, host.encoding)
        self._host, self._signal = host, signal
        self._values = Values(partial(self._enter, "text"), fixed)
        self._fatal: BaseException | None = None
        self._busy_since: float | None = None
        self._context = context = quickjs.Context()
        context.add_callable("host", self._answer)
        context.add_callable("inTime", self._match_in_time)
        self._exports: dict[str, Any] = {}
        try:
            self._load()
            self._enter("run", self._rewrite(code))
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the script's objects, so that its files and connections close."""
        self._values.close()
        self._exports.clear()
        del self._context

    def procedure(self, name: str) -> Callable[[], Any]:
        """Return a function of the script, whose name may be in another letter case."""
        names = self._enter("functions")
        if not (found := [each for each in [name, *names] if each in names and each.lower() == name.lower()]):
            raise JScriptError(0, f"The script has no function {name!r}.{did_you_mean(name, names)}")
        return partial(self._enter, "call", found[0])

    def call(self, name: str) -> Any:
        return self.procedure(name)()

    def _load(self) -> None:
        context = self._context
        objects, built_ins = map(context.eval_bytecode, _compiled_library())
        bridge = objects(context.get("host"))
        built_ins(bridge, context.get("inTime"))
        # Only the real `eval` sees its caller's variables. As a property, the script gets one that rewrites.
        context.set("bridge", bridge)
        context.eval("let $js = bridge.helpers, eval = bridge.realEval; delete bridge")
        member = context.eval("(bridge, name) => bridge.exports[name]")
        self._exports = {
            name: member(bridge, name) for name in ("define", "run", "call", "functions", "text", "match")
        }
        context.set_memory_limit(MAX_MEMORY)

    def _enter(self, export: str, *arguments: object) -> Any:
        token, self._busy_since = REGION.set(self.region), None
        try:
            try:
                value, *failures = json.loads(self._exports[export](*arguments))
            except quickjs.JSException:  # Even the report of the failure did not fit.
                value, failures = None, [{"isOutOfMemory": True}]
            if self._fatal or failures:
                raise self._error(*failures)
            return to_python(self._values.to_host(value))
        finally:
            REGION.reset(token)

    def _error(self, failure: dict[str, Any] | None = None) -> BaseException:
        failure = failure or {}
        if self._fatal:
            error = self._fatal
        elif failure["isOutOfMemory"]:
            error = JScriptStoppedError(7, f"The script needs more than {MAX_MEMORY:,} bytes")
        else:
            error = JScriptError(failure["number"], failure["description"] or f"Error {failure['number']}")
        if isinstance(error, JScriptError) and (frames := _FRAME.findall(failure.get("stack", ""))):
            error.script_frames = [(int(line), name) for name, line in reversed(frames)]
            error.line = error.script_frames[-1][0]
        return error

    def _answer(self, request: str) -> str:
        """Serve `ask` in `objects.js`. No Python exception may pass, as the script could catch it."""
        try:
            if not self._fatal:
                kind, *arguments = json.loads(request)
                if kind != "release":
                    self._attend(is_progress=kind in ("create", "get", "iterate", "put"))
                return json.dumps([self._values.to_script(_REQUESTS[kind](self, *arguments))])
        except BaseException as error:
            found = as_script_error(error) if isinstance(error, Exception) else None
            if found is None or isinstance(found, ScriptStoppedError):
                self._fatal = JScriptStoppedError(found.number, found.summary) if found else error
            else:
                number = found.number + _SCRIPT_FACILITY * (0 < found.number < 2**16)
                return json.dumps([None, {"number": number, "description": found.summary}])
        return json.dumps([None, {"stops": True}])

    def _attend(self, *, is_progress: bool) -> None:
        if self._signal.reason:
            raise ScriptStoppedError(18, self._signal.reason)
        if is_progress:
            self._busy_since = None
        while self._context.execute_pending_job():  # These release the objects that the script has dropped.
            pass

    def _check(self, has_read_clock: bool) -> None:
        if has_read_clock or self._busy_since is None:
            self._busy_since = time.thread_time()
        elif time.thread_time() - self._busy_since > MAX_BUSY_SECONDS:
            raise _too_long("computed without using an object or the clock", "an endless loop")

    def _match_in_time(self) -> bool:
        """Run the waiting match. The engine allows no call to Python while its time limit is set."""
        self._context.set_time_limit(MAX_BUSY_SECONDS)
        try:
            self._exports["match"]()
        except quickjs.JSException:
            self._fatal = _too_long("tried one regular expression", "nested repeats, such as (a+)+")
        finally:
            self._context.set_time_limit(_NO_LIMIT)
        return not self._fatal

    def _rewrite(self, code: str) -> str:
        text, names = rewritten(code)
        self._define(names)
        return text

    def _define(self, names: Iterable[str]) -> None:
        """Give the script those of the host's names that it uses. DTS's own may be in any letter case."""
        given = {**self._host.variables, **self._host.constants}
        folded = {name.lower(): value for name, value in given.items() if name.startswith("DTS")}
        for name in names:
            if (value := given.get(name, folded.get(name.lower()))) is not None:
                self._exports["define"](name, json.dumps(self._values.to_script(from_python(value))))

    def _get(self, handle: int, name: str, arguments: list[Any]) -> Variant:
        return self._values.objects[handle].vb_get(name, tuple(map(self._values.to_host, arguments)))

    def _put(self, handle: int, name: str, arguments: list[Any], wire: Any) -> None:
        # JScript has no Set. A column, field, global or file stands for its value, and other objects stay.
        value = self._values.to_host(wire)
        is_set = isinstance(value, Object) and getattr(value, "default_member", "") not in ("value", "path")
        self._values.objects[handle].vb_put(name, tuple(map(self._values.to_host, arguments)), value, is_set)

    def _kind(self, handle: int, name: str) -> str:
        """Say what a name is to an object, for `with` and `in`: a "method", a "property" or nothing."""
        owner = self._values.objects[handle]
        if isinstance(owner, HostObject) and name.lower() in owner.member_names():
            spelt = next(
                each for each in dir(owner) if each.replace("_", "") == name.lower() and each[0] != "_"
            )
            return "property" if isinstance(getattr(type(owner), spelt), property) else "method"
        try:
            owner.vb_get(name, ())
        except ScriptError:
            return ""
        return "property"

    def _create(self, prog_id: str, server: str) -> Object:
        if server:
            raise UnsupportedError("An object cannot be created on another server. Leave the server out.")
        return self._host.create_object(prog_id)


def _formatted(function: str, *arguments: object) -> Variant:
    routine = builtins_of(False)[function].routine
    assert routine
    return routine.call(tuple(map(from_python, arguments)))


_REQUESTS: dict[str, Callable[..., Variant]] = {
    "get": JScriptInstance._get,
    "put": JScriptInstance._put,
    "kind": JScriptInstance._kind,
    "create": JScriptInstance._create,
    "check": JScriptInstance._check,
    "rewrite": JScriptInstance._rewrite,
    "get_object": lambda self, path, prog_id: self._host.get_object(path, prog_id),
    "iterate": lambda self, handle: Array(list(self._values.objects[handle].vb_iterate())),
    "release": lambda self, handle: self._values.release(handle),
    "offset": lambda _, instant: offset_at(instant),
    "instant": lambda _, wall: instant_of(wall),
    "date_text": lambda _, instant, style: _formatted("formatdatetime", local_moment(instant), style),
    "number_text": lambda _, number: _formatted("formatnumber", number, 2),
}


def _too_long(what: str, cause: str) -> JScriptStoppedError:
    return JScriptStoppedError(18, f"For {MAX_BUSY_SECONDS:g} seconds the script {what}. Look for {cause}.")


@cache
def _compiled_library() -> list[bytes]:
    folder, context = resources.files(__package__), quickjs.Context()
    return [context.compile((folder / name).read_text(), name) for name in ("objects.js", "built_ins.js")]

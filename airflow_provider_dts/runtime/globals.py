"""The global variables of one run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, Any, NamedTuple, TypeGuard

from airflow_provider_dts.errors import DtsError, did_you_mean
from airflow_provider_dts.model.package import Package
from airflow_provider_dts.model.values import convert
from airflow_provider_dts.secrets import MASK as MASK
from airflow_provider_dts.secrets import Secrets, passwords_in
from airflow_provider_dts.secrets.names import looks_secret
from airflow_provider_dts.stores.subtypes import Subtype
from airflow_provider_dts.tsql.types import Real

if TYPE_CHECKING:
    import pyarrow as pa

    from airflow_provider_dts.vbscript.runtime.appending import Growing

_LOGIN_REACH = 1000
"""More characters than it takes to know a password in a connection string or a URL."""


class PassedValue(NamedTuple):
    """A value on its way to another task or package."""

    value: object
    secret: bool = False


class ScriptValue:
    """A value that VBScript knows more about than Python, SQL and reports need to."""

    @property
    def plain(self) -> object:
        return None


class Blank(ScriptValue, Enum):
    """VBScript's Empty and Nothing. All other readers see None, which to VBScript is Null."""

    EMPTY = "empty"
    NOTHING = "nothing"


@dataclass(frozen=True)
class FetchedValue(ScriptValue):
    """A database's value, which VBScript sees with its column's subtype."""

    value: object
    subtype: Subtype

    @property
    def plain(self) -> object:
        if self.subtype is Subtype.SINGLE and isinstance(self.value, float):
            return Real(self.value)
        return self.value


def without_subtype(value: object) -> object:
    return value.plain if isinstance(value, FetchedValue) else value


def is_rowset(value: object) -> TypeGuard[pa.Table]:
    """Say whether a value is a rowset, without importing PyArrow, which most tasks do without."""
    return (type(value).__module__, type(value).__name__) == ("pyarrow.lib", "Table")


class UnknownGlobalError(DtsError, KeyError):
    __str__ = DtsError.__str__


class Globals(MutableMapping[str, Any]):
    """A run's global variables. As in DTS, names are case-sensitive, and each can hold any value."""

    def __init__(self, package: Package, secret_names: Iterable[str] = ()) -> None:
        self._package = package
        self._values: dict[str, object] = {}
        self._secret_names = set(secret_names)
        self.secrets = Secrets()
        self.assigned: set[str] = set()
        """The names set or removed since this was last cleared."""
        for name, declared in package.globals.items():
            self.store(name, Blank.EMPTY if declared.value is None else declared.value)

    def __getitem__(self, name: str) -> Any:
        value = self.exact(name)
        return value.plain if isinstance(value, ScriptValue) else value

    def __contains__(self, name: object) -> bool:
        return name in self._values

    def exact(self, name: str) -> object:
        """Return a global as it is held, which may be a `ScriptValue`."""
        if name not in self._values:
            raise self._unknown(name)
        return self._values[name]

    def held(self) -> dict[str, object]:
        """Return every global as `exact` gives it, at one moment."""
        return dict(self._values)

    def __setitem__(self, name: str, value: object) -> None:
        if self._package.explicit_globals and name not in self._values:
            raise self._unknown(name)
        self.store(name, value)

    def __delitem__(self, name: str) -> None:
        if name not in self._values:
            raise self._unknown(name)
        del self._values[name]
        self.assigned.add(name)

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._values))

    def __len__(self) -> int:
        return len(self._values)

    def store(self, name: str, value: object, *, secret: bool = False) -> None:
        """Set or create a global, whether or not it is declared."""
        if secret:
            self._secret_names.add(name)
        before, self._values[name] = None if secret else self._values.get(name), value
        self.assigned.add(name)
        if not isinstance(value, str | int | FetchedValue):
            return
        if isinstance(value, str) and self._is_long_log(before, name) and value.startswith(before):
            self._keep_passwords_after(before, value[len(before) :])
            return
        passwords = passwords_in(value) if isinstance(value, str) else []
        for password in passwords:
            self.keep_secret(password)
        if self.is_secret(name):
            only_contains = bool(passwords) or (not self._is_named_secret(name) and self.holds_secret(value))
            self.keep_secret(value, in_pieces=not only_contains)

    def append(self, name: str, growing: Growing) -> None:
        """Set a global to a long text and more. If it holds that text, the text is not copied."""
        if self._values.get(name) is growing.text and self._is_long_log(growing.text, name):
            self.assigned.add(name)
            self._keep_passwords_after(growing.text, growing.tail)
            growing.store_in(self._values, name)
        else:
            self[name] = growing.joined()

    def _is_long_log(self, value: object, name: str) -> TypeGuard[str]:
        """Say whether a value is too long to search, and to keep as a secret, again for each line added."""
        return isinstance(value, str) and len(value) > _LOGIN_REACH and not self._is_named_secret(name)

    def _keep_passwords_after(self, searched: str, more: str) -> None:
        for password in passwords_in(searched[-_LOGIN_REACH:] + more):
            self.keep_secret(password)

    def converted(self, name: str, value: object) -> object:
        """Convert text to the type that the global is declared with."""
        declared = self._package.globals.get(name)
        if declared is None or not isinstance(value, str):
            return value
        try:
            return convert(value, declared.type)
        except ValueError as error:
            shown = MASK if self.is_secret(name) else repr(value)
            raise DtsError(f"The global {name!r} cannot take the value {shown}. {error}") from None

    def passed(self, names: Iterable[str]) -> dict[str, PassedValue]:
        return {name: PassedValue(self.exact(name), self.is_secret(name)) for name in names}

    def adopt(self, values: Mapping[str, PassedValue]) -> None:
        for name, (value, secret) in values.items():
            self.store(name, value, secret=secret)

    def is_secret(self, name: str) -> bool:
        """Say whether a global is a secret, or holds one inside other text such as a connection string."""
        is_known = name in self._secret_names or self._is_named_secret(name)
        return is_known or self.holds_secret(self._values.get(name))

    def _is_named_secret(self, name: str) -> bool:
        declared = self._package.globals.get(name)
        return looks_secret(name) if declared is None or declared.secret is None else declared.secret

    def holds_secret(self, value: object) -> bool:
        if isinstance(value, ScriptValue):
            value = value.plain
        if isinstance(value, dict):
            return self.holds_secret([*value.values()])
        if isinstance(value, list | tuple):
            return any(map(self.holds_secret, value))
        return isinstance(value, str) and self.secrets.found_in(value)

    def keep_secret(self, value: object, *, in_pieces: bool = True) -> None:
        if isinstance(value, FetchedValue) and isinstance(value := value.plain, str):
            self.secrets.add(value.upper(), in_pieces=in_pieces)  # As VBScript writes a GUID.
        if isinstance(value, str | int) and not isinstance(value, bool):
            self.secrets.add(str(value), in_pieces=in_pieces)

    def masked(self, text: str) -> str:
        return self.secrets.mask(text)

    def _unknown(self, name: str) -> UnknownGlobalError:
        hint = did_you_mean(name, self) or " Declare it under `globals`."
        return UnknownGlobalError(f"There is no global {name!r}.{hint}")

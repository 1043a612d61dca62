"""The servers, connections, mail, FTP sites and Windows folders that a package needs to have bound."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import PureWindowsPath
from typing import Any, Literal, NamedTuple
from urllib.parse import urlsplit

from airflow_provider_dts.checks.inventory import without_arguments
from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.model.base import Part, Place
from airflow_provider_dts.model.connection import Connection
from airflow_provider_dts.model.package import Package
from airflow_provider_dts.model.script_text import ScriptText
from airflow_provider_dts.model.settings import SETTINGS_FILE
from airflow_provider_dts.runtime.bindings import Address, Binder
from airflow_provider_dts.runtime.connection_string import connection_of, parse_settings
from airflow_provider_dts.scripting.facts import facts_of
from airflow_provider_dts.services.ftp import ftp_url, split_site
from airflow_provider_dts.services.mail import MAIL_CONNECTION, mail_url

_WINDOWS_PATH = re.compile(r"[A-Za-z]:[\\/]|\\\\[^\\\s]+\\[^\\\s]")
_CONNECTION_STRING = re.compile(r"(?:^|;)\s*(Data Source|Server|DSN|DBQ)\s*=\s*[^;\s]", re.IGNORECASE)
# A path in SQL is the server's. In an export, a text file's table is named by its old path.
_NOT_WORKER_PATHS = ("sql", "table", "description", "message", "name")


class Need(NamedTuple):
    section: Literal["connections", "servers", "paths"]
    """The key of the settings file under which it is bound."""
    name: str
    is_bound: bool
    place: Place
    text_line: int | None = None
    why: str = ""
    """How to bind what is no database, such as a mail server."""

    @property
    def message(self) -> str:
        what, verb = {"paths": ("folder", "mapped")}.get(self.section, (self.section[:-1], "bound"))
        advice = f"Add it under `{self.section}:` in {SETTINGS_FILE}."
        return self.why or f"The {what} {self.name} is not {verb}. {advice}"


def find_needs(package: Package, binder: Binder) -> list[Need]:
    """Return each need once, at its first use. Names that a script builds while it runs cannot be found."""
    needs: dict[tuple[str, str], Need] = {}
    for need in _needs(package, binder):
        key = need.section, need.name.casefold()
        if key not in needs or (needs[key].is_bound and not need.is_bound):
            needs[key] = need
    return list(needs.values())


def _needs(package: Package, binder: Binder) -> Iterator[Need]:
    used = {package.log_connection, *(use.connection for _, _, use in package.connection_uses())}
    may_use_any = any(
        step.scripts or step.dynamic_properties or step.custom for step in package.steps.values()
    )
    for name, connection in package.connections.items():
        if may_use_any or name in used:  # The Designer leaves many behind.
            yield from _connection_needs(name, connection, binder, ("connections", name))
    yield from _service_needs(package, binder)
    for place, text, line in _texts(package, ()):
        if line:
            yield from (need._replace(text_line=line) for need in _literal_needs(text, binder, place))
        elif place[0] != "connections" and not str(place[-1]).endswith(_NOT_WORKER_PATHS):
            is_child = "execute_package" in place and place[-1] == "file"  # Found by its last part.
            yield from () if is_child else _path_needs(text, binder, place)


def _service_needs(package: Package, binder: Binder) -> Iterator[Need]:
    """Yield the mail server, the FTP sites and the web servers."""

    def mail(server: str | None, place: Place, line: int | None = None) -> Need:
        return _tried(Need("connections", MAIL_CONNECTION, True, place, line), mail_url, binder, server)

    if binder.settings.mail_on_failure or binder.settings.mail_on_success:
        yield mail(None, ())
    for name, step in package.steps.items():
        place: Place = ("steps", name, step.task.kind)
        if step.send_mail and not step.disabled:
            yield mail(step.send_mail.profile, place)
        if (ftp := step.ftp) and ftp.site and not (ftp.from_folder or step.disabled):
            need = Need("servers", split_site(ftp.site)[0], True, (*place, "site"))
            yield _tried(need, ftp_url, binder, ftp.site)
        for within, script in () if step.disabled else step.scripts:
            place, facts = ("steps", name, *within, "code"), facts_of(script)
            yield from (mail(facts.smtp_server, place, line) for line in facts.mail_lines)
            for url, line in facts.web_origins:
                from airflow_provider_dts.scripting.com.web_session import web_url  # HTTPX is slow to import.

                need = Need("servers", urlsplit(url).netloc, True, place, line)
                yield _tried(need, web_url, binder, url)
            for text, line in facts.connection_strings:
                yield from (need._replace(text_line=line) for need in _literal_needs(text, binder, place))


def _tried(need: Need, resolve: Callable[[Binder, Any], object], binder: Binder, name: object) -> Need:
    try:
        resolve(binder, name)
    except DtsError as error:
        return need._replace(is_bound=False, why=str(error))
    return need


def _literal_needs(literal: str, binder: Binder, place: Place) -> Iterator[Need]:
    if _CONNECTION_STRING.search(literal):
        with suppress(DtsError):
            yield from _connection_needs("", connection_of(parse_settings(literal)), binder, place)
    else:
        yield from _path_needs(literal, binder, place)


def _connection_needs(name: str, connection: Connection, binder: Binder, place: Place) -> Iterator[Need]:
    try:
        binder.binding(Address(name, connection, connection))
        is_bound = True
    except DtsError:
        is_bound = False
    if path := connection.udl or connection.file:
        yield from (
            need._replace(is_bound=is_bound or need.is_bound) for need in _path_needs(path, binder, place)
        )
    elif connection.server:
        yield Need("servers", connection.server, is_bound, place)
    else:
        yield Need("connections", name, is_bound, place)


def _path_needs(text: str, binder: Binder, place: Place) -> Iterator[Need]:
    for item in text.split(";"):
        if _WINDOWS_PATH.match(item := item.strip()):
            path = PureWindowsPath(without_arguments(item))
            try:
                is_bound = bool(binder.paths.locate(str(path)))
            except DtsError:
                is_bound = False
            yield Need("paths", str(path.parent if path.suffix else path), is_bound, place)


def _texts(value: object, place: Place) -> Iterator[tuple[Place, str, int | None]]:
    """Yield each text field, and each string literal of a script with its line."""
    if isinstance(value, str):
        yield place, value, None
    elif isinstance(value, ScriptText):
        yield from (((*place, "code"), text, line) for text, line in facts_of(value).strings)
    elif isinstance(value, Part | dict | list):
        items = enumerate(value) if isinstance(value, list) else dict(value).items()
        for key, item in items:
            yield from _texts(item, (*place, key))

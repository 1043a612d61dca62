from __future__ import annotations

import logging
import ntpath
import posixpath
import threading
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import SplitResult, unquote

from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.model.tasks.base import Mistake
from airflow_provider_dts.model.tasks.ftp import Ftp
from airflow_provider_dts.runtime.bindings import Binder
from airflow_provider_dts.runtime.context import StepContext
from airflow_provider_dts.services.ftp import FtpSession, TransientError, ftp_url, split_site
from airflow_provider_dts.stores.files.folders import file_in, remembering_names
from airflow_provider_dts.stores.files.replacement import Replacement

if TYPE_CHECKING:
    from airflow_provider_dts.services.sftp import SftpSession

FIRST_PAUSE_SECONDS = 1.0

_LONGEST_PAUSE_SECONDS = 30.0
_CHUNK_BYTES = 1 << 20

_Reader = Callable[[str], Iterator[bytes]]


def run(task: Ftp, context: StepContext) -> None:
    # Not among the refusals: packages often leave these for an earlier step to fill in.
    for key in ("files", "destination", *(() if task.from_folder else ("site",))):
        if not getattr(task, key):
            raise DtsError(f"The key `{key}` is empty. Set it.")
    if task.from_folder:
        _fetch_all(task, partial(_read_from_folder, task.site, context), context)
        return
    url = ftp_url(context.run.binder, task.site)
    context.run.globals.keep_secret(unquote(url.password or ""))
    with closing(_session(url)) as session, context.signal.interrupting(session.hang_up):
        _fetch_all(task, lambda file: session.download(_remote_path(task.site, file)), context)


def refusals(task: Ftp) -> Iterator[Mistake]:
    taken: set[str] = set()
    for index, file in enumerate(task.files):
        name, place = _name(file), ("files", index)
        if name in ("", ".", "..") or any(character < " " for character in file):
            yield Mistake(place, f"{file!r} is not the name of a file. Correct it.")
        elif "*" in name or "?" in name:
            yield Mistake(place, f"{file!r} has a wildcard, which is not supported. List each file.")
        elif name.casefold() in taken:
            yield Mistake(place, f"Two files would both be saved as {name!r}. Fetch them in separate steps.")
        taken.add(name.casefold())


def missing_files(task: Ftp, binder: Binder) -> list[str]:
    """Log in to the bound site, and return the task's files that it does not have. Nothing is fetched."""
    with closing(_session(ftp_url(binder, task.site))) as session:
        return [file for file in task.files if session.lacks(_remote_path(task.site, file))]


def _session(url: SplitResult) -> FtpSession | SftpSession:
    if url.scheme != "sftp":
        return FtpSession(url)
    from airflow_provider_dts.services.sftp import SftpSession  # Paramiko is slow to import.

    return SftpSession(url)


def _name(file: str) -> str:
    return posixpath.basename(file.replace("\\", "/"))


def _remote_path(site: str, file: str) -> str:
    host, folder = split_site(site)
    named_host, within = split_site(file)
    if within and named_host.casefold() == host.casefold() and ("://" in file or "." in host):
        return within
    return posixpath.join(folder, file.replace("\\", "/"))


def _read_from_folder(folder: str, context: StepContext, file: str) -> Iterator[bytes]:
    path = context.locate(ntpath.join(folder, file))
    try:
        with path.open("rb") as stream:
            yield from iter(partial(stream.read, _CHUNK_BYTES), b"")
    except OSError as error:
        raise TransientError(f"Cannot read {path}: {error.strerror}.") from None


def _fetch_all(task: Ftp, read: _Reader, context: StepContext) -> None:
    folder = context.locate(task.destination)
    if not folder.is_dir():
        raise DtsError(f"There is no folder {folder}. Create it, or correct the path maps.")
    with remembering_names():
        targets = {file: file_in(folder, _name(file)) for file in task.files}
    for target in targets.values():
        if target.resolve().parent != folder.resolve():
            raise DtsError(f"{target} is a link that leads out of the destination folder. Remove it.")
    stopped, kept = threading.Event(), []
    with context.signal.interrupting(stopped.set):
        for file, target in targets.items():
            if target.exists() and not task.overwrite:
                kept.append(target.name)
                context.note = f"`overwrite` is off, so these were left as they were: {', '.join(kept)}."
            else:
                _fetch(partial(read, file), target, task.retries, stopped, context)
                context.left_behind.append(f"{target} was saved.")


def _fetch(
    read: Callable[[], Iterator[bytes]],
    target: Path,
    retries: int,
    stopped: threading.Event,
    context: StepContext,
) -> None:
    pause = FIRST_PAUSE_SECONDS
    for retries_left in range(retries, -1, -1):
        context.signal.check()
        try:
            _save(read(), target, stopped, context)
            return
        except TransientError as error:
            context.signal.check()
            if not retries_left:
                raise DtsError(
                    f"{error} It was tried {retries + 1} time(s), and nothing was saved."
                ) from None
            context.log(f"{error} Trying again in {pause:g} s.", logging.WARNING)
        stopped.wait(pause)
        pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)


def _save(chunks: Iterator[bytes], target: Path, stopped: threading.Event, context: StepContext) -> None:
    replacement = Replacement(target, stopped)
    try:
        for chunk in chunks:
            context.signal.check()
            replacement.append([chunk])
        context.signal.check()
        size = replacement.draft.tell()
        replacement.publish()
    finally:
        replacement.discard()
    context.log(f"Saved {target}, {size:,} bytes.")

"""Replaces a file whole, or not at all."""

from __future__ import annotations

import os
import shutil
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from airflow_provider_dts.errors import StoreError
from airflow_provider_dts.stores.files.locks import wait_for_lock


class Replacement:
    """A draft beside the file. Writers take turns to hold it, and take over one that a crash left."""

    def __init__(self, path: Path, cancelled: threading.Event) -> None:
        def pause(seconds: float) -> None:
            if cancelled.wait(seconds):
                raise StoreError(f"Cancelled while waiting for another writer of {path}.")

        self._target = path.resolve()
        self.draft_path = self._target.with_name(f".{self._target.name}.partial")
        with self.reporting_errors():
            if self._target.exists() and not (self._target.is_file() and os.access(self._target, os.W_OK)):
                raise StoreError(f"Cannot write {path}: it is read-only, or not a file.")
            self.draft = wait_for_lock(self.draft_path, pause)
            if self._target.exists():
                with suppress(PermissionError):  # Some network shares have no modes.
                    shutil.copymode(self._target, self.draft_path)

    def append(self, pieces: Iterable[bytes]) -> None:
        """Write all the pieces, or none if getting one of them fails."""
        start = self.draft.tell()
        try:
            for piece in pieces:
                with self.reporting_errors():
                    self.draft.write(piece)
        except BaseException:
            with self.reporting_errors():
                self.draft.truncate(self.draft.seek(start))
            raise

    def rewrite(self, pieces: Iterable[bytes]) -> None:
        """Start again, and leave the draft fit to be read by its path."""
        with self.reporting_errors():
            self.draft.truncate(self.draft.seek(0))
            self.draft.writelines(pieces)
            self.draft.flush()

    def publish(self) -> None:
        with self.reporting_errors():
            self.draft.flush()
            os.fsync(self.draft.fileno())
            self.draft_path.replace(self._target)
            self.draft.close()

    def discard(self) -> None:
        """Remove the draft, unless it is published."""
        if not self.draft.closed:
            with suppress(OSError), self.draft:  # On a full disk, closing fails as writing did.
                self.draft_path.unlink()

    @contextmanager
    def reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = error.strerror or error
            raise StoreError(f"Cannot write {self._target}: {cause}. The file is unchanged.") from error


def write_whole(path: Path, content: bytes | Iterable[bytes]) -> None:
    """Write a file so that no reader, and no failure, finds a part of it."""
    replacement = Replacement(path, threading.Event())
    try:
        replacement.rewrite([content] if isinstance(content, bytes) else content)
        replacement.publish()
    finally:
        replacement.discard()

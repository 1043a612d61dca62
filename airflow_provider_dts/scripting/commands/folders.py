"""The current folder of one `cmd`, in which each drive has its own."""

from __future__ import annotations

import ntpath

from airflow_provider_dts.errors import UnsupportedError
from airflow_provider_dts.scripting.com.filesystem import operations
from airflow_provider_dts.scripting.commands.command_state import CommandState
from airflow_provider_dts.services.command_lines import plain


class CurrentFolders:
    def __init__(self, state: CommandState) -> None:
        self._state = state
        self._pushed: list[str] = []
        self._by_drive: dict[str, str] = {}
        self._missed = ""

    def change(self, command: str, word: str, *, changes_drive: bool) -> None:
        """Run `cd`, `pushd`, `popd`, or a "drive" such as `D:`. A plain `cd` stays on its drive."""
        state, word = self._state, word.replace('"', "")
        current = ntpath.splitdrive(state.folder)[0].upper()
        self._by_drive[current] = state.folder
        if command == "popd":
            state.folder = self._pushed.pop() if self._pushed else state.folder
        elif command == "drive":
            state.folder = self._by_drive.get(word.upper(), f"{word}\\")
        else:
            is_rooted = word.startswith("\\") and not ntpath.splitdrive(word)[0]
            self._missed = state.path(current + word if is_rooted else word)
            folder = operations.existing(self._missed, folder=True)
            drive, self._missed = ntpath.splitdrive(folder)[0].upper(), ""
            self._by_drive[drive] = folder
            self._pushed += [state.folder] * (command == "pushd")
            if changes_drive or command == "pushd" or not current or drive in (current, ""):
                state.folder = folder

    def require_reached(self, words: list[str]) -> None:
        """Refuse a relative path after a `cd` that failed. Windows would have changed the wrong files."""
        if self._missed and not all(ntpath.isabs(plain(each).strip('"')) for each in words):
            raise UnsupportedError(f"This would work in the wrong folder, as there is no {self._missed}.")

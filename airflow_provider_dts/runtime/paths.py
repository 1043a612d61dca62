"""Turns the paths in a package into paths on this machine."""

from __future__ import annotations

import ntpath
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PureWindowsPath

from airflow_provider_dts.errors import DtsError
from airflow_provider_dts.model.settings import SETTINGS_FILE
from airflow_provider_dts.stores.files.folders import path_in


class UnboundError(DtsError):
    """The deployment has not said where a connection or a Windows path leads."""


@dataclass(frozen=True)
class PathMap:
    folder: Path
    """Where relative paths start."""
    mappings: Sequence[tuple[str, Path]] = ()

    def locate(self, written: str) -> Path:
        """Return the local path, which may not exist yet. As on Windows, letter case is ignored."""
        # Normalised first, so that `..` cannot climb out of a mapped folder.
        windows = PureWindowsPath(ntpath.normpath(written))
        for old, new in self._longest_first:
            if windows.is_relative_to(old):
                return path_in(new, windows.parts[len(old.parts) :])
        if windows.drive and os.name != "nt":
            raise UnboundError(
                f"The path {written} is not mapped. In {SETTINGS_FILE}, under `paths:`, add "
                f"`'{windows.parent}': FOLDER`, or pass --path-map '{windows.parent}=FOLDER'."
            )
        path = self.folder / windows.as_posix()
        return path_in(Path(path.anchor), path.parts[1:])

    @cached_property
    def _longest_first(self) -> list[tuple[PureWindowsPath, Path]]:
        mappings = [(PureWindowsPath(_rooted(old)), new) for old, new in self.mappings]
        return sorted(mappings, key=lambda mapping: -len(mapping[0].parts))


def _rooted(folder: str) -> str:
    """Read `C:` as the root of that drive."""
    return folder + "\\" if folder.endswith(":") else folder

"""What the steps before this one will have made, dropped, or done unseen."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from typing import Any, Literal

Unseen = Literal["objects", "files"]
Change = Literal["definitions", "drops"]
"""Any change to a catalog, and one that takes something out of it."""


class Foresight:
    """A set of steps is an int, with a bit for each step that has been met, in a child package too."""

    def __init__(self) -> None:
        self.sight = 0
        """The current step, and those that are sure to have ended before it."""
        self.row_origins: list[Any] = []
        """Where the text in the current step's rows comes from, if it pumps any."""
        self._names: list[str] = []
        self._changes = defaultdict[Hashable, list[tuple[int, Any]]](list)
        self._makers = defaultdict[Hashable, int](int)

    def begin(self, step: str, after: int) -> None:
        self._names.append(step)
        self.sight, self.row_origins = after | self._bit, []

    def record(self, key: Hashable, made: object) -> None:
        """Note what the current step makes under a key. None says that it drops what is there."""
        self._changes[key].append((self._bit, made))

    def recall(self, key: Hashable) -> tuple[bool, Any]:
        """Say whether an earlier step has changed what is under a key, and to what."""
        changes = reversed(self._changes.get(key, ()))
        return next(((True, made) for bit, made in changes if bit & self.sight), (False, None))

    def note_unsure(self, key: Hashable, *, is_unsure: bool) -> None:
        """Note whether the last change under a key is in a branch that the rows or the variables choose."""
        self.record(("unsure", key), is_unsure)

    def is_unsure(self, key: Hashable) -> bool:
        return bool(self.recall(("unsure", key))[1])

    def may_make(self, *what: Unseen | Change | Hashable) -> None:
        """Note that the current step may make anything of a kind, or one file or database."""
        for each in what:
            self._makers[each] |= self._bit

    def is_made(self, what: Hashable) -> bool:
        """Say whether an earlier step may make this one file or database, or this kind of change."""
        return bool(self._makers[what] & self.sight)

    def excuse(self, key: Hashable, kind: Unseen) -> str | None:
        """Return a sentence on a step that may yet make what is missing, if there is one."""
        if makers := (self._makers[kind] | self._makers[key]) & self.sight:
            return f"The step {self._names[makers.bit_length() - 1]!r} may see to that."
        for bit, made in self._changes.get(key, ()):
            if made and not bit & self.sight:
                return f"The step {self._names[bit.bit_length() - 1]!r} makes it, but need not come first."
        return None

    @property
    def _bit(self) -> int:
        return 1 << (len(self._names) - 1)

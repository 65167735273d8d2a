"""Changes to a compiler's modules and classes, which can be undone and made again."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

ABSENT = object()


def exchange(owner: Any, name: str, old: Any, new: Any) -> None:
    """Whatever the program has put there meanwhile stays."""
    if vars(owner).get(name, ABSENT) is not old:
        return
    if new is ABSENT:
        delattr(owner, name)
    else:
        setattr(owner, name, new)


class Patches:
    def __init__(self) -> None:
        self.changes: list[tuple[Any, str, Any, Any]] = []  # Owner, name, usual value, ours.

    @contextmanager
    def recording(self, owners: Iterable[Any]) -> Iterator[None]:
        """Notes the functions and properties that the block gives them."""
        before = [(owner, dict(vars(owner))) for owner in owners]
        yield
        self.changes += [
            (owner, name, usual.get(name, ABSENT), value)
            for owner, usual in before
            for name, value in vars(owner).items()
            if value is not usual.get(name) and hasattr(value, "__get__")
        ]

    def undo(self) -> None:
        for owner, name, usual, ours in reversed(self.changes):
            exchange(owner, name, ours, usual)

    def apply(self) -> None:
        for owner, name, usual, ours in self.changes:
            exchange(owner, name, usual, ours)

"""Waits for a program to import the modules that compile, and tells the session of each.

Any Python that a checked program starts loads this file by itself, so it keeps to old syntax and
imports nothing of the package.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection
from typing import Any

WATCHED = {"torch._dynamo": "inductor", "torch._inductor.compile_fx": "inductor", "jax": "xla"}


class Loader:
    def __init__(self, usual: Any, then: Callable[[Any], None]) -> None:
        self.usual, self.then = usual, then

    def __getattr__(self, name: str) -> Any:
        return getattr(self.usual, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self.usual
        self.usual.exec_module(module)
        self.then(module)


class Finder:
    def __init__(
        self, others: list[Any], targets: Collection[str], make: Callable[[], Any]
    ) -> None:
        """`others` is the list that it stands in. With no `targets` it waits for any."""
        self.others, self.targets = others, targets
        self.lockstep_session = functools.lru_cache(None)(make)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        watched = WATCHED.get(name, "")
        if not watched or (self.targets and watched not in self.targets):
            return None
        program = self.lockstep_session().program(watched)
        if name == "torch._dynamo":
            # Its import already makes folders.
            program.use_own_cache()
        for finder in self.others:
            is_ours = hasattr(finder, "lockstep_session")
            spec: Any = None if is_ours else finder.find_spec(name, path, target)
            if spec:
                spec.loader = Loader(spec.loader, program.imported)
                return spec
        return None

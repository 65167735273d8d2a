"""Builds all C++ kernels of a batch in one run of the compiler.

Inductor starts the C++ compiler for each kernel, and most of that time goes to its headers. The
kernels' text and flags stay as they are. A case that runs alone is built in the usual way,
unless the run is a draft.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import torch
from torch._inductor.async_compile import AsyncCompile
from torch._inductor.codecache import CppPythonBindingsCodeCache

ENTRY = re.compile(r'extern "C"\s+void\s+kernel\(')
INCLUDE = re.compile(r"^\s*#include .*$", re.MULTILINE)


class Unit:
    """Kernels behind one entry point, which takes a kernel's number and an array of arguments."""

    def __init__(self) -> None:
        self.kernels: list[tuple[list[str], str]] = []
        self.entry: Callable[..., None] | None = None

    def source(self) -> str:
        includes: dict[str, None] = {}
        bodies, calls = [], []
        for number, (types, text) in enumerate(self.kernels):
            includes |= dict.fromkeys(INCLUDE.findall(text))
            body = ENTRY.sub("__attribute__((noinline)) void run(", INCLUDE.sub("", text))
            bodies.append(f"namespace k{number} {{\n{body}\n}}")
            arguments = ", ".join(f"({kind})a[{i}]" for i, kind in enumerate(types))
            calls.append(f"case {number}: return k{number}::run({arguments});")
        entry = 'extern "C" void kernel(int64_t number, const int64_t* a) { switch (number) {'
        return "\n".join([*includes, *bodies, entry, *calls, "}}"])

    def call(self, number: int, arguments: tuple[Any, ...]) -> None:
        if self.entry is None:
            types = ["int64_t", "const int64_t*"]
            self.entry = CppPythonBindingsCodeCache.load_pybinding(types, self.source())
        words = [a.data_ptr() if isinstance(a, torch.Tensor) else int(a) for a in arguments]
        self.entry(number, torch.tensor(words, dtype=torch.int64))


@contextmanager
def joint_builds() -> Iterator[None]:
    usual, units = AsyncCompile.cpp_pybinding, [Unit()]

    def defer(self: Any, types: list[str], text: str) -> Any:
        words = all(kind.endswith(("*", "int64_t")) for kind in types)
        if not words or len(ENTRY.findall(text)) != 1:
            return usual(self, types, text)
        if units[-1].entry is not None:
            units.append(Unit())
        unit, number = units[-1], len(units[-1].kernels)
        unit.kernels.append((types, text))
        return lambda *arguments: unit.call(number, arguments)

    with mock.patch.object(AsyncCompile, "cpp_pybinding", defer):
        yield

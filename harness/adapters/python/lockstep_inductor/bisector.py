"""Answers the questions that PyTorch puts to its own bisector.

Its passes, decompositions and lowerings each ask `CompilerBisector.disable_subsystem` whether to
run. Answering there reaches them under any backend, and leaves no state on disk that another
compile would read.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path

from lockstep_adapter import Settings
from lockstep_adapter.switches import is_disabled
from torch._inductor.compiler_bisector import CompilerBisector

# Turning off a later one hides more that is not its fault.
ORDER = [
    "pre_grad_passes",
    "joint_graph_passes",
    "post_grad_passes",
    "cudagraphs",
    "scheduler",
    "codegen",
    "decomposition",
    "lowerings",
]


class Bisector:
    def __init__(self, log: Path) -> None:
        """The log outlives a process that crashes."""
        self.log = log
        self.settings: Settings = {}
        self.seen: set[str] = set()
        CompilerBisector.disable_subsystem = self.ask  # type: ignore[method-assign, unused-ignore]

    def begin(self, settings: Settings) -> None:
        self.settings, self.seen = settings, set()
        self.log.write_text("")

    def ask(self, backend: str, subsystem: str, describe: Callable[[], str] | None = None) -> bool:
        if subsystem not in ORDER:
            return False
        name = describe() if describe else subsystem
        # A lowering is described by its node, as in add_3, and a decomposition by its op.
        if subsystem == "lowerings":
            name = re.sub(r"_\d+$", "", name)
        if overload := re.search(r"op='(.*?)'", name):
            name = overload[1]
        switch = subsystem + "/" + re.sub(r"[^\w.]+", "_", name)
        if switch not in self.seen:
            self.seen.add(switch)
            with self.log.open("a") as log:
                log.write(switch + "\n")
        return is_disabled(switch, self.settings)

    def switches(self, others: list[str]) -> list[str]:
        asked = self.log.read_text().split() if self.log.exists() else []
        return sorted(asked + others, key=lambda switch: ORDER.index(switch.partition("/")[0]))

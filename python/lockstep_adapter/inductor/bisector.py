"""Answers the questions that PyTorch puts to its own bisector.

Its passes, decompositions and lowerings each ask `CompilerBisector.disable_subsystem` whether to
run. Answering there reaches them under any backend, and leaves no state on disk that another
compile would read.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from pathlib import Path

from torch._inductor.compiler_bisector import CompilerBisector

from lockstep_adapter import Settings
from lockstep_adapter.switches import is_disabled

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


def switch_name(subsystem: str, describe: Callable[[], str] | None) -> str:
    name = describe() if describe else subsystem
    # A lowering is described by its node, as in add_3, and a decomposition by its op.
    if subsystem == "lowerings":
        name = re.sub(r"_\d+$", "", name)
    if overload := re.search(r"op='(.*?)'", name):
        name = overload[1]
    return subsystem + "/" + re.sub(r"[^\w.]+", "_", name)


class Bisector:
    def __init__(self, scratch: str) -> None:
        # These outlive a process that crashes. All adapters of a command share the second.
        self.log = Path(scratch, f"switches-{os.getppid()}")
        self.history = Path(scratch, "switches")
        self.history.touch()
        self.settings: Settings = {}
        self.seen: set[str] = set()
        self.noted: set[str] = set()
        CompilerBisector.disable_subsystem = self.ask  # type: ignore[method-assign, unused-ignore]

    def begin(self, settings: Settings) -> None:
        self.settings, self.seen = settings, set()
        self.log.write_text("")

    def ask(self, backend: str, subsystem: str, describe: Callable[[], str] | None = None) -> bool:
        if subsystem not in ORDER:
            return False
        switch = switch_name(subsystem, describe)
        for known, path in ((self.seen, self.log), (self.noted, self.history)):
            if switch not in known:
                known.add(switch)
                with path.open("a") as file:
                    file.write(switch + "\n")
        return is_disabled(switch, self.settings)

    def ever_asked(self) -> list[str]:
        return self.history.read_text().split()

    def switches(self, others: list[str]) -> list[str]:
        asked = self.log.read_text().split() if self.log.exists() else []
        return sorted(asked + others, key=lambda switch: ORDER.index(switch.partition("/")[0]))

"""How calls are judged, and what becomes of a finding. Each option is a flag of `lockstep check`."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass

from lockstep_adapter import Json

DEFAULT_OUT = "lockstep-findings"


@dataclass(frozen=True)
class Options:
    out: str = DEFAULT_OUT
    every: int = 1
    rtol: float | None = None
    atol: float | None = None
    suppress: tuple[str, ...] = ()
    triage: bool = True

    def __post_init__(self) -> None:
        if self.every < 1:
            raise ValueError(f"every is a whole number from 1, not {self.every}")
        for name, limit in (("rtol", self.rtol), ("atol", self.atol)):
            if limit is not None and not 0 <= limit < math.inf:
                raise ValueError(f"{name} is a finite number that is not negative, not {limit}")
        for path in self.suppress:
            if not os.path.isfile(path):
                raise ValueError(f"there is no suppressions file {path}")
        if os.path.exists(self.out) and not os.path.isdir(self.out):
            raise ValueError(f"out is a folder for the repros, but {self.out} is a file")

    def orders(self) -> Json:
        """For the watcher."""
        if self.rtol is None and self.atol is None:
            return {"every": self.every}
        return {"every": self.every, "tolerance": [self.rtol or 0, self.atol or 0]}

    def flags(self, orders: Json) -> list[str]:
        """For the command, given all the orders that a call was judged under."""
        flags = [f"--suppress={path}" for path in self.suppress]
        flags += [f"--set={name}={value}" for name, value in orders["settings"].items()]
        limits = zip(("rtol", "atol"), orders.get("tolerance", ()))
        return flags + [f"--{name}={limit!r}" for name, limit in limits]

"""Notes which switches a run was asked about, in files that outlive a process that crashes."""

from __future__ import annotations

from pathlib import Path

from lockstep_adapter import Json, Settings

from .environment import job
from .subsystems import GRAPH_SWITCH, ORDER
from .switchboard import Switchboard


class Bisector:
    def __init__(self, scratch: str, log: Path | None = None) -> None:
        self.log = log or Path(scratch, f"switches-{job()}")
        # All adapters of a command share this one.
        self.history = Path(scratch, "switches")
        self.history.touch()
        self.seen: set[str] = set()
        self.noted: set[str] = set()
        self.board = Switchboard(self.note, Path(scratch))

    def begin(self, settings: Settings, patch: Json | None = None) -> None:
        self.seen = set()
        self.board.begin(settings, patch)
        self.log.write_text("")

    def note(self, switch: str) -> None:
        # Without a graph nothing fails, so that switch is only listed by its applications.
        if switch in self.seen or switch == GRAPH_SWITCH:
            return
        is_new = "@" not in switch and switch not in self.noted
        self.seen.add(switch)
        self.noted.update([switch] * is_new)
        for path in [self.log] + [self.history] * is_new:
            with path.open("a") as file:
                file.write(switch + "\n")

    def ever_asked(self) -> list[str]:
        return self.history.read_text().split()

    def switches(self, others: list[str]) -> list[str]:
        asked = self.log.read_text().split() if self.log.exists() else []
        order = [*ORDER, GRAPH_SWITCH.partition("/")[0]]
        return sorted(asked + others, key=lambda switch: order.index(switch.partition("/")[0]))

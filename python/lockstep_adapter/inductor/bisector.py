"""Answers the gate from the setting `disable`, and notes which switches were asked about."""

from __future__ import annotations

from pathlib import Path

from lockstep_adapter import Settings
from lockstep_adapter.switches import is_disabled

from .environment import job
from .gate import install_gate
from .loops import gate_code_generator
from .subsystems import ORDER


class Bisector:
    def __init__(self, scratch: str) -> None:
        # These outlive a process that crashes. All adapters of a command share the second.
        self.log = Path(scratch, f"switches-{job()}")
        self.history = Path(scratch, "switches")
        self.history.touch()
        self.settings: Settings = {}
        self.seen: set[str] = set()
        self.noted: set[str] = set()
        install_gate(self.is_off)
        gate_code_generator(self.is_off)

    def begin(self, settings: Settings) -> None:
        self.settings, self.seen = settings, set()
        self.log.write_text("")

    def is_off(self, switch: str, holder: str) -> bool:
        for known, path in ((self.seen, self.log), (self.noted, self.history)):
            if switch not in known:
                known.add(switch)
                with path.open("a") as file:
                    file.write(switch + "\n")
        return is_disabled(switch, self.settings, holder)

    def ever_asked(self) -> list[str]:
        return self.history.read_text().split()

    def switches(self, others: list[str]) -> list[str]:
        asked = self.log.read_text().split() if self.log.exists() else []
        return sorted(asked + others, key=lambda switch: ORDER.index(switch.partition("/")[0]))

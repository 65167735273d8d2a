"""Judges the compiled calls of one stretch of a program, such as a test."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from lockstep_adapter.program.session import WrongCall, session_of_process
from lockstep_adapter.program.status import COUNTS, Status

from .findings import Finding
from .options import Options
from .triage import triage, untriaged


@dataclass
class Tally:
    calls: int = 0
    checked: int = 0
    graphs: int = 0
    elements: int = 0
    judged: int = 0
    unjudged: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, status: Status) -> None:
        for name in COUNTS:
            setattr(self, name, getattr(self, name) + getattr(status, name))
        self.unjudged += status.summary()["unjudged"]
        self.unjudged += [f"in some calls, {text}" for text in status.unjudged_at_times()]
        self.notes += status.notes


class Inspection:
    def __init__(
        self, command: str, options: Options, name: str, known: dict[Any, tuple[str, Finding]]
    ) -> None:
        """`known` has the faults that were blamed before, each with the name that it was under."""
        self.command, self.options, self.name, self.known = command, options, name, known
        self.findings: list[Finding] = []
        self.failed_kinds: set[Any] = set()
        self.tally, self.pid = Tally(), os.getpid()

    @property
    def failures(self) -> list[Finding]:
        return [finding for finding in self.findings if not finding.muted]

    @contextmanager
    def running(self, wants_gradients: bool = False) -> Iterator[None]:
        """Its compilers must be attached. What was left for later is judged after an error too."""
        session, raised = session_of_process(), None
        with session.within(self.options.orders(), self, wants_gradients) as scope:
            try:
                yield
            except (KeyboardInterrupt, GeneratorExit):
                raise
            except BaseException as error:
                raised = error
        for status in scope.statuses.values():
            self.tally.add(status)
        if raised is not None:
            raise raised

    def __call__(self, call: WrongCall) -> None:
        # One of a kind is enough, unless it is muted: another graph may have another fault.
        if call.kind in self.failed_kinds:
            return
        # The finding stands even if its blame is cut short, as by a test's time limit.
        self.findings.append(untriaged(call, "its blame was interrupted"))
        place = len(self.findings) - 1
        self.findings[place] = self.finding_of(call)
        if call.kind is not None and not self.findings[place].muted:
            self.failed_kinds.add(call.kind)

    def finding_of(self, call: WrongCall) -> Finding:
        orders, fault = session_of_process().scope.orders, (call.target, call.fault)
        if os.getpid() != self.pid or orders["stop_at"] or orders["stop_at_finding"]:
            return untriaged(call, "its blame is left to the command that runs this program")
        if fault in self.known:
            name, first = self.known[fault]
            detail = untriaged(call, f"the same compiled code went wrong in {name}").detail
            return dataclasses.replace(first, detail=detail)
        finding = triage(self.command, call, self.name, self.options, orders)
        self.known[fault] = self.name, finding
        return finding


def options_around() -> Options | None:
    """Those of the inspection that is under way, if there is one."""
    around = session_of_process().scope.on_wrong_call
    return around.options if isinstance(around, Inspection) else None

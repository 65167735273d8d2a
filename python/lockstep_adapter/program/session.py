"""The watching of one process: which compilers are hooked, and on whose behalf calls are judged.

A scope is a stretch of the program with its own orders and its own status. The command's lasts as
long as the process. A test or a `lockstep.check` opens one within that, or where there is none.
"""

from __future__ import annotations

import atexit
import functools
import importlib
import itertools
import json
import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..messages import Invalid, Json
from .finder import Finder
from .status import Status

TARGETS = ("inductor", "xla")
USUAL_ORDERS: Json = {
    "settings": {},
    "every": 1,
    "stop_at_finding": False,
    "keep_findings": False,
    "oracles": [],
    "stop_at": 0,
}


@dataclass
class WrongCall:
    target: str
    fault: Any  # Equal for calls that went wrong in the same way in the same compiled code.
    message: Json  # Its name, and what differs.
    serve: Callable[[str], None]  # Answers the command that has this folder, until it has done.
    forks: bool  # Whether `serve` is to be called in a fork.
    kind: Any = None  # Equal for calls of one function that went wrong alike, in any of its graphs.


@dataclass(eq=False)
class Scope:
    folder: str
    orders: Json
    number: int = 0
    on_wrong_call: Callable[[WrongCall], None] | None = None
    wants_gradients: bool = False  # Also those that the program does not compute.
    statuses: dict[str, Status] = field(default_factory=dict)  # By target.
    met: set[Any] = field(default_factory=set)

    @property
    def judges(self) -> bool:
        return bool(self.on_wrong_call) or "reference" in (self.orders["oracles"] or ["reference"])

    @property
    def keeps_passes(self) -> bool:
        return bool({*self.orders["oracles"]} - {"reference"})

    @property
    def replays(self) -> bool:
        """Whether a call may have to be made again."""
        stops = any(self.orders[x] for x in ("stop_at_finding", "keep_findings", "stop_at"))
        return stops or self.keeps_passes or bool(self.on_wrong_call)

    def status(self, target: str) -> Status:
        return self.statuses.get(target) or self.statuses.setdefault(
            target, Status(self.folder, target)
        )

    def is_news(self, fault: Any) -> bool:
        """Whether it wants to be told. What a scope within it has met may have been expected."""
        is_new = fault not in self.met
        self.met.add(fault)
        return is_new and bool(self.on_wrong_call)

    def tell(self, call: WrongCall) -> None:
        if self.on_wrong_call:
            self.on_wrong_call(call)


def stop_waiting(finder: Finder) -> None:
    sys.meta_path[:] = [other for other in sys.meta_path if other is not finder]


class Session:
    def __init__(self, by_command: bool) -> None:
        """`by_command` tells whether the command has started the process."""
        self.by_command, self.numbers = by_command, itertools.count(1)
        self.programs: dict[str, Any] = {}
        self.scopes: list[Scope] = []
        self.attached: set[str] = set()
        self.one_at_a_time = threading.RLock()  # A scope takes the calls of all threads.
        if by_command:
            # Under `bisect run` there is none, and nothing is judged.
            self.folder = os.environ.get("LOCKSTEP_PROGRAM", "")
            self.attached.update(os.environ.get("LOCKSTEP_PROGRAM_TARGET", "").split() or TARGETS)
        else:
            self.folder = tempfile.mkdtemp(prefix="lockstep-")
            Path(self.folder, "status").mkdir()
            atexit.register(self.remove_folder, os.getpid())
        if by_command and self.folder:
            orders = json.loads(Path(self.folder, "orders.json").read_bytes())
            self.scopes.append(Scope(self.folder, orders))
        # Another thread may still be in a call when the last scope ends.
        self.idle = Scope(self.folder, USUAL_ORDERS)
        os.register_at_fork(after_in_child=self.start_over)

    def remove_folder(self, owner: int) -> None:
        if os.getpid() == owner:
            shutil.rmtree(self.folder, ignore_errors=True)

    def start_over(self) -> None:
        for scope in self.scopes:
            for status in scope.statuses.values():
                status.start_over()

    @property
    def scope(self) -> Scope:
        return (self.scopes[-1:] or [self.idle])[0]

    def program(self, target: str) -> Any:
        if target not in self.programs:
            start = importlib.import_module(f"lockstep_adapter.{target}.program.start")
            self.programs[target] = start.Program(self)
        return self.programs[target]

    @contextmanager
    def attaching(self, targets: Collection[str] = TARGETS) -> Iterator[None]:
        """Hooks those that are not yet, now or when they are imported, until the block ends."""
        if not self.folder:
            raise Invalid(
                "under `lockstep bisect run` no call is judged; use `lockstep bisect -- PROGRAM`"
            )
        new = [target for target in targets if target not in self.attached]
        with ExitStack() as stack:
            for target in new:
                self.attached.add(target)
                stack.callback(self.attached.remove, target)
                stack.callback(self.program(target).detach)
                self.program(target).attach()
            if new:
                sys.meta_path.insert(0, finder := Finder(sys.meta_path, new, lambda: self))
                stack.callback(stop_waiting, finder)
            yield

    @contextmanager
    def within(
        self, orders: Json, on_wrong_call: Callable[[WrongCall], None], wants_gradients: bool
    ) -> Iterator[Scope]:
        """All its calls have been judged when the block ends, unless that is by an exception."""
        orders = self.scope.orders | orders
        scope = Scope(self.folder, orders, next(self.numbers), on_wrong_call, wants_gradients)
        self.scopes.append(scope)
        try:
            yield scope
            for program in [*self.programs.values()]:
                program.settle(scope)
        finally:
            self.scopes.remove(scope)
            for target, status in scope.statuses.items():
                if self.scopes:
                    self.scope.status(target).absorb(status)
                status.remove()


@functools.cache
def session_of_process() -> Session:
    """There is one, since a compiler can be hooked only once."""
    for finder in sys.meta_path:
        if hasattr(finder, "lockstep_session"):
            return finder.lockstep_session()  # type: ignore[no-any-return]
    return Session(by_command=False)

"""Makes a program's calls again, with new compiles: for the command, or to judge random draws.

A probe resets Dynamo. So in a program that goes on it runs in a fork, unless CUDA forbids that.
"""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import torch

from lockstep_adapter import Json
from lockstep_adapter.program.serving import serve

from ..bisector import Bisector
from ..cache import compile_into
from ..calls.watch import silence
from ..open.examiner import Findings
from ..settings import Options
from .forks import apart, can_fork
from .held import Held, ProgramExaminer
from .serving import ProgramAdapter


class Probes:
    def __init__(
        self,
        options: Options,
        bisector: Bisector,
        folder: str,
        unwatched: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self.options, self.bisector, self.folder = options, bisector, folder
        self.unwatched = unwatched
        self.shown: dict[int, Held] = {}  # To the command that has started the program.

    def answer(
        self, folder: str, known: dict[int, Held], calls: list[Held], refusal: str, forks: bool
    ) -> None:
        self.bisector.log = Path(folder, "switches-of-probe")
        examiner = ProgramExaminer(self.options, self.bisector, folder, known)
        with self.unwatched():
            serve(folder, ProgramAdapter(examiner, calls, refusal, forks, self.unwatched))

    def serve(self, calls: list[Held], refusal: str, forks: bool) -> None:
        """For the command that has started the program."""
        self.shown.update((held.number, held) for held in calls)
        self.answer(self.folder, self.shown, calls, refusal, forks)

    def serve_aside(self, held: Held, in_fork: bool, folder: str) -> None:
        """For a command that the program has started."""
        with self.aside(folder if in_fork else ""):
            self.answer(folder, {held.number: held}, [held], "", in_fork)

    def examine(self, held: Held, orders: Json) -> Findings:
        examiner = ProgramExaminer(self.options, self.bisector, self.folder, {held.number: held})
        request = {
            "open": {"held_call": held.number},
            "settings": orders["settings"],
            "expected": {"settings": {"stage": "eager"}},
            "actual": {"settings": {}},
            "bitwise": False,
            "tolerance": orders.get("tolerance"),
        }
        with self.unwatched(), silence():
            return examiner.examine(examiner.subject_of(request), request)

    def examine_aside(self, held: Held, orders: Json) -> Findings:
        def examine(forks_folder: str) -> Findings:
            with self.aside(forks_folder):
                return self.examine(held, orders)

        if not can_fork():
            return examine("")
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            return apart(lambda: examine(folder))

    @contextmanager
    def aside(self, forks_folder: str) -> Iterator[None]:
        """In a fork, all that it compiles goes to that folder."""
        board, log = self.bisector.board, self.bisector.log
        settings, patch = board.settings, board.patch
        if forks_folder:
            board.folder, board.graph_cache = Path(forks_folder), ""
            board.before_compile = lambda: compile_into(Path(forks_folder, "kernels"))
        with self.unwatched(), silence():
            try:
                yield
            finally:
                # What was compiled with a pass turned off must not serve the program.
                torch._dynamo.reset()
                self.bisector.log = log
                board.begin(settings, patch)

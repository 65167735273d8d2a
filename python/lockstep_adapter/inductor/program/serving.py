"""What a PyTorch program answers while it waits at a call or at its end."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager

import torch
from torch._inductor.cpu_vec_isa import pick_vec_isa

from lockstep_adapter import Adapter, Invalid, Json, Settings

from ..oracles import describe_oracles
from ..settings import ladder
from ..subsystems import ORDER, SHORT_CUTS
from .forks import can_fork, in_new_thread
from .held import Held, ProgramExaminer

ORACLES = ("reference", "reorder", "partition", "subprocess")


class ProgramAdapter(Adapter):
    def __init__(
        self,
        examiner: ProgramExaminer,
        calls: list[Held],
        refusal: str,
        forks: bool,
        unwatched: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self.examiner, self.calls, self.refusal = examiner, calls, refusal
        self.forks, self.pid, self.unwatched = forks, os.getpid(), unwatched

    def describe(self) -> Json:
        if self.refusal:
            raise Invalid(self.refusal)
        options, board = self.examiner.options, self.examiner.bisector.board
        on_gpu = torch.cuda.is_initialized()
        code = torch.cuda.get_device_name() if on_gpu else f"{pick_vec_isa() or 'scalar'} CPU code"
        oracles = [x for x in describe_oracles(options, self.given) if x["name"] in ORACLES]
        site = self.calls[0].site
        backend = "" if site.has_other_backend else getattr(site.backend, "compiler_name", "")
        return {
            "name": "inductor",
            "version": f"torch {torch.__version__}, {code}, Python {sys.version.split()[0]}",
            "slow": True,
            "ladder": ladder(backend if backend.isidentifier() else "backend"),
            "oracles": oracles,
            "subsystems": ORDER,
            "open_graphs": True,
            "short_cuts": SHORT_CUTS[: 1 if on_gpu else None],
            "calls": [
                {"number": x.number, "name": x.name, "own_passes": board.own_names} | x.finding
                for x in self.calls
            ],
        }

    def about_open_graph(self, request: Json) -> Json:
        def answer() -> Json:
            with self.unwatched():
                return self.examiner.answer(request)

        return answer() if os.getpid() == self.pid else in_new_thread(answer)

    def switches(self, settings: Settings) -> list[str]:
        return self.examiner.bisector.switches([])

    def may_fork(self) -> bool:
        return self.forks and can_fork()

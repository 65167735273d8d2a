"""The protocol's view of torch.compile. Modules that need torch are imported once it is found."""

from __future__ import annotations

import gc
import hashlib
import os
import sys
import tempfile
import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from lockstep_adapter import (
    Adapter,
    Case,
    Invalid,
    Json,
    NoEffect,
    Settings,
    Tensor,
    Unavailable,
    Unsupported,
)
from lockstep_adapter.program.environment import program_environment
from lockstep_adapter.server import missing
from lockstep_adapter.space import require_room

from .cache import Cache
from .environment import FIND_SLEEF
from .errors import explain
from .source import OPS, Program
from .subsystems import ORDER, SHORT_CUTS
from .values import DTYPES

if TYPE_CHECKING:
    from .generate.workshop import Workshop
    from .open.examiner import Examiner
    from .runner import Runner

# Each compile leaks its modules and shared libraries.
GRAPHS_PER_FORK, GRAPHS_PER_OPEN_GRAPH = 600, 2

PAIR = [{"dtype": "f32", "shape": [2]}]
WARM_UP_NODES = [
    {"op": "input", "operands": [], "attrs": {"strides": []}, "results": PAIR},
    {"op": "exp", "operands": [0], "attrs": {}, "results": PAIR},
]
WARM_UP = Case(
    [Tensor("f32", [2], bytes(8))], {"nodes": WARM_UP_NODES, "outputs": [1], "gradients": []}, b""
)


class Inductor(Adapter):
    cache: Cache
    runner: Runner
    examiner: Examiner
    workshop: Workshop

    def __init__(self) -> None:
        self.ready: set[str] = set()  # Devices.
        self.built_in: list[str] = []
        self.fork = 0
        self.uses_gpu = False

    def load(self) -> None:
        self.cache = Cache(self.scratch)
        exec(FIND_SLEEF, {})
        warnings.simplefilter("ignore")
        try:
            import torch
        except ImportError as error:
            raise missing(error, "torch numpy") from None
        self.built_in = torch.compiler.list_backends(exclude_tags=())

    def users_backend(self) -> str:
        """A preloaded file's `backend`, or the one backend that the files register."""
        import torch

        if callable(backend := self.preloaded.get("backend")):
            torch._dynamo.register_backend(backend, name="preloaded")
            return "preloaded"
        added = set(torch.compiler.list_backends(exclude_tags=())) - set(self.built_in)
        return added.pop() if len(added) == 1 else "inductor"

    def require_gpu(self) -> None:
        import torch

        if not torch.cuda.is_available():
            raise Unavailable(f"torch {torch.__version__} finds no GPU; use --backend cpu")
        self.uses_gpu = True

    def describe(self) -> Json:
        import torch
        from torch._inductor.cpu_vec_isa import pick_vec_isa

        from .bisector import Bisector
        from .consent import with_consent
        from .generate.workshop import Workshop
        from .open.examiner import Examiner
        from .oracles import describe_oracles
        from .runner import Runner
        from .samples import with_samples
        from .settings import Options, ladder
        from .validation import check_environment

        check_environment()
        # Inductor would take a probe that it cannot build to mean that the CPU has no vectors.
        require_room(self.scratch)
        self.cache.use_for_toolchain()
        options = Options(self.users_backend())
        self.workshop = Workshop({setting["name"] for setting in options.describe()})
        self.runner = Runner(options, Bisector(self.scratch), self.cache)
        self.examiner = Examiner(options, self.runner.bisector, self.scratch, self.preloads)
        if self.given.get("backend") == "cuda":
            self.require_gpu()
            code = torch.cuda.get_device_name()
        else:
            try:
                code = f"{pick_vec_isa() or 'scalar'} CPU code"
            except Exception as error:
                raise Unavailable(f"Inductor needs g++: install it, or set CXX. {error}") from None
        return {
            "name": "inductor",
            "version": f"torch {torch.__version__}, {code}, Python {sys.version.split()[0]}",
            "ops": [*OPS, "backward"],
            "dtypes": list(DTYPES),
            "batch": 48,
            "slow": True,
            "settings": [
                with_samples(with_consent(setting), options, self.given)
                for setting in options.describe()
            ],
            "ladder": ladder(options.compiler),
            "oracles": describe_oracles(options, self.given),
            "subsystems": ORDER,
            "program_environment": program_environment(self.scratch, "inductor"),
            "steers_ladder": True,
            "open_graphs": True,
            "reads": [".pt2"],
            # Graphs of Lockstep's ops cost as much here, and have shown far fewer defects.
            "generates": 0.8,
            "short_cuts": SHORT_CUTS[: 1 if self.uses_gpu else None],
        }

    def prepare(self, settings: Settings) -> None:
        import torch

        from .settings import device_of
        from .validation import check_command_line, check_config, check_switches

        options, device = self.runner.options, device_of(settings)
        backend = options.backend(settings)
        if backend and backend not in torch.compiler.list_backends(exclude_tags=()):
            raise Invalid(f"torch.compile has no backend {backend!r}; register it with --preload")
        check_command_line(self.given, options)
        check_config(settings, options)
        if device not in self.ready:
            self.warm_up(device)
        try:
            check_switches(settings, options, self.runner.bisector.ever_asked())
        except Invalid:
            # The user's backend may have passes of its own, and only a compile shows those.
            self.run_all([WARM_UP], settings | {"stage": "inductor"})
            check_switches(settings, options, self.runner.bisector.ever_asked())

    def warm_up(self, device: str) -> None:
        if device == "cuda":
            self.require_gpu()
        self.cache.drop_kernels()
        plain = {"backend": device, "compiler": "inductor", "disable": "post_grad_passes/*"}
        if isinstance(error := self.run_all([WARM_UP], plain)[0], NoEffect):
            raise Invalid("torch.compile runs functions eagerly here, so there is nothing to check")
        if isinstance(error, Exception):
            raise Unavailable(f"torch.compile does not work here: {self.explain(error)}")
        self.ready.add(device)
        # The collector would walk all of torch again and again, and unshare its pages in each fork.
        gc.freeze()
        gc.set_threshold(50_000)

    def run_all(self, cases: list[Case], settings: Settings) -> list[list[Tensor] | Exception]:
        from .margins import Overrun
        from .settings import adds_cuts, device_of, needs_open_graph

        if names := needs_open_graph(settings):
            return [Unsupported(f"{names[0]} is for a graph of the ops of PyTorch")] * len(cases)
        self.count_in_this_fork(0)
        translated: list[Program | Exception] = []
        for case in cases:
            try:
                translated.append(Program(case, device_of(settings), adds_cuts(settings)))
            except Exception as error:
                translated.append(error)
        programs = [program for program in translated if isinstance(program, Program)]
        self.runner.draft = self.draft
        results = self.runner.run_all(programs, settings)
        for program, result in zip(programs, results):
            if isinstance(result, Overrun):
                self.overrun_mark(program).touch()
        rest = iter(results)
        return [next(rest) if isinstance(p, Program) else p for p in translated]

    def about_open_graph(self, request: Json) -> Json:
        self.count_in_this_fork(GRAPHS_PER_OPEN_GRAPH)
        self.cache.use_for_kernels(pooled=False)
        return self.examiner.answer(request)

    def generate(self, request: Json) -> Json:
        return self.workshop.generate(request)

    def count_in_this_fork(self, graphs: int) -> None:
        if self.fork != os.getpid():
            self.fork, self.runner.compiled = os.getpid(), 0
        self.runner.compiled += graphs

    def overrun_mark(self, program: Program) -> Path:
        """Tells whichever adapter writes this program's script that it needs margins."""
        digest = hashlib.sha256(program.function("f").encode()).hexdigest()
        return Path(self.scratch, f"overrun-{digest[:16]}")

    def switches(self, settings: Settings) -> list[str]:
        runner = self.runner
        is_whole = settings.get("stage", "inductor") == "inductor"
        return runner.bisector.switches(runner.options.switches(settings) * is_whole)

    def explain(self, error: Exception) -> str:
        return explain(error)

    def script(self, request: Json) -> str:
        from .script import write_script
        from .settings import adds_cuts, device_of

        actual = request["actual"]
        program = Program(Case.read(request["case"]), device_of(actual), adds_cuts(actual))
        overruns = self.overrun_mark(program).exists()
        return write_script(program, request, self.runner.options, self.preloads, overruns)

    def ir(self, case: Case, settings: Settings, switch: str) -> str | None:
        from .listing import list_into

        with tempfile.NamedTemporaryFile("r", encoding="utf-8") as file, ExitStack() as stack:
            list_into(file.name, switch, stack)
            if not self.may_fork():
                self.run_all([case], settings)
            elif (child := os.fork()) == 0:
                # The case has to run for its backward graph to be compiled, and it may crash.
                try:
                    self.run_all([case], settings)
                finally:
                    os._exit(0)
            else:
                os.waitpid(child, 0)
            require_room(self.scratch)
            return file.read() or None

    def may_fork(self) -> bool:
        return not self.uses_gpu

    def is_worn(self) -> bool:
        from .calls.ambient import is_gpu_spoilt

        if worn := self.runner.compiled >= GRAPHS_PER_FORK or is_gpu_spoilt():
            self.cache.drop_kernels()
        return worn

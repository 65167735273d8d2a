"""What happens when a program imports torch's compiler.

It imports no part of torch before the program does, since torch reads the environment as it loads.
"""

from __future__ import annotations

import functools
import os
import sys
import warnings
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from lockstep_adapter.program.patches import Patches
from lockstep_adapter.program.session import Scope, Session

from ..cache import compile_into, keep_headers_in, toolchain_folder


class Program:
    def __init__(self, session: Session) -> None:
        self.session, self.patches = session, Patches()
        # A process that checks itself builds what it would have built anyway, so it keeps its own.
        self.cache = Path(os.environ["LOCKSTEP_PROGRAM_CACHE"]) if session.by_command else None
        if self.cache:
            self.cache.mkdir(exist_ok=True)
        self.listings = ExitStack()  # Never closed.
        self.adopted = ExitStack()
        self.hooks_dynamo = False
        self.bisector: Any = None
        self.watcher: Any = None

    def use_own_cache(self) -> None:
        if self.cache:
            compile_into(self.cache)

    def attach(self) -> None:
        """Comes when torch may have been imported, and may have compiled."""
        if "torch._dynamo" not in sys.modules:
            return
        from .adoption import adopt, has_graphs, unwatched_functions

        self.patches.apply()
        if not self.hooks_dynamo:
            self.imported(sys.modules["torch._dynamo"])
        if (functions := unwatched_functions()) or has_graphs() or self.watcher:
            self.install()
            self.watcher.start_over()
            self.adopted.enter_context(adopt(functions, self.watcher))

    def settle(self, scope: Scope) -> None:
        if self.watcher:
            self.watcher.settle(scope)

    def detach(self) -> None:
        self.adopted.close()
        self.patches.undo()
        if self.watcher:
            self.watcher.let_go()

    def imported(self, module: Any) -> None:
        """Dynamo hands graphs to any backend, and Inductor can be called without Dynamo."""
        if module.__name__ != "torch._dynamo":
            return self.hook_inductor(module) if self.cache else None
        context = module.eval_frame.OptimizeContext
        usual = context.__call__

        def wrap(optimizer: Any, function: Any) -> Any:
            self.install()
            compiled = usual(optimizer, function)
            return self.watcher.wrap(optimizer, compiled) if self.watcher else compiled

        self.hooks_dynamo = True
        with self.patches.recording([context]):
            context.__call__ = wrap

    def hook_inductor(self, module: Any) -> None:
        usual = module.compile_fx

        @functools.wraps(usual)
        def compile_fx(*more: Any, **options: Any) -> Any:
            # The program may import it by name before the switchboard has wrapped it.
            self.install()
            return self.bisector.board.call_inductor(usual, *more, **options)

        module.compile_fx = compile_fx

    def install(self) -> None:
        if self.bisector is None:
            # Parts of torch warn as they load, and the program may turn warnings into errors.
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self.install_board()

    def install_board(self) -> None:
        # The program may have named a cache of its own by now.
        self.use_own_cache()
        from ..bisector import Bisector
        from ..listing import list_into

        if self.cache:
            keep_toolchain_apart(self.cache)
        if folder := self.session.folder:
            from .watcher import PATCHED, Watcher

            with self.patches.recording(PATCHED):
                self.bisector = Bisector(folder, Path(os.devnull))
                self.watcher = Watcher(self.session, self.bisector, self.use_own_cache)
            return
        log = Path(os.environ.get("LOCKSTEP_SITE_LOG", os.devnull))
        self.bisector = Bisector(str(self.cache), log)
        settings = {
            name: os.environ.get(f"LOCKSTEP_{name.upper()}", "") for name in ("disable", "stage")
        }
        self.bisector.board.begin({name: value for name, value in settings.items() if value}, {})
        self.bisector.board.before_compile = self.use_own_cache
        if settings["stage"] == "eager":
            import torch

            log.touch()
            torch.compiler.set_stance("force_eager")
        path, switch = os.environ.get("LOCKSTEP_IR_LOG"), os.environ.get("LOCKSTEP_IR_SWITCH", "")
        if path and switch:
            list_into(path, switch, self.listings)


def keep_toolchain_apart(cache: Path) -> None:
    """The probes for vector instructions take seconds, and depend on no program."""
    from torch._inductor import cpu_vec_isa

    folder, usual = toolchain_folder() or cache, cpu_vec_isa.VecISA.check_build
    keep_headers_in(folder)

    def check_build(*more: Any) -> Any:
        compile_into(folder)
        try:
            return usual(*more)
        finally:
            compile_into(cache)

    cpu_vec_isa.VecISA.check_build = check_build

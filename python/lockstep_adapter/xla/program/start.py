"""What happens when a program imports JAX. It starts no backend before the program does."""

from __future__ import annotations

import functools
import importlib
import os
import re
import sys
from typing import Any

from lockstep_adapter.program.patches import Patches
from lockstep_adapter.program.session import Scope, Session

from ..passes import Passes

# JAX compiles these by itself, but they hold the program's code.
WRAPPERS = re.compile(r"(scan|while|cond|call_exported) at |.*/_src/(pmap|shard_map)\.py")
# What lies between a call of `jax.jit` and the making of the function.
ENTRANCES = ("/jax/_src/api.py", "/jax/_src/traceback_util.py", "/jax/_src/pjit.py")


def inner(name: str) -> Any:
    return importlib.import_module(f"jax._src.{name}")


class Program:
    def __init__(self, session: Session) -> None:
        self.session, self.patches, self.passes = session, Patches(), Passes()
        self.jitted: set[str] = set()  # Functions of JAX's own that the program has given to jit.
        self.home = ""

    @functools.cached_property
    def hook(self) -> Any:
        if self.session.folder:
            from .watcher import Watcher

            return Watcher(self.session, self.passes)
        from .steering import Steering

        return Steering(self.passes)

    def attach(self) -> None:
        """Comes when JAX may have been imported. Its executables keep no module, so they go."""
        if not (jax := sys.modules.get("jax")):
            return
        self.patches.apply()
        if not self.home:
            self.imported(jax)
        self.passes.adopt_registrations(inner("xla_transform"))
        jax.clear_caches()

    def settle(self, scope: Scope) -> None:
        """Each call has been judged as it returned."""

    def detach(self) -> None:
        self.patches.undo()
        if self.home:
            # Otherwise they would stay off JAX's fast path.
            sys.modules["jax"].clear_caches()

    def imported(self, jax: Any) -> None:
        self.home = os.path.dirname(jax.__file__) + os.sep
        transform, compiler, pjit = map(inner, ("xla_transform", "compiler", "pjit"))
        executable, usual = (
            inner("interpreters.pxla").MeshExecutable,
            compiler.compile_or_get_cached,
        )
        with self.patches.recording([transform, compiler, pjit, executable]):
            self.passes.watch_registrations(transform)
            compiler.compile_or_get_cached = lambda *args: self.hook.compile(usual, *args)
            self.watch_jit(pjit)
            self.watch_calls(executable)

    def watch_jit(self, pjit: Any) -> None:
        usual = pjit.make_jit

        def make_jit(*args: Any, **kwargs: Any) -> Any:
            jitted, frame = usual(*args, **kwargs), sys._getframe(1)
            while frame.f_back and frame.f_code.co_filename.endswith(ENTRANCES):
                frame = frame.f_back
            if not frame.f_code.co_filename.startswith(self.home):
                self.jitted.add(jitted._jit_info.fun_sourceinfo)
            return jitted

        pjit.make_jit = make_jit

    def watch_calls(self, executable: Any) -> None:
        """JAX leaves its Python path only for a call that is of its own class."""
        usual = executable.unsafe_call.fget

        def unsafe_call(compiled: Any) -> Any:
            if compiled._unsafe_call is None:
                about = compiled._all_args_info and compiled._all_args_info.debug_info
                source = about.func_src_info if about else ""
                is_own = self.home not in source or source in self.jitted or WRAPPERS.match(source)
                compiled._unsafe_call = self.hook.wrap(usual(compiled), source, bool(is_own))
            return compiled._unsafe_call

        executable.unsafe_call = property(unsafe_call)

"""What happens when a program imports JAX. It starts no backend before the program does."""

from __future__ import annotations

import functools
import importlib
import os
import re
import sys
from typing import Any

from ..passes import Passes

# JAX compiles these by itself, but they hold the program's code.
WRAPPERS = re.compile(r"(scan|while|cond|call_exported) at |.*/_src/(pmap|shard_map)\.py")
# What lies between a call of `jax.jit` and the making of the function.
ENTRANCES = ("/jax/_src/api.py", "/jax/_src/traceback_util.py", "/jax/_src/pjit.py")


class Program:
    def __init__(self) -> None:
        self.passes = Passes()
        self.jitted: set[str] = set()  # Functions of JAX's own that the program has given to jit.
        self.home = ""

    @functools.cached_property
    def hook(self) -> Any:
        if folder := os.environ.get("LOCKSTEP_PROGRAM"):
            from .watcher import Watcher

            return Watcher(folder, self.passes)
        from .steering import Steering

        return Steering(self.passes)

    def imported(self, jax: Any) -> None:
        self.home = os.path.dirname(jax.__file__) + os.sep
        inner: Any = lambda name: importlib.import_module(f"jax._src.{name}")
        self.passes.watch_registrations(inner("xla_transform"))
        compiler, usual = inner("compiler"), inner("compiler").compile_or_get_cached
        compiler.compile_or_get_cached = lambda *args: self.hook.compile(usual, *args)
        self.watch_jit(inner("pjit"))
        self.watch_calls(inner("interpreters.pxla").MeshExecutable)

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

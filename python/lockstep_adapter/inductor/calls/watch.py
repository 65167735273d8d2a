"""Watches the first uncompiled run of a call, to keep it from leaving a trace.

Each function that it enters has its globals added to the snapshot, before it can change them. What
cannot be undone ends the run before it happens: any function in C that is not known to be harmless.
"""

from __future__ import annotations

import gc
import io
import logging
import sys
import types
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves

from .control_flow import is_tracing
from .origins import OURS, STANDARD, TORCH, Hazard, origin_of
from .snapshot import Scene, refuse_numpy

HARMLESS_MODULES = set(
    """builtins math cmath _operator itertools _functools collections _collections _abc re _sre
    _random _thread sys _contextvars _warnings _weakref _heapq _bisect _struct _json _typing _string
    types _hashlib unicodedata _stat torch""".split()
)
HARMLESS_FUNCTIONS = {"fspath", "getpid", "stat", "lstat", "getcwd", "cpu_count", "_path_normpath"}
HARMFUL_FUNCTIONS = {
    "replay",
    "capture_begin",
    "input",
    "breakpoint",
    "exit",
    "start_new_thread",
    "start_joinable_thread",
}
HARMFUL_FILES = (
    *(STANDARD + name for name in ("queue", "multiprocessing", "concurrent", "asyncio", "ctypes")),
    *(TORCH + name for name in ("nn/parallel", "utils/data", "distributed/fsdp")),
)


@contextmanager
def silence() -> Iterator[None]:
    level = logging.root.manager.disable
    logging.disable()
    try:
        with (
            redirect_stdout(sink := io.StringIO()),
            redirect_stderr(sink),
            warnings.catch_warnings(),
        ):
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(level)


def name_of(frame: types.FrameType) -> str:
    return f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}"


def calling(name: str, frame: types.FrameType | None) -> Hazard:
    """It also names the library's function that the user's code has called."""
    through = ""
    while frame and origin_of(frame.f_code.co_filename) != "user":
        if frame.f_code.co_filename.startswith(OURS):
            return Hazard(f"it calls {name}")
        through, frame = f" through {name_of(frame)}", frame.f_back
    return Hazard(f"it calls {name}{through}")


class Watch:
    refuses_numpy = True

    def __init__(self, strict: bool) -> None:
        """A graph has only ops, so it need not be `strict`."""
        self.strict = strict
        self.askers: set[str] = set()  # The origins of the code that asked whether it is compiled.
        self.ran_backward = False
        self.entered: set[types.CodeType] = set()
        self.importing: types.FrameType | None = None
        self.scene: Scene

    @contextmanager
    def over(self, scene: Scene) -> Iterator[None]:
        if sys.getprofile() is not None:
            if self.strict:
                raise Hazard("a profiler is running")
            yield
            return
        self.scene = scene
        sys.setprofile(self.on_event)
        try:
            yield
        finally:
            sys.setprofile(None)
            del self.scene

    def on_event(self, frame: types.FrameType, event: str, function: Any) -> None:
        if self.importing is not None:
            if event == "return" and frame is self.importing:
                self.importing = None
        elif event == "call":
            self.on_call(frame)
        elif event == "return" and frame.f_code in self.scene.snapshot.cached:
            if any(map(torch.is_tensor, tree_leaves(function))):
                raise Hazard(f"functools would keep a tensor from {frame.f_code.co_name}")
        elif event == "c_call" and self.strict:
            self.on_c_call(function, frame)

    def on_call(self, frame: types.FrameType) -> None:
        code = frame.f_code
        if code.co_name == "_find_and_load":
            self.importing = frame
        if code.co_name in ("is_compiling", "is_dynamo_compiling") and frame.f_back:
            self.askers.add(origin_of(frame.f_back.f_code.co_filename))
        # What torch traces within a graph has only fake tensors.
        if code in self.entered or (not self.strict and is_tracing()):
            return
        self.entered.add(code)
        self.ran_backward |= code.co_name == "_engine_run_backward"
        if origin_of(code.co_filename) in ("user", "library"):
            # torch may be tracing that code, and would record the snapshot's own ops.
            with _disable_current_modes():
                self.scene.snapshot.add_globals(frame.f_globals, code.co_names)
                self.add_closure(code)
                self.scene.catch_up()
        elif self.strict and (
            code.co_filename.startswith(HARMFUL_FILES) or code.co_name == "compile_wrapper"
        ):
            raise calling(name_of(frame), frame.f_back)

    def add_closure(self, code: types.CodeType) -> None:
        """Of a function that only torch refers to, such as a hook or the body of an op."""
        snapshot = self.scene.snapshot
        if not code.co_freevars or code in snapshot.codes or origin_of(code.co_filename) != "user":
            return
        if not any(code in outer.co_consts for outer in self.entered):
            found = [x for x in gc.get_referrers(code) if type(x) is types.FunctionType]
            snapshot.walk([(function, code.co_name, True) for function in found])

    def on_c_call(self, function: Any, frame: types.FrameType) -> None:
        owner, name = getattr(function, "__self__", None), function.__name__
        module = getattr(function, "__module__", None)
        if not module:
            kinds = owner.__mro__ if isinstance(owner, type) else type(owner).__mro__
            module = next((kind.__module__ for kind in kinds if name in vars(kind)), "builtins")
        known = module.partition(".")[0] in HARMLESS_MODULES and "distributed" not in module
        if name == "numpy" and isinstance(owner, torch.Tensor) and self.refuses_numpy:
            refuse_numpy()
        if name in HARMFUL_FUNCTIONS or not (
            known or name in HARMLESS_FUNCTIONS or isinstance(owner, io.StringIO)
        ):
            raise calling(f"{module}.{name}", frame)

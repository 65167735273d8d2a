"""Answers the gate for any backend, and names each application of a switch.

A graph is "g0(train.py:12)", by the order of the compiles and the line that it starts at. A backend
that splits one has pieces, as in "g0(train.py:12).2", and the backward graph adds ".backward". A
switch's second application there is "g0(train.py:12)#2".

Graphs are cached as the program has it, since a cache is a cause of faults too. But each run starts
with an empty one, or a pass that is turned off would still show in a cached graph.
"""

from __future__ import annotations

import functools
import os
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import torch
from torch._dynamo import external_utils
from torch._dynamo.backends.registry import lookup_backend
from torch._dynamo.output_graph import OutputGraph
from torch._functorch._aot_autograd.autograd_cache import AOTAutogradCache
from torch._inductor import codecache, compile_fx, config
from torch._inductor.codegen.cpp import CppScheduling
from torch._inductor.compiler_bisector import CompilerBisector
from torch._inductor.output_code import CompiledFxGraph
from torch._inductor.pattern_matcher import PatternEntry, PatternMatcherPass
from torch.fx.passes.graph_transform_observer import GraphTransformObserver

from lockstep_adapter import Json, Settings
from lockstep_adapter.switches import is_disabled

from .calls.call import UNCOMPILED
from .gate import install_gate, plain_name
from .loops import gate_code_generator
from .margins import Overrun, add_margins
from .own_passes import OwnPasses, is_own, name_of
from .settings import STAGES
from .stale import fill_new_buffers
from .subsystems import CACHE_SWITCH, GRAPH_SWITCH, SCHEDULER_HOOKS, SETTING_SWITCHES

Function = Callable[..., Any]
# All whose attributes a switchboard replaces.
PATCHED = (
    *(OutputGraph, compile_fx, GraphTransformObserver, codecache.FxGraphCache, AOTAutogradCache),
    *(CompilerBisector, PatternEntry, PatternMatcherPass, CppScheduling, torch._C._dynamo.guards),
    CompiledFxGraph,
)


def around(owner: Any, name: str, wrapper: Function) -> None:
    """`wrapper` gets the usual function before its arguments."""
    usual = getattr(owner, name)
    wrapped = lambda *more, **options: wrapper(usual, *more, **options)
    setattr(owner, name, functools.wraps(usual)(wrapped))


def backend_of(thing: Any) -> Any:
    """What torch.compile has made of its arguments `backend`, `mode` and `options`."""
    while inner := getattr(thing, "_torchdynamo_orig_backend", None):
        thing = inner
    return thing


def place_of(code: Any) -> str:
    resumed = re.fullmatch(r"torch_dynamo_resume_in_.*_at_(\d+)", code.co_name)
    line = resumed[1] if resumed else code.co_firstlineno
    return f"{plain_name(os.path.basename(code.co_filename)).strip('_')}:{line}"


def place_of_graph(output: Any) -> str:
    """One of torch's own modules is traced through a wrapper, whose line says nothing."""
    code, wrapped = output.root_tx.f_code, output.local_scope.get("fn")
    if code.co_filename != external_utils.__file__ or wrapped is None:
        return place_of(code)
    return name_of(wrapped)


class Switchboard:
    """There is one in a process. Until it steers, it only answers by the names of switches."""

    def __init__(self, note: Callable[[str], None], folder: Path) -> None:
        self.note, self.folder = note, folder
        self.settings: Settings = {}
        self.patch: Json = {}  # Entries of Inductor's config, which win over the program's.
        self.steering = False
        self.graph_cache = ""
        self.graphs: dict[Any, str] = {}  # By Dynamo's id of the compile.
        self.pieces: dict[Any, str] = {}  # By Inductor's id, for their backward graphs.
        self.counts: Counter[str] = Counter()
        self.place = "g"
        self.in_inductor = False
        self.own_draws = False  # Whether Inductor has been free to draw in its own way.
        self.own_passes = OwnPasses(self.is_application_off, lambda: bool(self.disabled()))
        self.own_names: list[str] = []  # Those of the program's passes that have changed a graph.
        # Gets Dynamo's state, a graph and what compiles it, and returns what is to run for it.
        self.on_graph: Callable[[Any, Any, Callable[[], Function]], Function] | None = None
        self.before_compile: Callable[[], None] = lambda: None
        self.judging = False  # Whether the compiled code that runs now is judged.
        self.check_margins = add_margins(lambda: self.judging or not self.steering)
        fill_new_buffers(lambda: self.judging)
        install_gate(self.is_off)
        gate_code_generator(self.is_off)
        around(OutputGraph, "call_user_compiler", self.call_backend)
        around(compile_fx, "compile_fx", self.call_inductor)
        around(compile_fx, "_compile_fx_inner", self.compile_one)
        around(GraphTransformObserver, "apply_graph_pass", self.apply_pass)
        for cache in (codecache.FxGraphCache, AOTAutogradCache):
            self.keep_to_one_run(cache)

    def begin(self, settings: Settings, patch: Json | None = None) -> None:
        """Starts a run, which is steered if it has a `patch`."""
        self.settings, self.patch, self.steering = settings, patch or {}, patch is not None
        self.graphs, self.pieces, self.counts, self.place = {}, {}, Counter(), "g"
        self.own_draws = False
        self.empty_graph_cache()

    def empty_graph_cache(self) -> None:
        if self.graph_cache:
            shutil.rmtree(self.graph_cache, ignore_errors=True)
        self.graph_cache = ""

    @contextmanager
    def judged(self) -> Iterator[None]:
        before, self.judging = self.judging, True
        try:
            yield
        finally:
            self.judging = before

    def overrun(self) -> Overrun | None:
        """Whether compiled code has written past a buffer since the last look."""
        try:
            self.check_margins()
        except Overrun as error:
            return error
        return None

    def disabled(self) -> str:
        return self.settings.get("disable", "")

    def is_off(self, switch: str, holder: str = "") -> bool:
        self.note(switch)
        if not self.steering:
            return is_disabled(switch, self.settings, holder)
        if "_custom_" in switch and "_passes/" in switch:
            # The functions within the hook are its applications.
            return is_disabled(switch, self.settings) and f"+{switch}@" not in self.disabled()
        return self.is_application_off(switch, "", holder)

    def is_application_off(self, switch: str, function: str, holder: str = "") -> bool:
        label = f"{self.place}/{function}" if function else self.place
        self.counts[key := f"{switch}@{label}"] += 1
        label += f"#{self.counts[key]}" * (self.counts[key] > 1)
        self.note(switch)
        self.note(f"{switch}@{label}")
        name = switch.partition("/")[2]
        if (function or switch.startswith("backend/")) and name not in self.own_names:
            self.own_names.append(name)
        return is_disabled(switch, self.settings, holder, label)

    def keep_to_one_run(self, cache: Any) -> None:
        usual_folder, usual_find = cache._get_tmp_dir, cache.find_guarded_entry

        def folder() -> str:
            if self.steering and not self.graph_cache:
                self.folder.mkdir(parents=True, exist_ok=True)
                self.graph_cache = tempfile.mkdtemp(prefix="graphs-", dir=self.folder)
            return f"{self.graph_cache}/{cache.__name__}" if self.steering else usual_folder()

        def find(key: str, local: bool, remote: Any, *more: Any, **options: Any) -> Any:
            found = usual_find(key, local, None, *more, **options)
            if found[0] is not None and self.is_off(CACHE_SWITCH):
                return None, None, {"cache_status_detailed": "miss"}
            return found

        cache._get_tmp_dir, cache.find_guarded_entry = staticmethod(folder), staticmethod(find)
        # The remote caches are the user's.
        cache.get_remote_cache = staticmethod(lambda: None)

    def call_backend(self, usual: Function, output: Any, graph: Any, *more: Any) -> Any:
        if not self.steering or output.export or UNCOMPILED.get():
            return usual(output, graph, *more)
        self.before_compile()
        name = f"g{len(self.graphs)}({place_of_graph(output)})"
        self.place = self.graphs.setdefault(output.dynamo_compile_id, name)
        compile_it = lambda: self.compile_graph(usual, output, graph, *more)
        return self.on_graph(output, graph, compile_it) if self.on_graph else compile_it()

    def compile_graph(self, usual: Function, output: Any, graph: Any, *more: Any) -> Any:
        stage = STAGES[self.settings.get("stage", "inductor")]
        if self.is_off(GRAPH_SWITCH):
            stage = "eager"
        with ExitStack() as stack:
            if stage != "inductor":
                stack.callback(setattr, output, "compiler_fn", output.compiler_fn)
                output.compiler_fn = lookup_backend(stage or "eager")
            elif is_own(getattr(backend_of(output.compiler_fn), "compiler_fn", None)):
                stack.enter_context(self.own_passes.watching("backend"))
            return usual(output, graph, *more)

    def call_inductor(self, usual: Function, graph: Any, *more: Any, **options: Any) -> Any:
        if not self.steering or self.in_inductor:
            return usual(graph, *more, **options)
        patches = ((more[2] if more[2:] else options.get("config_patches")) or {}) | self.patch
        if more[2:]:
            more = (*more[:2], patches, *more[3:])
        else:
            options["config_patches"] = patches
        self.own_draws |= not patches.get("fallback_random", config.fallback_random)
        whole = self.place
        self.counts[whole] += 1
        self.place += f".{self.counts[whole]}" * (self.counts[whole] > 1)
        self.in_inductor = True
        try:
            with self.own_passes.compiling():
                return usual(graph, *more, **options)
        finally:
            self.place, self.in_inductor = whole, False

    def compile_one(self, usual: Function, *more: Any, **options: Any) -> Any:
        if not self.steering:
            return usual(*more, **options)
        outer, number = self.place, options.get("graph_id")
        # A backward graph is compiled when it is first run.
        self.place = self.pieces.setdefault(number, outer) if number is not None else outer
        self.place += ".backward" * bool(options.get("is_backward"))
        offs = SETTING_SWITCHES | {
            f"scheduler/{hook}": None for hook in SCHEDULER_HOOKS if getattr(config, hook, None)
        }
        on_cpu = any(torch.is_tensor(x) and x.is_cpu for x in more[1]) or not more[1]
        patch = {
            name: value
            for switch, value in offs.items()
            if (name := switch.partition("/")[2]) in config._config
            and (on_cpu or "cpp." not in name)
            and self.is_off(switch)
        }
        try:
            with config.patch(self.patch | patch), self.own_passes.compiling():
                return usual(*more, **options)
        finally:
            self.place = outer

    def apply_pass(self, usual: Function, observer: Any, function: Function) -> Any:
        is_torchs = name_of(function) == "group_batch_fusion_passes"
        if not self.steering or "_custom_" not in observer.passname or is_torchs:
            return usual(observer, function)
        switch = f"{observer.subsystem}/{observer.passname}"
        return usual(observer, functools.partial(self.own_passes.run_hook, switch, function))

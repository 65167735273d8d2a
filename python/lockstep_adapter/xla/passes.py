"""The passes that a compile can do without: XLA's optimisations, and a user's own."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from lockstep_adapter import Json, Settings
from lockstep_adapter.switches import is_disabled

HLO, CUSTOM, LLVM = "hlo_passes", "custom_passes", "llvm"
SUBSYSTEMS = [CUSTOM, HLO, LLVM]
# Without any other pass, some module no longer compiles. In the order in which they first run.
EVERYWHERE = """algsimp simplify-sorts while-loop-invariant-code-motion tuple-simplifier
while-loop-constant-sinking simplify-while-loops reshape-mover constant_folding simplify-conditional
transpose-folding cse while-loop-trip-count-annotator""".split()
OPTIONAL = {
    "cpu": [
        *"batch-dot-simplification reduce-window-rewriter tree_reduction_rewriter".split(),
        *EVERYWHERE,
        *"gemv-rewriter topk-rewriter dot-library-rewriter fusion".split(),
        *"cpu-parallel-task-assigner small-while-loop-hoisting".split(),
    ],
    "cuda": [
        *"reduce-window-rewriter dot-merger slice-sinker convert-mover".split(),
        *EVERYWHERE,
        *"triton-gemm-rewriter triton-softmax-rewriter priority-fusion multi_output_fusion".split(),
    ],
}
Transformation = Callable[[bytes], bytes | None]


class Passes:
    def __init__(self) -> None:
        self.custom: dict[str, tuple[Transformation, Json]] = {}  # With how each was registered.
        self.settings: Settings = {}  # Of the compile that is under way.
        # If it is not None, each custom pass leaves here the HloModuleProto before and after it.
        self.seen: dict[str, tuple[bytes, bytes]] | None = None

    def watch_registrations(self, module: Any) -> None:
        """In a module that has JAX's `register_hlo_module_transformation`."""
        usual = module.register_hlo_module_transformation

        @functools.wraps(usual)
        def register(callback: Transformation, *, name: str, **more: Any) -> None:
            usual(self.switched(name, callback, more), name=name, **more)

        module.register_hlo_module_transformation = register

    def adopt_registrations(self, module: Any) -> None:
        """Those for the CPU that came earlier. Only JAX's hooks for other backends still name them."""
        hooks = getattr(module.xla_bridge, "_backend_initialization_hooks", [])
        cells = [
            inspect.getclosurevars(x).nonlocals for x in hooks if x.__module__ == module.__name__
        ]
        for (name, stage), given in {(x["name"], x["stage_int"]): x for x in cells}.items():
            is_switched = getattr(given["callback"], "func", None) == self.transform
            if not is_switched and module._xla.clear_xla_transform(name, stage):
                more = {"stage": module.PipelineStage(stage)}
                module._xla.register_xla_transform(
                    name, stage, self.switched(name, given["callback"], more)
                )

    def switched(self, name: str, callback: Transformation, more: Json) -> Transformation:
        plain = "".join(x if x.isalnum() or x in "-_." else "_" for x in name)
        self.custom[plain] = callback, more
        return functools.partial(self.transform, plain, callback)

    def transform(self, name: str, callback: Transformation, before: bytes) -> bytes | None:
        after = None if is_disabled(f"{CUSTOM}/{name}", self.settings) else callback(before)
        if self.seen is not None:
            self.seen[name] = before, after or before
        return after

    def switches(self, backend: str) -> list[str]:
        hlo = [f"{HLO}/{name}" for name in OPTIONAL[backend]]
        return [*(f"{CUSTOM}/{name}" for name in self.custom), *hlo, f"{LLVM}/optimizations"]


def named_in(settings: Settings) -> list[str]:
    """A user may also turn off an HLO pass that a bisection would leave on."""
    terms = [term.strip().removeprefix("+") for term in settings.get("disable", "").split(",")]
    return [x.partition("/")[2] for x in terms if x.startswith(HLO + "/") and not x.endswith("*")]


def without_disabled(options: Json, settings: Settings, backend: str) -> Json:
    names = dict.fromkeys(OPTIONAL[backend] + named_in(settings))
    if off := [name for name in names if is_disabled(f"{HLO}/{name}", settings)]:
        already = filter(None, [options.get("xla_disable_hlo_passes")])
        options = options | {"xla_disable_hlo_passes": ",".join([*already, *off])}
    if is_disabled(f"{LLVM}/optimizations", settings):
        options = options | {"xla_backend_optimization_level": 0}
    return options

"""Watches a compile, to tell whether each setting under test did something to each program.

torch accepts a setting and then quietly does without it in many ways: the pass does not run on this
kind of graph, sizes are specialised, capture is skipped, the pool is not ready. Two runs then agree
because they are the same run.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, Protocol
from unittest import mock

import torch
from torch._dynamo.output_graph import OutputGraph
from torch._inductor.async_compile import AsyncCompile
from torch._inductor.codecache import CodeCacheFuture
from torch._inductor.compile_fx_subproc import _SubprocessFxCompile
from torch._inductor.fx_passes import post_grad
from torch._inductor.scheduler import Scheduler
from torch.fx.experimental.symbolic_shapes import free_symbols

from lockstep_adapter import Json, Settings

# Of the functions f0, f1, ... of a batch. Dynamo leaves "<string>" out of an op's stack.
FILE_NAME = "<case>"
FRAME = re.compile(rf'File "{FILE_NAME}", line \d+, in f(\d+)')
NO_TRAINING_SWITCH = (
    "this torch does not reorder training graphs\n"
    f"torch {torch.__version__} lacks reorder_for_locality_in_training, which came with 2.14"
)


def needs_own_compile(settings: Settings, patch: Json) -> bool:
    """Captures and the pool's jobs cannot be traced to one program of a batch.

    The side without the pool must then be compiled alone too, or it would be another program.
    """
    pool_matters = "compile_threads" in settings or settings.get("must_act") == "pool"
    return bool(patch.get("triton.cudagraphs")) or pool_matters


class Compiled(Protocol):
    has_ops: bool
    is_training: bool


class Effects:
    def __init__(self, programs: Sequence[Compiled], settings: Settings, patch: Json) -> None:
        self.programs, self.settings, self.patch = programs, settings, patch
        self.compiled = self.reorder_ran = self.cut = self.replayed = self.pooled = False
        self.reordered: set[int] = set()
        self.values: dict[int, list[Any]] = defaultdict(list)  # What each program's ops take.

    def watch(self, stack: ExitStack) -> None:
        def around(owner: Any, name: str, watcher: Callable[..., Any]) -> None:
            usual = getattr(owner, name)
            wrapper = lambda *more, **options: watcher(usual, *more, **options)
            stack.enter_context(mock.patch.object(owner, name, wrapper))

        around(OutputGraph, "call_user_compiler", self.on_graph)
        must_act = self.settings.get("must_act")
        if must_act == "reorder":
            around(post_grad, "reorder_for_locality", self.on_reorder)
        if must_act == "partition":
            around(Scheduler, "should_partition", self.on_partition)
        if must_act == "pool":
            around(AsyncCompile, "triton", self.on_kernel)
            around(_SubprocessFxCompile, "_send_to_child_async", self.on_send)
        if self.patch.get("triton.cudagraphs"):
            around(torch.cuda.CUDAGraph, "replay", self.on_replay)

    def by_program(self, graph: torch.fx.Graph) -> dict[int, list[torch.fx.Node]]:
        """The ops of each program, in their order. A backward op has its forward op's stack."""
        nodes: dict[int, list[torch.fx.Node]] = defaultdict(list)
        for node in graph.nodes:
            if not node.op.startswith("call_"):
                continue
            if len(self.programs) == 1:
                nodes[0].append(node)
            elif frame := FRAME.search(node.meta.get("stack_trace") or ""):
                nodes[int(frame[1])].append(node)
        return nodes

    def on_graph(self, usual: Any, output: Any, module: Any, *more: Any, **options: Any) -> Any:
        if self.settings.get("dynamic") == "true":
            for number, nodes in self.by_program(module.graph).items():
                values = (x.meta.get("example_value") for n in nodes for x in n.all_input_nodes)
                self.values[number] += [x for x in values if isinstance(x, torch.Tensor)]
        compiled = usual(output, module, *more, **options)
        self.compiled = True
        return compiled

    def on_reorder(self, usual: Any, graph: torch.fx.Graph) -> None:
        before = self.by_program(graph)
        usual(graph)
        self.reorder_ran = True
        self.reordered |= {n for n, nodes in self.by_program(graph).items() if nodes != before[n]}

    def on_partition(self, usual: Any, *more: Any, **options: Any) -> Any:
        reason = usual(*more, **options)
        self.cut |= bool(reason)
        return reason

    def on_kernel(self, usual: Any, *more: Any, **options: Any) -> Any:
        kernel = usual(*more, **options)
        self.pooled |= isinstance(kernel, CodeCacheFuture)
        return kernel

    def on_send(self, usual: Any, *more: Any, **options: Any) -> Any:
        self.pooled = True
        return usual(*more, **options)

    def on_replay(self, usual: Any, *more: Any, **options: Any) -> Any:
        self.replayed = True
        return usual(*more, **options)

    def lacking(self, number: int) -> str | None:
        """Why the run says nothing about that program, if so. Ask after the backward pass."""
        program, must_act = self.programs[number], self.settings.get("must_act")
        if not self.compiled and program.has_ops:
            return "Dynamo gave the backend no graph"
        if self.settings.get("dynamic") == "true" and not free_symbols(self.values[number]):
            return "every size was specialised"
        if must_act == "reorder" and number not in self.reordered:
            has_switch = "reorder_for_locality_in_training" in self.patch
            if program.is_training and not has_switch and not self.reorder_ran:
                return NO_TRAINING_SWITCH
            return "reordering moved no op" if self.reorder_ran else "reordering did not run"
        if must_act == "partition" and not (self.cut and self.patch.get("triton.cudagraphs")):
            return "the graph was not cut"
        if must_act == "pool" and not self.pooled:
            return "no kernel went to the pool"
        # Partitions change the code, even where a written input then rules out the capture.
        must_replay = self.patch.get("triton.cudagraphs") and "graph_partition" not in self.settings
        if must_replay and not self.replayed:
            return "no CUDA graph was replayed"
        return None

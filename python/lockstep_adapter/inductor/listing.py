"""The program as it is after one subsystem, in a text that is the same for equal compiles."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any
from unittest import mock

import torch
from torch._functorch._aot_autograd import graph_capture
from torch._inductor import compile_fx
from torch._inductor.graph import GraphLowering

from .own_passes import OwnPasses

# The function that ends each subsystem that leaves an FX graph. The others show in generated code.
GRAPH_MAKERS = {
    "pre_grad_passes": (compile_fx, "_recursive_pre_grad_passes"),
    "decomposition": (graph_capture, "_create_graph"),
    "joint_graph_passes": (compile_fx, "_recursive_joint_graph_passes"),
    "post_grad_passes": (compile_fx, "_recursive_post_grad_passes"),
}
NOISE = [
    # The benchmark at the end of generated code.
    (r"(?ms)^def (get_args|benchmark_compiled_module)\(.*", ""),
    # Comments hold source files, counters, and the addresses of constants.
    (r"(?m)^ *#( .*)?$|(?<= = None)  #.*", ""),
    # Where a value is last used changes on lines that are otherwise the same.
    (r"(?m);  [\w =]+ = None$", ""),
    (r" at 0x[0-9a-f]+", ""),
    (r"""(?<=["'])/[\w./+-]*/""", ""),
]


def cleaned(text: str) -> str:
    for pattern, replacement in NOISE:
        text = re.sub(pattern, replacement, text)
    return "".join(line.rstrip() + "\n" for line in text.splitlines() if line.strip())


def list_into(path: str, switch: str, stack: ExitStack) -> None:
    """Until the stack closes, each graph is appended at once, so a later crash loses nothing."""

    def append(text: str) -> None:
        with open(path, "a", encoding="utf-8") as file:
            file.write(cleaned(text))

    if switch.startswith("backend/"):
        leave = OwnPasses.leave

        def after_own_pass(passes: OwnPasses, returned: Any) -> None:
            done = passes.stack[-1]
            leave(passes, returned)
            if switch == f"backend/{done.name}":
                graph = returned.graph if isinstance(returned, torch.fx.GraphModule) else done.graph
                append(graph.python_code("self").src)

        stack.enter_context(mock.patch.object(OwnPasses, "leave", after_own_pass))
        return
    if (maker := GRAPH_MAKERS.get(switch.partition("/")[0])) is None:
        stack.enter_context(mock.patch.object(GraphLowering, "save_output_code", append))
        return
    usual: Callable[..., Any] = getattr(*maker)

    def make(first: Any, *more: Any, **options: Any) -> Any:
        result = usual(first, *more, **options)
        module = result if isinstance(result, torch.fx.GraphModule) else first
        append(module.print_readable(print_output=False, include_stride=True))
        return result

    stack.enter_context(mock.patch.object(*maker, make))

"""For --preload: a post-grad pass that takes max(a, b) for min(a, b), under a backend of its own."""

from typing import Any

import torch
from torch._inductor import config
from torch._inductor.compile_fx import compile_fx


def swap_extrema(graph: torch.fx.Graph) -> None:
    for node in graph.find_nodes(op="call_function", target=torch.ops.aten.maximum.default):
        node.target = torch.ops.aten.minimum.default


def backend(module: torch.fx.GraphModule, inputs: list[torch.Tensor]) -> Any:
    # The pass exists only under this backend, so a bisection that drops the backend loses it.
    with config.patch(post_grad_custom_post_pass=swap_extrema):
        return compile_fx(module, inputs)

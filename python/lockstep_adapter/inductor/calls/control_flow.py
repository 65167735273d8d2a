"""Runs `cond`, `scan` and their kin as plain Python, so that a shadow sees each op of their bodies.

That is above autograd, which then derives their gradients step by step and traces nothing.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch._higher_order_ops.scan import generic_scan

Function = Callable[..., Any]
# torch's own kernels for these refuse to run under a mode.
PLAINLY: dict[str, Function] = {
    "cond": lambda test, yes, no, operands: (yes if test else no)(*operands),
    "switch": lambda i, branches, operands: branches[int(i)](*operands),
    "scan": lambda step, first, xs, more, **_: generic_scan(
        step, first, xs, additional_inputs=more
    ),
    "invoke_subgraph": lambda body, _, *operands: body(*operands),
}
WITH_PLAIN_KERNEL = (
    "while_loop",
    "map_impl",
    "associative_scan",
    "flex_attention",
    "hints_wrapper",
)


def is_tracing() -> bool:
    """Even an eager run traces the body of such an op, to derive its gradient."""
    keys = torch._C._TorchDispatchModeKey
    return any(torch._C._get_dispatch_mode(key) is not None for key in (keys.PROXY, keys.FAKE))


def plain_form(op: Any) -> Function | None:
    if op.__name__ in WITH_PLAIN_KERNEL:
        kernel: Function = op.py_kernels[torch._C.DispatchKey.CompositeExplicitAutograd]
        return kernel
    return PLAINLY.get(op.__name__)

"""What the watcher needs to know of a call before it checks it."""

from __future__ import annotations

import sys
import threading
import traceback
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from ..calls.call import module_of
from ..calls.origins import origin_of
from ..switchboard import place_of

IN_BACKWARD = "it is called within a backward pass, as by a reentrant checkpoint"


def shapes_of(arguments: Any) -> Any:
    tensors = [x for x in tree_leaves(arguments) if type(x) in (torch.Tensor, torch.nn.Parameter)]
    return torch.is_grad_enabled(), *((x.dtype, None if x.is_nested else x.shape) for x in tensors)


def why_not_now() -> str:
    if torch._C._current_graph_task_id() != -1:
        return IN_BACKWARD
    is_transformed = torch._C._functorch.peek_interpreter_stack() is not None
    if is_transformed or torch._C._len_torch_dispatch_stack():
        return "it is called under a transform or a dispatch mode"
    if torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing():
        return "it is called while a CUDA graph is captured"
    return ""


def is_recomputed() -> bool:
    """By a checkpoint that is not reentrant, so that it counts in the first call's gradients."""
    has_hooks = torch._C._autograd._top_saved_tensors_default_hooks(True)
    return torch._C._current_graph_task_id() != -1 and bool(has_hooks)


def has_company() -> bool:
    """Whether another thread is within the user's code."""
    stacks = [x for thread, x in sys._current_frames().items() if thread != threading.get_ident()]
    frames = (frame for stack in stacks for frame, _ in traceback.walk_stack(stack))
    return any(origin_of(frame.f_code.co_filename) == "user" for frame in frames)


class Names:
    """Tells compiled functions apart, as in "Sequential #2"."""

    def __init__(self) -> None:
        self.bearers: dict[str, list[int]] = {}

    def of(self, function: Any) -> str:
        module, inner = module_of(function), getattr(function, "__wrapped__", function)
        code = getattr(function if module is None else module.forward, "__code__", None)
        name = getattr(inner, "__qualname__", type(inner).__name__)
        name = name if module is None else type(module).__name__
        if code and origin_of(code.co_filename) == "user":
            name += f" ({place_of(code)})"
        bearer = id((code or inner) if module is None else module)
        if bearer not in (known := self.bearers.setdefault(name, [])):
            known.append(bearer)
        return name + f" #{known.index(bearer) + 1}" * (bearer != known[0])

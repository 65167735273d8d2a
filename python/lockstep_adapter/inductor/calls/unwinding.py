"""A graph enters and leaves contexts by plain calls, so one that raises leaves them open."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import _C
from torch._functorch import eager_transforms
from torch.autograd import forward_ad

DEVICES = ("cpu", "cuda")


def autocast_depth() -> int:
    torch.autocast_increment_nesting()
    return int(torch.autocast_decrement_nesting())


def leave_autocasts(depth: int) -> None:
    while autocast_depth() > depth:
        torch.autocast_decrement_nesting()


def has_dual_level() -> bool:
    """A graph enters one behind the back of `forward_ad`. They do not nest."""
    try:
        level = _C._enter_dual_level()
    except RuntimeError:
        return True
    _C._exit_dual_level(level=level)
    return False


def set_dual_level(is_open: bool) -> None:
    if is_open:
        _C._enter_dual_level()
    else:
        _C._exit_dual_level(level=0)


def refuse_hooks(message: str | None) -> None:
    if message is None:
        _C._autograd._saved_tensors_hooks_enable()
    else:
        _C._autograd._saved_tensors_hooks_disable(message, False)


# How to read each, and how to put it back.
STATES: list[tuple[Callable[[], Any], Callable[[Any], Any]]] = [
    (autocast_depth, leave_autocasts),
    (torch.is_autocast_cache_enabled, torch.set_autocast_cache_enabled),
    *(
        (functools.partial(read, device), functools.partial(write, device))
        for device in DEVICES
        for read, write in (
            (torch.is_autocast_enabled, torch.set_autocast_enabled),
            (torch.get_autocast_dtype, torch.set_autocast_dtype),
        )
    ),
    (has_dual_level, set_dual_level),
    (lambda: forward_ad._current_level, functools.partial(setattr, forward_ad, "_current_level")),
    (_C._is_fwd_grad_enabled, _C._set_fwd_grad_enabled),
    (
        lambda: eager_transforms.JVP_NESTING,
        functools.partial(setattr, eager_transforms, "JVP_NESTING"),
    ),
    (_C._autograd._saved_tensors_hooks_get_disabled_error_message, refuse_hooks),
    (
        _C._functorch.get_dynamic_layer_stack_depth,
        _C._functorch.pop_dynamic_layer_stack_and_undo_to_depth,
    ),
    (_C._get_deterministic_algorithms, _C._set_deterministic_algorithms),
    (_C._get_sdp_priority_order, _C._set_sdp_priority_order),
    *(
        (getattr(_C, f"_get_{kernel}_sdp_enabled"), getattr(_C, f"_set_sdp_use_{kernel}"))
        for kernel in ("flash", "mem_efficient", "math", "cudnn", "overrideable")
    ),
]


def put_back(read: Callable[[], Any], write: Callable[[Any], Any], value: Any) -> None:
    if read() != value:
        write(value)


@contextmanager
def unwinding() -> Iterator[None]:
    with ExitStack() as stack:
        for read, write in STATES:
            stack.callback(put_back, read, write, read())
        yield

"""Shows an eager op that reads past its operands, ignores their strides or leaves a part of its
result unwritten, as some do when they trust their caller."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from .ambient import generator_states, same_states
from .control_flow import is_tracing
from .formulas import FACTORS_BY_LAYOUT
from .noise import finite
from .shadow import written_arguments
from .tensors import heeding_lazy_signs, is_inexact, is_plain, name_of, tensors_in

# The filling is a large, finite number in every dtype.
FENCE_BYTES, FILLING = 4096, 0x7A
# Their schemas do not say that they share their operand's memory.
HIDDEN_VIEWS = ("_unsafe_view", "unsafe_chunk", "unsafe_split", "unsafe_split_with_sizes")


def fenced(tensor: torch.Tensor) -> torch.Tensor:
    if not (is_plain(tensor) and tensor.is_cpu) or tensor.is_conj() or tensor.is_neg():
        return tensor
    own = torch.empty(0, dtype=torch.uint8, device="cpu").set_(tensor.untyped_storage())
    memory = torch.cat([own, own.new_full([FENCE_BYTES], FILLING)]).untyped_storage()
    return tensor.new_empty(0).set_(memory, tensor.storage_offset(), tensor.shape, tensor.stride())


@contextmanager
def filling_new_tensors() -> Iterator[None]:
    """With NaN or the largest integer. The public switch would also set Inductor's own."""
    was_on = torch.are_deterministic_algorithms_enabled()
    warns = torch.is_deterministic_algorithms_warn_only_enabled()
    torch._C._set_deterministic_algorithms(True, warn_only=warns or not was_on)
    try:
        yield
    finally:
        torch._C._set_deterministic_algorithms(was_on, warn_only=warns)


def is_about_memory(op: Any) -> bool:
    name = name_of(op)
    by_name = "strided" in name or "empty" in name or name in FACTORS_BY_LAYOUT
    return by_name or torch.Tag.view_copy in op.tags


def only_fills_outs(op: Any, args: Any, kwargs: Any) -> bool:
    """Whether it writes to `out` arguments alone, each in memory of its own."""
    written, operands = written_arguments(op), tensors_in((args, kwargs))
    # A custom op may add to its `out`.
    if not name_of(op) or not all(op._schema.arguments[i].is_out for i, _ in written):
        return False
    outs = tensors_in([kwargs[name] for _, name in written])
    return all(sum(torch._C._is_alias_of(x, y) for y in operands) == 1 for x in outs)


def only_rounds(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Another layout may get another kernel, which is no reason to doubt the first."""
    if not (is_inexact(a) and a.numel()):
        return False
    share = min(torch.finfo(a.dtype).eps ** 0.5, 0.01)
    typical = float(finite(a.abs()).median())
    return torch.allclose(a, b, share, share * typical, equal_nan=True)


def without_strides(op: Any, args: Any, kwargs: Any) -> Any:
    """Its results in their usual layouts, with the values that contiguous operands give."""
    operands = tensors_in((args, kwargs))
    if not all(map(is_plain, operands)) or all(x.is_contiguous() for x in operands):
        return op(*args, **kwargs)
    before = generator_states()
    returned = op(*args, **kwargs)
    own_draws = any(isinstance(x, torch.Generator) for x in (*args, *kwargs.values()))
    if not own_draws and same_states(before, generator_states()):
        # A kernel would make such copies by itself, without a fence.
        args, kwargs = tree_map_only(torch.Tensor, lambda x: fenced(x.contiguous()), (args, kwargs))
        for result, value in zip(tensors_in(returned), tensors_in(op(*args, **kwargs))):
            # Bytes are a vendor's notes for its backward pass, which gets the same strides.
            is_value = is_plain(result) and result.dtype != torch.uint8
            is_value = is_value and torch._debug_has_internal_overlap(result) != 1
            if is_value and result.shape == value.shape and not only_rounds(result, value):
                result.copy_(value)
    return returned


class Fence(TorchDispatchMode):
    supports_higher_order_operators = True

    def __enter__(self) -> Any:
        # A kernel's warning is given only once the program's own call of torch returns.
        self.quiet = warnings.catch_warnings()
        self.quiet.__enter__()
        warnings.filterwarnings("ignore", ".*deterministic")
        return super().__enter__()

    def __exit__(self, *ending: object) -> None:
        super().__exit__(*ending)
        self.quiet.__exit__(None, None, None)

    def __torch_dispatch__(self, op: Any, kinds: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_op = isinstance(op, torch._ops.OpOverload) and not is_tracing()
        with filling_new_tensors(), heeding_lazy_signs():
            kwargs = kwargs or {}
            if not is_op or op.is_view or name_of(op) in HIDDEN_VIEWS:
                return op(*args, **kwargs)
            if not written_arguments(op):
                args, kwargs = tree_map_only(torch.Tensor, fenced, (args, kwargs))
            elif not only_fills_outs(op, args, kwargs):
                return op(*args, **kwargs)
            return op(*args, **kwargs) if is_about_memory(op) else without_strides(op, args, kwargs)

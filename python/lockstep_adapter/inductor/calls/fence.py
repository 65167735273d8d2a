"""Shows an eager op that reads past its operands or leaves a part of its result unwritten, as some
do when given indices that they trust."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from .control_flow import is_tracing
from .shadow import written_arguments
from .tensors import is_plain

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
        if is_op and not (op.is_view or op._opname in HIDDEN_VIEWS or written_arguments(op)):
            args, kwargs = tree_map_only(torch.Tensor, fenced, (args, kwargs))
        with filling_new_tensors():
            return op(*args, **kwargs or {})

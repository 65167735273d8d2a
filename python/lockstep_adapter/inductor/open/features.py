"""What an open graph has reached: ATen's ops, the compiler's switches, and kinds of kernel."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from unittest import mock

from torch._inductor.graph import GraphLowering
from torch.utils._python_dispatch import TorchDispatchMode

from ..calls.tensors import tensors_in
from .arguments import OUR_DTYPES
from .subject import Subject

# In generated code: its helpers, its calls into libraries, and the shapes of its loops.
KERNEL = re.compile(
    r"(?:at::vec::|extern_kernels\.|triton_helpers\.|tl\.)\w+|#pragma omp \w+|triton_[a-z]{3}_"
    r"|\b(?:atomic_add|welford_\w+?|cascade_sum\w*?|transpose_mxn|arg\w+_combine\w*?|\w+_masked_reduce)(?=[<(])"
)


class Ops(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()
        self.names: set[str] = set()

    def __torch_dispatch__(self, op: Any, kinds: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = op(*args, **kwargs or {})
        if (tensors := tensors_in((args, result))) and hasattr(op, "_schema"):
            dtype = OUR_DTYPES.get(tensors[0].dtype, "complex")
            self.names.add(f"op/{op._schema.name}/{dtype}")
        return result


def ops_of(subject: Subject) -> set[str]:
    """As autograd hands them on, so a composite op counts as its parts."""
    turn, ops = subject.turns[0], Ops()
    with suppress(Exception), turn.call.running(mode=ops) as run:
        if turn.tangents:
            run.backward(turn.tangents)
    return ops.names


@contextmanager
def noting_kernels(features: set[str]) -> Iterator[None]:
    note = lambda code: features.update(f"feature/kernel/{x}" for x in KERNEL.findall(code))
    with mock.patch.object(GraphLowering, "save_output_code", note):
        yield

"""Makes a write past the end of a CPU buffer an error, the same each time.

Otherwise it damages the heap, and shows by chance: as some signal, in a later case, or not at all.
The generated code stays as it is. A repro script includes this text.
"""

import threading
from collections.abc import Callable
from typing import Any

import torch
from torch._inductor.output_code import CompiledFxGraph

MARGIN = torch.full([1024], 0x5A, dtype=torch.uint8, device="cpu")
# Buffers are kept until their graph ends, so large ones go without.
MOST_BYTES = 1 << 20


class Overrun(Exception):
    pass


def add_margins(is_on: Callable[[], bool] = lambda: True) -> Callable[[], None]:
    """Returns the check of all buffers that generated code has made since the last one."""
    usual, run_graph = torch._C._dynamo.guards._empty_strided_cpu, CompiledFxGraph.__call__
    running, overruns = threading.local(), []

    def allocate(shape: Any, strides: Any, dtype: torch.dtype) -> torch.Tensor:
        buffer, margins = usual(shape, strides, dtype), getattr(running, "margins", None)
        if margins is None or (size := buffer.untyped_storage().nbytes()) > MOST_BYTES:
            return buffer
        memory = torch.empty(size + len(MARGIN), dtype=torch.uint8, device="cpu")
        margins.append((memory[size:].copy_(MARGIN), f"{dtype}{list(shape)}"))
        return buffer.set_(memory.untyped_storage(), 0, shape, strides)

    def run(graph: CompiledFxGraph, inputs: Any) -> Any:
        """Once it has ended, the program may grow a result into its margin."""
        outer = getattr(running, "margins", None)
        margins: list[tuple[torch.Tensor, str]] = []
        running.margins = margins if is_on() else None
        try:
            return run_graph(graph, inputs)
        finally:
            running.margins = outer
            for margin, what in margins:
                if not margin.equal(MARGIN):
                    reach = int((margin != MARGIN).nonzero().max()) + 1
                    overruns.append(f"up to {reach} bytes past {what}")

    def check() -> None:
        if overruns:
            first = overruns[0]
            overruns.clear()
            raise Overrun(f"a kernel wrote past the end of a buffer\n{first}")

    torch._C._dynamo.guards._empty_strided_cpu = allocate
    CompiledFxGraph.__call__ = run  # type: ignore[method-assign, assignment]
    return check

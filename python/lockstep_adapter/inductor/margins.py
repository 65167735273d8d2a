"""Makes a write past the end of a CPU buffer an error, the same each time.

Otherwise it damages the heap, and shows by chance: as some signal, in a later case, or not at all.
The generated code stays as it is. A repro script includes this text.
"""

from collections.abc import Callable
from typing import Any

import torch

MARGIN = torch.full([1024], 0x5A, dtype=torch.uint8, device="cpu")
# Buffers are kept until the check, so large ones go without.
MOST_BYTES = 1 << 20


class Overrun(Exception):
    pass


def add_margins(is_on: Callable[[], bool] = lambda: True) -> Callable[[], None]:
    """Returns the check of all buffers that generated code has made since the last one."""
    usual = torch._C._dynamo.guards._empty_strided_cpu
    margins: list[tuple[torch.Tensor, str]] = []

    def allocate(shape: Any, strides: Any, dtype: torch.dtype) -> torch.Tensor:
        buffer = usual(shape, strides, dtype)
        if (size := buffer.untyped_storage().nbytes()) > MOST_BYTES or not is_on():
            return buffer
        memory = torch.empty(size + len(MARGIN), dtype=torch.uint8, device="cpu")
        margins.append((memory[size:].copy_(MARGIN), f"{dtype}{list(shape)}"))
        return buffer.set_(memory.untyped_storage(), 0, shape, strides)

    def check() -> None:
        spoilt = [(margin, what) for margin, what in margins if not margin.equal(MARGIN)]
        margins.clear()
        for margin, what in spoilt:
            reach = int((margin != MARGIN).nonzero().max()) + 1
            raise Overrun(
                f"a kernel wrote past the end of a buffer\nup to {reach} bytes past {what}"
            )

    torch._C._dynamo.guards._empty_strided_cpu = allocate
    return check

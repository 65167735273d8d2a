"""Fills the buffers that generated code allocates, so that one that it fails to write shows.

Otherwise the allocator may hand back the very memory in which the eager run has just left the right
values. The filling is finite, so code that ignores it is unchanged. A script may include this text.
"""

from collections.abc import Callable
from typing import Any

import torch


def fill_new_buffers(is_on: Callable[[], bool]) -> None:
    def filling(usual: Any) -> Any:
        def allocate(*arguments: Any) -> Any:
            buffer = usual(*arguments)
            if is_on():
                buffer.untyped_storage().fill_(0x5A)
            return buffer

        return allocate

    for name in ("_empty_strided_cpu", "_empty_strided_cuda"):
        setattr(torch._C._dynamo.guards, name, filling(getattr(torch._C._dynamo.guards, name)))

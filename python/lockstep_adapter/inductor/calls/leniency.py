"""Shows a call that eager accepts only because an operand is empty, so that it checks no dtypes."""

from __future__ import annotations

import re
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

from .shadow import tensors_in

ABOUT_DTYPES = re.compile("dtype|scalar type")


def filled(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().new_zeros([max(size, 1) for size in tensor.shape])


class Strictness(TorchFunctionMode):
    """Raises what eager says of the dtypes when no size is 0."""

    def __torch_function__(
        self, function: Any, kinds: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        operands, kwargs = tensors_in((args, kwargs)), kwargs or {}
        if len({x.dtype for x in operands}) > 1 and not all(x.numel() for x in operands):
            full_args, full_kwargs = tree_map_only(torch.Tensor, filled, (args, kwargs))
            try:
                function(*full_args, **full_kwargs)
            except (RuntimeError, ValueError, IndexError) as error:
                if ABOUT_DTYPES.search(str(error)):
                    raise
        return function(*args, **kwargs)

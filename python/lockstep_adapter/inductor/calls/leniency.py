"""Shows a call that eager accepts only because an operand is empty, so that it checks nothing."""

from __future__ import annotations

import re
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

from .tensors import tensors_in

# Checks that no size has a part in.
CHECKS = [re.compile(x) for x in ("dtype|scalar type", "Dimension out of range")]


def filled(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().new_zeros([max(size, 1) for size in tensor.shape])


class Strictness(TorchFunctionMode):
    """Raises if eager makes the compiler's complaint too, once no size is 0."""

    def __init__(self, complaint: BaseException) -> None:
        super().__init__()
        self.checks = [check for check in CHECKS if check.search(str(complaint))]

    def __torch_function__(
        self, function: Any, kinds: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        operands = tensors_in((args, kwargs))
        # Beside tensors of another rank, an empty vector stands for none at all, as in `cat`.
        is_one_rank = len({x.dim() for x in operands}) == 1
        if self.checks and any(not x.numel() and (x.dim() > 1 or is_one_rank) for x in operands):
            full_args, full_kwargs = tree_map_only(torch.Tensor, filled, (args, kwargs))
            try:
                function(*full_args, **full_kwargs)
            except (RuntimeError, ValueError, IndexError) as error:
                if any(check.search(str(error)) for check in self.checks):
                    raise
        return function(*args, **kwargs)

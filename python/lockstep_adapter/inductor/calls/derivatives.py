"""What a second formula for a derivative leaves open.

torch has two for most backward ops, a kernel and a decomposition. The decomposition is asked only
how far it rounds and what it makes of extreme values, so a wrong or unstable one still shows.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import torch
from torch._decomp import decomposition_table

from .formulas import HUGE_IN_F32
from .noise import equal, finite
from .tensors import name_of
from .undefined import Again

# Of a term as large as the incoming gradient times the largest operand.
MOST_ROUNDING = 16 * 2.0**-24
# Of many elements, some round well by chance, but not at these multiples too.
NEARBY = (0.99, 0.97)


def second_formula(op: Any) -> Any:
    return decomposition_table.get(op) if "backward" in name_of(op) else None


def largest(*tensors: torch.Tensor) -> float:
    return max((float(finite(x).abs().max()) for x in tensors if x.numel()), default=0)


class Derivative:
    def __init__(
        self, result: torch.Tensor, operands: list[torch.Tensor], by_second_formula: Again
    ) -> None:
        self.result, self.again = result, by_second_formula
        self.incoming, *self.saved = operands

    @functools.cached_property
    def narrow(self) -> torch.Tensor:
        """Half precision is computed in f32."""
        return self.again(torch.Tensor.float)

    @functools.cached_property
    def wide(self) -> torch.Tensor:
        return self.again(lambda x: x.float().double())

    def rounding(self) -> torch.Tensor:
        """Float64 has nothing wider, so it takes the error of f32 in its own last places."""
        scale = 2.0**-29 if self.result.dtype == torch.float64 else 1
        most = MOST_ROUNDING * (
            largest(self.incoming) * max(1, largest(*self.saved)) + finite(self.wide).abs()
        )
        error = finite((self.narrow - self.wide).abs())
        for factor in NEARBY:
            near = lambda x, factor=factor: x.float() * factor
            gap = self.again(near) - self.again(lambda x, near=near: near(x).double())
            error = error.maximum(finite(gap.abs()))
        return error.minimum(most) * scale

    def open_elements(self) -> torch.Tensor:
        """Where one selects and the other multiplies by 0, at a pole, or where one overflows."""
        is_f64 = self.result.dtype == torch.float64
        other = self.again(torch.Tensor.double) if is_f64 else self.narrow.to(self.result.dtype)
        differs = ~equal(other, self.result) & ~(other.isfinite() & self.result.isfinite())
        # What was saved may hold -inf as a mask, and must then give a gradient.
        if not (self.incoming.isfinite().all() and all((x < math.inf).all() for x in self.saved)):
            return differs
        may_overflow = not is_f64 and largest(self.incoming, *self.saved) > HUGE_IN_F32
        return differs & (~self.result.isfinite() | self.wide.isfinite() & may_overflow)

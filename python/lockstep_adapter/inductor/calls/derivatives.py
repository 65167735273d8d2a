"""What a second formula for a derivative leaves open.

torch has two for most backward ops, a kernel and a decomposition. The decomposition is asked only
how far it rounds and where it leaves the finite numbers, so a wrong one still shows.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import torch
from torch._decomp import decomposition_table

from .noise import equal, finite
from .undefined import Again


def second_formula(op: Any) -> Any:
    return decomposition_table.get(op) if "backward" in op._opname else None


class Derivative:
    def __init__(self, result: torch.Tensor, by_second_formula: Again) -> None:
        self.result, self.again = result, by_second_formula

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
        return finite((self.narrow - self.wide).abs()) * scale

    def open_among(self, operands: list[torch.Tensor]) -> torch.Tensor:
        """Where one selects and the other multiplies by 0, at a pole, or where one overflows."""
        is_f64 = self.result.dtype == torch.float64
        other = self.again(torch.Tensor.double) if is_f64 else self.narrow.to(self.result.dtype)
        differs = ~equal(other, self.result) & ~(other.isfinite() & self.result.isfinite())
        # What was saved may hold -inf as a mask, and must then give a gradient.
        incoming, *saved = (x for x in operands if x.is_floating_point())
        if not (incoming.isfinite().all() and all((x < math.inf).all() for x in saved)):
            return differs
        return differs & (~self.result.isfinite() | self.wide.isfinite() & (not is_f64))

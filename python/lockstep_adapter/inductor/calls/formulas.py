"""Where another formula for an op, or another order of its terms, gives NaN or an infinity.

Anywhere else, IEEE 754 or C says which it is.
"""

from __future__ import annotations

import math
import re

import torch

from .noise import real
from .undefined import CENTRING, Again

COMPOUND = re.compile(
    "norm($|_)|dist$|dist_|^(var|std)|loss|entropy|linalg|solve|inverse|cholesky|geqrf|ormqr"
    "|attention|rnn|grid_sampler|lerp|addr|gamma|zeta|polynomial"
)
ADDING = re.compile("sum|mean|mm_?$|mv_?$|dot|conv|avg_pool|trace|(index|scatter)_add")
HUGE_IN_F64 = 1e77


def only_moves(again: Again) -> bool:
    """Whether its result holds no number but those of its operands."""
    generator = torch.Generator().manual_seed(0)

    def new_numbers() -> torch.Tensor:
        given = [torch.zeros(0, dtype=torch.float64, device="cpu")]

        def made_up(x: torch.Tensor) -> torch.Tensor:
            # Many would leave a narrow dtype no new ones.
            few = torch.rand(2, generator=generator, dtype=x.dtype, device="cpu") / 2 + 0.25
            given.append(real(few).double())
            picks = torch.randint(2, x.shape, generator=generator, device="cpu")
            return few[picks].to(x.device, copy=True)

        result = real(again(made_up)).to("cpu", torch.float64).nan_to_num()
        return result[~torch.isin(result.abs(), torch.cat(given))].unique()

    # What both runs have, such as a padding, comes from the op's other arguments.
    return torch.equal(new_numbers(), new_numbers())


def has_many_formulas(name: str, numbers: list[complex], is_complex: bool, again: Again) -> bool:
    """`numbers` are its scalar arguments."""
    if ("norm" in name or "dist" in name) and torch.inf in map(abs, numbers) and not is_complex:
        return False
    if COMPOUND.search(name.strip("_")):
        return True
    return (is_complex or "backward" in name) and not only_moves(again)


def largest_term(dtype: torch.dtype) -> float:
    """Half precision is added up in f32."""
    return max(torch.finfo(dtype).max, torch.finfo(torch.float32).max)


def overflows_both_ways(baseline: torch.Tensor, most: float, again: Again) -> torch.Tensor:
    """Of a sum of products. The first term to overflow then decides the sign of an fma chain."""
    signs, terms = again(lambda x: x.double().sign()), again(lambda x: x.double().sign().abs())
    lesser_part = (again(lambda x: x.double().abs()) - baseline.abs()) / 2
    return (signs.abs() < terms * (1 - 1e-9)) & ~(lesser_part <= most)


class Specials:
    """An op, and what is among its tensors of floats and its scalar arguments."""

    def __init__(
        self, name: str, is_pointwise: bool, floats: list[torch.Tensor], numbers: list[complex]
    ) -> None:
        self.name, self.numbers = name, numbers
        self.may_add = not is_pointwise and "prod" not in name
        self.is_complex = any(x.is_complex() for x in floats)
        tensors = [*floats, torch.tensor(numbers, dtype=torch.complex128)]
        parts = [real(x).double() for x in tensors if x.numel()]
        self.has_nan = any(x.isnan().any() for x in parts)
        self.is_finite = all(x.isfinite().all() for x in parts)
        self.has_negative = any((x < 0).any() for x in parts)
        self.largest = max((float(x.nan_to_num(0, 0, 0).abs().max()) for x in parts), default=0)
        self.terms = max(map(len, parts), default=1)

    def open_in(
        self, result: torch.Tensor, baseline: torch.Tensor, again: Again, instead: float
    ) -> torch.Tensor:
        """The elements of eager's `result` that could be `instead`."""
        most, chosen = largest_term(result.dtype), ~result.isfinite()
        # A distance from the mean is at most twice as large.
        to_square = math.sqrt(most / self.terms) / 2
        if CENTRING.search(self.name) and self.largest > to_square:
            huge = lambda x: x.isfinite() & (x.abs() > to_square)
            chosen |= again(lambda x: x.masked_fill(huge(x), math.nan)).isnan()
        if not chosen.any():
            return chosen
        if self.has_nan:
            # A NaN that comes in must come out.
            chosen &= ~again(lambda x: x.masked_fill(x.isinf() & ~x.isnan(), 1)).isnan()
        is_complex = self.is_complex or result.is_complex()
        is_compound = has_many_formulas(self.name, self.numbers, is_complex, again)
        may_cancel = self.may_add and self.has_negative and self.is_finite
        if not is_compound:
            # Float64 has no wider dtype in which to tell an overflow from a pole.
            chosen &= (baseline.isfinite() | (self.largest > HUGE_IN_F64)) & may_cancel
        if math.isnan(instead):
            return chosen
        swapped = result.isnan() & is_compound
        if (
            may_cancel
            and not is_complex
            and ADDING.search(self.name)
            and not CENTRING.search(self.name)
        ):
            swapped |= overflows_both_ways(baseline, most, again)
        return chosen & swapped

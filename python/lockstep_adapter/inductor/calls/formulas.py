"""Where another formula for an op, or another order of its terms, gives NaN or an infinity.

Anywhere else, IEEE 754 or C says which it is.
"""

from __future__ import annotations

import math
import re

import torch

from .noise import finite, real
from .undefined import CENTRING, Again

COMPOUND = re.compile(
    "norm($|_)|dist$|dist_|^(var|std)|loss|entropy|linalg|solve|inverse|cholesky|geqrf|ormqr"
    "|attention|rnn|grid_sampler|lerp|addr|gamma|zeta|polynomial"
)
ADDING = re.compile("sum|mean|mm_?$|mv_?$|dot|conv|avg_pool|trace|(index|scatter)_add")
PLAIN_SUMS = ("sum", "nansum", "mean", "cumsum", "trace")
OF_PRODUCTS = re.compile("mm_?$|mv_?$|dot|conv")
# They may round each partial sum to their dtype.
ADDS_IN_PLACE = re.compile("(index|scatter)_(add|reduce)")
# So does a transposed convolution on a CPU, which goes by this name here.
FOLDING = "folding_convolution"
MAY_OVERFLOW_IN_HALF = re.compile(f"{ADDS_IN_PLACE.pattern}|{FOLDING}")
NORM = re.compile("(layer|batch|group)_norm(?!.*backward)")
# They add up max(0, x), and whether that passes a NaN on is not said.
HINGED = re.compile("^multi(label)?_margin_loss(_forward)?$")
# Of a contiguous matrix they factor the transpose, and their backward pass counts on that.
FACTORS_BY_LAYOUT = ("_linalg_det", "_linalg_slogdet", "_linalg_solve_ex")
HUGE_IN_F32, HUGE_IN_F64 = 1e15, 1e77
# No product of two numbers overflows after this.
SCALE_OF_F64 = 2.0**-520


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
    if not torch.equal(new_numbers(), new_numbers()):
        return False
    # A factor of 1 or 0 makes no new number either, but it can make NaN of an infinity.
    has_nan = lambda value: real(again(lambda x: torch.full_like(x, value))).isnan()
    return torch.equal(has_nan(math.inf), has_nan(1))


def is_maximum_norm(name: str, numbers: list[complex]) -> bool:
    return ("norm" in name or "dist" in name) and torch.inf in map(abs, numbers)


def has_many_formulas(name: str, numbers: list[complex], is_complex: bool, again: Again) -> bool:
    """`numbers` are its scalar arguments."""
    if is_maximum_norm(name, numbers) and not is_complex:
        return False
    if COMPOUND.search(name.strip("_")):
        return True
    return (is_complex or "backward" in name) and not only_moves(again)


def overflows(
    name: str, dtype: torch.dtype, divisor: int, again: Again
) -> tuple[torch.Tensor, torch.Tensor]:
    """Whether a sum's positive terms may overflow, and whether its negative ones may."""
    # Half precision is added up in f32.
    is_half = dtype.itemsize < 4 and not MAY_OVERFLOW_IN_HALF.search(name)
    scale = SCALE_OF_F64 if dtype == torch.float64 else 1
    most = torch.finfo(torch.float32 if is_half else dtype).max * scale / divisor
    most *= scale if OF_PRODUCTS.search(name) else 1
    total = again(lambda x: x.double() * scale)
    size = again(lambda x: x.double().abs() * scale, unsigned=True)
    least = (size * 1e-12).clamp(min=most)
    return (size + total) / 2 > least, (size - total) / 2 > least


def meets_zero_and_infinity(dtype: torch.dtype, again: Again) -> torch.Tensor:
    """Whether a product's large factors may overflow, and its small ones give 0."""
    limits = torch.finfo(torch.promote_types(dtype, torch.float32))
    large = again(lambda x: x.double().abs().clamp(min=1))
    small = again(lambda x: x.double().abs().clamp(max=1))
    return (large > limits.max) & (small < limits.tiny * limits.eps)


def squares_may_overflow(
    data: torch.Tensor, result: torch.Tensor, again: Again
) -> torch.Tensor | None:
    """Where a norm centres `data` among elements of which one is that large."""
    if not (finite(data).abs() > HUGE_IN_F32).any():
        return None

    def spoiling(chosen: torch.Tensor) -> torch.Tensor:
        marked = torch.ones_like(data).masked_fill(chosen, math.nan)
        return again(lambda x: marked if x is data else torch.ones_like(x)).isnan()

    first = torch.arange(data.numel(), device=data.device).view(data.shape) == 0
    # A statistic stands for its whole group.
    group = int(spoiling(first).sum()) * (data.numel() // max(result.numel(), 1))
    most = max(torch.finfo(data.dtype).max, torch.finfo(torch.float32).max)
    # A distance from the mean is at most twice as large.
    huge = data.double().abs() > math.sqrt(most / max(group, 1)) / 2
    return spoiling(huge & data.isfinite() & (group > 1)) & ~passes_nan_on(again)


def overflows_without_baseline(name: str, operands: list[torch.Tensor], like: torch.Tensor) -> bool:
    """Float64 has nothing wider to show whether another formula would have avoided a NaN."""
    if like.dtype != torch.float64 or not COMPOUND.search(name.strip("_")):
        return False
    floats = [x for x in operands if x.is_floating_point()]
    is_huge = any((x.double().abs() > HUGE_IN_F64).any() for x in floats)
    # What its forward pass has saved may have overflowed already.
    return is_huge and ("backward" in name or all(x.isfinite().all() for x in floats))


def passes_nan_on(again: Again) -> torch.Tensor:
    """Where a NaN comes out because one has come in."""
    passed = again(lambda x: x.masked_fill(x.isinf() & ~x.isnan(), 1)).isnan()
    # Among tame numbers, the op makes no NaN of its own.
    return passed & again(lambda x: torch.where(x.isnan(), x, 3)).isnan()


def has_nan_margin(scores: torch.Tensor) -> torch.Tensor:
    """For each row, whether one score less another is NaN."""
    twice = lambda infinity: (scores == infinity).sum(-1) > 1
    return scores.isnan().any(-1) | twice(math.inf) | twice(-math.inf)


class Specials:
    """An op, and what is among its tensors of floats and its scalar arguments."""

    def __init__(
        self, name: str, is_pointwise: bool, floats: list[torch.Tensor], numbers: list[complex]
    ) -> None:
        self.name, self.floats, self.numbers = name, floats, numbers
        self.may_add = not is_pointwise and "prod" not in name
        tensors = [*floats, torch.tensor(numbers, dtype=torch.complex128)]
        parts = [real(x).double() for x in tensors if x.numel()]
        self.has_nan = any(x.isnan().any() for x in parts)
        self.is_finite = all(x.isfinite().all() for x in parts)
        self.has_negative = any((x < 0).any() for x in parts)
        self.largest = max((float(x.nan_to_num(0, 0, 0).abs().max()) for x in parts), default=0)
        is_half = any(x.dtype == torch.float16 for x in floats) and MAY_OVERFLOW_IN_HALF.search(
            name
        )
        self.may_overflow = bool(floats) and (self.largest > HUGE_IN_F32 or bool(is_half))

    def open_in(
        self, result: torch.Tensor, baseline: torch.Tensor, again: Again, instead: float
    ) -> torch.Tensor:
        """The elements of eager's `result` that could be `instead`."""
        is_complex = any(x.is_complex() for x in (result, *self.floats))
        is_sum = ADDING.search(self.name) and not CENTRING.search(self.name) and not is_complex
        chosen = ~result.isfinite()
        # In C, a complex number with an infinite part is an infinity, whatever its other part is.
        if self.has_nan and chosen.any() and not result.is_complex():
            chosen &= ~passes_nan_on(again)
        if chosen.any() and not has_many_formulas(self.name, self.numbers, is_complex, again):
            # Some other op that adds may also overflow in both directions.
            cancels = self.may_add and not is_sum and self.has_negative and self.is_finite
            # Float64 has no wider dtype in which to tell an overflow from a pole.
            chosen &= baseline.isfinite() | (self.largest > HUGE_IN_F64)
            chosen &= cancels and math.isnan(instead)
        if HINGED.search(self.name) and math.isnan(instead) and result.dim() < self.floats[0].dim():
            rows = has_nan_margin(self.floats[0])
            chosen |= rows if result.dim() else rows.any()
        if self.name.strip("_") in ("prod", "cumprod") and math.isnan(instead) and not is_complex:
            chosen |= meets_zero_and_infinity(result.dtype, again)
        if math.isinf(instead):
            # No formula gives an infinity the other sign.
            chosen &= result.isnan()
        if is_sum and self.may_overflow:
            # But in an fma chain, the first term to overflow decides the sign.
            terms = self.floats[0].numel() // max(result.numel(), 1) if self.name == "mean" else 1
            rises, falls = overflows(self.name, result.dtype, max(terms, 1), again)
            chosen |= rises & falls if math.isnan(instead) else rises if instead > 0 else falls
        return chosen

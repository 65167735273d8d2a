"""The errors that rounding could give one op, for a noisy shadow."""

from __future__ import annotations

import math
import re
from typing import Any, Protocol

import torch
from torch._prims_common import is_expandable_to
from torch.utils._pytree import tree_leaves

from .formulas import ADDS_IN_PLACE, NORM
from .noise import finite
from .tensors import is_inexact, named_arguments
from .undefined import Again
from .wide import WideMemory

F32_ROUNDING, TF32_ROUNDING, COARSE = 2.0**-24, 2.0**-11, 1e-4
# A long sum may be added up in one chain, whose error grows with the root of its length.
ERROR_PER_ROOT_OF_LENGTH = 1 / 6
# If its terms are alike, so are their roundings, and it grows with the length itself.
ERROR_PER_LENGTH, LONGEST_CHAIN = 1 / 16, 1 << 15
# ATen's vector code approximates it with an absolute error, also near 0.
ERROR_OF_ERF, LARGEST_FOR_ERF = 1.5e-7, 8
# A polynomial's recurrence rounds several terms at each degree.
ERROR_OF_RECURRENCE = 8
# A small cubic weight is what is left of terms about so large.
ERROR_OF_CUBIC = 8
# A row of larger ones is masked, and must still add up to 1.
LARGEST_SCORE = 64
LEAST_DIVISOR_OF_ENTROPY = 1e-12
BILINEAR, BICUBIC, BORDER = 0, 2, 1  # As a grid sampler's modes.
SUMS_OF_TWO = ("add", "sub", "rsub")
SUBTRACTS = re.compile("(add|sub)_?$|loss$|dist$")
COPIES = ("_to_copy", "copy_", "convert_element_type")
PRODUCTS = ("mm", "bmm", "addmm", "baddbmm", "addbmm", "_addmm_activation")
OF_A_SUM_PAST_ONE = ("_log_softmax", "logsumexp")
BY_ROTATIONS = ("_linalg_svd", "_linalg_eigh", "linalg_eig")
GRID_SAMPLERS = [f"grid_sampler_{n}d{end}" for n in (2, 3) for end in ("", "_backward")]


def rounding_of(dtype: torch.dtype) -> float:
    # Noise of half a unit would itself be rounded away in float64.
    return max(torch.finfo(dtype).eps / 2, 2.0**-51)


def is_coarse(tensor: torch.Tensor) -> bool:
    return rounding_of(tensor.dtype) > COARSE


def rounding_within(tensor: torch.Tensor) -> float:
    """Half precision is computed in f32."""
    return min(F32_ROUNDING, rounding_of(tensor.dtype))


def uses_tf32(name: str, device: torch.device) -> bool:
    backends: Any = torch.backends
    if device.type != "cuda":
        return False
    if "convolution" in name or "rnn" in name:
        return bool(backends.cudnn.conv.fp32_precision == "tf32")
    is_product = name in PRODUCTS or "attention" in name
    return is_product and backends.cuda.matmul.fp32_precision == "tf32"


def has_f32_constant(name: str, device: torch.device) -> bool:
    """These kernels multiply by a sixth that is rounded to f32, whatever their dtype is."""
    is_forward = name.rstrip("_") in ("hardsigmoid", "hardswish")
    return name == "hardsigmoid_backward" or (is_forward and device.type != "cpu")


class Step(Protocol):
    op: Any
    name: str
    arguments: tuple[Any, Any]
    operands: list[torch.Tensor]
    written: list[torch.Tensor]

    def is_pointwise(self) -> bool: ...

    def again(self, place: int, formula: Any = None) -> Again: ...


def round_for_each_reader(
    step: Step, shadow: WideMemory, wide: dict[int, torch.Tensor], results: list[torch.Tensor]
) -> None:
    """A fused reader takes a half-precision value before it is rounded, and another one after.
    A reader whose result has the same dtype rounds by as much anyway, unless two terms cancel."""
    halves = {id(x): x for x in step.operands if x.dtype in (torch.float16, torch.bfloat16)}
    for key, x in halves.items():
        converts = any(is_inexact(y) and y.dtype != x.dtype for y in results[:1])
        terms = [y for y in halves.values() if y is not x and is_expandable_to(y.shape, x.shape)]
        shows = converts or bool(terms and SUBTRACTS.search(step.name))
        shows &= all(x is not y for y in step.written)
        if shows and x.untyped_storage() in shadow.read and shadow.memory_of(x) is not None:
            size, error = finite(wide[key].abs()), rounding_of(x.dtype)
            most = (size.clamp(min=torch.finfo(x.dtype).tiny) * error).minimum(size)
            moved = (size + shadow.errors(x, 1) * most).clamp(min=0).copysign(wide[key])
            is_rounded = (shadow.wide(x) != x) & wide[key].isfinite()
            is_rounded &= converts or x.abs() == terms[0].abs()
            wide[key] = torch.where(is_rounded, moved, wide[key])
    shadow.read.update(x.untyped_storage() for x in halves.values())


def leave_terms_unrounded(step: Step, shadow: WideMemory, results: list[torch.Tensor]) -> None:
    """A fused multiply-add takes a product before it is rounded, so `x * a - x * a` need not be 0."""
    given = named_arguments(step.op, *step.arguments)
    terms = ("other", "self") if step.name == "rsub" else ("self", "other")
    for result in filter(is_inexact, results):
        for name, factor in zip(terms, (1, abs(given.get("alpha", 1)))):
            x = given[name]
            is_term = (
                is_inexact(x) and x.dtype == result.dtype and all(x is not y for y in step.written)
            )
            if is_term and torch._debug_has_internal_overlap(result) != 1:
                size = finite((wide := shadow.wide(x)).abs() * factor) * (wide != x)
                view, errors = shadow.writable(result), shadow.errors(result, rounding_within(x))
                view.copy_(torch.where(size > 0, view + errors * size, view))


class Roundings:
    def __init__(self, step: Step, shadow: WideMemory, results: list[torch.Tensor]) -> None:
        self.step, self.shadow, self.name = step, shadow, step.name
        self.args = step.arguments[0]
        self.floats = [x for x in results if is_inexact(x)]
        self.operands = step.operands
        # This loss hands its backward pass a mask of floats, which that checks.
        if self.name == "multilabel_margin_loss_forward":
            self.floats = self.floats[:1]
        elif self.name == "multilabel_margin_loss_backward":
            self.operands = step.operands[:3]
        # A degree is only truncated.
        elif "polynomial" in self.name:
            self.operands = [x for x in step.operands if x is not self.args[1]]
        # The relative errors of its operands, and of its results beside their own rounding.
        self.inner, self.extra = self.sizes(results)
        # Before the op has written to its operand's shadow.
        self.erf = self.factor_of_erf() if shadow.noise else None
        # A function of integers first makes floats of them.
        self.promotes = bool(
            self.floats and step.is_pointwise() and not any(map(is_inexact, step.operands))
        )

    def is_coarse(self) -> bool:
        return self.inner > COARSE or any(map(is_coarse, self.floats))

    def length_of_axis(self, operand: torch.Tensor) -> int:
        """A softmax or a scan goes along its axis, though its result is no smaller for that."""
        axes = [x for x in self.args if type(x) is int]
        is_along = "softmax" in self.name or "cum" in self.name
        return int(operand.shape[axes[0]]) if is_along and axes else 1

    def sizes(self, results: list[torch.Tensor]) -> tuple[float, float]:
        floats = [x for x in self.step.operands if is_inexact(x)]
        if not floats:
            return 0, 0
        largest = max(floats, key=torch.Tensor.numel)
        inner = rounding_within(largest)
        is_op = isinstance(self.step.op, torch._ops.OpOverload)
        if largest.dim() and not self.step.is_pointwise() and self.name not in COPIES:
            fewest = min(max(x.numel(), 1) for x in results)
            terms = max(largest.numel() // fewest, self.length_of_axis(largest))
            if "multilabel" in self.name and largest.numel():
                # It has a term for each class and each label of a row.
                labels = next(x for x in self.operands if not is_inexact(x))
                terms *= max(1, int((labels >= 0).cumprod(-1).sum(-1).max()))
            length, chain = max(terms, largest.shape[-1]), min(terms, LONGEST_CHAIN)
            is_chain = self.shadow.unlucky and largest.is_cpu and self.name not in PRODUCTS
            inner *= max(
                1, math.sqrt(length) * ERROR_PER_ROOT_OF_LENGTH, is_chain * chain * ERROR_PER_LENGTH
            )
        if "polynomial" in self.name:
            inner *= ERROR_OF_RECURRENCE
        extra = max(inner, F32_ROUNDING * has_f32_constant(self.name, largest.device))
        if "attention" in self.name or not is_op or ADDS_IN_PLACE.search(self.name):
            inner = max(inner, rounding_of(largest.dtype))
        if largest.dtype == torch.float32 and uses_tf32(self.name, largest.device):
            inner = max(inner, TF32_ROUNDING)
        return inner, extra

    def shake_operands(self, wide: dict[int, torch.Tensor]) -> None:
        shadow, step, inner = self.shadow, self.step, self.inner
        for x in self.operands:
            if self.promotes and x.dtype != torch.bool:
                wide[id(x)], inner = wide[id(x)].double(), F32_ROUNDING
            # Near a root, a recurrence's errors are like one in its variable, also in a whole one.
            elif "polynomial" in self.name and x is self.args[0]:
                wide[id(x)] = wide[id(x)].double()
            if not shadow.noise or not is_inexact(wide[id(x)]):
                continue
            if all(x is not y for y in step.written):
                wide[id(x)] = shadow.shaken(shadow.wide(x) if is_inexact(x) else wide[id(x)], inner)
        # Last, since the others may be views of the same memory.
        for x in step.written if shadow.noise else []:
            if is_inexact(x) and torch._debug_has_internal_overlap(x) != 1:
                wide[id(x)].copy_(shadow.shaken(wide[id(x)], inner))
        if shadow.noise and self.name in GRID_SAMPLERS:
            # A place is counted from the edge, at -1, so one near 0 is no more accurate for that.
            grid = step.operands[2 if "backward" in self.name else 1]
            wide[id(grid)] = wide[id(grid)] + shadow.errors(grid, rounding_within(grid))
        if shadow.noise and self.name in BY_ROTATIONS and (matrix := self.args[0]).numel():
            # A rotation mixes large elements into small ones, which keep their error.
            largest = finite(wide[id(matrix)].abs()).amax((-2, -1), keepdim=True) * (matrix != 0)
            wide[id(matrix)] = wide[id(matrix)] + shadow.errors(matrix, inner) * largest
        if shadow.noise and self.name in ("binary_cross_entropy", "bernoulli") and not step.written:
            # No rounding takes a probability past 1, which it would refuse.
            wide |= {id(x): wide[id(x)].clamp(0, 1) for x in self.args[:2] if is_inexact(x)}
        if shadow.noise and "laguerre" in self.name and self.floats and not step.written:
            self.round_by_degree(wide, *self.args[:2])
        if shadow.noise and "lerp" in self.name:
            self.round_differences(wide, *map(tree_leaves, self.args[:2]))

    def round_by_degree(self, wide: dict[int, torch.Tensor], x: Any, degree: Any) -> None:
        """Laguerre's recurrence takes x from twice the degree, which leaves few of its digits."""
        if isinstance(x, torch.Tensor) and x is not degree:
            degree = wide[id(degree)] if isinstance(degree, torch.Tensor) else degree
            value = wide[id(x)].double()
            size = finite(degree * (value != 0).double()).clamp(min=0)
            errors = self.shadow.errors(size, rounding_within(self.floats[0]))
            wide[id(x)] = value + errors * size

    def round_differences(
        self, wide: dict[int, torch.Tensor], starts: list[torch.Tensor], ends: list[torch.Tensor]
    ) -> None:
        """The documented formula takes the start from the end, also for a weight of 1."""
        for start, end in zip(starts, ends):
            if all(end is not x for x in self.step.written):
                size = finite(wide[id(start)].abs()) * self.inner
                # Over lists, each of its steps is an op with a result in the operands' dtype.
                if "foreach" in self.name and is_coarse(end):
                    size = finite((wide[id(end)] - wide[id(start)]).abs()) * rounding_of(end.dtype)
                wide[id(end)] = wide[id(end)] + self.shadow.errors(size, 1) * size

    def shake_results(self) -> None:
        shadow, floats = self.shadow, self.floats
        for result in floats:
            if torch._debug_has_internal_overlap(result) != 1:
                view, error = shadow.writable(result), max(rounding_of(result.dtype), self.extra)
                # Under mixed dtypes, the statistics too may be stored in that of the data.
                if self.name == "native_layer_norm" and result.is_cpu:
                    error = max(error, rounding_of(floats[0].dtype))
                if shadow.as_eager:
                    view.copy_(shadow.shaken(view, rounding_within(result)).to(result.dtype))
                    continue
                view.copy_(shadow.shaken(view, error))
                if view.is_complex():
                    # A product's error goes by its modulus, however small one of its parts is.
                    view.add_(shadow.errors(view, error) * finite(view) * 1j)
                # A CPU's instruction that rounds to bf16 makes zero of a subnormal.
                lost = 1 if result.dtype == torch.bfloat16 and result.is_cpu else error
                self.round_subnormals(view, torch.finfo(result.dtype).tiny, lost)
                if result.dtype != torch.float64 and self.erf is not None:
                    view.add_(shadow.errors(view, ERROR_OF_ERF) * self.erf)
        is_cubic_grid = self.name == "grid_sampler_2d" and self.args[2] == BICUBIC
        if (is_cubic_grid or self.name == "upsample_bicubic2d") and floats and self.args[0].numel():
            self.round_cubic_weights(self.args[0], floats[0])
        if ADDS_IN_PLACE.search(self.name) and floats and not floats[0].is_complex():
            self.round_partial_sums(floats[0])
        if self.name in ("_softmax", "_safe_softmax") and self.args[0].numel():
            self.round_normaliser(self.args[0], floats[0])
        if self.name in OF_A_SUM_PAST_ONE and floats and self.args[0].numel():
            self.round_logarithm(floats[0])
        if self.name == "binary_cross_entropy_backward":
            # Eager's kernel keeps its least divisor as an f32.
            is_least = self.args[1] * (1 - self.args[1]) < LEAST_DIVISOR_OF_ENTROPY
            view = shadow.writable(floats[0])
            view.mul_(1 + shadow.errors(view, F32_ROUNDING) * is_least)
        if NORM.search(self.name) and len(floats) > 2 and floats[1].numel():
            self.round_mean(*floats[:3])

    def factor_of_erf(self) -> torch.Tensor | float | None:
        name = self.name.strip("_")
        if name in ("gelu", "gelu_backward"):
            # Far out, the approximation is exact.
            first, x = (self.shadow.wide(self.args[i]) for i in (0, -1))
            return finite(first) * (x.abs() < LARGEST_FOR_ERF) / 2
        return 1 if name in ("erf", "foreach_erf") else None

    def round_subnormals(self, view: torch.Tensor, least_normal: float, error: float) -> None:
        """Their error does not shrink with them, up to their own size. It changes no sign."""
        size = view.abs()
        if (small := (size < least_normal) & (size > 0)).any():
            moved = size + self.shadow.errors(size, 1) * size.clamp(max=error * least_normal)
            view.copy_(torch.where(small, moved.clamp(min=0) * view.sgn(), view))

    def round_partial_sums(self, result: torch.Tensor) -> None:
        """Each element has a chain of its own, as long as the indices make it."""
        if not self.shadow.unlucky or torch._debug_has_internal_overlap(result) == 1:
            return
        again, view = self.step.again(0), self.shadow.writable(result)
        added = again(lambda x: torch.ones_like(x, dtype=torch.float64), unsigned=True) - 1
        squares = again(lambda x: finite(x.double()).square(), unsigned=True)
        size = finite(torch.maximum(view.abs(), squares.sqrt()) * added.clamp(min=0).sqrt())
        error = ERROR_PER_ROOT_OF_LENGTH * rounding_of(result.dtype)
        view.add_(self.shadow.errors(view, error) * size)

    def round_cubic_weights(self, image: torch.Tensor, result: torch.Tensor) -> None:
        """Each multiplies a pixel that is at most two away from the nearest ones."""
        shadow, args = self.shadow, self.args
        nearby = torch.nn.functional.max_pool2d(finite(shadow.wide(image)).abs(), 5, 1, 2)
        if self.name in GRID_SAMPLERS:
            grid = finite(shadow.wide(args[1]))
            nearby = torch.grid_sampler_2d(nearby, grid, BILINEAR, args[3] or BORDER, args[4])
        else:
            nearby = torch.ops.aten.upsample_bilinear2d(nearby, *args[1:])
        view = shadow.writable(result)
        errors = shadow.errors(view, ERROR_OF_CUBIC * rounding_within(image))
        view.add_(errors * nearby * (view != 0))

    def round_normaliser(self, scores: torch.Tensor, result: torch.Tensor) -> None:
        """Fused attention keeps it as a logarithm, which rounds as the largest score does."""
        largest = finite(self.shadow.wide(scores).amax(self.args[1], keepdim=True)).abs()
        error = self.shadow.errors(largest, rounding_within(result))
        self.shadow.writable(result).mul_(1 + error * largest.clamp(max=LARGEST_SCORE))

    def round_logarithm(self, result: torch.Tensor) -> None:
        """The largest term of its sum is 1, so a result near 0 is no more accurate for that."""
        view = self.shadow.writable(result)
        view.add_(self.shadow.errors(view, rounding_within(result)) * (view != 0))

    def round_mean(self, result: torch.Tensor, mean: torch.Tensor, rstd: torch.Tensor) -> None:
        """That moves a whole group of a norm's result, which no error in its operands does."""
        shadow = self.shadow
        shift = shadow.wide(mean) * shadow.wide(rstd)
        error = shift * shadow.errors(shift, rounding_within(result))
        if "group" in self.name:
            error = error.repeat_interleave(result.shape[1] // error.shape[1], 1)
        weight = self.args[2 if "layer" in self.name else 1]
        for_channels = lambda x: (
            x if "layer" in self.name else x[(..., *[None] * (result.dim() - 2))]
        )
        scale = 1 if weight is None else for_channels(shadow.wide(weight))
        shadow.writable(result).add_(finite(for_channels(error) * scale))

"""Gives a noisy shadow other values wherever an op's result is left open."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch
from torch._decomp import decomposition_table

from .derivatives import Derivative, second_formula
from .formulas import NORM, PLAIN_SUMS, overflows_without_baseline, squares_may_overflow
from .noise import equal, finite
from .roundings import Step
from .tensors import is_inexact, named_arguments
from .ties import Ties
from .undefined import CENTRING, FACTORING, divides_zero_by_zero, undefined_in
from .wide import Noise, WideMemory

ORDERING = ("sort", "topk", "kthvalue", "mode", "median", "nanmedian")
POOLS_WITH_INDICES = re.compile(r"^((adaptive|fractional)_max_pool\dd|max_pool\dd_with_indices)$")
PICKS_ZEROS = re.compile(
    "max|min|clamp|relu|hardtanh|sum|mean|mm$|mv$|dot|conv|pool|sort|median|sample|shrink|cross$"
    "|norm|loss|fft|lerp|remainder|index_add|linalg|backward"
)
# Which results hold singular vectors or eigenvectors, and which axis counts them.
VECTORS = {"_linalg_svd": {0: -1, 2: -2}, "_linalg_eigh": {1: -1}, "linalg_eig": {1: -1}}
FAR = 2.0**20
# A GPU's maximum prefers +0 in either order, so it takes zeros that are alike to show the other.
OTHER_ZEROS: list[Callable[[torch.Tensor], torch.Tensor]] = [
    lambda x: torch.where(x == 0, -x, x),
    lambda x: x.masked_fill(x == 0, 0.0),
    lambda x: x.masked_fill(x == 0, -0.0),
]


def arguments_for(place: int, op: Any, args: Any) -> list[Any]:
    """Those that a foreach op takes for one of its results."""
    given = named_arguments(op, args, {}).items()
    return [x[place] if isinstance(x, list) or key == "scalars" else x for key, x in given]


def picks_zeros(step: Step) -> bool:
    """A term with the factor 0 may be left out, and eager's `sub` gives it the other sign."""
    if PICKS_ZEROS.search(step.name):
        return True
    is_op = isinstance(step.op, torch._ops.OpOverload)
    given = named_arguments(step.op, *step.arguments) if is_op and step.name else {}
    return any(
        isinstance(x := given.get(key), (int, float)) and x == 0 for key in ("alpha", "beta")
    )


class Spoiler:
    def __init__(self, step: Step, shadow: WideMemory, noise: Noise) -> None:
        self.step, self.shadow, self.noise, self.name = step, shadow, noise, step.name

    def spoil_results(self, wide: dict[int, torch.Tensor], results: list[torch.Tensor]) -> None:
        step, name = self.step, self.name
        has_several = FACTORING.search(name) or CENTRING.search(name) or name == "frexp"
        has_several = has_several or name.startswith("_foreach")
        for i, result in enumerate(results[: None if has_several else 1]):
            self.spoil_undefined(result, i)
        if POOLS_WITH_INDICES.search(name) and results[0].isnan().any():
            self.pick_first_nans(results)
        if name.strip("_").removeprefix("foreach_") == "pow":
            self.spoil_powers(results)
        if name in VECTORS:
            self.turn_vectors(results)
        if name in ORDERING and not step.arguments[1].get("stable") and len(results) == 2:
            self.break_ties(wide, results[1])
        if name == "mode" and not step.written:
            self.spoil_modes(results)
        # It takes several more runs of the op, which only a lasting departure is worth.
        if not self.shadow.unlucky:
            return
        for result in results:
            if result.dtype == torch.float16:
                self.spoil_past_its_range(result)
        if name.rstrip("_") == "scatter":
            self.reach_all_ties(results[0])
        floats = [x for x in step.operands if is_inexact(x)]
        formula = None if step.written else second_formula(step.op)
        if formula and floats and not any(x.is_complex() for x in floats):
            for i, result in enumerate(results):
                if result.is_floating_point():
                    self.allow_for(Derivative(result, floats, step.again(i, formula)))
        if picks_zeros(step):
            for i, result in enumerate(results[: None if name.startswith("_foreach") else 1]):
                if result.is_floating_point():
                    self.pick_other_zeros(result, i)

    def spoil_undefined(self, result: torch.Tensor, place: int) -> None:
        (args, kwargs), again = self.step.arguments, self.step.again(place)
        operands = self.step.operands
        try:
            if self.name.startswith("_foreach"):
                args = arguments_for(place, self.step.op, args)
                operands = list(filter(torch.is_tensor, args))
            undefined = undefined_in(self.step.op, args, kwargs, result, again)
            # The second result is the mean, which has no squares.
            if NORM.search(self.name) and place != 1:
                undefined = squares_may_overflow(operands[0], result, again)
                empty = divides_zero_by_zero(self.step.op, args, result)
                # The running statistics divide by nothing.
                if empty is not None and place < 3:
                    undefined = empty | (False if undefined is None else undefined)
        except (RuntimeError, IndexError):
            return
        if overflows_without_baseline(self.name, operands, result):
            undefined = result.isnan() | (False if undefined is None else undefined)
        if undefined is not None:
            self.spoil(result, undefined)

    def spoil_powers(self, results: list[torch.Tensor]) -> None:
        """A negative base gives NaN unless the exponent is whole, as rounding may have made it."""
        exponents = self.step.arguments[0][1]
        for result, y in zip(results, exponents if isinstance(exponents, list) else [exponents]):
            if torch.is_tensor(y) and y.is_floating_point() and result.is_floating_point():
                moved = (self.shadow.wide(y) - y).abs()
                self.spoil(result, result.isnan() & ((y - y.round()).abs() < moved))

    def spoil_past_its_range(self, result: torch.Tensor) -> None:
        """Eager stays in range only by an earlier rounding, which a compiler may leave out.
        A mask at the very end of the range is no such case."""
        far = finite(self.shadow.wide(result)).abs() > 2 * torch.finfo(result.dtype).max
        if torch._debug_has_internal_overlap(result) != 1:
            self.spoil(result, far & result.isfinite())

    def spoil_modes(self, results: list[torch.Tensor]) -> None:
        """Rounding may make two elements equal, or part them. Noise only ever parts them."""
        x, given = self.step.operands[0], named_arguments(self.step.op, *self.step.arguments)
        if not (x.is_floating_point() and x.dim() and x.numel()):
            return
        ordered, places = x.double().movedim(axis := given.get("dim", -1), -1).sort()
        moved = finite(self.shadow.wide(x) - x).abs().movedim(axis, -1).gather(-1, places)
        may_meet = (ordered.diff() < moved[..., 1:] + moved[..., :-1]).any(-1)
        for result in results:
            self.spoil(result, may_meet.reshape(result.shape))

    def allow_for(self, derivative: Derivative) -> None:
        result = derivative.result
        try:
            rounding = derivative.rounding().view(result.shape)
            undefined = derivative.open_elements()
            self.shadow.writable(result).add_(self.shadow.errors(result, 1) * rounding)
        except (RuntimeError, IndexError, AssertionError):
            return
        self.spoil(result, undefined)

    def spoil(self, result: torch.Tensor, undefined: torch.Tensor) -> None:
        """So that whatever depends on those elements counts as a tipped comparison does."""
        if not undefined.any():
            return
        view, loudness = self.shadow.writable(result), self.shadow.loudness
        step = 1 if loudness >= 0 else -1
        if self.name.strip("_") == "copysign":
            # Only the sign is open. In a quiet run, its change would pass for noise.
            other = view if loudness == 1 else -view
        elif view.dtype == torch.bool:
            other = view.logical_not()
        elif not is_inexact(view):
            # One step for all would leave their order and their differences as they are.
            far = (self.noise.like(view) * 100).long().to(view.dtype)
            other = view + 1 if loudness == 1 else (view + far) * (step > 0)
        elif loudness == 1:
            other = torch.where(result.isnan(), 0, math.nan)
        else:
            # A NaN tips no comparison that was false, and changes no result that was NaN.
            other = (finite(view.abs()) + 1) * step * FAR
        view.copy_(torch.where(undefined, other, view))

    def pick_other_zeros(self, result: torch.Tensor, place: int) -> None:
        """Those of its decomposition, or of its operands' zeros taken in another order. A division
        or an angle makes much of that."""
        if not (result == 0).any() or self.shadow.loudness == 1:
            return
        is_louder = self.shadow.loudness > 0
        formula = decomposition_table.get(self.step.op) if is_louder else None
        for change in [torch.clone] if is_louder else OTHER_ZEROS:
            with suppress(RuntimeError, IndexError, AssertionError):
                other, view = self.step.again(place, formula)(change), self.shadow.writable(result)
                is_other = (other == 0) & (other.signbit() != result.signbit())
                view.copy_(torch.where(is_other & (view == 0), other, view))
        # Eager begins a sum with +0, and another may begin with its first term.
        if self.name.rstrip("_") in PLAIN_SUMS and not is_louder:
            others = self.step.again(place)(lambda x: ((x != 0) | ~x.signbit()).to(x.dtype))
            view = self.shadow.writable(result)
            view.masked_fill_((others == 0) & (view == 0), -0.0)

    def turn_vectors(self, results: list[torch.Tensor]) -> None:
        """The least change in a matrix may give all of them the other sign, or any few."""
        shadow, matrix = self.shadow, self.step.operands[0]
        if shadow.loudness == 1 or equal(shadow.wide(matrix), matrix).all():
            return
        # Each round takes another bit of their numbers, so that any two part in some round.
        numbers = torch.arange(max(matrix.shape[-2:]), device=matrix.device) + 1
        chosen = (numbers >> max(self.noise.seed - 2, 0)) % 2 == 1
        signs = torch.where(chosen | (shadow.loudness > 0), -1, 1)
        for place, axis in VECTORS[self.name].items():
            if results[place].numel():
                columns = shadow.writable(results[place]).movedim(axis, -1)
                columns.mul_(signs[: columns.shape[-1]])

    def pick_first_nans(self, results: list[torch.Tensor]) -> None:
        """Eager picks the last of a window, but does not say so."""
        first = self.step.again(1)(lambda x: x.nan_to_num(math.inf, neginf=-math.inf))
        view = self.shadow.writable(results[1])
        view.copy_(torch.where(results[0].isnan(), first, view))

    def break_ties(self, wide: dict[int, torch.Tensor], indices: torch.Tensor) -> None:
        """Noise leaves integers, zeros and what is not finite in the order that they had."""
        shadow, (args, kwargs) = self.shadow, self.step.arguments
        if self.step.written or not indices.numel() or not args[0].dim():
            return
        given, source = named_arguments(self.step.op, args, kwargs), wide[id(args[0])]
        axis = given.get("dim", -1)
        order = torch.arange(source.shape[axis], device=source.device)
        # Every run draws, since a loud one must go on with the errors of its quiet one.
        shuffled = self.noise.like(order).argsort()
        order = order if shadow.loudness == 1 else shuffled
        order = order.flip(0) if shadow.loudness <= 1 else order
        picked = order[self.step.op(source.index_select(axis, order), *args[1:], **kwargs)[1]]
        if not given.get("sorted", True):
            # Each index must stay beside its value.
            ranks = source.gather(axis, shadow.wide(indices)).argsort(axis).argsort(axis)
            picked = picked.gather(axis, source.gather(axis, picked).argsort(axis)).gather(
                axis, ranks
            )
        shadow.put(indices, picked)
        if shadow.unlucky and abs(shadow.loudness) > 1:
            shadow.ties[indices.untyped_storage()] = Ties.among(args[0], axis)

    def reach_all_ties(self, gradient: torch.Tensor) -> None:
        node = torch._C._current_autograd_node()
        if node is None or node.name().partition("Backward")[0].lower() not in ORDERING:
            return
        ties = self.shadow.ties.get(self.step.arguments[0][2].untyped_storage())
        if ties and ties.groups.shape == gradient.shape:
            view = self.shadow.writable(gradient)
            view.add_(ties.moves(view, gradient))

"""Noise takes a value across a point and never onto it, as rounding may. Some ops tell."""

from __future__ import annotations

import re
from typing import Any

import torch

from .roundings import COPIES, Step
from .tensors import is_inexact
from .wide import WideMemory

TESTS_FOR_ZERO = re.compile("^(logical_|any$|all$|count_nonzero$|heaviside)")
DIVISIONS = ("div", "floor_divide")


def crosses(shadow: WideMemory, x: Any, point: Any = 0) -> torch.Tensor:
    """Where the eager run and the noisy one have x on opposite sides of the point."""
    of = lambda value, y: value(y) if torch.is_tensor(y) else y
    eager, noisy = (of(f, x) - of(f, point) for f in (torch.Tensor.double, shadow.wide))
    crossed: torch.Tensor = eager.sign() * noisy.sign() < 0
    return crossed


def drop_residues(shadow: WideMemory, x: torch.Tensor) -> None:
    """Of terms that cancel, a fused multiply-add leaves a rest, and far less of one in float64."""
    if is_inexact(x) and torch._debug_has_internal_overlap(x) != 1:
        view = shadow.writable(x)
        view.masked_fill_((view.abs() * 2**20 < x.abs()) & x.isfinite(), 0)


def land_on_points(
    step: Step, shadow: WideMemory, wide: dict[int, torch.Tensor], results: list[torch.Tensor]
) -> None:
    args, name = step.arguments[0], step.name
    floats = [x for x in step.operands if x.is_floating_point()]
    floats = [x for x in floats if all(x is not y for y in step.written)]
    if not floats or any(x.is_complex() for x in step.operands):
        return
    x = floats[0]
    if TESTS_FOR_ZERO.search(name) or (name in COPIES and results[0].dtype == torch.bool):
        wide |= {id(x): wide[id(x)].masked_fill(crosses(shadow, x), 0) for x in floats}
    elif name in ("eq", "ne") and args[0] is not args[1]:
        other = args[x is args[0]]
        point = wide[id(other)] if torch.is_tensor(other) else other
        if not isinstance(point, complex):
            wide[id(x)] = torch.where(crosses(shadow, x, other), point, wide[id(x)])
    elif name == "pow" and x is args[0] and torch.is_tensor(args[1]):
        # Of all bases, only 1 does not pass a NaN on.
        wide[id(x)] = torch.where(crosses(shadow, x, 1) & args[1].isnan(), 1, wide[id(x)])
    elif name in DIVISIONS and all(any(y is z for z in floats) for y in args[:2]):
        # A divisor alone shows as a pole does. But 0/0 is like nothing near it.
        both = crosses(shadow, args[0]) & crosses(shadow, args[1])
        wide |= {id(y): torch.where(both, 0, wide[id(y)]) for y in args[:2]}

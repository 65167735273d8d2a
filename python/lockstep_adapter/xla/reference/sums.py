"""Sums and sums of products, whose terms may be added in any order."""

from __future__ import annotations

import dataclasses
import math
import re
from collections.abc import Callable

import numpy as np

from ..module.attributes import fields, number, padding
from ..module.function import Step
from ..module.types import Array, Type
from .movement import pad_array
from .pointwise import NoRule, convert
from .values import (
    OPEN,
    SPOILT,
    Limits,
    Rounding,
    Value,
    finite,
    limits_of,
    root_mean_square,
)

TF32 = Limits(eps=2.0**-10, tiny=2.0**-126, most=(2 - 2.0**-10) * 2.0**127, is_narrow=True)


def is_whole(x: Value) -> bool:
    return not x.reach.any() and bool((x.base == np.round(x.base)).all())


def is_unusable(x: Value) -> Array:
    return x.doubtful | (x.may_overflow() if x.type.rounds and x.is_noisy else False)


def fits(x: Array, limits: Limits) -> Array:
    """Whether a number is real, and has no more bits than such a dtype keeps of it."""
    place = np.maximum(np.ldexp(0.5, np.frexp(x.real)[1]), limits.tiny) * limits.eps
    return np.round(x.real / place) * place == x


def rounding_error(x: Value, limits: Limits) -> Array:
    is_exact = (x.reach == 0) & fits(x.base, limits)
    return np.maximum(finite(np.abs(x.base)), limits.tiny) * limits.eps * ~is_exact


def total(
    rounding: Rounding, dtype: str, runs: Array, terms: Array, count: Array, eps: float, exact: bool
) -> Value:
    """`terms` is the sum of the terms' sizes, and `eps` that of the dtype in which they add up."""
    limits, size = limits_of(dtype), finite(np.abs(runs[:1]))
    # Partial sums round too, and the errors of equal terms do not cancel.
    partial = 0.5 * terms + (np.sqrt(count) / 4 + count / 128) * size
    size = size + (count > 1) * partial * (eps / limits.eps)
    if exact:
        size = size * (terms > 1 / limits.eps)
    flags = OPEN * (terms > limits.most / 2) * (count > 1)
    if limits.tiny < 1e-30:
        # Each term may be flushed.
        size = size + (terms > 0) * (not exact) * count * (limits.tiny / limits.eps / 8)
    # Added one by one, a sum stalls once a term is under half of its last place.
    stalled = 2 * terms / (np.maximum(count, 1) * eps)
    lost = np.maximum(finite(np.abs(runs[:1])) - stalled, 0)
    return rounding.widened(rounding.rounded(dtype, runs, flags, size), finite(lost))


def summed(rounding: Rounding, add: Callable[..., Array], *xs: Value) -> Value:
    """`add` is linear, and adds up elements of arrays that have the axis of the runs in front."""
    type = xs[0].type
    count_of = lambda masks: add(
        *(np.broadcast_to(m, x.base.shape).astype(float) for m, x in zip(masks, xs))
    )
    unusable = [is_unusable(x) for x in xs]
    flags = OPEN * (any(x.any() for x in unusable) and count_of(unusable) > 0)
    many = max(len(x.runs) for x in xs)
    runs = add(*(np.broadcast_to(x.runs, (many, *x.type.shape)) for x in xs))
    if not type.rounds:
        return Value(type.dtype, runs.astype(type.numpy), flags)
    if np.isnan(runs[:1]).any():
        flags = flags | SPOILT * (
            np.isnan(runs[:1]) & (count_of(np.isnan(x.base) for x in xs) == 0)
        )
    terms, count = add(*(finite(np.abs(x.base)) for x in xs)), count_of(x.base != 0 for x in xs)
    exact = all(map(is_whole, xs))
    return total(
        rounding, type.dtype, runs, terms, count, limits_of(type.dtype).eps, exact
    ).flagged(flags)


def operand_limits(rounding: Rounding, step: Step, type: Type) -> list[Limits]:
    """Of the dtypes to which a product's two operands may be rounded first, if there are any."""
    algorithm = step.attributes.get("algorithm", "")
    if given := re.findall(r"hs_precision_type = (\w+)", algorithm):
        parts = re.search(r"num_primitive_operations = (\d+)", algorithm)
        power = {"1": 1, "3": 2}.get(parts[1] if parts else "1", 3)
        limits = [TF32 if x == "tf32" else limits_of(x) for x in given]
        return [dataclasses.replace(x, eps=x.eps**power) for x in limits]
    is_highest = "HIGHEST" in step.attributes.get("precision_config", "")
    return [TF32, TF32] * (rounding.on_gpu and type.dtype in ("f32", "c64") and not is_highest)


def with_rounded_products(
    rounding: Rounding, value: Value, multiply: Callable[..., Array], a: Value, b: Value, dtype: str
) -> Value:
    """A dot may become a product and a sum, and then each product is rounded to `dtype`."""
    limits = limits_of(dtype)
    size = np.sqrt(multiply(*(finite(np.abs(x.base[0])) ** 2 for x in (a, b))))[None]
    if is_whole(a) and is_whole(b):
        size = size * (size > 1 / limits.eps)
    runs = rounding.shaken(value.runs, size * limits.eps / 2)
    return Value(value.type.dtype, runs, value.flags | OPEN * (size > limits.most))


def products(
    rounding: Rounding,
    step: Step,
    multiply: Callable[..., Array],
    a: Value,
    b: Value,
    count: int,
) -> Value:
    """`multiply` is bilinear, and takes one run of each, and maybe what to pad the first with."""
    type = step.type
    if not type.rounds and (a.type.rounds or b.type.rounds):
        raise NoRule
    if (
        not type.rounds
        or not a.type.rounds
        or not b.type.rounds
        or limits_of(type.dtype).eps > limits_of(a.type.dtype).eps
    ):
        a, b = (convert(rounding, x, type.dtype) for x in (a, b))
    # A zero of the padding, or one that XLA knows of, need not be multiplied by an infinity.
    masks = [is_unusable(x) | (type.rounds and ~np.isfinite(x.base)) for x in (a, b)]
    narrowed = operand_limits(rounding, step, a.type) if type.rounds else []
    for i, (x, limits) in enumerate(zip((a, b), narrowed)):
        masks[i] = masks[i] | (np.abs(x.base) + x.reach > limits.most)
    flags = np.uint8(0)
    if any(mask.any() for mask in masks):
        left, right = (mask[0].astype(float) for mask in masks)
        flags = OPEN * (
            multiply(left, np.ones_like(right)) + multiply(np.ones_like(left), right, 1) > 0
        )
    by_cudnn = rounding.on_gpu and step.op.endswith("convolution")
    if by_cudnn and type.kind in "iu":
        # It saturates, and StableHLO leaves an overflow to the implementation.
        true = multiply(*(x.base[0].astype(float) for x in (a, b)))
        flags = flags | OPEN * (np.abs(true) > np.iinfo(type.numpy).max)
    if not type.rounds:
        return Value(type.dtype, multiply(a.base[0], b.base[0]).astype(type.numpy)[None], flags)
    given = [finite(x.runs) if np.any(flags) else x.runs for x in (a, b)]
    for i, (x, limits) in enumerate(zip((a, b), narrowed)):
        given[i] = rounding.shaken(given[i], rounding_error(x, limits))
    many = max(map(len, given))
    runs = np.stack(
        [multiply(given[0][i % len(given[0])], given[1][i % len(given[1])]) for i in range(many)]
    )
    terms = multiply(*(np.abs(x[0]) for x in given))[None]
    adds_in = re.search(r"accumulation_type = (\w+)", step.attributes.get("algorithm", ""))
    sum_eps = (
        limits_of(adds_in[1]).eps
        if adds_in
        else min(limits_of(type.dtype).eps, limits_of("f32").eps)
    )
    exact = is_whole(a) and is_whole(b) and type.kind == "f"
    value = total(rounding, type.dtype, runs, terms, count + 1, sum_eps, exact)
    if limits_of(type.dtype).is_narrow and not exact:
        value = with_rounded_products(rounding, value, multiply, a, b, type.dtype)
    elif rounding.on_gpu and not by_cudnn and not adds_in and a.type.dtype in ("bf16", "f16"):
        # Without an algorithm, a wider result is only a hint of how to accumulate.
        value = with_rounded_products(rounding, value, multiply, a, b, a.type.dtype)
    if by_cudnn:
        eps = max((x.eps for x in narrowed), default=0)
        # cuDNN may convolve by a transform, which spreads the errors of all elements over each.
        spread = (
            root_mean_square(runs[0]) * max(eps, limits_of(type.dtype).eps / 4)
            + terms.max(initial=0) * sum_eps
        )
        value = Value(
            type.dtype,
            rounding.shaken(value.runs, np.full(terms.shape, spread)),
            value.flags | OPEN * np.any(flags),
        )
    return value.flagged(flags)


def dot_general(rounding: Rounding, step: Step, a: Value, b: Value) -> Value:
    if "dot_dimension_numbers" in step.attributes:
        given = fields(step, "dot_dimension_numbers")
        batch = [given[f"{side}_batching_dimensions"] for side in ("lhs", "rhs")]
        inner = [given[f"{side}_contracting_dimensions"] for side in ("lhs", "rhs")]
    else:
        batch, inner = [[], []], [[a.type.rank - 1], [0]]

    def matrices(x: Array, side: int) -> Array:
        free = [i for i in range(x.ndim) if i not in batch[side] + inner[side]]
        groups = [batch[side], free, inner[side]]
        sizes = [math.prod(x.shape[i] for i in group) for group in groups]
        return x.transpose([i for group in groups for i in group]).reshape(sizes)

    multiply = lambda x, y, *_: (matrices(x, 0) @ matrices(y, 1).swapaxes(1, 2)).reshape(
        step.type.shape
    )
    return products(rounding, step, multiply, a, b, math.prod(a.type.shape[i] for i in inner[0]))


def convolution(rounding: Rounding, step: Step, a: Value, b: Value) -> Value:
    layouts = [
        x.split(", ") for x in re.findall(r"\[(.*?)\]", step.attributes["dimension_numbers"])
    ]
    rank, given = a.type.rank - 2, step.attributes
    spatial = [str(i) for i in range(rank)]
    orders = [[x.index(k) for k in [*two, *spatial]] for x, two in zip(layouts, ("bf", "oi", "bf"))]
    strides, gaps, dilations = (
        given.get(name) or [1] * rank for name in ("window_strides", "lhs_dilation", "rhs_dilation")
    )
    reversal = re.findall(r"true|false", given.get("window_reversal", ""))
    features, batches = (number(step, f"{x}_group_count", 1) for x in ("feature", "batch"))
    ends, groups = padding(step, rank), features * batches
    n, outputs, *sizes = [step.type.shape[i] for i in orders[2]]

    def multiply(x: Array, w: Array, fill: int = 0) -> Array:
        if not step.type.size:
            return np.zeros(step.type.shape, np.result_type(x, w))
        x, w = x.transpose(orders[0]), w.transpose(orders[1])
        w = np.flip(w, [2 + i for i, word in enumerate(reversal) if word == "true"])
        low, high = ([0, *(pair[k] for pair in ends)] for k in (0, 1))
        x = pad_array(x, fill, low, high, [0, *(gap - 1 for gap in gaps)])
        inputs, places = w.shape[1], math.prod(sizes)
        x = np.moveaxis(x.reshape(batches, n, features, inputs, *x.shape[2:]), (2, 3), (1, -1))
        result = np.zeros((groups, n * places, outputs // groups), np.result_type(x, w))
        for tap in np.ndindex(w.shape[2:]):
            window = [
                slice(k * d, k * d + (size - 1) * s + 1, s)
                for k, d, size, s in zip(tap, dilations, sizes, strides)
            ]
            weights = w[(..., *tap)].reshape(groups, outputs // groups, inputs).swapaxes(1, 2)
            result += x[(..., *window, slice(None))].reshape(groups, n * places, inputs) @ weights
        result = result.reshape(groups, n, places, -1).transpose(1, 0, 3, 2)
        return result.reshape(n, outputs, *sizes).transpose(np.argsort(orders[2]))

    return products(rounding, step, multiply, a, b, b.type.size // max(outputs, 1))

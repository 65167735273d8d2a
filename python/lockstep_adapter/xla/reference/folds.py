"""Ops that combine elements by a region: reductions, windows and scatters."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..module.attributes import fields, padding
from ..module.function import Step
from ..module.types import Array
from .movement import Windows, padded, taken, transposed
from .pointwise import NoRule, any_of, convert, distance, select
from .sums import is_whole, summed, total
from .values import OPEN, Rounding, Value, finite, joined, limits_of

MOST_WINDOW_ELEMENTS = 1 << 25
IN_ANY_ORDER = ("add", "multiply", "maximum", "minimum", "and", "or", "xor")


@dataclass
class Body:
    """A region of scalars, which runs on whole tensors."""

    run: Callable[..., list[Value]]
    op: str  # If it is just one op of its two inputs.
    dtypes: list[str]
    adds: list[bool]  # For each result, whether floats are added on the way to it.


def agreed(first: list[Value], second: list[Value]) -> list[Value]:
    """The order is XLA's choice, so what depends on it is open."""
    differs = lambda a, b: b.doubtful | (distance(a.base, b.base) > a.reach + b.reach)
    return [a.flagged(OPEN * differs(a, b)) for a, b in zip(first, second)]


def part(xs: list[Value], start: int | None, stop: int | None, step: int = 1) -> list[Value]:
    return [x.moved(lambda a: a[..., start:stop:step]) for x in xs]


def fold(body: Body, xs: list[Value], inits: list[Value]) -> list[Value]:
    """Over the last axis, in a tree."""
    shape = xs[0].type.shape[:-1]
    if not xs[0].type.shape[-1]:
        return [init.spread(shape) for init in inits]
    while (count := xs[0].type.shape[-1]) > 1:
        pairs = body.run(*part(xs, 0, count - 1, 2), *part(xs, 1, None, 2))
        odd = part(xs, count - count % 2, None)
        xs = [joined([a, b], lambda *both: np.concatenate(both, -1)) for a, b in zip(pairs, odd)]
    return body.run(*inits, *(x.reshaped(shape) for x in xs))


def reduced(
    rounding: Rounding, body: Body, xs: list[Value], inits: list[Value], axes: int
) -> list[Value]:
    """Over so many last axes."""
    shape = xs[0].type.shape
    kept, count = shape[: len(shape) - axes], math.prod(shape[len(shape) - axes :])
    if body.op == "add" and xs[0].type.kind != "b":
        last = tuple(range(1 + len(kept), 1 + len(shape)))
        add = lambda x, init: x.sum(last, dtype=x.dtype) + init.reshape(-1, *[1] * len(kept))
        results = [summed(rounding, add, xs[0], inits[0])]
    elif xs[0].type.size > MOST_WINDOW_ELEMENTS and not xs[0].runs.flags.forc and axes:
        raise NoRule
    else:
        xs = [x.reshaped((*kept, count)) for x in xs]
        results = fold(body, xs, inits)
        if body.op == "multiply" and xs[0].type.rounds:
            results = [results[0].flagged(OPEN * leaves_range(xs[0]))]
        if body.op not in IN_ANY_ORDER:
            results = agreed(results, fold(body, part(xs, None, None, -1), inits))
            # Two orders seldom tell that a comparison with a NaN keeps whichever comes second.
            best = [x.reshaped((*kept, 1)) for x in results]
            swapped = zip(body.run(*best, *xs), body.run(*xs, *best))
            differs = lambda a, b: distance(a.base, b.base) > a.reach + b.reach
            is_open = any_of(
                differs(a, b) & any_of(np.isnan(x.base) for x in xs) for a, b in swapped
            )
            results = [x.flagged(OPEN * is_open.any(-1)) for x in results]
        results = [
            in_other_orders(rounding, result, x) if adds else result
            for result, x, adds in zip(results, xs, body.adds)
        ]
    # XLA may use the initial value any number of times, or not at all.
    if body.op in IN_ANY_ORDER and count:
        results = agreed(results, body.run(*inits, *results))
    return results


def in_other_orders(rounding: Rounding, result: Value, x: Value) -> Value:
    """A sum that is exact in one order may round in another."""
    if not result.type.rounds:
        return result
    dtype, terms, count = x.type.dtype, finite(np.abs(x.base)).sum(-1), (x.base != 0).sum(-1)
    value = total(rounding, dtype, result.runs, terms, count, limits_of(dtype).eps, is_whole(x))
    return value.flagged(result.flags)


def leaves_range(x: Value) -> Array:
    """Whether a product of some elements may overflow or underflow."""
    logs, limits = np.log(np.where(x.base == 0, 1, np.abs(x.base))), limits_of(x.type.dtype)
    most, least = np.maximum(logs, 0).sum(-1), np.minimum(logs, 0).sum(-1)
    return (most > math.log(limits.most)) | ((least < math.log(limits.tiny)) & (most > 0))


def promoted(rounding: Rounding, body: Body, xs: Any) -> tuple[list[Value], list[Value]]:
    """The two halves of the operands, in the dtypes of the region."""
    xs = [convert(rounding, x, dtype) for x, dtype in zip(xs, body.dtypes)]
    return xs[: len(xs) // 2], xs[len(xs) // 2 :]


def reduce(rounding: Rounding, step: Step, bodies: list[Body], *operands: Value) -> list[Value]:
    (xs, inits), axes = (
        promoted(rounding, bodies[0], operands),
        sorted(step.attributes["dimensions"]),
    )
    order = [i for i in range(xs[0].type.rank) if i not in axes] + axes
    return reduced(rounding, bodies[0], [transposed(x, order) for x in xs], inits, len(axes))


def windows_of(step: Step, x: Value, fill: Value) -> Value:
    """With the axes of a window after those of the result."""
    rank = x.type.rank
    names = ("window_dimensions", "window_strides", "base_dilations", "window_dilations")
    sizes, strides, gaps, dilations = (step.attributes.get(name) or [1] * rank for name in names)
    low, high = ([pair[k] for pair in padding(step, rank)] for k in (0, 1))
    spans = [(size - 1) * dilation + 1 for size, dilation in zip(sizes, dilations)]
    every = tuple(slice(None, None, k) for k in [1, *strides, *dilations])
    whole = padded(x, fill, low, high, [gap - 1 for gap in gaps])
    return whole.moved(lambda a: sliding_window_view(a, spans, tuple(range(1, rank + 1)))[every])


def reduce_window(
    rounding: Rounding, step: Step, bodies: list[Body], *operands: Value
) -> list[Value]:
    if not step.type.size:
        return [Value.unknown(type) for type in step.types]
    (xs, inits), rank = promoted(rounding, bodies[0], operands), step.type.rank
    if bodies[0].op == "add" and xs[0].type.kind != "b":
        # The windows of a running sum would not fit in memory.
        def add(x: Array, init: Array) -> Array:
            windows = windows_of(step, Value("", x), Value("", init)).runs
            return windows.sum(tuple(range(1 + rank, 1 + 2 * rank)), dtype=x.dtype)

        return [summed(rounding, add, xs[0], inits[0]).flagged(OPEN * (inits[0].base != 0).any())]
    return reduced(
        rounding, bodies[0], [windows_of(step, *pair) for pair in zip(xs, inits)], inits, rank
    )


def scattered(
    rounding: Rounding, body: Body, xs: list[Value], places: Array, updates: list[Value]
) -> list[Value]:
    """All are flat."""
    if body.op == "add" and xs[0].type.kind != "b":

        def add(x: Array, update: Array) -> Array:
            result = x.copy()
            for run, terms in zip(result, update):
                np.add.at(run, places, terms)
            return result

        is_hit = np.bincount(places, minlength=xs[0].type.size) > 0
        return [
            joined(
                [summed(rounding, add, xs[0], updates[0]), xs[0]],
                lambda a, b: np.where(is_hit, a, b),
            )
        ]

    def in_order(order: Array) -> list[Value]:
        order = order[np.argsort(places[order], kind="stable")]
        turns = np.arange(len(order)) - np.searchsorted(places[order], places[order])
        results = xs
        for turn in range(turns.max(initial=-1) + 1):
            at = places[now := order[turns == turn]]
            new = body.run(*(taken(x, at) for x in results), *(taken(x, now) for x in updates))
            results = [joined([*pair], partial(written, at)) for pair in zip(results, new)]
        return results

    order = np.arange(len(places))
    if body.op in IN_ANY_ORDER or len(np.unique(places)) == len(places):
        return in_order(order)
    # Equal first and last updates say nothing of those between them.
    first = np.unique(places, return_index=True, return_inverse=True)
    varies = any_of(
        (distance(x.base, x.base[:, first[1][first[2]]]) > 0)[0] | x.doubtful[0] for x in updates
    )
    flags = OPEN * (np.bincount(places, varies, xs[0].type.size) > 0)
    return [x.flagged(flags) for x in agreed(in_order(order), in_order(order[::-1]))]


def written(at: Array, whole: Array, some: Array) -> Array:
    whole = whole.copy()
    whole[:, at] = some
    return whole


def scatter(rounding: Rounding, step: Step, bodies: list[Body], *operands: Value) -> list[Value]:
    count, shape = len(step.results), step.type.shape
    xs, updates = promoted(rounding, bodies[0], operands[:count] + operands[count + 1 :])
    given = fields(step, "scatter_dimension_numbers")
    names = (
        "update_window_dims inserted_window_dims input_batching_dims scatter_indices_batching_dims"
    )
    numbers = [
        given[x] for x in [*names.split(), "scatter_dims_to_operand_dims", "index_vector_dim"]
    ]
    windows = Windows(updates[0].type.shape, shape, operands[count], numbers)
    everywhere = np.ones(windows.shape, bool)
    axes = [*zip(windows.starts, windows.offsets, windows.sizes, shape)]
    inside = everywhere & ~np.asarray(any_of((x + k < 0) | (x + k >= n) for x, k, _, n in axes))
    fits = everywhere & ~np.asarray(any_of((x < 0) | (x + size > n) for x, _, size, n in axes))
    places, size = windows.places(windows.starts), step.type.size
    flat = [x.reshaped([size]) for x in xs]
    results = scattered(
        rounding, bodies[0], flat, places[fits], [taken(x, np.flatnonzero(fits)) for x in updates]
    )
    # XLA skips a window that sticks out, where StableHLO skips only what does.
    is_open = np.bincount(places[inside & ~fits], minlength=size) > 0
    if step.attributes.get("unique_indices"):
        is_open |= np.bincount(places[fits], minlength=size) > 1
    is_lie = step.attributes.get("indices_are_sorted") and not windows.are_sorted()
    is_open |= bool(is_lie or windows.doubtful.any())
    return [x.flagged(OPEN * is_open).reshaped(shape) for x in results]


def select_and_scatter(
    rounding: Rounding, step: Step, bodies: list[Body], x: Value, source: Value, init: Value
) -> list[Value]:
    size, count = x.type.size, source.type.size
    source, init = (convert(rounding, y, step.type.dtype) for y in (source, init))
    start = init.spread([size])
    if not size or not count:
        return [start.reshaped(x.type.shape)]
    numbered = Value("i64", np.arange(size).reshape(x.base.shape))
    places = windows_of(step, numbered, Value("i64", np.array([-1]))).base.reshape(count, -1)
    at, best = Value("i64", places[None, :, 0]), taken(x, places[:, 0])
    for column in places.T[1:]:
        other = taken(x, column)
        (keeps,) = bodies[0].run(best, other)
        is_real = (column >= 0) & (at.base >= 0)
        keeps = Value("bool", np.where(is_real, keeps.base, column < 0), keeps.flags * is_real)
        at, best = (
            select(rounding, keeps, at, Value("i64", column[None])),
            select(rounding, keeps, best, other),
        )
    (chosen,) = np.nonzero(at.base[0] >= 0)
    (result,) = scattered(rounding, bodies[1], [start], at.base[0, chosen], [taken(source, chosen)])
    # With a NaN the choice is no order, and so depends on the order of the elements.
    unsure = at.doubtful[0] | (np.isnan(taken(x, places).base[0]) & (places >= 0)).any(1)
    is_open = np.bincount(places[unsure[:, None] & (places >= 0)], minlength=size) > 0
    return [result.flagged(OPEN * is_open).reshaped(x.type.shape)]

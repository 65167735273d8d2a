"""Sorts by any comparator, and says which places rounding or ties leave open."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from ..module.attributes import number
from ..module.function import Step
from ..module.types import Array
from .folds import Body, part
from .pointwise import any_of, compare, distance
from .values import OPEN, UNSIGNED, Rounding, Value

Less = Callable[[list[Value], list[Value]], Value]


def exchanges(count: int) -> Iterator[tuple[Array, Array]]:
    """The stages of Batcher's merge exchange."""
    top = 1 << max(count - 1, 1).bit_length() - 1
    bit = top
    while bit:
        upper, wanted, reach = top, 0, bit
        while reach:
            first = np.flatnonzero(np.arange(max(count - reach, 0)) & bit == wanted)
            yield first, first + reach
            upper, wanted, reach = upper // 2, bit, upper - bit
            reach = max(reach, 0)
        bit //= 2


def along(xs: list[Value], order: Array) -> list[Value]:
    return [x.moved(lambda a: np.take_along_axis(a, order, -1)) for x in xs]


def order_of(less: Less, xs: list[Value]) -> Array:
    """The baseline's stable order."""
    plain = [Value(x.type.dtype, x.base) for x in xs]
    order = np.broadcast_to(np.arange(xs[0].type.shape[-1]), xs[0].base.shape).copy()
    for left, right in exchanges(order.shape[-1]):
        early, late = (f(order[..., left], order[..., right]) for f in (np.minimum, np.maximum))
        swaps = less(along(plain, late), along(plain, early)).base
        order[..., left], order[..., right] = (
            np.where(swaps, late, early),
            np.where(swaps, early, late),
        )
    return order


def with_first(links: Array) -> Array:
    """From the pairs of neighbours to the elements, each of which gets the pair before it."""
    return np.concatenate([np.zeros_like(links[..., :1]), links], -1)


def stretches_of(links: Array) -> tuple[Array, Array]:
    """The first element of each stretch of linked neighbours, and each element's stretch."""
    starts = ~with_first(links).reshape(-1)
    return np.flatnonzero(starts), np.cumsum(starts) - 1


def most_in(stretches: tuple[Array, Array], x: Array) -> Array:
    return np.maximum.reduceat(x.reshape(-1), stretches[0])[stretches[1]].reshape(x.shape)


def sorted_by(rounding: Rounding, less: Less, xs: list[Value], is_stable: bool) -> list[Value]:
    """Along the last axis."""
    if xs[0].type.shape[-1] < 2 or not xs[0].type.size:
        return xs
    xs = along(xs, order_of(less, xs))
    if rounding.strict:
        return xs
    # An element may pass several others, so each counts as being as noisy as the noisiest.
    most = lambda x: x.reach.max(-1, keepdims=True)
    loose = [
        rounding.widened(x, np.where(x.reach < most(x) / 4, most(x) / 2, 0) * np.isfinite(x.base))
        if x.is_noisy
        else x
        for x in xs
    ]
    both = lambda ys: (
        less(part(ys, 0, -1), part(ys, 1, None)),
        less(part(ys, 1, None), part(ys, 0, -1)),
    )
    (rises, falls), (loose_rises, loose_falls) = both(xs), both(loose)
    ties = ~rises.base & ~falls.base
    may_swap = (
        rises.doubtful | falls.doubtful | (~ties & (loose_rises.doubtful | loose_falls.doubtful))
    )
    may_swap |= ties & (not is_stable)
    # What passes one of several equal elements may pass them all.
    may_swap |= ties & most_in(stretches_of(may_swap | ties), with_first(may_swap))[..., 1:]
    # Without a strict weak order, as with a NaN that is not ordered, any result is right.
    is_nan = any_of(np.isnan(x.base) for x in xs)
    is_nan_key = ties & (is_nan[..., 1:] != is_nan[..., :-1])
    bare = [Value(x.type.dtype, x.base, x.flags & OPEN) for x in xs]
    is_open = falls.base | is_nan_key | both(bare)[0].doubtful
    is_open = is_open.any(-1, keepdims=True) | less(xs, xs).base.any(-1, keepdims=True)
    is_open |= any_of(x.doubtful & ~(x.flags & OPEN > 0) for x in xs).any(-1, keepdims=True)
    return [shuffled(rounding, x, may_swap).flagged(OPEN * is_open) for x in xs]


def shuffled(rounding: Rounding, x: Value, may_swap: Array) -> Value:
    """Within a stretch of neighbours that may swap, each may take any other's place."""
    if not may_swap.any():
        return x
    firsts, stretch = stretches_of(may_swap)
    most = lambda a: most_in((firsts, stretch), a)
    first = x.base.reshape(-1)[firsts][stretch].reshape(x.base.shape)
    is_shared = most(with_first(may_swap))
    gap = 2 * most(distance(x.base, first)) + most(x.reach) * is_shared
    flags = most(x.flags) | UNSIGNED * (is_shared & x.type.rounds & ~(np.abs(x.base) > 0))
    return rounding.widened(x.flagged(flags), gap)


def sort(rounding: Rounding, step: Step, bodies: list[Body], *operands: Value) -> list[Value]:
    axis = number(step, "dimension", -1) % step.type.rank + 1
    less = lambda a, b: bodies[0].run(*(x for pair in zip(a, b) for x in pair))[0]
    xs = [x.moved(lambda a: np.moveaxis(a, axis, -1)) for x in operands]
    xs = sorted_by(rounding, less, xs, bool(step.attributes.get("is_stable")))
    return [x.moved(lambda a: np.moveaxis(a, -1, axis)) for x in xs]


def top_k(rounding: Rounding, step: Step, bodies: list[Body], x: Value) -> list[Value]:
    places = Value(
        "i32", np.broadcast_to(np.arange(x.type.shape[-1], dtype=np.int32), x.base.shape)
    )
    less = lambda a, b: compare(rounding, "GT", a[0], b[0], total=True)
    return part(sorted_by(rounding, less, [x, places], True), 0, step.type.shape[-1])

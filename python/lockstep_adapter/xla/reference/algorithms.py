"""Ops that are whole algorithms. Their error is taken to be that of slightly other operands."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..module.attributes import number, word
from ..module.function import Step
from ..module.types import Array, Type
from .movement import broadcast_in_dim
from .pointwise import apply, distance
from .sums import is_unusable, summed
from .values import FACTOR, OPEN, Rounding, Value, finite, limits_of, root_mean_square, wide


def stable(
    rounding: Rounding,
    function: Callable[..., list[Array]],
    types: list[Type],
    xs: list[Value],
    is_linear: bool = False,
) -> list[Value]:
    """The operands go to the ends of their reach, so that a pivot or a sign that can tip does."""
    if any(is_unusable(x).any() or (x.type.rounds and not np.isfinite(x.base).all()) for x in xs):
        return [Value.unknown(type) for type in types]
    shake = lambda x: rounding.shaken(x.runs, 2 * limits_of(x.type.dtype).eps * np.abs(x.base))
    given = [shake(x) if x.type.rounds else x.runs for x in xs]
    loud = lambda x, i: x[0] + FACTOR * (x[i] - x[0]) if i and len(x) > 1 else x[0]
    runs = [function(*(loud(x, i) for x in given)) for i in range(max(map(len, given), default=1))]
    values = []
    for k, type in enumerate(types):
        results = np.stack([wide(run[k], type) for run in runs])
        base = results[:1]
        gaps = distance(results, base)
        if not type.rounds:
            values.append(Value(type.dtype, base, OPEN * np.isinf(gaps).any()))
            continue
        size = root_mean_square(base)
        is_chaotic = gaps.max(initial=0) > size / 4 and not limits_of(type.dtype).is_narrow
        flags = OPEN * (is_chaotic and not is_linear or not np.isfinite(results).all())
        # A margin for what is not linear. It compounds, as in a loop.
        quiet = base + finite(results - base) * ((1 if is_linear else 2) / FACTOR)
        values.append(rounding.rounded(type.dtype, quiet, flags, 2 * (finite(np.abs(base)) + size)))
    return values


def fft(step: Step, x: Array) -> Array:
    lengths, kind = step.attributes["fft_length"], word(step, "fft_type")
    function = getattr(np.fft, f"{kind.lower()}n")
    return function(x, lengths, range(-len(lengths), 0)) if x.size else np.zeros(step.type.shape)


def triangular_solve(step: Step, a: Array, b: Array) -> Array:
    a = np.tril(a) if step.attributes["lower"] else np.triu(a)
    if step.attributes["unit_diagonal"]:
        a = np.where(np.eye(a.shape[-1], dtype=bool), 1, a)
    if (how := word(step, "transpose_a")) != "NO_TRANSPOSE":
        a = (a.conj() if how == "ADJOINT" else a).swapaxes(-1, -2)
    turn = (lambda x: x) if step.attributes["left_side"] else lambda x: x.swapaxes(-1, -2)
    return turn(np.linalg.solve(turn(a), turn(b)))


def cholesky(step: Step, a: Array) -> Array:
    turn = (lambda x: x) if step.attributes.get("lower") else lambda x: x.conj().swapaxes(-1, -2)
    return turn(np.linalg.cholesky(turn(a)))


ALGORITHMS = {"fft": fft, "triangular_solve": triangular_solve, "cholesky": cholesky}


def algorithm(rounding: Rounding, name: str, step: Step, xs: list[Value]) -> Value:
    def function(*arrays: Array) -> list[Array]:
        try:
            return [ALGORITHMS[name](step, *arrays)]  # type: ignore[operator]
        except np.linalg.LinAlgError:
            return [np.full(step.type.shape, np.nan)]

    (value,) = stable(rounding, function, step.types, xs, is_linear=name == "fft")
    if name == "cholesky":
        # The other triangle is left to the implementation.
        below = np.tri(step.type.shape[-1], dtype=bool)
        return value.flagged(OPEN * ~(below if step.attributes.get("lower") else below.T))
    if name == "fft" and word(step, "fft_type") == "IRFFT":
        # So is the result for a spectrum that no real signal has.
        lengths = step.attributes["fft_length"]
        again = np.fft.rfftn(value.base, lengths, range(-len(lengths), 0)) if value.type.size else 0
        limit = xs[0].reach + 1e-12 * root_mean_square(xs[0].base)
        return value.flagged(OPEN * (np.abs(again - xs[0].base) > limit).any())
    return value


def batch_norm(rounding: Rounding, step: Step, x: Value, *given: Value) -> list[Value]:
    """In inference it is given the mean and the variance, and in training it returns them."""
    axis, shape, dtype = number(step, "feature_index"), x.type.shape, x.type.dtype
    do = lambda name, *xs: apply(rounding, name, *xs)
    spread = lambda y: broadcast_in_dim(y, [axis], shape)
    constant = lambda y: rounding.rounded(dtype, np.array([float(y)]), 0, np.abs([y]))
    others = tuple(1 + i for i in range(len(shape)) if i != axis)
    count = constant(x.type.size // max(shape[axis], 1))
    mean_of = lambda y: do("divide", summed(rounding, lambda a: a.sum(others), y), count)
    # Its formula is the implementation's choice, and those differ at infinities.
    x, scale, offset, *moments = (y.flagged(OPEN * ~np.isfinite(y.base)) for y in (x, *given))
    if is_training := not moments:
        mean = mean_of(x)
        moments = [mean, do("subtract", mean_of(do("square", x)), do("square", mean))]
    factor = do(
        "multiply", scale, do("rsqrt", do("add", moments[1], constant(number(step, "epsilon"))))
    )
    # XLA scales the mean and the operand apart, which rounds more than the difference would.
    shift = do("subtract", offset, do("multiply", moments[0], factor))
    return [do("add", do("multiply", x, spread(factor)), spread(shift)), *moments * is_training]

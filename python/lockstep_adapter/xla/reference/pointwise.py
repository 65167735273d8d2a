"""Elementwise ops. Their operands broadcast, so a region of scalars can run on whole tensors."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..module.attributes import number, word
from ..module.function import Step
from ..module.types import Array, Type
from .formulas import (
    COMPARISONS,
    FLOATS,
    INTEGERS,
    OF_COMPLEX,
    TESTS,
    UNDEFINED,
    WITHOUT_CUTS,
    Formula,
    always,
    steps,
)
from .values import (
    OPEN,
    SPOILT,
    UNSIGNED,
    Rounding,
    Value,
    finite,
    joined,
    limits_of,
    nearest,
    same,
    wide,
)

OTHERS = (
    "compare",
    "select",
    "clamp",
    "convert",
    "bitcast_convert",
    "reduce_precision",
    "next_after",
)
POINTWISE = {*FLOATS, *INTEGERS, *TESTS, *OTHERS}


class NoRule(Exception):
    """The reference does not know this op, or this form of it."""


def aligned(*values: Value) -> list[Value]:
    shape = np.broadcast_shapes(*(x.type.shape for x in values))
    return [x.spread(shape) for x in values]


def any_of(masks: Any) -> Array:
    result = False
    for mask in masks:
        result = result | mask
    return result


def distance(a: Array, b: Array) -> Array:
    """Infinite between numbers that are not both finite, or not both floats."""
    if a.dtype.kind not in "fc":
        return np.where(a == b, 0, np.inf)
    return np.where(same(a, b), 0, np.nan_to_num(np.abs(a - b), nan=np.inf, posinf=np.inf))


def probe(function: Callable[..., Array], xs: list[Value], base: Array) -> Array:
    """How far the result moves if one operand goes to an end of its reach, or to a zero within it."""
    gap, bases = np.zeros(base.shape), [x.base for x in xs]
    for i, x in enumerate(xs):
        for way in ((1, -1, 0, 1j, -1j) if x.type.kind == "c" else (1, -1, 0)) * x.is_noisy:
            moves = (x.reach > 0) & (way != 0 or np.abs(x.base) <= x.reach)
            if not moves.any():
                continue
            end = np.where(moves, x.base + way * x.reach if way else 0, x.base)
            gap = np.maximum(gap, distance(function(*bases[:i], end, *bases[i + 1 :]), base))
    return gap


def overflow_gap(function: Callable[..., Array], xs: list[Value], result: Value) -> Array:
    """The same for an operand that XLA may keep in a wider dtype, or never compute, or overflow."""
    gap, bases = np.zeros(result.base.shape), [x.base for x in xs]
    for i, x in enumerate(xs):
        if x.type.kind == "f" and x.is_noisy and (over := x.may_overflow()).any():
            other = function(*bases[:i], np.where(over, x.base * np.inf, x.base), *bases[i + 1 :])
            covered = result.type.kind == "f" and result.may_overflow() & (
                other * result.base == np.inf
            )
            gap = np.maximum(gap, np.where(covered, 0, distance(other, result.base)))
    return gap


def special_flags(formula: Formula, xs: list[Value], base: Array) -> Array:
    """What infinities, NaN and the signs of zeros leave open."""
    flags, bases = OPEN * any_of(x.doubtful for x in xs), [x.base for x in xs]
    if not all(np.isfinite(x).all() for x in [base, *bases]):
        made_nan = np.isnan(base) & ~any_of(np.isnan(x) for x in bases)
        overflowed = np.isinf(base) & ~any_of(np.isinf(x) | (x == 0) for x in bases)
        flags = flags | SPOILT * (made_nan | overflowed)
        flags = flags | OPEN * any_of(
            ~np.isfinite(x.base) for x in xs if "c" in (x.type.kind, base.dtype.kind)
        )
        for mask, other in (xs, xs[::-1]) if formula.function is np.multiply else ():
            # A product with a mask may become a select, which gives 0 even for a NaN.
            flags = flags | OPEN * (mask.is_mask & (mask.base == 0) & ~np.isfinite(other.base))
    if formula.is_open:
        flags = flags | OPEN * formula.is_open(*bases)
    for i, x in enumerate(xs * formula.reads_signs):
        if x.is_noisy and formula.function is np.arctan2:
            flags = flags | OPEN * ((x.reach > 0) & (np.hypot(*bases) <= x.reach))
        if (unsigned := (x.flags & UNSIGNED > 0) & (x.base == 0)).any():
            other = formula.function(
                *bases[:i], np.where(unsigned, -x.base, x.base), *bases[i + 1 :]
            )
            flags = flags | OPEN * ~same(other, base)
    if xs[0].type.kind == "c" and not formula.is_exact and formula.function not in WITHOUT_CUTS:
        # The side of a cut along an axis depends on the sign of a zero.
        flags = flags | OPEN * any_of((x.imag == 0) | (x.real == 0) for x in bases)
    return flags


def error_size(formula: Formula, xs: list[Value], base: Array, dtype: str) -> Array:
    """The result rounds as a number of this size does."""
    if formula.is_exact is always:
        return np.zeros(base.shape)
    is_complex, bases = xs[0].type.kind == "c", [x.base for x in xs]
    size = np.maximum(
        finite(np.abs(base)), 1 if is_complex and not formula.is_exact else formula.least
    )
    size *= 1 if limits_of(dtype).is_narrow else formula.ulps * (2 if is_complex else 1)
    if formula.underflows and not base.all():
        size = size + math.ulp(0) * ~any_of((x == 0) | np.isinf(x) for x in bases)
    if formula.function in (np.add, np.subtract):
        # An operand may come unrounded, as in a fused multiply-add, or be added to another first.
        size = np.maximum(size, finite(np.maximum(*map(np.abs, bases))) / 4)
    if formula.is_exact:
        is_exact = formula.is_exact(base, *bases) & (nearest(base, Type(dtype)) == base)
        size *= ~is_exact | any_of(x.reach > 0 for x in xs if x.is_noisy)
    return size


def arithmetic(rounding: Rounding, formula: Formula, dtype: str, xs: list[Value]) -> Value:
    function, limits, given = formula.function, limits_of(dtype), [x.runs for x in xs]
    if formula.is_sensitive:
        last = xs[-1].base
        is_rounded = last.real % 1 != 0 if len(xs) > 1 else True
        given[-1] = rounding.shaken(
            given[-1], np.abs(last) * is_rounded * limits.eps / (4 if limits.is_narrow else 1)
        )
    try:
        runs = function(*given)
    except TypeError:
        raise NoRule from None
    base = runs[:1]
    flags = special_flags(formula, xs, base)
    if function is np.divide and not rounding.strict:
        # XLA may multiply by the reciprocal, which must then be in range.
        size = np.abs(xs[1].base)
        flags = flags | OPEN * (
            (size * limits.tiny > 1) & np.isfinite(size) | (size > 0) & (size * limits.most < 1)
        )
    value = rounding.rounded(dtype, runs, flags, error_size(formula, xs, base, dtype))
    if rounding.strict or not any(x.is_noisy for x in xs):
        return value
    gap = overflow_gap(function, xs, value)
    if not formula.is_linear or not np.isfinite(base).all():
        ends = probe(function, xs, base)
        # A jump comes whole, but an operand is seldom near the end of its reach.
        gap = np.maximum(
            gap, np.where(ends > 2 * value.reach, ends / (1 if formula.jumps else 3), 0)
        )
        # Between the ends of an operand's reach, a pole gives any value.
        is_near = ends > np.maximum(np.abs(base), formula.least) / 2
        if function is np.fmod:
            # Its ends may lie any number of periods apart.
            gap = np.maximum(gap, np.abs(xs[1].base) * (value.reach > np.abs(xs[1].base) / 4))
        if function in (np.divide, np.fmod):
            is_near = xs[1].reach > 0.9 * np.abs(xs[1].base)
        if function is np.power:
            is_near &= xs[1].base.real < 0
        gap = np.where(is_near & formula.has_poles, np.inf, gap)
    return rounding.widened(value, gap)


def decision(
    rounding: Rounding, function: Callable[..., Array], dtype: str, xs: list[Value]
) -> Value:
    """A result that does not round, of operands that do."""
    base = function(*(x.base for x in xs))
    value = Value(dtype, base, OPEN * any_of(x.doubtful for x in xs))
    return rounding.widened(
        value, np.maximum(probe(function, xs, base), overflow_gap(function, xs, value))
    )


def in_total_order(x: Array) -> Array:
    bits = np.array(x, np.float64).view(np.int64)
    return np.where(bits < 0, ~(bits & np.int64(2**63 - 1)), bits)


def compare(rounding: Rounding, direction: str, a: Value, b: Value, total: bool = False) -> Value:
    is_itself, (a, b) = a is b, aligned(a, b)
    function, doubtful = COMPARISONS[direction], a.doubtful | b.doubtful
    if not a.type.rounds:
        return Value("bool", function(a.base, b.base), OPEN * doubtful)
    order = in_total_order if total else np.asarray
    base = function(order(a.base), order(b.base))
    if rounding.strict:
        return Value("bool", base, OPEN * doubtful)
    if total:
        is_unsigned = lambda x, y: (
            (x.flags & UNSIGNED > 0) & (np.isnan(x.base) | (x.base == y.base))
        )
        doubtful = (
            doubtful
            | is_unsigned(a, b)
            | is_unsigned(b, a)
            | (np.isnan(a.base) & np.isnan(b.base) & (direction != "LT"))
        )
    if (a.is_noisy or b.is_noisy) and not is_itself:
        difference = Value(a.type.dtype, a.runs - b.runs)
        near = (difference.reach > 0) & (np.abs(difference.base) <= difference.reach)
        if limits_of(a.type.dtype).is_narrow:
            # One copy of a value may have been rounded, and another kept in f32.
            near |= (a.base == b.base) & (a.reach + b.reach > 0)
        large = lambda x: x.may_overflow() | np.isinf(x.base)
        doubtful = doubtful | near | ((a.may_overflow() | b.may_overflow()) & large(a) & large(b))
    return Value("bool", base, OPEN * doubtful)


def select(rounding: Rounding, condition: Value, a: Value, b: Value) -> Value:
    condition, a, b = aligned(condition, a, b)
    value = joined([a, b], lambda x, y: np.where(condition.base, x, y))
    if not (either := condition.doubtful).any():
        return value
    gap = distance(a.base, b.base) + (a.reach + b.reach if a.type.rounds else 0)
    flags = (a.flags | b.flags | UNSIGNED * (a.type.rounds and ~(np.abs(value.base) > 0))) * either
    return rounding.widened(value.flagged(flags), np.where(either, gap, 0))


def convert(rounding: Rounding, x: Value, dtype: str) -> Value:
    to, source = Type(dtype), x.type
    if dtype == source.dtype:
        return x
    if source.kind == "c" and to.kind != "c":
        x = Value(f"f{int(source.dtype[1:]) // 2}", x.runs.real, x.flags)
    if to.kind == "b":
        return compare(rounding, "NE", x, Value(x.type.dtype, np.zeros_like(x.base)))
    if not to.rounds and not source.rounds:
        return Value(dtype, x.runs.astype(to.numpy), x.flags)
    if not to.rounds:
        info, whole = np.iinfo(to.numpy), np.trunc(x.base)
        fits = (whole >= info.min) & (whole < float(info.max + 1))
        steady = decision(rounding, np.trunc, x.type.dtype, [x])
        flags = OPEN * (~fits | steady.doubtful | (steady.reach > 0))
        return Value(dtype, np.where(fits, whole, 0).astype(to.numpy), flags)
    runs = wide(x.runs, to)
    base, flags = runs[:1], x.flags & ~UNSIGNED
    is_exact = same(nearest(base, to), base) & (source.rounds or np.abs(base) < 2**53)
    if source.rounds:
        is_exact &= x.reach == 0
        is_exact |= (
            limits_of(dtype).eps <= limits_of(source.dtype).eps
            and limits_of(dtype).most >= limits_of(source.dtype).most
        )
    if to.kind == "f" and nearest(np.array(-1.0), to) != -1:
        # It holds only positive numbers, so any other is out of range.
        flags = flags | OPEN * ~(base > x.reach)
    value = rounding.rounded(
        dtype, runs, flags * (source.kind != "b"), finite(np.abs(base)) * ~is_exact
    )
    # A cast keeps the sign of an exact zero.
    keeps_sign = (base == 0) & is_exact & (x.flags & UNSIGNED == 0)
    value = Value(dtype, value.runs, value.flags & ~(UNSIGNED * keeps_sign))
    if source.kind == "b":
        value = rounding.widened(value, x.doubtful.astype(float))
        return Value(dtype, value.runs, value.flags, is_mask=True)
    return rounding.widened(value, overflow_gap(lambda y: wide(y, to), [x], value))


def bitcast(x: Value, to: Type) -> Value:
    if "c" in (x.type.kind, to.kind) or "b" in (x.type.kind, to.kind):
        raise NoRule
    doubtful = x.flags > 0
    if x.type.rounds:
        doubtful = doubtful | (x.reach > 0) | np.isnan(x.base)
    ratio, shape = to.numpy.itemsize / x.type.numpy.itemsize, x.type.shape
    if ratio < 1:
        shape, doubtful = (*shape, int(1 / ratio)), doubtful[..., None]
    elif ratio > 1:
        shape, doubtful = shape[:-1], doubtful.any(-1)
    array = np.array(x.array(), order="C").reshape(-1).view(to.numpy).reshape(shape)
    return Value(to.dtype, wide(array, to)[None], OPEN * doubtful)


def reduce_precision(rounding: Rounding, x: Value, exponent_bits: int, mantissa_bits: int) -> Value:
    limits, bias = limits_of(x.type.dtype), 2.0 ** (exponent_bits - 1) - 1

    def function(given: Array) -> Array:
        fraction, exponent = np.frexp(given)
        result = np.ldexp(
            np.rint(np.ldexp(fraction, mantissa_bits + 1)), exponent - mantissa_bits - 1
        )
        if 2**bias >= limits.most / 2:
            return np.where(np.abs(result) > limits.most, result * np.inf, result)
        result = np.where(np.abs(result) >= 2 ** (bias + 1), result * np.inf, result)
        return np.where(np.abs(result) < 2 ** (1 - bias), result * 0, result)

    # A denormal has fewer bits than its exponent says.
    is_denormal = (np.abs(x.base) < limits.tiny) & (x.base != 0)
    return arithmetic(rounding, steps(function), x.type.dtype, [x]).flagged(OPEN * is_denormal)


def next_after(rounding: Rounding, x: Value, towards: Value) -> Value:
    x, towards = aligned(x, towards)
    value = rounding.given(np.nextafter(x.array(), towards.array()), x.type)
    last_place = np.abs(x.base) * limits_of(x.type.dtype).eps * (x.reach + towards.reach > 0)
    flags = OPEN * (x.doubtful | towards.doubtful) | UNSIGNED * ~(np.abs(value.base) > 0)
    return rounding.widened(value.flagged(flags), finite(x.reach + last_place))


def apply(rounding: Rounding, name: str, *operands: Value, dtype: str = "") -> Value:
    xs, dtype = aligned(*operands), dtype or operands[0].type.dtype
    if name in TESTS:
        return decision(rounding, TESTS[name], "bool", xs)
    if xs[0].type.rounds:
        if name not in FLOATS or (xs[0].type.kind == "c" and name in ("maximum", "minimum")):
            raise NoRule
        formula = (OF_COMPLEX if xs[0].type.kind == "c" else {}).get(name, FLOATS[name])
        return arithmetic(rounding, formula, dtype, xs)
    if name not in INTEGERS:
        raise NoRule
    bases, doubtful = [x.base for x in xs], any_of(x.doubtful for x in xs)
    base = INTEGERS[name](*bases).astype(xs[0].type.numpy)
    if name in UNDEFINED:
        doubtful = doubtful | UNDEFINED[name](*bases)
    if dtype == "bool" and name in ("and", "or"):
        doubtful = doubtful & ~any_of(~x.doubtful & (x.base == (name == "or")) for x in xs)
    return Value(dtype, base, OPEN * doubtful)


def pointwise(rounding: Rounding, name: str, step: Step, xs: list[Value]) -> Value:
    if any(x.kind in "iu" and x.numpy.kind == "V" for x in [step.type, *(x.type for x in xs)]):
        raise NoRule
    if name == "compare":
        total = word(step, "compare_type") == "TOTALORDER" and xs[0].type.kind == "f"
        return compare(rounding, word(step, "comparison_direction"), xs[0], xs[1], total)
    if name == "select":
        return select(rounding, *xs)
    if name == "next_after":
        return next_after(rounding, *xs)
    if name == "clamp":
        return apply(rounding, "minimum", apply(rounding, "maximum", xs[1], xs[0]), xs[2])
    if name == "convert":
        return convert(rounding, xs[0], step.type.dtype)
    if name == "bitcast_convert":
        value = bitcast(xs[0], step.type)
        return rounding.given(value.base[0], value.type).flagged(value.flags)
    if name == "reduce_precision":
        bits = (int(number(step, f"{part}_bits")) for part in ("exponent", "mantissa"))
        return reduce_precision(rounding, xs[0], *bits)
    return apply(rounding, name, *xs, dtype=step.type.dtype)

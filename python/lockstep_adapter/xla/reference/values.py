"""A value with all that rounding and XLA's liberties can do to it.

A float is held in f64, in several runs side by side. The first, the baseline, never rounds. Each
other gets an error of a rounding's size at every step that is not exact. The true result is taken
to lie within the value's reach: FACTOR times the largest distance of a run from the baseline.
What is not a small error, such as a comparison that may tip, is added to the runs so that the
reach covers it.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from ..module.types import Array, Type, numpy_dtype

RUNS, FACTOR = 8, 8
# Flags of an element. Its sign, as a zero or a NaN, may be either. It stands as it is, but an
# identity of the reals may avoid it in a later step, as in sqrt(x) * sqrt(x). It may be anything.
UNSIGNED, SPOILT, OPEN = np.uint8(1), np.uint8(2), np.uint8(4)
ERRORS = np.concatenate([np.linspace(-1, -0.5, 128), np.linspace(0.5, 1, 128)])


@dataclass(frozen=True)
class Limits:
    eps: float
    tiny: float  # The least normal number.
    most: float
    is_narrow: bool  # Its ops are computed in f32.


@functools.cache
def limits_of(dtype: str) -> Limits:
    info = ml_dtypes.finfo(numpy_dtype(dtype))
    return Limits(float(info.eps), float(info.tiny), float(info.max), info.bits < 32)


def wide(array: Array, type: Type) -> Array:
    return np.asarray(array, {"f": np.float64, "c": np.complex128}.get(type.kind, type.numpy))


def nearest(array: Array, type: Type) -> Array:
    return wide(np.asarray(array).astype(type.numpy), type)


def same(a: Array, b: Array) -> Array:
    return (a == b) | (np.isnan(a) & np.isnan(b))


def finite(array: Array) -> Array:
    return np.where(np.isfinite(array), array, 0)


def root_mean_square(x: Array) -> float:
    size = finite(np.abs(x))
    most = size.max(initial=0)
    return float(most * np.sqrt(np.mean((size / most) ** 2))) if most else 0.0


class Value:
    """Each array has one more axis in front: that of the runs, or of size 1."""

    def __init__(self, dtype: str, runs: Array, flags: Array = 0, is_mask: bool = False) -> None:
        """A mask has been cast from booleans, and at most moved since."""
        self.is_mask = is_mask
        self.runs, self.type = runs, Type(dtype, runs.shape[1:])
        self.base = runs[:1]
        self.flags = np.broadcast_to(np.asarray(flags, np.uint8), self.base.shape)

    @staticmethod
    def unknown(type: Type) -> Value:
        return Value(type.dtype, wide(np.zeros((1, *type.shape), type.numpy), type), OPEN)

    @property
    def is_noisy(self) -> bool:
        return len(self.runs) > 1

    @functools.cached_property
    def reach(self) -> Array:
        if not self.is_noisy:
            return np.zeros(self.base.shape)
        return FACTOR * finite(np.abs(self.runs[1:] - self.base).max(0, keepdims=True))

    @property
    def doubtful(self) -> Array:
        """Where nothing can be computed from it."""
        return self.flags > UNSIGNED

    def may_overflow(self) -> Array:
        return np.isfinite(self.base) & (
            np.abs(self.base) + self.reach > limits_of(self.type.dtype).most
        )

    def moved(self, move: Callable[[Array], Array]) -> Value:
        return Value(self.type.dtype, move(self.runs), move(self.flags), self.is_mask)

    def flagged(self, flags: Array) -> Value:
        return Value(self.type.dtype, self.runs, self.flags | np.asarray(flags, np.uint8))

    def reshaped(self, shape: Any) -> Value:
        return self.moved(lambda x: x.reshape(len(x), *shape))

    def spread(self, shape: Any) -> Value:
        """Broadcast as in NumPy."""
        if self.type.shape == tuple(shape):
            return self
        ranked = self.reshaped((1,) * (len(shape) - self.type.rank) + self.type.shape)
        return ranked.moved(lambda x: np.broadcast_to(x, (len(x), *shape)))

    def array(self) -> Array:
        return np.asarray(self.base[0]).astype(self.type.numpy)


def joined(values: list[Value], join: Callable[..., Array]) -> Value:
    """Moves the elements of several values into one."""
    count = max(len(x.runs) for x in values)
    runs = [np.broadcast_to(x.runs, (count, *x.type.shape)) for x in values]
    return Value(values[0].type.dtype, join(*runs), join(*(x.flags for x in values)))


class Rounding:
    """With `strict` there is one run, which rounds each step to its dtype."""

    def __init__(self, strict: bool, on_gpu: bool) -> None:
        self.strict, self.on_gpu, self.draws = strict, on_gpu, 0

    def errors(self, base: Array) -> Array:
        """Equal numbers round alike, and their errors add up. So these depend on the number."""
        self.draws += 1
        bits = np.array(base.real + 0.5 * base.imag if base.dtype.kind == "c" else base, order="C")
        bits = bits.view(np.uint64) + np.uint64(self.draws * 0x9E3779B97F4A7C15 % 2**64)
        for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
            bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(multiplier)
        bits ^= bits >> np.uint64(32)
        errors = ERRORS[bits.reshape(-1).view(np.uint8).reshape(-1, 8).T[:RUNS]]
        errors[0] = 0
        return errors.reshape(RUNS, *base.shape[1:])

    def shaken(self, runs: Array, amount: Array) -> Array:
        if self.strict or not np.any(amount):
            return runs
        errors = self.errors(runs[:1])
        if runs.dtype.kind == "c":
            errors = errors + 1j * self.errors(runs[:1])
        shaken = runs + errors * finite(amount)
        # A sum with zero would lose the sign of a zero.
        shaken[0] = runs[0]
        return shaken

    def given(self, array: Array, type: Type) -> Value:
        """An input or a constant. XLA may take its denormals for zero."""
        base = wide(array, type)[None]
        if not type.rounds or type.dtype == "f16":
            return Value(type.dtype, base)
        size = np.abs(base)
        flushed = (size < limits_of("f64" if type.dtype in ("f64", "c128") else "f32").tiny) & (
            size > 0
        )
        return self.widened(Value(type.dtype, base), np.where(flushed, size + 1e-320, 0))

    def widened(self, value: Value, gap: Array) -> Value:
        """It may be so far off."""
        if self.strict or not np.any(gap):
            return value
        if not value.type.rounds:
            return value.flagged(OPEN * (gap != 0))
        runs = self.shaken(value.runs, gap * (3 / FACTOR))
        return Value(value.type.dtype, runs, value.flags | OPEN * ~np.isfinite(gap))

    def rounded(self, dtype: str, runs: Array, flags: Array, size: Array) -> Value:
        """The result of arithmetic. It rounds as a number of `size` does, and is exact for 0."""
        type, limits, base = Type(dtype), limits_of(dtype), runs[:1]
        if self.strict:
            return Value(dtype, nearest(runs, type), flags)
        amount = size * (limits.eps * (0.5 if limits.is_narrow else 2))
        magnitude = np.abs(base)
        if (small := (magnitude < 4 * limits.tiny) & ((size > 0) | (magnitude > 0))).any():
            # XLA flushes denormals, but those of f16 are normal numbers of f32.
            is_kept = limits.tiny > 1e-30
            amount = amount + small * (limits.tiny * (limits.eps * (size > 0) if is_kept else 1))
        runs = self.shaken(runs, amount)
        flags = flags | UNSIGNED * ~(magnitude > 0)
        if not np.isfinite(runs).all():
            settled = np.isfinite(runs).all(0) | (same(runs, base).all(0) & (type.kind == "f"))
            flags = flags | OPEN * ~settled
        value = Value(dtype, runs, flags)
        # Such dtypes have no infinity to overflow to.
        lacks_infinity = type.kind == "c" or type.numpy.itemsize == 1
        return (
            value.flagged(OPEN * (value.may_overflow() | np.isinf(base)))
            if lacks_infinity
            else value
        )

"""Holds XLA's results to the reference's, or to those of another compile. docs/xla.md has the rules."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ..module.types import Array, Type
from .values import FACTOR, OPEN, UNSIGNED, Value, finite, limits_of, nearest, same, wide

Tolerance = tuple[float, float] | None  # Relative and absolute.
MOST_SLIGHT_ULPS = 4


@dataclass
class Mismatch:
    signature: str
    detail: str
    element: int = 0
    # What that element may be.
    expected: complex = 0
    tolerance: float = 0
    result: int = 0
    call: int = 0


@dataclass
class Share:
    elements: int
    judged: int


@dataclass
class Verdict:
    mismatch: Mismatch | None = None
    shares: dict[str, Share] = field(default_factory=dict)  # By the result's label.


def describe(wrong: Array, at: int, expected: Array, actual: Array, labels: tuple[str, str]) -> str:
    place = [*map(int, np.unravel_index(at, wrong.shape))]
    return (
        f"differs in {wrong.sum()} of {wrong.size} elements, as at {place}: "
        f"{actual.flat[at].item()!r} {labels[1]}, {expected.flat[at].item()!r} {labels[0]}"
    )


def signs_differ(a: Array, b: Array) -> Array:
    return (a == 0) & (b == 0) & (np.signbit(a.real) != np.signbit(b.real))


def compare_bits(
    right: Value, expected: Array, actual: Array, labels: tuple[str, str]
) -> tuple[Mismatch | None, Share]:
    """The reference only says what may differ between two runs."""
    a, b = wide(expected, right.type), wide(actual, right.type)
    settled = right.flags[0] & OPEN == 0
    wrong = settled & (~same(a, b) | (right.type.rounds and signs_differ(a, b)))
    share = Share(a.size, int(settled.sum()))
    if not wrong.any():
        return None, share
    at = int(wrong.argmax())
    return Mismatch("wrong bits", describe(wrong, at, a, b, labels), at), share


def is_within(actual: Array, base: Array, allowed: Array, type: Type) -> Array:
    close = same(actual, base) | (np.abs(actual - base) <= allowed)
    if type.kind == "c":
        return close
    # The ends round too, and may overflow.
    return close | (
        (nearest(base - allowed, type) <= actual) & (actual <= nearest(base + allowed, type))
    )


def gain_error(right: Value, actual: Array, judged: Array) -> str:
    """A result that is scaled a little stays within each element's reach, but shows as a whole."""
    kept = judged & np.isfinite(right.runs).all(0) & np.isfinite(actual) & (right.reach[0] > 0)
    if kept.sum() < 16 or not (most := np.abs(right.base[0][kept]).max()):
        return ""
    runs, actual = right.runs[:, kept] / most, actual[kept] / most
    base, errors = runs[0], runs[1:] - runs[0]
    size = np.vdot(base, base).real
    gain = np.vdot(base, actual - base).real / size
    # Errors need not average out, as in a sum that stalls or a function with a bias.
    bias = np.sqrt(np.mean(np.abs(errors) ** 2) * len(base) / size)
    limit = FACTOR * np.abs((errors @ base.conj()).real).max() / size + 3 * bias
    return f"as a whole it is scaled by {1 + gain:.6g}" if abs(gain) > limit else ""


def judge(
    right: Value, given: Array, label: str, tolerance: Tolerance
) -> tuple[Mismatch | None, Share]:
    type, base, flags = right.type, right.base[0], right.flags[0]
    actual, settled = wide(given, type), flags & OPEN == 0
    if not type.rounds:
        allowed, wrong, judged = np.zeros(base.shape), settled & (actual != base), settled
    else:
        size = finite(np.abs(base))
        allowed = tolerance[1] + tolerance[0] * size if tolerance else right.reach[0]
        close = same(actual, base) | (np.abs(actual - base) <= allowed)
        wrong = settled & ~(close if tolerance else is_within(actual, base, allowed, type))
        typical = np.quantile(size[settled], 0.75) if settled.any() else 0
        cancels = size.max(initial=0) <= 1e-4 * allowed.max(initial=0) < limits_of(type.dtype).eps
        judged = settled & (
            (allowed < np.maximum(size, typical))
            | (allowed == 0)
            | cancels
            | bool(tolerance)
            | ~np.isfinite(base)
        )
    share, signature, note = Share(base.size, int(judged.sum())), "wrong value", ""
    error = np.nan_to_num(np.abs(actual - base), nan=np.inf) if type.rounds else np.ones(base.shape)
    if type.rounds and not tolerance and not wrong.any():
        if right.is_noisy and (note := gain_error(right, actual, judged)):
            wrong, allowed = judged & (error > 0), finite(error) / 2
        else:
            wrong = settled & (flags & UNSIGNED == 0) & (allowed == 0) & signs_differ(actual, base)
            signature = "sign of zero"
    elif type.rounds and not tolerance:
        slight = MOST_SLIGHT_ULPS * limits_of(type.dtype).eps * size
        signature = "bits changed within rounding" if (error <= slight)[wrong].all() else signature
    if not wrong.any():
        return None, share
    excess = error / np.where(allowed > 0, allowed, 1) if not note else error
    at = int(np.where(wrong, excess + 1, 0).argmax())
    most = float(np.broadcast_to(allowed, base.shape).flat[at])
    if not note and most:
        note = f"{'the tolerance' if tolerance else 'rounding'} explains {most:.2g}"
    labels = ("step by step" if tolerance or not type.rounds else "in float64", label)
    detail = "\n".join(filter(None, [describe(wrong, at, base, actual, labels), note]))
    return Mismatch(signature, detail, at, base.flat[at].item(), most), share

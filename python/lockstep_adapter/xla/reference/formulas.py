"""What each elementwise op computes, as StableHLO and CHLO define it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from ..module.types import Array


@dataclass(frozen=True)
class Formula:
    function: Callable[..., Array]
    ulps: float = 2  # Its error in f32 and f64, as a multiple of one rounding.
    least: float = 0  # Smaller results have the absolute error of one of this size.
    # Where it needs no rounding, given that the result fits its dtype.
    is_exact: Callable[..., Array] | None = None
    is_linear: bool = False
    jumps: bool = False
    has_poles: bool = False
    underflows: bool = False  # Even f64 may give 0 for what is not.
    is_sensitive: bool = False  # Its last operand may be rounded again on the way.
    is_open: Callable[..., Array] | None = None  # Where implementations differ.
    reads_signs: bool = False  # Of zeros.


def always(*_: Array) -> bool:
    return True


def sum_is_exact(result: Array, a: Array, b: Array) -> Array:
    """One that only happens to fit would round in another order, as in (x + 0.1) + 0.2."""
    is_short = lambda x: (np.round(x * 16) == x * 16) & (np.abs(x) < 2**48)
    return (is_short(a) & is_short(b)) | (a == 0) | (b == 0)


def fit_f32(result: Array, a: Array, b: Array) -> Array:
    is_short = lambda x: x.astype(np.complex64 if x.dtype.kind == "c" else np.float32) == x
    return (is_short(a) & is_short(b) & (result.dtype.kind == "f")) | (a == 0) | (b == 0)


def exact(function: Callable[..., Array], is_linear: bool = False) -> Formula:
    return Formula(function, 1, is_exact=always, is_linear=is_linear)


def steps(function: Callable[..., Array]) -> Formula:
    return Formula(function, is_exact=always, jumps=True)


def sign(x: Array) -> Array:
    return np.where(x == 0, x, x / np.abs(x) if x.dtype.kind == "c" else np.sign(x))


def round_away(x: Array) -> Array:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def pair(real: Array, imaginary: Array) -> Array:
    result = np.empty(np.broadcast_shapes(real.shape, imaginary.shape), np.complex128)
    result.real, result.imag = real, imaginary
    return result


is_zero = lambda result, a, *_: (a == 0) & (result == 0)
FLOATS = {
    "add": Formula(np.add, 1, is_exact=sum_is_exact, is_linear=True),
    "subtract": Formula(np.subtract, 1, is_exact=sum_is_exact, is_linear=True),
    "multiply": Formula(np.multiply, 1, is_exact=fit_f32, underflows=True, is_linear=True),
    "square": Formula(np.square, 1, is_exact=lambda r, a: fit_f32(r, a, a), underflows=True),
    # A quotient may become a product with the reciprocal.
    "divide": Formula(
        np.divide, 1.5, is_exact=is_zero, underflows=True, has_poles=True, reads_signs=True
    ),
    "remainder": Formula(np.fmod, is_exact=always, jumps=True, has_poles=True),
    "maximum": exact(np.maximum),
    "minimum": exact(np.minimum),
    "negate": exact(np.negative, True),
    "abs": exact(np.abs),
    "sign": steps(sign),
    "floor": steps(np.floor),
    "ceil": steps(np.ceil),
    "round_nearest_even": steps(np.rint),
    "round_nearest_afz": steps(round_away),
    "complex": exact(pair, True),
    "real": exact(np.real, True),
    "imag": exact(np.imag, True),
    "conj": exact(np.conj, True),
    "sqrt": Formula(np.sqrt, 1, is_exact=is_zero),
    "rsqrt": Formula(lambda x: 1 / np.sqrt(x), has_poles=True, reads_signs=True),
    "cbrt": Formula(np.cbrt, 4),
    "exponential": Formula(np.exp, underflows=True, is_sensitive=True),
    "exponential_minus_one": Formula(np.expm1),
    "log": Formula(np.log),
    "log_plus_one": Formula(np.log1p),
    "logistic": Formula(special.expit, underflows=True, is_sensitive=True),
    "power": Formula(
        np.power, 4, underflows=True, is_sensitive=True, has_poles=True, reads_signs=True
    ),
    "sine": Formula(np.sin),
    "cosine": Formula(np.cos),
    "tan": Formula(np.tan, has_poles=True),
    "tanh": Formula(np.tanh),
    "atan2": Formula(np.arctan2, jumps=True, reads_signs=True),
    "asin": Formula(np.arcsin),
    "acos": Formula(np.arccos),
    "atan": Formula(np.arctan),
    "sinh": Formula(np.sinh, 4, is_sensitive=True),
    "cosh": Formula(np.cosh, 4, is_sensitive=True),
    "asinh": Formula(np.arcsinh),
    "acosh": Formula(np.arccosh),
    "atanh": Formula(np.arctanh),
    "erf": Formula(special.erf),
    "erfc": Formula(special.erfc, 16, underflows=True, is_sensitive=True),
    "erf_inv": Formula(special.erfinv, 16, is_sensitive=True),
    "bessel_i1e": Formula(special.i1e, 8),
    "lgamma": Formula(
        lambda x: np.where(np.isinf(x), np.inf, special.gammaln(x)),
        8,
        2,
        is_sensitive=True,
        has_poles=True,
    ),
    "digamma": Formula(
        special.digamma,
        8,
        2,
        is_open=lambda x: (x <= 0) & (x % 1 == 0),
        is_sensitive=True,
        has_poles=True,
    ),
}
OF_COMPLEX = {"abs": Formula(np.abs, is_exact=is_zero), "sign": Formula(sign, is_exact=is_zero)}
WITHOUT_CUTS = (np.exp, np.expm1, np.sin, np.cos)
TESTS = {
    "is_finite": np.isfinite,
    "is_inf": np.isinf,
    "is_pos_inf": np.isposinf,
    "is_neg_inf": np.isneginf,
}
COMPARISONS = {
    "EQ": np.equal,
    "NE": np.not_equal,
    "LT": np.less,
    "LE": np.less_equal,
    "GT": np.greater,
    "GE": np.greater_equal,
}


def unsigned(x: Array) -> Array:
    return x.astype(f"u{x.itemsize}")


def shift(function: Callable[[Array, Array], Array], kind: str) -> Callable[..., Array]:
    """By the width or more, all bits are shifted out."""

    def shifted(x: Array, count: Array) -> Array:
        bits, last = x.astype(f"{kind}{x.itemsize}"), 8 * x.itemsize - 1
        result = function(bits, np.minimum(unsigned(count), last).astype(bits.dtype))
        return np.where((unsigned(count) > last) & (kind == "u"), 0, result)

    return shifted


def count_bits(x: Array) -> Array:
    bits = np.unpackbits(np.array(x, order="C").reshape(-1).view(np.uint8))
    return bits.reshape(*x.shape, 8 * x.itemsize).sum(-1)


def leading_zeros(x: Array) -> Array:
    bits = unsigned(x)
    for step in (1, 2, 4, 8, 16, 32)[: 2 + x.itemsize.bit_length()]:
        bits = bits | (bits >> bits.dtype.type(step))
    return count_bits(~bits)


def integer_power(a: Array, b: Array) -> Array:
    inverse = (
        np.where(a == 1, 1, np.where(a == -1, 1 - 2 * (b & 1), 0)) if a.dtype.kind == "i" else a
    )
    return np.where(b < 0, inverse, np.power(a, np.maximum(b, 0)))


def has_no_quotient(a: Array, b: Array) -> Array:
    return (b == 0) | ((a == np.iinfo(a.dtype).min) & (b == -1) if a.dtype.kind == "i" else False)


def power_overflows(a: Array, b: Array) -> Array:
    return np.abs(a.astype(float)) ** np.maximum(b.astype(float), 0) > np.iinfo(a.dtype).max


INTEGERS: dict[str, Callable[..., Array]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "square": np.square,
    "divide": lambda a, b: (a - np.fmod(a, b)) // b,
    "remainder": np.fmod,
    "power": integer_power,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "negate": np.negative,
    "abs": np.abs,
    "sign": np.sign,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.invert,
    "shift_left": shift(np.left_shift, "u"),
    "shift_right_logical": shift(np.right_shift, "u"),
    "shift_right_arithmetic": shift(np.right_shift, "i"),
    "popcnt": count_bits,
    "count_leading_zeros": leading_zeros,
}
# Where the result is left to the implementation.
UNDEFINED = {"divide": has_no_quotient, "remainder": has_no_quotient, "power": power_overflows}

"""Recipes for elementwise ops. A recipe adds one op, named `op`, and what its operands need."""

from __future__ import annotations

import numpy as np

from .draft import Draft, Unfit

# By the kinds of dtype that they take.
UNARY = {
    "fi": "abs sign",
    "fiuc": "negate",
    "iub": "not",
    "iu": "popcnt count_leading_zeros",
    "fc": "exponential log sqrt",
    "f": """exponential_minus_one log_plus_one rsqrt cbrt logistic tanh sine cosine tan floor ceil
        round_nearest_even round_nearest_afz chlo.erf chlo.erfc chlo.erf_inv chlo.asin chlo.acos
        chlo.atan chlo.sinh chlo.cosh chlo.asinh chlo.acosh chlo.atanh chlo.lgamma chlo.digamma
        chlo.square chlo.bessel_i1e""",
}
BINARY = {
    "fiubc": "add multiply",
    "fiuc": "subtract divide",
    "fiub": "maximum minimum",
    "fiu": "remainder power",
    "iub": "and or xor",
    "iu": "shift_left shift_right_logical shift_right_arithmetic",
    "f": "atan2",
}
KINDS = {
    op: kinds for table in (UNARY, BINARY) for kinds, ops in table.items() for op in ops.split()
}
OF_POSITIVE = ("log", "sqrt", "rsqrt", "log_plus_one", "chlo.acosh", "power")
OF_FRACTIONS = ("chlo.asin", "chlo.acos", "chlo.atanh", "chlo.erf_inv")


def within_domain(d: Draft, op: str, x: str) -> str:
    if d.types[x].kind != "f" or d.chance(0.2):
        return x
    if op in OF_POSITIVE:
        return d.emit(d.rng.choice(["abs", "abs", "exponential"]), [x])
    return d.emit(d.rng.choice(["tanh", "sine"]), [x]) if op in OF_FRACTIONS else x


def unary(d: Draft, op: str) -> None:
    d.emit(op, [within_domain(d, op, d.pick(KINDS[op])[0])])


def binary(d: Draft, op: str) -> None:
    x, type = d.pick(KINDS[op])
    operands = [within_domain(d, op, x), d.like(type)]
    d.emit(op, operands[:: -1 if d.chance(0.25) else 1])


def compare(d: Draft, op: str) -> None:
    x, type = d.pick()
    d.compare(x, d.like(type), total=d.chance(0.15))


def select(d: Draft, op: str) -> None:
    x, type = d.pick("fiubc")
    condition = d.like(type.of("bool").shaped(() if d.chance(0.15) else type.shape))
    d.emit(op, [condition, *d.rng.sample([x, d.like(type)], 2)], type)


def clamp(d: Draft, op: str) -> None:
    x, type = d.pick("fiu")
    low, high = (d.like(type.shaped(()) if d.chance(0.4) else type) for _ in range(2))
    d.emit(op, [low, x, high], type)


def convert(d: Draft, op: str) -> None:
    x, type = d.pick()
    unusual = d.is_free and type.kind == "f" and d.chance(0.1)
    to = d.rng.choice(["f8E4M3FN", "f8E5M2"] if unusual else d.dtypes)
    y = d.emit(op, [x], type.of(to))
    if unusual:
        d.hidden.add(y)
        d.emit(op, [y], type)


def bitcast_convert(d: Draft, op: str) -> None:
    x, type = d.pick("fiu")
    to = type.of(d.rng.choice([x for x in d.dtypes if x != "bool"]))
    ratio = to.numpy.itemsize / type.numpy.itemsize
    if ratio > 1 and type.shape[-1:] != (ratio,):
        raise Unfit
    shape = type.shape[:-1] if ratio > 1 else (*type.shape, *[int(1 / ratio)] * (ratio < 1))
    d.emit(op, [x], to.shaped(shape))


def reduce_precision(d: Draft, op: str) -> None:
    bits: dict[str, int] = {
        "exponent_bits": d.rng.choice([3, 5, 8, 11]),
        "mantissa_bits": d.rng.choice([1, 2, 7, 10, 23]),
    }
    d.emit(op, [d.pick("f")[0]], None, **{name: f"{x} : i32" for name, x in bits.items()})


def is_finite(d: Draft, op: str) -> None:
    x, type = d.pick("f")
    d.emit(op, [x], type.of("bool"))


def complex_value(d: Draft) -> str:
    if name := d.existing(lambda x: x.kind == "c", 0.7):
        return name
    x, type = d.pick("f")
    if type.dtype not in ("f32", "f64") or not d.is_free:
        raise Unfit
    return d.emit("complex", [x, d.like(type)], type.of(f"c{16 * type.numpy.itemsize}"))


def complex_part(d: Draft, op: str) -> None:
    type = d.types[x := complex_value(d)]
    op = d.rng.choice(["real", "imag", "abs"]) if op == "complex" else op
    d.emit(op, [x], type.of(f"f{4 * type.numpy.itemsize}"))


def iota(d: Draft, op: str) -> None:
    x, type = d.pick("fiu", 1)
    if max(type.shape) > np.iinfo(np.int8).max and type.numpy.itemsize == 1:
        raise Unfit
    counted = d.emit(op, [], type, iota_dimension=d.rng.randrange(type.rank))
    d.compare(counted, d.like(type)) if d.chance(0.4) else d.emit("add", [x, counted])


RECIPES = [
    *((op, 0.25 if "." in op else 0.6, unary) for ops in UNARY.values() for op in ops.split()),
    *(
        (op, 4 if "f" in kinds and len(kinds) > 3 else 1, binary)
        for kinds, ops in BINARY.items()
        for op in ops.split()
    ),
    ("compare", 3, compare),
    ("select", 4, select),
    ("clamp", 1.5, clamp),
    ("convert", 5, convert),
    ("bitcast_convert", 1, bitcast_convert),
    ("reduce_precision", 0.5, reduce_precision),
    ("is_finite", 0.3, is_finite),
    *((op, 0.4, complex_part) for op in ("complex", "real", "imag")),
    ("iota", 1.5, iota),
]

"""Recipes for dots, convolutions and linear algebra."""

from __future__ import annotations

import numpy as np

from ..module.types import Type
from .draft import Draft, Unfit
from .elementwise import complex_value
from .shapes import record

WIDER = {"bf16": "f32", "f16": "f32", "i8": "i32", "i16": "i32", "u8": "u32"}


def options(d: Draft, type: Type) -> tuple[str, dict[str, str]]:
    """The result's dtype, and the precision."""
    wider = WIDER.get(type.dtype, type.dtype)
    highest = "#stablehlo<precision HIGHEST>"
    given = {"precision_config": f"[{highest}, {highest}]"} if d.chance(0.5) else {}
    return wider if wider in d.dtypes and d.chance(0.4) else type.dtype, given


def dot_general(d: Draft, op: str) -> None:
    x, type = d.pick("fiuc", 1)
    shared = d.some(range(type.rank), d.chance(0.95))[:3]
    batch = shared[1:][: d.rng.randint(0, 2)]
    inner = [i for i in shared if i not in batch]
    free = [d.rng.choice([1, 2, 3, 8, 17, 32]) for _ in range(d.rng.choice([0, 1, 1, 1, 2]))]
    places = d.rng.sample(range(len(shared) + len(free)), len(shared))
    at, rest = dict(zip(shared, places)), iter(free)
    sizes = {place: type.shape[i] for i, place in at.items()}
    other = d.like(
        type.shaped(sizes[i] if i in sizes else next(rest) for i in range(len(shared) + len(free)))
    )
    own = [n for i, n in enumerate(type.shape) if i not in shared]
    sides = [(x, batch, inner, own), (other, [at[i] for i in batch], [at[i] for i in inner], free)]
    left, right = sides[:: d.rng.choice([1, -1])]
    numbers = record(
        "dot",
        lhs_batching_dimensions=left[1],
        rhs_batching_dimensions=right[1],
        lhs_contracting_dimensions=left[2],
        rhs_contracting_dimensions=right[2],
    )
    dtype, more = options(d, type)
    result = Type(dtype, (*(type.shape[i] for i in batch), *left[3], *right[3]))
    d.emit(op, [left[0], right[0]], result, dot_dimension_numbers=numbers, **more)


class Window:
    def __init__(self, d: Draft, shape: list[int], plain: bool = False) -> None:
        draw = lambda *choices: [d.rng.choice(choices) for _ in shape]
        self.sizes, self.strides = draw(1, 1, 2, 2, 3, 4), draw(1, 1, 1, 2, 3)
        self.gaps, self.dilations = (draw(1) if plain else draw(1, 1, 1, 1, 2, 3) for _ in range(2))
        self.ends = [
            *zip(draw(0, 0, 0, 1, 2, 1 if plain else -1), draw(0, 0, 0, 1, 2, 1 if plain else -1))
        ]
        if shape and not plain and d.chance(0.15):
            self.run_along(d.rng.randrange(len(shape)), shape, d.chance(0.5))
        padded = [
            (n - 1) * gap + 1 + sum(ends) for n, gap, ends in zip(shape, self.gaps, self.ends)
        ]
        self.sizes = [
            min(k, (n - 1) // step + 1) for k, n, step in zip(self.sizes, padded, self.dilations)
        ]
        if min(padded + shape, default=1) < 1:
            raise Unfit
        spans = [(size - 1) * dilation + 1 for size, dilation in zip(self.sizes, self.dilations)]
        self.shape = [
            (n - span) // stride + 1 for n, span, stride in zip(padded, spans, self.strides)
        ]
        self.padding = f"dense<{[*map(list, self.ends)] or ''}> : tensor<{len(shape)}x2xi64>"

    def run_along(self, axis: int, shape: list[int], backwards: bool) -> None:
        """As JAX writes a running sum."""
        self.sizes, self.strides, self.gaps, self.dilations = ([1] * len(shape) for _ in range(4))
        self.ends, self.sizes[axis] = [(0, 0)] * len(shape), shape[axis]
        self.ends[axis] = (0, shape[axis] - 1) if backwards else (shape[axis] - 1, 0)


def convolution(d: Draft, op: str) -> None:
    x, type = d.pick("f" if d.chance(0.85) else "i", 3)
    if type.rank > 5 or not type.size:
        raise Unfit
    spatial = [str(i) for i in range(type.rank - 2)]
    usual = lambda a, b: d.rng.choice(
        [[a, b, *spatial], [a, *spatial, b], d.some([a, b, *spatial], type.rank)]
    )
    layouts = [usual("b", "f"), usual("o", "i"), usual("b", "f")]
    given = dict(zip(layouts[0], type.shape))
    w = Window(d, [given[i] for i in spatial])
    grouped = d.rng.choice(["", "", "", "f", "f", "b"])
    groups = (
        d.rng.choice([n for n in range(1, given[grouped] + 1) if given[grouped] % n == 0])
        if grouped
        else 1
    )
    features, batches = (groups if grouped == x else 1 for x in "fb")
    outputs = groups * d.rng.choice([1, 1, 2, 3, 8])
    kernel = {"o": outputs, "i": given["f"] // features} | dict(zip(spatial, w.sizes))
    result = {"b": given["b"] // batches, "f": outputs} | dict(zip(spatial, w.shape))
    dtype, more = options(d, type)
    d.emit(
        op,
        [x, d.like(type.shaped(kernel[i] for i in layouts[1]))],
        Type(dtype, tuple(result[i] for i in layouts[2])),
        dimension_numbers="#stablehlo.conv<[{}]x[{}]->[{}]>".format(*map(", ".join, layouts)),
        window_strides=w.strides,
        padding=w.padding,
        lhs_dilation=w.gaps,
        rhs_dilation=w.dilations,
        feature_group_count=features,
        batch_group_count=batches,
        **more,
    )


def dominant(d: Draft, type: Type) -> str:
    """Symmetric matrices with a large diagonal."""
    if type.dtype not in ("f32", "f64") or not 0 < (size := type.shape[-1]) <= 33:
        raise Unfit
    array = d.numbers.uniform(-1, 1, type.shape)
    return d.input(
        (array + array.swapaxes(-1, -2) + 2 * size * np.eye(size)).astype(type.numpy), type
    )


def triangular_solve(d: Draft, op: str) -> None:
    b, type = d.pick("f", 2)
    size = type.shape[-2 if (left := d.chance(0.5)) else -1]
    a = dominant(d, type.shaped([*type.shape[:-2], size, size]))
    how = f"#stablehlo<transpose {d.rng.choice(['NO_TRANSPOSE', 'TRANSPOSE', 'ADJOINT'])}>"
    d.emit(
        op,
        [a, b],
        type,
        left_side=left,
        lower=d.chance(0.5),
        unit_diagonal=size < 8 and d.chance(0.3),
        transpose_a=how,
    )


def cholesky(d: Draft, op: str) -> None:
    size = d.rng.choice([1, 2, 3, 8, 17])
    d.emit(
        op, [dominant(d, Type(d.dtype("f"), (*d.shape(most=4), size, size)))], lower=d.chance(0.5)
    )


def fft(d: Draft, op: str) -> None:
    x = complex_value(d) if d.chance(0.6) else d.pick("f", 1)[0]
    if (
        (type := d.types[x]).dtype not in ("f32", "f64", "c64", "c128")
        or not type.rank
        or not type.size
    ):
        raise Unfit
    lengths = [*type.shape[-d.rng.randint(1, 3) :]]
    emit = lambda kind, y, result: d.emit(
        op, [y], result, fft_type=f"#stablehlo<fft_type {kind}>", fft_length=lengths
    )
    if type.kind == "c":
        emit(d.rng.choice(["FFT", "IFFT"]), x, type)
        return
    half = Type(f"c{16 * type.numpy.itemsize}", (*type.shape[:-1], lengths[-1] // 2 + 1))
    spectrum = emit("RFFT", x, half)
    if d.chance(0.5):
        emit("IRFFT", spectrum, type)


def batch_norm(d: Draft, op: str) -> None:
    x, type = d.pick("f", 2)
    if not type.size:
        raise Unfit
    line = type.shaped([type.shape[axis := d.rng.randrange(type.rank)]])
    operands, types = [x, d.like(line), d.like(line)], [type, line, line]
    if op == "batch_norm_inference":
        operands, types = [*operands, d.like(line), d.emit("abs", [d.like(line)])], [type]
    d.emit_all(op, operands, types, epsilon="1.0e-03 : f32", feature_index=axis)


RECIPES = [
    ("dot_general", 7, dot_general),
    ("convolution", 4, convolution),
    ("triangular_solve", 0.5, triangular_solve),
    ("cholesky", 0.2, cholesky),
    ("fft", 0.7, fft),
    ("batch_norm_inference", 0.3, batch_norm),
    ("batch_norm_training", 0.3, batch_norm),
]

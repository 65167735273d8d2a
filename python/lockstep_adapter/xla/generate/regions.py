"""Recipes for ops whose regions take scalars: reductions, windows, scatters and sorts."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..module.function import Function
from ..module.types import Type
from .draft import Draft, Unfit
from .products import Window
from .shapes import Windows, record

COMBINERS = {"f": "add add add maximum minimum multiply", "b": "and or xor"}
COMBINERS |= dict.fromkeys("iu", "add add maximum minimum multiply and or xor")


def identity(op: str, type: Type) -> Any:
    if op in ("maximum", "minimum"):
        info = None if type.kind == "f" else np.iinfo(type.numpy)
        ends = (info.min, info.max) if info else (-np.inf, np.inf)
        return np.array(ends[op == "minimum"], type.numpy)
    return ~np.zeros((), type.numpy) if op == "and" else int(op == "multiply")


def combiner(d: Draft, types: list[Type], ops: list[str]) -> Function:
    """Each value is combined by itself. The op "" takes the second."""
    with d.region([x.shaped(()) for x in types * 2]) as body:
        pairs = zip(ops, [*body.inputs], [*body.inputs][len(ops) :])
        body.outputs = [d.emit(op, d.rng.sample([a, b], 2)) if op else b for op, a, b in pairs]
    return body


def best_and_place(d: Draft, types: list[Type], direction: str) -> Function:
    with d.region([x.shaped(()) for x in types * 2]) as body:
        a, i, b, k = body.inputs
        is_better = d.compare(a, b, direction)
        is_first = d.emit("and", [d.compare(a, b, "EQ"), d.compare(i, k, "LT")])
        wins = d.emit("or", [is_better, is_first])
        body.outputs = [d.emit("select", [wins, x, y], d.types[x]) for x, y in ((a, b), (i, k))]
    return body


def folded(d: Draft, x: str) -> tuple[list[str], list[Type], Function]:
    """Operands with their initial values, their types, and a body that any order suits."""
    type, operands = d.types[x], [x]
    if type.kind != "b" and d.chance(0.15):
        op, places = d.rng.choice(["maximum", "minimum"]), type.of("i32")
        operands.append(d.emit("iota", [], places, iota_dimension=d.rng.randrange(type.rank)))
        types, inits = [type, places], [identity(op, type), np.iinfo(np.int32).max]
        body = best_and_place(d, types, "GT" if op == "maximum" else "LT")
    else:
        operands += [d.like(type.of(d.dtype()))] if d.chance(0.15) else []
        types = [d.types[y] for y in operands]
        ops = [d.rng.choice(COMBINERS[y.kind].split()) for y in types]
        inits, body = [*map(identity, ops, types)], combiner(d, types, ops)
    return operands + [d.constant(y, t.shaped(())) for y, t in zip(inits, types)], types, body


def reduce(d: Draft, op: str) -> None:
    x, type = d.pick(least_rank=1)
    axes, (operands, types, body) = d.some(range(type.rank), d.chance(0.97)), folded(d, x)
    shape = [n for i, n in enumerate(type.shape) if i not in axes]
    d.emit_all(op, operands, [y.shaped(shape) for y in types], [body], dimensions=axes)


def reduce_window(d: Draft, op: str) -> None:
    x, type = d.pick(least_rank=1)
    w, (operands, types, body) = Window(d, [*type.shape]), folded(d, x)
    d.emit_all(
        op,
        operands,
        [y.shaped(w.shape) for y in types],
        [body],
        window_dimensions=w.sizes,
        window_strides=w.strides,
        base_dilations=w.gaps,
        window_dilations=w.dilations,
        padding=w.padding,
    )


def select_and_scatter(d: Draft, op: str) -> None:
    x, type = d.pick("fi", 1)
    w, scalar = Window(d, [*type.shape], plain=True), type.shaped(())
    if any(max(ends) >= size for ends, size in zip(w.ends, w.sizes)):
        raise Unfit
    with d.region([scalar] * 2) as picks:
        a, b = picks.inputs
        picks.outputs = [d.compare(a, b, d.rng.choice(["GE", "LE"]))]
    operands = [x, d.like(type.shaped(w.shape)), d.constant(0, scalar)]
    regions = [picks, combiner(d, [type], ["add"])]
    d.emit(
        op,
        operands,
        type,
        regions,
        window_dimensions=w.sizes,
        window_strides=w.strides,
        padding=w.padding,
    )


def scatter(d: Draft, op: str) -> None:
    x, type = d.pick(least_rank=1)
    w, operands = (
        Windows(d, type.shape),
        [x] + ([d.like(type.of(d.dtype()))] if d.chance(0.1) else []),
    )
    types = [d.types[y] for y in operands]
    body = combiner(
        d, types, [d.rng.choice([*COMBINERS[y.kind].split(), "", "", ""]) for y in types]
    )
    numbers = record(
        "scatter",
        update_window_dims=w.axes,
        inserted_window_dims=w.collapsed,
        input_batching_dims=w.batch,
        scatter_indices_batching_dims=w.indices_batch,
        scatter_dims_to_operand_dims=w.map,
        index_vector_dim=w.vector,
    )
    operands += [w.indices, *(d.like(y.shaped(w.shape)) for y in types)]
    d.emit_all(op, operands, types, [body], scatter_dimension_numbers=numbers)


def sort(d: Draft, op: str) -> None:
    x, type = d.pick(least_rank=1)
    axis, operands = d.rng.randrange(type.rank), [x]
    for _ in range(d.rng.choice([0, 1, 1, 2])):
        places = d.chance(0.5) and d.emit("iota", [], type.of("i32"), iota_dimension=axis)
        operands.append(places or d.like(type.of(d.dtype())))
    types = [d.types[y] for y in operands]
    with d.region([y.shaped(()) for y in types for _ in range(2)]) as less:
        a, b, *others = less.inputs
        total = d.chance(0.7)
        less.outputs = [d.compare(a, b, d.rng.choice(["LT", "GT"]), total)]
        if others and d.chance(0.3):
            tied = d.emit(
                "and", [d.compare(a, b, "EQ", total), d.compare(others[0], others[1], "LT", True)]
            )
            less.outputs = [d.emit("or", [*less.outputs, tied])]
    d.emit_all(op, operands, types, [less], dimension=axis, is_stable=d.chance(0.7))


def top_k(d: Draft, op: str) -> None:
    x, type = d.pick("fiu", 1)
    k = d.rng.randint(min(1, type.shape[-1]), type.shape[-1])
    result = type.shaped([*type.shape[:-1], k])
    d.emit_all(op, [x], [result, result.of("i32")], k=k)


def mapped(d: Draft, op: str) -> None:
    x, type = d.pick()
    other = d.like(type)
    body = combiner(d, [type], [d.rng.choice(COMBINERS[type.kind].split())])
    d.emit(op, [x, other], type, [body], dimensions=[*range(type.rank)])


RECIPES = [
    ("reduce", 7, reduce),
    ("reduce_window", 3, reduce_window),
    ("select_and_scatter", 1.5, select_and_scatter),
    ("scatter", 3.5, scatter),
    ("sort", 2, sort),
    ("chlo.top_k", 0.7, top_k),
    ("map", 0.3, mapped),
]

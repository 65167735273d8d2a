"""Recipes for ops that move elements."""

from __future__ import annotations

import math
from typing import Any

from .draft import Draft, Unfit

ANY = "fiubc"


def record(name: str, **fields: Any) -> str:
    given = ", ".join(f"{key} = {value}" for key, value in fields.items() if value != [])
    return f"#stablehlo.{name}<{given}>"


def reshape(d: Draft, op: str) -> None:
    x, type = d.pick(ANY)
    shape = [*type.shape]
    for _ in range(d.rng.randint(1, 3)):
        at = d.rng.randint(0, len(shape))
        size = math.prod(shape[at : (end := at + d.rng.randint(0, 2))])
        factor = d.rng.choice([n for n in range(1, size + 1) if size % n == 0] or [1])
        shape[at:end] = [factor, size // factor] if d.chance(0.5) else [size]
    d.emit(op, [x], type.shaped(shape))


def transpose(d: Draft, op: str) -> None:
    x, type = d.pick(ANY, 2)
    order = d.some(range(type.rank), type.rank)
    d.emit(op, [x], type.shaped(type.shape[i] for i in order), permutation=order)


def broadcast_in_dim(d: Draft, op: str) -> None:
    x, type = d.pick(ANY)
    shape = [d.rng.choice([1, 2, 3, 5, 8]) for _ in range(type.rank + d.rng.randint(0, 2))]
    axes = d.rng.sample(range(len(shape)), type.rank)
    axes = axes if d.chance(0.2) else sorted(axes)
    for axis, size in zip(axes, type.shape):
        shape[axis] = size if size != 1 else shape[axis]
    d.emit(op, [x], type.shaped(shape), broadcast_dimensions=axes)


def sliced(d: Draft, op: str) -> None:
    x, type = d.pick(ANY, 1)
    starts = [d.rng.randrange(max(n, 1)) * d.chance(0.5) for n in type.shape]
    limits = [
        d.rng.randint(min(k + 1, n), n) if d.chance(0.5) else n for k, n in zip(starts, type.shape)
    ]
    strides = [d.rng.choice([1, 1, 1, 2, 3]) for _ in starts]
    shape = [len(range(*bounds)) for bounds in zip(starts, limits, strides)]
    d.emit(op, [x], type.shaped(shape), start_indices=starts, limit_indices=limits, strides=strides)


def concatenate(d: Draft, op: str) -> None:
    x, type = d.pick(ANY, 1)
    axis = d.rng.randrange(type.rank)
    sized = lambda n: type.shaped([*type.shape[:axis], n, *type.shape[axis + 1 :]])
    operands = [x] + [
        d.like(d.rng.choice([type, sized(1), sized(3)])) for _ in range(d.rng.randint(1, 3))
    ]
    d.rng.shuffle(operands)
    d.emit(op, operands, sized(sum(d.types[y].shape[axis] for y in operands)), dimension=axis)


def pad(d: Draft, op: str) -> None:
    x, type = d.pick(ANY, 1)
    low, high = ([d.rng.choice([0, 0, 0, 1, 2, 3, -1, -2]) for _ in type.shape] for _ in range(2))
    interior = [d.rng.choice([0, 0, 0, 1, 2]) for _ in type.shape]
    shape = [a + b + n + max(n - 1, 0) * k for a, b, k, n in zip(low, high, interior, type.shape)]
    fill = d.like(type.shaped(()))
    d.emit(
        op,
        [x, fill],
        type.shaped(shape),
        edge_padding_low=low,
        edge_padding_high=high,
        interior_padding=interior,
    )


def reverse(d: Draft, op: str) -> None:
    x, type = d.pick(ANY, 1)
    d.emit(op, [x], dimensions=d.some(range(type.rank), 1))


def window_in(d: Draft, shape: Any) -> list[int]:
    return [n if d.chance(0.4) else d.rng.randint(min(n, 1), n) for n in shape]


def dynamic(d: Draft, op: str) -> None:
    x, type = d.pick(ANY, 1)
    sizes, dtype = window_in(d, type.shape), d.index_dtype()
    known = lambda: d.existing(lambda t: t == type.of(dtype).shaped(()), 0.5)
    starts = [known() or d.indices((), n - size, dtype) for n, size in zip(type.shape, sizes)]
    if op == "dynamic_slice":
        d.emit(op, [x, *starts], type.shaped(sizes), slice_sizes=sizes)
    else:
        d.emit(op, [x, d.like(type.shaped(sizes)), *starts])


class Windows:
    """What a gather and a scatter share: the indices, and the shape of all windows together."""

    def __init__(self, d: Draft, shape: tuple[int, ...]) -> None:
        if 0 in shape:
            raise Unfit
        axes = range(len(shape))
        self.batch = [d.rng.choice(axes)] * (len(shape) > 1 and d.chance(0.25))
        self.map = d.some([i for i in axes if i not in self.batch], 1)[:3]
        self.collapsed = sorted(i for i in self.map if d.chance(0.7))
        gone = self.batch + self.collapsed
        self.sizes = [1 if i in gone else size for i, size in enumerate(window_in(d, shape))]
        rows = [d.rng.choice([1, 2, 3, 5, 17]) for _ in range(d.rng.choice([0, 1, 1, 1, 2]))]
        batch_at = d.rng.randint(0, len(rows))
        rows[batch_at:batch_at] = [shape[i] for i in self.batch]
        self.vector = len(rows) if d.chance(0.7) else d.rng.randint(0, len(rows))
        is_implied = len(self.map) == 1 and self.vector == len(rows) and d.chance(0.3)
        self.indices_batch = [batch_at + (batch_at >= self.vector)] * len(self.batch)
        given = rows[: self.vector] + [len(self.map)] * (not is_implied) + rows[self.vector :]
        self.indices = d.indices(given, min(shape[i] - self.sizes[i] for i in self.map))
        window = [size for i, size in enumerate(self.sizes) if i not in gone]
        rank = len(rows) + len(window)
        self.axes = (
            sorted(d.rng.sample(range(rank), len(window)))
            if d.chance(0.5)
            else [*range(len(rows), rank)]
        )
        self.shape = [(window if i in self.axes else rows).pop(0) for i in range(rank)]


def gather(d: Draft, op: str) -> None:
    x, type = d.pick(ANY, 1)
    w = Windows(d, type.shape)
    numbers = record(
        "gather",
        offset_dims=w.axes,
        collapsed_slice_dims=w.collapsed,
        operand_batching_dims=w.batch,
        start_indices_batching_dims=w.indices_batch,
        start_index_map=w.map,
        index_vector_dim=w.vector,
    )
    d.emit(op, [x, w.indices], type.shaped(w.shape), dimension_numbers=numbers, slice_sizes=w.sizes)


def barrier(d: Draft, op: str) -> None:
    operands = [d.pick(ANY)[0] for _ in range(d.rng.randint(1, 2))]
    d.emit_all(op, operands, [d.types[x] for x in operands])


RECIPES = [
    ("reshape", 5, reshape),
    ("transpose", 4, transpose),
    ("broadcast_in_dim", 3, broadcast_in_dim),
    ("slice", 4, sliced),
    ("concatenate", 3, concatenate),
    ("pad", 4, pad),
    ("reverse", 2.5, reverse),
    ("dynamic_slice", 2.5, dynamic),
    ("dynamic_update_slice", 3, dynamic),
    ("gather", 3.5, gather),
    ("optimization_barrier", 0.4, barrier),
]

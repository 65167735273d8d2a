"""Ops that only move elements. Each array here has the axis of the runs in front."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..module.attributes import fields, number
from ..module.function import Step
from ..module.types import Array
from .values import OPEN, Value, joined

ALL = slice(None)


def transposed(x: Value, order: Any) -> Value:
    return x.moved(lambda a: a.transpose(0, *(axis + 1 for axis in order)))


def taken(x: Value, places: Array) -> Value:
    """By places in row-major order."""
    return x.moved(lambda a: a.reshape(len(a), -1)[:, places])


def broadcast_in_dim(x: Value, axes: list[int], shape: tuple[int, ...]) -> Value:
    sizes = dict(zip(axes, x.type.shape))
    ordered = transposed(x, np.argsort(axes).tolist())
    return ordered.reshaped([sizes.get(axis, 1) for axis in range(len(shape))]).spread(shape)


def pad_array(array: Array, fill: Array, low: Any, high: Any, interior: Any) -> Array:
    shape, into, out_of = [len(array)], [ALL], [ALL]
    for size, before, after, gap in zip(array.shape[1:], low, high, interior):
        step = gap + 1
        shape.append(total := before + after + max((size - 1) * step + 1, 0))
        first = max(0, -(before // step))
        count = max(0, min(size, -((before - total) // step)) - first)
        start = before + first * step
        into.append(slice(start, start + count * step, step))
        out_of.append(slice(first, first + count))
    result = np.empty(shape, array.dtype)
    result[...] = np.reshape(fill, (-1, *[1] * (array.ndim - 1)))
    result[tuple(into)] = array[tuple(out_of)]
    return result


def padded(x: Value, fill: Value, low: Any, high: Any, interior: Any) -> Value:
    return joined([x, fill], lambda a, b: pad_array(a, b, low, high, interior))


def window_at(starts: list[Value], sizes: Any, shape: Any) -> tuple[tuple[slice, ...], Array]:
    """Starts are clamped so that the window fits. Also the flags of what it holds."""
    firsts = [min(max(int(x.base.item()), 0), n - size) for x, size, n in zip(starts, sizes, shape)]
    flags = OPEN * any(x.doubtful.any() and size < n for x, size, n in zip(starts, sizes, shape))
    return (ALL, *(slice(first, first + size) for first, size in zip(firsts, sizes))), flags


def dynamic_slice(step: Step, x: Value, *starts: Value) -> Value:
    window, flags = window_at([*starts], step.type.shape, x.type.shape)
    return x.moved(lambda a: a[window]).flagged(flags)


def dynamic_update_slice(step: Step, x: Value, update: Value, *starts: Value) -> Value:
    window, flags = window_at([*starts], update.type.shape, x.type.shape)

    def write(whole: Array, part: Array) -> Array:
        whole = whole.copy()
        whole[window] = part
        return whole

    return joined([x, update], write).flagged(flags)


class Windows:
    """Where each element of a gather's result, or of a scatter's updates, lies in the operand."""

    def __init__(self, shape: Any, operand: Any, indices: Value, numbers: list[list[int]]) -> None:
        window_axes, collapsed, operand_batch, indices_batch, index_map, vector = numbers
        axis = vector[0] if vector else 0
        if axis == indices.type.rank:
            indices = indices.reshaped((*indices.type.shape, 1))
        indices = indices.moved(lambda a: np.moveaxis(a, axis + 1, -1))
        batch_axes = [i for i in range(len(shape)) if i not in window_axes]
        along = lambda i: np.arange(shape[i]).reshape(
            [-1 if k == i else 1 for k in range(len(shape))]
        )
        as_batch = lambda a: a.reshape(
            [shape[i] if i in batch_axes else 1 for i in range(len(shape))]
        )
        vectors = indices.base[0]
        vectors = (
            (np.minimum(vectors, 2**40) if vectors.dtype == np.uint64 else vectors)
            .astype(np.int64)
            .clip(-(2**40), 2**40)
        )
        self.shape, self.operand = shape, operand
        self.doubtful = as_batch(indices.doubtful[0].any(-1))
        self.starts: list[Array] = [0] * len(operand)
        for place, i in enumerate(index_map):
            self.starts[i] = as_batch(vectors[..., place])
        batched = [i - (i > axis) for i in indices_batch]
        for i, k in zip(operand_batch, batched):
            self.starts[i] = along(batch_axes[k])
        kept = [i for i in range(len(operand)) if i not in collapsed + operand_batch]
        self.offsets: list[Array] = [0] * len(operand)
        self.sizes = [1] * len(operand)
        for i, k in zip(kept, window_axes):
            self.offsets[i], self.sizes[i] = along(k), shape[k]
        self.rows = np.moveaxis(vectors, batched, range(len(batched)))
        self.batches = int(np.prod(self.rows.shape[: len(batched)]))

    def are_sorted(self) -> bool:
        if not self.rows.size:
            return True
        steps = np.diff(self.rows.reshape(self.batches, -1, self.rows.shape[-1]), axis=1)
        return bool((np.take_along_axis(steps, (steps != 0).argmax(-1)[..., None], -1) >= 0).all())

    def places(self, starts: list[Array]) -> Array:
        places = np.zeros(self.shape, np.int64)
        for start, offset, size in zip(starts, self.offsets, self.operand):
            places = places * size + start + offset
        return places

    def clamped_starts(self) -> list[Array]:
        return [
            np.clip(x, 0, n - size) for x, size, n in zip(self.starts, self.sizes, self.operand)
        ]


def gather(step: Step, x: Value, indices: Value) -> Value:
    if not x.type.size:
        return Value.unknown(step.type)
    given = fields(step, "dimension_numbers")
    names = "offset_dims collapsed_slice_dims operand_batching_dims start_indices_batching_dims"
    numbers = [given[name] for name in [*names.split(), "start_index_map", "index_vector_dim"]]
    windows = Windows(step.type.shape, x.type.shape, indices, numbers)
    is_lie = step.attributes.get("indices_are_sorted") and not windows.are_sorted()
    is_empty = 0 in step.attributes["slice_sizes"]
    value = taken(x, windows.places(windows.clamped_starts()))
    return value.flagged(OPEN * (windows.doubtful | bool(is_lie) | is_empty))


def sliced(step: Step, x: Value) -> Value:
    bounds = (step.attributes[name] for name in ("start_indices", "limit_indices", "strides"))
    window = (ALL, *map(slice, *bounds))
    return x.moved(lambda a: a[window])


def pad(step: Step, x: Value, fill: Value) -> Value:
    names = ("edge_padding_low", "edge_padding_high", "interior_padding")
    return padded(x, fill, *(step.attributes[name] for name in names))


MOVES: dict[str, Callable[..., Value]] = {
    "reshape": lambda step, x: x.reshaped(step.type.shape),
    "transpose": lambda step, x: transposed(x, step.attributes["permutation"]),
    "broadcast": lambda step, x: x.spread(step.type.shape),
    "broadcast_in_dim": lambda step, x: broadcast_in_dim(
        x, step.attributes["broadcast_dimensions"], step.type.shape
    ),
    "reverse": lambda step, x: x.moved(
        lambda a: np.flip(a, [axis + 1 for axis in step.attributes["dimensions"]])
    ),
    "concatenate": lambda step, *xs: joined(
        [*xs], lambda *arrays: np.concatenate(arrays, number(step, "dimension") + 1)
    ),
    "slice": sliced,
    "pad": pad,
    "dynamic_slice": dynamic_slice,
    "dynamic_update_slice": dynamic_update_slice,
    "gather": gather,
}

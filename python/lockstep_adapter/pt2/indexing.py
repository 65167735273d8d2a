"""Rules for ops that take positions from a tensor."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from .call import Call, table
from .errors import Unsupported

MASKS = (torch.bool, torch.uint8)
COMBINERS = {
    None: "none",
    "add": "add",
    "sum": "add",
    "mean": "add",
    "multiply": "mul",
    "prod": "mul",
    "amin": "min",
    "amax": "max",
}


def without_masks(c: Call) -> list[Tensor | None]:
    """The indices of `x[...]`, with each mask turned into positions along its axes."""
    indices: list[Tensor | None] = []
    for index in c["indices"]:
        if index is None or index.dtype not in MASKS:
            indices.append(index)
        elif c.is_constant(index):
            indices += index.nonzero().unbind(1)
        else:
            raise Unsupported("a mask that picks a number of elements known only at run time")
    return indices


class Selection:
    """Advanced indexing as one index into one axis, which merges all the indexed axes."""

    def __init__(self, x: Tensor, indices: Sequence[Tensor | None]) -> None:
        given = {axis: index for axis, index in enumerate(indices) if index is not None}
        axes = list(given)
        # As in NumPy, indexed axes that are apart go to the front.
        self.axis = axes[0] if axes[-1] - axes[0] < len(axes) else 0
        rest = [axis for axis in range(x.dim()) if axis not in given]
        self.perm = rest[: self.axis] + axes + rest[self.axis :]
        self.merged = x.permute(self.perm).flatten(self.axis, self.axis + len(axes) - 1)
        self.index = given[axes[0]]
        for axis in axes[1:]:
            # A negative total counts from the end, so the first index may stay negative.
            self.index = self.index.long() * x.shape[axis] + given[axis] % x.shape[axis]


def index(c: Call) -> Tensor:
    selection = Selection(c[0], without_masks(c))
    return c.emit("index_select", selection.merged, selection.index, axis=selection.axis)


def masked_put(c: Call) -> Tensor | None:
    """`x[mask] = values` needs no positions if all the picked elements get the same values."""
    x, values = c[0], c["values"]
    *skipped, mask = c["indices"]
    if mask is None or mask.dtype not in MASKS or any(index is not None for index in skipped):
        return None
    trailing = x.dim() - len(skipped) - mask.dim()
    leading = max(values.dim() - trailing, 0)
    if math.prod(values.shape[:leading]) != 1:
        return None
    values = c.cast(values).reshape(values.shape[leading:])
    mask = mask.bool().reshape(*mask.shape, *[1] * trailing)
    return torch.where(mask, x + values if c["accumulate"] else values, x)


def index_put(c: Call) -> Tensor:
    if (result := masked_put(c)) is not None:
        return result
    x = c[0]
    selection = Selection(x, without_masks(c))
    merged, positions, axis = selection.merged, selection.index.long(), selection.axis
    before, after = merged.shape[:axis], merged.shape[axis + 1 :]
    picked, flat = (*before, *positions.shape, *after), (*before, positions.numel(), *after)
    values = c.cast(c["values"])
    values = values.reshape(values.shape[max(values.dim() - len(picked), 0) :])
    positions = positions.reshape(positions.numel(), *[1] * len(after)).expand(flat)
    combine = "add" if c["accumulate"] else "none"
    merged = scattered(c, merged, axis, positions, values.expand(picked).reshape(flat), combine)
    inverse = [selection.perm.index(axis) for axis in range(x.dim())]
    return merged.reshape([x.shape[axis] for axis in selection.perm]).permute(inverse)


def cropped(x: Tensor, shape: Sequence[int], spared: int | None = None) -> Tensor:
    for axis, size in enumerate(shape):
        if axis != spared:
            x = x.narrow(axis, 0, size)
    return x


def gather(c: Call) -> Tensor:
    x, positions = c[0], c["index"]
    if positions.numel() == 0:
        return x.new_zeros(c.out.shape)
    if x.dim() == 0 or positions.dim() == 0:
        return c.again(x=x.reshape(-1), index=positions.reshape(-1)).reshape(c.out.shape)
    axis = c["dim"] % x.dim()
    return c.emit("gather", cropped(x, positions.shape, axis), positions, axis=axis)


def scattered(
    c: Call, x: Tensor, axis: int, positions: Tensor, values: Tensor, combine: str
) -> Tensor:
    """PyTorch's index may be smaller than x along any axis. The rest of x stays as it is."""
    for other, size in enumerate(positions.shape):
        if other != axis and size != x.shape[other]:
            part = scattered(c, x.narrow(other, 0, size), axis, positions, values, combine)
            return x.slice_scatter(part, other, 0, size)
    if x.dtype == torch.bool:
        combine = {"add": "max", "mul": "min"}.get(combine, combine)
    like = c.blank(x.shape, x.dtype)
    return c.emit_like(like, "scatter", x, positions, values, axis=axis, combine=combine)


def scatter(c: Call) -> Tensor:
    x, positions, values = torch.atleast_1d(c[0], c["index"], c.cast(c[3]))
    if positions.numel() == 0:
        return c[0]
    axis, reduce = c["dim"] % x.dim(), "add" if c.name == "scatter_add" else c["reduce"]
    values = values.expand(positions.shape) if values.numel() == 1 else values
    values, combine = cropped(values, positions.shape), COMBINERS[reduce]
    alone = c["include_self"] is False
    if alone:
        # Any of the values will do as the start of a minimum or a maximum.
        neutral = {"add": 0, "mul": 1}.get(combine)
        first = values if neutral is None else torch.full_like(values, neutral)
        x = scattered(c, x, axis, positions, first, "none")
    x = scattered(c, x, axis, positions, values, combine)
    if reduce == "mean":
        start = torch.full_like(x, 0 if alone else 1)
        counts = scattered(c, start, axis, positions, torch.ones_like(values), "add").clamp_min(1)
        x = x / counts if x.is_floating_point() else x // counts
    return x.reshape(c[0].shape)


def index_select(c: Call) -> Tensor:
    if c[0].dim() == 0:
        return c[0]
    return c.emit("index_select", c[0], c["index"].reshape(-1), axis=c["dim"])


def one_hot(c: Call) -> Tensor:
    if c["num_classes"] < 0 and not c.is_constant(c[0]):
        raise Unsupported("one_hot without num_classes")
    return c[0].unsqueeze(-1) == torch.arange(c.out.shape[-1])


RULES = table(
    {
        "index _unsafe_index": index,
        "index_put _unsafe_index_put _index_put_impl": index_put,
        "index_select": index_select,
        "embedding": lambda c: c.emit("embedding", c["weight"], c["indices"]),
        "gather": gather,
        "scatter scatter_add scatter_reduce": scatter,
        "one_hot": one_hot,
    }
)

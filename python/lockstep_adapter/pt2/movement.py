"""Rules for views, and for ops that rearrange elements by a fixed pattern."""

import itertools
from typing import Any

import torch
from torch import Tensor

from .call import Call, Rule, table
from .errors import Unsupported

MAX_CONCAT_OPERANDS = 4096


def reshape(c: Call) -> Tensor:
    if c.out.dtype != c[0].dtype:
        raise Unsupported("reading a tensor's bits as another dtype")
    return c[0] if c.out.shape == c[0].shape else c.emit("reshape", c[0], shape=c.out.shape)


def expand(c: Call) -> Tensor:
    # Lockstep never writes through `expand`, while PyTorch does if nothing is repeated.
    if c.out.numel() == c[0].numel():
        return reshape(c)
    return c.emit("expand", c[0], shape=c.out.shape)


def permute(c: Call) -> Tensor:
    perm = [axis % c[0].dim() for axis in c["dims"]]
    return c[0] if perm == sorted(perm) else c.emit("permute", c[0], perm=perm)


def transpose(x: Tensor, a: int, b: int) -> Tensor:
    perm = list(range(x.dim()))
    if perm:
        perm[a], perm[b] = perm[b], perm[a]
    return x.permute(perm)


def slice_attrs(c: Call) -> dict[str, int]:
    start, stop, step = slice(c["start"], c["end"], c["step"]).indices(c[0].shape[c["dim"]])
    stop = max(start, stop)
    return {"axis": c["dim"], "start": start, "stop": stop, "step": min(step, stop - start + 1)}


def slice_(c: Call) -> Tensor:
    return c[0] if c.out.shape == c[0].shape else c.emit("slice", c[0], **slice_attrs(c))


def select_scatter(c: Call) -> Tensor:
    start = c["index"] % c[0].shape[c["dim"]]
    return c[0].slice_scatter(c["src"].unsqueeze(c["dim"]), c["dim"], start, start + 1)


def split(c: Call) -> list[Tensor]:
    """As slices, because PyTorch's pieces are views and those of Lockstep's `split` are copies."""
    sizes = [piece.shape[c["dim"]] for piece in c.out]
    starts = itertools.accumulate(sizes, initial=0)
    return [c[0].narrow(c["dim"], start, size) for start, size in zip(starts, sizes)]


def diagonal(c: Call) -> Tensor:
    """A strided slice of the flattened matrices, which stays a view in Lockstep."""
    x = c[0].movedim((c["dim1"], c["dim2"]), (-2, -1))
    columns, offset, size = x.shape[-1], c["offset"], c.out.shape[-1]
    shape = (*x.shape[:-2], x.shape[-2] * columns)
    flat = c.emit_like(c.blank(shape, x.dtype), "reshape", x, shape=shape)
    start = (offset if offset >= 0 else -offset * columns) if size else 0
    stop = start + (size - 1) * (columns + 1) + 1 if size else 0
    return c.emit("slice", flat, axis=-1, start=start, stop=stop, step=columns + 1)


def as_strided(c: Call) -> Tensor:
    x = c[0]
    stored = x.permute(sorted(range(x.dim()), key=lambda axis: -x.stride(axis)))
    first = c.out.storage_offset() - x.storage_offset()
    last = first + sum((size - 1) * stride for size, stride in zip(c.out.shape, c.out.stride()))
    if not stored.is_contiguous() or first < 0 or last >= x.numel():
        raise Unsupported("as_strided that may reach outside its operand")
    index = torch.full((), first)
    for size, stride in zip(c.out.shape, c.out.stride()):
        index = index.unsqueeze(-1) + torch.arange(size) * stride
    return stored.flatten()[index]


def concat(c: Call) -> Tensor:
    # PyTorch lets an empty vector stand among tensors of any rank.
    parts = [c.cast(x) for x in c[0] if x.dim() == c.out.dim()]
    while len(parts) > MAX_CONCAT_OPERANDS:
        parts[:MAX_CONCAT_OPERANDS] = [torch.cat(parts[:MAX_CONCAT_OPERANDS], c["dim"])]
    return c.emit("concat", *parts, axis=c["dim"])


def repeat(c: Call) -> Tensor:
    counts = c["repeats"]
    shape = [1] * (len(counts) - c[0].dim()) + list(c[0].shape)
    spaced = [n for count, size in zip(counts, shape) for n in (1, size)[count == 1 :]]
    spread = [n for count, size in zip(counts, shape) for n in (count, size)[count == 1 :]]
    return c[0].reshape(spaced).expand(spread).reshape(c.out.shape)


def pad_attrs(c: Call) -> dict[str, list[int]]:
    """PyTorch lists the two ends of each axis from the last axis backwards."""
    ends = list(c[1]) + [0] * (2 * c[0].dim() - len(c[1]))
    return {"low": ends[0::2][::-1], "high": ends[1::2][::-1]}


def pad_border(mode: str) -> Rule:
    def rule(c: Call) -> Any:
        if min(c[1]) < 0:
            return NotImplemented
        return c.emit("pad_border", c[0], mode=mode, **pad_attrs(c))

    return rule


def unfold(c: Call) -> Any:
    if c[0].dim() == 0 or c["size"] == 0:
        return NotImplemented
    return c.emit("unfold", c[0], axis=c["dimension"], size=c["size"], step=c["step"])


def detach(c: Call) -> Tensor:
    return c.tracer.bind(c.out, c.tracer.graph.detach(c.tracer.value(c[0])))


RULES = table(
    {
        "view _unsafe_view reshape _reshape_alias flatten unflatten squeeze unsqueeze": reshape,
        "alias lift_fresh": lambda c: c[0],
        "detach": detach,
        "expand": expand,
        "permute": permute,
        "transpose": lambda c: transpose(c[0], c["dim0"], c["dim1"]),
        "t": lambda c: transpose(c[0], 0, -1),
        "slice": slice_,
        "select": lambda c: c[0].narrow(c["dim"], c["index"], 1).squeeze(c["dim"]),
        "split split_with_sizes unsafe_split unsafe_split_with_sizes": split,
        "unbind": lambda c: [c[0].select(c["dim"], i) for i in range(len(c.out))],
        "diagonal": diagonal,
        "as_strided": as_strided,
        "unfold": unfold,
        "slice_scatter": lambda c: c.emit("slice_update", c[0], c.cast(c["src"]), **slice_attrs(c)),
        "select_scatter": select_scatter,
        "cat": concat,
        "repeat": repeat,
        "flip": lambda c: c.emit("flip", c[0], axes=c["dims"]) if c[0].dim() else c[0],
        "tril triu": lambda c: c.emit(c.name, c[0], diagonal=c["diagonal"]),
        "constant_pad_nd": lambda c: c.emit("pad", c[0], c.cast(c["value"]), **pad_attrs(c)),
        "reflection_pad1d reflection_pad2d reflection_pad3d": pad_border("reflect"),
        "replication_pad1d replication_pad2d replication_pad3d": pad_border("edge"),
        "pad": lambda c: pad_border("wrap")(c) if c["mode"] == "circular" else NotImplemented,
    }
)

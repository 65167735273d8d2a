"""Which indices each ATen op accepts.

In a case an index out of range reads 0, where PyTorch raises an error. The ranges here become
`check_index` statements. They are those of the op that the model calls, since a decomposition may
accept more: `index_add` refuses a negative index, and the `index_put` that it turns into does not.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from .call import Call
from .indexing import MASKS


@dataclass
class Range:
    index: Tensor
    low: int
    high: int
    ignored: int | None = None  # A value that is accepted too.


Ranges = Callable[[Call], Iterator[Range]]


def size_of(x: Tensor, axis: int) -> int:
    return x.shape[axis] if x.dim() else 1


def along_axis(c: Call) -> Iterator[Range]:
    size = size_of(c[0], c["dim"])
    yield Range(c["index"], -size if c.name == "index_fill" else 0, size - 1)


def subscripts(c: Call) -> Iterator[Range]:
    axis = 0
    for index in c["indices"]:
        is_mask = index is not None and index.dtype in MASKS
        if index is not None and not is_mask:
            yield Range(index, -c[0].shape[axis], c[0].shape[axis] - 1)
        axis += index.dim() if is_mask else 1


def flat(c: Call) -> Iterator[Range]:
    yield Range(c["index"], -c[0].numel(), c[0].numel() - 1)


def rows(c: Call) -> Iterator[Range]:
    yield Range(c["indices"], 0, len(c["weight"]) - 1)
    if c["offsets"] is not None:
        yield Range(c["offsets"], 0, c["indices"].numel())


def classes(c: Call) -> Iterator[Range]:
    if not c["target"].is_floating_point():
        count = size_of(c[0], min(c[0].dim() - 1, 1))
        # -1 ends a list of labels.
        low = -1 if c.name.startswith("multilabel") else 0
        yield Range(c["target"], low, count - 1, c["ignore_index"])


def one_hot(c: Call) -> Iterator[Range]:
    if c["num_classes"] >= 0:
        yield Range(c[0], 0, c["num_classes"] - 1)


def unpooled(c: Call) -> Iterator[Range]:
    yield Range(c["indices"], 0, math.prod(c["output_size"]) - 1)


FAMILIES: dict[str, Ranges] = {
    "gather scatter scatter_add scatter_reduce": along_axis,
    "index_select index_add index_copy index_fill index_reduce": along_axis,
    "index _unsafe_index index_put _unsafe_index_put _index_put_impl": subscripts,
    "take put": flat,
    "embedding embedding_bag _embedding_bag _embedding_bag_forward_only": rows,
    "cross_entropy_loss nll_loss nll_loss_nd nll_loss2d nll_loss_forward": classes,
    "nll_loss2d_forward multi_margin_loss multilabel_margin_loss": classes,
    "multilabel_margin_loss_forward": classes,
    "one_hot": one_hot,
    "max_unpool2d max_unpool3d": unpooled,
}
RANGES = {name: ranges for names, ranges in FAMILIES.items() for name in names.split()}


def takes_indices(op: object) -> bool:
    name = getattr(op, "__name__", "").partition(".")[0]
    return getattr(op, "namespace", "") == "aten" and name in RANGES


def state_ranges(c: Call) -> None:
    """PyTorch has accepted the examples, so an index that is constant needs no check."""
    for accepted in RANGES[c.name](c):
        index, used = accepted.index, c.tracer.taken
        if index.numel() == 0 or c.is_constant(index):
            continue
        if accepted.ignored is not None:
            counted = index.long() != accepted.ignored
            used = counted if used is None else used & counted
        c.emit_like(
            c.blank(index.shape, torch.bool),
            "check_index",
            index,
            used,
            low=accepted.low,
            high=accepted.high,
            op=str(c.op),
            node=c.tracer.graph.scope,
        )

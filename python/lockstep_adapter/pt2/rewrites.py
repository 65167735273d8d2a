"""Rules for ops that Lockstep lacks, and that PyTorch does not decompose into ones it has."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .call import Call, Rule, table


def ignoring_nan(choose: Any) -> Rule:
    def rule(c: Call) -> Tensor:
        a, b = c.cast(c[0]), c.cast(c[1])
        return torch.where(a.isnan(), b, torch.where(b.isnan(), a, choose(a, b)))

    return rule


def diagonal_scatter(c: Call) -> Tensor:
    result = c[0].clone()
    result.diagonal(c["offset"], c["dim1"], c["dim2"]).copy_(c["src"])
    return result


def masked_scatter(c: Call) -> Tensor:
    x, mask = torch.broadcast_tensors(c[0], c["mask"])
    if c["source"].numel() == 0:
        return x
    positions = (mask.flatten().cumsum(0) - 1).reshape(mask.shape)
    return torch.where(mask, c["source"].flatten()[positions], x)


def search(c: Call) -> Any:
    """Counts the boundaries that come before each value."""
    if c["sorter"] is not None:
        return NotImplemented
    edges = c["boundaries" if c.name == "bucketize" else "sorted_sequence"]
    x = c.cast(c["self"], torch.result_type(c["self"], edges)).unsqueeze(-1)
    edges = edges.unsqueeze(-2) if edges.dim() > 1 else edges
    after = edges > x if c["right"] or c["side"] == "right" else edges >= x
    return (~after).sum(-1)


def embedding_bag(c: Call) -> Any:
    rows, offsets, bags = F.embedding(c["indices"], c["weight"]), c["offsets"], len(c.out[0])
    if c["per_sample_weights"] is not None:
        rows = rows * c["per_sample_weights"].unsqueeze(1)
    bag = torch.bucketize(torch.arange(len(rows)), offsets, right=True) - 1
    # To the ops whose names start with _, a padding index of -1 means that there is none.
    if c["padding_idx"] is not None and (c.name == "embedding_bag" or c["padding_idx"] >= 0):
        bag = bag.masked_fill(c["indices"] == c["padding_idx"] % len(c["weight"]), bags)
    # A spare row takes the padding, and what lies past the last offset.
    totals = rows.new_zeros(bags + 1, rows.shape[1]).scatter_reduce(
        0,
        bag.unsqueeze(1).expand_as(rows),
        rows,
        ("sum", "mean", "amax")[c["mode"]],
        include_self=False,
    )
    return [totals[:bags]]


def bilinear(c: Call) -> Tensor:
    left = torch.tensordot(c[0], c["weight"], ([-1], [1]))
    y = (left @ c[1].unsqueeze(-1)).squeeze(-1)
    return y if c["bias"] is None else y + c["bias"]


def distances(c: Call) -> Tensor:
    return torch.linalg.vector_norm(c[0].unsqueeze(-2) - c[1].unsqueeze(-3), c["p"], -1)


def cumprod(c: Call) -> Tensor:
    """In steps that double their reach. PyTorch's decomposition needs quadratic memory."""
    x, axis, reach = c.cast(c[0]), c["dim"], 1
    while x.dim() and reach < x.shape[axis]:
        count = x.shape[axis] - reach
        product = x.narrow(axis, reach, count) * x.narrow(axis, 0, count)
        x, reach = x.slice_scatter(product, axis, reach), 2 * reach
    return x


RULES = table(
    {
        "log2": lambda c: c.cast(c[0]).log() / math.log(2),
        "log10": lambda c: c.cast(c[0]).log() / math.log(10),
        "exp2": lambda c: 2.0 ** c.cast(c[0]),
        "signbit": lambda c: (c[0] < 0) | (c[0].reciprocal() < 0),
        "fmax": ignoring_nan(torch.maximum),
        "fmin": ignoring_nan(torch.minimum),
        "take": lambda c: c[0].flatten()[c["index"]],
        "diagonal_scatter": diagonal_scatter,
        "masked_scatter": masked_scatter,
        "bucketize searchsorted": search,
        "embedding_bag _embedding_bag _embedding_bag_forward_only": embedding_bag,
        "bilinear": bilinear,
        "_cdist_forward": distances,
        "cumprod": cumprod,
    }
)

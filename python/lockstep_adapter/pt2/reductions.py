"""Rules for reductions, scans and sorting."""

from typing import Any

import torch
from torch import Tensor

from .call import Call, Rule, table


def axes_of(c: Call) -> list[int]:
    dim, rank = c["dim"], c[0].dim()
    # An empty list means all axes, except to `any` and `all`.
    if dim is None or rank == 0 or (dim == [] and c.name not in ("any", "all")):
        return list(range(rank))
    return sorted(axis % rank for axis in ([dim] if isinstance(dim, int) else dim))


def reduction(op: str) -> Rule:
    return lambda c: c.emit(op, c.cast(c[0]), axes=axes_of(c), keepdim=bool(c["keepdim"]))


def truth(c: Call) -> Tensor:
    if c.out.dtype != torch.bool:
        return c.again(x=c[0].bool())
    return c.emit(c.name, c[0], axes=axes_of(c), keepdim=bool(c["keepdim"]))


def extreme(c: Call) -> Any:
    """`max` and `min` take the whole tensor, another tensor, or an axis and then give indices."""
    if c["other"] is not None:
        return NotImplemented
    if c["dim"] is None:
        return reduction(c.name)(c)
    values, indices = c.out
    x, keepdim = c[0], c["keepdim"]
    if x.dim() == 0:
        return x, torch.zeros_like(x, dtype=torch.int64)
    return (
        c.emit_like(values, c.name, x, axes=axes_of(c), keepdim=keepdim),
        c.emit_like(indices, "arg" + c.name, x, axis=c["dim"], keepdim=keepdim),
    )


def arg_extreme(c: Call) -> Tensor:
    if c["dim"] is None or c[0].dim() == 0:
        return c.again(x=c[0].reshape(-1), dim=0).reshape(c.out.shape)
    return c.emit(c.name, c[0], axis=c["dim"], keepdim=c["keepdim"])


def spread(c: Call) -> Any:
    """`var`, `std`, and their forms that also give the mean."""
    correction = c["unbiased"] if "unbiased" in c.named else c["correction"]
    attrs = {"axes": axes_of(c), "keepdim": bool(c["keepdim"])}
    like = c.out[0] if c.name.endswith("_mean") else c.out
    correction = 1 if correction is None else correction + 0
    result = c.emit_like(like, c.name.removesuffix("_mean"), c[0], correction=correction, **attrs)
    return result if like is c.out else (result, c.emit_like(c.out[1], "mean", c[0], **attrs))


def cumsum(c: Call) -> Tensor:
    return c.emit("cumsum", c.cast(c[0]), axis=c["dim"]) if c[0].dim() else c[0]


def top(c: Call) -> Any:
    x, axis = c[0], c["dim"]
    if x.dim() == 0:
        return x, torch.zeros_like(x, dtype=torch.int64)
    largest = c["largest"] if c.name == "topk" else c["descending"]
    return c.emit("topk", x, k=c.out[0].shape[axis], axis=axis, largest=largest)


RULES = table(
    {
        **{name: reduction(name) for name in ("sum", "prod", "mean", "logsumexp")},
        "amax": reduction("max"),
        "amin": reduction("min"),
        "any all": truth,
        "max min": extreme,
        "argmax argmin": arg_extreme,
        "var std var_mean std_mean": spread,
        "cumsum": cumsum,
        "topk sort": top,
    }
)

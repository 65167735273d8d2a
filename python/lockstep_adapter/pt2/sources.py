"""Rules for ops that make tensors or numbers: fills, ranges, random draws, and queries."""

from typing import Any

import torch
from torch import Tensor

from .call import Call, Rule, table
from .errors import Unsupported


def filled(c: Call, value: Any) -> Tensor:
    return c.cast(value).expand(c.out.shape)


def arange(c: Call) -> Tensor:
    size, start, step = len(c.out), c["start"] or 0, c["step"] or 1
    x = c.emit_like(c.blank([size], torch.int64), "iota", size=size)
    if not c.out.is_floating_point():
        start, step = int(start), int(step)
    elif isinstance(start, float) or isinstance(step, float):
        x = x.double()
    x = x if step == 1 else x * step
    return x if start == 0 else x + start


def linspace(c: Call) -> Any:
    """For integers, eager truncates the ends first, and the decomposition does not."""
    ends = {key: int(c[key]) for key in ("start", "end") if isinstance(c[key], float)}
    return c.again(**ends) if ends and not c.out.is_floating_point() else NotImplemented


def folded(c: Call) -> Any:
    """For an op whose shape or Python result depends on the contents of its operands."""
    if not all(map(c.is_constant, c.tensors())):
        raise Unsupported("a size or a number that depends on the inputs' values")
    return c.out


def check(c: Call) -> None:
    if not c[0]:
        raise ValueError(c["assert_msg"])


def draw(c: Call, op: str, like: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    shape, dtype, stream = like.shape, dtype or like.dtype, c.tracer.graph.next_stream()
    return c.emit_like(c.blank(shape, dtype), op, shape=shape, dtype=dtype, stream=stream)


def uniform(c: Call) -> Tensor:
    return draw(c, "rand", c.out) * (c["to"] - c["from"]) + c["from"]


def normal(c: Call) -> Tensor:
    return draw(c, "randn", c.out) * c["std"] + c["mean"]


def bernoulli(c: Call) -> Tensor:
    return draw(c, "rand", c[0], torch.float32) < (c[0] if c["p"] is None else c["p"])


def randint(c: Call) -> Tensor:
    low = c["low"] or 0
    return (draw(c, "rand", c.out, torch.float64) * (c["high"] - low)).long() + low


def dropout(c: Call) -> Any:
    x, p, stream = c[0], c["p"], c.tracer.graph.next_stream()
    gives_mask = c.name == "native_dropout"

    def dropped(x: Tensor) -> Tensor:
        if c["train"] is False or p == 0:
            return x
        return c.emit_like(c.blank(x.shape, x.dtype), "dropout", x, p=p, stream=stream)

    return (dropped(x), dropped(torch.ones_like(x)) != 0) if gives_mask else dropped(x)


def fill_with(value: int) -> Rule:
    return lambda c: filled(c, value)


RULES = table(
    {
        "zeros zeros_like new_zeros zero": fill_with(0),
        "empty empty_like new_empty empty_strided new_empty_strided empty_permuted": fill_with(0),
        "ones ones_like new_ones": fill_with(1),
        "full full_like new_full": lambda c: filled(c, c["fill_value"]),
        "fill": lambda c: filled(c, c["value"]),
        "scalar_tensor": lambda c: filled(c, c[0]),
        "arange": arange,
        "linspace": linspace,
        "rand rand_like": lambda c: draw(c, "rand", c.out),
        "randn randn_like": lambda c: draw(c, "randn", c.out),
        "randint randint_like": randint,
        "uniform": uniform,
        "normal normal_functional": normal,
        "bernoulli": bernoulli,
        "dropout native_dropout": dropout,
        "item _local_scalar_dense is_nonzero equal nonzero masked_select": folded,
        "repeat_interleave": lambda c: (
            folded(c) if len(c.tensors()) == 1 and "self" not in c.named else NotImplemented
        ),
        "sym_size sym_numel sym_stride sym_storage_offset": lambda c: c.out,
        "_assert_scalar": check,
        # A case has no way to fail at run time.
        "_assert_async _assert_tensor_metadata sym_constrain_range": lambda c: None,
        "sym_constrain_range_for_size": lambda c: None,
    }
)

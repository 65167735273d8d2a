"""Rules for as much of complex arithmetic as rotary embeddings use.

A complex tensor stands for a real one whose last axis holds its two parts. A rule that gives a
complex result returns such pairs.
"""

from typing import Any

import torch
from torch import Tensor

from .call import Call, table

MAKERS = ("view_as_complex", "complex", "polar")


def parts(c: Call, operand: Any) -> tuple[Any, Any]:
    if not isinstance(operand, Tensor):
        return operand.real, operand.imag
    return c.tracer.pairs(operand).unbind(-1) if operand.is_complex() else (operand, 0)


def joined(c: Call, real: Tensor, imaginary: Tensor) -> Tensor:
    return c.cast(torch.stack(torch.broadcast_tensors(real, imaginary), -1), c.out.dtype.to_real())


def multiply(c: Call) -> Tensor:
    (a, b), (x, y) = parts(c, c[0]), parts(c, c[1])
    return joined(c, a * x - b * y, a * y + b * x)


def along_axis(c: Call) -> Tensor:
    return c.again(x=c.tracer.pairs(c[0]), dim=c["dim"] % c[0].dim())


def convert(c: Call) -> Any:
    if not c.out.is_complex():
        return NotImplemented
    return c.tracer.pairs(c[0]).to(c.out.dtype.to_real(), copy=True)


RULES = table(
    {
        "view_as_complex": lambda c: c[0],
        "view_as_real detach alias": lambda c: c.tracer.pairs(c[0]),
        "complex": lambda c: joined(c, c[0], c[1]),
        "polar": lambda c: joined(c, c[0] * c[1].cos(), c[0] * c[1].sin()),
        "mul": multiply,
        "view _unsafe_view reshape squeeze unsqueeze": lambda c: (
            c.tracer.pairs(c[0]).reshape(*c.out.shape, 2)
            if c.out.dtype == c[0].dtype
            else NotImplemented
        ),
        "expand": lambda c: c.tracer.pairs(c[0]).expand(*c.out.shape, 2),
        "permute": lambda c: c.tracer.pairs(c[0]).permute(*(d % c[0].dim() for d in c["dims"]), -1),
        "slice select index_select": along_axis,
        "index": lambda c: c.again(x=c.tracer.pairs(c[0])),
        "_to_copy clone lift_fresh_copy": convert,
        "_assert_tensor_metadata": lambda c: None,
        "sym_size sym_numel": lambda c: c.out,
    }
)

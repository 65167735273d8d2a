"""Rules for elementwise ops. Lockstep promotes nothing, so operands are cast here."""

import math
from typing import Any

import torch
from torch import Tensor

from .call import Call, Rule, table

SAME_NAME = """neg square relu sqrt rsqrt reciprocal exp expm1 log log1p erf sin cos tan asin acos
    atan sinh cosh tanh asinh acosh atanh sigmoid silu mish hardswish hardsigmoid"""
HALVES = (torch.float16, torch.bfloat16)
ON_BOOL = {"add": "or", "mul": "and"}
POWERS = {2: "square", 0.5: "sqrt", -0.5: "rsqrt", -1: "reciprocal"}


def unary(op: str, **attrs: str) -> Rule:
    """`attrs` gives, for each attribute, the argument that it comes from."""
    return lambda c: c.emit(op, c.cast(c[0]), **{key: c[name] for key, name in attrs.items()})


def binary(op: str) -> Rule:
    return lambda c: c.emit(op, c.cast(c[0]), c.cast(c[1]))


def loses_bits(c: Call, operand: Any, dtype: torch.dtype) -> bool:
    """Whether the operand is a scalar, and `dtype` a narrow float that cannot hold it."""
    if dtype not in HALVES:
        return False
    if isinstance(operand, Tensor):
        return operand.dim() == 0 and operand.dtype != dtype
    with c.tracer.paused():
        return c.cast(operand, dtype).item() != operand


def arithmetic(c: Call, op: str, a: Any, b: Any) -> Tensor:
    dtype = c.out.dtype
    # Eager multiplies and divides a narrow float by a scalar without rounding the scalar.
    if op in ("mul", "div", "pow") and (loses_bits(c, a, dtype) or loses_bits(c, b, dtype)):
        with c.tracer.paused():
            like = c.out.float()
        return c.emit_like(like, op, c.cast(a, like.dtype), c.cast(b, like.dtype)).to(dtype)
    return c.emit(ON_BOOL.get(op, op) if dtype == torch.bool else op, c.cast(a), c.cast(b))


def scaled_sum(op: str, first: int, second: int) -> Rule:
    def rule(c: Call) -> Tensor:
        a, b, alpha = c[first], c[second], c["alpha"]
        if alpha == 1:
            return arithmetic(c, op, a, b)
        wide = torch.float32 if c.out.dtype in HALVES else c.out.dtype
        a, b = c.cast(a, wide), c.cast(b, wide) * c.cast(alpha, wide)
        return a + b if op == "add" else a - b

    return rule


def divide(c: Call) -> Any:
    mode = "floor" if c.name == "floor_divide" else c["rounding_mode"]
    if not c.out.is_floating_point():
        return arithmetic(c, "floordiv" if mode == "floor" else "div", c[0], c[1])
    # Lockstep's floordiv rounds the quotient first, and so has 1 // 0.1 = 10 where PyTorch has 9.
    return NotImplemented if mode else arithmetic(c, "div", c[0], c[1])


def power(c: Call) -> Tensor:
    if not isinstance(c[1], Tensor) and c[1] in POWERS and c.out.is_floating_point():
        return c.emit(POWERS[c[1]], c.cast(c[0]))
    return arithmetic(c, "pow", c[0], c[1])


def compare(c: Call) -> Tensor:
    dtype = torch.result_type(c[0], c[1])
    return c.emit(c.name, c.cast(c[0], dtype), c.cast(c[1], dtype))


def logical(c: Call) -> Tensor:
    return c.emit(c.name.removeprefix("logical_"), *(x.bool() for x in c.tensors()))


def classify(c: Call) -> Tensor:
    if c[0].is_floating_point():
        return c.emit(c.name, c[0])
    return torch.zeros_like(c[0], dtype=torch.bool)


def rounding(c: Call) -> Any:
    if c["decimals"]:
        return NotImplemented
    return c.emit(c.name, c[0]) if c[0].is_floating_point() else c[0]


def clamp(c: Call, low: Any, high: Any) -> Tensor:
    x = c.cast(c[0])
    # A bound that is NaN gives NaN in PyTorch, as it does in `maximum`.
    if all(isinstance(bound, (int, float)) and not math.isnan(bound) for bound in (low, high)):
        return c.emit("clamp", x, c.cast(low), c.cast(high))
    x = x if low is None else torch.maximum(x, c.cast(low))
    return x if high is None else torch.minimum(x, c.cast(high))


def elu(c: Call) -> Any:
    if c["scale"] != 1 or c["input_scale"] != 1:
        return NotImplemented
    return c.emit("elu", c[0], alpha=c["alpha"])


def softplus(c: Call) -> Any:
    # PyTorch returns x itself past the threshold. From 20 on, only f64 can tell.
    plain = c["beta"] == 1 and c["threshold"] >= 20 and c[0].dtype != torch.float64
    return c.emit("softplus", c[0]) if plain else NotImplemented


def convert(c: Call) -> Tensor:
    if c.out.dtype == c[0].dtype:
        return c.emit("clone", c[0])
    return c.emit("cast", c[0], dtype=c.out.dtype)


RULES = table(
    {
        **{name: unary(name) for name in SAME_NAME.split()},
        "abs sign": lambda c: c[0] if c[0].dtype == torch.bool else c.emit(c.name, c[0]),
        "floor ceil trunc round": rounding,
        "isnan isinf": classify,
        "gelu": unary("gelu", approximate="approximate"),
        "leaky_relu": unary("leaky_relu", alpha="negative_slope"),
        "elu": elu,
        "softplus": softplus,
        "add": scaled_sum("add", 0, 1),
        "sub": scaled_sum("sub", 0, 1),
        "rsub": scaled_sum("sub", 1, 0),
        "mul": lambda c: arithmetic(c, "mul", c[0], c[1]),
        "div floor_divide": divide,
        "pow": power,
        "fmod": binary("rem"),
        "remainder": binary("mod"),
        "atan2": binary("atan2"),
        "maximum": binary("maximum"),
        "minimum": binary("minimum"),
        "eq ne lt le gt ge": compare,
        "logical_not logical_and logical_or logical_xor": logical,
        "bitwise_not": unary("not"),
        "bitwise_and": binary("and"),
        "bitwise_or": binary("or"),
        "bitwise_xor": binary("xor"),
        "bitwise_left_shift __lshift__": binary("shl"),
        "bitwise_right_shift __rshift__": binary("shr"),
        "clamp clamp_min clamp_max": lambda c: clamp(c, c["min"], c["max"]),
        "hardtanh": lambda c: clamp(c, c["min_val"], c["max_val"]),
        "where": lambda c: (
            c.emit("where", c[0].bool(), c.cast(c[1]), c.cast(c[2]))
            if len(c.named) == 3
            else NotImplemented
        ),
        "masked_fill": lambda c: c.emit("where", c["mask"], c.cast(c["value"]), c[0]),
        "_to_copy clone lift_fresh_copy": convert,
    }
)

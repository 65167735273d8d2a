"""Rules for ops that write to an operand."""

from typing import Any

import torch
from torch import Tensor

from .call import Call, table
from .errors import Unsupported
from .pointwise import loses_bits

# These change which view a tensor is, and none of its elements.
REVIEWS = ("squeeze_", "unsqueeze_", "t_", "transpose_", "swapaxes_", "swapdims_", "detach_")
FUNCTIONAL_NAMES = {
    "normal_": "normal_functional",
    "__iand__": "bitwise_and",
    "__ior__": "bitwise_or",
    "__ixor__": "bitwise_xor",
    "__ilshift__": "bitwise_left_shift",
    "__irshift__": "bitwise_right_shift",
}


def source_for(c: Call, source: Any) -> Tensor:
    """PyTorch lets a source have more axes than its target, if their size is 1."""
    source = c.cast(source, c[0].dtype)
    return source.reshape(source.shape[max(source.dim() - c[0].dim(), 0) :])


def write(c: Call, op: str) -> Tensor:
    c.emit(op, c[0], source_for(c, c[1]))
    return c[0]


def update(c: Call) -> Any:
    """Stays one op if it computes in the target's dtype."""
    plain = c["alpha"] in (None, 1) and torch.result_type(c[0], c[1]) == c[0].dtype != torch.bool
    if not plain or (c.name == "mul_" and loses_bits(c, c[1], c[0].dtype)):
        return NotImplemented
    return write(c, c.name)


def review(c: Call) -> Tensor:
    value = c.tracer.value(getattr(torch.ops.aten, c.name[:-1])(*c.args, **c.kwargs))
    return c.tracer.bind(c.out, value)


def by_functional_form(c: Call) -> Any:
    """`op_(x, ...)` and `op(..., out=x)` compute `op` and copy its results."""
    outputs = [p.name for p in c.op._schema.arguments if p.is_out]
    in_place = c.name in FUNCTIONAL_NAMES or (c.name.endswith("_") and c.op._schema.is_mutable)
    name = FUNCTIONAL_NAMES.get(c.name, c.name.removesuffix("_"))
    functional = getattr(torch.ops.aten, name, None) if c.op.namespace == "aten" else None
    # `polygamma` takes its arguments in another order than `polygamma_`.
    unlike = torch.Tag.inplace_view in c.op.tags or c.name == "polygamma_"
    if not (outputs or in_place) or functional is None or unlike:
        return NotImplemented
    kwargs = {key: item for key, item in c.kwargs.items() if key not in outputs}
    # The default of `bernoulli_` is a chance of 0.5, and that of `bernoulli` is the operand.
    args = (c[0], c["p"]) if c.name == "bernoulli_" else c.args
    results = functional(*args, **kwargs)
    targets = [c[name] for name in outputs] or (c[0] if isinstance(c[0], list) else [c[0]])
    for target, result in zip(targets, [results] if isinstance(results, Tensor) else results):
        if target.shape != result.shape:
            raise Unsupported("an `out` tensor that has to be resized")
        target.copy_(result)
    if not c.op._schema.returns:
        return None
    return targets[0] if len(targets) == 1 else tuple(targets)


RULES = table(
    {
        "copy_": lambda c: write(c, "copy_"),
        "copy": lambda c: source_for(c, c["src"]).expand(c[0].shape),
        "add_ sub_ mul_": update,
        " ".join(REVIEWS): review,
    }
)

"""Layers and losses as Python expressions over torch.nn.functional."""

from __future__ import annotations

from lockstep_adapter import Unsupported

from .ops import Call, Rule, listed, pad_list, template
from .values import Value, torch_dtype


def norm(name: str, parameters: int) -> Rule:
    def rule(c: Call) -> str:
        shape = c.x.shape[c["axis"] :]
        if all(operand.shape == shape for operand in c.operands[1:]):
            given = ", ".join(c.optional(i + 1) for i in range(parameters))
            return f"F.{name}({c.x}, {shape}, {given}, {c['eps']})"
        affine = "".join(f" {sign} {operand}" for sign, operand in zip("*+", c.operands[1:]))
        return f"F.{name}({c.x}, {shape}, eps={c['eps']}){affine}"

    return rule


def einsum(c: Call) -> str:
    # It sums integers as i64.
    cast = "" if c.x.is_float else f".to({torch_dtype(c.x.dtype)})"
    return f"torch.einsum({c['equation']!a}, {listed(c)}){cast}"


def batch_norm_training(c: Call) -> str:
    axes = [axis for axis in range(c.x.rank) if axis != 1]
    y = f"F.batch_norm({c.x}, None, None, {c.optional(1)}, {c.optional(2)}, True, 0.0, {c['eps']})"
    return f"{y}, {c.x}.mean({axes}), {c.x}.var({axes}, correction=0)"


def attention(c: Call) -> str:
    query, key, value = c.operands[:3]
    mask, causal = c.optional(3), bool(c["causal"])
    if causal and len(c.operands) > 3:
        seen = f"torch.ones({query.shape[-2]}, {key.shape[-2]}, dtype=torch.bool{c.place}).tril()"
        mask = (
            f"torch.where({seen}, {mask}, -inf)" if c.operands[3].is_float else f"{mask} & {seen}"
        )
        causal = False

    def for_each_head(x: Value) -> str:
        own, heads = (v.shape[-3] if len(v.shape) > 2 else 1 for v in (x, query))
        return f"{x}.repeat_interleave({heads // own}, -3)" if 1 < own < heads else f"{x}"

    return (
        f"F.scaled_dot_product_attention({query}, {for_each_head(key)}, {for_each_head(value)}, "
        f"{mask}, "
        f"is_causal={causal}, scale={c['scale'] or None})"
    )


def class_loss(name: str) -> Rule:
    return lambda c: (
        f"F.{name}({c.x}, {c.operands[1]}.long(), {c.optional(2)}, "
        f"ignore_index={c['ignore_index']}, reduction={c['reduction']!r})"
    )


def pair_loss(name: str) -> Rule:
    return template(f"F.{name}(*torch.broadcast_tensors({{0}}, {{1}}), reduction={{reduction!r}})")


class Window:
    def __init__(self, c: Call) -> None:
        self.axes = c.x.rank - 2
        if self.axes > 3:
            raise Unsupported("torch has no window over more than three axes")
        self.x = c.x
        self.stride, self.dilation = (c[key] or [1] * self.axes for key in ("stride", "dilation"))
        self.low, self.high = (c[key] or [0] * self.axes for key in ("low", "high"))

    def padded(self, fill: str, most: list[int] | None = None) -> tuple[str, list[int]]:
        """The operand, and the padding that is left to the op, which must be even."""
        if self.low == self.high and all(a <= b for a, b in zip(self.low, most or self.low)):
            return str(self.x), self.low
        return f"F.pad({self.x}, {pad_list(self.low, self.high)}, value={fill})", [0] * self.axes


def conv(c: Call) -> str:
    w = Window(c)
    x, padding = w.padded("0")
    return (
        f"F.conv{w.axes}d({x}, {c.operands[1]}, {c.optional(2)}, "
        f"{w.stride}, {padding}, {w.dilation}, {c['groups']})"
    )


def conv_transpose(c: Call) -> str:
    w = Window(c)
    extra, call = (
        c["output_padding"] or [0] * w.axes,
        f"F.conv_transpose{w.axes}d({c.x}, {c.operands[1]}",
    )
    if w.low == w.high and all(e < s for e, s in zip(extra, w.stride)):
        return (
            f"{call}, {c.optional(2)}, {w.stride}, {w.low}, {extra}, {c['groups']}, {w.dilation})"
        )
    crop = pad_list([-n for n in w.low], [e - n for e, n in zip(extra, w.high)])
    bias = f" + {c.operands[2]}.reshape({[-1] + [1] * w.axes})" if len(c.operands) > 2 else ""
    return f"F.pad({call}, None, {w.stride}, 0, 0, {c['groups']}, {w.dilation}), {crop}){bias}"


def max_pool(c: Call) -> str:
    w = Window(c)
    lowest = (
        "-inf" if c.x.is_float else "0" if c.x.dtype == "u8" else f"-2**{int(c.x.dtype[1:]) - 1}"
    )
    x, padding = w.padded(lowest, [size // 2 for size in c["size"]])
    return f"F.max_pool{w.axes}d({x}, {c['size']}, {w.stride}, {padding}, {w.dilation})"


def avg_pool(c: Call) -> str:
    w = Window(c)
    x, padding = w.padded("0", [size // 2 for size in c["size"]])
    if max(w.dilation) > 1 or (padding != w.low or w.low != w.high) and not c["count_padding"]:
        raise Unsupported("torch has no such average pool")
    counts = bool(c["count_padding"])
    return f"F.avg_pool{w.axes}d({x}, {c['size']}, {w.stride}, {padding}, False, {counts})"


def resize(c: Call) -> str:
    if c["mode"] == "nearest":
        return f"F.interpolate({c.x}, {c['sizes']})"
    if c.x.rank > 5:
        raise Unsupported("torch does not interpolate over more than three axes")
    mode = ("linear", "bilinear", "trilinear")[c.x.rank - 3]
    return f"F.interpolate({c.x}, {c['sizes']}, mode={mode!r}, align_corners={bool(c['align_corners'])})"


LAYERS: dict[str, Rule] = {
    "matmul": template("{0} @ {1}"),
    "linear": lambda c: f"F.linear({listed(c)})",
    "einsum": einsum,
    "softmax": template("{0}.softmax({axis})"),
    "log_softmax": template("{0}.log_softmax({axis})"),
    "layer_norm": norm("layer_norm", 2),
    "rms_norm": norm("rms_norm", 1),
    "batch_norm": template("F.batch_norm({0}, {3}, {4}, {1}, {2}, eps={eps})"),
    "batch_norm_training": batch_norm_training,
    "group_norm": lambda c: (
        f"F.group_norm({c.x}, {c['groups']}, {c.optional(1)}, {c.optional(2)}, {c['eps']})"
    ),
    "attention": attention,
    "nll_loss": class_loss("nll_loss"),
    "cross_entropy": class_loss("cross_entropy"),
    "mse_loss": pair_loss("mse_loss"),
    "bce_with_logits": pair_loss("binary_cross_entropy_with_logits"),
    "conv": conv,
    "conv_transpose": conv_transpose,
    "max_pool": max_pool,
    "avg_pool": avg_pool,
    "resize": resize,
}

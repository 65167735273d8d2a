"""Rules for convolution, pooling and resizing."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils import _pytree as pytree

from .call import Call, Rule, table
from .errors import Unsupported


def per_axis(given: int | Sequence[int], axes: int) -> list[int]:
    numbers = [given] if isinstance(given, int) else list(given)
    return numbers * axes if len(numbers) == 1 else numbers


def spatial_axes(c: Call) -> int:
    """From a name such as max_pool2d_with_indices."""
    return int(next(filter(str.isdigit, c.name)))


def batched(rule: Rule) -> Rule:
    """Lockstep's ops need the batch axis that PyTorch's may go without."""

    def with_batch(c: Call) -> Any:
        if c[0].dim() == spatial_axes(c) + 2:
            return rule(c)
        return pytree.tree_map(lambda y: y.squeeze(0), c.again(x=c[0].unsqueeze(0)))

    return with_batch


def conv(c: Call) -> Tensor:
    x, weight = c[0], c["weight"]
    axes = weight.dim() - 2
    attrs = {key: per_axis(c[key], axes) for key in ("stride", "dilation")}
    if isinstance(c["padding"], str):
        reach = [d * (size - 1) for d, size in zip(attrs["dilation"], weight.shape[2:])]
        total = reach if c["padding"] == "same" else [0] * axes
        attrs |= {"low": [n // 2 for n in total], "high": [n - n // 2 for n in total]}
    else:
        attrs |= {end: per_axis(c["padding"], axes) for end in ("low", "high")}
    transposed = c["transposed"] or "transpose" in c.name
    if transposed:
        attrs["output_padding"] = per_axis(c["output_padding"], axes)
    op = "conv_transpose" if transposed else "conv"
    if not x.is_floating_point():
        raise Unsupported("convolving integers")
    return c.emit(op, x, weight, c["bias"], groups=c["groups"], **attrs)


def pool_attrs(c: Call, result: Tensor) -> dict[str, list[int]]:
    """With `ceil_mode`, the last window may need more padding than was asked for."""
    axes = spatial_axes(c)
    size, low = per_axis(c["kernel_size"], axes), per_axis(c["padding"], axes)
    stride, dilation = per_axis(c["stride"] or size, axes), per_axis(c["dilation"] or 1, axes)
    high = [
        max(p, (outputs - 1) * s + d * (k - 1) + 1 - inputs - p)
        for inputs, outputs, k, s, d, p in zip(
            c[0].shape[2:], result.shape[2:], size, stride, dilation, low
        )
    ]
    return {"size": size, "stride": stride, "dilation": dilation, "low": low, "high": high}


def pad_spatial(x: Tensor, low: list[int], high: list[int], fill: float = 0) -> Tensor:
    return F.pad(x, [n for ends in zip(low[::-1], high[::-1]) for n in ends], value=fill)


def max_pool(c: Call) -> Any:
    if isinstance(c.out, Tensor):
        return c.emit("max_pool", c[0], **pool_attrs(c, c.out))
    x, attrs = c[0], pool_attrs(c, c.out[0])

    def windows(x: Tensor, fill: float) -> Tensor:
        x = pad_spatial(x, attrs["low"], attrs["high"], fill)
        for i, (k, s, d) in enumerate(zip(attrs["size"], attrs["stride"], attrs["dilation"])):
            x = x.unfold(2 + i, d * (k - 1) + 1, s)[..., ::d]
        return x.flatten(-len(attrs["size"]))

    y = c.emit_like(c.out[0], "max_pool", x, **attrs)
    count = math.prod(x.shape[2:])
    places = windows(torch.arange(count).reshape(1, 1, *x.shape[2:]), count)
    values = windows(x, 0)
    best = (values == y.unsqueeze(-1)) | values.isnan()
    return y, torch.where(best, places, count).amin(-1)


def avg_pool(c: Call) -> Tensor:
    x, attrs, divisor = c[0], pool_attrs(c, c.out), c["divisor_override"]
    if divisor:
        return c.emit("avg_pool", x, **attrs) * (math.prod(attrs["size"]) / divisor)
    low, high, counted = attrs["low"], attrs["high"], c["count_include_pad"]
    if counted and high != low:
        # The padding that was asked for counts, and that which `ceil_mode` adds does not.
        x, counted = pad_spatial(x, low, low) if any(low) else x, False
        attrs |= {"low": [0] * len(low), "high": [b - a for a, b in zip(low, high)]}
    return c.emit("avg_pool", x, count_padding=counted, **attrs)


def adaptive_pool(c: Call) -> Any:
    x, is_max = c[0], "max" in c.name
    like = c.out[0] if is_max else c.out
    pairs = list(zip(x.shape[2:], like.shape[2:]))
    if all(outputs and inputs % outputs == 0 for inputs, outputs in pairs):
        size = [inputs // outputs for inputs, outputs in pairs]
        if is_max:
            return getattr(torch.ops.aten, f"max_pool{len(size)}d_with_indices")(x, size)
        return c.emit("avg_pool", x, size=size, stride=size)
    for axis, (inputs, outputs) in enumerate(pairs, 2):
        ends = [(i * inputs // outputs, -(-(i + 1) * inputs // outputs)) for i in range(outputs)]
        parts = [x.narrow(axis, start, stop - start) for start, stop in ends]
        x = torch.cat([(p.amax if is_max else p.mean)(axis, keepdim=True) for p in parts], axis)
    return [x]


def resize(c: Call) -> Any:
    """Lockstep works out coordinates exactly from the sizes. Anything else is decomposed."""
    x, nearest = c[0], "nearest" in c.name
    pairs = list(zip(x.shape[2:], c.out.shape[2:]))
    scales = c["scale_factors"] or [c[name] for name in c.named if name.startswith("scales")]
    exact = all(not s or s * inputs == outputs for s, (inputs, outputs) in zip(scales, pairs))
    if not exact or not x.is_floating_point() or (nearest and any(map(rounds_apart, pairs))):
        return NotImplemented
    attrs = {"mode": "nearest" if nearest else "linear", "align_corners": bool(c["align_corners"])}
    return c.emit("resize", x, sizes=c.out.shape[2:], **attrs)


def rounds_apart(sizes: tuple[int, int]) -> bool:
    """Whether PyTorch, which multiplies by a scale in f32, picks another nearest element."""
    inputs, outputs = sizes
    positions = np.arange(outputs)
    scaled = positions.astype(np.float32) * (np.float32(inputs) / np.float32(outputs))
    return bool((np.floor(scaled) != positions * inputs // outputs).any())


def ranks(*patterns: str) -> str:
    return " ".join(pattern.format(rank) for pattern in patterns for rank in (1, 2, 3))


RULES = table(
    {
        "convolution _convolution": conv,
        ranks("conv{}d", "conv_transpose{}d"): batched(conv),
        ranks("max_pool{}d", "max_pool{}d_with_indices"): batched(max_pool),
        ranks("avg_pool{}d"): batched(avg_pool),
        ranks("adaptive_avg_pool{}d", "_adaptive_avg_pool{}d"): batched(adaptive_pool),
        ranks("adaptive_max_pool{}d"): batched(adaptive_pool),
        ranks("upsample_nearest{}d"): resize,
        "upsample_linear1d upsample_bilinear2d upsample_trilinear3d": resize,
    }
)

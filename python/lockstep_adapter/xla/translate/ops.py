"""Each of Lockstep's ops as a JAX program would write it. A rule takes the operands, then `c`."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy import special

from ..module.types import Array, numpy_dtype

Attributes = Any  # The node's attributes as members, and `shape` and `dtype` of its result.


def plain(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda c, *xs: function(*xs)


def is_float(x: Array) -> bool:
    return bool(jnp.issubdtype(x.dtype, jnp.floating))


def broadcasting(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda c, *xs: function(*jnp.broadcast_arrays(*xs))


def power(a: Array, b: Array) -> Array:
    # jnp.power would unroll an integer power in JAX.
    return lax.pow(a, b) if is_float(a) else jnp.power(a, b)


def extreme(x: Array, lowest: bool) -> Any:
    if x.dtype == bool:
        return not lowest
    info = jnp.finfo(x.dtype) if is_float(x) else jnp.iinfo(x.dtype)
    return (
        (-np.inf if lowest else np.inf)
        if is_float(x)
        else np.array(info.min if lowest else info.max, x.dtype)
    )


def reduction(function: Callable[..., Array], **more: Callable[..., Any]) -> Callable[..., Array]:
    def rule(c: Attributes, x: Array) -> Array:
        given = {name: of(c, x) for name, of in more.items()}
        return function(x, axis=tuple(c.axes), keepdims=bool(c.keepdim), **given)

    return rule


def on_axis(c: Attributes, index: Any) -> tuple[Any, ...]:
    return (*[slice(None)] * c.axis, index)


def pad_border(c: Attributes, x: Array) -> Array:
    widths = [(max(low, 0), max(high, 0)) for low, high in zip(c.low, c.high)]
    crops = [(min(low, 0), min(high, 0), 0) for low, high in zip(c.low, c.high)]
    return lax.pad(jnp.pad(x, widths, c.mode), np.zeros((), x.dtype), crops) if widths else x


def unfold(c: Attributes, x: Array) -> Array:
    places = np.arange(c.shape[c.axis])[:, None] * c.step + np.arange(c.size) * c.dilation
    return jnp.moveaxis(jnp.take(x, places, c.axis, mode="clip"), c.axis + 1, -1)


def scatter(c: Attributes, x: Array, index: Array, values: Array) -> Array:
    places = [*jnp.indices(index.shape, sparse=True)]
    places[c.axis] = index
    at = x.at[tuple(places)]
    return getattr(at, {"none": "set", "mul": "multiply"}.get(c.combine, c.combine))(values)


def topk(c: Attributes, x: Array) -> tuple[Array, Array]:
    order = jnp.argsort(x, c.axis, descending=bool(c.largest))[on_axis(c, slice(c.k))]
    return jnp.take_along_axis(x, order, c.axis), order


def normalised(c: Attributes, x: Array, axes: Any, centre: bool = True) -> Array:
    wide = x.astype(jnp.promote_types(x.dtype, jnp.float32))
    wide = wide - wide.mean(tuple(axes), keepdims=True) if centre else wide
    return wide * lax.rsqrt(jnp.square(wide).mean(tuple(axes), keepdims=True) + c.eps)


def affine(x: Array, weight: Array = 1, bias: Array = None) -> Array:
    return x * weight if bias is None else x * weight + bias


def by_channel(x: Array, given: Any) -> list[Array]:
    return [y.reshape(*y.shape, *[1] * (x.ndim - 2)) for y in given]


def batch_norm(c: Attributes, x: Array, *given: Array) -> Array:
    weight, bias, mean, variance = by_channel(x, given)
    return (x - mean) * lax.rsqrt(variance + c.eps) * weight + bias


def batch_norm_training(c: Attributes, x: Array, *given: Array) -> tuple[Array, ...]:
    axes = (0, *range(2, x.ndim))
    return affine(normalised(c, x, axes), *by_channel(x, given)), x.mean(axes), x.var(axes)


def group_norm(c: Attributes, x: Array, *given: Array) -> Array:
    groups = x.reshape(len(x), c.groups, math.prod(x.shape[1:]) // c.groups)
    return affine(normalised(c, groups, [2]).reshape(x.shape), *by_channel(x, given))


def attention(c: Attributes, query: Array, key: Array, value: Array, mask: Array = None) -> Array:
    scores = query @ key.mT * (c.scale or max(query.shape[-1], 1) ** -0.5)
    if mask is not None:
        scores = scores + mask if is_float(mask) else jnp.where(mask, scores, -np.inf)
    if c.causal:
        scores = jnp.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)
    return jax.nn.softmax(scores) @ value


def loss(c: Attributes, terms: Array, count: Any) -> Array:
    return {"none": lambda: terms, "sum": terms.sum, "mean": lambda: terms.sum() / count}[
        c.reduction
    ]()


def nll_loss(c: Attributes, x: Array, target: Array, weight: Array = None) -> Array:
    counts = target != c.ignore_index
    target = jnp.where(counts, target, 0)
    weights = jnp.where(counts, jnp.ones((), x.dtype) if weight is None else weight[target], 0)
    picked = jnp.take_along_axis(x, target[:, None], 1)[:, 0]
    return loss(c, jnp.where(counts, -picked * weights, 0), weights.sum())


def window(c: Attributes, x: Array) -> tuple[list[int], list[int], list[tuple[int, int]]]:
    ones, zeros = [1] * (x.ndim - 2), [0] * (x.ndim - 2)
    return c.stride or ones, c.dilation or ones, [*zip(c.low or zeros, c.high or zeros)]


def conv(c: Attributes, x: Array, weight: Array, *bias: Array) -> Array:
    stride, dilation, ends = window(c, x)
    y = lax.conv_general_dilated(x, weight, stride, ends, None, dilation, None, c.groups)
    return affine(y, 1, *by_channel(y, bias)) if bias else y


def conv_transpose(c: Attributes, x: Array, weight: Array, *bias: Array) -> Array:
    (stride, dilation, ends), (inputs, outputs, *sizes) = window(c, x), weight.shape
    weight = weight.reshape(c.groups, inputs // c.groups, outputs, *sizes).swapaxes(1, 2)
    weight = jnp.flip(
        weight.reshape(c.groups * outputs, inputs // c.groups, *sizes), range(2, x.ndim)
    )
    spans, extra = (
        [(k - 1) * d for k, d in zip(sizes, dilation)],
        c.output_padding or [0] * len(sizes),
    )
    ends = [(span - low, span - high + more) for span, (low, high), more in zip(spans, ends, extra)]
    y = lax.conv_general_dilated(
        x, weight, [1] * len(sizes), ends, stride, dilation, None, c.groups
    )
    return affine(y, 1, *by_channel(y, bias)) if bias else y


def pool(c: Attributes, x: Array, init: Any, combine: Any) -> Array:
    stride, dilation, ends = window(c, x)
    sizes, stride, dilation = ([1, 1, *some] for some in (c.size, stride, dilation))
    init = np.array(init, x.dtype)
    return lax.reduce_window(x, init, combine, sizes, stride, [(0, 0)] * 2 + ends, None, dilation)


def avg_pool(c: Attributes, x: Array) -> Array:
    count = math.prod(c.size) if c.count_padding else pool(c, jnp.ones_like(x), 0, lax.add)
    return pool(c, x, 0, lax.add) / count


SAME_NAME = """abs sign square floor ceil trunc round sqrt reciprocal isnan isinf exp expm1 log log1p
sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh minimum maximum where add mod
matmul""".split()
OTHER_NAME = """neg:negative sub:subtract mul:multiply floordiv:floor_divide eq:equal ne:not_equal
lt:less le:less_equal gt:greater ge:greater_equal not:invert and:bitwise_and or:bitwise_or
xor:bitwise_xor shl:left_shift shr:right_shift clamp:clip clone:copy""".split()
own_dtype = lambda c, x: x.dtype
VIEWS: dict[str, Callable[..., Array]] = {
    "reshape": lambda c, x: x.reshape(c.shape),
    "permute": lambda c, x: x.transpose(c.perm),
    "expand": lambda c, x: jnp.broadcast_to(x, c.shape),
    "slice": lambda c, x: x[on_axis(c, slice(c.start, c.stop, c.step))],
}
WRITES: dict[str, Callable[..., Array]] = {
    "copy_": lambda c, x, y: jnp.broadcast_to(y, x.shape),
    "add_": plain(jnp.add),
    "sub_": plain(jnp.subtract),
    "mul_": plain(jnp.multiply),
    "scatter_": scatter,
}
RULES: dict[str, Callable[..., Array]] = {
    **{name: plain(getattr(jnp, name)) for name in SAME_NAME},
    **{x.partition(":")[0]: plain(getattr(jnp, x.partition(":")[2])) for x in OTHER_NAME},
    **{name: plain(getattr(jax.nn, name)) for name in "relu sigmoid silu softplus mish".split()},
    **{name: reduction(getattr(jnp, name)) for name in ("any", "all", "mean")},
    **VIEWS,
    **WRITES,
    "backward": lambda c, x, *seed: x,
    "cast": lambda c, x: x.astype(numpy_dtype(c.dtype)),
    "detach": plain(lax.stop_gradient),
    "div": broadcasting(lax.div),
    "rem": broadcasting(lax.rem),
    "pow": broadcasting(power),
    "rsqrt": plain(lax.rsqrt),
    "erf": plain(lax.erf),
    "fma": lambda c, a, b, d: a * b + d,
    "hardswish": plain(jax.nn.hard_swish),
    "hardsigmoid": lambda c, x: jnp.clip(x * c.alpha + c.beta, 0, 1),
    "leaky_relu": lambda c, x: jax.nn.leaky_relu(x, c.alpha),
    "elu": lambda c, x: jax.nn.elu(x, c.alpha),
    "gelu": lambda c, x: jax.nn.gelu(x, c.approximate == "tanh"),
    "iota": lambda c: jnp.arange(c.size),
    "flip": lambda c, x: jnp.flip(x, c.axes),
    "concat": lambda c, *xs: jnp.concatenate(xs, c.axis),
    "split": lambda c, x: tuple(lax.split(x, c.sizes, c.axis)),
    "slice_update": lambda c, x, y: x.at[on_axis(c, slice(c.start, c.stop, c.step))].set(y),
    "pad": lambda c, x, fill: lax.pad(x, fill, [*zip(c.low, c.high, c.interior or [0] * x.ndim)]),
    "pad_border": pad_border,
    "tril": lambda c, x: jnp.tril(x, c.diagonal),
    "triu": lambda c, x: jnp.triu(x, c.diagonal),
    "unfold": unfold,
    "gather": lambda c, x, index: jnp.take_along_axis(x, index, c.axis),
    "scatter": scatter,
    "index_select": lambda c, x, index: jnp.take(x, index, c.axis),
    "embedding": lambda c, x, index: x[index],
    "sort_rank": lambda c, x: jnp.argsort(
        jnp.argsort(x, c.axis, descending=bool(c.descending)), c.axis
    ),
    "topk": topk,
    "sum": reduction(jnp.sum, dtype=own_dtype),
    "prod": reduction(jnp.prod, dtype=own_dtype),
    "max": reduction(jnp.max, initial=lambda c, x: None if x.size else extreme(x, True)),
    "min": reduction(jnp.min, initial=lambda c, x: None if x.size else extreme(x, False)),
    "logsumexp": reduction(special.logsumexp),
    "var": reduction(jnp.var, correction=lambda c, x: c.correction),
    "std": reduction(jnp.std, correction=lambda c, x: c.correction),
    "argmin": lambda c, x: jnp.argmin(x, c.axis, keepdims=bool(c.keepdim)),
    "argmax": lambda c, x: jnp.argmax(x, c.axis, keepdims=bool(c.keepdim)),
    "cumsum": lambda c, x: lax.cumsum(x, c.axis),
    "scan": lambda c, x: lax.associative_scan(jnp.add, x, axis=c.axis),
    "linear": lambda c, x, weight, *bias: sum(bias, x @ weight.T),
    "einsum": lambda c, *xs: jnp.einsum(c.equation, *xs),
    "softmax": lambda c, x: jax.nn.softmax(x, c.axis),
    "log_softmax": lambda c, x: jax.nn.log_softmax(x, c.axis),
    "layer_norm": lambda c, x, *given: affine(normalised(c, x, range(c.axis, x.ndim)), *given),
    "rms_norm": lambda c, x, *given: affine(normalised(c, x, range(c.axis, x.ndim), False), *given),
    "batch_norm": batch_norm,
    "batch_norm_training": batch_norm_training,
    "group_norm": group_norm,
    "attention": attention,
    "nll_loss": nll_loss,
    "cross_entropy": lambda c, x, *more: nll_loss(c, jax.nn.log_softmax(x, 1), *more),
    "mse_loss": lambda c, x, y: loss(c, terms := jnp.square(x - y), terms.size),
    "bce_with_logits": lambda c, x, y: loss(c, terms := jax.nn.softplus(x) - x * y, terms.size),
    "conv": conv,
    "conv_transpose": conv_transpose,
    "max_pool": lambda c, x: pool(c, x, extreme(x, True), lax.max),
    "avg_pool": avg_pool,
}

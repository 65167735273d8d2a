"""Rules for products, normalisations, attention and losses, which stay whole where they can."""

import functools
import math
import re
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .call import Call, Rule, table

REDUCTIONS = ("none", "mean", "sum")


def matmul(c: Call) -> Tensor:
    a, b = c[0], c[1]
    if a.dim() > 1 and b.dim() > 1:
        return c.emit("matmul", c.cast(a), c.cast(b))
    product = (a if a.dim() > 1 else a.unsqueeze(0)) @ (b if b.dim() > 1 else b.unsqueeze(1))
    return product.reshape(c.out.shape)


def linear(c: Call) -> Any:
    x, weight, bias = c[0], c["weight"], c["bias"]
    if not x.is_floating_point() or weight.dim() != 2:
        product = x @ weight.t()
        return product if bias is None else product + bias
    if bias is not None and bias.shape != weight.shape[:1]:
        return F.linear(x, weight) + bias
    return c.emit("linear", x, weight, bias)


def addmm(c: Call) -> Any:
    return F.linear(c[1], c[2].t(), c[0]) if c["alpha"] == c["beta"] == 1 else NotImplemented


def einsum(c: Call) -> Any:
    equation, operands = c["equation"].replace(" ", ""), c["tensors"]
    if not re.fullmatch(r"[A-Za-z,]*->[A-Za-z]*", equation) or len(operands) > 16:
        return NotImplemented
    terms = equation.partition("->")[0].split(",")
    sizes = {pair for term, x in zip(terms, operands) for pair in zip(term, x.shape)}
    # PyTorch broadcasts a label of size 1.
    if len(sizes) != len(dict(sizes)) or c.out.dtype == torch.bool:
        return NotImplemented
    return c.emit("einsum", *map(c.cast, operands), equation=equation)


def softmax(c: Call) -> Tensor:
    if c[0].dim() == 0:
        return c.again(x=c[0].reshape(1)).reshape(())
    return c.emit(c.name.lstrip("_"), c.cast(c[0]), axis=c["dim"])


def normalise(c: Call, op: str, *statistics: Tensor, **attrs: Any) -> Any:
    """Mixed operands, as autocast leaves them, are computed in the widest dtype."""
    x, weight, bias = c[0], c["weight"], c["bias"]
    dtype = functools.reduce(torch.promote_types, (operand.dtype for operand in c.tensors()))
    shape = c["normalized_shape"] or x.shape[1:2]
    if weight is None and (bias is not None or statistics):
        weight = x.new_ones(shape)
    if bias is None and statistics:
        bias = x.new_zeros(shape)
    operands = [c.cast(operand, dtype) for operand in (x, weight, bias, *statistics)]
    likes = [c.blank(x.shape, dtype)]
    if op == "batch_norm_training":
        likes += [c.blank(shape, dtype), c.blank(shape, dtype)]
    y, *rest = c.emit_like(likes, op, *operands, **attrs)
    return [c.cast(y, x.dtype), *rest]


def layer_norm(c: Call) -> Any:
    x, axes = c[0], list(range(-len(c["normalized_shape"]), 0))
    results = normalise(c, "layer_norm", axis=axes[0], eps=c["eps"])
    if c.name == "native_layer_norm":
        variance, mean = torch.var_mean(x.to(c.out[1].dtype), axes, correction=0, keepdim=True)
        results += [mean, (variance + c["eps"]).rsqrt()]
    return results


def rms_norm(c: Call) -> Any:
    wide = torch.promote_types(c[0].dtype, torch.float32)
    eps = torch.finfo(wide).eps if c["eps"] is None else c["eps"]
    return normalise(c, "rms_norm", axis=-len(c["normalized_shape"]), eps=eps)


def group_norm(c: Call) -> Any:
    return normalise(c, "group_norm", groups=c["num_groups"] or c["group"], eps=c["eps"])


def batch_norm(c: Call) -> Any:
    x, momentum, running = c[0], c["momentum"], [c["running_mean"], c["running_var"]]
    if x.numel() == 0:
        y, updated = x.clone(), running
    elif not c["training"]:
        y, updated = normalise(c, "batch_norm", *running, eps=c["eps"])[0], running
    else:
        y, mean, variance = normalise(c, "batch_norm_training", eps=c["eps"])
        count = x.numel() // x.shape[1]
        batch = mean, variance * (count / (count - 1) if count > 1 else math.nan)
        updated = [
            old if old is None else old * (1 - momentum) + new * momentum
            for old, new in zip(running, batch)
        ]
    if c.name.endswith("_functional"):
        return y, None, None, *updated
    for old, new in zip(running, updated):
        if new is not old:
            old.copy_(new)
    if c.op._schema.is_mutable:
        return y, c.missing(1), c.missing(2)
    return [y]


def instance_norm(c: Call) -> Any:
    if c["running_mean"] is not None or not c["use_input_stats"]:
        return NotImplemented
    return normalise(c, "group_norm", groups=c[0].shape[1], eps=c["eps"])


def attention(c: Call) -> Any:
    query, key, value, mask = c["query"], c["key"], c["value"], c["attn_mask"]
    if c["dropout_p"] > 0 or c["scale"] == 0:
        return attention_in_steps(c)
    if c["enable_gqa"]:
        key, value = (with_heads(x, query.shape[-3]) for x in (key, value))
    operand = mask if mask is None or mask.dtype == torch.bool else c.cast(mask)
    attrs = {"causal": c["is_causal"], "scale": c["scale"] or 0}
    y = c.emit("attention", query, key, value, operand, **attrs)
    if mask is None:
        return y
    # A query that may attend to nothing gives 0 in PyTorch, and NaN in Lockstep.
    allowed = mask if mask.dtype == torch.bool else mask != -math.inf
    if c["is_causal"]:
        allowed = allowed & causal_mask(query, key)
    attends = allowed.any(-1, keepdim=True)
    with c.tracer.paused():
        always = c.is_constant(attends) and bool(attends.all())
    return y if always else torch.where(attends, y, 0)


def with_heads(x: Tensor, heads: int) -> Tensor:
    return x if x.shape[-3] == heads else x.repeat_interleave(heads // x.shape[-3], -3)


def causal_mask(query: Tensor, key: Tensor) -> Tensor:
    return torch.ones(query.shape[-2], key.shape[-2], dtype=torch.bool).tril()


def attention_in_steps(c: Call) -> Tensor:
    query, key, mask = c["query"], c["key"], c["attn_mask"]
    if mask is not None and mask.dtype == torch.bool:
        mask = torch.where(mask, 0.0, -math.inf).to(query.dtype)
    return torch.ops.aten._scaled_dot_product_attention_math(
        query,
        key,
        c["value"],
        mask,
        c["dropout_p"],
        c["is_causal"],
        scale=c["scale"],
        enable_gqa=c["enable_gqa"],
    )[0]


def class_loss(op: str) -> Rule:
    def rule(c: Call) -> Any:
        x, target = c[0], c["target"]
        if target.is_floating_point() or c["label_smoothing"]:
            return NotImplemented
        if x.dim() == 1:
            return c.again(x=x.unsqueeze(0), target=target.reshape(1)).reshape(c.out.shape)
        attrs = {"reduction": REDUCTIONS[c["reduction"]], "ignore_index": c["ignore_index"]}
        return c.emit(op, x, target.long(), c["weight"], **attrs)

    return rule


def pointwise_loss(op: str) -> Rule:
    def rule(c: Call) -> Any:
        if c["weight"] is not None or c["pos_weight"] is not None:
            return NotImplemented
        return c.emit(op, c.cast(c[0]), c.cast(c["target"]), reduction=REDUCTIONS[c["reduction"]])

    return rule


def lstm(c: Call) -> Any:
    """PyTorch would decompose it into one opaque oneDNN op for each layer."""
    with torch.backends.mkldnn.flags(enabled=False):
        return c.op.decompose(*c.args, **c.kwargs)


RULES = table(
    {
        "matmul mm bmm mv dot vdot": matmul,
        "linear": linear,
        "addmm": addmm,
        "einsum": einsum,
        "softmax _softmax log_softmax _log_softmax": softmax,
        "layer_norm native_layer_norm": layer_norm,
        "rms_norm _fused_rms_norm": rms_norm,
        "group_norm native_group_norm": group_norm,
        "batch_norm native_batch_norm _native_batch_norm_legit": batch_norm,
        "_native_batch_norm_legit_no_training _native_batch_norm_legit_functional": batch_norm,
        "instance_norm": instance_norm,
        "scaled_dot_product_attention": attention,
        "cross_entropy_loss": class_loss("cross_entropy"),
        "nll_loss nll_loss2d nll_loss_nd": class_loss("nll_loss"),
        "mse_loss": pointwise_loss("mse_loss"),
        "binary_cross_entropy_with_logits": pointwise_loss("bce_with_logits"),
        "lstm": lstm,
    }
)

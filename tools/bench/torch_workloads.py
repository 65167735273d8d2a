"""Each kind of workload of tools/bench/workloads.h, in PyTorch."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

HEADS = 12


def layer_norm(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:], w, b)


def gpt2_block(x: Tensor, *p: Tensor) -> Tensor:
    qkv = functional.linear(layer_norm(x, p[0], p[1]), p[2], p[3])
    q, k, v = qkv.unflatten(2, (3 * HEADS, -1)).transpose(1, 2).split(HEADS, dim=1)
    attended = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
    middle = x + functional.linear(attended.transpose(1, 2).flatten(2), p[4], p[5])
    up = functional.linear(layer_norm(middle, p[6], p[7]), p[8], p[9])
    return middle + functional.linear(functional.gelu(up, approximate="tanh"), p[10], p[11])


def llama_block(x: Tensor, cosines: Tensor, sines: Tensor, *p: Tensor) -> Tensor:
    def rotated(heads: Tensor) -> Tensor:
        low, high = heads.chunk(2, dim=3)
        return heads * cosines + torch.cat((-high, low), dim=3) * sines

    normed = functional.rms_norm(x, x.shape[-1:], p[0], 1e-5)
    q, k, v = (functional.linear(normed, w).unflatten(2, (-1, 128)).transpose(1, 2) for w in p[1:4])
    attended = attention(rotated(q), rotated(k), v, causal=True)
    middle = x + functional.linear(attended.transpose(1, 2).flatten(2), p[4])
    normed = functional.rms_norm(middle, x.shape[-1:], p[5], 1e-5)
    hidden = functional.silu(functional.linear(normed, p[6])) * functional.linear(normed, p[7])
    return middle + functional.linear(hidden, p[8])


def attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None = None, causal: bool = False
) -> Tensor:
    return functional.scaled_dot_product_attention(
        q, k, v, mask, is_causal=causal, enable_gqa=q.shape[1] != k.shape[1]
    )


def conv(stride: int, x: Tensor, w: Tensor) -> Tensor:
    return functional.conv2d(x, w, None, stride, w.shape[2] // 2, groups=x.shape[1] // w.shape[1])


def max_pool(x: Tensor) -> Tensor:
    return functional.max_pool2d(x, 3, 2, 1)


def resnet50(x: Tensor, *p: Tensor) -> Tensor:
    rest = list(p)

    def normed(x: Tensor, stride: int = 1) -> Tensor:
        w, scale, shift, mean, variance = (rest.pop(0) for _ in range(5))
        return functional.batch_norm(conv(stride, x, w), mean, variance, scale, shift)

    x = max_pool(normed(x, 2).relu())
    for stage, blocks in enumerate((3, 4, 6, 3)):
        for block in range(blocks):
            stride = 2 if block == 0 and stage > 0 else 1
            y = normed(normed(normed(x).relu(), stride).relu())
            x = (y + (normed(x, stride) if block == 0 else x)).relu()
    return functional.linear(x.mean((2, 3)), rest[0], rest[1])


KINDS: dict[str, Callable[..., object]] = {
    "bias_gelu": lambda x, b: functional.gelu(x + b),
    "softmax": lambda x: x.softmax(1),
    "layer_norm": layer_norm,
    "layer_norm_backward": layer_norm,
    "cross_entropy": lambda x, t: functional.cross_entropy(x, t),
    "column_sum": lambda x: x.sum(0),
    "row_sum": lambda x: x.sum(1),
    "whole_sum": lambda x: x.sum(),
    # With z first, the result is laid out like z, which is row-major like Lockstep's.
    "transpose_add": lambda x, z: z + x.t(),
    "matmul": lambda x, z: x @ z,
    "gpt2_block": gpt2_block,
    "linear": lambda x, w: functional.linear(x, w),
    "linear_gelu": lambda x, w, b: functional.gelu(functional.linear(x, w, b)),
    "attention": attention,
    "causal_attention": lambda q, k, v: attention(q, k, v, causal=True),
    "conv": conv,
    "conv_transpose": lambda x, w: functional.conv_transpose2d(x, w, stride=2),
    "max_pool": max_pool,
    "cumsum": lambda x: x.cumsum(1),
    "embedding_backward": lambda table, tokens: functional.embedding(tokens, table),
    "scatter_add": lambda x, targets, values: x.scatter_add(0, targets.expand_as(values), values),
    "sort": lambda x: x.sort(descending=True, stable=True),
    "top": lambda k, x: x.topk(k),
    "llama_block": llama_block,
    "resnet50": resnet50,
}


def function_of(kind: str) -> Callable[..., Any]:
    """A number after a colon is the function's first argument."""
    name, *numbers = kind.split(":")
    function, first = KINDS[name], [int(number) for number in numbers]
    return lambda *tensors: function(*first, *tensors)

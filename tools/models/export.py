#!/usr/bin/env python3
"""Exports a ResNet-18 or a GPT-2-small-sized transformer with random weights from PyTorch.

Writes DIR/model.onnx, DIR/input.npy and DIR/expected.npy, which is PyTorch's output. The input is
named `input`. Weights and input come from integer arithmetic, so they have the same bits on every
machine and with every version of PyTorch and NumPy.
"""

import argparse
import math
import zlib
from pathlib import Path

import numpy as np
import torch
from torch import nn

OPSET = 17
VOCABULARY = 50257
TOKENS = 32


def random_bits(name: str, shape: tuple[int, ...]) -> np.ndarray:
    """24 bits for each element: SplitMix64's mixer over its position and a hash of the name."""
    state = np.arange(math.prod(shape), dtype=np.uint64)
    state += np.uint64(zlib.crc32(name.encode()) << 32)
    state *= np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state ^= state >> np.uint64(shift)
        state *= np.uint64(factor)
    return (state >> np.uint64(40)).astype(np.int64).reshape(shape)


def uniform(name: str, shape: tuple[int, ...], centre: float, radius: float) -> torch.Tensor:
    """Values around `centre`. Each step is a single, correctly rounded f32 operation."""
    unit = (random_bits(name, shape) - 2**23).astype(np.float32) / np.float32(2**23)
    return torch.from_numpy(unit * np.float32(radius) + np.float32(centre))


def randomise(model: nn.Module) -> None:
    """Sets every weight and statistic, at scales that keep activations near 1."""
    for name, tensor in model.state_dict().items():
        if not tensor.is_floating_point():
            continue
        if tensor.dim() > 1:
            centre, radius = 0.0, math.sqrt(3 / tensor[0].numel())
        elif name.endswith(("weight", "running_var")):
            centre, radius = 1.0, 0.5
        else:
            centre, radius = 0.0, 0.25
        tensor.copy_(uniform(name, tuple(tensor.shape), centre, radius))


def conv_norm(inputs: int, outputs: int, size: int, stride: int) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.body = nn.Sequential(
            conv_norm(inputs, outputs, 3, stride), nn.ReLU(), conv_norm(outputs, outputs, 3, 1)
        )
        self.shortcut = nn.Identity() if stride == 1 else conv_norm(inputs, outputs, 1, stride)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu(self.body(x) + self.shortcut(x))


def resnet18() -> tuple[nn.Module, torch.Tensor]:
    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    model = nn.Sequential(
        conv_norm(3, 64, 7, 2),
        nn.ReLU(),
        nn.MaxPool2d(3, stride=2, padding=1),
        *map(ResidualBlock, widths[:-1], widths[1:]),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(512, 1000),
    )
    return model, uniform("input", (1, 3, 224, 224), 0.0, 2.0)


class TransformerBlock(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 4 * width),
            nn.GELU(approximate="tanh"),
            nn.Linear(4 * width, width),
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        batch, tokens, width = x.shape
        query, key, value = (
            part.reshape(batch, tokens, self.heads, -1).transpose(1, 2)
            for part in self.project(x).chunk(3, dim=2)
        )
        mixed = nn.functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.merge(mixed.transpose(1, 2).reshape(batch, tokens, width))
        return x + self.mlp(x)


class Transformer(nn.Module):
    def __init__(self, layers: int, width: int, heads: int, context: int) -> None:
        super().__init__()
        self.tokens = nn.Embedding(VOCABULARY, width)
        self.positions = nn.Embedding(context, width)
        self.blocks = nn.Sequential(*(TransformerBlock(width, heads) for _ in range(layers)))
        self.norm = nn.LayerNorm(width)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        x = self.tokens(tokens) + self.positions(torch.arange(tokens.shape[1]))
        return nn.functional.linear(self.norm(self.blocks(x)), self.tokens.weight)


def gpt2() -> tuple[nn.Module, torch.Tensor]:
    model = Transformer(layers=12, width=768, heads=12, context=1024)
    return model, torch.from_numpy(random_bits("input", (1, TOKENS)) % VOCABULARY)


def main() -> None:
    models = {"resnet18": resnet18, "gpt2": gpt2}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=models)
    parser.add_argument("folder", metavar="DIR", type=Path)
    arguments = parser.parse_args()

    model, example = models[arguments.model]()
    randomise(model.eval())
    arguments.folder.mkdir(parents=True, exist_ok=True)
    with torch.no_grad():
        np.save(arguments.folder / "input.npy", example.numpy())
        np.save(arguments.folder / "expected.npy", model(example).numpy())
        # Folding would merge batch norm into the weights with PyTorch's own arithmetic.
        torch.onnx.export(
            model,
            (example,),
            str(arguments.folder / "model.onnx"),
            input_names=["input"],
            output_names=["output"],
            opset_version=OPSET,
            do_constant_folding=False,
            dynamo=False,
        )


if __name__ == "__main__":
    main()

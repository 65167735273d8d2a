"""The values of a graph, and how Python source spells them. Nothing here needs torch."""

from __future__ import annotations

import math
import struct
from dataclasses import dataclass
from typing import Any

from lockstep_adapter import Tensor

# The name in torch, and the format for `struct`.
DTYPES = {
    "bool": ("bool", "?"),
    "i8": ("int8", "b"),
    "i16": ("int16", "h"),
    "i32": ("int32", "i"),
    "i64": ("int64", "q"),
    "u8": ("uint8", "B"),
    "f16": ("float16", "e"),
    "bf16": ("bfloat16", "H"),
    "f32": ("float32", "f"),
    "f64": ("float64", "d"),
}


def torch_dtype(dtype: str) -> str:
    return "torch." + DTYPES[dtype][0]


def elements(tensor: Tensor) -> tuple[Any, ...]:
    count = math.prod(tensor.shape)
    values = struct.unpack(f"<{count}{DTYPES[tensor.dtype][1]}", tensor.data)
    if tensor.dtype != "bf16":
        return values
    return struct.unpack(f"<{count}f", struct.pack(f"<{count}I", *(v << 16 for v in values)))


def short_number(value: Any, dtype: str) -> str:
    """Reads back as the same value once it is rounded to the dtype."""
    if dtype in ("f16", "bf16", "f32") and 1e-37 < abs(value) < 1e38:
        for digits in range(1, 10):
            short = float(f"{value:.{digits}g}")
            if struct.pack("f", short) == struct.pack("f", value):
                return repr(short)
    return repr(value)


def tensor_literal(tensor: Tensor, place: str) -> str:
    """`place` is "" or a device argument with its comma."""
    values = [short_number(value, tensor.dtype) for value in elements(tensor)]
    rest = f"dtype={torch_dtype(tensor.dtype)}{place}"
    if len(set(values)) == 1 and tensor.shape:
        return f"torch.full({tensor.shape}, {values[0]}, {rest})"
    if not tensor.shape:
        return f"torch.tensor({values[0]}, {rest})"
    reshape = "" if len(tensor.shape) == 1 else f".reshape({tensor.shape})"
    return f"torch.tensor([{', '.join(values)}], {rest}){reshape}"


@dataclass
class Value:
    """Formats as an expression for the tensor."""

    text: str
    dtype: str
    shape: list[int]
    root: int  # The value that owns its memory.
    data: Tensor | None = None  # Of an input or a constant.
    scalar: Any = None  # Of a constant of rank 0.

    def __str__(self) -> str:
        return self.text

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_float(self) -> bool:
        return "f" in self.dtype

    @property
    def plain(self) -> str:
        """A Python number if it is one, as people write it."""
        return self.text if self.scalar is None else repr(self.scalar)

    def is_plain_index(self) -> bool:
        """Whether torch's gather and scatter take it as it is."""
        return (
            self.dtype == "i64"
            and self.data is not None
            and min(elements(self.data), default=0) >= 0
        )

"""The types of values, by their names in MLIR, in a case and in NumPy."""

from __future__ import annotations

import functools
import math
import re
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from lockstep_adapter import Invalid, Tensor

Array = Any
SPELLINGS = {"bool": "i1", "c64": "complex<f32>", "c128": "complex<f64>"}
NAMES = {theirs: ours for ours, theirs in SPELLINGS.items()}
CASE_DTYPES = "bool i8 i16 i32 i64 u8 u16 u32 u64 f16 bf16 f32 f64".split()


@functools.cache
def numpy_dtype(dtype: str) -> Any:
    name = {"bool": "bool", "bf16": "bfloat16"}.get(dtype)
    if parts := re.fullmatch(r"([iufc])(\d+)(E\w+)?", dtype):
        kind = {"i": "int", "u": "uint", "f": "float", "c": "complex"}[parts[1]]
        name = kind + parts[2] + (f"_{parts[3].lower()}" if parts[3] else "")
    if not (found := getattr(ml_dtypes, name or "", None) or getattr(np, name or "", None)):
        raise Invalid(f"XLA has no dtype {dtype!a}")
    return np.dtype(found)


@dataclass(frozen=True)
class Type:
    """A tensor of static shape. Any other type has no shape, and its whole text as `dtype`."""

    dtype: str
    shape: tuple[int, ...] = ()
    is_tensor: bool = True

    @staticmethod
    @functools.lru_cache(4096)
    def parse(text: str) -> Type:
        parts = re.fullmatch(r"tensor<((?:\d+x)*)(\w+|complex<\w+>)>", text)
        if not parts or parts[2] == "index":
            return Type(text, is_tensor=False)
        dtype = NAMES.get(parts[2]) or re.sub(r"^si", "i", re.sub(r"^ui", "u", parts[2]))
        return Type(dtype, tuple(map(int, parts[1].split("x")[:-1])))

    def __str__(self) -> str:
        if not self.is_tensor:
            return self.dtype
        element = SPELLINGS.get(self.dtype) or re.sub(r"^u", "ui", self.dtype)
        return f"tensor<{''.join(f'{size}x' for size in self.shape)}{element}>"

    @property
    def kind(self) -> str:
        """One of f, c, i, u and b; empty if it is no tensor."""
        return ("f" if self.dtype == "bf16" else self.dtype[0]) * self.is_tensor

    @property
    def rounds(self) -> bool:
        return self.kind in ("f", "c")

    @property
    def numpy(self) -> Any:
        return numpy_dtype(self.dtype)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def rank(self) -> int:
        return len(self.shape)

    def shaped(self, shape: Any) -> Type:
        return Type(self.dtype, tuple(map(int, shape)))

    def of(self, dtype: str) -> Type:
        return Type(dtype, self.shape)


def to_tensor(array: Array, dtype: str) -> Tensor:
    """A dtype that a case lacks goes as its bits, and a complex number as a last axis of 2."""
    shape = list(array.shape)
    if dtype[0] == "c":
        dtype, shape = f"f{int(dtype[1:]) // 2}", [*shape, 2]
    return Tensor(dtype if dtype in CASE_DTYPES else "u8", shape, array.tobytes())


def from_tensor(tensor: Tensor) -> Array:
    return np.frombuffer(tensor.data, numpy_dtype(tensor.dtype)).reshape(tensor.shape)

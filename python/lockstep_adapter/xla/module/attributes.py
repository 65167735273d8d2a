"""Reads the attributes that steps hold as text, in the form in which MLIR prints them."""

from __future__ import annotations

import re
from collections import defaultdict
from typing import Any

import numpy as np

from .function import Step
from .types import Array, Type


def number(step: Step, name: str, default: int = 0) -> Any:
    given = step.attributes.get(name, default)
    if not isinstance(given, str):
        return given
    text, _, dtype = given.partition(" : ")
    return float(np.float32(text) if dtype == "f32" else text)


def word(step: Step, name: str) -> str:
    """The value of an enum, or a string."""
    words = re.findall(r'"(.*)"|(\w+)>$', step.attributes.get(name, ""))
    return "".join(words[0]) if words else ""


def fields(step: Step, name: str) -> dict[str, list[int]]:
    """Of a record of lists and numbers, which leaves out empty lists and zeros."""
    found = re.findall(r"(\w+) = (\[[^\]]*\]|\d+)", step.attributes[name])
    return defaultdict(list, {key: [*map(int, re.findall(r"\d+", x))] for key, x in found})


def padding(step: Step, rank: int) -> list[list[int]]:
    if "padding" not in step.attributes:
        return [[0, 0]] * rank
    return list(dense(step.attributes["padding"], Type("i64", (rank, 2))).tolist())


def dense(text: str, type: Type) -> Array:
    body, dtype = text[len("dense<") : text.index(">")], type.numpy
    if body.startswith('"'):
        data = np.frombuffer(bytes.fromhex(body[3:-1]), np.uint8)
        is_packed = type.kind == "b" and len(data) < type.size
        flat = np.unpackbits(data, bitorder="little")[: type.size] if is_packed else data
        flat = flat != 0 if type.kind == "b" else flat.view(dtype)
    else:
        words = re.findall(r"[^\[\](), ]+", body)
        part = dtype.type(0).real.dtype if type.kind == "c" else dtype
        flat = np.array([scalar(x, type, part) for x in words], part).view(dtype)
    return np.broadcast_to(flat[0], type.shape) if flat.size == 1 else flat.reshape(type.shape)


def scalar(text: str, type: Type, dtype: Any) -> Any:
    if not type.rounds:
        return text == "true" if type.kind == "b" else int(text)
    if text.startswith("0x"):
        return np.array(int(text, 16), f"u{dtype.itemsize}").view(dtype)[()]
    return float(text)


def dense_text(array: Array, type: Type) -> str:
    """Without the type, which the step has."""

    def spell(x: Any) -> str:
        if isinstance(x, np.ndarray):
            return f"[{', '.join(map(spell, x))}]"
        if type.kind == "c" and np.iscomplexobj(x):
            return f"({spell(x.real)},{spell(x.imag)})"
        if not type.rounds:
            return str(x).lower()
        if not np.isfinite(x):
            return f"0x{int(x.view(f'u{x.itemsize}')):0{2 * x.itemsize}X}"
        return np.format_float_scientific(x if x.itemsize > 2 else np.float32(x), trim="0")

    array = np.asarray(array, type.numpy)
    if not array.size:
        return "dense<>"
    first = array.reshape(-1)[0]
    return f"dense<{spell(first if array.tobytes() == first.tobytes() * array.size else array)}>"

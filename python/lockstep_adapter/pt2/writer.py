"""Writes a graph in the case format, with its large tensors as .npy files in CASE.data/."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from .graph import DTYPE_NAMES, Graph, Statement, Value

MAX_ELEMENTS_IN_TEXT = 256
KEYWORDS = ("input", "const", "return", "expect", "after", "inf", "nan", "true", "false")


def quoted(text: str) -> str:
    """Every byte that could end the string or the line is escaped."""
    escaped = (
        chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\' else f"\\{byte:03o}"
        for byte in text.encode(errors="replace")
    )
    return '"' + "".join(escaped) + '"'


def literal(item: Any) -> str:
    if isinstance(item, (list, tuple)):
        return "[" + ", ".join(map(literal, item)) + "]"
    if isinstance(item, bool):
        return json.dumps(item)
    if isinstance(item, torch.dtype):
        return DTYPE_NAMES[item]
    return quoted(item) if isinstance(item, str) else repr(item)


def unique_names(statements: list[Statement]) -> dict[Value, str]:
    """Inputs choose first. Of the values that one node became, the last gets the node's name."""
    inputs = [s for s in statements if s.op == "input"]
    others = [s for s in reversed(statements) if s.op != "input"]
    names: dict[Value, str] = {}
    taken: set[str] = set()
    suffixes: Counter[str] = Counter()
    for value in (value for statement in inputs + others for value in statement.results):
        name = wish = value.name or "_"
        while name in taken:
            suffixes[wish] += 1
            name = f"{wish}.{suffixes[wish]}"
        taken.add(name)
        plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.]*", name) and name not in KEYWORDS
        names[value] = name if plain else quoted(name)
    return names


def has_own_layout(tensor: torch.Tensor) -> bool:
    """Whether the strides are worth stating, and can be: Lockstep's may not overlap."""
    reach = 1
    for stride, size in sorted(zip(tensor.stride(), tensor.shape)):
        if stride < (reach if size > 1 else 1):
            return False
        reach += stride * (size - 1)
    return not tensor.is_contiguous()


def data_text(data: torch.Tensor, file: Path) -> str:
    # A Python float holds every narrower float exactly, but text drops a NaN's payload.
    if data.numel() <= MAX_ELEMENTS_IN_TEXT and not (data.dim() and data.isnan().any()):
        return literal(data.flatten().tolist() if data.dim() else data.item())
    data = data.contiguous()
    file.parent.mkdir(exist_ok=True)
    is_bf16 = data.dtype == torch.bfloat16
    np.save(file, data.view(torch.int16).numpy().view("V2") if is_bf16 else data.numpy())
    return f"file({quoted(f'{file.parent.name}/{file.name}')})"


def lines(graph: Graph, folder: Path) -> Iterator[str]:
    statements, outputs = graph.pruned()
    names = unique_names(statements)
    yield "lockstep 1"
    for position, statement in enumerate(statements):
        results = ", ".join(
            f"{names[value]}: {DTYPE_NAMES[value.dtype]}{literal(value.shape)}"
            for value in statement.results
        )
        data = statement.data
        if data is None:
            arguments = [names[operand] for operand in statement.operands]
            arguments += [f"{key}={literal(item)}" for key, item in statement.attrs.items()]
            yield f"{results} = {statement.op}({', '.join(arguments)})"
            continue
        line = f"{statement.op} {results}"
        if statement.op == "input" and has_own_layout(data):
            line += f" strides={literal(data.stride())}"
        yield line if data.is_meta else f"{line} = {data_text(data, folder / f'{position}.npy')}"
    yield "return " + ", ".join(names[value] for value in outputs)


def write(graph: Graph, path: Path) -> None:
    text = "\n".join(lines(graph, path.with_name(path.name + ".data")))
    path.write_text(text + "\n", encoding="ascii")

"""The case as it is built: statements over values, and which values share memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from .errors import Unsupported

DTYPE_NAMES = {
    torch.bool: "bool",
    torch.int8: "i8",
    torch.int16: "i16",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.uint8: "u8",
    torch.uint16: "u16",
    torch.uint32: "u32",
    torch.uint64: "u64",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float32: "f32",
    torch.float64: "f64",
}
VIEWS = ("reshape", "permute", "expand", "slice")
WRITES = ("copy_", "add_", "sub_", "mul_")
DRAWS = ("rand", "randn", "dropout")
MAX_RANK = 16


@dataclass(eq=False)
class Memory:
    """What a tensor and its views share."""

    born: int  # The position of the statement that made it.
    constant: bool  # Whether its contents are the same for all inputs.
    writes: int = 0
    # For a copy that stands for a view which Lockstep lacks: the source, and its writes by then.
    mirrors: tuple[Memory, int] | None = None

    def stale(self) -> bool:
        if self.mirrors is None:
            return False
        source, writes = self.mirrors
        return source.writes != writes or source.stale()


@dataclass(eq=False)
class Value:
    name: str  # A wish: the writer makes names unique.
    dtype: torch.dtype
    shape: tuple[int, ...]
    memory: Memory
    writable: bool = True


@dataclass(eq=False)
class Statement:
    op: str
    results: list[Value]
    operands: list[Value] = field(default_factory=list)
    attrs: dict[str, Any] = field(default_factory=dict)
    data: torch.Tensor | None = None
    # Asked once the graph is complete. If it says no, the operand stands for the result.
    needed: Callable[[], bool] = lambda: True


class Graph:
    def __init__(self) -> None:
        self.statements: list[Statement] = []
        self.outputs: list[Value] = []
        self.scope = ""  # Names the values that are added.
        self._seed: Value | None = None
        self._streams = 0

    def _value(self, like: torch.Tensor, constant: bool) -> Value:
        if like.dtype not in DTYPE_NAMES:
            raise Unsupported(f"the dtype {like.dtype}")
        if like.layout != torch.strided or like.is_nested:
            raise Unsupported("sparse and nested tensors")
        if like.dim() > MAX_RANK:
            raise Unsupported(f"more than {MAX_RANK} axes")
        memory = Memory(len(self.statements), constant)
        return Value(self.scope, like.dtype, tuple(like.shape), memory)

    def input(self, name: str, data: torch.Tensor) -> Value:
        """`data` is on the meta device if Lockstep is to generate the values."""
        value = self._value(data, constant=False)
        value.name = name
        self.statements.append(Statement("input", [value], data=data))
        return value

    def constant(self, data: torch.Tensor) -> Value:
        value = self._value(data, constant=True)
        value.writable = False
        self.statements.append(Statement("const", [value], data=data))
        return value

    def readable(self, value: Value) -> Value:
        if value.memory.stale():
            raise Unsupported("a result of unfold or as_strided whose source was written since")
        return value

    def next_stream(self) -> int:
        self._streams += 1
        return self._streams - 1

    def add(
        self, op: str, operands: list[Value], attrs: dict[str, Any], likes: Sequence[torch.Tensor]
    ) -> list[Value]:
        """The results have the types of `likes`. A draw is given the case's seed."""
        operands = list(map(self.readable, operands))
        if op in DRAWS:
            self._seed = self._seed or self.input("seed", torch.tensor(0))
            operands = [*operands, self._seed]
        constant = all(operand.memory.constant for operand in operands)
        results = [self._value(like, constant) for like in likes]
        if op in VIEWS or op in WRITES:
            results[0].memory = operands[0].memory
            results[0].writable = operands[0].writable and op != "expand"
        if op in WRITES:
            if not operands[0].writable or operands[0].memory.mirrors:
                raise Unsupported("a write through expand, unfold or as_strided")
            operands[0].memory.writes += 1
            operands[0].memory.constant = constant
        self.statements.append(Statement(op, results, operands, attrs))
        return results

    def separate(self, value: Value) -> Value:
        """The value in memory of its own. The copy is left out unless a write could tell."""
        memory = Memory(len(self.statements), self.readable(value).memory.constant)
        copy = Value(self.scope, value.dtype, value.shape, memory)
        writes = value.memory.writes
        self.statements.append(
            Statement(
                "clone",
                [copy],
                [value],
                needed=lambda: memory.writes > 0 or value.memory.writes > writes,
            )
        )
        return copy

    def detach(self, value: Value) -> Value:
        """PyTorch's `detach` is a view and Lockstep's a copy, so written memory goes without."""
        view = Value(self.scope, value.dtype, value.shape, value.memory, value.writable)
        self.statements.append(
            Statement("detach", [view], [value], needed=lambda: value.memory.writes == 0)
        )
        return view

    def pruned(self) -> tuple[list[Statement], list[Value]]:
        """The inputs, what the outputs, checks and final inputs depend on, and the outputs."""
        stands_for: dict[Value, Value] = {}
        kept = []
        for statement in self.statements:
            statement.operands = [stands_for.get(value, value) for value in statement.operands]
            if statement.needed():
                kept.append(statement)
            else:
                stands_for[statement.results[0]] = statement.operands[0]
        outputs = [stands_for.get(value, value) for value in self.outputs]
        inputs = [statement for statement in kept if statement.op == "input"]
        used = {*outputs, *(statement.results[0] for statement in inputs)}
        used.update(statement.results[0] for statement in kept if statement.op == "check_index")
        read = {value.memory for value in used}
        live = []
        for statement in reversed(kept):
            writes = statement.op in WRITES and statement.operands[0].memory in read
            if statement.op != "input" and (writes or used.intersection(statement.results)):
                live.append(statement)
                used.update(statement.operands)
                read.update(value.memory for value in statement.operands)
        return inputs + live[::-1], outputs

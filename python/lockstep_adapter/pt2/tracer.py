"""Runs ATen ops on real CPU tensors, and records each as Lockstep ops.

Because the tensors are real, dtypes, shapes and aliasing are eager PyTorch's own, and its
decompositions run unchanged. Their contents reach the case only where they are constant.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._decomp import decomposition_table
from torch.utils import _pytree as pytree

from . import (
    complex_numbers,
    indexing,
    layers,
    movement,
    pointwise,
    reductions,
    rewrites,
    sources,
    windows,
    writes,
)
from .call import Call, Rule
from .errors import Unsupported
from .graph import Graph, Value
from .index_ranges import state_ranges, takes_indices
from .recorder import TAG, Recorder

FAMILIES = (indexing, layers, movement, pointwise, reductions, rewrites, sources, windows, writes)
RULES = {name: rule for family in FAMILIES for name, rule in family.RULES.items()}
# A chain of decompositions that meets one op more often than this is going round in a circle.
MAX_REPEATS = 4


def shares_memory(a: Tensor, b: Tensor) -> bool:
    return torch._C._is_alias_of(a, b)


def by_rule(call: Call) -> Any:
    outputs = any(parameter.is_out for parameter in call.op._schema.arguments)
    is_complex = call.name in complex_numbers.MAKERS or any(x.is_complex() for x in call.tensors())
    rule = (complex_numbers.RULES if is_complex else RULES).get(call.name)
    return rule(call) if rule and call.op.namespace == "aten" and not outputs else NotImplemented


def by_decomposition(call: Call) -> Any:
    result = call.op.decompose(*call.args, **call.kwargs)
    if result is NotImplemented:
        # The decompositions end in `prims`, each of which is defined by an ATen op.
        function = decomposition_table.get(call.op) or getattr(call.op, "impl_aten", None)
        if function:
            return function(*call.args, **call.kwargs)
    return result


METHODS: tuple[Rule, ...] = (by_rule, writes.by_functional_form, by_decomposition)


class Tracer(Recorder):
    """Use it under `torch.inference_mode`, where composite ops arrive whole."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self._active: list[Any] = []

    def __torch_dispatch__(
        self, op: Any, types: Any, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if self._paused:
            return op(*args, **(kwargs or {}))
        if self._active.count(op) < MAX_REPEATS:
            call, start = Call(self, op, args, kwargs or {}), len(self.graph.statements)
            self._active.append(op)
            try:
                with self:
                    if takes_indices(op) and not any(map(takes_indices, self._active[:-1])):
                        state_ranges(call)
                    for method in METHODS:
                        if (result := method(call)) is not NotImplemented:
                            return self._adopt(call, result, start)
            finally:
                self._active.pop()
        raise Unsupported(f"needs {op}" if self._active and op != self._active[0] else "")

    def _adopt(self, call: Call, result: Any, start: int) -> Any:
        """Gives eager PyTorch's results the values of the translated ones."""
        if call.op._schema.is_mutable or call.op.namespace == "prims" or result is None:
            return result
        operands = call.tensors()
        reals, translated = pytree.tree_leaves(call.out), pytree.tree_leaves(result)
        translated += [None] * (len(reals) - len(translated))
        seen: list[Value] = []
        for position, (real, ours) in enumerate(zip(reals, translated)):
            if not isinstance(real, Tensor) or any(real is operand for operand in operands):
                continue
            if real.is_complex() and ours is not None and ours.shape == (*real.shape, 2):
                self.bind(real, ours)
                continue
            if ours is None or ours.shape != real.shape:
                ours = call.missing(position)
            if isinstance(getattr(ours, TAG, None), (str, Tensor)):
                self.bind(real, getattr(ours, TAG))
                continue
            value = self.value(call.cast(ours, real.dtype))
            viewed = [
                self.pairs(x) if x.is_complex() else x for x in operands if shares_memory(real, x)
            ]
            base = self.value(viewed[0]) if viewed else None
            if base is None:
                shared = value.memory.born < start or any(v.memory is value.memory for v in seen)
                if shared or not value.writable or value.memory.mirrors:
                    value = self.graph.separate(value)
            elif value.memory is not base.memory and value.memory.mirrors is None:
                value = self.graph.separate(value)
                value.memory.mirrors = (base.memory, base.memory.writes)
            seen.append(value)
            self.bind(real, value)
        return call.out

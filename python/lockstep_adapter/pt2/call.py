"""What a rule sees of one call of an ATen op.

A rule gets a `Call` and returns the op's results as tensors. It makes them with `emit`, which adds
a Lockstep op, or with other PyTorch ops, which are translated in their turn. It returns
`NotImplemented` to leave the call to PyTorch's decomposition, and None in place of a result that it
cannot give, which is an error only if the model uses that result.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from .recorder import Recorder


class Call:
    def __init__(self, tracer: Recorder, op: Any, args: Sequence[Any], kwargs: dict[str, Any]):
        self.tracer, self.op, self.args, self.kwargs = tracer, op, args, kwargs
        self.name: str = op._schema.name.partition("::")[2]
        self.named = {
            parameter.name: args[i]
            if i < len(args)
            else kwargs.get(parameter.name, parameter.default_value)
            for i, parameter in enumerate(op._schema.arguments)
        }

    def __getitem__(self, key: int | str) -> Any:
        """An argument, by its position or name in the schema. None if the overload lacks it."""
        return list(self.named.values())[key] if isinstance(key, int) else self.named.get(key)

    def tensors(self) -> list[Tensor]:
        return [item for item in pytree.tree_leaves(self.named) if isinstance(item, Tensor)]

    @cached_property
    def out(self) -> Any:
        """What eager PyTorch returns, which settles each result's type, layout and aliasing."""
        with self.tracer.paused():
            return self.op(*self.args, **self.kwargs)

    def again(self, **changed: Any) -> Any:
        """Translates the same op with other arguments, given by name. `x` is the first."""
        if "x" in changed:
            changed[next(iter(self.named))] = changed.pop("x")
        named = self.named | changed
        keywords = {p.name: named.pop(p.name) for p in self.op._schema.arguments if p.kwarg_only}
        return self.op(*named.values(), **keywords)

    def emit(self, op: str, *operands: Tensor | None, **attrs: Any) -> Any:
        """Adds a Lockstep op that gives the call's results. Operands that are None are left out."""
        return self.emit_like(self.out, op, *operands, **attrs)

    def emit_like(self, likes: Any, op: str, /, *operands: Tensor | None, **attrs: Any) -> Any:
        """Adds a Lockstep op whose results have the types and values of one or more tensors."""
        return self.tracer.emit(op, [x for x in operands if x is not None], attrs, likes)

    def blank(self, shape: Sequence[int], dtype: torch.dtype) -> Tensor:
        """For `emit_like`, where PyTorch has not computed the result."""
        with self.tracer.paused():
            return torch.zeros(tuple(shape), dtype=dtype)

    def missing(self, position: int) -> Tensor:
        """Stands for a result that has no translation."""
        return self.tracer.bind(self.blank([0], torch.float32), f"result {position} of {self.op}")

    def cast(self, operand: Any, dtype: torch.dtype | None = None) -> Any:
        """A tensor or a number as a tensor of `dtype`, by default the result's. None stays None."""
        dtype = dtype or self.out.dtype
        if operand is None:
            return None
        if isinstance(operand, Tensor):
            return operand if operand.dtype == dtype else operand.to(dtype)
        with self.tracer.paused():
            wide = torch.float64 if isinstance(operand, float) else None
            return torch.tensor(operand, dtype=wide).to(dtype)

    def is_constant(self, tensor: Tensor) -> bool:
        """Whether the tensor's contents, which a rule may then look at, hold for all inputs."""
        return self.tracer.value(tensor).memory.constant


Rule = Callable[[Call], Any]


def table(rules: dict[str, Rule]) -> dict[str, Rule]:
    """Each key lists ATen ops, without their overloads, with spaces between them."""
    return {name: rule for names, rule in rules.items() for name in names.split()}

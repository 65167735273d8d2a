"""The values of a program's inputs: the saved examples, resized as `--dim` asks."""

from typing import Any

import torch
from torch.export import ExportedProgram
from torch.fx import Node
from torch.utils import _pytree as pytree

from .errors import BadInput, shown

# A size's expression in SymPy, and the size that it had in the example.
Size = tuple[Any, int]


def declared_sizes(declared: Any) -> list[Any]:
    return list(declared.shape) if isinstance(declared, torch.Tensor) else [declared]


def dynamic_sizes(inputs: list[Node], examples: list[Any]) -> dict[str, Size]:
    """By name: INPUT.AXIS for a tensor's axis, INPUT for an integer, and PyTorch's own symbols."""
    sizes: dict[str, Size] = {}
    for node, example in zip(inputs, examples):
        declared = node.meta.get("val")
        for axis, size in enumerate(declared_sizes(declared)):
            if isinstance(size, torch.SymInt) and size.node.expr.free_symbols:
                name = node.name if size is declared else f"{node.name}.{axis}"
                given = size.node.hint if example is None else declared_sizes(example)[axis]
                if not isinstance(given, int):
                    raise BadInput(f"it has no example of the size {shown(name)}")
                sizes[name] = (size.node.expr, given)
    return sizes


def solve(name: str, expression: Any, size: int) -> tuple[Any, int]:
    """The symbol in a size of the form a * symbol + b, and the value that it needs."""
    symbol, *others = expression.free_symbols
    offset = expression.subs(symbol, 0)
    value = (size - offset) / (expression.subs(symbol, 1) - offset)
    if others or not value.is_Integer or value < 0 or expression.subs(symbol, value) != size:
        raise BadInput(f"{shown(name)} has the form {expression}, so it cannot be {size}")
    return symbol, int(value)


def symbol_values(
    program: ExportedProgram, sizes: dict[str, Size], dims: list[tuple[str, int]]
) -> dict[Any, int]:
    values = dict(
        solve(name, *size) for name, size in sizes.items() if len(size[0].free_symbols) == 1
    )
    named = {str(symbol): symbol for symbol in values} | {n: s[0] for n, s in sizes.items()}
    chosen: dict[Any, int] = {}
    for name, size in dims:
        if name not in named:
            known = ", ".join(f"{shown(n)} ({s[0]} = {s[1]})" for n, s in sizes.items())
            raise BadInput(f"it has no dynamic dimension {name!r}; it has {known or 'none'}")
        symbol, value = solve(name, named[name], size)
        if chosen.setdefault(symbol, value) != value:
            raise BadInput(f"--dim {name}={size} contradicts an earlier --dim: both set {symbol}")
        bounds = program.range_constraints.get(symbol)
        # A lower bound of 2 is how PyTorch traces any size; it admits 0 and 1 when it runs.
        if bounds is not None and (value > bounds.upper or value < bounds.lower > 2):
            low, high = (named[name].subs(symbol, end) for end in (bounds.lower, bounds.upper))
            upper = f"to {high}" if high.is_Integer else "up"
            raise BadInput(f"{name} was exported for sizes from {low} {upper}, not {size}")
    return values | chosen


def resized(example: torch.Tensor, shape: list[int]) -> torch.Tensor:
    """Repeats or cuts the example, which keeps token ids, masks and the like valid."""
    for axis, size in enumerate(shape):
        if size != example.shape[axis]:
            example = example.index_select(axis, torch.arange(size) % example.shape[axis])
    return example


def has_values(example: torch.Tensor) -> bool:
    return example.untyped_storage().device.type != "meta"


def input_values(
    program: ExportedProgram, inputs: list[Node], dims: list[tuple[str, int]]
) -> list[Any]:
    """One for each of the user's inputs. A tensor with no saved example is on the meta device."""
    saved = program.example_inputs
    examples = pytree.tree_leaves(saved) if saved else [None] * len(inputs)
    if len(examples) != len(inputs):
        raise BadInput(f"it has {len(inputs)} inputs, but {len(examples)} example values")
    values = symbol_values(program, dynamic_sizes(inputs, examples), dims)

    def settled(size: Any) -> Any:
        return int(size.node.expr.subs(values)) if isinstance(size, torch.SymInt) else size

    def value_of(node: Node, example: Any) -> Any:
        declared = node.meta.get("val")
        if not isinstance(declared, torch.Tensor):
            return settled(declared)
        shape = [settled(size) for size in declared.shape]
        if example is None or not has_values(example):
            return torch.empty(shape, dtype=declared.dtype, device="meta")
        fits = (example.dtype, example.dim()) == (declared.dtype, declared.dim()) and all(
            isinstance(size, torch.SymInt) or size == given
            for size, given in zip(declared.shape, example.shape)
        )
        if not fits:
            raise BadInput(f"the example for {shown(node.name)} does not have that input's type")
        return resized(example.detach().cpu(), shape)

    return [value_of(node, example) for node, example in zip(inputs, examples)]

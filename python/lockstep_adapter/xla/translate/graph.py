"""Traces a graph into a module. Views and writes become functional updates of a whole tensor."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import jax
import jax.numpy as jnp

from lockstep_adapter import Case, Json, Tensor
from lockstep_adapter.messages import refusal

from ..module.function import Subject
from ..module.reading import read
from ..module.types import Array, from_tensor, numpy_dtype
from .ops import RULES, VIEWS, WRITES, on_axis


@dataclass
class View:
    """A value, which is seen through views if it has a parent."""

    held: Array = None
    parent: View | None = None
    op: str = ""
    attributes: Any = None

    def read(self) -> Array:
        return VIEWS[self.op](self.attributes, self.parent.read()) if self.parent else self.held

    def write(self, new: Array) -> None:
        if self.parent is None:
            self.held = new
            return
        old, c = self.parent.read(), self.attributes
        if self.op == "slice":
            new = old.at[on_axis(c, slice(c.start, c.stop, c.step))].set(new)
        elif self.op == "permute":
            new = new.transpose(sorted(range(new.ndim), key=c.perm.__getitem__))
        self.parent.write(new.reshape(old.shape))


def forward(
    graph: Json, inputs: list[Array]
) -> tuple[list[Array], tuple[list[Array], list[Array]]]:
    """The values whose gradients are seeded; then the results, and the seeds."""
    values: list[View] = []
    given, losses, seeds = iter(inputs), [], []
    for node in graph["nodes"]:
        op, operands = node["op"], [values[i] for i in node["operands"]]
        is_real = lambda x: x in ("inf", "-inf", "nan")
        attributes = {name: float(x) if is_real(x) else x for name, x in node["attrs"].items()}
        c = SimpleNamespace(**node["results"][0] | attributes)
        if op in ("input", "const"):
            held = (
                next(given)
                if op == "input"
                else jnp.asarray(from_tensor(Tensor.read(node["value"])))
            )
            values.append(View(held))
        elif op in VIEWS:
            values.append(View(None, operands[0], op, c))
        elif op == "backward":
            losses.append(operands[0].read())
            seeds.append(operands[1].read() if operands[1:] else jnp.ones_like(losses[-1]))
            values.append(operands[0])
        else:
            made = RULES[op](c, *(x.read() for x in operands))
            made = zip(made if isinstance(made, tuple) else [made], node["results"])
            results = [x.astype(numpy_dtype(type["dtype"])) for x, type in made]
            if op in WRITES:
                operands[0].write(results[0])
            values += operands[:1] if op in WRITES else map(View, results)
    return losses, ([values[i].read() for i in graph["outputs"] + graph["mutated"]], seeds)


def function_of(graph: Json, places: list[int]) -> Callable[..., list[Array]]:
    """`places` are those of the inputs that get a gradient."""

    def of_some(inputs: list[Array], *some: Array) -> Any:
        changed = dict(zip(places, some))
        return forward(graph, [changed.get(i, x) for i, x in enumerate(inputs)])

    def graph_of_lockstep(*inputs: Array) -> list[Array]:
        if not places:
            return forward(graph, [*inputs])[1][0]
        wanted = [inputs[i] for i in places]
        losses, back, (results, seeds) = jax.vjp(partial(of_some, [*inputs]), *wanted, has_aux=True)
        return [*results, *back([jnp.broadcast_to(x, y.shape) for x, y in zip(seeds, losses)])]

    return graph_of_lockstep


def translate(case: Case, backend: str) -> Subject:
    """An input that the graph writes to is donated."""
    graph, arrays = case.graph, [*map(from_tensor, case.inputs)]
    ops = [node["op"] for node in graph["nodes"] for _ in node["results"]]
    inputs = [number for number, op in enumerate(ops) if op == "input"]
    written, places = ([*map(inputs.index, graph[key])] for key in ("mutated", "gradients"))
    function = jax.jit(function_of(graph, places), keep_unused=True, donate_argnums=written)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            text = function.trace(*arrays).lower(lowering_platforms=(backend,)).as_text()
    except (
        TypeError,
        ValueError,
        NotImplementedError,
        IndexError,
        ZeroDivisionError,
        OverflowError,
    ) as error:
        raise refusal("JAX", str(error)) from None
    labels = [f"output {i}" for i in range(len(graph["outputs"]))]
    labels += [f"input {i}" for i in written] + [f"the gradient of input {i}" for i in places]
    return Subject(read(text), text, [arrays], labels)

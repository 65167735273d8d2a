"""The graphs that Dynamo makes of a program, with their calls, and each of them as an open graph."""

from __future__ import annotations

import copy
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch._dynamo.source import TensorProperty, TensorPropertySource
from torch.fx import GraphModule, Node

from lockstep_adapter import Json
from lockstep_adapter.terms import term

from ..calls.call import Call
from ..open.arguments import Store
from ..open.capture import Writer, attribute_of, example_of, values_at
from ..open.terms import Inexpressible, named, term_of
from ..switchboard import backend_of, place_of_graph

MOST_CALLS = 12
PROPERTIES = {
    TensorProperty.SIZE: "size",
    TensorProperty.STRIDE: "stride",
    TensorProperty.STORAGE_OFFSET: "storage_offset",
}


def text_of(source: Any) -> str:
    return "" if source is None else str(source.name() if callable(source.name) else source.name)


def short_name(source: str) -> str:
    words = [
        x
        for x in re.findall(r"[A-Za-z0-9]\w*", source)[1:]
        if x not in ("modules", "parameters", "buffers")
    ]
    name = "_".join(words[1:] if words[:1] in (["self"], ["fn"]) and words[1:] else words)
    return name if name[:1].isalpha() else f"x{name}"


def spare_copy(module: GraphModule) -> tuple[torch.fx.Graph, Json]:
    """The backend may change the graph, and those within it."""
    held = {}
    for node in module.graph.nodes:
        if node.op in ("get_attr", "call_module"):
            part = attribute_of(module, node)
            held[node.target] = (
                GraphModule(*reversed(spare_copy(part))) if isinstance(part, GraphModule) else part
            )  # type: ignore[arg-type]
    return copy.deepcopy(module.graph), held


class Graph:
    def __init__(self, output: Any, module: GraphModule, keep_scope: bool) -> None:
        self.code, self.place = output.root_tx.f_code, place_of_graph(output)
        self.backend, self.spare = backend_of(output.compiler_fn), spare_copy(module)
        inputs = [node.meta.get("grapharg") for node in module.graph.find_nodes(op="placeholder")]
        self.sources = [getattr(given, "source", None) for given in inputs]
        self.texts = [text_of(source) for source in self.sources]
        self.names = [short_name(text) for text in self.texts]
        # Python's floats come in as tensors.
        self.wrapped = [getattr(given, "pass_arg_as_tensor", False) for given in inputs]
        # For a number that this graph has as a constant, and a later one as an input.
        local = {
            k: x for k, x in output.local_scope.items() if keep_scope or type(x) in (int, float)
        }
        self.scope = {"L": local, "G": output.global_scope}
        for node in self.spare[0].nodes:
            node.meta.pop("grapharg", None)

    @functools.cached_property
    def module(self) -> GraphModule:
        return GraphModule(self.spare[1], self.spare[0])

    def number_at(self, text: str) -> Any:
        try:
            value = eval(text, dict(self.scope))
        except Exception:
            return None
        return value if type(value) in (int, float) else None


@dataclass
class GraphCall:
    graph: Graph
    call: Call


@dataclass
class FailedCompile:
    graph: Graph
    inputs: list[Any]
    error: Exception

    def raise_again(self, *_: Any) -> None:
        raise self.error


def first_inputs_of(module: GraphModule) -> list[Any]:
    """Those of the call for which Dynamo has just made the graph."""
    given = [node.meta["grapharg"] for node in module.graph.find_nodes(op="placeholder")]
    examples = {text_of(x.source): x.example for x in given}

    def value_of(source: Any, x: Any) -> Any:
        # An unbacked size has no hint.
        if isinstance(source, TensorPropertySource) and text_of(source.base) in examples:
            read = getattr(examples[text_of(source.base)], PROPERTIES[source.prop])
            return read() if source.idx is None else read(source.idx)
        return x.node.hint if isinstance(x, (torch.SymInt, torch.SymFloat)) else x

    return [value_of(x.source, x.example) for x in given]


class Converter:
    def __init__(self, graph: Graph, inline_checkpoints: bool) -> None:
        self.graph, self.writer = graph, Writer([], set(), inline_checkpoints)
        self.inputs: dict[str, int] = {}  # The place of each among the graph's.
        self.numbers: set[str] = set()
        nodes = graph.module.graph.find_nodes(op="placeholder")
        known: dict[Node, Json] = {}
        sizes = {}
        for place, node in enumerate(nodes):
            source = graph.sources[place]
            if isinstance(source, TensorPropertySource) and text_of(source.base) in graph.texts:
                sizes[node] = source
                continue
            self.inputs[name := self.writer.name(graph.names[place])] = place
            known[node] = term("value", name)
            if graph.wrapped[place] and all(user.target == "item" for user in node.users):
                self.numbers.add(name)
                known |= dict.fromkeys(node.users, known[node])
        for node, source in sizes.items():
            tensor = known[nodes[graph.texts.index(text_of(source.base))]]
            axis = [] if source.idx is None else [term_of(source.idx)]
            known[node] = self.writer.add(
                f"Tensor::{PROPERTIES[source.prop]}", [tensor, *axis], [node.name]
            )[0]
        returned = self.writer.walk(graph.module, [], {}, known)
        self.function = self.writer.finish(
            [*self.inputs], returned, {known[node]["text"] for node in sizes}
        )
        self.symbolic = {
            name: [
                i
                for i, size in enumerate(getattr(example_of(nodes[place]), "shape", ()))
                if not isinstance(size, int) and size.node.expr.free_symbols
            ]
            for name, place in self.inputs.items()
        }

    def arguments_in(self, made: GraphCall, store: Store, device: str, last: Json) -> Json:
        """`made` may have run another graph of the same frame. What that lacks comes from `last`."""
        graph, described = self.graph, {}

        def describe(*args: Any) -> None:
            given = dict(zip(made.graph.texts, args))
            values = dict(self.writer.constants)
            for name, place in self.inputs.items():
                value = given.get(graph.texts[place])
                value = made.graph.number_at(graph.texts[place]) if value is None else value
                if value is not None:
                    values[name] = (
                        value.item() if name in self.numbers and torch.is_tensor(value) else value
                    )
            wanted = {name: x for name, x in values.items() if name in self.function["inputs"]}
            described.update(store.describe(wanted, device))
            if self.writer.cut and made.graph is graph:
                described.update(
                    store.describe(values_at(graph.module, args, self.writer.cut), device)
                )

        with made.call.running(describe) as run:
            if run.outcome.error:
                raise Inexpressible(str(run.outcome.error))
        return {name: described.get(name) or last[name] for name in self.function["inputs"]}

    def with_calls(self, made: list[GraphCall], store: Store, device: str) -> Json:
        last = self.arguments_in(made[-1], store, device, {})
        calls = [self.arguments_in(one, store, device, last) for one in made[:-1]] + [last]
        for name, axes in self.symbolic.items():
            shapes = [call[name]["shape"] for call in calls if "shape" in call.get(name, ())]
            # A size that changes becomes symbolic by itself, and at the call at which it did.
            if marked := [
                i for i in axes if len({tuple(shape[i : i + 1]) for shape in shapes}) == 1
            ]:
                for call in calls:
                    attributes = [*call[name]["attributes"], named("dynamic", marked)]
                    call[name] = call[name] | {"attributes": attributes}
        return self.function | {"calls": calls}


def device_in(call: Call) -> str:
    saved = call.snapshot.tensors.values()
    return "cuda" if any(one.memory.device.type == "cuda" for one in saved) else "cpu"


def open_graphs(
    made: list[GraphCall], first: int, store: Store
) -> Iterator[tuple[Json, GraphCall]]:
    """One for each graph among the calls from `first` on, with the calls of its frame up to there."""
    latest = {
        (one.graph.code, one.graph.module.code): i for i, one in enumerate(made) if i >= first
    }
    for end in sorted(latest.values()):
        graph = made[end].graph
        own = [one for one in made[: end + 1] if one.graph.code is graph.code]
        own = own if len(own) <= MOST_CALLS else own[: MOST_CALLS // 2] + own[-MOST_CALLS // 2 :]
        # The reducer cannot get into a checkpoint, so that stays only if it has to.
        for inline_checkpoints in (True, False):
            try:
                converter = Converter(graph, inline_checkpoints)
                yield converter.with_calls(own, store, device_in(made[end].call)), made[end]
            except Inexpressible:
                break
            if not converter.writer.has_checkpoint:
                break

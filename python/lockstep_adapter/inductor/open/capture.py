"""Writes an FX graph as an open graph, op for op."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import GraphModule, Node

from lockstep_adapter import Json
from lockstep_adapter.terms import term

from .ops import PROPERTIES, is_method, name_of
from .terms import Inexpressible, named, term_of

# Each runs a subgraph under some mode, and has it at this place among its arguments.
WRAPPERS = {"wrap_with_set_grad_enabled": 1, "wrap_with_autocast": 4, "wrap": 0}
Context = dict[str, Any]


def example_of(node: Node) -> Any:
    return node.meta.get("example_value", node.meta.get("val"))


def attribute_of(module: GraphModule, node: Node) -> Any:
    return operator.attrgetter(str(node.target))(module)


def names_in(terms: list[Json]) -> set[str]:
    inner = (names_in(x["items"]) for x in terms)
    return {x["text"] for x in terms if x["kind"] == "value"}.union(*inner)


class Writer:
    """One function of the open graph."""

    def __init__(self, regions: list[Json], taken: set[str], inline_checkpoints: bool) -> None:
        self.regions, self.taken, self.inline_checkpoints = regions, taken, inline_checkpoints
        self.steps: list[Json] = []
        # Values that no step can compute, and that have to come in as inputs.
        self.constants: dict[str, torch.Tensor] = {}
        self.cut: dict[str, Node] = {}
        self.has_checkpoint = False

    def name(self, wish: str) -> str:
        name, number = wish, 1
        while name in self.taken or name in ("inf", "nan", "true", "false", "input", "region"):
            name, number = f"{wish}_{number}", number + 1
        self.taken.add(name)
        return name

    def add(
        self, op: str, arguments: list[Json], wishes: list[str], unpacks: bool = False
    ) -> list[Json]:
        results = [self.name(wish) for wish in wishes]
        self.steps.append(
            {"results": results, "unpacks": unpacks, "op": op, "arguments": arguments}
        )
        return [term("value", name) for name in results]

    def region(self, module: GraphModule, wish: str) -> Json:
        inner = Writer(self.regions, self.taken, self.inline_checkpoints)
        inputs = [inner.name(node.name) for node in module.graph.find_nodes(op="placeholder")]
        result = inner.walk(module, [term("value", name) for name in inputs], {})
        if inner.constants or inner.cut:
            raise Inexpressible(wish)
        is_one = result["kind"] != "group"
        self.regions.append(
            {
                "name": self.name(wish),
                "inputs": inputs,
                "steps": inner.steps,
                "outputs": [result] if is_one else result["items"],
                "returns_one": is_one,
            }
        )
        return term("value", self.regions[-1]["name"])

    def walk(
        self,
        module: GraphModule,
        given: Sequence[Json],
        context: Context,
        values: dict[Node, Json] | None = None,
    ) -> Json:
        """Gives what it returns. `values` has the nodes that are known already."""
        values = values or {}
        values |= zip(module.graph.find_nodes(op="placeholder"), given)
        contexts = [context]
        of_node = lambda node: values.get(node) or self.stand_for(module, node, values)
        for node in module.graph.nodes:
            if node.op == "output":
                return term_of(node.args[0], of_node)
            if node in values or not node.op.startswith("call_") or self.enters(node, contexts):
                continue
            try:
                values[node] = self.call(module, node, of_node, contexts[-1])
            except Inexpressible:
                # Its users get its value as an input.
                continue
        raise Inexpressible("a graph without an end")

    def stand_for(self, module: GraphModule, node: Node, values: dict[Node, Json]) -> Json:
        held = attribute_of(module, node) if node.op == "get_attr" else None
        if isinstance(held, GraphModule):
            values[node] = self.region(held, node.name)
        elif isinstance(held, torch.Tensor):
            values[node] = term("value", name := self.name(node.name))
            self.constants[name] = held
        elif isinstance(example_of(node), (torch.Tensor, torch.SymInt, torch.SymFloat)):
            values[node] = term("value", name := self.name(node.name))
            self.cut[name] = node
        else:
            raise Inexpressible(node.name)
        return values[node]

    @staticmethod
    def enters(node: Node, contexts: list[Context]) -> bool:
        """Follows the nodes that stand for `with` blocks."""
        name, args = getattr(node.target, "__name__", ""), node.args
        if name == "_set_grad_enabled":
            contexts[-1] = contexts[-1] | {"_grad": args[0]}
        elif name == "_enter_autocast":
            dtype = args[1] or torch.get_autocast_dtype(str(args[0]))
            contexts.append(contexts[-1] | {"_autocast": dtype if args[2] else None})
        elif name == "_enter_inference_mode":
            contexts.append(contexts[-1] | {"_grad": not args[0]})
        elif name in ("_exit_autocast", "_exit_inference_mode"):
            del contexts[max(len(contexts) - 1, 1) :]
        else:
            return False
        return True

    def call(
        self, module: GraphModule, node: Node, of_node: Callable[[Node], Json], context: Context
    ) -> Json:
        target, args, kwargs = node.target, list(node.args), dict(node.kwargs)
        kind = (
            getattr(target, "__name__", "")
            if isinstance(target, torch._ops.HigherOrderOperator)
            else ""
        )
        is_pick = target is operator.getitem and isinstance(args[0], Node) and type(args[1]) is int
        if is_pick and (whole := of_node(args[0]))["kind"] == "group":
            return whole["items"][args[1]]
        self.has_checkpoint |= (is_checkpoint := kind == "tag_activation_checkpoint")
        if kind in WRAPPERS or (is_checkpoint and self.inline_checkpoints):
            place = WRAPPERS.get(kind, 0)
            if kind == "wrap_with_set_grad_enabled":
                context = context | {"_grad": args[0]}
            if kind == "wrap_with_autocast":
                context = context | {"_autocast": args[1] if args[2] else None}
            operands = [term_of(x, of_node) for x in args[place + 1 :]]
            return self.walk(attribute_of(module, args[place]), operands, context)  # type: ignore[arg-type]
        if is_checkpoint:
            target, kwargs = torch.utils.checkpoint.checkpoint, {"use_reentrant": False}
        if target is getattr and args[1] in PROPERTIES:
            op: str | None = f"Tensor::{args.pop(1)}"
        elif node.op == "call_method":
            op = f"Tensor::{target}" if is_method(str(target)) else None
        else:
            op = name_of(target)
        if op is None:
            raise Inexpressible(str(target))
        terms = [term_of(x, of_node) for x in args]
        terms += [named(key, x, of_node) for key, x in (kwargs | context).items()]
        example = example_of(node)
        picks = {
            user.args[1]: user.name
            for user in node.users
            if user.target is operator.getitem and type(user.args[1]) is int
        }
        if isinstance(example, (list, tuple)) and example and picks:
            wishes = [picks.get(i, f"{node.name}_{i}") for i in range(len(example))]
            return term("group", "(", self.add(op, terms, wishes, unpacks=True))
        return (self.add(op, terms, [node.name] * bool(node.users)) or [term_of(None)])[0]

    def finish(self, inputs: list[str], returned: Json, unless_used: set[str]) -> Json:
        """The steps that define `unless_used` are left out if nothing uses them."""

        def flat(given: Json) -> list[Json]:
            inner = [x for item in given["items"] for x in flat(item)]
            return [given | {"key": ""}] if given["kind"] == "value" else inner

        outputs = flat(returned)
        used = names_in(outputs + [x for step in self.steps for x in step["arguments"]])
        idle = unless_used - used
        steps = [step for step in self.steps if not idle.intersection(step["results"])]
        used = names_in(outputs + [x for step in steps for x in step["arguments"]])
        return {
            "inputs": [name for name in [*inputs, *self.constants, *self.cut] if name in used],
            "steps": steps,
            "outputs": outputs,
            "returns_one": False,
            "regions": self.regions,
        }


def values_at(module: GraphModule, args: Sequence[Any], nodes: dict[str, Node]) -> Json:
    """Runs the graph for the values that were cut out."""
    wanted, values = {node: name for name, node in nodes.items()}, {}

    class Keeper(torch.fx.Interpreter):
        def run_node(self, node: Node) -> Any:
            value = super().run_node(node)
            if node in wanted:
                values[wanted[node]] = value.clone() if torch.is_tensor(value) else value
            return value

    Keeper(module).run(*args)
    if len(values) < len(nodes):
        raise Inexpressible("a value within a subgraph")
    return values

"""Listens to the gradients that enter and leave one call, in a backward pass that someone else runs.

The hooks change nothing, and no second backward pass is made through compiled code, which may have
given its buffers away. What is heard is what the program got.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable
from typing import Any

import torch

from .outcome import GRADIENT, Key

Edge = tuple[Any, int]  # A node of autograd's graph, and one of its inputs.
Gradients = dict[Key, torch.Tensor]


class Token:
    """Only the hooks hold it, so it ends with autograd's graph."""

    def __init__(self, tap: Tap) -> None:
        self.tap = weakref.ref(tap)

    def hear(self, method: str, *arguments: Any) -> None:
        if tap := self.tap():
            with torch.no_grad():
                getattr(tap, method)(*arguments)


def add(sums: Gradients, key: Key, gradient: torch.Tensor | None, sign: int = 1) -> None:
    if gradient is not None:
        gradient = gradient.to_dense() if gradient.is_sparse else gradient
        sums[key] = sums[key].add(gradient, alpha=sign) if key in sums else gradient * sign


class Tap:
    def __init__(self, inputs: dict[str, torch.Tensor]) -> None:
        """Comes just before the call."""
        wanted = {path: tensor for path, tensor in inputs.items() if tensor.requires_grad}
        self.leaves = {id(x): Key(GRADIENT, path) for path, x in wanted.items() if x.is_leaf}
        self.edges = {
            (x.grad_fn, x.output_nr): Key(GRADIENT, path) for path, x in wanted.items() if x.grad_fn
        }
        self.first = torch._C._autograd._get_sequence_nr()
        self.tangents: Gradients = {}  # For each output, what came from outside the call.
        self.gradients: Gradients = {}  # For each input, this call's part of its gradient.
        self.sources: dict[Key, int] = {}  # For each input, how many nodes add to it.
        self.waiting: dict[Key, int] = {}  # And how many have yet to.
        self.started = 0
        self.finished = 0
        self.on_busy: Callable[[bool], None] = lambda busy: None
        self.doubt = ""  # Why what is heard may not be all.
        self.views: list[tuple[torch.Tensor, int]] = []
        self.hooks: list[Any] = []

    def input_at(self, edge: Edge) -> Key | None:
        leaf = getattr(edge[0], "variable", None)
        return self.edges.get(edge) if leaf is None else self.leaves.get(id(leaf))

    def is_inside(self, node: Any) -> bool:
        return not hasattr(node, "variable") and node._sequence_nr() >= self.first

    def attach(self, outputs: Gradients, on_end: Callable[[], Any] = lambda: None) -> bool:
        """Tells whether any output has a gradient. `on_end` is called when its graph is freed."""
        ends: dict[Edge, Key] = {}
        for key, tensor in outputs.items():
            edge = tensor.grad_fn, tensor.output_nr
            if tensor.grad_fn and self.is_inside(edge[0]) and edge not in self.edges:
                ends.setdefault(edge, key)
                if tensor._backward_hooks:
                    self.doubt = f"{key} has a hook"
                if tensor._base is not None:
                    self.views.append((tensor.detach(), tensor._version))
        token = Token(self)
        weakref.finalize(token, on_end)
        nodes = list({node: None for node, _ in ends})
        for node in nodes:
            keys = {number: key for (end, number), key in ends.items() if end is node}
            self.hooks.append(node.register_prehook(functools.partial(token.hear, "enter", keys)))
        outer, seen = set(nodes), set(nodes)
        for node in nodes:
            routes = []
            for place, edge in enumerate(node.next_functions):
                if edge[0] is None:
                    continue
                if source := self.input_at(edge):
                    self.sources[source] = self.sources.get(source, 0) + 1
                elif not self.is_inside(edge[0]):
                    self.doubt = "it uses a tensor that was computed out of sight"
                elif edge[0] not in seen:
                    seen.add(edge[0])
                    nodes.append(edge[0])
                if target := source or ends.get(edge):
                    routes.append((place, target))
            if routes or node in outer:
                hear = functools.partial(token.hear, "leave", routes, node in outer)
                self.hooks.append(node.register_hook(hear))
        self.edges.clear()
        self.start_over()
        return bool(ends)

    def enter(self, keys: dict[int, Key], arriving: Any) -> None:
        self.started += 1
        self.on_busy(True)
        for number, key in keys.items():
            add(self.tangents, key, arriving[number])

    def leave(self, routes: list[tuple[int, Key]], is_outer: bool, leaving: Any, _: Any) -> None:
        self.finished += is_outer
        # With a graph break, more of the call follows its last node.
        if any(key.role == GRADIENT for _, key in routes):
            self.on_busy(False)
        for place, key in routes:
            if key.role == GRADIENT:
                self.waiting[key] -= leaving[place] is not None
                add(self.gradients, key, leaving[place])
            else:
                # One output feeds another, and this part of its gradient is not from outside.
                add(self.tangents, key, leaving[place], -1)

    def check_views(self) -> None:
        if any(view._version != version for view, version in self.views):
            self.doubt = "an output is a view that was written to before the backward pass"

    def start_over(self) -> None:
        """For another backward pass through the same graph."""
        self.tangents, self.gradients, self.waiting = {}, {}, dict(self.sources)
        self.started = self.finished = 0

    def detach(self) -> None:
        for hook in self.hooks:
            hook.remove()
        self.hooks, self.views = [], []

"""Finds the program's own passes, which ask nobody whether to run.

A pass is a function of the user's that is given a graph and changes it, with no other pass or
compile inside it. To turn one off, it is run and then undone.
"""

from __future__ import annotations

import functools
import inspect
import sys
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from torch import _TorchCompileWrapper
from torch.fx import Graph, GraphModule, Node

from .calls.origins import origin_of, origin_of_class
from .gate import plain_name

ENTRY_POINTS = ("__call__", "call", "run", "apply", "forward")


def unwrapped(function: Any) -> Any:
    while isinstance(function, _TorchCompileWrapper):
        function = function.compiler_fn
    while isinstance(function, (functools.partial, types.MethodType)):
        function = function.func if isinstance(function, functools.partial) else function.__self__
    return inspect.unwrap(function)


def name_of(function: Any) -> str:
    function = unwrapped(function)
    return plain_name(getattr(function, "__name__", type(function).__name__)).strip("_")


def is_own(function: Any) -> bool:
    function = unwrapped(function)
    if hasattr(function, "kwargs") and "fw_compiler" in function.kwargs:
        return is_own(function.kwargs["fw_compiler"])
    code = getattr(function, "__code__", None)
    kind: Any = type(function)
    origin = origin_of(code.co_filename) if code else origin_of_class(kind)
    return origin in ("user", "library")


def listing(graph: Graph) -> list[Any]:
    return [(x.op, x.target, repr(x.args), repr(x.kwargs)) for x in graph.nodes]


def copy_of(graph: Graph) -> Graph:
    copy = Graph()
    copies: dict[Node, Node] = {}
    copy.output(copy.graph_copy(graph, copies))
    for original, node in copies.items():
        node.name = original.name
    copy.output_node().meta = dict(graph.output_node().meta)
    return copy


def put_back(graph: Graph, old: Graph) -> None:
    """The inputs stay the nodes that they are, since Dynamo has notes on them."""
    inputs = {node.target: node for node in graph.find_nodes(op="placeholder")}
    kept = {x: inputs[x.target] for x in old.find_nodes(op="placeholder") if x.target in inputs}
    doomed = [node for node in graph.nodes if node not in kept.values()]
    for node in doomed:
        node.args, node.kwargs = (), {}
    for node in doomed:
        graph.erase_node(node)
    graph.output(graph.graph_copy(old, kept)).meta = old.output_node().meta
    # So that a listing differs from that of a run with the pass only by what the pass did.
    for original, node in kept.items():
        node.name = original.name
    if isinstance(graph.owning_module, GraphModule):
        graph.owning_module.recompile()


@dataclass
class Candidate:
    frame: types.FrameType | None
    name: str
    graph: Graph
    before: list[Any]
    copy: Graph | None
    takes_more: bool  # Than the graph.
    holds_another: bool = False


class OwnPasses:
    def __init__(self, is_off: Callable[[str, str], bool], may_be_off: Callable[[], bool]) -> None:
        """`is_off` takes a switch and, for a function within a hook, its name."""
        self.is_off, self.may_be_off = is_off, may_be_off
        self.stack: list[Candidate] = []
        self.switch = ""

    @contextmanager
    def profiling(self, on: bool) -> Iterator[None]:
        usual = sys.getprofile()
        # The program's own profiler stays.
        if usual is None or usual == self.on_event:
            sys.setprofile(self.on_event if on else None)
        try:
            yield
        finally:
            if usual is None or usual == self.on_event:
                sys.setprofile(usual)

    @contextmanager
    def watching(self, switch: str) -> Iterator[None]:
        """`switch` is a hook's, or "backend", where each pass is a switch of its own."""
        outer, self.switch = self.switch, switch
        try:
            with self.profiling(True):
                yield
        finally:
            self.switch = outer

    @contextmanager
    def compiling(self) -> Iterator[None]:
        for candidate in self.stack:
            candidate.holds_another = True
        with self.profiling(False):
            yield

    def run_hook(self, switch: str, function: Callable[..., Any], graph: Graph) -> Any:
        with self.watching(switch):
            self.enter(None, name_of(function), graph)
            try:
                return function(graph)
            finally:
                self.leave(None)

    def enter(
        self, frame: types.FrameType | None, name: str, graph: Graph, takes_more: bool = False
    ) -> None:
        copy = copy_of(graph) if self.may_be_off() else None
        self.stack.append(Candidate(frame, name, graph, listing(graph), copy, takes_more))

    def leave(self, returned: Any) -> None:
        candidate = self.stack.pop()
        graph = candidate.graph
        # It may make a new module. One with graphs inside is a split, which is left as it is.
        if isinstance(returned, GraphModule) and returned.graph is not graph:
            is_split = any(isinstance(child, GraphModule) for child in returned.children())
            graph = graph if is_split else returned.graph
        if candidate.holds_another or listing(graph) == candidate.before:
            return
        for outer in self.stack:
            outer.holds_another = True
        in_backend = self.switch == "backend"
        switch = f"backend/{candidate.name}" if in_backend else self.switch
        if self.is_off(switch, "" if in_backend else candidate.name) and candidate.copy:
            put_back(graph, candidate.copy)

    def on_event(self, frame: types.FrameType, event: str, returned: Any) -> None:
        if event == "return" and self.stack and self.stack[-1].frame is frame:
            self.leave(returned)
        code = frame.f_code
        if event != "call" or origin_of(code.co_filename) not in ("user", "library"):
            return
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        given = [frame.f_locals.get(name) for name in names]
        graphs = [x for x in given if isinstance(x, (Graph, GraphModule))]
        takes_more = len([name for name in names if name != "self"]) > 1
        # A pass's helper is given a node, or is told what to do.
        is_told = takes_more and self.stack and not self.stack[-1].takes_more
        if not graphs or is_told or any(isinstance(x, Node) for x in given):
            return
        graph = graphs[0].graph if isinstance(graphs[0], GraphModule) else graphs[0]
        if graph.find_nodes(op="output"):
            is_method = names[0] == "self" and code.co_name in ENTRY_POINTS
            name = type(given[0]).__name__ if is_method else code.co_name
            self.enter(frame, plain_name(name).strip("_"), graph, takes_more)

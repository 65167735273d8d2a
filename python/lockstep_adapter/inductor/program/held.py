"""The calls that a program keeps, and the examiner that has the program's own code at hand."""

from __future__ import annotations

import copy
import dataclasses
from dataclasses import dataclass, field
from typing import Any

import torch
from torch._inductor.cpu_vec_isa import pick_vec_isa

from lockstep_adapter import Json, Settings, Unsupported
from lockstep_adapter.program.own_code import NotWritable

from ..bisector import Bisector
from ..calls.call import Call, Function
from ..calls.tensors import Copies
from ..open.examiner import Examiner
from ..open.ops import is_built_in
from ..open.subject import Subject, Turn, matmul_precision
from ..own_passes import is_own, name_of
from ..settings import STAGES, Options, all_entries, can_be_typed, entry_of, show
from .graphs import Graph, GraphCall, device_in, open_graphs
from .own_code import TorchCode

OWN = "own."
# These are set as a process starts, and say nothing of the program.
NOT_RECORDED = ("compile_threads", "dynamo.debug_dir_root", "dynamo.base_dir")
SET_BY_DYNAMIC = ("dynamo.assume_static_by_default", "dynamo.automatic_dynamic_shapes")


@dataclass
class Site:
    """What one use of torch.compile has made."""

    name: str
    function: Function
    compiled: Function
    backend: Any
    dynamic: bool | None
    calls: int = 0
    shapes: set[Any] = field(default_factory=set)
    hazard: str = ""  # Why it is checked graph by graph.
    entries: Json = field(default_factory=dict)  # Of the configs, when it last compiled.
    compiles: int = 0
    has_other_backend: bool = False  # It calls what another use of torch.compile has made.

    def options(self) -> Json:
        is_inductor = isinstance(self.backend, torch._TorchCompileInductorWrapper)
        return dict(self.backend.config) if is_inductor else {}


@dataclass
class Held:
    number: int
    name: str
    site: Site
    turn: Turn
    # The calls before it that compiled something, of any function.
    history: list[Held] = field(default_factory=list)
    # If it is one graph's call, the calls of its frame up to it.
    graph_calls: list[GraphCall] = field(default_factory=list)
    finding: Json = field(default_factory=dict)
    needs_all_history: bool = False
    graphs_run: tuple[int, ...] = ()
    scope: int = 0


def defaults() -> Json:
    """The configs as they are in a program that sets nothing."""
    return {
        name: copy.copy(module._config[key].default)
        for name in all_entries()
        for module, key in [entry_of(name)]
    }


def hooks_in(entries: Json) -> Json:
    """The entries that hold code."""
    usual = defaults()
    is_code = lambda x: callable(x) or (isinstance(x, (list, tuple)) and any(map(callable, x)))
    return {name: x for name, x in entries.items() if is_code(x) and x is not usual.get(name)}


class ProgramExaminer(Examiner):
    def __init__(
        self, options: Options, bisector: Bisector, scratch: str, held: dict[int, Held]
    ) -> None:
        super().__init__(options, bisector, scratch, [])
        self.held, self.entries = held, defaults()
        # Whose own code open graphs get. After a crash there is one call, and nobody names it again.
        self.site = next((one.site for one in held.values()), None)

    def hooks(self) -> Json:
        return hooks_in(self.site.entries | self.site.options()) if self.site else {}

    def backend_of(self, settings: Settings) -> Any:
        if settings.get(OWN + "backend") == "true" and self.site:
            return self.site.backend
        return settings.get("compiler", "inductor")

    def entries_of(self, settings: Settings) -> Json:
        return self.entries | {
            k: x for k, x in self.hooks().items() if settings.get(OWN + k) == "true"
        }

    def subject_of(self, request: Json) -> Subject:
        if "held_call" not in request["open"]:
            return super().subject_of(request)
        held = self.held[request["open"]["held_call"]]
        self.site = site = held.site
        if held.graph_calls:
            cases = self.cases_of(held, held.graph_calls, len(held.graph_calls) - 1)
            if not cases:
                raise Unsupported("the call can be replayed neither as a whole nor as a graph")
            settings = cases[-1]["settings"]
            subject = super().subject_of({"open": cases[-1]["open"], "settings": settings})
            compile_it = subject.compile
            assert compile_it
            entries = subject.entries | self.options.given(settings)
            return Subject(
                subject.turns,
                entries,
                lambda side: compile_it(settings | side),
                subject.partition_ops,
                subject.device,
            )
        before = [x for x in held.history if held.needs_all_history or x.site is site]
        turns = [Turn(x.turn.call, x.site.compiled, judged=False) for x in before] + [held.turn]
        custom = [
            op for op in torch._library.custom_ops.OPDEFS if not op.startswith(("aten:", "prims:"))
        ]
        return Subject(
            turns, site.entries | site.options(), None, custom, device_in(held.turn.call)
        )

    def on_judge(self, request: Json) -> Json:
        reply = super().on_judge(request)
        held = self.held.get(request["open"].get("held_call"))
        as_it_was = not any(request["settings"].get(name) for name in ("disable", "stage"))
        if (
            held
            and held.finding
            and as_it_was
            and "detail" not in reply
            and not held.needs_all_history
        ):
            # Another function may have left something behind, as in a cache.
            held.needs_all_history = any(x.site is not held.site for x in held.history)
            return super().on_judge(request) if held.needs_all_history else reply
        return reply

    def settings_of(self, site: Site, call: Call) -> Settings:
        now, usual, ambient = site.entries | site.options(), self.entries, call.ambient
        known = self.options.defaults | self.options.others
        settings = {
            name: show(x)
            for name, x in now.items()
            if name in known
            and name not in NOT_RECORDED
            and can_be_typed(name, x)
            and x != usual.get(name)
        }
        if site.dynamic is not None:
            settings = {k: x for k, x in settings.items() if k not in SET_BY_DYNAMIC}
        settings |= {OWN + name: "true" for name in self.hooks()}
        name = getattr(site.backend, "compiler_name", "")
        if is_own(getattr(site.backend, "compiler_fn", None)) or name not in (
            *STAGES.values(),
            "cudagraphs",
        ):
            settings[OWN + "backend"] = "true"
        elif name != "inductor":
            settings["compiler"] = name
        device = device_in(call)
        facts = {
            "backend": "cuda" if device == "cuda" else None,
            "dynamic": None if site.dynamic is None else show(site.dynamic),
            "threads": None
            if device == "cuda" or torch.get_num_threads() == 1
            else str(torch.get_num_threads()),
            "grad_mode": "inference_mode"
            if ambient.inference
            else None
            if ambient.grad
            else "no_grad",
            "autocast": str(ambient.autocast.get(device, "")).removeprefix("torch.") or None,
            "matmul_precision": None if matmul_precision() == "highest" else matmul_precision(),
        }
        return settings | {name: value for name, value in facts.items() if value}

    def cases_of(self, held: Held, made: list[GraphCall], first: int) -> list[Json]:
        cases = []
        for graph, last_made in open_graphs(made, first, self.store):
            site = dataclasses.replace(held.site, backend=last_made.graph.backend)
            settings = self.settings_of(site, last_made.call)
            self.site = site if OWN + "backend" in settings else self.site
            # An earlier call may not fit the constants of a later graph.
            *earlier, last = graph["calls"]
            graph["calls"] = [
                x for x in earlier if self.values_of(graph | {"calls": [x]}, settings, [])
            ] + [last]
            if graph["steps"]:
                cases.append({"open": graph, "settings": settings})
        return cases

    def on_capture(self, request: Json) -> Json:
        subject, held = self.subject_of(request), self.held[request["open"]["held_call"]]
        if held.graph_calls:
            return {"cases": self.cases_of(held, held.graph_calls, len(held.graph_calls) - 1)}
        made: list[GraphCall] = []
        copies, first = Copies(), 0

        def on_graph(output: Any, module: Any, compile_it: Function) -> Function:
            graph = Graph(output, module, keep_scope=True)
            compiled = compile_it()

            def record(*args: Any) -> Any:
                made.append(
                    GraphCall(graph, Call(graph.module.forward, args, {}, copies, graph.names))
                )
                return compiled(*args)

            return record

        board = self.bisector.board
        usual, board.on_graph = board.on_graph, on_graph
        # Without a backend nothing crashes, and each graph gets the right values.
        try:
            with self.compiling(subject, request["settings"] | {"stage": "dynamo"}, {}, False):
                for turn in subject.turns:
                    first = len(made)
                    with turn.call.running(turn.compiled):
                        pass
        finally:
            board.on_graph = usual
        return {"cases": self.cases_of(held, made, first)}

    def own_code(self, request: Json) -> tuple[list[str], str]:
        graph, settings, code = request["open"], request["settings"], TorchCode()
        steps = [step for function in [graph, *graph["regions"]] for step in function["steps"]]
        ops = sorted(
            {step["op"].partition(".")[0] for step in steps if not is_built_in(step["op"])}
        )
        needs, statements = [f"op {op}" for op in ops], []
        own = {k: x for k, x in self.hooks().items() if settings.get(OWN + k) == "true"}
        if settings.get(OWN + "backend") == "true" and self.site:
            own["backend"] = getattr(self.site.backend, "compiler_fn", self.site.backend)
        needs += [
            f"backend {name_of(x)}" if k == "backend" else f"pass {name_of(x)} ({k})"
            for k, x in own.items()
        ]
        if not needs:
            return [], ""
        caveat = f"The failure needs the program's own {', and its '.join(needs)}."
        try:
            for op in ops:
                code.need_op(op)
            for name, thing in own.items():
                module, entry = entry_of(name)
                text = code.spell(thing)
                if name != "backend":
                    statements.append(f"{module.__name__}.{entry} = {text}")
                elif given := getattr(self.site and self.site.backend, "kwargs", None):
                    statements.append(
                        f"backend = lambda *args, inner={text}: inner(*args, **{code.spell(given)})"
                    )
                elif text != "backend":
                    statements.append(f"backend = {text}")
            return code.lines(statements), f"{caveat} That code is copied or imported below."
        except (NotWritable, SyntaxError) as error:
            return [], f"{caveat} It could not be copied ({error}), so add it here."

    def on_export(self, request: Json) -> Json:
        settings = {k: x for k, x in request["settings"].items() if not k.startswith(OWN)}
        # The adapter has vector code where the program may not.
        if settings.get("backend") != "cuda" and not pick_vec_isa():
            settings["cpp.simdlen"] = "1"
        lines, caveat = self.own_code(request)
        head = [
            f"# {caveat}",
            "import torch, torch._dynamo, torch._functorch.config, torch._inductor.config",
        ]
        return {"settings": settings, "preload": "\n".join([*head, *lines, ""]) if caveat else ""}

"""Judges each compiled call of a program, as the program makes it.

The uncompiled function runs first, on stand-ins. The compiled one then runs once, just as it would
have, and the program gets what it returns. Whatever needs another compile waits for the program's
end, or runs in a fork, since a compile would change what later calls run.
"""

from __future__ import annotations

import functools
import itertools
import os
import threading
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import torch
from torch._dynamo import trace_rules
from torch._dynamo.exc import TorchDynamoException

from lockstep_adapter import Invalid, Json, Unavailable, Unsupported
from lockstep_adapter.program.session import Scope, Session, WrongCall
from lockstep_adapter.program.status import Status

from .. import switchboard
from ..bisector import Bisector
from ..calls.call import UNCOMPILED, Call, Function, Run
from ..calls.judge import Mismatch, Reference, Verdict
from ..calls.origins import OURS, Hazard
from ..calls.outcome import Outcome
from ..calls.tensors import Copies
from ..errors import Raised, judge_errors, origin_of
from ..open.examiner import Findings, as_reply
from ..open.subject import Turn
from ..settings import Options, all_entries, entry_of
from ..switchboard import around, backend_of
from ..validation import check_program_settings
from .adoption import marked
from .backward import Backward
from .circumstances import IN_BACKWARD, Names, has_company, is_recomputed, shapes_of, why_not_now
from .forks import can_fork
from .graphs import MOST_CALLS, FailedCompile, Graph, GraphCall, first_inputs_of
from .held import Held, Site
from .probes import Probes
from .serving import ORACLES
from .shares import count

MOST_HISTORY = 16
# A compiled call may take this many times as long as the uncompiled one, and the timeout on top.
PATIENCE = 10
# An error of these kinds may come from a stand-in, which is not in a table that has its original.
OF_STAND_INS = (KeyError, ReferenceError, AttributeError)
OF_LAYOUT = ("wrong strides", "wrong aliasing")
# All whose attributes a watcher and its switchboard replace.
PATCHED = (*switchboard.PATCHED, torch._dynamo, torch.autograd, torch.autograd.graph)
COMPILED_BEFORE = (
    "a graph of it was compiled before the check began, and cannot be checked by itself; call "
    "torch._dynamo.reset() first"
)


class Local(threading.local):
    busy = False  # Within a compiled call, or a check.
    site: Site | None = None
    by_graph = False
    graphs_run: tuple[int, ...] = ()
    graph_has_raised = False
    failed: FailedCompile | None = None  # Dynamo may yet get over it.


class Watcher:
    def __init__(
        self, session: Session, bisector: Bisector, before_compile: Callable[[], None]
    ) -> None:
        self.session, self.board = session, bisector.board
        self.local, self.copies, self.graph_numbers = Local(), Copies(), itertools.count()
        self.numbers, self.names = itertools.count(1), Names()
        self.one_at_a_time = threading.RLock()
        self.history: list[Held] = []
        self.frames: dict[Any, list[GraphCall]] = {}
        self.deferred: dict[Any, tuple[Held, set[Any]]] = {}  # Each with what is left to judge.
        self.shown: list[Held] = []  # At the end.
        self.untold: list[tuple[Scope, WrongCall]] = []  # Until their scopes end.
        self.options = Options("inductor")
        self.probes = Probes(self.options, bisector, session.folder, lambda: self.within(None))
        self.backward = Backward(self)
        self.board.on_graph, self.board.before_compile = self.on_graph, before_compile
        trace_rules.SKIP_DIRS.append(OURS)
        trace_rules._recompile_re()
        around(torch._dynamo, "reset_code_caches", self.on_reset)
        if session.by_command:
            around(threading, "_shutdown", self.at_end)
        os.register_at_fork(after_in_child=self.forget)
        self.checked_orders = False

    @property
    def is_on(self) -> bool:
        return bool(self.session.scopes)

    @property
    def scope(self) -> Scope:
        return self.session.scope

    @property
    def orders(self) -> Json:
        return self.scope.orders

    @property
    def status(self) -> Status:
        return self.scope.status("inductor")

    @property
    def judges(self) -> bool:
        return self.scope.judges

    def start_over(self) -> None:
        """After a time in which it has not watched."""
        self.checked_orders, self.names = False, Names()

    def forget(self) -> None:
        self.deferred, self.shown, self.untold = {}, [], []

    def let_go(self) -> None:
        """Of the program's tensors."""
        self.history, self.frames = [], {}
        self.backward.let_go()

    def on_reset(self, usual: Callable[[], None]) -> None:
        if not self.local.busy:
            self.history, self.frames = [], {}
        usual()

    def follow_orders(self) -> None:
        """At the first call, when the program has defined its ops."""
        self.checked_orders, settings = True, self.orders["settings"]
        try:
            if unknown := [name for name in self.orders["oracles"] if name not in ORACLES]:
                raise Invalid(
                    f"a program has no oracle {unknown[0]!a}; there are {', '.join(ORACLES)}"
                )
            check_program_settings(settings, self.options)
            given = self.options.given(settings)
        except Invalid as error:
            return self.serve([], str(error))
        for name, value in given.items():
            setattr(*entry_of(name), value)
        self.board.begin(settings, {k: x for k, x in given.items() if k in self.options.defaults})

    def wrap(self, optimizer: Any, compiled: Any) -> Any:
        function: Any = getattr(compiled, "_torchdynamo_orig_callable", None)
        backend = backend_of(optimizer.callback)
        # A module comes back here for its `forward`. And torch itself traces `cond` and its kin so.
        of_torch = str(getattr(function, "__module__", "")).startswith(
            ("torch._higher_order", "torch.nn.attention")
        )
        of_torch &= getattr(backend, "compiler_name", "") != "inductor"
        if not isinstance(compiled, types.FunctionType) or optimizer.export or of_torch:
            return compiled
        site = Site(self.names.of(function), function, compiled, backend, optimizer._dynamic)
        local = self.local

        @functools.wraps(compiled)
        def checked(*args: Any, **kwargs: Any) -> Any:
            if local.busy:
                return (function if UNCOMPILED.get() else compiled)(*args, **kwargs)
            return self.call(site, args, kwargs)

        checked._torchdynamo_wrapper_id = id(checked)  # type: ignore[attr-defined]
        # A program may take the uncompiled function from there.
        checked.__wrapped__ = getattr(compiled, "__wrapped__", function)
        marked(compiled)
        return checked

    def on_graph(self, output: Any, module: Any, compile_it: Function) -> Function:
        if (site := self.local.site) is None:
            return compile_it()
        graph = Graph(output, module, keep_scope=False)
        number, entries = next(self.graph_numbers), all_entries()
        site.entries, site.compiles = entries, site.compiles + 1
        site.has_other_backend |= graph.backend is not site.backend
        self.status.graphs += 1
        self.status.write_now()
        inputs = first_inputs_of(module) if self.local.by_graph else None
        try:
            compiled = compile_it()
        except Exception as error:
            self.local.failed = None if inputs is None else FailedCompile(graph, inputs, error)
            raise

        def run(*args: Any) -> Any:
            with self.running_graph(number, entries):
                if not self.local.by_graph:
                    return compiled(*args)
                with self.one_at_a_time:
                    return self.call_graph(graph, compiled, args)

        return marked(run)

    def on_earlier_graph(self, compiled: Function) -> Function:
        """For one that was compiled before the watcher came, so that only its runs are seen."""
        number = next(self.graph_numbers)

        def run(*args: Any) -> Any:
            if not (site := self.local.site):
                return compiled(*args)
            if self.local.by_graph:
                self.status.leave_unjudged(site.name, "a graph", COMPILED_BEFORE)
            with self.running_graph(number, site.entries or all_entries()):
                return compiled(*args)

        return run

    @contextmanager
    def running_graph(self, graph: int, entries: Json) -> Iterator[None]:
        if site := self.local.site:
            # Dynamo may have kept the graph from another use of torch.compile.
            site.entries = entries
            self.local.graphs_run += (graph,) * (graph not in self.local.graphs_run)
        try:
            yield
        except Exception:
            self.local.graph_has_raised = True
            raise

    @contextmanager
    def within(self, site: Site | None, by_graph: bool = False) -> Iterator[None]:
        local = self.local
        before = local.busy, local.site, local.by_graph
        local.busy, local.site, local.by_graph = True, site, by_graph
        self.keep_out_of_profile()
        try:
            yield
        finally:
            local.busy, local.site, local.by_graph = before
            self.keep_out_of_profile()

    def keep_out_of_profile(self) -> None:
        """The program's profiler records its own ops, and not those of a check."""
        if torch.autograd._profiler_enabled():
            is_checking = self.local.busy and self.local.site is None
            torch.autograd._enable_record_function(not is_checking)

    @contextmanager
    def careful(self, site: Site, what: str = "a call") -> Iterator[None]:
        """A check that cannot be made must not end the program."""
        try:
            with self.within(None):
                yield
        except (Exception, Hazard) as error:
            own = isinstance(error, (Hazard, Unavailable, Unsupported))
            why = str(error) if own else f"checking it failed with {type(error).__name__}: {error}"
            self.status.leave_unjudged(site.name, what, why.partition("\n")[0][:300])

    def call(self, site: Site, args: Any, kwargs: Any) -> Any:
        is_traced = torch.fx._symbolic_trace.is_fx_symbolic_tracing()
        if torch.compiler.is_compiling() or is_traced or not self.is_on:
            return site.compiled(*args, **kwargs)
        if not self.checked_orders:
            self.follow_orders()
        site.calls += 1
        self.status.calls += 1
        number, name = next(self.numbers), f"call {site.calls} of {site.name}"
        shapes = self.scope.number, shapes_of((args, kwargs))
        wanted = (site.calls - 1) % self.orders["every"] == 0 or shapes not in site.shapes
        site.shapes.add(shapes)
        why = why_not_now()
        if why and not is_recomputed():
            what = "the gradients" if why == IN_BACKWARD else "the results"
            self.status.leave_unjudged(site.name, what, why)
        wanted = (wanted or number == self.orders["stop_at"]) and not why
        turn = self.prepare(site, args, kwargs) if wanted else None
        self.local.graphs_run, self.local.graph_has_raised = (), False
        if turn is not None:
            return self.check(Held(number, name, site, turn, [*self.history]))
        has_failed = False
        with self.within(site, by_graph=wanted), self.status.running(number, name):
            try:
                return site.compiled(*args, **kwargs)
            except Exception as error:
                has_failed = wanted and self.judge_compilers_error(site, error)
                raise
            finally:
                self.status.checked += wanted and bool(self.local.graphs_run or has_failed)
                self.local.failed = None

    def judge_compilers_error(self, site: Site, error: Exception) -> bool:
        """For a function that is checked graph by graph. Tells whether a graph's compile has failed."""
        if (failed := self.local.failed) and failed.error is error:
            with self.one_at_a_time, suppress(type(error)):
                self.call_graph(failed.graph, failed.raise_again, failed.inputs, has_failed=True)
            return True
        if isinstance(error, TorchDynamoException):
            why = f"Dynamo raises {type(error).__name__}, and it cannot be run uncompiled"
            self.status.leave_unjudged(site.name, "a call", why)
        return False

    def prepare(self, site: Site, args: Any, kwargs: Any) -> Turn | None:
        """None if the function cannot be run twice, so that its graphs are checked instead."""
        try:
            if site.hazard:
                return None
            if has_company():
                raise Hazard("other threads may use what it uses")
            with self.within(None):
                turn = Turn(Call(site.function, args, kwargs, self.copies), site.compiled)
                if isinstance(
                    error := turn.reference().eager.error, (*OF_STAND_INS, torch.OutOfMemoryError)
                ):
                    raise Hazard(f"on copies of its tensors it raises {type(error).__name__}")
            return turn
        except (Hazard, Exception) as reason:
            self.go_by_graph(site, str(reason).partition("\n")[0][:200] or type(reason).__name__)
        return None

    def go_by_graph(self, site: Site, reason: str) -> None:
        site.hazard = reason
        self.status.note(
            f"{site.name} is checked graph by graph, which leaves out Dynamo's own work, since {reason}"
        )

    def call_graph(
        self, graph: Graph, compiled: Function, args: Any, has_failed: bool = False
    ) -> Any:
        site, held = self.local.site, None
        assert site
        with self.careful(site, f"the graph at {graph.place}"):
            if "c10d" in graph.module.code:
                raise Hazard("it communicates with other processes")
            turn = Turn(Call(graph.module.forward, args, {}, self.copies, graph.names))
            # That need not be the program's own error, since not every graph runs by itself.
            if (error := turn.reference().eager.error) and has_failed:
                raise Hazard(f"its compile fails, and uncompiled it raises {type(error).__name__}")
            made = [*self.frames.get(graph.code, []), GraphCall(graph, turn.call)]
            if self.scope.replays and all(one.graph is not graph for one in made[:-1]):
                self.frames[graph.code] = made[-MOST_CALLS:]
            name = f"the graph at {graph.place}, in call {site.calls} of {site.name}"
            held = Held(next(self.numbers), name, site, turn, graph_calls=made)
            turn.compiled = lambda *given: tuple(compiled(*given))
        return self.check(held) if held else compiled(*args)

    def check(self, held: Held) -> Any:
        site, turn = held.site, held.turn
        assert turn.compiled
        if held.number == self.orders["stop_at"]:
            site.entries = site.entries or all_entries()
            self.serve([held])
        compiles, patience = site.compiles, PATIENCE * turn.reference().seconds
        with (
            self.within(site),
            self.status.running(held.number, held.name, patience),
            self.board.judged(),
        ):
            run = turn.call.run_for_real(turn.compiled)
        held.graphs_run, held.scope = self.local.graphs_run, self.scope.number
        returned, error = run.returned, run.outcome.error
        if held.graph_calls or self.local.graphs_run or error:
            self.status.checked += not held.graph_calls and (
                self.judges or site.compiles > compiles
            )
            self.status.settle((site.name, "the results"), "")
            self.status.write_now()
            with self.careful(site):
                self.judge(held, run, site.compiles > compiles)
        if error is not None:
            raise error
        return returned

    def judge(self, held: Held, run: Run, has_compiled: bool) -> None:
        turn, outcome = held.turn, run.finish()
        reference = turn.references.pop(False)
        turn.backward = False
        if has_compiled and self.scope.replays and not held.graph_calls:
            self.history = [*self.history, Held(held.number, "", held.site, Turn(turn.call))][
                -MOST_HISTORY:
            ]
        is_new_graph = held.graph_calls and all(
            one.graph is not held.graph_calls[-1].graph for one in held.graph_calls[:-1]
        )
        if self.scope.keeps_passes and (has_compiled or is_new_graph):
            self.shown.append(held)
        problem = judge_errors(reference.eager.error, self.board.overrun() or outcome.error)
        if problem and self.judges:
            return self.found(held, problem)
        if outcome.error and reference.eager.error and self.judges:
            # Between graphs, all that came before has been done. A graph may put off its writes.
            is_within = held.graph_calls or self.local.graph_has_raised
            doubt = ""
            if is_within or origin_of(outcome.error) != origin_of(reference.eager.error):
                reference.left_out = outcome.results.keys() ^ reference.eager.results.keys()
                doubt = "it raises, and has then written other values than in eager"
            self.compare(held, reference, outcome, lambda: doubt)
        if outcome.error or reference.eager.error:
            return
        if not self.judges or self.compare(held, reference, outcome):
            self.backward.listen(held, run)

    def compare(
        self, held: Held, reference: Reference, outcome: Outcome, doubt: Callable[[], str] = str
    ) -> bool:
        """Tells whether its gradients are still worth judging. `doubt` would explain a mismatch."""
        verdict = reference.judge(outcome, self.orders.get("tolerance"), self.board.own_draws)
        if verdict.mismatch and (why := doubt()):
            raise Hazard(why)
        count(self.status, self.label_of(held), verdict)
        if verdict.mismatch:
            self.found(held, verdict.mismatch)
        elif verdict.drawn:
            self.defer(held, {str(key) for key in verdict.drawn})
        return verdict.mismatch is None or verdict.mismatch.signature in OF_LAYOUT

    @staticmethod
    def label_of(held: Held) -> str:
        return held.site.name + "".join(f", at {x.graph.place}" for x in held.graph_calls[-1:])

    def defer(self, held: Held, results: set[str], error: str = "") -> None:
        """One call for each compile is enough, and one for each error of its backward pass."""
        kind = self.scope, self.label_of(held), id(held.site), held.site.compiles, error
        known, left = self.deferred.setdefault(kind, (held, set()))
        if known is not held and held.turn.backward and not known.turn.backward:
            self.deferred[kind] = (known := held), left
        left.update(results if known is held else ())

    def found(self, held: Held, problem: Mismatch | Raised) -> None:
        held.finding = as_reply(problem)
        what = (
            problem.text.partition("\n")[0]
            if isinstance(problem, Raised)
            else (problem.signature, problem.key.role)
        )
        message = {"number": held.number, "name": held.name} | held.finding
        is_new = self.status.add_finding(kind := (self.label_of(held), what), message)
        if self.scope.is_news((kind, held.graphs_run)):
            fault = held.graphs_run or held.number, len(held.graph_calls), what
            self.tell(held, message, fault, kind)
        if self.orders["stop_at"]:
            return
        if self.orders["stop_at_finding"]:
            self.serve([held])
        elif is_new and self.orders["keep_findings"] and held not in self.shown:
            self.shown.append(held)

    def tell(self, held: Held, message: Json, fault: Any, kind: Any) -> None:
        """At once if it can be probed in a fork, since what the program has patched is still there."""
        forks = can_fork()
        serve = functools.partial(self.probes.serve_aside, held, forks)
        call = WrongCall("inductor", fault, message, serve, forks, kind)
        if forks:
            self.scope.tell(call)
        else:
            self.untold.append((self.scope, call))

    def serve(self, calls: list[Held], refusal: str = "") -> None:
        self.probes.serve(calls, refusal, forks=bool(self.orders["stop_at"]))

    def judge_deferred(self, examine: Callable[[Held, Json], Findings]) -> None:
        """Those of the innermost scope."""
        for kind in [kind for kind in self.deferred if kind[0] is self.scope]:
            held, left = self.deferred.pop(kind)
            with self.careful(held.site):
                with self.status.running(held.number, held.name):
                    findings = examine(held, self.orders)
                self.count_deferred(held, left, findings)

    def count_deferred(self, held: Held, left: set[str], findings: Findings) -> None:
        shares = {
            key: x
            for (_, key), x in findings.shares.items()
            if str(key) in left or held.graph_calls
        }
        count(self.status, self.label_of(held), Verdict(shares=shares), again=not held.graph_calls)
        if held.turn.reference().drew:
            self.status.note(
                f"{held.site.name} draws random numbers, so one call of each compile was compiled again with eager's generator (fallback_random) to judge what depends on them"
            )
        if findings.first:
            self.found(held, findings.first.problem)

    def settle(self, scope: Scope) -> None:
        """Ends the work of the innermost scope, while the program goes on."""
        if scope.wants_gradients:
            self.backward.make_up(scope.number)
        self.judge_deferred(self.probes.examine_aside)
        untold, self.untold = self.untold, []
        for owner, call in untold:
            owner.tell(call)

    def at_end(self, usual: Callable[[], None]) -> None:
        """Python has not yet stopped its threads, which a compile needs."""
        self.judge_deferred(self.probes.examine)
        shown, self.shown = self.shown, []
        if shown and not self.orders["stop_at"]:
            self.serve(shown)
        usual()

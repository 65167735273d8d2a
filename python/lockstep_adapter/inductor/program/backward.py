"""Judges a call's gradients once the program's own backward pass has gone through it."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Protocol

import torch

from lockstep_adapter.program.session import Scope
from lockstep_adapter.program.status import Status

from ..calls.call import Run
from ..calls.judge import Reference
from ..calls.origins import Hazard
from ..calls.outcome import GRADIENT, Key, Outcome
from ..calls.tensors import same_bytes
from ..errors import Raised, explain, judge_errors
from ..switchboard import Switchboard, around
from .held import Held, Site
from .waiting import Waiting

# Each keeps a copy of its inputs.
MOST_WAITING = 4096
WHAT = "the gradients"


class Judge(Protocol):
    board: Switchboard
    local: Any

    @property
    def status(self) -> Status: ...
    @property
    def scope(self) -> Scope: ...
    @property
    def judges(self) -> bool: ...
    @property
    def is_on(self) -> bool: ...

    def careful(self, site: Site, what: str = ...) -> Any: ...
    def compare(
        self, held: Held, reference: Reference, outcome: Outcome, doubt: Callable[[], str]
    ) -> bool: ...
    def found(self, held: Held, problem: Raised) -> None: ...
    def defer(self, held: Held, results: set[str], error: str = ...) -> None: ...
    def go_by_graph(self, site: Site, reason: str) -> None: ...


def kind_of(error: BaseException | None) -> str:
    try:
        return "" if error is None else re.sub(r"\d+", "", explain(error).partition("\n")[0])
    # The program's own exception need not have a text.
    except Exception:
        return type(error).__name__


class Backward:
    def __init__(self, judge: Judge) -> None:
        self.judge = judge
        self.waiting: dict[int, Waiting] = {}  # By the call's number.
        # Those whose gradients are wanted, even if the program drops their results.
        self.owed: dict[int, Held] = {}
        around(torch.autograd.graph, "_engine_run_backward", self.run_engine)
        torch.autograd._engine_run_backward = torch.autograd.graph._engine_run_backward

    def listen(self, held: Held, run: Run) -> None:
        outcome, number = run.outcome, held.number
        if run.tap.attach(outcome.tensors(), lambda: self.waiting.pop(number, None)):
            self.waiting[number] = Waiting(held, run)
            if self.judge.scope.wants_gradients:
                self.owed[number] = held
        if len(self.waiting) > MOST_WAITING:
            oldest = self.waiting.pop(next(iter(self.waiting))).held
            self.judge.status.note(
                f"some gradients of {oldest.site.name} are not checked, since over {MOST_WAITING} calls await theirs"
            )
        if len(self.owed) > MOST_WAITING:
            oldest = self.owed.pop(next(iter(self.owed)))
            why = f"over {MOST_WAITING} calls await theirs"
            self.judge.status.leave_unjudged(oldest.site.name, WHAT, why)

    def on_busy(self, held: Held, busy: bool) -> None:
        self.judge.status.set_under_way(held.number * busy, f"the backward pass of {held.name}")

    def run_engine(self, usual: Callable[..., Any], *args: Any, **options: Any) -> Any:
        is_nested = self.judge.local.busy or torch._C._current_graph_task_id() != -1
        if not self.waiting or is_nested or not self.judge.is_on:
            return usual(*args, **options)
        if torch._dynamo.compiled_autograd.compiled_autograd_enabled:
            for call in [*self.waiting.values()]:
                call.tap.detach()
                self.owed.pop(call.held.number, None)
                self.judge.status.leave_unjudged(
                    call.held.site.name, WHAT, "compiled autograd computes them"
                )
            self.waiting.clear()
            return usual(*args, **options)
        # The hooks end with the graph, which may be freed as soon as the engine returns.
        waiting = dict(self.waiting)
        keeps_graph, builds_graph, inputs = (*args, None, None, None)[2:5]
        for call in waiting.values():
            call.tap.on_busy = functools.partial(self.on_busy, call.held)
        error = ""
        try:
            with self.judge.board.judged():
                return usual(*args, **options)
        except BaseException as raised:
            error = kind_of(raised)
            raise
        finally:
            self.judge.status.set_under_way(0, "")
            overrun = self.judge.board.overrun()
            for number, call in waiting.items():
                held, tap = call.held, call.tap
                # Only a replay can tell whose kernel it was.
                tap.finished -= overrun is not None
                # A write to an output that is a view leads the gradient around its node.
                if not tap.started and not tap.gradients:
                    continue
                self.owed.pop(number, None)
                with self.judge.careful(held.site, WHAT):
                    self.finish(call, error or kind_of(overrun), partial=bool(inputs or error))
                # It may have ended between two of the call's nodes.
                if error and tap.tangents and any(tap.waiting.values()):
                    self.judge.defer(held, set(), error)
                tap.start_over()
                if builds_graph:
                    why = "only the first are compared"
                    self.judge.status.leave_unjudged(held.site.name, "the higher derivatives", why)
                if builds_graph or not keeps_graph:
                    self.waiting.pop(number, None)
                    tap.detach()

    def let_go(self) -> None:
        waiting, self.waiting, self.owed = self.waiting, {}, {}
        for call in waiting.values():
            call.tap.detach()

    def make_up(self, scope: int) -> None:
        """Judges the gradients that nobody has asked for, of the calls in that scope.

        The compiled code runs again on stand-ins, so the program's own graph stays unused.
        """
        for held in [held for held in self.owed.values() if held.scope == scope]:
            del self.owed[held.number]
            with self.judge.careful(held.site, WHAT):
                self.run_on_stand_ins(held)

    def run_on_stand_ins(self, held: Held) -> None:
        turn, judge = held.turn, self.judge
        name = f"the backward pass of {held.name}"
        with ExitStack() as stack:
            stack.enter_context(judge.status.running(held.number, name))
            stack.enter_context(judge.board.judged())
            run = stack.enter_context(turn.call.running(turn.compiled))
            if error := run.outcome.error:
                raise Hazard(f"on copies of its tensors it raises {type(error).__name__}")
            turn.tangents, turn.backward = run.made_up_tangents(), True
            outcome = run.backward(turn.tangents)
        reference = Reference(turn.call, turn.tangents)
        if error := reference.eager.error:
            raise Hazard(f"the eager backward pass raises {type(error).__name__}: {error}")
        if problem := judge_errors(None, judge.board.overrun() or outcome.error):
            return judge.found(held, problem)
        self.compare(held, reference, outcome)

    def compare(
        self, held: Held, reference: Reference, outcome: Outcome, doubt: Callable[[], str] = str
    ) -> None:
        if held.graph_calls:
            # From now on, each of its graphs answers for its own.
            self.judge.status.settle((held.site.name, WHAT), "")
        self.judge.compare(held, reference, outcome, doubt)

    def finish(self, call: Waiting, error: str, partial: bool) -> None:
        held, tap, turn = call.held, call.tap, call.held.turn
        tap.check_views()
        turn.tangents, turn.backward = tap.tangents, True
        if tap.finished < tap.started:
            # The error may be the program's own doing, so a replay decides.
            return self.judge.defer(held, set(), error)
        if not self.judge.judges or not (tap.tangents or tap.gradients):
            return
        if tap.doubt or not tap.tangents:
            raise Hazard(tap.doubt or "they come by another way than its results")
        saved = [*turn.call.snapshot.tensors.values()]
        changed = [
            x.path
            for x in saved
            if x.requires_grad
            and x.path not in call.written
            and not same_bytes(x.original.untyped_storage(), x.memory)
        ]
        if changed:
            raise Hazard(f"{changed[0]} was changed before the backward pass ended")
        try:
            reference = Reference(turn.call, tap.tangents)
        except Hazard as reason:
            self.judge.go_by_graph(held.site, f"in its backward pass {reason}")
            raise
        if raised := reference.eager.error:
            raise Hazard(f"the eager backward pass raises {type(raised).__name__}: {raised}")
        results: dict[Key, Any] = {**tap.gradients}
        # Only some were asked for. And of a view and its base, either may get the gradient.
        unknown = {
            key
            for key in {*results, *reference.eager.results}
            if partial and tap.waiting.get(key, 1)
        }
        for view in (x for x in saved if x.base):
            pair = {Key(GRADIENT, view.path), Key(GRADIENT, view.base.path)}  # type: ignore[union-attr]
            unknown |= (
                pair if pair & results.keys() != pair & reference.eager.results.keys() else set()
            )
        reference.left_out = unknown
        self.compare(held, reference, Outcome(results, draws=call.draws), call.doubt)

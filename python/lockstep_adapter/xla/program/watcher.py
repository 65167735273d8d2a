"""Judges each call of a jitted function, as the program makes it.

The executable runs once, just as it would have, and the program gets what it returns. The reference
works on copies of the inputs, which are taken first, since the call may consume them.
"""

from __future__ import annotations

import atexit
import functools
import itertools
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from lockstep_adapter import Invalid, Json, Unsupported
from lockstep_adapter.program.serving import serve
from lockstep_adapter.program.session import Scope, Session, WrongCall
from lockstep_adapter.program.status import Status
from lockstep_adapter.switches import did_you_mean

from ..compiler import (
    Compiler,
    Outcome,
    Placement,
    copy_of,
    options_under,
    overwritten,
    with_options,
)
from ..module.function import Subject
from ..module.reading import Reader, parse
from ..module.types import Array
from ..passes import Passes
from ..reference.judge import Mismatch
from ..settings import CHOICES, STAGES, check_given, describe_oracles
from ..verdicts import Reference, as_reply
from .held import Held, ProgramAdapter, ProgramExaminer


@dataclass
class Compiled:
    """One executable, and what it was made from."""

    module: Any  # MLIR's.
    placement: Placement

    @functools.cached_property
    def subject(self) -> Subject:
        reader = Reader(parse(text := self.module.operation.get_asm()))
        return Subject(reader.module(), text, [], reader.labels())

    def given(self, arrays: list[Array]) -> Subject:
        return Subject(self.subject.module, self.subject.text, [arrays], self.subject.labels)


class Checked:
    """Stands in for the object by which JAX calls an executable."""

    def __init__(self, usual: Any, call: Callable[..., Any]) -> None:
        self.usual, self.call = usual, call

    def __getattr__(self, name: str) -> Any:
        return getattr(self.usual, name)

    def __call__(self, *args: Any) -> Any:
        return self.call(args)


def buffer_of(x: Any) -> Any:
    """A random key holds an array."""
    return getattr(x, "_base_array", x)


def token() -> Array:
    return np.zeros(0, bool)


def name_of(source: str) -> str:
    function, _, place = source.partition(" at ")
    return f"{function} ({os.path.basename(place)})" if place else function or "a function"


def is_defect(error: Exception, placement: Placement) -> bool:
    """Other errors answer a mistake of the program's, as does one that its callback raises."""
    return str(error).startswith(("INTERNAL", "UNKNOWN")) and not placement.callbacks


class Watcher:
    def __init__(self, session: Session, passes: Passes) -> None:
        self.session, self.folder = session, session.folder
        self.settings, self.numbers = self.orders["settings"], itertools.count(1)
        self.compiler = Compiler(passes, owns_jax=False)
        self.examiner = ProgramExaminer(self.compiler, self.folder, [])
        self.examiner.held, passes.settings = {}, self.settings
        self.made: dict[Any, Compiled] = {}  # By executable, until JAX is about to call it.
        self.counts: dict[str, int] = {}  # Of calls, by function.
        self.shown: list[Held] = []  # At the end.
        self.one_at_a_time, self.local = threading.RLock(), threading.local()
        self.checked_orders = False
        if "disable" in self.settings:
            # Its key says nothing of a custom pass that is off.
            jax.config.update("jax_enable_compilation_cache", False)
        atexit.register(self.at_end)
        os.register_at_fork(after_in_child=self.shown.clear)

    @property
    def scope(self) -> Scope:
        return self.session.scope

    @property
    def orders(self) -> Json:
        return self.scope.orders

    @property
    def status(self) -> Status:
        return self.scope.status("xla")

    def check_orders(self, placement: Placement) -> None:
        self.checked_orders, oracles = True, [x["name"] for x in describe_oracles()]
        known = [*CHOICES, "disable", "options", "command_buffers", "stage"]
        try:
            for name in set(self.orders["oracles"]) - set(oracles):
                raise Invalid(f"a program has no oracle {name!a}; there are {', '.join(oracles)}")
            for name, value in self.settings.items():
                if name not in known:
                    raise Invalid(
                        f"a JAX program takes no setting {name!a}{did_you_mean(name, known)}"
                    )
                if value not in (choices := (CHOICES | {"stage": STAGES[:-1]}).get(name, [value])):
                    raise Invalid(f"{name} is one of {', '.join(choices)}, not {value!a}")
            check_given(self.settings, placement.backend)
            self.examiner.check_settings(self.settings, placement)
        except Invalid as error:
            self.serve([], str(error))

    @contextmanager
    def busy(self) -> Iterator[None]:
        """What JAX does meanwhile is not the program's doing."""
        before, self.local.busy = getattr(self.local, "busy", False), True
        try:
            with jax.transfer_guard("allow"), jax.core.eval_context():
                yield
        finally:
            self.local.busy = before

    @contextmanager
    def careful(self, function: str) -> Iterator[None]:
        """A check that cannot be made must not end the program."""
        try:
            with self.busy():
                yield
        except Exception as error:
            is_own = isinstance(error, (Invalid, Unsupported))
            why = (
                str(error) if is_own else f"checking it failed with {type(error).__name__}: {error}"
            )
            self.status.leave_unjudged(function, "the results", why.partition("\n")[0][:300])

    def compile(
        self,
        usual: Callable[..., Any],
        client: Any,
        module: Any,
        devices: Any,
        options: Any,
        callbacks: Any,
        *more: Any,
    ) -> Any:
        if getattr(self.local, "busy", False) or not self.session.scopes:
            return usual(client, module, devices, options, callbacks, *more)
        compiled = Compiled(module, Placement([*devices.flat], options, [*callbacks]))
        if not self.checked_orders:
            self.check_orders(compiled.placement)
        if changes := options_under(self.settings, compiled.placement):
            options = with_options(options, changes)
        function = module.operation.attributes["sym_name"].value
        number, name = next(self.numbers), f"the compile of {function}"

        def held() -> Held:
            types = compiled.subject.module.main.inputs.values()
            zeros = [np.zeros(x.shape, x.numpy) if x.is_tensor else token() for x in types]
            return Held(number, name, compiled.given(zeros), compiled.placement)

        if number == self.orders["stop_at"]:
            self.serve([held()])
        try:
            with self.status.running(number, name):
                executable = usual(client, module, devices, options, callbacks, *more)
        except jax.errors.JaxRuntimeError as error:
            if is_defect(error, compiled.placement):
                with self.careful(function):
                    self.found(held(), function, error)
            raise
        self.made[executable] = compiled
        return executable

    def wrap(self, usual: Any, source: str, is_own: bool) -> Any:
        compiled = self.made.pop(usual.xla_executable, None)
        if not is_own or getattr(self.local, "busy", False) or not self.session.scopes:
            return usual
        self.status.graphs += not self.orders["stop_at"]
        calls: defaultdict[int, Iterator[int]] = defaultdict(itertools.count)  # By scope.

        def call(args: Any) -> Any:
            if not self.session.scopes:
                return usual(*args)
            return self.call(usual, compiled, name_of(source), next(calls[self.scope.number]), args)

        return Checked(usual, call)

    def call(
        self, usual: Any, compiled: Compiled | None, function: str, earlier: int, args: Any
    ) -> Any:
        # A second start only leads back to one call, and all has been counted already.
        is_replay = bool(self.orders["stop_at"])
        with self.status.lock:
            self.status.calls += not is_replay
            self.counts[function] = count = self.counts.get(function, 0) + 1
        number, name = next(self.numbers), f"call {count} of {function}"
        kept = [x for i, x in enumerate(args) if i in usual.kept_var_idx]
        kept += usual.mut.in_mut if usual.mut else []
        held, buffers, tokens = None, [], [token()] * len(usual.ordered_effects)
        if number == self.orders["stop_at"] if is_replay else earlier % self.orders["every"] == 0:
            with self.careful(function):
                if compiled is None:
                    raise Unsupported("it was loaded as an executable, without its module")
                buffers = [*map(buffer_of, usual.in_handler(kept))]
                held = Held(
                    number,
                    name,
                    compiled.given(tokens + [*map(copy_of, buffers)]),
                    compiled.placement,
                )
                if len(held.placement.devices) > 1 and not tokens:
                    held.placement.inputs = [x.sharding for x in buffers]
        if held and number == self.orders["stop_at"]:
            self.serve([held])
        with self.status.running(number, name):
            returned = usual(*args)
            failure = self.wait_for(returned) if held else None
        if held and failure:
            if is_defect(failure, held.placement):
                self.found(held, function, failure)
        elif held:
            with self.careful(function):
                own = iter(returned)
                places = usual.mut.out_mut if usual.mut else [None] * len(returned)
                results = [
                    buffer_of(next(own) if i is None else kept[i]._refs._buf) for i in places
                ]
                if held.placement.inputs:
                    held.placement.results = [(x.shape, x.sharding) for x in results]
                outcome = Outcome([tokens + [*map(copy_of, results)]])
                outcome.overwritten = overwritten(
                    held.subject.module, held.subject.calls[0], tokens + buffers
                )
                self.judge(held, function, outcome, is_first=not earlier)
        return returned

    @staticmethod
    def wait_for(returned: Any) -> Exception | None:
        """The program gets the same error when it waits itself."""
        try:
            jax.block_until_ready(returned)
        except jax.errors.JaxRuntimeError as error:
            return error  # type: ignore[no-any-return]
        return None

    def judge(self, held: Held, function: str, outcome: Outcome, is_first: bool) -> None:
        status, backend = self.status, held.placement.backend
        if self.scope.keeps_passes and is_first:
            self.shown.append(held)
        if not self.scope.judges:
            status.checked += is_first
            return status.write_now()
        reference = Reference(
            held.subject, backend, self.compiler.run_alone(backend), self.orders.get("tolerance")
        )
        if self.settings.get("stage", "backend") != "backend":
            outcome = self.examiner.run_stage(reference, self.settings, held.placement, "")[0]
        verdict, lacking = (
            reference.judge(outcome, "compiled"),
            sorted(reference.interpreter.lacking),
        )
        why = (
            f"the reference cannot run {', '.join(lacking)}"
            if lacking
            else "rounding, or what XLA leaves open, could explain any value"
        )
        with status.lock:
            status.checked += 1
            status.settle((function, "the results"), "")
            for label, share in verdict.shares.items():
                status.elements += share.elements
                status.judged += share.judged
                status.settle((function, label), why * bool(share.elements and not share.judged))
            for note in reference.notes():
                status.note(f"in {function}, {note}")
            status.write()
        if verdict.mismatch:
            self.found(held, function, verdict.mismatch)

    def found(self, held: Held, function: str, problem: Mismatch | Exception) -> None:
        held.finding = as_reply(problem)
        kind = held.finding.get("signature") or held.finding["error"].partition("\n")[0]
        message = {"number": held.number, "name": held.name} | held.finding
        is_new = self.status.add_finding((function, kind), message)
        if self.scope.is_news((function, kind)):
            fault = held.subject.text, kind, *self.compiler.passes.custom
            serve_it = functools.partial(self.serve_elsewhere, held)
            self.scope.tell(WrongCall("xla", fault, message, serve_it, forks=False))
        if self.orders["stop_at"]:
            return
        if self.orders["stop_at_finding"]:
            self.serve([held])
        elif is_new and self.orders["keep_findings"] and not any(x is held for x in self.shown):
            self.shown.append(held)

    def serve(self, calls: list[Held], refusal: str = "") -> None:
        self.examiner.held.update((held.number, held) for held in calls)
        with self.one_at_a_time, self.busy():
            serve(self.folder, ProgramAdapter(self.examiner, calls, refusal))

    def serve_elsewhere(self, held: Held, folder: str) -> None:
        examiner = ProgramExaminer(self.compiler, folder, [])
        examiner.held = {held.number: held}
        with self.one_at_a_time, self.busy():
            serve(folder, ProgramAdapter(examiner, [held]))

    def at_end(self) -> None:
        if self.session.by_command and self.shown and not self.orders["stop_at"]:
            self.serve(self.shown)

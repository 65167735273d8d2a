"""Answers the requests that are about open graphs."""

from __future__ import annotations

import hashlib
import json
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch._inductor import compile_fx, config
from torch._inductor.async_compile import AsyncCompile, CompiledTritonKernels
from torch._inductor.codecache import PyCodeCache

from lockstep_adapter import Json, NoEffect, Settings, Unavailable, Unsupported
from lockstep_adapter.messages import refusal
from lockstep_adapter.space import causes, raise_if_about_space

from ..bisector import Bisector
from ..cache import compile_into
from ..calls.ambient import ReferenceFault, is_gpu_spoilt
from ..calls.judge import Mismatch, NoBaseline, Share, Tolerance, Verdict, compare_bits
from ..calls.leniency import Strictness
from ..calls.outcome import Key, Outcome
from ..calls.tensors import copy_of
from ..effects import Effects
from ..errors import Raised, judge_errors
from ..joint_build import joint_builds
from ..listing import list_into
from ..settings import Options, all_entries, device_of, entry_of, patched
from ..validation import check_partition_ops
from .arguments import Store
from .features import noting_kernels, ops_of
from .ops import is_built_in
from .script import Script, Side
from .source import Source
from .subject import Subject, Turn, check_declared, surroundings, turns_of
from .terms import Inexpressible, names_in

# A warm-up, a recording and a replay.
CALLS_WITH_CAPTURE = 3
# Gets a turn, what its compiled run has done, and whether that is its backward pass.
Referee = Callable[[Turn, Outcome, bool], Verdict]


@dataclass
class Finding:
    turn: int
    problem: Mismatch | Raised
    of_gradients: bool = False


@dataclass
class Findings:
    first: Finding | None = None
    shares: dict[tuple[int, Key], Share] = field(default_factory=dict)  # By turn and result.


def as_reply(problem: Mismatch | Raised, prefix: str = "") -> Json:
    if isinstance(problem, Raised):
        return {"error": problem.text, "detail": prefix + problem.detail}
    return {"signature": problem.signature, "detail": prefix + problem.detail}


def has_dead_step(graph: Json) -> bool:
    steps = graph.get("steps", [])
    used = {
        *names_in(graph.get("outputs", [])),
        *(x for s in steps for x in names_in(s["arguments"])),
    }
    return any(step["results"] and used.isdisjoint(step["results"]) for step in steps)


def copied(outcome: Outcome) -> Outcome:
    """CUDA graphs write over their outputs in the next call."""
    results = {key: copy_of(x) if torch.is_tensor(x) else x for key, x in outcome.results.items()}
    return Outcome(**vars(outcome) | {"results": results})


class Examiner:
    def __init__(
        self, options: Options, bisector: Bisector, scratch: str, preloads: list[str]
    ) -> None:
        self.options, self.bisector, self.preloads = options, bisector, preloads
        self.scratch, self.store = scratch, Store(scratch)
        self.entries = all_entries()  # What an open graph is compiled under, before its settings.
        self.last: tuple[str, Subject] | None = None

    def answer(self, request: Json) -> Json:
        kind = request["request"]
        if kind == "read":
            from .saved import read_saved

            return read_saved(request["path"], request["dims"], self.store)
        held = "held_call" in request["open"]
        with ExitStack() as stack:
            if not held:
                stack.enter_context(surroundings(request["settings"]))
            try:
                reply: Json = getattr(self, f"on_{kind}")(request)
            except Unsupported as reason:
                reply = {"unsupported": str(reason), "switches": self.bisector.switches([])}
            except RuntimeError as error:
                # Each context on the way out raises an error of its own.
                if not any(isinstance(cause, ReferenceFault) for cause in causes(error)):
                    raise
                reply = {"unsupported": "eager: a kernel faults on its operands", "switches": []}
        return reply | {"retire": True} if is_gpu_spoilt() else reply

    def backend_of(self, settings: Settings) -> Any:
        return settings.get("compiler", self.options.compiler)

    def entries_of(self, settings: Settings) -> Json:
        return self.entries

    def subject_of(self, request: Json) -> Subject:
        graph, settings = request["open"], request["settings"]
        steady = {k: v for k, v in settings.items() if k not in ("disable", "stage")}
        digest = hashlib.sha1(json.dumps([graph, steady]).encode()).hexdigest()
        if self.last is None or self.last[0] != digest:
            self.last = None
            self.last = digest, self.open_subject(graph, settings)
        return self.last[1]

    def open_subject(self, graph: Json, settings: Settings) -> Subject:
        source = Source(graph, device_of(settings))
        function = source.function()
        try:
            turns = turns_of(graph, function, source, settings, self.store)
        except ValueError as error:
            raise refusal("the case", str(error)) from None
        declared = [name for step in graph["steps"] for name in step.get("declared", {})]
        first = graph | {"calls": graph["calls"][:1]}
        for values in self.values_of(first, settings, declared) if declared else []:
            check_declared(graph, values)

        def compile_it(side: Settings) -> Any:
            dynamic = {"true": True, "false": False}.get(side.get("dynamic", ""))
            return torch.compile(function, backend=self.backend_of(side), dynamic=dynamic)

        custom = {
            step["op"].partition(".")[0] for step in graph["steps"] if not is_built_in(step["op"])
        }
        return Subject(turns, self.entries_of(settings), compile_it, sorted(custom), source.device)

    def values_of(self, graph: Json, settings: Settings, names: list[str]) -> list[Json]:
        """Empty if the graph does not run."""
        calls: list[Json] = []

        def keep(name: str, value: Any) -> None:
            calls[-1][name] = copy_of(value) if torch.is_tensor(value) else value

        source = Source(graph, device_of(settings))
        try:
            for turn in turns_of(graph, source.function(names, keep), source, settings, self.store):
                calls.append({})
                if turn.reference().eager.error is not None:
                    return []
        except ValueError:
            return []
        return calls

    def on_evaluate(self, request: Json) -> Json:
        calls = self.values_of(request["open"], request["settings"], request["names"])
        try:
            return {
                "calls": [self.store.describe(x, device_of(request["settings"])) for x in calls]
            }
        except Inexpressible:
            return {"calls": []}

    def patch_for(self, subject: Subject, settings: Settings, side: Settings) -> Json:
        patch = self.options.given(settings | side)
        if side.get("add_cuts") == "true":
            # The oracle's own cuts are for generated graphs.
            name = "custom_should_partition_ops"
            patch[name] = (
                self.options.given(settings).get(name)
                or subject.entries.get(name)
                or subject.partition_ops
            )
        if any(turn.reference().drew for turn in subject.turns if turn.judged):
            patch.setdefault("fallback_random", True)
        return patch

    @contextmanager
    def compiling(
        self, subject: Subject, settings: Settings, patch: Json, draft: bool
    ) -> Iterator[None]:
        """As in a process that has compiled nothing yet."""
        torch._dynamo.reset()
        of_inductor = {name: x for name, x in patch.items() if entry_of(name)[0] is config}
        self.bisector.begin(settings, of_inductor)
        now, wanted = all_entries(), subject.entries | patch
        with ExitStack() as stack:
            stack.enter_context(
                patched({k: x for k, x in wanted.items() if x is not now.get(k, x)})
            )
            stack.enter_context(self.bisector.board.judged())
            stack.callback(self.bisector.board.overrun)
            if draft:
                stack.enter_context(joint_builds())
            if "compile_threads" in patch:
                # Each side of this comparison must compile its own kernels.
                usual = Path(torch._inductor.runtime.cache_dir_utils.cache_dir())
                compile_into(Path(tempfile.mkdtemp(dir=self.scratch)))
                stack.callback(compile_into, usual)
                CompiledTritonKernels.cache_clear()
                PyCodeCache.cache_clear()
            if settings.get("must_act") == "pool" and subject.device == "cuda":
                AsyncCompile.wait_pool_ready()
            elif settings.get("must_act") == "pool":
                # The pool builds only Triton's kernels. For the CPU, the whole graph goes out.
                mode = compile_fx.FxCompileMode.SUBPROCESS
                stack.enter_context(mock.patch.object(compile_fx, "fx_compile_mode", mode))
            yield

    def run_side(
        self, subject: Subject, request: Json, side: Settings, referee: Referee
    ) -> Findings:
        """Stops at the first finding."""
        settings, findings = request["settings"] | side, Findings()
        patch = self.patch_for(subject, request["settings"], side)
        effects = Effects([subject], side, self.options.given(side))
        repeats = (
            CALLS_WITH_CAPTURE
            if (subject.entries | patch).get("triton.cudagraphs") and subject.device == "cuda"
            else 1
        )
        with (
            self.compiling(subject, settings, patch, request.get("draft", False)),
            ExitStack() as stack,
        ):
            effects.watch(stack)
            own = subject.compile and subject.compile(settings)
            for number, turn in enumerate(subject.turns):
                compiled = (
                    turn.call.function if settings.get("stage") == "eager" else own or turn.compiled
                )
                for _ in range(repeats if turn.judged else 1):
                    torch.compiler.cudagraph_mark_step_begin()
                    if self.run_turn(subject, number, compiled, referee, findings):
                        return findings
        if not findings.shares and (error := subject.turns[-1].reference().eager.error):
            raise refusal("eager", str(error) or repr(error))
        if settings.get("stage") != "eager" and (why := effects.lacking(0)):
            raise NoEffect(why)
        return findings

    def run_turn(
        self, subject: Subject, number: int, compiled: Any, referee: Referee, findings: Findings
    ) -> bool:
        turn = subject.turns[number]
        self.bisector.board.overrun()
        with turn.call.running(compiled) as run:
            for of_gradients in [False, True] * turn.judged:
                if of_gradients:
                    turn.tangents = turn.tangents or run.made_up_tangents()
                    if not (turn.backward and turn.tangents) or turn.reference(True).eager.error:
                        break
                    subject.is_training = True
                outcome = run.backward(turn.tangents or {}) if of_gradients else run.outcome
                if error := self.bisector.board.overrun() or outcome.error:
                    raise_if_about_space(error)
                    if isinstance(error, torch.OutOfMemoryError):
                        raise Unavailable(f"the GPU is out of memory: {error}")
                expected = turn.reference(of_gradients).eager
                problem: Mismatch | Raised | None = judge_errors(expected.error, error)
                if problem and error and (latent := turn.reference().run(Strictness(error)).error):
                    raise refusal("eager, unless an operand is empty", str(latent))
                if not (error or expected.error):
                    verdict = referee(turn, outcome, of_gradients)
                    findings.shares |= {(number, key): x for key, x in verdict.shares.items()}
                    problem = verdict.mismatch
                if problem:
                    findings.first = Finding(number, problem, of_gradients)
                    return True
                if error:
                    break
        return False

    def against_eager(self, tolerance: Tolerance) -> Referee:
        def referee(turn: Turn, outcome: Outcome, of_gradients: bool) -> Verdict:
            reference = turn.reference(of_gradients)
            try:
                return reference.judge(outcome, tolerance, self.bisector.board.own_draws)
            except NoBaseline as error:
                raise refusal("the float64 baseline", str(error)) from error

        return referee

    def examine(self, subject: Subject, request: Json) -> Findings:
        expected, actual = (request[side]["settings"] for side in ("expected", "actual"))
        errors = [turn.reference().eager.error for turn in subject.turns if turn.judged]
        # A reducer's candidate that makes no sense is not worth a compile. And a compiler may drop
        # an op that nothing needs, error and all.
        seeking, error = request.get("seeking"), next(filter(None, errors), None)
        is_other = seeking and "eager raises" not in seeking and "crash" not in seeking
        if error and ((is_other and all(errors)) or has_dead_step(request["open"])):
            raise refusal("eager", str(error) or repr(error))
        referee = self.against_eager(request.get("tolerance"))
        if actual.get("must_act") == "partition":
            patch = self.patch_for(subject, request["settings"], actual)
            check_partition_ops(patch.get("custom_should_partition_ops", []))
            if subject.device != "cuda":
                raise NoEffect("Inductor partitions only for CUDA graphs")
        if expected.get("stage") == "eager" or not request["bitwise"]:
            return self.run_side(subject, request, actual, referee)
        return self.examine_bits(subject, request, expected, actual)

    def examine_bits(
        self, subject: Subject, request: Json, expected: Settings, actual: Settings
    ) -> Findings:
        labels = request["expected"]["label"], request["actual"]["label"]
        kept: dict[tuple[int, bool], Outcome] = {}

        def keep(turn: Turn, outcome: Outcome, of_gradients: bool) -> Verdict:
            kept[id(turn), of_gradients] = copied(outcome)
            return Verdict()

        def compare(turn: Turn, outcome: Outcome, of_gradients: bool) -> Verdict:
            return compare_bits(kept[id(turn), of_gradients], outcome, labels)

        try:
            findings = self.run_side(subject, request, expected, keep)
        except NoEffect:
            findings = Findings()
        if findings.first:
            return findings
        findings = self.run_side(subject, request, actual, compare)
        if findings.first and isinstance(findings.first.problem, Mismatch):
            switches = self.bisector.log.read_text()
            unsteady = self.run_side(
                subject, request, expected | {"must_act": "nothing"}, compare
            ).first
            self.bisector.log.write_text(switches)
            if unsteady:
                raise Unsupported("two runs of the same code differ, as atomic sums make them")
        return findings

    def on_judge(self, request: Json) -> Json:
        subject = self.subject_of(request)
        is_search, features = request["draft"] and not request["seeking"], set[str]()
        with noting_kernels(features) if is_search else nullcontext():
            findings = self.examine(subject, request)
        several = bool(subject.compile) and len(subject.turns) > 1
        reply: Json = {
            "switches": self.bisector.switches([]),
            "against_itself": request["bitwise"],
            "judged": [
                {
                    "result": f"{key}{f' in call {turn + 1}' * several}",
                    "elements": share.elements,
                    "judged": share.judged or int(not share.why_not),
                }
                for (turn, key), share in findings.shares.items()
                if share.elements
            ],
        }
        if first := findings.first:
            reply |= as_reply(first.problem, f"in call {first.turn + 1}, " if several else "")
            path = first.problem.key.path if isinstance(first.problem, Mismatch) else ""
            if subject.compile and (output := re.fullmatch(r"result\[(\d+)\]", path)):
                reply["output"] = int(output[1])
        if is_search:
            features.update(f"feature/{x}" for x in reply["switches"] if "@" not in x)
            reply["reached"] = sorted(features | ops_of(subject))
        return reply

    def on_ir(self, request: Json) -> Json:
        path = Path(self.scratch, "listing")
        path.write_text("")
        with ExitStack() as stack:
            list_into(str(path), request["switch"], stack)
            self.run_side(
                self.subject_of(request),
                request,
                request["actual"]["settings"],
                lambda *_: Verdict(),
            )
        return {"ir": path.read_text(encoding="utf-8")}

    def own_code(self, request: Json) -> tuple[list[str], str]:
        """Lines that define what the graph needs beside torch, and what to say of them."""
        return [], ""

    def on_script(self, request: Json) -> Json:
        subject = self.subject_of(request)
        ends_process = request["seeking"].startswith(("crash", "hang"))
        first = None if ends_process else self.examine(subject, request).first
        settings, graph = request["settings"], request["open"]
        expected, actual = (
            Side(settings | side, self.patch_for(subject, settings, side))
            for side in (request["expected"]["settings"], request["actual"]["settings"])
        )
        script = Script(
            graph | {"calls": graph["calls"][: first.turn + 1 if first else None]},
            expected if request["bitwise"] else Side(settings | {"stage": "eager"}, {}),
            actual,
            first.problem if first and isinstance(first.problem, Mismatch) else None,
            backward=first.of_gradients if first else True,
            signature=request["seeking"],
            compiler=self.options.compiler,
        )
        lines, caveat = self.own_code(request)
        text = script.text(self.store, self.preloads, lines, caveat)
        return {"script": text, "interpreter": [sys.executable], "caveat": caveat}

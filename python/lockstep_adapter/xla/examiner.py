"""Answers the requests that are about a module."""

from __future__ import annotations

import contextlib
import re
import sys
from typing import Any

import jax
import numpy as np

from lockstep_adapter import Case, Invalid, Json, NoEffect, Settings, Unsupported
from lockstep_adapter.scripts import preload_lines
from lockstep_adapter.space import raise_if_about_space
from lockstep_adapter.switches import check_disable

from .compiler import Compiler, Outcome, Placement, donating, options_under
from .dumps import START, Crash, Dump, around_pass, compile_apart, compile_with_dumps, up_to
from .edits import Edits
from .files import Files, check_harmless
from .module.function import Module, Step, Subject
from .module.graph import argument_of, to_graph
from .module.reading import CONSTANTS, read
from .module.types import Array
from .module.writing import aliases_of, write
from .passes import CUSTOM, HLO, OPTIONAL, named_in
from .reference.interpreter import Interpreter, leaves
from .reference.judge import Mismatch, Verdict
from .reference.values import Rounding, Value
from .script import write_script
from .settings import REPEATABLE, SPLIT, backend_of, options_in
from .translate.graph import translate
from .verdicts import Reference, as_reply

STAND_IN = "func.func @main(%x: tensor<f32>) -> tensor<f32> { return %x : tensor<f32> }"


def reached_by(subject: Subject, hlo: str) -> list[str]:
    steps = [x for x in subject.module.main.all_steps() if x.results and x.op not in CONSTANTS]
    ops = {f"op/{x.op.replace('.', '::', 1)}/{x.type.dtype}" for x in steps if x.type.is_tensor}
    made = re.findall(r'[\]})] ([a-z-]+)\(|kind=(\w+)|custom_call_target="([^"]+)"', hlo)
    return [*sorted(ops), *sorted({f"feature/hlo/{''.join(x)}" for x in made})]


class Examiner:
    def __init__(self, compiler: Compiler, scratch: str, preloads: list[str]) -> None:
        self.compiler, self.scratch, self.preloads = compiler, scratch, preloads
        self.files = Files(scratch)
        # The last HLO, if it is wrong.
        self.unexplained: tuple[list[Dump], Reference] | None = None

    def answer(self, request: Json) -> Json:
        try:
            reply: Json = getattr(self, f"on_{request['request']}")(request)
        except Unsupported as reason:
            return {"unsupported": str(reason), "switches": None}
        except Crash as crash:
            return {"crash": str(crash)}
        # After an illegal address, every later call of CUDA in this process fails too.
        return reply | {"retire": True} if "CUDA_ERROR" in reply.get("error", "") else reply

    def check_settings(self, settings: Settings, placement: Placement) -> None:
        """XLA would take the name of a pass that it lacks without a word."""
        switches = self.compiler.passes.switches(placement.backend)
        unlisted = set(named_in(settings)) - set(OPTIONAL[placement.backend])
        if unlisted or options_in(settings.get("options", "")):
            plain = Placement(
                placement.devices[:1], self.compiler.placement(placement.backend).options
            )
            dumps, error = compile_with_dumps(
                self.compiler, STAND_IN, {"options": settings.get("options", "")}, plain, ".+"
            )
            if error:
                raise Invalid(f"options: {str(error).splitlines()[-1]}")
            switches += [f"{HLO}/{dump.after}" for dump in dumps]
        check_disable(settings, [*switches, f"{CUSTOM}/*"])

    def subject_of(self, request: Json) -> tuple[Subject, Placement]:
        graph = request["open"]
        placement = self.compiler.placement(backend_of(request["settings"]))
        if "case" in graph:
            return translate(Case.read(graph["case"]), placement.backend), placement
        subject = self.files.subject(graph)
        self.check_harmless(subject.module)
        if odd := [x for x in subject.module.result_types() if not x.is_tensor]:
            raise Unsupported(f"a result is no tensor of static shape\n{odd[0]}")
        return subject, placement

    def check_harmless(self, module: Module) -> None:
        check_harmless(module, bool(self.preloads))

    def interpret(
        self, module: Module, arrays: list[Array], backend: str, keep: Any = None
    ) -> list[Value | None]:
        interpreter = Interpreter(Rounding(True, False), self.compiler.run_alone(backend))
        return [*leaves(interpreter.start(module.main, arrays, keep))]

    def outcome_of(self, dump: Dump, subject: Subject, backend: str) -> Outcome:
        """What the HLO means, whatever later stages make of it."""
        try:
            module = dump.module()
        except (Invalid, jax.errors.JaxRuntimeError):
            raise Unsupported("the HLO cannot be read as StableHLO") from None
        calls = [self.interpret(module, arrays, backend) for arrays in subject.calls]
        return self.as_outcome(calls, subject, backend)

    def as_outcome(
        self, calls: list[list[Value | None]], subject: Subject, backend: str
    ) -> Outcome:
        """What is open there says nothing against it, and so gets the module's own result."""
        own = [self.interpret(subject.module, arrays, backend) for arrays in subject.calls]
        if not all(all(call) for call in calls + own):
            raise Unsupported("the reference has no value for a result")
        pick = lambda a, b: (
            np.where(a.doubtful[0], b.array(), a.array()) if a.type == b.type else a.array()
        )
        with np.errstate(all="ignore"):
            return Outcome([[*map(pick, *pair)] for pair in zip(calls, own)])

    def first_wrong(self, dumps: list[Dump], reference: Reference, backend: str) -> int | None:
        for i, dump in enumerate(dumps):
            with contextlib.suppress(Unsupported):
                if (
                    dump.after != START
                    and reference.judge(
                        self.outcome_of(dump, reference.subject, backend), ""
                    ).mismatch
                ):
                    return i
        return None

    def run_stage(
        self, reference: Reference, settings: Settings, placement: Placement, seeking: str
    ) -> tuple[Outcome, list[Dump]]:
        stage, subject = settings.get("stage", "backend"), reference.subject
        if stage == "backend":
            return self.compiler.run(subject, settings, placement), []
        if stage == "reference":
            raise NoEffect("both sides have the same settings")
        if seeking.startswith(("crash", "hang")):
            dumps, error = compile_apart(subject.text, settings, placement, stage)
        else:
            dumps, error = compile_with_dumps(self.compiler, subject.text, settings, placement)
        if not (early := up_to(stage, dumps)):
            raise error or Unsupported("XLA has left no dump")
        return self.outcome_of(early[-1], subject, placement.backend), early

    def compare_bits(self, reference: Reference, request: Json, placement: Placement) -> Verdict:
        sides = [request[side] for side in ("expected", "actual")]
        settings = [REPEATABLE | request["settings"] | side["settings"] for side in sides]
        if settings[0].get("stage", "backend") != "backend":
            raise NoEffect("that switch acts in a later stage")
        subject, changed = reference.subject, sides[1]["settings"]
        if "donate" in changed and not aliases_of(donating(subject, "all").module):
            raise NoEffect("no result has the type of an input")
        labels = sides[0]["label"], sides[1]["label"]
        run = lambda more: [self.compiler.run(subject, x | more, placement) for x in settings]
        expected, actual = run({})
        verdict = reference.compare_bits(expected, actual, labels)
        if (
            verdict.mismatch
            and placement.backend == "cpu"
            and SPLIT not in changed
            and not any(reference.judge(x, "").mismatch for x in (expected, actual))
        ):
            # The switch may make a kernel run in place. LLVM has another version of the loop for
            # that, in which it may fuse other multiply-adds.
            expected, actual = run({"xla_backend_optimization_level": "0"})
            if not (plain := reference.compare_bits(expected, actual, labels)).mismatch:
                return plain
        shows_in_hlo = any(name.endswith(("_scheduler", "_analysis")) for name in changed)
        if shows_in_hlo and expected.hlo == actual.hlo and not verdict.mismatch:
            raise NoEffect("the HLO is the same")
        return verdict

    def examine(self, request: Json) -> tuple[Mismatch | Exception | None, Json]:
        """Also the reply to `judge`."""
        subject, placement = self.subject_of(request)
        backend, is_bitwise = placement.backend, request["bitwise"]
        tolerance = None if is_bitwise else request.get("tolerance")
        reference = Reference(subject, backend, self.compiler.run_alone(backend), tolerance)
        self.unexplained = None
        reply: Json = {
            "switches": self.compiler.passes.switches(backend),
            "against_itself": is_bitwise,
        }
        try:
            if is_bitwise:
                verdict = self.compare_bits(reference, request, placement)
            else:
                settings = request["settings"] | request["actual"]["settings"]
                outcome, dumps = self.run_stage(reference, settings, placement, request["seeking"])
                verdict = reference.judge(outcome, request["actual"]["label"])
                reply["reached"] = reached_by(subject, outcome.hlo)
                if verdict.mismatch and dumps[1:]:
                    self.unexplained, reply["switches"] = (dumps, reference), None
        except jax.errors.JaxRuntimeError as error:
            raise_if_about_space(error)
            return error, reply | as_reply(error)
        reply["judged"] = [
            {"result": k, "elements": x.elements, "judged": x.judged}
            for k, x in verdict.shares.items()
        ]
        reply["detail"] = "\n".join(reference.notes())
        return verdict.mismatch, reply | (as_reply(verdict.mismatch) if verdict.mismatch else {})

    def switches(self, backend: str) -> list[str]:
        """Also the place of a fault that no switch causes, which takes a while to find."""
        listed = self.compiler.passes.switches(backend)
        if self.unexplained and (first := self.first_wrong(*self.unexplained, backend)):
            listed.append(f"graphs/compile@{self.unexplained[0][first].after}")
        return listed

    def on_judge(self, request: Json) -> Json:
        return self.examine(request)[1]

    def on_read(self, request: Json) -> Json:
        return self.files.read(request["path"], request["dims"])

    def on_write(self, request: Json) -> Json:
        graph = request["open"]
        return {
            "text": (
                self.subject_of(request)[0] if "case" in graph else self.files.subject(graph)
            ).text
        }

    def values_in(self, subject: Subject, arrays: list[Array], backend: str) -> dict[str, Value]:
        """What cannot be computed is zero, which is as good as any value to a user's test."""
        values: Any = {}
        with contextlib.suppress(Unsupported, Invalid):
            self.check_harmless(subject.module)
            self.interpret(subject.module, arrays, backend, values)
        types = subject.module.main.types()
        return {k: values.get(k) or Value.unknown(x) for k, x in types.items() if x.is_tensor}

    def on_evaluate(self, request: Json) -> Json:
        graph, calls = request["open"], []
        subject = self.files.subject(graph)
        given = [name for step in graph["steps"] for name in step["results"]]
        own = dict(
            zip(given, (name for step in subject.module.main.steps for name in step.results))
        )
        for arrays in subject.calls:
            values = self.values_in(subject, arrays, backend_of(request["settings"]))
            wanted = {
                name: values[own[name]] for name in request["names"] if own.get(name) in values
            }
            calls.append(
                {k: argument_of(x.array(), x.type, self.scratch) for k, x in wanted.items()}
            )
        return {"calls": calls}

    def last_trip(self, subject: Subject, backend: str, loop: Step) -> list[Array | None]:
        interpreter = Interpreter(Rounding(True, False), self.compiler.run_alone(backend))
        interpreter.last_trips = {}
        with contextlib.suppress(Unsupported, Invalid):
            self.check_harmless(subject.module)
            interpreter.start(subject.module.main.swept([*loop.results]), subject.calls[0])
        carried = interpreter.last_trips.get(loop, [])
        return [x.array() if isinstance(x, Value) else None for x in carried]

    def on_simplify(self, request: Json) -> Json:
        subject, backend = self.files.subject(request["open"]), backend_of(request["settings"])
        edits = Edits(
            subject.module.main,
            lambda x: self.values_in(subject, subject.calls[0], backend)[x].array(),
            lambda loop: self.last_trip(subject, backend, loop),
        )
        listed = [*edits.listed()]
        if not 0 <= request["number"] < len(listed):
            return {"count": len(listed)}
        edits.make(listed[request["number"]])
        calls: Any = [arrays + edits.given for arrays in subject.calls]
        return {"open": to_graph(read(write(subject.module)), calls, self.scratch), "settings": {}}

    def on_ir(self, request: Json) -> Json:
        subject, placement = self.subject_of(request)
        settings, switch = request["settings"] | request["actual"]["settings"], request["switch"]
        text, backend = donating(subject, settings.get("donate", "given")).text, placement.backend
        reference = Reference(
            subject, backend, self.compiler.run_alone(backend), request.get("tolerance")
        )
        first_wrong = lambda dumps: self.first_wrong(
            up_to("hlo_lowering", dumps), reference, backend
        )
        return {"ir": around_pass(self.compiler, text, settings, placement, switch, first_wrong)}

    def own_code(self, settings: Settings) -> tuple[list[str], str]:
        """Lines that set up what a script needs beside JAX, and what to say of them."""
        return preload_lines(self.preloads), ""

    def on_script(self, request: Json) -> Json:
        subject, placement = self.subject_of(request)
        ends_process = bool(re.match("crash|hang|.*CUDA", request["seeking"]))
        problem = None if ends_process else self.examine(request)[0]
        if not problem and not ends_process:
            return {}
        mismatch, sides = problem if isinstance(problem, Mismatch) else None, {}
        for side in ["expected"] * request["bitwise"] + ["actual"]:
            settings = request["settings"] | request[side]["settings"]
            settings = REPEATABLE | settings if request["bitwise"] else settings
            text = donating(subject, settings.get("donate", "given")).text
            sides[side] = text, options_under(settings, placement)
        inputs = subject.calls[mismatch.call if mismatch else 0]
        own, caveat = self.own_code(request["settings"])
        results = self.interpret(subject.module, inputs, placement.backend) if mismatch else []
        types: Any = [x and x.type for x in results]
        text = write_script(sides, inputs, placement.backend, mismatch, types, own, caveat)
        return {"script": text, "interpreter": [sys.executable], "caveat": caveat}

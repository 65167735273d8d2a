"""Judges the calls of a module, once XLA has run them."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from lockstep_adapter import Json

from .compiler import Outcome
from .module.function import Subject
from .module.types import Array
from .reference.interpreter import Interpreter, leaves
from .reference.judge import Mismatch, Share, Tolerance, Verdict, compare_bits, judge
from .reference.values import Rounding, Value

Rule = Callable[[Value, Array, int, int], tuple[Mismatch | None, Share]]


class Reference:
    """With a tolerance of the user's, it rounds each step and allows nothing more."""

    def __init__(
        self, subject: Subject, backend: str, run_alone: Any, tolerance: Tolerance = None
    ) -> None:
        self.subject, self.tolerance = subject, tolerance
        self.interpreter = Interpreter(Rounding(bool(tolerance), backend != "cpu"), run_alone)
        main = subject.module.main
        self.calls = [[*leaves(self.interpreter.start(main, x))] for x in subject.calls]

    def notes(self) -> list[str]:
        said = {
            "XLA's own kernel is trusted for": self.interpreter.borrowed,
            "nothing is judged that depends on": self.interpreter.lacking,
        }
        return [f"{text} {', '.join(sorted(ops))}" for text, ops in said.items() if ops]

    def judge(self, outcome: Outcome, label: str) -> Verdict:
        verdict = self.apply(
            outcome, lambda right, got, *_: judge(right, got, label, self.tolerance)
        )
        if outcome.overwritten and not verdict.mismatch:
            place = [*self.subject.module.main.inputs].index(outcome.overwritten)
            detail = f"the input {outcome.overwritten} is overwritten, and was not donated"
            verdict.mismatch = Mismatch("wrong value", detail, result=-1 - place)
        return verdict

    def compare_bits(self, expected: Outcome, actual: Outcome, labels: tuple[str, str]) -> Verdict:
        rule: Rule = lambda right, got, call, k: compare_bits(
            right, expected.calls[call][k], got, labels
        )
        return self.apply(actual, rule)

    def apply(self, outcome: Outcome, rule: Rule) -> Verdict:
        verdict = Verdict()
        for call, (rights, results) in enumerate(zip(self.calls, outcome.calls)):
            if len(rights) < len(results) or (len(rights) > len(results) and all(rights)):
                detail = f"there are {len(results)} results, not {len(rights)}"
                return Verdict(Mismatch("wrong results", detail))
            for k, (right, got) in enumerate(zip(rights, results)):
                label = self.subject.label(k) + f" in call {call + 1}" * (len(self.calls) > 1)
                if right is None:
                    mismatch, share = None, Share(got.size, 0)
                elif (got.dtype, got.shape) != (right.type.numpy, right.type.shape):
                    detail = f"is {got.dtype}{list(got.shape)}, not {right.type}"
                    mismatch, share = Mismatch("wrong type", detail), Share(got.size, got.size)
                else:
                    with np.errstate(all="ignore"):
                        mismatch, share = rule(right, got, call, k)
                verdict.shares[label + f" ({k})" * (label in verdict.shares)] = share
                first = verdict.mismatch
                if mismatch and (
                    not first or mismatch.signature == "wrong value" != first.signature
                ):
                    mismatch.detail, mismatch.result, mismatch.call = (
                        f"{label} {mismatch.detail}",
                        k,
                        call,
                    )
                    verdict.mismatch = mismatch
        return verdict


def as_reply(problem: Mismatch | Exception) -> Json:
    if isinstance(problem, Mismatch):
        return {"signature": problem.signature, "detail": problem.detail}
    # Its first line tells it from other errors, so that has no instruction's name or type.
    first = re.sub(
        r"%[\w.-]+( = .*)?|\b(pred|[suc]|b?f)\d*\[", "[", str(problem).partition("\n")[0]
    )
    return {"error": f"{first}\n{problem}", "detail": str(problem)[:4000]}

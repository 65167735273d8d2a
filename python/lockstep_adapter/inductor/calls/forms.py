"""All of a result but its floats and its elements, which a tipped comparison can change too."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch

from .outcome import Key, Outcome

FLOATS = {float: torch.float64, complex: torch.complex128}


class Form(NamedTuple):
    kind: Any
    counts: tuple[int, ...] = ()  # A shape, or an integer.
    rest: Any = None


ABSENT = Form(None)


def form_of(outcome: Outcome, key: Key) -> Form:
    if key not in outcome.results:
        return ABSENT
    if isinstance(x := outcome.results[key], torch.Tensor):
        layout = x.stride(), outcome.aliases.get(key), x.requires_grad
        return Form((x.dtype, x.device, x.dim()), tuple(x.shape), layout)
    if type(x) is int:
        return Form(int, (x,))
    return Form(type(x), rest=None if type(x) in FLOATS else x)


class Forms:
    """Those that the shadowed runs have given."""

    def __init__(self, eager: Outcome) -> None:
        self.eager = eager
        self.runs: list[dict[Key, Form]] = []

    def add(self, outcome: Outcome) -> None:
        run = {key: form_of(outcome, key) for key in outcome.results}
        if run not in self.runs:
            self.runs.append(run)

    def of(self, key: Key) -> list[Form]:
        return [run.get(key, ABSENT) for run in self.runs]

    def vary(self, key: Key) -> bool:
        """Eager does not count, since some ops take another way beside a shadow."""
        forms = self.of(key)
        return any(form != forms[0] for form in forms)

    def explain(self, key: Key, actual: Outcome) -> bool:
        """Whether a run has given its form, or counts about as far from the others."""
        got, forms = form_of(actual, key), [*self.of(key), form_of(self.eager, key)]
        if not self.vary(key):
            return False
        alike = [form for form in forms if form.kind == got.kind]
        if got in alike or (got.kind is str and any(form != alike[0] for form in alike)):
            return True
        if len({form.counts for form in alike}) < 2 or got.counts == forms[-1].counts:
            return False
        seen = zip(*(form.counts for form in alike))
        return all(
            2 * min(x) - max(x) <= n <= 2 * max(x) - min(x) for n, x in zip(got.counts, seen)
        )

"""Compares what a compiled run has done with what the uncompiled function does."""

from __future__ import annotations

import functools
import math
from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from typing import Any
from unittest import mock

import torch
from torch._inductor import config

from lockstep_adapter.patience import running_reference
from lockstep_adapter.program.status import clock

from .ambient import owning_faults, same_states
from .call import Call
from .fence import Fence
from .forms import FLOATS, Forms
from .gradients import Gradients
from .holders import MISSING
from .leniency import Strictness
from .noise import Departure, Spread, equal, first_of, is_close, real
from .outcome import GRADIENT, OUTPUT, Described, Key, Outcome
from .shadow import Shadow

# A round misses a comparison that can tip about one time in five, and a model has thousands.
MOST_ROUNDS, MOST_ROUNDS_FOR_TIPS = 4, 16
# How much louder than rounding the runs are that tip comparisons, in f32 and in half precision.
LOUDNESS = (16, 4)
# Which element a maximum picks depends on which of its candidates are NaN.
MIXTURES = 8
Tolerance = tuple[float, float] | None  # Relative and absolute.


class NoBaseline(RuntimeError):
    """The function raises an error only beside its shadow, which is not the compiler's fault."""


@dataclass
class Mismatch:
    signature: str
    key: Key
    detail: str
    element: int = 0
    tolerance: float = 0
    got: float = 0
    other: str = ""  # For aliasing, the path of the other tensor.


@dataclass
class Share:
    elements: int
    judged: int = 0
    why_not: str = ""  # If zeros would have passed.


@dataclass
class Verdict:
    mismatch: Mismatch | None = None
    shares: dict[Key, Share] = field(default_factory=dict)
    drawn: set[Key] = field(default_factory=set)  # Not judged, since the draws differ.


def type_of(tensor: torch.Tensor) -> str:
    place = "" if tensor.device.type == "cpu" else f" on {tensor.device}"
    return f"{str(tensor.dtype).removeprefix('torch.')}{list(tensor.shape)}{place}"


def as_tensor(thing: Any) -> Any:
    """A Python float may come from a tensor, and then has its noise."""
    dtype = FLOATS.get(type(thing))
    return torch.tensor(thing, dtype=dtype, device="cpu") if dtype else thing


def has_strides_of(right: torch.Tensor, got: torch.Tensor, is_shared: bool) -> bool:
    """Inductor keeps only the order of a view's strides, so it may drop gaps and repeats."""
    steps = [(a, b) for size, a, b in zip(right.shape, right.stride(), got.stride()) if size > 1]
    if not right.numel() or all(a == b for a, b in steps):
        return True
    is_strict = getattr(config, "strict_output_strides", False)
    is_dense = torch.ops.aten.is_non_overlapping_and_dense(right)
    if is_strict or is_shared or is_dense:
        return False
    return not any(0 < a < c and b > d > 0 for a, b in steps for c, d in steps)


class Sides:
    """Two outcomes, and all that can be compared of them without knowing about rounding."""

    def __init__(
        self,
        expected: Outcome,
        actual: Outcome,
        labels: tuple[str, str],
        left_out: Collection[Key] = (),
    ) -> None:
        self.expected, self.actual, self.labels = expected, actual, labels
        self.values: dict[Key, tuple[torch.Tensor, torch.Tensor]] = {}
        self.mismatches: list[Mismatch] = []
        for key in {**expected.results, **actual.results}:
            if key not in left_out:
                self.pair(key)

    def differ(self, signature: str, key: Key, what: str, right: Any, got: Any) -> None:
        detail = f"{key} {what} {got} {self.labels[1]}, and {right} {self.labels[0]}"
        self.mismatches.append(Mismatch(signature, key, detail))

    def pair(self, key: Key) -> None:
        expected, actual = self.expected, self.actual
        right, got = (side.results.get(key, MISSING) for side in (expected, actual))
        optional = key in expected.optional or key in actual.optional
        if right is MISSING or got is MISSING:
            present = got if right is MISSING else right
            saved = expected.before.get(key) or actual.before.get(key)
            if key.role == GRADIENT:
                other: Any = torch.zeros_like(present)
            elif optional:
                return
            else:
                other = Described("missing" if key.role == OUTPUT else "unchanged")
                other = saved.upon(saved.memory) if saved else other
            right, got = (other, got) if right is MISSING else (right, other)
        if isinstance(right, torch.Tensor) and isinstance(got, torch.Tensor):
            self.pair_tensors(key, right, got, optional)
        elif optional:
            return
        elif type(right) is type(got) in FLOATS:
            self.values[key] = as_tensor(right), as_tensor(got)
        elif type(right) is not type(got) or right != got:
            shown = [type_of(x) if torch.is_tensor(x) else repr(x)[:200] for x in (right, got)]
            of_values = type(right) is type(got) and not isinstance(got, Described)
            self.differ("wrong value" if of_values else "wrong results", key, "is", *shown)

    def pair_tensors(
        self, key: Key, right: torch.Tensor, got: torch.Tensor, optional: bool
    ) -> None:
        if type_of(right) != type_of(got):
            # An optimiser that is compiled keeps its counters elsewhere.
            if not optional or right.shape != got.shape:
                self.differ("wrong type", key, "is", type_of(right), type_of(got))
            return
        self.values[key] = right, got
        if key not in self.expected.aliases or key not in self.actual.aliases:
            return
        if right.requires_grad != got.requires_grad:
            self.differ(
                "wrong type", key, "has requires_grad", right.requires_grad, got.requires_grad
            )
        if others := sorted(self.expected.aliases[key] ^ self.actual.aliases[key], key=len):
            shares = others[0] in self.actual.aliases[key]
            yes, no = reversed(self.labels) if shares else self.labels
            detail = f"{key} shares memory with {others[0]} {yes}, and does not {no}"
            self.mismatches.append(Mismatch("wrong aliasing", key, detail, other=others[0]))
        if not has_strides_of(right, got, is_shared=bool(self.expected.aliases[key])):
            self.differ("wrong strides", key, "has the strides", right.stride(), got.stride())

    def describe(self, key: Key, departure: Departure) -> Mismatch:
        right, got = self.values[key]
        shape = [*right.shape, *[2] * right.is_complex()]
        at = [departure.element // math.prod(shape[i + 1 :]) % n for i, n in enumerate(shape)]
        a, b = (real(x)[departure.element].item() for x in (right, got))
        detail = (
            f"{key} differs in {departure.count} of {math.prod(shape)} elements, as at {at}: "
            f"{b!r} {self.labels[1]}, {a!r} {self.labels[0]}\n{departure.note}"
        )
        return Mismatch(
            departure.signature, key, detail.strip(), departure.element, departure.tolerance, b
        )


def compare_bits(expected: Outcome, actual: Outcome, labels: tuple[str, str]) -> Verdict:
    sides, verdict = Sides(expected, actual, labels), Verdict()
    for key, (right, got) in sides.values.items():
        a, b = real(right), real(got)
        verdict.shares[key] = Share(right.numel(), right.numel())
        if a.is_floating_point():
            a, b = a.double(), b.double()
        wrong = ~equal(a, b) | ((a == 0) & (a.double().signbit() != b.double().signbit()))
        if departure := first_of(wrong, "wrong bits"):
            sides.mismatches.append(sides.describe(key, departure))
    verdict.mismatch = next(iter(sides.mismatches), None)
    return verdict


class Reference:
    """The uncompiled side of a call. With `tangents`, it is about the gradients alone."""

    def __init__(
        self, call: Call, tangents: Gradients | None = None, pretend: bool = False
    ) -> None:
        """With `pretend`, code that asks is told that it is being compiled."""
        self.call, self.tangents, self.pretend = call, tangents, pretend
        start = clock()
        self.eager = self.run()
        self.seconds = clock() - start
        self.drew = not same_states(self.eager.draws, call.ambient.draws.of_torch)
        self.baseline: Shadow | None = None
        self.spreads: dict[Key, Spread] = {}
        self.drawn: set[Key] = set()
        self.either_zero: set[Key] = set()
        self.rewritten: dict[Key, torch.Tensor] = {}  # Inputs to which eager writes what they held.
        self.forms = Forms(self.eager)
        self.rounds = 0
        self.noise_error: Exception | None = None  # What a noisy run has raised.
        self.left_out: set[Key] = set()
        self.second_opinion: Reference | None = None

    def run(self, shadow: Shadow | Fence | Strictness | None = None) -> Outcome:
        pretence: AbstractContextManager[Any] = nullcontext()
        if self.pretend:
            pretence = mock.patch.object(torch.compiler, "_is_compiling_flag", True)
        with running_reference(), owning_faults(), pretence, self.call.running(mode=shadow) as run:
            outcome = run.outcome
            if self.tangents is not None and outcome.error is None:
                outcome = run.backward(self.tangents, None if shadow else self.call.watch)
        if shadow is None:
            outcome.replace_tensors(lambda x: x.detach().requires_grad_(x.requires_grad))
        return outcome

    def shadowed(self, shadow: Shadow) -> dict[Key, torch.Tensor] | Exception:
        outcome = self.run(shadow)
        results = {key: as_tensor(x) for key, x in outcome.results.items()}
        tensors = {key: x for key, x in results.items() if isinstance(x, torch.Tensor)}
        if self.tangents is not None:
            # For the operands of a branch that is not taken, eager gives zeros and a shadow nothing.
            absent = self.eager.tensors().keys() - tensors.keys()
            tensors |= {key: torch.zeros_like(self.eager.results[key]) for key in absent}
        if shadow.noise is None:
            self.drawn = {key for key, x in tensors.items() if x in shadow.drawn}
            self.drawn |= set(results) if shadow.drawn.everything else set()
            self.either_zero = {key for key, x in tensors.items() if x in shadow.either_zero}
            same = outcome.before.keys() - self.eager.results.keys()
            self.rewritten = {k: x.upon(x.memory) for k, x in outcome.before.items() if k in same}
        if outcome.error and not self.eager.error:
            return outcome.error
        if shadow.instead is None:
            self.forms.add(outcome)
        return {key: real(shadow.wide(x)) for key, x in tensors.items()}

    def measure_baseline(self) -> None:
        if self.baseline is not None:
            return
        values = self.shadowed(shadow := Shadow())
        # That run has gone eager's way, and has counted the steps of its loops.
        if shadow.readings.counts:
            del values
            values = self.shadowed(shadow := Shadow(in_eager=shadow.readings))
        if isinstance(values, Exception):
            raise values if isinstance(values, torch.OutOfMemoryError) else NoBaseline(values)
        self.baseline = shadow
        for key, eager in (self.eager.results | self.rewritten).items():
            eager, baseline = as_tensor(eager), values.pop(key, ())
            if torch.is_tensor(eager) and 0 < len(baseline) == len(flat := real(eager)):
                self.spreads[key] = Spread(baseline, flat)

    def measure_round(self) -> None:
        """A quiet run, and the same errors loud in each direction."""
        assert self.baseline
        self.rounds += 1
        loudness = LOUDNESS[self.baseline.coarse]
        for factor in [1, loudness] + [-loudness] * (self.rounds > 1):
            shadow = Shadow(self.baseline, self.rounds, factor, self.rounds > MOST_ROUNDS // 2)
            if isinstance(values := self.shadowed(shadow), torch.OutOfMemoryError):
                raise values
            if isinstance(values, Exception):
                self.noise_error = values.with_traceback(None)
            for key, spread in self.spreads.items():
                run = None if isinstance(values, Exception) else values.pop(key, None)
                if factor == 1:
                    spread.add_quiet(run)
                else:
                    spread.add_loud(run, factor, self.baseline.coarse)
        if self.rounds > MOST_ROUNDS // 2:
            self.measure_beside_eager()

    def measure_beside_eager(self) -> None:
        assert self.baseline
        coarse = self.baseline.coarse
        for sign in (1,) if coarse else (1, -1):
            values = self.shadowed(Shadow(self.baseline, self.rounds, sign, as_eager=True))
            for key in self.spreads.keys() & self.eager.results.keys():
                if isinstance(values, dict):
                    spread, eager = self.spreads[key], real(as_tensor(self.eager.results[key]))
                    add = spread.add_beside if coarse else spread.add_landings
                    add(values.pop(key, None), eager)

    @functools.cached_property
    def alternatives(self) -> list[dict[Key, torch.Tensor]]:
        """The results if NaN and the infinities take each other's place wherever they may."""
        runs = [self.shadowed(first := Shadow(self.baseline, instead=math.nan))]
        if not first.has_choices:
            return []
        runs += [self.shadowed(Shadow(self.baseline, instead=x)) for x in (math.inf, -math.inf)]
        for seed in range(1, MIXTURES + 1):
            runs.append(self.shadowed(Shadow(self.baseline, seed, instead=math.nan, partly=True)))
        return [values for values in runs if isinstance(values, dict)]

    def by_other_formulas(self, key: Key, got: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Where some alternative is far from the baseline, and where the result is such a one."""
        baseline, got = self.spreads[key].baseline.double(), got.double()
        moved, explained = (torch.zeros_like(got, dtype=torch.bool) for _ in range(2))
        rtol = 1e-2 * self.spreads[key].baseline.is_floating_point()
        near = functools.partial(torch.isclose, atol=0, equal_nan=True)
        for values in self.alternatives:
            if len(other := values.get(key, got[:0]).double()) == len(got):
                far = ~near(other, baseline, 10 * rtol)
                moved |= far
                explained |= far & near(got, other, rtol)
        return moved, explained

    def judge_values(
        self, key: Key, right: torch.Tensor, got: torch.Tensor
    ) -> tuple[Departure | None, Share]:
        assert self.baseline
        a, b, count = real(right), real(got), right.numel()
        # Only the compiled side has touched it.
        spread = (
            self.spreads.get(key)
            if key in self.eager.results or key in self.rewritten
            else Spread(a.double() if a.is_floating_point() else a, a)
        )
        if spread is None:
            return None, Share(count, 0, "its shape depends on rounding")
        departure, judged, seen = spread.judge(a, b, self.baseline.coarse)
        if departure and key in self.spreads:
            moved, explained = self.by_other_formulas(key, b)
            # The alternatives do not show every index or count that a mixture gives.
            unknown = moved & ~explained & (a != b) & (not a.is_floating_point())
            if (excused := explained | unknown).any():
                departure, judged, seen = spread.judge(
                    a, torch.where(excused, a, b), self.baseline.coarse
                )
            if unknown.any():
                judged = int((spread.settled(a) & ~unknown).sum())
                seen = judged > 0
        # A derivative has many formulas, which differ in the signs of their zeros.
        is_open = key.role == GRADIENT or key in self.either_zero
        if departure and departure.signature == "sign of zero" and is_open:
            departure = None
        why_not = "rounding could explain any value"
        if self.noise_error:
            why_not = f"with rounding errors added, it raises {type(self.noise_error).__name__}"
        return departure, Share(count, judged * count // len(a), "" if seen else why_not)

    def tipped_among(self, keys: set[Key], actual: Outcome) -> set[Key]:
        """A count, a flag, a length or a branch that comes from a comparison may go either way."""
        with suppress(NoBaseline, torch.OutOfMemoryError):
            while left := {key for key in keys if not self.forms.explain(key, actual)}:
                self.measure_baseline()
                most = MOST_ROUNDS_FOR_TIPS if all(map(self.forms.vary, left)) else MOST_ROUNDS
                if not (self.baseline and self.baseline.steers) or self.rounds >= most:
                    break
                self.measure_round()
        return {key for key in keys if self.forms.explain(key, actual)}

    def compare(
        self, actual: Outcome, tolerance: Tolerance, own_draws: bool
    ) -> tuple[Verdict, list[Mismatch]]:
        sides, verdict = Sides(self.eager, actual, ("eager", "compiled"), self.left_out), Verdict()
        if self.drew and (own_draws or not same_states(self.eager.draws, actual.draws)):
            self.measure_baseline()
            verdict.drawn = self.drawn
        doubtful = {}
        for key, (right, got) in sides.values.items():
            verdict.shares[key] = Share(right.numel(), right.numel())
            a, b = real(right), real(got)
            if key in verdict.drawn and right.numel():
                verdict.shares[key] = Share(right.numel(), 0, "it depends on random numbers")
            elif tolerance and a.is_floating_point():
                a, b = a.double(), b.double()
                limit = tolerance[1] + tolerance[0] * a.abs().nan_to_num(0, 0)
                if departure := first_of(~equal(a, b) & ~((a - b).abs() <= limit)):
                    departure.tolerance = float(limit[departure.element])
                    sides.mismatches.append(sides.describe(key, departure))
            elif right.numel() and not is_close(a.contiguous(), b.contiguous()):
                doubtful[key] = right, got
        departures: dict[Key, Departure] = {}
        while doubtful:
            self.measure_baseline()
            if self.rounds == 0 or departures:
                self.measure_round()
            departures = {}
            for key, pair in doubtful.items():
                departure, verdict.shares[key] = self.judge_values(key, *pair)
                departures |= {key: departure} if departure else {}
            may_be_tips = all(x.may_be_tip for x in departures.values())
            most = MOST_ROUNDS_FOR_TIPS if may_be_tips else MOST_ROUNDS
            doubtful = {key: doubtful[key] for key in departures if self.rounds < most}
        # Only a branch gives a gradient or makes a write that eager lacks.
        unpaired = {key for key in departures if key not in self.eager.results}
        of_form = {mismatch.key for mismatch in sides.mismatches} | unpaired
        tipped = set() if tolerance else self.tipped_among(of_form, actual)
        for key in tipped:
            if key in unpaired or key not in sides.values:
                departures.pop(key, None)
                count = x.numel() if isinstance(x := actual.results.get(key), torch.Tensor) else 1
                verdict.shares[key] = Share(max(count, 1), 0, "rounding can change it")
        of_values = [sides.describe(key, departure) for key, departure in departures.items()]
        others = [mismatch for mismatch in sides.mismatches if mismatch.key not in tipped]
        # A wrong value matters more than its layout.
        found = sorted(of_values + others, key=lambda m: m.signature != "wrong value")
        return verdict, [m for m in found if m.key not in verdict.drawn or m.key in sides.values]

    def steady(
        self,
        found: list[Mismatch],
        again: Outcome,
        tolerance: Tolerance,
        verdict: Verdict,
        signature: str = "",
    ) -> list[Mismatch]:
        """Those in whose results another eager run has no mismatch, or none with that signature."""
        others = self.compare(again, tolerance, False)[1]
        unsteady = {other.key for other in others if signature in other.signature}
        for key in unsteady & set(verdict.shares):
            why = "it differs between two eager runs"
            verdict.shares[key] = Share(verdict.shares[key].elements, 0, why)
        return [mismatch for mismatch in found if mismatch.key not in unsteady]

    def judge(
        self, actual: Outcome, tolerance: Tolerance = None, own_draws: bool = False
    ) -> Verdict:
        """Neither side has raised an error. With `own_draws`, the compiled one has a generator of its own."""
        with torch.no_grad():
            verdict, found = self.compare(actual, tolerance, own_draws)
            if found and self.baseline and self.baseline.draws_by_layout:
                verdict, found = self.compare(actual, tolerance, own_draws=True)
            # What depends on the clock or on stale memory differs between two eager runs too.
            if found:
                found = self.steady(found, self.run(), tolerance, verdict)
            of_values = found and found[0].signature == "wrong value"
            if of_values and (fenced := self.run(Fence())).error is None:
                found = self.steady(found, fenced, tolerance, verdict, "wrong value")
        askers = self.call.watch.askers
        if found and askers and "user" not in askers and not self.pretend:
            # A library may compute in another way for the compiler, as torch's optimisers do.
            self.second_opinion = self.second_opinion or Reference(self.call, self.tangents, True)
            self.second_opinion.left_out = self.left_out
            if self.second_opinion.eager.error is None:
                second = self.second_opinion.judge(actual, tolerance, own_draws)
                judged = lambda v, key: v.shares[key].judged if key in v.shares else 0
                as_sharp = all(2 * judged(second, m.key) >= judged(verdict, m.key) for m in found)
                if second.mismatch is None and as_sharp:
                    return second
        verdict.mismatch = next(iter(found), None)
        if verdict.mismatch and "user" in askers:
            verdict.mismatch.detail += "\nthe function asks is_compiling(), which may be why"
        return verdict

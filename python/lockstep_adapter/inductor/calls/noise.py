"""How far rounding can move one result, and whether a compiled one is within that.

docs/judge.md has the rules. The allowance only grows with further runs, so a result that passes
after the first needs no more.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import torch

# Multiples of the largest deviation in any run, in f32 or f64 and in half precision.
PER_ELEMENT, PER_NORM = (16, 8), (6, 3)
PER_TIP, PER_GAIN, ULPS = 4, 10, 4
NEAR_POLE = 1e3
MOST_SAMPLES = 100_000


def real(tensor: torch.Tensor) -> torch.Tensor:
    """Flat, with a complex number as two."""
    tensor = tensor.detach().resolve_conj().resolve_neg()
    return (torch.view_as_real(tensor) if tensor.is_complex() else tensor).reshape(-1)


def equal(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return (a == b) | (a.isnan() & b.isnan())


def rms(x: torch.Tensor) -> float:
    return float(torch.linalg.vector_norm(x, dtype=torch.float64)) / math.sqrt(max(len(x), 1))


def quantile(x: torch.Tensor, share: float) -> float:
    sample = x[:: len(x) // MOST_SAMPLES | 1]
    return float(sample.sort().values[int(share * (len(sample) - 1) + 0.5)])


def finite(x: torch.Tensor) -> torch.Tensor:
    return x.nan_to_num(0, 0, 0)


@dataclass
class Departure:
    """Why a tensor is wrong."""

    signature: str
    element: int  # Of the flat, real tensor.
    count: int
    tolerance: float = 0  # From the expected element, for a script.
    note: str = ""
    may_be_tip: bool = False  # Further runs may well explain it.


def first_of(wrong: torch.Tensor, signature: str = "wrong value") -> Departure | None:
    count = int(wrong.sum())
    return Departure(signature, int(wrong.byte().argmax()), count) if count else None


def is_close(expected: torch.Tensor, actual: torch.Tensor) -> bool:
    """Whether no measuring is needed."""
    if expected.element_size() == 1:
        return torch.equal(expected.view(torch.uint8), actual.view(torch.uint8))
    if not expected.is_floating_point():
        return torch.equal(expected, actual)
    limit = expected.abs() * (torch.finfo(expected.dtype).eps * (1 + expected.element_size() // 4))
    near = ((actual - expected).abs() <= finite(limit)) | equal(expected, actual)
    return bool((near & ((expected.signbit() == actual.signbit()) | actual.isnan())).all())


class Spread:
    def __init__(self, baseline: torch.Tensor, eager: torch.Tensor) -> None:
        # The gradients of a large model take most of the memory, and half precision needs less.
        is_half = eager.is_floating_point() and eager.element_size() <= 2
        self.baseline = baseline.to(torch.float32 if is_half else baseline.dtype, copy=True)
        self.dtype = eager.dtype
        kept = torch.float64 if eager.dtype == torch.float64 else torch.float32
        kept = torch.bfloat16 if is_half else kept
        self.noise = torch.zeros_like(baseline, dtype=kept)
        # What tipped comparisons do. It is infinite where a run leaves the finite numbers.
        self.tips = torch.zeros_like(self.noise)
        # Where a run rounds to another value than the baseline does. It counts for an overflow.
        self.spoilt = torch.zeros_like(baseline, dtype=torch.bool)
        self.is_finite = eager.to(baseline.dtype).isfinite() & baseline.isfinite()
        self.last = self.noise
        self.norm = self.gain = 0.0
        # Of the runs in which a mask chose another number of elements.
        self.sizes: list[float] = []

    def deviation(self, run: torch.Tensor | None) -> torch.Tensor:
        if run is None or run.shape != self.baseline.shape:
            self.sizes += [rms(finite(run))] if run is not None and run.is_floating_point() else []
            return torch.full_like(self.noise, math.inf)
        self.spoilt |= run.to(self.dtype) != self.baseline.to(self.dtype)
        same = equal(run.to(self.baseline.dtype), self.baseline)
        if not run.is_floating_point():
            return torch.zeros_like(self.noise).masked_fill(~same, math.inf)
        away = (run - self.baseline).to(self.noise.dtype)
        return away.nan_to_num(math.inf, math.inf, math.inf).masked_fill(same, 0)

    def gain_of(self, deviation: torch.Tensor) -> float:
        baseline = finite(self.baseline.double())
        size = float(baseline @ baseline)
        return abs(float(baseline @ deviation.double())) / size if 0 < size < math.inf else 0

    def at_least_typical(self, ordinary: torch.Tensor) -> torch.Tensor:
        """The noise, of which a few runs may have given an element little by chance."""
        typical = quantile(self.noise[ordinary] if ordinary.any() else self.noise, 0.5)
        return self.noise.clamp(min=typical)

    def add_quiet(self, run: torch.Tensor | None) -> None:
        deviation = self.deviation(run)
        self.tips.masked_fill_(deviation.isinf(), math.inf)
        self.last = finite(deviation)
        self.noise = torch.maximum(self.noise, self.last.abs())
        self.norm = max(self.norm, rms(self.last))
        self.gain = max(self.gain, self.gain_of(self.last))

    def add_beside(self, run: torch.Tensor | None, eager: torch.Tensor) -> None:
        """It rounds where eager does, which may have taken both far from the baseline."""
        if run is not None and run.shape == eager.shape and run.is_floating_point():
            away = finite(run - eager.double()).to(self.noise.dtype)
            self.noise = torch.maximum(self.noise, away.abs())
            self.norm = max(self.norm, rms(away))

    def add_landings(self, run: torch.Tensor | None, eager: torch.Tensor) -> None:
        """Rounded as eager is, a value may land on a point that noise only crosses."""
        if run is not None and run.shape == eager.shape and run.is_floating_point():
            away = finite(run - eager.double()).abs().to(self.tips.dtype)
            is_jump = (away > PER_ELEMENT[0] * self.noise) & (2 * away > self.baseline.abs())
            self.tips = torch.maximum(self.tips, away * is_jump)

    def add_loud(self, run: torch.Tensor | None, loudness: float, coarse: bool) -> None:
        """It has the last quiet run's errors, scaled. What does not scale along has tipped."""
        deviation = self.deviation(run)
        remainder = (deviation - loudness * self.last).abs()
        if coarse:
            # Such errors are not linear either, and the quiet runs tip enough to show small tips.
            rough = 2 * abs(loudness) * self.noise.clamp(min=self.norm)
            # But no tip that a run has shown may fall between the two allowances.
            ordinary = self.is_finite & self.tips.isfinite() & deviation.isfinite()
            covered = PER_ELEMENT[coarse] * self.at_least_typical(ordinary)
            uncovered = (1.5 * deviation.abs() - covered) / PER_TIP
            remainder = torch.maximum(remainder - rough, uncovered).clamp(min=0)
        self.tips = torch.maximum(self.tips, remainder)

    def settled(self, expected: torch.Tensor) -> torch.Tensor:
        """The integers that rounding cannot change."""
        return self.tips.isfinite() & (expected == self.baseline)

    def judge(
        self, expected: torch.Tensor, actual: torch.Tensor, coarse: bool
    ) -> tuple[Departure | None, int, bool]:
        """Also how many elements are judged, and whether zeros would have been seen."""
        baseline = self.baseline
        if not baseline.is_floating_point():
            settled = self.settled(expected)
            count = int(settled.sum())
            if departure := first_of(settled & (actual != expected)):
                # The runs so far have tried only some orders of a tie.
                departure.may_be_tip = count < len(settled)
            return departure, count, count > 0
        eager, compiled, baseline = expected.double(), actual.double(), baseline.double()
        if self.sizes and (departure := self.judge_selection(eager, compiled)):
            return departure, 0, True
        same = equal(eager, compiled)
        ordinary = eager.isfinite() & baseline.isfinite() & self.tips.isfinite()
        # As with the inverse of a singular matrix: no digit is right, and errors do not scale.
        is_chaotic = (
            (2 * self.noise > baseline.abs()) & (self.tips > 8 * self.noise) & (baseline != 0)
        )
        ordinary &= ~is_chaotic if 2 * self.norm > rms(finite(baseline)) and not coarse else True
        special = ~eager.isfinite() & equal(eager, baseline.to(self.dtype).double())
        special &= torch.where(baseline.isfinite(), ~self.spoilt, self.tips.isfinite())
        keep = lambda x: finite(x).masked_fill(~ordinary, 0)
        baseline, tips, own = keep(baseline), keep(self.tips), keep(eager - baseline)
        limits = torch.finfo(self.dtype)
        # The eager side may be noisier than the runs, as in an op that they cannot see into.
        scale = min(max(1, rms(own) / self.norm), 1e6) if self.norm else 1
        noise = self.at_least_typical(ordinary).double() * scale
        floor = limits.tiny * limits.eps * ULPS if self.dtype == torch.float16 else limits.tiny
        allowed = PER_ELEMENT[coarse] * noise + PER_TIP * tips + 2 * own.abs()
        allowed += ULPS * limits.eps * baseline.abs() + floor
        error = (compiled - baseline).masked_fill(~ordinary, 0)
        # A value at the very end of its dtype may round to infinity.
        overflows = (baseline.abs() + allowed > limits.max) & (compiled * baseline == math.inf)
        size = baseline.abs().clamp(min=quantile(baseline.abs(), 0.75))
        # Next to a pole, rounding may come any nearer than the runs did, or hit it.
        overflows |= (tips > size) & (size > 0) & compiled.isinf()
        error.masked_fill_((tips > NEAR_POLE * size) & (size > 0) & ~compiled.isnan(), 0)
        wrong = ~same & ((ordinary & ~(error.abs() <= allowed) & ~overflows) | special)
        cancels = rms(baseline) <= 1e-3 * self.norm
        is_certain = (noise == 0) & (own == 0) & (tips == 0)
        sees = special | (ordinary & ((allowed < size) | is_certain | cancels))
        # Zeros would pass if they are all that is judged, as in a gradient among ties.
        matters = (finite(eager) != 0) & (finite(self.baseline) != 0)
        judged = (
            int(sees.sum()) if (sees & (eager != 0)).any() or not (matters & ~sees).any() else 0
        )
        departure, most = first_of(wrong), self.most_norm(baseline, own, tips, coarse) + floor
        if departure is None and not same.all():
            departure = self.judge_whole(finite(error), most, baseline, own, tips)
        if departure is None and not self.norm and not self.tips.any() and not own.any():
            flipped = (eager == 0) & same & (eager.signbit() != compiled.signbit())
            departure = first_of(
                flipped & (eager.signbit() == self.baseline.signbit()), "sign of zero"
            )
            return departure, judged, judged > 0
        if departure:
            if departure.note == "":
                excess = finite(error.abs() / allowed).masked_fill(~wrong, 0)
                departure.element = int(excess.argmax()) if excess.any() else departure.element
                is_rare = departure.count * 100 <= len(error)
                is_few = is_rare or departure.count == 1
                departure.may_be_tip = is_few and 0 < float(excess.max()) < 8
                # A step that has tipped other elements as far may not have tipped these yet.
                step = float(error[departure.element].abs())
                departure.may_be_tip |= is_rare and 0 < step <= PER_TIP * float(tips.max())
                # As with the pivots of a singular matrix, the runs so far may have missed some.
                departure.may_be_tip |= bool(10 * (tips > size / 2).sum() > len(tips))
            at = departure.element
            gap = abs(float(compiled[at] - eager[at]))
            departure.tolerance = min(
                float(allowed[at] + own[at].abs()), gap / 2 if gap > 0 else math.inf
            )
            departure.note += f"the float64 baseline is {float(self.baseline[at])!r}"
            if ordinary[at]:
                departure.note += f", and rounding explains {float(allowed[at]):.2g}"
        return departure, judged, judged > 0 or most < rms(baseline)

    def judge_selection(self, eager: torch.Tensor, compiled: torch.Tensor) -> Departure | None:
        """Other elements may have been chosen, but a few do not change the size of them all."""
        sizes, got = [*self.sizes, rms(finite(eager))], rms(finite(compiled))
        slack = 2 * (max(sizes) - min(sizes)) + max(sizes) / 10
        if min(sizes) - slack <= got <= max(sizes) + slack:
            return None
        gaps = finite(compiled - eager).abs()
        note = f"its root mean square is {got:.2g}, and {sizes[-1]:.2g} eager"
        count, at = int((gaps > 0).sum()), int(gaps.argmax())
        return Departure("wrong value", at, count, float(gaps[at]) / 2, note)

    def luck(self) -> float:
        """Where a few errors dominate, they do not average out."""
        squares = (self.noise.double() / (self.norm or 1)).square()
        spread_over = float(squares.sum().square() / squares.square().sum().clamp(min=1e-300))
        return 16 / math.sqrt(max(spread_over, 1))

    def most_norm(
        self, baseline: torch.Tensor, own: torch.Tensor, tips: torch.Tensor, coarse: bool
    ) -> float:
        factor = PER_NORM[coarse] + self.luck()
        last_bits = 2 * torch.finfo(self.dtype).eps * rms(baseline)
        return factor * max(self.norm, rms(own)) + PER_TIP * rms(tips) + last_bits

    def judge_whole(
        self,
        error: torch.Tensor,
        most: float,
        baseline: torch.Tensor,
        own: torch.Tensor,
        tips: torch.Tensor,
    ) -> Departure | None:
        size, note = rms(baseline), ""
        if rms(error) > most:
            note = (
                f"its root mean square error is {rms(error):.2g}, and rounding explains {most:.2g}"
            )
        elif size > most:
            slack = max(1.5, self.luck()) * max(self.norm, rms(own)) + PER_TIP * rms(tips)
            limit = PER_GAIN * max(self.gain, self.gain_of(own)) + slack / size
            limit += 2 * torch.finfo(self.dtype).eps + torch.finfo(self.dtype).tiny / size
            if (gain := self.gain_of(error)) > limit:
                note = f"as a whole it is scaled by {gain:.2g}, and rounding explains {limit:.2g}"
        if not note:
            return None
        count = int((error != own).sum())
        return Departure("wrong value", int((error - own).abs().argmax()), count, note=note + "\n")

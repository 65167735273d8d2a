"""Tells a program's status what a verdict has judged."""

from __future__ import annotations

from lockstep_adapter.program.status import Status

from ..calls.judge import Verdict
from ..calls.outcome import GRADIENT, OUTPUT


def count(status: Status, function: str, verdict: Verdict, again: bool = False) -> None:
    """With `again`, its elements have been counted before, as not judged."""
    gradients = [share for key, share in verdict.shares.items() if key.role == GRADIENT]
    for key, share in verdict.shares.items():
        status.elements += 0 if again else share.elements
        status.judged += share.judged
        if key.role == OUTPUT and share.elements:
            status.settle((function, str(key)), share.why_not, key in verdict.drawn)
    for role in {key.role for key in verdict.shares} - {OUTPUT}:
        shares = [x for key, x in verdict.shares.items() if key.role == role and x.elements]
        what = "the gradients" if gradients else "what it changes"
        if shares:
            drawn = any(key.role == role for key in verdict.drawn)
            status.settle((function, what), min(share.why_not for share in shares), drawn)
    status.write()

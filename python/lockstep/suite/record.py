"""What a part of a run has checked, in a form that xdist can send from a worker."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from lockstep_adapter import Json

from ..findings import Finding
from ..inspection import Tally

# The name of a record among the attributes of a test's report, and in a worker's output.
KEY = "lockstep"
OUTSIDE = "outside any test"


def record_of(place: str, tally: Tally, findings: Sequence[Finding]) -> Json:
    told = [
        {"title": x.title, "text": str(x), "muted": x.muted, "culprits": [*x.culprits]}
        for x in findings
    ]
    return dataclasses.asdict(tally) | {"place": place, "findings": told}

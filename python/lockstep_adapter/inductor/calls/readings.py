"""Ends a loop that waits for its values to settle, which they never do while noise is added."""

from __future__ import annotations

import sys
from collections import Counter
from types import CodeType, FrameType

from .origins import origin_of

# How often one line may read the shadow: in the baseline, and beyond twice the baseline's count.
MOST_READINGS, SPARE_READINGS = 10_000, 20
# How many times as often it may then read the real values.
MOST_ROUNDS = 10


class Readings:
    """Counts, for each line of the program, the values that it takes from tensors."""

    def __init__(self, baseline: Readings | None) -> None:
        self.baseline = baseline
        self.counts: Counter[tuple[CodeType, int]] = Counter()

    def takes_shadow(self) -> bool:
        """Call it once for each reading. The real values have no noise, and settle as in eager."""
        frame: FrameType = sys._getframe()
        while frame.f_back and origin_of(frame.f_code.co_filename) == "torch":
            frame = frame.f_back
        line = frame.f_code, frame.f_lasti
        self.counts[line] += 1
        most = 2 * self.baseline.counts[line] + SPARE_READINGS if self.baseline else MOST_READINGS
        if self.counts[line] > MOST_ROUNDS * most:
            raise RuntimeError(f"a loop in {frame.f_code.co_name} does not end")
        return self.counts[line] <= most

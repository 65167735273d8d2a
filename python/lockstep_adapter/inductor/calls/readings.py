"""Ends a loop that waits for its values to settle, which a shadow's do late or never."""

from __future__ import annotations

import sys
from collections import Counter
from types import CodeType, FrameType

from .origins import origin_of

# A line may read the shadow twice as often as eager reads there, and so many times more.
SPARE_READINGS = 20
# It may then read the real values, up to this multiple.
MOST_ROUNDS = 10


class Readings:
    """Counts, for each line of the program, the values and shapes that it takes from tensors."""

    def __init__(self, in_eager: Readings | None) -> None:
        """Without `in_eager`, all are the real ones."""
        self.in_eager = in_eager
        self.counts: Counter[tuple[CodeType, int]] = Counter()

    def takes_shadow(self) -> bool:
        """Call it once for each reading. The real values have no noise, and settle as in eager."""
        frame: FrameType = sys._getframe()
        while frame.f_back and origin_of(frame.f_code.co_filename) == "torch":
            frame = frame.f_back
        line = frame.f_code, frame.f_lasti
        self.counts[line] += 1
        if self.in_eager is None:
            return False
        most = 2 * self.in_eager.counts[line] + SPARE_READINGS
        if self.counts[line] > MOST_ROUNDS * most:
            raise RuntimeError(f"a loop in {frame.f_code.co_name} does not end")
        return self.counts[line] <= most

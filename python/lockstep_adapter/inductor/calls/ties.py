"""Where a scatter by the indices of an unstable sort may write instead.

A noisy run tries one order, which reaches few of a thousand equal elements.
"""

from __future__ import annotations

from typing import NamedTuple

import torch

from .noise import equal


class Ties(NamedTuple):
    groups: torch.Tensor  # Equal elements of one line have the same number.
    axis: int

    @classmethod
    def among(cls, values: torch.Tensor, axis: int) -> Ties:
        ordered, places = values.sort(axis)
        begins = ~equal(ordered, ordered.roll(1, axis))
        begins.select(axis, 0).fill_(False)
        return cls(torch.empty_like(places).scatter_(axis, places, begins.cumsum(axis)), axis)

    def fit(self, result: torch.Tensor, axis: int) -> bool:
        return result.shape == self.groups.shape and (axis - self.axis) % result.dim() == 0

    def spread(self, result: torch.Tensor, reduction: str) -> torch.Tensor:
        """Each element becomes the largest, or the least, of its group."""
        extremes = result.scatter_reduce(
            self.axis, self.groups, result, reduction, include_self=False
        )
        return extremes.gather(self.axis, self.groups)

"""Where the gradient of an unstable sort may go instead.

A noisy run tries one order, which reaches few of a thousand equal elements.
"""

from __future__ import annotations

from typing import NamedTuple

import torch

from .noise import equal, finite


class Ties(NamedTuple):
    groups: torch.Tensor  # Equal elements of one line have the same number.
    is_odd: torch.Tensor  # True for every other element of a group.
    axis: int

    @classmethod
    def among(cls, values: torch.Tensor, axis: int) -> Ties:
        ordered, places = values.sort(axis)
        begins = ~equal(ordered, ordered.roll(1, axis))
        begins.select(axis, 0).fill_(False)
        ranks = places.argsort(axis)
        return cls(begins.cumsum(axis).gather(axis, ranks), ranks % 2 == 1, axis)

    def of_group(self, x: torch.Tensor, reduction: str) -> torch.Tensor:
        reduced = x.scatter_reduce(self.axis, self.groups, x, reduction, include_self=False)
        return reduced.gather(self.axis, self.groups)

    def moves(self, one: torch.Tensor, other: torch.Tensor) -> torch.Tensor:
        """For each element of a group, as much as the gradients of two orders differ anywhere in it.
        They add up to 0, so that what no order changes stays judged."""
        most = self.of_group(finite(one - other).abs(), "amax")
        most *= 4 * most > self.of_group(finite(one).abs(), "amax")
        signs = self.is_odd.to(one.dtype) * 2 - 1
        return most * (signs - self.of_group(signs, "mean"))

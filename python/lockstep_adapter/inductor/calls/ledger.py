"""What a shadowed run notes about its ops, beside their values."""

from __future__ import annotations

import weakref
from collections import Counter
from collections.abc import Collection
from typing import Any

import torch

from .readings import Readings
from .tensors import Storage, is_dense, tensors_in
from .wide import Noise, WideMemory


class Dependants:
    """The tensors that depend on some kind of op."""

    def __init__(self) -> None:
        self.storages: weakref.WeakSet[Storage] = weakref.WeakSet()
        self.everything = False  # Once it has reached Python, in a number.

    def __contains__(self, tensor: torch.Tensor) -> bool:
        return self.everything or tensor.untyped_storage() in self.storages

    def follow(
        self, begins: bool, operands: list[torch.Tensor], results: list[torch.Tensor], returned: Any
    ) -> None:
        if begins or any(x in self for x in operands):
            self.storages.update(x.untyped_storage() for x in results)
            self.everything |= isinstance(returned, (bool, int, float))


class Ledger(WideMemory):
    def __init__(
        self,
        baseline: Ledger | None = None,
        seed: int = 0,
        loudness: float = 0,
        unlucky: bool = False,
        instead: float | None = None,
        partly: bool = False,
        as_eager: bool = False,
        in_eager: Readings | None = None,
    ) -> None:
        """`instead` is NaN or an infinity, and stands wherever another formula or order could give
        it, or `partly` at half of those places."""
        super().__init__(Noise(seed) if baseline else None, loudness, unlucky, as_eager)
        self.instead, self.partly = instead, partly
        self.has_choices = False  # Whether any `instead` may find a place.
        # A run whose values stay near the baseline's takes its word for which steps are exact.
        self.finds_exact = baseline is None or as_eager
        # By op and by how many times it has run.
        self.exact: set[tuple[Any, int]] = baseline.exact if baseline and not as_eager else set()
        self.counts: Counter[Any] = Counter()
        self.coarse = False  # Whether anything was rounded to less than f32.
        self.steers = False  # Whether values reach Python or decide a shape.
        self.readings: Readings = Readings(baseline.readings.in_eager if baseline else in_eager)
        self.drawn = Dependants()  # Of random numbers.
        self.draws_by_layout = False  # Which element gets which draw depends on strides.
        self.either_zero = Dependants()  # Of an op that is free to give either of two zeros.

    def lose_track_of(self, tensors: list[torch.Tensor]) -> None:
        self.steers = True
        for dependants in (self.drawn, self.either_zero):
            dependants.everything |= any(x in dependants for x in tensors)

    def run_unseen(
        self, op: Any, args: Any, kwargs: Any, written: Collection[torch.Tensor] = ()
    ) -> Any:
        """A sparse or quantised tensor has no shadow, so its own values carry the noise."""
        operands = list(filter(is_dense, tensors_in((args, kwargs))))
        self.lose_track_of(operands)
        for x in operands:
            self.reveal(x)
        returned = op(*args, **kwargs)
        for x in filter(is_dense, written):
            self.shadows.pop(x.untyped_storage(), None)
        return returned

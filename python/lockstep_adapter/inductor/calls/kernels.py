"""Follows a user's Triton kernel, which reads and writes through pointers."""

from __future__ import annotations

from collections.abc import Callable

import torch

from .noise import equal
from .roundings import rounding_of
from .tensors import is_inexact, layout_of
from .wide import WideMemory, whole_of

LAUNCH = "triton_kernel_wrapper_mutation"


class Launch:
    """On copies of whole storages, since a kernel may read past a view."""

    def __init__(self, shadow: WideMemory, operands: list[torch.Tensor]) -> None:
        """Make it before the real launch has written to an operand."""
        self.shadow, self.operands = shadow, operands
        self.wholes = {x.untyped_storage(): whole_of(x, x.dtype.to_real()) for x in operands}
        self.before = {
            key: self.rounded(x).to(x.dtype, copy=True) for key, x in self.wholes.items()
        }

    def rounded(self, whole: torch.Tensor, values: torch.Tensor | None = None) -> torch.Tensor:
        """The compiler builds the kernel anew, and may tune it to add in another order."""
        values = self.shadow.wide(whole) if values is None else values
        if self.shadow.noise and is_inexact(whole):
            return self.shadow.shaken(values, 2 * rounding_of(whole.dtype))
        return values

    def follow(self, call: Callable[[dict[int, torch.Tensor]], object]) -> list[torch.Tensor]:
        """Returns the operands that it has written to."""
        after = {key: x.clone() for key, x in self.before.items()}
        copy_of = lambda x: x.new_empty(0).set_(
            after[x.untyped_storage()].untyped_storage(), *layout_of(x)
        )
        call({id(x): copy_of(x) for x in self.operands})
        written = set()
        for key, whole in self.wholes.items():
            if (changed := ~equal(after[key], self.before[key])).any():
                memory = self.shadow.writable(whole)
                values = self.rounded(whole, after[key].to(memory.dtype))
                memory.copy_(torch.where(changed, values, memory))
                written.add(key)
        return [x for x in self.operands if x.untyped_storage() in written]

"""What a call has left behind that its backward pass depends on."""

from __future__ import annotations

import weakref

import torch

from ..calls.call import Run
from ..calls.outcome import WRITTEN
from ..calls.tensors import Storage, same_bytes, words_of
from .held import Held

WORDS_AT_ONCE = 1 << 22


def checksum(storage: Storage) -> torch.Tensor:
    """It changes with the order of the words too, and with their highest bits."""
    total = torch.zeros((), dtype=torch.int64, device=storage.device)
    for words in words_of(storage).split(WORDS_AT_ONCE):
        odd = torch.arange(1, 2 * len(words) + 1, 2, device=words.device)
        total = total * 31 + (((wide := words.long()) ^ (wide >> 31)) * odd).sum()
    return total


class Waiting:
    def __init__(self, held: Held, run: Run) -> None:
        outcome = run.outcome
        self.held, self.tap, self.draws = held, run.tap, outcome.draws
        self.written = {key.path for key in outcome.results if key.role == WRITTEN}
        tensors = outcome.tensors().items()
        # The graph lets go of them before its gradients are judged.
        self.kept = [x.untyped_storage() for _, x in tensors if x.grad_fn]
        self.outputs = {
            key.path: (weakref.ref(x.untyped_storage()), checksum(x.untyped_storage()))
            for key, x in tensors
            if x.grad_fn or key.role != WRITTEN
        }

    def changed(self) -> list[str]:
        outputs = [
            path
            for path, (reference, before) in self.outputs.items()
            if (storage := reference()) is not None and checksum(storage) != before
        ]
        return outputs + [
            x.path
            for x in self.held.turn.call.snapshot.tensors.values()
            if x.path not in self.written and not same_bytes(x.original.untyped_storage(), x.memory)
        ]

    def saved_by_eager(self) -> set[str]:
        saved: list[torch.Tensor] = []

        def pack(x: torch.Tensor) -> torch.Tensor:
            saved.append(x.detach())
            return saved[-1]

        hooks = torch.autograd.graph.saved_tensors_hooks(pack, lambda x: x)
        with self.held.turn.call.running(mode=hooks) as run:
            tensors = run.inputs() | {key.path: x for key, x in run.outcome.tensors().items()}
        is_saved = lambda x: any(torch._C._is_alias_of(x, y) for y in saved)
        return {path for path, x in tensors.items() if is_saved(x)}

    def doubt(self) -> str:
        """The backward pass may read a tensor that was written to through `data` or NumPy."""
        saved = self.saved_by_eager() if (changed := self.changed()) else set()
        why = "was changed before the backward pass, unknown to autograd"
        return next((f"{path} {why}" for path in changed if path in saved), "")

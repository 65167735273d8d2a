"""A float64 copy of each piece of memory that is written, and seeded errors to give it."""

from __future__ import annotations

import functools
import math
import weakref

import torch

from .tensors import Storage
from .ties import Ties

NOISE_ELEMENTS = 1_000_003
LISTED = (torch.float32, torch.float64)


def wide_dtype(dtype: torch.dtype) -> torch.dtype:
    if dtype.is_complex:
        return torch.complex128
    return torch.float64 if dtype.is_floating_point else dtype


def whole_of(tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return tensor.new_empty(0, dtype=dtype).set_(tensor.untyped_storage())


@functools.lru_cache(maxsize=4)
def noise_from(seed: int) -> torch.Tensor:
    generator = torch.Generator().manual_seed(seed)
    numbers = torch.rand(NOISE_ELEMENTS, generator=generator, dtype=torch.float32, device="cpu")
    return numbers * 2 - 1


class Noise:
    """Numbers between -1 and 1 that are the same for the same seed."""

    def __init__(self, seed: int) -> None:
        self.pools = {torch.device("cpu"): noise_from(seed)}
        self.seed, self.offset = seed, 0

    def like(self, tensor: torch.Tensor) -> torch.Tensor:
        self.offset = (self.offset * 48271 + 12345) % NOISE_ELEMENTS
        pool, end = self.pools.get(tensor.device), self.offset + tensor.numel()
        if pool is None or len(pool) < end:
            first = self.pools[torch.device("cpu")][:NOISE_ELEMENTS].to(tensor.device)
            pool = self.pools[tensor.device] = first.repeat(end // NOISE_ELEMENTS + 1)
        return pool[self.offset : end].view(tensor.shape)


class WideMemory:
    def __init__(self, noise: Noise | None, loudness: float, unlucky: bool, as_eager: bool) -> None:
        """An `unlucky` run takes the terms of each sum to be alike. A run `as_eager` rounds each
        result to its dtype, and so makes the same ties."""
        self.noise, self.loudness, self.unlucky = noise, loudness, unlucky
        self.as_eager = as_eager
        self.may_be_list: torch.Tensor | None = None
        self.shadows: weakref.WeakKeyDictionary[Storage, tuple[torch.dtype, torch.Tensor]]
        self.shadows = weakref.WeakKeyDictionary()
        self.read: weakref.WeakSet[Storage] = weakref.WeakSet()
        # By the memory of the indices that a sort has given.
        self.ties: weakref.WeakKeyDictionary[Storage, Ties] = weakref.WeakKeyDictionary()

    def memory_of(self, tensor: torch.Tensor) -> torch.Tensor | None:
        """It holds real numbers, since `view_as_real` and its kin keep the storage."""
        storage = tensor.untyped_storage()
        if storage not in self.shadows:
            return None
        dtype, memory = self.shadows[storage]
        fits = dtype == tensor.dtype.to_real() and len(memory) * dtype.itemsize >= storage.nbytes()
        if not fits:
            self.reveal(tensor)
        return memory if fits else None

    def reveal(self, tensor: torch.Tensor) -> None:
        """Rounds the shadow into the tensor's own memory, for a reader that sees only that."""
        if shadow := self.shadows.get(tensor.untyped_storage()):
            whole, memory = whole_of(tensor, shadow[0]), shadow[1]
            whole[: len(memory)].copy_(memory[: len(whole)])

    def view(self, memory: torch.Tensor, tensor: torch.Tensor) -> torch.Tensor:
        if tensor.is_complex():
            memory = torch.view_as_complex(memory[: len(memory) // 2 * 2].view(len(memory) // 2, 2))
        view = memory.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
        view = view.conj() if tensor.is_conj() else view
        return view._neg_view() if tensor.is_neg() else view

    def wide(self, tensor: torch.Tensor) -> torch.Tensor:
        memory = self.memory_of(tensor)
        if memory is None:
            return tensor.detach().to(wide_dtype(tensor.dtype))
        return self.view(memory, tensor)

    def writable(self, tensor: torch.Tensor, keep: bool = True) -> torch.Tensor:
        if (memory := self.memory_of(tensor)) is None:
            storage, dtype = tensor.untyped_storage(), wide_dtype(tensor.dtype.to_real())
            whole = whole_of(tensor, tensor.dtype.to_real())
            memory = whole.to(dtype, copy=True) if keep else torch.zeros_like(whole, dtype=dtype)
            self.shadows[storage] = whole.dtype, memory
        return self.view(memory, tensor)

    def put(self, tensor: torch.Tensor, value: torch.Tensor) -> None:
        if tensor.shape == value.shape and torch._debug_has_internal_overlap(tensor) != 1:
            self.writable(tensor, keep=False).copy_(value)

    def leave_unwritten(self, tensor: torch.Tensor) -> None:
        filling = math.nan
        # Or a NaN, and what a comparison makes of one, would seem certain.
        if self.noise and abs(self.loudness) > 1:
            filling = self.loudness * math.inf if self.noise.seed % 2 else 0
        self.writable(tensor, keep=False).fill_(filling)
        if tensor.is_cpu and tensor.dim() == 1 and tensor.dtype in LISTED:
            self.may_be_list = tensor.detach().fill_(math.nan)

    def take_listed_sizes(self) -> None:
        """ATen makes a tensor of a list, such as a loss's lengths, with no op that writes it."""
        listed, self.may_be_list = self.may_be_list, None
        if listed is not None and torch.equal(listed.round(), listed):
            self.put(listed, listed)

    def errors(self, like: torch.Tensor, size: float) -> torch.Tensor:
        assert self.noise
        return self.noise.like(like).double().mul_(size * self.loudness)

    def shaken(self, tensor: torch.Tensor, size: float) -> torch.Tensor:
        return tensor * self.errors(tensor, size).add_(1)

"""A tensor as it was, from which any number of stand-ins can be made."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import UntypedStorage as Storage
from torch.utils._pytree import tree_leaves

from .origins import Hazard


def name_of(op: Any) -> str:
    """Rules go by it. A custom op has none, since it may do anything under any name."""
    return str(op._opname) if op.namespace in ("aten", "prims") else ""


def named_arguments(op: Any, args: Any, kwargs: Any) -> dict[str, Any]:
    return dict(zip((x.name for x in op._schema.arguments), args), **kwargs)


def tensors_in(thing: Any) -> list[torch.Tensor]:
    return [x for x in tree_leaves(thing) if isinstance(x, torch.Tensor)]


def is_inexact(thing: Any) -> bool:
    return isinstance(thing, torch.Tensor) and (thing.is_floating_point() or thing.is_complex())


def is_plain(tensor: torch.Tensor) -> bool:
    return type(tensor) in (torch.Tensor, torch.nn.Parameter) and is_dense(tensor)


def is_dense(tensor: torch.Tensor) -> bool:
    """Whether its elements are in its storage, whatever its class."""
    return (
        type(tensor).__torch_dispatch__ is torch.Tensor.__torch_dispatch__
        and tensor.layout == torch.strided
        and not (tensor.is_nested or tensor.is_quantized or tensor.is_meta)
        and not torch._C._functorch.is_functorch_wrapped_tensor(tensor)
    )


@contextmanager
def heeding_lazy_signs() -> Iterator[None]:
    """Within a dispatch mode, most ops ignore that an operand is lazily conjugated or negated."""
    keys, exclude = torch._C.DispatchKey, torch._C._SetExcludeDispatchKeyGuard
    with exclude(keys.Conjugate, False), exclude(keys.Negative, False):
        yield


def words_of(storage: Storage) -> torch.Tensor:
    dtype = torch.uint8 if storage.nbytes() % 8 else torch.int64
    return torch.empty(0, dtype=dtype, device=storage.device).set_(storage)


def same_bytes(a: Storage, b: Storage) -> bool:
    return a.nbytes() == b.nbytes() and torch.equal(words_of(a), words_of(b))


def layout_of(tensor: torch.Tensor) -> tuple[Any, ...]:
    return tensor.storage_offset(), tuple(tensor.shape), tensor.stride()


def copy_of(tensor: torch.Tensor) -> torch.Tensor:
    """A leaf with the same layout."""
    with torch.inference_mode(False):
        copy = Saved(tensor, "a value", memory := tensor.untyped_storage().clone()).upon(memory)
        return copy.requires_grad_(tensor.requires_grad)


class Copies:
    """Copies of memory. Calls between which a weight has not changed share one."""

    def __init__(self) -> None:
        self.last: weakref.WeakKeyDictionary[Storage, weakref.ref[Storage]]
        self.last = weakref.WeakKeyDictionary()

    def of(self, storage: Storage) -> Storage:
        known = self.last[storage]() if storage in self.last else None
        if known is None or not same_bytes(known, storage):
            known = storage.clone()
            self.last[storage] = weakref.ref(known)
        return known


class Computed(torch.autograd.Function):
    """Makes a tensor that is no leaf, so that it may be written to."""

    @staticmethod
    def forward(ctx: Any, anchor: torch.Tensor, make: Any, reached: list[bool]) -> Any:
        ctx.reached = reached
        return make()

    @staticmethod
    def backward(ctx: Any, gradient: Any) -> Any:
        ctx.reached.append(True)
        return None, None, None


class Saved:
    def __init__(self, tensor: torch.Tensor, path: str, memory: Storage) -> None:
        if not is_plain(tensor):
            raise Hazard(f"{path} is a {type(tensor).__name__} that cannot be copied")
        self.original, self.path, self.memory = tensor, path, memory
        self.dtype, self.layout = tensor.dtype, layout_of(tensor)
        self.requires_grad, self.is_leaf = tensor.requires_grad, tensor.is_leaf
        self.conj, self.neg = tensor.is_conj(), tensor.is_neg()
        self.notes = dict(vars(tensor))  # Dynamo's marks of dynamic sizes, and the user's own.
        self.has_hooks = bool(tensor._backward_hooks or tensor._post_accumulate_grad_hooks)
        self.base: Saved | None = None
        self.grad: Saved | None = None

    def upon(self, memory: Storage) -> torch.Tensor:
        tensor = torch.empty(0, dtype=self.dtype, device=memory.device).set_(memory, *self.layout)
        torch._C._set_conj(tensor, self.conj)
        torch._C._set_neg(tensor, self.neg)
        return tensor


class StandIns:
    """Copies that share memory, and are views of each other, as their originals did."""

    def __init__(self) -> None:
        self.made: dict[int, torch.Tensor] = {}
        self.memories: dict[int, Storage] = {}
        self.anchor = torch.zeros((), device="cpu", requires_grad=True)
        self.reached: list[bool] = []  # Whether a gradient has tried to leave through one.

    def of(self, saved: Saved) -> torch.Tensor:
        if id(saved) not in self.made:
            with torch.inference_mode(False), torch.enable_grad():
                self.made[id(saved)] = tensor = self.make(saved)
                if saved.grad:
                    tensor.grad = self.of(saved.grad)
        return self.made[id(saved)]

    def make(self, saved: Saved) -> torch.Tensor:
        if saved.base:
            offset, shape, strides = saved.layout
            return self.of(saved.base).as_strided(shape, strides, offset)
        if id(saved.memory) not in self.memories:
            self.memories[id(saved.memory)] = saved.memory.clone()
        memory = self.memories[id(saved.memory)]
        if not saved.is_leaf:
            return Computed.apply(self.anchor, lambda: saved.upon(memory), self.reached)
        if isinstance(saved.original, torch.nn.Parameter):
            return torch.nn.Parameter(saved.upon(memory), saved.requires_grad)
        return saved.upon(memory).requires_grad_(saved.requires_grad)

"""Runs each op a second time in float64, beside an eager run that it leaves as it is.

The eager run decides dtypes, layouts and draws, so code that looks at a dtype behaves as usual. Each
piece of memory that an op writes gets a shadow. With no noise the shadows are the baseline. With
noise, each op that rounds gets errors of the size that rounding could give it.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

import torch
from torch.utils._python_dispatch import (
    TorchDispatchMode,
    _disable_current_modes,
    _get_current_dispatch_mode_stack,
    is_traceable_wrapper_subclass,
)

from .control_flow import is_tracing, plain_form
from .kernels import LAUNCH
from .ledger import Ledger
from .step import Step
from .tensors import heeding_lazy_signs, is_dense, name_of, named_arguments, tensors_in

# Batch normalisation writes these without saying so.
UNDECLARED = ("running_mean", "running_var")
# They give Python a tensor's values with no op, as when `torch.tensor` makes one of several.
READERS = ("tolist", "__float__", "__complex__", "__index__", "__bool__")
# Not a distance, whose gradient jumps where two points part.
CANCELS_SMOOTHLY = re.compile("loss(_backward)?$|lerp|cross$")


@functools.cache
def written_arguments(op: Any) -> list[tuple[int, str]]:
    return [
        (place, argument.name)
        for place, argument in enumerate(op._schema.arguments)
        if (argument.alias_info and argument.alias_info.is_write) or argument.name in UNDECLARED
    ]


def only_reads_statistics(op: Any, args: Any, kwargs: Any) -> bool:
    given = named_arguments(op, args, kwargs)
    return given.get("training") is False or bool(re.search("backward|_no_", name_of(op)))


class Shadow(TorchDispatchMode, Ledger):
    supports_higher_order_operators = True

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        TorchDispatchMode.__init__(self)
        Ledger.__init__(self, *args, **kwargs)

    @contextmanager
    def following(self) -> Iterator[None]:
        with ExitStack() as stack:
            for name in READERS:
                reader = self.reader(getattr(torch.Tensor, name))
                stack.enter_context(mock.patch.object(torch.Tensor, name, reader))
            kind = torch._ops.HigherOrderOperator
            stack.enter_context(mock.patch.object(kind, "__call__", self.inliner(kind.__call__)))
            with self:
                yield

    def is_on(self) -> bool:
        return self in _get_current_dispatch_mode_stack() and not is_tracing()

    def inliner(self, usual: Callable[..., Any]) -> Callable[..., Any]:
        def call(op: Any, /, *args: Any, **kwargs: Any) -> Any:
            plain = plain_form(op) if self.is_on() else None
            if plain and all(map(is_dense, tensors_in(args))):
                return plain(*args, **kwargs)
            return usual(op, *args, **kwargs)

        return call

    def reader(self, plain: Callable[[torch.Tensor], Any]) -> Callable[[torch.Tensor], Any]:
        def read(tensor: torch.Tensor) -> Any:
            if not self.is_on() or not is_dense(tensor):
                return plain(tensor)
            with _disable_current_modes(), torch._C.DisableTorchFunctionSubclass():
                self.lose_track_of([tensor])
                return plain(self.wide(tensor) if self.readings.takes_shadow() else tensor)

        return read

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if is_tracing():
            return op(*args, **kwargs or {})
        with torch._C.DisableTorchFunctionSubclass(), heeding_lazy_signs():
            return self.dispatch(op, args, kwargs or {})

    def each_use_apart(self, args: Any) -> Any:
        """With errors of its own, in every other round: fused, `x - x` may meet `x` before it is
        rounded."""
        if not (self.noise and self.noise.seed % 2):
            return args
        is_computed = lambda x: is_dense(x) and x.untyped_storage() in self.shadows
        is_repeat = lambda i, x: any(x is y for y in tensors_in(args[:i])) and is_computed(x)
        return tuple(x.detach() if is_repeat(i, x) else x for i, x in enumerate(args))

    def dispatch(self, op: Any, args: Any, kwargs: Any) -> Any:
        self.take_listed_sizes()
        is_op = isinstance(op, torch._ops.OpOverload)
        name = name_of(op) if is_op else op.__name__
        if is_op and CANCELS_SMOOTHLY.search(name) and not op._schema.is_mutable:
            args = self.each_use_apart(args)
        operands = tensors_in((args, kwargs))
        # Such a subclass makes ops on plain tensors of it, which come back here.
        if is_op and any(map(is_traceable_wrapper_subclass, operands)):
            return NotImplemented
        if is_op and (op.is_view or name == "_unsafe_view" or torch.Tag.inplace_view in op.tags):
            return op(*args, **kwargs)
        places = written_arguments(op) if is_op else []
        if places and only_reads_statistics(op, args, kwargs):
            places = [(i, key) for i, key in places if key not in UNDECLARED]
        written = tensors_in([args[i] if i < len(args) else kwargs.get(key) for i, key in places])
        if not all(map(is_dense, operands)):
            return self.run_unseen(op, args, kwargs, written)
        step = Step(self, op, name, args, kwargs, operands, written)
        return step.launch() if name == LAUNCH else step.run(is_op)

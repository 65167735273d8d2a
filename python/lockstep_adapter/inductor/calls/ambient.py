"""The state of torch and of the generators that a call is made in."""

from __future__ import annotations

import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch

from .unwinding import DEVICES, unwinding


def generators() -> list[torch.Generator]:
    return [torch.default_generator, *torch.cuda.default_generators]


def generator_states() -> list[torch.Tensor]:
    return [generator.get_state() for generator in generators()]


def is_gpu_spoilt() -> bool:
    """After a kernel's assertion no op runs there again, and after a failed capture none draws."""
    if not torch.cuda.is_initialized():
        return False
    try:
        with torch.random.fork_rng([torch.cuda.current_device()]):
            torch.rand(1, device="cuda").item()
    except RuntimeError:
        return True
    return False


class ReferenceFault(RuntimeError):
    """A kernel of the uncompiled side has left the GPU unusable."""


@contextmanager
def owning_faults() -> Iterator[None]:
    """For an uncompiled run. A GPU reports a fault at some later op, so it is waited for twice."""
    if not torch.cuda.is_initialized() or torch.cuda.is_current_stream_capturing():
        yield
        return
    torch.cuda.synchronize()
    try:
        yield
        torch.cuda.synchronize()
    except RuntimeError as error:
        if is_gpu_spoilt():
            raise ReferenceFault(error) from error
        raise


def same_states(a: list[torch.Tensor], b: list[torch.Tensor]) -> bool:
    return all(map(torch.equal, a, b))


def set_generator_states(states: list[torch.Tensor]) -> None:
    for generator, state in zip(generators(), states):
        generator.set_state(state)
    # A GPU that was not yet in use had drawn nothing.
    for generator in generators()[len(states) :]:
        generator.manual_seed(generator.initial_seed())


@dataclass
class Draws:
    of_torch: list[torch.Tensor] = field(default_factory=generator_states)
    of_python: Any = field(default_factory=random.getstate)
    of_numpy: Any = field(
        default_factory=lambda: (module := sys.modules.get("numpy.random")) and module.get_state()
    )

    def put_back(self) -> None:
        set_generator_states(self.of_torch)
        random.setstate(self.of_python)
        if self.of_numpy:
            sys.modules["numpy.random"].set_state(self.of_numpy)


def autocasts() -> dict[str, torch.dtype]:
    return {x: torch.get_autocast_dtype(x) for x in DEVICES if torch.is_autocast_enabled(x)}


@contextmanager
def under_autocast(dtypes: dict[str, torch.dtype]) -> Iterator[None]:
    # The cache of casts would keep the stand-ins for as long as the program's own block lasts.
    with ExitStack() as stack:
        for device in {*dtypes, *autocasts()}:
            stack.enter_context(torch.autocast(device, dtypes.get(device), device in dtypes, False))
        yield


@dataclass
class Ambient:
    grad: bool = field(default_factory=torch.is_grad_enabled)
    inference: bool = field(default_factory=torch.is_inference_mode_enabled)
    autocast: dict[str, torch.dtype] = field(default_factory=autocasts)
    default_dtype: torch.dtype = field(default_factory=torch.get_default_dtype)
    draws: Draws = field(default_factory=Draws)

    @contextmanager
    def in_place(self, inference: bool = True) -> Iterator[None]:
        """Without `inference`, that mode becomes no_grad, in which ops come apart as usual."""
        with ExitStack() as stack:
            stack.callback(Draws().put_back)
            stack.callback(torch.set_default_dtype, torch.get_default_dtype())
            stack.enter_context(unwinding())
            self.draws.put_back()
            torch.set_default_dtype(self.default_dtype)
            stack.enter_context(torch.inference_mode(self.inference and inference))
            stack.enter_context(torch.set_grad_enabled(self.grad))
            stack.enter_context(under_autocast(self.autocast))
            # A checkpoint around the call would count what this run saves.
            if torch._C._autograd._top_saved_tensors_default_hooks(True):
                hooks = torch.autograd.graph.saved_tensors_hooks(torch.Tensor.detach, lambda x: x)
                stack.enter_context(hooks)
            yield

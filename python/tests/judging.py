"""The judge of PyTorch's ops, with a stand-in for the compiled side."""

from collections.abc import Callable
from typing import Any

import torch

from lockstep_adapter.inductor.calls.call import Call
from lockstep_adapter.inductor.calls.judge import Reference, Verdict
from lockstep_adapter.inductor.calls.tensors import Copies


def verdict_on(
    function: Callable[..., Any], instead: Callable[..., Any], *operands: Any
) -> Verdict:
    call = Call(function, operands, {}, Copies(), [f"x{i}" for i in range(len(operands))])
    with call.running(instead) as run:
        outcome = run.outcome
    return Reference(call).judge(outcome)


def verdict_on_gradients(
    function: Callable[..., Any], instead: Callable[..., Any], *operands: Any
) -> Verdict:
    call = Call(function, operands, {}, Copies(), [f"x{i}" for i in range(len(operands))])
    with call.running() as run:
        tangents = run.made_up_tangents()
    with call.running(instead) as run:
        outcome = run.backward(tangents)
    return Reference(call, tangents).judge(outcome)


def share_of(verdict: Verdict) -> float:
    shares = verdict.shares.values()
    return sum(x.judged for x in shares) / sum(x.elements for x in shares)


def accepts(function: Callable[..., Any], instead: Callable[..., Any], *operands: Any) -> bool:
    return verdict_on(function, instead, *operands).mismatch is None


def gradient_of(function: Any) -> Any:
    def gradient(x: torch.Tensor) -> torch.Tensor:
        with torch.enable_grad():
            x = x.detach().requires_grad_()
            return torch.autograd.grad(function(x), x)[0]

    return gradient

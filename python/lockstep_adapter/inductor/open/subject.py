"""What the examiner compiles and calls: an open graph, or some calls that a program has made."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch

from lockstep_adapter import Invalid, Json, Settings

from ..calls.ambient import Ambient, Draws
from ..calls.call import Call, Function
from ..calls.gradients import Gradients
from ..calls.judge import Reference
from ..calls.tensors import Copies
from ..settings import device_of
from .arguments import TORCH_DTYPES, Arguments, Store
from .source import Source


@dataclass
class Turn:
    """One call."""

    call: Call
    compiled: Function | None = None  # The program's own. An open graph is compiled for each run.
    judged: bool = True  # Otherwise it only comes before those that are.
    backward: bool = True
    tangents: Gradients | None = None  # Made up if the program has given none.
    references: dict[bool, Reference] = field(default_factory=dict)  # For gradients or not.

    def reference(self, of_gradients: bool = False) -> Reference:
        if of_gradients not in self.references:
            self.references[of_gradients] = Reference(
                self.call, self.tangents if of_gradients else None
            )
        return self.references[of_gradients]


@dataclass
class Subject:
    turns: list[Turn]
    entries: Json  # Of the configs, as they are before any setting.
    compile: Callable[[Settings], Function] | None = None
    partition_ops: list[str] = field(default_factory=list)  # Where to cut, unless a setting says.
    device: str = "cpu"
    has_ops: bool = True
    is_training: bool = False


@contextmanager
def surroundings(settings: Settings) -> Iterator[None]:
    with ExitStack() as stack:
        if (
            not (threads := settings.get("threads", "1")).isdecimal()
            or not 0 < int(threads) <= 1024
        ):
            raise Invalid(f"in inductor, threads is a number from 1 to 1024, not {threads!a}")
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(int(threads))
        if (precision := settings.get("matmul_precision", "highest")) != matmul_precision():
            stack.callback(torch.set_float32_matmul_precision, matmul_precision())
            torch.set_float32_matmul_precision(precision)
        yield


def matmul_precision() -> str:
    try:
        return torch.get_float32_matmul_precision()
    except RuntimeError:
        # The program has used the newer switches, which that function does not read.
        return "high" if torch.backends.cuda.matmul.fp32_precision == "tf32" else "highest"


def ambient_of(settings: Settings) -> Ambient:
    mode, dtype = settings.get("grad_mode", "grad"), settings.get("autocast", "none")
    autocast = {} if dtype == "none" else {device_of(settings): getattr(torch, dtype)}
    if device_of(settings) == "cuda":
        torch.cuda.init()
    usual = Draws()
    torch.manual_seed(0)
    ambient = Ambient(mode == "grad", mode == "inference_mode", autocast, torch.float32)
    usual.put_back()
    return ambient


def turns_of(
    graph: Json, function: Function, source: Source, settings: Settings, store: Store
) -> list[Turn]:
    turns, copies = [], Copies()
    for given in graph["calls"]:
        try:
            made = Arguments(given, source.names, source.device).make(store)
        except (RuntimeError, IndexError, TypeError) as error:
            raise ValueError(f"its inputs cannot be made: {error}") from None
        call = Call(
            function, tuple(made[name] for name in source.inputs), {}, copies, source.inputs
        )
        call.ambient = ambient_of(settings)
        turns.append(Turn(call))
    return turns


def check_declared(graph: Json, values: dict[str, Any]) -> None:
    for step in graph["steps"]:
        for name, declared in step.get("declared", {}).items():
            wanted = TORCH_DTYPES[declared["dtype"]], declared["shape"]
            value = values[name]
            if (
                got := (value.dtype, list(value.shape)) if torch.is_tensor(value) else value
            ) != wanted:
                raise Invalid(f"{name!a} is declared as {wanted}, but {step['op']} gives {got}")

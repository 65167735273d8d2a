"""Runs programs, eagerly or compiled, several in one call of torch.compile."""

from __future__ import annotations

import ctypes
import math
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch._inductor import config
from torch._inductor.async_compile import AsyncCompile, CompiledTritonKernels
from torch._inductor.codecache import PyCodeCache
from torch.fx.experimental import _config as shapes_config

from lockstep_adapter import Json, NoEffect, Settings, Tensor
from lockstep_adapter.messages import refusal
from lockstep_adapter.space import raise_if_about_space

from .bisector import Bisector
from .cache import Cache
from .effects import FILE_NAME, Effects, needs_own_compile
from .joint_build import joint_builds
from .linear_indices import linear_indices_kept
from .settings import Options, device_of, plain_entries
from .source import CUSTOM_OP, Argument, Program
from .values import DTYPES

Result = list[Tensor] | Exception
TORCH_DTYPES = {ours: getattr(torch, name) for ours, (name, _) in DTYPES.items()}
OUR_DTYPES = {theirs: ours for ours, theirs in TORCH_DTYPES.items()}
# A warm-up, a recording and a replay.
CALLS_WITH_CAPTURE = 3


class SettingsChanged(Exception):
    pass


def to_torch(argument: Argument, device: str) -> torch.Tensor:
    data, dtype = argument.data, TORCH_DTYPES[argument.data.dtype]
    tensor = torch.empty(data.shape, dtype=dtype)
    ctypes.memmove(tensor.data_ptr(), data.data, len(data.data))
    if argument.strides:
        return torch.empty_strided(data.shape, argument.strides, dtype=dtype, device=device).copy_(
            tensor
        )
    return tensor.to(device)


def from_torch(tensor: torch.Tensor) -> Tensor:
    if tensor.dtype not in OUR_DTYPES:
        raise TypeError(f"a result has the dtype {tensor.dtype}")
    dense = torch.empty(tensor.shape, dtype=tensor.dtype).copy_(tensor.detach())
    data = ctypes.string_at(dense.data_ptr(), dense.nbytes) if dense.nbytes else b""
    return Tensor(OUR_DTYPES[tensor.dtype], list(tensor.shape), data)


def define(programs: list[Program]) -> Any:
    """One function over the arguments of all, which returns a list for each."""
    namespace = {"torch": torch, "F": torch.nn.functional, "inf": math.inf, "nan": math.nan}
    calls = ", ".join(f"f{i}(*arguments[{i}])" for i in range(len(programs)))
    functions = [program.function(f"f{i}") for i, program in enumerate(programs)]
    text = "\n".join([*functions, f"def batch(arguments): return [{calls}]"])
    exec(compile(text, FILE_NAME, "exec"), namespace)
    return namespace["batch" if len(programs) > 1 else "f0"]


@contextmanager
def without_tf32() -> Iterator[None]:
    """cuDNN may use it on one side only, and an op of Lockstep's has the precision of its dtype."""
    cudnn: Any = torch.backends.cudnn
    with ExitStack() as stack:
        if cudnn.conv.fp32_precision == "tf32":
            stack.callback(setattr, cudnn, "allow_tf32", True)
            cudnn.allow_tf32 = False
        yield


@without_tf32()
def call(function: Any, programs: list[Program], device: str, patch: Json) -> list[list[Tensor]]:
    leaves = [
        [to_torch(a, device).requires_grad_(a.wants_gradient) for a in p.arguments]
        for p in programs
    ]
    # Autograd allows no write to a leaf.
    given = [
        [x.clone() if a.written and a.wants_gradient else x for a, x in zip(p.arguments, own)]
        for p, own in zip(programs, leaves)
    ]
    if any(program.is_random for program in programs):
        torch.manual_seed(0)
    returned = function(given) if len(programs) > 1 else [function(*given[0])]
    results, seeded = [], []
    for program, own, values in zip(programs, given, returned):
        written = [x for a, x in zip(program.arguments, own) if a.written]
        results.append([from_torch(x) for x in values[: program.outputs] + written])
        rest = values[program.outputs :]
        seeded += [
            (loss, torch.ones_like(loss) if seed is None else seed)
            for loss, seed in zip(rest[::2], rest[1::2])
            if loss.requires_grad
        ]
    if seeded:
        # The backward graph is compiled only now, and Dynamo has reset `deterministic` meanwhile.
        with config.patch(patch):
            torch.autograd.backward(*zip(*seeded))
    for program, own, result in zip(programs, leaves, results):
        wanted = [x for a, x in zip(program.arguments, own) if a.wants_gradient]
        result += [from_torch(torch.zeros_like(x) if x.grad is None else x.grad) for x in wanted]
    return results


def go_together(a: Program, b: Program) -> bool:
    # Training changes how a whole graph is compiled, and two programs cannot share a generator.
    if a.is_training != b.is_training or (a.is_random and b.is_random):
        return False
    # The backward pass often refuses a written input, which would spoil the batch.
    return not (a.is_training and any(x.written for x in a.arguments + b.arguments))


class Runner:
    def __init__(self, options: Options, bisector: Bisector, cache: Cache) -> None:
        self.options, self.bisector, self.cache = options, bisector, cache
        self.compiled = 0
        self.draft = False
        exec(CUSTOM_OP, {"torch": torch, "__name__": __name__})

    def run_all(self, programs: list[Program], settings: Settings) -> list[Result]:
        self.bisector.begin(settings)
        if self.options.backend(settings) is None:
            return [self.run_eagerly(program, settings) for program in programs]
        alone = needs_own_compile(settings, self.options.patch(settings))
        groups: list[list[int]] = []
        for i, program in enumerate(programs):
            fitting = (g for g in groups if all(go_together(programs[k], program) for k in g))
            if not alone and (group := next(fitting, None)):
                group.append(i)
            else:
                groups.append([i])
        results: dict[int, Result] = {}
        for group in groups:
            results |= zip(group, self.run_group([programs[i] for i in group], settings))
        return [results[i] for i in range(len(programs))]

    def run_eagerly(self, program: Program, settings: Settings) -> Result:
        function = define([program])
        try:
            return call(function, [program], device_of(settings), {})[0]
        except Exception as error:
            raise_if_about_space(error)
            return refusal("eager", str(error) or repr(error))

    def run_group(self, programs: list[Program], settings: Settings) -> list[Result]:
        try:
            return self.compile_and_call(programs, settings)
        except Exception as error:
            raise_if_about_space(error)
            traceback.clear_frames(error.__traceback__)
            failure = error
        if len(programs) > 1:
            half = len(programs) // 2
            results = self.run_group(programs[:half], settings)
            results += self.run_group(programs[half:], settings)
            explained = any(isinstance(result, Exception) for result in results)
            # What fails only as a whole is a failure too. Lockstep keeps it with its batch.
            if not explained and not isinstance(failure, torch._dynamo.exc.Unsupported):
                results[0] = failure
            return results
        if isinstance(eager := self.run_eagerly(programs[0], settings), Exception):
            return [eager]
        if isinstance(failure, torch._dynamo.exc.Unsupported):
            return [refusal("dynamo", str(failure))]
        return [failure]

    def compile_and_call(self, programs: list[Program], settings: Settings) -> list[Result]:
        self.compiled += len(programs)
        patch, device = self.options.patch(settings), device_of(settings)
        pooled = patch.get("compile_threads", 1) > 1
        self.cache.use_for_kernels(pooled)
        torch._dynamo.reset()
        effects = Effects(programs, settings, patch)
        with ExitStack() as stack:
            stack.enter_context(config.patch(patch))
            stack.enter_context(torch._functorch.config.patch(enable_autograd_cache=False))
            effects.watch(stack)
            if device == "cuda":
                CompiledTritonKernels.cache_clear()
            if pooled and device == "cuda":
                PyCodeCache.cache_clear()
                AsyncCompile.wait_pool_ready()
            if len(programs) > 1 or self.draft:
                stack.enter_context(joint_builds())
            if len(programs) > 1:
                stack.enter_context(linear_indices_kept())
                # Equal sizes would share a symbol, and one program would specialise it for all.
                stack.enter_context(shapes_config.patch(use_duck_shape=False))
            before = plain_entries() if settings.get("check_settings") == "true" else {}
            function = torch.compile(
                define(programs),
                backend=self.options.backend(settings),
                dynamic=settings.get("dynamic") == "true",
                fullgraph=True,
            )
            for _ in range(CALLS_WITH_CAPTURE if patch.get("triton.cudagraphs") else 1):
                torch.compiler.cudagraph_mark_step_begin()
                try:
                    results = call(function, programs, device, patch)
                finally:
                    self.bisector.board.check_margins()
            after = plain_entries() if before else {}
        if changed := [name for name, value in before.items() if after.get(name) != value]:
            lines = [f"{name} was {before[name]!r} and is {after.get(name)!r}" for name in changed]
            raise SettingsChanged("\n".join([f"a compile changed {', '.join(changed)}", *lines]))
        reasons = map(effects.lacking, range(len(programs)))
        return [NoEffect(why) if why else result for why, result in zip(reasons, results)]

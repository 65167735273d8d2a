"""Builds what one of Inductor's own rewrite patterns looks for. Later edits make it a near miss."""

from __future__ import annotations

import functools
import json
import math
import operator
from typing import Any

import torch
from torch._inductor import pattern_matcher as matcher
from torch._inductor.fx_passes import joint_graph, post_grad, pre_grad, split_cat

from lockstep_adapter import Settings

from ..open.ops import name_of
from .draft import Draft, Name, Unsound
from .inputs import Profile, add_tensor, converted, resampled, varied
from .literals import NUMBERS, drawn_for

TRIES = 12
Pattern = tuple[Any, Settings]  # With the settings that turn it on.


def calls_in(pattern: Any) -> list[Any]:
    if isinstance(pattern, (list, tuple)):
        return [call for part in pattern for call in calls_in(part)]
    if isinstance(pattern, matcher.MultiOutputPattern):
        return calls_in(pattern.outputs)
    if isinstance(pattern, matcher._TargetExpr):
        parts = [*getattr(pattern, "args", ()), *getattr(pattern, "kwargs", {}).values()]
        return [pattern, *calls_in(parts)]
    return []


def ops_of(call: Any) -> list[Any]:
    is_aten = lambda x: isinstance(x, torch._ops.OpOverload) and x.namespace in ("aten", "prims")
    return [x for x in call.fns if x is operator.getitem or (is_aten(x) and name_of(x))]


@functools.cache
def families() -> list[list[Pattern]]:
    """By the ops in them, since some are registered in hundreds of forms."""
    with torch._subclasses.FakeTensorMode(), torch.no_grad():
        for module in (pre_grad, joint_graph, post_grad):
            module.lazy_init()
    passes: list[tuple[Any, Settings]] = []
    for module in (joint_graph, post_grad):
        for _, thing in sorted(vars(module).items()):
            listed = thing if isinstance(thing, list) else [thing]
            passes += [(x, {}) for x in listed if isinstance(x, matcher.PatternMatcherPass)]
    for name, one in sorted(split_cat.POST_GRAD_PATTERNS.items()):
        passes.append((one, {"post_grad_fusion_options": json.dumps({name: {}})}))
    found: dict[str, list[Pattern]] = {}
    for one, settings in passes:
        for entry in (x for listed in one.patterns.values() for x in listed):
            calls = calls_in(entry.pattern)
            if calls and all(map(ops_of, calls)):
                # Attention's many long ones count as a few.
                ops = sorted({str(ops_of(call)[0]) for call in calls})
                key = f"{settings} {ops if len(calls) < 8 else len(ops)}"
                found.setdefault(key, []).append((entry.pattern, settings))
    return [found[key] for key in sorted(found)]


class Builder:
    def __init__(self, draft: Draft, profile: Profile) -> None:
        self.draft, self.rng, self.profile = draft, draft.rng, profile
        self.size = self.rng.choice([2, 4, 6, 8, 17])
        self.bound: dict[Any, Any] = {}  # By keyword, or by the id of a call.

    def tensor(self) -> Name:
        rng = self.rng
        shape = tuple(rng.choices([self.size, 1], [5, 1], k=rng.choice([1, 2, 2, 2, 3, 4])))
        dtype = rng.choices([self.profile.dtype, torch.bool, torch.int64], [10, 1, 1])[0]
        values = converted(rng, resampled(rng, torch.empty(0), shape), dtype)
        return add_tensor(self.draft, self.profile, varied(rng, values, self.profile.values))

    def free(self, kind: str, first: Any) -> Any:
        """A value of that type, for an op whose first operand is `first`."""
        rng = self.rng
        if kind.startswith("Optional") and self.draft.chance(0.5):
            return None
        if kind == "List[Tensor]":
            return [self.tensor() for _ in range(rng.randint(1, 3))]
        if "Tensor" in kind:
            return self.tensor()
        if "List" not in kind:
            return drawn_for(rng, kind, self.profile.dtypes)
        is_known = isinstance(first, Name) and torch.is_tensor(self.draft.values.get(first))
        shape = [*self.draft.values[first].shape] if is_known else [self.size] * 2
        axes, cube = [*range(len(shape))], round(math.log(max(math.prod(shape), 1), self.size))
        merged, swapped = [-1, *shape[-2:]], [*axes[:-2], *axes[:-3:-1]]
        return rng.choice([shape, merged, [self.size] * cube, swapped, axes[::-1], [-1], [1]])

    def argument(self, pattern: Any, kind: str, first: Any, position: int) -> Any:
        if isinstance(pattern, (list, tuple)):
            inner = kind.removeprefix("Optional[").removeprefix("List[").rstrip("]")
            return [self.argument(part, inner, first, 0) for part in pattern]
        if not isinstance(pattern, matcher.PatternExpr):
            return pattern
        key = getattr(pattern, "name", None) or id(pattern)
        if key not in self.bound:
            # ATen takes a number for the second tensor of its arithmetic.
            is_number = kind == "Tensor" and position == 1 and self.draft.chance(0.4)
            self.bound[key] = self.rng.choice(NUMBERS) if is_number else self.free(kind, first)
        return self.bound[key]

    def try_call(self, call: Any) -> None:
        op = self.rng.choice(ops_of(call))
        given, named = [*getattr(call, "args", ())], dict(getattr(call, "kwargs", {}))
        args: list[Any] = []
        kwargs = {}
        for i, declared in enumerate(op._schema.arguments):
            is_given = i < len(given) or declared.name in named
            # One that takes any arguments may forget those that are seldom given.
            takes_any = not hasattr(call, "args") and self.draft.chance(0.5)
            if declared.name == "device" or not (
                is_given or takes_any or not declared.has_default_value()
            ):
                continue
            part = given[i] if i < len(given) else named.get(declared.name, matcher.Ignored())
            self.bound.pop(id(part), None) if not is_given else None
            value = self.argument(part, str(declared.real_type), next(iter(args), None), i)
            if declared.kwarg_only or len(args) < i:
                kwargs[declared.name] = value
            else:
                args.append(value)
        results = self.draft.add_step(str(name_of(op)), args, kwargs)
        self.bound[id(call)] = results if self.draft.steps[-1]["unpacks"] else results[0]

    def build(self, pattern: Any) -> None:
        for call in reversed(calls_in(pattern)):
            if id(call) in self.bound:
                continue
            if operator.getitem in call.fns:
                whole = self.bound.get(id(call.args[0]))
                if not isinstance(whole, list):
                    raise Unsound
                self.bound[id(call)] = whole[call.args[1] if type(call.args[1]) is int else 0]
                continue
            before = dict(self.bound)
            for _ in range(TRIES):
                if self.draft.attempt(functools.partial(self.try_call, call)):
                    break
                self.bound = dict(before)
            else:
                raise Unsound


def add_pattern(draft: Draft, profile: Profile) -> bool:
    family = draft.rng.choice(families())
    values = draft.values
    for _ in range(4):
        pattern, settings = draft.rng.choice(family)
        if draft.attempt(functools.partial(Builder(draft, profile).build, pattern)):
            draft.settings |= settings
            return True
        draft.values = values
    return False

"""Builds what Inductor's own rewrite patterns look for, and asks them whether they would fire."""

from __future__ import annotations

import functools
import json
import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch._guards import detect_fake_mode
from torch._inductor import config
from torch._inductor import pattern_matcher as matcher
from torch._inductor.decomposition import select_decomp_table
from torch._inductor.fx_passes import joint_graph, post_grad, pre_grad, split_cat
from torch._inductor.virtualized import V
from torch.fx.experimental.proxy_tensor import make_fx

from ..open.ops import name_of
from ..open.source import Source
from .draft import Draft, Name, Unsound
from .inputs import Profile, add_tensor, converted, resampled, varied
from .literals import NUMBERS, drawn_for
from .originals import Original, originals

TRIES, TRIES_TO_FIRE = 60, 10
RANKS = [1, 2, 2, 2, 3, 3, 4]


@dataclass
class Pattern:
    entry: Any
    option: str  # The name in `post_grad_fusion_options` that turns it on, if it needs one.
    original: Original | None  # What it was traced from.

    def fires_in(self, graph: torch.fx.Graph) -> bool:
        pattern = self.entry.pattern
        with config.patch(post_grad_fusion_options={self.option: {}} if self.option else {}):
            nodes = [node for node in graph.nodes if node.target in pattern.fns]
            matches = ((pattern.match(node), node) for node in nodes if not node._erased)
            return any(x and self.entry.extra_check(x) and self.acts(x, at) for x, at in matches)

    def acts(self, match: Any, node: torch.fx.Node) -> bool:
        """A handler that edits the graph by itself may look at a match and leave it."""
        if not isinstance(self.entry, matcher.GraphPatternEntry):
            return True
        before = str(node.graph)
        mode = detect_fake_mode([x.meta.get("val") for x in node.graph.nodes])
        try:
            with V.set_fake_mode(mode), mode:
                self.entry.apply(match, node.graph, node)
        except Exception:
            # It got further than a refusal does.
            return True
        return str(node.graph) != before


def all_fire(draft: Draft, patterns: Sequence[Pattern]) -> bool:
    graph = draft.graph()
    function = Source(graph, "cpu").function()
    inputs = [draft.calls[0][name] for name in graph["inputs"]]
    traced = make_fx(function, select_decomp_table(), tracing_mode="fake")(*inputs)
    waiting = [pattern for pattern in patterns if not pattern.fires_in(traced.graph)]
    # The later passes see a view as a reshape.
    post_grad.view_to_reshape(traced)
    return all(pattern.fires_in(traced.graph) for pattern in waiting)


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
    is_plain = lambda x: is_aten(x) and not any(one.is_out for one in x._schema.arguments)
    return [x for x in call.fns if x is operator.getitem or (is_plain(x) and name_of(x))]


@functools.cache
def families() -> list[list[Pattern]]:
    """By the ops in them, since some are registered in hundreds of forms."""
    with torch._subclasses.FakeTensorMode(), torch.no_grad():
        for module in (pre_grad, joint_graph, post_grad):
            module.lazy_init()
    passes: list[tuple[Any, str]] = []
    for module in (joint_graph, post_grad):
        for _, thing in sorted(vars(module).items()):
            listed = thing if isinstance(thing, list) else [thing]
            passes += [(x, "") for x in listed if isinstance(x, matcher.PatternMatcherPass)]
    passes += [(one, name) for name, one in sorted(split_cat.POST_GRAD_PATTERNS.items())]
    found: dict[str, list[Pattern]] = {}
    traced = originals()
    for one, option in passes:
        for entry in (x for listed in one.patterns.values() for x in listed):
            calls = calls_in(entry.pattern)
            original = traced.get(id(entry.pattern))
            # A pattern over a forward and a backward pass fires when gradients are asked for.
            if calls and all(map(ops_of, calls)) and not (original and original.is_joint):
                # Attention's many long ones count as a few.
                ops = sorted({str(ops_of(call)[0]) for call in calls})
                key = f"{option} {ops if len(calls) < 8 else len(ops)}"
                found.setdefault(key, []).append(Pattern(entry, option, original))
    return [found[key] for key in sorted(found)]


class Builder:
    def __init__(self, draft: Draft, profile: Profile) -> None:
        self.draft, self.rng, self.profile = draft, draft.rng, profile
        self.size = self.rng.choice([2, 4, 6, 8, 17])
        self.rank = 0  # That most operands of the call at hand have.
        self.bound: dict[Any, Any] = {}  # By keyword, or by the id of a call.

    def tensor(self) -> Name:
        rng = self.rng
        rank = self.rank if self.draft.chance(0.8) else rng.choice(RANKS)
        shape = tuple(rng.choices([self.size, 1], [3, 1], k=rank))
        dtype = rng.choices([self.profile.dtype, torch.bool, torch.int64], [20, 1, 1])[0]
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
        op, self.rank = self.rng.choice(ops_of(call)), self.rng.choice(RANKS)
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


def add_pattern(draft: Draft, profile: Profile, most_steps: float) -> list[Pattern]:
    """In sizes and dtypes with which it fires, if some are found. Only then is it returned."""
    family, values = draft.rng.choice(families()), draft.values

    def build(pattern: Pattern, must_fire: bool) -> bool:
        if pattern.original:
            pattern.original.replay(draft, profile)
        else:
            Builder(draft, profile).build(pattern.entry.pattern)
        return len(draft.steps) <= most_steps and (not must_fire or all_fire(draft, [pattern]))

    for must_fire in [True] * TRIES_TO_FIRE + [False] * 2:
        pattern = draft.rng.choice(family)
        if draft.attempt(functools.partial(build, pattern, must_fire)):
            if pattern.option:
                options = json.loads(draft.settings.get("post_grad_fusion_options", "{}"))
                options[pattern.option] = {}
                draft.settings["post_grad_fusion_options"] = json.dumps(options)
            return [pattern] * must_fire
        draft.values = values
    return []

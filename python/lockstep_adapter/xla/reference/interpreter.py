"""Runs a module's functions, step by step."""

from __future__ import annotations

import functools
import traceback
from collections import ChainMap
from collections.abc import Callable, Iterator, MutableMapping
from typing import Any

import numpy as np

from lockstep_adapter import Unsupported

from ..module.attributes import dense, number, word
from ..module.function import Function, Step, steering_of
from ..module.reading import CONSTANTS
from ..module.types import Array, Type
from . import folds, sorting, sums
from .algorithms import ALGORITHMS, algorithm, batch_norm, stable
from .formulas import FLOATS
from .movement import MOVES, broadcast_in_dim
from .pointwise import POINTWISE, NoRule, convert, pointwise
from .values import Rounding, Value

# A value, or a tuple of such, or None for a token and for what is not known.
Thing = Any
Scope = MutableMapping[str, Thing]
# Runs one step in XLA, on operands of these types. None if it cannot.
RunAlone = Callable[[Step, list[Type]], Callable[..., list[Array]] | None]
MOST_TRIPS = 100_000
WITH_BODIES: dict[str, Callable[..., list[Value]]] = {
    "reduce": folds.reduce,
    "reduce_window": folds.reduce_window,
    "scatter": folds.scatter,
    "select_and_scatter": folds.select_and_scatter,
    "sort": sorting.sort,
    "top_k": sorting.top_k,
    "map": lambda rounding, step, bodies, *xs: bodies[0].run(*xs),
}
PRODUCTS = {
    "dot": sums.dot_general,
    "dot_general": sums.dot_general,
    "convolution": sums.convolution,
}
IDENTITIES = ("optimization_barrier", "sdy.sharding_constraint", "sdy.reshard", "mhlo.copy")
IDENTITY_CALLS = ("Sharding", "LayoutConstraint", "annotate_device_placement")
# What these give does not follow from their operands, or running them again would be seen.
UNREPEATABLE = ("rng", "infeed", "outfeed", "send", "recv", "sdy.manual_computation")


def name_of(step: Step) -> str:
    """Where StableHLO lacks an op of HLO, a module has it in XLA's own dialect, or as a custom call."""
    own = title_of(step).removeprefix("mhlo.") if title_of(step).startswith("mhlo.") else ""
    if own in FLOATS:
        return own
    return step.op.removeprefix("stablehlo.").removeprefix("chlo.")


def title_of(step: Step) -> str:
    return word(step, "call_target_name") or step.op


def leaves(things: Any) -> Iterator[Value | None]:
    """XLA returns the items of a tuple as results of their own."""
    for thing in things:
        yield from leaves(thing) if isinstance(thing, tuple) else [thing]


def unknown(types: list[Type]) -> list[Thing]:
    return [Value.unknown(type) if type.is_tensor else None for type in types]


def is_scalar(function: Function) -> bool:
    steps = [*function.all_steps()]
    known = {*POINTWISE, "constant", "func.call", "composite", "tuple", "get_tuple_element"}
    return all(name_of(x) in known and not any(t.shape for t in x.types) for x in steps)


class Interpreter:
    def __init__(self, rounding: Rounding, run_alone: RunAlone) -> None:
        self.rounding, self.run_alone = rounding, run_alone
        self.borrowed: set[str] = set()  # Ops that XLA has computed for it.
        self.lacking: set[str] = set()  # Ops whose results it has left open.
        self.constants: dict[Step, Value] = {}
        self.last_trips: dict[Step, list[Thing]] | None = None  # If set, what each one was given.
        self.last_uses = functools.cache(last_uses)
        self.steering_of = functools.cache(steering_of)

    def start(self, main: Function, arrays: list[Array], keep: Scope | None = None) -> list[Thing]:
        """`keep` gets every value of the function."""
        with np.errstate(all="ignore"):
            types = main.inputs.values()
            given = [
                self.rounding.given(x, t) if t.is_tensor else None for x, t in zip(arrays, types)
            ]
            try:
                return self.run(main, given, {}, keep)
            except (LookupError, MemoryError, TypeError, ValueError) as error:
                # That says nothing against XLA.
                raise Unsupported(
                    f"the reference failed with {type(error).__name__}\n{traceback.format_exc()}"
                ) from None

    def run(
        self, function: Function, given: Any, outer: Scope, keep: Scope | None = None
    ) -> list[Thing]:
        own: Scope = {} if keep is None else keep
        own.update(zip(function.inputs, given))
        scope = ChainMap(own, outer)
        for step, dead in zip(function.steps, self.last_uses(function)):
            own.update(zip(step.results, self.step(step, [scope[x] for x in step.operands], scope)))
            for name in dead if keep is None else ():
                del own[name]
        return [scope[name] for name in function.outputs]

    def step(self, step: Step, xs: list[Thing], scope: Scope) -> list[Thing]:
        name = name_of(step)
        if name in ("func.call", "composite"):
            return self.run(step.callees()[0], xs, {})
        if name == "while":
            return self.loop(step, xs, scope)
        if name in ("case", "if"):
            index = int(xs[0].base.item()) if name == "case" else int(not xs[0].base.item())
            branch = step.regions[index if 0 <= index < len(step.regions) else -1]
            return unknown(step.types) if xs[0].doubtful.any() else self.run(branch, [], scope)
        if name == "tuple":
            return [tuple(xs)]
        if name == "get_tuple_element":
            return [xs[0][number(step, "index")]] if xs[0] else unknown(step.types)
        if name in IDENTITIES or word(step, "call_target_name") in IDENTITY_CALLS:
            return xs
        if not any(type.is_tensor or "tuple" in type.dtype for type in step.types):
            return unknown(step.types)
        if not all(isinstance(x, Value) for x in xs) or not all(x.is_tensor for x in step.types):
            return self.give_up(step)
        try:
            return self.compute(name, step, xs, scope)
        except NoRule:
            return self.borrow(step, xs, scope)

    def compute(self, name: str, step: Step, xs: list[Value], scope: Scope) -> list[Value]:
        rounding = self.rounding
        if step.op in CONSTANTS:
            if step not in self.constants:
                array = dense(step.attributes["value"], step.type)
                array = array.reshape(-1)[0] if array.size and not any(array.strides) else array
                self.constants[step] = rounding.given(array, step.type).spread(step.type.shape)
            return [self.constants[step]]
        if name == "iota":
            axis, shape = number(step, "iota_dimension"), step.type.shape
            line = convert(rounding, Value("i64", np.arange(shape[axis])[None]), step.type.dtype)
            return [broadcast_in_dim(line, [axis], shape)]
        if name in POINTWISE:
            return [pointwise(rounding, name, step, xs)]
        if name in MOVES:
            return [MOVES[name](step, *xs)]
        if name in PRODUCTS:
            return [PRODUCTS[name](rounding, step, *xs)]
        if name in ALGORITHMS:
            return [algorithm(rounding, name, step, xs)]
        if name in ("batch_norm_inference", "batch_norm_training"):
            return batch_norm(rounding, step, *xs)
        if name in WITH_BODIES and all(map(is_scalar, step.regions)):
            return WITH_BODIES[name](
                rounding, step, [self.body(x, scope) for x in step.regions], *xs
            )
        raise NoRule

    def body(self, region: Function, scope: Scope) -> folds.Body:
        def run(*xs: Value) -> list[Value]:
            shape = np.broadcast_shapes(*(x.type.shape for x in xs))
            return [x.spread(shape) for x in leaves(self.run(region, xs, scope)) if x]

        steps = region.steps
        is_one_op = len(steps) == 1 and sorted(steps[0].operands) == sorted(region.inputs)
        op = name_of(steps[0]) if is_one_op and region.outputs == [*steps[0].results] else ""
        is_sum = lambda x: name_of(x) in ("add", "subtract") and x.type.rounds
        adds = [any(map(is_sum, region.swept([x]).all_steps())) for x in region.outputs]
        # A region of XLA's own may return its results as one tuple.
        adds *= len(region.inputs) if len(adds) == 1 else 1
        return folds.Body(run, op, [type.dtype for type in region.inputs.values()], adds)

    def loop(self, step: Step, xs: list[Thing], scope: Scope) -> list[Thing]:
        """A counter is run alone first, since a reduction makes many loops that never end."""
        places, part = self.steering_of(step)
        if all(type.is_tensor and not type.shape for x in part.steps for type in x.types):
            self.repeat(step, part, places, xs, scope)
        return self.repeat(step, step.regions[1], range(len(xs)), xs, scope)

    def repeat(
        self, step: Step, body: Function, places: Any, xs: list[Thing], scope: Scope
    ) -> list[Thing]:
        state = lambda: [
            x and x.base.tobytes() for x in leaves(xs[i] for i in self.steering_of(step)[0])
        ]
        for _ in range(MOST_TRIPS):
            (goes_on,) = self.run(step.regions[0], xs, scope)
            if goes_on.doubtful.any():
                return unknown(step.types)
            if not goes_on.base.item():
                return xs
            if self.last_trips is not None:
                self.last_trips[step] = xs
            before, new = state(), dict(zip(places, self.run(body, xs, scope)))
            xs = [new.get(i, x) for i, x in enumerate(xs)]
            if state() == before and not any(x and x.doubtful.any() for x in leaves(new.values())):
                raise Unsupported("a loop never ends")
        raise Unsupported(f"a loop makes more than {MOST_TRIPS} trips")

    def borrow(self, step: Step, xs: list[Value], scope: Scope) -> list[Thing]:
        """An op with no rule runs in XLA by itself, so only what XLA does around it is judged."""
        if any(x.type.shape and not step.type.shape for x in xs) and name_of(step) in POINTWISE:
            # It is in a region that runs on whole tensors, so the op with that region has no rule.
            raise NoRule
        inner = [step, *(x for f in step.regions + step.callees() for x in f.all_steps())]
        is_seen = lambda x: x.attributes.get("has_side_effect") or "callback" in title_of(x)
        if any(name_of(x) in UNREPEATABLE or is_seen(x) for x in inner):
            return self.give_up(step)
        xs = xs + [scope[name] for name in step.uses()[len(xs) :]]
        if not (function := self.run_alone(step, [x.type for x in xs])):
            return self.give_up(step)
        self.borrowed.add(title_of(step))
        return stable(self.rounding, function, step.types, xs)

    def give_up(self, step: Step) -> list[Thing]:
        self.lacking.add(title_of(step))
        return unknown(step.types)


def last_uses(function: Function) -> list[list[str]]:
    """For each step, the values that are not needed after it."""
    last = {
        name: i for i, step in enumerate(function.steps) for name in [*step.results, *step.uses()]
    }
    dead: list[list[str]] = [[] for _ in function.steps]
    for name in function.types().keys() & last.keys() - set(function.outputs):
        dead[last[name]].append(name)
    return dead

"""Edits for the reducer that need to know what a region means. None has to keep a module valid."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from .module.attributes import dense_text
from .module.function import Function, Step, steering_of
from .module.reading import CONSTANTS
from .module.types import Array, Type

CALLS = ("func.call", "stablehlo.composite")
BRANCHES = ("stablehlo.case", "stablehlo.if")
LOOP = "stablehlo.while"


def rename(function: Function, names: dict[str, str]) -> None:
    """Its uses of these values."""
    function.outputs = [names.get(x, x) for x in function.outputs]
    for step in function.steps:
        step.operands = [names.get(x, x) for x in step.operands]
        for region in step.regions:
            rename(region, names)


def constant(name: str, array: Array, type: Type) -> Step:
    return Step(CONSTANTS[0], [], {name: type}, {"value": dense_text(array, type)})


class Edits:
    def __init__(
        self,
        main: Function,
        evaluate: Callable[[str], Array],
        last_trip: Callable[[Step], list[Array | None]],
    ) -> None:
        """`last_trip` gives what a loop carries into that trip, as far as it is known."""
        self.main, self.evaluate, self.last_trip = main, evaluate, last_trip
        self.numbers = itertools.count()
        self.given: list[Array] = []  # For the inputs that an edit has added.

    def copied(self, function: Function, names: dict[str, str]) -> Function:
        """With new names for what it defines, unless `names` has them."""
        names = {name: f"new{next(self.numbers)}" for name in function.types()} | names
        of = lambda types: {names[name]: type for name, type in types.items()}
        steps = [
            dataclasses.replace(
                step,
                operands=[names.get(x, x) for x in step.operands],
                results=of(step.results),
                regions=[self.copied(region, names) for region in step.regions],
            )
            for step in function.steps
        ]
        return Function(of(function.inputs), steps, [names.get(x, x) for x in function.outputs])

    def replace(self, home: Function, step: Step, steps: list[Step], values: list[str]) -> None:
        at = home.steps.index(step)
        home.steps[at : at + 1] = steps
        rename(home, dict(zip(step.results, values)))

    def inline(self, home: Function, step: Step, body: Function) -> None:
        """A loop becomes its first trip."""
        body = self.copied(body, dict(zip(body.inputs, step.operands)))
        self.replace(home, step, body.steps, body.outputs)

    def expose_trip(self, loop: Step, is_last: bool) -> None:
        """The module returns all that one trip hands on, which else only a later trip might show."""
        for place, array in enumerate(self.last_trip(loop) if is_last else []):
            if array is not None:
                loop.operands[place] = name = f"new{next(self.numbers)}"
                self.main.inputs[name] = loop.types[place]
                self.given.append(array)
        self.main.outputs = [name for name, type in loop.results.items() if type.is_tensor]
        self.inline(self.main, loop, loop.regions[1])

    def inline_calls(self) -> None:
        for home in reversed([*self.main.functions()]):
            while step := next((x for x in home.steps if x.op in CALLS), None):
                self.inline(home, step, step.callees()[0])

    def drop_carried(self, home: Function, step: Step, place: int) -> None:
        """The value stays as it was before the loop."""
        first = step.operands.pop(place)
        for region in step.regions:
            del region.inputs[name := [*region.inputs][place]]
            rename(region, {name: first})
        del step.regions[1].outputs[place], step.results[name := [*step.results][place]]
        rename(home, {name: first})

    def fold(self, step: Step) -> None:
        (name,) = step.results
        self.replace(self.main, step, [constant(name, self.evaluate(name), step.type)], [])

    def listed(self) -> Iterator[Callable[[], None]]:
        places = [(home, step) for home in self.main.functions() for step in reversed(home.steps)]
        if any(step.op in CALLS for _, step in places):
            yield self.inline_calls
        for home, step in places:
            bodies = step.regions[1:] if step.op == LOOP else step.regions * (step.op in BRANCHES)
            for body in step.callees() if step.op in CALLS else bodies:
                yield partial(self.inline, home, step, body)
            if step.op == LOOP and home is self.main:
                yield from (partial(self.expose_trip, step, is_last) for is_last in (False, True))
            if step.op == LOOP:
                idle = set(range(len(step.operands))) - set(steering_of(step)[0])
                yield from (partial(self.drop_carried, home, step, i) for i in sorted(idle)[::-1])
        constants = {x for step in self.main.steps if step.op in CONSTANTS for x in step.results}
        for step in self.main.steps:
            if len(step.results) == 1 and step.uses() and constants.issuperset(step.uses()):
                yield partial(self.fold, step)
        types = {k: x for function in self.main.functions() for k, x in function.types().items()}
        tests = [step.regions[0] for _, step in places if step.op == LOOP]
        for home, step in places:
            if home is self.main or home in tests or len(step.results) != 1 or step.op in CONSTANTS:
                continue
            # It may be a loop's counter.
            if not step.type.is_tensor or (
                tests and step.type.kind in "iu" and not step.type.shape
            ):
                continue
            for operand in dict.fromkeys(x for x in step.operands if types[x] == step.type):
                yield partial(self.replace, home, step, [], [operand])
            ones = constant(next(iter(step.results)), np.ones(()), step.type)
            yield partial(self.replace, home, step, [ones], [])

    def make(self, edit: Callable[[], None]) -> None:
        edit()
        self.main.sweep()

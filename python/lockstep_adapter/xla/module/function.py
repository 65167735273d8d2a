"""A module as functions of steps. Attributes stay text, but for a few plain kinds."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from .types import Array, Type


@dataclass(eq=False)
class Step:
    op: str  # As in "stablehlo.add".
    operands: list[str]
    results: dict[str, Type]
    # Each is a bool, an i64, a list of those, a function, a list of functions, or MLIR's text.
    attributes: dict[str, Any] = field(default_factory=dict)
    regions: list[Function] = field(default_factory=list)

    @property
    def types(self) -> list[Type]:
        return [*self.results.values()]

    @property
    def type(self) -> Type:
        return next(iter(self.results.values()))

    def callees(self) -> list[Function]:
        given = [x if isinstance(x, list) else [x] for x in self.attributes.values()]
        return [x for some in given for x in some if isinstance(x, Function)]

    def uses(self) -> list[str]:
        return self.operands + [name for region in self.regions for name in region.captures()]


@dataclass(eq=False)
class Function:
    """Also a region, which may use the values around it. No two values have the same name."""

    inputs: dict[str, Type]
    steps: list[Step]
    outputs: list[str]
    name: str = ""

    def types(self) -> dict[str, Type]:
        return self.inputs | {k: x for step in self.steps for k, x in step.results.items()}

    def captures(self) -> list[str]:
        own, used = self.types(), [name for step in self.steps for name in step.uses()]
        return [name for name in dict.fromkeys(used + self.outputs) if name not in own]

    def swept(self, outputs: list[str]) -> Function:
        """With only the steps that these values need."""
        used, kept = set(outputs), []
        for step in reversed(self.steps):
            if used & step.results.keys():
                used.update(step.uses())
                kept.append(step)
        return Function(self.inputs, kept[::-1], outputs, self.name)

    def sweep(self) -> None:
        """Drops the steps that nothing needs, here and in all that it reaches."""
        for function in reversed([*self.functions()]):
            function.steps = function.swept(function.outputs).steps

    def places_used(self) -> set[int]:
        used = {name for step in self.steps for name in step.uses()} | set(self.outputs)
        return {place for place, name in enumerate(self.inputs) if name in used}

    def functions(self) -> Iterator[Function]:
        """It, and each region and function that it reaches, once."""
        found, seen = [self], {self}
        for function in found:
            yield function
            for step in function.steps:
                new = [x for x in dict.fromkeys(step.regions + step.callees()) if x not in seen]
                found += new
                seen.update(new)

    def all_steps(self) -> Iterator[Step]:
        return (step for function in self.functions() for step in function.steps)


def steering_of(loop: Step) -> tuple[list[int], Function]:
    """The places of the carried values that decide when a loop ends, and what computes them."""
    test, body = loop.regions
    places = test.places_used()
    while (
        more := (part := body.swept([body.outputs[i] for i in sorted(places)])).places_used()
        - places
    ):
        places |= more
    return sorted(places), part


@dataclass
class Module:
    main: Function
    # By input: the output that may take its buffer, and any other attributes as MLIR's text.
    donated: dict[str, int] = field(default_factory=dict)
    attributes: dict[str, str] = field(default_factory=dict)

    def result_types(self) -> list[Type]:
        types = self.main.types()
        return [types[name] for name in self.main.outputs]


@dataclass
class Subject:
    """What XLA is given."""

    module: Module
    text: str
    calls: list[list[Array]]
    labels: list[str] = field(default_factory=list)  # Of the results, if they have names.

    def label(self, result: int) -> str:
        return self.labels[result] if result < len(self.labels) else f"result {result}"

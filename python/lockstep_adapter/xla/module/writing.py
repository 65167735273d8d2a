"""Functions as MLIR's generic text, which needs no rule for any op."""

from __future__ import annotations

import itertools
import re
from typing import Any

from lockstep_adapter import Invalid

from .function import Function, Module, Step
from .reading import CONSTANTS
from .types import Type

Scope = dict[str, tuple[str, Type]]


def aliases_of(module: Module) -> dict[str, int]:
    """Each donated input gets the output that it names, or else any of its type that is free."""
    free, aliases = dict(enumerate(module.result_types())), {}
    for name, wanted in module.donated.items():
        fitting = [
            i for i, type in free.items() if type == module.main.inputs[name] and type.is_tensor
        ]
        if fitting:
            aliases[name] = wanted if wanted in fitting else fitting[0]
            del free[aliases[name]]
    return aliases


class Writer:
    def __init__(self) -> None:
        self.numbers = itertools.count()
        self.symbols: dict[Function, str] = {}
        self.texts: list[str] = []

    def define(self, types: dict[str, Type], scope: Scope) -> list[str]:
        scope.update({name: (f"%{next(self.numbers)}", type) for name, type in types.items()})
        return [scope[name][0] for name in types]

    def use(self, names: list[str], scope: Scope) -> tuple[str, str]:
        if unknown := [name for name in names if name not in scope]:
            raise Invalid(f"{unknown[0]!a} is no value")
        return ", ".join(scope[x][0] for x in names), ", ".join(str(scope[x][1]) for x in names)

    def body(self, function: Function, scope: Scope, end: str) -> tuple[str, str]:
        """Also the types that it returns."""
        lines = [self.step(step, scope) for step in function.steps]
        values, types = self.use(function.outputs, scope)
        return "\n".join([*lines, f'"{end}"({values}) : ({types}) -> ()']), types

    def region(self, function: Function, outer: Scope, dialect: str) -> str:
        names = self.define(function.inputs, scope := dict(outer))
        head = ", ".join(f"{x}: {type}" for x, type in zip(names, function.inputs.values()))
        end = f"{dialect if dialect in ('mhlo', 'sdy') else 'stablehlo'}.return"
        return f"{{\n^bb0({head}):\n{self.body(function, scope, end)[0]}\n}}"

    def function(self, function: Function, head: str, attributes: dict[str, str]) -> None:
        scope: Scope = {}
        inputs = ", ".join(
            f"{x}: {type}" + (f" {{{attributes[name]}}}" if attributes.get(name) else "")
            for x, (name, type) in zip(self.define(function.inputs, scope), function.inputs.items())
        )
        body, types = self.body(function, scope, "func.return")
        self.texts.insert(0, f"func.func {head}({inputs}) -> ({types}) {{\n{body}\n}}")

    def symbol(self, function: Function) -> str:
        if function not in self.symbols:
            name = "@" + re.sub(r"(?a)^(?![A-Za-z])|\W", "_", function.name)
            while name in ("@main", *self.symbols.values()):
                name += "_"
            self.symbols[function] = name
            self.function(function, f"private {name}", {})
        return self.symbols[function]

    def attribute(self, given: Any) -> str:
        if isinstance(given, Function):
            return self.symbol(given)
        if isinstance(given, list) and given and isinstance(given[0], Function):
            return f"[{', '.join(map(self.attribute, given))}]"
        if isinstance(given, list):
            return f"array<i64{': ' * bool(given)}{', '.join(map(str, given))}>"
        return str(given).lower() if isinstance(given, bool) else str(given)

    def step(self, step: Step, scope: Scope) -> str:
        attributes = {name: self.attribute(x) for name, x in step.attributes.items()}
        if step.op in CONSTANTS and "value" in attributes and step.results:
            attributes["value"] += f" : {step.type}"
        values, types = self.use(step.operands, scope)
        regions = ", ".join(self.region(x, scope, step.op.partition(".")[0]) for x in step.regions)
        results = ", ".join(self.define(step.results, scope))
        return (
            f'{results}{" = " * bool(results)}"{step.op}"({values}) '
            + f"({regions}) " * bool(regions)
            + f"{{{', '.join(f'{name} = {x}' for name, x in attributes.items())}}} "
            + f": ({types}) -> ({', '.join(map(str, step.types))})"
        )


def write(module: Module) -> str:
    writer, attributes = Writer(), dict(module.attributes)
    if unknown := [x for x in module.main.outputs if x not in module.main.types()]:
        raise Invalid(f"{unknown[0]!a} is no value")
    for name, output in aliases_of(module).items():
        alias = f"tf.aliasing_output = {output} : i32"
        attributes[name] = ", ".join(filter(None, [attributes.get(name), alias]))
    writer.function(module.main, "public @main", attributes)
    return "\n".join(["module @lockstep {", *writer.texts, "}"])

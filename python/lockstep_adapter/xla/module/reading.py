"""Parses and verifies a module with MLIR itself, and takes its functions apart."""

from __future__ import annotations

import functools
import itertools
import re
from typing import Any

from jax.extend.mlir import ir
from jax.interpreters.mlir import make_ir_context

from lockstep_adapter import Invalid

from .function import Function, Module, Step
from .types import Type

CONSTANTS = ("stablehlo.constant", "chlo.constant", "mhlo.constant")
DONATION = ("tf.aliasing_output", "jax.buffer_donor")

# A context takes longer to make than a small module to parse, but it never frees a constant.
MOST_SHARING_BYTES = 1 << 15
shared_context = functools.cache(make_ir_context)


def parse(source: str | bytes) -> Any:
    try:
        is_small = len(source) <= MOST_SHARING_BYTES
        return ir.Module.parse(source, shared_context() if is_small else make_ir_context())
    except ir.MLIRError as error:
        first = error.error_diagnostics[0]
        place = re.fullmatch(r'loc\("-":([1-9]\d*):\d+\)', str(first.location))
        line = place[1] if place else line_of_invalid_op(source)
        raise Invalid(f"line {line}: " * bool(line) + first.message) from None


def line_of_invalid_op(source: str | bytes) -> str:
    """The verifier names an op by the location that it records, which is in the front end's code."""
    if isinstance(source, bytes):
        return ""
    plain = re.sub(
        r'(?m)^#loc\d* = .*|\bloc\((#loc\d*|unknown|"[^"\n]*"(\(#loc\d*\))?)\)', "", source
    )
    try:
        ir.Module.parse(plain, make_ir_context())
    except ir.MLIRError as error:
        return "".join(re.findall(r'^loc\("-":(\d+)', str(error.error_diagnostics[0].location)))
    return ""


def has_layouts(text: str) -> bool:
    return bool(re.search(r'layout_mode = "(?!default)', text))


def named(attributes: Any) -> dict[str, Any]:
    return {x.name: x.attr for x in map(attributes.__getitem__, range(len(attributes)))}


def attribute_of(op: Any, name: str) -> Any:
    """MLIR's bindings have no class for complex elements, so those come as their text."""
    try:
        return op.attributes[name]
    except TypeError:
        text = op.get_asm(print_generic_op_form=True, use_local_scope=True, assume_verified=True)
        return re.findall(rf"\b{re.escape(name)} = (dense<[^>]*> : tensor<[^>]*>+)", text)[-1]


class Reader:
    def __init__(self, parsed: Any) -> None:
        self.parsed, self.numbers = parsed, itertools.count()
        ops = [op.operation for op in parsed.body.operations]
        of = lambda kind: {x.attributes["sym_name"].value: x for x in ops if x.name == kind}
        self.symbols = of("func.func")
        self.meshes = {k: str(x.attributes["mesh"]) for k, x in of("sdy.mesh").items()}
        self.functions: dict[str, Function | None] = {}
        self.names: dict[Any, str] = {}

    def entry(self) -> str:
        is_private = lambda op: "private" in str(named(op.attributes).get("sym_visibility"))
        public = [name for name, op in self.symbols.items() if not is_private(op)]
        if "main" not in self.symbols and len(public) != 1:
            raise Invalid("the module needs a function @main, or else one public function")
        return "main" if "main" in self.symbols else public[0]

    def module(self) -> Module:
        module = Module(self.function(entry := self.entry(), is_main=True))
        given = named(self.symbols[entry].attributes).get("arg_attrs", [])
        for name, attributes in zip(module.main.inputs, map(named, given)):
            if any(key in attributes for key in DONATION):
                module.donated[name] = getattr(attributes.get(DONATION[0]), "value", 0)
            others = [f"{k} = {self.text(x)}" for k, x in attributes.items() if k not in DONATION]
            module.attributes |= {name: ", ".join(others)} if others else {}
        return module

    def labels(self) -> list[str]:
        """JAX names each result by its place in what the function returns."""
        given = named(self.symbols[self.entry()].attributes).get("res_attrs", [])
        paths = [getattr(named(x).get("jax.result_info"), "value", "") for x in given]
        return [path or f"result {i}" for i, path in enumerate(paths)]

    def function(self, name: str, is_main: bool = False) -> Function:
        if name not in self.functions:
            self.functions[name] = None
            if name not in self.symbols or not len(self.symbols[name].regions[0].blocks):
                raise Invalid(f"the module does not define @{name}")
            self.functions[name] = self.region(self.symbols[name].regions[0], name, is_main)
        if (function := self.functions[name]) is None:
            raise Invalid(f"@{name} calls itself, which XLA cannot compile")
        return function

    def define(self, values: Any, by_position: bool = False) -> dict[str, Type]:
        types = {}
        for place, value in enumerate(values):
            self.names[value] = f"arg{place}" if by_position else f"v{next(self.numbers)}"
            types[self.names[value]] = Type.parse(str(value.type))
        return types

    def region(self, region: Any, name: str = "", is_main: bool = False) -> Function:
        if len(region.blocks) != 1:
            raise Invalid("a region has several blocks, or none, which XLA cannot compile")
        inputs = self.define(region.blocks[0].arguments, is_main)
        *ops, last = [op.operation for op in region.blocks[0].operations]
        steps = [self.step(op) for op in ops]
        return Function(inputs, steps, [self.names[x] for x in last.operands], name)

    def step(self, op: Any) -> Step:
        attributes = {name: self.attribute(attribute_of(op, name)) for name in op.attributes}
        if op.name in CONSTANTS:
            attributes["value"] = text = attributes["value"].rpartition(" : ")[0]
            if not text.startswith("dense<"):
                raise Invalid("a constant is elided or in a resource; save it as dense<...>")
        regions = [self.region(region) for region in op.regions]
        operands = [self.names[x] for x in op.operands]
        return Step(op.name, operands, self.define(op.results), attributes, regions)

    def attribute(self, given: Any) -> Any:
        if isinstance(given, ir.FlatSymbolRefAttr) and given.value in self.symbols:
            return self.function(given.value)
        if (text := self.text(given)).startswith("[@"):
            return [self.function(x.value) for x in given]
        if text.startswith("array<i64"):
            return list(given)
        if text in ("true", "false"):
            return text == "true"
        return int(text[:-6]) if re.fullmatch(r"-?\d+ : i64", text) else text

    def text(self, attribute: Any) -> str:
        """A step stands by itself, so it spells out the meshes that it names."""
        if not (text := str(attribute)).startswith("#sdy."):
            return text
        spelled = lambda name: self.meshes.get(name[1], name[0]).removeprefix("#sdy.")
        return re.sub(r"@(\w+)", spelled, text)


def read(source: str | bytes) -> Module:
    return Reader(parse(source)).module()

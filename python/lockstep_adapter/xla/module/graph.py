"""Functions to and from the open graphs of the protocol. docs/case-format.md has the notation."""

from __future__ import annotations

import hashlib
import itertools
import os
import re
from typing import Any

import numpy as np

from lockstep_adapter import Invalid, Json, Tensor
from lockstep_adapter.terms import term

from .function import Function, Module, Step
from .types import CASE_DTYPES, Array, Type, from_tensor, numpy_dtype, to_tensor

MOST_SENT_BYTES = 1 << 16
RESERVED = "None True False true false inf nan Ellipsis input region return call".split()


def type_term(type: Type) -> Json:
    if not type.is_tensor:
        return term("string", type.dtype)
    return term("group", type.dtype, [term("number", str(size)) for size in type.shape])


def values(names: list[str]) -> list[Json]:
    return [term("value", name) for name in names]


class ToGraph:
    def __init__(self) -> None:
        self.regions: list[Json] = []
        self.names: dict[Function, str] = {}

    def function(self, function: Function, outer: dict[str, Type]) -> Json:
        types = outer | function.types()
        return {
            "inputs": [*function.inputs, *function.captures()],
            "steps": [self.step(step, types) for step in function.steps],
            "outputs": values(function.outputs),
        }

    def region(self, function: Function, step: Step, types: dict[str, Type]) -> Json:
        if function not in self.names:
            message = self.function(function, types)
            stem = re.sub(r"(?a)^(?![A-Za-z])|\W", "_", function.name or step.op.partition(".")[2])
            stem += "_" * (stem in RESERVED or bool(re.fullmatch(r"(v|arg)\d+", stem)))
            names = itertools.chain([stem], (f"{stem}_{n}" for n in itertools.count(2)))
            self.names[function] = next(x for x in names if x not in self.names.values())
            self.regions.append(message | {"name": self.names[function]})
        own, name = [*function.inputs.values()], term("value", self.names[function])
        if own == [types[x] for x in step.operands] and not function.captures():
            return name
        return term("group", "(", [name, *map(type_term, own), *values(function.captures())])

    def attribute(self, given: Any, step: Step, types: dict[str, Type]) -> Json:
        if isinstance(given, Function):
            return self.region(given, step, types)
        if isinstance(given, list):
            return term("group", "[", [self.attribute(x, step, types) for x in given])
        return term({bool: "word", int: "number", str: "string"}[type(given)], str(given))

    def step(self, step: Step, types: dict[str, Type]) -> Json:
        given = step.attributes | ({"_regions": step.regions} if step.regions else {})
        named = {name: self.attribute(x, step, types) for name, x in given.items()}
        if step.types != [types[x] for x in step.operands[: len(step.types)]]:
            listed = [*map(type_term, step.types)]
            named["_type"] = listed[0] if len(listed) == 1 else term("group", "[", listed)
        return {
            "results": [*step.results],
            "unpacks": len(step.results) > 1,
            "op": step.op.replace(".", "::", 1),
            "arguments": values(step.operands) + [x | {"key": k} for k, x in named.items()],
        }


def argument_of(array: Array | None, type: Type, folder: str) -> Json:
    """A large value stays in a file in `folder`. Without an array, Lockstep makes one up."""
    if not type.is_tensor:
        raise Invalid(f"an input has the type {type}; only a tensor of static shape can be given")
    empty = to_tensor(np.empty((0, *type.shape), type.numpy), type.dtype)
    message: Json = {"dtype": empty.dtype, "shape": empty.shape[1:], "data": "", "attributes": []}
    if type.dtype not in CASE_DTYPES:
        message["attributes"].append(term("string", type.dtype) | {"key": "as"})
    if array is None:
        return message
    tensor = to_tensor(np.asarray(array, type.numpy), type.dtype)
    if len(tensor.data) <= MOST_SENT_BYTES:
        return message | tensor.write()
    name = hashlib.sha256(repr(message).encode() + tensor.data).hexdigest()[:32]
    if not os.path.exists(path := os.path.join(folder, f"{name}.npy")):
        stored = from_tensor(tensor)
        np.save(
            part := f"{path}.{os.getpid()}.npy",
            stored.view("V2") if tensor.dtype == "bf16" else stored,
        )
        os.replace(part, path)
    return message | {"held": path}


def to_graph(module: Module, calls: list[list[Array | None]], folder: str) -> Json:
    def argument(name: str, array: Array | None) -> Json:
        message = argument_of(array, module.main.inputs[name], folder)
        if name in module.donated:
            message["attributes"].append(
                term("number", str(module.donated[name])) | {"key": "donated"}
            )
        if text := module.attributes.get(name):
            message["attributes"].append(term("string", text) | {"key": "attributes"})
        return message

    writer = ToGraph()
    return writer.function(module.main, {}) | {
        "regions": writer.regions,
        "calls": [{k: argument(k, x) for k, x in zip(module.main.inputs, call)} for call in calls],
    }


def integer(given: Json) -> int:
    if not re.fullmatch(r"-?\d+", given["text"]) or given["kind"] != "number":
        raise Invalid(f"{given['text']!a} is no integer; other attributes go in quotes")
    return int(given["text"])


def type_in(given: Json) -> Type:
    if given["kind"] == "string":
        return Type.parse(given["text"])
    if given["kind"] != "group":
        raise Invalid(f"{given['text']!a} is no type; write one as in f32(2, 3)")
    numpy_dtype(given["text"])
    return Type(given["text"], tuple(map(integer, given["items"])))


class FromGraph:
    """The main function's values keep their names. A region is made anew for each use."""

    def __init__(self, graph: Json) -> None:
        self.regions = {region["name"]: region for region in graph["regions"]}
        self.types: dict[str, Type] = {}
        self.numbers = itertools.count()
        self.callees: dict[Any, Function] = {}

    def value(self, given: Json, names: dict[str, str]) -> str:
        if given["kind"] != "value" or given["text"] not in names:
            raise Invalid(f"{given['text']!a} is no value")
        return names[given["text"]]

    def function(self, message: Json, types: list[Type], captures: list[str]) -> Function:
        if len(message["inputs"]) != len(types) + len(captures):
            raise Invalid(f"the region {message['name']} is given the wrong number of inputs")
        suffix = f"#{next(self.numbers)}" * ("name" in message)
        inputs = {name + suffix: type for name, type in zip(message["inputs"], types)}
        names = dict(zip(message["inputs"], [*inputs, *captures]))
        self.types |= inputs
        steps = [self.step(step, names, suffix) for step in message["steps"]]
        outputs = [self.value(x, names) for x in message["outputs"]]
        return Function(inputs, steps, outputs, message.get("name", ""))

    def region(self, given: Json, operands: list[Type], names: dict[str, str]) -> Function:
        head, *rest = given["items"] or [given]
        if head["text"] not in self.regions:
            raise Invalid(f"{head['text']!a} is no region")
        types = [type_in(x) for x in rest if x["kind"] != "value"] if given["items"] else operands
        captures = [self.value(x, names) for x in rest if x["kind"] == "value"]
        return self.function(self.regions[head["text"]], types, captures)

    def attribute(self, given: Json, operands: list[Type]) -> Any:
        kind, text = given["kind"], given["text"]
        if kind == "group" and text == "[":
            return [self.attribute(x, operands) for x in given["items"]]
        if kind in ("value", "group"):
            if (key := repr((given | {"key": ""}, operands))) not in self.callees:
                self.callees[key] = self.region(given, operands, {})
            return self.callees[key]
        if kind == "word" and text.lower() in ("true", "false"):
            return text.lower() == "true"
        return text if kind == "string" else integer(given)

    def step(self, message: Json, names: dict[str, str], suffix: str) -> Step:
        operands = [self.value(x, names) for x in message["arguments"] if not x["key"]]
        named = {x["key"]: x for x in message["arguments"] if x["key"]}
        listed = lambda x: x["items"] if x["text"] == "[" else [x]
        given, results = [self.types[x] for x in operands], message["results"]
        declared = {
            k: Type(x["dtype"], tuple(x["shape"])) for k, x in message.get("declared", {}).items()
        }
        types = [*map(type_in, listed(named.pop("_type")))] if "_type" in named else given
        known = dict(zip(results, types)) | declared
        if len(known) < len(results):
            raise Invalid(f"{message['op']} needs the type of each result, as in _type=f32(2, 3)")
        regions = listed(named.pop("_regions")) if "_regions" in named else []
        step = Step(
            message["op"].replace("::", ".", 1),
            operands,
            {name + suffix: known[name] for name in results},
            {name: self.attribute(x, given) for name, x in named.items()},
            [self.region(x, given, names) for x in regions],
        )
        names.update(zip(results, step.results))
        self.types |= step.results
        return step


def array_in(name: str, argument: Json) -> tuple[Array, Type]:
    if "number" in argument:
        raise Invalid(f"the input {name} needs a type, as in `input {name}: f32[] = 1`")
    if "held" in argument:
        whole = np.load(argument["held"], mmap_mode="r").view(numpy_dtype(argument["dtype"]))
        array = np.array(whole[tuple(slice(size) for size in argument["shape"])])
    elif "data" in argument:
        array = from_tensor(Tensor.read(argument))
    else:
        array = np.zeros(argument["shape"], numpy_dtype(argument["dtype"]))
    dtype = next((x["text"] for x in argument["attributes"] if x["key"] == "as"), argument["dtype"])
    pairs = dtype[0] == "c"
    if array.itemsize << pairs != numpy_dtype(dtype).itemsize or pairs and array.shape[-1:] != (2,):
        raise Invalid(f"the input {name} cannot be read as {dtype}")
    array = array.view(numpy_dtype(dtype)).reshape(array.shape[: array.ndim - pairs])
    return array, Type(dtype, array.shape)


def from_graph(graph: Json) -> tuple[Module, list[list[Array]]]:
    """It has not been verified yet."""
    calls = [[array_in(name, call[name]) for name in graph["inputs"]] for call in graph["calls"]]
    types = [type for _, type in calls[0]]
    if any([type for _, type in call] != types for call in calls):
        raise Invalid("a module has static types, so each call must give it the same")
    module = Module(FromGraph(graph).function(graph, types, []))
    for name in graph["inputs"]:
        for given in graph["calls"][0][name]["attributes"]:
            if given["key"] == "donated":
                module.donated[name] = integer(given)
            elif given["key"] == "attributes":
                module.attributes[name] = given["text"]
            elif given["key"] != "as":
                raise Invalid(f"an input of a module has no attribute {given['key']!a}")
    return module, [[array for array, _ in call] for call in calls]

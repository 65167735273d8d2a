"""Makes models of any op that ONNX has a schema for, in any opset that the runtime takes.

Operands and attributes are drawn by their declared types, and a node stays if it runs unoptimised.
"""

from __future__ import annotations

import base64
import contextlib
import functools
import random
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import defs, helper, numpy_helper

from lockstep_adapter import Invalid, Json, Tensor
from lockstep_adapter.messages import NUMPY_DTYPES
from lockstep_adapter.switches import did_you_mean

Run = Callable[[bytes, Json], list[Any]]  # A model, unoptimised, on its inputs by name.
LEAST_OPSET, TRIES, MOST_ELEMENTS = 7, 10, 5000
NUMBERS = [0.0, 1.0, 0.5, 2.0, -1.0, 0.1, 3.0]
# What the optimisers' patterns are mostly made of.
COMMON = "Add Mul Div Sub Relu Sigmoid MatMul Gemm Conv Transpose Reshape Cast Clip Pad".split()
TYPES = {f"tensor({name})": name for name in NUMPY_DTYPES.values()}
TYPES |= {"tensor(float)": "float32", "tensor(double)": "float64"}
KIND, OPTION = defs.OpSchema.AttrType, defs.OpSchema.FormalParameterOption


@functools.cache
def schemas_in(opset: int) -> dict[str, Any]:
    listed = [x for x in defs.get_all_schemas_with_history() if not x.domain]
    latest = {
        x.name: x for x in sorted(listed, key=lambda x: x.since_version) if x.since_version <= opset
    }
    # A seed marks an op that draws.
    return {
        name: x
        for name, x in sorted(latest.items())
        if x.inputs and not x.deprecated and "seed" not in x.attributes
    }


def model_of(
    nodes: list[Any], given: Json, constants: Json, results: Json, outputs: list[str], opset: int
) -> bytes:
    def declared(name: str, x: Any) -> Any:
        if x is None:
            return helper.make_empty_tensor_value_info(name)
        return helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape
        )

    graph = helper.make_graph(
        nodes,
        "generated",
        [declared(*item) for item in given.items()],
        [declared(name, results.get(name)) for name in outputs],
        [numpy_helper.from_array(x, name) for name, x in constants.items()],
        value_info=[declared(name, x) for name, x in results.items() if name not in outputs],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)
    return bytes(model.SerializeToString())


def latest_opset(run: Run) -> int:
    node, given = helper.make_node("Relu", ["x"], ["y"]), {"x": np.zeros(1, np.float32)}
    for opset in range(defs.onnx_opset_version(), LEAST_OPSET, -1):
        with contextlib.suppress(Exception):
            run(model_of([node], given, {}, {}, ["y"], opset), given)
            return opset
    return LEAST_OPSET


class Maker:
    def __init__(self, request: Json, run: Run, latest: int) -> None:
        self.rng = rng = random.Random(f"{request['seed']} {request['index']}")
        self.numbers = np.random.RandomState(rng.getrandbits(32))
        self.run, self.opset = run, rng.choice([latest, rng.randint(LEAST_OPSET, latest)])
        self.dtypes = [
            NUMPY_DTYPES[x] for x in request["dtypes"] or NUMPY_DTYPES if x in NUMPY_DTYPES
        ]
        self.dtype = rng.choice(self.dtypes + ["float32"] * 16 * ("float32" in self.dtypes))
        self.nodes: list[Any] = []
        self.given: Json = {}
        self.constants: Json = {}
        self.results: Json = {}

    def data(self, dtype: str, shape: Any) -> Any:
        values = self.numbers.uniform(-3, 3, shape)
        if self.rng.random() < 0.25:
            values = np.full(shape, self.rng.choice(NUMBERS))
        is_signed = dtype.startswith(("float", "int"))
        return np.asarray(
            values > 0 if dtype == "bool" else values if is_signed else abs(values)
        ).astype(dtype)

    def integers(self, shape: tuple[int, ...]) -> list[int]:
        """Axes, a shape, or something for each axis or for each spatial one."""
        rng, rank = self.rng, len(shape)
        length = rng.choice([1, 1, rank, 2 * rank, max(rank - 2, 1), max(2 * rank - 4, 1)])
        small = [rng.randint(least := rng.randrange(2), least + 2) for _ in range(length)]
        axis = [rng.randrange(-rank, rank)] if rank else [0]
        return rng.choice(
            [small, small, axis, rng.sample(range(rank), rank), rng.sample(shape, rank), [-1]]
        )

    def shape_beside(self, shape: tuple[int, ...]) -> Any:
        rng, size = self.rng, self.rng.randint(1, 4)
        weights = (size, *shape[1:2], *(rng.randint(1, 2) for _ in shape[2:]))
        narrower = tuple(rng.choice([1, n]) for n in shape)
        return rng.choice(
            [shape, shape, narrower, shape[-1:], shape[1:2], (), (), (*shape[-1:], size), weights]
        )

    def attribute(self, declared: Any, shape: tuple[int, ...]) -> Any:
        rng = self.rng
        if declared.type == KIND.STRING:
            # Its description lists the words that it takes.
            words = re.findall(r"[\"'`](\w+)[\"'`]|\b([A-Z_]{3,})\b", declared.description)
            return "".join(rng.choice(words)) if words else None
        if declared.type == KIND.INT and "axis" not in declared.name and not declared.required:
            # Most are flags, and what another number does to one is not said.
            return rng.choice([0, 1, declared.default_value.i])
        if declared.type == KIND.INT:
            return rng.choice([0, 1, 1, -1, 2, 3, *[rng.randint(1, 13)] * 4 * declared.required])
        drawn = {KIND.INTS: self.integers(shape), KIND.FLOAT: rng.choice(NUMBERS)}
        return drawn.get(declared.type) or None

    def operands(self, schema: Any) -> Json | None:
        """By name, with "" for one that is left out."""
        rng, pool = self.rng, self.given | self.results
        types: dict[str, str] = {}  # By the name of a constraint.
        chosen: list[tuple[str, Any]] = []
        shape = tuple(
            rng.choice([1, 2, 3, 4, 5, 8, 17]) for _ in range(rng.choice([1, 2, 2, 3, 4, 4]))
        )
        formals = [
            x
            for formal in schema.inputs
            for x in [formal] * (rng.randint(1, 3) if formal.option == OPTION.Variadic else 1)
        ]
        for place, formal in enumerate(formals):
            taken = sorted(TYPES[x] for x in formal.types if x in TYPES)
            if place and formal.option == OPTION.Optional and rng.random() < 0.5 or not taken:
                chosen.append(("", None))
                continue
            taken = [types[formal.type_str]] if formal.type_str in types else taken
            fitting = [
                k
                for k, x in pool.items()
                if x.dtype.name in taken and (not place or x.shape == shape)
            ]
            name = f"t{len(self.nodes)}_{place}"
            if fitting and rng.random() < (0.4 if place else 0.85):
                name = max(rng.choices(fitting, k=2), key=[*pool].index)
                value = pool[name]
            elif place and set(taken) <= {"int32", "int64"} and formal.type_str not in types:
                value = np.array(self.integers(shape), rng.choice(taken))
            else:
                dtype = (
                    self.dtype
                    if self.dtype in taken
                    else rng.choice([x for x in taken if x in self.dtypes] or taken)
                )
                value = self.data(dtype, self.shape_beside(shape) if place else shape)
            shape = shape if place else value.shape
            types[formal.type_str] = value.dtype.name
            chosen.append((name, value))
        return {"chosen": chosen, "shape": shape} if chosen[0][0] else None

    def try_node(self, schema: Any) -> bool:
        if not (drawn := self.operands(schema)):
            return False
        rng, names = self.rng, [name for name, _ in drawn["chosen"]]
        while not names[-1]:
            names.pop()
        attributes = {
            name: value
            for name, declared in sorted(schema.attributes.items())
            if (declared.required or rng.random() < 0.3)
            and (value := self.attribute(declared, drawn["shape"])) is not None
        }
        count = rng.choice([1, 1, max(len(schema.outputs), 2 * (schema.max_output > 8))])
        outputs = [f"v{len(self.nodes)}_{i}" for i in range(max(count, schema.min_output))]
        node = helper.make_node(schema.name, names, outputs, **attributes)
        values = {name: x for name, x in drawn["chosen"] if name}
        new = [name for name in values if name not in self.given and name not in self.results]
        # A shape must be a constant, and an optimiser wants others to be.
        constants = {
            k: values[k]
            for k in new
            if k != names[0] and (values[k].dtype.kind == "i" or rng.random() < 0.6)
        }
        given = {name: x for name, x in values.items() if name not in constants}
        try:
            model = model_of([node], given, constants, {}, outputs, self.opset)
            onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
            results = self.run(model, given)
        except Exception:
            return False
        is_sound = lambda x: (
            isinstance(x, np.ndarray)
            and x.dtype.name in TYPES.values()
            and 0 < x.size <= MOST_ELEMENTS
        )
        if not all(is_sound(x) and np.isfinite(x).any() for x in results):
            return False
        self.nodes.append(node)
        self.constants |= constants
        self.given |= {name: x for name, x in given.items() if name in new}
        self.results |= zip(outputs, results)
        return True


def generate(request: Json, run: Run, latest: int) -> Json:
    maker = Maker(request, run, latest)
    rng, wanted = maker.rng, [op.partition("::")[2] for op in request["ops"]]
    for name in wanted:
        if name not in (known := schemas_in(latest)):
            raise Invalid(f"no op {name!a} of ONNX can be generated{did_you_mean(name, known)}")
    schemas, count = schemas_in(maker.opset), request["nodes"] or rng.randint(1, 5)
    for _ in range(2 * count):
        name = rng.choice(wanted or (COMMON if rng.random() < 0.35 else [*schemas]))
        if len(maker.nodes) < count and name in schemas:
            any(maker.try_node(schemas[name]) for _ in range(TRIES))
    if not maker.nodes:
        return {}
    used = {name for node in maker.nodes for name in node.input}
    outputs = [name for name in maker.results if name not in used or rng.random() < 0.1]
    model = model_of(maker.nodes, maker.given, maker.constants, maker.results, outputs, maker.opset)
    inputs = {name: Tensor.from_numpy(x).write() for name, x in maker.given.items()}
    return {"onnx": base64.b64encode(model).decode(), "inputs": inputs}

"""A case as a Python function. The adapter runs the very text that a script shows.

The text is made of this package's own words, numbers and quoted strings. A model's names never
reach it.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from lockstep_adapter import Case, Json, Tensor

from .layers import LAYERS
from .ops import RULES, Call
from .values import Value, elements, tensor_literal

OPS = RULES | LAYERS
VIEWS = {"reshape", "permute", "expand", "slice", "backward"}
WRITES = {"copy_", "add_", "sub_", "mul_", "scatter_"}
NOT_OPS = {"input", "const", "backward"}
RANDOM = {"rand", "randn", "dropout"}
# In torch these may return their operand or a view of it. In a graph they give memory of their own.
MAY_ALIAS = {
    "cast",
    "detach",
    "dropout",
    "split",
    "unfold",
    "pad_border",
    "einsum",
    "resize",
    "pad",
}
# Dynamo is slow on long lists, so larger constants are passed in.
MOST_INLINE_ELEMENTS = 16

CUSTOM_OP = """\
@torch.library.custom_op("demo::scale", mutates_args=())
def scale(x: torch.Tensor, by: int) -> torch.Tensor:
    return (x * by).contiguous()
scale.register_fake(lambda x, by: x.new_empty(x.shape))
scale.register_autograd(
    lambda ctx, grad: (grad * ctx.by, None),
    setup_context=lambda ctx, inputs, output: setattr(ctx, "by", inputs[1]),
)"""


@dataclass
class Argument:
    name: str
    data: Tensor
    strides: list[int]
    wants_gradient: bool = False
    written: bool = False


class Program:
    """`f(*arguments)` returns the outputs, and then a value and a seed for each `backward`.

    A seed of ones is None. As with `loss.backward()`, it is no part of the compiled graph.
    """

    def __init__(self, case: Case, device: str, add_cuts: bool = False) -> None:
        graph = case.graph
        self.place = "" if device == "cpu" else f", device={device!r}"
        self.arguments: list[Argument] = []
        self.lines: list[str] = []
        self.values: list[Value] = []
        self.seeded: list[str] = []
        self.is_random = any(node["op"] in RANDOM for node in graph["nodes"])
        self.has_ops = any(node["op"] not in NOT_OPS for node in graph["nodes"])
        self.written = self.written_roots(graph["nodes"])
        inputs = iter(case.inputs)
        cuts = self.places_to_cut(graph["nodes"], graph["outputs"]) if add_cuts else set()
        for node in graph["nodes"]:
            if node["op"] == "input":
                wanted = len(self.values) in graph["gradients"]
                self.add_argument(next(inputs), node["attrs"]["strides"], wanted)
            elif node["op"] == "const":
                self.add_constant(Tensor.read(node["value"]))
            else:
                self.add_op(node)
            if len(self.values) - 1 in cuts:
                self.lines.append(f"{self.values[-1]} = torch.ops.demo.scale({self.values[-1]}, 1)")
        self.outputs = len(graph["outputs"])
        self.is_training = bool(graph["gradients"])
        returned = [str(self.values[i]) for i in graph["outputs"]] + self.seeded * self.is_training
        self.lines.append(f"return [{', '.join(returned)}]")

    def function(self, name: str) -> str:
        head = f"def {name}({', '.join(argument.name for argument in self.arguments)}):"
        return "\n    ".join([head, *self.lines])

    @staticmethod
    def written_roots(nodes: list[Json]) -> set[int]:
        roots: list[int] = []
        written = set()
        for node in nodes:
            for _ in node["results"]:
                aliases = node["op"] in VIEWS | WRITES
                roots.append(roots[node["operands"][0]] if aliases else len(roots))
            if node["op"] in WRITES:
                written.add(roots[-1])
        return written

    def places_to_cut(self, nodes: list[Json], outputs: list[int]) -> set[int]:
        """Up to two values that an output needs, and that a copy can stand for."""
        makers = [node for node in nodes for _ in node["results"]]
        needed, fit = set(outputs), []
        for number, node in reversed([*enumerate(makers)]):
            if number not in needed:
                continue
            needed.update(node["operands"])
            is_plain = node["op"] not in NOT_OPS | VIEWS | WRITES and len(node["results"]) == 1
            if is_plain and number not in self.written and node["results"][0]["dtype"] != "bool":
                fit.append(number)
        return {fit[len(fit) * third // 3] for third in (1, 2) if fit}

    def add_argument(self, data: Tensor, strides: list[int], wants_gradient: bool) -> None:
        name, root = f"x{len(self.arguments)}", len(self.values)
        written = root in self.written
        self.arguments.append(Argument(name, data, strides, wants_gradient, written))
        self.values.append(Value(name, data.dtype, data.shape, root, None if written else data))

    def add_constant(self, data: Tensor) -> None:
        size = len(data.data) // max(math.prod(data.shape), 1)
        uniform = data.data == data.data[:size] * math.prod(data.shape)
        if not uniform and math.prod(data.shape) > MOST_INLINE_ELEMENTS:
            return self.add_argument(data, [], False)
        value = Value(
            tensor_literal(data, self.place), data.dtype, data.shape, len(self.values), data
        )
        if data.shape:
            self.lines.append(f"c{value.root} = {value}")
            value.text = f"c{value.root}"
        else:
            value.scalar = elements(data)[0]
        self.values.append(value)

    def add_op(self, node: Json) -> None:
        op, first = node["op"], len(self.values)
        operands = [self.values[i] for i in node["operands"]]
        touches_written = any(operand.root in self.written for operand in operands)
        if op in WRITES:
            # A write reads its whole source first, and torch does not allow for an overlap.
            target = operands[0]
            operands[1:] = [
                replace(v, text=f"{v}.clone()")
                if v.root == target.root and (v is not target or op == "scatter_")
                else v
                for v in operands[1:]
            ]
        if op == "backward":
            snapshot = ".clone()" * touches_written
            self.lines.append(f"loss{first} = {operands[0]}{snapshot}")
            if len(operands) > 1:
                self.lines.append(f"seed{first} = {operands[1]}{snapshot}.detach()")
            self.seeded += [f"loss{first}", f"seed{first}" if len(operands) > 1 else "None"]
            self.values.append(operands[0])
            return
        text = OPS[op](Call(operands, node["attrs"], node["results"], self.place))
        if op == "reshape" and touches_written:
            text = f"{operands[0]}.view({node['attrs']['shape']})"
        names = [f"v{first + k}" for k in range(len(node["results"]))]
        several = len(names) > 1 or op == "split"
        self.lines.append(f"{'[' * several}{', '.join(names)}{']' * several} = {text}")
        for name, result in zip(names, node["results"]):
            root = operands[0].root if op in VIEWS | WRITES else len(self.values)
            if op in MAY_ALIAS and (touches_written or root in self.written):
                self.lines.append(f"{name} = {name}.clone()")
            self.values.append(Value(name, result["dtype"], result["shape"], root))

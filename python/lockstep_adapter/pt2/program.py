"""Walks an exported program: its inputs and state, its nodes and subgraphs, and its outputs."""

import math
import operator
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg
from torch.utils import _pytree as pytree

from .errors import BadInput, Unsupported, first_line, shown, unsupported_ops
from .examples import has_values, input_values
from .graph import Graph, Value
from .tracer import Tracer, shares_memory

# What a graph may call besides ops: arithmetic on sizes, and picking one of several results.
SIZE_FUNCTIONS = [
    getattr(module, name)
    for module, names in (
        (operator, "getitem add sub mul truediv floordiv mod pow neg pos abs lshift rshift"),
        (operator, "eq ne lt le gt ge and_ or_ xor not_"),
        (math, "trunc floor ceil"),
        (torch, "sym_int sym_float sym_max sym_min sym_not sym_ite sym_sum _sym_sqrt"),
    )
    for name in names.split()
    if hasattr(module, name)
]
USER_OUTPUTS = ("USER_OUTPUT", "LOSS_OUTPUT", "GRADIENT_TO_PARAMETER", "GRADIENT_TO_USER_INPUT")
FILE_OPS = ("aten::from_file", "debugprims::load_tensor")
CPU = torch.device("cpu")


def working_copy(tensor: Tensor) -> Tensor:
    """The program may write to it, while the case needs the values from before."""
    if tensor.is_meta:
        return torch.ones(tensor.shape, dtype=tensor.dtype)
    return tensor.clone()


def can_view(tensor: Tensor, shape: list[int]) -> bool:
    return shares_memory(tensor, tensor.reshape(shape))


def could_name_file(op: Any, *arguments: Any) -> bool:
    """Ops that only TorchScript has, such as `aten.save`, would run without the tracer's say."""
    if not any(isinstance(item, str) for item in pytree.tree_leaves(arguments)):
        return False
    return op._schema.name in FILE_OPS or not torch._C._dispatch_has_kernel(op.name())


class Walker:
    def __init__(self) -> None:
        self.graph = Graph()
        self.tracer = Tracer(self.graph)
        self.failures: Counter[tuple[str, str]] = Counter()
        self._state: dict[tuple[Any, ...], Tensor] = {}
        self._sharing: dict[int, list[Value]] = {}

    def leaf(self, name: str, data: Any, kind: InputKind) -> Any:
        """Parameters and buffers are inputs of the case, as they are to `torch.compile`."""
        if not isinstance(data, Tensor):
            return data
        if data.is_complex():
            pairs = self.leaf(name, torch.view_as_real(data.resolve_conj()), kind)
            return self.tracer.bind(working_copy(data), pairs)
        if type(data) not in (Tensor, torch.nn.Parameter) or data.layout != torch.strided:
            raise BadInput(f"{shown(name)} is not a plain, dense tensor with values")
        if kind != InputKind.USER_INPUT and not has_values(data):
            raise BadInput(f"{shown(name)} has no values: it was saved from the meta device")
        address = data.untyped_storage().data_ptr() if data.numel() and not data.is_meta else 0
        # Tied weights are one input.
        key = (address, data.storage_offset(), data.shape, data.stride(), data.dtype)
        is_state = address and kind != InputKind.USER_INPUT
        if is_state and key in self._state:
            return self._state[key]
        data = data.detach() if data.is_meta else data.detach().cpu()
        tensor, self.graph.scope = working_copy(data), name
        if is_state:
            self._state[key] = tensor
        try:
            if kind == InputKind.CONSTANT_TENSOR:
                value = self.graph.separate(self.graph.constant(data))
            else:
                value = self.graph.input(name, data)
        except Unsupported as lack:
            return self.tracer.bind(tensor, str(lack))
        if address:
            self._sharing.setdefault(address, []).append(value)
        return self.tracer.bind(tensor, value)

    def check_sharing(self) -> None:
        for values in self._sharing.values():
            if len(values) > 1 and any(value.memory.writes for value in values):
                names = " and ".join(shown(value.name) for value in values[:2])
                raise BadInput(f"{names} share memory that the model writes to; clone one of them")

    def run(self, module: GraphModule, arguments: Sequence[Any]) -> Any:
        values: dict[Node, Any] = {}
        unread = {node: len(node.users) for node in module.graph.nodes}
        remaining = iter(arguments)
        for node in module.graph.nodes:
            args, kwargs = pytree.tree_map_only(
                torch.device, lambda _: CPU, map_arg((node.args, node.kwargs), values.__getitem__)
            )
            if node.op == "output":
                return args[0]
            if node.op == "placeholder":
                values[node] = next(remaining)
            elif node.op == "get_attr":
                values[node] = module.get_submodule(node.target)
            else:
                values[node] = self.attempt(node, args, kwargs)
            for operand in node.all_input_nodes:
                unread[operand] -= 1
                if not unread[operand]:
                    del values[operand]
        raise BadInput("its graph has no outputs")

    def attempt(self, node: Node, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Goes on past an unsupported op with made-up results, so that one error names them all."""
        self.graph.scope = node.name
        is_op = isinstance(node.target, torch._ops.OpOverload)
        name = str(node.target) if is_op else getattr(node.target, "__name__", str(node.target))
        try:
            if is_op:
                return self.call_op(node.target, args, kwargs)
            if node.target in SIZE_FUNCTIONS:
                return node.target(*args, **kwargs)  # type: ignore[operator]
            if isinstance(node.target, torch._ops.HigherOrderOperator) and name in SUBGRAPH_RULES:
                return SUBGRAPH_RULES[name](self, *args, **kwargs)
            raise Unsupported()
        except Unsupported as lack:
            self.failures[name, str(lack)] += 1
        except BadInput:
            raise
        except Exception as error:
            # Made-up results may well not suit the ops that read them.
            if not self.failures:
                where = f"node {shown(node.name)} ({shown(name)})"
                raise BadInput(f"{where} fails in PyTorch: {first_line(error)}") from error
        return pytree.tree_map(self.made_up, node.meta.get("val"))

    def call_op(self, op: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if could_name_file(op, args, kwargs):
            raise Unsupported("it could read or write a file")
        if op == torch.ops.aten.view.default and not can_view(*args):
            # The device that the program was exported on may have laid the operand out otherwise.
            args = [self.tracer.bind(args[0].contiguous(), self.tracer.value(args[0])), *args[1:]]
        with self.tracer:
            return op(*args, **kwargs)

    def made_up(self, declared: Any) -> Any:
        if isinstance(declared, Tensor):
            tensor = torch.zeros(list(map(self.made_up, declared.shape)), dtype=declared.dtype)
            try:
                return self.tracer.bind(tensor, self.graph.input("", tensor))
            except Unsupported as lack:
                return self.tracer.bind(tensor, str(lack))
        if isinstance(declared, (torch.SymInt, torch.SymFloat, torch.SymBool)):
            return 1 if declared.node.hint is None else declared.node.hint
        return declared

    def cond(self, condition: Any, then: GraphModule, otherwise: GraphModule, operands: Any) -> Any:
        if not isinstance(condition, Tensor) or self.tracer.value(condition).memory.constant:
            return self.run(then if condition else otherwise, operands)
        scope = self.graph.scope
        results = []
        for when, body in ((True, then), (False, otherwise)):
            with self.tracer.branch(condition, when):
                results.append(self.run(body, operands))
        pairs = list(zip(*results))
        if not all(isinstance(a, Tensor) and a.shape == b.shape for a, b in pairs):
            raise Unsupported("branches whose results differ in shape")
        self.graph.scope = scope
        with self.tracer:
            return [torch.where(condition.reshape(()).bool(), a, b) for a, b in pairs]

    def autocast(self, device: str, dtype: Any, enabled: bool, _: Any, *body: Any) -> Any:
        if enabled and device != "cpu":
            raise Unsupported(f"autocast on {device}; save the result of run_decompositions({{}})")
        with torch.autocast("cpu", dtype if enabled else None, enabled, cache_enabled=False):
            return self.run(body[0], body[1:])

    def finish(self, specs: Sequence[Any], results: Sequence[Any], leaves: dict[str, Any]) -> None:
        """A functionalised program returns the new values of what it writes, among its outputs."""
        self.graph.scope = "output"
        for spec, result in zip(specs, results):
            try:
                if spec.kind.name.endswith("_MUTATION"):
                    with self.tracer:
                        leaves[spec.target].copy_(result)
                elif spec.kind.name in USER_OUTPUTS and not isinstance(result, (str, type(None))):
                    wide = torch.float64 if isinstance(result, float) else None
                    tensor = torch.as_tensor(result, dtype=wide)
                    tensor = self.tracer.pairs(tensor) if tensor.is_complex() else tensor
                    self.graph.outputs.append(self.graph.readable(self.tracer.value(tensor)))
            except Unsupported as lack:
                self.failures["output", str(lack)] += 1


SUBGRAPH_RULES: dict[str, Callable[..., Any]] = {
    "cond": Walker.cond,
    "wrap_with_autocast": Walker.autocast,
    "wrap_with_set_grad_enabled": lambda walker, _, body, *operands: walker.run(body, operands),
}


def translate(program: ExportedProgram, dims: list[tuple[str, int]]) -> Graph:
    signature = program.graph_signature
    nodes = [node for node in program.graph.nodes if node.op == "placeholder"]
    kinds = [spec.kind for spec in signature.input_specs]
    users = [node for node, kind in zip(nodes, kinds) if kind == InputKind.USER_INPUT]
    try:
        given = dict(zip(users, input_values(program, users, dims)))
    except (RuntimeError, TypeError, ValueError, IndexError, AttributeError) as error:
        raise BadInput(f"its inputs cannot be made: {first_line(error)}") from error
    state = {**program.state_dict, **program.constants}
    names = [spec.target or node.name for node, spec in zip(nodes, signature.input_specs)]

    walker = Walker()
    with torch.inference_mode():
        # The user's inputs come first in the case, and keep their names.
        leaves = {node: walker.leaf(node.name, given[node], InputKind.USER_INPUT) for node in users}
        for node, name, kind in zip(nodes, names, kinds):
            if node not in leaves:
                leaves[node] = walker.leaf(name, state.get(name), kind)
        arguments = [leaves[node] for node in nodes]
        results = walker.run(program.graph_module, arguments)
        walker.finish(signature.output_specs, results, dict(zip(names, arguments)))
    if walker.failures:
        raise unsupported_ops(walker.failures)
    walker.check_sharing()
    return walker.graph

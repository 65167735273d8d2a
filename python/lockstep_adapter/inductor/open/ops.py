"""The names that PyTorch's ops have in a case, and how Python spells a call of each.

A case may come from anyone, so it can name only what computes on tensors and numbers.
"""

from __future__ import annotations

import functools
import math
import operator
from typing import Any

import torch
import torch.utils.checkpoint

from lockstep_adapter import Invalid
from lockstep_adapter.switches import did_you_mean

INFIX = dict(
    pair.split(":")
    for pair in """add:+ sub:- mul:* truediv:/ floordiv:// mod:% pow:** matmul:@ and_:& or_:| xor:^
    lshift:<< rshift:>> eq:== ne:!= lt:< le:<= gt:> ge:>=""".split()
)
OPERATORS = [
    *INFIX,
    *("i" + name.rstrip("_") for name, sign in INFIX.items() if len(name) > 2 or name == "or_"),
    *"neg pos abs invert not_ getitem setitem index".split(),
]
PROPERTIES = ("T", "mT", "H", "mH", "real", "imag", "shape", "data")
HIGHER_ORDER = ("cond", "while_loop", "scan", "map_impl", "flex_attention")
# These could reach a file, another process, or memory that is no tensor's.
REFUSED = (
    *("from_file", "frombuffer", "_print", "load_tensor", "numpy", "share_memory_", "storage"),
    *("untyped_storage", "data_ptr", "backward", "register_hook", "_typed_storage"),
)
REFUSED_SPACES = ("c10d", "profiler", "debugprims", "symm_mem", "prim")


@functools.cache
def functions() -> dict[str, Any]:
    """By name. The first name of a function is the usual one."""
    bindings = [torch._C._VariableFunctions, torch._C._nn, torch._C._linalg, torch._C._fft]
    known = [
        getattr(module, name) for module in [*bindings, torch._C._special] for name in dir(module)
    ]
    known += [f for listed in torch.overrides.get_overridable_functions().values() for f in listed]
    known += [
        f
        for f in vars(torch.nn.functional).values()
        if getattr(f, "__module__", "") == "torch.nn.functional"
    ]
    known += [f for name, f in vars(torch).items() if name.startswith(("sym_", "_sym_", "_check"))]
    allowed = {id(function) for function in known if callable(function)}
    table: dict[str, Any] = {}
    for path in ("", "nn.functional.", "linalg.", "fft.", "special.", "_C._nn.", "_VF."):
        module = functools.reduce(getattr, path.split(".")[:-1], torch)
        names = dir(bindings[0]) if path == "_VF." else list(vars(module))
        for name in names:
            if name not in REFUSED and name[:2] != "__" and id(getattr(module, name)) in allowed:
                table[f"torch::{path}{name}"] = getattr(module, name)
    table["torch::utils.checkpoint.checkpoint"] = torch.utils.checkpoint.checkpoint
    table["torch::_dynamo.graph_break"] = torch._dynamo.graph_break
    table |= {f"operator::{name}": getattr(operator, name) for name in OPERATORS}
    table |= {f"math::{k}": f for k, f in vars(math).items() if callable(f) and k[0] != "_"}
    table |= {f"builtins::{f.__name__}": f for f in (abs, bool, float, int, max, min, round)}
    return table | {
        f"higher_order::{name}": getattr(torch.ops.higher_order, name, None)
        for name in HIGHER_ORDER
    }


@functools.cache
def function_names() -> dict[int, str]:
    return {id(function): name for name, function in reversed(functions().items())}


def is_method(name: str) -> bool:
    member = getattr(torch.Tensor, name, None)
    is_special = name.startswith("__") and name.strip("_").lstrip("r") not in (
        *OPERATORS,
        "div",
        "and",
        "or",
    )
    return name in PROPERTIES or (
        callable(member)
        and name not in REFUSED
        and not is_special
        and (name[0] != "_" or name[1] == "_" or hasattr(torch.ops.aten, name))
    )


def is_safe(op: Any) -> bool:
    space, _, name = op._schema.name.partition("::")
    if name in REFUSED or space.lstrip("_").startswith(REFUSED_SPACES) and space != "prims":
        return False
    # Ops that only TorchScript has include `aten::save`.
    takes_text = any("str" in str(argument.type) for argument in op._schema.arguments)
    return not takes_text or torch._C._dispatch_has_kernel(op.name())


def name_of(target: Any) -> str | None:
    """None if a case cannot call it."""
    if isinstance(target, torch._ops.OpOverload):
        return f"{target._schema.name}.{target._overloadname}" if is_safe(target) else None
    if isinstance(target, torch._ops.OpOverloadPacket):
        safe = all(is_safe(getattr(target, name)) for name in target.overloads())
        return target._qualified_op_name if safe else None
    return function_names().get(id(target))


def is_built_in(op: str) -> bool:
    return op.partition("::")[0] in (
        *("torch", "Tensor", "operator", "math", "builtins", "higher_order", "aten", "prims"),
    )


def callee(op: str) -> str:
    space, _, name = op.partition("::")
    if functions().get(op) is not None:
        prefix = {"builtins": "", "higher_order": "torch.ops.higher_order."}.get(space, space + ".")
        return (prefix + name).replace("torch.nn.functional.", "F.")
    parts = [space, *name.split(".")]
    if len(parts) <= 3 and all(part.isidentifier() and part[:2] != "__" for part in parts[::2]):
        try:
            if name_of(functools.reduce(getattr, parts, torch.ops)):
                return "torch.ops." + ".".join(parts)
        except (AttributeError, RuntimeError):
            pass
    if is_built_in(op):
        known = [
            *functions(),
            *(x for x in torch._C._dispatch_get_all_op_names() if x[:5] == "aten:"),
        ]
        raise Invalid(f"there is no op {op!a} that a case may use{did_you_mean(op, known)}")
    raise Invalid(f"there is no op {op!a}; --preload a file that defines it")


def spell_call(op: str, positional: list[str], named: list[str]) -> str:
    space, _, name = op.partition("::")
    atom = lambda text: f"({text})" if text[0] in "-0123456789" else text
    if space == "Tensor" and positional and is_method(name):
        rest = "" if name in PROPERTIES else f"({', '.join(positional[1:] + named)})"
        return f"{atom(positional[0])}.{name}{rest}"
    if space == "operator" and len(positional) == 2 and not named:
        left, right = positional
        if name in INFIX:
            return f"{f'({left})' if left[0] == '-' else left} {INFIX[name]} {right}"
        if name == "getitem":
            return f"{atom(left)}[{right}]"
    return f"{callee(op)}({', '.join(positional + named)})"

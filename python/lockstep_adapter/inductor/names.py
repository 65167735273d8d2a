"""The names of passes and ops in the installed torch, which itself ignores one that it lacks."""

from __future__ import annotations

import ast
import functools
import re
from pathlib import Path

import torch
from torch._inductor import fx_passes

PASS_FILES = {
    "pre_grad_passes": "pre_grad.py",
    "joint_graph_passes": "joint_graph.py",
    "post_grad_passes": "post_grad.py",
}


def observed_in(path: Path) -> set[str]:
    """The names that the file spells out in calls of GraphTransformObserver."""
    return {
        argument.value
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("GraphTransformObserver")
        for argument in node.args[1:2]
        if isinstance(argument, ast.Constant) and isinstance(argument.value, str)
    }


@functools.cache
def pass_switches() -> set[str]:
    """With those that run only under some settings. Numbered passes show in any compile."""
    folder = Path(fx_passes.__file__).parent
    return {
        f"{subsystem}/{name}"
        for subsystem, file in PASS_FILES.items()
        for name in observed_in(folder / file)
    }


@functools.cache
def op_names() -> set[str]:
    """As `custom_should_partition_ops` takes them: with the overload's name appended, or not."""
    names = set()
    for name in torch._C._dispatch_get_all_op_names():
        names |= {name, f"{name}.{name.partition('.')[2] or 'default'}"}
    return names


@functools.cache
def op_switches() -> set[str]:
    switches = set()
    for name in torch._C._dispatch_get_all_op_names():
        packet, _, overload = name.partition(".")
        space, _, op = packet.partition("::")
        # FX names a node after its op, or after the overload if a pass made it.
        nodes = (op, f"{op}_{overload or 'default'}")
        snake = (re.sub(r"(?<=[a-z])([A-Z])", r"_\1", node).lower() for node in nodes)
        switches |= {f"decomposition/{space}.{op}", *(f"lowerings/{node}" for node in snake)}
    return switches

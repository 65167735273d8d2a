"""The names of passes and ops in the installed torch, which itself ignores one that it lacks."""

from __future__ import annotations

import ast
import functools
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import torch
from torch._inductor import fx_passes
from torch._inductor.pattern_matcher import PatternMatcherPass

from .gate import pattern_name

PASS_FILES = {
    "pre_grad_passes": "pre_grad.py",
    "joint_graph_passes": "joint_graph.py",
    "post_grad_passes": "post_grad.py",
}
# The modules in whose globals each subsystem's patterns are.
PATTERN_MODULES = {
    "pre_grad": "pre_grad_passes",
    "joint_graph": "joint_graph_passes",
    "freezing_patterns": "joint_graph_passes",
    "post_grad": "post_grad_passes",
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
    """With those that run only under some settings."""
    folder = Path(fx_passes.__file__).parent
    return {
        f"{subsystem}/{name}"
        for subsystem, file in PASS_FILES.items()
        for name in observed_in(folder / file)
    } | {"post_grad_passes/group_batch_fusion_passes"}


def pattern_passes() -> Iterator[tuple[str, str, PatternMatcherPass]]:
    """Each with its subsystem, and the name under which it can be turned off as a whole, or ""."""
    for module, subsystem in PATTERN_MODULES.items():
        loaded = sys.modules.get(f"{fx_passes.__name__}.{module}")
        for name, value in list(vars(loaded).items()) if loaded else []:
            if name == "pass_patterns":
                found = [
                    (f"pass_pattern_{i}" * (module != "freezing_patterns"), x)
                    for i, x in enumerate(value)
                ]
            elif name in ("PRE_GRAD_PATTERNS", "POST_GRAD_PATTERNS"):
                found = [(key * (module == "post_grad"), x) for key, x in value.items()]
            else:
                found = [("", value)]
            yield from ((subsystem, key, x) for key, x in found if type(x) is PatternMatcherPass)


def holder_switches() -> set[str]:
    return {f"{subsystem}/{name}" for subsystem, name, _ in pattern_passes() if name}


def pattern_switches() -> set[str]:
    """Most are registered by the first compile."""
    return {
        f"{subsystem}/{pattern_name(entry)}"
        for subsystem, _, patterns in pattern_passes()
        for entries in patterns.patterns.values()
        for entry in entries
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

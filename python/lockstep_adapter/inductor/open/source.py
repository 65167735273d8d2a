"""An open graph as a Python function. The adapter runs the very text that a script shows."""

from __future__ import annotations

import builtins
import keyword
import math
import operator
from collections.abc import Callable, Collection
from typing import Any

import torch

from lockstep_adapter import Invalid, Json

from ..effects import FILE_NAME
from .ops import spell_call
from .terms import keyword_of, spell, value_of

MODULES = {"torch": torch, "F": torch.nn.functional, "math": math, "operator": operator}
# A script has these beside the function.
RESERVED = {*MODULES, *vars(builtins), "f", "keep", "result", "memory", "laid_out", "base64"}


def context_of(arguments: list[Json], device: str) -> str:
    """Two named arguments are not the op's own, but say what it runs under."""
    blocks = []
    for given in arguments:
        if given["key"] == "_grad":
            blocks.append("torch.enable_grad()" if value_of(given) else "torch.no_grad()")
        elif given["key"] == "_autocast":
            if not isinstance(dtype := value_of(given), (torch.dtype, type(None))):
                raise Invalid("_autocast takes a dtype or None")
            blocks.append(f"torch.autocast({device!a}, {dtype or 'enabled=False'})")
    return ", ".join(blocks)


class Source:
    def __init__(self, graph: Json, device: str) -> None:
        self.graph, self.device = graph, device
        self.names: dict[str, str] = {}
        for function in [*graph["regions"], graph]:
            results = [name for step in function["steps"] for name in step["results"]]
            for name in [function.get("name"), *function["inputs"], *results]:
                if name and name not in self.names:
                    self.add_name(name)
        self.inputs = [self.names[name] for name in graph["inputs"]]

    def add_name(self, name: str) -> None:
        plain = name.replace(".", "_").replace("::", "_")
        taken = set(self.names.values()) if plain != name or name.endswith("_") else ()
        while plain in RESERVED or keyword.iskeyword(plain) or plain in taken or plain[:2] == "__":
            plain, taken = (
                plain.lstrip("_") + "_" if plain.strip("_") else "v",
                set(self.names.values()),
            )
        if not plain.isidentifier():
            raise Invalid(f"a value cannot be named {name!a}")
        self.names[name] = plain

    def body(self, function: Json, kept: Collection[str] = ()) -> list[str]:
        lines, block = [], ""
        for step in function["steps"]:
            own = [x for x in step["arguments"] if x["key"] not in ("_grad", "_autocast")]
            call = spell_call(
                step["op"],
                [spell(x, self.names) for x in own if not x["key"]],
                [f"{keyword_of(x)}={spell(x, self.names)}" for x in own if x["key"]],
            )
            if (context := context_of(step["arguments"], self.device)) and context != block:
                lines.append(f"with {context}:")
            block = context
            results = ", ".join(self.names[name] for name in step["results"])
            results += "," * (step["unpacks"] and len(step["results"]) == 1)
            lines.append("    " * bool(block) + (f"{results} = {call}" if results else call))
            for name in (name for name in step["results"] if name in kept):
                lines.append("    " * bool(block) + f"keep({name!a}, {self.names[name]})")
        outputs = ", ".join(spell(x, self.names) for x in function["outputs"])
        is_one = len(function["outputs"]) == 1
        return [
            *lines,
            f"return {outputs}" if function["returns_one"] else f"return ({outputs}{',' * is_one})",
        ]

    def text(self, kept: Collection[str] = ()) -> str:
        """Each value in `kept` is given to the function `keep` where it is defined."""
        lines = []
        for region in self.graph["regions"]:
            inputs = ", ".join(self.names[name] for name in region["inputs"])
            lines.append(f"def {self.names[region['name']]}({inputs}):")
            lines += ["    " + line for line in self.body(region)]
        lines += self.body(self.graph, kept)
        return "\n    ".join([f"def f({', '.join(self.inputs)}):", *lines])

    def function(self, kept: Collection[str] = (), keep: Any = None) -> Callable[..., Any]:
        namespace: dict[str, Any] = MODULES | {"keep": keep}
        exec(compile(self.text(kept), FILE_NAME, "exec"), namespace)
        return namespace["f"]  # type: ignore[no-any-return]

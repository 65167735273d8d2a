"""A .pt2 file as an open graph."""

from __future__ import annotations

import argparse
from pathlib import Path

import torch
from torch.export.graph_signature import InputKind

from lockstep_adapter import Invalid, Json
from lockstep_adapter.pt2.archive import load
from lockstep_adapter.pt2.errors import BadInput, dimension
from lockstep_adapter.pt2.examples import has_values, input_values
from lockstep_adapter.terms import term

from .arguments import Store
from .capture import Writer, example_of
from .terms import Inexpressible, named, term_of


def made_up(like: torch.Tensor) -> torch.Tensor:
    generator = torch.Generator().manual_seed(0)
    numbers = torch.randn(like.shape, generator=generator)
    return (numbers if like.is_floating_point() or like.is_complex() else numbers > 0).to(
        like.dtype
    )


def read_saved(path: str, dims: list[str], store: Store) -> Json:
    try:
        program = load(Path(path))
        specs = dict(
            zip(program.graph.find_nodes(op="placeholder"), program.graph_signature.input_specs)
        )
        users = [node for node, spec in specs.items() if spec.kind == InputKind.USER_INPUT]
        given = dict(zip(users, input_values(program, users, list(map(dimension, dims)))))
    except (BadInput, argparse.ArgumentTypeError, RuntimeError, TypeError, ValueError) as error:
        raise Invalid(str(error)) from None
    state = {**program.state_dict, **program.constants}
    writer, values, terms, dynamic = Writer([], set(), True), {}, [], {}
    for node, spec in specs.items():
        value = given[node] if node in given else state.get(spec.target)
        if isinstance(value, torch.Tensor) and not has_values(value):
            if node not in given:
                raise Invalid(f"{spec.target!a} has no values: it was saved from the meta device")
            value = made_up(value)
        if value is None or isinstance(value, str):
            terms.append(term_of(value))
            continue
        values[name := writer.name(node.name)] = value
        terms.append(term("value", name))
        sizes = getattr(example_of(node), "shape", ())
        dynamic[name] = [i for i, size in enumerate(sizes) if isinstance(size, torch.SymInt)]
    try:
        returned = writer.walk(program.graph_module, terms, {})
        if lacking := [node for node in writer.cut.values()]:
            raise Inexpressible(f"what {lacking[0].name} needs")
        graph = writer.finish(list(values), returned, set())
        values |= writer.constants
        # As in `torch.compile(program.module())` under no_grad.
        plain = lambda x: x.requires_grad_(False) if torch.is_tensor(x) else x
        call = store.describe({name: plain(values[name]) for name in graph["inputs"]}, "")
    except Inexpressible as error:
        raise Invalid(f"a case cannot hold {error}") from None
    for name, argument in call.items():
        if "attributes" in argument:
            # The flag --backend says where it runs.
            argument["attributes"] = [x for x in argument["attributes"] if x["key"] != "device"]
            argument["attributes"] += [named("dynamic", dynamic[name])] if dynamic.get(name) else []
    return {"open": graph | {"calls": [call]}, "settings": {}}

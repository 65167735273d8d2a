"""Changes to the arguments of a step that are no tensors."""

from __future__ import annotations

import random
from typing import Any

import torch

from lockstep_adapter import Json

from ..open.terms import named, names_in, term_of, terms_in, value_of
from .inputs import draw_dtype

# Those at which a rewrite is tempting, and some at which it is not.
NUMBERS = [0, 1, 1, -1, 2, 3, 0.0, 1.0, 1.0, -1.0, 0.5, 2.0, -0.0, 0.3, 2.5, -1.5, True]
# These say where an op runs, or are not its arithmetic.
NOT_DRAWN = ("out", "device", "layout", "pin_memory", "generator", "non_blocking")


def drawn_for(rng: random.Random, kind: str, dtypes: list[torch.dtype]) -> Any:
    """For a type in a schema. None if there is nothing to draw."""
    kind = kind.removeprefix("Optional[").removesuffix("]")
    choices: dict[str, list[Any]] = {
        "number": NUMBERS,
        "float": [x for x in NUMBERS if type(x) is float],
        "bool": [False, True],
        "int": [-1, 0, 1, 2],
        "MemoryFormat": [torch.contiguous_format, torch.channels_last, torch.preserve_format],
    }
    choices["SymInt"] = choices["int"]
    return (
        draw_dtype(rng, dtypes) if kind == "ScalarType" else rng.choice(choices.get(kind, [None]))
    )


def other_than(rng: random.Random, value: Any, dtypes: list[torch.dtype]) -> Any:
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return rng.choice([value + 1, value - 1, value + 1, value - 1, -value, 0, 1, 2])
    if isinstance(value, float):
        return rng.choice([*NUMBERS, value * 1.5, -value])
    return draw_dtype(rng, dtypes) if isinstance(value, torch.dtype) else value


def literals_in(step: Json) -> list[Json]:
    return [x for x in terms_in(step["arguments"]) if x["kind"] in ("number", "word")]


def change_literal(rng: random.Random, step: Json, dtypes: list[torch.dtype]) -> None:
    if literals := literals_in(step):
        one = rng.choice(literals)
        one |= term_of(other_than(rng, value_of(one), dtypes)) | {"key": one["key"]}


def drop_option(rng: random.Random, step: Json, dtypes: list[torch.dtype]) -> None:
    """A sample that gives all arguments leaves the code for their defaults untried."""
    arguments = step["arguments"]
    last = sum(not x["key"] for x in arguments) - 1
    places = [i for i, x in enumerate(arguments) if i >= max(last, 1) and not names_in([x])]
    if places:
        del arguments[rng.choice(places)]


def add_option(rng: random.Random, step: Json, dtypes: list[torch.dtype]) -> None:
    """One that the ATen op of the same name has, and that the step leaves at its default."""
    name = step["op"].rpartition("::")[2].removeprefix("nn.functional.").replace(".", "_")
    packet = getattr(torch.ops.aten, name, None) if name[0] != "_" or name[1] != "_" else None
    schemas = [getattr(packet, x)._schema for x in packet.overloads()] if packet else []
    given = {*NOT_DRAWN, *(x["key"] for x in step["arguments"])}
    options = [
        x
        for schema in schemas
        for x in schema.arguments
        if x.has_default_value() and x.name not in given
    ]
    if options:
        option = rng.choice(options)
        if (value := drawn_for(rng, str(option.real_type), dtypes)) is not None:
            step["arguments"].append(named(option.name, value))

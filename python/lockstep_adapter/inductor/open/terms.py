"""The arguments of an open graph's steps: from Python's values, to them, and as source."""

from __future__ import annotations

import keyword
import math
from collections.abc import Callable, Iterator
from typing import Any

import torch

from lockstep_adapter import Invalid, Json
from lockstep_adapter.terms import term

from ..values import DTYPES

WORDS = {"None": None, "True": True, "False": False, "true": True, "false": False, "Ellipsis": ...}
TORCH_CONSTANTS = (torch.dtype, torch.layout, torch.memory_format)
MAKERS: dict[str, Any] = {"slice": slice, "device": torch.device, "complex": complex}


class Inexpressible(Exception):
    """A case has no way to say it."""


def term_of(thing: Any, of_node: Callable[[Any], Json] | None = None) -> Json:
    group = lambda head, parts: term("group", head, [term_of(x, of_node) for x in parts])
    if isinstance(thing, torch.fx.Node) and of_node:
        return of_node(thing)
    if thing is None or thing is ... or isinstance(thing, (bool, *TORCH_CONSTANTS)):
        return term("word", str(thing))
    if type(thing) in (int, float):
        return term("word" if repr(thing) in ("inf", "nan") else "number", repr(thing))
    if type(thing) is str:
        return term("string", thing)
    if isinstance(thing, (list, tuple)):
        return group("[" if isinstance(thing, list) else "(", thing)
    if isinstance(thing, slice):
        return group("slice", [thing.start, thing.stop, thing.step])
    if isinstance(thing, torch.device):
        return group("device", [str(thing)])
    if isinstance(thing, complex):
        return group("complex", [thing.real, thing.imag])
    raise Inexpressible(type(thing).__name__)


def named(key: str, thing: Any, of_node: Callable[[Any], Json] | None = None) -> Json:
    return term_of(thing, of_node) | {"key": key}


def terms_in(terms: list[Json]) -> Iterator[Json]:
    for one in terms:
        yield one
        yield from terms_in(one["items"])


def names_in(terms: list[Json]) -> list[str]:
    return [one["text"] for one in terms_in(terms) if one["kind"] == "value"]


def value_of(given: Json) -> Any:
    """For a term that names no value."""
    kind, text = given["kind"], given["text"]
    try:
        if kind == "group":
            parts = [value_of(item) for item in given["items"]]
            return parts if text == "[" else tuple(parts) if text == "(" else MAKERS[text](*parts)
        if kind == "string":
            return text
        if kind == "number" or text in ("inf", "nan"):
            return int(text) if text.lstrip("+-").isdecimal() else float(text)
        if text in WORDS:
            return WORDS[text]
        name = DTYPES[text][0] if text in DTYPES else text.removeprefix("torch.")
        if kind == "word" and isinstance(constant := vars(torch)[name], TORCH_CONSTANTS):
            return constant
    except (KeyError, TypeError, ValueError, RuntimeError):
        pass
    raise Invalid(f"PyTorch has no constant {text!a}")


def literal(value: Any) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if isinstance(value, torch.device):
        return f"torch.device({str(value)!a})"
    if isinstance(value, complex):
        return f"complex({literal(value.real)}, {literal(value.imag)})"
    return "..." if value is ... else ascii(value)


def spell(given: Json, names: dict[str, str]) -> str:
    text = given["text"]
    if given["kind"] == "value":
        return names[text]
    if given["kind"] != "group" or text not in ("[", "(", "slice"):
        return literal(value_of(given))
    parts = ", ".join(spell(item, names) for item in given["items"])
    if text == "[":
        return f"[{parts}]"
    return f"slice({parts})" if text == "slice" else f"({parts}{',' * (len(given['items']) == 1)})"


def keyword_of(given: Json) -> str:
    if not given["key"].isidentifier() or keyword.iskeyword(given["key"]):
        raise Invalid(f"an argument cannot be named {given['key']!a}")
    return str(given["key"])

"""A draft always runs on the CPU. For a GPU, the steps that name a device must name that."""

from __future__ import annotations

import functools

import torch

from lockstep_adapter import Json

from ..open.terms import named, terms_in
from .draft import Draft


def name_devices(draft: Draft) -> None:
    """In each step that takes one, since a factory would otherwise leave its result on the CPU."""

    def add(place: int) -> None:
        draft.steps[place]["arguments"].append(named("device", torch.device("cpu")))

    for place in range(len(draft.steps)):
        draft.attempt(functools.partial(add, place))


def move(graph: Json, source: str, target: str) -> None:
    steps = [step for function in [graph, *graph["regions"]] for step in function["steps"]]
    for one in (one for step in steps for one in terms_in(step["arguments"])):
        if (one["kind"], one["text"]) == ("string", source):
            one["text"] = target

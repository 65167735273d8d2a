"""Grows a module by recipes, each of which adds one op and what that needs."""

from __future__ import annotations

import functools
import random
from typing import Any

import numpy as np

from lockstep_adapter import Invalid, Json
from lockstep_adapter.switches import did_you_mean

from ..files import Files
from ..module.function import Module
from ..module.graph import to_graph
from ..module.reading import read
from ..module.writing import write
from ..settings import FLAGS, backend_of, is_for
from . import control, elementwise, products, regions, shapes
from .draft import Draft, Unfit

TRIES = 8


class Grower:
    def __init__(self, rng: random.Random, wanted: list[str]) -> None:
        listed: list[Any] = [
            *elementwise.RECIPES,
            *shapes.RECIPES,
            *products.RECIPES,
            *regions.RECIPES,
        ]
        with_bodies = functools.partial(control.control, self.grow)
        listed += [(op, weight, with_bodies) for op, weight in control.WEIGHTS.items()]
        known = {
            (x[0] if "." in x[0] else f"stablehlo.{x[0]}").replace(".", "::"): x for x in listed
        }
        for name in wanted:
            if name not in known:
                raise Invalid(
                    f"no op {name!a} of StableHLO can be generated{did_you_mean(name, known)}"
                )
        # A rewrite needs certain ops side by side, which is likelier among a few.
        few = rng.choices(listed, [x[1] for x in listed], k=rng.randint(3, 10))
        self.recipes = [known[name] for name in wanted] or (few if rng.random() < 0.6 else listed)

    def grow(self, d: Draft, count: int) -> None:
        for _ in range(count * TRIES):
            op, _, recipe = d.rng.choices(
                self.recipes, [x[1] ** (1 if len(self.recipes) > 10 else 0) for x in self.recipes]
            )[0]
            steps = len(d.homes[-1].steps)
            try:
                recipe(d, op)
            except Unfit:
                del d.homes[-1].steps[steps:]
                continue
            if not (count := count - 1):
                return


def generate(request: Json, files: Files, scratch: str) -> Json:
    rng = random.Random(f"{request['seed']} {request['index']}")
    d, grower, settings = Draft(rng, request["dtypes"]), Grower(rng, request["ops"]), {}
    count = request["nodes"] or rng.randint(2, 6)
    if parent := request.get("parent"):
        subject = files.subject(parent["open"])
        d.main = d.homes[0] = subject.module.main
        d.types, d.arrays, count = d.main.types(), subject.calls[0], rng.randint(1, 2)
        d.hidden = {name for name, x in d.types.items() if not x.is_tensor or "E" in x.dtype}
    with np.errstate(all="ignore"):
        grower.grow(d, count)
    main = d.main
    used = {name for step in main.steps for name in step.uses()}
    made = [
        name for step in main.steps if step.uses() for name in step.results if name not in d.hidden
    ]
    main.outputs = [name for name in made if name not in used or d.chance(0.08)]
    if not main.outputs:
        return {}
    main.sweep()
    used = {name for step in main.steps for name in step.uses()}
    arrays = [np.asarray(x) for name, x in zip(main.inputs, d.arrays) if name in used]
    main.inputs = {name: type for name, type in main.inputs.items() if name in used}
    donated = {name: 0 for name in main.inputs if d.chance(0.7)} if d.chance(0.3) else {}
    for name, values in FLAGS.items():
        if is_for(name, backend_of(request["settings"])) and d.chance(0.03):
            settings[name] = rng.choice(values[1:])
    module = read(write(Module(main, donated)))
    return {"open": to_graph(module, [arrays], scratch), "settings": settings}

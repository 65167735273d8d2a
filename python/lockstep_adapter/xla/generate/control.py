"""Recipes for loops, branches and calls, whose bodies grow like any function."""

from __future__ import annotations

from collections.abc import Callable

from ..module.function import Function
from ..module.types import Type
from .draft import Draft, Unfit

MOST_DEPTH = 3
Grow = Callable[[Draft, int], None]


def result_like(d: Draft, type: Type, fallback: str) -> str:
    """It should depend on what the region has computed."""
    own = [
        x for step in d.homes[-1].steps if step.operands for x in step.results if x not in d.hidden
    ]
    fitting = [x for x in own if d.types[x].shape == type.shape and d.types[x].kind != "c"]
    if not fitting or type.kind == "c":
        return fallback
    x = fitting[-1] if d.types[fitting[-1]] == type else d.emit("convert", fitting[-1:], type)
    return d.emit(d.rng.choice(["add", "maximum"]), [fallback, x]) if d.chance(0.4) else x


def scanned(d: Draft, x: str, counter: str, grow: Grow) -> str:
    """Updates the row that the counter names, from that row or its neighbour."""
    type, scalar = d.types[x], d.types[counter]
    row = type.shaped([1, *type.shape[1:]])
    zeros = [d.constant(0, scalar)] * (type.rank - 1)
    at = lambda: (
        counter
        if d.chance(0.7)
        else d.emit("add", [counter, d.constant(d.rng.choice([1, -1]), scalar)])
    )
    old = d.emit(
        "dynamic_slice",
        [d.rng.choice([x, d.like(type)]), at(), *zeros],
        row,
        slice_sizes=[*row.shape],
    )
    grow(d, d.rng.randint(0, 2))
    return d.emit("dynamic_update_slice", [x, result_like(d, row, old), at(), *zeros])


def loop(d: Draft, grow: Grow) -> None:
    scalar = Type(d.rng.choice(["i32", "i32", "i32", "i64", "u32", "i8"]))
    carried = [d.pick("fiubc")[0] for _ in range(d.rng.randint(1, 3))]
    types = [scalar, *(d.types[x] for x in carried)]
    trips, step = d.rng.choice([0, 1, 2, 2, 3, 5]), d.rng.choice([1, 1, 1, 2, 3, -1])
    first = d.rng.choice([0, 0, 1, 2]) + (trips + 1) * (step < 0)
    is_inclusive = d.chance(0.3) and first + trips * step > 0
    last = first + trips * step - is_inclusive * (1 if step > 0 else -1)
    given = lambda n: (
        d.constant(n, scalar) if d.chance(0.8) else d.input(scalar.numpy.type(n), scalar)
    )
    start = given(first)
    with d.region(types) as test:
        direction = ("L" if step > 0 else "G") + ("E" if is_inclusive else "T")
        test.outputs = [d.compare(next(iter(test.inputs)), given(last), direction)]
    with d.region(types) as body:
        counter, *values = body.inputs
        grow(d, d.rng.randint(0, 3))
        can_scan = lambda x: d.types[x].rank and d.types[x].size and d.chance(0.4)
        results = [
            scanned(d, x, counter, grow)
            if can_scan(x)
            else x
            if d.chance(0.2)
            else result_like(d, d.types[x], x)
            for x in values
        ]
        if types[1] == types[-1] and d.chance(0.3):
            results[0], results[-1] = results[-1], results[0]
        body.outputs = [
            d.emit("add" if step > 0 else "subtract", [counter, d.constant(abs(step), scalar)]),
            *results,
        ]
    d.emit_all("while", [start, *carried], types, [test, body])


def branch(d: Draft, op: str, grow: Grow) -> None:
    values = [d.pick("fiubc")[0] for _ in range(d.rng.randint(1, 2))]
    count, regions = 2 if op == "if" else d.rng.randint(1, 3), []
    index = d.like(Type("bool")) if op == "if" else d.indices((), count - 1, "i32")
    for _ in range(count):
        with d.region([]) as region:
            grow(d, d.rng.randint(0, 3))
            region.outputs = [result_like(d, d.types[x], x) for x in values]
        regions.append(region)
    d.emit_all(op, [index], [d.types[x] for x in values], regions)


def call(d: Draft, grow: Grow) -> None:
    """The function takes what its body would capture, and may be called twice."""
    with d.region([]) as body:
        grow(d, d.rng.randint(1, 3))
    if not body.steps or body.steps[-1].results.keys() & d.hidden:
        raise Unfit
    outputs = [*body.steps[-1].results]
    operands = Function({}, body.steps, outputs).captures()
    function = Function({x: d.types[x] for x in operands}, body.steps, outputs, "helper")
    for _ in range(d.rng.randint(1, 2)):
        results = d.emit_all("func.call", operands, [d.types[x] for x in outputs], callee=function)
        # A scalar may be the bound of a loop.
        by_type = {d.types[x]: x for x in results if d.types[x].rank}
        operands = [by_type.get(d.types[x], x) for x in operands]


def control(grow: Grow, d: Draft, op: str) -> None:
    if len(d.homes) >= MOST_DEPTH:
        raise Unfit
    loop(d, grow) if op == "while" else call(d, grow) if op == "func.call" else branch(d, op, grow)


WEIGHTS = {"while": 4, "case": 1.2, "if": 0.8, "func.call": 1}

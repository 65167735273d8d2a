"""A module as it grows: the values that a new step may use, and new ones to fit."""

from __future__ import annotations

import itertools
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..module.attributes import dense_text
from ..module.function import Function, Step
from ..module.types import CASE_DTYPES, Array, Type

SIZES = [1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 9, 16, 17, 31, 33, 64, 130]
MOST_ELEMENTS, MOST_LISTED_ELEMENTS = 5000, 64
# What rewrites look for.
NUMBERS = [0, 0, 1, 1, -1, 2, 2, 0.5, 3, 4, -2, 8, 0.1, 7, -0.0]
EDGES = [0.0, -0.0, 1, -1, np.inf, -np.inf, np.nan, 1e-40, 100, -100, 1e4, 1e-4]


class Unfit(Exception):
    """A recipe has nothing to work with."""


class Draft:
    def __init__(self, rng: random.Random, dtypes: list[str]) -> None:
        self.rng, self.numbers = rng, np.random.RandomState(rng.getrandbits(32))
        self.dtypes = dtypes or CASE_DTYPES
        self.is_free = not dtypes
        weights = [
            {"f32": 12, "i32": 4, "bf16": 3, "f16": 2, "f64": 2}.get(x, 0.6) for x in self.dtypes
        ]
        self.usual = rng.choices(self.dtypes, weights, k=2)
        self.has_edges = rng.random() < 0.15
        self.main = Function({}, [], [])
        self.homes = [self.main]  # The regions that are open, from the outermost.
        self.arrays: list[Array] = []
        self.types: dict[str, Type] = {}
        self.hidden: set[str] = set()  # Values that only their own recipe uses.
        self.names = (f"t{number}" for number in itertools.count())

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    def some(self, items: Any, least: int = 0) -> list[Any]:
        return self.rng.sample([*items], self.rng.randint(min(least, len(items)), len(items)))

    def dtype(self, kinds: str = "fiub") -> str:
        fitting = [x for x in self.dtypes if Type(x).kind in kinds]
        usual = [x for x in self.usual if x in fitting]
        if not fitting:
            raise Unfit
        return self.rng.choice(usual if usual and self.chance(0.85) else fitting)

    def shape(self, least_rank: int = 0, most: int = MOST_ELEMENTS // 4) -> tuple[int, ...]:
        shape = [
            self.rng.choice(SIZES)
            for _ in range(max(least_rank, self.rng.choice([0, 1, 1, 2, 2, 2, 3, 3, 4])))
        ]
        while np.prod(shape) > most:
            shape[int(np.argmax(shape))] //= 2
        if shape and self.chance(0.005):
            shape[self.rng.randrange(len(shape))] = 0
        return tuple(shape)

    def data(self, type: Type, bounds: tuple[int, int] | None = None) -> Array:
        numbers, shape = self.numbers, type.shape
        if type.kind == "c":
            return (numbers.randn(*shape, 2) @ [1, 1j]).astype(type.numpy)
        if type.kind == "f":
            values = np.array(
                numbers.randint(-4, 5, shape)
                if self.chance(0.25)
                else numbers.standard_normal(shape),
                float,
            )
            if self.has_edges:
                values = np.where(
                    numbers.random_sample(shape) < 0.1, numbers.choice(EDGES, shape), values
                )
        elif type.kind == "b":
            values = numbers.random_sample(shape) < 0.5
        elif bounds or self.chance(0.8):
            low, high = bounds or (-9, 9)
            values = numbers.randint(max(low, 0) if type.kind == "u" else low, high + 1, shape)
        else:
            info = np.iinfo(type.numpy)
            ends = np.array([info.min, info.max, info.max // 2 + 1, 0, 1], type.numpy)
            anything = numbers.randint(info.min, info.max, shape, type.numpy)
            values = np.where(
                numbers.random_sample(shape) < 0.4, numbers.choice(ends, shape), anything
            )
        return np.asarray(values).astype(type.numpy)

    def define(self, types: list[Type]) -> dict[str, Type]:
        if any(type.size > MOST_ELEMENTS or min(type.shape, default=0) < 0 for type in types):
            raise Unfit
        made = {next(self.names): type for type in types}
        self.types |= made
        return made

    def emit_all(
        self, op: str, operands: list[str], types: list[Type], regions: Any = (), **attributes: Any
    ) -> list[str]:
        op = op if "." in op else f"stablehlo.{op}"
        self.homes[-1].steps.append(
            step := Step(op, [*operands], self.define(types), attributes, [*regions])
        )
        return [*step.results]

    def emit(
        self,
        op: str,
        operands: list[str],
        type: Type | None = None,
        regions: Any = (),
        **attributes: Any,
    ) -> str:
        return self.emit_all(
            op, operands, [type or self.types[operands[0]]], regions, **attributes
        )[0]

    def input(self, array: Array, type: Type) -> str:
        self.main.inputs |= (made := self.define([type]))
        self.arrays.append(array)
        return next(iter(made))

    def constant(self, value: Any, type: Type) -> str:
        array = (
            np.asarray(value).astype(type.numpy)
            if np.asarray(value).dtype != object
            else np.array(value, type.numpy)
        )
        if type.shape and not array.ndim and self.chance(0.5):
            return self.emit(
                "broadcast_in_dim",
                [self.constant(array, type.shaped(()))],
                type,
                broadcast_dimensions=[],
            )
        return self.emit("constant", [], type, value=dense_text(array, type))

    def leaf(self, array: Array, type: Type) -> str:
        is_constant = type.size <= MOST_LISTED_ELEMENTS and self.chance(0.25)
        return self.constant(array, type) if is_constant else self.input(array, type)

    def indices(self, shape: Any, most: int, dtype: str = "") -> str:
        """Some are out of range, which XLA gives a meaning."""
        type = Type(dtype or self.index_dtype(), tuple(shape))
        bounds = (-2, most + 3) if self.chance(0.25) else (0, max(most, 0))
        return self.leaf(self.data(type, bounds), type)

    def index_dtype(self) -> str:
        return self.rng.choice(["i32"] * 6 + ["i64", "i64", "u32", "i16", "u8", "u64", "i8"])

    def existing(self, fits: Callable[[Type], bool], share: float) -> str | None:
        """Later values are likelier, so that steps form chains."""
        seen = [x for home in self.homes for x in home.inputs]
        seen += [
            x for home in self.homes for step in home.steps if step.operands for x in step.results
        ]
        if not (
            fitting := [x for x in seen if x not in self.hidden and fits(self.types[x])]
        ) or not self.chance(share):
            return None
        return fitting[max(self.rng.randrange(len(fitting)) for _ in range(3))]

    def pick(self, kinds: str = "fiub", least_rank: int = 0) -> tuple[str, Type]:
        name = self.existing(lambda x: x.kind in kinds and x.rank >= least_rank, 0.93)
        if name is None:
            type = Type(self.dtype(kinds), self.shape(least_rank))
            name = self.leaf(self.data(type), type)
        return name, self.types[name]

    def like(self, type: Type) -> str:
        if name := self.existing(lambda x: x == type, 0.45):
            return name
        if self.chance(0.35):
            return self.constant(self.rng.choice(NUMBERS), type)
        if type.shape and self.chance(0.25):
            axes = sorted(self.some(range(type.rank)))
            smaller = self.like(type.shaped(type.shape[i] for i in axes))
            return self.emit("broadcast_in_dim", [smaller], type, broadcast_dimensions=axes)
        if type.kind == "b" and (
            name := self.existing(lambda x: x.shape == type.shape and x.kind in "fiu", 0.7)
        ):
            return self.compare(name, self.like(self.types[name]))
        return self.leaf(self.data(type), type)

    def compare(self, a: str, b: str, direction: str = "", total: bool = False) -> str:
        direction = direction or self.rng.choice(["EQ", "NE", "LT", "LE", "GT", "GE"])
        attributes = {"comparison_direction": f"#stablehlo<comparison_direction {direction}>"}
        if total and self.types[a].kind == "f":
            attributes["compare_type"] = "#stablehlo<comparison_type TOTALORDER>"
        return self.emit("compare", [a, b], self.types[a].of("bool"), **attributes)

    @contextmanager
    def region(self, types: list[Type]) -> Iterator[Function]:
        self.homes.append(region := Function(self.define(types), [], []))
        try:
            yield region
        finally:
            self.homes.pop()

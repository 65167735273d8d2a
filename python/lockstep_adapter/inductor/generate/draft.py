"""An open graph in the making. Each edit is run eagerly, and taken back unless it is sound."""

from __future__ import annotations

import copy
import random
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from lockstep_adapter import Json, Settings, Tensor
from lockstep_adapter.terms import term

from ..calls.shadow import written_arguments
from ..calls.tensors import Saved, is_plain, tensors_in
from ..calls.undefined import has_stray_index
from ..open.arguments import OUR_DTYPES, Arguments, Store, bytes_of
from ..open.source import Source
from ..open.terms import names_in, term_of

MOST_ELEMENTS, SURELY_SMALL, MOST_ATEN_OPS = 400_000, 600, 300


class Unsound(BaseException):
    """No case should hold this. It is no Exception, since those are what eager says of a call."""


class Name(str):
    """Stands for a value among an op's arguments."""


def as_term(thing: Any) -> Json:
    if isinstance(thing, Name):
        return term("value", str(thing))
    if isinstance(thing, (list, tuple)):
        return term("group", "[" if isinstance(thing, list) else "(", [*map(as_term, thing)])
    return term_of(thing)


def places_of(tensor: torch.Tensor) -> torch.Tensor:
    """Where each element begins in its memory."""
    count, size = tensor.untyped_storage().nbytes(), tensor.element_size()
    layout = tensor.shape, tensor.stride(), tensor.storage_offset()
    return torch.arange(0, count, size).as_strided(*layout)


class Budget(TorchDispatchMode):
    """Some ops are a loop over others, which the compiler unrolls at the cost of many cases."""

    def __init__(self) -> None:
        super().__init__()
        self.left = MOST_ATEN_OPS

    def __torch_dispatch__(self, op: Any, kinds: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.left -= not op.is_view
        if self.left < 0:
            raise Unsound
        return op(*args, **kwargs or {})


class Guard(TorchDispatchMode):
    """Stops an op that is too large, or whose result depends on the order of its writes."""

    def __torch_dispatch__(self, op: Any, kinds: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        operands = tensors_in((args, kwargs))
        if not all(map(is_plain, operands)) or has_stray_index(op, args):
            raise Unsound
        if not op.is_view and sum(x.numel() for x in operands) > SURELY_SMALL:
            self.foresee(op, args, kwargs)
        given = [args[i] if i < len(args) else kwargs.get(key) for i, key in written_arguments(op)]
        targets = tensors_in(given) if torch.Tag.inplace_view not in op.tags else []
        for target in targets:
            self.check_write(target, operands, torch.Tag.pointwise in op.tags)
        shapes, result = [x.shape for x in targets if x.numel()], op(*args, **kwargs)
        # An `out` of another size is deprecated.
        if len(shapes) == len(targets) and shapes != [x.shape for x in targets]:
            raise Unsound
        if not all(is_plain(x) and x.numel() <= MOST_ELEMENTS for x in tensors_in(result)):
            raise Unsound
        return result

    @staticmethod
    def foresee(op: Any, args: Any, kwargs: Any) -> None:
        try:
            args, kwargs = tree_map_only(torch.Tensor, lambda x: x.to("meta"), (args, kwargs))
            results = tensors_in(op(*args, **kwargs))
        except Exception:
            return
        if any(x.numel() > MOST_ELEMENTS for x in results):
            raise Unsound

    @staticmethod
    def check_write(target: torch.Tensor, operands: list[torch.Tensor], pointwise: bool) -> None:
        if not target.numel():
            return
        places = places_of(target)
        if not target.is_contiguous() and len(places.unique()) < target.numel():
            raise Unsound
        others = [x for x in operands if x.untyped_storage() is target.untyped_storage()]
        for other in others if len(others) > 1 else []:
            is_itself = pointwise and torch.equal(places, places_of(other))
            if not is_itself and torch.isin(places_of(other), places).any():
                is_only_target = other is target and sum(x is target for x in others) == 1
                if not is_only_target:
                    raise Unsound


class Inline(Store):
    """Sends the values along, since no file would be removed."""

    def write(self, tensor: torch.Tensor) -> Json:
        dense = torch.empty(tensor.shape, dtype=tensor.dtype).copy_(tensor)
        return Tensor(OUR_DTYPES[dense.dtype], list(dense.shape), bytes(bytes_of(dense))).write()


class Draft:
    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.steps: list[Json] = []
        self.regions: list[Json] = []
        self.calls: list[Json] = [{}]  # No op is ever given these very tensors.
        self.also_returned: list[str] = []
        self.settings: Settings = {}
        self.values: Json = {}  # As the first call leaves them.
        self.settled = 0  # So many steps keep their arguments.
        self.raises = False  # Then no edit may follow.

    def load(self, graph: Json, settings: Settings) -> None:
        self.steps, self.regions, self.settings = graph["steps"], graph["regions"], dict(settings)
        self.also_returned = names_in(graph["outputs"])
        names = {name: f"v{i}" for i, name in enumerate(graph["inputs"])}
        made = [Arguments(call, names, "cpu").make(Store("")) for call in graph["calls"]]
        self.calls = [{name: call[names[name]] for name in names} for call in made]
        self.values = self.run(self.calls[0])

    def chance(self, share: float) -> bool:
        return self.rng.random() < share

    def new_name(self, prefix: str) -> Name:
        taken = {*self.calls[0], *(region["name"] for region in self.regions)}
        taken.update(name for step in self.steps for name in step["results"])
        return next(x for i in range(len(taken) + 1) if (x := Name(f"{prefix}{i}")) not in taken)

    def tensors(self) -> dict[Name, torch.Tensor]:
        return {Name(name): x for name, x in self.values.items() if torch.is_tensor(x)}

    def add_input(self, value: Any) -> Name:
        name = self.new_name("x" if torch.is_tensor(value) else "n")
        for call in self.calls:
            call[name] = value
        return name

    def step_of(self, op: str, args: Any, kwargs: Json) -> Json:
        arguments = [*map(as_term, args), *(as_term(x) | {"key": k} for k, x in kwargs.items())]
        return {"results": [self.new_name("v")], "unpacks": False, "op": op, "arguments": arguments}

    def add_step(self, op: str, args: Any, kwargs: Json) -> list[Name]:
        """A sequence is unpacked."""
        self.steps.append(step := self.step_of(op, args, kwargs))
        result = self.run(self.calls[0])[step["results"][0]]
        if result is None or isinstance(result, (tuple, list)):
            step["results"], step["unpacks"] = [], bool(result)
            for _ in result or ():
                step["results"].append(self.new_name("v"))
        if len(step["results"]) > 8:
            raise Unsound
        return [*map(Name, step["results"])]

    def graph(self) -> Json:
        used = {name for step in self.steps for name in names_in(step["arguments"])}
        results = [name for step in self.steps for name in step["results"]]
        outputs = [name for name in results if name not in used or name in self.also_returned]
        return {
            "inputs": [name for name in self.calls[0] if name in used],
            "steps": self.steps,
            "outputs": [term("value", name) for name in outputs],
            "returns_one": False,
            "regions": self.regions,
        }

    def run(self, call: Json) -> Json:
        graph, values = self.graph(), {}
        memories: dict[int, Any] = {}
        for name in graph["inputs"]:
            values[name] = x = call[name]
            if torch.is_tensor(x):
                memory = x.untyped_storage()
                memory = memories.setdefault(id(memory), memory.clone())
                values[name] = Saved(x, name, memory).upon(memory)
                values[name].requires_grad_(x.requires_grad and x.is_leaf)
        results = [name for step in self.steps for name in step["results"]]
        function = Source(graph, "cpu").function(results, values.__setitem__)
        torch.manual_seed(0)
        autocast = self.settings.get("autocast", "none")
        casting = torch.autocast("cpu", getattr(torch, autocast, None), autocast != "none")
        with Guard(), Budget(), casting:
            function(*[values[name] for name in graph["inputs"]])
        return values

    def attempt(self, edit: Callable[[], Any], must_raise: bool = False) -> bool:
        """`edit` may return False, or raise."""
        steps, calls = copy.deepcopy(self.steps), [dict(call) for call in self.calls]
        rest = [*self.regions], [*self.also_returned], dict(self.settings)
        try:
            if not self.raises and edit() is not False:
                values = [self.run(call) for call in self.calls]
                is_value = lambda x: torch.is_tensor(x) or type(x) in (bool, int, float)
                if not must_raise and all(map(is_value, values[0].values())):
                    self.values = values[0]
                    return True
        except Unsound:
            pass
        except Exception:
            if must_raise and self.steps != steps:
                self.raises = True
                return True
        self.steps, self.calls = steps, calls
        self.regions, self.also_returned, self.settings = rest
        return False

    def finish(self) -> Json:
        graph, store = self.graph(), Inline("")
        calls = [
            store.describe({k: call[k] for k in graph["inputs"]}, "cpu") for call in self.calls
        ]
        return {"open": graph | {"calls": calls}, "settings": self.settings}

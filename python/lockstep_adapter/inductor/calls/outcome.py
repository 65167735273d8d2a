"""What a run has done: what it returned, wrote and changed, as a table of results."""

from __future__ import annotations

import functools
import types
from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from .holders import MISSING, attribute, container_of, dict_of, read, slots_of
from .origins import Hazard, origin_of_class
from .snapshot import SCALARS, Scene, is_walked
from .tensors import Saved, Storage, is_plain, layout_of, same_bytes

OUTPUT, WRITTEN, STATE, GRADIENT = "output", "written", "state", "gradient"


class Key(NamedTuple):
    role: str
    path: str  # A Python expression for it.

    def __str__(self) -> str:
        words = {OUTPUT: "{}", GRADIENT: "the gradient of {}"}
        return words.get(self.role, "{} after the call").format(self.path)


@dataclass(frozen=True)
class Described:
    """An object, as "a list" or "the same object as x"."""

    words: str

    def __repr__(self) -> str:
        return self.words


@dataclass
class Outcome:
    results: dict[Key, Any] = field(default_factory=dict)
    # Those that the other side may lack, since a library keeps them.
    optional: set[Key] = field(default_factory=set)
    before: dict[Key, Saved] = field(default_factory=dict)  # For a side that left one alone.
    # For each returned tensor, the paths of the others with which it shares memory.
    aliases: dict[Key, set[str]] = field(default_factory=dict)
    error: Exception | None = None
    draws: list[torch.Tensor] = field(default_factory=list)  # The generators' states at its end.

    def tensors(self) -> dict[Key, torch.Tensor]:
        return {key: x for key, x in self.results.items() if isinstance(x, torch.Tensor)}

    def replace_tensors(self, replace: Callable[[torch.Tensor], torch.Tensor]) -> None:
        self.results |= {key: replace(tensor) for key, tensor in self.tensors().items()}


# In more memory than this, tensors count as overlapping if they lie among each other.
MOST_MARKED_BYTES = 1 << 26


def span_of(tensor: torch.Tensor) -> tuple[int, int]:
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride()))
    first = tensor.storage_offset() * tensor.element_size()
    return first, first + (last + 1) * tensor.element_size()


def overlap(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Of two tensors in one storage. The columns of a matrix lie among each other, and do not."""
    (first, end), (other_first, other_end) = span_of(a), span_of(b)
    if first >= other_end or other_first >= end:
        return False
    if first == other_first or end == other_end:
        return True
    start = min(first, other_first)
    size = max(end, other_end) - start
    if size > MOST_MARKED_BYTES or max(a.numel(), b.numel()) > MOST_MARKED_BYTES:
        return True
    marks = torch.zeros(size, dtype=torch.bool, device="cpu")

    def bytes_of(x: torch.Tensor) -> torch.Tensor:
        strides = [step * x.element_size() for step in x.stride()]
        return marks.as_strided((*x.shape, x.element_size()), (*strides, 1), span_of(x)[0] - start)

    bytes_of(a).fill_(True)
    return bool(bytes_of(b).any())


def is_unchanged(old: Any, new: Any) -> bool:
    return old is new or (isinstance(new, SCALARS) and type(old) is type(new) and old == new)


def public_notes(tensor: torch.Tensor) -> list[tuple[str, Any]]:
    return [(name, note) for name, note in vars(tensor).items() if not name.startswith("_")]


class Collector:
    def __init__(self, scene: Scene) -> None:
        self.scene, self.outcome = scene, Outcome()
        snapshot = scene.snapshot
        self.known = {id(scene.swap(x)): path for x, path in snapshot.paths.values()}
        self.inputs = [(saved, scene.swap(saved.original)) for saved in snapshot.tensors.values()]
        self.given = {id(tensor) for _, tensor in self.inputs}

    def refuse_as_keys(self, path: str, keys: Iterable[Any]) -> None:
        """Nothing tells which of one run's new tensors is which of another's."""
        if any(isinstance(key, torch.Tensor) and id(key) not in self.given for key in keys):
            raise Hazard(f"{path} has a new tensor as a key or a member")

    def visit(self, role: str, path: str, thing: Any, optional: bool) -> None:
        key, kind, results = Key(role, path), type(thing), self.outcome.results
        if optional:
            self.outcome.optional.add(key)
        if isinstance(thing, torch.Tensor):
            if not is_plain(thing):
                raise Hazard(f"{path} is a {kind.__name__} that cannot be compared")
            results[key] = thing
            if id(thing) not in self.known and (notes := public_notes(thing)):
                self.known[id(thing)] = path
                for name, note in notes:
                    self.visit(role, f"{path}.{name}", note, True)
        elif kind.__module__ == "numpy":
            raise Hazard("it computes with NumPy")
        elif isinstance(thing, SCALARS):
            results[key] = thing
        elif id(thing) in self.known and not isinstance(thing, tuple):
            results[key] = Described(f"the same object as {self.known[id(thing)]}")
        else:
            results[key] = Described("missing" if thing is MISSING else f"a {kind.__name__}")
            self.known[id(thing)] = path
            self.visit_parts(role, path, thing, optional)

    def visit_parts(self, role: str, path: str, thing: Any, optional: bool) -> None:
        kind: Any = type(thing)
        if kind is types.FunctionType:
            for name, cell in zip(thing.__code__.co_freevars, thing.__closure__ or ()):
                self.visit(role, f"{name} in {path}", attribute(cell, "cell_contents"), True)
            return
        if kind is functools.partial:
            self.visit(role, f"{path}.args", thing.args, optional)
            return self.visit(role, f"{path}.keywords", thing.keywords, optional)
        if isinstance(thing, (set, frozenset)):
            return self.refuse_as_keys(path, thing)
        if not is_walked(kind) or isinstance(thing, (type, types.ModuleType)):
            return
        if isinstance(thing, tuple) or container_of(kind):
            items = enumerate(thing) if isinstance(thing, tuple) else read(thing, None)
            for place, (key, part) in enumerate(items):
                self.refuse_as_keys(path, [key])
                shown = repr(key) if isinstance(key, SCALARS) else f"key {place}"
                self.visit(role, f"{path}[{shown}]", part, optional)
            return
        optional |= origin_of_class(kind) in ("torch", "library")
        for name, part in [*(dict_of(thing) or {}).items(), *read(thing, slots_of(kind))]:
            self.visit(role, f"{path}.{name}", part, optional)

    def visit_holders(self) -> None:
        snapshot = self.scene.snapshot
        for holder, start in zip(snapshot.holders, self.scene.start):
            now = read(holder.thing, holder.names)
            if len(now) == len(start) and all(a[1] is b[1] for a, b in zip(now, start)):
                continue
            if isinstance(holder.thing, set):
                self.refuse_as_keys(holder.path, holder.thing)
                continue
            self.refuse_as_keys(holder.path, (key for key, _ in now))
            tag = lambda key: key if isinstance(key, SCALARS) else self.known.get(id(key), "…")
            before = {tag(key): (x, old) for (key, x), (_, old) in zip(start, holder.items)}
            after = {tag(key): value for key, value in now}
            for key in {**before, **after}:
                (old, original), new = before.get(key, (MISSING, None)), after.get(key, MISSING)
                if is_unchanged(old, new) or str(key).startswith("__"):
                    continue
                path = holder.path_of(key)
                self.visit(STATE, path, new, not holder.is_users)
                if id(original) in snapshot.tensors:
                    self.outcome.before[Key(STATE, path)] = snapshot.tensors[id(original)]

    def visit_inputs(self, written: Container[Storage]) -> None:
        same: dict[tuple[int, int], bool] = {}
        for saved, tensor in self.inputs:
            storage = tensor.untyped_storage()
            if (pair := (id(storage), id(saved.memory))) not in same:
                same[pair] = same_bytes(storage, saved.memory)
            if not same[pair] or storage in written or layout_of(tensor) != saved.layout:
                self.outcome.results[Key(WRITTEN, saved.path)] = tensor
                self.outcome.before[Key(WRITTEN, saved.path)] = saved
            for name, note in public_notes(tensor):
                was = self.scene.swap(saved.notes.get(name, MISSING))
                if not is_unchanged(was, note):
                    self.visit(STATE, f"{saved.path}.{name}", note, False)
            old = saved.grad and self.scene.swap(saved.grad.original)
            if tensor.is_leaf and tensor.grad is not old:
                self.visit(STATE, f"{saved.path}.grad", tensor.grad, False)
                if saved.grad:
                    self.outcome.before[Key(STATE, f"{saved.path}.grad")] = saved.grad

    def refuse_written_arrays(self) -> None:
        snapshot = self.scene.snapshot
        for number, kept in snapshot.others.items():
            if type(kept).__name__ == "ndarray" and not kept.dtype.hasobject:
                array, path = snapshot.paths[number]
                if self.scene.swap(array).tobytes() != kept.tobytes():
                    raise Hazard(f"it writes to the NumPy array {path}")

    def find_aliases(self) -> None:
        outcome = self.outcome
        wanted = {
            key: tensor
            for key, tensor in outcome.tensors().items()
            if key.role == OUTPUT and key not in outcome.optional
        }
        sharing = defaultdict(list)
        named = [(key.path, tensor) for key, tensor in wanted.items()]
        for path, tensor in named + [(saved.path, x) for saved, x in self.inputs]:
            if tensor.numel():
                sharing[id(tensor.untyped_storage())].append((path, tensor))
        for key, tensor in wanted.items():
            others = sharing[id(tensor.untyped_storage())] if tensor.numel() else []
            outcome.aliases[key] = {
                path for path, other in others if path != key.path and overlap(tensor, other)
            }


def collect(scene: Scene, returned: Any, written: Container[Storage]) -> Outcome:
    """An input that is `written` is a result, even if it holds what it held before."""
    collector = Collector(scene)
    collector.visit(OUTPUT, "result", returned, False)
    collector.visit_holders()
    collector.visit_inputs(written)
    collector.refuse_written_arrays()
    collector.find_aliases()
    return collector.outcome

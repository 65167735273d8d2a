"""All that a function can reach, as it was before a call, so that the call can be made again.

A scene puts that state back in place, in the program's own objects but with a stand-in for each
tensor, and afterwards leaves the objects as it found them. So a second run sees what the first saw,
and the program's tensors are never touched.
"""

from __future__ import annotations

import contextvars
import copy
import enum
import functools
import io
import itertools
import random
import sys
import types
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch

from .holders import MISSING, Items, Names, container_of, dict_of, read, slots_of, write
from .origins import OURS, Hazard, origin_of, origin_of_class
from .tensors import Copies, Saved, StandIns, Storage, is_plain

MOST_OBJECTS = 1_000_000
SCALARS = (bool, int, float, complex, str, bytes, type(None), torch.dtype, torch.device, enum.Enum)
# Their objects belong to the process, and not to a call.
NOT_WALKED = (
    *("logging", "threading", "weakref", "_weakrefset", "queue", "multiprocessing", "concurrent"),
    *("asyncio", "typing", "importlib", "_frozen_importlib", "_pytest", "lockstep_adapter"),
    *("torch._dynamo.convert_frame", "torch._dynamo.eval_frame.OptimizeContext", "torch._ops"),
    *("torch.fx.graph.", "torch._library", "torch.library", "torch.utils._config_module"),
)
WEAK_TABLES = (weakref.WeakKeyDictionary, weakref.WeakValueDictionary, weakref.WeakSet)
CACHED = type(functools.cache(int))
MODULE_TABLES = ("_modules", "_parameters", "_buffers")


class Untouchable:
    """Stands in for a file or a generator."""

    def __init__(self, path: str) -> None:
        self.path = path

    def __getattr__(self, name: str) -> Any:
        raise Hazard(f"it uses {self.path}, which cannot be put back")

    def __iter__(self) -> Any:
        return self.use

    __next__ = __enter__ = __iter__

    def __exit__(self, *error: object) -> None:
        """Only makes `with` call the other."""


@dataclass
class Holder:
    thing: Any
    names: Names
    items: Items
    path: str
    form: str  # Of an item's path, with {path} and {key}.
    is_users: bool  # A library may keep other books when it is compiled.

    def path_of(self, key: Any) -> str:
        return self.form.format(path=self.path, key=key if isinstance(key, SCALARS) else "…")


ATTRIBUTE, ITEM, GLOBAL = "{path}.{key}", "{path}[{key!r}]", "{key}"


@functools.cache
def is_walked(kind: Any) -> bool:
    name = f"{kind.__module__}.{kind.__name__}"
    return origin_of_class(kind) == "user" or not name.startswith(NOT_WALKED)


def copy_of(thing: Any, path: str) -> Any:
    """For an object with a state that no attribute shows. MISSING for any other."""
    kind = type(thing)
    if isinstance(thing, io.IOBase) or issubclass(kind, (types.GeneratorType, types.CoroutineType)):
        return io.StringIO() if thing in (sys.stdout, sys.stderr) else Untouchable(path)
    if issubclass(kind, torch.Generator):
        return torch.Generator(thing.device).set_state(thing.get_state())
    of_numpy = kind.__module__.startswith("numpy") and not callable(thing)
    if of_numpy or issubclass(kind, (random.Random, bytearray)):
        return copy.deepcopy(thing)
    if kind is itertools.count and repr(thing)[6:-1].isdecimal():
        return itertools.count(int(repr(thing)[6:-1]))
    if hasattr(kind, "__next__") and dict_of(thing) is None:
        return copy.copy(thing) if hasattr(kind, "__length_hint__") else Untouchable(path)
    return MISSING


def refuse_numpy(*_: Any, **__: Any) -> None:
    """Dynamo makes torch's ops of NumPy's, whose rounding no shadow sees."""
    raise Hazard("it computes with NumPy")


def without_arithmetic(array: Any) -> Any:
    members = {"__module__": "numpy", "__array_ufunc__": refuse_numpy}
    return array.view(type("ndarray", (type(array),), members))


class Snapshot:
    def __init__(self, roots: list[tuple[str, Any]], copies: Copies) -> None:
        self.copies = copies
        self.holders: list[Holder] = []
        self.tensors: dict[int, Saved] = {}
        self.others: dict[int, Any] = {}  # Copies of objects with a hidden state.
        self.paths: dict[int, tuple[Any, str]] = {}  # Each object, which keeps its id its own.
        self.memories: dict[int, tuple[Storage, Storage]] = {}
        self.named: set[tuple[int, str]] = set()
        self.codes: set[types.CodeType] = set()  # Of the functions whose closures it has.
        self.cached: set[Any] = set()  # The code of those whose results functools keeps.
        self.walk([(thing, path, True) for path, thing in roots])

    def add_globals(self, namespace: dict[str, Any], names: tuple[str, ...]) -> None:
        """Those that some code names, and those that it may take from the modules among them."""
        file = str(namespace.get("__file__"))
        new = tuple(name for name in names if (id(namespace), name) not in self.named)
        self.named.update((id(namespace), name) for name in new)
        pending: list[tuple[Any, str, bool]] = []
        self.hold(Holder(namespace, new, [], "", GLOBAL, origin_of(file) == "user"), pending)
        self.walk(pending)
        for module in (namespace.get(name) for name in names):
            inner = vars(module) if isinstance(module, types.ModuleType) else {}
            is_new = any((id(inner), name) not in self.named for name in names)
            if is_new and origin_of(inner.get("__file__") or "<frozen>") in ("user", "library"):
                self.add_globals(inner, names)

    def hold(self, holder: Holder, pending: list[tuple[Any, str, bool]]) -> None:
        holder.items = read(holder.thing, holder.names)
        self.holders.append(holder)
        for key, value in holder.items:
            for part in (value, key):
                if not isinstance(part, SCALARS) and id(part) not in self.paths:
                    is_table = key in MODULE_TABLES if isinstance(key, str) else False
                    path = holder.path + "." if is_table else holder.path_of(key)
                    pending.append((part, path, holder.is_users))

    def walk(self, pending: list[tuple[Any, str, bool]]) -> None:
        """Breadth first, so that each object gets its shortest path."""
        for thing, path, is_users in pending:
            if isinstance(thing, SCALARS) or thing is MISSING or id(thing) in self.paths:
                continue
            if len(self.paths) > MOST_OBJECTS:
                raise Hazard(f"it can reach more than {MOST_OBJECTS:,} objects")
            if isinstance(thing, torch.Tensor):
                notes = self.save(thing, path).notes
                pending += [(x, f"{path}.{name}", is_users) for name, x in notes.items()]
                continue
            self.paths[id(thing)] = thing, path
            if type(thing) is types.FunctionType:
                self.codes.add(thing.__code__)
            elif type(thing) is CACHED:
                self.cached.add(getattr(thing.__wrapped__, "__code__", None))
            if (other := copy_of(thing, path)) is not MISSING:
                self.others[id(thing)] = other
                continue
            pending += [(part, name, is_users) for part, name in self.parts_of(thing, path)]
            for holder in self.holders_in(thing, path, is_users):
                self.hold(holder, pending)

    @staticmethod
    def parts_of(thing: Any, path: str) -> list[tuple[Any, str]]:
        """What it refers to for good."""
        if isinstance(thing, (tuple, frozenset)):
            return [(part, f"{path}[{i}]") for i, part in enumerate(thing)]
        if isinstance(thing, types.FunctionType):
            if inner := vars(thing).get("_torchdynamo_orig_callable"):
                return [(inner, path)]
            is_ours = thing.__code__.co_filename.startswith(OURS)
            return [] if is_ours else list(zip(thing.__closure__ or (), thing.__code__.co_freevars))
        if isinstance(thing, (types.MethodType, types.BuiltinMethodType)):
            return [(thing.__self__, "self"), (getattr(thing, "__func__", None), path)]
        if isinstance(thing, WEAK_TABLES):
            return [(vars(thing)["data"], path)]
        if isinstance(thing, contextvars.ContextVar):
            return [(thing.get(None), f"{path}.get()")]
        if isinstance(thing, functools.partial):
            if any(isinstance(x, torch.Tensor) for x in thing.args):
                raise Hazard(f"{path} has a tensor bound to it")
            return [(thing.func, path), (thing.args, f"{path}.args"), (thing.keywords, path)]
        classes = thing.__mro__[1:] if isinstance(thing, type) else (type(thing),)
        return [(kind, kind.__name__) for kind in classes if origin_of_class(kind) == "user"]

    @staticmethod
    def holders_in(thing: Any, path: str, is_users: bool) -> Iterator[Holder]:
        kind: Any = type(thing)
        if isinstance(thing, type):
            if origin_of_class(thing) == "user":
                names = tuple(name for name in vars(thing) if not name.startswith(("__", "_abc")))
                yield Holder(thing, names, [], thing.__name__, ATTRIBUTE, True)
            return
        if kind is types.CellType:
            yield Holder(thing, ("cell_contents",), [], path, "{path}", is_users)
        if kind is types.FunctionType:
            is_users = origin_of(thing.__code__.co_filename) == "user"
            if not is_users or "_torchdynamo_orig_callable" in vars(thing):
                return
            yield Holder(thing, ("__defaults__", "__kwdefaults__"), [], path, ATTRIBUTE, True)
        elif origin_of_class(kind) != "python":
            is_users = origin_of_class(kind) == "user"
        if isinstance(thing, types.ModuleType) or not is_walked(kind):
            return
        if container_of(kind):
            form = "{path}{key}" if path.endswith(".") else ITEM
            yield Holder(thing, None, [], path, form, is_users)
        if (attributes := dict_of(thing)) is not None:
            yield Holder(attributes, None, [], path, ATTRIBUTE, is_users)
        if slots_of(kind) and not container_of(kind):
            yield Holder(thing, slots_of(kind), [], path, ATTRIBUTE, is_users)

    def save(self, tensor: torch.Tensor, path: str) -> Saved:
        if id(tensor) in self.tensors:
            return self.tensors[id(tensor)]
        memory: Any = None
        if is_plain(tensor):
            storage = tensor.untyped_storage()
            if id(storage) not in self.memories:
                self.memories[id(storage)] = storage, self.copies.of(storage)
            memory = self.memories[id(storage)][1]
        self.tensors[id(tensor)] = saved = Saved(tensor, path, memory)
        self.paths[id(tensor)] = tensor, path
        base = tensor._base
        alike = lambda x: (x.dtype, x.requires_grad, x.is_conj(), x.is_neg())
        is_view = base is not None and base.untyped_storage() is storage
        if (
            is_view
            and alike(base) == alike(tensor)
            and not (tensor.is_leaf and tensor.requires_grad)
        ):
            saved.base = self.save(base, f"{path}._base")
        if tensor.is_leaf and tensor.grad is not None:
            saved.grad = self.save(tensor.grad, f"{path}.grad")
        return saved


class Scene:
    """The objects of a snapshot as one run has them. Without stand-ins, it is the program's run."""

    def __init__(
        self, snapshot: Snapshot, stand_ins: StandIns | None, refuses_numpy: bool = False
    ) -> None:
        self.snapshot, self.stand_ins, self.refuses_numpy = snapshot, stand_ins, refuses_numpy
        self.swapped: dict[int, Any] = {}
        self.found: list[Items] = []  # What each holder had before the scene.
        self.start: list[Items] = []  # And when the run began.

    def swap(self, thing: Any) -> Any:
        snapshot = self.snapshot
        if self.stand_ins is None or id(thing) not in snapshot.paths:
            return thing
        if id(thing) not in self.swapped:
            other = thing
            if id(thing) in snapshot.tensors:
                saved = snapshot.tensors[id(thing)]
                other = self.swapped[id(thing)] = self.stand_ins.of(saved)
                vars(other).update((name, self.swap(x)) for name, x in saved.notes.items())
            elif isinstance(thing, (types.MethodType, types.BuiltinMethodType)):
                owner = self.swap(thing.__self__)
                other = thing if owner is thing.__self__ else getattr(owner, thing.__name__)
            elif id(thing) in snapshot.others:
                kept = snapshot.others[id(thing)]
                other = kept if isinstance(kept, Untouchable) else copy_of(kept, "")
                other = io.StringIO() if isinstance(kept, io.StringIO) else other
                if self.refuses_numpy and type(kept).__name__ == "ndarray":
                    other = without_arithmetic(other)
            elif isinstance(thing, tuple):
                parts = [self.swap(part) for part in thing]
                if any(a is not b for a, b in zip(parts, thing)):
                    is_record = hasattr(thing, "n_fields")
                    other = type(thing)(parts) if is_record else tuple.__new__(type(thing), parts)
            self.swapped[id(thing)] = other
        return self.swapped[id(thing)]

    def catch_up(self) -> None:
        """Sets up the holders that the snapshot has gained."""
        for holder in self.snapshot.holders[len(self.start) :]:
            if self.stand_ins is None:
                self.start.append(holder.items)
                continue
            self.found.append(read(holder.thing, holder.names))
            self.start.append([(self.swap(key), self.swap(value)) for key, value in holder.items])
            write(holder.thing, holder.names, self.start[-1])

    @contextmanager
    def in_place(self) -> Iterator[None]:
        try:
            self.catch_up()
            yield
        finally:
            for holder, items in reversed([*zip(self.snapshot.holders, self.found)]):
                write(holder.thing, holder.names, items)

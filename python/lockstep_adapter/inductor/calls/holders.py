"""Reads and writes what a Python object holds, without running any code of its class."""

from __future__ import annotations

import functools
import inspect
import threading
import types
from collections import OrderedDict, deque
from typing import Any, cast

Items = list[tuple[Any, Any]]
Names = tuple[str, ...] | None  # Some attributes or keys, or None for all that a container holds.
CONTAINERS = (OrderedDict, dict, list, deque, set)
MISSING = object()


@functools.cache
def container_of(kind: Any) -> Any:
    return next((base for base in CONTAINERS if issubclass(kind, base)), None)


@functools.cache
def slots_of(kind: Any) -> tuple[str, ...]:
    """Without those that a subclass hides, as with a property."""
    names = [name for base in kind.__mro__ if "__slots__" in vars(base) for name in vars(base)]
    members = {name: inspect.getattr_static(kind, name) for name in names}
    return tuple(name for name, x in members.items() if isinstance(x, types.MemberDescriptorType))


def dict_of(thing: Any) -> dict[str, Any] | None:
    if isinstance(thing, threading.local):
        return threading.local.__getattribute__(thing, "__dict__")  # type: ignore[no-any-return]
    try:
        found = object.__getattribute__(thing, "__dict__")
    except (AttributeError, TypeError):
        return None
    return found if isinstance(found, dict) else None


def attribute(thing: Any, name: str) -> Any:
    if isinstance(thing, (dict, type)):
        return (thing if isinstance(thing, dict) else vars(thing)).get(name, MISSING)
    try:
        return object.__getattribute__(thing, name)
    except (AttributeError, ValueError):
        return MISSING


def read(thing: Any, names: Names) -> Items:
    if names is not None:
        return [(name, attribute(thing, name)) for name in names]
    base = container_of(cast(Any, type(thing)))
    return list(base.items(thing) if issubclass(base, dict) else enumerate(base.__iter__(thing)))


def write(thing: Any, names: Names, items: Items) -> None:
    """Touches nothing that is as it should be."""
    now = read(thing, names)
    if len(now) == len(items) and all(
        a is b and (i is k or (isinstance(i, int) and i == k)) for (i, a), (k, b) in zip(now, items)
    ):
        return
    if names is not None:
        owner: Any = (
            dict if isinstance(thing, dict) else type if isinstance(thing, type) else object
        )
        put, remove = (
            ("__setitem__", "__delitem__") if owner is dict else ("__setattr__", "__delattr__")
        )
        for (name, old), (_, value) in zip(now, items):
            if value is MISSING and old is not MISSING:
                getattr(owner, remove)(thing, name)
            elif value is not old:
                getattr(owner, put)(thing, name, value)
        return
    base = container_of(cast(Any, type(thing)))
    base.clear(thing)
    if issubclass(base, dict):
        for key, value in items:
            base.__setitem__(thing, key, value)
    else:
        (set.update if base is set else base.extend)(thing, [value for _, value in items])

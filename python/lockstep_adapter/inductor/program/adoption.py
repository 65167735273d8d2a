"""Brings under the watcher what a process has compiled before the watcher came.

The program holds those functions in places that nobody knows, so each is changed where it is. The
graphs stay too: compiled again, they might not be the ones that the program runs.
"""

from __future__ import annotations

import gc
import inspect
import types
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Protocol

import torch
from torch._dynamo import eval_frame
from torch._dynamo.utils import CleanupManager

from ..calls.origins import OURS

Function = Callable[..., Any]
MARK, RELAY = "_lockstep_watches", "_lockstep_checked"


class Adopter(Protocol):
    def wrap(self, optimizer: Any, compiled: Any) -> Any: ...
    def on_earlier_graph(self, compiled: Function) -> Function: ...


def marked(function: Function) -> Function:
    """As one whose calls the watcher sees. By its id, since functools.wraps copies the mark."""
    setattr(function, MARK, id(function))
    return function


def is_marked(function: Any) -> bool:
    return getattr(function, MARK, None) == id(function)


def cell_of(function: Any, name: str) -> Any:
    return function.__closure__[function.__code__.co_freevars.index(name)].cell_contents


def unwatched_functions() -> list[types.FunctionType]:
    """All that torch.compile has returned."""
    maker = inspect.unwrap(eval_frame._TorchDynamoContext.__call__).__code__
    codes = [x for x in maker.co_consts if getattr(x, "co_name", "") == "compile_wrapper"]
    found = [x for x in gc.get_referrers(*codes) if type(x) is types.FunctionType]
    return [
        function
        for function in found
        if isinstance(cell_of(function, "self"), eval_frame.OptimizeContext)
        and not is_marked(function)
    ]


def relaying_code(like: types.CodeType) -> types.CodeType:
    """It calls its hidden argument, and fits a function that has the closure of `like`."""
    cells = ", ".join(f"cell{i}" for i in range(len(like.co_freevars)))
    text = (
        f"def outer({cells}):\n"
        f"    def relay(*args, {RELAY}, **kwargs):\n"
        f"        nonlocal {cells}\n"
        f"        return {RELAY}(*args, **kwargs)\n"
        f"    return relay\n"
    )
    namespace: dict[str, Any] = {}
    # Dynamo skips the frames of this package, which it knows by their files.
    exec(compile(text, f"{OURS}<relay>", "exec"), namespace)
    return namespace["outer"](*like.co_freevars).__code__  # type: ignore[no-any-return]


def adopt_function(function: types.FunctionType, watcher: Adopter, stack: ExitStack) -> None:
    code = function.__code__
    twin = types.FunctionType(code, function.__globals__, closure=function.__closure__)
    vars(twin).update(vars(function))
    if (checked := watcher.wrap(cell_of(function, "self"), twin)) is twin:
        return
    stack.callback(setattr, function, "__code__", code)
    stack.callback(setattr, function, "__kwdefaults__", function.__kwdefaults__)
    function.__code__, function.__kwdefaults__ = relaying_code(code), {RELAY: checked}


def has_graphs() -> bool:
    return bool(CleanupManager.instance.values)


def adopt_graphs(watcher: Adopter, stack: ExitStack) -> None:
    """Dynamo keeps each as a global of the function's module."""
    for hook in [hook for hooks in [*CleanupManager.instance.values.values()] for hook in hooks]:
        scope, name = hook.scope, hook.name
        usual = scope.get(name)
        if name.startswith("__compiled_fn") and usual and not is_watched_graph(usual):
            scope[name] = torch._dynamo.disable(watcher.on_earlier_graph(usual))
            stack.callback(put_back, scope, name, usual)


def is_watched_graph(graph: Function) -> bool:
    return is_marked(inspect.unwrap(graph, stop=is_marked))


def put_back(scope: dict[str, Any], name: str, usual: Function) -> None:
    if name in scope:
        scope[name] = usual


@contextmanager
def adopt(functions: list[types.FunctionType], watcher: Adopter) -> Iterator[None]:
    with ExitStack() as stack:
        for function in functions:
            adopt_function(function, watcher, stack)
        adopt_graphs(watcher, stack)
        yield

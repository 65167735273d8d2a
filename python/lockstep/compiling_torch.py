"""What `check` calls when it is given a PyTorch function or module."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

import torch
from torch._dynamo import convert_frame, eval_frame, pgo

from lockstep_adapter.inductor.calls.call import Call
from lockstep_adapter.inductor.calls.origins import OURS, Hazard
from lockstep_adapter.inductor.calls.tensors import Copies
from lockstep_adapter.inductor.calls.watch import Watch
from lockstep_adapter.program.session import session_of_process


class Compiles(Hazard):
    """The function compiles something, or calls what is compiled."""


class Scout(Watch):
    refuses_numpy = False

    def on_call(self, frame: types.FrameType) -> None:
        code = frame.f_code
        is_watched = code.co_name == "checked" and code.co_filename.startswith(OURS)
        if is_watched or code is inspect.unwrap(torch.compile).__code__:
            raise Compiles
        super().on_call(frame)


class Inductor(torch._TorchCompileInductorWrapper):
    """It equals no other backend, so Dynamo gives it no graph of an earlier compile."""

    def __eq__(self, other: object) -> bool:
        return self is other


def has_graphs(code: types.CodeType | None) -> bool:
    return code is not None and bool(eval_frame._debug_get_cache_entry_list(code))


def codes_with_graphs() -> dict[int, Any]:
    codes = [weak() for weak in convert_frame.input_codes.seen]
    return {id(code): code for code in codes if has_graphs(code)}


@contextmanager
def compiled_afresh(function: Any) -> Iterator[Any]:
    """As in a new process, with the passes and settings of the moment. It leaves no graph behind."""
    before = codes_with_graphs()
    # The key of a cached graph says nothing of a patched lowering or of a new pattern.
    if watcher := session_of_process().program("inductor").watcher:
        watcher.board.empty_graph_cache()

    def drop_graphs() -> None:
        for weak in convert_frame.input_codes.seen:
            if (code := weak()) and id(code) not in before:
                eval_frame.reset_code(code)

    with ExitStack() as stack:
        stack.callback(drop_graphs)
        # It remembers the sizes that have changed, and would make them symbolic.
        stack.enter_context(mock.patch.object(pgo, "_CODE_STATE", None))
        can_isolate = "isolate_recompiles" in inspect.signature(torch.compile).parameters
        more = {"isolate_recompiles": True} if can_isolate else {}
        yield torch._dynamo.optimize(Inductor(None, None, None), **more)(function)


@contextmanager
def compiled(function: Any, args: Any, kwargs: Any) -> Iterator[tuple[Callable[[], Any], str]]:
    """Gives the call, and what to add if it turns out to compile nothing.

    A function that calls compiled ones is left as it is: Dynamo would inline those, and drop their
    backends and options. A trial on copies of its tensors tells whether it does.
    """
    as_it_is = functools.partial(function, *args, **kwargs)
    try:
        if hasattr(function, "_torchdynamo_orig_callable"):
            raise Compiles
        trial = Call(function, args, kwargs, Copies())
        trial.watch = Scout(strict=True)
        with trial.running():
            del trial
    except Compiles:
        doubt = "; is torch.compile disabled, as by TORCHDYNAMO_DISABLE?"
    except (Hazard, Exception) as reason:
        doubt = (
            f". It was run as it is, since {reason}, which hides whether it calls compiled code. "
            "Pass it compiled, as in lockstep.check(torch.compile(function), x)"
        )
    else:
        with compiled_afresh(function) as fresh:
            yield functools.partial(fresh, *args, **kwargs), ""
        return
    yield as_it_is, doubt

"""`lockstep.check`."""

from __future__ import annotations

import dataclasses
import importlib
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any, ParamSpec, TypeVar

from lockstep_adapter import Invalid
from lockstep_adapter.program.session import session_of_process

from .command import check_suppressions, find_command
from .errors import CommandError, Miscompile, NotJudged
from .inspection import Inspection, Tally, options_around
from .options import Options

P = ParamSpec("P")
R = TypeVar("R")
LIBRARIES = {"torch": "inductor", "jax": "xla"}


class Checker:
    """A `check` with options. One that is not given is that of `pytest --lockstep`, or the default.

    out: the folder for repros, by default ./lockstep-findings.
    rtol, atol: floats may be off by atol + rtol * |right|. By default, by what rounding explains.
    suppress: the paths of suppressions files, which mute the findings that they list.
    triage: whether a finding is blamed and reduced, which takes some compiles.
    """

    def __init__(
        self,
        *,
        out: str | os.PathLike[str] | None = None,
        rtol: float | None = None,
        atol: float | None = None,
        suppress: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None = None,
        triage: bool | None = None,
    ) -> None:
        paths = [suppress] if isinstance(suppress, (str, os.PathLike)) else suppress
        given = {
            "out": None if out is None else os.path.abspath(out),
            "rtol": rtol,
            "atol": atol,
            "suppress": None if paths is None else tuple(os.path.abspath(x) for x in paths),
            "triage": triage,
        }
        self.given: dict[str, Any] = {name: x for name, x in given.items() if x is not None}
        if suppressions := Options(**self.given).suppress:
            check_suppressions(find_command(), suppressions)

    def check(self, function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        """As `lockstep.check`."""
        __tracebackhide__ = True
        if not callable(function):
            raise TypeError(
                f"check takes a function and its arguments, as in lockstep.check(model, x), not "
                f"a {type(function).__name__}"
            )
        command, library = find_command(), library_of(function, [args, kwargs])
        compiling = importlib.import_module(f".compiling_{library}", __package__)
        session, name = session_of_process(), name_of(function)
        with ExitStack() as stack:
            stack.enter_context(session.one_at_a_time)
            try:
                stack.enter_context(session.attaching([LIBRARIES[library]]))
            except Invalid as error:
                raise CommandError(str(error)) from None
            usual = options_around() or Options(os.path.abspath(Options.out))
            options = dataclasses.replace(usual, every=1, **self.given)
            inspection = Inspection(command, options, name, {})
            try:
                with inspection.running(wants_gradients=True):
                    call, doubt = stack.enter_context(compiling.compiled(function, args, kwargs))
                    result: R = call()
            except Exception as error:
                if inspection.failures:
                    raise Miscompile(inspection.failures) from error
                raise
        if inspection.failures:
            raise Miscompile(inspection.failures)
        if not inspection.findings and (why := shortfall(inspection.tally, name, doubt)):
            raise NotJudged(why)
        return result


def check(function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
    """Calls `function` compiled, compares that with what it should do, and returns its result.

    It may be a module or a function that is compiled already or calls compiled ones, and is then
    run as it is. Any other is compiled with torch.compile or jax.jit. For torch, the gradients of
    the tensors that require one are compared too.

    Raises Miscompile, an AssertionError, with the blame and the paths of the repro. Raises
    NotJudged if nothing was compiled, or some result could not be judged.
    """
    __tracebackhide__ = True
    return Checker().check(function, *args, **kwargs)


def name_of(function: Any) -> str:
    function = getattr(function, "_orig_mod", function)
    return str(getattr(function, "__name__", type(function).__name__))


def libraries_in(thing: Any, depth: int = 0) -> set[str]:
    if isinstance(thing, (list, tuple, dict)) and depth < 8:
        parts = thing.values() if isinstance(thing, dict) else thing
        return {library for part in parts for library in libraries_in(part, depth + 1)}
    homes = {str(kind.__module__).partition(".")[0] for kind in type(thing).__mro__}
    return {home.removesuffix("lib") for home in homes} & LIBRARIES.keys()


def library_of(function: Any, arguments: Any) -> str:
    imported = {library for library in LIBRARIES if library in sys.modules}
    of_function = {"torch"} if hasattr(function, "_torchdynamo_orig_callable") else set()
    of_function |= libraries_in(getattr(function, "__self__", function))
    for libraries in (of_function, libraries_in(arguments), imported):
        if len(libraries) == 1:
            return libraries.pop()
    if not imported:
        raise NotJudged(f"{name_of(function)} cannot be compiled: import torch or jax first")
    raise NotJudged(
        f"{name_of(function)} could be for torch or for JAX; give it tensors of one of them, or "
        "pass it compiled, with torch.compile or jax.jit"
    )


def shortfall(tally: Tally, name: str, doubt: str) -> str:
    """Why a pass would not be the whole truth. `doubt` tells why nothing may have been compiled."""
    if tally.unjudged:
        return "\n  ".join(["nothing was found wrong, but not all was judged:", *tally.unjudged])
    if tally.checked:
        return "" if tally.elements else f"{name} gave no result that could be judged"
    if tally.calls:
        return f"{name} ran no compiled graph; TORCH_LOGS=graph_breaks,recompiles tells why"
    return f"{name} made no compiled call{doubt}"

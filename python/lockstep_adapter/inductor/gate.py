"""Makes each optional step of torch.compile ask whether to run.

Passes, decompositions and lowerings already ask `CompilerBisector.disable_subsystem`. Answering
there reaches them under any backend, and leaves no state on disk that another compile would read.
Patterns do not ask, so they are made to, in place of the pass that merely holds them.

A repro script includes this text, so it imports nothing of Lockstep's.
"""

import contextvars
import functools
import inspect
import re
import sys
from collections.abc import Callable
from typing import Any

from torch._inductor.compiler_bisector import CompilerBisector
from torch._inductor.pattern_matcher import PatternEntry, PatternMatcherPass
from torch.fx.experimental.symbolic_shapes import guard_or_false
from torch.fx.passes.graph_transform_observer import GraphTransformObserver

# Takes a switch and the pass that holds it, or "". Says whether it is off.
IsOff = Callable[[str, str], bool]

# The functions that apply patterns with no pass around them. Others that do so cannot do without
# their patterns, or are themselves tracing one.
APPLIERS = {
    "pre_grad_passes": "pre_grad_passes",
    "joint_graph_passes": "joint_graph_passes",
    "freezing_passes": "joint_graph_passes",
    "post_grad_passes": "post_grad_passes",
}
ASKING = {*APPLIERS.values(), "cudagraphs", "decomposition", "lowerings"}
# A function with such a name is known by the one that defines it.
NAMELESS = re.compile(r"_*|<lambda>|fn|repl|replacement|replace_fn|handler")


def plain_name(name: str) -> str:
    return re.sub(r"[^\w.]+", "_", name)


def switch_name(subsystem: str, describe: Callable[[], str] | None) -> str:
    name = describe() if describe else subsystem
    # A lowering is described by its node, as in add_3, and a decomposition by its op.
    if subsystem == "lowerings":
        name = re.sub(r"_\d+$", "", name)
    if overload := re.search(r"op='(.*?)'", name):
        name = overload[1]
    return f"{subsystem}/{plain_name(name)}"


def pattern_name(entry: Any) -> str:
    function = getattr(entry, "handler", None)
    if function is None:
        # Only the check of a traced pattern knows the replacement.
        function = vars(entry)["extra_check"]
        cells = zip(function.__code__.co_freevars, function.__closure__ or ())
        function = next((c.cell_contents for name, c in cells if name == "replace_fn"), function)
    while isinstance(function := inspect.unwrap(function), functools.partial):
        function = function.func
    path = getattr(function, "__qualname__", type(function).__name__).split(".<locals>.")
    # Attention's wrappers take the name of what they wrap, but not its qualified name.
    if path[-1] == "wrapper":
        path[-1] = function.__name__
    return plain_name(".".join(path[-2:]) if NAMELESS.fullmatch(path[-1]) else path[-1])


def gate_patterns(is_off: IsOff) -> None:
    scope = contextvars.ContextVar("subsystem and pass", default=("", ""))
    usual_apply, usual_pass = PatternMatcherPass.apply, GraphTransformObserver.apply_graph_pass

    def apply_within(within: tuple[str, str], patterns: Any, graph: Any) -> Any:
        token = scope.set(within)
        try:
            return usual_apply(patterns, graph)
        finally:
            scope.reset(token)

    def apply(patterns: Any, gm: Any) -> Any:
        return apply_within((APPLIERS.get(sys._getframe(1).f_code.co_name, ""), ""), patterns, gm)

    def apply_graph_pass(observer: Any, pass_fn: Any) -> Any:
        inner = getattr(pass_fn, "func", None)
        if getattr(inner, "__name__", "") == "group_batch_fusion_passes":
            # After autograd, torch runs these under the name of a user's hook.
            observer.passname = "group_batch_fusion_passes"
        holds_patterns = getattr(pass_fn, "__func__", None) is apply
        # A user's pass stays one switch, with the name of its hook.
        if holds_patterns and observer.subsystem in ASKING and "_custom_" not in observer.passname:
            within = (observer.subsystem, f"{observer.subsystem}/{observer.passname}")
            pass_fn = functools.partial(apply_within, within, pass_fn.__self__)
            observer.subsystem = None
        return usual_pass(observer, pass_fn)

    def get_check(entry: Any) -> Any:
        check, (subsystem, holder) = vars(entry)["extra_check"], scope.get()
        if not subsystem:
            return check
        return lambda match: (
            guard_or_false(check(match))
            and not is_off(f"{subsystem}/{pattern_name(entry)}", holder)
        )

    def set_check(entry: Any, check: Any) -> None:
        vars(entry)["extra_check"] = check

    # On the class, it covers the patterns that exist and those that are registered later.
    PatternEntry.extra_check = property(get_check, set_check)
    PatternMatcherPass.apply = apply
    GraphTransformObserver.apply_graph_pass = apply_graph_pass


def install_gate(is_off: IsOff) -> None:
    def ask(backend: str, subsystem: str, debug_info: Callable[[], str] | None = None) -> bool:
        return subsystem in ASKING and is_off(switch_name(subsystem, debug_info), "")

    CompilerBisector.disable_subsystem = staticmethod(ask)
    gate_patterns(is_off)

"""One call of a function, which can be run again as often as needed."""

from __future__ import annotations

import contextvars
import inspect
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

import torch

from .ambient import Ambient, generator_states, under_autocast
from .gradients import Gradients, Tap
from .origins import Hazard
from .outcome import Key, Outcome, collect
from .shadow import Shadow
from .snapshot import Scene, Snapshot
from .tensors import Copies, StandIns
from .watch import Watch, silence

Function = Callable[..., Any]
# While it is set, a compiled function within the call runs uncompiled too.
UNCOMPILED = contextvars.ContextVar("uncompiled", default=False)


def made_up_tangent(output: torch.Tensor) -> torch.Tensor:
    """No two elements are alike, so a gradient that goes to the wrong place shows."""
    return torch.arange(output.numel(), device="cpu").cos().view(output.shape).to(output)


def module_of(function: Any) -> torch.nn.Module | None:
    inner = getattr(function, "__self__", None) or getattr(function, "__wrapped__", function)
    inner = getattr(inner, "__self__", inner)
    return inner if isinstance(inner, torch.nn.Module) else None


def names_of(function: Any, count: int) -> list[str]:
    module = module_of(function)
    try:
        parameters = inspect.signature(function if module is None else module.forward).parameters
    except (TypeError, ValueError):
        parameters = {}  # type: ignore[assignment]
    names = [p.name for p in parameters.values() if p.kind <= p.POSITIONAL_OR_KEYWORD]
    return names[:count] + [f"args[{i}]" for i in range(len(names), count)]


def call_plainly(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)


class Run:
    """A forward pass that has been made, and whose scene is still in place."""

    def __init__(self, scene: Scene, mode: AbstractContextManager[Any]) -> None:
        self.scene, self.mode = scene, mode
        # A run on stand-ins leaves the program's context variables as they are.
        self.within: Function = contextvars.copy_context().run if scene.stand_ins else call_plainly
        self.returned: Any = None
        self.outcome = Outcome()
        self.tap: Tap

    def in_mode(self) -> AbstractContextManager[Any]:
        return self.mode.following() if isinstance(self.mode, Shadow) else self.mode

    def inputs(self) -> dict[str, torch.Tensor]:
        saved = self.scene.snapshot.tensors.values()
        return {one.path: self.scene.swap(one.original) for one in saved}

    def forward(self, call: Call, function: Function, watch: AbstractContextManager[Any]) -> None:
        swap = self.scene.swap
        args, kwargs = [swap(x) for x in call.args], {k: swap(x) for k, x in call.kwargs.items()}
        self.tap = Tap(self.inputs())
        try:
            with self.in_mode(), watch:
                self.returned = self.within(function, *args, **kwargs)
        except Exception as error:
            # They may hold a context open, as a checkpoint's do with its hooks.
            traceback.clear_frames(error.__traceback__)
            self.outcome = Outcome(error=error)

    def finish(self) -> Outcome:
        written = self.mode.shadows if isinstance(self.mode, Shadow) else ()
        error, self.outcome = self.outcome.error, collect(self.scene, self.returned, written)
        self.outcome.error, self.outcome.draws = error, generator_states()
        return self.outcome

    def made_up_tangents(self) -> Gradients:
        outputs = self.outcome.tensors().items()
        return {key: made_up_tangent(x) for key, x in outputs if x.grad_fn is not None}

    def backward(self, tangents: Gradients, watch: Watch | None = None) -> Outcome:
        outputs = self.outcome.tensors()
        seeded = {k: outputs[k] for k in tangents if k in outputs and outputs[k].requires_grad}
        assert self.scene.stand_ins
        sources = [x for x in self.inputs().values() if x.requires_grad and x.is_leaf]
        try:
            if self.tap.attach(seeded):
                seeds = [tangents[key].clone() for key in seeded]
                sources.append(self.scene.stand_ins.anchor)
                with ExitStack() as stack:
                    # On a GPU, hooks would run in another thread, which nobody watches.
                    stack.enter_context(torch.autograd.set_multithreading_enabled(not watch))
                    for context in (torch.enable_grad(), under_autocast({}), self.in_mode()):
                        stack.enter_context(context)
                    stack.enter_context(watch.over(self.scene) if watch else nullcontext())
                    self.within(torch.autograd.backward, [*seeded.values()], seeds, inputs=sources)
        except Exception as error:
            return Outcome(error=error)
        finally:
            self.tap.detach()
        results: dict[Key, Any] = {**self.tap.gradients}
        return Outcome(results, draws=self.outcome.draws)


class Call:
    def __init__(
        self,
        function: Function,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        copies: Copies,
        names: list[str] | None = None,
    ) -> None:
        """`function` is uncompiled. With `names` for its arguments, it has no state of its own."""
        self.function, self.args, self.kwargs = function, args, kwargs
        self.ambient = Ambient()
        self.watch = Watch(strict=names is None)
        self.watched = False
        roots = [*zip(names or names_of(function, len(args)), args), *kwargs.items()]
        if names is None:
            roots += [("self", module_of(function)), (getattr(function, "__name__", "f"), function)]
        self.snapshot = Snapshot(roots, copies)

    @contextmanager
    def running(
        self, compiled: Function | None = None, mode: AbstractContextManager[Any] | None = None
    ) -> Iterator[Run]:
        """On stand-ins. The first run must be a plain, uncompiled one, and may raise Hazard."""
        stand_ins = StandIns()
        scene = Scene(self.snapshot, stand_ins, not self.watched and self.watch.refuses_numpy)
        with ExitStack() as stack:
            stack.callback(UNCOMPILED.reset, UNCOMPILED.set(compiled is None))
            run = Run(scene, mode or nullcontext())
            # A graph prints nothing, and other threads may be printing beside it.
            if compiled is None and self.watch.strict:
                stack.enter_context(silence())
            stack.enter_context(scene.in_place())
            stack.enter_context(self.ambient.in_place(inference=mode is None))
            first, self.watched = not self.watched, True
            watch = self.watch.over(scene) if first else nullcontext()
            run.forward(self, compiled or self.function, watch)
            hooked = any(saved.has_hooks for saved in self.snapshot.tensors.values())
            if first and (stand_ins.reached or (self.watch.ran_backward and hooked)):
                raise Hazard("it runs a backward pass that reaches outside it")
            run.finish()
            yield run

    def run_for_real(self, compiled: Function) -> Run:
        """As the program would have. It is left to the caller to finish the run."""
        scene = Scene(self.snapshot, None)
        scene.catch_up()
        run = Run(scene, nullcontext())
        run.forward(self, compiled, nullcontext())
        return run

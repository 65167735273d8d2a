"""Hands a module's text to XLA, and runs what comes back."""

from __future__ import annotations

import copy
import dataclasses
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
from jax.experimental.layout import Format, Layout
from jax.extend import backend as backends
from jax.extend.mlir import ir
from jaxlib import xla_client

from lockstep_adapter import Json, Settings, Unavailable
from lockstep_adapter.messages import refusal

from .module.function import Function, Module, Step, Subject
from .module.reading import DONATION, Reader, has_layouts, named, parse
from .module.types import Array, Type
from .module.writing import aliases_of, write
from .passes import SUBSYSTEMS, Passes, without_disabled
from .settings import options_in, options_of

LIMITS = re.compile(
    "^(UNIMPLEMENTED|RESOURCE_EXHAUSTED)|^NOT_FOUND: No (FFI handler|registered impl)"
    "|No such compile option|unsupported op for export to XLA|can't be translated to XLA HLO"
    # cuDNN has few convolutions of integers.
    r"|^NOT_FOUND: No supported configs found for HLO: \S+ = \(?[su]\d+\[.*__cudnn\$conv"
)
NOTHING_OPTIONAL = {"disable": ",".join(f"{name}/*" for name in SUBSYSTEMS[:2])}


@dataclass
class Placement:
    """Where and how a module is compiled and run."""

    devices: list[Any]
    options: Any  # XLA's CompileOptions.
    callbacks: list[Any] = field(default_factory=list)
    # The shardings of the inputs and results, if there are several devices.
    inputs: list[Any] = field(default_factory=list)
    results: list[Any] = field(default_factory=list)

    @property
    def backend(self) -> str:
        return "cpu" if self.devices[0].platform == "cpu" else "cuda"


@dataclass
class Outcome:
    calls: list[list[Array]]
    hlo: str = ""  # As it was scheduled.
    overwritten: str = ""  # An input that has changed, and was not donated.


def options_under(settings: Settings, placement: Placement) -> Json:
    """What is set on top of the placement's own options."""
    options, name = options_of(settings), "xla_disable_hlo_passes"
    own = options_in(os.environ.get("XLA_FLAGS", "")) | dict(placement.options.env_option_overrides)
    kept = {name: own[name]} if name in own and settings.get("disable") else {}
    return without_disabled(kept | options, settings, placement.backend)


def with_options(usual: Any, more: Json) -> Any:
    options = copy.deepcopy(usual)
    options.env_option_overrides = [*(dict(usual.env_option_overrides) | more).items()]
    return options


def donating(subject: Subject, which: str) -> Subject:
    """With all inputs donated that can be, or none."""
    if which == "given":
        return subject
    module = subject.module
    donated = dict.fromkeys(module.main.inputs, 0) | module.donated if which == "all" else {}
    aliases = aliases_of(dataclasses.replace(module, donated=donated))
    reader = Reader(parsed := parse(subject.text))
    attributes = reader.symbols[reader.entry()].attributes
    given = named(attributes).get("arg_attrs") or [{}] * len(module.main.inputs)
    with parsed.context:
        kept = [{k: x for k, x in named(some).items() if k not in DONATION} for some in given]
        for name, some in zip(module.main.inputs, kept):
            if name in aliases:
                some[DONATION[0]] = ir.Attribute.parse(f"{aliases[name]} : i32")
        attributes["arg_attrs"] = ir.ArrayAttr.get([*map(ir.DictAttr.get, kept)])
    text = parsed.operation.get_asm()
    return dataclasses.replace(
        subject, module=dataclasses.replace(module, donated=aliases), text=text
    )


def alone(step: Step, types: list[Type]) -> str:
    inputs = dict(zip(step.uses(), types))
    return write(Module(Function(inputs, [step], [*step.results])))


def copy_of(x: Any) -> Array:
    """A token has no elements, and the gradient of an integer no bits."""
    return (
        np.array(x)
        if x.size and x.dtype != jax.dtypes.float0
        else np.zeros(x.shape, bool if x.size else x.dtype)
    )


def laid_out(x: Any, layout: Any) -> Any:
    """An executable reads its inputs in its own layouts, whichever they have."""
    if x.ndim < 2 or (wanted := Layout.from_pjrt_layout(layout)) == x.format.layout:
        return x
    return jax.device_put(x, Format(wanted, x.sharding))


def is_limit(error: Exception) -> bool:
    """Whether XLA says that it lacks something, and not that it went wrong."""
    return bool(LIMITS.search(str(error).partition("\n")[0]))


class Compiler:
    def __init__(self, passes: Passes, owns_jax: bool) -> None:
        """Unless it `owns_jax`, a program does."""
        self.passes, self.owns_jax, self.compiles = passes, owns_jax, 0
        self.platforms = ""

    def placement(self, backend: str) -> Placement:
        if self.owns_jax and backend not in self.platforms:
            # A run on the CPU must not take memory on a GPU.
            self.platforms = "cpu" if backend == "cpu" else "cuda,cpu"
            jax.config.update("jax_platforms", self.platforms)
            backends.clear_backends()
        try:
            device = jax.local_devices(backend=backend)[0]
        except (RuntimeError, AssertionError) as error:
            self.platforms = ""
            advice = "It needs a GPU and JAX's CUDA plugin, as from `pip install 'jax[cuda13]'`"
            raise Unavailable(f"JAX has no backend {backend} here: {error}\n{advice}") from None
        return Placement([device], backends.get_compile_options(1, 1))

    def compile(self, text: str, settings: Settings, placement: Placement, **more: Any) -> Any:
        if "lapack_" in text:
            from jaxlib import lapack

            lapack._lapack.initialize()
        options = with_options(placement.options, options_under(settings, placement) | more)
        given = text, placement.devices, options
        if placement.callbacks:
            devices = xla_client.DeviceList(tuple(placement.devices))
            given = parse(text), devices, options, placement.callbacks  # type: ignore[assignment]
        self.compiles += 1
        usual, self.passes.settings = self.passes.settings, settings
        try:
            return placement.devices[0].client.compile_and_load(*given)
        except jax.errors.JaxRuntimeError as error:
            raise refusal("XLA", str(error)) if is_limit(error) else error from None
        finally:
            self.passes.settings = usual

    def execute(
        self, executable: Any, arrays: list[Array], placement: Placement, with_layouts: bool = False
    ) -> tuple[list[Array], list[Any]]:
        """Also the inputs as they are afterwards."""
        places = placement.inputs or placement.devices[:1] * len(arrays)
        with jax.enable_x64(True):
            # Memory that NumPy owns would not be donated.
            given = [
                jax.device_put(jax.device_put(x, at), may_alias=False)
                for x, at in zip(arrays, places)
            ]
            if with_layouts:
                given = [*map(laid_out, given, executable.get_parameter_layouts())]
            shards = executable.execute_sharded(given).disassemble_into_single_device_arrays()
            whole = lambda parts, at: jax.make_array_from_single_device_arrays(*at, parts)
            results = (
                map(whole, shards, placement.results)
                if placement.results
                else (x[0] for x in shards)
            )
            return [copy_of(x) for x in results], given

    def run(self, subject: Subject, settings: Settings, placement: Placement) -> Outcome:
        subject = donating(subject, settings.get("donate", "given"))
        executable = self.compile(subject.text, settings, placement)
        outcome = Outcome([], executable.get_hlo_text())
        with_layouts = has_layouts(subject.text)
        for arrays in subject.calls:
            try:
                results, after = self.execute(executable, arrays, placement, with_layouts)
            except jax.errors.JaxRuntimeError as error:
                raise refusal("XLA", str(error)) if is_limit(error) else error from None
            outcome.calls.append(results)
            outcome.overwritten = outcome.overwritten or overwritten(subject.module, arrays, after)
        return outcome

    def run_alone(self, backend: str) -> Callable[..., Any]:
        """For the reference, which has no rule for some ops."""
        made: dict[Step, Any] = {}

        def prepare(step: Step, types: list[Type]) -> Callable[..., list[Array]] | None:
            placement = self.placement(backend)
            if step not in made:
                try:
                    made[step] = self.compile(alone(step, types), NOTHING_OPTIONAL, placement)
                except Exception:
                    made[step] = None

            def run(*arrays: Array) -> list[Array]:
                given = {
                    k: np.asarray(x).astype(t.numpy) for k, x, t in zip(step.uses(), arrays, types)
                }
                return self.execute(made[step], [*given.values()], placement)[0]

            return run if made[step] else None

        return prepare


def overwritten(module: Module, before: list[Array], after: list[Any]) -> str:
    for name, array, buffer in zip(module.main.inputs, before, after):
        if (
            array.size
            and name not in module.donated
            and not buffer.is_deleted()
            and np.array(buffer).tobytes() != array.tobytes()
        ):
            return name
    return ""

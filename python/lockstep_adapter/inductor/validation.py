"""Refuses settings that torch would accept and that could take effect on no case at all."""

from __future__ import annotations

import os
from collections.abc import Collection

import torch
from torch._inductor import config
from torch._inductor.compiler_bisector import CompilerBisector
from torch._inductor.cpu_vec_isa import pick_vec_isa

from lockstep_adapter import Invalid, Settings
from lockstep_adapter.switches import check_disable, did_you_mean

from . import loops
from .names import holder_switches, op_names, op_switches, pass_switches, pattern_switches
from .settings import STAGES, Options, device_of, plain_entries
from .subsystems import CACHE_SWITCH, GRAPH_SWITCH, ORDER

# Groups of the config that only one device's code generator reads.
DEVICE_ONLY = {"cpp.": "cpu", "triton.": "cuda", "custom_should_partition_ops": "cuda"}


def check_environment() -> None:
    """That `torch.compile` compiles, and with the backend that it is given."""
    for name in ("TORCHDYNAMO_DISABLE", "TORCH_COMPILE_DISABLE"):
        if os.environ.get(name) == "1":
            raise Invalid(f"{name}=1 turns torch.compile off, so there is nothing to check")
    if torch._dynamo.config.disable:
        raise Invalid("torch._dynamo.config.disable is set, so there is nothing to check")
    if backend := CompilerBisector.get_backend():
        raise Invalid(f"TORCH_BISECT_BACKEND replaces every backend by {backend!a}; unset it")
    if getattr(torch._dynamo.config, "debug_backend_override", ""):
        raise Invalid("TORCH_COMPILE_OVERRIDE_BACKENDS replaces the backend; unset it")


def check_command_line(given: Settings, options: Options) -> None:
    """A bisection does combine these, as it goes up the ladder. A user gains nothing by it."""
    stage, backend = given.get("stage", "inductor"), options.backend(given)
    idle = ["dynamic", "disable"] * (backend is None) + ["compiler"] * (stage != "inductor")
    if backend != "inductor" and backend in STAGES.values():
        idle += [name for name in options.defaults if name != "fallback_random"]
    for name in idle:
        if name in given:
            cause = f"compiler={backend}" if stage == "inductor" else f"stage={stage}"
            raise Invalid(f"{name} has no effect with {cause}")


def check_config(settings: Settings, options: Options) -> None:
    patch, device = options.patch(settings), device_of(settings)
    with config.patch(patch):
        held = plain_entries()
        width = config.cpp.simdlen
        if "cpp.simdlen" in patch and device == "cpu" and (width or 1) != 1 and not pick_vec_isa():
            raise Invalid(f"cpp.simdlen={width}: Inductor has no vectors of so many bits here")
    for name, value in patch.items():
        if held.get(name) != value:
            raise Invalid(
                f"{name} cannot be set to {value!a}: a TORCHINDUCTOR_ variable in the environment "
                f"holds it at {held.get(name)!a}"
            )
        for prefix, needed in DEVICE_ONLY.items():
            if name.startswith(prefix) and device != needed and value != options.defaults[name]:
                raise Invalid(f"{name} has no effect without backend={needed}")
    check_partition_ops(patch.get("custom_should_partition_ops", []))


def check_program_settings(given: Settings, options: Options) -> None:
    """A program chooses the rest itself."""
    known = [*options.defaults, *options.others, "disable", "stage"]
    for name in given:
        if name not in known:
            raise Invalid(f"a program takes no setting {name!a}{did_you_mean(name, known)}")
    if given.get("stage", "inductor") not in [*STAGES][1:]:
        raise Invalid(f"for a program, stage is one of {', '.join([*STAGES][1:])}")
    check_partition_ops(options.given(given).get("custom_should_partition_ops", []))


def check_partition_ops(ops: list[str]) -> None:
    for op in ops:
        # A program may have defined it since the last look.
        if op not in op_names() and op not in op_names.__wrapped__():
            hint = did_you_mean(op, op_names.__wrapped__())
            raise Invalid(f"custom_should_partition_ops: there is no op {op!a}{hint}")


def check_switches(settings: Settings, options: Options, asked: Collection[str]) -> None:
    """`asked` has those that compiles have asked about, which may be the user's own."""
    if not settings.get("disable") and not settings.get("disabled_passes"):
        return
    patterns = pattern_switches()
    passes = {switch for switch in asked if "_passes/" in switch} - patterns
    passes |= pass_switches() | holder_switches()
    others = [f"{subsystem}/*" for subsystem in ORDER] + options.switches(settings)
    others += [CACHE_SWITCH, GRAPH_SWITCH]
    others += [loops.SWITCH] * (device_of(settings) == "cpu")
    check_disable(
        settings, {*passes, *patterns, *op_switches(), *asked, *others, "cudagraphs/cudagraphs"}
    )
    names = {switch.partition("/")[2].upper() for switch in passes}
    for name in settings.get("disabled_passes", "").upper().replace(",", " ").split():
        if name not in names:
            hint = did_you_mean(name, names)
            raise Invalid(f"disabled_passes: there is no pass {name!a}{hint}")

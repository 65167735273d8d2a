"""Lockstep's settings as XLA's compile options, and the oracles and stages that they make."""

from __future__ import annotations

import re
import shlex
from typing import Any

from lockstep_adapter import Invalid, Json, Settings

BOTH, OFF = ["true", "false"], ["false", "true"]
FOR_CONCURRENCY, FOR_MEMORY = (
    f"CPU_SCHEDULER_TYPE_{x}_OPTIMIZED" for x in ("CONCURRENCY", "MEMORY")
)
SPLIT = "xla_cpu_parallel_codegen_split_count"
# The first value of each is XLA's default. No other may change a result by more than rounding.
FLAGS = {
    "xla_allow_excess_precision": BOTH,
    "xla_backend_optimization_level": ["3", "2", "1", "0"],
    "xla_cpu_copy_insertion_use_region_analysis": OFF,
    "xla_cpu_multi_thread_eigen": BOTH,
    SPLIT: ["32", "1"],
    "xla_cpu_prefer_vector_width": ["256", "128", "512"],
    "xla_cpu_scheduler_type": [FOR_CONCURRENCY, FOR_MEMORY],
    "xla_gpu_autotune_level": ["4", "0"],
    "xla_gpu_copy_insertion_use_region_analysis": OFF,
    "xla_gpu_deterministic_ops": OFF,
    "xla_gpu_enable_cublaslt": OFF,
    "xla_gpu_enable_latency_hiding_scheduler": OFF,
    "xla_gpu_enable_triton_gemm": BOTH,
}
# These allow other results, so they are never drawn.
LOOSE_FLAGS = [
    "xla_cpu_enable_fast_math",
    "xla_cpu_enable_fast_min_max",
    "xla_gpu_enable_fast_min_max",
]
CHOICES = FLAGS | dict.fromkeys(LOOSE_FLAGS, OFF)
STAGES = ["backend", "hlo_lowering", "import", "reference"]
LADDER = [{"name": x, "settings": {"stage": x}} for x in reversed(STAGES[:-1])]
COMMAND_BUFFERS = {
    "true": {"xla_gpu_graph_min_graph_size": 1},
    "false": {"xla_gpu_enable_command_buffer": ""},
}
# Timings and atomics would change bits between two equal compiles.
REPEATABLE = {"xla_gpu_autotune_level": "0", "xla_gpu_deterministic_ops": "true"}


def backend_of(settings: Settings) -> str:
    return settings.get("backend", "cpu")


def is_for(name: str, backend: str) -> bool:
    return not name.startswith("xla_gpu_" if backend == "cpu" else "xla_cpu_")


def describe_settings(backend: str) -> list[Json]:
    own = {
        "backend": ["cpu", "cuda"],
        "stage": STAGES,
        "donate": ["given", "none", "all"],
        "command_buffers": ["default", *BOTH],
    } | dict.fromkeys(LOOSE_FLAGS, OFF)
    return [
        *({"name": name, "default": x[0], "choices": x} for name, x in own.items()),
        *(
            {"name": name, "default": x[0], "choices": x, "samples": x[1:] * is_for(name, backend)}
            for name, x in FLAGS.items()
        ),
        {"name": "options", "default": "", "in_case": False},
    ]


def typed(text: str) -> Any:
    if text.lower() in BOTH:
        return text.lower() == "true"
    return int(text) if re.fullmatch(r"-?\d+", text) else text


def options_in(text: str) -> Json:
    """Written as in XLA_FLAGS, with or without the dashes."""
    try:
        pairs = [word.removeprefix("--").partition("=") for word in shlex.split(text)]
    except ValueError as error:
        raise Invalid(f"options: {error}") from None
    return {name: typed(value) if equals else True for name, equals, value in pairs}


def options_of(settings: Settings) -> Json:
    backend = backend_of(settings)
    options = options_in(settings.get("options", ""))
    options |= {k: typed(x) for k, x in settings.items() if k in CHOICES and is_for(k, backend)}
    return options | COMMAND_BUFFERS.get(settings.get("command_buffers", ""), {})  # type: ignore[operator]


def settings_for(options: Json) -> Settings:
    texts = {k: str(x).lower() if isinstance(x, bool) else str(x) for k, x in options.items()}
    known = {name: x for name, x in texts.items() if x in CHOICES.get(name, ())}
    others = shlex.join(f"{name}={x}" for name, x in texts.items() if name not in known)
    return known | ({"options": others} if others else {})


def check_given(given: Settings, backend: str) -> None:
    if idle := [name for name in given if not is_for(name, backend)]:
        raise Invalid(f"{idle[0]} has no effect with backend={backend}")


def describe_oracles() -> list[Json]:
    def bitwise(
        name: str, help: str, off: Settings, on: Settings, labels: str, **only: str
    ) -> Json:
        sides = [{"label": label, "settings": x} for label, x in zip(labels.split("/"), (off, on))]
        about = {"name": name, "help": f"{help}, bit for bit", "period": 64, "bitwise": True}
        return about | {"expected": sides[0], "actual": sides[1], "only_with": only}

    schedulers = "xla_cpu_scheduler_type", "xla_gpu_enable_latency_hiding_scheduler"
    analyses = [name for name in FLAGS if name.endswith("_region_analysis")]
    return [
        {
            "name": "reference",
            "help": "XLA against StableHLO's meaning in float64",
            "expected": {"label": "in the reference", "settings": {"stage": "reference"}},
            "actual": {"label": "compiled"},
        },
        bitwise(
            "donation",
            "with donated inputs against without",
            {"donate": "none"},
            {"donate": "all"},
            "without donation/with donation",
        ),
        bitwise(
            "schedule",
            "scheduled for concurrency against for memory",
            dict(zip(schedulers, (FOR_MEMORY, "false"))),
            dict(zip(schedulers, (FOR_CONCURRENCY, "true"))),
            "scheduled for memory/scheduled for concurrency",
        ),
        bitwise(
            "copies",
            "copy insertion with region analysis against without",
            dict.fromkeys(analyses, "false"),
            dict.fromkeys(analyses, "true"),
            "without region analysis/with region analysis",
        ),
        bitwise(
            "codegen_split",
            "kernels compiled in several LLVM modules against in one",
            {SPLIT: "1"},
            {SPLIT: "32"},
            "in one module/in several",
            backend="cpu",
        ),
        bitwise(
            "command_buffers",
            "with CUDA graphs against without",
            {"command_buffers": "false"},
            {"command_buffers": "true"},
            "without command buffers/with command buffers",
            backend="cuda",
        ),
    ]

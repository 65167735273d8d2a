"""Lockstep's settings as options of a session."""

from __future__ import annotations

from typing import Any

from lockstep_adapter import Json, Settings
from lockstep_adapter.switches import is_disabled

from .optimizers import OPTIMIZERS

SWITCHES = [f"graph_optimizers/{name}" for name in OPTIMIZERS]
LEVELS = {
    "all": "ORT_ENABLE_ALL",
    "extended": "ORT_ENABLE_EXTENDED",
    "basic": "ORT_ENABLE_BASIC",
    "none": "ORT_DISABLE_ALL",
}
# The first value of each is the default. No other may change a result by more than rounding.
# A name with a dot is an entry of the session's config, and any other an attribute of its options.
CHOICES = {
    "level": list(LEVELS),
    "execution_order": ["default", "priority_based"],
    "intra_op_num_threads": ["1", "2"],
    "enable_cpu_mem_arena": ["true", "false"],
    "enable_mem_pattern": ["true", "false"],
    "enable_mem_reuse": ["true", "false"],
    "use_deterministic_compute": ["false", "true"],
    "session.disable_prepacking": ["0", "1"],
    "session.use_device_allocator_for_initializers": ["0", "1"],
}


def describe_settings() -> list[Json]:
    return [
        {"name": name, "default": values[0], "choices": values, "samples": values[1:]}
        for name, values in CHOICES.items()
    ] + [{"name": "saved_model", "default": "", "in_case": False}]


def disabled_optimizers(settings: Settings) -> list[str]:
    if not settings.get("disable"):
        return []
    return [name for name, switch in zip(OPTIMIZERS, SWITCHES) if is_disabled(switch, settings)]


def option_lines(settings: Settings) -> list[str]:
    """Statements that make `options`. The adapter runs the very text that a script shows."""
    level = LEVELS[settings.get("level", "all")]
    lines = [
        "options = ort.SessionOptions()",
        "options.intra_op_num_threads = options.inter_op_num_threads = 1",
        f"options.graph_optimization_level = ort.GraphOptimizationLevel.{level}",
    ]
    for name, (default, *others) in CHOICES.items():
        if name == "level" or (value := settings.get(name, default)) not in others:
            continue
        if "." in name:
            lines.append(f'options.add_session_config_entry("{name}", "{value}")')
        elif name == "execution_order":
            lines.append(f"options.{name} = ort.ExecutionOrder.{value.upper()}")
        else:
            lines.append(f"options.{name} = {value.title()}")
    return lines


def make_options(runtime: Any, settings: Settings) -> Any:
    namespace = {"ort": runtime}
    exec("\n".join([*option_lines(settings), "options.log_severity_level = 4"]), namespace)
    return namespace["options"]

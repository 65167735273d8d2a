"""Lockstep's settings as arguments of torch.compile and entries of Inductor's config."""

from __future__ import annotations

from typing import Any

from lockstep_adapter import Invalid, Json, Settings
from lockstep_adapter.switches import is_disabled
from torch._inductor import config

# The values of `stage`. From "dynamo" on, each adds a part of the compiler.
STAGES = {
    "eager": None,
    "dynamo": "eager",
    "aot_eager": "aot_eager",
    "aot_eager_decomp_partition": "aot_eager_decomp_partition",
    "inductor": "inductor",
}
# Compiled code then draws the same numbers as eager.
OVERRIDES: Json = {"fallback_random": True}
# Inductor's own bisector cannot reach these.
SETTING_SWITCHES: Json = {
    "codegen/cpp.simdlen": 1,
    "scheduler/max_fusion_size": 1,
    "scheduler/allow_buffer_reuse": False,
    "scheduler/inplace_buffers": False,
    "scheduler/reorder_for_peak_memory": False,
    "scheduler/split_reductions": False,
    "scheduler/loop_ordering_after_fusion": False,
    "scheduler/layout_optimization": False,
    "scheduler/comprehensive_padding": False,
}
FLAG = ["false", "true"]


def show(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(value)
    return str(value).lower() if isinstance(value, bool) or value is None else str(value)


def parse(name: str, text: str, default: Any) -> Any:
    if isinstance(default, list):
        return [part.strip() for part in text.split(",") if part.strip()]
    if isinstance(default, str):
        return text
    words = {"true": True, "false": False, "none": None}
    if text.lower() in words:
        return words[text.lower()]
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            pass
    if default is None:
        return text
    raise Invalid(f"in inductor, {name} is a number, not {text!r}")


def plain_entries() -> Json:
    """Those entries of the config whose values can be typed."""
    return {
        name: value
        for name, value in config.get_config_copy().items()
        if isinstance(value, (bool, int, float, str, type(None)))
        or (isinstance(value, list) and all(isinstance(item, str) for item in value))
    }


class Options:
    """Knows the config as the user's files left it."""

    def __init__(self, compiler: str) -> None:
        self.defaults = plain_entries() | OVERRIDES
        self.compiler = compiler

    def describe(self) -> list[Json]:
        own: list[Json] = [
            {"name": "backend", "default": "cpu", "choices": ["cpu", "host", "cuda"]},
            {"name": "stage", "default": "inductor", "choices": list(STAGES)},
            {"name": "compiler", "default": self.compiler},
            {"name": "dynamic", "default": "false", "choices": FLAG},
            {"name": "check_settings", "default": "false", "choices": FLAG},
        ]
        return own + [
            {"name": name, "default": show(value), "choices": FLAG * isinstance(value, bool)}
            for name, value in self.defaults.items()
        ]

    def known(self, settings: Settings) -> Settings:
        """Without those that this version of torch lacks."""
        return {name: value for name, value in settings.items() if name in self.defaults}

    def backend(self, settings: Settings) -> str | None:
        """What to pass to torch.compile, or None to run eagerly."""
        stage = settings.get("stage", "inductor")
        return settings.get("compiler", self.compiler) if stage == "inductor" else STAGES[stage]

    def switches(self, settings: Settings) -> list[str]:
        on_gpu = device_of(settings) == "cuda"
        return [
            switch
            for switch in SETTING_SWITCHES
            if switch.partition("/")[2] in self.defaults and not (on_gpu and "cpp." in switch)
        ]

    def patch(self, settings: Settings) -> Json:
        given = self.known(settings)
        changes = {name: parse(name, text, self.defaults[name]) for name, text in given.items()}
        for switch in self.switches(settings):
            if is_disabled(switch, settings):
                changes[switch.partition("/")[2]] = SETTING_SWITCHES[switch]
        return OVERRIDES | changes


def device_of(settings: Settings) -> str:
    return "cuda" if settings.get("backend") == "cuda" else "cpu"

"""Lockstep's settings as arguments of torch.compile and entries of Inductor's config."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Literal, get_args, get_origin

import torch
import torch._dynamo.config
import torch._functorch.config
from torch._inductor import config

from lockstep_adapter import Invalid, Json, Settings
from lockstep_adapter.switches import is_disabled

from .subsystems import SETTING_SWITCHES

# The values of `stage`. From "dynamo" on, each adds a part of the compiler.
STAGES = {
    "eager": None,
    "dynamo": "eager",
    "aot_eager": "aot_eager",
    "aot_eager_decomp_partition": "aot_eager_decomp_partition",
    "inductor": "inductor",
}
OVERRIDES: Json = {
    # Compiled code then draws the same numbers as eager.
    "fallback_random": True,
    # A cached graph would skip the passes that are under test.
    "fx_graph_cache": False,
}
# These lie outside the machine, and are the user's.
REMOTE_CACHES = ["fx_graph_remote_cache", "autotune_remote_cache", "bundled_autotune_remote_cache"]
FLAG = ["false", "true"]
# What an oracle switches. A case in which that did nothing is skipped.
MUST_ACT = ["nothing", "reorder", "partition", "pool"]

# By the prefix that their entries have as settings.
CONFIGS = {"dynamo.": torch._dynamo.config, "functorch.": torch._functorch.config, "": config}
# The entries that name passes, each with its options.
PASS_TABLES = ["pre_grad_fusion_options", "post_grad_fusion_options"]
# What surrounds a call. Only a graph of PyTorch's own ops takes these.
AMBIENT: list[Json] = [
    {"name": "threads", "default": "1"},
    {"name": "grad_mode", "default": "grad", "choices": ["grad", "no_grad", "inference_mode"]},
    {"name": "autocast", "default": "none", "choices": ["none", "bfloat16", "float16"]},
    {"name": "matmul_precision", "default": "highest", "choices": ["highest", "high", "medium"]},
]


def entry_of(name: str) -> tuple[Any, str]:
    prefix = next(prefix for prefix in CONFIGS if name.startswith(prefix))
    return CONFIGS[prefix], name.removeprefix(prefix)


@contextmanager
def patched(entries: Json) -> Iterator[None]:
    """Takes those of any config."""
    with ExitStack() as stack:
        for module in CONFIGS.values():
            own = {
                entry_of(name)[1]: x for name, x in entries.items() if entry_of(name)[0] is module
            }
            stack.enter_context(module.patch(own))
        yield


def all_entries() -> Json:
    return {
        prefix + name: getattr(module, name)
        for prefix, module in CONFIGS.items()
        for name, entry in module._config.items()
        if not entry.alias and not entry.hide and not getattr(entry, "deprecated", False)
    }


def can_be_typed(name: str, value: Any) -> bool:
    if name in PASS_TABLES:
        return True
    items = isinstance(value, list) and all(isinstance(item, str) for item in value)
    return items or isinstance(value, (bool, int, float, str, type(None)))


def show(value: Any) -> str:
    if isinstance(value, dict):
        return json.dumps(value, default=str)
    if isinstance(value, list):
        return ",".join(value)
    return str(value).lower() if isinstance(value, bool) or value is None else str(value)


def declared_types(name: str) -> list[Any]:
    """The alternatives of the entry's annotation, or else the type of its default."""
    module, entry = entry_of(name)
    declared = module._config[entry].value_type
    return [declared] if get_origin(declared) is Literal else [*get_args(declared)] or [declared]


def choices(name: str, default: Any) -> list[str]:
    if isinstance(default, bool):
        return FLAG
    kinds = declared_types(name)
    if not all(get_origin(kind) is Literal or kind is type(None) for kind in kinds):
        return []
    listed = [show(value) for kind in kinds for value in get_args(kind)]
    return listed + ["none"] * (bool(listed) and type(None) in kinds)


def parse(name: str, text: str, default: Any) -> Any:
    if isinstance(default, list):
        return [part.strip() for part in text.split(",") if part.strip()]
    text = text.strip()
    if isinstance(default, dict):
        try:
            return {key: dict(options) for key, options in json.loads(text).items()}
        except (ValueError, AttributeError, TypeError):
            raise Invalid(f'in inductor, {name} is like {{"PASS": {{}}}}, not {text!a}') from None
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
    kinds = set(declared_types(name)) - {type(None)}
    if default is None and not (kinds and kinds <= {bool, int, float}):
        return text
    raise Invalid(
        f"in inductor, {name} is {'true or false' if bool in kinds else 'a number'}, not {text!a}"
    )


def plain_entries() -> Json:
    """Those entries of the config whose values can be typed."""
    return {name: x for name, x in config.get_config_copy().items() if can_be_typed(name, x)}


class Options:
    """Knows the config as the user's files left it."""

    def __init__(self, compiler: str) -> None:
        entries = plain_entries()
        self.overrides = OVERRIDES | {name: False for name in REMOTE_CACHES if entries.get(name)}
        self.defaults = entries | self.overrides
        self.compiler = compiler
        self.others = {
            name: value
            for name, value in all_entries().items()
            if entry_of(name)[0] is not config and can_be_typed(name, value)
        }

    def describe(self) -> list[Json]:
        own: list[Json] = [
            {"name": "backend", "default": "cpu", "choices": ["cpu", "host", "cuda"]},
            {"name": "stage", "default": "inductor", "choices": list(STAGES)},
            {"name": "compiler", "default": self.compiler},
            {"name": "dynamic", "default": "false", "choices": FLAG},
            {"name": "check_settings", "default": "false", "choices": FLAG},
            {"name": "add_cuts", "default": "false", "choices": FLAG},
            {"name": "must_act", "default": "nothing", "choices": MUST_ACT},
        ]
        return [*own, *AMBIENT] + [
            {"name": name, "default": show(value), "choices": choices(name, value)}
            for name, value in (self.defaults | self.others).items()
        ]

    def given(self, settings: Settings) -> Json:
        """The entries of all configs that the settings name."""
        known = self.defaults | self.others
        return {name: parse(name, x, known[name]) for name, x in settings.items() if name in known}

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
        """The entries of the config. Lockstep has refused any name that `describe` lacks."""
        changes = {name: x for name, x in self.given(settings).items() if name in self.defaults}
        for switch in self.switches(settings):
            if is_disabled(switch, settings):
                changes[switch.partition("/")[2]] = SETTING_SWITCHES[switch]
        return self.overrides | changes


def ladder(compiler: str) -> list[Json]:
    lower = [{"name": name, "settings": {"stage": name}} for name in STAGES]
    return [*lower[:-1], {"name": compiler}]


def needs_open_graph(settings: Settings) -> list[str]:
    ambient = {setting["name"] for setting in AMBIENT}
    return [name for name in settings if name in ambient or entry_of(name)[0] is not config]


def adds_cuts(settings: Settings) -> bool:
    return settings.get("add_cuts") == "true"


def device_of(settings: Settings) -> str:
    return "cuda" if settings.get("backend") == "cuda" else "cpu"

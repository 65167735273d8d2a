"""Answers the switches inside a user's own program, for `bisect run`.

It imports no part of torch before the program does, since torch reads the environment as it loads.
"""

from __future__ import annotations

import functools
import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from lockstep_adapter.switches import is_disabled

from .cache import compile_into, keep_headers_in, toolchain_folder
from .subsystems import SETTING_SWITCHES

# A cached graph would skip the passes, and the remote caches are the user's.
INDUCTOR_CACHES = [
    "fx_graph_cache",
    "fx_graph_remote_cache",
    "autotune_remote_cache",
    "bundled_autotune_remote_cache",
]
AUTOGRAD_CACHES = ["enable_autograd_cache", "enable_remote_autograd_cache"]


def program_environment(scratch: str) -> dict[str, str]:
    """Called in the adapter, whose PYTHONPATH is the user's with this package in front."""
    here = Path(__file__).absolute().parent
    path = os.environ.get("PYTHONPATH")
    users = [x for x in path.split(os.pathsep) if x != str(here.parents[1])] if path else []
    return {
        "PYTHONPATH": os.pathsep.join([str(here / "startup"), *users]),
        "LOCKSTEP_PROGRAM_CACHE": os.path.join(scratch, "program"),
    }


def force(config: Any, name: str, value: Any) -> None:
    """As a forcing variable does, so that it also wins over `options` and `config.patch`."""
    if name in config._config:
        config._config[name].env_value_force = value


class Program:
    def __init__(self) -> None:
        self.settings = {"disable": os.environ.get("LOCKSTEP_DISABLE", "")}
        self.cache = Path(os.environ["LOCKSTEP_PROGRAM_CACHE"])
        self.log = os.environ.get("LOCKSTEP_SITE_LOG", os.devnull)
        self.noted: set[str] = set()
        self.patches = ExitStack()  # Never closed.
        self.installed = False

    def use_own_cache(self) -> None:
        compile_into(self.cache)

    def imported(self, module: Any) -> None:
        """Dynamo hands graphs to any backend, and Inductor can be called without Dynamo."""
        if module.__name__.endswith("output_graph"):
            self.before(module.OutputGraph, "call_user_compiler", self.on_compile)
        else:
            self.before(module, "compile_fx", self.on_compile)
            self.before(module, "_compile_fx_inner", self.on_inductor)

    @staticmethod
    def before(owner: Any, name: str, action: Any) -> None:
        usual = getattr(owner, name)

        @functools.wraps(usual)
        def wrapper(*more: Any, **options: Any) -> Any:
            action()
            return usual(*more, **options)

        setattr(owner, name, wrapper)

    def on_compile(self) -> None:
        # The program may have named a cache of its own by now.
        self.use_own_cache()
        if not self.installed:
            self.installed = True
            self.install()

    def on_inductor(self) -> None:
        from torch._inductor import config

        self.on_compile()
        for switch in SETTING_SWITCHES:
            if switch.partition("/")[2] in config._config:
                self.is_off(switch, "")

    def install(self) -> None:
        from torch._functorch import config as autograd_config
        from torch._inductor import config

        from .gate import install_gate
        from .listing import list_into
        from .loops import gate_code_generator

        Path(self.log).open("a").close()
        install_gate(self.is_off)
        gate_code_generator(self.is_off)
        keep_headers_in(toolchain_folder() or self.cache)
        for owner, names in ((config, INDUCTOR_CACHES), (autograd_config, AUTOGRAD_CACHES)):
            for name in names:
                force(owner, name, False)
        for switch, value in SETTING_SWITCHES.items():
            if is_disabled(switch, self.settings):
                force(config, switch.partition("/")[2], value)
        path, switch = os.environ.get("LOCKSTEP_IR_LOG"), os.environ.get("LOCKSTEP_IR_SWITCH", "")
        if path and switch:
            list_into(path, switch, self.patches)

    def is_off(self, switch: str, holder: str) -> bool:
        if switch not in self.noted:
            self.noted.add(switch)
            with open(self.log, "a", encoding="utf-8") as file:
                file.write(switch + "\n")
        return is_disabled(switch, self.settings, holder)

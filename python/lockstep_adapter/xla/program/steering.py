"""Under `bisect run`, a program's compiles answer the switches, and nothing is judged."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import jax

from ..compiler import Compiler, Placement, options_under, with_options
from ..dumps import around_pass
from ..passes import Passes


class Steering:
    def __init__(self, passes: Passes) -> None:
        self.compiler = Compiler(passes, owns_jax=False)
        passes.settings = self.settings = {"disable": os.environ.get("LOCKSTEP_DISABLE", "")}
        # Its key says nothing of a custom pass that is off.
        jax.config.update("jax_enable_compilation_cache", False)

    def compile(
        self,
        usual: Callable[..., Any],
        client: Any,
        module: Any,
        devices: Any,
        options: Any,
        callbacks: Any,
        *more: Any,
    ) -> Any:
        placement = Placement([*devices.flat], options, [*callbacks])
        with open(os.environ.get("LOCKSTEP_SITE_LOG", os.devnull), "a") as log:
            log.writelines(f"{x}\n" for x in self.compiler.passes.switches(placement.backend))
        if path := os.environ.get("LOCKSTEP_IR_LOG"):
            text, switch = module.operation.get_asm(), os.environ["LOCKSTEP_IR_SWITCH"]
            with open(path, "a") as log:
                log.write(around_pass(self.compiler, text, self.settings, placement, switch) + "\n")
        options = with_options(options, options_under(self.settings, placement))
        return usual(client, module, devices, options, callbacks, *more)

    def wrap(self, call: Any, source: str, is_own: bool) -> Any:
        return call

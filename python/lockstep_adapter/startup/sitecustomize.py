"""The first thing that Python runs in a program under Lockstep. It imports nothing of torch or JAX.

It waits for the program to import the modules that compile, and then has that target's
`program.start` take over. Any Python that the program starts runs this too, so it keeps to old
syntax.
"""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Callable
from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
PACKAGE = os.path.dirname(HERE)
WATCHED = {"torch._dynamo": "inductor", "torch._inductor.compile_fx": "inductor", "jax": "xla"}


def hook(target: str) -> Any:
    """Loads the package without putting its folder on the program's path."""
    if "lockstep_adapter" not in sys.modules:
        path = os.path.join(PACKAGE, "__init__.py")
        spec: Any = importlib.util.spec_from_file_location("lockstep_adapter", path)
        sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[spec.name])
    return importlib.import_module(f"lockstep_adapter.{target}.program.start")


class Loader:
    def __init__(self, usual: Any, then: Callable[[Any], None]) -> None:
        self.usual, self.then = usual, then

    def __getattr__(self, name: str) -> Any:
        return getattr(self.usual, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self.usual
        self.usual.exec_module(module)
        self.then(module)


class Finder:
    def __init__(self) -> None:
        self.programs: dict[str, Any] = {}

    def program(self, target: str) -> Any:
        if target not in self.programs:
            self.programs[target] = hook(target).Program()
        return self.programs[target]

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        watched = WATCHED.get(name, "")
        if not watched or os.environ.get("LOCKSTEP_PROGRAM_TARGET", "") not in ("", watched):
            return None
        if name == "torch._dynamo":
            # Its import already makes folders.
            self.program(watched).use_own_cache()
        for finder in sys.meta_path:
            spec: Any = None if finder is self else finder.find_spec(name, path, target)
            if spec:
                spec.loader = Loader(
                    spec.loader, lambda module: self.program(watched).imported(module)
                )
                return spec
        return None


def run_the_users_own() -> None:
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != HERE]
    ours = sys.modules.pop("sitecustomize")
    try:
        importlib.import_module("sitecustomize")
    except ModuleNotFoundError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


sys.meta_path.insert(0, Finder())
run_the_users_own()

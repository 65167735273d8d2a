"""The first thing that Python runs in a program under Lockstep. It imports nothing of torch or JAX.

It waits for the program to import the modules that compile, and then has that target's
`program.start` take over. Any Python that the program starts runs this too, so it keeps to old
syntax.
"""

from __future__ import annotations

import importlib.util
import os
import sys
from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
PACKAGE = os.path.dirname(HERE)


def load(name: str, file: str) -> Any:
    """Without putting the package's folder on the program's path."""
    spec: Any = importlib.util.spec_from_file_location(name, os.path.join(PACKAGE, file))
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def session() -> Any:
    if "lockstep_adapter" not in sys.modules:
        load("lockstep_adapter", "__init__.py")
    return importlib.import_module("lockstep_adapter.program.session").Session(by_command=True)


def wait_for_imports() -> None:
    targets = os.environ.get("LOCKSTEP_PROGRAM_TARGET", "").split()
    finder = load("lockstep_finder", "program/finder.py").Finder(sys.meta_path, targets, session)
    sys.meta_path.insert(0, finder)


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


wait_for_imports()
run_the_users_own()

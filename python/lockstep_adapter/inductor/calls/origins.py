"""Whose code a file is, and the reason for not running a function a second time."""

import functools
import os
import sys
import sysconfig
from typing import Any

import torch

OURS = os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + os.sep
TORCH = os.path.dirname(torch.__file__) + os.sep
STANDARD = sysconfig.get_path("stdlib") + os.sep


class Hazard(BaseException):
    """A function does something that cannot be undone. Its own `except` must not catch this."""


@functools.cache
def origin_of(file: str) -> str:
    """One of "torch", "python", "library" and "user". This package counts as torch."""
    if file.startswith((TORCH, OURS)):
        return "torch"
    if "site-packages" in file or "dist-packages" in file:
        return "library"
    return "python" if file.startswith((STANDARD, "<frozen")) else "user"


@functools.cache
def origin_of_class(kind: Any) -> str:
    module = str(kind.__module__)
    if module.partition(".")[0] in sys.stdlib_module_names and module != "__main__":
        return "python"
    return origin_of(getattr(sys.modules.get(module), "__file__", None) or "")

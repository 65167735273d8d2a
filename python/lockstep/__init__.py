"""Checks compiled PyTorch and JAX code in the running process.

    result = lockstep.check(model, x)

For a whole test suite, run `pytest --lockstep`. Importing this loads neither torch nor JAX.
"""

from .checker import Checker, check
from .errors import CommandError, Miscompile, NotJudged
from .findings import Finding

__all__ = ["Checker", "CommandError", "Finding", "Miscompile", "NotJudged", "check"]

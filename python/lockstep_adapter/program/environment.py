"""How a program that Lockstep starts gets its hook."""

from __future__ import annotations

import os
from pathlib import Path


def program_environment(scratch: str, target: str) -> dict[str, str]:
    """Called in the adapter, whose PYTHONPATH is the user's with this package in front."""
    package = Path(__file__).absolute().parents[1]
    path = os.environ.get("PYTHONPATH")
    users = [x for x in path.split(os.pathsep) if x != str(package.parent)] if path else []
    return {
        "PYTHONPATH": os.pathsep.join([str(package / "startup"), *users]),
        "LOCKSTEP_PROGRAM_CACHE": os.path.join(scratch, "program"),
        "LOCKSTEP_PROGRAM_TARGET": target,
    }

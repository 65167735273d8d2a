"""Keeps all that a compile writes out of the user's own caches.

A kernel built with Sleef preloaded does not load without it, and Inductor remembers whether its
probe for vector instructions loaded. So neither may lie where a plain run would find it.

Kernels and temporary files go to the command's scratch folder, so nothing that `--preload` changes
outlasts the command. Only the probes and the precompiled headers are kept, since they take long to
build and depend on no case.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import sys
import tempfile
from pathlib import Path

from .environment import job

# What decides whether a probe builds and loads, beside the compiler's version and flags.
KEY_VARIABLES = ["LD_PRELOAD", "LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "CXX"]
# These would win over the config, and turn on the caches of whole graphs.
FORCING_VARIABLES = ["TORCHINDUCTOR_FX_GRAPH_CACHE", "TORCHINDUCTOR_AUTOGRAD_CACHE"]


def compile_into(folder: Path) -> None:
    """Inductor passes both on to its workers with each job."""
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(folder)
    os.environ["TRITON_CACHE_DIR"] = str(folder / "triton")


def private_folder(key: str) -> Path | None:
    """None if the user has no cache folder that we can write and nobody else can."""
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    if not os.path.isabs(base):
        return None
    folder = Path(base, "lockstep", "inductor", key)
    try:
        for level in (folder.parent, folder):
            level.mkdir(0o700, parents=True, exist_ok=True)
            if level.stat().st_uid != os.getuid() or level.stat().st_mode & 0o022:
                return None
    except OSError:
        return None
    return folder if os.access(folder, os.W_OK) else None


def toolchain_folder() -> Path | None:
    import torch

    facts = [sys.prefix, torch.__file__, torch.__version__, *map(os.environ.get, KEY_VARIABLES)]
    return private_folder(hashlib.sha256(ascii(facts).encode()).hexdigest()[:16])


def keep_headers_in(folder: Path) -> None:
    """No setting moves the precompiled headers. By default they are below TMPDIR."""
    from torch._inductor import codecache

    codecache._HEADER_DIR = str(folder / "precompiled_headers")
    codecache._HEADER_LOCK_DIR = str(folder / "precompiled_headers" / "locks")


class Cache:
    def __init__(self, scratch: str) -> None:
        """Comes before the import of torch, which already makes folders."""
        self.shared = Path(scratch, "inductor")
        self.kernels = Path(scratch, f"cache-{job()}")
        self.shared.mkdir(exist_ok=True)
        os.environ["TMPDIR"] = os.environ["TRITON_HOME"] = tempfile.tempdir = str(self.shared)
        for name in FORCING_VARIABLES:
            os.environ.pop(name, None)
        compile_into(self.shared)

    def use_for_toolchain(self) -> None:
        """Comes after the user's files, which may change the environment."""
        folder = toolchain_folder() or self.shared
        compile_into(folder)
        keep_headers_in(folder)

    def use_for_kernels(self, pooled: bool) -> None:
        # Each side of the comparison of the pool must compile its own kernels.
        compile_into(self.kernels / ("pool" if pooled else "own"))

    def drop_kernels(self) -> None:
        shutil.rmtree(self.kernels, ignore_errors=True)

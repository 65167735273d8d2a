"""What it takes to compile in a fork of a PyTorch program."""

from __future__ import annotations

import pickle
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch
from torch._inductor.async_compile import AsyncCompile

from lockstep_adapter import Unsupported
from lockstep_adapter.program.forks import forked

from ..calls.origins import Hazard

T = TypeVar("T")


def can_fork() -> bool:
    return not torch.cuda.is_initialized()


def in_new_thread(work: Callable[[], T]) -> T:
    """No thread of OpenMP's or Inductor's survives a fork, but a new thread gets new ones."""
    AsyncCompile.pool.cache_clear()
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


def apart(work: Callable[[], T]) -> T:
    """Gives what it returns in a fork. Unsupported if it does not return."""

    def work_and_write() -> None:
        try:
            answer = in_new_thread(work), ""
        except (Hazard, Unsupported) as reason:
            answer = None, str(reason)  # type: ignore[assignment]
        except Exception as error:
            answer = None, f"checking it failed with {type(error).__name__}: {error}"  # type: ignore[assignment]
        file.write(pickle.dumps(answer))

    with tempfile.TemporaryFile(buffering=0) as file, forked(work_and_write) as fork:
        fork.has_ended(wait=True)
        if fork.exit_code:
            raise Unsupported(f"compiling it again ended the process with {fork.exit_code}")
        file.seek(0)
        result, why_not = pickle.load(file)
    if why_not:
        raise Unsupported(why_not)
    return result  # type: ignore[no-any-return]

"""Keeps a reference that never ends from passing for a hang of the compiler."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

from .messages import Json

Limit = Callable[[], AbstractContextManager[None]]
MOST_SECONDS = 20
ENDED_BY = signal.SIGVTALRM
REFUSAL: Json = {"unsupported": "the reference takes too long"}
# The server sets it for a generated case, since only such a one can be spared.
LIMIT: ContextVar[Limit] = ContextVar("limit", default=nullcontext)


@contextmanager
def ending_fork() -> Iterator[None]:
    """By CPU time, so that the machine's load changes no verdict."""
    signal.setitimer(signal.ITIMER_VIRTUAL, MOST_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


@contextmanager
def or_else(give_up: Callable[[], None]) -> Iterator[None]:
    """For a process that uses a GPU, and so has no forks and may wait for it without CPU time."""
    timer = threading.Timer(2 * MOST_SECONDS, give_up)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()


def running_reference() -> AbstractContextManager[None]:
    return LIMIT.get()()

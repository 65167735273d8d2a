"""Keeps a reference that never ends from passing for a hang of the compiler."""

from __future__ import annotations

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Of CPU time, so that the machine's load changes no verdict.
MOST_SECONDS = 20
# Only a fork can be ended in the middle of an op, and only a generated case can be spared.
IS_LIMITED = ContextVar("is_limited", default=False)
ENDED_BY = signal.SIGVTALRM


@contextmanager
def running_reference() -> Iterator[None]:
    if is_limited := IS_LIMITED.get():
        signal.setitimer(signal.ITIMER_VIRTUAL, MOST_SECONDS)
    try:
        yield
    finally:
        if is_limited:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)

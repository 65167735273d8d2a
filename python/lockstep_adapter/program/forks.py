"""A copy of the program that does Lockstep's work, and takes all traces of it along when it ends."""

from __future__ import annotations

import ctypes
import gc
import os
import signal
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from ..server import PR_SET_PDEATHSIG


class Fork:
    def __init__(self, work: Callable[[], None]) -> None:
        for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
            with suppress(AttributeError, OSError, ValueError):
                stream.flush()  # type: ignore[union-attr]
        self.exit_code: int | None = None
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            self.pid = os.fork()
        if self.pid:
            return
        try:
            ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
            # The program's garbage may own threads or files, and its crash handler would speak up.
            gc.freeze()
            sys.settrace(None)
            if handler := sys.modules.get("faulthandler"):
                handler.disable()
            work()
            os._exit(0)
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(1)

    def has_ended(self, wait: bool = False) -> bool:
        if self.exit_code is None:
            pid, status = os.waitpid(self.pid, 0 if wait else os.WNOHANG)
            self.exit_code = os.waitstatus_to_exitcode(status) if pid else None
        return self.exit_code is not None


@contextmanager
def forked(work: Callable[[], None]) -> Iterator[Fork]:
    """It ends with the block at the latest."""
    fork = Fork(work)
    try:
        yield fork
    finally:
        if not fork.has_ended():
            os.kill(fork.pid, signal.SIGKILL)
            fork.has_ended(wait=True)

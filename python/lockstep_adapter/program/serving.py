"""The program as an adapter, while it waits at a call or at its end."""

from __future__ import annotations

import fcntl
import os
import sys
import warnings
from contextlib import ExitStack
from pathlib import Path

from ..server import Adapter, Server


def serve(folder: str, adapter: Adapter) -> None:
    """Until Lockstep lets the program go on. Its processes take turns."""
    with ExitStack() as stack:
        fcntl.flock(stack.enter_context(open(Path(folder, "turn"), "w")), fcntl.LOCK_EX)
        requests = stack.enter_context(open(Path(folder, "requests"), "rb"))
        replies = stack.enter_context(open(Path(folder, "replies"), "wb"))
        output = stack.enter_context(open(Path(folder, "output"), "wb"))
        stack.enter_context(warnings.catch_warnings())
        warnings.simplefilter("ignore")
        for number, stream in ((1, sys.stdout), (2, sys.stderr)):
            stream.flush()
            stack.callback(os.close, usual := os.dup(number))
            stack.callback(os.dup2, usual, number)
            stack.callback(stream.flush)
            os.dup2(output.fileno(), number)
        Server(adapter, requests, replies).serve()

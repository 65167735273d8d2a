"""The process in which cases are made.

torch's catalogue sets torch up for its own tests as it is imported, and that must not reach a compile.
"""

from __future__ import annotations

import functools
import gc
import os
import uuid
from multiprocessing.connection import Connection, Pipe

from lockstep_adapter import Json
from lockstep_adapter.apart import apart

from ..settings import Options

ATTEMPTS = 6


def work(connection: Connection, options: Options) -> None:
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    while True:
        token, request = connection.recv()
        from .catalogue import entries
        from .generator import generate
        from .patterns import families

        entries()
        families()
        gc.freeze()
        for attempt in range(ATTEMPTS):
            if made := apart(functools.partial(generate, request | {"attempt": attempt}, options)):
                break
        loaded = made.pop("loaded", [])
        connection.send((token, made))
        # The next fork then has them.
        for place in loaded:
            _ = entries()[place].samples


class Workshop:
    def __init__(self, options: Options) -> None:
        """Comes before any use of a GPU or of threads. It costs nothing until it is asked."""
        self.connection, theirs = Pipe()
        if os.fork() == 0:
            try:
                # Lockstep knows by its pipes when the adapter has ended.
                own = theirs.fileno()
                os.closerange(3, own)
                os.closerange(own + 1, 256)
                for stream in (0, 1, 2):
                    os.dup2(os.open(os.devnull, os.O_RDWR), stream)
                work(theirs, options)
            finally:
                os._exit(0)
        theirs.close()

    def generate(self, request: Json) -> Json:
        self.connection.send((token := uuid.uuid4(), request))
        # A fork of the adapter may have died before it took its answer.
        while (answer := self.connection.recv())[0] != token:
            pass
        return answer[1]  # type: ignore[no-any-return]

"""The process in which cases are made.

torch's catalogue sets torch up for its own tests as it is imported, and that must not reach a compile.
It is a new process that sees no GPU, since the catalogue would use one, and a fork cannot.
"""

from __future__ import annotations

import functools
import gc
import os
import subprocess
import sys
import traceback
import uuid
from multiprocessing.connection import Connection, Pipe

from lockstep_adapter import Json, Unavailable
from lockstep_adapter.apart import apart

ATTEMPTS = 6


def make(request: Json) -> Json:
    from .catalogue import entries
    from .generator import generate
    from .patterns import families

    entries()
    families()
    gc.freeze()
    for attempt in range(ATTEMPTS):
        if made := apart(functools.partial(generate, request | {"attempt": attempt})):
            break
    # The next fork then has them.
    for place in made.pop("loaded", []):
        _ = entries()[place].samples
    return made


def work(connection: Connection) -> None:
    while True:
        token, request = connection.recv()
        try:
            made = make(request)
        except Exception:
            made = {"unavailable": f"torch's catalogue cannot be read:\n{traceback.format_exc()}"}
        connection.send((token, made))


class Workshop:
    def __init__(self, settings: set[str]) -> None:
        """With the settings that a case may have. It imports torch only when it is first asked."""
        self.settings = settings
        self.connection, theirs = Pipe()
        path = os.pathsep.join(map(os.path.abspath, sys.path))
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-m", __name__, str(theirs.fileno())],
                env=os.environ | {"CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": path},
                cwd="/",  # `-m` would put the user's folder before torch's.
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )

    def generate(self, request: Json) -> Json:
        try:
            self.connection.send((token := uuid.uuid4(), request))
            # A fork of the adapter may have died before it took its answer.
            while (answer := self.connection.recv())[0] != token:
                pass
        except (EOFError, OSError):
            raise Unavailable("the process that reads torch's catalogue has ended") from None
        made: Json = answer[1]
        of_cpu = ("cpp.", "threads") if request["settings"].get("backend") == "cuda" else ()
        for name in [*made.get("settings", {})]:
            if name not in self.settings or name.startswith(of_cpu):
                del made["settings"][name]
        return made


if __name__ == "__main__":
    work(Connection(int(sys.argv[1])))

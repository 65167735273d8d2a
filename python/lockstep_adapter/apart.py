"""Runs a function in a fork, since invalid arguments can corrupt the memory of a process."""

from __future__ import annotations

import gc
import json
import os
import signal
import traceback
from collections.abc import Callable

from .messages import Invalid, Json

MOST_SECONDS = 60


def apart(function: Callable[[], Json]) -> Json:
    """Empty if the fork has crashed or hung."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            # The parent's garbage may own threads, for which its destructor would wait in vain.
            gc.freeze()
            signal.alarm(MOST_SECONDS)
            try:
                answer = function()
            except Invalid as error:
                answer = {"invalid": str(error)}
            except Exception:
                answer = {"unavailable": f"the generator failed:\n{traceback.format_exc()}"}
            with open(writer, "w") as file:
                json.dump(answer, file)
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader) as file:
        text = file.read()
    return json.loads(text) if os.waitpid(child, 0)[1] == 0 and text else {}

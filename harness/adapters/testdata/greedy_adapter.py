"""For connection_test.cc: does the steps that a request lists in `do`, and then replies."""

import json
import os
import signal
import sys
import time
from typing import Any

MIB = 1 << 20
held = []


def start_daemon(pid_file: str, mib: int) -> None:
    """Returns once a process with no parent, group or session of ours has written its id."""
    if (child := os.fork()) == 0:
        os.setsid()
        if os.fork() == 0:
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            with open(pid_file + ".new", "w") as file:
                file.write(str(os.getpid()))
            os.rename(pid_file + ".new", pid_file)
            held.append(b"x" * mib * MIB)
            time.sleep(120)
        os._exit(0)
    os.waitpid(child, 0)
    while not os.path.exists(pid_file):
        time.sleep(0.01)


def write(file: int, text: str, mib: int) -> None:
    with open(file, "w", closefd=False) as stream:
        stream.writelines(text * (MIB // len(text)) for _ in range(mib))


STEPS: dict[str, Any] = {
    "write": write,
    "say": lambda text: os.write(2, text.encode()),
    "hold": lambda mib: held.append(b"x" * mib * MIB),
    "daemon": start_daemon,
    "sleep": time.sleep,
    "exit": os._exit,
    "kill_group": lambda: os.killpg(0, signal.SIGKILL),
}

for line in sys.stdin:
    request = json.loads(line)
    for step, *arguments in request["do"]:
        STEPS[step](*arguments)
    depth = request.get("depth", 0)
    data = "[" * depth + '"' + "A" * request.get("mib", 0) * MIB + '"' + "]" * depth
    print(f'{{"id": {request["id"]}, "data": {data}}}', flush=True)

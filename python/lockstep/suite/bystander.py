"""Waits beside pytest. If that dies, it says in which compiled call, and removes its folder.

It is run as a script, with that folder as its argument. A line on stdin dismisses it.
"""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path

ADVICE = "advice"


def main(folder: str) -> None:
    sys.path.append(str(Path(__file__).absolute().parents[2]))
    from lockstep_adapter.program.status import call_under_way

    if sys.stdin.buffer.readline():
        return
    advice = Path(folder, ADVICE)
    if (call := call_under_way(folder)) and advice.exists():
        print(
            f"\nlockstep: pytest died in {call}. To blame and reduce that, run\n"
            f"  {os.fsdecode(advice.read_bytes())}\n"
            "With pytest-xdist and -n 1, a crash fails only its test, and is blamed there.",
            file=sys.stderr,
        )
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1])

"""The example adapter, whose faults are the words in the file that MOODS names.

So one command line can meet a broken compiler, and later a mended or a newer one.
"""

import json
import os
import signal
import sys
from pathlib import Path
from typing import Any

import example_adapter

MOODS_FILE = Path(os.environ["MOODS"])
moods = MOODS_FILE.read_text().split()
negations = 0


def has(case: dict[str, Any], op: str) -> bool:
    return any(node["op"] == op for node in case["graph"]["nodes"])


def run(case: dict[str, Any], others: list[dict[str, Any]]) -> dict[str, Any]:
    global negations
    negations += has(case, "neg")
    seen = MOODS_FILE.with_suffix(".seen")
    wrong = (
        "wrong" in moods
        or ("batch" in moods and any(has(other, "abs") for other in others))
        or ("rare" in moods and negations % 100 == 50)
        or ("once" in moods and not seen.exists())
    )
    if "once" in moods and has(case, "neg"):
        seen.touch()
    scale = 3 if wrong else 0.999 if "coarse" in moods else 1
    example_adapter.OPS["neg"] = lambda a: -a * scale
    return example_adapter.run(case)


def run_all(cases: list[dict[str, Any]]) -> list[dict[str, Any]]:
    if "batch_crash" in moods and len(cases) > 1:
        os.kill(os.getpid(), signal.SIGSEGV)
    taken = 0 if "refuse" in moods else 1 if "picky" in moods else len(cases)
    results = [run(case, cases[:i] + cases[i + 1 :]) for i, case in enumerate(cases[:taken])]
    return results + [{"unsupported": "not today"}] * (len(cases) - taken)


for line in sys.stdin:
    request = json.loads(line)
    reply: dict[str, Any]
    if request["request"] == "run":
        reply = {"results": run_all(request["cases"])}
    else:
        reply = example_adapter.answer(request)
    if request["request"] == "hello":
        for path in request["preload"]:
            moods += Path(path).read_text().split()
        reply |= {
            "version": "2" if "newer" in moods else "1",
            "ops": ["neg", "abs"] if "fewer" in moods else reply["ops"],
            "batch": 8,
            "settings": [{"name": "level", "default": "1", "choices": ["0", "1"]}],
        }
    print(json.dumps({"id": request["id"], **reply}), flush=True)

"""The example adapter with faults, named by its arguments, and with switches to bisect."""

import json
import math
import os
import signal
import sys
import time
from fractions import Fraction
from typing import Any

import example_adapter
from lockstep_adapter.switches import is_disabled

FAULTS = sys.argv[1:]
SWITCHES = [f"passes/{name}" for name in ("fold", "widen", "fuse", "tile", "narrow")]
RIGHT = dict(example_adapter.OPS)


def multiply_towards_zero(a: float, b: float) -> float:
    nearest = a * b
    too_far = math.isfinite(nearest) and abs(Fraction(nearest)) > abs(Fraction(a) * Fraction(b))
    return math.nextafter(nearest, 0) if too_far else nearest


def run(case: dict[str, Any], settings: dict[str, str]) -> dict[str, Any]:
    ops = {node["op"] for node in case["graph"]["nodes"]}
    on = {
        name[7:]
        for name in SWITCHES
        if settings.get("level") != "0" and not is_disabled(name, settings)
    }
    example_adapter.OPS.update(RIGHT)
    if "pair" in FAULTS and {"widen", "narrow"} <= on:
        example_adapter.OPS["sub"] = lambda a, b: b - a
    if "zero" in FAULTS and "fold" in on:
        example_adapter.OPS["neg"] = lambda a: 0.0 - a
    if "rounding" in FAULTS:
        example_adapter.OPS["mul"] = multiply_towards_zero
    if "crash" in FAULTS and "abs" in ops:
        os.kill(os.getpid(), signal.SIGSEGV)
    if "hang" in FAULTS and "abs" in ops:
        time.sleep(1000)
    if "error" in FAULTS and "abs" in ops:
        return {
            "error": f"cannot lower node 'n{len(case['graph']['nodes'])}' (of {len(ops)}) /tmp/{min(ops)}"
        }
    if "refuse" in FAULTS:
        return {"unsupported": "anything"}
    result = example_adapter.run(case)
    if "reversed" in FAULTS:
        result["outputs"].reverse()
    return result | {"switches": SWITCHES}


for line in sys.stdin:
    request = json.loads(line)
    reply: dict[str, Any]
    if request["request"] == "run":
        reply = {"results": [run(case, request["settings"]) for case in request["cases"]]}
    else:
        reply = example_adapter.answer(request)
    if request["request"] == "hello":
        reply |= {
            "protocol": 2 if "future" in FAULTS else 1,
            "batch": 8,
            "settings": [{"name": "level", "default": "1", "choices": ["0", "1"]}],
            "ladder": [{"name": "runtime", "settings": {"level": "0"}}, {"name": "optimiser"}],
        }
    if "noise" in FAULTS:
        print('warning: {"id": -1}\n{{{ \xe9 no line break', end="")
    print(json.dumps({"id": request["id"], **reply}), flush=True)

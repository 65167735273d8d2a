"""The example adapter with faults, named by its arguments, and with switches to bisect."""

import json
import math
import os
import random
import signal
import sys
import time
from fractions import Fraction
from pathlib import Path
from typing import Any

import example_adapter
from lockstep_adapter.switches import is_disabled

FAULTS = sys.argv[1:]
SWITCHES = [f"passes/{name}" for name in ("fold", "widen", "fuse", "tile", "narrow")]
SWITCHES.append("codegen/unroll")
RIGHT = dict(example_adapter.OPS)
REORDER = {
    "name": "reorder",
    "expected": {"label": "in order", "settings": {"reorder": "false"}},
    "actual": {"label": "reordered", "settings": {"reorder": "true"}},
    "bitwise": True,
}
leaked: list[bytes] = []


def multiply_towards_zero(a: float, b: float) -> float:
    nearest = a * b
    too_far = math.isfinite(nearest) and abs(Fraction(nearest)) > abs(Fraction(a) * Fraction(b))
    return math.nextafter(nearest, 0) if too_far else nearest


def passes_on(settings: dict[str, str]) -> set[str]:
    return {
        name.partition("/")[2]
        for name in SWITCHES
        if settings.get("level") != "0" and not is_disabled(name, settings)
    }


def run(case: dict[str, Any], settings: dict[str, str]) -> dict[str, Any]:
    ops, on = {node["op"] for node in case["graph"]["nodes"]}, passes_on(settings)
    # Only triage turns switches off, so this holds it up and lets the search go on.
    while "disable" in settings and Path("hold").exists():
        time.sleep(0.01)
    example_adapter.OPS.update(RIGHT)
    if "pair" in FAULTS and {"widen", "narrow"} <= on:
        example_adapter.OPS["sub"] = lambda a, b: b - a
    if "zero" in FAULTS and "fold" in on:
        example_adapter.OPS["neg"] = lambda a: 0.0 - a
    if "either" in FAULTS and on & {"fuse", "tile"}:
        example_adapter.OPS["sub"] = lambda a, b: b - a
    if "across" in FAULTS and on & {"fuse", "unroll"}:
        example_adapter.OPS["sub"] = lambda a, b: b - a
    if "runtime" in FAULTS:
        example_adapter.OPS["add"] = lambda a, b: a - b
    if "level" in FAULTS and settings.get("level") == "0":
        example_adapter.OPS["mul"] = lambda a, b: a * b + 1
    if "middle" in FAULTS and settings.get("level") != "0":
        example_adapter.OPS["abs"] = example_adapter.OPS["mul"] = lambda *_: math.nan
        example_adapter.OPS["sub"] = lambda a, b: b - a
    if "chatty" in FAULTS:
        print("x" * (10 << 20), file=sys.stderr)
    if "chance" in FAULTS and "tile" in on and random.random() < 0.75:
        example_adapter.OPS["sub"] = lambda a, b: b - a
    if "flood" in FAULTS and "abs" in ops:
        while True:
            print("x" * 4096)
    if "leak" in FAULTS:
        leaked.append(b"x" * (4 << 20))
    if "rounding" in FAULTS:
        example_adapter.OPS["mul"] = multiply_towards_zero
    if "crash" in FAULTS and "abs" in ops:
        os.kill(os.getpid(), signal.SIGSEGV)
    if "hang" in FAULTS and "abs" in ops:
        time.sleep(1000)
    if "stall" in FAULTS and not Path("stalled").exists():
        Path("stalled").touch()
        time.sleep(1000)
    if "slow" in FAULTS:
        time.sleep(4.1)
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


def swell() -> None:
    """A leak that passes the limit in every request but the first."""
    leaked.append(b"x" * (300 << 20 if leaked else 1))
    if len(leaked) > 1:
        time.sleep(1000)


for line in sys.stdin:
    request = json.loads(line)
    reply: dict[str, Any]
    if "swell" in FAULTS and request["request"] not in ("hello", "prepare"):
        swell()
    if request["request"] == "run" and "full" in FAULTS:
        reply = {"unavailable": "no space is left"}
    elif request["request"] == "generate" and "barren" in FAULTS:
        sys.exit(7)
    elif request["request"] == "generate":
        shape = [1] * (65 if "tall" in FAULTS else 1)
        x = {"dtype": "u8", "shape": shape, "data": "AA==", "attributes": []}
        graph = {"inputs": ["x"], "steps": [], "outputs": [], "regions": [], "calls": [{"x": x}]}
        reply = {"open": graph, "settings": {}}
    elif request["request"] == "judge":
        reply = {"judged": [{"result": "x", "elements": 1, "judged": 1}]}
    elif request["request"] == "ir":
        reply = {"ir": "".join(f"ran {name}\n" for name in sorted(passes_on(request["settings"])))}
    elif request["request"] == "run" and "hidden" in FAULTS and request["draft"]:
        reply = {"results": [run(case, {"level": "0"}) for case in request["cases"]]}
    elif request["request"] == "run":
        reply = {"results": [run(case, request["settings"]) for case in request["cases"]]}
    else:
        reply = example_adapter.answer(request)
    if request["request"] == "hello":
        reply |= {
            "protocol": 2 if "future" in FAULTS else 1,
            "batch": 8,
            "slow": "hidden" in FAULTS,
            "generates": int(bool({"tall", "barren", "open"} & set(FAULTS))),
            "open_graphs": "open" in FAULTS,
            "settings": [{"name": "level", "default": "1", "choices": ["0", "1"]}],
            "ladder": [{"name": "runtime", "settings": {"level": "0"}}, {"name": "optimiser"}],
        }
        if "middle" in FAULTS:
            reply["settings"][0]["choices"].append("half")
            reply["ladder"].insert(1, {"name": "tracer", "settings": {"level": "half"}})
        if "open" in FAULTS:
            sides = {"expected": {"label": "plain"}, "actual": {"label": "compiled"}}
            reply["oracles"] = [{"name": "reference", **sides}]
        if "reorder" in FAULTS:
            reply["settings"].append({"name": "reorder", "default": "true"})
            reply["oracles"] = [{"name": "reference", "actual": {"label": "compiled"}}, REORDER]
    if "noise" in FAULTS:
        print('warning: {"id": -1}\n{{{ \xe9 no line break', end="")
    print(json.dumps({"id": request["id"], **reply}), flush=True)

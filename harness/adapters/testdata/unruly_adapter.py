"""The example adapter with escape sequences, markup and bytes that are no UTF-8 in all its texts.

With the argument `raw` it writes those bytes as they are, and otherwise as lone surrogates.
"""

import json
import os
import sys
from typing import Any

import example_adapter

TEXT = "\x1b[2J\x07\x9b\u202e\udcff😀 <img src=x> [a](b) ``` `\n# forged\r"
SETTINGS = [
    {"name": TEXT, "default": TEXT},
    {"name": "flags", "default": ""},
    {"name": "unroll", "default": "4"},
    {"name": "level", "default": "low", "choices": ["low", "high"]},
    {"name": "passes", "default": "", "in_case": True},
    {"name": "dump", "default": "false", "choices": ["false", "true"], "in_case": False},
    {"name": "linker", "default": "ld", "in_case": ["gold"]},
]


def run(case: dict[str, Any]) -> dict[str, Any]:
    ops = {node["op"] for node in case["graph"]["nodes"]}
    if "abs" in ops:
        os.write(2, TEXT.encode(errors="surrogateescape"))
        os._exit(9)
    return {"error": TEXT} if "neg" in ops else example_adapter.run(case)


for line in sys.stdin:
    request = json.loads(line)
    reply: dict[str, Any] = {}
    if request["request"] == "hello":
        reply = example_adapter.answer(request) | {
            "name": TEXT,
            "version": TEXT,
            "settings": SETTINGS,
            "ladder": [{"name": TEXT}],
            "oracles": [{"name": "reference", "help": TEXT, "actual": {"label": TEXT}}],
        }
    elif request["request"] == "run":
        reply = {"results": [run(case) for case in request["cases"]]}
    elif request["request"] == "script":
        script = f"import os\nos.write(1, {TEXT.encode(errors='surrogateescape')!r})\nos._exit(1)"
        reply = {"script": script, "interpreter": [sys.executable]}
    text = json.dumps({"id": request["id"], **reply}, ensure_ascii="raw" not in sys.argv)
    if "raw" in sys.argv:
        text = text.replace("\\u001b", "\x1b")
    os.write(1, text.encode(errors="surrogateescape") + b"\n")

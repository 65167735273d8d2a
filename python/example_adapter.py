#!/usr/bin/env python3
"""A whole adapter, for a "compiler" of five ops on f64. It needs only the standard library.

lockstep doctor --target cmd:example_adapter.py
lockstep fuzz --target cmd:example_adapter.py
"""

import base64
import json
import math
import struct
import sys
from collections.abc import Callable
from typing import Any

Tensor = tuple[list[int], list[float]]  # The shape, and the elements in row-major order.

OPS: dict[str, Callable[..., float]] = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "neg": lambda a: -a,
    "abs": abs,
}


def read(message: dict[str, Any]) -> Tensor:
    data = base64.b64decode(message["data"])
    return message["shape"], list(struct.unpack(f"<{len(data) // 8}d", data))


def write(tensor: Tensor) -> dict[str, Any]:
    data = struct.pack(f"<{len(tensor[1])}d", *tensor[1])
    return {"dtype": "f64", "shape": tensor[0], "data": base64.b64encode(data).decode()}


def broadcast(tensor: Tensor, shape: list[int]) -> list[float]:
    own, places = [1] * (len(shape) - len(tensor[0])) + tensor[0], [0]
    for size, wanted in zip(own, shape):
        places = [place * size + i % size for place in places for i in range(wanted)]
    return [tensor[1][place] for place in places]


def run(case: dict[str, Any]) -> dict[str, Any]:
    inputs = iter(case["inputs"])
    values: list[Tensor] = []
    for node in case["graph"]["nodes"]:
        if node["op"] in ("input", "const"):
            values.append(read(node.get("value") or next(inputs)))
            continue
        shape = node["results"][0]["shape"]
        if math.prod(shape) > 1_000_000:
            return {"unsupported": "a large tensor"}
        operands = [broadcast(values[i], shape) for i in node["operands"]]
        values.append((shape, list(map(OPS[node["op"]], *operands))))
    return {"outputs": [write(values[i]) for i in case["graph"]["outputs"]]}


def answer(request: dict[str, Any]) -> dict[str, Any]:
    if request["request"] == "hello":
        return {
            "protocol": 1,
            "name": "example",
            "version": "1",
            "ops": list(OPS),
            "dtypes": ["f64"],
        }
    if request["request"] == "run":
        return {"results": [run(case) for case in request["cases"]]}
    return {}


def main() -> None:
    for line in sys.stdin:
        request = json.loads(line)
        print(json.dumps({"id": request["id"], **answer(request)}), flush=True)


if __name__ == "__main__":
    main()

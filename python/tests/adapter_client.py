"""For tests: talks to one of the adapters as Lockstep does, and makes the cases to send it."""

from __future__ import annotations

import base64
import json
import math
import os
import struct
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from lockstep_adapter import Json, Settings, Tensor

PYTHON = Path(__file__).absolute().parents[1]
TESTDATA = PYTHON / "tests" / "testdata"


class Client:
    def __init__(
        self,
        target: str,
        preloads: tuple[str, ...] = (),
        given: Settings | None = None,
        **environment: str,
    ) -> None:
        self.scratch = tempfile.TemporaryDirectory()
        self.process: Any = subprocess.Popen(
            [sys.executable, "-m", f"lockstep_adapter.{target}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": str(PYTHON)} | environment,
            text=True,
        )
        paths = [str(TESTDATA / name) for name in preloads]
        self.hello = self.ask(
            "hello", preload=paths, scratch=self.scratch.name, settings=given or {}
        )

    def close(self) -> None:
        self.process.communicate()
        self.scratch.cleanup()

    def ask(self, request: str, **more: Any) -> Json:
        print(
            json.dumps({"request": request, "id": 1, **more}), file=self.process.stdin, flush=True
        )
        # What a sitecustomize prints comes before the adapter can keep it off stdout.
        return json.loads(next(line for line in self.process.stdout if line.startswith("{")))

    def refusal(self, settings: Settings) -> str:
        return self.ask("prepare", settings=settings).get("invalid", "")

    def run(self, cases: list[Json], settings: Settings) -> list[Json]:
        prepared = self.ask("prepare", settings=settings)
        assert prepared == {"id": 1}, prepared
        return self.ask("run", cases=cases, settings=settings)["results"]

    def sides(self, oracle: str) -> dict[str, Settings]:
        [found] = [o for o in self.hello["oracles"] if o["name"] == oracle]
        return {s: found[s].get("settings", {}) for s in ("expected", "actual") if s in found}


def floats(shape: list[int], values: list[float] | None = None) -> Json:
    count = math.prod(shape)
    data = struct.pack(f"<{count}f", *(values or range(1, count + 1)))
    return Tensor("f32", shape, data).write()


def graph_case(shape: list[int], ops: list[tuple[Any, ...]], training: bool = False) -> Json:
    """Value 0 is the input, and each of `ops` is (op, operand, ...). All values have the shape."""
    results = [{"dtype": "f32", "shape": shape}]
    steps = [("input",), *ops, *[("backward", len(ops))] * training]
    attrs = {"strides": [], "shape": shape}
    nodes = [
        {"op": op, "operands": rest, "attrs": attrs, "results": results} for op, *rest in steps
    ]
    graph = {"nodes": nodes, "outputs": [len(ops)], "gradients": [0] * training}
    return {"inputs": [floats(shape)], "graph": graph}


def onnx_case(graph: str, *inputs: Json) -> Json:
    import onnx

    model = onnx.parser.parse_model('<ir_version: 9, opset_import: ["" : 20]>' + graph)
    return {"inputs": inputs, "onnx": base64.b64encode(model.SerializeToString()).decode()}


def values(result: Json) -> list[float]:
    """Of the first output, which is f32."""
    assert "outputs" in result, result
    return list(memoryview(Tensor.read(result["outputs"][0]).data).cast("f"))

"""Measures cases per CPU second on 10-op graphs, each beside its yardstick.

    python tools/bench/harness.py bazel-bin/tools/lockstep [sim] [onnxruntime] [inductor] [jobs]

The Python must have torch, onnx and onnxruntime. CPU time counts every descendant. What a start
costs is taken out by running each command with few cases and with many.
"""

from __future__ import annotations

import ctypes
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

PR_SET_CHILD_SUBREAPER = 36
OPS = 10

ONE_BY_ONE = """\
import lockstep_inductor.adapter as adapter
describe = adapter.Inductor.describe
adapter.Inductor.describe = lambda self: describe(self) | {"batch": 1}
"""


def bare_loop(cases: int) -> float:
    """Builds a graph with the onnx package, and runs it unoptimised and optimised."""
    import numpy as np
    import onnxruntime as ort
    from onnx import TensorProto, helper

    arity = {
        "Add": 2,
        "Sub": 2,
        "Mul": 2,
        "Max": 2,
        "MatMul": 2,
        "Relu": 1,
        "Neg": 1,
        "Transpose": 1,
    }
    chance, data = random.Random(0), np.random.default_rng(0)
    levels = ort.GraphOptimizationLevel

    def declare(name: str) -> Any:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, [8, 8])

    start = time.process_time()
    for _ in range(cases):
        names, nodes = ["a", "b"], []
        for i in range(OPS):
            op = chance.choice(list(arity))
            operands = [names[-1], *chance.choices(names, k=arity[op] - 1)]
            nodes.append(helper.make_node(op, operands, [f"v{i}"]))
            names.append(f"v{i}")
        graph = helper.make_graph(nodes, "g", [declare("a"), declare("b")], [declare(names[-1])])
        model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 20)])
        feeds = {name: data.standard_normal((8, 8), dtype=np.float32) for name in "ab"}
        results = []
        for level in (levels.ORT_DISABLE_ALL, levels.ORT_ENABLE_ALL):
            options = ort.SessionOptions()
            options.graph_optimization_level, options.intra_op_num_threads = level, 1
            options.log_severity_level = 4
            results.append(
                ort.InferenceSession(model.SerializeToString(), options).run(None, feeds)[0]
            )
        np.allclose(results[0], results[1], equal_nan=True)
    return cases / (time.process_time() - start)


class Fuzzer:
    def __init__(self, program: str) -> None:
        self.program = program
        self.most_megabytes = 0.0
        # Workers that are killed leave orphans, whose time would otherwise be lost.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)

    def run(self, cases: int, flags: list[str]) -> tuple[float, float]:
        """CPU seconds and seconds on the clock."""
        before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
        with tempfile.TemporaryDirectory() as folder:
            command = [self.program, "fuzz", "--nodes", str(OPS), "--no-triage", "--json", *flags]
            command += ["--cases", str(cases), "--out", folder + "/run"]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
        # A lone case may be skipped, which is an error.
        if cases > 1 and (done.returncode > 1 or json.loads(done.stdout)["cases"] != cases):
            raise SystemExit(done.stderr)
        clock = time.monotonic() - start
        try:
            while os.wait():
                pass
        except ChildProcessError:
            after = resource.getrusage(resource.RUSAGE_CHILDREN)
        self.most_megabytes = after.ru_maxrss / 1024
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, clock

    def rate(self, cases: int, *flags: str) -> float:
        few, many = (self.run(n, ["--jobs", "1", *flags])[0] for n in (1, 1 + cases))
        return cases / (many - few)


def compare(name: str, ours: float, yardstick: float, what: str) -> None:
    print(
        f"{name}: {ours:.3g} a CPU second, {ours / yardstick:.2f} times {what} ({yardstick:.3g})",
        flush=True,
    )


def on_sim(fuzzer: Fuzzer) -> None:
    ours = fuzzer.rate(5000, "--oracle", "reference,reorder,partition")
    compare("sim", ours, bare_loop(3000), "the bare loop")
    print(f"the largest process held {fuzzer.most_megabytes:.0f} MB")


def on_onnxruntime(fuzzer: Fuzzer) -> None:
    ours = fuzzer.rate(3000, "--target", "onnxruntime", "--python", sys.executable)
    compare("onnxruntime", ours, bare_loop(3000), "the bare loop")
    print(f"the largest process so far held {fuzzer.most_megabytes:.0f} MB")


def on_inductor(fuzzer: Fuzzer) -> None:
    flags = ["--target", "inductor", "--python", sys.executable, "--oracle", "reference"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "one_by_one.py").write_text(ONE_BY_ONE)
        fuzzer.run(1, flags)  # Precompiles Inductor's header.
        alone = fuzzer.rate(95, *flags, "--preload", folder + "/one_by_one.py")
    compare("inductor", fuzzer.rate(95, *flags), alone, "the same graphs, one for each compile")
    print(f"the largest process so far held {fuzzer.most_megabytes:.0f} MB")


def with_jobs(fuzzer: Fuzzer) -> None:
    cores, flags = len(os.sched_getaffinity(0)), ["--oracle", "reference,reorder,partition"]
    one, each = (fuzzer.run(4000 * jobs, [*flags, "--jobs", str(jobs)])[1] for jobs in (1, cores))
    print(f"--jobs {cores}: {cores * one / each:.2f} times one job, on the clock")


PARTS: dict[str, Callable[[Fuzzer], None]] = {
    "sim": on_sim,
    "onnxruntime": on_onnxruntime,
    "inductor": on_inductor,
    "jobs": with_jobs,
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(PARTS):
        raise SystemExit(__doc__)
    fuzzer = Fuzzer(sys.argv[1])
    for part in sys.argv[2:] or PARTS:
        PARTS[part](fuzzer)

"""Measures cases per CPU second on 10-op graphs, each beside its yardstick.

    python tools/bench/harness.py bazel-bin/tools/lockstep PART...

The parts are sim, onnxruntime, inductor, jobs and cuda; the default is all but cuda. The first three
need onnx, onnxruntime and torch. CPU time counts every descendant. What a start costs is taken out by
running each command with few cases and with many.

Most of ONNX Runtime's time is its own making of sessions, since 10 ops become 17 ONNX nodes. Two
thirds of an Inductor batch is its own Python, and the rest is the C++ compiler. On `cuda`, modules of
more cases are no faster, and a lower level of optimisation would hide the vendor's bugs.
"""

from __future__ import annotations

import ctypes
import json
import math
import os
import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

PR_SET_CHILD_SUBREAPER = 36
OPS = 10
ROUNDS = 7
THREE_ORACLES = ["--oracle", "reference,reorder,partition"]

DESCRIBED_AS = """\
from lockstep_adapter.{target}.adapter import {adapter} as Adapter
describe = Adapter.describe
Adapter.describe = lambda self: describe(self) | {changes}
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
        with tempfile.TemporaryDirectory() as folder:
            out, log = Path(folder, "out"), Path(folder, "log")
            command = [self.program, "fuzz", "--nodes", str(OPS), "--no-triage", "--json", *flags]
            command += ["--cases", str(cases), "--out", folder + "/run"]
            files = [
                (os.POSIX_SPAWN_OPEN, number, str(path), os.O_WRONLY | os.O_CREAT, 0o600)
                for number, path in ((1, out), (2, log))
            ]
            start, seconds = time.monotonic(), 0.0
            # NVRTC would find the kernels of an earlier run in a cache of its own.
            variables = os.environ | {"CUDA_CACHE_DISABLE": "1"}
            os.posix_spawn(self.program, command, variables, file_actions=files)
            with suppress(ChildProcessError):
                while usage := os.wait3(0)[2]:
                    seconds += usage.ru_utime + usage.ru_stime
                    self.most_megabytes = max(self.most_megabytes, usage.ru_maxrss / 1024)
            clock = time.monotonic() - start
            # A lone case may be skipped, which is an error.
            if cases > 1 and json.loads(out.read_text() or "{}").get("cases") != cases:
                raise SystemExit(log.read_text())
        return seconds, clock

    def rate(self, cases: int, *flags: str) -> float:
        few, many = (self.run(n, ["--jobs", "1", *flags])[0] for n in (1, 1 + cases))
        return cases / (many - few)


def compare(name: str, ours: float, yardstick: float, what: str) -> None:
    print(
        f"{name}: {ours:.3g} a CPU second, {ours / yardstick:.2f} times {what} ({yardstick:.3g})",
        flush=True,
    )


def in_fork(function: Callable[[int], float], argument: int) -> float:
    """What this process imported would count towards the memory of those that it starts."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, argument).result()


def against_bare_loop(fuzzer: Fuzzer, name: str, *flags: str) -> None:
    """Each side's best of several rounds, since other work on a machine only ever slows them."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})  # As when each core has a job.
    rounds = [(fuzzer.rate(3000, *flags), in_fork(bare_loop, 3000)) for _ in range(ROUNDS)]
    os.sched_setaffinity(0, cores)
    ours, bare = map(max, zip(*rounds))
    compare(name, ours, bare, "the bare loop")
    print(f"the largest process held {fuzzer.most_megabytes:.0f} MB")


def on_sim(fuzzer: Fuzzer) -> None:
    against_bare_loop(fuzzer, "sim", *THREE_ORACLES)


@contextmanager
def with_our_ops(target: str, adapter: str, **changes: int) -> Iterator[list[str]]:
    """Flags for a target that adds no graphs of its own ops, for which there is no yardstick."""
    text = DESCRIBED_AS.format(target=target, adapter=adapter, changes=changes | {"generates": 0})
    with tempfile.TemporaryDirectory() as folder:
        (preload := Path(folder, "described.py")).write_text(text)
        yield ["--target", target, "--python", sys.executable, "--preload", str(preload)]


def on_onnxruntime(fuzzer: Fuzzer) -> None:
    with with_our_ops("onnxruntime", "OnnxRuntime") as flags:
        against_bare_loop(fuzzer, "onnxruntime", *flags)


def on_inductor(fuzzer: Fuzzer) -> None:
    with with_our_ops("inductor", "Inductor", batch=1) as flags:
        fuzzer.run(1, [*flags, "--oracle", "reference"])  # Precompiles Inductor's header.
        alone = fuzzer.rate(95, *flags, "--oracle", "reference")
    with with_our_ops("inductor", "Inductor") as flags:
        together = fuzzer.rate(95, *flags, "--oracle", "reference")
    compare("inductor", together, alone, "the same graphs, one for each compile")
    print(f"the largest process held {fuzzer.most_megabytes:.0f} MB")


def with_jobs(fuzzer: Fuzzer) -> None:
    """Separate runs show what the machine allows, if its cores share caches or are hyperthreads."""
    cores, flags = len(os.sched_getaffinity(0)), [*THREE_ORACLES, "--jobs"]
    one = min(fuzzer.run(4000, [*flags, "1"])[1] for _ in range(3))
    for jobs in sorted({cores // 2, cores} - {0, 1}):
        together = apart = math.inf
        for _ in range(3):
            together = min(together, fuzzer.run(4000 * jobs, [*flags, str(jobs)])[1])
            with ProcessPoolExecutor(jobs) as pool:
                runs = [pool.submit(fuzzer.run, 4000, [*flags, "1"]) for _ in range(jobs)]
            apart = min(apart, sum(run.result()[1] for run in runs) / jobs)
        ours, ceiling = jobs * one / together, jobs * one / apart
        print(f"--jobs {jobs}: {ours:.2f} times one job; separate runs: {ceiling:.2f}", flush=True)


def on_gpu(fuzzer: Fuzzer) -> None:
    few, many = (n * len(os.sched_getaffinity(0)) for n in (16, 272))
    for oracles in ("reference,reorder,partition", "reference"):
        short, long = (
            fuzzer.run(cases, ["--oracle", oracles, "--backend", "cuda"])[1]
            for cases in (few, many)
        )
        rate = (many - few) / (long - short)
        print(
            f"cuda, {oracles}: {rate:.0f} a second on the clock; {many / long:.0f} with the start"
        )
    print(f"the largest process held {fuzzer.most_megabytes:.0f} MB")


PARTS: dict[str, Callable[[Fuzzer], None]] = {
    "sim": on_sim,
    "onnxruntime": on_onnxruntime,
    "inductor": on_inductor,
    "jobs": with_jobs,
    "cuda": on_gpu,
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(PARTS):
        raise SystemExit(__doc__)
    for part in sys.argv[2:] or [name for name in PARTS if name != "cuda"]:
        PARTS[part](Fuzzer(sys.argv[1]))

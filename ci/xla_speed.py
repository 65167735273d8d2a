"""Measures `fuzz --target xla` beside a bare loop that compiles and runs the same modules in JAX.

    python ci/xla_speed.py bazel-bin/tools/lockstep [CASES]

The fuzzer leaves each module that it judges in a file, with its inputs. The bare loop is one process
that reads those files, and compiles and runs each once. Both are timed in CPU seconds of all their
processes, start included, taking turns for a few rounds. Failures are not triaged.
"""

from __future__ import annotations

import ctypes
import json
import os
import pickle
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36
ROUNDS = 3
RECORDER = """
import os, pickle
from lockstep_adapter.xla.compiler import Compiler
usual = Compiler.run

def run(self, subject, settings, placement):
    outcome = usual(self, subject, settings, placement)
    with open(os.environ["MODULES"], "ab") as file:
        pickle.dump((subject.text, subject.calls[0]), file)
    return outcome

Compiler.run = run
"""


def bare_loop(path: str) -> None:
    import jax
    import numpy as np
    from jax.extend import backend

    jax.config.update("jax_enable_x64", True)
    device, modules = jax.devices("cpu")[0], {}
    with open(path, "rb") as file, suppress(EOFError):
        while True:
            text, inputs = pickle.load(file)
            modules[text] = inputs
    for text, inputs in modules.items():
        options = backend.get_compile_options(1, 1)
        executable = device.client.compile_and_load(text, [device], options)
        results = executable.execute_sharded([jax.device_put(x, device) for x in inputs])
        for shards in results.disassemble_into_single_device_arrays():
            np.asarray(shards[0])
    print(json.dumps({"cases": len(modules)}))


def rate_of(command: list[str], modules: Path) -> float:
    """Cases for each CPU second."""
    before = os.times()
    variables = os.environ | {"MODULES": str(modules)}
    done = subprocess.run(command, env=variables, capture_output=True, check=False)
    with suppress(ChildProcessError):
        while os.wait():
            pass
    after = os.times()
    seconds = sum(after[2:4]) - sum(before[2:4])
    return float(json.loads(done.stdout)["cases"] / seconds)


def main(lockstep: str, cases: str = "300") -> None:
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    for seed in range(ROUNDS):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "recorder.py").write_text(RECORDER)
            flags = ["--target", "xla", "--python", sys.executable, "--jobs", "1", "--no-triage"]
            flags += ["--seed", str(seed), "--cases", cases, "--out", str(folder / "run")]
            fuzz = [lockstep, "fuzz", "--json", *flags, "--preload", str(folder / "recorder.py")]
            ours = rate_of(fuzz, modules := folder / "modules")
            bare = rate_of([sys.executable, __file__, "--bare", str(modules)], modules)
            print(
                f"{ours:.2f} cases a CPU second, {ours / bare:.2f} times the bare loop ({bare:.2f})"
            )


if __name__ == "__main__":
    bare_loop(sys.argv[2]) if sys.argv[1] == "--bare" else main(*sys.argv[1:])

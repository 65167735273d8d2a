"""Times Lockstep's kernels, and then torch.compile on the same workloads and the same GPU.

    python3 tools/bench/versus_torch.py bazel-bin/tools/bench/device [NAME|SET]...

Prints the tables of docs/speed.md. Both sides are timed alike: the median over nine rounds of 20
back-to-back replays of a CUDA graph, and a compile with no cache in a process that has compiled
before.

Where Lockstep loses time, which `device --profile NAME` shows for each kernel:

- cross_entropy_odd reads each row twice, since the fixed order forbids a running maximum.
- gpt2_block is nine tenths matmuls, and a weight's gradient has few tiles and no split along k.
- A lone convolution pays for two transposes, since inputs and results are row-major.
- llama_sort makes seven merges through global memory, each with some 30 dependent loads.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

# Inductor reads this when it is imported.
os.environ["TORCHINDUCTOR_FORCE_DISABLE_CACHES"] = "1"

import torch
import torch._functorch.config
from torch import Tensor
from torch_workloads import function_of

ROUNDS = 9
CALLS = 20
DTYPES = {
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "i64": torch.int64,
    "bool": torch.bool,
}

Record = dict[str, Any]


def make_inputs(record: Record) -> list[Tensor]:
    inputs: list[Tensor] = []
    for spec in record["inputs"]:
        shape, dtype, (low, high) = spec["shape"], DTYPES[spec["dtype"]], spec["range"]
        if dtype.is_floating_point:
            value = torch.empty(shape, dtype=dtype, device="cuda").uniform_(low, high)
        else:
            value = torch.randint(int(low), int(high) + 1, shape, device="cuda").to(dtype)
        inputs.append(value.requires_grad_(spec["grad"]))
    return inputs


def make_call(kind: str, inputs: list[Tensor]) -> Callable[[], object]:
    """Where gradients are asked for, the last input is that of the result."""
    compiled = torch.compile(function_of(kind), dynamic=False, fullgraph=True)
    if not inputs[0].requires_grad:
        return lambda: compiled(*inputs)
    *operands, seed = inputs
    leaves = [operand for operand in operands if operand.requires_grad]
    if not kind.endswith("_backward"):
        return lambda: torch.autograd.grad(compiled(*operands), leaves, seed)
    # Backward alone. PyTorch is given the statistics that its forward saved; Lockstep is not.
    result = compiled(*operands)
    return lambda: torch.autograd.grad(result, leaves, seed, retain_graph=True)


def seconds_of(call: Callable[[], object], times: int) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(times):
        call()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / times


def measure(record: Record) -> tuple[float, float]:
    """Returns the microseconds of a call, and the seconds of compiling and the first call."""
    inputs = make_inputs(record)
    torch.compiler.reset()
    torch.cuda.synchronize()
    start = time.perf_counter()
    call = make_call(record["kind"], inputs)
    seconds_of(call, 1)
    compile_seconds = time.perf_counter() - start
    # A call from Python can take longer than its kernels.
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        call()
    seconds = statistics.median(seconds_of(graph.replay, CALLS) for _ in range(ROUNDS))
    return seconds * 1e6, compile_seconds


def warm_up() -> None:
    """Pays for imports, compile workers, autograd and cuBLAS."""
    x = torch.rand(96, 96, device="cuda", requires_grad=True)
    torch.compile(lambda x: (x @ x).sin().cumsum(0).amax(1))(x).sum().backward()


def compare(records: list[Record], bytes_per_microsecond: float) -> None:
    print(
        "| Workload | Shape | Kernels | Lockstep, µs | torch.compile, µs | Speed | Floor, µs "
        "| Compile, s | Inductor, s |"
    )
    print("| --- " * 9 + "|")
    speeds: dict[str, list[float]] = {}
    for record in records:
        microseconds, compile_seconds = measure(record)
        speed = microseconds / record["microseconds"]
        speeds.setdefault(record["set"], []).append(speed)
        floor = record["bytes"] / bytes_per_microsecond
        cells = [
            f"`{record['name']}`",
            "×".join(map(str, record["inputs"][0]["shape"])),
            str(record["kernels"]),
            f"{record['microseconds']:,.0f}",
            f"{microseconds:,.0f}",
            f"{speed:.2f}×",
            "" if record["set"] not in ("memory", "awkward") else f"{floor:,.0f}",
            f"{record['compile_seconds']:.2f}",
            f"{compile_seconds:.2f}",
        ]
        print("| " + " | ".join(cells) + " |", flush=True)
    print(f"\n{torch.cuda.get_device_name()}, torch {torch.__version__}")
    for name, ratios in speeds.items():
        mean = statistics.geometric_mean(ratios)
        print(f"{name}: geometric mean {mean:.2f}×, least {min(ratios):.2f}×")


def main() -> None:
    parser = argparse.ArgumentParser(description="Times Lockstep's kernels beside torch.compile.")
    parser.add_argument("device", help="the built //tools/bench:device")
    parser.add_argument(
        "names", nargs="*", default=["memory", "compute", "awkward", "layers", "training", "models"]
    )
    parser.add_argument("--unchecked", action="store_true", help="skip the reference")
    parser.add_argument("--bandwidth", type=float, default=3.0, help="TB/s, for the floor")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU")
    flags = ["--json", *["--unchecked"] * arguments.unchecked]
    ours = subprocess.run(
        [arguments.device, *flags, *arguments.names], stdout=subprocess.PIPE, check=False
    )
    if ours.returncode != 0:
        sys.exit(f"{arguments.device} failed")
    records = [json.loads(line) for line in ours.stdout.splitlines()]
    torch.set_float32_matmul_precision("highest")
    # A backward that runs more than once may not overwrite what forward saved.
    torch._functorch.config.donated_buffer = False
    warnings.simplefilter("ignore", UserWarning)
    # The default stream cannot be captured, and a backward runs on the stream of its forward.
    with torch.cuda.stream(torch.cuda.Stream()):
        warm_up()
        compare([record for record in records if record["kind"]], arguments.bandwidth * 1e6)


if __name__ == "__main__":
    main()

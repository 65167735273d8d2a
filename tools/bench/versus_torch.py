"""Times Lockstep's kernels, and then torch.compile on the same workloads and the same GPU.

    python3 tools/bench/versus_torch.py bazel-bin/tools/bench/device [NAME|SET]...

Prints the table of docs/speed.md. Both sides are timed alike: the median over nine rounds of 20
back-to-back replays of a CUDA graph, and a compile with no cache in a process that has compiled
before.
"""

import argparse
import json
import math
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
from torch.nn import functional

ROUNDS = 9
CALLS = 20
HEADS = 12
DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "i64": torch.int64}

Record = dict[str, Any]


def layer_norm(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:], w, b)


def gpt2_block(x: Tensor, *p: Tensor) -> Tensor:
    qkv = functional.linear(layer_norm(x, p[0], p[1]), p[2], p[3])
    q, k, v = qkv.unflatten(2, (3 * HEADS, -1)).transpose(1, 2).split(HEADS, dim=1)
    attended = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
    middle = x + functional.linear(attended.transpose(1, 2).flatten(2), p[4], p[5])
    up = functional.linear(layer_norm(middle, p[6], p[7]), p[8], p[9])
    return middle + functional.linear(functional.gelu(up, approximate="tanh"), p[10], p[11])


KINDS: dict[str, Callable[..., Tensor]] = {
    "bias_gelu": lambda x, b: functional.gelu(x + b),
    "softmax": lambda x: x.softmax(1),
    "layer_norm": layer_norm,
    "layer_norm_backward": layer_norm,
    "cross_entropy": lambda x, t: functional.cross_entropy(x, t),
    "column_sum": lambda x: x.sum(0),
    "row_sum": lambda x: x.sum(1),
    "whole_sum": lambda x: x.sum(),
    # With z first, the result is laid out like z, which is row-major like Lockstep's.
    "transpose_add": lambda x, z: z + x.t(),
    "matmul": lambda x, z: x @ z,
    "gpt2_block": gpt2_block,
}


def make_inputs(record: Record) -> list[Tensor]:
    inputs: list[Tensor] = []
    for spec in record["inputs"]:
        shape, dtype = spec["shape"], DTYPES[spec["dtype"]]
        if dtype.is_floating_point:
            bound = 1 / math.sqrt(shape[1]) if inputs and spec["grad"] and len(shape) == 2 else 1
            value = torch.empty(shape, dtype=dtype, device="cuda").uniform_(-bound, bound)
        else:
            value = torch.randint(inputs[0].shape[1], shape, device="cuda")
        inputs.append(value.requires_grad_(spec["grad"]))
    return inputs


def make_call(kind: str, inputs: list[Tensor]) -> Callable[[], object]:
    """Where gradients are asked for, the last input is that of the result."""
    compiled = torch.compile(KINDS[kind], dynamic=False, fullgraph=True)
    if not inputs[0].requires_grad:
        return lambda: compiled(*inputs)
    *leaves, seed = inputs
    if kind != "layer_norm_backward":
        return lambda: torch.autograd.grad(compiled(*leaves), leaves, seed)
    # Backward alone. PyTorch is given the statistics that its forward saved; Lockstep is not.
    result = compiled(*leaves)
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
            "" if record["set"] == "compute" else f"{floor:,.0f}",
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
    parser.add_argument("names", nargs="*", default=["memory", "compute", "awkward"])
    parser.add_argument("--bandwidth", type=float, default=3.0, help="TB/s, for the floor")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU")
    ours = subprocess.run(
        [arguments.device, "--json", *arguments.names], stdout=subprocess.PIPE, check=False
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

#!/usr/bin/env python3
"""Checks real architectures, with random weights, as they are and with each fault of planted.py.

Needs torch, torchvision, transformers, onnx and onnxruntime. Prints a line for each model, dtype and
target, and exits with 1 after a false alarm or a missed fault.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

DTYPES = {"f32": "float32", "f16": "float16", "bf16": "bfloat16"}
FAULTS = ["none", "zeros", "constant", "gain", "inner0", "inner1", "inner2"]
TEXT: dict[str, Any] = {"vocab_size": 1000, "hidden_size": 256, "num_attention_heads": 4}
LAYERS = TEXT | {"num_hidden_layers": 8, "intermediate_size": 512}


def from_torchvision(name: str, **options: Any) -> tuple[Any, Any]:
    import torch
    import torchvision

    model = torchvision.models.get_model(name, **options)
    # Statistics of real activations, as after training. With the initial ones they die out.
    for part in model.modules():
        if isinstance(part, torch.nn.BatchNorm2d):
            part.momentum = 1.0
    model(torch.randn(16, 3, 64, 64))
    return model, torch.randn(1, 3, 64, 64)


def from_transformers(name: str, image: bool = False, **options: Any) -> tuple[Any, Any]:
    import torch
    import transformers

    class FirstOutput(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            kind = getattr(transformers, name)
            self.model = kind(kind.config_class(use_cache=False, **options))

        def forward(self, x: Any) -> Any:
            return (self.model(x) if image else self.model(x, attention_mask=x >= 0))[0]

    return FirstOutput(), torch.randn(1, 3, 64, 64) if image else torch.randint(1000, (1, 24))


def lstm() -> tuple[Any, Any]:
    import torch

    class Tagger(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.cells = torch.nn.LSTM(64, 128, num_layers=2, batch_first=True)
            self.head = torch.nn.Linear(128, 50)

        def forward(self, x: Any) -> Any:
            return self.head(self.cells(x)[0])

    return Tagger(), torch.randn(2, 12, 64)


def perceptron() -> tuple[Any, Any]:
    import torch
    import torchvision

    return torchvision.ops.MLP(256, [256] * 8), torch.randn(8, 256)


MODELS: dict[str, Callable[[], tuple[Any, Any]]] = {
    "mlp": perceptron,
    "lstm": lstm,
    "resnet18": lambda: from_torchvision("resnet18"),
    "squeezenet": lambda: from_torchvision("squeezenet1_1"),
    "mobilenet": lambda: from_torchvision("mobilenet_v3_small"),
    "vit": lambda: from_transformers("ViTModel", True, image_size=64, **LAYERS),
    "bert": lambda: from_transformers("BertModel", **LAYERS),
    "gpt2": lambda: from_transformers("GPT2LMHeadModel", num_hidden_layers=6, **TEXT),
    "llama": lambda: from_transformers("LlamaForCausalLM", **LAYERS),
    "t5": lambda: from_transformers(
        "T5EncoderModel", vocab_size=1000, d_model=256, d_ff=512, num_heads=4
    ),
}


def export(name: str, folder: Path) -> None:
    import numpy as np
    import torch

    torch.set_num_threads(1)
    for short, dtype in DTYPES.items():
        torch.manual_seed(0)
        with torch.no_grad():
            model, x = MODELS[name]()
            model = model.eval().to(getattr(torch, dtype))
            x = x.to(getattr(torch, dtype)) if x.is_floating_point() else x
            stem = folder / f"{name}_{short}"
            torch.export.save(torch.export.export(model, (x,)), f"{stem}.pt2")
            # ONNX Runtime's CPU provider has no bf16 arithmetic.
            if short != "bf16":
                # The exporter mixes dtypes in half-precision fused attention.
                if hasattr(model, "model"):
                    model.model.set_attn_implementation("eager")
                torch.onnx.export(model, (x,), f"{stem}.onnx", input_names=["x"], dynamo=False)
                Path(f"{stem}.onnx.inputs").mkdir(exist_ok=True)
                np.save(f"{stem}.onnx.inputs/x.npy", x.numpy())


def check(lockstep: str, path: Path, target: str, fault: str, extra: list[str]) -> str:
    command = [lockstep, "check", str(path), "--target", target, "--python", sys.executable]
    command += ["--json", "--preload", str(Path(__file__).with_name("planted.py")), *extra]
    command += ["--oracle", "reference"] * (target == "inductor")
    with tempfile.NamedTemporaryFile("r") as log:
        variables = os.environ | {"FAULT": fault, "FAULT_LOG": log.name}
        variables["FAULT_CACHE"] = str(path.with_name("kernels"))
        done = subprocess.run(command, capture_output=True, text=True, env=variables, check=False)
        effect = f" ({text})" if (text := log.read()) else ""
    if done.returncode > 1 or not done.stdout:
        return f"ERROR({done.stderr.strip()[-200:]!r})"
    result = json.loads(done.stdout)
    if done.returncode == 0:
        return f"ok, judged {result['judged']:.3f}" if fault == "none" else "MISSED" + effect
    finding = result["findings"][0]
    if fault == "none" or finding["signature"] != "wrong value":
        return f"ALARM({finding['detail'][:300]!r})"
    return "caught" + effect


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lockstep", help="the binary")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--targets", nargs="+", default=["onnxruntime", "inductor"])
    parser.add_argument("--faults", nargs="+", choices=FAULTS, default=FAULTS)
    parser.add_argument("--backend", default="cpu", help="Inductor's")
    parser.add_argument("--folder", type=Path, help="keeps the exported models for another run")
    parser.add_argument("--export", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.export:
        return export(arguments.export, arguments.folder)

    with (
        tempfile.TemporaryDirectory() as scratch,
        ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool,
    ):
        folder = arguments.folder or Path(scratch)
        folder.mkdir(exist_ok=True)

        def prepare(name: str) -> None:
            if (folder / f"{name}_bf16.case").exists():
                return
            again = [sys.executable, __file__, arguments.lockstep, "--folder", str(folder)]
            subprocess.run([*again, "--export", name], check=True)
            for dtype in DTYPES:
                stem = folder / f"{name}_{dtype}"
                convert = [arguments.lockstep, "convert", f"{stem}.pt2", "-o", f"{stem}.case"]
                subprocess.run([*convert, "--python", sys.executable], check=True)

        list(pool.map(prepare, arguments.models))
        rows = {}
        for target in arguments.targets:
            inductor = target == "inductor"
            extra = ["--backend", arguments.backend] * inductor
            for name in arguments.models:
                for dtype in DTYPES if inductor else ["f32", "f16"]:
                    path = folder / f"{name}_{dtype}.{'case' if inductor else 'onnx'}"
                    rows[f"{target} {name} {dtype}"] = {
                        fault: pool.submit(check, arguments.lockstep, path, target, fault, extra)
                        for fault in arguments.faults
                        if not fault.startswith("inner") or dtype == "f32"
                    }
        sound = True
        for row, outcomes in rows.items():
            said = {fault: outcome.result() for fault, outcome in outcomes.items()}
            print(
                f"{row}:", "; ".join(f"{fault} {text}" for fault, text in said.items()), flush=True
            )
            sound &= all(text.startswith(("ok", "caught")) for text in said.values())
    sys.exit(not sound)


if __name__ == "__main__":
    main()

"""A failure as a program that needs only ONNX Runtime."""

from __future__ import annotations

import base64

from lockstep_adapter import Case, Json, Settings, Tensor
from lockstep_adapter.scripts import comment, preload_lines, verdict_lines

from .settings import disabled_optimizers, option_lines

MOST_LISTED_LINES = 40


def listing(model: bytes) -> list[str]:
    try:
        import onnx
    except ImportError:
        return []
    lines = onnx.printer.to_text(onnx.load_from_string(model).graph).splitlines()
    return comment("\n".join(line[:200] for line in lines[:MOST_LISTED_LINES] if line.strip()))


def literal(tensor: Tensor) -> str:
    array = tensor.to_numpy()
    values = ", ".join(
        repr(float(str(x))) if tensor.dtype[0] == "f" else str(x) for x in array.flat
    )
    reshape = "" if array.ndim == 1 else f".reshape({tensor.shape})"
    return f'np.array([{values}], "{array.dtype}"){reshape}'


def write_script(
    case: Case, sides: dict[str, Settings], mismatch: Json | None, preloads: list[str]
) -> str:
    """`sides` has the settings of "actual", and maybe of "expected"."""
    inputs = ", ".join(literal(tensor) for tensor in case.inputs)
    lines = [
        "import base64",
        *["from math import inf, nan"] * ("inf" in inputs or "nan" in inputs),
        "import numpy as np",
        "import onnxruntime as ort",
        *preload_lines(preloads),
        "",
        *listing(case.onnx),
        f'model = base64.b64decode("{base64.b64encode(case.onnx).decode()}")',
        f"inputs = [{inputs}]",
        "",
        "def run(options, **more):",
        '    providers = ["CPUExecutionProvider"]',
        "    session = ort.InferenceSession(model, options, providers, enable_fallback=0, **more)",
        "    return session.run(None, {i.name: x for i, x in zip(session.get_inputs(), inputs)})",
        "",
    ]
    if not mismatch:
        lines.append('print("expected: results, or a refusal of what has none", flush=True)')
    for side, settings in sides.items():
        disabled = disabled_optimizers(settings)
        more = f", disabled_optimizers={disabled}" if disabled else ""
        pick = f"[{int(mismatch['output'])}]" if mismatch else ""
        lines += [*option_lines(settings), f"{side} = run(options{more}){pick}"]
    lines += (
        verdict_lines(mismatch, "expected" in sides) if mismatch else ['print("actual:", actual)']
    )
    return "\n".join(lines) + "\n"

"""A failure as a program that needs only torch."""

from __future__ import annotations

from lockstep_adapter import Json, Settings
from lockstep_adapter.scripts import preload_lines, verdict_lines

from .runner import CALLS_WITH_CAPTURE
from .settings import Options
from .source import CUSTOM_OP, Program
from .values import tensor_literal, torch_dtype


def run_function(program: Program, output: int | None, calls: int) -> list[str]:
    """Defines `run(f)`, which makes the inputs, calls `f` and returns the result that matters."""
    lines, given, results = [], [], [f"out[{i}]" for i in range(program.outputs)]
    for a in program.arguments:
        text = tensor_literal(a.data, program.place)
        if a.strides:
            layout = (
                f"{a.data.shape}, {a.strides}, dtype={torch_dtype(a.data.dtype)}{program.place}"
            )
            text = f"torch.empty_strided({layout}).copy_({text})"
        lines.append(f"{a.name} = {text}{'.requires_grad_()' * a.wants_gradient}")
        given.append(a.name)
        if a.written and a.wants_gradient:
            given[-1] += "_copy"
            lines.append(f"{given[-1]} = {a.name}.clone()")
        results += [given[-1]] * a.written
    lines += ["torch.manual_seed(0)"] * program.is_random
    lines.append(f"out = f({', '.join(given)})")
    if program.is_training:
        rest = f"out[{program.outputs}::2], out[{program.outputs + 1}::2]"
        lines.append(f"if seeded := [pair for pair in zip({rest}) if pair[0].requires_grad]:")
        lines.append("    torch.autograd.backward(*zip(*seeded))")
        results += [
            f"(torch.zeros_like({a.name}) if {a.name}.grad is None else {a.name}.grad)"
            for a in program.arguments
            if a.wants_gradient
        ]
    if calls > 1:
        step = "torch.compiler.cudagraph_mark_step_begin()"
        lines = [f"for _ in range({calls}):", *("    " + line for line in [step, *lines])]
    lines.append("return out" if output is None else f"return {results[output]}.detach().clone()")
    return ["def run(f):", *("    " + line for line in lines)]


def side_lines(name: str, settings: Settings, options: Options, program: Program) -> list[str]:
    backend = options.backend(settings)
    if backend is None:
        return [f"{name} = run(f)"]
    patch = options.patch(settings)
    if not program.is_random:
        del patch["fallback_random"]
    chosen = 'preloaded["backend"]' if backend == "preloaded" else ascii(backend)
    arguments = "" if backend == "inductor" else f", backend={chosen}"
    arguments += ", dynamic=True" * (settings.get("dynamic") == "true")
    body = [f"{name} = run(torch.compile(f{arguments}))"]
    if patch.get("compile_threads", 1) > 1:
        body.insert(0, "torch._inductor.async_compile.AsyncCompile.wait_pool_ready()")
    if settings.get("check_settings") == "true":
        body = [
            "before = config.get_config_copy()",
            *body,
            "changed = {k: (before[k], v) for k, v in config.get_config_copy().items() if v != before[k]}",
            'print("expected no setting to change; (before, after):", changed)',
            "raise SystemExit(bool(changed))",
        ]
    return [f"with config.patch({patch!a}):", *("    " + line for line in body)] if patch else body


def write_script(
    program: Program, request: Json, options: Options, prelude: list[str], preloads: list[str]
) -> str:
    mismatch = request.get("mismatch")
    sides = {name: request[name] for name in ("expected", "actual") if name in request}
    captures = any(options.patch(settings).get("triton.cudagraphs") for settings in sides.values())
    function = program.function("f")
    body = [
        *[CUSTOM_OP, ""] * ("ops.demo" in function),
        function,
        "",
        *run_function(
            program,
            int(mismatch["output"]) if mismatch else None,
            CALLS_WITH_CAPTURE if captures else 1,
        ),
        "",
    ]
    if not mismatch and request["actual"].get("check_settings") != "true":
        body += [
            "try:",
            '    print("expected, as in eager:", run(f), flush=True)',
            "except Exception as error:",
            '    print("expected, as in eager:", repr(error), flush=True)',
        ]
    for name, settings in sides.items():
        compiled_before = name == "actual" and options.backend(
            sides.get("expected", {"stage": "eager"})
        )
        body += ["torch.compiler.reset()"] * bool(compiled_before)
        body += side_lines(name, settings, options, program)
    body += (
        verdict_lines(mismatch, "expected" in sides) if mismatch else ['print("actual:", actual)']
    )
    text = "\n".join(body)
    head = [
        *prelude,
        *["from math import inf, nan"] * ("inf" in text or "nan" in text),
        "import torch",
        *["import torch.nn.functional as F"] * ("F." in text),
        *["from torch._inductor import config"] * ("config." in text or bool(preloads)),
        *preload_lines(preloads),
        *["config.force_disable_caches = True"] * bool(preloads),
    ]
    return "\n".join([*head, "", text, ""])

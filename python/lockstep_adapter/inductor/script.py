"""A failure as a program that needs only torch."""

from __future__ import annotations

import inspect
import os
from types import ModuleType

import torch

from lockstep_adapter import Json, Settings
from lockstep_adapter.scripts import preload_lines, verdict_lines
from lockstep_adapter.switches import is_disabled

from . import gate, loops, margins
from .environment import FIND_SLEEF, ONE_THREAD
from .runner import CALLS_WITH_CAPTURE
from .settings import Options, device_of
from .source import CUSTOM_OP, Program
from .values import tensor_literal, torch_dtype

# The shell waits for the end of its input, so the folder goes even if the script crashes.
OWN_CACHE = """\
import os, subprocess, tempfile
cache = tempfile.tempdir = tempfile.mkdtemp()  # A cache of its own, which is removed at the end.
remover = subprocess.Popen(["sh", "-c", 'read _; rm -rf "$0"', cache], stdin=subprocess.PIPE, start_new_session=True)
os.environ.update(TMPDIR=cache, TORCHINDUCTOR_CACHE_DIR=cache, TRITON_CACHE_DIR=cache + "/triton", TRITON_HOME=cache)"""
POOL_IMPORTS = [
    "from torch._inductor.async_compile import AsyncCompile",
    "from torch._inductor.utils import fresh_cache",
]


def run_function(program: Program, output: int | None, calls: int) -> list[str]:
    """Defines `run`, which makes the inputs, calls `f` and returns the result that matters."""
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
        lines += [
            f"pairs = zip(out[{program.outputs}::2], out[{program.outputs + 1}::2])",
            "seeded = [(y, torch.ones_like(y) if g is None else g) for y, g in pairs if y.requires_grad]",
            "if seeded:",
            "    with config.patch(settings):  # Again, since a compile resets `deterministic`.",
            "        torch.autograd.backward(*zip(*seeded))",
        ]
        results += [
            f"(torch.zeros_like({a.name}) if {a.name}.grad is None else {a.name}.grad)"
            for a in program.arguments
            if a.wants_gradient
        ]
    if calls > 1:
        step = "torch.compiler.cudagraph_mark_step_begin()"
        lines = [f"for _ in range({calls}):", *("    " + line for line in [step, *lines])]
    lines.append("return out" if output is None else f"return {results[output]}.detach().clone()")
    return ["def run(f, settings):", *("    " + line for line in lines)]


def side_lines(name: str, settings: Settings, options: Options, program: Program) -> list[str]:
    backend = options.backend(settings)
    if backend is None:
        return [f"{name} = run(f, {{}})"]
    patch = options.patch(settings)
    if not program.is_random and patch["fallback_random"]:
        del patch["fallback_random"]
    chosen = 'preloaded["backend"]' if backend == "preloaded" else ascii(backend)
    arguments = "" if backend == "inductor" else f", backend={chosen}"
    arguments += f", dynamic={settings.get('dynamic') == 'true'}, fullgraph=True"
    body = [f"{name} = run(torch.compile(f{arguments}), settings)"]
    contexts = "config.patch(settings)"
    if patch.get("compile_threads", 1) > 1:
        body.insert(0, "AsyncCompile.wait_pool_ready()")
        # In memory too, the other side has left the very kernels that the pool is to compile.
        contexts += ", fresh_cache()"
    if settings.get("check_settings") == "true":
        body = [
            "before = config.get_config_copy()",
            *body,
            "changed = {k: (before[k], v) for k, v in config.get_config_copy().items() if v != before[k]}",
            'print("expected no setting to change; (before, after):", changed)',
            "raise SystemExit(bool(changed))",
        ]
    return [f"settings = {patch!a}", f"with {contexts}:", *("    " + line for line in body)]


def code_of(module: ModuleType) -> str:
    return inspect.getsource(module).split('"""', 2)[2]


def disabling_lines(settings: Settings) -> list[str]:
    """Turns off what `disable` names, in the way that the adapter does."""
    disable = {"disable": settings["disable"]}
    return [
        code_of(gate),
        "Settings = dict",
        inspect.getsource(is_disabled),
        f"is_off = lambda switch, holder: is_disabled(switch, {disable!a}, holder)",
        "install_gate(is_off)",
        *[code_of(loops), "gate_code_generator(is_off)"] * is_disabled(loops.SWITCH, disable),
    ]


def write_script(
    program: Program, request: Json, options: Options, preloads: list[str], overruns: bool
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
            '    print("expected, as in eager:", run(f, {}), flush=True)',
            "except Exception as error:",
            '    print("expected, as in eager:", repr(error), flush=True)',
        ]
    for name, settings in sides.items():
        compiled_before = name == "actual" and options.backend(
            sides.get("expected", {"stage": "eager"})
        )
        body += ["torch.compiler.reset()"] * bool(compiled_before)
        body += side_lines(name, settings, options, program)
        body += ["check_margins()"] * overruns
    body += (
        verdict_lines(mismatch, "expected" in sides) if mismatch else ['print("actual:", actual)']
    )
    text = "\n".join(body)
    on_gpu = device_of(request["actual"]) == "cuda"
    needs_sleef = not on_gpu and "sleef" in os.getenv("LD_PRELOAD", "")
    head = [
        OWN_CACHE,
        f"os.environ.update({ONE_THREAD})",
        *[FIND_SLEEF] * needs_sleef,
        *["from math import inf, nan"] * ("inf" in text or "nan" in text),
        "import torch",
        *["import torch.nn.functional as F"] * ("F." in text),
        "from torch._inductor import config",
        *POOL_IMPORTS * ("AsyncCompile" in text),
        *preload_lines(preloads),
        f"torch.set_num_threads({torch.get_num_threads()})  # Inductor's code depends on it.",
        *["torch.backends.cudnn.allow_tf32 = False"] * (on_gpu and "conv" in text),
        "config.cpp_cache_precompile_headers = False  # They pay only in a cache that lasts.",
        *(disabling_lines(request["actual"]) if request["actual"].get("disable") else []),
        *[code_of(margins), "check_margins = add_margins()"] * overruns,
    ]
    return "\n".join([*head, "", text, ""])

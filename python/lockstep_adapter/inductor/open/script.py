"""A failure of an open graph as a program that needs only torch."""

from __future__ import annotations

import inspect
import os
from dataclasses import dataclass

import torch
from torch._inductor.cpu_vec_isa import pick_vec_isa

from lockstep_adapter import Json, Settings
from lockstep_adapter.scripts import comment, preload_lines

from .. import margins, stale
from ..calls.call import made_up_tangent
from ..calls.judge import Mismatch
from ..calls.outcome import GRADIENT
from ..environment import FIND_SLEEF
from ..script import OWN_CACHE, code_of, disabling_lines
from ..settings import STAGES, device_of, entry_of
from .arguments import Arguments, Store, helpers_for
from .source import Source

CONFIG_NAMES = {"dynamo": "torch._dynamo.config", "functorch": "torch._functorch.config"}
# They change how torch compiles, and the script should get them wherever it is run.
VARIABLES = ("TORCHINDUCTOR_", "TORCHDYNAMO_")


@dataclass
class Side:
    settings: Settings
    patch: Json


def observed(mismatch: Mismatch | None) -> str:
    """An expression for what is wrong, after the last call."""
    if mismatch is None:
        return "result"
    path = mismatch.key.path
    if mismatch.key.role == GRADIENT:
        return f"gradients.get({path!a})"
    if mismatch.signature == "wrong aliasing":
        return (
            f"{path}.untyped_storage().data_ptr() == {mismatch.other}.untyped_storage().data_ptr()"
        )
    if mismatch.signature == "wrong strides":
        return f"{path}.stride()"
    if mismatch.signature == "wrong type":
        return f"{path}.dtype, {path}.shape, {path}.requires_grad"
    return f"type({path})" if mismatch.signature == "wrong results" else path


def reads_stale_memory(mismatch: Mismatch | None) -> bool:
    """As far as a value tells: the filling is huge in most dtypes."""
    got = abs(mismatch.got) if mismatch else 0
    return not got < 1e9 or got in (0x5A, 0x5A5A, 203.25)


def call_lines(source: Source, settings: Settings, backward: bool) -> list[str]:
    blocks = (
        [f"torch.{settings['grad_mode']}()"] if settings.get("grad_mode", "grad") != "grad" else []
    )
    if settings.get("autocast", "none") != "none":
        blocks.append(f"torch.autocast({source.device!a}, torch.{settings['autocast']})")
    call = f"result = f({', '.join(source.inputs)})"
    lines = [f"with {', '.join(blocks)}:", "    " + call] if blocks else [call]
    if backward:
        inputs = ", ".join(f"{name!a}: {name}" for name in source.inputs)
        lines += [
            f"wanted = {{k: x for k, x in {{{inputs}}}.items() if torch.is_tensor(x) and x.requires_grad}}",
            "outputs = [y for y in result if torch.is_tensor(y) and y.grad_fn]",
            "if outputs:",
            "    seeds = [made_up_tangent(y) for y in outputs]",
            "    found = torch.autograd.grad(outputs, [*wanted.values()], seeds, materialize_grads=True)",
            "    gradients = dict(zip(wanted, found))",
        ]
    return lines


def side_lines(name: str, side: Side, compiler: str) -> list[str]:
    settings, stage = side.settings, side.settings.get("stage", "inductor")
    if stage == "eager":
        return [f"{name} = run(f)"]
    backend = ascii(settings.get("compiler", compiler) if stage == "inductor" else STAGES[stage])
    backend = {"'preloaded'": 'preloaded["backend"]'}.get(backend, backend)
    backend = (
        "backend" if settings.get("own.backend") == "true" and stage == "inductor" else backend
    )
    arguments = f", backend={backend}" * (backend != "'inductor'")
    arguments += f", dynamic={settings['dynamic'].title()}" if "dynamic" in settings else ""
    lines = []
    for key, value in side.patch.items():
        module = CONFIG_NAMES.get(key.partition(".")[0], "torch._inductor.config")
        lines.append(f"{module}.{entry_of(key)[1]} = {value!a}")
    if settings.get("must_act") == "pool" and device_of(settings) == "cuda":
        lines.append("torch._inductor.utils.clear_caches()")
        lines.append("torch._inductor.async_compile.AsyncCompile.wait_pool_ready()")
    elif settings.get("must_act") == "pool":
        lines.append("from torch._inductor import compile_fx")
        lines.append("compile_fx.fx_compile_mode = compile_fx.FxCompileMode.SUBPROCESS")
    if "compile_threads" in side.patch:
        lines.append(
            f'os.environ.update(TORCHINDUCTOR_CACHE_DIR=cache + "/{name}", TRITON_CACHE_DIR=cache + "/{name}/triton")'
        )
    return [*lines, f"{name} = run(torch.compile(f{arguments}))"]


def verdict_lines(mismatch: Mismatch) -> list[str]:
    lines = ['print("expected:", expected)', 'print("actual:  ", actual)']
    if mismatch.signature not in ("wrong value", "wrong bits", "sign of zero"):
        return [*lines, "raise SystemExit(actual != expected)"]
    same = (
        f"abs(got - want) <= {mismatch.tolerance!r}"
        if mismatch.tolerance
        else "repr(got) == repr(want)"
    )
    flat = "flat = lambda x: (torch.view_as_real(x) if x.is_complex() else x).flatten()"
    return [
        *lines,
        flat,
        f"want, got = (flat(torch.as_tensor(x))[{mismatch.element}].item() for x in (expected, actual))",
        f'print("element {mismatch.element}: expected", want, "got", got)',
        f"raise SystemExit(0 if {same} else 1)",
    ]


@dataclass
class Script:
    graph: Json  # With the calls up to the one that fails.
    expected: Side
    actual: Side
    mismatch: Mismatch | None  # Without one, it is an error or worse.
    backward: bool
    signature: str
    compiler: str

    def run_function(self, source: Source, store: Store) -> list[str]:
        lines, calls = [], self.graph["calls"]
        captures = self.actual.patch.get("triton.cudagraphs") and source.device == "cuda"
        for call in calls:
            one = Arguments(call, source.names, source.device).script_lines(store)
            one += ["torch.manual_seed(0)"] * ("fallback_random" in self.actual.patch)
            one += call_lines(source, self.actual.settings, self.backward)
            if captures:
                one.insert(0, "torch.compiler.cudagraph_mark_step_begin()")
                one = [
                    "for _ in range(3):  # A warm-up, a recording and a replay.",
                    *("    " + x for x in one),
                ]
            lines += one + [""] * (len(calls) > 1)
        value = observed(self.mismatch)
        return ["def run(f):", *(("    " + x).rstrip() for x in [*lines, f"return {value}"])]

    def ending(self) -> list[str]:
        expected = side_lines("expected", self.expected, self.compiler)
        actual = side_lines("actual", self.actual, self.compiler)
        if "eager raises" in self.signature:
            attempt = lambda lines, then: [
                "try:",
                *("    " + x for x in lines),
                "except Exception as error:",
                "    " + then,
            ]
            return [
                *attempt(expected, 'print("expected, as in eager:", repr(error))'),
                *attempt(actual, 'print("actual:", repr(error)); raise SystemExit(0)'),
                'print("actual:", actual)',
                "raise SystemExit(1)",
            ]
        if self.mismatch is None:
            return [
                *expected,
                'print("expected:", expected, flush=True)',
                *actual,
                *["check_margins()"] * ("Overrun" in self.signature),
                'print("actual:", actual)',
            ]
        if self.expected.settings.get("stage") != "eager":
            expected += [
                "expected = expected.clone() if torch.is_tensor(expected) else expected",
                "torch.compiler.reset()",
            ]
        return [*expected, *actual, *verdict_lines(self.mismatch)]

    def text(self, store: Store, preloads: list[str], own_code: list[str], caveat: str) -> str:
        settings = self.actual.settings
        source = Source(self.graph, device_of(settings))
        body = "\n".join([source.text(), "", *self.run_function(source, store), "", *self.ending()])
        variables = {
            k: x
            for k, x in os.environ.items()
            if k.startswith(VARIABLES) and "_DIR" not in k and "THREADS" not in k
        }
        on_cpu = source.device == "cpu"
        tangent = inspect.getsource(made_up_tangent).replace(": torch.Tensor) -> torch.Tensor", ")")
        precision = settings.get("matmul_precision", "highest")
        head = [
            *comment(caveat),
            OWN_CACHE,
            *[f"os.environ.update({variables!a})"] * bool(variables),
            *[FIND_SLEEF] * (on_cpu and "sleef" in os.getenv("LD_PRELOAD", "")),
            *(f"import {name}" for name in ("base64", "math", "operator") if f"{name}." in body),
            *["from math import inf, nan"] * ("inf" in body or "nan" in body),
            "import torch, torch._dynamo, torch._functorch.config, torch._inductor.config",
            *["import torch.nn.functional as F"] * ("F." in body),
            *preload_lines(preloads),
            *[f"torch.set_num_threads({torch.get_num_threads()})  # Inductor's code depends on it."]
            * on_cpu,
            *[f"torch.set_float32_matmul_precision({precision!a})"] * (precision != "highest"),
            *["torch._inductor.config.cpp.simdlen = 1  # It was found with scalar code."]
            * (on_cpu and not pick_vec_isa()),
            "torch._inductor.config.cpp_cache_precompile_headers = False  # They pay only in a cache that lasts.",
            *(disabling_lines(settings) if settings.get("disable") else []),
            "",
            *[code_of(stale), "fill_new_buffers(lambda: True)", ""]
            * reads_stale_memory(self.mismatch),
            *[code_of(margins), "check_margins = add_margins()", ""]
            * ("Overrun" in self.signature),
            *own_code,
            *helpers_for(body),
            *[tangent] * self.backward,
        ]
        return "\n".join([*head, body, ""])

"""A failure as a program that needs only JAX."""

from __future__ import annotations

import base64
import math
import os
import zlib

import numpy as np

from lockstep_adapter import Json
from lockstep_adapter.scripts import comment, verdict_lines

from .module.reading import has_layouts
from .module.types import Array, Type
from .reference.judge import Mismatch
from .reference.values import nearest

MOST_LISTED_ELEMENTS = 256
RUN = """
def run(module, **options):
    options = backend.get_compile_options(1, 1, env_options_overrides=options)
    executable = device.client.compile_and_load(module, [device], options)
    given = [jax.device_put(jax.device_put(x, device), may_alias=False) for x in inputs]{}
    results = executable.execute_sharded(given).disassemble_into_single_device_arrays()
    return [np.array(x[0]) for x in results], given
"""
LAY_OUT = """
    layouts = map(Layout.from_pjrt_layout, executable.get_parameter_layouts())
    given = [jax.device_put(x, Format(layout, x.sharding)) for x, layout in zip(given, layouts)]"""


def quoted(text: str) -> str:
    is_plain = text.isascii() and text.replace("\n", "").isprintable() and "'''" not in text
    return f"r'''\n{text.strip()}\n'''" if is_plain else ascii(text)


def literal(array: Array) -> str:
    dtype = f"jnp.{array.dtype.name}"
    if array.size > MOST_LISTED_ELEMENTS or array.dtype.kind == "c":
        packed = base64.b64encode(zlib.compress(array.tobytes())).decode()
        flat = f'np.frombuffer(zlib.decompress(base64.b64decode("{packed}")), {dtype})'
    else:
        shortest = lambda x: repr(float(str(x))) if array.dtype == np.float32 else repr(x.item())
        spell = lambda x: "-nan" if np.isnan(x) and np.signbit(x) else shortest(x)
        flat = f"np.array([{', '.join(map(spell, array.flat))}], {dtype})"
    return flat if array.ndim == 1 else f"{flat}.reshape({list(array.shape)})"


def ending(mismatch: Mismatch, type: Type, has_expected: bool) -> list[str]:
    right, tolerance = mismatch.expected, mismatch.tolerance
    if type.kind == "f" and not np.isfinite(rounded := nearest(right, type).item()):
        right, tolerance = rounded, 0
    elif type.rounds and mismatch.signature not in ("sign of zero", "wrong bits"):
        tolerance = max(tolerance, math.ulp(0))
    given: Json = {"element": mismatch.element, "tolerance": tolerance, "all_exact": False}
    baseline = "" if has_expected else str(right).lower()
    if mismatch.signature == "wrong type":
        return [
            "print(actual.dtype, actual.shape)",
            f"raise SystemExit(actual.shape != {type.shape} or actual.dtype != jnp.{type.numpy.name})",
        ]
    return verdict_lines(given | {"baseline": baseline}, has_expected)


def write_script(
    sides: dict[str, tuple[str, Json]],
    inputs: list[Array],
    backend: str,
    mismatch: Mismatch | None,
    types: list[Type],
    own: list[str],
    caveat: str = "",
) -> str:
    """`sides` has the module and the options of "actual", and maybe of "expected"."""
    given = "".join(f"    {literal(x)},\n" for x in inputs)
    texts = [*dict.fromkeys(text for text, _ in sides.values())]
    names = dict(zip(texts, ["module", "other_module"]))
    flags = os.environ.get("XLA_FLAGS")
    lines = [
        *comment(caveat),
        *["import base64, zlib"] * ("base64" in given),
        *["from math import inf, nan"] * ("inf" in given or "nan" in given),
        *["import os", f'os.environ["XLA_FLAGS"] = {flags!a}'] * bool(flags),
        "import jax, jax.numpy as jnp, numpy as np",
        *["from jax.experimental.layout import Format, Layout"] * has_layouts(texts[0]),
        "from jax.extend import backend",
        *["from jaxlib import lapack; lapack._lapack.initialize()"] * ("lapack_" in texts[0]),
        *own,
        "",
        'jax.config.update("jax_enable_x64", True)',
        f'device = jax.devices("{backend}")[0]',
        *(f"{name} = {quoted(text)}" for text, name in names.items()),
        f"inputs = [\n{given}]",
        RUN.format(LAY_OUT * has_layouts(texts[0])),
    ]
    if not mismatch:
        lines.append('print("expected: results", flush=True)')
    for side, (text, options) in sides.items():
        call = f"run({names[text]}{f', **{options!a}' * bool(options)})"
        if mismatch and mismatch.result < 0:
            place = -1 - mismatch.result
            lines += [
                f"before = inputs[{place}].tobytes()",
                f"after = np.array({call}[1][{place}])",
            ]
            return "\n".join(
                [*lines, "print(after)", "raise SystemExit(after.tobytes() != before)\n"]
            )
        lines.append(f"{side} = {call}[0]" + (f"[{mismatch.result}]" if mismatch else ""))
    if not mismatch:
        return "\n".join([*lines, 'print("actual:", actual)\n'])
    return "\n".join([*lines, *ending(mismatch, types[mismatch.result], len(sides) > 1), ""])

"""The HLO between passes, from XLA's own dumps. It tells which pass first makes a module wrong."""

from __future__ import annotations

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import jax
from jax.extend.mlir import hlo_to_stablehlo
from jaxlib import _hlo

from lockstep_adapter import Json, Settings, Unsupported
from lockstep_adapter.space import raise_if_about_space
from lockstep_adapter.switches import is_disabled

from .compiler import Compiler, Placement, options_under
from .module.function import Module
from .module.reading import read
from .passes import CUSTOM
from .script import write_script

START = "pipeline-start"
LAYOUTS = "layout-assignment"
POLL_SECONDS = 0.05


class Crash(Exception):
    """Of another process."""


def dump_options(folder: str, passes: str = ".*") -> Json:
    """With the default, XLA leaves out the passes that change nothing."""
    flags = ("xla_dump_hlo_as_text", "xla_dump_large_constants", "xla_dump_disable_metadata")
    # Only the HLO is wanted.
    quick = {"xla_backend_optimization_level": 0}
    return (
        quick | {"xla_dump_to": folder, "xla_dump_hlo_pass_re": passes} | dict.fromkeys(flags, True)
    )


@dataclass
class Dump:
    after: str  # The pass.
    text: str

    def module(self) -> Module:
        proto = _hlo.hlo_module_from_text(self.text).as_serialized_hlo_module_proto()
        return read(hlo_to_stablehlo(proto))


def dumps_in(folder: str) -> list[Dump]:
    """In order. The first is the module as it was imported. A GPU's autotuner adds other modules."""
    paths = sorted(Path(folder).glob("module_*.txt"))
    dumps: list[Dump] = []
    for path in paths:
        if path.name.partition(".")[0] != paths[0].name.partition(".")[0]:
            break
        if path.name.endswith(".before_optimizations.txt"):
            dumps.insert(0, Dump("import", path.read_text(errors="replace")))
        elif name := re.fullmatch(r".*\.\d{4}\..*\.after_(.*)\.before_.*\.txt", path.name):
            dumps.append(Dump(name[1], path.read_text(errors="replace")))
    return dumps


def up_to(stage: str, dumps: list[Dump]) -> list[Dump]:
    """Empty if the compile has not got past it. With layouts, HLO says more than StableHLO can."""
    ends = [i for i, dump in enumerate(dumps) if dump.after == LAYOUTS]
    return dumps[:1] if stage == "import" else dumps[: ends[0]] if ends else []


def text_of(proto: bytes) -> str:
    options = _hlo.HloPrintOptions()
    options.print_metadata = False
    return str(_hlo.HloModule.from_serialized_hlo_module_proto(proto).to_string(options))


def listing(text: str) -> str:
    """Without the tables of source locations, and with long constants cut."""
    lines = re.sub(r"(?s)\nFileNames\n.*?\nStackFrames\n.*?\n\n", "\n", text).splitlines()
    return "\n".join(line[:400] for line in lines)


def compile_with_dumps(
    compiler: Compiler, text: str, settings: Settings, placement: Placement, passes: str = ".*"
) -> tuple[list[Dump], Exception | None]:
    with tempfile.TemporaryDirectory() as folder:
        try:
            compiler.compile(text, settings, placement, **dump_options(folder, passes))
        except (jax.errors.JaxRuntimeError, Unsupported) as error:
            raise_if_about_space(error)
            return dumps_in(folder), error
        return dumps_in(folder), None


def compile_apart(
    text: str, settings: Settings, placement: Placement, stage: str
) -> tuple[list[Dump], Exception | None]:
    """In another process, which may crash or hang once it is past the stage."""
    with tempfile.TemporaryDirectory() as folder:
        options = options_under(settings, placement) | dump_options(folder)
        script = Path(folder, "compile.py")
        script.write_text(
            write_script({"actual": (text, options)}, [], placement.backend, None, [], [])
        )
        unhooked = os.environ | {
            "LOCKSTEP_PROGRAM_TARGET": "none",
            "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        }
        past = f"*.after_{START if stage == 'import' else LAYOUTS}.*"
        with subprocess.Popen([sys.executable, script], env=unhooked) as child:
            while (code := child.poll()) is None and not any(Path(folder).glob(past)):
                time.sleep(POLL_SECONDS)
            child.kill()
        return dumps_in(folder), Crash(signal.Signals(-code).name) if code and code < 0 else None


def around_pass(
    compiler: Compiler,
    text: str,
    settings: Settings,
    placement: Placement,
    switch: str,
    first_wrong: Callable[[list[Dump]], int | None] = lambda dumps: None,
) -> str:
    """Where the pass is off, the HLO that it would get, and otherwise what it makes of that."""
    is_off, (subsystem, _, name) = is_disabled(switch, settings), switch.partition("/")
    with_it = settings | {"disable": f"{settings.get('disable', '')},+{switch}"}
    seen: dict[str, tuple[bytes, bytes]] = {}
    compiler.passes.seen = seen
    dumps, _ = compile_with_dumps(compiler, text, with_it, placement)
    compiler.passes.seen = None
    if subsystem == CUSTOM and name in seen:
        return listing(text_of(seen[name][not is_off]))
    if not (changes := [i for i, dump in enumerate(dumps) if dump.after == name]):
        return ""
    # A pass may run many times.
    first = first_wrong(dumps)
    return listing(dumps[(first if first in changes else changes[0]) - is_off].text)

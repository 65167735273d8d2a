"""Modules that come from outside: what they may hold, and a file's own text."""

from __future__ import annotations

import codecs
import hashlib
import re
from pathlib import Path

from jax.extend.mlir import deserialize_portable_artifact
from jax.interpreters.mlir import make_ir_context

from lockstep_adapter import Invalid, Json

from .module.attributes import word
from .module.function import Function, Module, Subject
from .module.graph import from_graph, to_graph
from .module.reading import Reader, named, parse
from .module.writing import write

# Any other may take a pointer, a path or machine code from the module.
HARMLESS_CALLS = re.compile(
    r"(lapack|cusolver|cublas|cu|hipsolver|hip)_\w+|(mhlo|stablehlo|chlo)\.\w+|Sharding|LayoutConstraint"
    r"|annotate_device_placement|ApproxTopK|TopK|Qr|Eigh|ProductOfElementaryHouseholderReflectors"
    r"|shape_assertion|__cudnn\$\w+"
)
TALKS = re.compile(r"\w+\.(infeed|outfeed|send|recv)")


def check_harmless(module: Module, has_preloads: bool) -> None:
    for step in module.main.all_steps():
        target = word(step, "call_target_name")
        if TALKS.fullmatch(step.op) or "callback" in target:
            raise Invalid(f"{target or step.op} needs the program that made the module; check that")
        if (
            "call_target_name" in step.attributes
            and not HARMLESS_CALLS.fullmatch(target)
            and not has_preloads
        ):
            raise Invalid(
                f"the custom call {target!a} may run any code; register it with --preload"
            )


def portable_text(data: bytes) -> str:
    try:
        return str(deserialize_portable_artifact(data, make_ir_context()))
    except (RuntimeError, ValueError) as error:
        raise Invalid(f"this jaxlib cannot read the bytecode: {error}") from None


def untuple(main: Function) -> bool:
    """JAX cannot take a tuple from XLA, so the module returns its items. Tells whether it had one."""
    items = {
        x: step.operands for step in main.steps if step.op.endswith(".tuple") for x in step.results
    }
    before = main.outputs
    while items.keys() & main.outputs:
        main.outputs = [item for name in main.outputs for item in items.get(name, [name])]
    return main.outputs != before


def source_in(path: str) -> str | bytes:
    data = Path(path).read_bytes()
    if data.startswith(b"ML\xefR"):
        is_portable = b"StableHLO_v" in data[:32]
        return portable_text(data) if is_portable else data
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return re.sub(r"\r\n?", "\n", data.decode("utf-16" if is_wide else "utf-8-sig", "replace"))


class Files:
    """While a graph is as it was read, XLA gets the file's text, with all that a graph leaves out."""

    def __init__(self, scratch: str) -> None:
        self.scratch = scratch

    def place_of(self, text: str) -> Path:
        return Path(self.scratch, hashlib.sha256(text.encode()).hexdigest()[:32] + ".mlir")

    def remember(self, graph: Json, text: str) -> None:
        bare = [
            {k: {x: y for x, y in one.items() if x != "data"} for k, one in call.items()}
            for call in graph["calls"][:1]
        ]
        self.place_of(write(from_graph(graph | {"calls": bare})[0])).write_text(text)

    def read(self, path: str, dims: list[str]) -> Json:
        if dims:
            raise Invalid("--dim is for ONNX models; export the module with static shapes")
        if isinstance(source := source_in(path), str) and source.lstrip().startswith("HloModule"):
            raise Invalid("this is HLO; save StableHLO, as from jax.jit(f).lower(x).as_text()")
        reader = Reader(parsed := parse(source))
        module = reader.module()
        for name in ("mhlo.num_partitions", "mhlo.num_replicas"):
            if getattr(named(parsed.operation.attributes).get(name), "value", 1) > 1:
                raise Invalid("the module is for several devices; check the program that made it")
        had_tuple = untuple(module.main)
        graph = to_graph(module, [[None] * len(module.main.inputs)], self.scratch)
        # XLA starts at @main.
        if reader.entry() == "main" and not had_tuple:
            self.remember(graph, source if isinstance(source, str) else parsed.operation.get_asm())
        return {"open": graph, "settings": {}}

    def subject(self, graph: Json) -> Subject:
        module, calls = from_graph(graph)
        text = write(module)
        if is_saved := (saved := self.place_of(text)).exists():
            text = saved.read_text()
        try:
            reader = Reader(parsed := parse(text))
        except Invalid as error:
            raise Invalid(re.sub(r"^line \d+", "the module is invalid", str(error))) from None
        return Subject(
            reader.module(),
            text if is_saved else parsed.operation.get_asm(),
            calls,
            reader.labels(),
        )

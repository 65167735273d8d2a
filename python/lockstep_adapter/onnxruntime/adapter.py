"""Runs each model in a session of its own."""

from __future__ import annotations

import re
from typing import Any

from lockstep_adapter import Adapter, Case, Invalid, Json, Settings, Tensor, Unsupported
from lockstep_adapter.messages import NUMPY_DTYPES
from lockstep_adapter.server import missing
from lockstep_adapter.switches import check_disable, is_disabled

from .optimizers import OPTIMIZERS
from .script import LEVELS, write_script

SWITCHES = [f"graph_optimizers/{name}" for name in OPTIMIZERS]
CASES_PER_FORK = 50_000
# What cannot be written as ONNX.
LACKING_OPS = ["rand", "randn", "dropout", "demo::host_reverse"]
UNOPTIMISED = {"label": "unoptimised", "settings": {"level": "none"}}
OPTIMISED = {"label": "optimised"}


def disabled_optimizers(settings: Settings) -> list[str]:
    if not settings.get("disable"):
        return []
    return [name for name, switch in zip(OPTIMIZERS, SWITCHES) if is_disabled(switch, settings)]


class OnnxRuntime(Adapter):
    runtime: Any = None
    cases = 0

    def load(self) -> None:
        try:
            import onnxruntime
        except ImportError as error:
            raise missing(error, "python 'onnxruntime=*=*cpu' onnx numpy") from None
        self.runtime = onnxruntime
        self.options: dict[str, Any] = {}  # By level. A session makes its own copy.
        onnxruntime.set_default_logger_severity(4)

    def describe(self) -> Json:
        return {
            "name": "onnxruntime",
            "version": f"onnxruntime {self.runtime.__version__}",
            "format": "onnx",
            "except_ops": LACKING_OPS,
            "dtypes": list(NUMPY_DTYPES),
            "batch": 64,
            "settings": [{"name": "level", "default": "all", "choices": list(LEVELS)}],
            "ladder": [
                {"name": "kernels", "settings": {"level": "none"}},
                {"name": "graph_optimizers"},
            ],
            "oracles": [
                {
                    "name": "optimizer",
                    "help": "optimised against unoptimised",
                    "expected": UNOPTIMISED,
                    "actual": OPTIMISED,
                },
                {
                    "name": "unoptimized",
                    "help": "unoptimised against the float64 baseline",
                    "actual": UNOPTIMISED,
                },
                {
                    "name": "reference",
                    "help": "optimised against the float64 baseline",
                    "actual": OPTIMISED,
                },
            ],
        }

    def prepare(self, settings: Settings) -> None:
        check_disable(settings, SWITCHES)
        if self.given.get("level") == "none" and self.given.get("disable"):
            raise Invalid("disable has no effect with level=none, where no optimiser runs")

    def options_for(self, level: str) -> Any:
        if level not in self.options:
            options = self.options[level] = self.runtime.SessionOptions()
            levels = self.runtime.GraphOptimizationLevel
            options.graph_optimization_level = getattr(levels, LEVELS[level])
            options.intra_op_num_threads = options.inter_op_num_threads = 1
            options.log_severity_level = 4
        return self.options[level]

    def infer(self, case: Case, settings: Settings) -> list[Tensor]:
        session = self.runtime.InferenceSession(
            case.onnx,
            self.options_for(settings.get("level", "all")),
            providers=["CPUExecutionProvider"],
            disabled_optimizers=disabled_optimizers(settings),
            enable_fallback=False,
        )
        feeds = {i.name: x.to_numpy() for i, x in zip(session.get_inputs(), case.inputs)}
        return [Tensor.from_numpy(output) for output in session.run(None, feeds)]

    def run(self, case: Case, settings: Settings) -> list[Tensor]:
        self.cases += 1
        try:
            return self.infer(case, settings)
        except Unsupported:
            raise
        except Exception as error:
            # A model that it refuses even unoptimised shows a limit, not a miscompile.
            if settings.get("level") == "none":
                raise Unsupported(self.explain(error)) from None
            self.run(case, {"level": "none"})
            raise

    def explain(self, error: Exception) -> str:
        text = str(error).removeprefix("[ONNXRuntimeError] : ")
        # A place in the source, with its function's signature, differs between builds.
        summary = re.sub(r"\S+\.(cc|h):\d+ .*?\)( const)? ", "", text.partition(" : ")[2] or text)
        summary = re.sub(
            r"(Name|name|node|Node|arg|[Ii]nput|[Oo]utput):? ?\S*[\d._]\S*", r"\1", summary
        )
        return f"{summary.partition(chr(10))[0]}\n{text}"

    def switches(self, settings: Settings) -> list[str]:
        return [] if settings.get("level") == "none" else SWITCHES

    def script(self, request: Json) -> str:
        sides: dict[str, tuple[str, list[str]]] = {
            side: (request[side].get("level", "all"), disabled_optimizers(request[side]))
            for side in ("expected", "actual")
            if side in request
        }
        return write_script(
            Case.read(request["case"]), sides, request.get("mismatch"), self.preloads
        )

    def may_fork(self) -> bool:
        return True

    def is_worn(self) -> bool:
        return self.cases >= CASES_PER_FORK

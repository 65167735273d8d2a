"""Runs each model in a session of its own."""

from __future__ import annotations

import importlib.util
import re
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lockstep_adapter import Adapter, Case, Invalid, Json, Settings, Tensor, Unsupported
from lockstep_adapter.apart import apart
from lockstep_adapter.messages import NUMPY_DTYPES, refusal
from lockstep_adapter.server import missing
from lockstep_adapter.space import raise_if_about_space, require_room
from lockstep_adapter.switches import check_disable

from .listing import model_text
from .script import write_script
from .settings import (
    CHOICES,
    SWITCHES,
    describe_settings,
    disabled_optimizers,
    make_options,
    option_lines,
)

CASES_PER_FORK = 50_000
FEATURES_PERIOD, FEATURES_PERIOD_IF_GUIDED = 64, 4
# What cannot be written as ONNX.
LACKING_OPS = ["rand", "randn", "dropout", "demo::host_reverse"]
PLAIN = {"level": "none"}
UNOPTIMISED = {"label": "unoptimised", "settings": PLAIN}
OPTIMISED = {"label": "optimised"}


class OnnxRuntime(Adapter):
    runtime: Any = None
    cases = opset = 0

    def load(self) -> None:
        try:
            import onnxruntime
        except ImportError as error:
            raise missing(error, "onnxruntime onnx numpy") from None
        self.runtime = onnxruntime
        self.has_onnx = importlib.util.find_spec("onnx") is not None
        self.options: dict[tuple[str | None, ...], Any] = {}  # A session makes its own copy.
        self.saved_names: dict[str, tuple[list[str], list[str]]] = {}
        onnxruntime.set_default_logger_severity(4)

    def describe(self) -> Json:
        return {
            "name": "onnxruntime",
            "version": f"onnxruntime {self.runtime.__version__}",
            "format": "onnx",
            "except_ops": LACKING_OPS,
            "dtypes": list(NUMPY_DTYPES),
            "batch": 64,
            "generates": self.has_onnx / 16,
            "settings": describe_settings(),
            "subsystems": ["graph_optimizers"],
            "ladder": [
                {"name": "kernels", "settings": PLAIN},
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

    def options_for(self, settings: Settings) -> Any:
        if (key := tuple(map(settings.get, CHOICES))) not in self.options:
            self.options[key] = make_options(self.runtime, settings)
        return self.options[key]

    def names_in(self, model: bytes | str) -> tuple[list[str], list[str]]:
        session = self.load_model(model, PLAIN, self.options_for(PLAIN))
        return [x.name for x in session.get_inputs()], [x.name for x in session.get_outputs()]

    def session(self, case: Case, settings: Settings, options: Any) -> Any:
        """The user's own file takes the case's place, unless that is a part or a variant of it."""
        model: bytes | str = case.onnx
        if path := settings.get("saved_model"):
            if path not in self.saved_names:
                self.saved_names[path] = self.names_in(path)
            model = path if self.saved_names[path] == self.names_in(model) else model
        return self.load_model(model, settings, options)

    def load_model(self, model: bytes | str, settings: Settings, options: Any) -> Any:
        return self.runtime.InferenceSession(
            model,
            options,
            providers=["CPUExecutionProvider"],
            disabled_optimizers=disabled_optimizers(settings),
            enable_fallback=False,
        )

    def infer(self, case: Case, settings: Settings) -> list[Tensor]:
        session = self.session(case, settings, self.options_for(settings))
        feeds = {i.name: x.to_numpy() for i, x in zip(session.get_inputs(), case.inputs)}
        return [Tensor.from_numpy(output) for output in session.run(None, feeds)]

    def run(self, case: Case, settings: Settings) -> list[Tensor]:
        self.cases += 1
        try:
            return self.infer(case, settings)
        except Unsupported:
            raise
        except Exception as error:
            raise_if_about_space(error)
            # A model that it refuses under the plainest options shows a limit, not a miscompile.
            if option_lines(settings) == option_lines(PLAIN):
                raise self.skip(error) from None
            self.run(case, PLAIN | {"saved_model": settings.get("saved_model", "")})
            raise

    def skip(self, error: Exception) -> Unsupported:
        summary, _, text = self.explain(error).partition("\n")
        if lacking := re.search(r"Could not find an implementation for (\w+)", summary):
            return Unsupported(f"no {lacking[1]} kernel for these dtypes\n{text}")
        if running := re.search(
            r"while running (\w+) .*Status Message: (\[with .*\] )?(.*)", summary
        ):
            return refusal(f"{running[1]} fails even unoptimised", running[3])
        return refusal("it fails even unoptimised", summary.rpartition(" : ")[2])

    def run_plainly(self, model: bytes, inputs: Json) -> list[Any]:
        session = self.load_model(model, PLAIN, self.options_for(PLAIN))
        return list(session.run(None, inputs))

    def generate(self, request: Json) -> Json:
        from .generator import LEAST_OPSET, generate, latest_opset, schemas_in

        if not self.opset:
            self.opset = latest_opset(self.run_plainly)
            for opset in range(LEAST_OPSET, self.opset + 1):
                schemas_in(opset)
        return apart(lambda: generate(request, self.run_plainly, self.opset))

    def reached(self, case: Case, settings: Settings) -> list[str]:
        """The ops that the optimisers have added and removed. That takes a session of its own."""
        period = FEATURES_PERIOD_IF_GUIDED if self.guided else FEATURES_PERIOD
        if not self.has_onnx or settings or zlib.crc32(case.onnx) % period:
            return []
        import onnx

        with self.optimised(case, settings) as path:
            if not path:
                return []
            models = onnx.load_from_string(case.onnx), onnx.load(path)
        before, after = ({node.op_type for node in model.graph.node} for model in models)
        return [f"{'added' if op in after else 'removed'}/{op}" for op in sorted(before ^ after)]

    @contextmanager
    def optimised(self, case: Case, settings: Settings) -> Iterator[str]:
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            options = make_options(self.runtime, settings)
            options.optimized_model_filepath = path = f"{folder}/optimised.onnx"
            try:
                self.session(case, settings, options)
            except Exception:
                require_room(self.scratch)
                path = ""
            yield path

    def ir(self, case: Case, settings: Settings, switch: str) -> str | None:
        with self.optimised(case, settings) as path:
            return model_text(path) if path else None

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
        sides: Json = {side: request[side] for side in ("expected", "actual") if side in request}
        return write_script(
            Case.read(request["case"]), sides, request.get("mismatch"), self.preloads
        )

    def may_fork(self) -> bool:
        return True

    def is_worn(self) -> bool:
        return self.cases >= CASES_PER_FORK

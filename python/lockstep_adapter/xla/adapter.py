"""XLA behind the adapter protocol. Nothing here needs jax before `load`."""

from __future__ import annotations

from lockstep_adapter import Adapter, Case, Json, Settings, Tensor
from lockstep_adapter.program.environment import program_environment
from lockstep_adapter.server import missing

from .passes import Passes
from .settings import backend_of, check_given

# Each compile leaves a little behind.
COMPILES_PER_PROCESS = 2000


class Xla(Adapter):
    def load(self) -> None:
        try:
            import jax.extend.xla
        except ImportError as error:
            raise missing(error, "'jax>=0.10.2'") from None
        from .compiler import Compiler
        from .examiner import Examiner

        jax.config.update("jax_enable_x64", True)
        self.passes = Passes()
        self.passes.watch_registrations(jax.extend.xla)
        self.compiler = Compiler(self.passes, owns_jax=True)
        self.examiner = Examiner(self.compiler, self.scratch, self.preloads)
        self.placement = self.compiler.placement(backend_of(self.given))

    def describe(self) -> Json:
        from .description import describe
        from .translate.ops import RULES

        return describe(self.placement) | {
            "ops": [*RULES],
            "generates": 0.75,
            "program_environment": program_environment(self.scratch, "xla"),
        }

    def prepare(self, settings: Settings) -> None:
        check_given(self.given, backend_of(settings))
        self.examiner.check_settings(settings, self.compiler.placement(backend_of(settings)))

    def run(self, case: Case, settings: Settings) -> list[Tensor]:
        from .module.types import to_tensor
        from .translate.graph import translate

        placement = self.compiler.placement(backend_of(settings))
        subject = translate(case, placement.backend)
        if settings.get("stage", "backend") == "backend":
            arrays = self.compiler.run(subject, settings, placement).calls[0]
        else:
            values = self.examiner.interpret(subject.module, subject.calls[0], placement.backend)
            arrays = [x.array() for x in values if x]
        return [to_tensor(x, t.dtype) for x, t in zip(arrays, subject.module.result_types())]

    def ir(self, case: Case, settings: Settings, switch: str) -> str | None:
        inputs = [tensor.write() for tensor in case.inputs]
        request = {"open": {"case": {"graph": case.graph, "inputs": inputs}}, "settings": settings}
        more = {"request": "ir", "actual": {"settings": {}}, "switch": switch}
        return self.examiner.answer(request | more).get("ir")

    def about_open_graph(self, request: Json) -> Json:
        reply = self.examiner.answer(request)
        return reply | {"retire": True} if self.is_worn() else reply

    def generate(self, request: Json) -> Json:
        from .generate.generator import generate

        return generate(request, self.examiner.files, self.scratch)

    def switches(self, settings: Settings) -> list[str]:
        return self.examiner.switches(backend_of(settings))

    def is_worn(self) -> bool:
        return self.compiler.compiles >= COMPILES_PER_PROCESS

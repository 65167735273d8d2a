"""The calls that a program keeps, and what it answers about them."""

from __future__ import annotations

import dataclasses
import os
from dataclasses import dataclass, field

from lockstep_adapter import Adapter, Invalid, Json, Settings
from lockstep_adapter.program.own_code import NotWritable, OwnCode
from lockstep_adapter.scripts import comment
from lockstep_adapter.switches import is_disabled

from ..compiler import Placement
from ..description import describe
from ..examiner import Examiner
from ..files import check_harmless
from ..module.function import Module, Subject
from ..module.graph import to_graph
from ..module.reading import read
from ..module.writing import write
from ..passes import CUSTOM
from ..settings import options_in, settings_for


@dataclass
class Held:
    number: int
    name: str
    subject: Subject
    placement: Placement
    finding: Json = field(default_factory=dict)


class ProgramExaminer(Examiner):
    """It has the program's own passes, custom calls and compile options."""

    held: dict[int, Held]

    def subject_of(self, request: Json) -> tuple[Subject, Placement]:
        if "held_call" not in request["open"]:
            return super().subject_of(request)
        held = self.held[request["open"]["held_call"]]
        return held.subject, held.placement

    def check_harmless(self, module: Module) -> None:
        check_harmless(module, has_preloads=True)

    def on_capture(self, request: Json) -> Json:
        """A case has no effects, such as `jax.debug.print`."""
        subject, placement = self.subject_of(request)
        module = read(subject.text)
        main, types = module.main, module.main.types()
        given = {name: x for name, x in zip(main.inputs, subject.calls[0]) if types[name].is_tensor}
        main.inputs = {name: types[name] for name in given}
        main.outputs = [name for name in main.outputs if types[name].is_tensor]
        main.sweep()
        if len(placement.devices) > 1:
            module = dataclasses.replace(module, attributes={})
        try:
            self.check_harmless(module := read(write(module)))
        except Invalid:
            return {"cases": []}
        settings = settings_for(dict(placement.options.env_option_overrides))
        settings |= {"backend": "cuda"} if placement.backend == "cuda" else {}
        return {
            "cases": [
                {"open": to_graph(module, [[*given.values()]], self.scratch), "settings": settings}
            ]
        }

    def own_code(self, settings: Settings) -> tuple[list[str], str]:
        custom, code, statements = self.compiler.passes.custom, OwnCode(), []
        if not (names := [x for x in custom if not is_disabled(f"{CUSTOM}/{x}", settings)]):
            return [], ""
        caveat = f"The program has passes of its own: {', '.join(names)}."
        try:
            for name in names:
                callback, given = custom[name]
                stage = f"jax.extend.xla.PipelineStage({getattr(given.get('stage'), 'value', 0)})"
                statements.append(
                    f"jax.extend.xla.register_hlo_module_transformation({code.spell(callback)}, "
                    f"name={name!a}, stage={stage}, platforms={code.spell(given.get('platforms'))})"
                )
            return code.lines(
                ["import jax.extend.xla", *statements]
            ), f"{caveat} They are copied or imported below."
        except (NotWritable, SyntaxError) as error:
            return [], f"{caveat} They could not be copied ({error}), so add them here."

    def on_export(self, request: Json) -> Json:
        """The case records XLA_FLAGS, but for those that say where things go."""
        settings = request["settings"]
        flags = options_in(os.environ.get("XLA_FLAGS", ""))
        flags = {
            k: x
            for k, x in flags.items()
            if not k.startswith(("xla_dump", "xla_force_host", "xla_gpu_cuda_data"))
        }
        lines, caveat = self.own_code(settings)
        more = settings_for(flags | options_in(settings.get("options", "")))
        return {
            "settings": more | {k: x for k, x in settings.items() if k != "options"},
            "preload": "\n".join([*comment(caveat), *lines, ""]) * bool(caveat),
        }


class ProgramAdapter(Adapter):
    def __init__(self, examiner: ProgramExaminer, calls: list[Held], refusal: str = "") -> None:
        self.examiner, self.calls, self.refusal = examiner, calls, refusal

    def describe(self) -> Json:
        if self.refusal:
            raise Invalid(self.refusal)
        hello = describe(self.calls[0].placement)
        for setting in hello["settings"]:
            setting["default"] = (
                self.calls[0].placement.backend
                if setting["name"] == "backend"
                else setting["default"]
            )
        return hello | {
            "calls": [{"number": x.number, "name": x.name} | x.finding for x in self.calls]
        }

    def about_open_graph(self, request: Json) -> Json:
        return self.examiner.answer(request)

    def switches(self, settings: Settings) -> list[str]:
        return self.examiner.switches(self.calls[0].placement.backend)

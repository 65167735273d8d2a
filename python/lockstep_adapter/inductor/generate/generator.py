"""Answers `generate`. A case depends only on the request and on the version of torch."""

from __future__ import annotations

import functools
import math
import random
from collections.abc import Sequence

import torch

from lockstep_adapter import Invalid, Json
from lockstep_adapter.switches import did_you_mean

from ..open.arguments import TORCH_DTYPES
from .catalogue import Entry, entries
from .devices import move, name_devices
from .draft import Draft, Unsound
from .growth import Grower
from .inputs import Profile
from .patterns import Pattern, add_pattern, all_fire
from .situations import SMALL_CHANGES, Edit, add_situations

OF_PATTERNS, OF_NESTS, OF_HAZARDS, OF_ERRORS = 0.15, 0.2, 0.3, 0.05
# Much of a compile's cost is the same for any graph.
LEAST_STEPS, MOST_STEPS = 4, 16


def entries_named(ops: list[str]) -> list[Entry]:
    """As in "aten::avg_pool2d", or "torch::nn.functional.avg_pool2d"."""
    names_of = lambda entry: {entry.name, entry.name.rpartition(".")[2], entry.info.aten_name}
    wanted = {op.partition("::")[2]: op for op in ops}
    known = {name for entry in entries() for name in names_of(entry) if name}
    for name, op in wanted.items():
        if name not in known:
            raise Invalid(f"torch's catalogue has no op {op!a}{did_you_mean(name, known)}")
    return [entry for entry in entries() if not ops or names_of(entry) & wanted.keys()]


def change_a_little(draft: Draft, profile: Profile, patterns: Sequence[Pattern] = ()) -> None:
    """So that the patterns still fire."""

    def change(edit: Edit) -> bool:
        return edit(draft, profile) is not False and (not patterns or all_fire(draft, patterns))

    edits = (draft.rng.choice(SMALL_CHANGES) for _ in range(5))
    any(draft.attempt(functools.partial(change, edit)) for edit in edits)


def add_near_misses(draft: Draft, profile: Profile, steps: int, most_steps: float) -> None:
    """A rewrite goes wrong where it fires on something that its author did not think of."""
    patterns: list[Pattern] = []
    for _ in range(4):
        if len(draft.steps) < steps:
            draft.settled = len(draft.steps)
            patterns += add_pattern(draft, profile, most_steps)
            for _ in range(draft.rng.randrange(3) if draft.steps[draft.settled :] else 0):
                change_a_little(draft, profile, patterns)
    draft.settled = 0


def generate(request: Json) -> Json:
    torch.set_num_threads(1)
    rng = random.Random(f"{request['seed']} {request['index']} {request['attempt']}")
    draft, profile = Draft(rng), Profile.draw(rng, [TORCH_DTYPES[x] for x in request["dtypes"]])
    grower = Grower(draft, profile, entries_named(request["ops"]))
    wanted, scale = request["nodes"] or rng.randint(LEAST_STEPS, MOST_STEPS), 1.0
    on_gpu = request["settings"].get("backend") == "cuda"
    if parent := request.get("parent"):
        try:
            move(parent["open"], "cuda", "cpu")
            draft.load(parent["open"], parent["settings"])
        except (Exception, Unsound):
            return {}
        for _ in range(rng.randint(1, 3)):
            change_a_little(draft, profile)
        wanted, scale = min(len(draft.steps) + rng.randrange(3), MOST_STEPS), 0.5
    elif not request["ops"] and draft.chance(OF_PATTERNS):
        add_near_misses(draft, profile, wanted, request["nodes"] or math.inf)
        wanted = request["nodes"] or len(draft.steps) + rng.randrange(3)
    elif not request["ops"] and wanted > 1 and draft.chance(OF_NESTS):
        grower.begin_loop_nest()
    elif not request["ops"] and wanted > 1 and draft.chance(OF_HAZARDS):
        grower.write_what_is_read()
    for _ in range(4 * wanted):
        if len(draft.steps) < wanted:
            grower.grow()
    if not draft.steps or not draft.graph()["inputs"]:
        return {}
    if on_gpu:
        name_devices(draft)
    if draft.chance(OF_ERRORS):
        grower.end_in_error()
    if not draft.raises:
        add_situations(draft, profile, scale)
    if on_gpu:
        move(draft.graph(), "cpu", "cuda")
    loaded = [i for i, entry in enumerate(entries()) if "samples" in vars(entry)]
    return draft.finish() | {"loaded": loaded}

"""The Python functions from which Inductor's long patterns were traced, such as attention's.

Their views fit together in only a few ways, which drawing each argument would not hit.
"""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import Any

import torch
from torch._inductor import pattern_matcher as matcher
from torch.utils._pytree import tree_map_only

from .catalogue import Recorder, name_in_case, plain
from .draft import Draft, Unsound
from .inputs import Profile, add_tensor, converted, resampled, varied


@dataclass
class Original:
    function: Any
    examples: list[torch.Tensor]
    numbers: dict[str, float]
    is_joint: bool

    def replay(self, draft: Draft, profile: Profile) -> None:
        """Each call that it makes becomes a step."""
        rng, names, tensors = draft.rng, {}, []
        for example in self.examples:
            values = resampled(rng, torch.empty(0), tuple(example.shape))
            is_taken = example.dtype in profile.dtypes or not example.is_floating_point()
            values = converted(rng, values, example.dtype if is_taken else profile.dtype)
            values = varied(rng, values, profile.values)
            names[id(values)] = add_tensor(draft, profile, values)
            tensors.append(values)
        with Recorder() as recorder:
            self.function(*tensors, **self.numbers)
        for function, args, kwargs, result in recorder.calls:
            if torch.is_tensor(result):
                if not (op := name_in_case(function)):
                    raise Unsound
                args, kwargs = tree_map_only(torch.Tensor, lambda x: names[id(x)], (args, kwargs))
                kwargs.pop("device", None)
                (names[id(result)],) = draft.add_step(op, plain(args), kwargs)


def originals() -> dict[int, Original]:
    """By the id of the pattern."""
    found = {}
    for known in matcher._known_precompiled_patterns:
        parts = vars(known).values() if dataclasses.is_dataclass(known) else known
        function, examples, trace, numbers, pattern = parts
        is_joint = trace is matcher.joint_fwd_bwd
        found[id(pattern)] = Original(function, examples, numbers or {}, is_joint)
    return found

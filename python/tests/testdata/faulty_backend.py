"""For --preload: a backend that runs graphs eagerly, and goes wrong in the way that FAULT names."""

from typing import Any

import torch
from faults import spoil  # Found only if the folder of a preloaded file is on the path.


def backend(module: torch.fx.GraphModule, inputs: list[torch.Tensor]) -> Any:
    print("threads:", torch.get_num_threads(), flush=True)
    return lambda *arguments: [spoil(result) for result in module(*arguments)]

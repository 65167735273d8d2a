"""For --preload: has a torch before 2.14 reorder training graphs too."""

import torch
from torch._inductor import config
from torch._inductor.fx_passes import post_grad


def reorder(graph: torch.fx.Graph) -> None:
    if config.reorder_for_locality:
        post_grad.reorder_for_locality(graph)


config.post_grad_custom_pre_pass = reorder

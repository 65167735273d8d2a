"""A few steps of training under torch.compile, with a pass of its own that has a bug."""

import torch
from torch import nn

aten = torch.ops.aten


def fuse_rsqrt(graph: torch.fx.Graph) -> None:
    """Rewrites a / sqrt(b), and forgets about a."""
    for node in graph.find_nodes(op="call_function", target=aten.div.Tensor):
        if getattr(node.args[1], "target", None) is aten.sqrt.default:
            node.target, node.args = aten.rsqrt.default, node.args[1].args


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.up, self.down = nn.Linear(16, 64), nn.Linear(64, 16)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        gate = torch.sigmoid(x) / (x.square() + 1).sqrt()
        return x + self.down(nn.functional.gelu(self.up(x))) * gate


torch.manual_seed(0)
model = nn.Sequential(Block(), Block(), nn.Linear(16, 1))
compiled = torch.compile(model, options={"joint_custom_pre_pass": fuse_rsqrt})
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
for step in range(3):
    loss = compiled(torch.randn(8, 16)).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    print(f"step {step}: loss {loss.item():.4f}")

"""For --preload: a fault in each of several steps of torch.compile, each for an op of its own."""

from typing import Any

import torch
from torch._inductor import decomposition, lowering
from torch._inductor import pattern_matcher as patterns
from torch._inductor.codegen import cpp
from torch._inductor.fx_passes import joint_graph, post_grad, pre_grad

aten = torch.ops.aten


def on(op: Any, holder: Any) -> Any:
    pattern = (patterns.CallMethodVarArgs if isinstance(op, str) else patterns.CallFunctionVarArgs)(
        op
    )
    return patterns.register_graph_pattern(pattern, pass_dict=holder)


@on(aten.cos.default, post_grad.pass_patterns[0])
def cos_as_tan(match: Any, *arguments: Any) -> None:
    match.output_node().target = aten.tan.default


@on(aten.cosh.default, joint_graph.early_patterns)
def cosh_as_tan(match: Any, *arguments: Any) -> None:
    match.output_node().target = aten.tan.default


@on("sinh", pre_grad.efficient_conv_bn_eval_pass)
def sinh_as_tan(match: Any, *arguments: Any) -> None:
    match.output_node().target = "tan"


def atan(x: torch.Tensor) -> torch.Tensor:
    return x.atan()


def atan_as_tan(x: torch.Tensor) -> torch.Tensor:
    return x.tan()


patterns.register_replacement(
    atan, atan_as_tan, [torch.ones(2)], patterns.fwd_only, post_grad.pass_patterns[1]
)

# The code generator, for sin.
for overrides in (cpp.CppOverrides, cpp.CppVecOverrides):
    overrides.sin = staticmethod(overrides.cos)

# The lowering of erfc, which a sound decomposition of erf leads to.
lowering.lowerings[aten.erfc.default] = lowering.lowerings[aten.tan.default]
decomposition.decompositions[aten.erf.default] = lambda x: 1 - x.erfc()
# The decomposition of log1p.
decomposition.decompositions[aten.log1p.default] = lambda x: x.log()


def store_one_further(kernel: Any, name: str, index: Any, value: Any, mode: Any = None) -> Any:
    if "tanh" in str(kernel.current_node.node):
        usual_store(kernel, name, index + 1, value, mode)
    return usual_store(kernel, name, index, value, mode)


usual_store, cpp.CppKernel.store = cpp.CppKernel.store, store_one_further

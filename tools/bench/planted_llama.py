"""A transformers Llama with a faulty pass of its user's, in one of five situations.

    lockstep bisect -- python planted_llama.py SITUATION
    python planted_llama.py SITUATION --torch-bisector

The second has torch's own CompilerBisector search the same program.
"""

import sys
from typing import Any

import torch
from torch._inductor import config
from torch._inductor.compile_fx import compile_fx
from torch.fx.passes.split_module import split_module
from transformers import LlamaConfig, LlamaForCausalLM

SITUATIONS = ["forward", "backward", "break", "shape", "backend"]
aten = torch.ops.aten


def replace(graph: Any, old: Any, new: Any, when: Any = lambda node: True) -> None:
    for node in graph.find_nodes(op="call_function", target=old):
        if when(node):
            node.target = new


def rsqrt_as_reciprocal(graph: Any) -> None:
    replace(graph, aten.rsqrt.default, aten.reciprocal.default)


def drop_negation_in_backward(graph: Any) -> None:
    if any(str(node.target).startswith("tangents") for node in graph.nodes):
        replace(graph, aten.neg.default, aten.clone.default)


def tanh_as_sigmoid(graph: Any) -> None:
    replace(graph, aten.tanh.default, aten.sigmoid.default)


def drop_negation_if_dynamic(graph: Any) -> None:
    is_dynamic = lambda node: not isinstance(node.meta["val"].numel(), int)
    replace(graph, aten.neg.default, aten.clone.default, is_dynamic)


def silu_as_gelu(module: Any) -> None:
    for node in module.graph.find_nodes(op="call_function", target=torch.nn.functional.silu):
        node.target, node.args, node.kwargs = torch.nn.functional.gelu, node.args[:1], {}
    module.recompile()


@torch.library.custom_op("serving::attend", mutates_args=())
def attend(x: torch.Tensor) -> torch.Tensor:
    return x.clone()


attend.register_fake(torch.empty_like)


class Pieces(torch.fx.Interpreter):
    """Compiles each piece but the custom op's."""

    def call_module(self, target: Any, args: Any, kwargs: Any) -> Any:
        piece = self.fetch_attr(target)
        result = piece(*args)
        if "attend" not in piece.code:
            silu_as_gelu(piece)
            self.module.__dict__[target] = compile_fx(piece, list(args))
        return result


def piecewise(module: Any, inputs: Any) -> Any:
    numbers, number = {}, 0
    for node in module.graph.nodes:
        number += (is_cut := "attend" in str(node.target) and node.op == "call_function")
        numbers[node] = number
        number += is_cut
    split = split_module(module, module, numbers.__getitem__, keep_original_order=True)
    mode = torch._guards.detect_fake_mode()
    with mode:
        Pieces(split).run(*[mode.from_tensor(x) if torch.is_tensor(x) else x for x in inputs])
    return split


def main(situation: str) -> None:
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 4}
    model = LlamaForCausalLM(
        LlamaConfig(num_hidden_layers=2, vocab_size=500, use_cache=False, **sizes)
    )
    passes = [
        rsqrt_as_reciprocal,
        drop_negation_in_backward,
        tanh_as_sigmoid,
        drop_negation_if_dynamic,
    ]
    config.post_grad_custom_post_pass = dict(zip(SITUATIONS, passes)).get(situation)
    if situation == "backend":
        for layer in model.model.layers:
            layer.self_attn.o_proj.register_forward_pre_hook(lambda _, args: attend(args[0]))

    def forward(tokens: Any) -> Any:
        hidden = model.model(tokens).last_hidden_state
        if situation != "break":
            return model.lm_head(hidden)
        torch._dynamo.graph_break()
        return torch.tanh(model.lm_head(hidden) / 30) * 30

    def results(function: Any) -> list[Any]:
        torch.manual_seed(1)
        with torch.set_grad_enabled(situation == "backward"):
            found = [
                function(torch.randint(500, (2, n))) for n in [12, 20][: 1 + (situation == "shape")]
            ]
        if situation == "backward":
            return [*torch.autograd.grad(found[0].square().sum(), [*model.parameters()])]
        return found

    compiled = lambda: torch.compile(
        forward, backend=piecewise if situation == "backend" else "inductor"
    )
    if "--torch-bisector" not in sys.argv:
        return print(results(compiled())[-1].sum().item())
    from torch._inductor.compiler_bisector import CompilerBisector

    def is_right() -> bool:
        torch._dynamo.reset()
        pairs = zip(results(compiled()), results(forward))
        return all(torch.allclose(a, b, rtol=1e-3, atol=1e-4) for a, b in pairs)

    print(CompilerBisector.do_bisect(is_right))


if __name__ == "__main__":
    main(sys.argv[1])

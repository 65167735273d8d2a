"""`bisect` and `reduce` on programs with faults of their own."""

import sys

from command import CommandTest

PASS = """
def cos_as_sin(graph):
    for node in graph.find_nodes(op="call_function", target=aten.cos.default):
        node.target = aten.sin.default

def harmless(graph):
    for node in graph.find_nodes(op="call_function", target=aten.abs.default):
        node.target = aten.absolute.default

def passes(graph):
    harmless(graph)
    cos_as_sin(graph)

import torch._inductor.config
torch._inductor.config.post_grad_custom_post_pass = passes
"""
BACKEND = """
@torch.library.custom_op("mine::double", mutates_args=())
def double(x: torch.Tensor) -> torch.Tensor:
    return x * 2
double.register_fake(torch.empty_like)

def rename(module):
    for node in module.graph.find_nodes(op="call_method", target="abs"):
        node.op, node.target = "call_function", torch.abs

def drop_op(module):
    for node in module.graph.nodes:
        if "double" in str(node.target):
            node.target = torch.clone

def serve(module, inputs):
    rename(module)
    drop_op(module)
    module.recompile()
    return module.forward

def f(x):
    return double(x.abs().exp()).sum(0) + 1
torch.compile(f, backend=serve)(torch.randn(7, 9))
"""
CRASH = """
import os
def backend(graph, _):
    crashes = "tanh" in graph.code
    return lambda *inputs: os.abort() if crashes else graph.forward(*inputs)
def f(x):
    return (x + 1).tanh().sum() * 2
torch.compile(f, backend=backend)(torch.randn(7))
"""


class BlameTest(CommandTest):
    def test_the_graph_and_the_function_in_a_hook_are_named(self):
        text = """
def f(x):
    y = x.exp()
    torch._dynamo.graph_break()
    return y.sin()
print("loading", file=open("loads", "a"))
torch.compile(f)(torch.randn(3, requires_grad=True)).sum().backward()
"""
        (culprit,) = self.json(0, "bisect", *self.program(PASS + text))["culprits"]
        self.assertEqual(culprit["pass"], "post_grad_custom_post_pass")
        self.assertRegex(culprit["site"], r"^g1\(program.py:\d+\).backward/cos_as_sin$")
        self.assertEqual(self.read("loads"), "loading\n")

    def test_the_programs_exit_code_can_decide(self):
        text = "x = torch.ones(2)\nassert torch.compile(lambda x: x.cos())(x).allclose(x.cos())"
        self.lockstep(0, "bisect", "run", *self.program(PASS + text))
        self.assertRegex(self.said, "culprit: post_grad_passes/post_grad_custom_post_pass")
        self.assertIn("cos_as_sin", self.said)

    def test_a_backend_and_an_op_of_its_own_go_along_with_the_case(self):
        told = self.json(0, "reduce", "-o", "small.case", *self.program(BACKEND))
        self.assertEqual((told["nodes"], told["culprits"][0]["pass"]), (1, "drop_op"))
        (self.folder / "program.py").unlink()
        self.assertIn("own op mine::double, and its backend serve", self.read("small.repro.py"))
        self.assertIn("expected", self.python(1, "small.repro.py"))
        replay = "check", "small.case", "--python", sys.executable
        self.assertIn("--preload", self.lockstep(2, *replay))
        self.lockstep(1, *replay, "--preload", "small.preload.py")

    def test_a_crash_is_reduced(self):
        self.assertEqual(
            self.json(0, "reduce", "-o", "small.case", *self.program(CRASH))["nodes"], 1
        )
        self.assertIn("Tensor::tanh", self.read("small.case"))

    def test_a_fault_of_dynamos_is_blamed_on_it(self):
        text = """
scale = [2]
@torch.compiler.assume_constant_result
def current():
    return scale[0]
compiled = torch.compile(lambda x: x * current())
for scale[0] in (2, 3):
    compiled(torch.ones(2))
"""
        (culprit,) = self.json(0, "bisect", *self.program(text))["culprits"]
        self.assertEqual(culprit["subsystem"], "dynamo")

    def test_an_inner_function_keeps_its_own_backend(self):
        text = """
wrong = lambda graph, _: lambda *inputs: [-y for y in graph.forward(*inputs)]
inner = torch.compile(lambda x: x.sin(), backend=wrong)
apart = torch.compiler.disable(lambda x: inner(x))
torch.compile(lambda x: apart(x + 1) * 2, backend="aot_eager")(torch.ones(2))
"""
        told = self.json(0, "reduce", "-o", "small.case", *self.program(text))
        self.assertEqual(told["culprits"][0]["subsystem"], "backend")
        self.assertIn("Tensor::sin", self.read("small.case"))

    def test_out_keeps_a_case_for_each_finding(self):
        text = """
def wrong(graph, _):
    return lambda *inputs: [-y for y in graph.forward(*inputs)]
torch.compile(lambda x: x.sin() + 1, backend=wrong)(torch.ones(2))
def g(x):
    return x.cos() * 3
torch.compile(g, backend=wrong)(torch.ones(2))
"""
        findings = self.json(1, "check", "--out", "found", *self.program(text))["findings"]
        self.assertEqual(len(findings), 2)
        for finding in findings:
            self.assertLessEqual(finding["nodes"], 1)
            self.assertIn("signature wrong value", self.read(finding["case"]))


class BitwiseTest(CommandTest):
    def test_reordering_that_changes_a_bit(self):
        text = """
import os, torch._inductor.config as config
def nudge(graph):
    for node in graph.find_nodes(op="call_function", target=aten.mul.Tensor):
        if config.reorder_for_locality and os.getenv("PLANTED"):
            node.args = node.args[0], node.args[1] * (1 + 2**-22)
def f(x, y):
    a, b = x @ y, y @ x
    return (b @ y) @ a * 3.0
with torch.no_grad():
    torch.compile(f, options={"post_grad_custom_post_pass": nudge})(*torch.randn(2, 4, 4).unbind())
"""
        words = "check", "--oracle", "reorder", *self.program(text)
        self.assertIn("reorder: 1 call compared", self.lockstep(0, *words))
        self.environment["PLANTED"] = "1"
        self.assertEqual(self.json(1, *words)["findings"][0]["oracle"], "reorder")

    def test_a_change_that_a_subprocess_does_not_get(self):
        text = """
import os
from torch._inductor import lowering
if os.getenv("PLANTED"):
    lowering.lowerings[aten.sin.default] = lowering.lowerings[aten.cos.default]
torch.compile(lambda x: x.sin())(torch.ones(3))
"""
        words = "check", "--oracle", "subprocess", *self.program(text)
        self.assertIn("subprocess: 1 call compared", self.lockstep(0, *words))
        self.environment["PLANTED"] = "1"
        self.assertEqual(self.json(1, *words)["findings"][0]["oracle"], "subprocess")

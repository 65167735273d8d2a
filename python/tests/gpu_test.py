"""What only a GPU does: it reports a fault late, and its convolutions may drop digits."""

import sys
import unittest

import torch
from command import CommandTest
from judging import accepts

ON_GPU = "--target", "inductor", "--backend", "cuda", "--oracle", "reference"
NEARLY = "backend = lambda graph, _: lambda *x: [y * 1.0001 for y in graph(*x)]\n"
OP = """
import torch

def stray(x):
    return x[torch.full((1,), 99, device=x.device)]

@torch.library.custom_op("mine::triple", mutates_args=())
def triple(x: torch.Tensor) -> torch.Tensor:
    return x * 3 + (stray(x) if x.dtype == {} else 0)

triple.register_fake(torch.empty_like)
"""
TRIPLE = "lockstep 1\ninput x: f32[2] = [1.1, 2.3]\ny = mine::triple(x)\nreturn y\n"


@unittest.skipUnless(torch.cuda.is_available(), "torch finds no GPU")
class GpuTest(CommandTest):
    def check(self, code, case, preload):
        self.write("a.case", case)
        self.write("mine.py", preload)
        own = "--python", sys.executable, "--preload", "mine.py"
        return self.lockstep(code, "check", "a.case", *ON_GPU, *own)

    def test_a_fault_of_eager_is_no_finding(self):
        self.assertIn("a kernel faults", self.check(2, TRIPLE, OP.format("torch.float32") + NEARLY))

    def test_a_fault_of_the_baseline_is_no_finding(self):
        self.assertIn("a kernel faults", self.check(2, TRIPLE, OP.format("torch.float64") + NEARLY))

    def test_a_fault_of_the_compiled_side_is_one(self):
        backend = "backend = lambda graph, _: lambda x: [graph(x)[0] + stray(x)]\n"
        self.assertIn("device-side assert", self.check(1, TRIPLE, OP.format(None) + backend))

    def test_a_convolution_of_locksteps_keeps_the_digits_of_f32(self):
        case = "lockstep 1\ninput x: f32[4,64,16,16]\ninput w: f32[64,64,3,3]\ny = conv(x, w)\n"
        self.assertIn("wrong value", self.check(1, case + "return y\n", "import torch\n" + NEARLY))

    def test_a_softmax_from_half_precision_has_a_baseline_that_does_not_overflow(self):
        x = torch.tensor([300.0, 100, 1], dtype=torch.float16, device="cuda")
        function = lambda x: (x * x).softmax(0, dtype=torch.float32)
        self.assertTrue(accepts(function, lambda x: x.float().square().softmax(0), x))
        self.assertFalse(accepts(function, lambda x: x.float().softmax(0).flip(0), x / 101))

    def test_a_clamp_between_two_zeros_may_give_either(self):
        x, least = torch.tensor([[0.0, -0.0, -1], [-0.0, 0.0, 2]], device="cuda")
        function = lambda x, least: 1 / x.clamp(min=least)
        for signs, passes in (([-1, 1, 1], True), ([1, -1, 1], True), ([1, 1, -1], False)):
            other = lambda *given, s=signs: function(*given) * x.new_tensor(s)
            self.assertEqual(accepts(function, other, x, least), passes)

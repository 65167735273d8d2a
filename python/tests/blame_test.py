"""What the adapters give a bisection: switches that name the faulty step, and the IR around it."""

from __future__ import annotations

import math
import subprocess
import unittest

from adapter_client import Client, floats, graph_case, onnx_case, values

from lockstep_adapter import Json
from lockstep_adapter.inductor.adapter import Inductor

# Scalar code, with no probes to build.
QUICK = {"TORCHINDUCTOR_VEC_ISA_OK": "0"}


def case_of(op: str) -> Json:
    return graph_case([2], [(op, 0)])


class InductorTest(unittest.TestCase):
    client: Client

    @classmethod
    def setUpClass(cls) -> None:
        cls.client = Client("inductor", ("planted_steps.py",), None, **QUICK)
        cls.addClassCleanup(cls.client.close)

    def is_right(self, op: str, disable: str) -> bool:
        [result] = self.client.run([case_of(op)], {"disable": disable})
        return math.isclose(values(result)[0], getattr(math, op)(1), rel_tol=1e-5)

    def first_to_mend(self, op: str) -> str:
        """The subsystem that a bisection settles on."""
        switches = self.client.run([case_of(op)], {})[0]["switches"]
        asked = [*dict.fromkeys(switch.partition("/")[0] for switch in switches)]
        self.assertEqual(asked, [s for s in self.client.hello["subsystems"] if s in asked])
        return next(s for s in asked if self.is_right(op, f"{s}/*"))

    def test_a_pattern_is_a_switch_in_place_of_its_holder(self) -> None:
        for op, subsystem in [
            ("sinh", "pre_grad_passes"),
            ("cosh", "joint_graph_passes"),
            ("cos", "post_grad_passes"),
            ("atan", "post_grad_passes"),
        ]:
            with self.subTest(op):
                switch = f"{subsystem}/{op}_as_tan"
                # It is a known name before any compile has asked about it.
                self.assertTrue(self.is_right(op, switch))
                self.assertFalse(self.is_right(op, f"{subsystem}/*,+{switch}"))
                switches = self.client.run([case_of(op)], {})[0]["switches"]
                self.assertEqual(
                    [s for s in switches if "_as_tan" in s or "pattern" in s], [switch]
                )

    def test_a_holder_still_stands_for_its_patterns(self) -> None:
        for disable, is_right in [
            ("post_grad_passes/pass_pattern_0", True),
            ("post_grad_passes/pass_pattern_1", False),
            ("post_grad_passes/*,+post_grad_passes/pass_pattern_0", False),
            ("pass_pattern_0,+cos_as_tan", False),
        ]:
            self.assertEqual(self.is_right("cos", disable), is_right, disable)
        self.assertIn("no switch", self.client.refusal({"disable": "pre_grad_passes/cos_as_tan"}))
        self.assertIn("no pass", self.client.refusal({"disabled_passes": "cos_as_tan"}))

    def test_no_step_is_blamed_for_the_next_ones_fault(self) -> None:
        self.assertEqual(self.first_to_mend("sin"), "cpp_codegen")
        self.assertEqual(self.first_to_mend("erf"), "lowerings")
        self.assertEqual(self.first_to_mend("log1p"), "decomposition")

    def test_a_write_past_a_buffer_is_the_same_error_each_time(self) -> None:
        for _ in range(2):
            sound, spoilt = self.client.run([case_of("exp"), case_of("tanh")], {})
            self.assertIn("outputs", sound)
            self.assertIn("past the end of a buffer\nup to 4 bytes", spoilt["error"])

    def test_the_ir_differs_only_by_the_switch(self) -> None:
        other = Client("inductor", ("planted_steps.py",), None, **QUICK)
        self.addCleanup(other.close)
        self.assertEqual([other.refusal({}), self.client.refusal({})], ["", ""])
        for op, switch, wrong in [
            ("sinh", "pre_grad_passes/sinh_as_tan", ".tan("),
            ("log1p", "decomposition/aten.log1p", "aten.log.default("),
            ("cosh", "joint_graph_passes/cosh_as_tan", "aten.tan.default("),
            ("cos", "post_grad_passes/cos_as_tan", "aten.tan.default("),
            ("erf", "lowerings/erfc", "std::tan("),
        ]:
            with self.subTest(switch):
                ask = {"case": case_of(op), "switch": switch}
                text = self.client.ask("ir", settings={}, **ask)["ir"]
                self.assertIn(wrong, text)
                self.assertEqual(other.ask("ir", settings={}, **ask)["ir"], text)
                self.assertNotIn(wrong, other.ask("ir", settings={"disable": switch}, **ask)["ir"])

    def test_a_skip_keeps_its_reason(self) -> None:
        [result] = self.client.run([graph_case([2], [("xor", 0, 0)])], {"stage": "eager"})
        self.assertRegex(
            result["unsupported"], r"^eager: bitwise_xor\w* not implemented for Float\n"
        )


class ErrorTest(unittest.TestCase):
    def test_a_failed_build_is_known_by_its_message(self) -> None:
        error = RuntimeError("C++ compile error\n/tmp/k.cpp:3:1: error: no match for call")
        error.__cause__ = subprocess.CalledProcessError(1, ["g++", "/tmp/k.cpp"])
        self.assertEqual(Inductor().explain(error).split("\n")[0], "RuntimeError no match for call")


class OnnxRuntimeTest(unittest.TestCase):
    def setUp(self) -> None:
        self.client = Client("onnxruntime")
        self.addCleanup(self.client.close)

    def test_the_ir_is_the_optimised_model(self) -> None:
        case = onnx_case(
            "g (float[2,2] x) => (float[2,2] y) <float[2] b = {1, 0.5}>"
            "{ p = MatMul(x, x) y = Add(p, b) }",
            floats([2, 2]),
        )
        switch = "graph_optimizers/MatMulAddFusion"
        on, again, off = (
            self.client.ask("ir", case=case, settings=settings, switch=switch)["ir"]
            for settings in ({}, {}, {"disable": switch})
        )
        self.assertEqual(on, again)
        self.assertIn("const 'b': float32[2] = [1.0, 0.5]", on)
        self.assertEqual(["Gemm" in on, "Gemm" in off, "MatMul" in off], [True, False, True])

    def test_a_skip_tells_a_missing_kernel_from_a_failing_one(self) -> None:
        lacking = "g (float[1] x) => (double[1] y) { d = Cast<to=11>(x) y = Tan(d) }"
        failing = "g (float[1] x) => (float[1] y) { i = Cast<to=7>(x) y = GatherElements(x, i) }"
        results = self.client.run([onnx_case(g, floats([1])) for g in (lacking, failing)], {})
        self.assertEqual(
            [result["unsupported"].partition("\n")[0] for result in results],
            [
                "no Tan kernel for these dtypes",
                "GatherElements fails even unoptimised: GatherElements op: Out of range value in index tensor",
            ],
        )

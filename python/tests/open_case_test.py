"""Cases with PyTorch's own ops, and saved programs, on Inductor."""

import sys

import torch
from command import CommandTest

from lockstep_adapter.inductor.calls.call import Call
from lockstep_adapter.inductor.calls.tensors import Copies

ON_INDUCTOR = "--target", "inductor", "--python", sys.executable, "--oracle", "reference"
CASE = """
lockstep 1
input x: f32[3,4] grad strides=[1, 3] = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]
input gain = 0.5
region body(a)
  b = aten::lgamma(a)
  return b
scaled = operator::mul(x, gain)
y = torch::utils.checkpoint.checkpoint(body, scaled, use_reentrant=False)
top, at = aten::cummax(y, 1)
return top, at

call
input x: f32[5,4] grad = 2
input gain = 1.5
"""
BACKEND = """
def backend(graph, inputs):
    for node in graph.graph.nodes:
        if "cummax" in str(node.target):
            node.target = __import__("torch").cummin
    graph.recompile()
    return graph.forward
"""
EXPORT = """
class Model(torch.nn.Linear):
    def forward(self, x):
        return torch.fft.rfft(super().forward(x)).abs().cummax(1)[0] + 1
torch.export.save(torch.export.export(Model(4, 6), (torch.randn(3, 4),)), "model.pt2")
"""


class OpenCaseTest(CommandTest):
    def test_a_written_case_is_checked_and_reduced(self):
        self.write("a.case", CASE)
        self.write("wrong.py", BACKEND)
        self.assertEqual(self.json(0, "check", "a.case", *ON_INDUCTOR)["judged"], 1)
        wrong = *ON_INDUCTOR, "--preload", "wrong.py"
        self.assertEqual(self.json(0, "reduce", "a.case", "-o", "b.case", *wrong)["nodes"], 1)
        self.assertNotIn("call", self.read("b.case"))
        self.python(1, "b.repro.py")

    def test_a_script_builds_a_complex_input_that_compiles(self):
        # Wrong only while the elements differ, so that the script has to list them.
        self.write("wrong.py", "backend = lambda g, _: lambda x: [g(x)[0].flip(0)]")
        wrong = *ON_INDUCTOR, "--preload", "wrong.py"
        for dtype, complex_dtype in (("f32", "complex64"), ("f64", "complex128")):
            self.write(
                f"{dtype}.case",
                f"lockstep 1\ninput x: {dtype}[2,2,2] as=torch.{complex_dtype} = "
                "[1, 2, 3, 4, 5, 6, 7, 8]\ny = torch::imag(x)\nreturn y",
            )
            self.lockstep(0, "reduce", f"{dtype}.case", "-o", f"small_{dtype}.case", *wrong)
            self.assertRegex(self.python(1, f"small_{dtype}.repro.py"), r"element \d+: expected")

    def test_the_users_test_can_decide(self):
        self.write("a.case", CASE)
        words = "reduce", "a.case", "-o", "b.case", "--test", "grep -q cummax", *ON_INDUCTOR[:4]
        self.assertEqual(self.json(0, *words)["nodes"], 1)

    def test_a_saved_program_needs_no_translation(self):
        self.python(0, *self.program(EXPORT)[2:])
        self.write("wrong.py", BACKEND)
        self.lockstep(0, "check", "model.pt2", *ON_INDUCTOR)
        wrong = *ON_INDUCTOR, "--preload", "wrong.py"
        self.assertEqual(self.json(0, "reduce", "model.pt2", "-o", "b.case", *wrong)["nodes"], 1)
        self.assertIn("aten::cummax", self.read("b.case"))

    def test_a_case_names_only_what_computes(self):
        steps = {
            "aten::cummux(x, 0)": "did you mean",
            'torch::from_file("a.case")': "no op",
            'torch::save(x, "b")': "no op",
            "Tensor::numpy(x)": "no op",
            "mine::op(x)": "--preload",
            "aten::cummax(x, 5)": "out of range",
        }
        for step, why in steps.items():
            with self.subTest(step):
                self.write("a.case", f"lockstep 1\ninput x: f32[2] = 1\ny = {step}\nreturn y\n")
                self.assertIn(why, self.lockstep(2, "check", "a.case", *ON_INDUCTOR))

    def test_what_torch_leaves_undefined_is_not_judged(self):
        self.write("wrong.py", "backend = lambda graph, _: lambda x: [x.clamp(0, 255).byte()]")
        words = "check", "a.case", *ON_INDUCTOR, "--preload", "wrong.py"
        self.write(
            "a.case", "lockstep 1\ninput x: f32[2] = [3, 300]\ny = Tensor::byte(x)\nreturn y"
        )
        self.assertEqual(self.json(0, *words)["judged"], 0.5)

    def test_slices_that_only_lie_among_each_other_share_nothing(self):
        graph = (
            "lockstep 1\ninput x: i32[2,2] = [1, 2, 3, 4]\ny = torch::neg(x)\n"
            "a = torch::select(y, 1, 0)\nb = torch::select(y, 1, {})\nreturn a, b"
        )
        for column, code in ((1, 0), (0, 1)):
            self.write("a.case", graph.format(column))
            self.write(
                "apart.py", f"backend = lambda g, _: lambda x: [(-x)[:, 0], (-x)[:, {column}]]"
            )
            self.lockstep(code, "check", "a.case", *ON_INDUCTOR, "--preload", "apart.py")

    def test_a_view_may_lose_its_gaps_but_not_its_order(self):
        graph = "lockstep 1\ninput x: f32[4,4] = 1\ny = torch::neg(x)\nz = {}\nreturn z"
        for view, result, code in (
            ("torch::narrow(y, 1, 0, 2)", "-x[:, :2].clone()", 0),
            ("torch::narrow(y, 1, 0, 2)", "-x[:, :2].T.contiguous().T", 1),
            ("torch::narrow(y, 0, 0, 2)", "(-x)[::2]", 1),
        ):
            with self.subTest(result):
                self.write("a.case", graph.format(view))
                self.write("other.py", f"backend = lambda g, _: lambda x: [{result}]")
                self.lockstep(code, "check", "a.case", *ON_INDUCTOR, "--preload", "other.py")

    def test_what_torch_states_as_a_limit_is_no_finding(self):
        graphs = {
            # Before 2.14 it is a graph break.
            "GuardOnDataDependentSymNode|no graph": "set dynamo.capture_scalar_outputs=true\n"
            "input x: f32[2] = [1, 2]\ninput axis: i64[] = 0\ny = torch::argmax(x, dim=axis)",
            "_batch_norm_with_update raises": "input x: f32[2,3] = 1\ninput w: f32[4] = 1\n"
            "input m: f32[3] = 0\ninput v: f32[3] = 1\n"
            "y, a, b, c = aten::_batch_norm_with_update(x, w, w, m, v, 0.1, 0.5)",
            "native_group_norm raises": "input x: f32[2] = [1, 2]\n"
            "y, m, r = torch::native_group_norm(x, x, x, 1, 2, 1, 1, 1e-05)",
            "unless an operand is empty: .*scalar type": "input a: f32[0,0] = []\n"
            "input b: f16[5,0,0] = []\ny = torch::matmul(a, b)",
            "unless an operand is empty: Dimension": "input x: i16[0,0,0] = []\n"
            "y = Tensor::roll(x, 0, 3)",
            "autocast::prioritize": "set autocast=bfloat16\ninput x: f16[] = 1\ny = Tensor::roll(x, 3)",
            "not implemented for": "input x: i16[2,3] = 1\n"
            "y = torch::nn.functional.max_pool1d(x, (3,))",
        }
        for why, graph in graphs.items():
            with self.subTest(why):
                self.write("a.case", f"lockstep 1\n{graph}\nreturn y")
                self.assertRegex(self.lockstep(2, "check", "a.case", *ON_INDUCTOR), why)

    def test_an_error_that_is_kept_holds_no_context_open(self):
        def hooked():
            with torch.autograd.graph.saved_tensors_hooks(lambda x: x, lambda x: x):
                yield

        def fail():
            next(_held := hooked())
            raise ValueError

        with Call(fail, (), {}, Copies(), []).running() as run:
            self.assertIsInstance(run.outcome.error, ValueError)
            self.assertIsNone(torch._C._autograd._top_saved_tensors_default_hooks(True))

    def test_an_infinity_of_no_weight_need_not_spread(self):
        self.write(
            "a.case",
            "lockstep 1\ninput x: f32[1,1,3] = [1, 2, inf]\n"
            "y = aten::upsample_linear1d(x, [5], True)\nreturn y",
        )
        for first, code in ((1, 0), (7, 1)):
            values = f"[[[{first}, 1.5, 2, float('inf'), float('inf')]]]"
            self.write("other.py", f"backend = lambda g, _: lambda x: [x.new_tensor({values})]")
            self.lockstep(code, "check", "a.case", *ON_INDUCTOR, "--preload", "other.py")

    def test_what_eager_reads_past_an_operand_is_not_judged(self):
        graph = (
            "lockstep 1\ninput x: f32[2] = [1, 2]\ninput at: i64[2] = [0, {}]\n"
            'y = torch::segment_reduce(x, "max", offsets=at)\nreturn y'
        )
        self.write("other.py", "backend = lambda g, _: lambda x, at: [-x[:1]]")
        for end, code in ((2, 1), (4, 2)):
            self.write("a.case", graph.format(end))
            self.lockstep(code, "check", "a.case", *ON_INDUCTOR, "--preload", "other.py")

    def test_a_write_through_an_undeclared_view_is_judged(self):
        self.write(
            "a.case",
            "lockstep 1\ninput x: f32[2] = [1, 2]\na, b = torch::unsafe_chunk(x, 2)\n"
            "c = Tensor::exp_(a)\ny = torch::neg(x)\nreturn y",
        )
        self.write("other.py", "backend = lambda g, _: lambda x: [-x]")
        self.lockstep(1, "check", "a.case", *ON_INDUCTOR, "--preload", "other.py")

    def test_only_the_factors_of_a_singular_matrix_are_open(self):
        graph = "lockstep 1\ninput x: f32[2,2,2] = {}\np, l, u = torch::linalg.lu(x)\nreturn p"
        self.write("other.py", "backend = lambda g, _: lambda x: [1 - g(x)[0]]")
        for first, code in (("1, 2, 3, 4", 1), ("10000, 0, 0, 0.0001", 1), ("1, 2, 3, 6", 2)):
            self.write("a.case", graph.format(f"[{first}, 1, 2, 3, 6]"))
            self.lockstep(code, "check", "a.case", *ON_INDUCTOR, "--preload", "other.py")

    def test_only_the_sign_that_a_nan_gives_is_open(self):
        self.write(
            "a.case",
            "lockstep 1\ninput x: f32[2] = [-4, 4]\ns = torch::sqrt(x)\n"
            "y = torch::copysign(x, s)\nreturn y",
        )
        for values, code in (([4, 4], 0), ([-4, 4], 0), ([77, 4], 1), ([4, -4], 1)):
            self.write("other.py", f"backend = lambda g, _: lambda x: [x.new_tensor({values})]")
            self.lockstep(code, "check", "a.case", *ON_INDUCTOR, "--preload", "other.py")

    def test_a_later_call_that_eager_refuses_hides_no_earlier_failure(self):
        self.write(
            "a.case",
            "lockstep 1\ninput x: f32[2] = [1, 2]\ninput at: i64[1] = 0\n"
            "y = torch::index_select(x, 0, at)\nreturn y\ncall\ninput at: i64[1] = 5\n",
        )
        self.write("other.py", "backend = lambda g, _: lambda *xs: [-g(*xs)[0]]")
        words = "reduce", "a.case", "-o", "b.case", *ON_INDUCTOR, "--preload", "other.py"
        self.lockstep(0, *words)
        self.assertIn("signature wrong value", self.read("b.case"))

    def test_one_expanded_integer_is_judged(self):
        self.write(
            "a.case", "lockstep 1\ninput x: i32[] = -8\ny = Tensor::expand(x, (1, 1))\nreturn y"
        )
        self.lockstep(0, "check", "a.case", *ON_INDUCTOR)

    def test_what_rounding_explains_is_no_finding(self):
        steps = {
            "torch::linalg.inv(x)": ("[0.1, 0.3, 0.7, 2.1000002]", "x.new_full((2, 2), 1e30).T", 2),
            "torch::erf(x)": ("[0.001, 0.002, 0.003, 0.004]", "x.erf() + 2e-7", 0),
            "torch::sin(x)": ("[0.001, 0.002, 0.003, 0.004]", "x.sin() + 2e-7", 1),
        }
        for step, (values, result, code) in steps.items():
            with self.subTest(step):
                self.write("wrong.py", f"backend = lambda graph, _: lambda x: [{result}]")
                self.write(
                    "a.case", f"lockstep 1\ninput x: f32[2,2] = {values}\ny = {step}\nreturn y"
                )
                self.lockstep(code, "check", "a.case", *ON_INDUCTOR, "--preload", "wrong.py")

    def test_only_terms_that_overflow_both_ways_may_cancel(self):
        nan = "[v * 0 + v for v in g(x)]"
        shifted = "b = torch::full_like(x, 9)\ny = torch::layer_norm(x, (2,), None, b)"
        batch = (
            "b = torch::unsqueeze(x, 1)\n"
            "y = torch::nn.functional.batch_norm(b, None, None, training=True)"
        )
        drowned = "b = torch::full_like(x, 500)\ny = torch::layer_norm(x, (2,), None, b)"
        for dtype, values, steps, result, code in (
            ("f32", "1e30, -3e30", drowned, "[x * x - x * x]", 0),
            ("f32", "1e30, -3e30", "s = torch::var(x)\ny = torch::div(s, 0)", nan, 0),
            ("f64", "1e200, -3e200", "y = torch::var(x)", nan, 0),
            ("f32", "1e30, -3e30", "y = torch::layer_norm(x, (2,))", "[x * x - x * x]", 0),
            # Its only group is open, so there is no finding and nothing is judged.
            ("f64", "1e200, -3e200", batch, "[(x * x - x * x)[:, None]]", 2),
            ("f64", "1e100, -3e100", batch, "[(x * 0 / 0)[:, None]]", 1),
            ("f32", "1e30, -3e30", shifted, "[x * x - x * x]", 0),
            ("f32", "1e10, -3e10", "y = torch::layer_norm(x, (2,))", "[x * 0 / 0]", 1),
            ("f32", "1e30, -3e30", "y = torch::mul(x, x)", nan, 1),
            ("f16", "6e4, 6e4", "y = torch::sum(x)", nan, 1),
            ("f32", "1e30, -3e30", "s = torch::var(x)\ny = torch::tanh(s)", "[x.var()]", 1),
        ):
            with self.subTest(steps):
                given = f"input x: {dtype}[2] = [{values}]"
                self.write("a.case", f"lockstep 1\n{given}\n{steps}\nreturn y")
                self.write("other.py", f"backend = lambda g, _: lambda x: {result}")
                self.lockstep(code, "check", "a.case", *ON_INDUCTOR, "--preload", "other.py")

    def test_an_index_is_open_if_a_candidate_may_be_nan(self):
        steps = "input w: f32[3] = [2e19, -2e19, 2e19]\np = torch::linalg.cross(x, w)"
        ending = "z = torch::neg(x)\nreturn y, z"
        self.write("last.py", "backend = lambda g, _: lambda x, w: [(x != 0).sum() - 1, -x]")
        for scale, code in (("e29", 0), ("", 1)):
            given = f"input x: f32[3] = [-12{scale}, -2{scale}, -6{scale}]"
            self.write("a.case", f"lockstep 1\n{given}\n{steps}\ny = torch::argmin(p)\n{ending}")
            self.lockstep(code, "check", "a.case", *ON_INDUCTOR, "--preload", "last.py")

    def test_only_an_op_of_many_formulas_may_swap_nan_and_infinity(self):
        steps = {
            "norm": ("torch::linalg.vector_norm(x, 3)", "ok"),
            "loss": ("torch::nn.functional.mse_loss(x, one)", "ok"),
            "fft": ("torch::fft.irfft(x)", "ok"),
            "in_place": ("torch::neg(one)\nw = Tensor::lerp_(y, x, 0.25)", "ok"),
            "scalar": ("torch::addr(one, one, one, alpha=huge)", "ok"),
            "foreach": ("torch::_foreach_norm([x], 3)", "ok"),
            "sum": ("torch::sum(x)", "FAIL"),
            "rsub": ("torch::rsub(x, one)", "FAIL"),
            "max_norm": ("torch::linalg.vector_norm(x, huge)", "FAIL"),
            "logsumexp": ("torch::logsumexp(x, 0)", "FAIL"),
            "logaddexp": ("torch::logaddexp(x, one)", "FAIL"),
            "pad": ("torch::nn.functional.pad(x, (1, 1), value=0.5)", "FAIL"),
            "largest": ("torch::amax(x)", "FAIL"),
        }
        given = (
            "lockstep 1\ninput x: f32[3] = [{}, 2, 3]\ninput one: f32[3] = 1\ninput huge = inf\n"
            "y = {}\nreturn y"
        )
        for name, (step, _) in steps.items():
            self.write(f"{name}.case", given.format("inf", step))
        self.write("nan.case", given.format("nan", steps["norm"][0]))
        swapped = "g(*x)[0].nan_to_num(float('inf'), float('nan'))"
        self.write("other.py", f"backend = lambda g, _: lambda *x: [{swapped}]")
        cases = [f"{name}.case" for name in (*steps, "nan")]
        said = self.lockstep(1, "check", *cases, *ON_INDUCTOR, "--preload", "other.py")
        for name, (_, verdict) in (steps | {"nan": ("", "FAIL")}).items():
            self.assertRegex(said, f"{verdict} +{name}.case")
        for wrong in ("g(*x)[0].nan_to_num()", "-g(*x)[0]"):
            self.write("other.py", f"backend = lambda g, _: lambda *x: [{wrong}]")
            self.lockstep(1, "check", "norm.case", *ON_INDUCTOR, "--preload", "other.py")

    def test_what_follows_from_a_nan_of_another_formula_is_right_too(self):
        graph = (
            "lockstep 1\ninput x: f32[2] = [inf, 2]\ns = torch::{}\ny = torch::gt(s, 1)\nreturn y"
        )
        self.write("other.py", "backend = lambda g, _: lambda x: [~g(x)[0]]")
        for step, code in (("linalg.vector_norm(x, 3)", 0), ("sum(x)", 1)):
            self.write("a.case", graph.format(step))
            self.lockstep(code, "check", "a.case", *ON_INDUCTOR, "--preload", "other.py")

    def test_the_mean_of_an_infinity_may_be_one(self):
        self.write(
            "a.case",
            "lockstep 1\ninput x: f32[2,2] = [1, 2, inf, 3]\n"
            "y, mean, scale = torch::native_layer_norm(x, (2,), None, None, 1e-05)\nreturn mean",
        )
        for shift, code in ((0, 0), (1, 1)):
            self.write("other.py", f"backend = lambda g, _: lambda x: [x.mean(1, True) + {shift}]")
            self.lockstep(code, "check", "a.case", *ON_INDUCTOR, "--preload", "other.py")

    def test_only_the_mean_of_a_nan_must_be_one(self):
        self.write(
            "a.case",
            "lockstep 1\ninput x: f32[2,3] = [1, inf, 2, nan, inf, 3]\n"
            "deviation, mean = torch::std_mean(x, dim=1)\nreturn mean",
        )
        for mean, code in (("mean", 0), ("nanmean", 1)):
            self.write("other.py", f"backend = lambda g, _: lambda x: [x.{mean}(1)]")
            self.lockstep(code, "check", "a.case", *ON_INDUCTOR, "--preload", "other.py")

    def test_float64_rounds_also_beyond_the_range_of_float32(self):
        for scale in ("e150", "e-150"):
            values = ", ".join(x + scale for x in ("0.1", "700.7", "-700.6", "-0.19"))
            self.write(
                "a.case", f"lockstep 1\ninput x: f64[4] = [{values}]\ny = torch::sum(x)\nreturn y"
            )
            for factor, code in ((1, 0), (1.000001, 1)):
                total = f"(x[1] + x[2] + x[0] + x[3]) * {factor}"
                self.write("other.py", f"backend = lambda g, _: lambda x: [{total}]")
                self.lockstep(code, "check", "a.case", *ON_INDUCTOR, "--preload", "other.py")

    def test_the_baseline_does_not_count_up_from_a_huge_fraction(self):
        self.write(
            "a.case",
            "lockstep 1\ninput x: f32[3] = [-1.5e14, 0.7, 2.3]\ny = operator::mul(x, 0.77)\n"
            "z = torch::polygamma(2, y)\nreturn z",
        )
        self.write("other.py", "backend = lambda g, _: lambda x: [g(x)[0] * 1.01]")
        said = self.lockstep(1, "check", "a.case", *ON_INDUCTOR, "--preload", "other.py")
        self.assertIn("wrong value", said)

    def test_an_infinite_weight_need_not_meet_the_padding(self):
        self.write(
            "a.case",
            "lockstep 1\ninput x: f32[1,1,3] = [0, 2, 3]\ninput w: f32[1,1,3] = [inf, 1, 1]\n"
            "y = torch::conv1d(x, w, padding=1)\nreturn y",
        )
        for second, code in (("nan", 0), ("5", 1)):
            result = f"x.new_tensor([[[2, float('{second}'), float('inf')]]])"
            self.write("other.py", f"backend = lambda g, _: lambda x, w: [{result}]")
            self.lockstep(code, "check", "a.case", *ON_INDUCTOR, "--preload", "other.py")

    def test_the_mean_of_equal_values_may_round(self):
        self.write(
            "a.case",
            "lockstep 1\ninput x: f32[5] = -3.908905e+25\nm = torch::mean(x)\n"
            "y = operator::sub(x, m)\nreturn y",
        )
        for error, code in ((4e18, 0), (4e22, 1)):
            self.write("other.py", f"backend = lambda g, _: lambda x: [x * 0 + {error}]")
            self.lockstep(code, "check", "a.case", *ON_INDUCTOR, "--preload", "other.py")

    def test_what_no_rounding_or_padding_explains_is_still_judged(self):
        graphs = {
            "mean": "input x: f32[4] = [1, 3, 1, 3]\nm = torch::mean(x)\ny = torch::floor(m)",
            "zeta": "input x: i64[3] = [100, 200, 1000]\ny = torch::polygamma(1, x)",
            "conv": "input x: f32[1,1,4] = [nan, 1, 2, 3]\ninput w: f32[1,1,3] = [inf, 1, 1]\n"
            "y = torch::conv1d(x, w, padding=1, stride=3)",
        }
        for name, graph in graphs.items():
            self.write(f"{name}.case", f"lockstep 1\n{graph}\nreturn y")
        wrong = "g(*x)[0].nan_to_num(7, float('inf')) * 0.97"
        self.write("other.py", f"backend = lambda g, _: lambda *x: [{wrong}]")
        cases = [f"{name}.case" for name in graphs]
        said = self.lockstep(1, "check", *cases, *ON_INDUCTOR, "--preload", "other.py")
        for case in cases:
            self.assertRegex(said, f"FAIL +{case}")

    def test_a_function_of_integers_rounds_as_one_of_floats(self):
        self.write("a.case", "lockstep 1\ninput x: i64[1] = 100\ny = torch::sin(x)\nreturn y")
        for error, code in ((5e-6, 0), (1e-3, 1)):
            self.write("other.py", f"backend = lambda g, _: lambda x: [g(x)[0] + {error}]")
            self.lockstep(code, "check", "a.case", *ON_INDUCTOR, "--preload", "other.py")

    def test_a_polynomial_rounds_at_each_degree(self):
        self.write(
            "a.case",
            "lockstep 1\ninput x: f32[1] = 0.01\ny = torch::special.laguerre_polynomial_l(x, 9)\n"
            "return y",
        )
        for error, code in ((2e-6, 0), (1e-4, 1)):
            self.write("other.py", f"backend = lambda g, _: lambda x: [g(x)[0] + {error}]")
            self.lockstep(code, "check", "a.case", *ON_INDUCTOR, "--preload", "other.py")

    def test_a_sum_that_cancels_has_the_rounding_of_its_terms(self):
        graph = "lockstep 1\ninput x: f32[3] = [{}]\ny = torch::sum(x)\nreturn y"
        self.write("other.py", "backend = lambda g, _: lambda x: [x.sum() + 2.0**-24]")
        for values, code in (("1, 0.0010000002, -1", 0), ("1, 0.0009765625, -1", 1)):
            self.write("a.case", graph.format(values))
            self.lockstep(code, "check", "a.case", *ON_INDUCTOR, "--preload", "other.py")

    def test_an_empty_vector_may_stand_in_a_cat(self):
        self.write(
            "a.case",
            "lockstep 1\ninput a: f32[0] = []\ninput b: f32[2,3] = 1\n"
            "y = torch::cat([a, b], 1)\nreturn y",
        )
        self.write("wrong.py", "backend = lambda g, _: lambda a, b: [b[:, a.size(1) :]]")
        self.lockstep(1, "check", "a.case", *ON_INDUCTOR, "--preload", "wrong.py")

    def test_integer_interpolation_may_round_either_way(self):
        self.write(
            "a.case",
            "lockstep 1\ninput x: u8[1,1,2,4] = [0, 255, 3, 200, 7, 100, 50, 9]\n"
            'y = torch::nn.functional.interpolate(x, size=(3, 7), mode="bilinear")\n'
            "z = torch::ge(y, 105)\nreturn z",
        )
        self.lockstep(0, "check", "a.case", *ON_INDUCTOR)

    def test_equal_values_may_have_a_variance_of_their_rounding(self):
        self.write("a.case", "lockstep 1\ninput x: f32[7] = 4.125\ny = torch::var(x)\nreturn y")
        for value, code in ((3e-15, 0), (1e-6, 1)):
            self.write("other.py", f"backend = lambda g, _: lambda x: [x.new_tensor({value})]")
            self.lockstep(code, "check", "a.case", *ON_INDUCTOR, "--preload", "other.py")

    def test_rounding_follows_a_complex_tensor_into_its_real_part(self):
        self.write(
            "a.case",
            "lockstep 1\ninput x: f32[3] = [1000.1, -1000.3, 0.21]\n"
            "y = torch::fft.fft(x)\nz = torch::real(y)\nw = torch::select(z, 0, 0)\n"
            "v = torch::neg(w)\nreturn v",
        )
        for error, code in ((5e-5, 0), (5e-2, 1)):
            self.write("other.py", f"backend = lambda g, _: lambda x: [{error} - x.sum()]")
            self.lockstep(code, "check", "a.case", *ON_INDUCTOR, "--preload", "other.py")

    def test_a_long_softmax_may_sum_in_one_chain(self):
        self.write(
            "a.case", "lockstep 1\ninput x: f64[16385,1] = 0.1\ny = torch::softmax(x, 0)\nreturn y"
        )
        for factor, code in ((1 + 1.2e-13, 0), (1 + 1e-9, 1)):
            self.write("other.py", f"backend = lambda g, _: lambda x: [x.softmax(0) * {factor}]")
            self.lockstep(code, "check", "a.case", *ON_INDUCTOR, "--preload", "other.py")

    def test_a_crash_where_eager_raises_comes_back(self):
        self.write(
            "a.case",
            "lockstep 1\noracle reference\nsignature crash: SIGABRT\ninput x: i32[2] = 1\n"
            'y = torch::div(x, 0, rounding_mode="trunc")\nreturn y',
        )
        self.write("dies.py", "import os\nbackend = lambda g, _: lambda x: os.abort()")
        told = self.lockstep(1, "check", "a.case", *ON_INDUCTOR, "--preload", "dies.py")
        self.assertIn("crash: SIGABRT", told)

    def test_lockstep_itself_says_what_to_pass(self):
        self.write("a.case", CASE)
        self.assertIn("--target inductor", self.lockstep(2, "check", "a.case"))

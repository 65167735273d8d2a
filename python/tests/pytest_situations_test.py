"""`pytest --lockstep` with Inductor, and in the situations that suites get into."""

import re
import sys

from command import LOCKSTEP
from suites import SuiteTest

QUICK = "--lockstep", "--lockstep-no-triage"
INDUCTOR = """
import torch._inductor.config

def cos_as_tan(graph):
    for node in graph.find_nodes(op="call_function", target=torch.ops.aten.cos.default):
        node.target = torch.ops.aten.tan.default

@pytest.fixture(autouse=True)
def fresh():
    torch._dynamo.reset()

def f(x):
    return (x + 1).cos().sum(0)

@pytest.mark.parametrize("planted", [None, cos_as_tan, None], ids=["before", "wrong", "after"])
def test_f(planted):
    with torch._inductor.config.patch(post_grad_custom_post_pass=planted, compile_threads=2):
        torch.compile(f)(x)
"""
CRASH = """
import os
def crashing(graph, _):
    crashes = "tanh" in graph.code
    return lambda *inputs: os.abort() if crashes else graph.forward(*inputs)

def test_crash():
    torch.compile(lambda x: (x + 1).tanh() * 2, backend=crashing)(x)

def test_after():
    compiled(lambda x: x.exp())(x)
"""


def outcomes(failed):
    return {name: text.partition(":")[0] for name, text in failed.items()}


class SituationsTest(SuiteTest):
    def test_a_pass_in_inductor_is_blamed_with_and_without_xdist(self):
        self.suite(INDUCTOR)
        for more in ([], ["-n2"]):
            with self.subTest(more):
                failed = self.pytest(1, "--lockstep", "--lockstep-out=found", *more)
                self.assertEqual([*failed], ["test_f[wrong]"])
                text = failed["test_f[wrong]"]
                self.assertRegex(text, "culprit: .*/post_grad_custom_post_pass at .*/cos_as_tan")
                script = re.search(r"script: +(\S+/found/\S+)", text)[1]
        self.assertIn("expected", self.python(1, script))

    def test_each_way_that_a_test_can_end(self):
        self.suite("""
            import unittest
            wrong = compiled(lambda x: x.cos())

            @pytest.fixture
            def before():
                return wrong(x)

            @pytest.fixture
            def after():
                yield
                wrong(x)

            def test_fixture(before): print("it has run")
            def test_teardown(after): pass
            def test_own_failure(): assert wrong(x).equal(x.cos())

            def test_raises():
                with pytest.raises(AssertionError):
                    assert wrong(x).equal(x.cos())

            def test_skip():
                wrong(x)
                pytest.skip()

            @pytest.mark.xfail(strict=True)
            def test_xfail(): wrong(x)

            @pytest.mark.xfail(raises=KeyError)
            def test_xfail_for_another_reason(): wrong(x)

            def test_error_on_both_sides():
                with pytest.raises(RuntimeError):
                    compiled(lambda x: x.view(3))(x)

            @pytest.mark.filterwarnings("error")
            def test_a_warning_as_an_error():
                import warnings
                def warning(graph, _):
                    warnings.warn("slow")
                with pytest.raises(Exception, match="slow"):
                    torch.compile(lambda x: x + 2, backend=warning)(x)

            class TestOldStyle(unittest.TestCase):
                def test_unittest(self): wrong(x)
                def test_unittest_failure(self): self.assertTrue(wrong(x).equal(x.cos()))
                def test_unittest_right(self): compiled(lambda x: x + 1)(x)
                def test_subtests(self):
                    for function in (wrong, torch.neg):
                        with self.subTest():
                            function(x)
            """)
        failed = self.pytest(1, *QUICK)
        names = "fixture own_failure raises skip xfail_for_another_reason unittest unittest_failure subtests"
        wanted = {f"test_{name}": "failure" for name in names.split()}
        self.assertEqual(
            outcomes(failed), wanted | {"test_teardown": "error", "test_xfail": "skipped"}
        )
        for name in [*wanted, "test_teardown"]:
            self.assertIn("wrong value in call", failed[name], name)
        self.assertIn("assert wrong(x).equal", failed["test_own_failure"])
        self.assertIn("it has run\n", self.said)
        self.assertIn("xfail test_it.py::test_xfail: wrong value", self.said)

    def test_what_is_judged_late_fails_its_own_test(self):
        self.suite("""
            import torch._inductor.config
            def halve(graph):
                for node in graph.find_nodes(op="call_function", target=torch.ops.aten.mul.Tensor):
                    if node.args[1] == 3:
                        node.args = node.args[0], 1.5

            def test_draws_wrongly():
                with torch._inductor.config.patch(post_grad_custom_post_pass=halve):
                    torch.compile(lambda x: torch.rand_like(x) * 3)(x)

            def test_draws():
                global kept
                kept = torch.compile(lambda x: torch.rand_like(x) * 2)
                kept(x)

            def test_the_compiled_code_has_stayed():
                with torch.compiler.set_stance("fail_on_recompile"):
                    kept(x)

            def test_gradient():
                def backward_only(graph, inputs):
                    return lambda y: [z.detach() + (z - z.detach()) * 2 for z in graph(y)]
                y = x.clone().requires_grad_()
                torch.compile(lambda x: x.exp(), backend=backward_only)(y).sum().backward()
            """)
        failed = self.pytest(1, *QUICK)
        self.assertEqual([*failed], ["test_draws_wrongly", "test_gradient"])
        self.assertIn("the gradient of x differs", failed["test_gradient"])
        self.assertNotIn("not judged:", self.said)

    def test_calls_outside_any_test(self):
        self.write(
            "conftest.py",
            "import torch\ntorch.compile(lambda x: x + 1, backend=lambda g, _: lambda x: (x,))(torch.ones(2))",
        )
        self.write("test_it.py", "def test_it(): pass")
        for more in ([], ["-n2"]):
            self.assertEqual(self.pytest(1, *QUICK, *more), {})
            self.assertEqual(self.said.count("FAIL  outside any test: wrong value"), 1, self.said)

    def test_torch_may_come_before_the_plugin(self):
        text = """
            import torch
            wrong = torch.compile(lambda x: x + 1, backend=lambda g, _: lambda x: (x * 1,))
            wrong(torch.ones(2))
            pytest_plugins = ["lockstep.pytest_plugin"]
            """
        self.write("conftest.py", text)
        self.write(
            "test_it.py", "from conftest import wrong, torch\ndef test_it(): wrong(torch.ones(2))"
        )
        del self.environment["PYTEST_PLUGINS"]
        self.assertIn("wrong value", self.pytest(1, *QUICK)["test_it"])

    def test_the_options(self):
        self.suite("""
            def scaled(graph, _):
                return lambda *inputs: [y * 1.001 for y in graph(*inputs)]

            def test_slightly_off():
                function = torch.compile(lambda x: x + 1, backend=scaled)
                for _ in range(6):
                    function(x)

            def test_known():
                compiled(lambda x: x.cos())(x)

            def test_unjudged():
                torch.func.vmap(torch.compile(lambda x: x - 1, backend="eager"))(x)
            """)
        self.write("known.txt", "lockstep suppressions 1\ntarget=inductor culprit=*/cos_as_sin\n")
        words = "--lockstep --lockstep-rtol=0.01 --lockstep-every=3 --lockstep-suppress=known.txt"
        self.assertEqual(self.pytest(0, *words.split()), {})
        self.assertIn("checked 3 of 8 compiled calls in 3 tests: 0 findings and 1 muted", self.said)
        self.assertRegex(self.said, r"not judged: .*under a transform.*::test_unjudged\)")
        failed = self.pytest(1, *QUICK, "--lockstep-strict")
        self.assertEqual([*failed], ["test_slightly_off", "test_known", "test_unjudged"])
        self.assertIn("under a transform", failed["test_unjudged"])

    def test_what_a_test_observes_is_as_without_the_option(self):
        self.suite("""
            import time
            from unittest import mock

            def tanh(x): return x.tanh()
            right = compiled(tanh)
            right(x)

            def test_uncompiled(): assert right.__wrapped__ is tanh

            def test_mocks():
                with mock.patch("time.monotonic", side_effect=[1]), mock.patch("json.dumps"):
                    right(x)
                    assert time.monotonic() == 1

            def test_profile():
                with torch.profiler.profile() as profile:
                    right(x).neg()
                ops = [event.name for event in profile.events() if "aten::" in event.name]
                assert ops == ["aten::tanh", "aten::neg"]

            def test_stance():
                with torch.compiler.set_stance("fail_on_recompile"), pytest.raises(RuntimeError):
                    right(x.double())
            """)
        self.assertEqual(self.pytest(0, *QUICK), {})
        self.assertIn("checked 4 of 4 compiled calls", self.said)

    def test_a_finding_that_is_let_pass_hides_no_other(self):
        self.suite("""
            import lockstep

            def negating(graph, _):
                return lambda *inputs: [-y for y in graph(*inputs)]

            def cos(x): return x.cos()

            def test_after_an_expected_one():
                wrong = torch.compile(lambda x: x + 1, backend=negating)
                with pytest.raises(lockstep.Miscompile):
                    lockstep.check(wrong, x)
                wrong(x)

            def test_after_a_muted_one():
                compiled(cos)(x)
                for size in (4, 3):
                    torch.compile(cos, backend=negating)(x[:size])
            """)
        self.write("known.txt", "lockstep suppressions 1\ntarget=inductor culprit=*/cos_as_sin\n")
        failed = self.pytest(1, "--lockstep", "--lockstep-suppress=known.txt")
        self.assertEqual([*failed], ["test_after_an_expected_one", "test_after_a_muted_one"])
        self.assertIn("2 findings and 1 muted", self.said)

    def test_with_xdist_a_crash_is_reduced_and_the_run_goes_on(self):
        self.suite(CRASH)
        failed = self.pytest(1, "--lockstep", "-n1")
        self.assertEqual([*failed], ["test_crash"])
        self.assertIn(
            "crash: SIGABRT in call 1 of test_crash.<locals>.<lambda>", failed["test_crash"]
        )
        case = re.search(r"case: +(\S+) \(1 op\)", failed["test_crash"])[1]
        self.assertIn("Tensor::tanh", self.read(case))
        self.assertIn("1 failed, 1 passed", self.said)
        self.assertEqual(self.left_behind(), [])

    def test_without_xdist_a_crash_says_what_to_run(self):
        self.suite(CRASH)
        self.pytest(-6, "--lockstep")
        self.assertRegex(self.said, r"died in call 1 of test_crash.*\n.* check .*py::test_crash\n")
        self.assertEqual(self.left_behind(), [])

    def test_check_within_it_and_the_command_around_it(self):
        self.suite("""
            import lockstep
            wrong = compiled(lambda x: x.cos())

            def test_expected():
                with pytest.raises(lockstep.Miscompile):
                    lockstep.check(wrong, x)

            def test_checked():
                lockstep.check(wrong, x)

            def test_still_watched():
                wrong(x)
            """)
        failed = self.pytest(1, *QUICK)
        self.assertEqual([*failed], ["test_checked", "test_still_watched"])
        self.assertEqual(failed["test_checked"].count("result differs"), 1)
        self.assertFalse((self.folder / "lockstep-findings").exists())
        self.exits(1, LOCKSTEP, "check", "--", sys.executable, "-m", "pytest", *QUICK)
        self.assertIn("2 failed, 1 passed", self.said)
        self.assertIn("checked 3 of 3 compiled calls, with 1 graph: 1 finding", self.said)

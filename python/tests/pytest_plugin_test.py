"""`pytest --lockstep` fails the tests in which a compiled call goes wrong, and no others."""

import re

from suites import SuiteTest

SUITE = """
shared = compiled(lambda x: (x + 1).cos() * 2)

def test_before():
    assert compiled(lambda x: x.exp())(x).shape == x.shape

def test_wrong():
    try:
        assert shared(x).shape == x.shape
    except BaseException:
        pass

def test_after():
    compiled(lambda x: x.sin())(x)

def test_wrong_again(capfd):
    shared(x)
    assert capfd.readouterr() == ("", "")

def test_nothing_compiled():
    assert x.sum() == 6
"""


class PluginTest(SuiteTest):
    def test_only_the_wrong_tests_fail_and_have_the_blame_and_the_repro(self):
        self.suite(SUITE)
        failed = self.pytest(1, "--lockstep")
        self.assertEqual([*failed], ["test_wrong", "test_wrong_again"])
        for text in failed.values():
            self.assertRegex(text, r"^failure: .*wrong value in call \d of <lambda> \(test_it.py")
            self.assertIn("culprit: backend/cos_as_sin", text)
            self.assertIn("Tensor::cos", self.read(re.search(r"case: +(\S+) \(1 op\)", text)[1]))
        self.assertIn("went wrong in test_it.py::test_wrong\n", failed["test_wrong_again"])
        self.assertIn("checked 4 of 4 compiled calls in 4 tests: 2 findings", self.said)
        self.assertIn("2 failed, 3 passed", self.said)
        self.assertEqual(self.left_behind(), [])

    def test_xdist(self):
        self.suite(SUITE)
        failed = self.pytest(1, "--lockstep", "-n2", "--lockstep-no-triage")
        self.assertEqual(sorted(failed), ["test_wrong", "test_wrong_again"])
        self.assertIn("result differs in 4 of 4 elements", failed["test_wrong"])
        self.assertIn("checked 4 of 4 compiled calls in 4 tests: 2 findings", self.said)
        self.assertEqual(self.left_behind(), [])

    def test_without_the_option_nothing_is_loaded(self):
        text = """
            import sys
            def test_it():
                assert "lockstep.pytest_plugin" in sys.modules
                assert not {"torch", "jax", "lockstep.suite"} & sys.modules.keys()
                assert not any(hasattr(finder, "lockstep_session") for finder in sys.meta_path)
            """
        self.write("test_it.py", text)
        self.environment["LOCKSTEP"] = "missing"
        self.assertEqual(self.pytest(0), {})
        self.assertNotIn("lockstep =", self.said)

    def test_a_run_that_compiles_nothing_is_no_pass(self):
        self.write("test_it.py", "import sys\ndef test_it(): assert 'torch' not in sys.modules")
        self.assertEqual(self.pytest(5, "--lockstep"), {})
        self.assertIn("no compiled call was checked", self.said)
        self.pytest(0, "--lockstep", "--collect-only")

    def test_bad_options_are_refused_at_once(self):
        self.write("known.txt", "lockstep suppressions 1\ncolprit=x\n")
        for option, said in [
            ("--lockstep-every=0", "every is a whole number from 1"),
            ("--lockstep-rtol=-1", "rtol is a finite number"),
            ("--lockstep-out=known.txt", "is a file"),
            ("--lockstep-suppress=missing.txt", "there is no suppressions file"),
            ("--lockstep-suppress=known.txt", "known.txt:2"),
        ]:
            with self.subTest(option):
                self.pytest(4, "--lockstep", option)
                self.assertIn(said, self.said)
        self.pytest(4, "--lockstep-strict")
        self.assertIn("--lockstep-strict checks nothing without --lockstep", self.said)
        self.environment["LOCKSTEP"] = "missing"
        self.pytest(4, "--lockstep")
        self.assertIn("LOCKSTEP is missing, which cannot be run", self.said)

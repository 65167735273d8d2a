"""`lockstep.check` in programs of their own: under the command, and where no fork is possible."""

import sys
import textwrap

from suites import FAULTY, SuiteTest

CAUGHT = """
import os, lockstep
def caught(function, *args):
    try:
        lockstep.check(function, *args)
    except AssertionError as error:
        return error.findings[0]
"""


class WithinTest(SuiteTest):
    def script(self, text):
        self.write("program.py", FAULTY + CAUGHT + textwrap.dedent(text))
        return "program.py"

    def test_the_command_counts_and_reports_its_calls(self):
        script = self.script("""
            print("blamed", caught(compiled(lambda x: x.cos() + 1), x).culprits)
            lockstep.check(compiled(lambda x: x.exp()), x)
            compiled(lambda x: x.sin())(x)
            """)
        told = self.json(1, "check", "--", sys.executable, script)
        self.assertIn("blamed ('backend/cos_as_sin", self.said)
        self.assertEqual((told["calls"], told["checked"], len(told["findings"])), (3, 3, 1))
        (culprit,) = self.json(0, "bisect", "--", sys.executable, script)["culprits"]
        self.assertEqual(culprit["pass"], "cos_as_sin")

    def test_without_a_fork_no_probe_serves_the_program(self):
        script = self.script("""
            from lockstep_adapter.inductor.program import watcher
            watcher.can_fork = lambda: False
            wrong = compiled(lambda x: x.cos() + 1)
            assert caught(wrong, x).culprits[0].startswith("backend/cos_as_sin")
            assert wrong(x).equal(x.sin() + 1)
            assert caught(compiled(lambda x: x.exp()), x) is None
            """)
        self.python(0, script)
        self.assertEqual(self.left_behind(), [])

    def test_a_probe_that_crashes_does_not_take_the_program_along(self):
        script = self.script("""
            def touchy(graph, inputs):
                return faulty(graph, inputs) if ".exp(" in graph.code else os.abort()
            finding = caught(torch.compile(lambda x: (x + 1).exp().cos(), backend=touchy), x)
            print(finding)
            assert finding.ops == 2
            assert "import lockstep" not in open(finding.attachments[0]).read()
            """)
        self.assertIn("culprit: backend/cos_as_sin", self.python(0, script))

    def test_a_failure_without_a_case_still_has_its_blame(self):
        script = self.script("""
            scale = [2]
            @torch.compiler.assume_constant_result
            def current():
                return scale[0]
            stale = torch.compile(lambda x: x * current(), backend="eager")
            def steps(x):
                for scale[0] in (2, 3):
                    stale(x)
            print(caught(steps, x))

            is_faulty = True
            once = torch.compile(lambda x: x.cos(), backend=lambda g, x: faulty(g, x) if is_faulty else g)
            once(x)
            is_faulty = False
            print(caught(once, x))
            """)
        self.assertRegex(self.python(0, script), "no graph shows the failure.*\n  culprit: dynamo")
        self.assertIn("compiled again it does not fail", self.said)

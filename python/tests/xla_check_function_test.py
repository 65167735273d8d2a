"""`lockstep.check` on JAX, in this very process."""

import tempfile
import unittest
from pathlib import Path

import jax
import jax.extend.xla
import jax.numpy as jnp
import numpy as np
from jaxlib import _hlo

import lockstep

X = np.arange(4, dtype="f")


def cheap_tanh(proto):
    text = _hlo.HloModule.from_serialized_hlo_module_proto(proto).to_string()
    if " tanh(" in text:
        changed = _hlo.hlo_module_from_text(text.replace(" tanh(", " sine("))
        return changed.as_serialized_hlo_module_proto()


def f(x, how="tanh"):
    return getattr(jnp, how)(x + 1) * 2


class CheckTest(unittest.TestCase):
    def plant(self):
        jax.extend.xla.register_hlo_module_transformation(cheap_tanh, name="cheap_tanh")
        self.addCleanup(jax.clear_caches)
        self.addCleanup(jax.extend.xla.clear_hlo_module_transformation, "cheap_tanh")

    def test_a_right_function_gives_its_result(self):
        for function in (f, jax.jit(f)):
            np.testing.assert_allclose(lockstep.check(function, X), np.tanh(X + 1) * 2, rtol=1e-5)
        np.testing.assert_allclose(lockstep.check(f, X, how="exp"), np.exp(X + 1) * 2, rtol=1e-5)
        np.testing.assert_allclose(lockstep.check(jnp.exp, jnp.array(X)), np.exp(X), rtol=1e-5)

    def test_a_pass_that_was_registered_before_is_blamed(self):
        self.plant()
        folder = self.enterContext(tempfile.TemporaryDirectory())
        with self.assertRaisesRegex(AssertionError, "culprit: custom_passes/cheap_tanh") as caught:
            lockstep.Checker(out=folder).check(f, jnp.array(X))
        (finding,) = caught.exception.findings
        self.assertEqual(finding.ops, 1)
        self.assertIn("cheap_tanh", Path(finding.attachments[0]).read_text())
        np.testing.assert_allclose(jax.jit(f)(X), np.sin(X + 1) * 2, rtol=1e-5)

    def test_jitted_functions_within_it_are_judged_as_they_are(self):
        self.plant()
        inner = jax.jit(f)
        inner(X)
        for function in (inner, lambda x: inner(x) + 1, lambda x: float(inner(x)[0])):
            with self.assertRaisesRegex(AssertionError, r"wrong value in call \d+ of f "):
                lockstep.Checker(triage=False).check(function, X)

    def test_an_expected_finding_hides_no_later_one(self):
        self.plant()
        inner, check = jax.jit(f), lockstep.Checker(triage=False).check

        def twice(x):
            with self.assertRaises(lockstep.Miscompile):
                check(inner, x)
            return float(inner(x)[0])

        with self.assertRaises(lockstep.Miscompile):
            check(lambda x: twice(np.asarray(X)), jnp.array(X))

    def test_a_function_that_cannot_be_jitted_is_no_pass(self):
        with self.assertRaisesRegex(lockstep.NotJudged, "jax.jit raises Concretization"):
            lockstep.check(lambda x: float(x.sum()), jnp.array(X))

    def test_jax_is_left_as_it_was(self):
        usual = jax._src.compiler.compile_or_get_cached, jax._src.pjit.make_jit
        lockstep.check(f, X)
        self.assertEqual((jax._src.compiler.compile_or_get_cached, jax._src.pjit.make_jit), usual)

"""The reference and its judge, on modules that JAX writes. XLA's results are then made wrong."""

import tempfile
import unittest

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from lockstep_adapter import Unsupported
from lockstep_adapter.xla.compiler import Compiler, Outcome
from lockstep_adapter.xla.files import Files
from lockstep_adapter.xla.module.function import Subject
from lockstep_adapter.xla.module.graph import to_graph
from lockstep_adapter.xla.module.reading import read
from lockstep_adapter.xla.passes import Passes
from lockstep_adapter.xla.verdicts import Reference

COMPILER = Compiler(Passes(), owns_jax=True)
CPU = COMPILER.placement("cpu")
X = np.random.RandomState(0).randn(6, 6).astype(np.float32)
PLACES = np.array([3, 0, 3, 9], np.int32)


def pooled(x):
    return lax.reduce_window(x, -np.inf, lax.max, (2, 3), (2, 1), "SAME")


def deep(x):
    for _ in range(12):
        x = jax.nn.gelu(jax.nn.standardize(x) @ X / 2) + x
    return x


FUNCTIONS = {
    "elementwise": lambda x: jnp.where(x > 0, jnp.log1p(x * x), jax.scipy.special.erf(x)),
    "movement": lambda x: lax.pad(x.T[::2, ::-1], 1.0, [(1, -1, 1), (0, 2, 0)]),
    "indexing": lambda x: x.at[PLACES].add(x[PLACES] * 2),
    "sums": lambda x: jnp.cumsum(x, 1) + jax.nn.softmax(x @ x.T),
    "convolution": lambda x: lax.conv_transpose(x[None], X[:3, :, None], (2,), "SAME"),
    "pooling": jax.grad(lambda x: jnp.square(pooled(x)).sum()),
    "sorting": lambda x: x.argsort(0) + lax.top_k(x, 6)[1] + x.argmax(1),
    "control": lambda x: lax.scan(
        lambda h, r: (lax.cond(r[0] > 0, jnp.add, jnp.subtract, h, r), h), x[0], x
    )[1],
    "spectrum": lambda x: jnp.abs(jnp.fft.fft(x)),
    "lapack": lambda x: jnp.linalg.solve(x + 6 * np.eye(6, dtype="f"), x),
    "draws": lambda x: jax.random.normal(jax.random.key(1), x.shape) * x,
    "deep": deep,
}


def run(function, *arrays):
    text = jax.jit(function).lower(*arrays).as_text()
    subject = Subject(read(text), text, [[*arrays]])
    reference = Reference(subject, "cpu", COMPILER.run_alone("cpu"))
    return reference, COMPILER.run(subject, {}, CPU).calls[0][0]


def verdict_on(reference, result):
    return reference.judge(Outcome([[result]]), "compiled")


class ReferenceTest(unittest.TestCase):
    def test_right_results_pass_and_wrong_ones_do_not(self):
        for name, function in FUNCTIONS.items():
            with self.subTest(name):
                reference, result = run(function, X)
                verdict = verdict_on(reference, result)
                self.assertIsNone(verdict.mismatch)
                self.assertEqual(verdict.shares["result 0"].judged, result.size)
                one_off, at = result.copy(), np.abs(result).argmax()
                one_off.flat[at] += 1 if result.dtype.kind == "i" else result.flat[at] / 200
                for wrong in (one_off, np.zeros_like(result), np.roll(result, 1)):
                    self.assertEqual(verdict_on(reference, wrong).mismatch.signature, "wrong value")

    def test_a_tenth_too_much_shows_in_half_precision(self):
        reference, result = run(lambda x: jnp.tanh(x @ x), X.astype(jnp.bfloat16))
        self.assertIsNone(verdict_on(reference, result).mismatch)
        self.assertIsNotNone(verdict_on(reference, (result * 1.1).astype(result.dtype)).mismatch)

    def test_attention_in_half_precision_is_judged_with_its_gradient(self):
        x = np.random.RandomState(1).randn(1, 32, 2, 16).astype(jnp.bfloat16)
        attend = lambda x: jax.nn.dot_product_attention(x / 2, x[:, ::-1], x, is_causal=True)
        for function in (attend, jax.grad(lambda x: attend(x).astype("f").sum())):
            verdict = verdict_on(*run(function, x))
            self.assertIsNone(verdict.mismatch)
            self.assertGreater(verdict.shares["result 0"].judged, 0.9 * x.size)

    def test_only_what_is_open_is_left_unjudged(self):
        x = np.array([3, 4, 100], np.float32)
        for name, function, judged in [
            ("a floor that can tip", lambda x: jnp.floor(x / 3).astype(int), 2),
            ("an overflow on the way", lambda x: jnp.log(jnp.exp(x)), 2),
            ("an overflow at the end", jnp.exp, 3),
            ("a division by zero", lambda x: lax.div(7, x.astype(int) - 4), 2),
            ("two values for one place", lambda x: x.at[np.array([0, 0])].set(x[1:]), 2),
            ("an underflow past f64", lambda x: jnp.log(jnp.exp(-10 * x)), 2),
            ("a flushed divisor", lambda x: lax.rem(x, x.at[0].set(1e-40)), 2),
            ("a flushed pole", lambda x: lax.lgamma(x.at[0].set(1e-40)), 2),
            ("constants added first", lambda x: (np.float32(-3.0001) + x) + np.float32(1e-5), 3),
            ("a flushed key", lambda x: jnp.argsort(jnp.array([0, 0, -1e-40]) * (x > 0)), 0),
            ("a NaN that pads a kernel", lambda x: jnp.convolve(x, x.at[0].set(np.nan), "same"), 0),
        ]:
            with self.subTest(name):
                verdict = verdict_on(*run(function, x))
                self.assertEqual(
                    (verdict.mismatch, verdict.shares["result 0"].judged), (None, judged)
                )

    def test_a_loop_that_never_ends_is_not_given_to_xla(self):
        stuck = lambda x: lax.while_loop(lambda c: c[0] < 1, lambda c: (c[0] * 2, c[1] @ x), (0, x))
        with self.assertRaisesRegex(Unsupported, "never ends"):
            run(stuck, X)

    def test_a_moved_zero_keeps_its_sign(self):
        reference, result = run(lambda x: x[::-1].T, np.zeros((2, 2), np.float32))
        self.assertIsNone(verdict_on(reference, result).mismatch)
        self.assertEqual(verdict_on(reference, -result).mismatch.signature, "sign of zero")

    def test_a_module_is_the_same_after_a_trip_through_a_graph(self):
        everything = lambda x: [function(x) for function in FUNCTIONS.values()]
        text = jax.jit(everything, donate_argnums=0).lower(X).as_text()
        with tempfile.TemporaryDirectory() as folder:
            again = Files(folder).subject(to_graph(read(text), [[X]], folder))
        steps = lambda x: [
            (
                s.op,
                s.types,
                {k: v for k, v in s.attributes.items() if k not in ("callee", "decomposition")},
            )
            for s in x.main.all_steps()
        ]
        self.assertEqual(steps(again.module), steps(read(text)))
        self.assertEqual(again.module.donated, read(text).donated)

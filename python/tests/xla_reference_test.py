"""The reference and its judge, on modules that JAX writes. XLA's results are then made wrong."""

import tempfile
import unittest
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from lockstep_adapter import Unsupported
from lockstep_adapter.xla.compiler import Compiler, Outcome, is_limit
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
    "complex": lambda x: (x * 1j * (X[0] + 2j) + jnp.flip(np.tile(X - 1j, (4, 1)))[:6]).real,
    "phase": lambda x: jnp.exp(x * 1j).imag,
    "lapack": lambda x: jnp.linalg.solve(x + 6 * np.eye(6, dtype="f"), x),
    "draws": lambda x: jax.random.normal(jax.random.key(1), x.shape) * x,
    "deep": deep,
}


def run(function, *arrays):
    text = jax.jit(function).lower(*arrays).as_text()
    subject = Subject(read(text), text, [[*arrays]])
    reference = Reference(subject, "cpu", COMPILER.run_alone("cpu"))
    return reference, COMPILER.run(subject, {}, CPU).calls[0][0]


def reference_for(backend, function, *arrays):
    text = jax.jit(function).trace(*arrays).lower(lowering_platforms=(backend,)).as_text()
    return Reference(Subject(read(text), text, [[*arrays]]), backend, COMPILER.run_alone("cpu"))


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
            ("a NaN times a mask", lambda x: x.at[:2].set(np.nan) * (x > 3), 2),
            ("a NaN times a zero", lambda x: x.at[:2].set(np.nan) * (x - 3), 3),
            ("a flushed key", lambda x: jnp.argsort(jnp.array([0, 0, -1e-40]) * (x > 0)), 0),
            ("a NaN that pads a kernel", lambda x: jnp.convolve(x, x.at[0].set(np.nan), "same"), 0),
        ]:
            with self.subTest(name):
                verdict = verdict_on(*run(function, x))
                self.assertEqual(
                    (verdict.mismatch, verdict.shares["result 0"].judged), (None, judged)
                )

    def test_an_operand_that_may_round_to_infinity_leaves_its_products_open(self):
        zeros, got = np.zeros((2, 2), np.float32), np.array([[np.nan, 0]] * 2, np.float32)
        for backend, precision, large, is_open in [
            ("cuda", None, 3.4028235e38, True),
            ("cuda", None, 3.4e38, False),
            ("cuda", "highest", 3.4028235e38, False),
            ("cpu", None, 3.4028235e38, False),
            ("cuda", "F16_F16_F32", 7e4, True),
            ("cuda", "F16_F16_F32", 6e4, False),
        ]:
            with self.subTest((backend, precision, large)):
                dot = partial(lax.dot, precision=precision)
                b = np.array([[large, 0], [0, 1]], np.float32)
                verdict = verdict_on(reference_for(backend, dot, zeros, b), got)
                self.assertEqual(verdict.mismatch is None, is_open)
                self.assertEqual(verdict.shares["result 0"].judged, 2 if is_open else 4)

    def test_a_gpu_may_round_products_unless_an_algorithm_says_otherwise(self):
        a, b = (np.array(x, jnp.bfloat16) for x in ([[29, 31], [3, 4]], [3, 9]))
        for backend, precision, got, is_right in [
            ("cuda", None, [367, 45], True),  # 31 * 9 is 280 in bf16.
            ("cuda", None, [380, 45], False),
            ("cuda", None, [366, 45.01], False),
            ("cuda", "BF16_BF16_F32", [367, 45], False),
            ("cpu", None, [367, 45], False),
        ]:
            with self.subTest((backend, precision, got)):
                dot = partial(lax.dot, precision=precision, preferred_element_type="f")
                verdict = verdict_on(reference_for(backend, dot, a, b), np.array(got, "f"))
                self.assertEqual(verdict.mismatch is None, is_right)

    def test_only_a_convolution_of_integers_may_be_missing_from_cudnn(self):
        said = (
            "NOT_FOUND: No supported configs found for HLO: %conv.1 = ({}[1,1,4]{{2,1,0}}, u8[0]{{0}})"
            ' custom-call(%a, %b), custom_call_target="__cudnn$convBackwardFilter"'
        )
        self.assertTrue(is_limit(RuntimeError(said.format("s32"))))
        self.assertFalse(is_limit(RuntimeError(said.format("f32"))))

    def test_a_sum_in_half_precision_may_stall(self):
        zero = np.zeros((), jnp.bfloat16)
        pair = lambda a, b: (a[0] + b[0], lax.max(a[1], b[1]))
        both = lambda x: lax.reduce((x, x), (zero, zero), pair, [0])
        for function in (
            lambda x: both(x)[0],
            lambda x: jax.ops.segment_sum(x, np.zeros(len(x), np.int32), 1),
        ):
            for count in (300, 512, 1024, 4096):
                self.assertIsNone(
                    verdict_on(*run(function, np.full(count, 4, zero.dtype))).mismatch
                )
            reference, result = run(function, np.full(16, 4, zero.dtype))
            self.assertIsNotNone(verdict_on(reference, np.full_like(result, 65)).mismatch)
        reference, result = run(lambda x: both(x)[1], np.full(1024, 4, zero.dtype))
        self.assertIsNotNone(verdict_on(reference, np.full_like(result, 4.125)).mismatch)

    def test_a_negative_number_is_out_of_range_for_a_dtype_without_a_sign(self):
        cast = lambda x: x.astype(jnp.float8_e8m0fnu).astype("f")
        verdict = verdict_on(*run(cast, np.array([-1, 0, 4], "f")))
        self.assertEqual((verdict.mismatch, verdict.shares["result 0"].judged), (None, 1))

    def test_a_loop_of_transforms_stays_judged(self):
        trip = lambda _, x: jnp.fft.ifft(jnp.fft.fft(x) * 1j)
        reference, result = run(lambda x: lax.fori_loop(0, 12, trip, x + 0j).real, X)
        self.assertIsNone(verdict_on(reference, result).mismatch)
        self.assertIsNotNone(verdict_on(reference, result * 1.01).mismatch)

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

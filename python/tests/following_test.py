"""Rounding reaches what reads a tensor without an op, and a fault behind that is still seen."""

import unittest
import warnings

import numpy as np
import torch
from judging import share_of, verdict_on
from torch._higher_order_ops import triton_kernel_wrap

from lockstep_adapter.inductor.calls.call import Call
from lockstep_adapter.inductor.calls.judge import Reference
from lockstep_adapter.inductor.calls.origins import Hazard
from lockstep_adapter.inductor.calls.tensors import Copies

torch.manual_seed(0)
X = torch.randn(32, 300)
NEARLY_SUMS = X.double().sum(1).float() - 0.01
SUMS = (lambda x: x.sum(1), lambda x: x.flip(1).cumsum(1)[:, -1].clone())


class Image(torch.Tensor):
    pass


class Kernel:
    """Launched as one of Triton's is, and likewise unseen by torch."""

    arg_names = ("source", "out")

    def __getitem__(self, grid):
        return lambda source, out: np.tanh(source.numpy() / 20, out=out.numpy())


KERNEL = triton_kernel_wrap.kernel_side_table.add_kernel(Kernel())
CONSTANTS = triton_kernel_wrap.kernel_side_table.add_constant_args({})


def launch(source, out):
    triton_kernel_wrap.triton_kernel_wrapper_mutation(
        kernel_idx=KERNEL,
        constant_args_idx=CONSTANTS,
        grid=[(1,)],
        tma_descriptor_metadata={},
        kwargs={"source": source, "out": out},
    )
    return out


@torch.library.custom_op("following::only_f32", mutates_args=())
def only_f32(x: torch.Tensor) -> torch.Tensor:
    assert x.dtype == torch.float32
    return x * 3


class FollowingTest(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(1)

    def test_noise_goes_through_and_a_fault_behind_shows(self):
        steps = {
            "tolist": lambda y: torch.tensor([v * 3 for v in y.tolist()]),
            "listed": lambda y: torch.tensor([*y]),
            "bits": lambda y: (y.view(torch.int32) ^ -(2**31)).view(torch.float32),
            "sparse": lambda y: y.to_sparse().mul(3).to_dense(),
            "sparse in place": lambda y: (y * 2).add_(y.to_sparse()),
            "quantised": lambda y: torch.quantize_per_tensor(y, 1e-6, 0, torch.qint32).dequantize(),
            "subclass": lambda y: (y.as_subclass(Image) * 3).as_subclass(torch.Tensor),
            "custom op": only_f32,
            "kernel": lambda y: launch(y, torch.empty_like(y)),
            "kernel into zeros": lambda y: launch(y, torch.zeros_like(y)),
            "kernel in place": lambda y: launch(y, y),
            "kernel into a part": lambda y: (launch(y[:9], y[9:18]), y)[1],
        }
        for name, step in steps.items():
            with self.subTest(name), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                # What is left of the sums is mostly their rounding.
                function = lambda x, step=step: step(SUMS[0](x) - NEARLY_SUMS)
                other = lambda x, step=step: step(SUMS[1](x) - NEARLY_SUMS)
                self.assertFalse(torch.equal(function(X), other(X)))
                verdict = verdict_on(function, other, X)
                self.assertEqual((verdict.mismatch, share_of(verdict)), (None, 1))
                self.assertTrue(verdict_on(function, lambda x, f=other: f(x) * 1.1, X).mismatch)

    def test_the_ops_of_a_subclass_round_too(self):
        jagged = lambda x: torch.nested.nested_tensor_from_jagged(x, torch.tensor([0, 9, 32]))
        other = lambda x: SUMS[1](x) - NEARLY_SUMS
        for function in (
            lambda x: jagged(x).sum(-1).values() - NEARLY_SUMS,
            lambda x: (x.as_subclass(Image).sum(1) - NEARLY_SUMS).as_subclass(torch.Tensor),
        ):
            self.assertIsNone(verdict_on(function, other, X).mismatch)
            self.assertTrue(verdict_on(function, lambda x: other(x) * 1.1, X).mismatch)

    def test_a_form_that_rounding_decides_is_not_judged(self):
        forms = {
            "count": lambda y, bound: (y > bound).sum().item(),
            "flags": lambda y, bound: (y > bound).tolist(),
            "text": lambda y, bound: f"{(y > bound).float().mean().item():.2f}",
            "rows": lambda y, bound: y[y > bound],
            "places": lambda y, bound: (y > bound).nonzero(),
            "length": lambda y, bound: [None] * len(y[y > bound]),
        }
        usual = lambda x: x.softmax(1).sum(1)
        # Another order of the terms may tip as many rows up as down.
        ones = usual, lambda x: (y := usual(x)).index_fill(0, y.argmin(), 1 + 2**-23)
        for name, form in forms.items():
            with self.subTest(name):
                on_edge = [lambda x, f=f, form=form: form(f(x), 1) for f in ones]
                verdict = verdict_on(*on_edge, X)
                self.assertEqual((verdict.mismatch, share_of(verdict)), (None, 0))
                far = [lambda x, b=b, form=form: form(x.sum(1), b) for b in (0, 9)]
                self.assertTrue(verdict_on(*far, X).mismatch)

    def test_a_count_or_a_selection_stays_near_those_that_rounding_gives(self):
        x = torch.randn(2000, 8).bfloat16()
        chosen = lambda x: x[x.sum(1).sigmoid() > 0.7] * 1.1
        unrounded = lambda x: x[x.float().sum(1).sigmoid() > 0.7] * 1.1
        count = lambda f: lambda x: len(f(x))
        self.assertNotEqual(len(chosen(x)), len(unrounded(x)))
        self.assertIsNone(verdict_on(chosen, unrounded, x).mismatch)
        self.assertIsNone(verdict_on(count(chosen), count(unrounded), x).mismatch)
        for wrong in (
            lambda x: chosen(x)[:300],
            lambda x: chosen(x) * 2,
            lambda x: chosen(x)[:, :4],
        ):
            self.assertTrue(verdict_on(chosen, wrong, x).mismatch)
        for wrong in (lambda _: 300, lambda _: None):
            self.assertTrue(verdict_on(count(chosen), wrong, x).mismatch)
        verdict = verdict_on(chosen, lambda x: chosen(x) * 1.02 / 1.02, x)
        self.assertEqual((verdict.mismatch, share_of(verdict) > 0.9), (None, True))

    def test_a_branch_that_rounding_decides_may_write_or_alias(self):
        def writes(is_over, x, state):
            if is_over:
                state.add_(1)
            return x + 1

        for branch in (writes, lambda is_over, x, _: x * 1 if is_over else x):
            for bound, is_open in ((1, True), (2, False)):
                function = lambda x, y, f=branch, n=bound: f(x[0].softmax(0).sum() > n + 2e-7, x, y)
                taken = lambda x, y, f=branch: f(True, x, y)
                verdict = verdict_on(function, taken, X, torch.zeros(3))
                self.assertEqual(verdict.mismatch is None, is_open)

    def test_a_fault_in_float8_shows(self):
        function = lambda x: (x * 1.1).to(torch.float8_e4m3fn)
        self.assertTrue(verdict_on(function, lambda x: function(x * 4), X).mismatch)

    def test_a_row_may_go_to_another_expert_where_their_scores_are_close(self):
        router, experts = torch.randn(300, 4).bfloat16() / 17, torch.randn(4, 300).bfloat16()

        def mixture(x, dtype=torch.bfloat16, gain=1):
            chosen, y = (x.to(dtype) @ router.to(dtype)).argmax(1), torch.zeros_like(x)
            for number, expert in enumerate(experts):
                y[chosen == number] = x[chosen == number] * expert * gain
            return y

        x, unrounded = torch.randn(5000, 300).bfloat16(), lambda x: mixture(x, torch.float32)
        self.assertFalse(torch.equal(mixture(x), unrounded(x)))
        verdict = verdict_on(mixture, unrounded, x)
        self.assertIsNone(verdict.mismatch)
        self.assertGreater(share_of(verdict), 0.8)
        self.assertTrue(verdict_on(mixture, lambda x: mixture(x, gain=1.5), x).mismatch)

    def test_a_complex_number_has_its_noise(self):
        number = lambda total, gain: lambda x: complex(total(x).sum().item() * gain, 1)
        self.assertIsNone(verdict_on(number(SUMS[0], 1), number(SUMS[1], 1 + 1e-9), X).mismatch)
        self.assertTrue(verdict_on(number(SUMS[0], 1), number(SUMS[1], 1.01), X).mismatch)

    def test_a_function_that_computes_with_numpy_is_left_to_its_graphs(self):
        for function, operand in [
            (lambda x: torch.from_numpy(np.tanh(x.numpy())), X),
            (lambda array: torch.as_tensor(array * 3 + 0.1), X.numpy()),
        ]:
            with self.assertRaisesRegex(Hazard, "NumPy"):
                Reference(Call(function, (operand,), {}, Copies()))
        for function, operand in [
            (lambda x: x / np.sqrt(64), X),
            (lambda table: torch.from_numpy(table[:2]) * torch.tensor(2.0), X.numpy()),
            (lambda places: X[torch.from_numpy(places)], np.arange(3)),
        ]:
            self.assertIsNone(Reference(Call(function, (operand,), {}, Copies())).eager.error)

"""Results that could be taken for open or noisy, in which a fault must be seen."""

import itertools
import unittest
from math import inf

import torch
from judging import accepts, gradient_of, share_of, verdict_on, verdict_on_gradients

from lockstep_adapter.inductor.calls.call import Call
from lockstep_adapter.inductor.calls.judge import Reference
from lockstep_adapter.inductor.calls.shadow import Shadow
from lockstep_adapter.inductor.calls.tensors import Copies


class JudgedTest(unittest.TestCase):
    def test_the_gradient_of_a_multilabel_loss_is_judged(self):
        target = torch.tensor([[0, -1, 0]])

        def gradient(x):
            with torch.enable_grad():
                x = x.detach().requires_grad_()
                loss = torch.nn.functional.multilabel_margin_loss(x, target)
                return torch.autograd.grad(loss, x)[0]

        x = torch.tensor([[0.3, 0.7, 0.2]])
        self.assertFalse(accepts(gradient, lambda x: gradient(x) * 1.01, x))

    def test_statistics_that_a_norm_only_reads_must_stay(self):
        norm = lambda x, *statistics: torch.nn.functional.batch_norm(x, *statistics)
        writing = lambda x, mean, variance: (norm(x, mean, variance), variance.mul_(1.02))[0]
        x, mean, variance = (torch.ones(n, dtype=torch.bfloat16) for n in ((4, 3), 3, 3))
        self.assertFalse(accepts(norm, writing, x * 3, mean, variance))

    def test_a_foreach_write_to_a_view_has_a_gradient_in_the_baseline(self):
        x, w = torch.ones(4), torch.ones(2, requires_grad=True)
        with Shadow():
            view = x[:2]
            other = view[:]
            torch._foreach_add_([view], [w])
            other.sum().backward()
        self.assertEqual(w.grad.tolist(), [1, 1])

    def test_a_cross_entropy_is_judged_at_the_ends_of_its_range(self):
        p = torch.linspace(0, 0.9, 20, dtype=torch.float64)
        labels = (torch.arange(20) % 2).double()
        loss = lambda *x: torch.nn.functional.binary_cross_entropy(*x)
        self.assertFalse(accepts(loss, lambda *x: loss(*x) * 1.001, p, labels))
        gradient = lambda p, y: torch.ops.aten.binary_cross_entropy_backward(
            p * 0 + 1, p, y, None, 0
        )
        self.assertFalse(accepts(gradient, lambda *x: gradient(*x).float().double(), p, labels))

    def test_the_gradient_of_a_picked_element_is_judged(self):
        x = torch.randn(3, 5, generator=torch.Generator().manual_seed(0))
        for pick in (torch.median, torch.nanmedian, lambda x: x.norm(inf)):
            gradient = gradient_of(pick)
            self.assertFalse(accepts(gradient, lambda x, f=gradient: f(x) * 1.01, x))

    def test_a_loss_that_divides_by_listed_lengths_is_judged(self):
        x = torch.randn(8, 2, 4, generator=torch.Generator().manual_seed(0))
        labels = torch.tensor([[1, 2, 3], [2, 1, 3]])
        loss = lambda x: torch.nn.functional.ctc_loss(x.log_softmax(2), labels, [8, 7], [3, 2])
        for function in (loss, gradient_of(loss)):
            self.assertFalse(accepts(function, lambda x, f=function: f(x) * 1.01, x))

    def test_a_property_that_hides_a_slot_is_not_written(self):
        class Stored:
            __slots__ = ("value",)

        class Computed(Stored):
            value = property(lambda self: float("2.5"))

        factor = Computed()
        call = Call(lambda x: x * factor.value, (torch.ones(2),), {}, Copies())
        self.assertIsNone(Reference(call).eager.error)
        with call.running(call.function) as run:
            self.assertEqual([x.tolist() for x in run.outcome.tensors().values()], [[2.5, 2.5]])

    def test_a_determinants_gradient_is_judged_in_any_layout(self):
        x = torch.randn(6, 6, generator=torch.Generator().manual_seed(0))
        functions = torch.det, lambda x: x.slogdet()[1]
        for function, matrix in itertools.product(functions, (x, x.T, x[:4, :4], x[::2, ::2].T)):
            doubled = lambda x, f=function: 2 * f(x) - f(x).detach()
            verdict = verdict_on_gradients(function, doubled, matrix.detach().requires_grad_())
            self.assertEqual((verdict.mismatch is None, share_of(verdict)), (False, 1))

    def test_a_custom_op_is_not_taken_for_its_namesake(self):
        def triple(x: torch.Tensor) -> torch.Tensor:
            return x * 3

        x = torch.randn(5, 4, generator=torch.Generator().manual_seed(0))
        for name in ("fused_softmax", "slerp", "layer_norm_fwd", "pow", "fill_empty", "sort"):
            with self.subTest(name):
                op = torch.library.custom_op(f"rounding::{name}", triple, mutates_args=())
                function = lambda x, op=op: op(x.sin())
                self.assertTrue(accepts(function, lambda x: x.double().sin().mul(3).float(), x))
                self.assertFalse(accepts(function, lambda x: x.sin() * 3.001, x))

    def test_what_a_view_leaves_out_is_judged_where_an_op_reads_it(self):
        x = torch.randn(6, 6, generator=torch.Generator().manual_seed(0))[1:4, 1:4]
        for function in (
            lambda x: torch.as_strided_copy(x, (4, 4), (4, 1)),
            lambda x: torch.as_strided_scatter(x, x[0] * 2, (3,), (2,)),
        ):
            verdict = verdict_on(function, lambda x, f=function: f(x).mul_(1.001), x)
            self.assertEqual((verdict.mismatch is None, share_of(verdict)), (False, 1))

    def test_a_custom_op_may_mix_dtypes_and_add_to_its_out(self):
        library = torch.library.Library("mixing", "DEF")
        library.define("add_cosine(Tensor x, Tensor angle, *, Tensor(a!) out) -> Tensor(a!)")
        library.impl("add_cosine", lambda x, angle, *, out: out.add_(x * angle.cos()), "CPU")
        function = lambda x, angle: torch.ops.mixing.add_cosine(x.T, angle, out=x.clone())
        given = torch.linspace(1, 2, 64).view(8, 8).bfloat16(), torch.arange(1500.0, 1508)
        self.assertFalse(accepts(function, lambda *x: function(*x) * 1.1, *given))

    def test_a_lazily_conjugated_operand_gets_no_more_noise(self):
        z = torch.randn(6, 6, dtype=torch.complex64, generator=torch.Generator().manual_seed(0))
        for function in (
            lambda z: z @ z.mH,
            torch.linalg.pinv,
            lambda z: torch.vdot(z[0], z[1].conj()),
        ):
            self.assertTrue(accepts(function, lambda z, f=function: f(z.cdouble()).cfloat(), z))
            self.assertFalse(accepts(function, lambda z, f=function: f(z) * 1.001, z))

    def test_distances_among_the_same_points_have_a_gradient(self):
        x = torch.randn(16, 8, generator=torch.Generator().manual_seed(0)).requires_grad_()
        function = lambda x: torch.cdist(y := x * 1.1, y)
        one_sided = lambda x: torch.cdist(y := x * 1.1, y.detach())
        self.assertIsNotNone(verdict_on_gradients(function, one_sided, x).mismatch)

    def test_a_quotient_that_a_reciprocal_gives_too_is_exact(self):
        frames = lambda n: (n / 160).long()
        self.assertFalse(accepts(frames, lambda n: frames(n) - 1, torch.tensor([16000, 4800])))

    def test_a_scaled_gradient_of_weights_in_f16_must_not_overflow(self):
        torch.manual_seed(0)
        x, seeds = torch.randn(2, 8, 4, 32, 32).half()
        loss = lambda w: (torch.conv2d(x, w, padding=1).float() * seeds * 64).sum()
        gradient = gradient_of(loss)
        weights = torch.randn(4, 4, 3, 3).half() / 10
        self.assertFalse(accepts(gradient, lambda w: gradient(w) * inf, weights))

    def test_a_gradient_of_which_only_zeros_are_certain_is_not_judged(self):
        x = torch.randint(4, (4, 64), generator=torch.Generator().manual_seed(0)).float()
        gradient = gradient_of(lambda x: x.topk(4)[0].sum())
        (share,) = verdict_on(gradient, torch.zeros_like, x).shares.values()
        self.assertEqual((share.judged, bool(share.why_not)), (0, True))
        self.assertFalse(accepts(gradient, torch.ones_like, x))

"""What the judge of PyTorch's ops puts down to rounding, and what it does not."""

import functools
import itertools
import unittest
from math import inf, nan

import torch
from judging import accepts, gradient_of, share_of, verdict_on
from torch._decomp import decomposition_table

from lockstep_adapter.inductor.calls.call import Call
from lockstep_adapter.inductor.calls.judge import Reference
from lockstep_adapter.inductor.calls.tensors import Copies


class RoundingTest(unittest.TestCase):
    def test_overflow_excuses_only_what_some_order_of_terms_gives(self):
        f32, f64 = torch.tensor, lambda x: torch.tensor(x, dtype=torch.float64)
        flipped, nan = torch.neg, lambda y: y * torch.nan
        weighted = lambda x, w: torch.layer_norm(x, (2,), w)
        for i, (function, operands, change, passes) in enumerate(
            (
                (torch.dot, [f64([-3e200, 1e200]), f64([1e200, 1e200])], flipped, True),
                (torch.sum, [f32([3e38, -3e38, 3e38, -3e38])], nan, True),
                (torch.dot, [f64([-3e200, 1]), f64([1e200, 1])], flipped, False),
                (
                    lambda x, w: torch.dot(x / 7, w),
                    [f32([-3e30, 1]), f32([1e30, 1])],
                    flipped,
                    False,
                ),
                (lambda x: x.clone().cumsum_(0)[2], [f32([1, -3e38, -3e38])], flipped, False),
                (lambda x: x.sum(dtype=torch.float32), [f32([1, -3e38, -3e38])], flipped, False),
                (torch.sum, [f32([-3e38, -3e38])], nan, False),
                (weighted, [f32([1.0, 2]), f32([1e20, 1e20])], nan, False),
                (lambda x: torch.var_mean(x)[1], [f32([1e20, 3e20])], nan, False),
            )
        ):
            with self.subTest(i):
                call = Call(function, tuple(operands), {}, Copies(), ["x", "w"][: len(operands)])
                with call.running(lambda *x, f=function, change=change: change(f(*x))) as run:
                    outcome = run.outcome
                self.assertEqual(Reference(call).judge(outcome).mismatch is None, passes)

    def test_a_sum_may_take_a_product_before_it_is_rounded(self):
        x = torch.linspace(1, 2, 50)
        fused = lambda x: (x.double() * 0.75 - (x * 0.75)).float()
        self.assertTrue(fused(x).any())
        for function in (lambda x: (y := x * 0.75) - y, lambda x: (y := x * 0.75) + -y.clone()):
            self.assertTrue(accepts(function, fused, x))
            self.assertFalse(accepts(function, lambda x: fused(x) + 1e-4, x))
        self.assertFalse(accepts(lambda x: (y := x * 2) - y, fused, x))

    def test_of_two_equal_terms_one_may_be_read_before_it_is_rounded(self):
        x = torch.linspace(5, 9, 40).bfloat16()
        l1 = lambda a, b: torch.nn.functional.smooth_l1_loss(a, b, reduction="none")
        for gap in (torch.sub, l1):
            function = lambda x, gap=gap: gap((y := x.exp()).clamp(min=1), y)
            fused = lambda x, gap=gap: gap(x.float().exp(), x.exp().float()).bfloat16()
            self.assertTrue(accepts(function, fused, x))
            self.assertFalse(accepts(function, lambda x: x.exp() / 4, x))

    def test_rounding_may_decide_an_overflow_and_its_sign(self):
        x = torch.tensor([1.0, 0.7], dtype=torch.bfloat16)
        huge = lambda y: y.float() * 1e30 * 1e30
        small = lambda x: x * 3.1 - torch.stack([x[0] * 3.1 - 1, x[1] * 3.1 - 0.015])
        function, signs = lambda x: huge(small(x)), torch.tensor([1, -1])
        self.assertTrue(function(x).isinf().all())
        self.assertTrue(accepts(function, lambda x: function(x) * signs, x))
        self.assertFalse(accepts(function, lambda x: function(x) * -signs, x))
        edge = torch.tensor([255.9, 300], dtype=torch.float16)
        function = lambda x: x * 1.01 * 253.6
        self.assertTrue(function(edge).isinf().all())
        self.assertTrue(accepts(function, lambda x: torch.tensor([65504, inf]).half(), edge))
        self.assertFalse(accepts(function, lambda x: torch.tensor([inf, 65504]).half(), edge))

    def test_rounding_may_make_an_exponent_whole(self):
        function = lambda x: torch.full_like(x, -2) ** (x * 0.1)
        x = torch.tensor([30.125, 35], dtype=torch.bfloat16)
        self.assertTrue(function(x).isnan().all())
        self.assertTrue(accepts(function, lambda x: x.new_tensor([-8, nan]), x))
        self.assertFalse(accepts(function, lambda x: x.new_tensor([nan, -8]), x))

    def test_a_norm_may_round_its_mean(self):
        functional = torch.nn.functional
        norms = {
            "layer": lambda x, w: functional.layer_norm(x, (2,), w),
            "group": lambda x, w: functional.group_norm(x, 1, w),
            "batch": lambda x, w: functional.batch_norm(x.T, None, None, w[:1], training=True),
        }
        for name, norm in norms.items():
            for mean, passes in ((2048, True), (0, False)):
                with self.subTest(name, mean=mean):
                    operands = torch.tensor([[mean - 0.5, mean + 0.5]]), torch.full((2,), 4.0)
                    shifted = lambda *x, norm=norm: norm(*x) + 1e-3
                    self.assertEqual(accepts(norm, shifted, *operands), passes)

    def test_a_subnormal_rounds_by_more_than_its_share(self):
        root = lambda x: (x * x).sum().sqrt()
        for unit, passes in ((2.0**-149, True), (2.0**-120, False)):
            with self.subTest(unit=unit):
                # The squares add up to four units, which is what eager gets.
                x = (torch.tensor([0.6, 0.4] * 4).double() * unit).sqrt().float()
                self.assertEqual(accepts(root, lambda x: root(x) * 1.25**0.5, x), passes)

    def test_rounding_to_bf16_may_flush_a_subnormal(self):
        rows = (torch.bfloat16, 1e-38, True), (torch.bfloat16, 1e-36, False)
        for dtype, small, passes in (*rows, (torch.float32, 1e-38, False)):
            with self.subTest(dtype=dtype, small=small):
                x = torch.full((3,), small, dtype=dtype)
                scaled = lambda x: torch.nn.functional.silu(x) * 1e30
                self.assertEqual(accepts(scaled, torch.zeros_like, x), passes)

    def test_a_write_that_changes_nothing_in_eager_may_round(self):
        step = lambda x, y: x.add_(y).sum()
        for ulps, passes in ((6, True), (1000, False)):
            with self.subTest(ulps=ulps):
                x, y = torch.ones(2), torch.full((2,), 2.0**-24)
                many = lambda x, _, ulps=ulps: x.sum() + 0 * x.add_(ulps * 2.0**-23).sum()
                self.assertEqual(accepts(step, many, x, y), passes)
        # Eager keeps the last of the values, which the place holds already.
        twice = lambda x, y: x.scatter_(0, torch.tensor([0, 0]), y)[1:].clone()
        flipped = lambda x, y: twice(x, y.flip(0))
        self.assertTrue(accepts(twice, flipped, torch.ones(2), torch.tensor([5.0, 1])))
        self.assertFalse(accepts(twice, lambda x, _: x.add_(1)[1:] - 1, torch.ones(2), x))

    def test_a_grid_rounds_its_places_and_its_cubic_weights(self):
        x = torch.randn(1, 64, 1, 512, generator=torch.Generator().manual_seed(0))
        middle = torch.tensor([[[[2.0**-12, 0]]]])
        linear = lambda x, grid: torch.grid_sampler_2d(x, grid, 0, 0, False)
        for shift, passes in ((2.0**-24, True), (2.0**-17, False)):
            moved = lambda x, grid, shift=shift: linear(x.double(), grid.double() + shift).float()
            self.assertEqual(accepts(linear, moved, x, middle), passes)
        # The place is so far out that it takes a 100,000th of the last column.
        x, places = x[..., :2], torch.tensor([[[[2.5 - 2.0**-8, 0]]]])
        cubic = lambda x, grid: torch.grid_sampler_2d(x, grid, 2, 0, False)
        for error, passes in ((5e-7, True), (5e-5, False)):
            other = lambda x, grid, error=error: cubic(x, grid) + error
            self.assertEqual(accepts(cubic, other, x.abs() + 1, places), passes)

    def test_a_hinge_may_pass_a_nan_on(self):
        target = torch.tensor([[0, -1], [0, -1]])
        loss = lambda x: torch.nn.functional.multilabel_margin_loss(x, target, reduction="none")
        x = torch.tensor([[1, nan], [1, 2]])
        for spoilt, passes in (([nan, 0], True), ([0, nan], False), ([1, 0], False)):
            with self.subTest(spoilt=spoilt):
                other = lambda x, spoilt=spoilt: loss(x) + torch.tensor(spoilt)
                self.assertEqual(accepts(loss, other, x), passes)

    def test_only_infinities_of_one_sign_make_a_nan_margin(self):
        loss = lambda x: torch.nn.functional.multi_margin_loss(x, torch.tensor([0]))
        for row, passes in (([inf, inf, 1], True), ([nan] * 3, True), ([1, 0.5, -inf], False)):
            with self.subTest(row=row):
                spoilt = lambda x: loss(x) * nan
                self.assertEqual(accepts(loss, spoilt, torch.tensor([row])), passes)

    def test_rounding_moves_no_value_by_more_than_its_size(self):
        scaled = lambda x: x.exp() * 6e4
        x = torch.tensor([-40.3], dtype=torch.float16)
        self.assertFalse(accepts(scaled, lambda x: scaled(x) + 1e-3, x))

    def test_cubic_weights_round_with_the_pixels_that_they_meet(self):
        larger = lambda x: torch.ops.aten.upsample_bicubic2d(x, [27, 35], False)
        opened = decomposition_table[torch.ops.aten.upsample_bicubic2d.default]
        x = torch.zeros(1, 1, 9, 12)
        x[0, 0, 4, 5] = 1
        self.assertTrue(accepts(larger, lambda x: opened(x, [27, 35], False), x))
        x[0, 0, :4], x[0, 0, 4:] = 1.1, 1e9
        top = lambda x: larger(x)[..., :2, :].clone()
        self.assertFalse(accepts(top, lambda x: top(x) + 1e-3, x))

    def test_a_place_between_two_pixels_may_go_to_either(self):
        nearest = lambda x, grid: torch.grid_sampler_2d(x, grid, 1, 0, False)
        x, grid = torch.arange(9.0).view(1, 1, 1, 9), torch.tensor([[[[-5 / 9, 0], [0, 0]]]])
        for pixels, passes in (([1.0, 4], True), ([2.0, 4], True), ([2.0, 5], False)):
            picked = lambda *_, pixels=pixels: torch.tensor([[[pixels]]])
            self.assertEqual(accepts(nearest, picked, x, grid), passes)

    def test_float64_cannot_show_that_a_norm_must_overflow(self):
        norm = lambda x, w: torch.nn.functional.layer_norm(x, (2,), w)
        for first, passes in ((1e200, True), (nan, False)):
            x = torch.tensor([first, -1e200], dtype=torch.float64)
            self.assertEqual(accepts(norm, lambda x, w: w * 0, x, x.new_ones(2)), passes)

    def test_an_interpolation_to_the_same_size_may_read_the_next_element(self):
        same = lambda x: torch.nn.functional.interpolate(x, 4, mode="linear")
        x = torch.tensor([[[1, 2, inf, 4]]])
        for got, passes in (([1, nan, inf, 4], True), ([nan, 2, inf, 4], False)):
            other = lambda _, got=got: torch.tensor([[got]])
            self.assertEqual(accepts(same, other, x), passes, got)

    def test_a_large_function_of_integers_is_not_exact_for_being_whole(self):
        wide = lambda x: x.exp().double()
        for factor, passes in ((1 + 2.0**-23, True), (1.001, False)):
            other = lambda x, factor=factor: wide(x) * factor
            self.assertEqual(accepts(wide, other, torch.tensor([20])), passes)

    def test_a_softmax_may_go_by_the_logarithm_of_its_sum(self):
        softmax = lambda x: x.softmax(1)[:, 0].clone()
        for top, error, passes in ((40.3, 2e-6, True), (0.3, 2e-6, False), (-1e38, 1e-3, False)):
            other = lambda x, error=error: softmax(x) * (1 + error)
            x = torch.tensor([[top, top - 20]])
            self.assertEqual(accepts(softmax, other, x), passes, top)

    def test_an_interpolation_rounds_the_difference_of_its_ends(self):
        lerp = lambda start, end: torch.lerp(start, end, 1)
        documented = lambda start, end: start + (end - start)
        end = torch.tensor([0.3])
        self.assertTrue(accepts(lerp, documented, torch.tensor([3000.1]), end))
        self.assertFalse(accepts(lerp, lambda _, end: end + 1e-4, torch.tensor([3.1]), end))

    def test_an_interpolation_of_lists_rounds_each_step_in_half_precision(self):
        lerp = lambda start, end: torch._foreach_lerp([start], [end], [0.88])[0]
        start = torch.linspace(-9, -7, 50).bfloat16()
        end = (start * -0.14).bfloat16()
        self.assertTrue(accepts(lerp, lambda a, b: a + (b - a) * 0.88, start, end))
        self.assertFalse(accepts(lerp, lambda a, b: a + (b - a) * 0.8, start, end))

    def test_a_complex_product_rounds_by_its_modulus(self):
        spectrum = lambda x: torch.fft.fft(x)[1].imag.clone()
        x = torch.tensor([0, 1000.1, 0, 0, 0, 1000.1], dtype=torch.complex64)
        for error, passes in ((1e-4, True), (0.1, False)):
            self.assertEqual(accepts(spectrum, lambda x, e=error: spectrum(x) + e, x), passes)

    def test_a_narrowing_cast_of_float64_rounds(self):
        narrow = lambda x: x.float() - 1
        x = torch.tensor([1 + 2.0**-25], dtype=torch.float64)
        self.assertTrue(accepts(narrow, lambda x: narrow(x) + 2.0**-23, x))
        self.assertFalse(accepts(narrow, lambda x: narrow(x) + 1e-4, x))

    def test_a_derivative_rounds_as_its_decomposition_does(self):
        op = torch.ops.aten.soft_margin_loss_backward.default
        kernel, opened = lambda *x: op(*x, 0), lambda *x: decomposition_table[op](*x, 0)
        operands = torch.ones(2), torch.tensor([-8.0, -4.1]), torch.full((2,), -3.1)
        self.assertTrue(accepts(kernel, opened, *operands))
        self.assertFalse(accepts(kernel, lambda *x: kernel(*x) + 1e-4, *operands))

    def test_rounding_to_half_precision_makes_ties(self):
        def spread(scores, values):
            weights = scores.bfloat16().float().softmax(0)
            return weights * (values - (weights * values).sum())

        operands = torch.tensor([3e7, 3.0001e7, 3.0002e7]), torch.full((3,), 2896.0)
        for error, passes in ((1e-4, True), (0.1, False)):
            other = lambda *x, error=error: spread(*x) + error * torch.tensor([1, 1, 0])
            self.assertEqual(accepts(spread, other, *operands), passes)

    def test_a_multilabel_loss_has_terms_only_for_its_labels(self):
        labels = torch.full((4, 200), -1)
        labels[:, :3] = torch.tensor([1, 5, 9])
        loss = lambda x: torch.nn.functional.multilabel_margin_loss(x, labels, reduction="none")
        scores = torch.randn(4, 200, generator=torch.Generator().manual_seed(0))
        self.assertFalse(accepts(loss, lambda x: loss(x) * 1.0001, scores))

    def test_rounding_may_come_as_near_to_a_pole_as_it_likes(self):
        function = lambda x: (x * 1.001).polygamma(1)
        x = torch.tensor([-1000000.3 / 1.001] + [1.5] * 7)
        for place, passes in ((0, True), (1, False)):
            far = lambda x, place=place: function(x).index_fill(0, torch.tensor(place), 1e20)
            self.assertEqual(accepts(function, far, x), passes)

    def test_one_reader_of_a_half_may_take_it_before_it_is_rounded(self):
        x = torch.tensor([-20.5, -3.3, 0.7, 1.9], dtype=torch.float16)
        for dtype in (torch.float32, torch.bfloat16):
            function = lambda x, dtype=dtype: (y := x.exp()).to(dtype) - y
            fused = lambda x, dtype=dtype: x.float().exp().to(dtype).float() - x.exp()
            self.assertTrue(accepts(function, fused, x))
            self.assertFalse(accepts(function, lambda x, f=function: f(x) + 0.5, x))
        exact = lambda x: (y := -x).float() - y
        self.assertFalse(accepts(exact, lambda x: exact(x) + x * 1e-4, x))

    def test_a_mean_of_equal_terms_may_round_their_sum(self):
        x, at = torch.full((7,), 1739.0, dtype=torch.float16), torch.zeros(7, dtype=torch.int64)
        forms = (
            lambda x, how: x[:1].index_reduce(0, at, x, how, include_self=False),
            lambda x, how: x[:1].scatter_reduce(0, at, x, how, include_self=False),
        )
        for form in forms:
            for how, passes in (("mean", True), ("amax", False)):
                function = lambda x, form=form, how=how: form(x, how).float()
                self.assertEqual(accepts(function, lambda x: x[:1].float() + 0.5, x), passes)

    def test_a_bessel_function_may_take_an_infinity_to_its_limit(self):
        x = torch.tensor([inf, nan])
        self.assertTrue(accepts(torch.i0, torch.clone, x))
        self.assertFalse(accepts(torch.i0, lambda x: torch.full_like(x, inf), x))
        for function, at, got in ((torch.i0, 100.0, nan), (torch.special.bessel_y0, -1.0, inf)):
            other = lambda x, got=got: torch.full_like(x, got)
            self.assertFalse(accepts(function, other, torch.tensor([at])))

    def test_a_scatter_rounds_by_the_number_of_terms_in_each_place(self):
        terms = torch.randn(4001, generator=torch.Generator().manual_seed(3)).bfloat16()
        at = torch.arange(4001) // 4000
        function = lambda x: x.new_zeros(4001).scatter_add(0, at, x)

        def in_one_chain(x):
            result = function(x)
            result[0] = sum(x[:4000])
            return result

        self.assertTrue(accepts(function, in_one_chain, terms))
        for place, factor in ((0, -1), (1, 1.2)):
            scale = torch.ones_like(terms).index_fill(0, torch.tensor(place), factor)
            self.assertFalse(accepts(function, lambda x, scale=scale: function(x) * scale, terms))

    def test_a_step_may_tip_in_any_one_of_many_elements(self):
        x = (torch.rand(4000, generator=torch.Generator().manual_seed(0)) * 30).bfloat16()
        function = lambda x: (x * 1.1).float().floor()
        exact = x.float() * 1.1
        tipped = (exact * (1 + 2 * 2.0**-8)).floor()
        for place in (tipped != exact.floor()).nonzero()[:40]:
            one = lambda x, place=place: function(x).index_copy(0, place, tipped[place])
            self.assertTrue(accepts(function, one, x))
        far = ((exact % 1 - 0.5).abs() + exact).argmin()
        self.assertFalse(accepts(function, lambda x: function(x).index_fill(0, far, 1), x))

    def test_a_recurrence_loses_the_digits_that_its_degree_hides(self):
        function = lambda x, n: torch.special.laguerre_polynomial_l(x, n)

        def in_another_order(x, n):
            before, last = torch.ones_like(x), 1 - x
            for k in range(1, int(n)):
                before, last = last, (2 * k + 1 - x) / (k + 1) * last - k / (k + 1) * before
            return last

        operands = torch.linspace(1e-5, 1e-4, 9, dtype=torch.float64), torch.tensor(2900)
        self.assertTrue(accepts(function, in_another_order, *operands))
        self.assertFalse(accepts(function, lambda x, n: function(x, n + 1), *operands))
        small = torch.linspace(0, 3, 9), torch.tensor(5)
        self.assertFalse(accepts(function, lambda *x: function(*x) * 1.001, *small))

    def test_overflows_elsewhere_do_not_hide_a_step_that_tips(self):
        steps = (torch.rand(1000, generator=torch.Generator().manual_seed(0)) * 30).half()
        x = torch.cat([steps, torch.full((1200,), 6e4).half()])
        function = lambda x: (x * 1.1).floor() * 1.01
        exact = steps.float() * 1.1
        tipped = (exact * (1 + 2 * 2.0**-11)).floor()
        for place in (tipped != exact.floor()).nonzero():
            one = lambda x, at=place: function(x).index_copy(0, at, tipped[at].half() * 1.01)
            self.assertTrue(accepts(function, one, x))
        far = ((exact % 1 - 0.5).abs() + exact).argmin()
        self.assertFalse(accepts(function, lambda x: function(x).index_fill(0, far, 1), x))

    def test_a_kernels_constant_in_f32_is_no_reference_for_f64(self):
        function = gradient_of(lambda x: torch.nn.functional.hardsigmoid(x).sum())
        x = torch.linspace(-2, 2, 9, dtype=torch.float64)
        self.assertTrue(accepts(function, lambda x: torch.full_like(x, 1 / 6), x))
        self.assertFalse(accepts(function, lambda x: torch.full_like(x, 1.0001 / 6), x))

    def test_rounding_may_make_two_values_equal(self):
        x = torch.rand(200, generator=torch.Generator().manual_seed(0), dtype=torch.float64) + 1
        tests = (
            torch.eq,
            torch.ne,
            lambda a, b: a / b == 1,
            lambda a, b: (a - b).bool(),
            lambda a, b: (a - b).logical_not(),
        )
        for (i, test), y in itertools.product(enumerate(tests), (x, x.float())):
            with self.subTest(test=i, dtype=y.dtype):
                exact = lambda x, test=test: test(x, x)
                self.assertTrue(accepts(lambda x, test=test: test(x / 49 * 49, x), exact, y))
                self.assertFalse(accepts(lambda x, test=test: test(x * 1.0001, x), exact, y))

    def test_what_is_left_of_terms_that_cancel_may_be_zero_over_zero(self):
        over_itself = lambda x: (y := torch.nn.functional.instance_norm(x)) / y
        x = torch.tensor([[[-6.0507355] * 2, [1.0, 2.0]]])
        with_nan = lambda at: lambda x: torch.ones_like(x).index_fill(1, torch.tensor(at), nan)
        self.assertTrue(accepts(over_itself, with_nan(0), x))
        self.assertFalse(accepts(over_itself, with_nan(1), x))

    def test_a_polynomial_of_integers_is_no_more_accurate_near_its_roots(self):
        function = torch.special.hermite_polynomial_he
        x, n = torch.arange(1, 9).view(-1, 1), torch.arange(200.0, 280, dtype=torch.float64)
        moved = lambda x, n: function(x.double() * (1 + 2.0**-50), n)
        self.assertTrue(accepts(function, moved, x, n))
        self.assertFalse(accepts(function, lambda *x: function(*x) * (1 + 1e-9), x, n))

    def test_a_terms_rounding_shrinks_with_its_factor(self):
        x, y, small = torch.rand(3, 50, generator=torch.Generator().manual_seed(0)) + 1
        for function in (
            lambda x, y, small: torch.add(x, y / small, alpha=1e-6),
            lambda x, y, small: torch.rsub(y / small, x + 9, alpha=1e-6),
        ):
            other = lambda *given, f=function: f(*given) * 1.001
            self.assertFalse(accepts(function, other, x, y, small * 1e-6))

    def test_a_small_element_of_a_singular_vector_has_the_error_of_a_large_one(self):
        x = torch.diag(torch.tensor([3.0, 2, 1])) + 1e-9
        for vectors in (
            lambda x: torch.linalg.svd(x)[0].abs(),
            lambda x: torch.linalg.eigh(x)[1].abs(),
        ):
            for error, passes in ((6e-8, True), (1e-4, False)):
                other = lambda x, f=vectors, e=error: f(x) + e * (torch.arange(9).view(3, 3) == 1)
                self.assertEqual(accepts(vectors, other, x), passes)

    def test_gelu_in_place_has_the_error_of_its_erf(self):
        x = torch.linspace(-6, -4, 200)
        exact = lambda x: torch.nn.functional.gelu(x.double()).float()
        in_place = lambda x: torch.ops.aten.gelu_(x.clone())
        self.assertTrue(accepts(in_place, lambda x: exact(x) + 5e-7 * (x == x[0]), x))
        self.assertFalse(accepts(in_place, lambda x: exact(x) + 1e-4, x))

    def test_a_sum_that_fits_by_chance_is_not_exact(self):
        x = torch.tensor([16, -16, 2**-20, 3 * 2**-20, 1])
        for total, scale in ((torch.sum, 1), (lambda x: x[:4].mean(), 1 / 4)):
            lost = lambda x, total=total, scale=scale: total(x.double()).float() - scale * 2**-20
            self.assertTrue(accepts(total, lost, x))
            self.assertFalse(accepts(total, lost, x * torch.tensor([2**-4, 2**-4, 1, 1, 1])))

    def test_gelu_has_the_error_of_its_erf_and_no_more_in_any_layout(self):
        gelu = torch.nn.functional.gelu
        x = torch.linspace(-9, 3, 400).view(20, 20)[:, :10]
        verdict = verdict_on(gelu, lambda x: gelu(x.contiguous()), x)
        self.assertIsNone(verdict.mismatch)
        self.assertGreater(share_of(verdict), 0.9)
        self.assertFalse(accepts(gelu, lambda x: gelu(x) * 1.001, x))

    def test_terms_that_cancel_in_place_round_as_they_do_elsewhere(self):
        x = torch.tensor([5.3, 2.7, -7.95, 3])
        in_place = lambda x: x.clone().cumsum_(0)[2]
        for error, passes in ((5e-7, True), (1e-4, False)):
            other = lambda x, e=error: x.cumsum(0)[2] + e
            self.assertEqual(accepts(in_place, other, x), passes)

    def test_a_logarithm_of_a_sum_near_one_has_the_error_of_that_sum(self):
        x = torch.tensor([0, -7.2, -12], dtype=torch.float64)
        for function in (lambda x: x.log_softmax(0)[0], lambda x: x.logsumexp(0)):
            for error, passes in ((2.0**-52, True), (1e-13, False)):
                other = lambda x, f=function, e=error: f(x) + e
                self.assertEqual(accepts(function, other, x), passes)

    def test_a_loss_between_a_product_and_itself_may_see_its_rounding(self):
        x = torch.rand(50, generator=torch.Generator().manual_seed(0)) + 1
        loss = functools.partial(torch.nn.functional.l1_loss, reduction="none")
        huber = functools.partial(torch.nn.functional.huber_loss, reduction="none")
        twice = lambda x: huber(y := x * 1.1, y)
        residue = lambda x: loss(x.double() * torch.tensor(1.1), (x * 1.1).double()).float()
        self.assertTrue(accepts(twice, lambda x: residue(x) ** 2 / 2, x))
        self.assertFalse(accepts(twice, lambda x: twice(x) + 1e-10, x))

    def test_a_transposed_convolution_may_add_up_in_f16(self):
        x, weights = torch.ones(1, 1, 3).half(), torch.tensor([[[-4e4, 4e4, 4e4]]]).half()
        middle = lambda x, w: torch.conv_transpose1d(x, w)[0, 0, 2]
        for sign, passes in ((1, True), (-1, False)):
            other = lambda x, w, sign=sign: middle(x, w).abs() * sign * inf
            self.assertEqual(accepts(middle, other, x, weights), passes)
        plain = lambda x, w: torch.conv1d(x, w).sum()
        self.assertFalse(accepts(plain, lambda x, w: plain(x, w) * inf, x, weights))

    def test_no_element_of_a_derivative_is_held_to_a_lucky_rounding(self):
        gates = torch.linspace(7, 9, 2000)
        x = torch.stack([torch.ones_like(gates), gates])
        # With many elements that are exact, the typical noise is no help.
        x = torch.cat([x, x * 0, x * 0], 1)
        gradient = lambda x: gradient_of(lambda x: torch.nn.functional.glu(x, 0).sum())(x)[1]
        for error, passes in ((6e-8, True), (2e-5, False)):
            moves = torch.zeros_like(x[1])
            moves[: len(gates) : 10] = error
            self.assertEqual(accepts(gradient, lambda x, m=moves: gradient(x) + m, x), passes)

    def test_a_base_that_may_round_to_one_need_not_pass_a_nan_on(self):
        x, power = torch.tensor([107.0]), torch.tensor([nan])
        self.assertTrue(all(y.reciprocal() * y != 1 for y in (x, x.double())))
        for factor, passes in ((1, True), (2, False)):
            function = lambda x, y, factor=factor: (x.reciprocal() * x * factor) ** y
            self.assertEqual(accepts(function, lambda x, y: x / x, x, power), passes)

    def test_nothing_is_certain_of_unwritten_memory(self):
        x = torch.ones(4)
        for test in (lambda y: y > 1e9, lambda y: y < -1e9, lambda y: y.abs() < 1):
            for new, passes in ((torch.empty_like, True), (lambda x: x * 5, False)):
                function = lambda x, test=test, new=new: test(new(x))
                self.assertEqual(accepts(function, lambda x: x > 0, x), passes)

    def test_a_mean_overflows_where_its_sum_may(self):
        x = torch.tensor([1e38, -1e38] * 4 + [1e37])
        self.assertTrue(accepts(torch.mean, lambda x: x.mean() * inf, x))
        self.assertFalse(accepts(torch.mean, lambda x: x.mean() * inf, x / 2))

    def test_a_quotient_may_be_a_product_with_a_reciprocal(self):
        x = torch.tensor([41.0, 47])
        function = lambda x, y: x / y - 1
        self.assertTrue(accepts(function, lambda x, y: x * y.reciprocal() - 1, x, x.clone()))
        self.assertFalse(accepts(function, lambda x, y: x / y - 1.0001, x, x.clone()))
        powers = torch.tensor([4.0, 0.5])
        off_by_a_bit = lambda x, y: x / y - (1 + 2**-23)
        self.assertFalse(accepts(function, off_by_a_bit, powers, powers.clone()))
        floor = lambda x: torch.div(x, x, rounding_mode="floor")
        self.assertFalse(accepts(floor, lambda x: (x * x.reciprocal()).floor(), x))

    def test_a_value_may_round_onto_a_point_that_noise_only_crosses(self):
        x = torch.tensor([9.0, 1, 2, 3])
        is_one = lambda y: torch.div(y.floor(), y, rounding_mode="trunc")
        function = lambda x: is_one(x.tanh())
        landed = torch.tensor([1.0, 0, 0, 0])
        self.assertTrue(accepts(function, lambda _: landed.clone(), x))
        self.assertFalse(accepts(function, lambda _: landed.roll(1), x))

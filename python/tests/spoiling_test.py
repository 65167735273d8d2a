"""The results that PyTorch leaves open, each beside one that it does not."""

import unittest
import warnings
from math import inf, nan
from unittest import mock

import torch
from judging import accepts, gradient_of, share_of, verdict_on
from torch import tensor
from torch._decomp import decomposition_table

from lockstep_adapter.inductor.calls.undefined import undefined_in
from lockstep_adapter.inductor.errors import judge_errors

aten = torch.ops.aten


@torch.library.custom_op("aten::rms_norm_as_on_a_gpu", mutates_args=())
def rms_norm_as_on_a_gpu(x: torch.Tensor) -> torch.Tensor:
    return x / (x.var(-1, correction=0, keepdim=True) + x.mean(-1, keepdim=True) ** 2).sqrt()


class SpoilingTest(unittest.TestCase):
    def check(self, function, operands, right=(), wrong=()):
        dtype = function(*operands).dtype
        for values, expected in ((right, True), (wrong, False)):
            for got in values:
                with self.subTest(got=got):
                    other = lambda *_, got=got: tensor(got, dtype=dtype)
                    self.assertEqual(accepts(function, other, *operands), expected)

    def test_an_eager_kernel_that_ignores_strides_is_no_reference(self):
        torch.manual_seed(0)
        q, k, v = torch.randn(3, 2, 2, 6, 8)
        right = lambda q, k, v: (q @ k.mT / 8**0.5).softmax(-1) @ v
        kernel = lambda *x: aten._scaled_dot_product_flash_attention_for_cpu(*x)[0].contiguous()
        spaced = q.contiguous(memory_format=torch.channels_last)
        verdict = verdict_on(kernel, right, spaced, k, v)
        self.assertEqual((verdict.mismatch, share_of(verdict)), (None, 0))
        heads = q.transpose(1, 2).contiguous().transpose(1, 2)
        for function, query in ((kernel, heads), (right, spaced)):
            self.assertTrue(accepts(function, right, query, k, v))
            self.assertFalse(accepts(function, lambda *x: right(*x) * 1.01, query, k, v))

    def test_strides_may_decide_what_an_op_on_memory_or_a_draw_gives(self):
        x = torch.arange(12.0).view(3, 4).T
        for function in (
            lambda x: torch.as_strided_copy(x, (5,), (2,)),
            lambda x: torch.as_strided_scatter(x, torch.ones(3), (3,), (1,)),
            lambda x: torch.native_dropout(x, 0.5, True)[0].sum().clamp(max=0) + x,
        ):
            self.assertFalse(accepts(function, lambda x, f=function: f(x) * 1.1, x))

    def test_an_infinity_may_make_nan_or_zeros_of_the_rest_of_an_rms_norm(self):
        x = tensor([[3.0, inf], [3.0, nan], [3.0, 3.0]])
        right, wrong = [[[0, nan], [nan, nan], [1, 1]]], [[[0, nan], [0, nan], [1, 1]]]
        self.check(rms_norm_as_on_a_gpu, [x], right, wrong)

    def test_a_kernels_own_copy_of_a_view_is_fenced_too(self):
        x = torch.ones(5, 9)[:, :2]
        function = lambda x, end: torch.segment_reduce(
            x, "sum", offsets=tensor([[0, end]] * 5), axis=1
        )
        self.assertTrue(accepts(lambda x: function(x, 3), lambda x: function(x, 2) + 7, x))
        self.assertFalse(accepts(lambda x: function(x, 2), lambda x: function(x, 2) + 7, x))

    def test_a_complex_sum_may_keep_its_parts_apart(self):
        z = torch.complex(tensor([nan, inf, 1]), tensor([0.0, 2, 3]))
        right = [[complex(nan, 0), complex(inf, 4), 2 + 6j]]
        self.check(lambda z: z + z, [z], right, [[complex(nan, 0), complex(inf, 4), 2 + 5j]])

    def test_an_unstable_sort_may_order_equal_elements_in_any_way(self):
        for x in ([5, 5, 1], [0, 0, -1.0], [inf, inf, 1], [nan, nan, 1]):
            self.check(lambda x: x.sort()[1], [tensor(x)], [[2, 1, 0]], [[0, 2, 1]])
            self.check(lambda x: x.sort(stable=True)[1], [tensor(x)], wrong=[[2, 1, 0]])

    def test_what_follows_from_an_open_value_is_open(self):
        x = [tensor([1e30, 2e30, 3])]
        self.check(lambda x: x.int() > 5, x, [[True, False, False]], [[False, False, True]])
        self.check(lambda x: x.int()[:2].diff(), x, [[7]])
        self.check(lambda x: x.int()[2:].clone(), x, wrong=[[4]])

    def test_a_reduction_to_integers_begins_with_a_cast(self):
        total = lambda x: x.sum(dtype=torch.int32)
        self.check(total, [tensor([1e30, 1])], [77])
        self.check(total, [tensor([1e3, 1])], wrong=[77])

    def test_only_a_finite_number_has_an_exponent(self):
        self.check(lambda x: x.frexp()[1], [tensor([inf, nan, 4])], [[-1, -1, 3]], [[0, 0, 2]])

    def test_a_norm_is_open_where_its_sum_of_powers_leaves_the_range(self):
        norm = lambda x: torch.linalg.vector_norm(x, 3)
        self.check(norm, [tensor([1e-14, 1e-14])], [0])
        self.check(norm, [tensor([1e-10, 1e-10])], wrong=[0])
        self.check(lambda x: torch.linalg.vector_norm(x, 1), [tensor([1e-14, 1e-14])], wrong=[0])

    def test_a_product_times_0_need_not_be_computed(self):
        scaled = lambda bias, x: torch.addmm(bias, x, x, alpha=0)
        self.check(scaled, [tensor([[2.0]]), tensor([[inf]])], [[[nan]], [[2]]])
        self.check(scaled, [tensor([[2.0]]), tensor([[3.0]])], wrong=[[[nan]]])

    def test_a_far_reflection_has_no_digits_left(self):
        sample = lambda x, grid: torch.grid_sampler_2d(x, grid, 0, 2, True)
        image = torch.ones(1, 1, 2, 2)
        self.check(sample, [image, tensor([[[[1e20, 0]]]])], [[[[[0]]]]])
        self.check(sample, [image, tensor([[[[1e3, 0]]]])], wrong=[[[[[0]]]]])

    def test_the_gradient_of_a_pool_is_arbitrary_in_a_plane_with_a_nan(self):
        def gradient(x):
            with torch.enable_grad():
                x = x.detach().requires_grad_()
                return torch.autograd.grad(torch.max_pool2d(x, (1, 2)).sum(), x)[0].flatten()

        self.check(
            gradient,
            [tensor([[[nan, 3]], [[1, 2]]])],
            [[0, 1, 0, 1]],
            [[1, 0, 1, 0]],
        )

    def test_a_derivative_need_not_overflow_where_its_kernel_does(self):
        gradient = lambda *x: aten.soft_margin_loss_backward(*x, 0)
        operands = [torch.ones(2), tensor([-1e3, 0]), tensor([1.0, 1])]
        self.check(gradient, operands, [[nan, -0.5], [-1, -0.5]], [[-1, nan], [-1, -1]])

    def test_what_eager_leaves_unwritten_is_open_without_a_warning(self):
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            put = lambda x: x.put(tensor([0]), x[1:])
            self.check(put, [tensor([1.0, 2])], wrong=[[1, 2]])
        self.assertFalse(torch.are_deterministic_algorithms_enabled())

    def test_a_division_by_an_open_zero_has_either_sign(self):
        derivative = lambda g, y: 1 / aten._softmax_backward_data(g, y, 0, torch.float32)[0]
        self.check(derivative, [tensor([-2.0, 1]), tensor([0.0, 2])], [inf, -inf])
        larger = lambda x, y: 1 / torch.maximum(x, y)
        self.check(larger, [tensor([0.0]), tensor([-0.0])], [[inf], [-inf]])
        self.check(lambda x: 1 / x.relu(), [tensor([-2.0])], wrong=[[-inf], [0]])
        self.check(lambda x: 1 / (x * 0), [tensor([-2.0])], wrong=[[inf]])

    def test_a_cast_in_range_leaves_everything_judged(self):
        for dtype in (torch.uint8, torch.int32, torch.int64, torch.uint64):
            function = lambda x, dtype=dtype: x.to(dtype).float() + x.exp()
            self.check(function, [tensor([-0.5, 0.5])], wrong=[[0.6, 1.6]])

    def test_only_the_row_of_an_open_cast_is_open(self):
        x = [tensor([[1e30, 1], [2, 3]])]
        self.check(lambda x: x.sum(1, dtype=torch.int32), x, [[7, 5]], [[7, 6]])
        self.check(lambda x: x.prod(1, dtype=torch.int32), x, [[7, 6]], [[7, 5]])

    def test_an_open_integer_does_not_pin_another_result(self):
        both = lambda x, y: (x.int(), y.var())
        operands = tensor([1e30]), tensor([inf, 1, 2])
        self.assertTrue(accepts(both, lambda x, _: (x.int(), tensor(inf)), *operands))

    def test_an_unsorted_topk_keeps_each_index_beside_its_value(self):
        def mixture(scores, experts):
            weights, chosen = scores.topk(4, sorted=False)
            return (weights * experts.gather(1, chosen)).sum(1)

        operands = torch.randn(2, 8, 16, generator=torch.Generator().manual_seed(0))
        self.assertFalse(accepts(mixture, lambda *x: mixture(*x) * 1.001, *operands))

    def test_a_sort_loosens_nothing_after_it(self):
        x, w = torch.randn(2, 32, 32, generator=torch.Generator().manual_seed(0))
        both = lambda x, w, keys, scale=1: (keys.sort()[0], (x @ w / 6).tanh() * scale)
        self.assertFalse(accepts(both, lambda *x: both(*x, 1 + 2e-6), x, w, tensor([3, 1, 2])))

    def test_an_unstable_decomposition_does_not_excuse_itself(self):
        lossy = lambda g, y: g * (1 - y * y) + 1e4 - 1e4
        naive = lambda g, x: g * (s := x.exp() / (1 + x.exp())) * (1 + x * (1 - s))
        for op, planted, saved in (
            (aten.tanh_backward.default, lossy, [0.3, 0.7]),
            (aten.silu_backward.default, naive, [1.0, 100]),
        ):
            with self.subTest(str(op)), mock.patch.dict(decomposition_table, {op: planted}):
                kernel = lambda *x, op=op: op(*x)
                self.assertFalse(accepts(kernel, planted, torch.ones(2), tensor(saved)))

    def test_the_sign_of_a_zero_is_open_only_after_an_op_that_picks_it(self):
        both = lambda x, y: (y.relu(), -x)
        operands = tensor([0.0]), tensor([-0.0])
        self.assertTrue(accepts(both, lambda x, y: (-y.relu(), -x), *operands))
        self.assertFalse(accepts(both, lambda x, y: (y.relu(), 0 - x), *operands))

    def test_a_term_times_0_may_be_either_zero(self):
        operands = tensor([-0.0, 1]), tensor([2.0, 3])
        for function in (
            lambda x, y: torch.sub(x, y, alpha=0),
            lambda x, y: torch.rsub(y, x, alpha=0),
            lambda x, y: x.clone().sub_(y, alpha=0),
            lambda x, y: torch._foreach_sub([x], [y], alpha=0)[0],
        ):
            self.assertTrue(accepts(function, lambda x, y: x - 0 * y, *operands))
            self.assertFalse(accepts(function, lambda x, y: x - y / 1000, *operands))
        doubled = lambda x, y: torch.sub(x, y * 0, alpha=2)
        self.assertFalse(accepts(doubled, lambda x, y: x + 0.0, *operands))

    def test_the_degree_of_a_polynomial_is_cast_to_an_integer(self):
        polynomial = torch.special.chebyshev_polynomial_u
        operands = [tensor([0.5, 0.5]), tensor([4e19, 1])]
        self.check(lambda *x: polynomial(*x), operands, [[nan, 1]], [[0, nan]])

    def test_a_complex_nan_may_come_out_as_an_infinity(self):
        magnitude = lambda x, y: torch.logaddexp(x, y).real.clone()
        operands = [tensor([complex(inf, nan), 0]), tensor([complex(1, 0), -200])]
        self.check(magnitude, operands, [[inf, 0], [nan, 0]], [[1, 0], [nan, nan]])

    def test_a_derivative_may_give_either_zero(self):
        gradient = lambda g, mask: aten.native_dropout_backward(g, mask, 2.0)
        self.check(gradient, [tensor([-8, -2]), tensor([False, True])], [[-0.0, -4]], [[0, 4]])

    def test_only_the_vectors_of_a_rounded_matrix_may_turn(self):
        x = tensor([[2.1, 0.3], [0.7, 1.3]])
        for before, passes in ((torch.exp, True), (torch.neg, False)):
            vectors = lambda x, before=before: torch.linalg.svd(before(x))[0]
            self.assertEqual(accepts(vectors, lambda x, f=vectors: -f(x), x), passes)

        def across(x, signs=(1, 1)):
            return (torch.linalg.eigh(x.exp())[1] * tensor(signs)).prod(1)

        self.assertTrue(accepts(across, lambda x: across(x, (1, -1)), x))

        def product(x):
            left, values, right = torch.linalg.svd(x.exp())
            return left * values @ right

        self.assertFalse(accepts(product, lambda x: product(x) * 1.001, x))

    def test_rounding_may_hit_the_pole_of_a_logarithm(self):
        function = lambda x: x.tanh().lgamma()
        self.check(function, [tensor([-8.5])], [[inf]])
        self.check(function, [tensor([-3.0])], wrong=[[inf]])

    def test_each_of_several_equal_elements_may_come_first(self):
        x = [tensor([1, 1, 1, 1, 1, 2])]
        orders = [[i == place for i in range(6)] for place in range(6)]
        for index in range(5):
            self.check(lambda x, index=index: x.sort()[1] == index, x, orders[:5], orders[5:])

    def test_any_of_a_thousand_equal_elements_may_be_picked(self):
        median = gradient_of(lambda x: (x + 1).sort()[0][:, 500].sum())
        top = gradient_of(lambda x: x.topk(2)[0].sum())
        x = torch.stack([torch.zeros(1000), torch.arange(1000.0)])
        nearly = x + torch.rand(1000) * 1e-9
        for function, given in ((median, x), (median, nearly), (top, x)):

            def moving(row, by, function=function):
                return lambda x: (y := function(x)).index_put((tensor(row),), y[row].roll(by))

            for by in (3, 444, 777):
                self.assertTrue(accepts(function, moving(0, by), given))
                self.assertFalse(accepts(function, moving(1, by), given))

    def test_what_no_order_of_ties_changes_stays_judged(self):
        keys, x = torch.arange(64.0) % 4, torch.randn(64)
        weighted = lambda z: ((pair := (keys + z).sort())[0] * x[pair[1]]).sum()
        for function in (
            lambda x: torch.zeros(64).scatter(0, order := keys.argsort(), x[order] * 2),
            lambda x: gradient_of(weighted)(x * 0),
            lambda x: gradient_of(lambda bias: (keys + bias).topk(3)[0].sum())(x[:1] * 0),
        ):
            self.assertFalse(accepts(function, lambda x, f=function: f(x) * 1.1, x))

    def test_rows_of_padding_excuse_no_other_row(self):
        x = torch.randn(100, 8) * (torch.arange(100) < 30)[:, None]
        top = gradient_of(lambda x: x.topk(1)[0].sum())
        self.assertFalse(accepts(top, lambda x: top(x).roll(1, 1), x))

    def test_terms_that_cancel_may_leave_nothing_to_count(self):
        x, none = torch.randn(20, 3), lambda *_: torch.zeros(0, dtype=torch.int64)
        places = lambda x, y: torch.linalg.cross(x, y).flatten().nonzero().flatten()
        self.assertTrue(accepts(lambda x: places(y := x * 1.1, y), none, x))
        self.assertFalse(accepts(places, none, x, x + 1e-3))
        chosen = lambda x: (z := (x @ x).tanh() @ x)[z.nonzero(as_tuple=True)]
        x = torch.randn(48, 48, generator=torch.Generator().manual_seed(0)).bfloat16() / 8
        self.assertFalse(accepts(chosen, lambda x: chosen(x) * 1.1, x))

    def test_a_product_may_overflow_before_it_meets_a_zero(self):
        x = tensor([[0, 1e14, 1e14, 1e14], [0, 1e14, 1e14, 2]])
        self.check(lambda x: x.prod(1), [x], [[nan, 0]], [[0, nan], [1, 0], [inf, 0]])

    def test_the_gradient_of_a_transposed_convolution_need_not_multiply_what_is_cropped(self):
        weights = tensor([[[inf, 1.0]]])
        gradient = gradient_of(lambda x: torch.conv_transpose1d(x, weights, None, 2, 1).sum())
        self.check(gradient, [torch.ones(1, 1, 2)], [[[[1, inf]]], [[[nan, inf]]]], [[[[1, 1]]]])

    def test_the_next_number_is_that_of_its_own_dtype(self):
        product = lambda x, y: (z := x.nextafter(y))[:1] * z[1:2] * (z[2:] * z[2:])
        operands = [tensor([8, inf, 0]), tensor([0.0, 0, 1])]
        self.check(product, operands, [[0.0]])
        self.check(torch.nextafter, operands, wrong=[[8, 3e38, 0]])

    def test_a_complex_factor_of_1_may_be_left_out(self):
        gradient = lambda g, mask: aten.native_dropout_backward(g, mask, 1.0)
        operands = [tensor([complex(-inf, 0), 2]), tensor([True, True])]
        self.check(gradient, operands, [[complex(-inf, nan), 2]], [[complex(1, nan), 2]])
        self.check(lambda z, _: z * 1, operands, [[complex(-inf, 0), 2]], [[complex(-inf, 0), 3]])
        self.check(lambda z, _: z.flip(0), operands, wrong=[[2, complex(nan, 0)]])

    def test_three_factors_may_be_multiplied_in_any_order(self):
        single = lambda value: lambda x, y: x.addcmul(y, y, value=value)
        each = lambda value: lambda x, y: torch._foreach_addcmul([x, x], [x, y], [x, y], value)[1]
        listed = lambda value: (
            lambda x, y: torch._foreach_addcmul([x, x], [x, y], [x, y], [1, value])[1]
        )
        for form in (single, each, listed):
            x = [tensor([1.0, 1]), tensor([1e20, 2])]
            self.check(form(0), x, [[nan, 1]], [[1, nan]])
            self.check(form(1e-10), x, [[inf, 1]], [[1e30, 2]])
            self.check(form(1), x, wrong=[[nan, 5]])
            self.check(form(1e30), [tensor([0.0, 1]), tensor([1e-30] * 2)], [[0, 1]], [[0, 2]])
        self.check(single(1e-10), [tensor([nan]), tensor([1e20])], wrong=[[0]])
        own = lambda x: (y := x.clone()).addcmul_(y, y, value=1e-3)
        self.assertFalse(accepts(own, torch.neg, tensor([3e11])))
        divided = lambda x, y: x.addcdiv(y, y, value=1e20)
        self.check(divided, [tensor([0.0, 0]), tensor([1e20, 1])], [[1e20, 1e20]], [[inf, inf]])

    def test_a_foreach_op_leaves_open_what_its_single_form_does(self):
        norms = lambda *x: torch.stack(torch._foreach_norm(x, 3))
        self.check(norms, [tensor([2.0]), tensor([1e-14, 1e-14])], [[2, 0]], [[0, 0]])

        def copied(x):
            torch._foreach_copy_(
                into := [torch.zeros(2, dtype=torch.int32) for _ in "ab"], [x * 0, x]
            )
            return into[1]

        self.check(copied, [tensor([1e30, 3])], [[7, 3]], [[7, 4]])

    def test_an_error_in_a_noisy_run_is_given_as_the_reason(self):
        def function(x):
            if (x * 1.1 != x * 1.1).any():
                raise KeyError
            return x.exp()

        verdict = verdict_on(function, lambda x: x * 0, tensor([0.3, 0.7]))
        (share,) = verdict.shares.values()
        self.assertEqual((share.judged, "raises KeyError" in share.why_not), (0, True))

    def test_a_batch_norm_without_epsilon_is_open_in_a_channel_of_equal_elements(self):
        norm = lambda eps: lambda x: torch.native_batch_norm(x, *[None] * 4, True, 0, eps)[0]
        x = [tensor([[3.0, 1], [3, 2]])]
        self.check(norm(0), x, [[[nan, -1], [nan, 1]]], [[[0, nan], [0, nan]]])
        self.check(norm(1e-9), x, wrong=[[[nan, -1], [nan, 1]]])

    def test_bags_are_open_if_their_offsets_decrease(self):
        bags = lambda x, at: torch.nn.functional.embedding_bag(tensor([0, 1, 2]), x, at)
        x = torch.arange(6.0).view(2, 3).t()
        self.check(bags, [x, tensor([0, 2, 0])], [[[7, 7]] * 3])
        self.check(bags, [x, tensor([0, 2, 2])], wrong=[[[7, 7]] * 3])

    def test_places_that_overlap_are_open_in_any_layout(self):
        function = lambda x, y: torch.as_strided_scatter(x, y, (2, 2), (1, 1)).contiguous()
        y = tensor([[1.0, 2], [3, 4]])
        for x, right, wrong in (
            (torch.zeros(2, 2), [[1, 2], [4, 0]], [[1, 3], [5, 0]]),
            (torch.zeros(2, 2).T, [[1, 4], [2, 0]], [[1, 5], [3, 0]]),
            (torch.zeros(3, 2)[1:].T, [[1, 4], [2, 0]], [[1, 5], [3, 0]]),
        ):
            other = [[3 if v == 2 else v for v in row] for row in right]
            self.check(function, [x, y], [right, other], [wrong])

    def test_a_spectrum_need_not_be_multiplied_on_its_way_out(self):
        function = lambda x: torch.fft.fft(x, out=torch.empty_like(x))
        x = tensor([[complex(nan, nan), 1], [1, 2]])
        apart = [complex(nan, 0)] * 2
        self.check(function, [x], [[apart, [3, -1]]], [[apart, [3, 1]]])

    def test_an_op_that_writes_may_pick_either_zero_too(self):
        def over_lists(x, y):
            torch._foreach_clamp_max_([y.clone(), x], [y, y])
            return x

        x, y = tensor([-0.0, -2.0]), tensor([0.0, 1.0])
        for least in (over_lists, torch.Tensor.clamp_max_):
            function = lambda x, y, least=least: 1 / least(x.clone(), y)
            self.check(function, [x, y], [[inf, -0.5], [-inf, -0.5]], [[inf, 0.5]])

    def test_a_kernel_that_ignores_the_strides_of_out_is_no_reference(self):
        x = torch.arange(54.0).view(1, 2, 3, 3, 3)
        out = lambda: torch.zeros(1, 2, 2, 2, 2).contiguous(memory_format=torch.channels_last_3d)
        pool = lambda x, **more: torch._C._nn.avg_pool3d(x, 2, 1, **more)
        self.assertTrue(accepts(lambda x: pool(x, out=out()), lambda x: out().copy_(pool(x)), x))
        sine = lambda x: torch.sin(pool(x), out=out())
        self.assertFalse(accepts(sine, lambda x: sine(x) * 1.01, x))

    def test_a_pool_may_pick_any_nan_of_a_window(self):
        pool = lambda x: torch.nn.functional.adaptive_max_pool1d(x, 1, return_indices=True)[1]
        for row, passes in (([nan, 1, nan], True), ([inf, 1, nan], False), ([0, 1, 2.0], False)):
            with self.subTest(row=row):
                first = lambda x: pool(x) * 0
                self.assertEqual(accepts(pool, first, torch.tensor([row])), passes)

    def test_only_different_values_for_one_place_are_open(self):
        at = torch.tensor([0, 0, 1])
        writes = {
            "index_put": lambda x, y: x.index_put((at,), y),
            "put": lambda x, y: x.put(at, y),
            "scatter": lambda x, y: x.scatter(0, at, torch.cat([y, y])),
            "index_copy": lambda x, y: x.index_copy(0, at, y),
            "unpool2d": lambda _, y: aten.max_unpool2d(y[None, None], at[None, None], (1, 2))[0, 0],
            "unpool3d": lambda _, y: aten.max_unpool3d(
                y.view(1, 1, 3, 1), at.view(1, 1, 3, 1), (2, 1, 1), (1, 1, 1), (0, 0, 0)
            ).flatten(),
        }
        trials = ([3.0, 4, 5], [3.0, 5], True), ([4.0, 4, 5], [3.0, 5], False)
        trials += ([3.0, 4, 5], [4.0, 6], False), ([0.0, -0.0, 5], [0.0, 5], True)
        trials += (([nan, nan, 5], [7.0, 5], False),)
        for name, write in writes.items():
            for values, got, passes in trials:
                with self.subTest(name, values=values, got=got):
                    other = lambda *_, got=got: torch.tensor(got)
                    operands = torch.ones(2), torch.tensor(values)
                    self.assertEqual(accepts(write, other, *operands), passes)

    def test_only_the_scale_of_a_norm_whose_squares_overflow_is_open(self):
        statistics = lambda x: torch.stack(torch.native_layer_norm(x, (2,), None, None, 0.1)[1:])
        x = torch.tensor([[-1e24, 2e23], [1, 2]])
        for place, passes in (((1, 0), True), ((1, 1), False), ((0, 0), False)):
            at = tuple(map(torch.tensor, place))
            spoilt = lambda x, at=at: statistics(x).index_put(at, torch.tensor(nan))
            self.assertEqual(accepts(statistics, spoilt, x), passes, place)

    def test_only_the_gradient_at_a_nan_is_arbitrary(self):
        gradient = lambda g, x: torch.ops.aten.elu_backward(g, 1, 1, 1, False, x)
        operands = torch.tensor([1, 1, nan]), torch.tensor([nan, 2, 2])
        for got, passes in (([1, 1, nan], True), ([nan, 2, nan], False), ([nan, 1, 1], False)):
            other = lambda *_, got=got: torch.tensor(got)
            self.assertEqual(accepts(gradient, other, *operands), passes, got)

    def test_strides_that_overlap_write_twice(self):
        write = lambda x, y: torch.as_strided_scatter(x, y, (2, 2), (1, 1))
        operands = torch.zeros(3), torch.tensor([[1.0, 2], [3, 4]])
        for got, passes in (([1.0, 2, 4], True), ([1.0, 3, 4], True), ([2.0, 3, 4], False)):
            other = lambda *_, got=got: torch.tensor(got)
            self.assertEqual(accepts(write, other, *operands), passes, got)

    def test_only_a_reflection_of_an_infinite_place_is_open(self):
        operands = torch.ones(1, 1, 2, 2), torch.tensor([[[[inf, 0]]]])
        for padding, passes in ((2, True), (1, False)):
            sample = lambda *x, padding=padding: torch.grid_sampler_2d(*x, 0, padding, True)
            other = lambda *_: torch.full((1, 1, 1, 1), 7.0)
            self.assertEqual(accepts(sample, other, *operands), passes)

    def test_the_gradient_of_a_softmax_is_open_if_told_another_dtype(self):
        for dtype, passes in ((torch.half, True), (torch.float, False)):
            back = lambda x, dtype=dtype: torch._softmax_backward_data(x, x, 0, dtype)
            other = lambda x, back=back: back(x).half().float()
            self.assertEqual(accepts(back, other, torch.tensor([0.3, 0.6])), passes)

    def test_a_nan_elsewhere_does_not_pin_one_that_a_norm_makes(self):
        # The first column is divided by 0.
        mean, variance = torch.tensor([1.0, 1]), torch.tensor([1.0, 2])
        norm = lambda x: torch.native_batch_norm(x, None, None, mean, variance, False, 0, -1)[0]
        x = torch.tensor([[0, nan]])
        for got, passes in (([-inf, nan], True), ([nan, inf], False)):
            with self.subTest(got=got):
                self.assertEqual(accepts(norm, lambda _, y=got: torch.tensor([y]), x), passes)
        flat = lambda x: torch.nn.functional.layer_norm(x, (2,), eps=0)
        self.assertFalse(accepts(flat, lambda x: x.nan_to_num(inf), torch.full((1, 2), nan)))

    def test_where_eager_breaks_down_the_compiler_need_not(self):
        said = "false INTERNAL ASSERT FAILED at", "Could not run 'aten::a' with arguments from"
        for text in said:
            with self.subTest(text), self.assertRaisesRegex(Exception, "eager"):
                judge_errors(RuntimeError(text), None)
        self.assertIn("only eager", judge_errors(RuntimeError("a size is negative"), None).text)

    def test_a_limit_that_comes_with_advice_is_no_finding(self):
        limit = "Recomputing does not support RNG ops. Please "
        with self.assertRaisesRegex(Exception, "a limit of torch.compile"):
            judge_errors(None, RuntimeError(limit + "move them out."))
        self.assertIn("RNG", judge_errors(None, RuntimeError(limit + "report a bug.")).text)

    def test_noise_in_open_elements_excuses_no_other(self):
        function = lambda x: (x * 1.1).exp()
        x = torch.tensor([82, 82, 82, 0.5])
        self.assertFalse(accepts(function, lambda x: function(x) + (x < 1) * 1e-3, x))

    def test_a_sum_of_negative_zeros_may_be_one(self):
        x = tensor([[-0.0, -0.0], [-0.0, 0.0], [-1, 1]])
        for total in (lambda x: x.sum(1), lambda x: x.clone().cumsum_(1)[:, 1]):
            function = lambda x, total=total: 1 / total(x)
            self.check(function, [x], [[-inf, inf, inf]], [[inf, inf, -inf]])

    def test_rounding_may_give_a_mode_other_ties(self):
        x = tensor([[1, 3, 3.004, 7], [1, 3, 5, 7]], dtype=torch.float16)
        function = lambda x: (x * 1.1).mode()[1]
        self.check(function, [x], [[2, 0]], [[0, 2]])

    def test_segments_past_the_end_are_open(self):
        op, x, result = aten.segment_reduce.default, torch.ones(4), torch.ones(2)
        for segments, is_open in (
            ({"offsets": tensor([0, 2, 4])}, False),
            ({"offsets": tensor([0, 2, 5])}, True),
            ({"lengths": tensor([2, 2])}, False),
            ({"lengths": tensor([2, 3]), "unsafe": True}, True),
        ):
            found = undefined_in(op, (x, "sum"), segments, result, None)
            self.assertEqual(found.tolist(), [is_open] * 2)

    def test_f16_may_overflow_where_only_an_underflow_has_saved_eager(self):
        x, tiny = tensor([1e-25, 0]), tensor(1e-35)
        function = lambda x, y: (x.half() / y).float()
        self.check(function, [x, tiny], [[inf, 0]], [[0, inf]])

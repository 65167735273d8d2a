"""Branches and loops, as ops and in Python: their rounding is allowed for, and their faults show."""

import queue
import unittest

import torch
from judging import accepts, share_of, verdict_on, verdict_on_gradients
from torch._higher_order_ops.associative_scan import associative_scan_op
from torch._higher_order_ops.flex_attention import flex_attention
from torch.nn.attention.flex_attention import create_block_mask

from lockstep_adapter.inductor.calls.call import Call
from lockstep_adapter.inductor.calls.judge import Reference
from lockstep_adapter.inductor.calls.origins import Hazard
from lockstep_adapter.inductor.calls.tensors import Copies

OPS = torch.ops.higher_order
ALWAYS = torch.tensor(True)
# Each applies a body to the rows of its operand.
FORMS = {
    "cond": lambda body, x: OPS.cond(ALWAYS, lambda x: (body(x),), lambda x: (x * 2,), (x,))[0],
    "while_loop": lambda body, x: OPS.while_loop(
        lambda i, x: i < 1, lambda i, x: (i + 1, body(x)), (torch.tensor(0), x), ()
    )[1],
    "scan": lambda body, x: OPS.scan(lambda c, x: [c + 1, body(x)], [torch.zeros(1)], [x], ())[1],
    "map": lambda body, x: OPS.map_impl(lambda x: [body(x)], [x], [])[0],
}


def cancelling(x):
    return ((x + 4) * 2 - 8) * 3


def in_f32(function):
    return lambda x: function(x.float()).to(x.dtype)


class ControlFlowTest(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)

    def test_each_op_of_a_body_may_round(self):
        x = torch.cat([torch.randn(4, 50) / 200, torch.randn(4, 50) * 50]).bfloat16()
        for name, form in FORMS.items():
            with self.subTest(name):
                function = lambda x, form=form: form(cancelling, x)
                self.assertTrue(accepts(function, in_f32(cancelling), x))
                self.assertFalse(accepts(function, lambda x: in_f32(cancelling)(x) * 1.2, x))

    def test_the_steps_of_an_associative_scan_may_round(self):
        x = (torch.randn(8, 50) / 200).bfloat16()
        function = lambda x: associative_scan_op(lambda a, b: [a + 4 + b - 4], [x], ())[0]
        self.assertTrue(accepts(function, in_f32(lambda x: x.cumsum(0)), x))
        self.assertFalse(accepts(function, lambda x: x.cumsum(0) * 1.2, x * 20000))

    def test_only_a_close_test_may_take_the_other_branch(self):
        x = torch.randn(5000)
        x -= x.mean()
        function = lambda x: OPS.cond(x.sum() > 0, lambda x: (x + 1,), lambda x: (x - 1,), (x,))[0]
        other = lambda x: x - 1 if x.sum() > 0 else x + 1
        self.assertTrue(accepts(function, other, x))
        self.assertFalse(accepts(function, other, x + 0.01))

    def test_gradients_through_a_body_are_judged(self):
        x = torch.randn(4, 50, requires_grad=True)
        body = lambda x: (x * 3).sin().softmax(-1)
        other = lambda x: (x.double() * 3).sin().softmax(-1).float()
        for name, form in FORMS.items():
            with self.subTest(name):
                function = lambda x, form=form: form(body, x)
                verdict = verdict_on_gradients(function, other, x)
                self.assertEqual((verdict.mismatch, share_of(verdict)), (None, 1))
                self.assertTrue(
                    verdict_on_gradients(function, lambda x: other(x) * 1.01, x).mismatch
                )

    def test_the_branch_not_taken_gives_no_gradient(self):
        x, y = torch.randn(2, 50).unbind()
        x, y = x.clone().requires_grad_(), y.clone().requires_grad_()
        branches = (lambda x, y: (x.sin(),), lambda x, y: (y.cos(),))
        function = lambda x, y: OPS.cond(ALWAYS, *branches, (x, y))[0]
        self.assertIsNone(verdict_on_gradients(function, lambda x, y: x.sin(), x, y).mismatch)
        self.assertTrue(verdict_on_gradients(function, lambda x, y: x.sin() + y, x, y).mismatch)

    def test_the_gradients_of_flex_attention_are_judged(self):
        mask = create_block_mask(lambda b, h, q, k: q >= k, None, None, 32, 32, "cpu").as_tuple()
        capped = lambda score, *_: 5 * (score / 5).tanh()
        function = lambda q, k, v: flex_attention(q, k, v, capped, mask, 0.25, {})[0]

        def other(q, k, v):
            future = torch.ones(32, 32, dtype=torch.bool).triu(1)
            scores = capped(q.double() @ k.double().mT / 4).masked_fill(future, -torch.inf)
            return scores.softmax(-1).float() @ v

        operands = [torch.randn(1, 2, 32, 16, requires_grad=True) for _ in range(3)]
        verdict = verdict_on_gradients(function, other, *operands)
        self.assertEqual(verdict.mismatch, None)
        self.assertGreater(share_of(verdict), 0.95)
        faulty = lambda q, k, v: other(q, k * 1.01, v)
        self.assertTrue(verdict_on_gradients(function, faulty, *operands).mismatch)

    def test_each_op_of_a_score_function_may_round(self):
        mask = create_block_mask(lambda b, h, q, k: q >= k, None, None, 256, 256, "cpu").as_tuple()
        slope = lambda score, b, h, q, k: score + 0.7071 * k
        function = lambda *x: flex_attention(*x, slope, mask, 0.25, {})[0]

        def exact(q, k, v):
            bias = (0.7071 * torch.arange(256.0).double()).expand(256, 256)
            future = torch.ones(256, 256, dtype=torch.bool).triu(1)
            scores = (q.double() @ k.double().mT / 4 + bias).masked_fill(future, -torch.inf)
            return (scores.softmax(-1) @ v.double()).float()

        operands = torch.randn(3, 1, 1, 256, 16)
        self.assertTrue(accepts(function, exact, *operands))
        self.assertFalse(accepts(function, lambda *x: exact(*x) * 1.001, *operands))

    def test_a_loop_that_ends_by_a_shape_ends(self):
        def root(a):
            x, left = a.clone(), torch.arange(len(a))
            while len(left):
                old = x[left]
                x[left] = new = (old + a[left] / old) / 2
                left = left[new != old]
            return x

        self.assertFalse(accepts(root, lambda a: a.sqrt() * 1.1, torch.rand(200) + 1))

    def test_a_loop_takes_few_more_steps_than_in_eager(self):
        lengths = queue.SimpleQueue()  # Unlike a list, it is not put back after each run.

        def series(x):
            last, total, n = x * 0, x, 1
            while not torch.equal(total, last):
                n += 1
                last, total = total, total + x / n**4
            lengths.put(n)
            return total

        self.assertFalse(accepts(series, lambda x: series(x) * 1.1, torch.rand(3) + 1))
        in_eager, *others = (lengths.get() for _ in range(lengths.qsize()))
        self.assertTrue(in_eager < max(others) < 3 * in_eager)

    def test_a_loop_that_waits_for_its_values_to_settle_ends(self):
        error = lambda x, a: ((x * x - a).abs() / a).max()
        step = lambda x, a: (x + a / x) / 2

        def in_python(has_settled):
            def root(a):
                x = a
                while not has_settled(error(x, a)):
                    x = step(x, a)
                return x

            return root

        loops = {
            "bool": in_python(lambda error: error < 3e-7),
            "item": in_python(lambda error: error.item() < 3e-7),
            "op": lambda a: OPS.while_loop(
                lambda x, a: error(x, a) > 3e-7, lambda x, a: (step(x, a),), (a,), (a,)
            )[0],
        }
        a = torch.rand(1000) + 1
        for name, loop in loops.items():
            with self.subTest(name):
                verdict = verdict_on(loop, lambda a: a.sqrt() * (1 + 3e-7), a)
                self.assertEqual((verdict.mismatch, share_of(verdict)), (None, 1))
                self.assertFalse(accepts(loop, lambda a: a.sqrt() * 1.001, a))

    def test_a_loop_that_only_rounding_ends_is_not_judged(self):
        def function(x):
            count = torch.tensor(0.0)
            while count != tenth * 3:
                count = count + tenth
            return x * count

        tenth = torch.tensor(0.1)
        verdict = verdict_on(function, lambda x: x * 0.31, torch.randn(9))
        self.assertEqual((verdict.mismatch, share_of(verdict)), (None, 0))

    def test_a_hazard_names_what_the_function_itself_calls(self):
        function = lambda x: torch.cond(ALWAYS, torch.sin, torch.cos, (x,))
        with self.assertRaisesRegex(Hazard, r"through torch\..*\.cond$"):
            Reference(Call(function, (torch.ones(3),), {}, Copies()))

"""`lockstep.check` on PyTorch, in this very process."""

import copy
import os
import pickle
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from command import QUICK

os.environ |= QUICK

import numpy as np
import torch
from torch._inductor import config

import lockstep
from lockstep.options import Options
from lockstep.triage import flags_for_repro

aten = torch.ops.aten
quick = lockstep.Checker(triage=False).check
X = torch.arange(4.0)


def negating(graph, _):
    return lambda *inputs: [-y for y in graph(*inputs)]


def steep(graph, _):
    return lambda *inputs: [y + (y - y.detach()) for y in graph(*inputs)]


def f(x, scale=2):
    return (x + 1).cos() * scale


def functions_of_torch():
    """Those that are Lockstep's. The modules that Inductor has generated are not torch's own."""
    names = [name for name in sys.modules if name.startswith("torch")]
    modules = [sys.modules[x] for x in names if sys.modules[x] and ".compile_tasks." not in x]
    classes = [x for module in modules for x in vars(module).values() if type(x) is type]
    return {
        (id(owner), name): x
        for owner in [*modules, *classes]
        for name, x in vars(owner).items()
        if "lockstep_adapter" in repr(code_of(x))
    }


def code_of(thing):
    for kind, name in ((staticmethod, "__func__"), (property, "fget"), (type(f), "__code__")):
        thing = getattr(thing, name) if type(thing) is kind else thing
    return thing if type(thing) is type(f.__code__) else None


class CheckTest(unittest.TestCase):
    def setUp(self):
        self.addCleanup(torch._dynamo.reset)

    def test_a_planted_pass_is_blamed_and_reduced(self):
        def cos_as_sin(graph):
            for node in graph.find_nodes(op="call_function", target=aten.cos.default):
                node.target = aten.sin.default

        folder = self.enterContext(tempfile.TemporaryDirectory())
        torch.testing.assert_close(lockstep.check(f, X, scale=2), f(X))
        with (
            config.patch(post_grad_custom_post_pass=cos_as_sin),
            self.assertRaises(AssertionError) as caught,
        ):
            lockstep.Checker(out=folder).check(f, X)
        (finding,) = pickle.loads(pickle.dumps(caught.exception)).findings
        self.assertRegex(finding.culprits[0], "/post_grad_custom_post_pass at .*/cos_as_sin$")
        self.assertEqual((finding.ops, Path(finding.case).parent), (1, Path(folder, "f")))
        for part in ("result differs in 4 of 4", *finding.culprits, *finding.attachments):
            self.assertIn(part, str(caught.exception))
        self.assertIn("cos_as_sin", Path(finding.attachments[0]).read_text())
        lockstep.check(f, X)

    def test_gradients_are_checked_and_left_to_the_caller(self):
        model = torch.nn.Linear(4, 2)
        with self.assertRaisesRegex(AssertionError, "the gradient of self.(weight|bias) differs"):
            quick(torch.compile(model, backend=steep), X)
        result = quick(torch.compile(model, backend="aot_eager"), X)
        self.assertIsNone(model.weight.grad)
        result.sum().backward()
        self.assertTrue(model.weight.grad.equal(X.expand(2, 4)))

    def test_gradients_are_checked_though_the_result_is_dropped(self):
        inner = torch.compile(f, backend=steep)
        with self.assertRaisesRegex(AssertionError, "the gradient of x differs"):
            quick(lambda x: inner(x).sum().item(), X.clone().requires_grad_())

    def test_a_wrong_tensor_is_found_wherever_it_is_put(self):
        def wrong_cos(graph, _):
            for node in graph.graph.find_nodes(op="call_method", target="cos"):
                node.target = "sin"
            graph.recompile()
            return graph.forward

        def as_attribute(x, _):
            y = x + 1
            y.extra = x.cos()
            return y

        def into_array(x, array):
            array[:] = x.cos().numpy()
            return x + 1

        for function, place in [
            (as_attribute, None),
            (into_array, np.zeros(4, np.float32)),
            (lambda x, _: (x + 1, {x.cos()}), None),
            (lambda x, _: (x + 1, {x.cos(): 1}), None),
            (lambda x, members: (x + 1, members.add(x.cos())), set()),
        ]:
            with self.subTest(function.__code__.co_firstlineno):
                quick(torch.compile(function, backend="eager"), X, copy.copy(place))
                with self.assertRaisesRegex(AssertionError, "wrong value"):
                    quick(torch.compile(function, backend=wrong_cos), X, place)

    def test_a_folder_that_cannot_be_made_does_not_cost_the_repro(self):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        options = Options(out=os.path.join(os.devnull, "repros"))
        with mock.patch.object(tempfile, "tempdir", folder), flags_for_repro(options, "f") as flags:
            self.assertEqual([f"--out={path}" for path in Path(folder).iterdir()], flags)
            self.assertEqual(len(flags), 1)

    def test_what_was_compiled_before_is_judged_as_it_is(self):
        is_faulty = True

        def backend(graph, inputs):
            return negating(graph, inputs) if is_faulty else graph.forward

        inner = torch.compile(lambda x: x + 1, backend=backend)
        inner(X)
        is_faulty = False
        for function in (inner, lambda x: inner(x) * 2):
            with self.assertRaisesRegex(AssertionError, "wrong value in call 1 of .*<lambda>"):
                quick(function, X)

    def test_modules_that_were_compiled_before(self):
        whole = torch.compile(torch.nn.Linear(4, 4), backend=negating)
        in_part = torch.nn.Sequential(torch.nn.Tanh(), torch.nn.Sequential(whole))
        for model in (whole, in_part):
            with self.assertRaisesRegex(AssertionError, "wrong value in call 1 of Linear"):
                quick(model, X)

    def test_a_function_with_side_effects_is_checked_by_its_graphs(self):
        def timed(x):
            os.times()
            return x.exp()

        compiled = torch.compile(timed, backend="aot_eager")
        for _ in range(2):
            self.assertTrue(quick(compiled, X.clone().requires_grad_()).equal(X.exp()))
        torch._dynamo.reset()
        compiled(X)
        with self.assertRaisesRegex(lockstep.NotJudged, r"call torch._dynamo.reset\(\) first"):
            quick(compiled, X)

    def test_a_function_that_compiles_keeps_its_backend_and_runs_once(self):
        def step(x):
            return torch.compile(f, backend=negating)(x.add_(1))

        with self.assertRaisesRegex(AssertionError, "wrong value in call 1 of f"):
            quick(step, x := X.clone())
        self.assertTrue(x.equal(X + 1))

    def test_torch_is_left_as_it_was(self):
        compiles = []
        kept = torch.compile(lambda x: x - 1, backend=lambda g, _: compiles.append(g) or g.forward)
        kept(X)
        before = kept.__code__, torch.get_rng_state().tolist(), [*sys.meta_path]
        quick(kept, X)
        with self.assertRaises(AssertionError):
            quick(wrong := torch.compile(f, backend=negating), X)
        self.assertEqual(functions_of_torch(), {})
        self.assertEqual((kept.__code__, torch.get_rng_state().tolist(), sys.meta_path), before)
        self.assertTrue(kept(X).equal(X - 1) and wrong(X).equal(-f(X)))
        self.assertEqual(len(compiles), 1)

    def test_many_checks_do_not_use_up_the_recompiles(self):
        with torch._dynamo.config.patch(recompile_limit=2):
            for size in range(2, 6):
                self.assertEqual(quick(lambda x: x.t(), torch.randn(size, 3)).shape, (3, size))

    def test_code_that_leaves_torch_or_grows_a_result_passes(self):
        def grows(x):
            y = x * 2
            torch._dynamo.graph_break()
            y.resize_(y.numel() + 4)[-4:] = 1
            return y

        in_numpy = lambda x: torch.from_numpy(np.tanh(x.numpy() * 3 + 0.1) - 0.5)
        listed = lambda x: torch.tensor(x.sum(1).tolist()) + 1
        x = torch.randn(64, 300, generator=torch.Generator().manual_seed(0))
        for function in (grows, in_numpy, listed):
            with self.subTest(function.__code__.co_firstlineno):
                quick(function, x)
                with self.assertRaisesRegex(AssertionError, "wrong value"):
                    quick(torch.compile(function, backend=negating), x)

    def test_a_pass_that_would_say_nothing_is_an_error(self):
        def writes(x):
            Path(os.devnull).write_text("")
            return x + 1

        pick = torch.compile(lambda x, no: torch.empty_like(x) if no else x + 1, backend="eager")
        mapped = torch.func.vmap(plain := torch.compile(f, backend="eager"))
        for function, said in [
            (lambda x: x, "ran no compiled graph"),
            (writes, "Pass it compiled"),
            (lambda x: (pick(x, False), pick(x, True)), "in some calls, result"),
            (mapped, "not all was judged:\n.*under a transform"),
            (lambda x: plain(x) + mapped(x), "in some calls, .*under a transform"),
        ]:
            with self.subTest(said), self.assertRaisesRegex(lockstep.NotJudged, said):
                quick(function, X)

    def test_the_functions_own_error_is_raised(self):
        with self.assertRaisesRegex(RuntimeError, "invalid for input of size 4"):
            quick(lambda x: x.view(3), X)

    def test_bad_arguments(self):
        with self.assertRaisesRegex(TypeError, "takes a function and its arguments"):
            lockstep.check(f(X))
        with self.assertRaisesRegex(ValueError, "atol is a finite number"):
            lockstep.Checker(atol=-1)
        with (
            mock.patch.dict(os.environ, LOCKSTEP=""),
            self.assertRaisesRegex(lockstep.CommandError, "set LOCKSTEP"),
        ):
            lockstep.check(f, X)

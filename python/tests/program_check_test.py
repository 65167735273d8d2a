"""`check -- PROGRAM` sees a planted fault of each kind, and nothing in a sound program."""

import re

from command import CommandTest

SPOIL = """
def spoiled(change):
    "A backend whose graphs pass their results and their inputs through `change`."
    return lambda graph, _: lambda *inputs: change(list(graph.forward(*inputs)), inputs)

def first(change):
    return spoiled(lambda results, inputs: [change(results[0]), *results[1:]])

def without(name):
    def backend(graph, _):
        for node in [node for node in graph.graph.nodes if node.target == name]:
            node.replace_all_uses_with(node.args[0])
            graph.graph.erase_node(node)
        graph.recompile()
        return graph.forward
    return backend
"""


class FaultsTest(CommandTest):
    def findings(self, text, *flags):
        """By function: the signature, and the lines that describe it."""
        said = self.lockstep(1, "check", *flags, *self.program(SPOIL + text))
        found = re.findall(r"^FAIL  (.*?) \(oracle.*\n((?:  .*\n)+)", said, re.MULTILINE)
        return {re.search(r"call \d+ of (\w+)", x[1])[1]: x for x in found}

    def test_each_kind_is_seen(self):
        found = self.findings("""
def plant(name, backend, function, *inputs):
    function = type(function)(function.__code__.replace(), globals())
    function.__qualname__ = name
    try:
        return torch.compile(function, backend=backend)(*inputs)
    except Exception:
        pass

x = lambda: torch.randn(3, 4)
plant("sound", "aot_eager", lambda x: x.sin().sum(0), x())
plant("value", first(lambda y: y * 1.0001), lambda x: x.sin().sum(0), x())
plant("integer", first(lambda y: y + 1), lambda x: x.argmax(), x())
plant("dtype", first(torch.Tensor.double), lambda x: x.sin(), x())
plant("shape", first(torch.flatten), lambda x: x.sin(), x())
plant("strides", first(lambda y: y.T.contiguous().T), lambda x: x.sin(), x())
plant("alias", spoiled(lambda _, inputs: inputs), lambda x: x * 1, x())
plant("no_alias", first(torch.clone), lambda x: x.view(12), x())
plant("twins", spoiled(lambda results, _: [results[0]] * 2), lambda x: (x + 1, x + 1), x())
plant("lost_write", without("mul_"), lambda x: (x.mul_(2), torch.ones(1))[1], x())
plant("stray_write", spoiled(lambda y, inputs: [inputs[0].neg_(), *y][1:]), lambda x: x.sin(), x())
plant("error", spoiled(lambda *_: 1 / 0), lambda x: x.sin(), x())
lenient = lambda graph, _: lambda *inputs: [torch.ones(1, 4)]
plant("no_error", lenient, lambda x, i: x[i], x(), torch.tensor([7]))
halved = first(lambda y: (y + y.detach()) / 2)
plant("gradient", halved, lambda x: x.sin(), x().requires_grad_()).sum().backward()

class Norm(torch.nn.BatchNorm1d):
    pass
torch.compile(Norm(4), backend=without("add_"))(x())

def later(x, gain):
    return x * gain
remembered = {}
stale = spoiled(lambda results, _: remembered.setdefault("first", results))
compiled = torch.compile(later, backend=stale, dynamic=True)
for gain in (2, 3):
    compiled(torch.ones(3), gain)

def closure(x):
    y = x.sin()
    return lambda: y
def note(x):
    x.average = x.sin()
def raising(x, log):
    log.append(x.sin())
    torch._dynamo.graph_break()
    raise ValueError
def generator(x, own):
    return x + torch.randn(3, 4, generator=own)
for function, *more in [closure], [note], [raising, []], [generator, torch.Generator()]:
    plant(function.__name__, first(lambda y: y * 1.1), function, x(), *more)

second = spoiled(lambda y, _: [y[0], (y[1] + y[1].detach()) / 2])
losses = plant("again", second, lambda x: (x.sin().sum(), x.cos().sum()), x().requires_grad_())
losses[0].backward(retain_graph=True)
losses[1].backward()

scale = [2]
@torch.compiler.assume_constant_result
def current():
    return scale[0]
def guard(x):
    return x * current()
compiled = torch.compile(guard, backend="eager")
for scale[0] in (2, 3):
    compiled(x())
""")
        self.assertEqual(
            {name: x[0].partition(":")[0] for name, x in found.items()},
            {
                **dict.fromkeys(["value", "integer", "lost_write", "stray_write"], "wrong value"),
                **dict.fromkeys(["gradient", "Norm", "later", "guard"], "wrong value"),
                **dict.fromkeys(["dtype", "shape"], "wrong type"),
                **dict.fromkeys(
                    ["closure", "note", "raising", "generator", "again"], "wrong value"
                ),
                "strides": "wrong strides",
                **dict.fromkeys(["alias", "no_alias", "twins"], "wrong aliasing"),
                **dict.fromkeys(["error", "no_error"], "error"),
            },
        )
        self.assertIn("the gradient of x", found["gradient"][1])
        self.assertIn("num_batches_tracked after the call", found["Norm"][1])
        self.assertIn("call 2 of later", found["later"][1])
        self.assertIn("only eager raises IndexError", found["no_error"][0])

    def test_a_crash_and_a_hang_name_their_call(self):
        for fault, signature in [("os.abort()", "crash: SIGABRT"), ("time.sleep(600)", "hang")]:
            text = f"""
import os, time
def f(x):
    return x + 1
f = torch.compile(f, backend=first(lambda y: {fault} if y.sum() > 3 else y))
f(torch.zeros(2)), f(torch.ones(2))
"""
            got, detail = self.findings(text, "--timeout", "15s")["f"]
            self.assertEqual(got, signature)
            self.assertIn("call 2 of f", detail)

    def test_a_fault_behind_random_draws_is_seen(self):
        found = self.findings("""
def spoil(graph):
    for node in graph.find_nodes(op="call_function", target=aten.tanh.default):
        node.target = aten.sigmoid.default
def f(x):
    return F.dropout(x, 0.5).tanh()
torch.compile(f, options={"post_grad_custom_post_pass": spoil})(torch.randn(9))
""")
        self.assertEqual(found["f"][0], "wrong value")

    def test_a_function_with_side_effects_is_checked_graph_by_graph(self):
        found = self.findings("""
def f(x):
    print("once", end="", file=open("log", "a"))
    return x.sin()
torch.compile(f, backend=first(torch.neg))(torch.randn(3))
""")
        self.assertIn("the graph at program.py", found["f"][1])
        self.assertEqual(self.read("log"), "once")

    def test_a_compile_that_fails_is_a_finding_there_too(self):
        program = """
def f(x, i):
    open("log", "a").close()
    return x[i] * x.shape[0]
try:
    torch.compile(f, backend=lambda *_: 1 / 0, dynamic=True)(torch.ones(3), torch.tensor([%d, 0]))
except torch._dynamo.exc.BackendCompilerFailed:
    print("caught")
"""
        signature, lines = self.findings(program % 2)["f"]
        self.assertIn("ZeroDivisionError", signature)
        self.assertIn("the graph at program.py", lines)
        said = self.lockstep(2, "check", *self.program(program % 7))
        self.assertIn("uncompiled it raises IndexError", said)
        unbacked = "torch._dynamo.decorators.mark_unbacked(x := torch.ones(3), 0)\ntry:"
        text = (program % 2).replace("(torch.ones(3),", "(x,").replace("try:", unbacked)
        self.assertIn("ZeroDivisionError", self.findings(text)["f"][0])

    def test_a_backward_pass_that_ends_between_two_graphs_gives_no_wrong_value(self):
        program = """
class Raises(torch.autograd.Function):
    forward = staticmethod(lambda _, y: y.clone())
    backward = staticmethod(lambda *_: 1 / 0)
def backend(graph, inputs):
    return first(Raises.apply)(graph, inputs) if %s and "sin" in graph.code else graph.forward
def f(x, weight):
    hidden = x.sin()
    torch._dynamo.graph_break()
    return (hidden * weight).sum()
x, weight = (torch.randn(4, requires_grad=True) for _ in range(2))
%s
try:
    torch.compile(f, backend=backend)(x, weight).backward()
except ZeroDivisionError:
    print("caught")
"""
        self.assertIn("ZeroDivisionError", self.findings(program % (True, ""))["f"][0])
        guarded = program % (False, "weight.register_hook(lambda _: 1 / 0)")
        self.assertIn("caught", self.lockstep(0, "check", *self.program(guarded)))

    def test_what_a_backward_pass_has_given_before_its_error_is_judged(self):
        found = self.findings("""
def f(x, unused):
    return x.sin().sum(), unused.cos()
f = torch.compile(f, backend=first(lambda y: 2 * y - y.detach() if y > 0 else y))
x, unused = (torch.ones(4, requires_grad=True) for _ in range(2))
for sign in (-1, 1):
    (given := x * sign).register_hook(lambda _: 1 / 0)
    try:
        f(given, unused)[0].backward()
    except ZeroDivisionError:
        pass
""")
        self.assertIn("call 2 of f", found["f"][1])

    def test_an_error_in_a_later_backward_pass_is_replayed_too(self):
        found = self.findings("""
class Fragile(torch.autograd.Function):
    forward = staticmethod(lambda _, x: x.clone())
    @staticmethod
    def backward(_, gradient):
        assert gradient.max() < 100, "planted"
        return gradient
def f(x):
    return x.exp()
f, x = torch.compile(f, backend=first(Fragile.apply)), torch.ones(4, requires_grad=True)
for scale, has_own_error in ((1, True), (1, False), (1000, False)):
    y = f(x)
    if has_own_error:
        y.grad_fn.register_prehook(lambda _: 1 / 0)
    try:
        (y * scale).sum().backward()
    except (AssertionError, ZeroDivisionError):
        pass
""")
        self.assertIn("call 3 of f", found["f"][1])

    def test_what_a_call_has_written_before_its_error_is_judged(self):
        program = """
def f(total, x, i):
    total.add_(x)
    torch._dynamo.graph_break()
    %s
backend = lambda graph, _: lambda *given: graph(*(x.clamp(max=%s) if x.max() > 9 else x for x in given))
try:
    torch.compile(f, backend=backend)(torch.zeros(2), torch.full((2,), 50.0), torch.tensor([7]))
except (ValueError, IndexError):
    pass
"""
        between, within = 'raise ValueError("outlier")', "return x[i]"
        for step, most, code in (
            (between, 99, 0),
            (between, 9, 1),
            (within, 99, 0),
            (within, 9, 2),
        ):
            with self.subTest(step=step, most=most):
                self.lockstep(code, "check", *self.program(program % (step, most)))

    def test_a_custom_op_may_refuse_float64_or_draw(self):
        found = self.findings("""
@torch.library.custom_op("mine::into", mutates_args=["out"])
def into(x: torch.Tensor, out: torch.Tensor) -> None:
    assert x.dtype == torch.float32
    out.copy_(x.softmax(0))
@torch.library.custom_op("mine::jitter", mutates_args=["x"])
def jitter(x: torch.Tensor) -> None:
    x.add_(torch.randn_like(x))
def strict(x):
    into(x.sin(), out := torch.empty_like(x))
    return out
def drawing(x):
    jitter(y := x.sin())
    return y
for f in (strict, drawing):
    torch.compile(f, backend=first(lambda y: y * 1.01))(torch.randn(32))
""")
        self.assertEqual(found.keys(), {"strict", "drawing"})

    def test_an_error_of_dynamo_is_no_pass_there(self):
        program = """
def f(x):
    open("log", "a").close()
    return x + torch.ones(4)
torch.compile(torch.sin, backend="eager")(torch.ones(3))
try:
    torch.compile(f, backend="eager")(torch.ones(3))
except RuntimeError:
    pass
"""
        self.assertIn("Dynamo raises", self.lockstep(2, "check", *self.program(program)))


TRAINING = """
import os, random, sys
history, steps = [], 0
model = torch.nn.Sequential(
    torch.nn.Linear(4, 8), torch.nn.BatchNorm1d(8), torch.nn.Dropout(), torch.nn.Linear(8, 1))
def forward(x):
    global steps
    steps += 1
    print("step", steps > 0)
    history.append(y := model(x) * random.random())
    return y
random.seed(0)
forward = torch.compile(forward, backend=sys.argv[1])
optimizer = torch.optim.Adam(model.parameters())
for rows in (5, 5, 5, 5, 6):
    forward(torch.randn(rows, 4)).square().sum().backward()
    optimizer.step()
print(steps, len(history), [x.tolist() for x in model.state_dict().values()], torch.rand(1))
print(random.random(), torch.get_num_threads(), os.getcwd(), os.environ["MINE"])
"""
DOUBLE_BACKWARD = """
x = torch.ones(2, requires_grad=True)
y = torch.compile(lambda x: x.sin(), backend="eager")(x)
torch.autograd.grad(y.sum(), x, create_graph=True)
"""
# The result is exact, and its gradient is all rounding errors.
NOISY_GRADIENT = """
class Lossy(torch.autograd.Function):
    forward = staticmethod(lambda _, x: x * 2)
    backward = staticmethod(lambda _, gradient: gradient * 0.7 + 1e9 - 1e9 + 1)
def backend(graph, _):
    return lambda x: graph.forward(2 * x - x.detach())
def f(x):
    return Lossy.apply(x)
torch.compile(f, backend=backend)(torch.ones(9, requires_grad=True)).sum().backward()
"""
WRITTEN_VIEW = """
f = torch.compile(lambda x: x.sin().view(2, 4), backend="eager")
f(torch.ones(8, requires_grad=True)).relu_().sum().backward()
"""
WRITTEN_DATA = """
y = torch.compile(lambda x: x.%s(), backend="eager")(torch.ones(8, requires_grad=True))
y.data.clamp_(0, 0.5)
y.sum().backward()
"""
CHANGED_UNSEEN = """
def f(w, x):
    return (w * x * (mask := w > 0)).exp(), mask
w, x = torch.randn(4, 2, dtype=torch.float64, requires_grad=True), torch.ones(2, dtype=torch.float64)
y, mask = torch.compile(f, backend="eager")(w, x)
%s
y.sum().backward()
"""
HIDDEN_STATE = """
import contextvars, functools, threading, time, weakref
from concurrent.futures import ThreadPoolExecutor
from logging_utils import Meter
twice = lambda f, *args: [torch.compile(f, backend="eager")(*args) for _ in range(2)][1]
meter, local, table = Meter(), threading.local(), weakref.WeakKeyDictionary()
variable, total, heard = contextvars.ContextVar("v", default=0), torch.zeros(2), []
local.count, table[meter], add = 0, 0, total.add_
def count(x):
    meter.count += 1
    local.count += 1
    table[meter] += 1
    variable.set(variable.get() + 1)
    return add(x * x.scales[0])
x = torch.ones(2)
x.scales = [3]
twice(count, x)
print(meter.count, local.count, table[meter], variable.get(), total)

weight = torch.ones(2, requires_grad=True)
turned = functools.cache(lambda: weight.flip(0))
twice(lambda x: x * turned(), x).sum().backward()
def hear(gradient):
    heard.append(1)
def hooked(x):
    (y := x.sin()).register_hook(hear)
    return y * 2
twice(hooked, weight).sum().backward()
print(weight.grad, heard)

def timed(x):
    start = time.monotonic()
    return x + 1, round(time.monotonic() - start, 2)
twice(timed, x)
served = torch.compile(lambda x: x.sin(), backend="eager")
served(x)
with ThreadPoolExecutor(4) as pool:
    print(sum(pool.map(served, [x] * 40)))
"""


class SoundTest(CommandTest):
    def test_checking_changes_nothing_that_the_program_computes(self):
        self.environment |= {"MINE": "kept", "OMP_NUM_THREADS": "2"}
        program = *self.program(TRAINING), "aot_eager"
        self.python(0, *program[2:])
        plain = self.stdout
        self.lockstep(0, "check", *program)
        self.assertEqual(self.stdout[: len(plain)], plain)
        self.assertIn("checked 5 of 5 compiled calls", self.stdout)

    def test_state_that_is_hard_to_reach_is_left_alone(self):
        self.write("logging_utils.py", "class Meter:\n    count = 0\n")
        program = self.program(HIDDEN_STATE)
        self.python(0, *program[2:])
        plain = self.stdout
        self.lockstep(0, "check", *program)
        self.assertEqual(self.stdout[: len(plain)], plain)

    def test_a_graph_that_raises_leaves_no_context_open(self):
        program = self.program("""
from torch.nn.attention import SDPBackend, sdpa_kernel
def f(x, i):
    open("log", "a").close()
    with torch.autocast("cpu"), sdpa_kernel(SDPBackend.MATH):
        return torch.vmap(torch.func.grad(lambda row: row.sin()[i].sum()))(x)
try:
    torch.compile(f, backend="aot_eager")(torch.ones(3, 4), torch.tensor([9, 1]))
except IndexError:
    print(torch._C._functorch.peek_interpreter_stack(), torch.is_autocast_enabled("cpu"))
    print(torch.autocast_increment_nesting(), torch.backends.cuda.flash_sdp_enabled())
    print(torch._C._autograd._saved_tensors_hooks_is_enabled())
""")
        self.assertIn("None False\n1 True\nTrue\n", self.lockstep(0, "check", *program))

    def test_a_graph_that_raises_leaves_forward_mode(self):
        program = self.program("""
def tangent(i):
    return torch.func.jvp(lambda w: w.sin()[i].sum(), (torch.ones(4),), (torch.ones(4),))[1]
def f(i):
    open("log", "a").close()
    return tangent(i)
f = torch.compile(f, backend="aot_eager")
try:
    f(torch.tensor([1, 9]))
except IndexError:
    print(tangent(torch.tensor([1, 2])), f(torch.tensor([1, 2])))
""")
        self.assertIn("tensor(1.0806) tensor(1.0806)", self.lockstep(0, "check", *program))

    def test_an_output_that_the_backward_pass_does_not_read_may_change(self):
        self.lockstep(0, "check", *self.program(WRITTEN_DATA % "sin"))

    def test_what_changes_unknown_to_autograd_is_no_finding(self):
        changes = "x.data.mul_(0.9)", "mask.numpy()[:] = 1", "y.data.neg_()"
        for change in (*changes, "y.data.copy_(y.flip(0))"):
            with self.subTest(change):
                program = self.program(CHANGED_UNSEEN % change)
                self.assertIn("unknown to autograd", self.lockstep(2, "check", *program))

    def test_a_change_that_the_backward_pass_does_not_read_hides_no_fault(self):
        text = """
        def backend(graph, _):
            return lambda *x: [y + (y - y.detach()) / 10 for y in graph(*x)]
        shift = torch.ones(2)
        y = torch.compile(lambda w: w.sin() + shift, backend=backend)(torch.ones(2, requires_grad=True))
        shift.data.mul_(0.9)
        y.data.neg_()
        y.sum().backward()
        """
        self.assertIn("the gradient of w", self.lockstep(1, "check", *self.program(text)))

    def test_draws_of_inductors_own_are_no_finding(self):
        text = "f = torch.compile(lambda x: F.dropout(x).exp())\nx = torch.randn(9, requires_grad=True)\n"
        step = "f(x).sum().backward()"
        self.assertEqual(self.json(0, "check", *self.program(text + step))["judged"], 1)
        self.lockstep(0, "check", *self.program(f"{text}f(x)\n{step}"))

    def test_every_leaves_out_calls_but_no_new_shape(self):
        self.environment["MINE"] = ""
        told = self.json(0, "check", "--every", "3", *self.program(TRAINING), "eager")
        self.assertEqual((told["calls"], told["checked"]), (5, 3))

    def test_the_calls_of_child_processes_count(self):
        text = """
import subprocess, sys
torch.compile(torch.sin, backend="eager")(torch.ones(2))
if not sys.argv[1:]:
    subprocess.run([sys.executable, __file__, "child"], check=True)
"""
        self.assertEqual(self.json(0, "check", *self.program(text))["checked"], 2)

    def test_a_missing_cxx_compiler_is_no_finding(self):
        self.environment["CXX"] = "no-such-compiler"
        program = self.program("torch.compile(torch.sin)(torch.ones(2))")
        self.assertIn("Inductor needs g++", self.lockstep(2, "check", *program))

    def test_what_was_not_checked_is_no_pass(self):
        call = "torch.compile(lambda x: x + 1, backend='eager')(torch.ones(2))\n"
        for text, flags, why in [
            ("", [], "compiled nothing"),
            (call + "raise SystemExit(4)", [], "ended with exit code 4"),
            (DOUBLE_BACKWARD, [], "the higher derivatives"),
            (NOISY_GRADIENT, [], "the gradients of"),
            (WRITTEN_VIEW, [], "a view that was written to"),
            (WRITTEN_DATA % "exp", [], "unknown to autograd"),
            (
                call + "torch.vmap(torch.compile(torch.sin, backend='eager'))(torch.ones(2))",
                [],
                "a transform",
            ),
            (call, ["--set", "no_such_entry=1"], "no_such_entry"),
            (call, ["--oracle", "reorder"], "reorder checked no call"),
            (
                call,
                ["--oracle", "partition", "--set", "custom_should_partition_ops=no::op"],
                "no::op",
            ),
        ]:
            with self.subTest(why):
                self.assertIn(why, self.lockstep(2, "check", *flags, *self.program(text)))

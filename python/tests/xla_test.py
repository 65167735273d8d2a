"""The command on XLA, from end to end."""

import re
import sys
from pathlib import Path

from command import CommandTest

DEFECTS = Path(__file__).absolute().parents[2] / "golden" / "defects" / "xla"
XLA = ("--python", sys.executable, "--target", "xla")
# A pass of the user's, which turns each tanh into a sine.
PASS = """
import jax.extend.xla
from jaxlib import _hlo

def cheap_tanh(proto):
    text = _hlo.HloModule.from_serialized_hlo_module_proto(proto).to_string()
    if " tanh(" in text:
        changed = _hlo.hlo_module_from_text(text.replace(" tanh(", " sine("))
        return changed.as_serialized_hlo_module_proto()

jax.extend.xla.register_hlo_module_transformation(cheap_tanh, name="cheap_tanh")
"""
TRAINING = """
import functools, hashlib, jax, jax.numpy as jnp, numpy as np

def loss(weights, x):
    layer = lambda h, w: (jnp.tanh(h @ w), None)
    return jnp.square(jax.lax.scan(layer, x, weights)[0]).mean()

@functools.partial(jax.jit, donate_argnums=0)
def step(weights, x):
    jax.debug.print("{}", x.sum(), ordered=True)
    return weights - jax.grad(loss)(weights, x)

numbers = np.random.RandomState(0)
weights = jax.device_put(numbers.randn(2, 8, 8).astype("f") / 3, may_alias=False)
for _ in range(2):
    old, weights = weights, step(weights, numbers.randn(4, 8).astype("f"))
print("computed", old.is_deleted(), hashlib.sha256(np.array(weights).tobytes()).hexdigest())
"""


def module(*lines, type="tensor<4xf32>"):
    body = "".join(f"  %{i + 1} = {line} : {type}\n" for i, line in enumerate(lines))
    return f"func.func @main(%0: {type}) -> {type} {{\n{body}  return %{len(lines)} : {type}\n}}\n"


def ops_in(text):
    return [x for x in re.findall(r"= \"?stablehlo\.(\w+)", text) if x != "constant"]


class XlaTest(CommandTest):
    def test_a_python_without_jax_is_told_what_to_install(self):
        self.write("jax.py", "raise ImportError('no jax here', name='jax')")
        self.environment["PYTHONPATH"] = str(self.folder)
        self.assertRegex(self.lockstep(3, "fuzz", *XLA), "pip install .*jax")

    def test_fuzzing_judges_both_kinds_of_case_and_repeats(self):
        flags = ("--seed", "3", "--cases", "16", "--nodes", "3", "--verbose", *XLA)
        said = [self.lockstep(0, "fuzz", *flags, "--jobs", n, "--out", n) for n in "12"]
        # A quarter of the elements are one result: the bytes of a float that has been rounded.
        self.assertRegex(said[0], r"judged: +([7-9]\d|100)")
        self.assertIn("stablehlo::", said[0])
        self.assertEqual(*(re.findall("(?m)^  .*", x) for x in said))

    def test_the_reference_agrees_with_lockstep_on_its_own_ops(self):
        self.write(
            "judged_outside.py",
            """
            from lockstep_adapter.xla.adapter import Xla
            usual = Xla.describe
            side = {"label": "in NumPy", "settings": {"stage": "reference"}}
            oracles = [{"name": "reference", "actual": side}]
            Xla.describe = lambda self: usual(self) | dict(judges_any_graph=False, generates=0, oracles=oracles)
            """,
        )
        flags = ("--cases", "1200", "--nodes", "2", "--oracle", "reference", "--jobs", "1")
        run = self.json(0, "fuzz", *flags, "--preload", "judged_outside.py", "--out", "run", *XLA)
        self.assertGreater(run["judged"], 0.9)

    def test_fuzzing_finds_a_planted_pass_and_writes_a_script(self):
        self.write("pass.py", PASS)
        flags = ("--ops", "stablehlo::tanh,stablehlo::add", "--findings", "1", "--jobs", "1")
        run = self.json(1, "fuzz", *flags, "--preload", "pass.py", "--out", "run", *XLA)
        (finding,) = run["findings"]
        self.assertEqual((finding["culprits"][0]["pass"], finding["nodes"]), ("cheap_tanh", 1))
        script, report = finding["attachments"]
        self.assertRegex(self.read(report), r"(?s)\n-[^\n]* tanh\(.*\n\+[^\n]* sine\(")
        self.assertIn("The script exits with 1", self.read(report))
        self.write("pass.py", "")
        self.python(0, script)

    def test_an_hlo_pass_is_blamed_and_its_failure_reduced(self):
        chain = ["negate", "abs", "exponential", "log", "negate", "abs", "floor"]
        self.write("m.mlir", module(*(f"stablehlo.{op} %{i}" for i, op in enumerate(chain))))
        self.python(0, "-c", "import numpy; numpy.save('x', numpy.full(4, 100, 'f'))")
        given = ("m.mlir", "--input", "arg0=x.npy", "--python", sys.executable)
        strict = ("--rtol", "1e-4")
        result = self.json(0, "reduce", *given, *strict, "-o", "small.mlir")
        self.assertEqual(result["culprits"][0]["pass"], "algsimp")
        self.assertEqual(ops_in(self.read("small.mlir")), ["exponential", "log"])
        self.assertRegex(self.read("small.issue.md"), r"\n-.* log\(")
        self.lockstep(1, "check", "small.mlir", *strict, *XLA)

    def test_a_pass_is_blamed_though_the_compile_needs_another(self):
        self.write(
            "needy.py",
            """
            import jax
            from lockstep_adapter.switches import is_disabled
            from lockstep_adapter.xla.compiler import Compiler
            usual = Compiler.compile

            def compile(self, text, settings, *more, **options):
                if is_disabled("hlo_passes/cse", settings):
                    raise jax.errors.JaxRuntimeError("INTERNAL: cse must run")
                if not is_disabled("hlo_passes/reshape-mover", settings):
                    text = text.replace("tanh", "sine")
                return usual(self, text, settings, *more, **options)

            Compiler.compile = compile
            """,
        )
        self.write("m.mlir", module("stablehlo.tanh %0"))
        (culprit,) = self.json(0, "bisect", "m.mlir", "--preload", "needy.py", *XLA)["culprits"]
        self.assertEqual(culprit["pass"], "reshape-mover")

    def test_the_listed_defects_replay(self):
        cases = sorted(DEFECTS.glob("*.case"))
        cases = [str(x) for x in cases if "backend cuda" not in x.read_text()]
        self.assertEqual(len(self.json(1, "check", *cases, *XLA)["findings"]), len(cases))

    def test_a_stage_that_cannot_be_turned_off_is_named(self):
        for case, stage in [("zero_over_zero", "import"), ("power_of_zero", "backend")]:
            (culprit,) = self.json(0, "bisect", str(DEFECTS / f"{case}.case"), *XLA)["culprits"]
            self.assertEqual((culprit["subsystem"], culprit["pass"]), (stage, "mandatory"))

    def test_what_xla_documents_is_no_finding(self):
        self.write(
            "own.case",
            """
            lockstep 1
            input x: f32[4] = [100, 1, -0, 1e-40]
            e = exp(x)
            a = log(e)
            b = add(x, 0)
            c = mul(x, 3)
            h = cast(c, dtype=bf16)
            d = cast(h, dtype=f32)
            return a, b, c, d
            """,
        )
        self.assertGreater(self.json(0, "check", "own.case", *XLA)["judged"], 0.6)

    def test_modules_as_people_save_them(self):
        text = "// a note\n" + module("stablehlo.sine %0")
        for name, encoding in [("a.mlir", "utf-8-sig"), ("b.mlir", "utf-16")]:
            (self.folder / name).write_bytes(text.replace("\n", "\r\n").encode(encoding))
        self.write("typo.mlir", module("stablehlo.sine %0", "stablehlo.sinus %1"))
        self.write("types.mlir", module("stablehlo.sine %0", "stablehlo.not %1"))
        call = "stablehlo.custom_call @run_this(%0) : (tensor<4xf32>) ->"
        self.write("code.mlir", module(call).replace("-> :", "->"))
        self.write("hlo.mlir", "HloModule jit_f")
        self.write("other.mlir", module("arith.negf %0"))
        self.write(
            "tuple.mlir",
            """
            func.func @main(%x: tensor<f32>) -> tuple<tensor<f32>> {
              %0 = stablehlo.tuple %x : tuple<tensor<f32>>
              return %0 : tuple<tensor<f32>>
            }
            """,
        )
        export = "jax.export.export(jax.jit(jax.lax.erf))(1.0).mlir_module_serialized"
        self.python(0, "-c", f"import jax; open('c.mlir', 'wb').write({export})")
        said = self.lockstep(2, "check", ".", "--oracle", "reference", *XLA)
        self.assertEqual(
            re.findall(r"ok +\./(.*)", said), ["a.mlir", "b.mlir", "c.mlir", "tuple.mlir"]
        )
        self.assertRegex(said, "skip .*other.mlir: .*unsupported op")
        self.assertRegex(said, "typo.mlir: line 3: .*sinus")
        self.assertRegex(said, "types.mlir: line 3: .*stablehlo.not")
        self.assertIn("hlo.mlir: this is HLO", said)
        self.assertIn("'run_this' may run any code", said)

    def test_an_input_is_given_in_the_layout_that_the_module_asks_for(self):
        text = module("stablehlo.tanh %0", type="tensor<2x3xf32>")
        self.write("m.mlir", text.replace(">)", '> {mhlo.layout_mode = "{0,1}"})', 1))
        self.lockstep(0, "check", "m.mlir", *XLA)

    def test_500_ops_are_reduced_under_the_users_test(self):
        ops = ["negate", "abs", "sine", "floor"] * 125
        ops[170], ops[320] = "tanh", "cosine"
        self.write("big.mlir", module(*(f"stablehlo.{op} %{i}" for i, op in enumerate(ops))))
        self.write("test.sh", 'grep -q stablehlo.tanh "$1" && grep -q stablehlo.cosine "$1"')
        flags = ("--test", "sh test.sh", "--python", sys.executable, "-o", "small.mlir")
        result = self.json(0, "reduce", "big.mlir", *flags)
        self.assertEqual((result["nodes_before"], result["nodes"]), (500, 2))
        self.assertEqual(ops_in(self.read("small.mlir")), ["tanh", "cosine"])

    def test_each_bitwise_oracle_sees_a_fault_on_its_side(self):
        self.write(
            "fault.py",
            """
            from lockstep_adapter.xla.compiler import Compiler
            usual = Compiler.compile

            def compile(self, text, settings, *more):
                given = {x for k, x in settings.items() if k.startswith("xla_cpu")}
                is_on = given & {"true", "32", "CPU_SCHEDULER_TYPE_CONCURRENCY_OPTIMIZED"}
                if is_on or "aliasing_output" in text:
                    text = text.replace("1.000000e+00", "1.0000001")
                return usual(self, text, settings, *more)

            Compiler.compile = compile
            """,
        )
        lines = ["input x: f32[4] = 3", 'k = stablehlo::constant(value="dense<1.0>", _type=f32(4))']
        lines += ["y = stablehlo::multiply(x, k)", "return y"]
        oracles = ["codegen_split", "copies", "donation", "schedule"]
        for name in [*oracles, "reference"]:
            self.write(
                f"{name}.case", "\n".join(["lockstep 1", f"oracle {name}", "target xla", *lines])
            )
        found = self.json(1, "check", ".", "--preload", "fault.py", *XLA)["findings"]
        self.assertEqual(
            [(x["oracle"], x["signature"]) for x in found], [(x, "wrong bits") for x in oracles]
        )

    def test_a_kernel_may_round_otherwise_in_place(self):
        self.write(
            "sigmoid.py",
            """
            import jax, numpy as np
            x = np.random.RandomState(0).randn(2, 1, 2, 2, 2, 2, 2, 3).astype("f")
            jax.jit(jax.nn.sigmoid)(x)
            """,
        )
        said = self.lockstep(0, "check", "--oracle", "donation", "--", sys.executable, "sigmoid.py")
        self.assertIn("donation: 1 call compared", said)

    def test_each_bitwise_switch_has_an_effect(self):
        self.write("train.py", TRAINING)
        oracles = ["donation", "schedule", "copies", "codegen_split"]
        said = self.lockstep(
            0, "check", "--oracle", ",".join(oracles), "--", sys.executable, "train.py"
        )
        self.assertCountEqual(re.findall(r"(\w+): 1 call compared", said), oracles)

    def test_a_sound_program_computes_the_same_when_checked(self):
        self.write("train.py", TRAINING + "jax.jit(jax.nn.softmax)(weights)")
        plain = re.findall("computed True .*", self.python(0, "train.py"))
        result = self.json(0, "check", "--", sys.executable, "train.py")
        self.assertEqual((result["calls"], result["checked"], result["judged"]), (3, 3, 1))
        self.assertIn(plain[0], self.said)

    def test_a_programs_own_pass_is_blamed_from_within_a_loop(self):
        self.write("train.py", PASS + TRAINING)
        result = self.json(0, "reduce", "-o", "small.case", "--", sys.executable, "train.py")
        self.assertEqual((result["culprits"][0]["pass"], result["nodes"]), ("cheap_tanh", 1))
        self.assertIn("The script exits with 1", self.read("small.issue.md"))
        self.lockstep(1, "check", "small.case", "--preload", "small.preload.py", *XLA)

    def test_a_fault_that_only_a_later_trip_shows_is_taken_out_of_its_loop(self):
        self.write("pass.py", PASS)
        # The first returns what the trip before has computed. The second starts at tanh(0).
        for trip in ("(jnp.tanh(h), h)", "(h + 1, jnp.tanh(h))"):
            scan = f"jax.lax.scan(lambda h, _: {trip}, x, length=3)[1]"
            text = f"jax.jit(lambda x: {scan}).lower(jnp.ones(2)).as_text()"
            self.write(
                "m.mlir", self.python(0, "-c", f"import jax, jax.numpy as jnp; print({text})")
            )
            self.python(
                0,
                "-c",
                f"import numpy; numpy.save('x', numpy.full(2, {int('+' not in trip)}, 'f'))",
            )
            flags = ("--input", "arg0=x.npy", "--preload", "pass.py", "-o", "small.mlir")
            self.json(0, "reduce", "m.mlir", *flags, *XLA)
            self.assertEqual(ops_in(self.read("small.mlir")), ["tanh"])

    def test_a_program_without_jit_is_not_passed(self):
        self.write("eager.py", "import jax.numpy as jnp; print(jnp.ones(2) + 1)")
        self.assertIn(
            "compiled nothing", self.lockstep(2, "check", "--", sys.executable, "eager.py")
        )

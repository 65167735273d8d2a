"""A setting either takes effect, or is refused, or makes the case a skip. Needs torch and ONNX Runtime."""

from __future__ import annotations

import tempfile
import unittest
from pathlib import Path
from typing import Any

from adapter_client import Client, graph_case

SQUARE = [2, 2]
# Matrix products need no C++ kernel, so they compile quickly. The first here can sink past two.
MOVABLE: list[Any] = [("matmul", 0, 0), ("matmul", 0, 0), ("matmul", 2, 0), ("matmul", 3, 1)]
CHAIN: list[Any] = [("matmul", 0, 0), ("matmul", 1, 0)]
# Scalar code, with no probes to build.
QUICK = {"TORCHINDUCTOR_VEC_ISA_OK": "0"}

# Notes `deterministic` as each graph is compiled, in a pass that the bisector is asked about.
OWN_PASS = """
from torch._inductor import config
from torch.fx.passes.graph_transform_observer import GraphTransformObserver

def note(graph):
    with open(__file__ + ".log", "a") as log:
        print(config.deterministic, file=log)

config.post_grad_custom_post_pass = lambda graph: GraphTransformObserver(
    graph.owning_module, "own_pass", "post_grad_passes").apply_graph_pass(note)
"""


def outcomes(results: list[dict[str, Any]]) -> list[str]:
    return [r.get("unsupported", r.get("error", "ran")).partition("\n")[0] for r in results]


class InductorTest(unittest.TestCase):
    client: Client
    users: Path
    log: Path

    @classmethod
    def setUpClass(cls) -> None:
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        (folder / "own.py").write_text(OWN_PASS)
        cls.log, cls.users = folder / "own.py.log", folder / "users"
        cls.users.mkdir()
        cls.client = Client(
            "inductor",
            (str(folder / "own.py"),),
            None,
            TORCHINDUCTOR_CACHE_DIR=f"{cls.users}/inductor",
            TRITON_CACHE_DIR=f"{cls.users}/triton",
            TMPDIR=str(cls.users),
            TORCHINDUCTOR_FX_GRAPH_CACHE="1",
            TORCHINDUCTOR_CUDAGRAPH_OR_ERROR="0",
        )
        cls.addClassCleanup(cls.client.close)

    def test_nothing_is_written_to_the_users_caches(self) -> None:
        self.assertEqual(outcomes(self.client.run([graph_case([9], [("sin", 0)])], {})), ["ran"])
        self.assertEqual(list(self.users.iterdir()), [])

    def test_no_cache_answers_a_second_compile(self) -> None:
        self.client.refusal({})
        self.log.write_text("")
        for _ in range(2):
            self.client.run([graph_case(SQUARE, CHAIN)], {})
        self.assertEqual(len(self.log.read_text().split()), 2)

    def test_reorder_counts_only_where_an_op_moved(self) -> None:
        cases = [graph_case(SQUARE, ops) for ops in (CHAIN, MOVABLE, CHAIN)]
        reordered, idle = (
            self.client.sides("reorder")["actual"],
            "no effect: reordering moved no op",
        )
        self.assertEqual(outcomes(self.client.run(cases, reordered)), [idle, "ran", idle])
        off = reordered | {"disable": "post_grad_passes/reorder_for_locality"}
        results = self.client.run(cases[1:2], off)
        self.assertEqual(outcomes(results), ["no effect: reordering did not run"])

    def test_a_training_graph_is_not_compared_with_itself(self) -> None:
        reordered = self.client.sides("reorder")["actual"]
        has_switch = "reorder_for_locality_in_training" in reordered
        self.assertEqual(
            outcomes(self.client.run([graph_case(SQUARE, MOVABLE, True)], reordered)),
            ["ran" if has_switch else "no effect: this torch does not reorder training graphs"],
        )

    def test_the_backward_graph_gets_the_settings_too(self) -> None:
        self.client.refusal({})
        self.log.write_text("")
        self.client.run([graph_case(SQUARE, CHAIN[:1], True)], {"deterministic": "true"})
        self.assertEqual(self.log.read_text().split(), ["True", "True"])

    def test_the_bitwise_oracles_leave_roundings_as_a_program_gets_them(self) -> None:
        for oracle in ("reorder", "partition", "subprocess"):
            for settings in self.client.sides(oracle).values():
                self.assertNotIn("emulate_precision_casts", settings)

    def test_dynamic_counts_only_where_a_size_stays_symbolic(self) -> None:
        fixed = graph_case(SQUARE, [("expand", 0), ("matmul", 1, 1)])
        cases = [graph_case([1, 1], CHAIN), graph_case(SQUARE, CHAIN), fixed]
        idle = "no effect: every size was specialised"
        results = self.client.run(cases, {"dynamic": "true", "stage": "aot_eager"})
        self.assertEqual(outcomes(results), [idle, "ran", idle])
        self.assertEqual(self.client.sides("dynamic")["expected"], {"dynamic": "false"})

    def test_an_unused_pool_or_partition_is_no_pass(self) -> None:
        for oracle, reason in [
            ("subprocess", "no kernel went to the pool"),
            ("partition", "the graph was not cut"),
        ]:
            settings = {"must_act": self.client.sides(oracle)["actual"]["must_act"]}
            results = self.client.run([graph_case(SQUARE, CHAIN)], settings)
            self.assertEqual(outcomes(results), [f"no effect: {reason}"])

    def test_the_partition_oracle_adds_ops_to_cut_at(self) -> None:
        sides, case = self.client.sides("partition"), graph_case(SQUARE, CHAIN)
        self.assertEqual([side["add_cuts"] for side in sides.values()], ["true", "true"])
        plain, cut = (
            self.client.run([case], {"stage": "eager", "add_cuts": flag})[0]["outputs"]
            for flag in ("false", "true")
        )
        self.assertEqual(plain, cut)
        script = self.client.ask("script", case=case, actual={"add_cuts": "true"})["script"]
        self.assertEqual(script.count("torch.ops.demo.scale("), 2)

    def test_what_could_not_take_effect_is_refused(self) -> None:
        for name, value, said in [
            (
                "disable",
                "post_grad_passes/reorder_for_locallity",
                "mean 'post_grad_passes/reorder_",
            ),
            ("disable", "lowering/*", "mean 'lowerings/*'"),
            ("disable", "lowerings/*,+lowerings/fmodd", "no switch 'lowerings/fmodd'"),
            ("disable", "scheduler", "no switch"),
            ("disable", "lowerings/fmod\rlowerings/add", "no switch"),
            ("disabled_passes", "REMOVE_NOOP_OPZ", "mean 'REMOVE_NOOP_OPS'"),
            ("triton.cudagraphs", "true", "without backend=cuda"),
            ("triton.cudagraph_or_error", "true", "in the environment"),
            ("cpp.simdlen", "384", "no vectors"),
            ("cpp.simdlen", "wide", "is a number"),
        ]:
            with self.subTest(name=name, value=value):
                self.assertIn(said, self.client.refusal({name: value}))
        # Names are checked before a GPU is looked for.
        cut = {"backend": "cuda", "custom_should_partition_ops": "demo::scale,demo::scael"}
        self.assertIn("no op 'demo::scael'; did you mean 'demo::scale'", self.client.refusal(cut))

    def test_real_switches_are_taken_before_any_compile_asks_for_them(self) -> None:
        terms = (
            "lowerings/fmod,+full_default,decomposition/aten.gelu,cudagraphs/*,codegen/cpp.simdlen"
        )
        passes = "post_grad_passes/own_pass,pass_pattern_1,pre_grad_passes/pre_grad_custom_pass\r"
        self.assertEqual(self.client.refusal({"disable": f"{terms}, {passes}"}), "")


class InductorStartTest(unittest.TestCase):
    def start(self, *more: Any, **environment: str) -> Client:
        client = Client("inductor", *more, **QUICK, **environment)
        self.addCleanup(client.close)
        return client

    def test_an_environment_that_replaces_the_compiler_is_refused(self) -> None:
        for name, value in [("TORCHDYNAMO_DISABLE", "1"), ("TORCH_BISECT_BACKEND", "eager")]:
            self.assertIn(name, self.start(**{name: value}).hello.get("invalid", ""))

    def test_dynamo_falling_back_to_eager_is_refused(self) -> None:
        with tempfile.NamedTemporaryFile("w", suffix=".py") as file:
            print('import torch; torch.compiler.set_stance("force_eager")', file=file, flush=True)
            self.assertIn("runs functions eagerly", self.start((file.name,)).refusal({}))

    def test_a_setting_of_a_stage_that_is_left_out_is_refused(self) -> None:
        given = {"stage": "aot_eager", "max_fusion_size": "2"}
        said = self.start((), given).refusal(given)
        self.assertEqual(said, "max_fusion_size has no effect with stage=aot_eager")


class OnnxRuntimeTest(unittest.TestCase):
    def test_disable_names_optimisers_that_exist_and_run(self) -> None:
        client = Client("onnxruntime")
        self.addCleanup(client.close)
        self.assertEqual(client.refusal({"disable": "graph_optimizers/*,+MatMulAddFusion\r"}), "")
        for name in ("MatmulAddFusion", "graph_optimisers/*", "kernels/mandatory", "*"):
            self.assertIn(f"no switch '{name}'", client.refusal({"disable": name}))
        given = {"level": "none", "disable": "MatMulAddFusion"}
        plain = Client("onnxruntime", (), given)
        self.addCleanup(plain.close)
        self.assertIn("no effect with level=none", plain.refusal(given))

"""Runs the script of each oracle and of each kind of failure. Needs torch and ONNX Runtime."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

from adapter_client import Client, floats, graph_case, onnx_case

# Matrix products need no C++ kernel, and scalar code no probes, so a script takes seconds.
SQUARED: list[Any] = [("matmul", 0, 0)]
ONNX_SQUARED = "g (float[2,2] x) => (float[2,2] y) { y = MatMul(x, x) }"
QUICK = {"TORCHINDUCTOR_VEC_ISA_OK": "0"}
# The first element of [[1, 2], [3, 4]] squared.
AT = {"output": 0, "element": 0, "tolerance": 0.01, "baseline": "7", "all_exact": False}
# For each fault of testdata/faults.py: the mismatch, the exit code, and what the script says.
FAILURES: dict[str, tuple[Any, int, str]] = {
    "value": (AT, 1, "expected 7.0 got 14.0"),
    "sign": (AT | {"tolerance": 0, "all_exact": True}, 1, "expected 7.0 got -7.0"),
    "type": (AT | {"dtype": "f32", "shape": [2, 2]}, 1, "got ('float32', [1, 2])"),
    "error": (None, 1, "the planted error"),
    "crash": (None, -signal.SIGABRT, "expected"),
    "hang": (None, -signal.SIGKILL, "hanging"),
}


class ScriptTest(unittest.TestCase):
    def start(self, *more: Any, **environment: str) -> Client:
        client = Client(*more, **QUICK, **environment)
        self.addCleanup(client.close)
        return client

    def script(self, client: Client, case: Any, sides: Any, mismatch: Any) -> str:
        if not mismatch:
            return client.ask("script", case=case, actual=sides["actual"])["script"]
        return client.ask("script", case=case, mismatch=mismatch, **sides)["script"]

    def check(self, script: str, code: int, said: str, fault: str = "") -> str:
        """However it ends, it leaves nothing in the user's caches or temporary folder."""
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "repro.py").write_text(script)
            caches = {"TORCHINDUCTOR_CACHE_DIR": f"{folder}/i", "TRITON_CACHE_DIR": f"{folder}/t"}
            more = {"FAULT": fault, "TMPDIR": folder, "OMP_NUM_THREADS": "3", "PYTHONPATH": ""}
            process: Any = subprocess.Popen(
                [sys.executable, f"{folder}/repro.py"],
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=os.environ | QUICK | caches | more,
                text=True,
            )
            output = ""
            with process:
                for line in process.stdout:
                    output += line
                    if line == "hanging\n":
                        process.kill()
            self.assertEqual(process.returncode, code, script + output)
            self.assertIn(said, output, script)
            self.assertEqual("Traceback" in output, fault == "error", script + output)
            self.assertEqual(os.listdir(folder), ["repro.py"])
        return output

    def test_each_oracle_of_inductor(self) -> None:
        client = self.start("inductor")
        for oracle in client.hello["oracles"]:
            with self.subTest(oracle["name"]):
                sides = client.sides(oracle["name"])
                case = graph_case([2, 2], SQUARED, training=oracle["name"] == "reorder")
                if oracle["name"] == "settings":
                    # A defect of torch's own: deterministic_is_reset in docs/defects.md.
                    self.check(self.script(client, case, sides, None), 1, "'deterministic': (True")
                else:
                    self.check(self.script(client, case, sides, AT), 0, "expected 7.0 got 7.0")

    def test_the_pool_gets_a_cache_of_its_own(self) -> None:
        with tempfile.NamedTemporaryFile("w", suffix=".py") as file:
            file.write("import os\nfrom torch._inductor import config\n")
            show = 'print("cache:", os.environ["TRITON_CACHE_DIR"])'
            print(f"config.post_grad_custom_post_pass = lambda _: {show}", file=file, flush=True)
            client = self.start("inductor", (file.name,))
            case, sides = graph_case([2, 2], SQUARED), client.sides("subprocess")
            output = self.check(self.script(client, case, sides, AT), 0, "cache:")
            self.assertEqual(len({x for x in output.splitlines() if x.startswith("cache:")}), 2)
            # What the run had turned off stays off.
            off = {"actual": {"disable": "post_grad_passes/post_grad_custom_post_pass"}}
            self.assertNotIn("cache:", self.check(self.script(client, case, off, AT), 0, "got 7.0"))

    def test_each_failure_of_inductor(self) -> None:
        # The backend comes from a file that is not the last.
        client = self.start("inductor", ("faulty_backend.py", "faults.py"))
        case, sides = graph_case([2, 2], SQUARED), client.sides("reference")
        for fault, (mismatch, code, said) in FAILURES.items():
            with self.subTest(fault):
                output = self.check(self.script(client, case, sides, mismatch), code, said, fault)
                self.assertIn("threads: 1", output)

    def test_each_oracle_and_failure_of_onnx_runtime(self) -> None:
        case = onnx_case(ONNX_SQUARED, floats([2, 2]))
        client = self.start("onnxruntime", ("faulty_runtime.py",))
        for oracle in client.hello["oracles"]:
            sides = client.sides(oracle["name"])
            for fault, (mismatch, code, said) in FAILURES.items():
                with self.subTest(oracle=oracle["name"], fault=fault):
                    script = self.script(client, case, sides, mismatch)
                    self.check(script, 0, "actual")
                    if oracle["name"] != "unoptimized":
                        self.check(script, code, said, fault)

    def test_a_script_of_onnx_runtime_has_its_options(self) -> None:
        client, case = self.start("onnxruntime"), onnx_case(ONNX_SQUARED, floats([2, 2]))
        chosen = {s["name"]: s["samples"][0] for s in client.hello["settings"] if "samples" in s}
        script = self.script(client, case, {"actual": chosen}, None)
        script += """print(options.graph_optimization_level.name, options.execution_order.name,
            options.intra_op_num_threads, options.enable_mem_reuse,
            options.get_session_config_entry("session.disable_prepacking"))"""
        self.check(script, 0, "ORT_ENABLE_EXTENDED PRIORITY_BASED 2 False 1")

    def test_a_script_shows_the_digits_that_differ(self) -> None:
        client = self.start("inductor", ("faulty_backend.py", "faults.py"))
        exact = AT | {"tolerance": 0, "all_exact": True}
        script = self.script(client, graph_case([2, 2], SQUARED), client.sides("reference"), exact)
        output = self.check(script, 1, "(3, 22.0, 22.000001907348633)", "last_digit")
        self.assertIn("[7.000000953674316, 10.0000009", output)

    def test_a_script_turns_off_a_pattern_and_the_code_generator(self) -> None:
        client = self.start("inductor", ("planted_steps.py",))
        case = graph_case([2, 2], [("cos", 0), ("sin", 0), ("add", 1, 2)])
        at = AT | {"baseline": "1.3818"}
        for disable, code in [("cos_as_tan,cpp_codegen/*", 0), ("cpp_codegen/*", 1)]:
            script = self.script(client, case, {"actual": {"disable": disable}}, at)
            self.check(script, code, "element 0")

    def test_a_script_shows_a_write_past_a_buffer(self) -> None:
        client = self.start("inductor", ("planted_steps.py",))
        case, sides = graph_case([2, 2], [("tanh", 0)]), client.sides("reference")
        self.assertIn("past the end", client.run([case], {})[0]["error"])
        self.check(self.script(client, case, sides, None), 1, "past the end of a buffer", "error")

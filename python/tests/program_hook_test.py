"""An unedited program answers switches under the environment that the adapter gives for it."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from adapter_client import TESTDATA, Client

# Scalar code, with no probes to build.
QUICK = {"TORCHINDUCTOR_VEC_ISA_OK": "0"}
PROGRAM = """
import os, torch, planted_steps
os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.path.abspath("cache")
def note(graph):
    print("fuses", torch._inductor.config.max_fusion_size, "threads", torch.get_num_threads())
options = {"max_fusion_size": 7, "fx_graph_cache": True}
torch._inductor.config.post_grad_custom_pre_pass = note
x = torch.ones(2)
print("right:", torch.compile(lambda x: x.cos(), options=options)(x).allclose(x.cos()))
"""


class ProgramHookTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "own").mkdir()
        (self.folder / "own" / "sitecustomize.py").write_text("print('own hook')")
        self.path = [str(self.folder / "own"), str(TESTDATA)]
        package = str(TESTDATA.parents[1])
        self.client = Client("inductor", PYTHONPATH=":".join([package, *self.path]), **QUICK)
        self.addCleanup(self.client.close)
        self.log = self.folder / "sites"

    def run_program(self, text: str, **more: str) -> str:
        self.log.unlink(missing_ok=True)
        more |= {"LOCKSTEP_SITE_LOG": str(self.log), "TMPDIR": str(self.folder / "own")}
        return subprocess.check_output(
            [sys.executable, "-c", text],
            env=os.environ | QUICK | self.client.hello["program_environment"] | more,
            cwd=self.folder,
            text=True,
        )

    def test_a_program_that_compiles_nothing_is_left_alone(self) -> None:
        said = self.run_program("import sys; print('torch' in sys.modules, sys.path[1:3])")
        self.assertEqual(said, f"own hook\nFalse {self.path}\n")
        said = self.run_program("import sys, torch; print('torch._dynamo' in sys.modules)")
        self.assertEqual(said, "own hook\nFalse\n")
        self.assertFalse(self.log.exists())

    def test_switches_are_listed_and_obeyed(self) -> None:
        switch = "post_grad_passes/cos_as_tan"
        listing = {"LOCKSTEP_IR_LOG": str(self.folder / "ir"), "LOCKSTEP_IR_SWITCH": switch}
        said = self.run_program(PROGRAM, MKL_NUM_THREADS="2", OMP_NUM_THREADS="2", **listing)
        self.assertIn("fuses 7 threads 2\nright: False", said)
        asked = self.log.read_text().split()
        self.assertLessEqual({switch, "scheduler/max_fusion_size", "lowerings/cos"}, set(asked))
        self.assertLessEqual(
            {s.partition("/")[0] for s in asked if "@" not in s}, {*self.client.hello["subsystems"]}
        )
        self.assertIn("aten.tan.default(", (self.folder / "ir").read_text())

        said = self.run_program(PROGRAM, LOCKSTEP_DISABLE=f"{switch},scheduler/max_fusion_size")
        self.assertRegex(said, "fuses 1 .*\nright: True")
        self.assertIn(switch, self.log.read_text().split())
        self.assertEqual(
            [p for p in self.folder.glob("*/**/*") if p.is_file()],
            [self.folder / "own/sitecustomize.py"],
        )

    def test_a_cached_graph_skips_no_pass(self) -> None:
        program = "import torch; torch.compile(lambda x: x @ x)(torch.ones(2, 2))"
        logs = []
        for _ in range(2):
            self.run_program(program, TORCHINDUCTOR_FX_GRAPH_CACHE="1")
            logs.append(self.log.read_text())
        self.assertIn("lowerings/mm", logs[0])
        self.assertEqual(logs[0], logs[1])

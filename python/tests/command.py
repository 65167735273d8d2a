"""A test that runs the command on files of its own."""

import json
import os
import subprocess
import sys
import tempfile
import textwrap
import unittest
from pathlib import Path
from typing import Any

LOCKSTEP = os.path.abspath(os.environ["LOCKSTEP"])
HEAD = "import torch, torch.nn.functional as F\ntorch.manual_seed(0)\naten = torch.ops.aten\n"
# Scalar code, with no probes or headers to build.
QUICK = {"TORCHINDUCTOR_VEC_ISA_OK": "0", "OMP_NUM_THREADS": "1"}


class CommandTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.environment = os.environ | QUICK | {"PYTHONPATH": ""}

    def write(self, name: str, text: str) -> None:
        (self.folder / name).write_text(textwrap.dedent(text).lstrip("\n"))

    def read(self, name: str) -> str:
        return (self.folder / name).read_text()

    def program(self, text: str) -> tuple[str, ...]:
        """The words that run it."""
        self.write("program.py", HEAD + textwrap.dedent(text))
        return "--", sys.executable, "program.py"

    def exits(self, code: int, *command: str) -> str:
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
            check=False,
        )
        self.stdout, self.said = done.stdout, done.stdout + done.stderr
        self.assertEqual(done.returncode, code, self.said)
        return self.said

    def lockstep(self, code: int, *words: str) -> str:
        return self.exits(code, LOCKSTEP, *words)

    def json(self, code: int, subcommand: str, *words: str) -> Any:
        self.lockstep(code, subcommand, "--json", *words)
        return json.loads(self.stdout)

    def python(self, code: int, *words: str) -> str:
        return self.exits(code, sys.executable, *words)

"""A test that runs pytest, or a program, with the package `lockstep` on its path."""

import sys
import textwrap
from pathlib import Path
from xml.etree import ElementTree

from command import LOCKSTEP, CommandTest

PACKAGES = str(Path(__file__).absolute().parents[1])
# A backend that builds nothing, with a pass of its own.
FAULTY = """
import pytest, torch

def cos_as_sin(module):
    for node in module.graph.find_nodes(op="call_method", target="cos"):
        node.target = "sin"

def faulty(module, inputs):
    cos_as_sin(module)
    module.recompile()
    return module.forward

def compiled(function):
    return torch.compile(function, backend=faulty)

x = torch.arange(4.0)
"""


class SuiteTest(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        (self.folder / "tmp").mkdir()
        self.environment |= {
            "LOCKSTEP": LOCKSTEP,
            "PYTHONPATH": PACKAGES,
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTEST_PLUGINS": "lockstep.pytest_plugin,xdist.plugin",
            "TMPDIR": str(self.folder / "tmp"),
        }

    def suite(self, text: str) -> None:
        self.write("test_it.py", FAULTY + textwrap.dedent(text))

    def pytest(self, code: int, *words: str) -> dict[str, str]:
        """Gives for each test that has not passed its outcome, and then the text of that."""
        (self.folder / "junit.xml").unlink(missing_ok=True)
        self.exits(code, sys.executable, "-m", "pytest", "--junitxml=junit.xml", *words)
        if not (self.folder / "junit.xml").exists():
            return {}
        return {
            case.attrib["name"]: f"{outcome.tag}: {outcome.text}"
            for case in ElementTree.parse(self.folder / "junit.xml").iter("testcase")
            for outcome in case
        }

    def left_behind(self) -> list[Path]:
        return [*(self.folder / "tmp").glob("lockstep*")]

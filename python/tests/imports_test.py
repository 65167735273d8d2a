"""The package has no import circle, counting imports in functions and those only for types."""

from __future__ import annotations

import ast
import graphlib
import tempfile
import unittest
from collections.abc import Collection, Iterator
from pathlib import Path

PACKAGE = Path(__file__).absolute().parents[1] / "lockstep_adapter"


def imported_by(path: Path, package: tuple[str, ...], modules: Collection[str]) -> Iterator[str]:
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        if isinstance(node, ast.ImportFrom):
            above = package[: len(package) + 1 - node.level] if node.level else ()
            source = ".".join([*above, *filter(None, [node.module])])
            for alias in node.names:
                yield name if (name := f"{source}.{alias.name}") in modules else source


def circle_in(root: Path) -> set[str]:
    """The modules of one circle, if there is any."""
    parts = {p: p.relative_to(root.parent).with_suffix("").parts for p in root.rglob("*.py")}
    paths = {".".join(parts[path]).removesuffix(".__init__"): path for path in parts}
    assert paths, f"{root} has no modules"
    graph = {name: set(imported_by(path, parts[path][:-1], paths)) for name, path in paths.items()}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return set(error.args[1])
    return set()


class ImportsTest(unittest.TestCase):
    def test_the_package_has_no_circle(self) -> None:
        self.assertEqual(circle_in(PACKAGE), set())
        self.assertEqual(circle_in(PACKAGE.with_name("lockstep")), set())

    def test_each_form_of_import_closes_a_circle(self) -> None:
        for text in [
            "import p.a",
            "from p import a",
            "from .. import a",
            "def f():\n    from ..a import x",
            "if TYPE_CHECKING:\n    from p.a import X",
        ]:
            with self.subTest(text), tempfile.TemporaryDirectory() as folder:
                root = Path(folder, "p")
                (root / "sub").mkdir(parents=True)
                (root / "a.py").write_text("from .sub import x")
                (root / "sub" / "__init__.py").write_text("from .b import x")
                self.assertEqual(circle_in(root), set())
                (root / "sub" / "b.py").write_text(text)
                self.assertEqual(circle_in(root), {"p.a", "p.sub", "p.sub.b"})

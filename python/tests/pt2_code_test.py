"""A .pt2 file runs none of its code. Each payload would make a marker in the test's own folder."""

import collections
import contextlib
import io
import json
import pickle
import sys
import tempfile
import unittest
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch._export.serde.serialize import serialize, serialize_torch_artifact
from torch._subclasses import FakeTensorMode
from torch.export import Dim

from lockstep_adapter.pt2.__main__ import main

PROGRAM, EXAMPLES = "models/model.json", "data/sample_inputs/model.pt"


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.tensor([1.0, 2]))
        self.shift = torch.tensor([3.0, 4])

    # The input has the name of one of the format's own keys.
    def forward(self, metadata: Tensor) -> Tensor:
        return (metadata * self.weight + self.shift)[: metadata.shape[0] // 2].sin()


class Payload:
    def __init__(self, marker: Path) -> None:
        self.marker = marker

    def __reduce__(self) -> Any:
        return open, (str(self.marker), "w")


def saved(item: Any) -> bytes:
    torch.save(item, buffer := io.BytesIO())
    return buffer.getvalue()


class CodeTest(unittest.TestCase):
    program: torch.export.ExportedProgram

    @classmethod
    def setUpClass(cls) -> None:
        warnings.simplefilter("ignore")
        shapes = [{0: Dim.AUTO}]
        cls.program = torch.export.export(Model(), (torch.ones(6, 2),), dynamic_shapes=shapes)

    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.marker, self.case = self.folder / "marker", self.folder / "m.case"
        self.code = f"open({str(self.marker)!r}, 'w')"
        self.reset()

    def reset(self) -> None:
        torch.export.save(self.program, buffer := io.BytesIO())
        with zipfile.ZipFile(buffer) as archive:
            self.entries = {n.partition("/")[2]: archive.read(n) for n in archive.namelist()}

    def edit(self, name: str, change: Callable[[Any], Any]) -> None:
        content = json.loads(self.entries[name])
        change(content)
        self.entries[name] = json.dumps(content).encode()

    def convert(self, code: int, root: str = "m/") -> str:
        with zipfile.ZipFile(self.folder / "m.pt2", "w") as archive:
            for name, data in self.entries.items():
                archive.writestr(root + name, data)
        with contextlib.redirect_stderr(io.StringIO()) as errors:
            actual = main([str(self.folder / "m.pt2"), str(self.case)])
        self.assertFalse(self.marker.exists(), "the payload ran")
        self.assertEqual(actual, code, errors.getvalue())
        return errors.getvalue() if code else self.case.read_text()

    def test_pickled_examples(self) -> None:
        self.entries[EXAMPLES] = saved(((Payload(self.marker),), {}))
        self.assertRegex(self.convert(2), "example inputs hold .*open.* could run code")
        self.entries[EXAMPLES] = pickle.dumps(Payload(self.marker))
        self.assertIn("could run code", self.convert(2))

    def test_a_pickle_within_a_pickle(self) -> None:
        self.entries[EXAMPLES] = saved(saved(((Payload(self.marker),), {})))
        self.convert(2)

    def test_pickled_weights_and_constants(self) -> None:
        for what, file, dumps in (
            ("weights", "weight_9", saved),
            ("constants", "tensor_9", saved),
            ("constants", "opaque_obj_9", pickle.dumps),
        ):
            with self.subTest(file):
                self.reset()
                entry = {"path_name": file, "is_param": False, "use_pickle": True}
                more = {"extra": entry | {"tensor_meta": None}}
                config = f"data/{what}/model_{what}_config.json"
                self.edit(config, lambda c, more=more: c["config"].update(more))
                self.entries[f"data/{what}/{file}"] = dumps(Payload(self.marker))
                self.assertIn("extra is not a plain tensor", self.convert(2))

    def test_older_layouts(self) -> None:
        plain, parts = self.convert(0), serialize(self.program)
        self.entries["data/weights/model.pt"] = parts.state_dict
        self.assertEqual(self.convert(0), plain)
        self.entries["data/weights/model.pt"] = saved({"weight": Payload(self.marker)})
        self.assertIn("could run code", self.convert(2))
        self.entries = {
            "version": b"8.2",
            "serialized_exported_program.json": parts.exported_program,
            "serialized_state_dict.pt": parts.state_dict,
            "serialized_constants.pt": parts.constants,
            "serialized_example_inputs.pt": parts.example_inputs,
        }
        self.assertEqual(self.convert(0, root=""), plain)
        self.entries["serialized_constants.pt"] = saved({"shift": Payload(self.marker)})
        self.assertIn("could run code", self.convert(2, root=""))

    def test_sizes(self) -> None:
        for text in (
            self.code,
            f"Max({self.code!r}, 1)",
            f"Symbol('s0', real={self.code})",
            [self.code],
        ):
            with self.subTest(text):
                self.reset()

                def change(program: Any, text: Any = text) -> None:
                    tensor = program["graph_module"]["graph"]["tensor_values"]["metadata"]
                    tensor["sizes"][0]["as_expr"]["expr_str"] = text

                self.edit(PROGRAM, change)
                self.assertIn("a size is not arithmetic", self.convert(2))

    def test_names(self) -> None:
        name = json.dumps(f"x={self.code}").encode()
        text = self.entries[PROGRAM].replace(b'"name": "metadata"', b'"name": ' + name)
        self.entries[PROGRAM] = text.replace(b'"metadata": {"dtype"', name + b': {"dtype"')
        self.assertIn("a name is not a plain word", self.convert(2))

    def test_modules_guards_and_further_models_are_not_touched(self) -> None:
        plain = self.convert(0)
        (self.folder / "named_by_the_model.py").write_text(self.code)
        sys.path.append(str(self.folder))
        self.addCleanup(sys.path.pop)
        factory = {"default_factory_module": "named_by_the_model", "default_factory_name": "x"}
        context = factory | {"dict_context": []}
        tree = {"type": "collections.defaultdict", "context": context, "children_spec": []}

        def change(program: Any) -> None:
            signature = program["graph_module"]["module_call_graph"][0]["signature"]
            signature["out_spec"], program["guards_code"] = json.dumps([1, tree]), [self.code]

        self.edit(PROGRAM, change)
        self.entries["data/aotinductor/model/model.so"] = b"not a library"
        self.assertEqual(self.convert(0), plain)

    def test_ops_that_write_files(self) -> None:
        path = {"as_string": str(self.marker)}
        for target, arguments in (
            ("torch.ops.aten.save.default", {"item": {"as_int": 1}, "filename": path}),
            (
                "torch.ops.aten.from_file.default",
                {"filename": path, "shared": {"as_bool": True}, "size": {"as_int": 1}},
            ),
            ("torch.os.mkdir", {"path": path}),
        ):
            with self.subTest(target):
                self.reset()
                inputs = [{"name": name, "arg": arg, "kind": 1} for name, arg in arguments.items()]
                node = {
                    "target": target,
                    "inputs": inputs,
                    "outputs": [{"as_none": True}],
                    "metadata": {},
                    "name": "n",
                }
                self.edit(
                    PROGRAM, lambda p, n=node: p["graph_module"]["graph"]["nodes"].insert(0, n)
                )
                self.assertRegex(self.convert(2), "could read or write a file|is not an op")

    def test_ordinary_examples_still_load(self) -> None:
        self.entries[EXAMPLES] = saved(((collections.OrderedDict(x=torch.ones(6, 2)),), {}))
        self.assertIn("input metadata: f32[6, 2] = [1.0,", self.convert(0))
        with FakeTensorMode():
            fake = torch.ones(6, 2)
        self.entries[EXAMPLES] = serialize_torch_artifact(((fake,), {}))
        self.assertIn("input metadata: f32[6, 2]\n", self.convert(0))

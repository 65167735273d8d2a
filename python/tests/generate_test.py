"""Open graphs from torch's own catalogue: what they hold, and that a fault in them is found."""

import json
import sys

from adapter_client import Client
from command import QUICK, CommandTest

# It forgets `alpha`, which no graph of Lockstep's ops has.
BACKEND = """
def backend(graph, inputs):
    for node in graph.graph.nodes:
        node.kwargs = {key: value for key, value in node.kwargs.items() if key != "alpha"}
    graph.recompile()
    return graph.forward
"""
ENDLESS = """
from lockstep_adapter import patience
from lockstep_adapter.inductor.calls.call import Run
patience.MOST_SECONDS = 0.1
Run.forward = lambda *_: all(iter(lambda: 1, 0))
"""
AS_ON_A_GPU = """
import time
from lockstep_adapter.inductor.adapter import Inductor
Inductor.may_fork = lambda _: False
Run.forward = lambda *_: time.sleep(1e6)
"""


class GenerateTest(CommandTest):
    def test_cases_repeat_and_cover_the_situations(self):
        client = Client("inductor", **QUICK)
        self.addCleanup(client.close)

        def make(index, **more):
            asked = {"seed": 0, "nodes": 0, "ops": [], "dtypes": [], "settings": {}} | more
            return client.ask("generate", index=index, **asked) | {"id": 0}

        cases = [make(index) for index in range(60)]
        self.assertEqual(make(0), cases[0])
        self.assertNotEqual(make(0, parent=cases[1])["open"], cases[1]["open"])
        steps = [step for case in cases for step in case["open"]["steps"]]
        self.assertGreater(len({step["op"] for step in steps}), 120)
        self.assertTrue(any(len(case["open"]["calls"]) > 2 for case in cases))
        self.assertTrue(any(step["op"].endswith("_") for step in steps))
        text = json.dumps(cases)
        for word in ("grad", "strides", "out", "_foreach", "aten::", "dynamic", "number"):
            self.assertIn(word, text)

    def test_for_a_gpu_no_step_is_left_on_the_cpu(self):
        client = Client("inductor", **QUICK)
        self.addCleanup(client.close)
        asked = {"seed": 0, "nodes": 3, "dtypes": [], "settings": {"backend": "cuda"}}
        for index in range(6):
            case = client.ask("generate", index=index, ops=["aten::full", "aten::to"], **asked)
            self.assertNotIn('"cpu"', json.dumps(case))
            for step in case["open"]["steps"]:
                self.assertTrue(step["op"] != "torch::full" or '"cuda"' in json.dumps(step))

    def test_a_reference_that_never_ends_is_no_hang_of_the_compiler(self):
        for i, more in enumerate(["", AS_ON_A_GPU]):
            self.write("endless.py", ENDLESS + more)
            said = self.lockstep(
                2,
                *("fuzz", "--target", "inductor", "--python", sys.executable, "--cases", "2"),
                *("--preload", "endless.py", "--oracle", "reference", "--ops", "aten::tanh"),
                *("--out", f"run{i}"),
            )
            self.assertIn("the reference takes too long", said)

    def test_a_fault_in_a_rare_argument_is_found_and_reduced(self):
        self.write("forgetful.py", BACKEND)
        told = self.json(
            1,
            *("fuzz", "--target", "inductor", "--python", sys.executable),
            *(
                "--preload",
                "forgetful.py",
                "--oracle",
                "reference",
                "--ops",
                "aten::sub,aten::tanh",
            ),
            *("--dtypes", "f32", "--cases", "24", "--findings", "1", "--jobs", "1"),
        )
        (finding,) = told["findings"]
        self.assertEqual((finding["signature"], finding["nodes"]), ("wrong value", 1))
        self.assertIn("alpha=", self.read(finding["case"]))
        self.assertIn("exits with 1", self.read(finding["attachments"][1]))
        self.assertIn("op/aten::tanh/f32", told["reached"])

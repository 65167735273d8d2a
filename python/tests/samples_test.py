"""Each value that an adapter offers for random settings is accepted, and changes no result."""

from __future__ import annotations

import unittest

from adapter_client import Client, floats, graph_case, onnx_case, values

from lockstep_adapter import Json


def samples_of(client: Client) -> dict[str, list[str]]:
    return {s["name"]: s["samples"] for s in client.hello["settings"] if "samples" in s}


class SamplesTest(unittest.TestCase):
    def check(self, client: Client, case: Json) -> None:
        samples = samples_of(client)
        for setting in client.hello["settings"]:
            for value in setting.get("samples", []):
                self.assertNotEqual(value, setting["default"])
                self.assertNotIn("in_case", setting)
                self.assertEqual(client.refusal({setting["name"]: value}), "")
        expected = values(client.run([case], {})[0])
        for end in (0, -1):
            settings = {name: choices[end] for name, choices in samples.items()}
            for got, want in zip(values(client.run([case], settings)[0]), expected, strict=True):
                self.assertAlmostEqual(got, want, places=4)

    def test_inductor(self) -> None:
        client = Client("inductor")
        self.addCleanup(client.close)
        self.assertGreater(len(samples_of(client)), 12)
        self.check(client, graph_case([5, 5], [("sin", 0), ("matmul", 1, 1), ("mul", 2, 1)], True))

    def test_inductor_offers_none_that_could_not_act(self) -> None:
        client = Client("inductor", (), {"stage": "aot_eager"})
        self.addCleanup(client.close)
        self.assertEqual(samples_of(client), {})

    def test_onnx_runtime(self) -> None:
        client = Client("onnxruntime")
        self.addCleanup(client.close)
        graph = "g (float[5,5] x) => (float[5,5] y) { s = Sin(x) p = MatMul(s, s) y = Add(p, s) }"
        self.check(client, onnx_case(graph, floats([5, 5])))

"""For --preload: ONNX Runtime's optimised sessions go wrong in the way that FAULT names."""

from typing import Any

import onnxruntime
from faults import spoil

usual = onnxruntime.InferenceSession.run


def run(session: Any, *arguments: Any) -> Any:
    level = session.get_session_options().graph_optimization_level
    results = usual(session, *arguments)
    plain = level == onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return results if plain else [spoil(result) for result in results]


onnxruntime.InferenceSession.run = run

"""An optimised model as text, with one line for each constant and each node."""

from __future__ import annotations

import hashlib

MOST_LISTED_ELEMENTS = 16


def model_text(path: str) -> str | None:
    """None without the package onnx, which ONNX Runtime does not need."""
    try:
        import onnx
        import onnx.numpy_helper
    except ImportError:
        return None
    graph, lines = onnx.load(path).graph, []
    # They are saved in the order of a hash table.
    for tensor in sorted(graph.initializer, key=lambda tensor: tensor.name):
        array = onnx.numpy_helper.to_array(tensor)
        if array.size > MOST_LISTED_ELEMENTS:
            values = "sha256 " + hashlib.sha256(array.tobytes()).hexdigest()[:16]
        else:
            values = f"[{', '.join(map(str, array.flat))}]"
        lines.append(f"const {tensor.name!a}: {array.dtype}{list(array.shape)} = {values}")
    del graph.initializer[:], graph.value_info[:]
    for node in graph.node:
        node.name = ""
        node.attribute.sort(key=lambda attribute: attribute.name)
    return "\n".join([*lines, onnx.printer.to_text(graph), ""])

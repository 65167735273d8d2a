"""For --preload: plants the fault that $FAULT names in Inductor or in ONNX Runtime's optimised side.

`zeros`, `constant` and `gain` spoil the float outputs. `inner0` scales the middle layer, `inner1`
the next, and so on; how far that moves the first output, as a share of its norm, goes to $FAULT_LOG.
Inductor keeps its kernels in $FAULT_CACHE.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

FAULT = os.environ["FAULT"]
LAYER = int(FAULT.removeprefix("inner")) if FAULT.startswith("inner") else None
INNER_GAIN = 1.0001
LAYER_OPS = ("MatMul", "Gemm", "Conv", "LSTM")
SPOIL: dict[str, Callable[[Any], Any]] = {
    "zeros": lambda y: y * 0,
    "constant": lambda y: y * 0 + y.mean(),
    "gain": lambda y: y * 1.1,
}
spoil = SPOIL.get(FAULT, lambda y: y)


def log_effect(sound: Any, faulty: Any) -> None:
    effect = (((faulty - sound) ** 2).sum() / (sound**2).sum()) ** 0.5
    Path(os.environ["FAULT_LOG"]).write_text(f"{float(effect):.1e}")


def plant_in_onnxruntime() -> None:
    import onnx
    import onnxruntime

    session = onnxruntime.InferenceSession

    class Session:
        def __init__(self, model: bytes, options: Any, **rest: Any) -> None:
            plain = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
            self.optimised = options.graph_optimization_level != plain
            self.sound = self.faulty = session(model, options, **rest)
            if self.optimised and LAYER is not None:
                self.faulty = session(with_inner_gain(model, LAYER), options, **rest)

        def __getattr__(self, name: str) -> Any:
            return getattr(self.faulty, name)

        def run(self, *arguments: Any) -> Any:
            outputs = self.faulty.run(*arguments)
            if self.faulty is not self.sound:
                log_effect(self.sound.run(*arguments)[0], outputs[0])
            return [spoil(y) if self.optimised and y.dtype.kind == "f" else y for y in outputs]

    def with_inner_gain(data: bytes, layer: int) -> Any:
        model = onnx.load_from_string(data)
        nodes = model.graph.node
        layers = [i for i, node in enumerate(nodes) if node.op_type in LAYER_OPS]
        place = layers[(len(layers) // 2 + layer) % len(layers)]
        name, nodes[place].output[0] = nodes[place].output[0], "unscaled"
        gain = onnx.helper.make_tensor("gain", onnx.TensorProto.FLOAT, [], [INNER_GAIN])
        model.graph.initializer.append(gain)
        nodes.insert(place + 1, onnx.helper.make_node("Mul", ["unscaled", "gain"], [name]))
        return model.SerializeToString()

    onnxruntime.InferenceSession = Session


def faulty_inductor(module: Any, inputs: list[Any]) -> Any:
    import torch
    from torch._inductor.compile_fx import compile_fx

    if LAYER is not None:
        sound = module(*[x.clone() for x in inputs])[0]
        kinds = ("linear", "conv1d", "conv2d", "matmul")
        layers = [n for n in module.graph.nodes if getattr(n.target, "__name__", "") in kinds]
        layer = layers[(len(layers) // 2 + LAYER) % len(layers)]
        with module.graph.inserting_after(layer):
            scaled = module.graph.call_function(torch.mul, (layer, INNER_GAIN))
        layer.replace_all_uses_with(scaled, lambda user: user is not scaled)
        module.recompile()
        log_effect(sound, module(*[x.clone() for x in inputs])[0])
    # One model is compiled for each fault, mostly to the same kernels.
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = os.environ["FAULT_CACHE"]
    compiled: Any = compile_fx(module, inputs, config_patches={"fx_graph_cache": True})
    return lambda *values: [spoil(y) if y.is_floating_point() else y for y in compiled(*values)]


if "torch" in sys.modules:
    backend = faulty_inductor
else:
    plant_in_onnxruntime()

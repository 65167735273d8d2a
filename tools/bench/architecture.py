"""An ordinary program around one real architecture with random weights, for `lockstep check`.

    python architecture.py NAME infer|train [--device cuda] [--dtype bfloat16]

It prints a digest of all that it computed, its time and its peak memory.
"""

import argparse
import hashlib
import resource
import time
from collections.abc import Callable
from typing import Any

import torch

SMALL = {"num_hidden_layers": 2, "hidden_size": 64, "num_attention_heads": 4, "vocab_size": 500}
DECODER = SMALL | {"intermediate_size": 128, "num_key_value_heads": 2}
BILLION = {
    "num_hidden_layers": 16,
    "hidden_size": 2048,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "intermediate_size": 8192,
    "vocab_size": 32000,
}
# The class, and its configuration.
LANGUAGE: dict[str, tuple[str, dict[str, Any]]] = {
    "bert": ("BertForMaskedLM", SMALL | {"intermediate_size": 128}),
    "gpt2": ("GPT2LMHeadModel", SMALL),
    "llama": ("LlamaForCausalLM", DECODER),
    "llama-1b": ("LlamaForCausalLM", BILLION),
    "mixtral": ("MixtralForCausalLM", DECODER | {"num_local_experts": 4}),
    "gemma2": ("Gemma2ForCausalLM", DECODER | {"head_dim": 16}),
    "neox": ("GPTNeoXForCausalLM", SMALL | {"intermediate_size": 128}),
    "t5": (
        "T5ForConditionalGeneration",
        SMALL | {"d_ff": 128, "d_kv": 16, "decoder_start_token_id": 0},
    ),
}
VISION: dict[str, Callable[[Any], Any]] = {
    "resnet18": lambda models: models.resnet18(num_classes=10),
    "mobilenet_v2": lambda models: models.mobilenet_v2(num_classes=10, width_mult=0.25),
    "squeezenet": lambda models: models.squeezenet1_1(num_classes=10),
    "shufflenet": lambda models: models.ShuffleNetV2([2, 2, 2], [24, 48, 96, 192, 256], 10),
    "vit": lambda models: models.VisionTransformer(64, 16, 2, 4, 64, 128, num_classes=10),
    "swin": lambda models: models.SwinTransformer(
        [4, 4], 32, [2, 2], [2, 4], [4, 4], num_classes=10
    ),
    "convnext": lambda models: models.ConvNeXt(
        [models.convnext.CNBlockConfig(32, 64, 2), models.convnext.CNBlockConfig(64, None, 2)],
        stochastic_depth_prob=0.1,
        num_classes=10,
    ),
}
NAMES = [*LANGUAGE, *VISION, "transformer"]


def build(name: str, dtype: torch.dtype) -> tuple[Any, Callable[[Any], Any]]:
    """The model, and a function that gives its loss on a new batch."""
    if name in LANGUAGE:
        import transformers

        kind = getattr(transformers, LANGUAGE[name][0])
        shape = (2, 256) if name == "llama-1b" else (2, 24)

        def on_text(model: Any) -> Any:
            tokens = torch.randint(3, 500, shape)
            return model(input_ids=tokens, labels=tokens).loss

        return kind(kind.config_class(**LANGUAGE[name][1])), on_text
    if name == "transformer":
        on_rows = lambda model: (
            model(*torch.randn(2, 4, 10, 64, dtype=dtype))[..., 0].square().mean()
        )
        return torch.nn.Transformer(64, 4, 2, 2, 128, batch_first=True), on_rows
    import torchvision

    def on_images(model: Any) -> Any:
        images, labels = torch.randn(8, 3, 64, 64, dtype=dtype), torch.randint(10, (8,))
        return torch.nn.functional.cross_entropy(model(images), labels)

    return VISION[name](torchvision.models), on_images


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=NAMES)
    parser.add_argument("mode", choices=["infer", "train"])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--steps", type=int, default=3)
    given = parser.parse_args()
    torch.manual_seed(0)
    dtype, training = getattr(torch, given.dtype), given.mode == "train"
    with torch.device(given.device):
        model, loss_of = build(given.name, dtype)
    compiled = torch.compile(model.to(dtype).train(training))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    digest, seconds = hashlib.sha1(), []
    for _ in range(given.steps):
        start = time.monotonic()

        # Only the data is made under the device's mode, which Dynamo would have to trace.
        def call(*args: Any, **kwargs: Any) -> Any:
            torch.set_default_device(None)
            return compiled(*args, **kwargs)

        torch.set_default_device(given.device)
        with torch.set_grad_enabled(training):
            loss = loss_of(call)
        if training:
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        digest.update(repr(loss.item()).encode())
        seconds.append(round(time.monotonic() - start, 3))
    digest.update(repr([x.double().sum().item() for x in model.state_dict().values()]).encode())
    held = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10
    peak = torch.cuda.max_memory_allocated() if given.device == "cuda" else held
    millions = sum(x.numel() for x in model.parameters()) / 1e6
    print(
        f"digest {digest.hexdigest()[:12]} seconds {seconds} peak {peak >> 20} MiB {millions:.1f}M"
    )


if __name__ == "__main__":
    main()

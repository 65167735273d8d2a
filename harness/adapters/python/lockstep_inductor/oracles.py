"""The comparisons that Inductor is held to."""

from __future__ import annotations

from lockstep_adapter import Json, Settings

from .settings import Options

EAGER = {"label": "eager", "settings": {"stage": "eager"}}
GPU = {"backend": "cuda"}


def describe_oracles(options: Options) -> list[Json]:
    def exact(label: str, settings: Settings) -> Json:
        # Without these two, Inductor does not mean to give the same bits twice.
        steady = {"deterministic": "true", "emulate_precision_casts": "true"}
        return {"label": label, "settings": options.known(steady | settings)}

    def reorder(value: str) -> Settings:
        return {"reorder_for_locality": value, "reorder_for_locality_in_training": value}

    captured = {"triton.cudagraphs": "true"}
    cut = {"graph_partition": "true", "custom_should_partition_ops": "demo::scale"}
    return [
        {
            "name": "settings",
            "help": "Inductor's config is the same after a compile",
            "once": True,
            "actual": {
                "label": "compiled",
                "settings": {"check_settings": "true"} | options.known({"deterministic": "true"}),
            },
        },
        {
            "name": "reference",
            "help": "compiled against eager",
            "expected": EAGER,
            "actual": {"label": "compiled"},
        },
        {
            "name": "reorder",
            "help": "reorder_for_locality on against off, bit for bit",
            "period": 15,
            "bitwise": True,
            "expected": exact("in source order", reorder("false")),
            "actual": exact("reordered", reorder("true")),
        },
        {
            "name": "dynamic",
            "help": "dynamic shapes against static ones",
            "period": 32,
            "expected": {"label": "with static shapes"},
            "actual": {"label": "with dynamic shapes", "settings": {"dynamic": "true"}},
        },
        {
            "name": "partition",
            "help": "graph_partition at custom ops on against off, bit for bit",
            "period": 8,
            "bitwise": True,
            "only_with": GPU,
            "expected": exact("whole", captured | {"graph_partition": "false"}),
            "actual": exact("partitioned", captured | cut),
        },
        {
            "name": "subprocess",
            "help": "kernels compiled in the process pool against in process, bit for bit",
            "period": 16,
            "bitwise": True,
            "only_with": GPU,
            "expected": exact("in process", {"compile_threads": "1"}),
            "actual": exact("in the pool", {"compile_threads": "2"}),
        },
        {
            "name": "eager",
            "help": "eager against the float64 baseline",
            "period": 0,
            "actual": EAGER,
        },
    ]

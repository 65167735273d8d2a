"""The comparisons that Inductor is held to."""

from __future__ import annotations

from lockstep_adapter import Json, Settings

from .settings import Options

EAGER = {"label": "eager", "settings": {"stage": "eager"}}
GPU = {"backend": "cuda"}


def describe_oracles(options: Options, given: Settings) -> list[Json]:
    def offered(settings: Settings) -> Settings:
        """Those that this torch has. `must_act` skips the cases that would have needed another."""
        known = {setting["name"] for setting in options.describe()}
        return {name: value for name, value in settings.items() if name in known}

    def unless_given(settings: Settings) -> Settings:
        return {name: value for name, value in offered(settings).items() if name not in given}

    # Otherwise timings choose how sums are split. Nothing else is set: `emulate_precision_casts`,
    # for one, would hide the changed roundings that a program under the defaults gets.
    steady = unless_given({"deterministic": "true"})

    def exact(label: str, settings: Settings, must_act: str = "") -> Json:
        watched = {"must_act": must_act} if must_act else {}
        return {"label": label, "settings": steady | offered(settings) | watched}

    def reorder(value: str) -> Settings:
        return {"reorder_for_locality": value, "reorder_for_locality_in_training": value}

    # Inductor cuts only at ops that it does not lower. Unless the user names some, they are added.
    added = {} if "custom_should_partition_ops" in given else {"add_cuts": "true"}
    captured = {"triton.cudagraphs": "true"} | added
    cut = {"graph_partition": "true"} | unless_given({"custom_should_partition_ops": "demo::scale"})
    return [
        {
            "name": "settings",
            "help": "Inductor's config is the same after a compile",
            "once": True,
            "actual": {
                "label": "compiled",
                "settings": {"check_settings": "true"} | steady,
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
            "actual": exact("reordered", reorder("true"), "reorder"),
        },
        {
            "name": "dynamic",
            "help": "dynamic shapes against static ones",
            "period": 32,
            "expected": {"label": "with static shapes", "settings": {"dynamic": "false"}},
            "actual": {"label": "with dynamic shapes", "settings": {"dynamic": "true"}},
        },
        {
            "name": "partition",
            "help": "graph_partition at custom ops on against off, bit for bit",
            "period": 8,
            "bitwise": True,
            "only_with": GPU,
            "expected": exact("whole", captured | {"graph_partition": "false"}),
            "actual": exact("partitioned", captured | cut, "partition"),
        },
        {
            "name": "subprocess",
            "help": "kernels compiled in the process pool against in process, bit for bit",
            "period": 16,
            "bitwise": True,
            "only_with": GPU,
            "expected": exact("in process", {"compile_threads": "1"}),
            "actual": exact("in the pool", {"compile_threads": "2"}, "pool"),
        },
        {
            "name": "eager",
            "help": "eager against the float64 baseline",
            "period": 0,
            "actual": EAGER,
        },
    ]

"""Entries of the config that any graph can take, and that change a result only by rounding.

Those that choose by timing, such as `max_autotune`, are left out, since a run must repeat.
"""

from __future__ import annotations

from torch._inductor import config
from torch._inductor.cpu_vec_isa import pick_vec_isa

from lockstep_adapter import Json, Settings

from .settings import FLAG, STAGES, Options, device_of

FLAGS = """
aggressive_fusion allow_buffer_reuse comprehensive_padding conv_1x1_as_mm cpp.dynamic_threads
cpp.enable_loop_tail_vec cpp.enable_tiling_heuristics emulate_precision_casts
force_layout_optimization inplace_buffers joint_graph_constant_folding loop_ordering_after_fusion
memory_planning pattern_matcher pick_loop_orders reorder_for_locality reorder_for_peak_memory
split_reductions
""".split()
SAMPLES = dict.fromkeys(FLAGS, FLAG) | {
    "cpp.max_horizontal_fusion_size": ["1"],
    "cpp.simdlen": ["1", "256"],
    "max_fusion_size": ["1", "4"],
    "realize_opcount_threshold": ["1", "100"],
    "realize_reads_threshold": ["1", "16"],
    "unroll_reductions_threshold": ["1", "32"],
}


def takes_effect(name: str, value: str, options: Options) -> bool:
    patch = options.patch({name: value})
    if name == "cpp.simdlen":
        usual = pick_vec_isa()
        with config.patch(patch):
            picked = pick_vec_isa()
        if picked is usual or not (picked or value == "1"):
            return False
    # A variable in the environment may hold it at another value.
    with config.patch(patch):
        held = config
        for part in name.split("."):
            held = getattr(held, part)
    return bool(held == patch[name])


def with_samples(setting: Json, options: Options, given: Settings) -> Json:
    name, backend = setting["name"], options.backend(given)
    lacks_inductor = backend != "inductor" and backend in STAGES.values()
    if lacks_inductor or (name.startswith("cpp.") and device_of(given) != "cpu"):
        return setting
    others = [value for value in SAMPLES.get(name, []) if value != setting["default"]]
    samples = [value for value in others if takes_effect(name, value, options)]
    return setting | {"samples": samples} if samples else setting

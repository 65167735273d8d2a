"""The parts of torch.compile that have switches. Nothing here needs torch."""

from lockstep_adapter import Json

# In the order in which to suspect them. Turning off a later one hides more that is not its fault.
ORDER = [
    "backend",
    "caches",
    "pre_grad_passes",
    "joint_graph_passes",
    "post_grad_passes",
    "cudagraphs",
    "scheduler",
    "codegen",
    "cpp_codegen",
    "lowerings",
    "decomposition",
]
# A hit in the cache of whole graphs, and the compiling of a graph at all.
CACHE_SWITCH, GRAPH_SWITCH = "caches/fx_graph_cache", "graphs/compile"
# Without Inductor, and then without the C++ compiler.
SHORT_CUTS = [{"stage": "aot_eager_decomp_partition"}, {"disable": "cpp_codegen/kernels"}]
SCHEDULER_HOOKS = ["_pre_fusion_custom_pass", "_post_fusion_custom_pass"]
# Entries of the config, and the values that turn them off. Inductor's own bisector lacks these.
SETTING_SWITCHES: Json = {
    "codegen/cpp.simdlen": 1,
    "scheduler/max_fusion_size": 1,
    "scheduler/allow_buffer_reuse": False,
    "scheduler/inplace_buffers": False,
    "scheduler/reorder_for_peak_memory": False,
    "scheduler/split_reductions": False,
    "scheduler/loop_ordering_after_fusion": False,
    "scheduler/layout_optimization": False,
    "scheduler/comprehensive_padding": False,
}

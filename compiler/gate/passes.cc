#include "compiler/gate/passes.h"

#include <algorithm>

namespace lockstep {

const std::vector<PassInfo>& BuiltinPasses() {
  static const auto* const passes = new std::vector<PassInfo>{
      {"pre_grad_passes", "dce", "Removes unused nodes.", {"remove"}},
      {"pre_grad_passes", "simplify_layers", "Rewrites patterns of composite ops."},
      {"autograd", "functionalize", "Turns the writes of a training graph into new values."},
      {"autograd", "differentiate", "Builds the joint graph."},
      {"decompositions", "decompose", "Replaces composite ops by primitives."},
      {"joint_graph_passes",
       "constant_folding",
       "Computes what is known at compile time.",
       {"fold"}},
      {"joint_graph_passes", "simplify", "Applies exact algebraic identities."},
      {"joint_graph_passes", "cse", "Merges equal nodes.", {"merge"}},
      {"autograd", "split", "Cuts the joint graph into forward and backward.", {"recompute"}},
      {"post_grad_passes", "simplify_views", "Merges and removes views."},
      {"post_grad_passes",
       "reuse_packed",
       "Reads a value from the copy that a convolution has made of it.",
       {"reuse"}},
      {"post_grad_passes", "sweep", "Removes what rewrites left unused.", {"remove"}},
      {"post_grad_passes",
       "reinplace",
       "Updates a tensor in place at its last use.",
       {"slice_update", "scatter"}},
      {"post_grad_passes",
       "reorder_for_locality",
       "Sinks producers to their first users.",
       {"sink"},
       "reorder_for_locality=false"},
      {"lowerings", "lower", "Turns nodes into loops over buffers."},
      {"lowerings",
       "unroll",
       "Spells out a short reduction or product for each element.",
       {"window", "product"}},
      {"lowerings", "merge_sort", "Sorts a line by merging runs.", {"rank", "top", "scatter"}},
      {"lowerings",
       "fuse_attention",
       "Computes attention on a matrix unit without storing its scores.",
       {"fuse", "skip_masked"}},
      {"lowerings",
       "pack_operands",
       "Copies an operand into the order in which a matrix unit reads it.",
       {"channels_last", "operand"}},
      {"lowerings", "simplify_indices", "Removes divisions from addresses.", {"simplify"}},
      {"lowerings", "split_reduction", "Reduces a long axis in chunks.", {"split"}},
      {"fusion", "inline", "Computes a value where it is read.", {"inline"}},
      {"fusion",
       "fuse",
       "Joins loops into one kernel.",
       {"vertical", "horizontal", "epilogue", "before_matmul", "band"}},
      {"scheduling", "peak_memory", "Runs kernels that free memory early.", {"hoist"}},
      {"partition",
       "graph_partition",
       "Cuts the schedule into parts to capture.",
       {"group", "cut", "capture"},
       "graph_partition=false"},
      {"memory_planning", "reuse_buffers", "Gives a dead buffer's memory to a new one.", {"reuse"}},
      {"codegen", "tile_matmul", "Stages a matmul through shared memory.", {"tile"}},
      {"codegen",
       "async_copy",
       "Copies a matrix unit's operands to shared memory without a thread's registers.",
       {"copy"}},
      {"codegen", "tile_transpose", "Turns a transposed operand in shared memory.", {"tile"}},
      {"codegen", "vectorize", "Loads and stores several elements at once.", {"vectorize"}},
      {"codegen", "narrow_indices", "Computes indices in fewer than 64 bits.", {"narrow"}},
      {"codegen", "share_kernels", "Compiles equal kernels once.", {"share"}},
      {"codegen", "generate", "Maps loops to threads, waves and blocks."},
      {"codegen", "emit", "Writes HIP text and builds it."},
      {"settings", "autotune", "Picks another launch configuration.", {"pick"}, "autotune=false"},
  };
  return *passes;
}

const PassInfo* FindPass(absl::string_view name) {
  for (const PassInfo& pass : BuiltinPasses()) {
    if (pass.name == name) return &pass;
  }
  return nullptr;
}

std::string ShownBy(const std::string& pass) {
  const PassInfo* info = FindPass(pass);
  if (info == nullptr) return pass;
  if (info->subsystem == "codegen") return "generate";
  return info->subsystem == "lowerings" || pass == "inline" ? "lower" : pass;
}

std::vector<std::string> Subsystems() {
  std::vector<std::string> names;
  for (const PassInfo& pass : BuiltinPasses()) {
    if (std::find(names.begin(), names.end(), pass.subsystem) == names.end())
      names.push_back(pass.subsystem);
  }
  return names;
}

}  // namespace lockstep

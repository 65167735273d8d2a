#include "harness/generator/profile.h"

#include "harness/generator/shapes.h"

namespace lockstep {
namespace {

int WeightOf(DType dtype, bool portable) {
  // Other compilers have a path of their own for each narrow dtype, and use it seldom.
  if (portable)
    return dtype == DType::kF32 ? 16 : dtype == DType::kBool ? 2 : IsFloat(dtype) ? 4 : 3;
  if (dtype == DType::kF32) return 24;
  if (IsFloat(dtype)) return 5;
  return dtype == DType::kI32 || dtype == DType::kI64 ? 3 : 1;
}

}  // namespace

Profile RandomProfile(Choices& choices, const GeneratorOptions& options) {
  Profile profile = {.portable = options.portable, .large = options.large};
  // An adapter lists every op, so most are found by their whole name.
  const absl::flat_hash_set<absl::string_view> listed(options.ops.begin(), options.ops.end());
  for (const OpDef& op : BuiltinOps()) {
    const auto names = [&](const std::string& pattern) { return NamesOp(pattern, op); };
    if (options.ops.empty() || op.is_leaf() || listed.contains(op.name) ||
        std::ranges::any_of(options.ops, names))
      profile.allowed_ops.insert(&op);
  }
  profile.training = choices.OneIn(5) && profile.Allows(*OpRegistry().Find("backward"));

  std::vector<int> weights;
  for (DType dtype : kAllDTypes) {
    if (options.dtypes.empty() || std::count(options.dtypes.begin(), options.dtypes.end(), dtype))
      profile.allowed_dtypes.insert(
          dtype == DType::kF32 ? profile.allowed_dtypes.begin() : profile.allowed_dtypes.end(),
          dtype);
  }
  for (DType dtype : profile.allowed_dtypes)
    weights.push_back(WeightOf(dtype, options.portable) *
                      (profile.training && IsFloat(dtype) ? 4 : 1));
  for (int left = choices.Pick({1, 1, 2, 2, 3}); left > 0; --left)
    profile.dtypes.push_back(profile.allowed_dtypes[choices.Weighted(weights)]);

  profile.edge_values = choices.OneIn(profile.training ? 5 : 2);
  profile.empty_tensors = choices.OneIn(10);
  profile.high_ranks = choices.OneIn(8);
  profile.square_shapes = choices.OneIn(4);
  profile.strided_inputs = choices.OneIn(3);
  profile.tensor_constants = choices.OneIn(3);
  profile.dead_code = choices.OneIn(3);
  profile.extra_outputs = choices.OneIn(2);
  const int rank = choices.Pick({2, 1, 2, 2, 3, 3, 4});
  profile.shape =
      options.large ? LargeShape(choices, rank) : RandomShape(choices, rank, profile.square_shapes);
  return profile;
}

}  // namespace lockstep

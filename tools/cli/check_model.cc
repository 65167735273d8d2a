// The forms in which a model is checked.

#include <algorithm>

#include "compiler/base/files.h"
#include "harness/bounds/gemm.h"
#include "tools/cli/models.h"

namespace lockstep {
namespace {

// With f32 in place of f16 and bf16. Empty if it has neither, or if its ops have fixed types.
std::optional<Graph> Widened(Graph graph) {
  bool changed = false;
  for (Node& node : graph.nodes) {
    if (node.kind() == OpKind::kForeign) return std::nullopt;
    if (node.data.has_value() && IsHalf(node.data.dtype()))
      node.data = Converted(node.data, DType::kF32);
    if (node.attrs.Find("dtype") && IsHalf(node.attrs.Type("dtype")))
      node.attrs.Set({"dtype", DType::kF32});
    for (Result& result : node.results) {
      changed |= IsHalf(result.type.dtype);
      if (IsHalf(result.type.dtype)) result.type.dtype = DType::kF32;
    }
  }
  return changed ? std::optional(std::move(graph)) : std::nullopt;
}

// In a deep half-precision model, rounding hides a layer that is wrong by a tenth. It does not in
// f32, so a fault that does not depend on the dtype shows there.
absl::StatusOr<Checked> AlsoWidened(Checked checked, const Case& c, const Flags& flags,
                                    Prober& prober) {
  constexpr int kOpsOfDeepModel = 16;
  const bool as_given = !c.conditions.oracle.empty() || c.conditions.tolerance;
  if (checked.verdict.failed() || checked.verdict.judged.empty() || as_given ||
      prober.target().Describe().exact || c.graph.CountOps() < kOpsOfDeepModel)
    return checked;
  std::optional<Graph> graph = Widened(c.graph);
  const std::vector<Comparison>& all = prober.target().Describe().comparisons;
  const auto comparison = std::ranges::find_if(all, [&](const Comparison& one) {
    return !one.once && !one.bitwise &&
           (flags.oracles.empty() ? one.period == 1
                                  : std::ranges::count(flags.oracles, one.name) > 0);
  });
  if (!graph || comparison == all.end()) return checked;
  LS_ASSIGN_OR_RETURN(Checked wide,
                      CheckByName({*std::move(graph), c.conditions}, {comparison->name}, prober,
                                  flags.seed.value_or(0)));
  if (wide.verdict.failure.kind != Failure::Kind::kWrongValue) return checked;
  wide.verdict.detail = "with f32 in place of half precision, " + wide.verdict.detail;
  return wide;
}

}  // namespace

absl::StatusOr<Checked> CheckModel(const std::string& path, const Flags& flags, Prober& prober) {
  Target& target = prober.target();
  const bool as_onnx = target.Describe().takes_onnx && ExtensionOf(path) == ".onnx";
  const auto check = [&](const Case& c) {
    const bool as_recorded = flags.oracles.empty() && !c.conditions.oracle.empty();
    return CheckByName(c, as_recorded ? std::vector{c.conditions.oracle} : flags.oracles, prober,
                       flags.seed.value_or(0));
  };
  LS_ASSIGN_OR_RETURN(
      const Case written,
      LoadModel(path, flags, {true, as_onnx, as_onnx, &target, false, /*may_be_open=*/true}));
  if (!as_onnx) {
    LS_ASSIGN_OR_RETURN(Checked checked, check(written));
    return AlsoWidened(std::move(checked), written, flags, prober);
  }
  // Loaded first, since this is what refuses an index that is out of range.
  LS_ASSIGN_OR_RETURN(const Case converted, LoadModel(path, flags, {true, true, false, &target}));
  Case saved = written;
  const bool takes_file = target.Describe().FindSetting(kSavedModel) != nullptr;
  if (takes_file) saved.conditions.settings[kSavedModel] = AbsolutePath(path);
  LS_ASSIGN_OR_RETURN(Checked checked, check(saved));
  if (!checked.verdict.failed()) return AlsoWidened(std::move(checked), converted, flags, prober);
  // Lockstep's own ops can be shrunk furthest, so the first form that fails alike stands in.
  for (const Case* form : {&converted, &written}) {
    if (form == &written && !takes_file) break;
    LS_ASSIGN_OR_RETURN(Checked again, check(*form));
    if (again.verdict.failure == checked.verdict.failure) return again;
  }
  return checked;
}

}  // namespace lockstep

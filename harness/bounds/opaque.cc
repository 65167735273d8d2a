#include "harness/bounds/opaque.h"

#include <algorithm>

#include "compiler/ir/builder.h"
#include "compiler/reference/evaluate.h"
#include "harness/bounds/gemm.h"
#include "harness/bounds/noise.h"
#include "harness/bounds/tipping.h"

namespace lockstep {
namespace {

using Tensors = std::vector<Tensor>;

constexpr int kBaseline = -1;
// The error that a foreign op is credited with, in units in the last place of f32 or f64.
constexpr double kForeignUlps = 4;

absl::StatusOr<Tensors> RunAlone(const Graph& graph, const Node& node, const Estimates& in, int run,
                                 const BoundsOptions& options) {
  Tensors operands;
  for (size_t k = 0; k < in.size(); ++k) {
    operands.push_back(Converted(run == kBaseline ? in[k].mid : in[k].run(run),
                                 graph.type(node.operands[k]).dtype));
  }
  if (node.op->host) return EvaluateNode(graph, node, operands, options.ops);
  if (!options.plain) return Unsupported("an op that Lockstep cannot evaluate");
  Builder b(options.ops);
  Exprs inputs;
  for (size_t k = 0; k < in.size(); ++k) {
    // A runtime may need an operand's value to know a shape.
    const bool constant = graph.producer(node.operands[k]).kind() == OpKind::kConstant;
    inputs.push_back(constant && node.kind() == OpKind::kForeign
                         ? b.Constant(operands[k])
                         : b.Input("", operands[k].type(), {}, operands[k]));
  }
  LS_ASSIGN_OR_RETURN(const Graph alone, b.Finish(b.Copy(node, inputs)));
  LS_ASSIGN_OR_RETURN(Tensors results, options.plain(alone));
  if (!std::ranges::equal(results, node.results, {}, &Tensor::type, &Result::type))
    return Unsupported("an op gives another type by itself");
  return results;
}

bool IsExact(const Estimate& x, int64_t i) { return x.radius_at(i) == 0 && x.IsSettled(i); }

template <typename Predicate>
bool HoldsEverywhere(const Estimates& in, Predicate holds) {
  return std::ranges::all_of(in, [&](const Estimate& x) {
    for (int64_t i = 0; i < x.mid.elements(); ++i) {
      if (!holds(x, i)) return false;
    }
    return true;
  });
}

// Terms of any size may have cancelled within the op.
Tensor ForeignError(const Tensor& values, const Format& format) {
  Tensor error = Magnitudes(values);
  double* sizes = error.mutable_data<double>();
  double mean = 0;
  for (int64_t i = 0; i < error.elements(); ++i)
    mean += std::isfinite(sizes[i]) ? sizes[i] / static_cast<double>(error.elements()) : 0;
  const double ulp = 2 * std::min(HalfUlp(format), 0x1p-24);
  for (int64_t i = 0; i < error.elements(); ++i)
    sizes[i] = (HalfUlp(format) + kForeignUlps * ulp) * std::max(sizes[i], mean);
  return error;
}

}  // namespace

absl::StatusOr<Estimates> RunOpaque(const Graph& graph, const Node& node, Estimates in,
                                    const BoundsOptions& options, uint64_t step) {
  LS_ASSIGN_OR_RETURN(const Tensors baseline, RunAlone(graph, node, in, kBaseline, options));
  Estimates out;
  for (const Tensor& result : baseline) out.push_back({Enclosure::Of(result)});
  const bool foreign = node.kind() == OpKind::kForeign;
  const bool known = options.perturbed
                         ? HoldsEverywhere(in, [](const Estimate& x,
                                                  int64_t i) { return x.radius_at(i) != kOpen; })
                         : !foreign && HoldsEverywhere(in, IsExact);
  if (!known) {
    for (Estimate& result : out)
      result.radius = Tensor::Filled(result.radius.type(), BitsFromDouble(DType::kF64, kOpen));
    return out;
  }
  const bool decides =
      std::ranges::any_of(baseline, [](const Tensor& t) { return !IsFloat(t.dtype()); });
  for (Estimate& x : in) {
    if (decides && x.mid.type().rank() > 0) x = Shuffled(x, x.mid.type().rank() - 1);
  }
  for (int k = 0; k < kRuns; ++k) {
    if (std::ranges::none_of(in, [&](const Estimate& x) { return x.has_run(k); })) continue;
    LS_ASSIGN_OR_RETURN(const Tensors results, RunAlone(graph, node, in, k, options));
    for (size_t r = 0; r < out.size(); ++r) out[r].set_run(k, Enclosure::Of(results[r]).mid);
  }
  for (size_t r = 0; r < out.size(); ++r) {
    if (foreign && IsFloat(baseline[r].dtype()))
      Jitter(out[r], ForeignError(out[r].mid, Format::Of(baseline[r].dtype())), step + (r << 32));
    out[r].Tighten();
  }
  return out;
}

absl::Status AskSpecification(const Graph& graph, const Node& node, const Estimates& in,
                              const BoundsOptions& options, Estimate& result) {
  const bool elementwise = node.kind() == OpKind::kPointwise || node.is("floordiv") ||
                           node.is("mod") || node.is("clamp");
  if (!options.plain_is_specification || !elementwise || !IsFloat(node.type().dtype))
    return absl::OkStatus();
  const ScalarOp op = node.op->scalar;
  const bool rounds =
      node.kind() == OpKind::kPointwise && op != ScalarOp::kSign && op != ScalarOp::kRem;
  if (rounds) return absl::OkStatus();
  Shape asked;
  Tensors sources;
  for (int64_t i = 0; i < result.mid.elements(); ++i) {
    if (result.radius_at(i) != kOpen && result.Swing(i, kTippedUp, kOddRun) == 0) continue;
    while (sources.size() < in.size())
      sources.push_back(BroadcastSources(in[sources.size()].mid.shape(), result.mid.shape()));
    bool exact = true;
    for (size_t k = 0; k < in.size(); ++k) exact &= IsExact(in[k], sources[k].AsInt(i));
    if (exact) asked.push_back(i);
  }
  if (asked.empty()) return absl::OkStatus();
  const absl::StatusOr<Tensors> answer = RunAlone(graph, node, in, kBaseline, options);
  if (absl::IsUnimplemented(answer.status())) return absl::OkStatus();
  LS_RETURN_IF_ERROR(answer.status());
  // A quotient so large that it has no fraction is a matter of rounding after all.
  const double whole = 0.25 / Format::Of(node.type().dtype).epsilon();
  std::vector<std::pair<int64_t, double>> values;
  for (int64_t i : asked) {
    const double value = (*answer)[0].AsDouble(i);
    if (node.is("floordiv") && std::abs(value) >= whole && std::isfinite(result.at(i).mid))
      continue;
    values.emplace_back(i, value);
  }
  result.Settle(values);
  return absl::OkStatus();
}

}  // namespace lockstep

#include "harness/oracles/compare.h"

#include "absl/strings/str_format.h"
#include "compiler/base/names.h"
#include "compiler/ir/effects.h"

namespace lockstep {

std::vector<Judged> AllJudged(const Graph& graph) {
  std::vector<Judged> all;
  const auto add = [&](const char* kind, Value value) {
    const int64_t elements = graph.type(value).elements();
    all.push_back({kind + Quoted(graph.name(value)), elements, elements});
  };
  for (Value output : graph.outputs) add("output ", output);
  for (int i : MutatedInputs(graph)) add("mutated input ", {i, 0});
  for (int i : graph.GradientInputs()) add("the gradient of ", {i, 0});
  return all;
}

std::string ShowElement(const Tensor& tensor, int64_t i) {
  return absl::StrFormat("%s (0x%0*x)", FormatValue(tensor.dtype(), tensor.bits(i)),
                         2 * ByteSize(tensor.dtype()), tensor.bits(i));
}

std::string PositionOf(int64_t i, const Shape& shape) {
  Shape position = DenseStrides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis)
    position[axis] = i / position[axis] % shape[axis];
  return ToString(position);
}

Verdict CompareTensors(const std::string& what, const Tensor& expected, const Tensor& actual,
                       const Sides& sides) {
  if (expected.type() != actual.type()) {
    return Verdict::Fail(Failure::Kind::kWrongType,
                         absl::StrCat(what, " is ", ToString(actual.type()), " ", sides.actual,
                                      ", and ", ToString(expected.type()), " ", sides.expected));
  }
  if (expected.raw() == actual.raw()) return {};
  int64_t first = 0, count = 0;
  for (int64_t i = expected.elements() - 1; i >= 0; --i) {
    if (SameValue(expected.dtype(), expected.bits(i), actual.bits(i))) continue;
    first = i;
    ++count;
  }
  if (count == 0) return {};
  return Verdict::Fail(
      Failure::Kind::kWrongBits,
      absl::StrCat(what, " differs in ", count, " of ", expected.elements(), " elements, first at ",
                   PositionOf(first, expected.shape()), ": ", ShowElement(actual, first), " ",
                   sides.actual, ", ", ShowElement(expected, first), " ", sides.expected));
}

Verdict CompareResults(const Graph& graph, const RunResult& expected, const RunResult& actual,
                       const Sides& sides) {
  if (actual.outputs.size() < graph.outputs.size() ||
      actual.mutated.size() != expected.mutated.size() ||
      actual.gradients.size() != expected.gradients.size()) {
    return Verdict::Fail(
        Failure::Kind::kWrongResults,
        absl::StrCat("other inputs are written, or results are missing, ", sides.actual));
  }
  const auto results_of = [&](RunResult run) {
    run.outputs.resize(graph.outputs.size());
    return Flatten(run);
  };
  const std::vector<Tensor> right = results_of(expected), got = results_of(actual);
  for (size_t r = 0; r < right.size(); ++r) {
    if (!Identical(right[r], got[r]))
      return CompareTensors(AllJudged(graph).at(r).result, right[r], got[r], sides);
  }
  return {};
}

}  // namespace lockstep

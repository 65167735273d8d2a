#include "harness/reduce/measure.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "compiler/base/hash.h"
#include "compiler/text/printer.h"

namespace lockstep {
namespace {

constexpr double kLargestSmallNumber = 100;

double OpWeight(const Node& node) {
  const auto is = [&](const char* name) { return node.is(name); };
  if (node.op->is_leaf() || std::any_of(std::begin(kPlainOps), std::end(kPlainOps), is)) return 0;
  if (node.kind() == OpKind::kCustom || node.kind() == OpKind::kForeign) return 3;
  return node.kind() == OpKind::kComposite ? 2 : 1;
}

double AttrWeight(const AttrSpec& spec, const Attr& attr) {
  using enum AttrSpec::Kind;
  if (spec.kind == kStream || spec.kind == kDType) return 0;
  if (spec.kind == kAxis) return static_cast<double>(attr.integer);
  if (spec.kind == kAxes) return static_cast<double>(kMaxRank - attr.ints.size());
  if (!spec.required && attr == spec.fallback) return 0;
  double weight = 1 + std::fabs(static_cast<double>(attr.integer));
  if (spec.kind == kReal && attr.real != 1) ++weight;
  for (int64_t i = 0; i < std::ssize(attr.ints); ++i)
    weight += std::fabs(static_cast<double>(attr.ints[i] - (attr.key == "perm" ? i : 0)));
  return weight;
}

// The measures that read no element of a tensor.
std::array<double, 7> Structure(const Graph& graph) {
  double kinds = 0, elements = 0, dimensions = 0, dtypes = 0, attributes = 0;
  auto connections = static_cast<double>(graph.outputs.size());
  for (const Node& node : graph.nodes) {
    kinds += OpWeight(node);
    connections += static_cast<double>(node.operands.size() + node.results.size());
    for (const auto& [name, type] : node.results) {
      elements += static_cast<double>(type.elements());
      for (int64_t size : type.shape) dimensions += 1 + static_cast<double>(size);
      dtypes += type.dtype == DType::kF32 ? 0 : type.dtype == DType::kI32 ? 1 : 2;
    }
    for (const AttrSpec& spec : node.op->attrs)
      attributes += AttrWeight(spec, *node.attrs.Find(spec.fallback.key));
  }
  return {static_cast<double>(graph.CountOps()),
          kinds,
          connections,
          elements,
          dimensions,
          dtypes,
          attributes};
}

std::pair<int64_t, size_t> ValuesAndConditions(const Case& c) {
  int64_t values = 0;
  for (const Node& node : c.graph.nodes) {
    for (int64_t i = 0; i < node.data.elements(); ++i)
      values += Intricacy(node.data.dtype(), node.data.bits(i));
  }
  return {values, c.conditions.settings.size() + c.conditions.vary.size() + c.expectations.size() +
                      !c.conditions.gate.empty()};
}

}  // namespace

bool Simpler(const Case& a, const Case& b) {
  const auto of_a = Structure(a.graph), of_b = Structure(b.graph);
  return of_a != of_b ? of_a < of_b : ValuesAndConditions(a) < ValuesAndConditions(b);
}

int Intricacy(DType dtype, Bits bits) {
  if (bits == 0) return 0;
  const double value = BitsToDouble(dtype, bits);
  if (value == 1) return 1;
  return value != 0 && std::fabs(value) <= kLargestSmallNumber && value == std::trunc(value) ? 2
                                                                                             : 3;
}

std::string FingerprintOf(const Graph& graph) {
  return Fingerprint(PrintGraph(
      graph, [](const std::string&, const Tensor& data) { return Fingerprint(data.raw()); }));
}

std::string FingerprintOf(const Case& c) {
  std::string text = FingerprintOf(c.graph) + PrintCase({.conditions = c.conditions});
  for (const Expectation& expected : c.expectations) {
    absl::StrAppend(&text, PrintName(expected.name), expected.gradient ? " grad " : " ",
                    Fingerprint(expected.value.raw()), "\n");
  }
  return Fingerprint(text);
}

}  // namespace lockstep

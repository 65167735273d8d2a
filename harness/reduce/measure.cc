#include "harness/reduce/measure.h"

#include <algorithm>
#include <cmath>

#include "compiler/base/hash.h"
#include "compiler/text/printer.h"

namespace lockstep {
namespace {

constexpr double kLargestSmallNumber = 100;

double IsOp(const Node& node) { return !node.op->is_leaf(); }

double OpWeight(const Node& node) {
  const auto is = [&](const char* name) { return node.is(name); };
  if (node.op->is_leaf() || std::any_of(std::begin(kPlainOps), std::end(kPlainOps), is)) return 0;
  if (node.kind() == OpKind::kCustom || node.kind() == OpKind::kForeign) return 3;
  return node.kind() == OpKind::kComposite ? 2 : 1;
}

double Connections(const Node& node) {
  return static_cast<double>(node.operands.size() + node.results.size());
}

double Elements(const TensorType& type) { return static_cast<double>(type.elements()); }

double Dimensions(const TensorType& type) {
  double total = 0;
  for (int64_t size : type.shape) total += 1 + static_cast<double>(size);
  return total;
}

double DTypeWeight(const TensorType& type) {
  return type.dtype == DType::kF32 ? 0 : type.dtype == DType::kI32 ? 1 : 2;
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

double AttrsWeight(const Node& node) {
  double total = 0;
  for (const AttrSpec& spec : node.op->attrs)
    total += AttrWeight(spec, *node.attrs.Find(spec.fallback.key));
  return total;
}

double DataWeight(const Node& node) {
  double total = 0;
  for (int64_t i = 0; i < node.data.elements(); ++i)
    total += Intricacy(node.data.dtype(), node.data.bits(i));
  return total;
}

template <double (*kWeigh)(const Node&)>
double OverNodes(const Case& c) {
  double total = 0;
  for (const Node& node : c.graph.nodes) total += kWeigh(node);
  return total;
}

template <double (*kWeigh)(const TensorType&)>
double OverResults(const Node& node) {
  double total = 0;
  for (const Result& result : node.results) total += kWeigh(result.type);
  return total;
}

double ConnectionsAndOutputs(const Case& c) {
  return OverNodes<Connections>(c) + static_cast<double>(c.graph.outputs.size());
}

double CountConditions(const Case& c) {
  return static_cast<double>(c.conditions.settings.size() + c.conditions.vary.size() +
                             c.expectations.size() + !c.conditions.gate.empty());
}

}  // namespace

bool Simpler(const Case& a, const Case& b) {
  constexpr double (*kMeasures[])(const Case&) = {OverNodes<IsOp>,
                                                  OverNodes<OpWeight>,
                                                  ConnectionsAndOutputs,
                                                  OverNodes<OverResults<Elements>>,
                                                  OverNodes<OverResults<Dimensions>>,
                                                  OverNodes<OverResults<DTypeWeight>>,
                                                  OverNodes<AttrsWeight>,
                                                  OverNodes<DataWeight>,
                                                  CountConditions};
  for (auto measure : kMeasures) {
    const double of_a = measure(a), of_b = measure(b);
    if (of_a != of_b) return of_a < of_b;
  }
  return false;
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

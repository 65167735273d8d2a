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

double CountTerms(const std::vector<OpenTerm>& terms) {
  auto count = static_cast<double>(terms.size());
  for (const OpenTerm& term : terms) count += CountTerms(term.items);
  return count;
}

std::array<double, 7> Structure(OpenGraph graph) {
  double terms = CountTerms(graph.outputs), elements = 0, numbers = 0, attributes = 0, values = 0;
  for (OpenStep& step : graph.steps) {
    terms += CountTerms(step.arguments);
    ForEachTerm(step.arguments, [&](const OpenTerm& term) {
      numbers += std::fabs(static_cast<double>(term.integer().value_or(0)));
    });
  }
  for (const auto& [name, region] : graph.regions) {
    terms += CountTerms(region.outputs);
    for (const OpenStep& step : region.steps) terms += CountTerms(step.arguments);
  }
  for (const OpenCall& call : graph.calls) {
    for (const auto& [name, argument] : call) {
      elements += static_cast<double>(argument.type.elements());
      attributes += static_cast<double>(argument.attributes.size());
      attributes += argument.number || argument.type.dtype == DType::kF32 ? 0 : 1;
      bool plain = argument.held.empty();
      for (int64_t i = 0; plain && i < argument.data.elements(); ++i)
        plain = Intricacy(argument.data.dtype(), argument.data.bits(i)) < 3;
      values += plain ? 0 : 1;
    }
  }
  return {static_cast<double>(graph.CountOps()),
          static_cast<double>(graph.calls.size()),
          terms,
          elements,
          numbers,
          attributes,
          values};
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
  const auto measure = [](const Case& c) {
    return c.open ? Structure(*c.open) : Structure(c.graph);
  };
  const auto of_a = measure(a), of_b = measure(b);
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
  if (c.open)
    text += PrintOpenGraph(*c.open, [](const OpenArgument& argument) {
      return argument.data.has_value() ? Fingerprint(argument.data.raw()) : argument.held;
    });
  for (const Expectation& expected : c.expectations) {
    absl::StrAppend(&text, PrintName(expected.name), expected.gradient ? " grad " : " ",
                    Fingerprint(expected.value.raw()), "\n");
  }
  return Fingerprint(text);
}

}  // namespace lockstep

#include "harness/campaign/grouping.h"

#include <algorithm>
#include <regex>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "compiler/base/names.h"
#include "compiler/gate/pattern.h"
#include "compiler/ir/effects.h"
#include "harness/triage/triage.h"

namespace lockstep {
namespace {

using Names = std::vector<std::string>;
using enum Failure::Kind;

// The signature without dtypes, since one defect may refuse several.
std::string Gist(const Failure& failure) {
  static const auto* dtype =
      new std::regex(R"(\b(u?int|b?float|double|half|long|bool)\b)", std::regex::icase);
  return std::regex_replace(failure.signature(), *dtype, "T");
}

// A group that stands for a reduced case is this, and then its traits.
std::string Like(const Failure& failure) { return absl::StrCat("like ", Gist(failure), "\n"); }

// Mirror images and writes go through the same code as their twins: argmin as argmax, add_ as add.
// So do a function, a method, an overload and an operator of one name.
std::string TwinOf(absl::string_view op) {
  static const auto* form =
      new std::regex(R"(^.*::(nn\.functional\.|__r(?=mod|sub|div|pow|add|mul)|__)?|_+$)");
  if (op.starts_with("aten::") || op.starts_with("prims::")) op = op.substr(0, op.find('.'));
  return absl::StrReplaceAll(
      std::regex_replace(std::string(op), *form, ""),
      {{"min", "max"}, {"sub", "add"}, {"remainder", "mod"}, {"fmod", "rem"}, {"std", "var"}});
}

bool HasAttribute(const OpenGraph& graph, absl::string_view key) {
  return std::ranges::any_of(graph.calls[0], [&](const auto& input) {
    return std::ranges::count(input.second.attributes, key, &OpenTerm::key) > 0;
  });
}

bool Writes(const OpenStep& step) {
  return step.op.ends_with("_") || std::ranges::any_of(step.arguments, [](const OpenTerm& term) {
           return term.key == "out" && term.kind != OpenTerm::Kind::kWord;
         });
}

std::string SymptomOfOpen(const OpenGraph& graph, Failure::Kind kind, const Settings& own) {
  size_t written = 0;
  for (const OpenStep& step : graph.steps) written += Writes(step) ? step.results.size() : 0;
  if (kind == kWrongStrides && written > 0) return "strides, after a write";
  if (written > 0 && HasAttribute(graph, "memory")) return "a write, where inputs overlap";
  if (!HasAttribute(graph, "grad")) return "";
  // Results that have changed places may not fit. In a longer graph, an error can be anything.
  const bool is_misfit =
      kind == kWrongType || (kind == kError && graph.steps.size() <= 2 * written);
  if (written > 1 && (kind == kWrongValue || is_misfit))
    return "a result, after several writes in training";
  if (kind != kWrongValue || own.size() != 1) return "";
  return absl::StrCat("a value in training, under ", own.begin()->first);
}

// As the lowerings of max_pool2d and max_pool3d are.
bool AreTwins(const Culprit& a, const Culprit& b) {
  static const auto* rank = new std::regex(R"([123]d)");
  return std::regex_replace(Describe(a), *rank, "") == std::regex_replace(Describe(b), *rank, "");
}

// The reducer tries floats, so a reduced case without any shows a defect in the code for integers.
bool NeedsIntegers(const Finding& finding) {
  return finding.groups.size() > 1 && !absl::StrContains(finding.groups[1], ":float") &&
         absl::StrContains(finding.groups[1], ":integer");
}

// The ops by which to tell a defect. Views and plain arithmetic are mostly there to carry a value.
// Reductions of integers differ only in the step that joins two values.
std::set<std::string> TellingOps(const Finding& finding) {
  static const auto* reduction = new std::regex("(a|arg)?max|sum|prod|any|all");
  std::set<std::string> all, telling;
  for (const std::string& name : finding.ops) {
    std::string twin = TwinOf(name);
    if (NeedsIntegers(finding) && std::regex_match(twin, *reduction)) twin = "sum";
    const auto op = std::ranges::find(BuiltinOps(), twin, &OpDef::name);
    all.insert(twin);
    if (twin != "add" && twin != "mul" && twin != "neg" && !twin.ends_with("checkpoint") &&
        (op == BuiltinOps().end() || !op->is_view()))
      telling.insert(twin);
  }
  return telling.empty() ? all : telling;
}

template <typename Range>
bool OneHasTheOther(const Range& a, const Range& b) {
  const auto has = [](const Range& whole, const Range& part) {
    return std::ranges::all_of(part, [&](const auto& x) { return std::ranges::count(whole, x); });
  };
  return has(a, b) || has(b, a);
}

// The forms of one op, such as div and floor_divide, get their layout from one rule.
bool AreFormsOfOneOp(const Finding& a, const Finding& b) {
  if (a.ops.size() != 1 || b.ops.size() != 1) return false;
  const std::string x = TwinOf(a.ops[0]), y = TwinOf(b.ops[0]);
  return absl::StrContains(x, y) || absl::StrContains(y, x);
}

// An error has its text. A switch changes roundings, and the signs of zeros, in any arithmetic, and
// which results share memory whatever computes them.
bool IsToldByOps(const Finding& finding) {
  const Failure::Kind kind = finding.failure.kind;
  const bool is_slight =
      kind == kRounding || kind == kWrongBits || kind == kSignOfZero || kind == kWrongAliasing;
  return kind != kError && (!is_slight || finding.workaround.empty());
}

// Of the ways in which one bug can show, which is the one to report. 0: it shows in no other way.
int Weight(const Finding& finding) {
  const Failure::Kind kind = finding.failure.kind;
  if (finding.culprits.empty()) return 0;
  if (kind == kWrongValue) return 4;
  if (kind == kSignOfZero) return 3;
  // Mandatory code is too large to say that these come from the same place as a wrong value.
  if (finding.workaround.empty()) return 0;
  return kind == kError ? 2 : kind == kRounding ? 1 : 0;
}

}  // namespace

std::string GroupOf(const std::string& oracle, const Failure& failure,
                    const std::vector<Culprit>& culprits) {
  if (culprits.empty()) return oracle + ": " + failure.signature();
  const Culprit& culprit = culprits[0];
  // Mandatory code is large, so its failures are also told apart by how they show.
  return absl::StrCat(culprit.subsystem, "/", culprit.pass, "/",
                      culprit.site.empty() ? failure.signature() : SplitSite(culprit.site).rule);
}

int FindGroup(const std::vector<Finding>& findings, const std::string& group) {
  const auto found = std::ranges::find_if(
      findings, [&](const Finding& f) { return std::ranges::count(f.groups, group) > 0; });
  return found == findings.end() ? -1 : static_cast<int>(found - findings.begin());
}

Names TraitsOf(const Case& c) {
  const Graph& graph = c.graph;
  std::set<std::string> traits;
  for (const std::string& op : c.open ? c.open->Ops() : Names()) traits.insert(TwinOf(op));
  for (const auto& [name, input] : c.open ? c.open->calls[0] : OpenCall()) {
    if (!input.number) traits.insert(IsFloat(input.type.dtype) ? ":float" : ":integer");
  }
  for (const Node& node : graph.nodes) {
    if (node.op->is_leaf()) continue;
    const DType dtype = node.operands.empty()
                            ? node.type().dtype
                            : graph.type(node.operands[node.is("where") ? 1 : 0]).dtype;
    traits.insert(absl::StrCat(TwinOf(OpsIn(Graph{{node}})[0]), IsFloat(dtype)     ? ":float"
                                                                : IsInteger(dtype) ? ":integer"
                                                                                   : ":bool"));
  }
  return {traits.begin(), traits.end()};
}

std::string SymptomOf(const Case& c, const Verdict& verdict, const Settings& given) {
  if (c.open)
    return SymptomOfOpen(*c.open, verdict.failure.kind, Except(c.conditions.settings, given));
  const Graph& graph = c.graph;
  if (!verdict.repro || !verdict.repro->mismatch || graph.nodes.empty()) return "";
  const size_t written = MutatedInputs(graph).size();
  const bool of_gradient =
      std::cmp_greater_equal(verdict.repro->mismatch->result, graph.outputs.size() + written);
  if (verdict.repro->mismatch->is_nan) return of_gradient ? "a NaN gradient" : "a NaN value";
  return of_gradient && written > 0 ? "a gradient, where an input is written to" : "";
}

std::string GroupOnRung(const Rung& rung, const std::string& symptom) {
  return absl::StrCat(Describe(rung.culprit), ": ", symptom);
}

Names BroadGroupsOf(const Finding& finding, const Names& traits) {
  Names culprits;
  for (const Culprit& culprit : finding.culprits) culprits.push_back(Describe(culprit));
  const bool by_ops = IsToldByOps(finding);
  return {absl::StrCat(Join(culprits), ": ", finding.failure.signature(),
                       by_ops ? " in " + Join(finding.ops) : ""),
          Like(finding.failure) + (by_ops ? Join(traits, ",") : "")};
}

bool Resembles(const Failure& failure, const Names& traits, const Finding& known) {
  const std::string prefix = Like(failure);
  return std::ranges::any_of(known.groups, [&](const std::string& group) {
    return group.starts_with(prefix) &&
           std::ranges::includes(traits, Split(group.substr(prefix.size())));
  });
}

bool HasSameCause(const Finding& a, const Finding& b, bool narrow) {
  if (a.batch != b.batch || a.rate || b.rate) return false;
  const bool alike = Gist(a.failure) == Gist(b.failure);
  if (!alike && (Weight(a) == 0 || Weight(b) == 0)) return false;
  // The other culprits are the ops around it, which only make it show.
  if (narrow && !a.culprits.empty() && a.culprits[0] == b.culprits[0] &&
      a.failure.of_values() == b.failure.of_values())
    return true;
  if (narrow && alike && !a.culprits.empty() && AreTwins(a.culprits[0], b.culprits[0])) return true;
  if (alike && a.failure.kind == kWrongStrides && !a.culprits.empty() && !b.culprits.empty() &&
      a.culprits[0].subsystem == b.culprits[0].subsystem && AreFormsOfOneOp(a, b))
    return true;
  if (a.failure.kind == kWrongValue && alike && NeedsIntegers(a) != NeedsIntegers(b)) return false;
  // Where several decisions are needed together, a longer way to the same ones adds nothing.
  if (a.culprits.size() > 1 && b.culprits.size() > 1) return OneHasTheOther(a.culprits, b.culprits);
  if (a.culprits != b.culprits) return false;
  if (alike && (a.failure.kind == kError || a.failure.kind == kRounding)) return true;
  if (alike && a.failure.kind == kWrongAliasing && !IsToldByOps(a)) return true;
  return OneHasTheOther(TellingOps(a), TellingOps(b));
}

bool ShowsBetter(const Finding& a, const Finding& b) {
  return std::pair(-Weight(a), a.nodes) < std::pair(-Weight(b), b.nodes);
}

}  // namespace lockstep

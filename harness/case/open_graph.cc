#include "harness/case/open_graph.h"

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "compiler/base/names.h"
#include "compiler/text/lexer.h"
#include "compiler/text/npy.h"

namespace lockstep {
namespace {

using enum OpenTerm::Kind;

// A dialect may spell a constant as a step.
bool IsOp(const OpenStep& step) { return !step.op.ends_with("::constant"); }

std::string Print(const OpenTerm& term);

// As in Python, a comma tells a sequence of one from that one.
std::string PrintAll(const std::vector<OpenTerm>& terms, bool mark_one = false) {
  std::vector<std::string> parts;
  for (const OpenTerm& term : terms) parts.push_back(Print(term));
  return Join(parts) + (mark_one && terms.size() == 1 ? "," : "");
}

std::string Print(const OpenTerm& term) {
  const std::string key = term.key.empty() ? "" : term.key + "=";
  if (term.kind != kGroup)
    return key + (term.kind == kString ? StringLiteral(term.text) : term.text);
  if (term.text == "[") return absl::StrCat(key, "[", PrintAll(term.items), "]");
  const bool tuple = term.text == "(";
  return absl::StrCat(key, tuple ? "" : term.text, "(", PrintAll(term.items, tuple), ")");
}

std::string PrintSteps(const OpenFunction& function, bool is_region) {
  const char* indent = is_region ? "  " : "";
  std::string text;
  for (const OpenStep& step : function.steps) {
    absl::StrAppend(
        &text, indent, Join(step.results), step.unpacks && step.results.size() == 1 ? "," : "",
        step.results.empty() ? "" : " = ", step.op, "(", PrintAll(step.arguments), ")\n");
  }
  return absl::StrCat(text, indent, "return", function.outputs.empty() ? "" : " ",
                      PrintAll(function.outputs, is_region && !function.returns_one), "\n");
}

std::string PrintInput(const std::string& name, const OpenArgument& argument,
                       const std::string& data) {
  if (argument.number) return absl::StrCat("input ", name, " = ", Print(*argument.number), "\n");
  std::string line = absl::StrCat("input ", name, ": ", ToString(argument.type));
  for (const OpenTerm& attribute : argument.attributes)
    absl::StrAppend(&line, " ", attribute.text == "True" ? attribute.key : Print(attribute));
  return absl::StrCat(line, data.empty() ? "" : " = ", data, "\n");
}

}  // namespace

OpenTerm OpenTerm::Integer(int64_t number) { return {kNumber, absl::StrCat(number)}; }

std::optional<int64_t> OpenTerm::integer() const {
  int64_t number = 0;
  return kind == kNumber && absl::SimpleAtoi(text, &number) ? std::optional(number) : std::nullopt;
}

int OpenGraph::CountOps() const {
  auto count = std::ranges::count_if(steps, IsOp);
  for (const auto& [name, region] : regions) count += std::ranges::count_if(region.steps, IsOp);
  return static_cast<int>(count);
}

std::vector<std::string> OpenGraph::Ops() const {
  std::set<std::string> ops;
  for (const OpenStep& step : steps) ops.insert(step.op);
  for (const auto& [name, region] : regions) {
    for (const OpenStep& step : region.steps) ops.insert(step.op);
  }
  std::erase_if(ops, [](const std::string& op) { return !IsOp({.op = op}); });
  return {ops.begin(), ops.end()};
}

void ForEachTerm(std::vector<OpenTerm>& terms, const std::function<void(OpenTerm&)>& visit) {
  for (OpenTerm& term : terms) {
    visit(term);
    ForEachTerm(term.items, visit);
  }
}

std::set<std::string> NamesIn(const std::vector<OpenTerm>& terms) {
  std::set<std::string> names;
  for (const OpenTerm& term : terms) {
    if (term.kind == kValue) names.insert(term.text);
    names.merge(NamesIn(term.items));
  }
  return names;
}

absl::Status LoadHeldValues(OpenGraph& graph) {
  for (OpenCall& call : graph.calls) {
    for (auto& [name, argument] : call) {
      if (argument.held.empty()) continue;
      LS_ASSIGN_OR_RETURN(const Tensor whole, ReadNpy(std::exchange(argument.held, "")));
      const Shape& shape = argument.type.shape;
      if (whole.dtype() != argument.type.dtype ||
          !std::ranges::equal(shape, whole.shape(), std::less_equal()))
        return Unavailable("the adapter holds ", ToString(whole.type()), " for ", Quoted(name));
      argument.data = whole.ReadStrided(shape, DenseStrides(whole.shape()), 0);
    }
  }
  return absl::OkStatus();
}

std::string PrintOpenGraph(const OpenGraph& graph,
                           const std::function<std::string(const OpenArgument&)>& print_data) {
  std::map<std::string, std::string> last;
  // A later call lists only what it changes.
  const auto print_call = [&](const OpenCall& call) {
    std::string text;
    for (const std::string& name : graph.inputs) {
      const OpenArgument& argument = call.at(name);
      const std::string line =
          PrintInput(name, argument, argument.number ? "" : print_data(argument));
      if (std::exchange(last[name], line) != line) text += line;
    }
    return text;
  };
  std::string text = graph.calls.empty() ? "" : print_call(graph.calls[0]);
  for (const auto& [name, region] : graph.regions)
    absl::StrAppend(&text, "region ", name, "(", Join(region.inputs), ")\n",
                    PrintSteps(region, /*is_region=*/true));
  text += PrintSteps(graph, /*is_region=*/false);
  for (size_t i = 1; i < graph.calls.size(); ++i) text += "\ncall\n" + print_call(graph.calls[i]);
  return text;
}

}  // namespace lockstep

// Passes that take steps, outputs and arguments out of an open graph.

#include <algorithm>
#include <numeric>
#include <ranges>

#include "harness/reduce/passes/open.h"

namespace lockstep {
namespace {

using Names = std::set<std::string>;

Names UsedIn(const OpenFunction& function) {
  Names used = NamesIn(function.outputs);
  for (const OpenStep& step : function.steps) used.merge(NamesIn(step.arguments));
  return used;
}

bool DefinesAny(const OpenStep& step, const Names& names) {
  return std::ranges::any_of(step.results, [&](const auto& name) { return names.contains(name); });
}

std::vector<int> Backwards(size_t count) {
  std::vector<int> numbers(count);
  std::iota(numbers.rbegin(), numbers.rend(), 0);
  return numbers;
}

// Drops the inputs and regions that nothing uses. With `used_before`, also the steps that have lost
// their last user. One that never had any is there for what it writes.
std::optional<Case> Tidied(Case c, const Names& used_before = {}) {
  OpenGraph& graph = *c.open;
  Names used = NamesIn(graph.outputs);
  for (const int i : Backwards(graph.steps.size())) {
    OpenStep& step = graph.steps[i];
    step.declared.clear();
    if (DefinesAny(step, used_before) && !DefinesAny(step, used)) {
      graph.steps.erase(graph.steps.begin() + i);
    } else {
      used.merge(NamesIn(step.arguments));
    }
  }
  for (const auto& [name, region] : std::views::reverse(graph.regions)) {
    if (used.contains(name)) used.merge(UsedIn(region));
  }
  std::erase_if(graph.regions, [&](const auto& region) { return !used.contains(region.first); });
  std::erase_if(graph.inputs, [&](const std::string& name) { return !used.contains(name); });
  for (OpenCall& call : graph.calls)
    std::erase_if(call, [&](const auto& input) { return !used.contains(input.first); });
  return graph.steps.empty() ? std::nullopt : std::optional(std::move(c));
}

// What the steps computed comes in as inputs, and what only they used goes out.
std::optional<Case> Excised(const Case& whole, const std::vector<int>& backwards,
                            const Evaluator& evaluate) {
  Case c = whole;
  OpenGraph& graph = *c.open;
  Names gone, orphans;
  for (const int i : backwards) {
    gone.insert(graph.steps[i].results.begin(), graph.steps[i].results.end());
    orphans.merge(NamesIn(graph.steps[i].arguments));
    graph.steps.erase(graph.steps.begin() + i);
  }
  std::erase_if(graph.outputs, [&](const OpenTerm& output) { return gone.contains(output.text); });
  const Names used = UsedIn(graph);
  for (const OpenStep& step : graph.steps) {
    for (const std::string& name : step.results) {
      if (orphans.contains(name) && !used.contains(name))
        graph.outputs.push_back(OpenTerm::Value(name));
    }
  }
  std::vector<std::string> needed;
  std::ranges::set_intersection(gone, used, std::back_inserter(needed));
  if (!needed.empty()) {
    std::vector<OpenCall> values = evaluate(whole, needed);
    const auto is_whole = [&](const OpenCall& call) {
      return std::ranges::equal(std::views::keys(call), needed);
    };
    if (values.size() != graph.calls.size() || !std::ranges::all_of(values, is_whole))
      return std::nullopt;
    for (size_t i = 0; i < values.size(); ++i) graph.calls[i].merge(values[i]);
    graph.inputs.insert(graph.inputs.end(), needed.begin(), needed.end());
  }
  return Tidied(std::move(c));
}

// An item of a step's arguments, or of the group at `within` among them.
struct Place {
  int step = 0;
  std::optional<int> within;
  int item = 0;
};

}  // namespace

std::optional<Case> OnlyOpenOutput(Case c, int output) {
  if (output >= std::ssize(c.open->outputs)) return std::nullopt;
  const Names used = UsedIn(*c.open);
  c.open->outputs = {c.open->outputs[output]};
  return Tidied(std::move(c), used);
}

Moves ExciseSteps(const Evaluator& evaluate, const Subject& subject) {
  return RangesOf(Backwards(subject.whole().open->steps.size()),
                  [&](const auto& steps) { return Excised(subject.whole(), steps, evaluate); });
}

Moves DropOpenOutputs(const Subject& subject) {
  const OpenGraph& graph = *subject.whole().open;
  return RangesOf(Backwards(graph.outputs.size()), [&](const std::vector<int>& outputs) {
    Case c = subject.whole();
    for (const int i : outputs) c.open->outputs.erase(c.open->outputs.begin() + i);
    return Tidied(std::move(c), UsedIn(graph));
  });
}

Moves BypassSteps(const Subject& subject) {
  const OpenGraph& graph = *subject.whole().open;
  std::vector<std::pair<int, std::string>> moves;
  for (const int i : Backwards(graph.steps.size())) {
    if (graph.steps[i].results.size() != 1) continue;
    for (const std::string& operand : NamesIn(graph.steps[i].arguments))
      moves.emplace_back(i, operand);
  }
  return EachOf(std::move(moves), [&](const std::pair<int, std::string>& move) {
    Case c = subject.whole();
    const auto redirect = [&](OpenTerm& term) {
      if (term.kind == OpenTerm::Kind::kValue && term.text == graph.steps[move.first].results[0])
        term.text = move.second;
    };
    c.open->steps.erase(c.open->steps.begin() + move.first);
    for (OpenStep& step : c.open->steps) ForEachTerm(step.arguments, redirect);
    ForEachTerm(c.open->outputs, redirect);
    return Tidied(std::move(c), UsedIn(graph));
  });
}

Moves TargetsEdits(const ReduceOptions& options, const Subject& subject) {
  const int count = options.simplify ? options.simplify(subject.whole(), -1).first : 0;
  return {count, false, [&](int number, int) -> std::optional<Case> {
            Case c = {.conditions = subject.whole().conditions,
                      .open = options.simplify(subject.whole(), number).second};
            return c.open ? Tidied(std::move(c)) : std::nullopt;
          }};
}

// Named arguments, the last one, and values in a list.
Moves DropTerms(const Subject& subject) {
  const OpenGraph& graph = *subject.whole().open;
  std::vector<Place> places;
  for (const int i : Backwards(graph.steps.size())) {
    const std::vector<OpenTerm>& arguments = graph.steps[i].arguments;
    for (const int k : Backwards(arguments.size())) {
      const OpenTerm& term = arguments[k];
      if (!term.key.empty() || (k > 0 && k + 1 == std::ssize(arguments)))
        places.push_back({i, std::nullopt, k});
      for (const int item : Backwards(term.items.size() > 1 ? term.items.size() : 0)) {
        if (term.items[item].kind == OpenTerm::Kind::kValue) places.push_back({i, k, item});
      }
    }
  }
  return RangesOf(std::move(places), [&](const std::vector<Place>& dropped) {
    Case c = subject.whole();
    for (size_t i = 0; i < dropped.size(); ++i) {
      const auto& [step, within, item] = dropped[i];
      std::vector<OpenTerm>& arguments = c.open->steps[step].arguments;
      const auto is_group = [&](const Place& p) {
        return p.step == step && !p.within && p.item == within;
      };
      if (std::any_of(dropped.begin(), dropped.begin() + static_cast<int>(i), is_group)) continue;
      std::vector<OpenTerm>& terms = within ? arguments[*within].items : arguments;
      terms.erase(terms.begin() + item);
    }
    return Tidied(std::move(c), UsedIn(graph));
  });
}

}  // namespace lockstep

#include "harness/oracles/expectations.h"

#include <algorithm>
#include <map>

#include "compiler/base/names.h"
#include "compiler/ir/effects.h"

namespace lockstep {

absl::StatusOr<Exposed> Expose(const Graph& graph, const std::vector<Expectation>& expectations) {
  Exposed exposed = {graph};
  std::vector<Value>& outputs = exposed.graph.outputs;
  std::map<std::pair<std::string, bool>, int> places;
  for (const Expectation& line : expectations) places[{line.name, line.gradient}] = -1;
  for (int i = 0; i < graph.size(); ++i) {
    for (int k = 0; k < std::ssize(graph.nodes[i].results); ++k) {
      const auto place = places.find({graph.name({i, k}), false});
      if (place == places.end()) continue;
      place->second = static_cast<int>(std::ranges::find(outputs, Value{i, k}) - outputs.begin());
      if (place->second == std::ssize(outputs)) outputs.push_back({i, k});
    }
  }
  auto next = static_cast<int>(outputs.size() + MutatedInputs(graph).size());
  for (int input : graph.GradientInputs()) places[{graph.nodes[input].name(), true}] = next++;
  for (const Expectation& line : expectations) {
    if (exposed.results.emplace_back(places[{line.name, line.gradient}]) < 0) {
      return Invalid("an `expect` line names ", line.gradient ? "the gradient of " : "",
                     Quoted(line.name), ", which the graph does not compute");
    }
  }
  return exposed;
}

}  // namespace lockstep

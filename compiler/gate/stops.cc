#include "compiler/gate/stops.h"

#include <algorithm>

namespace lockstep {

const std::vector<Stop>& Stops() {
  static const auto* const stops = [] {
    auto* all = new std::vector<Stop>{{kSourceStop}};
    const std::vector<PassInfo>& passes = BuiltinPasses();
    for (auto pass = passes.begin(); pass->subsystem != "codegen"; ++pass) {
      all->push_back({pass->name, pass->subsystem});
      if (pass->subsystem.ends_with("_passes") && pass[1].subsystem != pass->subsystem)
        all->push_back({pass->subsystem, pass->subsystem});
    }
    return all;
  }();
  return *stops;
}

int StopAfter(absl::string_view subsystem, absl::string_view pass) {
  const int stop = StopNamed(FindPass(pass) != nullptr ? pass : subsystem);
  return stop < 0 ? static_cast<int>(Stops().size()) : stop;
}

int StopNamed(absl::string_view name) {
  const auto found =
      std::ranges::find_if(Stops(), [&](const Stop& stop) { return stop.name == name; });
  return found == Stops().end() ? -1 : static_cast<int>(found - Stops().begin());
}

}  // namespace lockstep

#include "compiler/gate/gate.h"

namespace lockstep {

Gate::Gate(const GatePattern& pattern, std::vector<Decision>& log, absl::string_view graph,
           const PassInfo& pass)
    : pattern_(pattern),
      log_(log),
      prefix_(absl::StrCat(graph, "/", pass.subsystem, "/", pass.name, "/")) {}

bool Gate::Allow(absl::string_view rule, absl::string_view node) {
  std::string site = absl::StrCat(prefix_, EscapeSitePart(rule), "@", EscapeSitePart(node));
  const bool allowed = pattern_.allows_all() || pattern_.Allows(site);
  log_.push_back({std::move(site), allowed});
  allowed_ += allowed;
  return allowed;
}

}  // namespace lockstep

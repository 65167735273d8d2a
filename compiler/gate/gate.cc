#include "compiler/gate/gate.h"

#include <cstring>

namespace lockstep {

absl::Status DecisionLog::AppendTo(const std::string& path) {
  file_.reset();
  if (path.empty()) return absl::OkStatus();
  std::FILE* file = std::fopen(path.c_str(), "ae");
  if (file == nullptr)
    return Unavailable("cannot write the site log ", path, ": ", std::strerror(errno));
  std::setvbuf(file, nullptr, _IOLBF, 0);
  file_.reset(file, std::fclose);
  return absl::OkStatus();
}

void DecisionLog::Add(Decision decision) {
  if (file_ != nullptr) std::fprintf(file_.get(), "%s\n", decision.site.c_str());
  decisions_.push_back(std::move(decision));
}

Gate::Gate(const GatePattern& pattern, DecisionLog& log, absl::string_view graph,
           const PassInfo& pass)
    : pattern_(pattern),
      log_(log),
      pass_(pass),
      prefix_(absl::StrCat(graph, "/", pass.subsystem, "/", pass.name, "/")) {}

bool Gate::Allow(absl::string_view rule, absl::string_view node) {
  std::string site = absl::StrCat(prefix_, EscapeSitePart(rule), "@", EscapeSitePart(node));
  const bool allowed = pattern_.allows_all() || pattern_.Allows(site);
  log_.Add({std::move(site), allowed, &pass_});
  allowed_ += allowed;
  return allowed;
}

}  // namespace lockstep

// Which gate sites are allowed.
//
// A site is GRAPH/SUBSYSTEM/PASS/RULE@NODE. A pattern is a list of terms with commas between them,
// of which the last that matches a site decides. With none, the site is allowed.
//
//   -GLOB      refuses the sites that match; `*` stands for any text
//   +GLOB      allows them
//   chaos=N    refuses a part of all sites, chosen by hashing each with N
//   @FILE      the terms in that file, which may also be on separate lines
//
// Two more terms decide no site. They are here so that one file can steer each run of a bisection.
//
//   stop=NAME  ends the compile at that point of compiler/gate/stops.h
//   log=ir     writes the log of compiler/gate/ir_log.h

#ifndef LOCKSTEP_COMPILER_GATE_PATTERN_H_
#define LOCKSTEP_COMPILER_GATE_PATTERN_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/base/status.h"

namespace lockstep {

class GatePattern {
 public:
  static absl::StatusOr<GatePattern> Parse(absl::string_view text);

  bool Allows(absl::string_view site) const;
  bool allows_all() const { return terms_.empty(); }
  // A position in Stops().
  std::optional<int> stop() const { return stop_; }
  bool logs_ir() const { return logs_ir_; }

 private:
  struct Term {
    bool allow = false;
    std::string glob;
    uint64_t chaos = 0;  // With an empty glob.
  };

  absl::Status Add(const std::string& term);

  std::vector<Term> terms_;
  // A bisection lists thousands of whole sites, so those are looked up and not scanned.
  absl::flat_hash_map<std::string, int> exact_;
  std::vector<int> inexact_;
  std::optional<int> stop_;
  bool logs_ir_ = false;
};

// The pattern that allows only these sites.
std::string OnlySites(const std::vector<std::string>& sites);

struct SiteParts {
  std::string graph, subsystem, pass, rule, node;
};

SiteParts SplitSite(absl::string_view site);

// Makes any name fit to be a part of a site, with %XX for other characters than [A-Za-z0-9_.:].
std::string EscapeSitePart(absl::string_view name);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_GATE_PATTERN_H_

#include "harness/lockstep/struck_sites.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "compiler/gate/passes.h"
#include "compiler/gate/pattern.h"

namespace lockstep {
namespace {

// What the fault does to the IR of the first pass in which it shows.
struct Marks {
  std::string pass;  // Empty if there is none.
  std::vector<std::string>
      lines;  // Those that only the faulty compiler has. It may only move some.

  bool operator==(const Marks&) const = default;
};

// The IR log of all the compiles that the case's oracle makes.
absl::StatusOr<std::vector<LoggedIr>> IrOfCheck(Case c, Prober& prober) {
  c.conditions.gate += ",log=ir";
  LS_RETURN_IF_ERROR(prober.CheckWithSites(c).status());
  return prober.target().anatomy().IrLeftIn(prober.scratch());
}

absl::StatusOr<Marks> MarksUnder(Case c, const std::string& gate, Prober& prober) {
  c.conditions.gate = gate;
  LS_ASSIGN_OR_RETURN(std::vector<LoggedIr> faulty, IrOfCheck(c, prober));
  c.conditions.inject.clear();
  LS_ASSIGN_OR_RETURN(std::vector<LoggedIr> sound, IrOfCheck(c, prober));
  Marks marks;
  for (size_t i = 0; i < sound.size(); ++i) {
    if (i == faulty.size()) {
      // An oracle makes no more compiles once one has failed, and a verifier ends one midway.
      if (marks.pass.empty() && (i == 0 || sound[i].pass != sound[0].pass))
        marks.pass = sound[i].pass;
      break;
    }
    if (marks.pass.empty() && faulty[i] != sound[i]) marks.pass = sound[i].pass;
    if (marks.pass != sound[i].pass) continue;
    std::ranges::sort(faulty[i].lines);
    std::ranges::sort(sound[i].lines);
    std::ranges::set_difference(faulty[i].lines, sound[i].lines, std::back_inserter(marks.lines));
  }
  return marks;
}

}  // namespace

bool NamesPass(const FaultInfo& fault, const Blame& blame) {
  return blame.culprit.subsystem == fault.subsystem && blame.culprit.pass == fault.pass;
}

absl::StatusOr<bool> NamesSite(const FaultInfo& fault, const Case& failing, const Blame& blame,
                               Prober& prober) {
  if (!NamesPass(fault, blame)) return false;
  Case c = failing;
  c.conditions.gate = blame.first_bad.empty() ? OnlySites({}) : blame.first_bad;
  LS_ASSIGN_OR_RETURN(const GatePattern allowed, GatePattern::Parse(c.conditions.gate));
  LS_ASSIGN_OR_RETURN(const Probed run, prober.CheckWithSites(c));
  std::vector<std::string> candidates;
  absl::flat_hash_set<std::string> seen;
  for (const std::string& site : run.sites) {
    if (SplitSite(site).pass == fault.pass && allowed.Allows(site) && seen.insert(site).second)
      candidates.push_back(site);
  }
  // The sites of the fault's pass are allowed one by one. One at which it strikes is left out
  // again, lest it hide a later strike, unless it is of another rule and so may be what leads
  // there.
  std::string gate = absl::StrCat(c.conditions.gate, ",-*/", fault.pass, "/*");
  if (candidates.empty()) return blame.culprit.site.empty();
  LS_ASSIGN_OR_RETURN(Marks before, MarksUnder(c, gate, prober));
  for (const std::string& site : candidates) {
    LS_ASSIGN_OR_RETURN(const Marks marks, MarksUnder(c, absl::StrCat(gate, ",+", site), prober));
    const bool struck = marks != before;
    if (site == blame.culprit.site) return struck;
    if (struck && SplitSite(site).rule == SplitSite(blame.culprit.site).rule) continue;
    absl::StrAppend(&gate, ",+", site);
    before = marks;
  }
  return false;
}

}  // namespace lockstep

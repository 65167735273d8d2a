// How a compiler's optional decisions are named, refused and blamed. It is all that the bisector
// knows of a compiler.
//
// A site is one decision. A pattern says which sites are allowed, and is the value of one setting.
// The empty pattern allows all. A scope is a part of the compiler, and the empty one is the whole.

#ifndef LOCKSTEP_HARNESS_BISECT_ANATOMY_H_
#define LOCKSTEP_HARNESS_BISECT_ANATOMY_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "compiler/process/child.h"
#include "harness/bisect/bisection.h"

namespace lockstep {

// What can be done with a failing test.
struct Experiments {
  // A run under a pattern, with these settings changed.
  std::function<absl::StatusOr<ProbeResult>(const std::string& pattern, const Settings&)> run;
  bool can_change_settings = true;
  std::function<std::vector<LoggedIr>()> last_ir;  // Of the last run, if its pattern asked for it.
  // For a failure under `pattern` that is no site's fault: adds blames, or changes the verdict.
  std::function<absl::Status(const std::string& pattern, Bisection&)> blame_mandatory;
  // How many runs have been made so far, in any way.
  std::function<int()> probes;
};

struct Attribution {
  std::optional<size_t> site;  // A position in the cause's sites, unless mandatory code is wrong.
  std::string pattern;         // One under which it is.
};

// It is asked about patterns that the search has mostly run already.
using FailsOtherwise = std::function<absl::StatusOr<bool>(const std::string& pattern)>;

using SiteFilter = std::function<bool(const std::string& site)>;

class Anatomy {
 public:
  virtual ~Anatomy() = default;

  virtual std::string setting() const = 0;
  // Whether refusing the sites of one subsystem can hide what another does wrong. They are then
  // searched one at a time, in the order of their sites.
  virtual bool subsystems_hide_each_other() const = 0;

  // `given`, with only these sites allowed within the scope.
  virtual std::string Only(const std::string& given, const std::string& scope,
                           const std::vector<std::string>& sites) const = 0;
  // `given`, without the culprit's kind of decision wherever it arises.
  virtual std::string Without(const std::string& given, const Culprit& culprit) const = 0;
  // The sites in the scope that `given` allows.
  virtual absl::StatusOr<SiteFilter> Within(const std::string& given,
                                            const std::string& scope) const = 0;
  // In the order in which to suspect them.
  virtual std::vector<std::string> InOrder(std::vector<std::string> sites) const = 0;
  virtual Culprit CulpritAt(const std::string& site) const = 0;
  // NAME=VALUE.
  virtual std::string Workaround(const Culprit& culprit) const {
    return setting() + "=" + Without("", culprit);
  }
  // A pattern that allows the passes of these sites and no others, in any graph. Empty if there is
  // none.
  virtual std::string OnlyPassesOf(const std::vector<std::string>&) const { return ""; }

  // Which of the sites that a failure needs is the one that goes wrong.
  virtual absl::StatusOr<Attribution> Attribute(const Cause& cause, const Experiments&,
                                                const FailsOtherwise&) const {
    return Attribution{cause.sites.size() - 1};
  }

  // The rest is for a program that uses the compiler, which only variables reach.

  // The variables for one run, which then lists its sites in FOLDER/sites. With `shown`, it also
  // leaves the IR that shows that culprit.
  virtual absl::StatusOr<Environment> Steer(const std::string& folder, const std::string& pattern,
                                            const Settings& changes,
                                            const Culprit* shown) const = 0;
  // An error unless a variable can give a program this setting.
  virtual absl::Status CheckSteerable(const std::string& name, const std::string& value) const = 0;
  virtual std::vector<LoggedIr> IrLeftIn(const std::string& folder) const = 0;
  // What a program must do to be steered.
  virtual std::string steering_advice() const = 0;
  // As Experiments::blame_mandatory.
  virtual absl::Status BlameMandatory(const Experiments&, bool /*assume_deterministic*/,
                                      const std::string& /*pattern*/, Bisection& result) const {
    result.blames.push_back({{"mandatory", "unknown"}});
    return absl::OkStatus();
  }
};

// The variable that holds a setting for a program.
std::string VariableFor(const std::string& setting);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_BISECT_ANATOMY_H_

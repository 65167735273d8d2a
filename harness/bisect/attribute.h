// Tells the site that goes wrong from those that a failure only needs, and names the stage when no
// site is at fault.
//
// The last site that a failure needs is not always the wrong one. An earlier site may have broken
// the program in a way that shows only under a later choice, or every site may be right and lead
// mandatory code astray. So the sites are allowed one after another, and the culprit is the one
// with which the program turns from right to wrong.

#ifndef LOCKSTEP_HARNESS_BISECT_ATTRIBUTE_H_
#define LOCKSTEP_HARNESS_BISECT_ATTRIBUTE_H_

#include <functional>
#include <optional>
#include <string>

#include "harness/bisect/bisection.h"

namespace lockstep {

struct Attribution {
  std::optional<size_t> site;  // A position in the cause's sites, unless mandatory code is wrong.
  std::string gate;            // A pattern under which it is.
};

// `fails_otherwise` is asked about patterns that the search has mostly run already.
absl::StatusOr<Attribution> Attribute(
    const Cause& cause, const Experiments& experiments,
    const std::function<absl::StatusOr<bool>(const std::string& pattern)>& fails_otherwise);

// Finds the first stop at which a test that fails under `gate` does so already, and blames that
// stage, or code generation if there is none. Serves as Experiments::blame_mandatory.
absl::Status BlameFirstBadStop(const Experiments& experiments, bool assume_deterministic,
                               const std::string& gate, Bisection& result);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_BISECT_ATTRIBUTE_H_

// From a switch that is to blame to those of its applications that are.
//
// A compiler that names them lists each as the site "SWITCH@APPLICATION", such as
// "lowerings/add@g0.backward#3", and takes that as a term of a pattern.

#ifndef LOCKSTEP_HARNESS_BISECT_APPLICATIONS_H_
#define LOCKSTEP_HARNESS_BISECT_APPLICATIONS_H_

#include "harness/bisect/anatomy.h"

namespace lockstep {

inline bool IsApplication(const std::string& site) { return site.find('@') != site.npos; }

// Fills in the culprit's site. For mandatory code that is a graph which must be compiled for the
// failure to show. `failing` is a run under the blame's first bad pattern, or else under `given`.
absl::Status BlameApplication(const Experiments& experiments, const std::string& given,
                              const ProbeResult& failing, Blame& blame);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_BISECT_APPLICATIONS_H_

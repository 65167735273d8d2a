// Turns a case into a C++ test that fails until the compiler is fixed.

#ifndef LOCKSTEP_HARNESS_REDUCE_REGRESSION_H_
#define LOCKSTEP_HARNESS_REDUCE_REGRESSION_H_

#include <string>

#include "harness/case/case.h"

namespace lockstep {

// A whole GoogleTest file. The test is named after the letters and digits of `name`. Whatever the
// case and the name hold, none of it is read as code.
std::string RegressionTestSource(const Case& c, absl::string_view name);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_REDUCE_REGRESSION_H_

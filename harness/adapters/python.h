// The Python packages that are built into the binary, and the user's Python that runs them.

#ifndef LOCKSTEP_HARNESS_ADAPTERS_PYTHON_H_
#define LOCKSTEP_HARNESS_ADAPTERS_PYTHON_H_

#include <string>

#include "compiler/process/child.h"
#include "harness/case/case.h"

namespace lockstep {

// `given`, or else the one on PATH.
absl::StatusOr<std::string> FindPython(const std::string& given);

// Writes the packages under `folder`. Returns the variables that let Python find them.
absl::StatusOr<Environment> UnpackPython(const std::string& folder);

// A program saved by torch.export. Each of `dims` is NAME=N.
absl::StatusOr<Case> ReadTorchExport(const std::string& path, const std::string& python,
                                     const std::vector<std::string>& dims,
                                     const std::function<bool()>& should_stop);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ADAPTERS_PYTHON_H_

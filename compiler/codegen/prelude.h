// What generated kernels need before them: the few words in which HIP, CUDA and the host differ,
// and the definitions from compiler/math that they use.

#ifndef LOCKSTEP_COMPILER_CODEGEN_PRELUDE_H_
#define LOCKSTEP_COMPILER_CODEGEN_PRELUDE_H_

#include <string>

#include "absl/strings/string_view.h"

namespace lockstep {

std::string PreludeFor(absl::string_view kernels);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_CODEGEN_PRELUDE_H_

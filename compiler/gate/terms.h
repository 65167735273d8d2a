// The text of a gate pattern, term by term. compiler/gate/pattern.h says what the terms mean.

#ifndef LOCKSTEP_COMPILER_GATE_TERMS_H_
#define LOCKSTEP_COMPILER_GATE_TERMS_H_

#include <string>
#include <vector>

#include "compiler/base/status.h"

namespace lockstep {

struct GateTerm {
  std::string text;  // Not empty.
  std::string file;  // That it was read from, if any.

  // Puts the file's name before an error.
  absl::Status Locate(const absl::Status& status) const {
    return file.empty() ? status : Annotate(status, file);
  }
};

// Commas and line ends of any kind part the terms. Each @FILE is replaced by the terms in the file.
absl::StatusOr<std::vector<GateTerm>> ReadGateTerms(absl::string_view pattern);

// `*` stands for any text.
bool MatchesGlob(absl::string_view glob, absl::string_view text);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_GATE_TERMS_H_

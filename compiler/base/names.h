// Names that users type: joining them for messages, and suggesting the one that was meant.

#ifndef LOCKSTEP_COMPILER_BASE_NAMES_H_
#define LOCKSTEP_COMPILER_BASE_NAMES_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace lockstep {

std::string Join(const std::vector<std::string>& parts, absl::string_view separator = ", ");

// The non-empty pieces of `text`, without the white space around them.
std::vector<std::string> Split(absl::string_view text, char separator = ',');

// "; did you mean 'x'?" if a known name is close to `typed`, and otherwise "".
std::string DidYouMean(absl::string_view typed, const std::vector<std::string>& known);

// `text` in single quotes, shortened and with control characters escaped, for a message.
std::string Quoted(absl::string_view text);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_BASE_NAMES_H_

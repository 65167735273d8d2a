// Text from a file or another program, made safe to show.

#ifndef LOCKSTEP_COMPILER_BASE_PRINTABLE_H_
#define LOCKSTEP_COMPILER_BASE_PRINTABLE_H_

#include <string>

#include "absl/strings/string_view.h"

namespace lockstep {

// The length of the UTF-8 character that starts `text`, or 0 if there is no valid one.
size_t CharacterLength(absl::string_view text);

// Valid UTF-8 with nothing that a terminal acts on or that XML forbids. Line feeds and tabs stay.
// Other bytes below 32, and those that are no UTF-8, become \xNN. Other control characters, and
// those that reorder text, become \uNNNN, so compact or indented JSON keeps its value.
std::string Printable(absl::string_view text);

// With \n for each line feed, so that a name cannot pass for further lines.
std::string OnOneLine(absl::string_view text);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_BASE_PRINTABLE_H_

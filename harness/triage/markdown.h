// Foreign text in Markdown. Whatever it holds, it is shown as text.

#ifndef LOCKSTEP_HARNESS_TRIAGE_MARKDOWN_H_
#define LOCKSTEP_HARNESS_TRIAGE_MARKDOWN_H_

#include <string>

#include "absl/strings/string_view.h"

namespace lockstep {

// For the middle or the end of a line.
std::string MarkdownText(absl::string_view text);
std::string MarkdownCode(absl::string_view text);

// A block, with an empty line after it.
std::string MarkdownFence(absl::string_view text, const char* language = "");

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_TRIAGE_MARKDOWN_H_

#include "harness/triage/markdown.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "compiler/base/printable.h"

namespace lockstep {
namespace {

// More backticks than `text` has in a row.
std::string Delimiter(absl::string_view text, size_t least) {
  size_t run = 0;
  for (const char c : text) {
    run = c == '`' ? run + 1 : 0;
    least = std::max(least, run + 1);
  }
  return std::string(least, '`');
}

}  // namespace

std::string MarkdownText(absl::string_view text) {
  const std::string line = Printable(OnOneLine(text));
  std::string escaped;
  for (size_t i = 0; i < line.size(); ++i) {
    const bool within_word =
        i > 0 && absl::ascii_isalnum(line[i - 1]) && absl::ascii_isalnum(line[i + 1]);
    if (absl::StrContains("\\`*[]#|~!$@", line[i]) || (line[i] == '_' && !within_word))
      escaped += '\\';
    escaped += line[i];
  }
  return absl::StrReplaceAll(escaped, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}});
}

std::string MarkdownCode(absl::string_view text) {
  const std::string line = Printable(OnOneLine(text)), ticks = Delimiter(line, 1);
  const char* padding = ticks.size() > 1 || line.empty() ? " " : "";
  return absl::StrCat(ticks, padding, line, padding, ticks);
}

std::string MarkdownFence(absl::string_view text, const char* language) {
  const std::string fence = Delimiter(text, 3);
  return absl::StrCat(fence, language, "\n", Printable(absl::StripTrailingAsciiWhitespace(text)),
                      "\n", fence, "\n\n");
}

}  // namespace lockstep

#include "compiler/base/shell.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "compiler/base/printable.h"

namespace lockstep {

std::string ShellQuoted(const std::string& word) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("_-+=/.,:@%", c);
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  if (Printable(word) == word) return "'" + absl::StrReplaceAll(word, {{"'", "'\\''"}}) + "'";
  std::string format;
  for (const unsigned char c : word) {
    const bool as_it_is = absl::ascii_isalnum(c) || c == '/' || c == '.' || c == '=' || c == '_';
    format += as_it_is ? std::string(1, static_cast<char>(c)) : absl::StrFormat("\\%03o", c);
  }
  return "\"$(printf '" + format + "')\"";
}

}  // namespace lockstep

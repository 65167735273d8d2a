#include "compiler/gate/terms.h"

#include <algorithm>

#include "absl/strings/strip.h"
#include "compiler/base/files.h"
#include "compiler/base/names.h"

namespace lockstep {
namespace {

std::vector<std::string> SplitTerms(absl::string_view text) {
  std::string listed(absl::StripPrefix(text, "\xEF\xBB\xBF"));
  std::ranges::replace_if(listed, [](char c) { return c == '\n' || c == '\r'; }, ',');
  return Split(listed);
}

}  // namespace

absl::StatusOr<std::vector<GateTerm>> ReadGateTerms(absl::string_view pattern) {
  std::vector<GateTerm> terms;
  for (std::string& term : SplitTerms(pattern)) {
    if (term[0] != '@') {
      terms.push_back({std::move(term)});
      continue;
    }
    LS_ASSIGN_OR_RETURN(const std::string file, ReadFile(term.substr(1)));
    for (std::string& inner : SplitTerms(file)) terms.push_back({std::move(inner), term.substr(1)});
  }
  return terms;
}

bool MatchesGlob(absl::string_view glob, absl::string_view text) {
  size_t star = glob.find('*');
  if (!absl::ConsumePrefix(&text, glob.substr(0, star))) return false;
  if (star == glob.npos) return text.empty();
  glob.remove_prefix(star + 1);
  for (; (star = glob.find('*')) != glob.npos; glob.remove_prefix(star + 1)) {
    const size_t found = text.find(glob.substr(0, star));
    if (found == text.npos) return false;
    text.remove_prefix(found + star);
  }
  return absl::EndsWith(text, glob);
}

}  // namespace lockstep

#include "compiler/base/names.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace lockstep {
namespace {

size_t EditDistance(absl::string_view a, absl::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 0; i < a.size(); ++i) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const bool same = absl::ascii_tolower(a[i]) == absl::ascii_tolower(b[j]);
      const size_t best = std::min({diagonal + (same ? 0 : 1), row[j] + 1, row[j + 1] + 1});
      diagonal = row[j + 1];
      row[j + 1] = best;
    }
  }
  return row.back();
}

constexpr size_t kLongestShownName = 80;

}  // namespace

std::string Join(const std::vector<std::string>& parts, absl::string_view separator) {
  std::string text;
  for (size_t i = 0; i < parts.size(); ++i) absl::StrAppend(&text, i ? separator : "", parts[i]);
  return text;
}

std::vector<std::string> Split(absl::string_view text, char separator) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const size_t end = std::min(text.find(separator), text.size());
    const absl::string_view part = absl::StripAsciiWhitespace(text.substr(0, end));
    if (!part.empty()) parts.emplace_back(part);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

std::string DidYouMean(absl::string_view typed, const std::vector<std::string>& known) {
  if (typed.size() > kLongestShownName) return "";
  const std::string* best = nullptr;
  size_t best_distance = typed.size() / 3 + 2;
  for (const std::string& name : known) {
    const bool is_start = typed.size() >= 4 && name.starts_with(std::string(typed));
    const size_t distance = is_start ? 2 : EditDistance(typed, name);
    if (distance < best_distance && !name.empty()) {
      best = &name;
      best_distance = distance;
    }
  }
  return best ? absl::StrCat("; did you mean '", *best, "'?") : "";
}

std::string Quoted(absl::string_view text) {
  return absl::StrCat("'", absl::Utf8SafeCHexEscape(text.substr(0, kLongestShownName)),
                      text.size() > kLongestShownName ? "...'" : "'");
}

}  // namespace lockstep

#include "harness/campaign/suppressions.h"

#include <fnmatch.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "compiler/base/files.h"
#include "compiler/base/names.h"
#include "compiler/text/lexer.h"

namespace lockstep {
namespace {

constexpr int64_t kMostFileBytes = 1 << 20;

std::vector<std::string> Keys() {
  return {"target", "version", "oracle", "signature", "culprit", "ops"};
}

// A term matches if its pattern matches any of these.
std::vector<std::string> ValuesOf(const std::string& key, const Finding& finding,
                                  const std::string& target) {
  if (key == "target") return {target.empty() ? kLockstepTarget : target};
  if (key == "version") return {finding.target_version};
  if (key == "oracle") return {finding.oracle};
  if (key == "signature") return {finding.failure.signature()};
  if (key == "ops") return finding.ops;
  std::vector<std::string> culprits;
  for (const Culprit& culprit : finding.culprits)
    culprits.push_back(culprit.subsystem + "/" + culprit.pass);
  return culprits;
}

void SkipSpaces(absl::string_view& text) { text = absl::StripLeadingAsciiWhitespace(text); }

absl::string_view TakeUntil(absl::string_view& text, const char* ends) {
  const absl::string_view taken = text.substr(0, text.find_first_of(ends));
  text.remove_prefix(taken.size());
  return taken;
}

absl::StatusOr<std::string> TakePattern(absl::string_view& text, const std::string& key) {
  SkipSpaces(text);
  for (const char* curly : {"“", "”", "‘", "’"}) {
    if (absl::StartsWith(text, curly)) return Invalid("write straight quotes, not ", curly);
  }
  for (const char* quote : {"\"", "'"}) {
    if (!absl::ConsumePrefix(&text, quote)) continue;
    const absl::string_view pattern = TakeUntil(text, quote);
    if (!absl::ConsumePrefix(&text, quote)) return Invalid("the quote after ", key, "= never ends");
    return std::string(pattern);
  }
  std::string pattern(TakeUntil(text, " \t"));
  if (pattern.empty() || pattern[0] == '#' || absl::StrContains(pattern, '='))
    return Invalid(key, "= has no pattern; one with = or # in it needs quotes");
  while (key == "ops" && pattern.back() == ',' && !text.empty()) {
    SkipSpaces(text);
    absl::StrAppend(&pattern, TakeUntil(text, " \t"));
  }
  return pattern;
}

absl::Status CheckHeader(absl::string_view line) {
  const std::vector<std::string> words =
      absl::StrSplit(TakeUntil(line, "#"), absl::ByAnyChar(" \t"), absl::SkipEmpty());
  if (words.size() != 3 || words[0] != "lockstep" || words[1] != "suppressions")
    return Invalid("a suppressions file starts with 'lockstep suppressions ",
                   kSuppressionsFormatVersion, "'");
  if (words[2] != absl::StrCat(kSuppressionsFormatVersion))
    return Invalid("this Lockstep reads version ", kSuppressionsFormatVersion, ", not ",
                   Quoted(words[2]));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Suppressions> Suppressions::Read(const std::vector<std::string>& paths) {
  Suppressions suppressions;
  for (const std::string& path : paths) {
    LS_ASSIGN_OR_RETURN(const std::string content, ReadFile(path, kMostFileBytes));
    LS_RETURN_IF_ERROR(suppressions.Add(content, path));
  }
  return suppressions;
}

absl::Status Suppressions::Add(absl::string_view content, const std::string& file_name) {
  const absl::StatusOr<std::string> utf8 = ToUtf8(content);
  LS_RETURN_IF_ERROR(Annotate(utf8.status(), file_name));
  const std::string text =
      absl::StrReplaceAll(*utf8, {{"\r\n", "\n"}, {"\r", "\n"}, {"\xc2\xa0", " "}});
  bool has_header = false;
  int number = 0;
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    const std::string place = absl::StrCat(file_name, ":", ++number);
    line = absl::StripAsciiWhitespace(line);
    if (line.empty() || line[0] == '#') continue;
    if (!std::exchange(has_header, true)) {
      LS_RETURN_IF_ERROR(Annotate(CheckHeader(line), place));
      continue;
    }
    absl::StatusOr<std::vector<Term>> terms = ParseTerms(line);
    LS_RETURN_IF_ERROR(Annotate(terms.status(), place));
    lines_.push_back({place, *std::move(terms)});
  }
  return has_header ? absl::OkStatus() : Annotate(CheckHeader(""), file_name);
}

absl::StatusOr<std::vector<Suppressions::Term>> Suppressions::ParseTerms(absl::string_view text) {
  // A pattern would end there, and match more than it says.
  if (absl::StrContains(text, '\0')) return Invalid("this line holds a NUL byte");
  std::vector<Term> terms;
  for (; !text.empty() && text[0] != '#'; SkipSpaces(text)) {
    const absl::string_view word = TakeUntil(text, "= \t");
    const std::string key = absl::AsciiStrToLower(word);
    SkipSpaces(text);
    if (!absl::ConsumePrefix(&text, "="))
      return Invalid("expected KEY=PATTERN, not ", Quoted(word),
                     "; a pattern with spaces needs quotes");
    if (std::ranges::count(Keys(), key) == 0)
      return Invalid("the keys are ", Join(Keys()), ", not ", Quoted(word),
                     DidYouMean(key, Keys()));
    LS_ASSIGN_OR_RETURN(const std::string pattern, TakePattern(text, key));
    const std::vector<std::string> patterns = key == "ops" ? Split(pattern) : std::vector{pattern};
    if (patterns.empty()) return Invalid("ops= names no op");
    for (const std::string& each : patterns) terms.push_back({key, each});
  }
  return terms;
}

bool Suppressions::Line::Matches(const Finding& finding, const std::string& target) const {
  return std::ranges::all_of(terms, [&](const Term& term) {
    return std::ranges::any_of(ValuesOf(term.key, finding, target), [&](const std::string& value) {
      return fnmatch(term.pattern.c_str(), value.c_str(), 0) == 0;
    });
  });
}

std::string Suppressions::Match(const Finding& finding, const std::string& target) const {
  for (const Line& line : lines_) {
    if (line.Matches(finding, target)) return line.place;
  }
  return "";
}

void Suppressions::Mute(Finding& finding, const std::string& target) {
  finding.muted_by = Match(finding, target);
  for (Line& line : lines_) line.used = line.used || line.Matches(finding, target);
}

std::vector<std::string> Suppressions::Unused() const {
  std::vector<std::string> messages;
  for (const Line& line : lines_) {
    if (!line.used) messages.push_back(line.place + ": this suppression matched no finding");
  }
  return messages;
}

}  // namespace lockstep

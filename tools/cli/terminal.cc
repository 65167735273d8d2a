#include "tools/cli/terminal.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <csignal>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "compiler/base/names.h"
#include "compiler/process/child.h"

namespace lockstep {
namespace {

volatile std::sig_atomic_t interrupted = 0;

bool CatchInterrupts() {
  struct sigaction action = {};
  action.sa_handler = [](int) { interrupted = 1; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  return sigaction(SIGINT, &action, nullptr) == 0 && sigaction(SIGTERM, &action, nullptr) == 0;
}

}  // namespace

void Warn(absl::string_view message) {
  std::fflush(stdout);
  std::fprintf(stderr, "lockstep: %.*s\n", static_cast<int>(message.size()), message.data());
}

std::string Indented(absl::string_view text, int spaces) {
  std::string indented;
  for (absl::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty()))
    absl::StrAppend(&indented, std::string(spaces, ' '), line, "\n");
  return indented;
}

std::string Counted(int64_t count, const char* noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string ShellQuoted(const std::string& word) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("_-+=/.,:@%", c);
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  return "'" + absl::StrReplaceAll(word, {{"'", "'\\''"}}) + "'";
}

std::string CommandLine(const std::vector<std::string>& arguments) {
  std::string line = ShellQuoted(program_invocation_name);
  for (const std::string& argument : arguments) absl::StrAppend(&line, " ", ShellQuoted(argument));
  return line;
}

absl::StatusOr<double> ParseSeconds(const std::string& text, double fallback) {
  if (text.empty()) return fallback;
  double seconds = 0;
  if (absl::Duration duration; absl::ParseDuration(text, &duration)) {
    seconds = absl::ToDoubleSeconds(duration);
  } else if (!absl::SimpleAtod(text, &seconds)) {
    seconds = 0;
  }
  if (!(seconds > 0))
    return Invalid("a time is written like 30s, 10m or 8h and is above zero, not ", Quoted(text));
  return seconds;
}

absl::StatusOr<int64_t> ParseBytes(const std::string& text, int64_t fallback) {
  if (text.empty()) return fallback;
  const std::string lower = absl::AsciiStrToLower(text);
  absl::string_view number = absl::StripSuffix(absl::StripSuffix(lower, "b"), "i");
  const int shift = absl::ConsumeSuffix(&number, "m")   ? 20
                    : absl::ConsumeSuffix(&number, "g") ? 30
                    : absl::ConsumeSuffix(&number, "t") ? 40
                                                        : 0;
  if (double count = 0;
      shift > 0 && absl::SimpleAtod(number, &count) && count >= 1e-3 && count < 1e6)
    return std::llround(std::ldexp(count, shift));
  return Invalid("a size is written like 512M or 8G and is above zero, not ", Quoted(text));
}

bool Interrupted() {
  static const bool catching = CatchInterrupts();
  return catching && interrupted != 0;
}

Progress::Progress() : on_terminal_(isatty(STDERR_FILENO) != 0), start_(Now()), shown_at_(start_) {}

double Progress::elapsed() const { return Now() - start_; }

bool Progress::due() const {
  return Now() - shown_at_ > (on_terminal_ ? 0.2 : std::clamp(elapsed() / 4, 2.0, 60.0));
}

void Progress::Show(const std::string& line) {
  Clear();
  std::fprintf(stderr, on_terminal_ ? "%s" : "%s\n", line.c_str());
  shown_at_ = Now();
  visible_columns_ = on_terminal_ ? static_cast<int>(line.size()) : 0;
}

void Progress::Clear() {
  // With no escape sequence, so that it suits any terminal, and NO_COLOR.
  if (visible_columns_ > 0) std::fprintf(stderr, "\r%*s\r", std::exchange(visible_columns_, 0), "");
}

}  // namespace lockstep

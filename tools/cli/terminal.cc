#include "tools/cli/terminal.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <csignal>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "compiler/base/names.h"
#include "compiler/base/printable.h"
#include "compiler/process/child.h"
#include "tools/cli/scratch.h"

namespace lockstep {
namespace {

volatile std::sig_atomic_t interrupted = 0;

bool CatchInterrupts() {
  struct sigaction action = {};
  action.sa_handler = [](int number) {
    if (interrupted != 0) EndBySignal(number);
    interrupted = 1;
  };
  action.sa_flags = SA_RESTART;
  return sigaction(SIGINT, &action, nullptr) == 0 && sigaction(SIGTERM, &action, nullptr) == 0;
}

}  // namespace

void WritePrintable(absl::string_view text, std::FILE* stream) {
  const std::string shown = Printable(text);
  std::fwrite(shown.data(), 1, shown.size(), stream);
}

void Warn(absl::string_view message) {
  std::fflush(stdout);
  WritePrintable(absl::StrCat("lockstep: ", message, "\n"), stderr);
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
  const std::string shown = Printable(OnOneLine(line));
  std::fprintf(stderr, on_terminal_ ? "%s" : "%s\n", shown.c_str());
  shown_at_ = Now();
  visible_columns_ = on_terminal_ ? static_cast<int>(shown.size()) : 0;
}

void Progress::Clear() {
  // With no escape sequence, so that it suits any terminal, and NO_COLOR.
  if (visible_columns_ > 0) std::fprintf(stderr, "\r%*s\r", std::exchange(visible_columns_, 0), "");
}

void PrintJson(const Json& json) {
  Say(json.dump(2, ' ', false, Json::error_handler_t::replace), "\n");
}

}  // namespace lockstep

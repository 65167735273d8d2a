// Talking to the user: results on stdout, everything else on stderr, and Ctrl-C. Text from cases,
// models and adapters passes through here as it is, and is made printable on its way out.

#ifndef LOCKSTEP_TOOLS_CLI_TERMINAL_H_
#define LOCKSTEP_TOOLS_CLI_TERMINAL_H_

#include <cstdio>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "compiler/base/shell.h"
#include "compiler/base/status.h"

namespace lockstep {

using Json = nlohmann::ordered_json;

// On stdout, for --json.
void PrintJson(const Json& json);

void WritePrintable(absl::string_view text, std::FILE* stream);

template <typename... Parts>
void Say(const Parts&... parts) {
  WritePrintable(absl::StrCat(parts...), stdout);
}

void Warn(absl::string_view message);

// Each line of `text`, indented, and ended by a newline.
std::string Indented(absl::string_view text, int spaces = 2);

// "1 op", "2 ops".
std::string Counted(int64_t count, const char* noun);

// A command that runs this program with these arguments.
std::string CommandLine(const std::vector<std::string>& arguments);

// "30s", "1.5h", or a number of seconds. An empty text gives `fallback`.
absl::StatusOr<double> ParseSeconds(const std::string& text, double fallback);

// "512M" or "1.5GiB", in powers of 1024. An empty text gives `fallback`.
absl::StatusOr<int64_t> ParseBytes(const std::string& text, int64_t fallback);

// After the first call, SIGINT and SIGTERM make it return true, and a second one ends the process.
bool Interrupted();

// One line that is rewritten in place on a terminal, and repeated now and then in a log.
class Progress {
 public:
  Progress();
  ~Progress() { Clear(); }

  // Whether it is time for another Show.
  bool due() const;
  void Show(const std::string& line);
  void Clear();
  double elapsed() const;

 private:
  const bool on_terminal_;
  const double start_;
  double shown_at_;
  int visible_columns_ = 0;
};

}  // namespace lockstep

#endif  // LOCKSTEP_TOOLS_CLI_TERMINAL_H_

#include "compiler/gate/ir_log.h"

#include <cerrno>
#include <cstring>
#include <fstream>

#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "compiler/base/files.h"

namespace lockstep {
namespace {

// No line of IR starts like this.
constexpr char kHeading[] = "== ";

}  // namespace

std::string IrLogBeside(const std::string& site_log) { return site_log + ".ir"; }

absl::Status AppendToIrLog(const std::string& path, absl::string_view graph, absl::string_view pass,
                           absl::string_view ir) {
  std::ofstream file(path, std::ios::app);
  file << absl::StrCat(kHeading, graph, " ", pass, "\n", ir, "\n") << std::flush;
  return file ? absl::OkStatus()
              : Unavailable("cannot write the IR log ", path, ": ", std::strerror(errno));
}

std::vector<LoggedIr> ReadIrLog(const std::string& path) {
  const std::string text = ReadFile(path).value_or("");
  std::vector<LoggedIr> log;
  for (absl::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    if (absl::ConsumePrefix(&line, kHeading)) {
      const std::pair<std::string, std::string> names = absl::StrSplit(line, ' ');
      log.push_back({names.first, names.second});
    } else if (!log.empty()) {
      log.back().lines.emplace_back(line);
    }
  }
  return log;
}

}  // namespace lockstep

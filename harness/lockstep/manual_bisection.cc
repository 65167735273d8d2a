#include "harness/lockstep/manual_bisection.h"

#include <unistd.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "compiler/base/files.h"
#include "compiler/base/names.h"
#include "harness/bisect/bisect_program.h"
#include "harness/bisect/bisect_sites.h"
#include "harness/lockstep/anatomy.h"

namespace lockstep {
namespace {

constexpr char kHeader[] = "lockstep-bisect 2";
constexpr size_t kHeaderLines = 2;
constexpr int kMostSitesOfLoggedRun = 16;
constexpr const char* kOutcomeWords[] = {"good", "bad", "skip"};

std::string IrLogIn(const std::string& folder) { return IrLogBeside(folder + "/sites"); }

// Of the run on this line of the answers.
std::string KeptIrLog(const std::string& folder, size_t line) {
  return absl::StrCat(IrLogIn(folder), ".", line + 1);
}

bool IsStateFile(absl::string_view name) {
  if (absl::ConsumePrefix(&name, IrLogBeside("sites") + "."))
    return std::ranges::all_of(name, absl::ascii_isdigit);
  return name == "answers" || name == "gate" || name == "sites" || name == IrLogBeside("sites");
}

absl::Status PrepareRun(const std::string& folder, const std::string& pattern) {
  unlink((folder + "/sites").c_str());
  unlink(IrLogIn(folder).c_str());
  return GateAnatomy().Steer(folder, pattern, {}, nullptr).status();
}

// Gives the recorded answers in turn, and at their end prepares the next run.
class Replay {
 public:
  Replay(std::string folder, std::vector<std::string> lines)
      : folder_(std::move(folder)), lines_(std::move(lines)) {}

  absl::StatusOr<ProbeResult> Run(const std::string& pattern) {
    // The last good and the first bad run are not known as such when they are made, but they allow
    // few sites.
    const bool logs = !pattern.empty() && std::ranges::count(pattern, ',') <= kMostSitesOfLoggedRun;
    if (next_ == lines_.size()) {
      LS_RETURN_IF_ERROR(PrepareRun(folder_, logs ? pattern + ",log=ir" : pattern));
      return absl::CancelledError("another run is needed");
    }
    if (logs) logged_[pattern] = next_;
    const std::vector<std::string> words = Split(lines_[next_++], ' ');
    const auto* word = std::ranges::find(kOutcomeWords, words[0]);
    if (word == std::end(kOutcomeWords))
      return Invalid(folder_, "/answers:", next_, ": expected good, bad or skip, found ",
                     Quoted(words[0]));
    return ProbeResult{static_cast<Outcome>(word - kOutcomeWords),
                       {words.begin() + 1, words.end()}};
  }

  std::vector<LoggedIr> LastIr() const { return ReadIrLog(KeptIrLog(folder_, next_ - 1)); }

  absl::StatusOr<std::vector<LoggedIr>> IrUnder(const std::string& pattern) {
    if (logged_.contains(pattern)) return ReadIrLog(KeptIrLog(folder_, logged_[pattern]));
    LS_RETURN_IF_ERROR(Run(pattern + ",log=ir").status());
    return LastIr();
  }

  int runs() const { return static_cast<int>(next_ - kHeaderLines); }

 private:
  const std::string folder_;
  const std::vector<std::string> lines_;
  size_t next_ = kHeaderLines;
  std::map<std::string, size_t> logged_;  // From a pattern to its line.
};

absl::StatusOr<ManualStep> Resume(const std::string& folder,
                                  const std::vector<std::string>& lines) {
  const GateAnatomy anatomy;
  Replay replay(folder, lines);
  Experiments experiments = {
      .run = [&](const std::string& pattern, const Settings&) { return replay.Run(pattern); },
      .can_change_settings = false,
      .last_ir = [&] { return replay.LastIr(); },
      .probes = [&] { return replay.runs(); }};
  experiments.blame_mandatory = [&](const std::string& pattern, Bisection& result) {
    return anatomy.BlameMandatory(experiments, /*assume_deterministic=*/true, pattern, result);
  };
  ManualStep step;
  LS_ASSIGN_OR_RETURN(
      step.result,
      BisectSites(anatomy, experiments, "",
                  {.from = lines[1].substr(5), .assume_deterministic = true, .max_causes = 1}));
  if (step.result.verdict != Bisection::Verdict::kFound) return step;
  if (step.result.blames.empty()) step.result.blames.push_back({{"mandatory", "unknown"}});
  const Blame& blame = step.result.blames[0];
  if (blame.site.empty()) return step;
  std::vector<std::vector<LoggedIr>> logs;
  for (const std::string& pattern : {blame.last_good, blame.first_bad}) {
    const absl::StatusOr<std::vector<LoggedIr>> log = replay.IrUnder(pattern);
    if (absl::IsCancelled(log.status())) return ManualStep();
    LS_ASSIGN_OR_RETURN(logs.emplace_back(), log);
  }
  step.change = ShowFirstDifference(logs[0], logs[1]);
  step.result.probes = replay.runs();
  return step;
}

}  // namespace

ManualBisection::ManualBisection(const std::string& folder) : folder_(AbsolutePath(folder)) {}

Environment ManualBisection::environment() const { return GateAnatomy::VariablesFor(folder_); }

// The file has a header, a line `from=NAME`, and for each run its outcome and the sites it asked
// about. It does not hold the questions, so a search that asks others needs a new version.
absl::StatusOr<std::vector<std::string>> ManualBisection::ReadAnswers() const {
  if (!FileExists(folder_ + "/answers"))
    return Invalid("no bisection is under way here; begin with 'bisect start'");
  LS_ASSIGN_OR_RETURN(const std::string text, ReadFile(folder_ + "/answers"));
  std::vector<std::string> lines = Split(absl::StripPrefix(text, "\xEF\xBB\xBF"), '\n');
  if (lines.size() < kHeaderLines || lines[0] != kHeader || !lines[1].starts_with("from="))
    return Invalid(folder_, "/answers is damaged, or of another version");
  return lines;
}

absl::Status ManualBisection::Start(const BisectOptions& options) const {
  if (FileExists(folder_ + "/answers"))
    return Invalid("a bisection is under way in ", folder_, "; finish it with 'bisect end'");
  for (const std::string& path : ListFolder(folder_)) {
    if (IsStateFile(FileNameOf(path)))
      return Invalid(path, " is in the way, and belongs to no bisection; move it");
  }
  LS_RETURN_IF_ERROR(PrepareRun(folder_, ""));
  return WriteFile(folder_ + "/answers", absl::StrCat(kHeader, "\nfrom=", options.from, "\n"));
}

absl::StatusOr<ManualStep> ManualBisection::Advance(Outcome outcome) const {
  LS_ASSIGN_OR_RETURN(std::vector<std::string> lines, ReadAnswers());
  const absl::StatusOr<std::string> log = ReadFile(folder_ + "/sites");
  if (!log.ok() && outcome != Outcome::kOther)
    return Annotate(NoCompile(GateAnatomy()), "no run since the last answer");
  std::rename(IrLogIn(folder_).c_str(), KeptIrLog(folder_, lines.size()).c_str());
  lines.push_back(absl::StrCat(kOutcomeWords[static_cast<int>(outcome)], " ",
                               Join(Split(log.value_or(""), '\n'), " ")));
  LS_ASSIGN_OR_RETURN(ManualStep step, Resume(folder_, lines));
  LS_RETURN_IF_ERROR(WriteFile(folder_ + "/answers", Join(lines, "\n") + "\n"));
  return step;
}

absl::Status ManualBisection::End() const {
  // A damaged bisection can be ended, but somebody else's file is not one.
  if (!absl::StrContains(ReadFile(folder_ + "/answers").value_or("").substr(0, sizeof kHeader + 3),
                         "lockstep-bisect "))
    return ReadAnswers().status();
  for (const std::string& path : ListFolder(folder_)) {
    if (IsStateFile(FileNameOf(path))) unlink(path.c_str());
  }
  rmdir(folder_.c_str());
  return absl::OkStatus();
}

}  // namespace lockstep

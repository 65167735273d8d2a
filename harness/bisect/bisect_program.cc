#include "harness/bisect/bisect_program.h"

#include <unistd.h>

#include <algorithm>

#include "absl/strings/strip.h"
#include "compiler/base/files.h"
#include "compiler/base/names.h"
#include "compiler/gate/context.h"

namespace lockstep {
namespace {

constexpr int kSkip = 125, kCannotRun = 126, kNotFound = 127, kLastSignal = 128 + 31,
              kTimedOut = -1;
constexpr absl::string_view kAnswersHeader = "lockstep-bisect 1\n";
constexpr const char* kOutcomeWords[] = {"good", "bad", "skip"};

Environment VariablesFor(const std::string& folder) {
  return {{"LOCKSTEP_GATE", "@" + folder + "/gate"}, {"LOCKSTEP_SITE_LOG", folder + "/sites"}};
}

absl::Status PrepareRun(const std::string& folder, const std::string& pattern) {
  unlink((folder + "/sites").c_str());
  // One file cannot name another.
  std::string terms;
  for (const std::string& term : Split(pattern)) {
    LS_ASSIGN_OR_RETURN(const std::string text, term[0] == '@' ? ReadFile(term.substr(1)) : term);
    absl::StrAppend(&terms, text, "\n");
  }
  return WriteFile(folder + "/gate", terms);
}

absl::Status NoCompile() {
  return Invalid(
      "the program compiled nothing with the bisector's settings; it must take its config from "
      "ConfigFromEnvironment");
}

// Nothing optional is at fault, and a program cannot be taken apart as a case can.
void BlameMandatoryCode(Bisection& result) {
  if (result.verdict == Bisection::Verdict::kFound && result.blames.empty())
    result.blames.push_back({{"mandatory", "unknown"}});
}

class ProgramBisector {
 public:
  ProgramBisector(const ProgramTest& test, std::string folder)
      : test_(test), folder_(std::move(folder)), environment_(VariablesFor(folder_)) {
    environment_.merge(Environment(test.environment));
  }

  absl::StatusOr<Bisection> Run(const BisectOptions& options) {
    const auto given = test_.environment.find("LOCKSTEP_GATE");
    LS_ASSIGN_OR_RETURN(
        Bisection result,
        BisectSites(std::bind_front(&ProgramBisector::Probe, this),
                    given == test_.environment.end() ? "" : given->second, options));
    if (result.verdict != Bisection::Verdict::kFound || !result.blames.empty()) return result;
    for (const char* backend : {"reference", "sim"}) {
      environment_["LOCKSTEP_BACKEND"] = backend;
      ++result.probes;
      LS_ASSIGN_OR_RETURN(const ProbeResult rung, Probe("-*"));
      if (rung.outcome != Outcome::kFail) continue;
      result.backend = backend;
      break;
    }
    if (result.backend == "reference") result.verdict = Bisection::Verdict::kFailsOnReference;
    if (result.backend.empty()) result.blames.push_back({{"codegen", "emit"}});
    BlameMandatoryCode(result);
    return result;
  }

 private:
  absl::StatusOr<ProbeResult> Probe(const std::string& pattern) {
    LS_RETURN_IF_ERROR(PrepareRun(folder_, pattern));
    LS_ASSIGN_OR_RETURN(
        const CommandResult run,
        RunCommand(test_.command, environment_, test_.timeout_seconds, test_.should_stop));
    if (test_.should_stop && test_.should_stop()) return absl::CancelledError("interrupted");
    const int code = run.timed_out ? kTimedOut : run.exit_code;
    const absl::StatusOr<std::string> log = ReadFile(folder_ + "/sites");
    const bool never_ran = (code == kCannotRun || code == kNotFound) && !log.ok();
    if (code > kLastSignal || never_ran)
      return Invalid("the command ended the bisection with exit code ", code, "\n", run.output);
    if (!log.ok() && !failure_ && code != kSkip)
      return run.timed_out ? Invalid("the program timed out before it compiled anything")
                           : NoCompile();
    if (!failure_ && code != 0 && code != kSkip) failure_ = code;
    return ProbeResult{code == 0          ? Outcome::kPass
                       : code == failure_ ? Outcome::kFail
                                          : Outcome::kOther,
                       Split(log.value_or(""), '\n')};
  }

  const ProgramTest& test_;
  const std::string folder_;
  Environment environment_;
  std::optional<int> failure_;
};

}  // namespace

absl::StatusOr<Bisection> BisectProgram(const ProgramTest& test, const BisectOptions& options) {
  LS_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
  return ProgramBisector(test, folder.path()).Run(options);
}

std::string ShowChange(const ProgramTest& test, const Blame& blame) {
  const absl::StatusOr<TemporaryFolder> folder = TemporaryFolder::Create();
  if (blame.culprit.site.empty() || !folder.ok()) return "";
  Environment environment = VariablesFor(folder->path());
  environment["LOCKSTEP_DUMP_PASS"] = blame.culprit.pass;
  environment.merge(Environment(test.environment));
  const auto dump = [&](const std::string& pattern) {
    std::vector<std::string> lines;
    if (!PrepareRun(folder->path(), pattern).ok()) return lines;
    const auto run = RunCommand(test.command, environment, test.timeout_seconds, test.should_stop);
    for (absl::string_view line : Split(run.ok() ? run->output : "", '\n')) {
      if (absl::ConsumePrefix(&line, kDumpPrefix)) lines.emplace_back(line);
    }
    return lines;
  };
  return ShowDifference(dump(blame.last_good), dump(blame.first_bad));
}

ManualBisection::ManualBisection(const std::string& folder) : folder_(AbsolutePath(folder)) {}

Environment ManualBisection::environment() const { return VariablesFor(folder_); }

// The file has a header, a line `from=NAME`, and for each run its outcome and the sites it asked
// about.
absl::StatusOr<std::string> ManualBisection::ReadAnswers() const {
  if (!FileExists(folder_ + "/answers"))
    return Invalid("no bisection is under way here; begin with 'bisect start'");
  LS_ASSIGN_OR_RETURN(std::string answers, ReadFile(folder_ + "/answers"));
  if (!absl::StartsWith(answers, absl::StrCat(kAnswersHeader, "from=")))
    return Invalid(folder_, "/answers is damaged, or of a later version");
  return answers;
}

absl::Status ManualBisection::Start(const BisectOptions& options) const {
  if (FileExists(folder_ + "/answers"))
    return Invalid("a bisection is under way in ", folder_, "; finish it with 'bisect end'");
  LS_RETURN_IF_ERROR(PrepareRun(folder_, ""));
  return WriteFile(folder_ + "/answers", absl::StrCat(kAnswersHeader, "from=", options.from, "\n"));
}

absl::StatusOr<Bisection> ManualBisection::Answer(Outcome outcome) const {
  LS_ASSIGN_OR_RETURN(std::string answers, ReadAnswers());
  const absl::StatusOr<std::string> log = ReadFile(folder_ + "/sites");
  if (!log.ok() && outcome != Outcome::kOther)
    return Annotate(NoCompile(), "no run since the last answer");
  absl::StrAppend(&answers, kOutcomeWords[static_cast<int>(outcome)], " ",
                  Join(Split(log.value_or(""), '\n'), " "), "\n");
  const std::vector<std::string> lines = Split(answers, '\n');
  size_t next = 2;
  const auto replay = [&](const std::string& pattern) -> absl::StatusOr<ProbeResult> {
    if (next == lines.size()) {
      LS_RETURN_IF_ERROR(PrepareRun(folder_, pattern));
      return absl::CancelledError("another run is needed");
    }
    const std::vector<std::string> words = Split(lines[next++], ' ');
    return ProbeResult{words[0] == "good"  ? Outcome::kPass
                       : words[0] == "bad" ? Outcome::kFail
                                           : Outcome::kOther,
                       {words.begin() + 1, words.end()}};
  };
  LS_ASSIGN_OR_RETURN(
      Bisection result,
      BisectSites(replay, "",
                  {.from = lines[1].substr(5), .assume_deterministic = true, .max_causes = 1}));
  BlameMandatoryCode(result);
  LS_RETURN_IF_ERROR(WriteFile(folder_ + "/answers", answers));
  return result;
}

absl::Status ManualBisection::End() const {
  if (!FileExists(folder_ + "/answers")) return ReadAnswers().status();
  for (const char* file : {"/answers", "/gate", "/sites"}) unlink((folder_ + file).c_str());
  rmdir(folder_.c_str());
  return absl::OkStatus();
}

}  // namespace lockstep

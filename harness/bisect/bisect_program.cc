#include "harness/bisect/bisect_program.h"

#include <unistd.h>

#include "compiler/base/files.h"
#include "compiler/base/names.h"
#include "harness/bisect/bisect_sites.h"

namespace lockstep {
namespace {

constexpr int kSkip = 125, kCannotRun = 126, kNotFound = 127, kLastSignal = 128 + 31,
              kTimedOut = -1;

class SteeredProgram {
 public:
  SteeredProgram(const ProgramTest& test, const Anatomy& anatomy, std::string folder)
      : test_(test), anatomy_(anatomy), folder_(std::move(folder)) {}

  absl::StatusOr<ProbeResult> Run(const std::string& pattern, const Settings& changes,
                                  const Culprit* shown = nullptr) {
    ++runs;
    for (const std::string& file : ListFolder(folder_)) unlink(file.c_str());
    LS_ASSIGN_OR_RETURN(Environment environment, anatomy_.Steer(folder_, pattern, changes, shown));
    environment.merge(Environment(test_.environment));
    LS_ASSIGN_OR_RETURN(
        const CommandResult run,
        RunCommand(test_.command, environment, test_.timeout_seconds, test_.should_stop));
    if (test_.should_stop && test_.should_stop()) return absl::CancelledError("interrupted");
    const int code = run.timed_out ? kTimedOut : run.exit_code;
    const absl::StatusOr<std::string> log = ReadFile(folder_ + "/sites");
    const bool never_ran = (code == kCannotRun || code == kNotFound) && !log.ok();
    if (code > kLastSignal || never_ran)
      return Invalid("the command ended the bisection with exit code ", code, "\n", run.output);
    if (!log.ok() && !failure_ && code != kSkip)
      return run.timed_out ? Invalid("the program timed out before it compiled anything")
                           : NoCompile(anatomy_);
    // A program whose compiler does not know a term refuses its settings, which is not the failure.
    if (!log.ok()) return ProbeResult{Outcome::kOther};
    if (!failure_ && code != 0 && code != kSkip) failure_ = code;
    std::vector<std::string> sites = Split(*log, '\n');
    // Otherwise they stay in the order of the program's compiles.
    if (anatomy_.subsystems_hide_each_other()) sites = anatomy_.InOrder(std::move(sites));
    return ProbeResult{code == 0          ? Outcome::kPass
                       : code == failure_ ? Outcome::kFail
                                          : Outcome::kOther,
                       std::move(sites),
                       code != 0 && code != failure_ && code != kSkip && code != kTimedOut};
  }

  int runs = 0;

 private:
  const ProgramTest& test_;
  const Anatomy& anatomy_;
  const std::string folder_;
  std::optional<int> failure_;
};

}  // namespace

absl::Status NoCompile(const Anatomy& anatomy) {
  return absl::NotFoundError("the program compiled nothing with the bisector's settings; " +
                             anatomy.steering_advice());
}

absl::StatusOr<Bisection> BisectProgram(const ProgramTest& test, const Anatomy& anatomy,
                                        const BisectOptions& options) {
  LS_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
  SteeredProgram program(test, anatomy, folder.path());
  Experiments experiments = {
      .run = [&](const std::string& pattern,
                 const Settings& changes) { return program.Run(pattern, changes); },
      .last_ir = [&] { return anatomy.IrLeftIn(folder.path()); },
      .probes = [&] { return program.runs; }};
  experiments.blame_mandatory = [&](const std::string& pattern, Bisection& result) {
    return anatomy.BlameMandatory(experiments, options.assume_deterministic, pattern, result);
  };
  const auto given = test.environment.find(VariableFor(anatomy.setting()));
  return BisectSites(anatomy, experiments, given == test.environment.end() ? "" : given->second,
                     options);
}

std::string ShowChange(const ProgramTest& test, const Anatomy& anatomy, const Blame& blame) {
  const absl::StatusOr<TemporaryFolder> folder = TemporaryFolder::Create();
  if (blame.site.empty() || !folder.ok()) return "";
  SteeredProgram program(test, anatomy, folder->path());
  const auto ir_under = [&](const std::string& pattern) {
    return program.Run(pattern, {}, &blame.culprit).ok() ? anatomy.IrLeftIn(folder->path())
                                                         : std::vector<LoggedIr>{};
  };
  const std::vector<LoggedIr> good = ir_under(blame.last_good);
  return ShowFirstDifference(good, ir_under(blame.first_bad));
}

}  // namespace lockstep

// `bisect`, for a case, for a program, and by hand.

#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "compiler/base/names.h"
#include "harness/bisect/bisect_program.h"
#include "harness/lockstep/manual_bisection.h"
#include "harness/triage/triage.h"
#include "tools/cli/commands.h"
#include "tools/cli/models.h"
#include "tools/cli/program.h"
#include "tools/cli/scratch.h"
#include "tools/cli/summary.h"
#include "tools/cli/terminal.h"

namespace lockstep {
namespace {

constexpr double kDefaultTimeoutSeconds = 600;
constexpr char kManualFolder[] = "lockstep-bisect";

// How to show what is particular to a case or to a program.
struct Subject {
  std::function<std::string(const std::string& pattern)> command;
  std::function<std::string(const std::string& assignment)> setting;
  std::function<std::string(const Blame&)> change;
};

std::string AsVariable(const std::string& assignment) {
  const size_t equals = assignment.find('=');
  return absl::StrCat(VariableFor(assignment.substr(0, equals)), "=",
                      ShellQuoted(assignment.substr(equals + 1)));
}

Subject ProgramSubject(const std::string& setting, const std::string& command,
                       std::function<std::string(const Blame&)> change) {
  return {[=](const std::string& pattern) {
            return AsVariable(setting + "=" + pattern) + " " + command;
          },
          AsVariable, std::move(change)};
}

const char* Explain(Bisection::Verdict verdict) {
  switch (verdict) {
    case Bisection::Verdict::kFailsOnReference:
      return "it fails on the reference too, so no part of the compiler is to blame";
    case Bisection::Verdict::kFlaky:
      return "the test is flaky: the same decisions both passed and failed";
    case Bisection::Verdict::kInconclusive:
      return "inconclusive: runs that the answer needs were skipped";
    default:
      return "interrupted";
  }
}

absl::StatusOr<int> Report(const Bisection& result, const Subject& subject, const Flags& flags) {
  if (result.verdict == Bisection::Verdict::kDoesNotFail) return Invalid("it does not fail");
  const bool found = result.verdict == Bisection::Verdict::kFound;
  std::vector<Json> causes;
  std::string text = result.rung.empty() ? "" : "it fails on " + result.rung + " too\n";
  if (result.rate)
    absl::StrAppend(&text, "it failed in ", result.rate->failures, " of ", result.rate->runs,
                    " runs", found ? ", so each probe that passed was repeated\n" : "\n");
  for (const Blame& blame : result.blames) {
    const std::string change = subject.change(blame);
    causes.push_back(Json::object({{"culprit", AsJson(blame.culprit)},
                                   {"with", blame.with},
                                   {"last_good", blame.last_good},
                                   {"first_bad", blame.first_bad},
                                   {"workaround", blame.workaround},
                                   {"change", change}}));
    absl::StrAppend(
        &text, "culprit: ", Describe(blame.culprit),
        !blame.site.empty() || !blame.last_good.empty()
            ? (blame.site.empty() && !blame.with.empty() ? " (these sites only make it show)" : "")
            : " (no optional decision is needed)",
        "\n", Indented(change, 4));
    for (const std::string& site : blame.with) absl::StrAppend(&text, "  only with:  ", site, "\n");
    if (!blame.last_good.empty())
      absl::StrAppend(&text, "  last good:  ", subject.command(blame.last_good),
                      blame.last_good_fails_otherwise ? "  # fails in another way" : "",
                      "\n  first bad:  ", subject.command(blame.first_bad), "\n");
    if (!blame.workaround.empty())
      absl::StrAppend(&text, "  workaround: ", subject.setting(blame.workaround), "\n");
  }
  if (flags.json) {
    PrintJson({{"probes", result.probes},
               {"culprits", AsJson(result.culprits())},
               {"verdict", NameOf(result.verdict)},
               {"sites", result.sites},
               {"rung", result.rung},
               {"rate", AsJson(result.rate)},
               {"causes", causes},
               {"suspects", result.suspects}});
  } else {
    Say(text, found ? "" : Explain(result.verdict), found ? "" : "\n",
        Indented(Join(result.suspects, "\n")), Counted(result.probes, "probe"), " over ",
        Counted(result.sites, "site"), "\n");
  }
  if (result.verdict == Bisection::Verdict::kStopped) return kExitInterrupted;
  return found ? kExitClean : kExitFinding;
}

absl::StatusOr<int> AskForRun(const ManualBisection& manual, const Flags& flags) {
  const Environment variables = manual.environment();
  if (flags.json) {
    PrintJson({{"verdict", "running"}, {"environment", variables}});
    return kExitClean;
  }
  Say("Run your program like this, then say 'bisect good', 'bisect bad' or 'bisect skip':\n ");
  for (const auto& [name, value] : variables) Say(" ", name, "=", ShellQuoted(value));
  Say(" PROGRAM\n");
  return kExitClean;
}

absl::StatusOr<int> AnswerByHand(Outcome outcome, const Flags& flags) {
  const ManualBisection manual(kManualFolder);
  LS_ASSIGN_OR_RETURN(const ManualStep step, manual.Advance(outcome));
  if (step.result.verdict == Bisection::Verdict::kStopped) return AskForRun(manual, flags);
  return Report(step.result,
                ProgramSubject("gate", "PROGRAM", [&](const Blame&) { return step.change; }),
                flags);
}

// Which switches there are depends on the graph, so these are the ones that every graph meets.
absl::StatusOr<int> ListSitesMet(const Flags& flags, Prober& prober) {
  const Description& can = prober.target().Describe();
  Case c = {StandInGraph(), {.oracle = can.Primary().name}};
  LS_ASSIGN_OR_RETURN(const Settings settings, GivenSettings(flags, prober.target()));
  ApplySettings(settings, c.conditions);
  LS_ASSIGN_OR_RETURN(const Probed run, prober.CheckWithSites(c));
  const std::vector<std::string> sites = prober.target().anatomy().InOrder(run.sites);
  std::vector<std::string> ladder;
  for (const Rung& rung : can.ladder) ladder.push_back(rung.name);
  flags.json ? PrintJson({{"ladder", ladder}, {"switches", sites}})
             : Say("ladder: ", Join(ladder), "\nswitches:\n", Indented(Join(sites, "\n")));
  return kExitClean;
}

std::string AsFlag(const std::string& assignment) { return "--set " + ShellQuoted(assignment); }

absl::StatusOr<int> BisectCall(const Flags& flags) {
  LS_ASSIGN_OR_RETURN(const std::unique_ptr<ProgramBench> bench,
                      ProgramBench::Open(flags, /*to_the_end=*/false, Interrupted));
  LS_ASSIGN_OR_RETURN(const ProgramBench::Failing failing, bench->FirstFailure());
  if (!flags.json) Say(DescribeFailure(failing));
  std::fflush(stdout);
  bench->doing = "bisecting";
  LS_ASSIGN_OR_RETURN(const Case held, bench->Hold(failing));
  LS_ASSIGN_OR_RETURN(Bisection result, bench->Blame(failing, held));
  if (result.verdict == Bisection::Verdict::kDoesNotFail)
    result.verdict = Bisection::Verdict::kFlaky;
  bench->doing.clear();
  bench->progress.Clear();
  const std::string gate = bench->prober().target().anatomy().setting();
  const auto command = [&](const std::string& pattern) {
    std::vector<std::string> sets;
    for (const auto& [name, value] : With(result.on_rung, {{gate, pattern}})) {
      if (!value.empty()) sets.insert(sets.end(), {"--set", absl::StrCat(name, "=", value)});
    }
    std::vector<std::string> words = ProgramReplay(flags, sets);
    words.insert(words.begin(), "check");
    return CommandLine(words);
  };
  return Report(
      result,
      {command, AsFlag,
       [&](const Blame& blame) { return ShowChange(held, result, blame, bench->prober()); }},
      flags);
}

// NotFound if the program compiled nothing for this target.
absl::StatusOr<int> BisectRun(const Flags& flags) {
  LS_ASSIGN_OR_RETURN(const std::unique_ptr<Target> target, OpenTarget(flags));
  const Anatomy& anatomy = target->anatomy();
  Progress progress;
  const std::string doing = "bisecting";
  ProgramTest test = {flags.program, UsersEnvironment(), 0, Heartbeat(progress, doing)};
  LS_ASSIGN_OR_RETURN(test.timeout_seconds, ParseSeconds(flags.timeout, kDefaultTimeoutSeconds));
  LS_ASSIGN_OR_RETURN(const Settings settings, SettingsInFlags(flags));
  std::vector<std::string> words;
  for (const auto& [name, value] : settings) {
    LS_RETURN_IF_ERROR(anatomy.CheckSteerable(name, value));
    test.environment[VariableFor(name)] = value;
    if (name != anatomy.setting()) words.push_back(AsVariable(name + "=" + value));
  }
  for (const std::string& word : flags.program) words.push_back(ShellQuoted(word));
  LS_ASSIGN_OR_RETURN(
      const Bisection result,
      BisectProgram(test, anatomy,
                    {.from = flags.from, .to_application = target->open_graphs() != nullptr}));
  progress.Clear();
  test.should_stop = Interrupted;
  return Report(
      result,
      ProgramSubject(anatomy.setting(), Join(words, " "),
                     [&](const Blame& blame) { return ShowChange(test, anatomy, blame); }),
      flags);
}

}  // namespace

absl::StatusOr<int> BisectCommand(const Flags& given) {
  if (given.arguments.empty() && given.program.empty())
    return Invalid(
        "bisect needs a model, a program after --, or one of run, start, good, bad, skip, end and "
        "list");
  LS_RETURN_IF_ERROR(CheckSubject("bisect", given));
  if (!given.program.empty()) return BisectCall(given);
  LS_ASSIGN_OR_RETURN(const Flags flags, WithTargetOf(given.arguments[0], given));
  Progress progress;
  const std::string doing = "bisecting", &path = flags.arguments[0];
  LS_ASSIGN_OR_RETURN(Bench bench,
                      OpenBench(flags, kDefaultTimeoutSeconds, Heartbeat(progress, doing)));
  LS_ASSIGN_OR_RETURN(const Case c, LoadFailure(flags, bench.prober));
  LS_ASSIGN_OR_RETURN(Bisection result, BisectCase(c, bench.prober, {.from = flags.from}));
  if (result.verdict == Bisection::Verdict::kDoesNotFail)
    result.verdict = Bisection::Verdict::kFlaky;
  progress.Clear();
  std::vector<std::string> check = {"check", path.starts_with("-") ? "./" + path : path, "--oracle",
                                    c.conditions.oracle};
  if (!flags.target.empty() && !flags.target.starts_with("cmd:"))
    check.insert(check.end(), {"--target", flags.target});
  for (const std::string& word : ReplayFlags(flags)) check.push_back(word);
  if (flags.seed) check.insert(check.end(), {"--seed", absl::StrCat(*flags.seed)});
  for (const std::string& input : flags.inputs) check.insert(check.end(), {"--input", input});
  for (const std::string& place : flags.data) check.insert(check.end(), {"--data", place});
  for (const std::string& dim : flags.dims) check.insert(check.end(), {"--dim", dim});
  const std::string gate = bench.target->anatomy().setting();
  for (const auto& [name, value] :
       With(SettingsInFlags(flags).value_or(Settings{}), result.on_rung)) {
    if (name != gate) check.insert(check.end(), {"--set", name + "=" + value});
  }
  return Report(
      result,
      {[&](const std::string& pattern) {
         return CommandLine(check) + " " + AsFlag(gate + "=" + pattern);
       },
       AsFlag, [&](const Blame& blame) { return ShowChange(c, result, blame, bench.prober); }},
      flags);
}

absl::StatusOr<int> BisectRunCommand(const Flags& flags) {
  if (flags.program.empty())
    return Invalid("write the command after --, as in: bisect run -- ./my_test");
  const std::string& program = flags.program[0];
  Flags python = flags;
  const bool is_python = FileNameOf(program).starts_with("python");
  if (is_python && flags.python.empty()) python.python = program;
  const auto run = [&](const std::string& target) {
    Flags own = target == "inductor" || target == "xla" ? python : flags;
    own.target = target;
    return BisectRun(own);
  };
  if (!flags.target.empty()) return run(flags.target);
  // Any compiler may be in it. The likelier ones are tried first, since a miss costs a run.
  std::vector<std::string> targets = {"inductor", "xla"};
  targets.insert(is_python ? targets.end() : targets.begin(), "");
  absl::Status first;
  for (const std::string& target : targets) {
    const absl::StatusOr<int> code = run(target);
    if (!absl::IsNotFound(code.status()) && !absl::IsUnavailable(code.status())) return code;
    first.Update(code.status());
  }
  return first;
}

absl::StatusOr<int> BisectStartCommand(const Flags& flags) {
  const ManualBisection manual(kManualFolder);
  LS_RETURN_IF_ERROR(manual.Start({.from = flags.from}));
  return AskForRun(manual, flags);
}

absl::StatusOr<int> BisectGoodCommand(const Flags& flags) {
  return AnswerByHand(Outcome::kPass, flags);
}
absl::StatusOr<int> BisectBadCommand(const Flags& flags) {
  return AnswerByHand(Outcome::kFail, flags);
}
absl::StatusOr<int> BisectSkipCommand(const Flags& flags) {
  return AnswerByHand(Outcome::kOther, flags);
}

absl::StatusOr<int> BisectEndCommand(const Flags& flags) {
  LS_RETURN_IF_ERROR(ManualBisection(kManualFolder).End());
  if (flags.json) PrintJson({{"verdict", "ended"}});
  return kExitClean;
}

absl::StatusOr<int> BisectListCommand(const Flags& flags) {
  LS_ASSIGN_OR_RETURN(Bench bench, OpenBench(flags, kDefaultTimeoutSeconds));
  const std::vector<TargetPass>& all = bench.target->Describe().passes;
  if (all.empty()) return ListSitesMet(flags, bench.prober);
  std::vector<std::string> subsystems;
  for (const TargetPass& pass : all) {
    if (std::ranges::count(subsystems, pass.subsystem) == 0) subsystems.push_back(pass.subsystem);
  }
  std::vector<Json> passes;
  std::string text =
      "pre_grad_graph\n  Which graph, in a program that compiles several. It is the first part of "
      "a site.\n";
  for (const std::string& subsystem : subsystems) {
    absl::StrAppend(&text, subsystem, "\n");
    for (const TargetPass& pass : all) {
      if (pass.subsystem != subsystem) continue;
      passes.push_back(
          Json::object({{"subsystem", subsystem}, {"pass", pass.name}, {"rules", pass.rules}}));
      absl::StrAppendFormat(&text, "  %-22s %s%s\n", pass.name, pass.help,
                            pass.rules.empty() ? " (mandatory)" : "");
    }
  }
  flags.json ? PrintJson(passes) : Say(text);
  return kExitClean;
}

}  // namespace lockstep

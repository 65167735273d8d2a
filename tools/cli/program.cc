#include "tools/cli/program.h"

#include "compiler/base/hash.h"
#include "compiler/base/names.h"
#include "harness/triage/recurrence.h"
#include "harness/triage/sealed.h"
#include "tools/cli/models.h"
#include "tools/cli/recorded.h"
#include "tools/cli/scratch.h"
#include "tools/cli/summary.h"

namespace lockstep {
namespace {

constexpr double kDefaultTimeoutSeconds = 600;
constexpr char kHooksOracle[] = "reference";

}  // namespace

absl::Status CheckSubject(const char* command, const Flags& flags) {
  if (flags.program.empty() == flags.arguments.empty())
    return Invalid(command, " takes either a model, or a program after --, as in: ", command,
                   " -- python train.py");
  if (flags.program.empty())
    return flags.every == 1 ? absl::OkStatus() : Invalid("--every is for a program");
  if (!flags.target.empty() && flags.target != "inductor" && flags.target != "xla")
    return Invalid("only a PyTorch or JAX program can be checked; for another, use `bisect run`");
  for (const auto& [flag, given] : {std::pair("--backend", !flags.backend.empty()),
                                    {"--preload", !flags.preloads.empty()},
                                    {"--inject", !flags.inject.empty()},
                                    {"--input", !flags.inputs.empty()},
                                    {"--dim", !flags.dims.empty()},
                                    {"--test", !flags.test.empty()}}) {
    if (given) return Invalid(flag, " is for a model; a program decides that itself");
  }
  return absl::OkStatus();
}

std::vector<std::string> ProgramReplay(const Flags& flags, const std::vector<std::string>& more) {
  std::vector<std::string> words = ReplayFlags(flags);
  if (!flags.target.empty()) words.insert(words.end(), {"--target", flags.target});
  if (!flags.oracles.empty()) words.insert(words.end(), {"--oracle", Join(flags.oracles, ",")});
  if (flags.every > 1) words.insert(words.end(), {"--every", absl::StrCat(flags.every)});
  for (const std::string& set : flags.sets) words.insert(words.end(), {"--set", set});
  words.insert(words.end(), more.begin(), more.end());
  words.emplace_back("--");
  words.insert(words.end(), flags.program.begin(), flags.program.end());
  return words;
}

absl::StatusOr<std::unique_ptr<ProgramBench>> ProgramBench::Open(
    const Flags& flags, bool to_the_end, std::function<bool()> should_stop) {
  std::unique_ptr<ProgramBench> bench(new ProgramBench(flags));
  ProgramOptions options = {.command = flags.program,
                            .environment = UsersEnvironment(),
                            .target = flags.target,
                            .tolerance = ToleranceIn(flags),
                            .every = flags.every,
                            .stop_at_finding = !to_the_end,
                            .keep_findings = !flags.out.empty(),
                            .oracles = flags.oracles,
                            .output_to_stderr = flags.json};
  AdapterOptions& adapter = options.adapter;
  LS_ASSIGN_OR_RETURN(adapter.timeout_seconds, ParseSeconds(flags.timeout, kDefaultTimeoutSeconds));
  LS_ASSIGN_OR_RETURN(adapter.memory_bytes, ParseBytes(flags.memory, 0));
  LS_ASSIGN_OR_RETURN(adapter.settings, SettingsInFlags(flags));
  adapter.should_stop = [&self = *bench, should_stop] {
    if (!self.doing.empty()) Heartbeat(self.progress, self.doing)();
    return should_stop();
  };
  LS_ASSIGN_OR_RETURN(bench->program_, RunningProgram::Start(options));
  LS_ASSIGN_OR_RETURN(
      Prober prober,
      Prober::Create(bench->program_->target(), {adapter.timeout_seconds, 1, adapter.should_stop}));
  bench->prober_.emplace(std::move(prober));
  for (const std::string& oracle : flags.oracles) {
    if (oracle != kHooksOracle) bench->compared_[oracle];
  }
  return bench;
}

absl::StatusOr<std::optional<ProgramBench::Failing>> ProgramBench::NextFailure() {
  for (;;) {
    if (shown_.empty()) {
      doing.clear();
      progress.Clear();
      LS_ASSIGN_OR_RETURN(const std::vector<ProgramCall> calls, program_->Next());
      if (calls.empty()) return std::nullopt;
      shown_.assign(calls.begin(), calls.end());
    }
    Failing next = {shown_.front(), kHooksOracle};
    shown_.pop_front();
    if (next.call.verdict.failed()) return next;
    for (auto& [oracle, outcome] : compared_) {
      doing = absl::StrCat("checking ", oracle, " on ", next.call.name);
      next.oracle = oracle;
      LS_ASSIGN_OR_RETURN(const Case held, Hold(next));
      LS_ASSIGN_OR_RETURN(const Verdict verdict, prober_->Check(held));
      outcome.first += verdict.skipped() ? 0 : 1;
      if (verdict.skipped()) outcome.second = verdict.skip;
      if (!verdict.failed()) continue;
      next.call.verdict = verdict;
      return next;
    }
  }
}

absl::StatusOr<ProgramBench::Failing> ProgramBench::FirstFailure() {
  LS_ASSIGN_OR_RETURN(std::optional<Failing> failing, NextFailure());
  if (failing) return *std::move(failing);
  const std::string shortfall = Shortfall(program_->tally());
  return Invalid(shortfall.empty() ? "the program does not fail"
                                   : "no failure was found, but " + shortfall);
}

std::string ProgramBench::Shortfall(const Tally& tally) const {
  const std::string& end = program_->bad_end();
  if (tally.graphs == 0 && tally.calls > 0 && end.empty() && tally.target == "inductor")
    return "the program compiled nothing: Dynamo made no graph of its functions, and "
           "TORCH_LOGS=graph_breaks tells why";
  if (tally.graphs == 0)
    return absl::StrCat("the program compiled nothing",
                        end.empty()
                            ? "; it must call torch.compile or jax.jit, in a Python that is not "
                              "started with -I, -E or -S"
                            : " before it ended with " + end);
  if (!end.empty()) return "the program ended with " + end;
  if (!tally.unjudged.empty())
    return absl::StrCat("not all was judged: ", tally.unjudged[0],
                        tally.unjudged.size() > 1
                            ? absl::StrCat(" (and ", tally.unjudged.size() - 1, " more)")
                            : "");
  if (tally.checked == 0) return "no call of a compiled function could be checked";
  for (const auto& [oracle, outcome] : compared_) {
    if (outcome.first == 0)
      return absl::StrCat("the oracle ", oracle, " checked no call",
                          outcome.second.empty() ? "" : ": ", outcome.second);
  }
  return "";
}

absl::StatusOr<Case> ProgramBench::Hold(const Failing& failing) {
  LS_ASSIGN_OR_RETURN(Case c, program_->Hold(failing.call));
  c.conditions.oracle = failing.oracle;
  return c;
}

absl::StatusOr<Bisection> ProgramBench::Blame(const Failing& failing, const Case& held) {
  int probes = 0;
  if (!failing.call.own_passes.empty() && flags_.from.empty()) {
    LS_ASSIGN_OR_RETURN(
        const Bisection own,
        BisectCase(held, *prober_, {.switched = failing.call.own_passes, .only_switched = true}));
    if (own.verdict == Bisection::Verdict::kFound) return own;
    probes = own.probes;
  }
  LS_ASSIGN_OR_RETURN(Bisection result, BisectCase(held, *prober_, {.from = flags_.from}));
  result.probes += probes;
  return result;
}

absl::StatusOr<Case> ProgramBench::GraphOf(const Case& held) {
  LS_ASSIGN_OR_RETURN(std::vector<Case> graphs, program_->Capture(held));
  for (Case& c : graphs) {
    LS_ASSIGN_OR_RETURN(const bool recurs, Recurs(c, *prober_));
    if (recurs) return std::move(c);
  }
  return Unsupported(
      "no graph shows the failure by itself, so there is no case to write. It needs the Python "
      "around the graphs, as a fault in Dynamo's tracing or guards does, or several devices; "
      "`bisect` tells the stage");
}

absl::StatusOr<std::string> ProgramBench::Save(const std::string& path, Case c) {
  if (IsModule(path)) {
    LS_RETURN_IF_ERROR(SaveModel(path, c, flags_.program, &program_->target()));
    return "";
  }
  // The graph is safe first, in case the program is no longer there to ask.
  LS_RETURN_IF_ERROR(WriteCase(path, c));
  LS_ASSIGN_OR_RETURN(const Exported exported, program_->Export(c));
  c.conditions.settings.clear();
  ApplySettings(exported.settings, c.conditions);
  std::string file;
  if (!exported.preload.empty()) {
    LS_ASSIGN_OR_RETURN(
        file, WriteSealed(path.substr(0, path.rfind('.')), ".preload.py", exported.preload));
    LS_ASSIGN_OR_RETURN(c.conditions.preloads, PreloadsIn({.preloads = {file}}));
  }
  LS_RETURN_IF_ERROR(WriteCase(path, c));
  return file;
}

std::string DescribeFailure(const ProgramBench::Failing& failing) {
  const Verdict& verdict = failing.call.verdict;
  return absl::StrCat(failing.call.name, ": ", verdict.failure.signature(), "\n",
                      Indented(verdict.detail));
}

}  // namespace lockstep

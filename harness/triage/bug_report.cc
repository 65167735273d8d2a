#include "harness/triage/bug_report.h"

#include <algorithm>

#include "compiler/base/names.h"
#include "compiler/process/child.h"
#include "harness/oracles/outside_trials.h"
#include "harness/triage/markdown.h"
#include "harness/triage/sealed.h"
#include "harness/triage/triage.h"

namespace lockstep {
namespace {

constexpr size_t kMostOutputBytes = 3000;
constexpr size_t kMostInlinedBytes = 20'000;
constexpr double kLeastScriptSeconds = 600;

absl::StatusOr<std::string> DescribeScript(const std::string& path, const Script& script,
                                           bool hangs, Prober& prober) {
  std::vector<std::string> command = script.interpreter;
  command.push_back(AbsolutePath(path));
  const double timeout = prober.options().timeout_seconds;
  LS_ASSIGN_OR_RETURN(const CommandResult run,
                      RunCommand(command, CurrentEnvironment(),
                                 hangs ? timeout : std::max(timeout, kLeastScriptSeconds), [&] {
                                   prober.target().outside()->Idle();
                                   return prober.stopped();
                                 }));
  if (prober.stopped()) return absl::CancelledError("interrupted");
  const std::string shown =
      script.text.size() <= kMostInlinedBytes ? MarkdownFence(script.text, "python") : "";
  if (!run.timed_out && run.exit_code == 0)
    return shown +
           "**The script exits with 0, so it does not show the failure.** Only `lockstep check` "
           "does.\n\n";
  return absl::StrCat(shown, "The script ",
                      run.timed_out ? "does not end" : absl::StrCat("exits with ", run.exit_code),
                      ", and prints:\n\n",
                      MarkdownFence(run.output.substr(
                          run.output.size() - std::min(run.output.size(), kMostOutputBytes))));
}

}  // namespace

absl::StatusOr<std::vector<std::string>> WriteBugReport(const std::string& stem,
                                                        const Case& failing,
                                                        const std::string& workaround,
                                                        Prober& prober) {
  OutsideTarget& target = *prober.target().outside();
  const Conditions& conditions = failing.conditions;
  LS_ASSIGN_OR_RETURN(const Question question, QuestionOf(failing, target));
  LS_ASSIGN_OR_RETURN(const Answer answer, AskAlone(target, failing));
  const Comparison& comparison = *question.comparison;
  std::vector<std::string> culprits, files;
  for (const Culprit& culprit : conditions.culprits)
    culprits.push_back(MarkdownCode(Describe(culprit)));
  const std::string title =
      absl::StrCat(target.capabilities().name, ": ", conditions.signature,
                   comparison.once || conditions.signature.starts_with("error")
                       ? ""
                       : " in " + Join(OpsIn(failing.graph)));
  std::string text =
      absl::StrCat("# ", MarkdownText(title), "\n\n", MarkdownFence(answer.verdict.detail),
                   "- Version: ", MarkdownText(target.capabilities().version),
                   "\n- Check: ", MarkdownText(comparison.help), "\n");
  if (!culprits.empty())
    absl::StrAppend(&text, "- Culprit: ", Join(culprits, " together with "), "\n");
  if (!workaround.empty())
    absl::StrAppend(&text, "- It goes away without ",
                    MarkdownCode(workaround.substr(workaround.find('=') + 1)), "\n");
  text += "\n";

  ScriptRequest request = {
      failing.graph, std::nullopt,
      answer.failed_run.value_or(With(question.settings, comparison.actual.settings)),
      answer.mismatch};
  if (comparison.expected && answer.mismatch)
    request.expected = With(question.settings, comparison.expected->settings);
  // A script compares two runs, or one with the baseline, and knows nothing of `expect` lines.
  const absl::StatusOr<Script> script = conditions.signature == kNotAsExpected
                                            ? absl::StatusOr<Script>(Unsupported("no script"))
                                            : target.WriteScript(request);
  if (absl::IsCancelled(script.status())) return script.status();
  if (script.ok()) {
    LS_ASSIGN_OR_RETURN(files.emplace_back(), WriteSealed(stem, ".repro.py", script->text));
    LS_ASSIGN_OR_RETURN(
        const std::string shown,
        DescribeScript(files.back(), *script, conditions.signature == "hang", prober));
    absl::StrAppend(&text, "## To reproduce\n\n", shown);
  } else if (const std::string listing =
                 PrintCase({.graph = failing.graph, .expectations = failing.expectations});
             listing.size() <= kMostInlinedBytes) {
    absl::StrAppend(&text, "## The graph\n\n", MarkdownFence(listing));
  }
  LS_ASSIGN_OR_RETURN(files.emplace_back(),
                      WriteSealed(stem, ".issue.md", text + "Found and reduced by Lockstep.\n"));
  return files;
}

}  // namespace lockstep

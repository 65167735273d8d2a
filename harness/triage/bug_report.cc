#include "harness/triage/bug_report.h"

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "compiler/base/names.h"
#include "compiler/process/child.h"
#include "harness/oracles/open_graphs.h"
#include "harness/triage/markdown.h"
#include "harness/triage/sealed.h"
#include "harness/triage/triage.h"

namespace lockstep {
namespace {

constexpr size_t kMostOutputBytes = 3000;
constexpr size_t kMostInlinedBytes = 20'000;
constexpr double kLeastScriptSeconds = 600;

absl::StatusOr<std::string> DescribeScript(const Script& script, bool hangs, Prober& prober) {
  LS_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create(prober.scratch()));
  std::vector<std::string> command = script.interpreter;
  command.push_back(folder.path() + "/repro.py");
  LS_RETURN_IF_ERROR(WriteFile(command.back(), script.text));
  const double timeout = prober.options().timeout_seconds;
  LS_ASSIGN_OR_RETURN(CommandResult run,
                      RunCommand(command, CurrentEnvironment(),
                                 hangs ? timeout : std::max(timeout, kLeastScriptSeconds),
                                 prober.options().should_stop));
  absl::StrReplaceAll({{folder.path() + "/", ""}}, &run.output);
  if (prober.stopped()) return absl::CancelledError("interrupted");
  std::string shown = script.caveat.empty() ? "" : MarkdownText(script.caveat) + "\n\n";
  if (script.text.size() <= kMostInlinedBytes) shown += MarkdownFence(script.text, "python");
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

absl::StatusOr<BugReport> ComposeBugReport(const Case& failing, const std::string& workaround,
                                           const std::string& change, Prober& prober) {
  Target& target = prober.target();
  const Description& can = target.Describe();
  if (!can.wants_reports) return BugReport();
  const Conditions& conditions = failing.conditions;
  LS_ASSIGN_OR_RETURN(const Oracle oracle, OracleNamed(target, conditions.oracle));
  LS_ASSIGN_OR_RETURN(const Verdict verdict, prober.Check(failing));
  std::vector<std::string> culprits;
  for (const Culprit& culprit : conditions.culprits)
    culprits.push_back(MarkdownCode(Describe(culprit)));
  const std::string title =
      absl::StrCat(can.name, ": ", conditions.failure.signature(),
                   oracle.once() || conditions.failure.kind == Failure::Kind::kError
                       ? ""
                       : " in " + Join(OpsIn(failing)));
  std::string text = absl::StrCat("# ", MarkdownText(title), "\n\n", MarkdownFence(verdict.detail),
                                  "- Version: ", MarkdownText(can.version),
                                  "\n- Check: ", MarkdownText(oracle.help), "\n");
  for (const auto& [name, value] : conditions.settings)
    absl::StrAppend(&text, "- Setting: ", MarkdownCode(absl::StrCat(name, "=", value)), "\n");
  if (!culprits.empty())
    absl::StrAppend(&text, "- Culprit: ", Join(culprits, " together with "), "\n");
  if (!workaround.empty())
    absl::StrAppend(&text, "- It goes away without ",
                    MarkdownCode(workaround.substr(workaround.find('=') + 1)), "\n");
  text += "\n";
  if (!change.empty())
    absl::StrAppend(&text, "## What the culprit changes\n\n", MarkdownFence(change, "diff"));

  // A script compares two runs, or one with the baseline, and knows nothing of `expect` lines.
  OpenGraphs* own = target.open_graphs();
  const absl::StatusOr<Script> script = failing.open || (own != nullptr && own->judges_any_graph())
                                            ? own->WriteScript(failing, *oracle.comparison)
                                        : verdict.repro
                                            ? target.WriteScript(failing.graph, *verdict.repro)
                                            : Unsupported("no script");
  if (absl::IsCancelled(script.status())) return script.status();
  if (script.ok()) {
    LS_ASSIGN_OR_RETURN(
        const std::string shown,
        DescribeScript(*script, conditions.failure.kind == Failure::Kind::kHang, prober));
    absl::StrAppend(&text, "## To reproduce\n\n", shown);
  } else if (const std::string listing =
                 PrintCase({failing.graph, {}, failing.expectations, failing.open});
             listing.size() <= kMostInlinedBytes) {
    absl::StrAppend(&text, "## The graph\n\n", MarkdownFence(listing));
  }
  return BugReport{script.ok() ? script->text : "", text + "Found and reduced by Lockstep.\n"};
}

absl::StatusOr<std::vector<std::string>> WriteBugReport(const std::string& stem,
                                                        const BugReport& report) {
  std::vector<std::string> files;
  for (const auto& [extension, text] :
       {std::pair(".repro.py", &report.script), {".issue.md", &report.text}}) {
    if (text->empty()) continue;
    LS_ASSIGN_OR_RETURN(files.emplace_back(), WriteSealed(stem, extension, *text));
  }
  return files;
}

}  // namespace lockstep

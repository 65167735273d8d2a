// Rewrites the golden files under golden/ and shows what changed. A case with no `expect` line gets
// the reference's results. One that has them keeps them: changed bits are a bug until someone has
// deleted the lines on purpose.

#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "compiler/base/files.h"
#include "compiler/ir/effects.h"
#include "compiler/process/child.h"
#include "compiler/reference/evaluate.h"
#include "compiler/text/printer.h"
#include "golden/golden.h"
#include "harness/target/lockstep_target.h"
#include "harness/target/target.h"

namespace lockstep {
namespace {

absl::Status Replace(const std::string& path, const std::string& text) {
  if (ReadFile(path).value_or("") == text) return absl::OkStatus();
  LS_ASSIGN_OR_RETURN(const TemporaryFolder folder, TemporaryFolder::Create());
  LS_RETURN_IF_ERROR(WriteFile(folder.path() + "/new", text));
  LS_ASSIGN_OR_RETURN(
      const CommandResult diff,
      RunCommand({"diff", "-u", "--label", path, "--label", path, path, folder.path() + "/new"}, {},
                 60));
  std::fputs(diff.output.c_str(), stdout);
  return WriteFile(path, text);
}

absl::Status AddExpectations(const std::string& path) {
  LS_ASSIGN_OR_RETURN(const Case c, ReadCase(path));
  if (!c.expectations.empty()) return absl::OkStatus();
  const Graph& graph = c.graph;
  const OpRegistry ops = MakeLockstepTarget()->OpsUnder(SettingsOf(c.conditions));
  LS_ASSIGN_OR_RETURN(const RunResult result, Evaluate(graph, graph.InputData(), ops));
  std::vector<std::string> names;
  for (Value output : graph.outputs) names.push_back(PrintName(graph.name(output)));
  for (int input : MutatedInputs(graph)) names.push_back(PrintName(graph.nodes[input].name()));
  for (int input : graph.GradientInputs())
    names.push_back("grad(" + PrintName(graph.nodes[input].name()) + ")");
  LS_ASSIGN_OR_RETURN(std::string text, ReadFile(path));
  text += "\n";
  auto name = names.begin();
  for (const Tensor& value : Flatten(result))
    absl::StrAppend(&text, "expect ", *name++, " = ", PrintData(value), "\n");
  return Replace(path, text);
}

absl::Status Update(const std::string& folder) {
  for (const std::string& path : ListFolder(folder)) {
    // The samples of old formats, and the defects of other compilers, stay as they were written.
    if (IsFolder(path) && FileNameOf(path) != "formats" && FileNameOf(path) != "defects")
      LS_RETURN_IF_ERROR(Update(path));
    if (ExtensionOf(path) != ".case") continue;
    LS_RETURN_IF_ERROR(AddExpectations(path));
    LS_ASSIGN_OR_RETURN(const auto texts, ExpectedTexts(path));
    for (const auto& [file, text] : texts) LS_RETURN_IF_ERROR(Replace(file, text));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  if (const char* workspace = std::getenv("BUILD_WORKSPACE_DIRECTORY"))
    std::filesystem::current_path(workspace);
  const absl::Status status = lockstep::Update(argc > 1 ? argv[1] : "golden");
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}

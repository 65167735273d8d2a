#include "golden/golden.h"

#include "absl/strings/strip.h"
#include "compiler/base/files.h"
#include "compiler/codegen/hip_text.h"
#include "compiler/lowering/print_plan.h"
#include "harness/target/lockstep_target.h"

namespace lockstep {
namespace {

absl::StatusOr<std::string> TextOf(const Case& c, absl::string_view kind) {
  if (absl::ConsumePrefix(&kind, "after-")) {
    if (FindPass(kind) == nullptr) return Invalid("no pass is named ", kind);
    return MakeLockstepTarget()->Dump({c.graph, SettingsOf(c.conditions)},
                                      {.pass = std::string(kind)});
  }
  LS_ASSIGN_OR_RETURN(const Config config, ConfigOf(SettingsOf(c.conditions)));
  Compiler compiler({config});
  LS_ASSIGN_OR_RETURN(const PlannedProgram program, compiler.MakePlans(c.graph, {.name = "main"}));
  LS_ASSIGN_OR_RETURN(const Module module, compiler.BuildModule(program, {}));
  std::string plans;
  for (const Plan& plan : program.plans) plans += PrintPlan(plan);
  return kind == "hip" ? HipKernels(module.kernels) : plans;
}

}  // namespace

absl::StatusOr<std::map<std::string, std::string>> ExpectedTexts(const std::string& case_path) {
  LS_ASSIGN_OR_RETURN(const Case c, ReadCase(case_path));
  const std::string stem(absl::StripSuffix(FileNameOf(case_path), "case"));
  std::map<std::string, std::string> texts;
  for (const std::string& path : ListFolder(FolderOf(case_path))) {
    const std::string name = FileNameOf(path),
                      kind = name.starts_with(stem) ? name.substr(stem.size()) : "";
    if (kind != "plan" && kind != "hip" && !kind.starts_with("after-")) continue;
    LS_ASSIGN_OR_RETURN(texts[path], TextOf(c, kind));
  }
  return texts;
}

}  // namespace lockstep

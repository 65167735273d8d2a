// `config` and `doctor`.

#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "compiler/base/names.h"
#include "compiler/text/parser.h"
#include "compiler/toolchain/library.h"
#include "harness/adapters/conformance.h"
#include "harness/oracles/oracle.h"
#include "harness/report/picture.h"
#include "harness/target/lockstep_target.h"
#include "tools/cli/commands.h"
#include "tools/cli/models.h"
#include "tools/cli/terminal.h"

namespace lockstep {
namespace {

Json Typed(Setting::Type type, const std::string& value) {
  switch (type) {
    case Setting::Type::kBool:
      return value == "true";
    case Setting::Type::kInt:
      return std::stoll(value);
    case Setting::Type::kList:
      return Split(value);
    default:
      return value;
  }
}

absl::StatusOr<std::string> TryBackend(Target& target, const std::string& backend) {
  LS_ASSIGN_OR_RETURN(const std::shared_ptr<Device> device, Compiler().OpenDevice(backend));
  LS_ASSIGN_OR_RETURN(Graph graph, ParseGraph("input x: f32[3,300]\ny = softmax(x)\nreturn y"));
  LS_RETURN_IF_ERROR(FillMissingInputs(graph, 0));
  const Case c = {graph};
  Trial trial(c, target);
  LS_ASSIGN_OR_RETURN(const Verdict verdict,
                      trial.Conclude(trial.Compare({.actual = {"here", {{"backend", backend}}}})));
  if (verdict.skipped()) return Unsupported(verdict.detail);
  if (verdict.failed()) return Internal(verdict.detail);
  return device->Describe();
}

absl::StatusOr<std::string> TryToolchain(const std::string& arch) {
  LS_ASSIGN_OR_RETURN(const Toolchain toolchain, FindGpuToolchain(arch));
  LS_RETURN_IF_ERROR(BuildBinary(toolchain, "extern \"C\" __global__ void k() {}").status());
  return toolchain.program;
}

absl::StatusOr<int> ExamineAdapter(Target& target, const Flags& flags) {
  const Description& can = target.Describe();
  LS_ASSIGN_OR_RETURN(const Settings settings, GivenSettings(flags, target));
  if (!flags.json) Say(can.name, ": ", can.version, "\noracles:\n");
  Json oracles = Json::object(), checks = Json::object();
  for (const Oracle& oracle : AllOracles(target)) {
    oracles[oracle.name] = oracle.help;
    if (!flags.json) Say(absl::StrFormat("  %-12s %s\n", oracle.name, oracle.help));
  }
  LS_ASSIGN_OR_RETURN(const std::vector<ConformanceCheck> results,
                      CheckConformance(target, settings));
  bool broken = false;
  for (const auto& [name, verdict] : results) {
    const char* outcome = verdict.failed() ? "FAIL" : verdict.passed() ? "ok" : "skip";
    broken |= verdict.failed();
    checks[name] = {{"outcome", outcome}, {"detail", verdict.detail}};
    if (!flags.json) Say(absl::StrFormat("%-5s %s\n", outcome, name), Indented(verdict.detail, 6));
  }
  if (flags.json)
    PrintJson(
        {{"target", can.name}, {"version", can.version}, {"oracles", oracles}, {"checks", checks}});
  return broken ? kExitFinding : kExitClean;
}

}  // namespace

absl::StatusOr<int> ConfigCommand(const Flags& flags) {
  LS_ASSIGN_OR_RETURN(const std::unique_ptr<Target> target, OpenTarget(flags));
  LS_ASSIGN_OR_RETURN(const Settings given, GivenSettings(flags, *target));
  LS_ASSIGN_OR_RETURN(const Settings in_flags, SettingsInFlags(flags));
  Json members = Json::object();
  for (const TargetSetting& setting : target->Describe().settings) {
    const char* source = in_flags.contains(setting.name) ? "flag"
                         : given.contains(setting.name)  ? "env"
                                                         : "default";
    const std::string value = given.contains(setting.name) ? given.at(setting.name)
                              : setting.about              ? setting.about->outside_tests
                                                           : setting.fallback;
    members[setting.name] = {{"value", value}, {"source", source}};
    if (const std::optional<SettingFacts>& about = setting.about)
      members[setting.name].update({{"value", Typed(about->type, value)},
                                    {"variable", VariableFor(setting.name)},
                                    {"in_cache_key", about->in_cache_key},
                                    {"help", about->help}});
    if (!flags.json)
      Say(absl::StrFormat("%-33s %-12s %s\n", setting.name, value.empty() ? "\"\"" : value, source),
          flags.verbose && setting.about ? Indented(setting.about->help, 4) : "");
  }
  if (flags.json) PrintJson(members);
  return kExitClean;
}

absl::StatusOr<int> DoctorCommand(const Flags& flags) {
  LS_ASSIGN_OR_RETURN(Bench bench, OpenBench(flags, 120));
  if (!bench.target->Describe().has_backends) return ExamineAdapter(*bench.target, flags);
  Json members = {{"build", BuildId()}};
  bool broken = false;
  absl::Status chosen;
  const auto probe = [&](const std::string& name,
                         const std::function<absl::StatusOr<std::string>()>& body) {
    const absl::StatusOr<std::string> found = bench.prober.Isolated([&] {
      const absl::StatusOr<std::string> answer = body();
      // Only a status's code and message come back from another process.
      return IsBrokenChoice(answer.status())
                 ? absl::FailedPreconditionError(answer.status().message())
                 : answer;
    });
    const std::string detail = found.ok() ? *found : std::string(found.status().message());
    broken |= absl::IsInternal(found.status());
    if (absl::IsFailedPrecondition(found.status())) chosen.Update(found.status());
    members[name] = {{"available", found.ok()}, {"detail", detail}};
    if (!flags.json)
      Say(absl::StrFormat("%-9s %-4s %s\n", name, found.ok() ? "yes" : "no", detail));
  };
  for (const char* backend : {"sim", "host", "hip", "cuda"})
    probe(backend, [&] { return TryBackend(*bench.target, backend); });
  probe("hiprtc", [] { return TryToolchain("gfx942"); });
  probe("nvrtc", [] { return TryToolchain("sm_90"); });
  probe("graphviz", []() -> absl::StatusOr<std::string> {
    LS_RETURN_IF_ERROR(DrawGraph({}).status());
    return FindProgram("dot");
  });
  if (flags.json) PrintJson(members);
  LS_RETURN_IF_ERROR(chosen);
  return broken ? kExitFinding : kExitClean;
}

}  // namespace lockstep

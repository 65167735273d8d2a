// `config` and `doctor`.

#include "absl/strings/str_format.h"
#include "compiler/base/names.h"
#include "compiler/text/parser.h"
#include "compiler/toolchain/library.h"
#include "harness/adapters/conformance.h"
#include "harness/oracles/trial.h"
#include "harness/target/lockstep_target.h"
#include "tools/cli/commands.h"
#include "tools/cli/json.h"
#include "tools/cli/models.h"
#include "tools/cli/terminal.h"

namespace lockstep {
namespace {

Json Typed(const Setting& setting, const std::string& value) {
  switch (setting.type) {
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
  LS_ASSIGN_OR_RETURN(
      const Verdict verdict,
      Trial(c, target).Compare(std::nullopt, {{"backend", backend}}, {"on the reference", "here"}));
  if (verdict.failed()) return Internal(verdict.detail);
  return device->Describe();
}

absl::StatusOr<std::string> TryToolchain(const std::string& arch) {
  LS_ASSIGN_OR_RETURN(const Toolchain toolchain, FindGpuToolchain(arch));
  LS_RETURN_IF_ERROR(BuildBinary(toolchain, "extern \"C\" __global__ void k() {}").status());
  return toolchain.program;
}

int ShowOutsideSettings(const OutsideTarget& target, const Settings& given, const Flags& flags) {
  Json::Members members;
  for (const TargetSetting& setting : target.settings()) {
    const std::string value = target.ValueOf(given, setting.name);
    const char* source = given.contains(setting.name) ? "flag" : "default";
    members.emplace_back(setting.name, Json::Object({{"value", value}, {"source", source}}));
    if (!flags.json)
      Say(absl::StrFormat("%-50s %-12s %s\n", setting.name, value.empty() ? "\"\"" : value,
                          source));
  }
  if (flags.json) Json::Object(members).Print();
  return kExitClean;
}

absl::StatusOr<int> ExamineAdapter(OutsideTarget& target, const Flags& flags) {
  const Capabilities& can = target.capabilities();
  LS_ASSIGN_OR_RETURN(const Settings settings, GivenSettings(flags, target));
  if (!flags.json) Say(can.name, ": ", can.version, "\noracles:\n");
  Json::Members oracles, checks;
  for (const Comparison& comparison : can.comparisons) {
    oracles.emplace_back(comparison.name, comparison.help);
    if (!flags.json) Say(absl::StrFormat("  %-12s %s\n", comparison.name, comparison.help));
  }
  LS_ASSIGN_OR_RETURN(const std::vector<ConformanceCheck> results,
                      CheckConformance(target, settings));
  bool broken = false;
  for (const auto& [name, verdict] : results) {
    const char* outcome = verdict.failed() ? "FAIL" : verdict.passed() ? "ok" : "skip";
    broken |= verdict.failed();
    checks.emplace_back(name, Json::Object({{"outcome", outcome}, {"detail", verdict.detail}}));
    if (!flags.json) Say(absl::StrFormat("%-5s %s\n", outcome, name), Indented(verdict.detail, 6));
  }
  if (flags.json)
    Json::Object({{"target", can.name},
                  {"version", can.version},
                  {"oracles", Json::Object(oracles)},
                  {"checks", Json::Object(checks)}})
        .Print();
  return broken ? kExitFinding : kExitClean;
}

}  // namespace

absl::StatusOr<int> ConfigCommand(const Flags& flags) {
  LS_ASSIGN_OR_RETURN(const std::unique_ptr<Target> target, OpenTarget(flags));
  LS_ASSIGN_OR_RETURN(const Settings given, GivenSettings(flags, *target));
  LS_ASSIGN_OR_RETURN(const Settings in_flags, SettingsInFlags(flags));
  if (target->outside() != nullptr) return ShowOutsideSettings(*target->outside(), given, flags);
  Json::Members members;
  for (const Setting& setting : AllSettings()) {
    const char* source = in_flags.contains(setting.name) ? "flag"
                         : given.contains(setting.name)  ? "env"
                                                         : "default";
    const std::string value =
        given.contains(setting.name) ? given.at(setting.name) : setting.get(Config());
    members.emplace_back(setting.name,
                         Json::Object({{"value", Typed(setting, value)},
                                       {"source", source},
                                       {"variable", setting.variable()},
                                       {"in_cache_key", setting.scope == Setting::Scope::kCode},
                                       {"help", setting.help}}));
    if (!flags.json)
      Say(absl::StrFormat("%-33s %-12s %s\n", setting.name, value.empty() ? "\"\"" : value, source),
          flags.verbose ? Indented(setting.help, 4) : "");
  }
  if (flags.json) Json::Object(members).Print();
  return kExitClean;
}

absl::StatusOr<int> DoctorCommand(const Flags& flags) {
  LS_ASSIGN_OR_RETURN(Bench bench, OpenBench(flags, 120));
  if (OutsideTarget* outside = bench.target->outside()) return ExamineAdapter(*outside, flags);
  Json::Members members = {{"build", BuildId()}};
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
    members.emplace_back(name, Json::Object({{"available", found.ok()}, {"detail", detail}}));
    if (!flags.json)
      Say(absl::StrFormat("%-9s %-4s %s\n", name, found.ok() ? "yes" : "no", detail));
  };
  for (const char* backend : {"sim", "host", "hip", "cuda"})
    probe(backend, [&] { return TryBackend(*bench.target, backend); });
  probe("hiprtc", [] { return TryToolchain("gfx942"); });
  probe("nvrtc", [] { return TryToolchain("sm_90"); });
  probe("graphviz", []() -> absl::StatusOr<std::string> {
    if (FindProgram("dot").empty()) return Unavailable("dot is not on the PATH");
    return FindProgram("dot");
  });
  if (flags.json) Json::Object(members).Print();
  LS_RETURN_IF_ERROR(chosen);
  return broken ? kExitFinding : kExitClean;
}

}  // namespace lockstep

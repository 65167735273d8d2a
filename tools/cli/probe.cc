// `probe`.

#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "compiler/unit_probe.h"
#include "harness/target/lockstep_target.h"
#include "tools/cli/commands.h"
#include "tools/cli/models.h"
#include "tools/cli/terminal.h"

namespace lockstep {

absl::StatusOr<int> ProbeCommand(const Flags& flags) {
  LS_ASSIGN_OR_RETURN(const std::unique_ptr<Target> target, OpenTarget(flags));
  LS_ASSIGN_OR_RETURN(const Settings settings, GivenSettings(flags, *target));
  LS_ASSIGN_OR_RETURN(const Config given, ConfigOf(settings));
  Compiler compiler({given});
  LS_ASSIGN_OR_RETURN(const std::shared_ptr<Device> device, compiler.OpenDevice(given.backend));
  const Toolchain& toolchain = device->toolchain();
  const bool emulates =
      toolchain.kind == Toolchain::Kind::kSim || toolchain.kind == Toolchain::Kind::kHost;
  if (emulates && given.backend == "auto")
    return Unavailable("there is no GPU to probe; `lockstep doctor` says why");
  std::string& unit = compiler.options().config.matrix_unit;
  if (unit == "none") unit = toolchain.matrix_unit();
  if (unit == "none" && emulates)
    return Invalid("say which unit to emulate: --set matrix_unit=sm90 or cdna3");
  if (unit == "none")
    return Invalid(device->Describe(), " has neither of the matrix units sm90 and cdna3");
  LS_ASSIGN_OR_RETURN(const std::vector<UnitProbe> probes,
                      ProbeMatrixUnit(compiler, MatrixUnitNamed(unit)));
  if (!flags.json) Say(unit, emulates ? ", emulated: " : " on ", device->Describe(), "\n");
  Json checks = Json::object();
  bool holds = true;
  for (const UnitProbe& probe : probes) {
    holds &= probe.differing == 0;
    checks[probe.name] = {
        {"sums", probe.sums}, {"differing", probe.differing}, {"first", probe.first}};
    if (!flags.json)
      Say(absl::StrFormat("%-5s %-25s %d of %d sums differ\n", probe.differing == 0 ? "ok" : "FAIL",
                          probe.name, probe.differing, probe.sums),
          Indented(probe.first, 6));
  }
  if (flags.json)
    PrintJson(
        {{"unit", unit}, {"device", device->Describe()}, {"holds", holds}, {"checks", checks}});
  return holds ? kExitClean : kExitFinding;
}

}  // namespace lockstep

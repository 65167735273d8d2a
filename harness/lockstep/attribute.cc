// Tells the site that goes wrong from those that a failure only needs, and names the stage when no
// site is at fault.

#include <algorithm>

#include "absl/strings/match.h"
#include "compiler/gate/pattern.h"
#include "compiler/gate/stops.h"
#include "harness/lockstep/anatomy.h"

namespace lockstep {
namespace {

// Each spreads a kernel's work over threads in another way.
constexpr std::pair<const char*, const char*> kOtherLaunches[] = {{"64", "32"}, {"512", "64"}};

int StopOf(const SiteParts& site) { return StopAfter(site.subsystem, site.pass); }
int LastStop() { return static_cast<int>(Stops().size()) - 1; }
std::string StoppedAt(const std::string& gate, int stop) {
  return absl::StrCat(gate, ",stop=", Stops()[stop].name);
}

// Whether the site still acts while kernels are generated.
bool ShapesKernels(const SiteParts& site) {
  return StopOf(site) > LastStop() || site.pass == "simplify_indices";
}

// Whether interpreting the program shows all that the site does. Partitions and places in memory
// take effect only on a device.
bool CanBeInterpreted(const SiteParts& site) {
  return !ShapesKernels(site) && site.subsystem != "partition" &&
         site.subsystem != "memory_planning";
}

class Attributor {
 public:
  Attributor(const Cause& cause, const Experiments& experiments,
             const FailsOtherwise& fails_otherwise)
      : cause_(cause),
        sites_(cause.sites),
        experiments_(experiments),
        fails_otherwise_(fails_otherwise) {}

  absl::StatusOr<Attribution> Run() {
    size_t count = sites_.size();
    // If it is wrong with no site at all, to be wrong sooner says nothing of this failure.
    LS_ASSIGN_OR_RETURN(const bool always_wrong, fails_otherwise_(First(0)));
    for (; count > 0 && !always_wrong; --count) {
      LS_ASSIGN_OR_RETURN(const bool wrong, IsWrongBefore(count - 1));
      if (!wrong) break;
    }
    if (count == 0) return Attribution{.pattern = First(0)};
    const SiteParts site = SplitSite(sites_[count - 1]);
    if (count == sites_.size() && CanBeInterpreted(site)) {
      LS_ASSIGN_OR_RETURN(const bool right, PassesAt(StopOf(site)));
      if (!right) return Attribution{count - 1};
      if (!std::ranges::any_of(sites_,
                               [](const std::string& s) { return ShapesKernels(SplitSite(s)); }))
        return Mandatory();
      LS_ASSIGN_OR_RETURN(const bool plan_is_right, PassesAt(LastStop()));
      return plan_is_right ? AmongKernelSites(count) : Mandatory();
    }
    return ShapesKernels(site) ? AmongKernelSites(count) : Attribution{count - 1};
  }

 private:
  std::string First(size_t count) const {
    return OnlySites({sites_.begin(), sites_.begin() + static_cast<ptrdiff_t>(count)});
  }

  Attribution Mandatory() const { return {.pattern = First(sites_.size())}; }

  absl::StatusOr<bool> PassesAt(int stop) const {
    LS_ASSIGN_OR_RETURN(const ProbeResult run,
                        experiments_.run(StoppedAt(First(sites_.size()), stop), {}));
    return run.outcome == Outcome::kPass;
  }

  // A graph has one meaning, but a plan may hold a race that a device shows only now and then.
  absl::StatusOr<bool> IsWrongBefore(size_t position) const {
    LS_ASSIGN_OR_RETURN(const bool on_device, fails_otherwise_(First(position)));
    if (on_device || StopOf(SplitSite(sites_[position])) < StopNamed("fuse")) return on_device;
    LS_ASSIGN_OR_RETURN(const ProbeResult run,
                        experiments_.run(StoppedAt(First(position), LastStop()), {}));
    return run.outcome == Outcome::kFail || run.failed_otherwise;
  }

  // The plan is right, so it is one of the first `count` sites that shape kernels, or none.
  absl::StatusOr<Attribution> AmongKernelSites(size_t count) const {
    for (size_t position = count; position-- > 0;) {
      const SiteParts site = SplitSite(sites_[position]);
      const bool only_enables = site.pass == "simplify_indices" && position + 1 < count &&
                                std::ranges::count(cause_.enablers, sites_[position]) > 0;
      if (!ShapesKernels(site) || only_enables) continue;
      LS_ASSIGN_OR_RETURN(const bool cleared,
                          site.pass == "autotune" ? PickedWhatItMay(count)
                          : site.pass == "vectorize" || site.pass == "tile_matmul"
                              ? FailsWithout(position)
                              : false);
      if (!cleared) return Attribution{position};
    }
    return Mandatory();
  }

  // The autotuner writes no code. If it ran to its end and chose other kernels that claim to be
  // exact, then what made those kernels is wrong.
  absl::StatusOr<bool> PickedWhatItMay(size_t count) const {
    LS_RETURN_IF_ERROR(experiments_.run(First(count) + ",log=ir", {}).status());
    std::map<std::string, std::vector<std::string>> untuned;  // For each graph.
    bool chose = false;
    for (const LoggedIr& ir : experiments_.last_ir()) {
      if (ir.pass == "generate") untuned[ir.graph] = ir.lines;
      if (ir.pass != "autotune") continue;
      chose |= ir.lines != untuned[ir.graph];
      if (std::ranges::any_of(ir.lines, [](const std::string& line) {
            return line.starts_with("kernel ") && absl::StrContains(line, ", inexact");
          }))
        return false;
    }
    return chose;
  }

  // If another launch configuration brings the failure back, the site only chose one that shows it.
  absl::StatusOr<bool> FailsWithout(size_t position) const {
    if (!experiments_.can_change_settings) return false;
    for (const auto& [block_size, wave_size] : kOtherLaunches) {
      LS_ASSIGN_OR_RETURN(const ProbeResult run,
                          experiments_.run(First(position),
                                           {{"block_size", block_size}, {"wave_size", wave_size}}));
      if (run.outcome == Outcome::kFail) return true;
    }
    return false;
  }

  const Cause& cause_;
  const std::vector<std::string>& sites_;
  const Experiments& experiments_;
  const FailsOtherwise& fails_otherwise_;
};

}  // namespace

absl::StatusOr<Attribution> GateAnatomy::Attribute(const Cause& cause,
                                                   const Experiments& experiments,
                                                   const FailsOtherwise& fails_otherwise) const {
  return Attributor(cause, experiments, fails_otherwise).Run();
}

absl::Status GateAnatomy::BlameMandatory(const Experiments& experiments, bool assume_deterministic,
                                         const std::string& gate, Bisection& result) const {
  // After the stops come the kernel IR on sim, and the whole compile, which is known to fail.
  const int on_sim = LastStop() + 1, whole = on_sim + experiments.can_change_settings;
  const auto outcome_at = [&](int rung) -> absl::StatusOr<Outcome> {
    LS_ASSIGN_OR_RETURN(const ProbeResult run, rung < on_sim
                                                   ? experiments.run(StoppedAt(gate, rung), {})
                                                   : experiments.run(gate, {{"backend", "sim"}}));
    // The interpreter and sim report what a device only gets wrong, which may end a test otherwise.
    return run.failed_otherwise && rung >= StopNamed("lower") ? Outcome::kFail : run.outcome;
  };
  int good = -1, bad = whole;
  while (good + 1 < bad) {
    const int middle = (good + bad + 1) / 2;
    LS_ASSIGN_OR_RETURN(const Outcome outcome, outcome_at(middle));
    if (outcome == Outcome::kOther) {
      result.blames.push_back({{"mandatory", "unknown"}});
      return absl::OkStatus();
    }
    (outcome == Outcome::kFail ? bad : good) = middle;
  }
  for (const int rung : {good, bad}) {
    if (assume_deterministic || rung < 0 || rung == whole) continue;
    LS_ASSIGN_OR_RETURN(const Outcome again, outcome_at(rung));
    if (again == (rung == good ? Outcome::kFail : Outcome::kPass))
      result.verdict = Bisection::Verdict::kFlaky;
  }
  if (result.verdict == Bisection::Verdict::kFlaky) return absl::OkStatus();
  if (bad == 0) {
    result.verdict = Bisection::Verdict::kFailsOnReference;
  } else if (bad < on_sim) {
    const Stop& stop = Stops()[bad];
    result.blames.push_back({{stop.subsystem, stop.name == stop.subsystem ? "custom" : stop.name}});
  } else {
    result.blames.push_back({{"codegen", !experiments.can_change_settings ? "unknown"
                                         : bad == on_sim                  ? "generate"
                                                                          : "emit"}});
    if (bad == on_sim && bad < whole) result.rung = "sim";
  }
  return absl::OkStatus();
}

}  // namespace lockstep

#include "harness/lockstep/description.h"

#include <algorithm>

#include "compiler/base/names.h"
#include "compiler/config/config.h"
#include "compiler/gate/passes.h"
#include "compiler/passes/rules.h"

namespace lockstep {
namespace {

std::string Seed(Choices& choices) { return absl::StrCat(choices.Between(1, 1000)); }

// Real timings would make a run depend on the machine's load.
void FalsifyTimings(Choices& choices, Settings& drawn) {
  if (drawn.contains("autotune")) drawn["autotune_seed"] = Seed(choices);
}

bool CanUseMatrixUnit(const Graph& graph) {
  return std::ranges::any_of(
      graph.nodes, [](const Node& node) { return node.op->on_unit && IsHalf(node.type().dtype); });
}

// Only large ones share a walk over memory.
bool HasSumsBothWays(const Graph& graph) {
  bool along = false, down = false;
  for (const Node& node : graph.nodes) {
    const Attr* axes = node.attrs.Find("axes");
    if (axes == nullptr || node.type().elements() >= graph.type(node.operands[0]).elements())
      continue;
    (std::ranges::count(axes->ints, graph.type(node.operands[0]).rank() - 1) > 0 ? along : down) =
        true;
  }
  return along && down;
}

void CompleteSettings(const Graph& graph, const Settings& given, Choices& choices,
                      Settings& drawn) {
  FalsifyTimings(choices, drawn);
  drawn.erase("deterministic");
  // Some code needs several of these to be passed at once.
  if (choices.Below(4) < (HasSumsBothWays(graph) ? 3 : 1)) {
    for (const char* size : {"large_elements", "serial_elements", "tile_elements"})
      drawn[size] = "1";
  }
  if (choices.OneIn(2)) drawn["gate"] = "chaos=" + Seed(choices);
  // Which unit a GPU has is for its user to say.
  const auto backend = given.find("backend");
  const bool emulates =
      backend == given.end() || backend->second == "sim" || backend->second == "host";
  if (emulates && CanUseMatrixUnit(graph) && !choices.OneIn(8))
    drawn["matrix_unit"] = choices.OneIn(2) ? "sm90" : "cdna3";
}

void DrawCuts(const Graph& graph, Choices& choices, Conditions& conditions) {
  std::vector<std::string> names, listed;
  for (const Node& node : graph.nodes) {
    if (!node.op->is_leaf() && !node.op->is_view() && node.kind() != OpKind::kBackward)
      names.push_back(node.op->name);
  }
  for (int64_t count = choices.Between(1, 3); count > 0 && !names.empty(); --count) {
    const std::string name = choices.Pick(names);
    listed.push_back(choices.OneIn(2) ? name.substr(0, name.find('.')) : name);
    std::erase(names, name);
  }
  conditions.vary["custom_should_partition_ops"] = Join(listed, ",");
}

void DrawTimingsAndWaves(const Graph&, Choices& choices, Conditions& conditions) {
  const auto wave = conditions.settings.find("wave_size");
  const bool is_wide = wave != conditions.settings.end() && wave->second == "64";
  conditions.vary = {
      {"autotune", "true"}, {"autotune_seed", Seed(choices)}, {"wave_size", is_wide ? "32" : "64"}};
}

std::vector<TargetSetting> DescribeSettings() {
  std::vector<TargetSetting> settings;
  for (const Setting& setting : AllSettings()) {
    const std::string name = setting.name;
    settings.push_back(
        {.name = name,
         .fallback = name == "backend" ? "sim" : setting.get(Config()),
         .local = name == "site_log" || name == "cache_dir",
         .changes_results = name == "matrix_unit",
         .about = SettingFacts{setting.type, setting.get(Config()),
                               setting.scope == Setting::Scope::kCode, setting.help}});
    // The gate pattern belongs to the bisector.
    if (name != "gate") settings.back().samples = setting.samples;
  }
  return settings;
}

std::vector<Comparison> DescribeComparisons(const std::vector<TargetSetting>& settings) {
  using Side = Comparison::Side;
  using enum Comparison::Method;
  const auto reorder = [](const char* on) {
    return Settings{{"reorder_for_locality", on}, {"reorder_for_locality_in_training", on}};
  };
  const auto workers = [](const char* count) {
    return Settings{{"compile_workers", count}, {"cache", "false"}};
  };
  const auto draw_settings = [settings](const Graph&, Choices& choices, Conditions& conditions) {
    Settings drawn = RandomSettings(settings, choices, 2);
    FalsifyTimings(choices, drawn);
    conditions.vary = Except(std::move(drawn), conditions.settings);
  };
  return {
      {.name = "reference",
       .help = "compiled against the reference evaluator",
       .actual = {"compiled"}},
      {.name = "reorder",
       .help = "reorder_for_locality on against off",
       .expected = Side{"in source order", reorder("false")},
       .actual = {"reordered", reorder("true")},
       .bitwise = true},
      {.name = "partition",
       .help = "cut, captured and replayed against whole",
       .expected = Side{"whole", {{"graph_partition", "false"}}},
       .actual = {"partitioned", {{"graph_partition", "true"}}},
       .bitwise = true,
       .method = kReplayed,
       .draw = DrawCuts},
      {.name = "determinism",
       .help = "a repeat, falsified timings and the other wave size",
       .expected = Side{"as usual"},
       .actual = {"with other timings and waves", {{"autotune_seed", "1"}}},
       .period = 8,
       .bitwise = true,
       .only_with = {{"deterministic", "true"}},
       .method = kRepeated,
       .draw = DrawTimingsAndWaves},
      {.name = "subprocess",
       .help = "compiled in a warm worker against in process",
       .expected = Side{"in process", workers("0")},
       .actual = {"in a worker", workers("1")},
       .period = 32,
       .bitwise = true,
       .method = kBuilds,
       .draw = draw_settings,
       .carrier = "compile_workers=0"},
  };
}

}  // namespace

Description DescribeLockstep() {
  Description description = {.name = kLockstepTarget,
                             .exact = true,
                             .settings = DescribeSettings(),
                             .complete_settings = CompleteSettings,
                             .needs_settings = CanUseMatrixUnit,
                             .cache_switch = "cache",
                             .cache_folder = "cache_dir",
                             // sim runs the kernel IR, and the other backends its text.
                             .ladder = {{"sim", {{"backend", "sim"}}, {"codegen", "generate"}},
                                        {"device", {}, {"codegen", "emit"}}},
                             .uncompiled = Settings{{"backend", "reference"}},
                             .has_backends = true,
                             .has_stages = true,
                             .narrow_culprits = true};
  description.comparisons = DescribeComparisons(description.settings);
  for (const PassInfo& pass : BuiltinPasses())
    description.passes.push_back({pass.subsystem, pass.name, pass.help, RuleNames(pass)});
  return description;
}

}  // namespace lockstep

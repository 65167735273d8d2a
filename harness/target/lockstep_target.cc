#include "harness/target/lockstep_target.h"

#include <algorithm>

#include "compiler/base/hash.h"
#include "compiler/base/names.h"
#include "compiler/base/wire.h"
#include "compiler/codegen/wgmma.h"
#include "compiler/interpret.h"
#include "compiler/lowering/print_plan.h"
#include "compiler/passes/site_names.h"
#include "compiler/text/printer.h"
#include "compiler/toolchain/library.h"
#include "harness/lockstep/anatomy.h"
#include "harness/lockstep/description.h"
#include "harness/lockstep/listing.h"
#include "harness/lockstep/promises.h"
#include "harness/lockstep/steering.h"

namespace lockstep {
namespace {

// Beyond this a compiler's start no longer counts.
constexpr int kOpsPerModule = 160, kMostCasesPerModule = 16;

uint64_t HashPlan(const Plan& plan, uint64_t hash) {
  for (const Step& step : plan.steps) {
    uint64_t parts = 0;
    for (const std::string& name : step.names) parts += StableHash(name);
    hash = StableHash(Encode(parts), hash);
  }
  for (const Partition& partition : plan.partitions)
    hash = StableHash(Encode(std::pair(partition.end, partition.captured)), hash);
  return hash;
}

void CountRules(const Trace& trace, Counters& reached) {
  std::vector<absl::string_view> rules;
  for (const Decision& decision : trace.decisions.all()) {
    const absl::string_view site = decision.site;
    const size_t start = site.find('/', site.find('/') + 1) + 1;
    const absl::string_view rule = site.substr(start, site.find('@') - start);
    if (decision.allowed && std::ranges::count(rules, rule) == 0) rules.push_back(rule);
  }
  for (absl::string_view rule : rules) ++reached[absl::StrCat("rule/", rule)];
}

bool ReducesAcrossWaves(const Kernel& kernel) {
  return kernel.layout.find(" waves") != kernel.layout.npos && kernel.memories.back().shared;
}

// Its layout, with each number as none, one, a few or many.
std::string FeatureOf(const Kernel& kernel) {
  std::string name = "feature/kernel/";
  for (const char* at = kernel.layout.c_str(); *at != 0;) {
    char* end = nullptr;
    if (*at < '0' || *at > '9') {
      name += *at++;
      continue;
    }
    const int64_t number = std::strtoll(at, &end, 10);
    name += number < 2 ? absl::StrCat(number) : number <= 8 ? "few" : "many";
    at = end;
  }
  return name;
}

class LockstepTarget : public Target {
 public:
  explicit LockstepTarget(CompilerOptions options)
      : compiler_(std::move(options)),
        ops_(compiler_.options().ops),
        passes_(compiler_.options().passes) {
    // A worker that looked at its own environment would find every setting changed.
    Environment contradicting;
    for (const Setting& setting : AllSettings()) {
      if (!setting.samples.empty()) contradicting[setting.variable()] = setting.samples[0];
    }
    compiler_.module_builder().set_worker_environment(std::move(contradicting));
  }

  const Description& Describe() const override { return description_; }
  const Anatomy& anatomy() const override { return anatomy_; }
  const OpRegistry& ops() const override { return ops_; }
  OpRegistry OpsUnder(const Settings& settings) const override {
    return ops_.On(MatrixUnitNamed(description_.ValueOf(settings, "matrix_unit")));
  }

  absl::StatusOr<Settings> Normalize(const Settings& settings) const override {
    LS_ASSIGN_OR_RETURN(const Config config, ConfigOf(settings));
    LS_RETURN_IF_ERROR(CheckConfig(config, ops_, passes_, Name()));
    Settings normal;
    for (const Setting& setting : AllSettings()) {
      if (settings.contains(setting.name)) normal[setting.name] = setting.get(config);
    }
    return normal;
  }

  bool NeedsConsent(const std::string& name, const std::string& value) const override {
    if (name == "gate")
      return std::ranges::any_of(Split(value), [](const std::string& t) { return t[0] == '@'; });
    return !value.empty() && (name == "gpu_library" || name == "site_log" || name == "cache_dir");
  }

  absl::StatusOr<Settings> EnvironmentSettings() const override {
    LS_RETURN_IF_ERROR(ConfigFromEnvironment().status());
    return SettingsInEnvironment();
  }

  absl::Status CheckNames(const Settings& settings, const Graph& graph) const override {
    return settings.contains("gate") ? CheckGateNodes(settings.at("gate"), graph)
                                     : absl::OkStatus();
  }

  bool IsExactUnder(const Settings& settings) const override {
    return description_.ValueOf(settings, "deterministic") != "false" ||
           description_.ValueOf(settings, "autotune") != "true";
  }

  void DropIdle(const Graph& graph, const Settings& given, Settings& changes) const override {
    if (changes.empty()) return;
    const Settings all = With(given, changes);
    if (graph.GradientInputs().empty()) {
      changes.erase("reorder_for_locality_in_training");
    } else if (description_.ValueOf(all, "reorder_for_locality_in_training") == "false") {
      changes.erase("reorder_for_locality");
    }
    if (!graph.Has(OpKind::kCustom) &&
        description_.ValueOf(all, "custom_should_partition_ops").empty())
      changes.erase("graph_partition");
  }

  int BatchSize(const Settings& settings, int ops) const override {
    const std::string backend = description_.ValueOf(settings, "backend");
    if (backend == "sim" || backend == "reference") return 0;
    return std::clamp(kOpsPerModule / std::max(ops, 1), 1, kMostCasesPerModule);
  }

  std::vector<absl::StatusOr<Observation>> RunAll(
      const std::vector<RunRequest>& requests) override {
    if (requests.size() > 1) BuildTogether(requests);
    std::vector<absl::StatusOr<Observation>> all;
    for (const RunRequest& request : requests) {
      absl::StatusOr<Observation>& seen = all.emplace_back(RunOne(request));
      if (!absl::IsInternal(seen.status())) continue;
      const std::string message(seen.status().message());
      seen = Observation{.failure = Failure::OfError(message), .detail = message};
    }
    return all;
  }

  absl::StatusOr<PlainRun> RunPlainly(const Graph& graph, const Settings& settings) override {
    LS_ASSIGN_OR_RETURN(compiler_.options().config, ConfigOf(settings));
    const std::string& backend = compiler_.options().config.backend;
    LS_ASSIGN_OR_RETURN(const auto program, compiler_.Compile(graph, {.name = Name()}));
    LS_ASSIGN_OR_RETURN(RunResult result, program->Run(graph.InputData()));
    return PlainRun{std::move(result), backend == "reference"
                                           ? backend
                                           : compiler_.OpenDevice(backend).value()->Describe()};
  }

  std::vector<std::string> Backends(const Settings& settings) override {
    if (backends_.empty() && Configure(settings).ok()) {
      backends_ = {"sim", "host", "hip", "cuda"};
      // One whose tool the user chose stays, so that the run on it says what is wrong with that.
      std::erase_if(backends_, [&](const std::string& name) {
        const absl::Status opened = compiler_.OpenDevice(name).status();
        return !opened.ok() && !IsBrokenChoice(opened);
      });
    }
    std::vector<std::string> able = backends_;
    std::erase_if(able, [&](const std::string& name) {
      const absl::StatusOr<std::shared_ptr<Device>> device = compiler_.OpenDevice(name);
      const std::string unit = description_.ValueOf(settings, "matrix_unit");
      return device.ok() && !(*device)->toolchain().CheckHasUnit(unit).ok();
    });
    return able;
  }

  absl::Status CrossCompile(const RunRequest& request) override {
    LS_RETURN_IF_ERROR(Configure(request.settings));
    const Config& config = compiler_.options().config;
    LS_ASSIGN_OR_RETURN(const auto program, compiler_.MakePlans(request.graph, {.name = Name()}));
    for (const std::string arch : {"gfx942", "sm_90"}) {
      const absl::StatusOr<Toolchain> toolchain = FindGpuToolchain(arch, config.gpu_library);
      if (!toolchain.ok() || !toolchain->CheckHasUnit(config.matrix_unit).ok()) continue;
      LS_RETURN_IF_ERROR(compiler_.BuildModule(program, *toolchain).status());
      (*request.reached)["built_for_" + arch] = 1;
    }
    return absl::OkStatus();
  }

  absl::Status CheckKernels(const RunRequest& request) override {
    LS_RETURN_IF_ERROR(Configure(With({{"autotune", "true"}}, request.settings)));
    if (compiler_.options().config.backend == "reference") return absl::OkStatus();
    LS_ASSIGN_OR_RETURN(const auto program, compiler_.MakePlans(request.graph, {.name = Name()}));
    LS_ASSIGN_OR_RETURN(const Module module, compiler_.BuildModule(program, Toolchain()));
    for (const Kernel& kernel : module.kernels) LS_RETURN_IF_ERROR(CheckLaunchable(kernel));
    return absl::OkStatus();
  }

  absl::StatusOr<std::optional<Culprit>> FirstWrongStage(const RunRequest& request,
                                                         const RunResult& expected) override {
    LS_RETURN_IF_ERROR(Configure(request.settings));
    const OpRegistry ops = OpsUnder(request.settings);
    std::optional<Culprit> wrong;
    const auto check = [&](const PassInfo& pass,
                           const absl::StatusOr<std::vector<Tensor>>& actual) {
      if (!actual.ok() || !std::ranges::equal(*actual, Flatten(expected), Identical))
        wrong = {pass.subsystem, pass.name};
    };
    const auto text_of = [](const Graphs& graphs) {
      return PrintGraphBriefly(graphs.forward) +
             (graphs.backward ? PrintGraphBriefly(*graphs.backward) : "");
    };
    std::string last;
    Trace trace;
    const auto program = compiler_.MakePlans(
        request.graph, {.name = Name(),
                        .trace = &trace,
                        .on_stage = [&](const PassInfo& pass, const Graphs& graphs) {
                          last = text_of(graphs);
                          if (!wrong) check(pass, InterpretGraphs(graphs, request.calls[0], ops));
                        }});
    if (!wrong && absl::IsInternal(program.status()) && !trace.passes.empty())
      wrong = {trace.passes.back().subsystem, trace.passes.back().pass};
    if (wrong) return wrong;
    LS_RETURN_IF_ERROR(program.status());
    if (!last.empty() && last != text_of(program->graphs))
      return Internal("stages: a pass changed the graph, and no stage shows it");
    if (!program->plans.empty())
      check(*FindPass("lower"), InterpretPlans(program->plans, request.calls[0]));
    return wrong;
  }

  absl::StatusOr<std::vector<Tensor>> RunSteered(const RunRequest& request) override {
    LS_RETURN_IF_ERROR(Configure(request.settings));
    const CompilerOptions steered = WithIdlePasses(compiler_.options());
    LS_ASSIGN_OR_RETURN(const auto program,
                        Compiler(steered).MakePlans(request.graph, {.name = Name()}));
    for (const Plan& plan : program.plans) LS_RETURN_IF_ERROR(CheckPrinted(plan));
    LS_ASSIGN_OR_RETURN(const Module module, compiler_.BuildModule(program, Toolchain()));
    LS_RETURN_IF_ERROR(CheckAsmOperands(WgmmaFunctions(module.kernels)));
    LS_RETURN_IF_ERROR(CheckGateIsObeyed(steered, request.graph, Name()));
    LS_RETURN_IF_ERROR(CheckPassesMustAsk(steered, request.graph, Name()));
    return InterpretGraphs(program.graphs, request.calls[0], OpsUnder(request.settings));
  }

  absl::StatusOr<std::string> Dump(const RunRequest& request, const Culprit& pass) override {
    LS_RETURN_IF_ERROR(Configure(request.settings));
    const std::string shown = ShownBy(pass.pass);
    Trace trace = {.dump = [&](absl::string_view name) { return name == shown; }};
    const CompileHooks hooks = {.name = Name(), .trace = &trace};
    const absl::Status status = shown == "autotune"
                                    ? compiler_.CompilePiece(request.graph, hooks).status()
                                    : compiler_.MakePlans(request.graph, hooks).status();
    std::string text;
    for (const PassRecord& record : trace.passes) text += record.after;
    if (text.empty()) LS_RETURN_IF_ERROR(status);
    return text;
  }

 private:
  // The same in every compile, so that one gate pattern reaches all sides of a comparison.
  static std::string Name() { return "main"; }

  // A user's own pass or backend may make any other graph of it.
  bool KeepsGraph() { return passes_.empty() && !compiler_.options().custom_backend; }

  absl::StatusOr<Observation> RunOne(const RunRequest& request) {
    LS_RETURN_IF_ERROR(Configure(request.settings));
    // Code that is compared must not depend on timings.
    if (request.want_artifact && !request.settings.contains("autotune_seed"))
      compiler_.options().config.autotune_seed = 1;
    Observation seen;
    Trace trace;
    bool across_waves = false;
    const auto on_module = [&](const Module& module) {
      across_waves |= std::ranges::any_of(module.kernels, ReducesAcrossWaves);
      for (const Kernel& kernel : module.kernels) {
        if (request.reached != nullptr) (*request.reached)[FeatureOf(kernel)] = 1;
      }
      if (!request.want_artifact) return;
      seen.artifact = Fingerprint(seen.artifact + Encode(module.kernels) + module.binary);
      seen.config = Fingerprint(seen.config + Encode(module.config));
    };
    std::optional<absl::Status> promised;
    const auto on_plan = [&](const Plan& plan) {
      seen.plan = HashPlan(plan, seen.plan);
      if (!promised && KeepsGraph())
        promised = CheckForwardPlan(compiler_.options().config, request.graph, trace, plan);
    };
    const BuildCounts before = compiler_.module_builder().counts();
    LS_ASSIGN_OR_RETURN(
        const auto program,
        compiler_.Compile(request.graph, {.name = Name(),
                                          .trace = &trace,
                                          .on_plan = on_plan,
                                          .on_module = on_module,
                                          // A joint binary also holds the code of other graphs.
                                          .joint = request.want_artifact ? nullptr : &joint_}));
    LS_RETURN_IF_ERROR(CheckSwitchesHeld(compiler_.options().config,
                                         !request.graph.GradientInputs().empty(), trace));
    LS_RETURN_IF_ERROR(promised.value_or(absl::OkStatus()));
    const BuildCounts after = compiler_.module_builder().counts();
    const bool jointly = after.jobs_from_joint > before.jobs_from_joint;
    seen.from_cache = !jointly && after.jobs_in_process + after.jobs_in_workers ==
                                      before.jobs_in_process + before.jobs_in_workers;
    if (request.reached != nullptr) {
      CountRules(trace, *request.reached);
      if (jointly) (*request.reached)["joint_module"] = 1;
      if (across_waves) (*request.reached)["reduction_across_waves"] = 1;
    }
    for (const std::vector<Tensor>& inputs : request.calls) {
      LS_ASSIGN_OR_RETURN(seen.calls.emplace_back(), program->Run(inputs));
    }
    return seen;
  }

  void BuildTogether(const std::vector<RunRequest>& requests) {
    const Config& config = compiler_.options().config;
    for (const RunRequest& request : requests) {
      // A compile that is watched must happen once.
      if (Configure(request.settings).ok() && config.site_log.empty() && config.dump_pass.empty())
        compiler_.Anticipate(request.graph, {.name = Name()}, joint_).IgnoreError();
    }
    joint_.Build();
  }

  absl::Status Configure(const Settings& settings) {
    LS_ASSIGN_OR_RETURN(Config config, ConfigOf(settings));
    if (!settings.contains("backend")) config.backend = "sim";
    if (!settings.contains("poison_memory")) config.poison_memory = true;
    // How long sim takes means nothing, and a verdict that hung on it would not replay.
    if (config.backend == "sim" && config.autotune_seed == 0) config.autotune_seed = 1;
    // The harness runs cases in parallel itself.
    if (!settings.contains("compile_workers")) config.compile_workers = 0;
    if (config.cache_dir.empty()) config.cache = false;
    if (!site_log.empty()) config.site_log = site_log;
    compiler_.options().config = std::move(config);
    return absl::OkStatus();
  }

  Compiler compiler_;
  const OpRegistry ops_;
  const std::vector<CustomPass> passes_;
  const Description description_ = DescribeLockstep();
  const GateAnatomy anatomy_{};
  std::vector<std::string> backends_;
  JointBuild joint_;
};

}  // namespace

absl::StatusOr<Config> ConfigOf(const Settings& settings) {
  Config config;
  for (const auto& [name, value] : settings) LS_RETURN_IF_ERROR(config.Set(name, value));
  return config;
}

std::unique_ptr<Target> BuiltInTarget(const std::string& name) {
  return name.empty() || name == kLockstepTarget ? MakeLockstepTarget() : nullptr;
}

std::unique_ptr<Target> MakeLockstepTarget(CompilerOptions options) {
  return std::make_unique<LockstepTarget>(std::move(options));
}

}  // namespace lockstep

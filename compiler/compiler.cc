#include "compiler/compiler.h"

#include <algorithm>

#include "compiler/base/names.h"
#include "compiler/codegen/generate.h"
#include "compiler/interpret.h"
#include "compiler/ir/verifier.h"
#include "compiler/passes/site_names.h"
#include "compiler/reference/evaluate.h"
#include "compiler/runtime/autotune.h"
#include "compiler/schedule/schedule.h"
#include "compiler/toolchain/library.h"

namespace lockstep {
namespace {

// Enough to spread a model over the workers, without paying a compiler's start for each kernel.
constexpr size_t kSpecsPerJob = 24;

class ReferenceExecutable : public Executable {
 public:
  ReferenceExecutable(Graph graph, OpRegistry ops)
      : graph_(std::move(graph)), ops_(std::move(ops)) {}
  absl::StatusOr<RunResult> Run(const std::vector<Tensor>& inputs) override {
    return Evaluate(graph_, inputs, ops_);
  }

 private:
  Graph graph_;
  OpRegistry ops_;
};

// A program whose compile the gate has stopped.
class StoppedExecutable : public Executable {
 public:
  StoppedExecutable(const Graph& source, PlannedProgram program, OpRegistry ops)
      : outputs_(std::ssize(source.outputs)),
        gradients_(std::ssize(source.GradientInputs())),
        program_(std::move(program)),
        ops_(std::move(ops)) {}

  absl::StatusOr<RunResult> Run(const std::vector<Tensor>& inputs) override {
    LS_RETURN_IF_ERROR(CheckInputs(program_.graphs.forward, inputs));
    LS_ASSIGN_OR_RETURN(const std::vector<Tensor> all,
                        program_.plans.empty() ? InterpretGraphs(program_.graphs, inputs, ops_)
                                               : InterpretPlans(program_.plans, inputs));
    if (std::ssize(all) < outputs_ + gradients_) return Internal("results are missing");
    const auto mutated = all.begin() + outputs_, gradients = all.end() - gradients_;
    return RunResult{.outputs = {all.begin(), mutated},
                     .mutated = {mutated, gradients},
                     .gradients = {gradients, all.end()}};
  }

 private:
  const int64_t outputs_, gradients_;
  PlannedProgram program_;
  OpRegistry ops_;
};

absl::Status CheckListedOps(const Config& config, const OpRegistry& ops) {
  for (const std::string& listed : config.custom_should_partition_ops) {
    if (ops.Find(listed) != nullptr) continue;
    const std::vector<std::string> known = ops.Names();
    if (std::ranges::any_of(
            known, [&](const std::string& name) { return NamesOp(listed, *ops.Find(name)); }))
      continue;
    return Invalid("custom_should_partition_ops: no op is named ", Quoted(listed),
                   DidYouMean(listed, known));
  }
  return absl::OkStatus();
}

absl::Status CheckNames(const Config& config, const OpRegistry& ops, const SiteNames& known) {
  LS_RETURN_IF_ERROR(CheckGateNames(config.gate, known));
  if (!config.dump_pass.empty())
    LS_RETURN_IF_ERROR(Annotate(CheckPassName(config.dump_pass, known.passes), "dump_pass"));
  return CheckListedOps(config, ops);
}

absl::Status CheckRunnable(const Graph& graph, const Config& config, const OpRegistry& ops) {
  LS_RETURN_IF_ERROR(Verify(graph, ops));
  std::vector<std::string> foreign;
  for (const Node& node : graph.nodes) {
    const Attr* unit = node.kind() == OpKind::kCustom ? nullptr : node.attrs.Find("unit");
    if (unit != nullptr && unit->text != config.matrix_unit)
      return Invalid(Quoted(node.name()), " needs the setting matrix_unit=", unit->text);
    if (node.kind() == OpKind::kForeign)
      foreign.push_back(
          absl::StrCat(Quoted(node.attrs.Text("op")), " (node ", Quoted(node.name()), ")"));
  }
  return foreign.empty() ? absl::OkStatus() : Unsupported("cannot compile ", Join(foreign));
}

Config ConfigFor(Config config, const Toolchain& toolchain) {
  if (toolchain.wave_size() != 0) config.wave_size = toolchain.wave_size();
  return config;
}

// The kernel IR of each step. `picks` says which candidate of each spec, if not the first.
std::string PrintKernels(const Plan& plan, const PlanKernels& kernels, const Config& config,
                         Faults faults, const std::map<int, int>& picks = {}) {
  std::string text;
  for (size_t i = 0; i < kernels.calls.size(); ++i) {
    const int spec = kernels.calls[i].spec;
    if (spec < 0) continue;
    const std::vector<Kernel> candidates = GenerateCandidates(kernels.specs[spec], config, faults);
    const size_t pick = picks.contains(spec) ? picks.at(spec) : 0;
    // A worker or the cache may have had other candidates, if it is at fault.
    Kernel kernel = candidates[std::min(pick, candidates.size() - 1)];
    kernel.name = plan.steps[i].name();
    text += PrintKernel(kernel);
  }
  return text;
}

absl::StatusOr<PlannedProgram> PlanProgram(const Graph& graph,
                                           const std::vector<CustomPass>& passes,
                                           const Context& context, const CompileHooks& hooks) {
  PlannedProgram program;
  LS_ASSIGN_OR_RETURN(program.graphs, RunGraphPasses(graph, passes, context, hooks.on_stage));
  const auto add = [&](const Graph& part, const Context& own) -> absl::Status {
    LS_ASSIGN_OR_RETURN(program.plans.emplace_back(), MakePlan(part, own));
    const Plan& plan = program.plans.back();
    PlanKernels& kernels = program.kernels.emplace_back();
    LS_RETURN_IF_ERROR(own.Run(
        "generate", [&] { return PrintKernels(plan, kernels, own.config, own.faults); },
        [&](Gate&) {
          kernels = SpecifyKernels(plan, own);
          return absl::OkStatus();
        }));
    if (hooks.on_plan) hooks.on_plan(plan);
    return absl::OkStatus();
  };
  if (!context.Reaches(*FindPass("lower"))) return program;
  LS_RETURN_IF_ERROR(add(program.graphs.forward, context));
  if (program.graphs.backward)
    LS_RETURN_IF_ERROR(add(*program.graphs.backward, BackwardContext(context)));
  return program;
}

}  // namespace

absl::Status CheckConfig(const Config& config, const OpRegistry& ops,
                         const std::vector<CustomPass>& passes, const std::string& graph) {
  LS_RETURN_IF_ERROR(Annotate(GatePattern::Parse(config.gate).status(), "gate"));
  LS_RETURN_IF_ERROR(Faults::Parse(config.inject).status());
  return CheckNames(config, ops, {passes, EscapeSitePart(graph), /*one_of_many=*/graph.empty()});
}

absl::Status Compiler::WithContext(const Graph& graph, const CompileHooks& hooks,
                                   const std::function<absl::Status(const Context&)>& body) {
  const Config& config = options_.config;
  LS_ASSIGN_OR_RETURN(const GatePattern pattern, GatePattern::Parse(config.gate));
  LS_ASSIGN_OR_RETURN(const Faults faults, Faults::Parse(config.inject));
  const std::string name =
      hooks.name.empty() ? absl::StrCat("g", compiles_) : EscapeSitePart(hooks.name);
  LS_RETURN_IF_ERROR(
      CheckNames(config, options_.ops, {options_.passes, name, /*one_of_many=*/true}));
  LS_RETURN_IF_ERROR(CheckRunnable(graph, config, options_.ops));
  if (pattern.logs_ir() && config.site_log.empty())
    return Invalid("the gate term log=ir needs the setting site_log");
  Trace own;
  Trace& trace = hooks.trace != nullptr ? *hooks.trace : own;
  LS_RETURN_IF_ERROR(trace.decisions.AppendTo(config.site_log));
  const bool dumps = !config.dump_pass.empty() && !trace.dump;
  if (dumps)
    trace.dump = [shown = ShownBy(config.dump_pass)](absl::string_view pass) {
      return pass == shown;
    };
  compiles_ += hooks.name.empty();
  const OpRegistry ops = options_.ops.On(MatrixUnitNamed(config.matrix_unit));
  const absl::Status status = body({config, ops, pattern, faults, trace, name});
  for (const PassRecord& record : trace.passes) {
    if (!dumps) break;
    for (const std::string& line : Split(record.after, '\n'))
      std::fprintf(stderr, "%s%s\n", kDumpPrefix, line.c_str());
  }
  return status;
}

absl::StatusOr<std::shared_ptr<Device>> Compiler::OpenDevice(const std::string& backend) {
  const std::string& library = options_.config.gpu_library;
  std::shared_ptr<Device>& device = devices_[{backend, library}];
  if (device != nullptr) return device;
  if (backend == "auto") {
    for (const char* choice : {"hip", "cuda", "host", "sim"}) {
      const absl::StatusOr<std::shared_ptr<Device>> opened = OpenDevice(choice);
      if (IsBrokenChoice(opened.status())) return opened;
      if (opened.ok()) return device = *opened;
    }
  } else if (backend == "sim") {
    device = OpenSim();
  } else if (backend == "host") {
    LS_ASSIGN_OR_RETURN(device, OpenHost());
  } else if (backend == "hip" || backend == "cuda") {
    LS_ASSIGN_OR_RETURN(
        device,
        OpenGpu(backend == "hip" ? Toolchain::Kind::kHip : Toolchain::Kind::kCuda, library));
  } else {
    return Invalid("no device is named ", Quoted(backend));
  }
  return device;
}

absl::StatusOr<PlannedProgram> Compiler::MakePlans(const Graph& graph, const CompileHooks& hooks) {
  PlannedProgram program;
  LS_RETURN_IF_ERROR(WithContext(graph, hooks, [&](const Context& context) -> absl::Status {
    LS_ASSIGN_OR_RETURN(program, PlanProgram(graph, options_.passes, context, hooks));
    return absl::OkStatus();
  }));
  return program;
}

absl::Status Compiler::Anticipate(const Graph& graph, const CompileHooks& hooks,
                                  JointBuild& joint) {
  if (options_.config.backend == "reference") return absl::OkStatus();
  LS_ASSIGN_OR_RETURN(const std::shared_ptr<Device> device, OpenDevice(options_.config.backend));
  LS_RETURN_IF_ERROR(device->toolchain().CheckHasUnit(options_.config.matrix_unit));
  LS_ASSIGN_OR_RETURN(PlannedProgram program, MakePlans(graph, hooks));
  for (PlanKernels& kernels : program.kernels) {
    ModuleBuilder::Anticipate(std::move(kernels.specs), kSpecsPerJob,
                              ConfigFor(options_.config, device->toolchain()), device->toolchain(),
                              joint);
  }
  return absl::OkStatus();
}

absl::StatusOr<Module> Compiler::BuildModule(const PlannedProgram& program,
                                             const Toolchain& toolchain) {
  LS_RETURN_IF_ERROR(toolchain.CheckHasUnit(options_.config.matrix_unit));
  std::vector<KernelSpec> specs;
  for (const PlanKernels& kernels : program.kernels)
    specs.insert(specs.end(), kernels.specs.begin(), kernels.specs.end());
  const Config config = ConfigFor(options_.config, toolchain);
  if (specs.empty()) return RunJob({config, toolchain});
  LS_ASSIGN_OR_RETURN(std::vector<Module> modules,
                      module_builder_.Build(std::move(specs), SIZE_MAX, config, toolchain));
  return std::move(modules[0]);
}

absl::StatusOr<std::vector<Launcher>> Compiler::LoadKernels(Device& device, const Plan& plan,
                                                            PlanKernels& kernels,
                                                            const Context& context,
                                                            const CompileHooks& hooks) {
  const Config config = ConfigFor(context.config, device.toolchain());
  const PlanKernels shown = context.WantsIr("autotune") ? kernels : PlanKernels();
  std::vector<std::vector<Candidate>> candidates;
  LS_RETURN_IF_ERROR(context.Run(
      "emit", [] { return ""; },
      [&](Gate&) -> absl::Status {
        LS_ASSIGN_OR_RETURN(std::vector<Module> modules,
                            module_builder_.Build(std::move(kernels.specs), kSpecsPerJob, config,
                                                  device.toolchain(), hooks.joint));
        for (Module& module : modules) {
          if (hooks.on_module) hooks.on_module(module);
          const std::vector<int> counts = module.candidates;
          std::vector<std::string> layouts;
          for (const Kernel& kernel : module.kernels) layouts.push_back(kernel.layout);
          LS_ASSIGN_OR_RETURN(std::vector<Launcher> launchers, device.Load(std::move(module)));
          size_t next = 0;
          for (int count : counts) {
            for (candidates.emplace_back(); count > 0; --count, ++next)
              candidates.back().push_back({std::move(launchers[next]), layouts[next]});
          }
        }
        return absl::OkStatus();
      }));
  std::map<int, int> picks;
  const auto tune = [&](Gate& gate) -> absl::Status {
    for (size_t i = 0; i < plan.steps.size(); ++i) {
      const KernelCall& call = kernels.calls[i];
      if (call.spec < 0 || !picks.emplace(call.spec, 0).second) continue;
      if (candidates[call.spec].size() == 1 || !gate.Allow("pick", plan.steps[i].name())) continue;
      std::vector<int64_t> bytes;
      for (int buffer : call.buffers) bytes.push_back(plan.buffers[buffer].bytes());
      LS_ASSIGN_OR_RETURN(picks[call.spec],
                          PickFastest(device, candidates[call.spec], bytes, config.autotune_seed));
    }
    return absl::OkStatus();
  };
  if (config.autotune) {
    LS_RETURN_IF_ERROR(context.Run(
        "autotune", [&] { return PrintKernels(plan, shown, config, context.faults, picks); },
        tune));
  }
  std::vector<Launcher> chosen(candidates.size());
  for (int spec = 0; spec < std::ssize(chosen); ++spec)
    chosen[spec] = std::move(candidates[spec][picks[spec]].launch);
  return chosen;
}

absl::StatusOr<std::unique_ptr<Executable>> Compiler::CompilePiece(const Graph& graph,
                                                                   const CompileHooks& hooks) {
  std::unique_ptr<Executable> executable;
  LS_RETURN_IF_ERROR(WithContext(graph, hooks, [&](const Context& context) -> absl::Status {
    if (context.config.backend == "reference") {
      executable = std::make_unique<ReferenceExecutable>(graph, context.ops);
      return absl::OkStatus();
    }
    LS_ASSIGN_OR_RETURN(const std::shared_ptr<Device> device, OpenDevice(context.config.backend));
    LS_RETURN_IF_ERROR(device->toolchain().CheckHasUnit(context.config.matrix_unit));
    LS_ASSIGN_OR_RETURN(PlannedProgram program,
                        PlanProgram(graph, options_.passes, context, hooks));
    if (context.pattern.stop()) {
      executable = std::make_unique<StoppedExecutable>(graph, std::move(program), context.ops);
      return absl::OkStatus();
    }
    std::vector<LoadedPlan> loaded;
    for (size_t i = 0; i < program.plans.size(); ++i) {
      LS_ASSIGN_OR_RETURN(auto launchers,
                          LoadKernels(*device, program.plans[i], program.kernels[i],
                                      i == 0 ? context : BackwardContext(context), hooks));
      loaded.push_back(
          {std::move(program.plans[i]), std::move(program.kernels[i].calls), std::move(launchers)});
    }
    const bool poison =
        context.config.poison_memory || device->toolchain().kind == Toolchain::Kind::kSim;
    LS_ASSIGN_OR_RETURN(executable, DeviceExecutable::Create(device, std::move(loaded), poison));
    return absl::OkStatus();
  }));
  return executable;
}

absl::StatusOr<std::unique_ptr<Executable>> Compiler::Compile(const Graph& graph,
                                                              const CompileHooks& hooks) {
  return options_.custom_backend ? options_.custom_backend(*this, graph)
                                 : CompilePiece(graph, hooks);
}

}  // namespace lockstep

// The library's front door.
//
//   LS_ASSIGN_OR_RETURN(Config config, ConfigFromEnvironment());
//   Compiler compiler({.config = config});
//   LS_ASSIGN_OR_RETURN(auto program, compiler.Compile(graph));
//   LS_ASSIGN_OR_RETURN(RunResult result, program->Run(inputs));
//
// compiler/ir/builder.h makes graphs. A compiler is for one thread at a time, and what it compiled
// may outlive it.

#ifndef LOCKSTEP_COMPILER_COMPILER_H_
#define LOCKSTEP_COMPILER_COMPILER_H_

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "compiler/passes/pipeline.h"
#include "compiler/runtime/executable.h"
#include "compiler/workers/builder.h"

namespace lockstep {

class Compiler;

// A user's backend: it may cut the graph up, and compile the pieces with Compiler::CompilePiece.
using CustomBackend =
    std::function<absl::StatusOr<std::unique_ptr<Executable>>(Compiler&, const Graph&)>;

struct CompilerOptions {
  Config config;
  OpRegistry ops;
  std::vector<CustomPass> passes;
  CustomBackend custom_backend;
};

// Ways to look into one compile. All are optional.
struct CompileHooks {
  // The graph's name in gate sites. By default g0, g1, ... in the order of the compiles.
  std::string name;
  Trace* trace = nullptr;
  StageObserver on_stage;
  std::function<void(const Plan&)> on_plan;
  std::function<void(const Module&)> on_module;
  const JointBuild* joint = nullptr;  // Kernels that may be built already; see Anticipate.
};

// A program up to the point where a device matters. If the gate stops the compile, it has no
// kernels, and before lowering no plans.
struct PlannedProgram {
  Graphs graphs;
  std::vector<Plan> plans;  // Forward, then perhaps backward.
  std::vector<PlanKernels> kernels;
};

class Compiler {
 public:
  explicit Compiler(CompilerOptions options = {}) : options_(std::move(options)) {}

  // Changes take effect at the next compile, also in workers that are already running.
  CompilerOptions& options() { return options_; }

  // Through the custom backend, if there is one.
  absl::StatusOr<std::unique_ptr<Executable>> Compile(const Graph& graph,
                                                      const CompileHooks& hooks = {});
  // With the backend that the settings name. Unless that is `reference`, or the gate stops the
  // compile early, the result is a DeviceExecutable.
  absl::StatusOr<std::unique_ptr<Executable>> CompilePiece(const Graph& graph,
                                                           const CompileHooks& hooks = {});

  absl::StatusOr<PlannedProgram> MakePlans(const Graph& graph, const CompileHooks& hooks = {});
  // Adds to `joint` the kernels that CompilePiece will need, if it builds them in this process and
  // without the cache. `hooks.name` must be given, and be the same then.
  absl::Status Anticipate(const Graph& graph, const CompileHooks& hooks, JointBuild& joint);
  // All the program's kernels as one module, with no device. For Toolchain(), that is kernel IR.
  absl::StatusOr<Module> BuildModule(const PlannedProgram& program, const Toolchain& toolchain);

  // "auto", "sim", "host", "hip" or "cuda".
  absl::StatusOr<std::shared_ptr<Device>> OpenDevice(const std::string& backend);
  ModuleBuilder& module_builder() { return module_builder_; }

 private:
  // Checks the graph and the settings, and logs the sites that `body` asks about.
  absl::Status WithContext(const Graph& graph, const CompileHooks& hooks,
                           const std::function<absl::Status(const Context&)>& body);
  absl::StatusOr<std::vector<Launcher>> LoadKernels(Device& device, const Plan& plan,
                                                    PlanKernels& kernels, const Context& context,
                                                    const CompileHooks& hooks);

  CompilerOptions options_;
  ModuleBuilder module_builder_;
  std::map<std::pair<std::string, std::string>, std::shared_ptr<Device>> devices_;
  int compiles_ = 0;
};

// Whether the settings that refer to other things can be used: the gate pattern, the planted
// faults, the pass to dump and the listed ops. `graph` is the name of every compile, if they share
// one.
absl::Status CheckConfig(const Config& config, const OpRegistry& ops,
                         const std::vector<CustomPass>& passes = {}, const std::string& graph = "");

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_COMPILER_H_

// `run` and `compile`, which use the compiler directly.

#include <algorithm>
#include <nlohmann/json.hpp>

#include "compiler/base/names.h"
#include "compiler/base/printable.h"
#include "compiler/codegen/hip_text.h"
#include "compiler/ir/effects.h"
#include "compiler/lowering/print_plan.h"
#include "compiler/text/printer.h"
#include "harness/report/picture.h"
#include "harness/target/lockstep_target.h"
#include "tools/cli/commands.h"
#include "tools/cli/models.h"
#include "tools/cli/terminal.h"

namespace lockstep {
namespace {

constexpr int64_t kShownElements = 8;

std::string Preview(const Tensor& tensor) {
  std::vector<std::string> values;
  for (int64_t i = 0; i < std::min(tensor.elements(), kShownElements); ++i)
    values.push_back(FormatValue(tensor.dtype(), tensor.bits(i)));
  return absl::StrCat("[", Join(values), tensor.elements() > kShownElements ? ", ...]" : "]");
}

absl::StatusOr<std::string> Emit(Compiler& compiler, const PlannedProgram& program,
                                 const std::string& stage, const std::string& arch) {
  const bool trains = program.graphs.backward.has_value();
  LS_ASSIGN_OR_RETURN(const GatePattern gate, GatePattern::Parse(compiler.options().config.gate));
  if (gate.stop() && stage != "graph" && (stage != "plan" || program.plans.empty()))
    return Invalid("the gate stops the compile before there is anything for --emit ", stage);
  if (stage == "graph")
    return PrintGraphBriefly(program.graphs.forward) +
           (trains ? "\n# backward\n" + PrintGraphBriefly(*program.graphs.backward) : "");
  if (stage == "plan")
    return PrintPlan(program.plans[0]) +
           (trains ? "\n# backward\n" + PrintPlan(program.plans[1]) : "");
  if (stage == "code-object") {
    LS_ASSIGN_OR_RETURN(
        const Toolchain toolchain,
        FindGpuToolchain(arch.empty() ? "gfx942" : arch, compiler.options().config.gpu_library));
    LS_ASSIGN_OR_RETURN(const Module module, compiler.BuildModule(program, toolchain));
    return module.binary;
  }
  if (!arch.empty()) {
    LS_ASSIGN_OR_RETURN(const Toolchain::Kind kind, KindOfArch(arch));
    compiler.options().config.wave_size = Toolchain{kind, arch}.wave_size();
  }
  LS_ASSIGN_OR_RETURN(const Module module, compiler.BuildModule(program, {}));
  if (stage == "hip") return HipSource(module.kernels);
  std::string text;
  for (const Kernel& kernel : module.kernels) text += PrintKernel(kernel);
  return text;
}

}  // namespace

absl::StatusOr<int> RunModelCommand(const Flags& given) {
  ReadLog reads;
  LS_ASSIGN_OR_RETURN(const Flags flags, WithTargetOf(given.arguments[0], given));
  LS_ASSIGN_OR_RETURN(const std::unique_ptr<Target> target, OpenTarget(flags));
  LS_ASSIGN_OR_RETURN(const Case c, LoadModel(flags.arguments[0], flags,
                                              {.fill_inputs = flags.seed.has_value(),
                                               .keep_unsupported = target->Describe().takes_onnx,
                                               .target = target.get()}));
  const Graph& graph = c.graph;
  if (const absl::Status inputs = CheckInputs(graph, graph.InputData()); !inputs.ok())
    return Invalid(inputs.message(), "; give --input NAME=FILE.npy, or --seed to make values up");
  std::vector<std::string> names, files;
  for (Value output : graph.outputs) names.push_back(graph.name(output));
  for (int input : MutatedInputs(graph)) names.push_back(graph.nodes[input].name());
  for (int input : graph.GradientInputs())
    names.push_back("grad(" + graph.nodes[input].name() + ")");
  for (size_t i = 0; i < names.size(); ++i) files.push_back(absl::StrCat(i, ".npy"));
  const TensorFolder folder(flags.out, InputsOf(flags, reads));
  if (!flags.out.empty()) LS_RETURN_IF_ERROR(folder.CheckFree(files));
  LS_ASSIGN_OR_RETURN(const PlainRun run, target->RunPlainly(graph, SettingsOf(c.conditions)));
  std::vector<std::pair<std::string, Tensor>> tensors;
  for (const Tensor& tensor : Flatten(run.result))
    tensors.emplace_back(files[tensors.size()], tensor);
  if (!flags.out.empty()) LS_RETURN_IF_ERROR(folder.Replace(tensors));
  std::vector<Json> results;
  for (const auto& [file_name, tensor] : tensors) {
    const std::string &name = names[results.size()],
                      file = flags.out.empty() ? "" : flags.out + "/" + file_name;
    results.push_back(Json::object({{"name", name},
                                    {"dtype", NameOf(tensor.dtype())},
                                    {"shape", tensor.shape()},
                                    {"file", file}}));
    if (!flags.json)
      Say(file, file.empty() ? "" : "  ", OnOneLine(name), ": ", ToString(tensor.type()), " = ",
          Preview(tensor), "\n");
  }
  if (flags.json) PrintJson({{"device", run.device}, {"outputs", results}});
  return kExitClean;
}

absl::StatusOr<int> CompileCommand(const Flags& given) {
  if (BuiltInTarget(given.target) == nullptr)
    return Invalid("compile shows the stages of Lockstep's own compiler only; leave out --target");
  // So the settings of a case for another compiler are left out.
  Flags flags = given;
  flags.target = kLockstepTarget;
  const std::string stage = flags.emit.empty() ? "plan" : flags.emit;
  const std::vector<std::string> stages = {"graph", "plan", "kernel", "hip", "code-object", "svg"};
  if (std::ranges::count(stages, stage) == 0)
    return Invalid("--emit takes one of ", Join(stages), ", not ", Quoted(stage));
  if (!flags.arch.empty()) LS_RETURN_IF_ERROR(KindOfArch(flags.arch).status());
  if (stage == "code-object" && flags.out.empty()) return Invalid("a code object needs -o FILE");
  for (const std::string& pass : flags.dumps) {
    if (pass != "all" && FindPass(pass) == nullptr)
      return Invalid("unknown pass ", Quoted(pass), "; `lockstep bisect list` shows them");
  }
  ReadLog reads;
  LS_ASSIGN_OR_RETURN(const Case c,
                      LoadModel(flags.arguments[0], flags,
                                {.fill_inputs = false, .keep_unsupported = stage == "svg"}));
  LS_RETURN_IF_ERROR(CheckIsNoInput(flags.out, InputsOf(flags, reads)));
  LS_ASSIGN_OR_RETURN(const Config config, ConfigOf(SettingsOf(c.conditions)));
  Compiler compiler({config});
  Trace trace = {.dump = [&](absl::string_view pass) {
    return std::ranges::any_of(
        flags.dumps, [&](const std::string& d) { return d == "all" || ShownBy(d) == pass; });
  }};
  const absl::StatusOr<PlannedProgram> program =
      stage == "svg" ? PlannedProgram()
                     : compiler.MakePlans(c.graph, {.name = "main", .trace = &trace});
  if (flags.trace || !flags.dumps.empty()) WritePrintable(PrintTrace(trace), stderr);
  LS_RETURN_IF_ERROR(program.status());
  LS_ASSIGN_OR_RETURN(const std::string text, stage == "svg"
                                                  ? DrawGraph(c.graph)
                                                  : Emit(compiler, *program, stage, flags.arch));
  if (!flags.out.empty()) LS_RETURN_IF_ERROR(WriteFile(flags.out, text));
  if (!flags.json) {
    if (flags.out.empty()) Say(text);
    return kExitClean;
  }
  std::vector<Json> passes;
  for (const PassRecord& r : trace.passes)
    passes.push_back(Json::object({{"graph", r.graph},
                                   {"subsystem", r.subsystem},
                                   {"pass", r.pass},
                                   {"changes", r.changes},
                                   {"seconds", r.seconds}}));
  PrintJson({{"emit", stage},
             {"file", flags.out},
             {"text", flags.out.empty() ? text : ""},
             {"passes", passes}});
  return kExitClean;
}

}  // namespace lockstep

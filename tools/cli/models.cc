#include "tools/cli/models.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/numbers.h"
#include "compiler/base/names.h"
#include "compiler/gate/pattern.h"
#include "compiler/ir/builder.h"
#include "compiler/onnx/export.h"
#include "compiler/onnx/import.h"
#include "compiler/process/cores.h"
#include "compiler/process/memory.h"
#include "compiler/reference/index_checks.h"
#include "compiler/text/npy.h"
#include "harness/adapters/adapter_target.h"
#include "harness/adapters/python.h"
#include "harness/oracles/open_graphs.h"
#include "harness/reduce/regression.h"
#include "harness/target/case_settings.h"
#include "harness/target/lockstep_target.h"
#include "harness/triage/recurrence.h"
#include "harness/triage/triage.h"
#include "tools/cli/recorded.h"
#include "tools/cli/terminal.h"

namespace lockstep {
namespace {

using Values = std::map<std::string, Tensor>;

// The name and the file of an --input.
absl::StatusOr<std::pair<std::string, std::string>> SplitInput(const std::string& assignment) {
  // A name may hold '=' too.
  size_t equals = assignment.find('=');
  while (equals != assignment.rfind('=') && !FileExists(assignment.substr(equals + 1)))
    equals = assignment.find('=', equals + 1);
  if (equals == assignment.npos)
    return Invalid("--input takes NAME=FILE.npy, not ", Quoted(assignment));
  return std::pair(assignment.substr(0, equals), assignment.substr(equals + 1));
}

absl::StatusOr<Values> ReadInputs(const Flags& flags) {
  Values values;
  for (const std::string& assignment : flags.inputs) {
    LS_ASSIGN_OR_RETURN(const auto input, SplitInput(assignment));
    LS_ASSIGN_OR_RETURN(values[input.first], ReadNpy(input.second));
  }
  return values;
}

// Where the tensors of the model at `path` may lie.
std::vector<std::string> Readable(const std::string& path, const Flags& flags) {
  std::vector<std::string> places = FoldersOf(path);
  places.insert(places.end(), flags.data.begin(), flags.data.end());
  for (const std::string& assignment : flags.inputs) {
    if (const auto input = SplitInput(assignment); input.ok()) places.push_back(input->second);
  }
  return places;
}

absl::Status SetInputs(Graph& graph, const Values& values) {
  std::vector<std::string> names;
  for (int input : graph.Inputs()) {
    Node& node = graph.nodes[input];
    names.push_back(node.name());
    const auto value = values.find(node.name());
    if (value == values.end()) continue;
    if (value->second.type() != node.type())
      return Invalid("input ", Quoted(node.name()), " is ", ToString(node.type()),
                     ", but its file holds ", ToString(value->second.type()));
    node.data = value->second;
  }
  for (const auto& [name, value] : values) {
    if (std::ranges::count(names, name) == 0)
      return Invalid("there is no input ", Quoted(name), DidYouMean(name, names));
  }
  return absl::OkStatus();
}

std::string InputsFolder(const std::string& model) { return model + ".inputs"; }
std::string InputFileName(const std::string& input) { return EscapeSitePart(input) + ".npy"; }

// Those of the inputs that have a file beside the model.
absl::StatusOr<Values> ReadBeside(const std::string& path, const std::vector<std::string>& inputs,
                                  const Flags& flags) {
  Values beside;
  for (const std::string& input : inputs) {
    const std::string file = InputsFolder(path) + "/" + InputFileName(input);
    if (!FileExists(file)) continue;
    if (!IsWithin(file, Readable(path, flags)))
      return Invalid(file, " leads outside the model's folder. To allow it, say --data ",
                     ShellQuoted(file));
    LS_ASSIGN_OR_RETURN(beside[input], ReadNpy(file));
  }
  return beside;
}

// The files for the inputs of a model that is saved at `path`. A module's are known by position.
std::vector<std::pair<std::string, Tensor>> FilesBeside(const std::string& path, const Case& c) {
  std::vector<std::pair<std::string, Tensor>> files;
  const auto add = [&](const std::string& name, const Tensor& data) {
    files.emplace_back(InputFileName(IsModule(path) ? absl::StrCat("arg", files.size()) : name),
                       data);
  };
  for (int input : c.graph.Inputs()) add(c.graph.nodes[input].name(), c.graph.nodes[input].data);
  if (!c.open) return files;
  for (const std::string& name : c.open->inputs) add(name, c.open->calls.back().at(name).data);
  return files;
}

bool Reads(Target* target, const std::string& path) {
  return target != nullptr && target->open_graphs() != nullptr &&
         std::ranges::count(target->Describe().reads, ExtensionOf(path)) > 0;
}

absl::Status NotForModules(const std::string& path) {
  return Invalid(path,
                 ": a .mlir module is for `check`, `bisect`, `reduce` and `convert`, with "
                 "--target xla");
}

absl::StatusOr<Case> ReadOnnxModel(const std::string& path, const Flags& flags,
                                   const Values& values, const LoadOptions& load) {
  OnnxOptions options = {.inputs = values,
                         .keep_unsupported = load.keep_unsupported,
                         .keep_every_node = load.keep_every_node};
  for (const std::string& assignment : flags.dims) {
    const size_t equals = assignment.rfind('=');
    int64_t size = -1;
    if (equals == assignment.npos || !absl::SimpleAtoi(assignment.substr(equals + 1), &size) ||
        size < 0)
      return Invalid("--dim takes NAME=N, not ", Quoted(assignment));
    options.dims[assignment.substr(0, equals)] = size;
  }
  LS_ASSIGN_OR_RETURN(Graph graph, ReadOnnx(path, options));
  std::vector<std::string> missing;
  for (int input : graph.Inputs()) {
    if (!graph.nodes[input].data.has_value()) missing.push_back(graph.nodes[input].name());
  }
  LS_ASSIGN_OR_RETURN(const Values beside, ReadBeside(path, missing, flags));
  LS_RETURN_IF_ERROR(Annotate(SetInputs(graph, beside), InputsFolder(path)));
  return Case{std::move(graph)};
}

// --input and --seed act on the tensors of each call as on the inputs of any graph.
absl::Status SetOpenInputs(OpenGraph& open, const Values& values, uint64_t seed) {
  for (OpenCall& call : open.calls) {
    Builder builder;
    for (const auto& [name, argument] : call) {
      if (!argument.number && (argument.held.empty() || values.contains(name)))
        builder.Input(name, argument.type, {}, argument.data);
    }
    LS_ASSIGN_OR_RETURN(Graph graph, builder.Finish({}));
    LS_RETURN_IF_ERROR(SetInputs(graph, values));
    LS_RETURN_IF_ERROR(FillMissingInputs(graph, seed));
    for (const Node& node : graph.nodes) {
      call[node.name()].data = node.data;
      call[node.name()].held.clear();
    }
  }
  return absl::OkStatus();
}

absl::Status CheckMayBeOpen(const Case& c, const LoadOptions& options) {
  if (options.may_be_open &&
      (options.target == nullptr || options.target->open_graphs() != nullptr))
    return absl::OkStatus();
  return Invalid("unknown op: Lockstep has none of ", Join(c.open->Ops()),
                 ". `check`, `bisect` and `reduce` take PyTorch's ops with --target inductor, and "
                 "StableHLO's with --target xla");
}

absl::StatusOr<Case> ReadModel(const std::string& path, const Flags& flags,
                               const LoadOptions& options) {
  LS_ASSIGN_OR_RETURN(Values values, ReadInputs(flags));
  if (ExtensionOf(path) == ".onnx") return ReadOnnxModel(path, flags, values, options);
  const bool exported = ExtensionOf(path) == ".pt2";
  if (!flags.dims.empty() && !exported && !IsModule(path))
    return Invalid(path,
                   ": --dim is for .onnx and .pt2 models, and a case has no symbolic dimension");
  const bool as_saved = options.may_be_open && Reads(options.target, path);
  if (IsModule(path) && !as_saved) return NotForModules(path);
  LS_ASSIGN_OR_RETURN(Case c, as_saved ? options.target->open_graphs()->Read(path, flags.dims)
                              : exported
                                  ? ReadTorchExport(path, flags.python, flags.dims, Interrupted)
                                  : ReadGivenCase(path, flags));
  if (as_saved) c.conditions.target = flags.target;
  if (IsModule(path)) {
    LS_ASSIGN_OR_RETURN(Values beside, ReadBeside(path, c.open->inputs, flags));
    values.merge(beside);
  }
  if (c.open) {
    LS_RETURN_IF_ERROR(Annotate(CheckMayBeOpen(c, options), path));
    LS_RETURN_IF_ERROR(Annotate(SetOpenInputs(*c.open, values, flags.seed.value_or(0)), path));
    return c;
  }
  LS_RETURN_IF_ERROR(Annotate(SetInputs(c.graph, values), path));
  if (!values.empty()) c.expectations.clear();
  return c;
}

// Whether any changed.
bool HalveIntegers(Graph& graph, const std::vector<int>& inputs) {
  bool changed = false;
  for (int input : inputs) {
    Tensor& data = graph.nodes[input].data;
    if (!IsInteger(data.dtype())) continue;
    Tensor halved(data.type());
    for (int64_t i = 0; i < data.elements(); ++i) halved.set_bits(i, data.bits(i) / 2);
    changed |= !Identical(data, halved);
    data = std::move(halved);
  }
  return changed;
}

// With the meanings that they will have when the case runs.
absl::StatusOr<OpRegistry> OpsFor(const Case& c, const Flags& flags) {
  const std::unique_ptr<Target> target = BuiltInTarget(flags.target);
  if (target == nullptr) return OpRegistry();
  LS_ASSIGN_OR_RETURN(const Settings in_variables, target->EnvironmentSettings());
  LS_ASSIGN_OR_RETURN(const Settings in_flags, SettingsInFlags(flags));
  return target->OpsUnder(With(With(in_variables, SettingsOf(c.conditions)), in_flags));
}

// Makes up the inputs that are missing, and holds the indices to what the model's framework
// accepts.
absl::Status SettleInputs(Case& c, const Flags& flags, const LoadOptions& options) {
  std::vector<int> made_up;
  if (options.fill_inputs) {
    made_up = c.graph.Inputs();
    std::erase_if(made_up, [&](int input) { return c.graph.nodes[input].data.has_value(); });
    LS_RETURN_IF_ERROR(FillMissingInputs(c.graph, flags.seed.value_or(0)));
  }
  if (options.keep_index_checks && made_up.empty()) return absl::OkStatus();
  // The model may compute an index from numbers that were made up, as by adding an offset.
  LS_ASSIGN_OR_RETURN(const OpRegistry ops, OpsFor(c, flags));
  const absl::Status first = CheckIndices(c.graph, ops);
  for (absl::Status last = first; !last.ok(); last = CheckIndices(c.graph, ops)) {
    if (!absl::IsInvalidArgument(last) || !HalveIntegers(c.graph, made_up))
      return made_up.empty() ? first
                             : Annotate(first, "with made-up values for the missing inputs");
  }
  if (options.keep_index_checks) return absl::OkStatus();
  std::vector<std::string> expected;
  for (const Expectation& expectation : c.expectations) expected.push_back(expectation.name);
  LS_ASSIGN_OR_RETURN(c.graph, WithoutIndexChecks(std::move(c.graph), expected));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Settings> SettingsInFlags(const Flags& flags) {
  Settings settings;
  for (const std::string& assignment : flags.sets)
    LS_RETURN_IF_ERROR(Annotate(AddSetting(assignment, settings), "--set"));
  if (!flags.backend.empty()) settings["backend"] = flags.backend;
  if (!flags.inject.empty()) settings["inject"] = flags.inject;
  return settings;
}

absl::StatusOr<Settings> GivenSettings(const Flags& flags, const Target& target) {
  LS_ASSIGN_OR_RETURN(const Settings in_flags, SettingsInFlags(flags));
  LS_ASSIGN_OR_RETURN(const Settings in_variables, target.EnvironmentSettings());
  return target.Normalize(With(in_variables, in_flags));
}

absl::StatusOr<std::unique_ptr<Target>> OpenTarget(const Flags& flags,
                                                   const ProberOptions& limits) {
  std::unique_ptr<Target> target = BuiltInTarget(flags.target);
  if (target == nullptr) {
    LS_ASSIGN_OR_RETURN(const Settings settings, SettingsInFlags(flags));
    return OpenAdapter(flags.target,
                       {flags.python, flags.preloads, limits.timeout_seconds, limits.memory_bytes,
                        limits.should_stop, settings, IsGuided(flags)});
  }
  if (!flags.preloads.empty())
    return Invalid("--preload is for an outside target, such as --target inductor");
  if (ToleranceIn(flags)) return Invalid("--rtol and --atol are", kNeedsNoTolerance);
  return target;
}

absl::StatusOr<Case> ReadGivenCase(const std::string& path, const Flags& flags) {
  LS_ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kMaxCaseFileBytes));
  absl::StatusOr<Case> c = ParseCase(
      text, {.file_name = path, .folder = FolderOf(path), .readable = Readable(path, flags)});
  if (c.ok() || ExtensionOf(path) == ".case" || text.starts_with("lockstep ")) return c;
  if (ExtensionOf(path) == ".py")
    return Invalid(path, " is a program, which goes after --, as in: lockstep check -- python ",
                   ShellQuoted(path));
  return Invalid(c.status().message(),
                 ". Other models are known by their extension: .onnx, .pt2 (from "
                 "torch.export.save) or .mlir (StableHLO)");
}

absl::StatusOr<Flags> WithTargetOf(const std::string& path, Flags flags) {
  if (flags.target.empty() && IsModule(path)) flags.target = "xla";
  if (!flags.target.empty() || ExtensionOf(path) == ".onnx" || ExtensionOf(path) == ".pt2")
    return flags;
  LS_ASSIGN_OR_RETURN(const Case c, ReadGivenCase(path, flags));
  if (c.conditions.target.starts_with("cmd:"))
    return Invalid(path, " names a program as its target. To run that, say --target ",
                   ShellQuoted(c.conditions.target));
  flags.target = c.conditions.target;
  return flags;
}

absl::StatusOr<Case> LoadModel(const std::string& path, const Flags& flags,
                               const LoadOptions& options) {
  LS_ASSIGN_OR_RETURN(Case c, ReadModel(path, flags, options));
  LS_RETURN_IF_ERROR(Annotate(SettleInputs(c, flags, options), path));
  const auto kind = [](const std::string& name) {
    return name.empty() ? kLockstepTarget : name.substr(0, name.find(':'));
  };
  const std::unique_ptr<Target> built_in =
      options.target != nullptr
          ? nullptr
          : BuiltInTarget(flags.target.empty() ? c.conditions.target : flags.target);
  const Target* target = options.target != nullptr ? options.target : built_in.get();
  // What was recorded for one compiler means nothing to another, but a tolerance is the model's.
  // An open graph that names no target was not recorded for Lockstep's, which cannot run it.
  const bool is_for_any = c.open && c.conditions.target.empty();
  if (!flags.target.empty() && !is_for_any && kind(flags.target) != kind(c.conditions.target)) {
    const bool exact = target != nullptr && target->Describe().exact;
    c.conditions = {.tolerance = exact ? std::nullopt : c.conditions.tolerance};
  }
  if (!flags.target.empty()) c.conditions.target = flags.target;
  if (options.target != nullptr)
    LS_RETURN_IF_ERROR(Annotate(RecordFlags(flags, *options.target, c.conditions), path));
  LS_ASSIGN_OR_RETURN(const Settings in_flags, SettingsInFlags(flags));
  if (target == nullptr) {
    ApplySettings(With(SettingsOf(c.conditions), in_flags), c.conditions);
    return c;
  }
  LS_ASSIGN_OR_RETURN(const Settings in_variables, target->EnvironmentSettings());
  const Settings consented = With(in_variables, in_flags);
  LS_RETURN_IF_ERROR(Annotate(CheckConsent(c.conditions, consented, in_flags, *target), path));
  for (const TargetSetting& setting : target->Describe().settings) {
    if (setting.local && consented.contains(setting.name) &&
        SameFile(consented.at(setting.name), path))
      return Invalid(setting.name, " is ", path, ", and Lockstep never changes its input");
  }
  LS_ASSIGN_OR_RETURN(const Settings given, GivenSettings(flags, *target));
  const absl::StatusOr<Settings> recorded =
                                     target->Normalize(With(SettingsOf(c.conditions), in_flags)),
                                 varied = target->Normalize(c.conditions.vary);
  LS_RETURN_IF_ERROR(Annotate(recorded.ok() ? varied.status() : recorded.status(), path));
  // What is recorded is not held to the graph: a reduction may have removed the nodes that it
  // names.
  LS_RETURN_IF_ERROR(
      Annotate(target->CheckNames(Except(given, Except(*recorded, in_flags)), c.graph), path));
  ApplySettings(With(given, *recorded), c.conditions);
  c.conditions.vary = *varied;
  return c;
}

absl::Status CheckOutputName(const std::string& path) {
  const std::string extension = ExtensionOf(path);
  if (extension == ".case" || extension == ".onnx" || extension == ".cc" || IsModule(path))
    return absl::OkStatus();
  return Invalid(path, ": the name must end in .case, .onnx, .mlir or .cc");
}

absl::Status CheckOutputFree(const std::string& path, const Case& c, const InputFiles& inputs) {
  LS_RETURN_IF_ERROR(CheckIsNoInput(path, inputs));
  if (ExtensionOf(path) != ".onnx" && !IsModule(path)) return absl::OkStatus();
  std::vector<std::string> names;
  for (const auto& [name, data] : FilesBeside(path, c)) names.push_back(name);
  return TensorFolder(InputsFolder(path), inputs).CheckFree(names);
}

absl::Status SaveModel(const std::string& path, const Case& c, const InputFiles& inputs,
                       Target* writer) {
  LS_RETURN_IF_ERROR(CheckOutputName(path));
  LS_RETURN_IF_ERROR(CheckIsNoInput(path, inputs));
  const std::unique_ptr<Target> target = BuiltInTarget(c.conditions.target);
  Case portable = c;
  if (target != nullptr) portable.conditions = WithoutLocalPaths(c.conditions, *target);
  if (ExtensionOf(path) == ".case") return WriteCase(path, portable);
  if (IsModule(path) && !Reads(writer, path)) return NotForModules(path);
  if (c.open && !IsModule(path))
    return Invalid(path, ": this format cannot hold a graph of the target's own ops");
  if (ExtensionOf(path) == ".cc")
    return WriteFile(path,
                     RegressionTestSource(portable, std::filesystem::path(path).stem().string()));
  const bool exact = target != nullptr && target->Describe().exact;
  LS_ASSIGN_OR_RETURN(
      const std::string bytes,
      IsModule(path)
          ? writer->open_graphs()->Write(c)
          : ExportOnnx(c.graph, {}, exact ? OnnxEdges::kSpelledOut : OnnxEdges::kLeftOpen));
  if (portable.open) LS_RETURN_IF_ERROR(LoadHeldValues(*portable.open));
  std::vector<std::pair<std::string, Tensor>> values = FilesBeside(path, portable);
  std::erase_if(values, [](const auto& file) { return !file.second.has_value(); });
  LS_RETURN_IF_ERROR(TensorFolder(InputsFolder(path), inputs).Replace(values));
  return WriteFile(path, bytes);
}

std::function<bool()> Heartbeat(Progress& progress, const std::string& doing) {
  return [&progress, &doing] {
    if (progress.due())
      progress.Show(absl::StrCat(doing, ", ", std::llround(progress.elapsed()), " s"));
    return Interrupted();
  };
}

Flags WithLimitsOfRun(Flags flags, const std::vector<std::string>& recorded) {
  // Every job may reach the limit at once, so it is lower than for one check.
  constexpr int64_t kMostMemoryBytes = int64_t{8} << 30;
  for (size_t i = 0; i + 1 < recorded.size(); i += 2) {
    if (recorded[i] == "--timeout" && flags.timeout.empty()) flags.timeout = recorded[i + 1];
    if (recorded[i] == "--memory" && flags.memory.empty()) flags.memory = recorded[i + 1];
  }
  if (flags.timeout.empty()) flags.timeout = "60s";
  if (flags.memory.empty())
    flags.memory = absl::StrCat(std::min(kMostMemoryBytes, UsableMemoryBytes() / 4 * 3) >> 20, "M");
  return flags;
}

absl::StatusOr<Bench> OpenBench(const Flags& flags, double default_timeout_seconds,
                                std::function<bool()> should_stop) {
  LS_ASSIGN_OR_RETURN(const double timeout, ParseSeconds(flags.timeout, default_timeout_seconds));
  LS_ASSIGN_OR_RETURN(const int64_t memory, ParseBytes(flags.memory, UsableMemoryBytes() / 4 * 3));
  const ProberOptions limits = {timeout, flags.jobs > 0 ? flags.jobs : UsableCores(),
                                std::move(should_stop), memory};
  LS_ASSIGN_OR_RETURN(std::unique_ptr<Target> target, OpenTarget(flags, limits));
  LS_ASSIGN_OR_RETURN(Prober prober, Prober::Create(*target, limits));
  return Bench{std::move(target), std::move(prober)};
}

absl::StatusOr<Case> LoadFailure(const Flags& flags, Prober& prober) {
  const std::string& path = flags.arguments[0];
  for (int64_t attempt = 1;; ++attempt) {
    LS_ASSIGN_OR_RETURN(Checked checked, CheckModel(path, flags, prober));
    if (checked.verdict.failed()) return std::move(checked.c);
    if (!checked.verdict.passed())
      return Unsupported(path, " cannot be checked: ", checked.verdict.skip, " ",
                         checked.verdict.detail);
    // A finding that passes once may still be flaky.
    const Conditions& conditions = checked.c.conditions;
    if (!conditions.failure)
      return Invalid(path,
                     " does not fail; give the --target, --backend and --set under which it does");
    if (attempt >= ReplaysFor(conditions).runs) break;
  }
  LS_ASSIGN_OR_RETURN(const Case recorded, ReadGivenCase(path, flags));
  LS_ASSIGN_OR_RETURN(const std::vector<Preload> given, PreloadsIn(flags));
  if (const Departure departure = DepartureInPreloads(given, recorded.conditions.preloads);
      departure.omission)
    return Invalid(path, " does not fail as it is run here: ", departure.what);
  return Invalid(path, " does not fail any more; `lockstep check` says whether it is fixed");
}

}  // namespace lockstep

// Reading and writing the files that users name, under the settings that they give.

#ifndef LOCKSTEP_TOOLS_CLI_MODELS_H_
#define LOCKSTEP_TOOLS_CLI_MODELS_H_

#include <memory>
#include <string>

#include "compiler/base/files.h"
#include "harness/campaign/run.h"
#include "harness/oracles/prober.h"
#include "harness/triage/triage.h"
#include "tools/cli/flags.h"
#include "tools/cli/outputs.h"
#include "tools/cli/terminal.h"

namespace lockstep {

inline constexpr char kSavedModel[] = "saved_model";

// From --set, --backend and --inject.
absl::StatusOr<Settings> SettingsInFlags(const Flags& flags);

// Those on top of the variables, checked by the target.
absl::StatusOr<Settings> GivenSettings(const Flags& flags, const Target& target);

// The one that --target names.
absl::StatusOr<std::unique_ptr<Target>> OpenTarget(const Flags& flags,
                                                   const ProberOptions& limits = {600, 1,
                                                                                  Interrupted});

// Its tensors may lie in its own folder, or where --data or --input say.
absl::StatusOr<Case> ReadGivenCase(const std::string& path, const Flags& flags);

inline bool IsModule(const std::string& path) { return ExtensionOf(path) == ".mlir"; }

// The flags with --target set to what the case at `path` records, unless it is given. A file never
// chooses a program to run.
absl::StatusOr<Flags> WithTargetOf(const std::string& path, Flags flags);

struct LoadOptions {
  bool fill_inputs = true;  // From --seed.
  bool keep_unsupported = false;
  bool keep_every_node = false;
  // Checks the settings. Without it, those of a target that is not built in are kept as they are.
  Target* target = nullptr;
  // For a model that will be saved, and so may get other inputs. Otherwise its indices are checked
  // now, and the checks are dropped.
  bool keep_index_checks = false;
  bool may_be_open = false;
};

// A flag beats what the case records, and that beats a variable. A setting that names a file or a
// program is refused, unless the flag or the variable has the same value.
absl::StatusOr<Case> LoadModel(const std::string& path, const Flags& flags,
                               const LoadOptions& options = {});

// Whether SaveModel knows the extension.
absl::Status CheckOutputName(const std::string& path);
// Whether SaveModel could write a case with these inputs, and lose nothing.
absl::Status CheckOutputFree(const std::string& path, const Case& c, const InputFiles& inputs);
// As .case, .onnx, .cc or .mlir, which `writer` must read. ONNX and MLIR hold no values of inputs,
// so they go to PATH.inputs/NAME.npy, where LoadModel looks for them.
absl::Status SaveModel(const std::string& path, const Case& c, const InputFiles& inputs = {},
                       Target* writer = nullptr);

// A target with its prober.
struct Bench {
  std::unique_ptr<Target> target;
  Prober prober;
};
absl::StatusOr<Bench> OpenBench(const Flags& flags, double default_timeout_seconds,
                                std::function<bool()> should_stop = Interrupted);

// Fills in the --timeout and --memory that are not given: those that a run recorded among its
// flags, or else the defaults of `fuzz`.
Flags WithLimitsOfRun(Flags flags, const std::vector<std::string>& recorded);

// A should_stop for a bench, which also shows that `doing` goes on.
std::function<bool()> Heartbeat(Progress& progress, const std::string& doing);

// The model under the first oracle that it fails, if there is one. A target that takes ONNX gets an
// ONNX model as its file, if it has the setting kSavedModel, or else node for node. A deep model in
// half precision is also checked in f32.
absl::StatusOr<Checked> CheckModel(const std::string& path, const Flags& flags, Prober& prober);

// What `bisect` and `reduce` start from: the model under the first oracle that it fails. It is an
// error if there is none.
absl::StatusOr<Case> LoadFailure(const Flags& flags, Prober& prober);

}  // namespace lockstep

#endif  // LOCKSTEP_TOOLS_CLI_MODELS_H_

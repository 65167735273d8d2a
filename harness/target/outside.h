// Somebody else's compiler. It promises no particular bits, runs in a process of its own, and says
// itself how it can be checked and taken apart.
//
// Its Internal errors have a first line that serves as a signature: "crash: SIGFPE", "hang", or
// "error: ...".

#ifndef LOCKSTEP_HARNESS_TARGET_OUTSIDE_H_
#define LOCKSTEP_HARNESS_TARGET_OUTSIDE_H_

#include <optional>
#include <string>
#include <vector>

#include "harness/target/target.h"

namespace lockstep {

// The setting that turns switches off: "subsystem/pass" or "subsystem/*", with commas between them.
// A later "+subsystem/pass" turns one on again.
inline constexpr char kDisable[] = "disable";

// An oracle: two ways to run a graph that must agree.
struct Comparison {
  struct Side {
    std::string label;  // As in "compiled".
    Settings settings;  // On top of the case's.
  };

  std::string name, help;
  std::optional<Side> expected;  // Without one, the f64 baseline.
  Side actual;
  int period = 1;        // It checks one generated case in so many. 0: only when asked for.
  bool bitwise = false;  // Whether a change within rounding is a finding too.
  bool once = false;     // It checks the target itself, once in a run, and no model.
  Settings only_with;    // It is skipped under other values of these.
};

// The compiler with its later stages left out.
struct Rung {
  std::string name;
  Settings settings;
};

// What a case may give a setting, besides its default, without the user's consent.
struct CaseValues {
  bool any = false;
  std::vector<std::string> listed;
};

struct Capabilities {
  std::string name, version;
  bool takes_onnx = false;
  std::vector<std::string> ops, dtypes;  // Empty: all.
  std::vector<TargetSetting> settings;   // `samples` has the allowed values, if they are few.
  std::vector<Comparison> comparisons;
  std::vector<Rung> ladder;  // From the plainest. The last is the whole compiler.
  int batch = 1;
  bool slow = false;  // A compile takes seconds.
  bool extrema_keep_nan = true;
  std::map<std::string, CaseValues> case_values;  // For the settings that declare them.
};

// The element at which a comparison failed.
struct Mismatch {
  int result = 0;  // Among outputs, mutated inputs and gradients.
  int64_t element = 0;
  double tolerance = 0;            // 0: the bits must be equal.
  std::string baseline;            // Its value in f64, or empty if that is not known.
  bool all_exact = false;          // Whether that goes for every element of the result.
  std::optional<TensorType> type;  // The right one, if it is the type that is wrong.
};

struct ScriptRequest {
  const Graph& graph;
  std::optional<Settings> expected;
  Settings actual;
  std::optional<Mismatch> mismatch;  // Without one, running `actual` is what fails.
};

struct Script {
  std::string text;
  std::vector<std::string> interpreter;  // The command that runs it, given its path.
};

class OutsideTarget : public Target {
 public:
  virtual const Capabilities& capabilities() const = 0;

  // Compiles the requests that have equal settings together, where the target can. So a failure
  // needs confirming by itself.
  virtual std::vector<absl::StatusOr<Observation>> RunAll(
      const std::vector<RunRequest>& requests) = 0;

  // The switches that the last run asked about before it ended in a crash or an error.
  virtual absl::StatusOr<std::vector<std::string>> LastSwitches(const Settings& settings) = 0;
  // How many batches it has been given to run.
  virtual int64_t requests() const = 0;

  // A program that shows a failure without Lockstep, and exits with 0 once it is fixed.
  virtual absl::StatusOr<Script> WriteScript(const ScriptRequest& request) = 0;

  // `work` is called now and then while this waits for the compiler. It must not use this target.
  void WhileWaiting(std::function<void()> work) { idle_ = std::move(work); }
  void Idle() const {
    // A copy, since a fork within it takes it away.
    if (const std::function<void()> work = idle_) work();
  }

  const Comparison* FindComparison(const std::string& name) const;

  // The value that a setting has, given or not.
  std::string ValueOf(const Settings& given, const std::string& name) const;
  // "NAME=VALUE" if the comparison needs that and does not have it, and otherwise empty.
  std::string Unmet(const Comparison& comparison, const Settings& given) const;

  OutsideTarget* outside() final { return this; }
  const OutsideTarget* outside() const final { return this; }
  int batch_size() const final { return capabilities().batch; }
  const std::vector<TargetSetting>& settings() const final { return capabilities().settings; }
  absl::StatusOr<Settings> Normalize(const Settings& settings) const final;
  absl::StatusOr<Observation> Run(const RunRequest& request) final { return RunAll({request})[0]; }
  std::vector<std::string> Backends(const Settings&) final { return {}; }
  absl::StatusOr<std::optional<Culprit>> FirstWrongStage(const RunRequest&,
                                                         const RunResult&) final {
    return std::nullopt;
  }
  absl::StatusOr<std::string> Dump(const RunRequest&, const std::string&) final { return ""; }
  const OpRegistry& ops() const final { return ops_; }

 private:
  OpRegistry ops_;
  std::function<void()> idle_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_TARGET_OUTSIDE_H_

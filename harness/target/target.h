// A compiler under test, as the generator, the oracles, the bisector and the reducer see it.
//
// What the compiler does wrong is a value. Unimplemented is a skip. Any other error is the user's
// or the machine's, and ends the command.

#ifndef LOCKSTEP_HARNESS_TARGET_TARGET_H_
#define LOCKSTEP_HARNESS_TARGET_TARGET_H_

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/bisect/anatomy.h"
#include "harness/target/description.h"

namespace lockstep {

class OpenGraphs;

// How often each thing was reached, by names such as "rule/cse/merge".
using Counters = std::map<std::string, int64_t>;

struct RunRequest {
  const Graph& graph;
  Settings settings;
  // The inputs of each call of the one compiled program.
  std::vector<std::vector<Tensor>> calls;
  bool want_artifact = false;
  Counters* reached = nullptr;
  bool alone = false;  // It may well crash, so it should not be compiled together with others.
};

// It has results, or a failure, or neither because a setting had nothing to act on.
struct Observation {
  std::vector<RunResult> calls;
  Failure failure;
  std::string detail;  // Of the failure, or of why a setting had no effect.

  uint64_t plan = 0;  // Differs if the kernels, their order or the partitions do.
  // Fingerprints of the generated code and of the settings that it was generated under.
  std::string artifact, config;
  bool from_cache = false;
};

// The element at which a comparison failed.
struct Mismatch {
  int result = 0;  // Among outputs, mutated inputs and gradients.
  int64_t element = 0;
  double tolerance = 0;        // 0: the bits must be equal.
  std::string baseline;        // Its value in f64, or empty if that is not known.
  bool all_exact = false;      // Whether that goes for every element of the result.
  std::optional<DType> dtype;  // With `shape`, the right type, if that is what is wrong.
  std::vector<int64_t> shape;
  bool is_nan = false;  // The wrong value.

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(result, element, tolerance, baseline, all_exact, dtype, shape, is_nan);
  }
};

// The runs that show a failure. Without a mismatch, running `actual` is what fails.
struct Repro {
  std::optional<Settings> expected;
  Settings actual;
  std::optional<Mismatch> mismatch;

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(expected, actual, mismatch);
  }
};

struct Script {
  std::string text;
  std::vector<std::string> interpreter;  // The command that runs it, given its path.
  std::string caveat;                    // What a reader must know of it, if anything.
};

// The case depends on nothing else but the target's version.
struct GenerateRequest {
  uint64_t seed = 0;
  int64_t index = 0;
  int nodes = 0;                         // About so many ops. 0: any.
  std::vector<std::string> ops, dtypes;  // Empty: all.
  Settings settings;
  const Case* parent = nullptr;  // An open graph to mutate.
};

struct PlainRun {
  RunResult result;
  std::string device;
};

class Target {
 public:
  virtual ~Target() = default;

  // The const functions run no compiler in this process, so it may still fork after them.
  virtual const Description& Describe() const = 0;
  virtual const Anatomy& anatomy() const = 0;
  // The same settings as the target would print them, or why it refuses them.
  virtual absl::StatusOr<Settings> Normalize(const Settings& settings) const = 0;
  // Whether the value could name a file, a program or code. This opens no file.
  virtual bool NeedsConsent(const std::string& name, const std::string& value) const = 0;
  // The most graphs of so many ops to compile together. 0: none affects another, so any number.
  virtual int BatchSize(const Settings& settings, int ops) const = 0;

  // The requests may be compiled together, so a failure needs confirming by itself.
  virtual std::vector<absl::StatusOr<Observation>> RunAll(
      const std::vector<RunRequest>& requests) = 0;
  // The IR that shows what a pass decided. Empty if the target has none to show.
  virtual absl::StatusOr<std::string> Dump(const RunRequest& request, const Culprit& pass) = 0;

  // While this is not empty, each run appends the sites that it asks about to the file, even if it
  // then crashes.
  std::string site_log;
  // While this is set, runs only guide a search whose answer is checked later. So one may take the
  // short cuts that a batch takes.
  bool draft = false;

  // The rest have defaults.

  virtual const OpRegistry& ops() const { return no_ops_; }
  // With the meanings that they have under these settings.
  virtual OpRegistry OpsUnder(const Settings&) const { return ops(); }
  // Null unless it takes graphs of its own ops.
  virtual OpenGraphs* open_graphs() { return nullptr; }
  // With the settings that it has drawn for the case. Unimplemented if it could make none.
  virtual absl::StatusOr<Case> Generate(const GenerateRequest&) {
    return Unsupported(Describe().name, " generates no cases");
  }
  // Those that the user has set by variables.
  virtual absl::StatusOr<Settings> EnvironmentSettings() const { return Settings(); }
  // An error if the settings name a part of the graph that it lacks.
  virtual absl::Status CheckNames(const Settings&, const Graph&) const { return absl::OkStatus(); }
  virtual bool IsExactUnder(const Settings&) const { return Describe().exact; }
  // Takes out changes that cannot act on this graph, so that equal compiles are made once.
  virtual void DropIdle(const Graph&, const Settings& /*given*/, Settings& /*changes*/) const {}
  // The values of the `backend` setting that work on this machine and give the same bits.
  virtual std::vector<std::string> Backends(const Settings&) { return {}; }
  // Builds the code for each GPU whose compiler is here, and runs none of it.
  virtual absl::Status CrossCompile(const RunRequest&) { return absl::OkStatus(); }
  // Generates every kernel that autotuning could pick, and checks it against a GPU's limits. The
  // graph's inputs need no values.
  virtual absl::Status CheckKernels(const RunRequest&) { return absl::OkStatus(); }
  // The first stage after which the program no longer computes `expected` in its first call.
  virtual absl::StatusOr<std::optional<Culprit>> FirstWrongStage(const RunRequest&,
                                                                 const RunResult& /*expected*/) {
    return std::nullopt;
  }
  // The results with custom passes that should change none. It also checks that gate patterns are
  // obeyed, and that the printed plan is true.
  virtual absl::StatusOr<std::vector<Tensor>> RunSteered(const RunRequest&) {
    return Unsupported("the target takes no custom passes");
  }
  // A program that shows a failure without Lockstep, and exits with 0 once it is fixed.
  virtual absl::StatusOr<Script> WriteScript(const Graph&, const Repro&) {
    return Unsupported("the target writes no script");
  }
  // With the defaults of the compiler's users, where testing has others.
  virtual absl::StatusOr<PlainRun> RunPlainly(const Graph& graph, const Settings& settings);

  absl::StatusOr<Observation> Run(const RunRequest& request) { return RunAll({request})[0]; }

 private:
  OpRegistry no_ops_;
};

// For a caller with no use for a failure, which becomes an Internal error.
absl::StatusOr<RunResult> ResultOf(const absl::StatusOr<Observation>& seen);

// Outputs, then mutated inputs, then gradients.
std::vector<Tensor> Flatten(const RunResult& result);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_TARGET_TARGET_H_

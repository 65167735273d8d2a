// A compiler under test, as oracles, the bisector and the reducer see it.
//
// An Internal error is the compiler's failure, and so a finding. Unimplemented is a skip. Any other
// error is the user's or the machine's, and ends the command.

#ifndef LOCKSTEP_HARNESS_TARGET_TARGET_H_
#define LOCKSTEP_HARNESS_TARGET_TARGET_H_

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "harness/case/case.h"

namespace lockstep {

// How often each thing was reached, by names such as "rule/cse/merge".
using Counters = std::map<std::string, int64_t>;

struct TargetSetting {
  std::string name;
  std::string fallback;
  std::vector<std::string> samples;  // Other values that any graph can take.
};

struct RunRequest {
  const Graph& graph;
  Settings settings;
  // The inputs of each call of the one compiled program.
  std::vector<std::vector<Tensor>> calls;
  bool want_artifact = false;
  Counters* reached = nullptr;
  bool alone = false;  // It may well crash, so it should not be compiled together with others.
};

struct Observation {
  std::vector<RunResult> calls;
  uint64_t plan = 0;  // Differs if the kernels, their order or the partitions do.
  // Fingerprints of the generated code and of the settings that it was generated under.
  std::string artifact, config;
  bool from_cache = false;
  // What an outside target could have turned off, as "subsystem/pass", in the order to blame them.
  std::vector<std::string> switches;
};

class OutsideTarget;

class Target {
 public:
  virtual ~Target() = default;

  // These two start nothing, so the process may still fork after them.
  virtual const std::vector<TargetSetting>& settings() const = 0;
  // The same settings as the target would print them, or why it refuses them.
  virtual absl::StatusOr<Settings> Normalize(const Settings& settings) const = 0;

  virtual absl::StatusOr<Observation> Run(const RunRequest& request) = 0;
  // The values of the `backend` setting that work on this machine.
  virtual std::vector<std::string> Backends(const Settings& settings) = 0;
  // The first stage after which the program no longer computes `expected` in its first call.
  virtual absl::StatusOr<std::optional<Culprit>> FirstWrongStage(const RunRequest& request,
                                                                 const RunResult& expected) = 0;
  // The IR after a pass.
  virtual absl::StatusOr<std::string> Dump(const RunRequest& request, const std::string& pass) = 0;
  virtual const OpRegistry& ops() const = 0;

  // A target may call `requests` to learn what it will be asked next, and build all that at once.
  // What it answers meanwhile means nothing.
  virtual void Rehearse(const std::function<void()>& /*requests*/) {}

  // How many cases it compiles at once, or 0 if it takes them one by one. A target that takes
  // batches works in a process of its own, and keeps to the time limit itself.
  virtual int batch_size() const { return 0; }
  // Null for a compiler that keeps Lockstep's promise of exact bits.
  virtual OutsideTarget* outside() { return nullptr; }
  virtual const OutsideTarget* outside() const { return nullptr; }
};

// A case's settings, with its backend, gate pattern and planted fault among them.
Settings SettingsOf(const Conditions& conditions);

// `settings` with `changes` on top.
Settings With(Settings settings, const Settings& changes);

// Outputs, then mutated inputs, then gradients.
std::vector<Tensor> Flatten(const RunResult& result);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_TARGET_TARGET_H_

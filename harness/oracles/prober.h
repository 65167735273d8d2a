// Checks cases in processes of their own, so that a crash or a hang is a verdict like any other.

#ifndef LOCKSTEP_HARNESS_ORACLES_PROBER_H_
#define LOCKSTEP_HARNESS_ORACLES_PROBER_H_

#include <functional>
#include <string>
#include <vector>

#include "compiler/base/files.h"
#include "harness/oracles/verdict.h"
#include "harness/target/target.h"

namespace lockstep {

struct ProberOptions {
  double timeout_seconds = 60;
  int jobs = 1;
  // Asked while waiting. When it says so, what is still running gives a Cancelled error.
  std::function<bool()> should_stop;
  int64_t memory_bytes = 0;  // Resident, for a probe and its descendants. 0 is no limit.
};

struct Probed {
  Verdict verdict;
  std::vector<std::string> sites;  // That the target asked about, in order.
};

// Each probe is a fork of this process, which must therefore have one thread and never run the
// target itself. A target that is isolated already gets its cases from this process, all of a call
// at once.
class Prober {
 public:
  // `target` must outlive the prober.
  static absl::StatusOr<Prober> Create(Target& target, ProberOptions options = {});

  // Each case names its oracle.
  std::vector<absl::StatusOr<Verdict>> CheckAll(const std::vector<Case>& cases);
  absl::StatusOr<Verdict> Check(const Case& c, bool explain = false);
  absl::StatusOr<Probed> CheckWithSites(const Case& c);

  // Runs anything else that uses the target.
  absl::StatusOr<std::string> Isolated(const std::function<absl::StatusOr<std::string>()>& body);

  // What a child should call first. Its temporary files then go away with the prober.
  void EnterChild() const;

  // Without room for its files a sound compiler fails, so that is the machine's failure.
  absl::Status CheckRoom() const;

  int64_t calls() const { return calls_; }  // Of the Check functions.
  Target& target() const { return target_; }
  const ProberOptions& options() const { return options_; }
  bool stopped() const { return options_.should_stop && options_.should_stop(); }
  const std::string& scratch() const { return scratch_.path(); }

 private:
  Prober(Target& target, ProberOptions options, TemporaryFolder scratch)
      : target_(target), options_(std::move(options)), scratch_(std::move(scratch)) {}

  std::vector<absl::StatusOr<std::string>> Fork(size_t count,
                                                const std::function<std::string(size_t)>& answer);
  std::vector<absl::StatusOr<Verdict>> CheckEach(const Case* cases, size_t count, bool explain);
  absl::StatusOr<Verdict> Received(const absl::StatusOr<std::string>& answer) const;

  Target& target_;
  ProberOptions options_;
  TemporaryFolder scratch_;
  int64_t calls_ = 0;
};

// The verdict on a check whose process has ended with this error of ProcessPool's, or else empty.
std::optional<Verdict> VerdictOnLostProcess(const absl::Status& status);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_ORACLES_PROBER_H_

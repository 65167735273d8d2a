// What a fuzzing run is asked to do, and what it has done.

#ifndef LOCKSTEP_HARNESS_CAMPAIGN_RUN_H_
#define LOCKSTEP_HARNESS_CAMPAIGN_RUN_H_

#include <optional>
#include <string>
#include <vector>

#include "harness/generator/generator.h"
#include "harness/oracles/verdict.h"
#include "harness/target/target.h"

namespace lockstep {

// What a run's cases and verdicts depend on, other than its flags. A run that was stored as
// version 1 has no `generator`, and the other two only if it has a finding.
struct Origin {
  std::string build;
  std::string target_version;  // Empty for Lockstep's own compiler.
  std::string generator;  // A fingerprint of the ops, dtypes, oracles and defaults of the target.
};

Origin OriginOf(const Target& target);

// All that decides which cases a run makes and how it checks them.
struct RunSpec {
  uint64_t seed = 0;
  int nodes = 0;
  std::vector<std::string> ops, dtypes;
  std::vector<std::string> oracles;  // Empty: all, with the costly ones sampled.
  std::string target;
  Settings settings;  // With the backend, the gate pattern and the planted fault.
  bool triage = true;
  std::vector<std::string> mutated;    // Fingerprints of the graphs that are mutated, if any are.
  std::vector<std::string> preloaded;  // And of the files that an adapter runs first.
  std::optional<Tolerance> tolerance;
  Origin origin;
  bool guided = false;  // Some cases are mutations of the corpus.
};

// One cause of failures.
struct Finding {
  std::vector<std::string> groups;  // Its own first, then those that reduced to it.
  std::string oracle;
  Failure failure;
  std::string file;  // Within the run's folder.
  int nodes = 0;
  std::vector<Culprit> culprits;
  std::string detail, change, workaround;
  int64_t count = 1;
  int64_t first_case = 0;
  std::string build, command;

  // What finding and triaging its first case took.
  double found_after_seconds = 0, triage_seconds = 0;
  int sites = 0, sites_needed = 0, bisect_probes = 0, reduce_probes = 0;

  std::string target_version;    // Empty for Lockstep's own compiler, which `build` identifies.
  std::vector<std::string> ops;  // Those in its case, sorted, each once.
  // Within the run's folder, beside `file`: a script that shows the failure, and a bug report.
  std::vector<std::string> attachments;

  int64_t batch = 0;         // How many other graphs its case holds, to be compiled together with.
  std::optional<Rate> rate;  // Of a flaky one.

  // These two are never stored.
  std::string muted_by;  // The suppression's "FILE:LINE".
  bool queued = false;   // It stands for failures that still wait for triage.

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(groups, oracle, failure, file, nodes, culprits, detail, change, workaround, count,
            first_case, triage_seconds, sites, sites_needed, bisect_probes, reduce_probes, ops,
            batch, rate);
  }
};

// A failure that waits for triage.
struct Suspect {
  int64_t index = 0;   // Of its case.
  std::string oracle;  // Empty if it is not known, because a worker was lost.
  Failure failure;
  std::string detail;
  // The indices of the cases that were compiled together with it, and its own.
  std::vector<int64_t> together;
  std::string file;  // Its case as it was generated, within the run's folder.
  int nodes = 0;
  double found_after_seconds = 0;

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(index, oracle, failure, detail, together);
  }
};

// "compiled together with 2 other graphs, which its case holds", or empty.
std::string DescribeBatch(const Finding& finding);
// "failed in 5 of 512 replays", or empty.
std::string DescribeRate(const Finding& finding);

// The worst first. Flaky findings follow the others, and muted ones come last.
std::vector<Finding> BySeverity(std::vector<Finding> findings);

int64_t CountMuted(const std::vector<Finding>& findings);

// How far a shard had come.
struct Milestone {
  double seconds = 0;
  int64_t cases = 0;
};

// The elements of the results that a target gave.
struct ElementCounts {
  int64_t all = 0, judged = 0;

  void Add(const std::vector<Judged>& results);
  void Add(const ElementCounts& more);

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(all, judged);
  }
};

// Shard i of n has the cases i, i + n, i + 2n, ...
struct Shard {
  int64_t index = 0, count = 1;
  int64_t cases = 0;  // The first so many are done.
  int64_t skipped = 0;
  double seconds = 0;
  Counters reached;
  std::vector<Finding> findings;
  std::vector<Milestone> timeline;
  // What `check` needs to replay a finding, and its case does not hold: --python, for one.
  std::vector<std::string> replay_flags;
  std::optional<ElementCounts> elements = ElementCounts();  // Version 1 did not count them.
  std::vector<Suspect> queue;                               // In the order of their cases.
};

inline constexpr size_t kMostMilestones = 128;

// Adds the shard's present state to its timeline, which is thinned to stay evenly spread.
void NoteMilestone(Shard& shard);

struct FuzzRun {
  RunSpec spec;
  std::vector<Shard> shards;  // One, unless runs were merged.
};

// The shards added up, with no timeline or queue. It has one finding for each cause, and one for
// each kind of failure that still waits for triage.
Shard Totals(const FuzzRun& run);

// These name what differs, or are empty. The first looks only at flags.
std::string DescribeDifference(const RunSpec& a, const RunSpec& b);
std::string DescribeDifference(const Origin& a, const Origin& b);

absl::StatusOr<GeneratorOptions> GeneratorOptionsOf(const RunSpec& spec);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_CAMPAIGN_RUN_H_

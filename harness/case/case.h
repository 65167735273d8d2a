// A case: a graph with its exact inputs, and the conditions under which to check it.
// docs/case-format.md describes the file.

#ifndef LOCKSTEP_HARNESS_CASE_CASE_H_
#define LOCKSTEP_HARNESS_CASE_CASE_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/graph.h"
#include "compiler/text/parser.h"
#include "harness/case/failure.h"
#include "harness/case/open_graph.h"

namespace lockstep {

// Setting names and values as a user would type them. What they mean is the target's business.
using Settings = std::map<std::string, std::string>;

// A decision that a bisection blames. `site` is empty when mandatory code or a setting is at fault.
struct Culprit {
  std::string subsystem;
  std::string pass;
  std::string site;

  bool operator==(const Culprit&) const = default;

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(subsystem, pass, site);
  }
};

// A user's own limit on the error of a float: absolute + relative * |right value|.
struct Tolerance {
  double relative = 0;
  double absolute = 0;

  bool operator==(const Tolerance&) const = default;
};

// A file that an adapter ran first. A case only remembers it: what runs comes from the command
// line.
struct Preload {
  std::string path, fingerprint;
};

// Other graphs that are compiled together with a case's own, each as the text of a case.
struct RestOfBatch {
  std::vector<std::string> before, after;

  int64_t others() const { return std::ssize(before) + std::ssize(after); }
};

// How many replays of a failure showed it.
struct Rate {
  int64_t failures = 0;
  int64_t runs = 0;

  bool operator==(const Rate&) const = default;

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(failures, runs);
  }
};

// Everything in a case but its graph. Empty strings mean "not given".
struct Conditions {
  std::string target;
  std::string backend;
  std::string inject;  // Passed on to the target unread.
  Settings settings;   // Hold for every compile.
  Settings vary;       // What an oracle changes between the two sides that it compares.
  std::string gate;    // A pattern of refused sites.

  // A finding also records how it failed, and why.
  std::string oracle;
  Failure failure;
  std::vector<Culprit> culprits;

  // Takes the place of the judge's allowance for rounding, where a target promises no bits.
  std::optional<Tolerance> tolerance;

  // What else a finding needs in order to show.
  std::vector<Preload> preloads;
  RestOfBatch batch;
  std::optional<Rate> rate;  // Only if some replay passed.
};

struct Case {
  Graph graph;  // Input values are in Node::data.
  Conditions conditions;
  std::vector<Expectation> expectations;
  std::optional<OpenGraph> open;  // If there is one, `graph` and `expectations` are empty.

  int CountOps() const { return open ? open->CountOps() : graph.CountOps(); }
};

absl::StatusOr<Case> ParseCase(absl::string_view text, const ParseOptions& options = {});
absl::StatusOr<Case> ReadCase(const std::string& path, const OpRegistry& ops = {});

// With every value written out, but for those that a target holds in files.
std::string PrintCase(const Case& c);
// Large tensors go to `.npy` files in a folder beside the case.
absl::Status WriteCase(const std::string& path, const Case& c);

// Splits "NAME=VALUE" and adds it to `settings`.
absl::Status AddSetting(absl::string_view assignment, Settings& settings);

// A case's settings, with its backend, gate pattern and planted fault among them.
Settings SettingsOf(const Conditions& conditions);
// The other way: those three go to their own lines of the case.
void ApplySettings(const Settings& settings, Conditions& conditions);
// `settings` with `changes` on top.
Settings With(Settings settings, const Settings& changes);

// Reads a tolerance's `rtol` or `atol`, which `name` stands for in an error.
absl::StatusOr<double> ParseToleranceValue(absl::string_view name, absl::string_view text);
// "rtol=0.001 atol=1e-05".
std::string ToString(const Tolerance& tolerance);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_CASE_CASE_H_

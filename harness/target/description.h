// What a target says of itself. It is all that the harness knows of one.

#ifndef LOCKSTEP_HARNESS_TARGET_DESCRIPTION_H_
#define LOCKSTEP_HARNESS_TARGET_DESCRIPTION_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "compiler/config/config.h"
#include "harness/case/case.h"
#include "harness/generator/choices.h"

namespace lockstep {

// The target of a case or a run that names none.
inline constexpr char kLockstepTarget[] = "lockstep";

// What `config` tells of a setting, where that is known.
struct SettingFacts {
  Setting::Type type;
  std::string outside_tests;  // Its default for the compiler's users.
  bool in_cache_key = false;
  std::string help;
};

struct TargetSetting {
  std::string name;
  std::string fallback;
  std::vector<std::string> choices;  // All its values, if they are few.
  std::vector<std::string> samples;  // Other values that any graph can take.
  bool local = false;                // It names a place on this machine, which no case keeps.
  bool changes_results = false;      // Under another value, other results are right.
  std::optional<SettingFacts> about;
};

// Writes an oracle's random choices into the conditions, so that a finding replays with no seed.
using Draw = std::function<void(const Graph&, Choices&, Conditions&)>;

// Two ways to run a graph that must agree. What a case varies goes to the actual side.
struct Comparison {
  struct Side {
    std::string label;  // As in "compiled".
    Settings settings;  // On top of the case's.
  };
  enum class Method : uint8_t {
    kResults,
    kReplayed,  // The actual side is also called on other inputs, and then again.
    kRepeated,  // The expected side is also run a second time.
    // Both sides must build the same code under the same settings: with the case's own, and then
    // with those that it varies.
    kBuilds,
  };

  std::string name, help;
  std::optional<Side> expected;  // Without one, the reference if bits are promised, or else f64.
  Side actual;
  int period = 1;        // It checks one generated case in so many. 0: only when asked for.
  bool bitwise = false;  // Whether a change within rounding is a finding too.
  bool once = false;     // It checks the target itself, once in a run, and no model.
  Settings only_with;    // It is skipped under other values of these.
  Method method = Method::kResults;
  Draw draw;  // May be null.
  // If it tests something that only carries a compile, such as a worker: NAME=VALUE to do without.
  std::string carrier;
};

// The compiler with its later stages left out.
struct Rung {
  std::string name;
  Settings settings;
  Culprit culprit;  // Of a failure that begins here, and that no optional decision causes.
};

struct TargetPass {
  std::string subsystem, name, help;
  std::vector<std::string> rules;  // None if it is mandatory.
};

struct Description {
  std::string name;
  std::string version;  // Empty if it is that of this build.

  // Each op has one result in bits, which is the reference's.
  bool exact = false;
  bool extrema_keep_nan = true;
  bool takes_onnx = false;
  std::vector<std::string> ops, dtypes;  // Empty: all.
  // The extensions of files that it reads by itself, as open graphs.
  std::vector<std::string> reads;

  // It makes this share of the cases itself, from all the ops that it has.
  double generated_share = 0;

  std::vector<TargetSetting> settings;
  std::vector<Comparison> comparisons;
  int config_period = 2;  // As Comparison::period, for the check under random settings.
  // Changes random settings where one cannot be drawn by itself. May be null.
  std::function<void(const Graph&, const Settings& given, Choices&, Settings& drawn)>
      complete_settings;
  // Whether much of the code for a graph is reached only under random settings. May be null.
  std::function<bool(const Graph&)> needs_settings;
  // For a cache of compiled code: the setting that turns it on, and the one for its folder.
  std::string cache_switch, cache_folder;

  std::vector<Rung> ladder;  // From the plainest. The last is the whole compiler.
  // Settings that leave out slow steps, from the quickest. A failure that stays is reduced so.
  std::vector<Settings> short_cuts;
  // The settings under which it compiles nothing, if that is below the ladder.
  std::optional<Settings> uncompiled;
  std::vector<TargetPass> passes;  // In their order, if they are the same for every graph.
  bool has_backends = false;       // It answers Target::Backends.
  bool has_stages = false;         // It answers Target::FirstWrongStage.
  // A culprit is one rule or one stage, so two defects seldom have the same.
  bool narrow_culprits = false;

  // The compiler runs in another process, and the target keeps it to the limits itself.
  bool isolated = false;
  bool slow = false;           // A compile takes seconds.
  bool wants_reports = false;  // Its maintainers need a bug report that stands without Lockstep.

  const TargetSetting* FindSetting(const std::string& name) const;
  // The value that a setting has, given or not.
  std::string ValueOf(const Settings& given, const std::string& name) const;
  // "NAME=VALUE" for one of `needed` that does not hold, or else empty.
  std::string Unmet(const Settings& needed, const Settings& given) const;
  // The comparison that holds the target, as it is set, to what is right.
  const Comparison& Primary() const;
  bool Takes(const OpDef& op) const;
};

// Gives a sample to one in so many of the settings that have any.
Settings RandomSettings(const std::vector<TargetSetting>& settings, Choices& choices, int one_in);

// Those of `settings` that `given` does not name.
Settings Except(Settings settings, const Settings& given);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_TARGET_DESCRIPTION_H_

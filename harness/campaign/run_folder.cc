#include "harness/campaign/run_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "compiler/base/files.h"
#include "compiler/base/reads.h"
#include "harness/campaign/corpus.h"
#include "harness/triage/sealed.h"

// An absent value is null.
template <typename T>
struct nlohmann::adl_serializer<std::optional<T>> {
  // NOLINTBEGIN(readability-identifier-naming)
  static void to_json(json& out, const std::optional<T>& value) {
    out = value ? json(*value) : json();
  }
  static void from_json(const json& in, std::optional<T>& value) {
    value = in.is_null() ? std::nullopt : std::optional(in.get<T>());
  }
  // NOLINTEND(readability-identifier-naming)
};

namespace lockstep {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tolerance, relative, absolute)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Rate, failures, runs)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Origin, build, target_version, generator)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ElementCounts, all, judged)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Culprit, subsystem, pass, site)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunSpec, seed, nodes, ops, dtypes, oracles, target, settings,
                                   triage, mutated, preloaded, tolerance, origin, guided)
// NOLINTBEGIN(readability-identifier-naming)
void to_json(nlohmann::json& out, const Failure& failure) { out = failure.signature(); }
void from_json(const nlohmann::json& in, Failure& failure) {
  failure = Failure::Parse(in.get<std::string>());
}
// NOLINTEND(readability-identifier-naming)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Finding, groups, oracle, failure, file, nodes, culprits, detail,
                                   change, workaround, count, first_case, build, command,
                                   found_after_seconds, triage_seconds, sites, sites_needed,
                                   bisect_probes, reduce_probes, target_version, ops, attachments,
                                   batch, rate)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Suspect, index, oracle, failure, detail, together, file, nodes,
                                   found_after_seconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Milestone, seconds, cases)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Shard, index, count, cases, skipped, seconds, reached, findings,
                                   timeline, replay_flags, elements, queue)

namespace {

// Gives empty values to the keys that version 1 lacks, or that its first runs do. Only its findings
// tell of its origin.
void UpgradeVersion1(nlohmann::json& run) {
  const auto none = nlohmann::json::array();
  Origin origin;
  run.at("spec").update({{"tolerance", nullptr}, {"guided", false}});
  run.at("spec").emplace("preloaded", none);
  for (nlohmann::json& shard : run.at("shards")) {
    for (const char* key : {"timeline", "replay_flags", "queue"}) shard.emplace(key, none);
    shard["elements"] = nullptr;
    for (nlohmann::json& finding : shard.at("findings")) {
      finding.emplace("target_version", "");
      for (const char* key : {"ops", "attachments"}) finding.emplace(key, none);
      finding.update({{"batch", 0}, {"rate", nullptr}});
      origin = {finding.at("build"), finding.at("target_version")};
    }
  }
  run.at("spec")["origin"] = origin;
}

// The file calls a failure by its signature.
void RenameKey(nlohmann::json& run, const char* from, const char* to) {
  for (nlohmann::json& shard : run.at("shards")) {
    for (const char* list : {"findings", "queue"}) {
      for (nlohmann::json& entry : shard.at(list)) {
        entry[to] = entry.at(from);
        entry.erase(from);
      }
    }
  }
}

// The files that a shard names: its cases, and their attachments.
std::vector<std::string> FilesOf(const Shard& shard) {
  std::vector<std::string> files;
  for (const Finding& finding : shard.findings) {
    files.push_back(finding.file);
    files.insert(files.end(), finding.attachments.begin(), finding.attachments.end());
  }
  for (const Suspect& suspect : shard.queue) files.push_back(suspect.file);
  return files;
}

bool IsAmongFindings(const std::string& file) { return file == "findings/" + FileNameOf(file); }

bool IsSound(const Shard& shard) {
  const ElementCounts elements = shard.elements.value_or(ElementCounts());
  return elements.judged >= 0 && elements.judged <= elements.all && shard.index >= 0 &&
         shard.index < shard.count && shard.cases >= 0 &&
         std::ranges::all_of(FilesOf(shard), IsAmongFindings) &&
         std::ranges::none_of(
             shard.findings, [](const Finding& f) { return f.groups.empty(); }) &&
         std::ranges::all_of(
             shard.queue, [](const Suspect& s) { return s.index >= 0 && s.failure; });
}

// A run may come from anyone, and its files go into reports and other runs.
absl::Status CheckLinks(const std::string& path, const Shard& shard) {
  const std::vector<std::string> folders = FoldersOf(path + "/run.json");
  for (const std::string& file : FilesOf(shard)) {
    if (!IsWithin(path + "/" + file, folders))
      return Invalid(path, "/", file, " leads outside the run's folder");
  }
  return absl::OkStatus();
}

// A finding's name starts with its case's number.
absl::Status CheckHasNoFindings(const std::string& path) {
  for (const std::string folder : {"findings", "corpus"}) {
    for (const std::string& file : ListFolder(path + "/" + folder)) {
      if (folder == "corpus" || absl::ascii_isdigit(FileNameOf(file)[0]))
        return Invalid(file, " is in the way, and belongs to no run; choose another --out");
    }
  }
  return absl::OkStatus();
}

// Those that a killed writer left, as NAME.THREAD.partial.
void RemovePartialFiles(const std::string& path) {
  std::vector<std::string> files = ListFolder(path + "/findings");
  for (const std::string& file : ListFolder(path)) {
    if (FileNameOf(file).starts_with("run.json.")) files.push_back(file);
  }
  for (const std::string& file : files) {
    const std::string thread = ExtensionOf(file.substr(0, file.rfind('.')));
    if (ExtensionOf(file) == ".partial" &&
        absl::ascii_isdigit(thread.empty() ? ' ' : thread.back()))
      unlink(file.c_str());
  }
}

auto ProgressOf(const Shard& shard) { return std::pair(shard.cases, -std::ssize(shard.queue)); }

absl::Status Adopt(const Shard& shard, const std::string& from, const std::string& to) {
  for (const std::string& file : FilesOf(shard)) {
    if (ExtensionOf(file) == ".case") {
      LS_ASSIGN_OR_RETURN(const Case c, ReadCase(from + "/" + file));
      LS_RETURN_IF_ERROR(WriteCase(to + "/" + file, c));
    } else if (IsFreeOrSealed(to + "/" + file)) {
      LS_ASSIGN_OR_RETURN(const std::string content, ReadFile(from + "/" + file));
      LS_RETURN_IF_ERROR(WriteFile(to + "/" + file, content));
    }
  }
  return absl::OkStatus();
}

}  // namespace

bool IsRunFolder(const std::string& path) { return FileExists(path + "/run.json"); }

absl::StatusOr<FuzzRun> ReadRun(const std::string& path) {
  if (!IsRunFolder(path)) return Invalid(path, " holds no run; name the --out folder of `fuzz`");
  const std::string file = path + "/run.json";
  LS_ASSIGN_OR_RETURN(const std::string text, ReadFile(file));
  try {
    auto json = nlohmann::json::parse(text);
    const int version = json.at("version");
    if (version < 1 || version > kRunFormatVersion)
      return Invalid(file, ": this Lockstep reads versions 1 to ", kRunFormatVersion, ", not ",
                     version);
    if (version == 1) UpgradeVersion1(json);
    RenameKey(json, "signature", "failure");
    FuzzRun run = {json.at("spec"), json.at("shards")};
    if (run.shards.empty() || !std::ranges::all_of(run.shards, IsSound))
      return Invalid(file, ": a shard or a finding is damaged");
    for (const Shard& shard : run.shards) LS_RETURN_IF_ERROR(CheckLinks(path, shard));
    return run;
  } catch (const nlohmann::json::exception& error) {
    return Invalid(file, ": ", error.what());
  }
}

absl::StatusOr<std::unique_ptr<RunFolder>> RunFolder::Lock(const std::string& path) {
  // A run that was killed before its first save has left a lock.
  if (!IsRunFolder(path) && !FileExists(path + "/lock"))
    LS_RETURN_IF_ERROR(CheckHasNoFindings(path));
  LS_RETURN_IF_ERROR(MakeFolders(path));
  const int lock = open((path + "/lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (lock < 0) return Unavailable("cannot write in ", path, ": ", std::strerror(errno));
  std::unique_ptr<RunFolder> folder(new RunFolder(path, lock));
  // A record lock is not inherited, so no child can keep it alive.
  if (lockf(lock, F_TLOCK, 0) != 0 && (errno == EACCES || errno == EAGAIN))
    return Invalid("another process is writing to ", path);
  RemovePartialFiles(path);
  return folder;
}

RunFolder::~RunFolder() { close(lock_); }

absl::StatusOr<FuzzRun> RunFolder::Resume(const RunSpec& spec, int64_t shard,
                                          int64_t shards) const {
  if (!IsRunFolder(path_)) return FuzzRun{spec, {{shard, shards}}};
  LS_ASSIGN_OR_RETURN(FuzzRun run, ReadRun(path_));
  std::string difference = DescribeDifference(run.spec, spec);
  // Others may have been merged into the folder. The first is the one that goes on.
  const auto own = std::ranges::find(run.shards, shard, &Shard::index);
  if (own == run.shards.end() || own->count != shards) difference = "--shard";
  if (!difference.empty())
    return Invalid(path_, " holds a run with another ", difference,
                   "; repeat its command, or choose another --out");
  difference = DescribeDifference(run.spec.origin, spec.origin);
  if (!difference.empty())
    return Invalid(
        path_, " holds a run with another ", difference,
        ", so it cannot go on; choose another --out. `check` and `report` still read it");
  std::iter_swap(own, run.shards.begin());
  return run;
}

absl::Status RunFolder::Save(const FuzzRun& run) const {
  nlohmann::json json = {
      {"version", kRunFormatVersion}, {"spec", run.spec}, {"shards", run.shards}};
  RenameKey(json, "failure", "signature");
  return WriteFile(path_ + "/run.json",
                   json.dump(1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
}

absl::StatusOr<FuzzRun> MergeRuns(const std::vector<std::string>& paths, const std::string& out) {
  for (const std::string& path : paths) LS_RETURN_IF_ERROR(ReadRun(path).status());
  LS_ASSIGN_OR_RETURN(const std::unique_ptr<RunFolder> folder, RunFolder::Lock(out));
  std::vector<std::string> sources = paths;
  if (IsRunFolder(out)) sources.insert(sources.begin(), out);
  std::optional<RunSpec> spec;
  std::string source_of_spec;
  std::map<int64_t, std::pair<Shard, std::string>> furthest;
  for (const std::string& path : sources) {
    LS_ASSIGN_OR_RETURN(const FuzzRun run, ReadRun(path));
    std::string difference = DescribeDifference(run.spec, spec.value_or(run.spec));
    if (difference.empty() && spec) difference = DescribeDifference(run.spec.origin, spec->origin);
    if (!furthest.empty() && furthest.begin()->second.first.count != run.shards[0].count)
      difference = "number of shards";
    if (!difference.empty())
      return Invalid(path, " has another ", difference, " than ", source_of_spec);
    if (!spec || spec->origin.build.empty())
      std::tie(spec, source_of_spec) = std::tie(run.spec, path);
    for (const Shard& shard : run.shards) {
      if (!furthest.contains(shard.index) ||
          ProgressOf(furthest[shard.index].first) < ProgressOf(shard))
        furthest[shard.index] = {shard, path};
    }
  }
  FuzzRun merged = {*spec};
  for (const auto& [index, source] : furthest) {
    if (!SameFile(source.second, out)) LS_RETURN_IF_ERROR(Adopt(source.first, source.second, out));
    LS_RETURN_IF_ERROR(MergeCorpus(source.second, out));
    merged.shards.push_back(source.first);
  }
  LS_RETURN_IF_ERROR(folder->Save(merged));
  return merged;
}

}  // namespace lockstep

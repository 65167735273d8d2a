#include "harness/campaign/corpus.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "compiler/base/files.h"
#include "compiler/base/hash.h"
#include "compiler/base/names.h"
#include "compiler/base/reads.h"

namespace lockstep {
namespace {

// In cases of one shard. No more can be under way at once, until an eighth of the run is more.
constexpr int64_t kLeastLag = 4096, kLeastLagIfSlow = 256, kStepsPerLag = 4;
constexpr size_t kMostEntryBytes = 1 << 19;
constexpr char kAdopted[] = "earlier-", kFeatureLine[] = "# reached ";

std::vector<std::string> EntriesIn(const std::string& folder) {
  std::vector<std::string> paths = ListFolder(folder);
  std::erase_if(paths, [](const std::string& path) { return ExtensionOf(path) != ".case"; });
  return paths;
}

// -1 for one of an earlier run.
int64_t IndexOf(const std::string& path) {
  int64_t index = 0;
  return absl::SimpleAtoi(absl::StripSuffix(FileNameOf(path), ".case"), &index) ? index : -1;
}

std::vector<std::string> FeaturesIn(const std::string& path) {
  std::vector<std::string> features;
  for (const std::string& line : Split(ReadFile(path).value_or(""), '\n')) {
    if (line.starts_with(kFeatureLine)) features.push_back(line.substr(sizeof kFeatureLine - 1));
  }
  return features;
}

}  // namespace

bool IsFeature(const std::string& counter) {
  return counter.starts_with("op/") || counter.starts_with("rule/") ||
         counter.starts_with("feature/");
}

Corpus::Corpus(const std::string& run_folder, const Target& target, int64_t shard, int64_t shards)
    : folder_(run_folder + "/corpus"),
      target_(target),
      shard_(shard),
      shards_(shards),
      least_lag_((target.Describe().slow ? kLeastLagIfSlow : kLeastLag) * shards) {}

int64_t Corpus::Horizon(int64_t index) const {
  const int64_t step = least_lag_ / kStepsPerLag;
  return std::max<int64_t>(index - std::max(least_lag_, index / 8), 0) / step * step;
}

absl::StatusOr<const Case*> Corpus::Pick(int64_t index, Choices& choices) const {
  if (const int64_t horizon = Horizon(index); std::exchange(listed_at_, horizon) != horizon) {
    listed_ = EntriesIn(folder_);
    std::erase_if(listed_, [&](const std::string& path) {
      const int64_t kept = IndexOf(path);
      return kept >= horizon || (kept >= 0 && kept % shards_ != shard_);
    });
    std::ranges::sort(listed_, {}, [](const auto& path) { return std::pair(IndexOf(path), path); });
  }
  if (listed_.empty()) return nullptr;
  // What was reached late is rare.
  const int64_t first = choices.Below(std::ssize(listed_));
  const std::string& path = listed_[std::max(first, choices.Below(std::ssize(listed_)))];
  if (!loaded_.contains(path)) {
    LS_ASSIGN_OR_RETURN(loaded_[path], ReadCase(path, target_.ops()));
    std::erase_if(loaded_[path].conditions.settings, [&](const auto& setting) {
      return target_.NeedsConsent(setting.first, setting.second);
    });
  }
  return &loaded_[path];
}

absl::Status Corpus::Write(const std::string& name, const Case& c,
                           const std::vector<std::string>& features) const {
  Case entry = {.graph = c.graph, .open = c.open};
  if (c.open) entry.conditions = {.target = c.conditions.target, .settings = c.conditions.settings};
  std::string text = PrintCase(entry);
  if (text.size() > kMostEntryBytes) return absl::OkStatus();
  for (const std::string& feature : features) absl::StrAppend(&text, kFeatureLine, feature, "\n");
  LS_RETURN_IF_ERROR(MakeFolders(folder_));
  return WriteFile(absl::StrCat(folder_, "/", name, ".case"), text);
}

absl::Status Corpus::Keep(int64_t index, const Case& c,
                          const std::vector<std::string>& features) const {
  return Write(absl::StrCat(index), c, features);
}

absl::Status Corpus::Adopt(const Case& c, const std::string& path) const {
  return Write(kAdopted + Fingerprint(ReadFile(path).value_or("")), c, FeaturesIn(path));
}

std::set<std::string> Corpus::AdoptedFeatures() const {
  std::set<std::string> all;
  for (const std::string& path : EntriesIn(folder_)) {
    if (IndexOf(path) >= 0) continue;
    for (std::string& feature : FeaturesIn(path)) all.insert(std::move(feature));
  }
  return all;
}

absl::Status Corpus::Publish(const std::string& folder) const {
  for (const std::string& path : EntriesIn(folder_)) {
    if (IndexOf(path) < 0) continue;
    LS_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
    const std::string copy = absl::StrCat(folder, "/", Fingerprint(text), ".case");
    if (!FileExists(copy)) LS_RETURN_IF_ERROR(WriteFile(copy, text));
  }
  return absl::OkStatus();
}

absl::Status MergeCorpus(const std::string& from_run, const std::string& to_run) {
  const std::vector<std::string> own = FoldersOf(from_run + "/run.json");
  for (const std::string& path : EntriesIn(from_run + "/corpus")) {
    if (!IsWithin(path, own)) return Invalid(path, " leads outside the run's folder");
    const std::string copy = to_run + "/corpus/" + FileNameOf(path);
    if (FileExists(copy)) continue;
    LS_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
    LS_RETURN_IF_ERROR(MakeFolders(FolderOf(copy)));
    LS_RETURN_IF_ERROR(WriteFile(copy, text));
  }
  return absl::OkStatus();
}

}  // namespace lockstep

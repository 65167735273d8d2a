#include "compiler/workers/cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "compiler/base/files.h"
#include "compiler/process/frame.h"

namespace lockstep {
namespace {

// Each first digit of a key has a folder, with its own share of the limit. So trimming needs no
// lock or index, and reads only a part of the cache.
constexpr int kShards = 16;
constexpr absl::string_view kExtension = ".kernels";

// Also what a killed writer left. The folder may hold the user's files too.
bool IsEntry(absl::string_view name) {
  const absl::string_view key = name.substr(0, name.find('.')), rest = name.substr(key.size());
  return !key.empty() && std::ranges::all_of(key, absl::ascii_isxdigit) &&
         (rest == kExtension ||
          (absl::StartsWith(rest, kExtension) && absl::EndsWith(rest, ".partial")));
}

}  // namespace

std::string Cache::PathOf(const std::string& key) const {
  return absl::StrCat(folder_, "/", key.substr(0, 1), "/", key, kExtension);
}

std::optional<std::string> Cache::Get(const std::string& key) const {
  absl::StatusOr<std::string> bytes = ReadFile(PathOf(key));
  if (!bytes.ok()) return std::nullopt;
  const std::optional<std::string> entry = TakeFrame(*bytes).value_or(std::nullopt);
  if (!entry || !entry->starts_with(key)) return std::nullopt;
  utimensat(AT_FDCWD, PathOf(key).c_str(), nullptr, 0);
  return entry->substr(key.size());
}

void Cache::Put(const std::string& key, absl::string_view value) const {
  if (WriteFile(PathOf(key), Frame(absl::StrCat(key, value))).ok()) Trim(FolderOf(PathOf(key)));
}

void Cache::Trim(const std::string& shard) const {
  std::vector<std::tuple<int64_t, int64_t, int64_t, std::string>> entries;
  int64_t total = 0;
  for (std::string& path : ListFolder(shard)) {
    struct stat info = {};
    if (!IsEntry(FileNameOf(path)) || stat(path.c_str(), &info) != 0) continue;
    total += info.st_size;
    entries.emplace_back(info.st_mtim.tv_sec, info.st_mtim.tv_nsec, info.st_size, std::move(path));
  }
  std::sort(entries.begin(), entries.end());
  for (const auto& [seconds, nanoseconds, size, path] : entries) {
    if (total <= most_bytes_ / kShards) break;
    unlink(path.c_str());
    total -= size;
  }
}

std::string DefaultCacheFolder() {
  const char *cache = std::getenv("XDG_CACHE_HOME"), *home = std::getenv("HOME");
  if (cache != nullptr && *cache != 0) return absl::StrCat(cache, "/lockstep/kernels");
  return home != nullptr && *home != 0 ? absl::StrCat(home, "/.cache/lockstep/kernels") : "";
}

}  // namespace lockstep

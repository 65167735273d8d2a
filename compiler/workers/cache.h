// Compiled modules on disk. Any number of processes may share a folder. Whatever goes wrong with it
// is a miss, never an error.

#ifndef LOCKSTEP_COMPILER_WORKERS_CACHE_H_
#define LOCKSTEP_COMPILER_WORKERS_CACHE_H_

#include <optional>
#include <string>

#include "compiler/base/status.h"

namespace lockstep {

class Cache {
 public:
  Cache(std::string folder, int64_t most_bytes)
      : folder_(std::move(folder)), most_bytes_(most_bytes) {}

  // `key` is a Fingerprint.
  std::optional<std::string> Get(const std::string& key) const;
  void Put(const std::string& key, absl::string_view value) const;

 private:
  std::string PathOf(const std::string& key) const;
  void Trim(const std::string& shard) const;

  std::string folder_;
  int64_t most_bytes_;
};

// lockstep/kernels in the user's cache folder, or "" if there is none.
std::string DefaultCacheFolder();

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_WORKERS_CACHE_H_

// Whole-file reading and writing, with errors that name the file.

#ifndef LOCKSTEP_COMPILER_BASE_FILES_H_
#define LOCKSTEP_COMPILER_BASE_FILES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/base/status.h"

namespace lockstep {

// Refuses a file larger than `limit_bytes` before reading it.
absl::StatusOr<std::string> ReadFile(const std::string& path,
                                     int64_t limit_bytes = int64_t{1} << 31);

// Readers see the old content or the new, never a part. Makes missing folders.
absl::Status WriteFile(const std::string& path, absl::string_view content);

absl::Status MakeFolders(const std::string& path);
bool FileExists(const std::string& path);
bool IsFolder(const std::string& path);
bool SameFile(const std::string& a, const std::string& b);

// The paths of a folder's entries, sorted. A missing folder has none.
std::vector<std::string> ListFolder(const std::string& path);

std::string FolderOf(const std::string& path);
std::string FileNameOf(const std::string& path);
// In lower case, with the dot.
std::string ExtensionOf(const std::string& path);
std::string AbsolutePath(const std::string& path);

// A new, private folder that is removed with its content on destruction.
class TemporaryFolder {
 public:
  // Made under `parent`, or by default in the system's place for temporary files.
  static absl::StatusOr<TemporaryFolder> Create(const std::string& parent = "");
  TemporaryFolder(TemporaryFolder&& other) noexcept;
  ~TemporaryFolder();

  const std::string& path() const { return path_; }

 private:
  explicit TemporaryFolder(std::string path) : path_(std::move(path)) {}

  std::string path_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_BASE_FILES_H_

#include "compiler/base/reads.h"

#include <algorithm>
#include <filesystem>

#include "compiler/base/files.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

thread_local ReadLog* open_log = nullptr;

// Empty if links go round in a circle, or a folder on the way cannot be searched.
fs::path Resolved(const std::string& path) {
  std::error_code error;
  const fs::path resolved = fs::weakly_canonical(fs::absolute(path, error), error);
  return resolved.has_filename() ? resolved : resolved.parent_path();
}

}  // namespace

std::vector<std::string> FoldersOf(const std::string& path) {
  return {FolderOf(path), Resolved(path).parent_path().string()};
}

bool IsWithin(const std::string& path, const std::vector<std::string>& places) {
  if (path.find('\0') != path.npos) return false;
  const fs::path file = Resolved(path);
  return std::ranges::any_of(places, [&](const std::string& place) {
    const fs::path root = Resolved(place);
    return !root.empty() &&
           std::mismatch(root.begin(), root.end(), file.begin(), file.end()).first == root.end();
  });
}

ReadLog::ReadLog() {
  LS_CHECK(open_log == nullptr);
  open_log = this;
}

ReadLog::~ReadLog() { Finish(); }

std::vector<std::string> ReadLog::Finish() {
  if (open_log == this) open_log = nullptr;
  return std::move(paths_);
}

void ReadLog::Note(const std::string& path) {
  // Watching a child's memory reads these many times a second.
  if (open_log != nullptr && !path.starts_with("/proc/")) open_log->paths_.push_back(path);
}

}  // namespace lockstep

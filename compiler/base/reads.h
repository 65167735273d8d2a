// Which files may be read on the word of another file, and which have been read.

#ifndef LOCKSTEP_COMPILER_BASE_READS_H_
#define LOCKSTEP_COMPILER_BASE_READS_H_

#include <string>
#include <vector>

#include "compiler/base/status.h"

namespace lockstep {

// The folder of a file. If the file is a link, as under Bazel, also that of what it leads to.
std::vector<std::string> FoldersOf(const std::string& path);

// Whether `path` is one of `places`, or under one, once links are followed. It need not exist.
bool IsWithin(const std::string& path, const std::vector<std::string>& places);

// Lists the files that this thread reads from its construction to Finish. A model names further
// files, at several depths, and a command must overwrite none of them.
class ReadLog {
 public:
  ReadLog();
  ReadLog(const ReadLog&) = delete;
  ~ReadLog();

  std::vector<std::string> Finish();

  // ReadFile calls this, and so must whatever reads a user's file in another way.
  static void Note(const std::string& path);

 private:
  std::vector<std::string> paths_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_BASE_READS_H_

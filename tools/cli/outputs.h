// Keeps a command from losing a file. It may replace the output that its command line names, and
// what Lockstep wrote earlier and nobody has changed since, but never one of its own inputs.

#ifndef LOCKSTEP_TOOLS_CLI_OUTPUTS_H_
#define LOCKSTEP_TOOLS_CLI_OUTPUTS_H_

#include <string>
#include <vector>

#include "compiler/base/reads.h"
#include "compiler/ir/tensor.h"
#include "tools/cli/flags.h"

namespace lockstep {

// The paths of the files that a command reads.
using InputFiles = std::vector<std::string>;

// Those that were read while `reads` was open, and those that the flags leave to other programs.
InputFiles InputsOf(const Flags& flags, ReadLog& reads);

// Sees through links and other spellings of the path.
absl::Status CheckIsNoInput(const std::string& output, const InputFiles& inputs);

// The .npy files that a command names by itself, in a folder that may hold the user's too. A list
// in the folder, .lockstep-files, has the name and the hash of each that Lockstep wrote.
class TensorFolder {
 public:
  TensorFolder(std::string path, InputFiles inputs)
      : path_(std::move(path)), inputs_(std::move(inputs)) {}

  // Whether files of these names can be written.
  absl::Status CheckFree(const std::vector<std::string>& names) const;

  // Writes all or, if one is in the way, none. A file that has the right bytes is not in the way.
  // Removes the others that Lockstep wrote, which would pass for this command's, unless they are
  // inputs, and warns of those.
  absl::Status Replace(const std::vector<std::pair<std::string, Tensor>>& tensors) const;

 private:
  std::string path_;
  InputFiles inputs_;
};

}  // namespace lockstep

#endif  // LOCKSTEP_TOOLS_CLI_OUTPUTS_H_

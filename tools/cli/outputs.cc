#include "tools/cli/outputs.h"

#include <cstring>
#include <filesystem>
#include <map>
#include <set>

#include "compiler/base/files.h"
#include "compiler/base/hash.h"
#include "compiler/base/names.h"
#include "compiler/text/npy.h"
#include "tools/cli/terminal.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

constexpr char kListName[] = ".lockstep-files", kListHeader[] = "lockstep files 1";

constexpr int64_t kMostHashedBytes = int64_t{1} << 34;

// Each is "HASH NAME".
using Entries = std::set<std::string>;

// Also a link that leads nowhere.
bool IsTaken(const std::string& path) {
  std::error_code ignored;
  return exists(fs::symlink_status(path, ignored));
}

std::string EntryFor(const std::string& name, absl::string_view bytes) {
  return absl::StrCat(Fingerprint(bytes), " ", name);
}

// Empty for anything but a plain file.
std::string EntryOf(const std::string& path) {
  std::error_code ignored;
  if (!is_regular_file(fs::symlink_status(path, ignored))) return "";
  const absl::StatusOr<std::string> bytes = ReadFile(path, kMostHashedBytes);
  return bytes.ok() ? EntryFor(FileNameOf(path), *bytes) : "";
}

absl::StatusOr<Entries> ReadList(const std::string& folder) {
  const std::string path = folder + "/" + kListName;
  if (!IsTaken(path)) return Entries();
  LS_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  const std::vector<std::string> lines = Split(text, '\n');
  if (lines.empty() || !lines[0].ends_with(kListHeader))
    return Invalid(path, " is damaged, or of a later version; choose another --out");
  return Entries(lines.begin() + 1, lines.end());
}

absl::Status WriteList(const std::string& folder, const Entries& entries) {
  return WriteFile(
      folder + "/" + kListName,
      absl::StrCat(kListHeader, "\n", Join({entries.begin(), entries.end()}, "\n"), "\n"));
}

absl::Status CheckReplaceable(const std::string& path, const Entries& written,
                              const InputFiles& inputs) {
  LS_RETURN_IF_ERROR(CheckIsNoInput(path, inputs));
  if (!IsTaken(path) || written.contains(EntryOf(path))) return absl::OkStatus();
  return Invalid(path, " is in the way: Lockstep has no record of writing it as it is. Move it, ",
                 "or choose another --out");
}

}  // namespace

InputFiles InputsOf(const Flags& flags, ReadLog& reads) {
  InputFiles inputs = reads.Finish();
  inputs.insert(inputs.end(), flags.arguments.begin(), flags.arguments.end());
  inputs.push_back(flags.python);
  for (const std::string& assignment : flags.sets) {
    if (assignment.starts_with("gpu_library="))
      inputs.push_back(assignment.substr(assignment.find('=') + 1));
  }
  return inputs;
}

absl::Status CheckIsNoInput(const std::string& output, const InputFiles& inputs) {
  // Writing makes the missing folders, after which new/../x is x.
  std::error_code ignored;
  const std::string reached = fs::weakly_canonical(fs::absolute(output, ignored), ignored).string();
  for (const std::string& input : inputs) {
    if (SameFile(input, output) || SameFile(input, reached))
      return Invalid("writing ", output, " would overwrite ", input,
                     ", and Lockstep never changes its input; choose another --out");
  }
  return absl::OkStatus();
}

absl::Status TensorFolder::CheckFree(const std::vector<std::string>& names) const {
  if (FileExists(path_) && !IsFolder(path_)) return Invalid(path_, " is not a folder");
  LS_ASSIGN_OR_RETURN(const Entries written, ReadList(path_));
  for (const std::string& name : names)
    LS_RETURN_IF_ERROR(CheckReplaceable(path_ + "/" + name, written, inputs_));
  return absl::OkStatus();
}

absl::Status TensorFolder::Replace(
    const std::vector<std::pair<std::string, Tensor>>& tensors) const {
  if (!tensors.empty()) LS_RETURN_IF_ERROR(MakeFolders(path_));
  LS_ASSIGN_OR_RETURN(Entries written, ReadList(path_));
  if (tensors.empty() && written.empty()) return absl::OkStatus();
  Entries kept;
  std::set<std::string> names;
  std::map<std::string, Tensor> changed;
  for (const auto& [name, tensor] : tensors) {
    const std::string path = path_ + "/" + name, entry = EntryFor(name, EncodeNpy(tensor));
    names.insert(name);
    if (EntryOf(path) != entry) {
      LS_RETURN_IF_ERROR(CheckReplaceable(path, written, inputs_));
      changed[path] = tensor;
    }
    if (changed.contains(path) || written.contains(entry)) kept.insert(entry);
  }
  // Listed first, so that a command that is cut short leaves nothing unaccounted for.
  written.insert(kept.begin(), kept.end());
  LS_RETURN_IF_ERROR(WriteList(path_, written));
  for (const auto& [path, tensor] : changed) LS_RETURN_IF_ERROR(WriteNpy(path, tensor));
  std::set<std::string> listed;
  for (const std::string& entry : written) listed.insert(entry.substr(entry.find(' ') + 1));
  for (const std::string& path : ListFolder(path_)) {
    if (names.contains(FileNameOf(path)) || !listed.contains(FileNameOf(path))) continue;
    const std::string entry = EntryOf(path);
    if (!written.contains(entry)) continue;
    if (!CheckIsNoInput(path, inputs_).ok()) {
      Warn(path + " is not a result of this command, and is kept since it is an input");
      kept.insert(entry);
    } else if (std::remove(path.c_str()) != 0) {
      return Unavailable("cannot remove the earlier result ", path, ": ", std::strerror(errno));
    }
  }
  return WriteList(path_, kept);
}

}  // namespace lockstep

#include "compiler/onnx/external_data.h"

#include <sys/stat.h>

#include <cstdio>
#include <cstdlib>
#include <memory>

#include "compiler/base/names.h"
#include "compiler/base/reads.h"
#include "compiler/ir/tensor.h"

namespace lockstep::onnx {
namespace {

// Tied weights share their bytes, but a small model must not multiply a file without bound.
constexpr int64_t kMaxReadsOfFile = 8;

// Empty if there is no such file.
std::string RealPath(const std::string& path) {
  const std::unique_ptr<char, void (*)(void*)> real(realpath(path.c_str(), nullptr), std::free);
  return real ? real.get() : "";
}

}  // namespace

absl::StatusOr<std::string> ExternalData::Resolve(const std::string& location) const {
  if (!folder_) return Invalid("cannot be read, because the model did not come from a file");
  const absl::Status outside = Invalid("is outside the model's folder");
  if (location.starts_with('/') || ("/" + location + "/").find("/../") != std::string::npos)
    return outside;
  std::string root = RealPath(folder_->empty() ? "." : *folder_);
  const std::string path = RealPath(root + "/" + location);
  if (root.empty() || path.empty() || location.find('\0') != std::string::npos)
    return Invalid("does not exist");
  if (!root.ends_with('/')) root += '/';
  if (!(path + "/").starts_with(root)) return outside;
  return path;
}

absl::StatusOr<std::string> ExternalData::Read(const std::string& location, int64_t offset,
                                               std::optional<int64_t> length) {
  const std::string subject = absl::StrCat("external data ", Quoted(location), " ");
  const absl::StatusOr<std::string> path = Resolve(location);
  if (!path.ok()) return Invalid(subject, path.status().message());
  struct stat info = {};
  if (stat(path->c_str(), &info) != 0 || !S_ISREG(info.st_mode))
    return Invalid(subject, "is not a regular file");
  const int64_t size = info.st_size;
  if (offset < 0 || offset > size || length.value_or(0) < 0 || length.value_or(0) > size - offset)
    return Invalid(subject, "has ", size, " bytes, which do not cover the offset and length");
  const int64_t count = length.value_or(size - offset);
  if ((bytes_read_[*path] += count) / kMaxReadsOfFile > size)
    return Invalid(subject, "is used more than ", kMaxReadsOfFile, " times over");
  LS_RETURN_IF_ERROR(CheckFitsInMemory(total_bytes_ += count));
  ReadLog::Note(*path);
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path->c_str(), "rbe"), std::fclose);
  std::string bytes(count, '\0');
  if (!file || fseeko(file.get(), offset, SEEK_SET) != 0 ||
      std::fread(bytes.data(), 1, bytes.size(), file.get()) != bytes.size())
    return Invalid(subject, "cannot be read");
  return bytes;
}

}  // namespace lockstep::onnx

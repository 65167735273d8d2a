// Tensor bytes that a model keeps in files beside it. Only regular files inside the model's folder
// are opened, wherever dots and symbolic links lead.

#ifndef LOCKSTEP_COMPILER_ONNX_EXTERNAL_DATA_H_
#define LOCKSTEP_COMPILER_ONNX_EXTERNAL_DATA_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "compiler/base/status.h"

namespace lockstep::onnx {

class ExternalData {
 public:
  explicit ExternalData(std::optional<std::string> folder) : folder_(std::move(folder)) {}

  // Without a length, reads to the end of the file.
  absl::StatusOr<std::string> Read(const std::string& location, int64_t offset,
                                   std::optional<int64_t> length);

 private:
  absl::StatusOr<std::string> Resolve(const std::string& location) const;

  std::optional<std::string> folder_;
  std::map<std::string, int64_t> bytes_read_;  // By file.
  int64_t total_bytes_ = 0;
};

}  // namespace lockstep::onnx

#endif  // LOCKSTEP_COMPILER_ONNX_EXTERNAL_DATA_H_

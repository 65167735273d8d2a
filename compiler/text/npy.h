// NumPy's .npy files: versions 1 to 3, either byte order, C or Fortran order.
// NumPy has no bf16 of its own. It saves that of ml_dtypes as two raw bytes ("V2"), and so do we.

#ifndef LOCKSTEP_COMPILER_TEXT_NPY_H_
#define LOCKSTEP_COMPILER_TEXT_NPY_H_

#include <string>

#include "compiler/ir/tensor.h"

namespace lockstep {

absl::StatusOr<Tensor> ParseNpy(absl::string_view bytes);
std::string EncodeNpy(const Tensor& tensor);

// Errors name the file.
absl::StatusOr<Tensor> ReadNpy(const std::string& path);
absl::Status WriteNpy(const std::string& path, const Tensor& tensor);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_TEXT_NPY_H_

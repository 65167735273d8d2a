#include "compiler/onnx/element_types.h"

#include <iterator>

namespace lockstep::onnx {
namespace {

// In the order of DType.
constexpr int kCodes[] = {9, 3, 5, 6, 7, 2, 4, 12, 13, 10, 16, 1, 11};

// Debian's onnx.proto lacks the later ones.
constexpr const char* kTypeNames[] = {
    "UNDEFINED",      "FLOAT",    "UINT8",        "INT8",           "UINT16",
    "INT16",          "INT32",    "INT64",        "STRING",         "BOOL",
    "FLOAT16",        "DOUBLE",   "UINT32",       "UINT64",         "COMPLEX64",
    "COMPLEX128",     "BFLOAT16", "FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2",
    "FLOAT8E5M2FNUZ", "UINT4",    "INT4",         "FLOAT4E2M1",     "FLOAT8E8M0",
    "UINT2",          "INT2"};

}  // namespace

std::optional<DType> DTypeOfCode(int64_t code) {
  for (DType dtype : kAllDTypes) {
    if (CodeOf(dtype) == code) return dtype;
  }
  return std::nullopt;
}

int CodeOf(DType dtype) { return kCodes[static_cast<int>(dtype)]; }

std::string NameOfCode(int64_t code) {
  return code >= 0 && code < std::ssize(kTypeNames) ? kTypeNames[code] : absl::StrCat(code);
}

}  // namespace lockstep::onnx

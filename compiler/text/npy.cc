#include "compiler/text/npy.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "compiler/base/files.h"
#include "compiler/base/names.h"

namespace lockstep {
namespace {

constexpr absl::string_view kMagic = "\x93NUMPY";
constexpr int64_t kMaxNpyBytes = int64_t{1} << 34;

std::string TypeCode(DType dtype) {
  const char* kind = dtype == DType::kBool   ? "b"
                     : dtype == DType::kBF16 ? "V"
                     : IsFloat(dtype)        ? "f"
                     : IsSigned(dtype)       ? "i"
                                             : "u";
  return absl::StrCat(kind, ByteSize(dtype));
}

// The header from the value of `key` on. The header is a Python dictionary.
absl::StatusOr<absl::string_view> ValueOf(absl::string_view header, absl::string_view key) {
  const size_t at = header.find(key);
  const size_t colon = at == header.npos ? at : header.find(':', at);
  if (colon == header.npos) return Invalid("the header has no '", key, "'");
  return absl::StripLeadingAsciiWhitespace(header.substr(colon + 1));
}

absl::StatusOr<Shape> ParseShape(absl::string_view text) {
  const size_t close = text.find(')');
  if (!absl::StartsWith(text, "(") || close == text.npos)
    return Invalid("the shape is not a tuple");
  Shape shape;
  for (const std::string& dim : Split(text.substr(1, close - 1))) {
    // Python 2 wrote long integers with an L.
    if (!absl::SimpleAtoi(absl::StripSuffix(dim, "L"), &shape.emplace_back()))
      return Invalid("the shape holds ", Quoted(dim));
  }
  return shape;
}

}  // namespace

absl::StatusOr<Tensor> ParseNpy(absl::string_view bytes) {
  if (absl::StartsWith(bytes, "PK"))
    return Invalid("this is an .npz archive; save each array with numpy.save");
  if (!absl::ConsumePrefix(&bytes, kMagic) || bytes.size() < 6)
    return Invalid("this is not an .npy file");
  const int version = static_cast<uint8_t>(bytes[0]);
  if (version < 1 || version > 3)
    return Invalid("the file has .npy version ", version, ", and Lockstep reads 1 to 3");
  const size_t length_bytes = version == 1 ? 2 : 4;
  uint32_t header_length = 0;
  std::memcpy(&header_length, bytes.data() + 2, length_bytes);
  bytes.remove_prefix(2 + length_bytes);
  if (header_length > bytes.size()) return Invalid("the file ends inside its header");
  const absl::string_view header = bytes.substr(0, header_length);
  bytes.remove_prefix(header_length);

  LS_ASSIGN_OR_RETURN(const absl::string_view descr, ValueOf(header, "descr"));
  LS_ASSIGN_OR_RETURN(const absl::string_view order, ValueOf(header, "fortran_order"));
  LS_ASSIGN_OR_RETURN(const absl::string_view shape, ValueOf(header, "shape"));
  const absl::string_view code = descr.substr(0, descr.find_first_of(",}"));
  const DType* dtype = std::find_if(std::begin(kAllDTypes), std::end(kAllDTypes), [&](DType t) {
    return code.size() >= 5 && code.substr(2, 2) == TypeCode(t) && code[4] == code[0];
  });
  if (dtype == std::end(kAllDTypes))
    return Unsupported("the dtype ", Quoted(code),
                       " is not supported; use bool, an integer or a float");
  TensorType type = {*dtype, {}};
  LS_ASSIGN_OR_RETURN(type.shape, ParseShape(shape));
  LS_RETURN_IF_ERROR(CheckLimits(type));
  if (std::ssize(bytes) != type.bytes())
    return Invalid(ToString(type), " takes ", type.bytes(), " bytes, but the file has ",
                   bytes.size());

  Tensor tensor(type);
  char* data = tensor.mutable_data();
  std::memcpy(data, bytes.data(), bytes.size());
  const int size = ByteSize(*dtype);
  for (int64_t i = 0; code[1] == '>' && i < tensor.elements(); ++i)
    std::reverse(data + i * size, data + (i + 1) * size);
  for (int64_t i = 0; *dtype == DType::kBool && i < tensor.elements(); ++i)
    data[i] = static_cast<char>(data[i] != 0);
  if (!absl::StartsWith(order, "True")) return tensor;
  Shape strides = DenseStrides({type.shape.rbegin(), type.shape.rend()});
  std::reverse(strides.begin(), strides.end());
  return tensor.ReadStrided(type.shape, strides);
}

std::string EncodeNpy(const Tensor& tensor) {
  std::string header =
      absl::StrCat("{'descr': '", ByteSize(tensor.dtype()) == 1 ? "|" : "<",
                   TypeCode(tensor.dtype()), "', 'fortran_order': False, 'shape': (");
  absl::StrAppend(&header, absl::StrJoin(tensor.shape(), ", "),
                  tensor.type().rank() == 1 ? "," : "", "), }");
  // The elements start at a multiple of 64 bytes.
  header.append(63 - (kMagic.size() + 4 + header.size()) % 64, ' ');
  header += '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(header.size() & 0xff),
                                          static_cast<char>(header.size() >> 8)};
  return absl::StrCat(kMagic, version_and_length, header, tensor.raw());
}

absl::StatusOr<Tensor> ReadNpy(const std::string& path) {
  LS_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, kMaxNpyBytes));
  absl::StatusOr<Tensor> tensor = ParseNpy(bytes);
  LS_RETURN_IF_ERROR(Annotate(tensor.status(), path));
  return tensor;
}

absl::Status WriteNpy(const std::string& path, const Tensor& tensor) {
  return WriteFile(path, EncodeNpy(tensor));
}

}  // namespace lockstep

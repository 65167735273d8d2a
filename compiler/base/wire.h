// The binary form in which processes of one build exchange values. It is not a stored format.
// cereal walks the values, and the two archives here keep them in a string.
//
// It takes numbers, enums, strings, optionals, pairs, vectors and std::map. A struct lists its
// members once, and needs at least one:
//
//   template <typename Archive> void Fields(Archive& archive) { archive(name, sizes); }
//
// Values with equal bits give equal bytes, so the bytes can be hashed. A hash map would break that.

#ifndef LOCKSTEP_COMPILER_BASE_WIRE_H_
#define LOCKSTEP_COMPILER_BASE_WIRE_H_

#include <cstring>
#include <string>
#include <type_traits>

#include "absl/container/inlined_vector.h"
#include "cereal/cereal.hpp"
#include "cereal/types/map.hpp"
#include "cereal/types/optional.hpp"
#include "cereal/types/string.hpp"
#include "cereal/types/utility.hpp"
#include "cereal/types/vector.hpp"
#include "compiler/base/status.h"

namespace lockstep {
namespace wire {

// cereal's own binary archives need a stream, which is slow to make, and believe any length.
class Writer : public cereal::OutputArchive<Writer> {
 public:
  Writer() : OutputArchive(this) {}

  void Bytes(const void* data, size_t size) {
    if (size > 0) bytes_.append(static_cast<const char*>(data), size);
  }

  std::string Finish() && { return std::move(bytes_); }

 private:
  std::string bytes_;
};

// Takes any bytes. What it allocates is proportional to their number.
class Reader : public cereal::InputArchive<Reader> {
 public:
  explicit Reader(absl::string_view bytes)
      : InputArchive(this), rest_(bytes), elements_left_(bytes.size()) {}

  // After an error, all that is read is zero.
  void Bytes(void* data, size_t size) {
    if (size == 0) return;
    if (Require(size <= rest_.size())) {
      std::memcpy(data, rest_.data(), size);
      rest_.remove_prefix(size);
    } else {
      std::memset(data, 0, size);
    }
  }

  // Each element of a container has a byte of its own, however deeply containers are nested.
  size_t Length(size_t claimed) {
    if (!Require(claimed <= elements_left_)) return 0;
    elements_left_ -= claimed;
    return claimed;
  }

  bool Require(bool condition) { return ok_ = ok_ && condition; }
  bool complete() const { return ok_ && rest_.empty(); }

 private:
  absl::string_view rest_;
  size_t elements_left_;
  bool ok_ = true;
};

// cereal finds the functions below by their names, in the namespace of the archive.

template <typename Archive, typename T>
  requires std::is_arithmetic_v<T>
void serialize(Archive& archive, T& number) {
  if constexpr (std::is_same_v<Archive, Reader> && std::is_same_v<T, bool>) {
    uint8_t byte = 0;
    archive(byte);
    number = archive.Require(byte <= 1) && byte == 1;
  } else {
    archive.Bytes(&number, sizeof number);
  }
}

template <typename Archive, typename T>
void serialize(Archive& archive, cereal::BinaryData<T>& block) {
  archive.Bytes(block.data, block.size);
}

template <typename Archive, typename T>
void serialize(Archive& archive, cereal::SizeTag<T>& tag) {
  archive(tag.size);
  if constexpr (std::is_same_v<Archive, Reader>) tag.size = archive.Length(tag.size);
}

template <typename Archive, typename T>
void serialize(Archive& archive, cereal::NameValuePair<T>& named) {
  archive(named.value);
}

template <typename Archive, typename T, size_t kInline>
void serialize(Archive& archive, absl::InlinedVector<T, kInline>& elements) {
  cereal::size_type size = elements.size();
  archive(cereal::make_size_tag(size));
  if constexpr (std::is_same_v<Archive, Reader>) elements.resize(size);
  for (T& element : elements) archive(element);
}

template <typename Archive, typename T>
auto serialize(Archive& archive, T& value) -> decltype(value.Fields(archive)) {
  value.Fields(archive);
}

}  // namespace wire

template <typename T>
std::string Encode(const T& value) {
  wire::Writer writer;
  writer(value);
  return std::move(writer).Finish();
}

template <typename T>
absl::StatusOr<T> Decode(absl::string_view bytes) {
  T value{};
  wire::Reader reader(bytes);
  reader(value);
  if (!reader.complete()) return Internal("a message from another process is malformed");
  return value;
}

// A value or an error, as one process answers another.
template <typename T>
std::string EncodeResult(const absl::StatusOr<T>& result) {
  return static_cast<char>(result.status().code()) +
         (result.ok() ? Encode(*result) : std::string(result.status().message()));
}

template <typename T>
absl::StatusOr<T> DecodeResult(absl::string_view bytes) {
  if (bytes.empty()) return Internal("a message from another process is empty");
  const auto code = static_cast<absl::StatusCode>(bytes[0] & 31);
  if (code == absl::StatusCode::kOk) return Decode<T>(bytes.substr(1));
  return absl::Status(code, bytes.substr(1));
}

}  // namespace lockstep

CEREAL_SETUP_ARCHIVE_TRAITS(lockstep::wire::Reader, lockstep::wire::Writer)

#endif  // LOCKSTEP_COMPILER_BASE_WIRE_H_

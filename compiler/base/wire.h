// The binary form in which processes of one build exchange values. It is not a stored format.
//
// Numbers, enums, strings, vectors, pairs and maps are built in. A struct lists its members once:
//
//   template <typename Archive> void Fields(Archive& archive) { archive(name, sizes); }

#ifndef LOCKSTEP_COMPILER_BASE_WIRE_H_
#define LOCKSTEP_COMPILER_BASE_WIRE_H_

#include <cstdint>
#include <cstring>
#include <map>
#include <string>
#include <type_traits>
#include <vector>

#include "compiler/base/status.h"

namespace lockstep {

class WireWriter {
 public:
  template <typename... T>
  void operator()(const T&... values) {
    (Write(values), ...);
  }

  std::string Finish() && { return std::move(bytes_); }

 private:
  template <typename T>
  void Write(const T& value) {
    if constexpr (std::is_floating_point_v<T>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      // Adding one makes -1, the usual "none", short too.
      uint64_t rest = static_cast<uint64_t>(value) + 1;
      for (; rest >= 128; rest >>= 7) bytes_ += static_cast<char>(rest | 128);
      bytes_ += static_cast<char>(rest);
    } else if constexpr (std::is_same_v<T, std::string>) {
      Write(value.size());
      bytes_ += value;
    } else if constexpr (requires { value.first; }) {
      (*this)(value.first, value.second);
    } else if constexpr (requires { typename T::value_type; }) {
      Write(value.size());
      for (const auto& element : value) Write(element);
    } else {
      const_cast<T&>(value).Fields(*this);
    }
  }

  std::string bytes_;
};

// Takes any bytes. What it allocates is proportional to their number.
class WireReader {
 public:
  explicit WireReader(absl::string_view bytes) : rest_(bytes) {}

  template <typename... T>
  void operator()(T&... values) {
    (Read(values), ...);
  }

  bool complete() const { return ok_ && rest_.empty(); }

 private:
  absl::string_view Take(uint64_t count) {
    ok_ = ok_ && count <= rest_.size();
    const absl::string_view taken = rest_.substr(0, ok_ ? count : 0);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  uint64_t Number() {
    uint64_t number = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const absl::string_view byte = Take(1);
      if (!ok_) return 0;
      number |= static_cast<uint64_t>(byte[0] & 127) << shift;
      if ((byte[0] & 128) == 0) return number - 1;
    }
    ok_ = false;
    return 0;
  }

  template <typename K, typename V>
  void Read(std::map<K, V>& map) {
    map.clear();
    for (uint64_t count = Number(); ok_ && count > 0; --count) {
      K key;
      Read(key);
      Read(map[key]);
    }
  }

  template <typename T>
  void Read(T& value) {
    if constexpr (std::is_floating_point_v<T>) {
      const absl::string_view bytes = Take(sizeof value);
      if (ok_) std::memcpy(&value, bytes.data(), sizeof value);
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      value = static_cast<T>(Number());
    } else if constexpr (std::is_same_v<T, std::string>) {
      value = std::string(Take(Number()));
    } else if constexpr (requires { value.first; }) {
      (*this)(value.first, value.second);
    } else if constexpr (requires { typename T::value_type; }) {
      value.clear();
      for (uint64_t count = Number(); ok_ && count > 0; --count) Read(value.emplace_back());
    } else {
      value.Fields(*this);
    }
  }

  absl::string_view rest_;
  bool ok_ = true;
};

template <typename T>
std::string Encode(const T& value) {
  WireWriter writer;
  writer(value);
  return std::move(writer).Finish();
}

template <typename T>
absl::StatusOr<T> Decode(absl::string_view bytes) {
  T value{};
  WireReader reader(bytes);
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

#endif  // LOCKSTEP_COMPILER_BASE_WIRE_H_

#include "compiler/process/frame.h"

#include <cstring>

#include "compiler/base/hash.h"

namespace lockstep {
namespace {

constexpr absl::string_view kMagic = "lockstep";

struct Header {
  uint64_t size;
  uint64_t checksum;
};

}  // namespace

std::string Frame(absl::string_view payload) {
  const Header header = {payload.size(), StableHash(payload)};
  return absl::StrCat(
      kMagic, absl::string_view(reinterpret_cast<const char*>(&header), sizeof header), payload);
}

absl::StatusOr<std::optional<std::string>> TakeFrame(std::string& buffer) {
  const absl::string_view magic = absl::string_view(buffer).substr(0, kMagic.size());
  if (magic != kMagic.substr(0, magic.size())) return absl::DataLossError("answered garbage");
  Header header;
  const size_t start = kMagic.size() + sizeof header;
  if (buffer.size() < start) return std::nullopt;
  std::memcpy(&header, buffer.data() + kMagic.size(), sizeof header);
  if (header.size > kMaxFrameBytes) return absl::DataLossError("answered garbage");
  if (buffer.size() - start < header.size) return std::nullopt;
  std::string payload = buffer.substr(start, header.size);
  if (StableHash(payload) != header.checksum) return absl::DataLossError("answered garbage");
  buffer.erase(0, start + header.size);
  return payload;
}

}  // namespace lockstep

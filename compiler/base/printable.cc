#include "compiler/base/printable.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace lockstep {
namespace {

uint32_t CodeOf(absl::string_view character) {
  const auto first = static_cast<unsigned char>(character[0]);
  uint32_t code = character.size() == 1 ? first : first & (0x7f >> character.size());
  for (const char byte : character.substr(1)) code = code << 6 | (byte & 0x3f);
  return code;
}

bool NeedsUnicodeEscape(uint32_t code) {
  const bool control = code >= 0x7f && code <= 0x9f;
  const bool breaks_or_reorders =
      (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return control || breaks_or_reorders || code == 0xfffe || code == 0xffff;
}

}  // namespace

size_t CharacterLength(absl::string_view text) {
  if (text.empty()) return 0;
  const size_t length = std::countl_one(static_cast<unsigned char>(text[0]));
  if (length == 0) return 1;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  if (!std::ranges::all_of(text.substr(1, length - 1), [](char c) { return (c & 0xc0) == 0x80; }))
    return 0;
  constexpr uint32_t kLeast[] = {0x80, 0x800, 0x10000};
  const uint32_t code = CodeOf(text.substr(0, length));
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  return code >= kLeast[length - 2] && code <= 0x10ffff && !surrogate ? length : 0;
}

std::string Printable(absl::string_view text) {
  std::string shown;
  shown.reserve(text.size());
  while (!text.empty()) {
    const size_t length = CharacterLength(text);
    const absl::string_view character = text.substr(0, std::max<size_t>(length, 1));
    const uint32_t code = CodeOf(character);
    if (length == 0 || (code < ' ' && code != '\n' && code != '\t')) {
      absl::StrAppend(&shown, "\\x", absl::Hex(code, absl::kZeroPad2));
    } else if (NeedsUnicodeEscape(code)) {
      absl::StrAppend(&shown, "\\u", absl::Hex(code, absl::kZeroPad4));
    } else {
      shown.append(character.data(), character.size());
    }
    text.remove_prefix(character.size());
  }
  return shown;
}

std::string OnOneLine(absl::string_view text) { return absl::StrReplaceAll(text, {{"\n", "\\n"}}); }

}  // namespace lockstep

#include "harness/report/markup.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace lockstep {
namespace {

// The length of the character that starts the text, or 0 if XML does not allow it.
size_t AllowedCharacter(absl::string_view text) {
  const auto byte = [&](size_t i) { return static_cast<unsigned char>(text[i]); };
  if (byte(0) < 0x80) return byte(0) >= ' ' || text[0] == '\n' || text[0] == '\t' ? 1 : 0;
  const size_t length = std::countl_one(byte(0));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  uint32_t code = byte(0) & (0x7f >> length);
  for (size_t i = 1; i < length; ++i) {
    if (byte(i) >> 6 != 2) return 0;
    code = code << 6 | (byte(i) & 0x3f);
  }
  constexpr uint32_t kLeast[] = {0x80, 0x800, 0x10000};
  const bool reserved = (code >= 0xd800 && code < 0xe000) || code == 0xfffe || code == 0xffff;
  return code >= kLeast[length - 2] && code <= 0x10ffff && !reserved ? length : 0;
}

}  // namespace

Markup::Markup(const std::string& text) {
  for (absl::string_view rest = text; !rest.empty();) {
    const size_t length = AllowedCharacter(rest);
    if (length == 0)
      absl::StrAppendFormat(&source_, "\\x%02x", static_cast<unsigned char>(rest[0]));
    source_.append(rest.data(), length);
    rest.remove_prefix(std::max<size_t>(length, 1));
  }
  absl::StrReplaceAll({{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}}, &source_);
}

Markup Markup::Trusted(std::string source) {
  Markup markup;
  markup.source_ = std::move(source);
  return markup;
}

Markup& Markup::operator+=(const Markup& more) {
  source_ += more.source_;
  return *this;
}

Markup Element(const char* name, const Attributes& attributes,
               const std::vector<Markup>& children) {
  std::string source = absl::StrCat("<", name);
  for (const auto& [key, value] : attributes)
    absl::StrAppend(&source, " ", key, "=\"", value.source(), "\"");
  source += ">";
  for (const Markup& child : children) source += child.source();
  absl::StrAppend(&source, "</", name, ">");
  return Markup::Trusted(std::move(source));
}

Markup Tag(const char* name, const char* css_class, const std::vector<Markup>& children) {
  return Element(name, css_class[0] == '\0' ? Attributes{} : Attributes{{"class", css_class}},
                 children);
}

std::string WithCommas(int64_t number) {
  std::string text = absl::StrCat(number);
  for (int64_t at = std::ssize(text) - 3; at > (number < 0 ? 1 : 0); at -= 3) text.insert(at, ",");
  return text;
}

std::string ShortDuration(double seconds) {
  if (seconds < 120) return absl::StrFormat("%.3g s", seconds);
  return seconds < 7200 ? absl::StrFormat("%.3g min", seconds / 60)
                        : absl::StrFormat("%.4g h", std::round(seconds / 360) / 10);
}

}  // namespace lockstep

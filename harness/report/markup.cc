#include "harness/report/markup.h"

#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "compiler/base/printable.h"

namespace lockstep {

Markup::Markup(const std::string& text) : source_(Printable(text)) {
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

Markup Folded(const Markup& summary, const Markup& content) {
  return Tag("details", "", {Tag("summary", "", {summary}), content});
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

// HTML and XML, built so that a string is always text: only a literal can become a tag.

#ifndef LOCKSTEP_HARNESS_REPORT_MARKUP_H_
#define LOCKSTEP_HARNESS_REPORT_MARKUP_H_

#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace lockstep {

class Markup {
 public:
  Markup() = default;
  // Text and numbers convert implicitly, so that a call reads like the page.
  // NOLINTBEGIN(google-explicit-constructor)
  // Control characters, and bytes that are not UTF-8, are shown as \xNN.
  Markup(const std::string& text);
  Markup(const char* text) : Markup(std::string(text)) {}
  template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T>>>
  Markup(T number) : source_(absl::StrCat(number)) {}
  // NOLINTEND(google-explicit-constructor)

  // For what this program or Graphviz has already written as markup.
  static Markup Trusted(std::string source);

  Markup& operator+=(const Markup& more);
  bool empty() const { return source_.empty(); }
  const std::string& source() const { return source_; }

 private:
  std::string source_;
};

using Attributes = std::vector<std::pair<const char*, Markup>>;

Markup Element(const char* name, const Attributes& attributes,
               const std::vector<Markup>& children = {});

// An element with no attribute but, unless it is empty, a class.
Markup Tag(const char* name, const char* css_class, const std::vector<Markup>& children);

// What shows when its summary is clicked.
Markup Folded(const Markup& summary, const Markup& content);

template <typename Rows>
Markup Definitions(const char* css_class, const Rows& rows) {
  Markup list;
  for (const auto& [name, value] : rows)
    list += Tag("div", "", {Tag("dt", "", {name}), Tag("dd", "", {value})});
  return Tag("dl", css_class, {list});
}

// "1,234,567".
std::string WithCommas(int64_t number);

// "0.4 s", "12 min" or "7.5 h".
std::string ShortDuration(double seconds);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_REPORT_MARKUP_H_

#include "harness/reduce/regression.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace lockstep {
namespace {

// "fused add-2" gives "FusedAdd2". No macro has such a name unless it is all capitals.
std::string TestName(absl::string_view name) {
  std::string identifier;
  bool starts_word = true;
  for (char c : name) {
    if (absl::ascii_isalnum(c)) identifier += starts_word ? absl::ascii_toupper(c) : c;
    starts_word = !absl::ascii_isalnum(c);
  }
  const bool usable = std::any_of(identifier.begin(), identifier.end(), absl::ascii_islower) &&
                      !absl::ascii_isdigit(identifier[0]);
  return usable ? identifier : "Case" + identifier;
}

std::string Literal(const std::string& text) {
  const bool printable = std::all_of(text.begin(), text.end(),
                                     [](char c) { return c == '\n' || absl::ascii_isprint(c); });
  if (printable) {
    std::string delimiter;
    for (int n = 0; absl::StrContains(text, ")" + delimiter + "\""); ++n)
      delimiter = absl::StrCat("case", n);
    return absl::StrCat("R\"", delimiter, "(", text, ")", delimiter, "\"");
  }
  // A raw literal would leave other bytes to the mercy of the source file's encoding.
  std::string lines;
  for (absl::string_view line : absl::StrSplit(text, '\n')) {
    lines += "\n      \"";
    // Two question marks could start a trigraph.
    for (char c : absl::CEscape(line)) lines += c == '?' ? "\\?" : std::string(1, c);
    lines += "\\n\"";
  }
  return lines;
}

}  // namespace

std::string RegressionTestSource(const Case& c, absl::string_view name) {
  return absl::StrCat(
      "#include \"gtest/gtest.h\"\n"
      "#include \"harness/testing/expect.h\"\n\n"
      "TEST(Regression, ",
      TestName(name), ") {\n  EXPECT_TRUE(lockstep::CasePasses(", Literal(PrintCase(c)),
      "));\n}\n");
}

}  // namespace lockstep

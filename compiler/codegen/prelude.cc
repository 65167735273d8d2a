#include "compiler/codegen/prelude.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace lockstep {
namespace {

constexpr absl::string_view kPlatform =
#include "compiler/codegen/platform_text.inc"
    ;
constexpr absl::string_view kMath =
#include "compiler/codegen/math_text.inc"
    ;

constexpr absl::string_view kNvidia =
#include "compiler/codegen/nvidia_text.inc"
    ;

constexpr absl::string_view kMatrixUnit =
#include "compiler/codegen/matrix_unit_text.inc"
    ;

struct Definition {
  absl::string_view name, text;
};

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_'; }

void AddWords(absl::string_view text, absl::flat_hash_set<absl::string_view>& words) {
  for (auto start = text.begin(); start != text.end();) {
    const auto end = std::find_if_not(start, text.end(), IsWordCharacter);
    if (start != end && *start != 'v') words.emplace(start, end - start);
    start = std::find_if(end, text.end(), IsWordCharacter);
  }
}

// Paragraphs that, after their comment, start with LS_FN, LS_TABLE or a template head.
std::vector<Definition> FindDefinitions(absl::string_view source) {
  std::vector<Definition> definitions;
  for (absl::string_view text : absl::StrSplit(source, "\n\n")) {
    while (absl::StartsWith(text, "//") && text.find('\n') != text.npos)
      text.remove_prefix(text.find('\n') + 1);
    if (!absl::StartsWith(text, "LS_") && !absl::StartsWith(text, "template")) continue;
    const absl::string_view head =
        absl::StripTrailingAsciiWhitespace(text.substr(0, text.find_first_of("([=")));
    definitions.push_back({head.substr(head.find_last_of(" \n") + 1), text});
  }
  return definitions;
}

}  // namespace

std::string PreludeFor(absl::string_view kernels) {
  static const auto* const definitions = new std::vector<Definition>(FindDefinitions(kMath));
  static const auto* const nvidia = new std::vector<Definition>(FindDefinitions(kNvidia));
  absl::flat_hash_set<absl::string_view> used;
  AddWords(kernels, used);
  const bool has_unit = used.contains("Multiply");
  if (has_unit) AddWords(kMatrixUnit, used);
  std::vector<Definition> needed;
  for (auto d = definitions->rbegin(); d != definitions->rend(); ++d) {
    if (!used.contains(d->name)) continue;
    needed.push_back(*d);
    AddWords(d->text, used);
  }
  std::string prelude(kPlatform);
  for (auto d = needed.rbegin(); d != needed.rend(); ++d) {
    const auto own = std::ranges::find(*nvidia, d->name, &Definition::name);
    if (own == nvidia->end()) {
      absl::StrAppend(&prelude, "\n", d->text, "\n");
    } else {
      absl::StrAppend(&prelude, "\n#if defined(LS_SM_80)\n", own->text, "\n#else\n", d->text,
                      "\n#endif\n");
    }
  }
  return has_unit ? absl::StrCat(prelude, "\n", kMatrixUnit) : prelude;
}

}  // namespace lockstep

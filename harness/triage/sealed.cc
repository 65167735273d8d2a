#include "harness/triage/sealed.h"

#include <filesystem>

#include "compiler/base/files.h"
#include "compiler/base/hash.h"

namespace lockstep {
namespace {

std::string SealFor(const std::string& path, absl::string_view text) {
  const std::string words = "lockstep " + Fingerprint(text).substr(0, 16);
  return ExtensionOf(path) == ".py" ? "# " + words + "\n" : "<!-- " + words + " -->\n";
}

}  // namespace

bool IsFreeOrSealed(const std::string& path) {
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::symlink_status(path, ignored);
  if (!exists(status)) return true;
  const std::string text = is_regular_file(status) ? ReadFile(path).value_or("") : "";
  const size_t seal_bytes = SealFor(path, "").size();
  return text.size() >= seal_bytes &&
         text.ends_with(SealFor(path, text.substr(0, text.size() - seal_bytes)));
}

absl::StatusOr<std::string> WriteSealed(const std::string& stem, const std::string& extension,
                                        std::string text) {
  std::string path = stem + extension;
  for (int n = 2; !IsFreeOrSealed(path); ++n) path = absl::StrCat(stem, ".", n, extension);
  if (!text.ends_with('\n')) text += '\n';
  LS_RETURN_IF_ERROR(WriteFile(path, text + SealFor(path, text)));
  return path;
}

}  // namespace lockstep

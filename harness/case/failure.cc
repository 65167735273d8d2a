#include "harness/case/failure.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "compiler/base/names.h"

namespace lockstep {
namespace {

using enum Failure::Kind;

constexpr char kFlaky[] = "flaky: ";

struct Row {
  Failure::Kind kind;
  const char* prefix;  // Of the signature. The first row that fits is taken.
  const char* label;
  int rank;
};

// A wrong result ranks first, since nothing else would tell a user of it.
constexpr Row kRows[] = {
    {kOutOfMemory, "crash: out of memory", "crash", 4},
    {kCrash, "crash: ", "crash", 4},
    {kHang, "hang", "hang", 5},
    {kWrongValue, "wrong value", "wrong value", 0},
    {kWrongBits, "wrong bits", "wrong bits", 0},
    {kWrongStage, "wrong after ", "wrong bits", 0},
    {kNotAsExpected, "not as expected", "wrong bits", 0},
    {kWrongType, "wrong type", "wrong type", 1},
    {kWrongStrides, "wrong strides", "wrong type", 1},
    {kWrongAliasing, "wrong aliasing", "wrong type", 1},
    {kWrongResults, "wrong results", "wrong type", 1},
    {kOtherSettings, "other settings", "other settings", 2},
    {kOtherCode, "other code", "other code", 2},
    {kSignOfZero, "sign of zero", "sign of zero", 3},
    {kRounding, "bits changed within rounding", "bits changed within rounding", 7},
    {kError, "", "error", 6},
    {kNone, "", "", 8},
};

const Row& RowOf(Failure::Kind kind) { return *std::ranges::find(kRows, kind, &Row::kind); }

}  // namespace

Failure Failure::OfError(absl::string_view message) {
  message = message.substr(0, std::min(message.find_first_of("'0123456789\n,"),
                                       message.find(':', message.find(':') + 1)));
  const std::string gist = Join(Split(message, ':'), ": ");
  return Parse(gist.empty() ? "error" : gist);
}

Failure Failure::Parse(absl::string_view signature) {
  if (signature.empty()) return {};
  const bool flaky = absl::ConsumePrefix(&signature, kFlaky);
  const Row* row = kRows;
  while (!absl::ConsumePrefix(&signature, row->prefix)) ++row;
  return {row->kind, std::string(signature), flaky};
}

std::string Failure::signature() const {
  return absl::StrCat(flaky ? kFlaky : "", RowOf(kind).prefix, what);
}

const char* Failure::label() const { return RowOf(kind).label; }

int Failure::rank() const { return RowOf(kind).rank; }

}  // namespace lockstep

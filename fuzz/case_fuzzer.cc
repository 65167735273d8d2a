// Any text is refused as bad input, or is a valid case that prints as text that reads back the
// same.

#include "compiler/ir/verifier.h"
#include "harness/case/case.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const auto c = lockstep::ParseCase({data, size}, {.max_literal_bytes = 1 << 16});
  if (!c.ok()) {
    LS_CHECK(!absl::IsInternal(c.status()));
    return 0;
  }
  LS_CHECK(lockstep::Verify(c->graph).ok());
  const std::string text = lockstep::PrintCase(*c);
  const auto again = lockstep::ParseCase(text);
  LS_CHECK(again.ok() && lockstep::PrintCase(*again) == text);
  return 0;
}

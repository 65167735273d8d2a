// Any bytes are refused, or are a tensor that survives being written and read.

#include "compiler/text/npy.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const auto tensor = lockstep::ParseNpy({data, size});
  if (!tensor.ok()) return 0;
  const auto again = lockstep::ParseNpy(lockstep::EncodeNpy(*tensor));
  LS_CHECK(again.ok() && lockstep::Identical(*tensor, *again));
  return 0;
}

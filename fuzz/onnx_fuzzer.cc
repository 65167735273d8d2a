// Any bytes are refused as bad input, or are a valid graph that export can at least refuse.

#include "compiler/ir/verifier.h"
#include "compiler/onnx/export.h"
#include "compiler/onnx/import.h"

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const auto graph = lockstep::ImportOnnx(
      {data, size},
      {.keep_unsupported = true, .max_expanded_nodes = 3000, .max_computed_elements = 1 << 18});
  LS_CHECK(!absl::IsInternal(graph.status()));
  if (!graph.ok()) return 0;
  LS_CHECK(lockstep::Verify(*graph).ok());
  LS_CHECK(!absl::IsInternal(lockstep::ExportOnnx(*graph).status()));
  return 0;
}

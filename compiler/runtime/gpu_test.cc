// The driver code, against the stand-in for HIP.

#include <malloc.h>

#include "compiler/base/files.h"
#include "compiler/testing.h"

namespace lockstep {
namespace {

Config OnStandIn() {
  return {.backend = "hip",
          .compile_workers = 0,
          .cache = false,
          .gpu_library = AbsolutePath("compiler/runtime/libhip_stand_in.so")};
}

// The stand-in reads the variable once, so this comes first.
TEST(Hip, ComgrsCacheIsOffBeforeTheRuntimeStarts) {
  setenv("AMD_COMGR_CACHE", "1", 1);
  Compiler compiler({OnStandIn()});
  const auto exact = RunsExactly(compiler, TestGraph("input x: f32[5]\ny = neg(x)\nreturn y"));
  EXPECT_TRUE(exact.value_or(false)) << exact.status();
}

TEST(Hip, AnImageLastsAsLongAsItsModule) {
  // Freed memory is overwritten.
  mallopt(M_PERTURB, 0x55);
  Compiler compiler({OnStandIn()});
  const Graph graph = TestGraph("input x: f32[5]\ny = neg(x)\nreturn y");
  const auto first = compiler.Compile(graph).value();
  const auto second = compiler.Compile(TestGraph("input x: f32[7]\ny = exp(x)\nreturn y")).value();
  const absl::StatusOr<RunResult> result = first->Run(graph.InputData());
  ASSERT_TRUE(result.ok()) << result.status();
  EXPECT_TRUE(SameResults(*result, Evaluate(graph, graph.InputData()).value()));
}

}  // namespace
}  // namespace lockstep

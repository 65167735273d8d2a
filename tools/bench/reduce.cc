// Hides the two ops of a planted fault in the middle of a long model, and times reducing it through
// the real compiler.

#include <cstdio>

#include "compiler/ir/expr.h"
#include "compiler/process/child.h"
#include "harness/generator/generator.h"
#include "harness/target/lockstep_target.h"
#include "harness/triage/triage.h"

namespace lockstep {
namespace {

// The casts round, and under cast_chain they do not. The other ops keep that difference alive.
absl::StatusOr<Case> LongModel(int ops) {
  Builder b;
  const TensorType type = {DType::kF32, {8, 16}};
  Expr x = b.Input("x", type);
  const Expr bias = b.Input("bias", type);
  for (int i = 0; i < ops - 2; ++i) {
    if (i == ops / 2) x = Cast(Cast(x, DType::kBF16), DType::kF32);
    x = i % 4 == 0 ? x + bias : i % 4 == 1 ? Apply("flip", x) : i % 4 == 2 ? x - bias : -x;
  }
  LS_ASSIGN_OR_RETURN(Graph graph, b.Finish({x}));
  LS_RETURN_IF_ERROR(FillMissingInputs(graph, 0));
  return Case{
      graph,
      {.inject = "cast_chain", .oracle = "reference", .failure = {Failure::Kind::kWrongBits}}};
}

absl::Status Main() {
  const std::unique_ptr<Target> target = MakeLockstepTarget();
  LS_ASSIGN_OR_RETURN(Prober prober, Prober::Create(*target));
  for (int ops : {1000, 10'000}) {
    LS_ASSIGN_OR_RETURN(const Case c, LongModel(ops));
    const double start = Now();
    LS_ASSIGN_OR_RETURN(const Bisection bisection,
                        BisectCase(c, prober, {.assume_deterministic = true, .max_causes = 1}));
    const double bisected = Now();
    const ReduceResult result = ReduceFailure(c, &bisection, prober);
    std::printf(
        "%5d ops: bisected in %d probes over %d sites, %.1f s; reduced to %d ops in %d probes, "
        "%.1f s\n",
        ops, bisection.probes, bisection.sites, bisected - start, result.best.graph.CountOps(),
        result.probes, Now() - bisected);
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace lockstep

int main() {
  const absl::Status status = lockstep::Main();
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}

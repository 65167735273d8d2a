// Compiles graphs of 1,000 and 10,000 ops for `sim`, and compares their CPU time and peak memory.

#include <jemalloc/jemalloc.h>

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <fstream>

#include "compiler/compiler.h"
#include "compiler/ir/expr.h"
#include "harness/generator/generator.h"

namespace lockstep {
namespace {

constexpr int kRounds = 5;

absl::StatusOr<Graph> Generated(int ops) {
  Choices choices = Choices::FromSeed(1, 0);
  return GenerateGraph(choices, {.nodes = ops});
}

// Residual layers, forward and backward.
absl::StatusOr<Graph> Deep(int ops) {
  Builder b;
  Expr x = b.Input("x", {DType::kF32, {8, 16}});
  for (int i = 0; i < ops / 4; ++i) {
    const Expr w = b.Input(absl::StrCat("w", i), {DType::kF32, {16, 16}}, {{"grad", true}});
    x = x + Apply("gelu", Matmul(Apply("layer_norm", x), w));
  }
  return b.Finish({Apply("backward", x)});
}

// Branches that are all alive at once, and all read one input.
absl::StatusOr<Graph> Wide(int ops) {
  Builder b;
  const Expr x = b.Input("x", {DType::kF32, {8, 16}});
  Exprs outputs;
  for (int i = 0; i < ops / 2; ++i) outputs.push_back(Apply("softmax", x * (i + 2)));
  return b.Finish(outputs);
}

absl::StatusOr<double> StatusMegabytes(const std::string& field) {
  std::ifstream status("/proc/self/status");
  double kilobytes = 0;
  for (std::string word; status >> word;) {
    if (word == field && status >> kilobytes) return kilobytes / 1024;
  }
  return Unavailable("/proc/self/status lacks ", field);
}

absl::Status ReleaseFreeMemory() {
  for (const std::string& name :
       {std::string("thread.tcache.flush"), absl::StrCat("arena.", MALLCTL_ARENAS_ALL, ".purge")}) {
    if (mallctl(name.c_str(), nullptr, nullptr, nullptr, 0) != 0)
      return Unavailable(name, " failed");
  }
  return absl::OkStatus();
}

struct Cost {
  double seconds = 1e9, megabytes = 0;
};

// The least time, and the most that resident memory grew, over several compiles.
absl::StatusOr<Cost> CostOf(const absl::StatusOr<Graph>& graph) {
  LS_RETURN_IF_ERROR(graph.status());
  Cost cost;
  for (int round = 0; round < kRounds; ++round) {
    LS_RETURN_IF_ERROR(ReleaseFreeMemory());
    if (!(std::ofstream("/proc/self/clear_refs") << "5" << std::flush))
      return Unavailable("cannot reset the peak of resident memory");
    LS_ASSIGN_OR_RETURN(const double before, StatusMegabytes("VmRSS:"));
    const std::clock_t start = std::clock();
    LS_RETURN_IF_ERROR(Compiler({{.backend = "sim"}}).Compile(*graph).status());
    const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    LS_ASSIGN_OR_RETURN(const double peak, StatusMegabytes("VmHWM:"));
    // The first round also pages in the compiler's code.
    if (round > 0)
      cost = {std::min(cost.seconds, seconds), std::max(cost.megabytes, peak - before)};
  }
  return cost;
}

absl::Status Main() {
  constexpr std::pair<const char*, decltype(&Deep)> kGraphs[] = {
      {"generated", Generated}, {"deep", Deep}, {"wide", Wide}};
  for (const auto& [name, make] : kGraphs) {
    LS_ASSIGN_OR_RETURN(const Cost small, CostOf(make(1000)));
    LS_ASSIGN_OR_RETURN(const Cost large, CostOf(make(10'000)));
    std::printf("%-10s %.3f s to %.3f s, %.1f times;  %.1f MB to %.1f MB, %.1f times\n", name,
                small.seconds, large.seconds, large.seconds / small.seconds, small.megabytes,
                large.megabytes, large.megabytes / small.megabytes);
    std::fflush(stdout);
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

// Times kernels and graph capture on the fastest backend present, and checks every bit of their
// results against the reference.
//
//   device [--json] [--profile] [--unchecked] [NAME|SET]...
//
// Arguments choose from tools/bench/workloads.cc; `capture` and `huge` are two more. --json writes
// an object on each line, --profile also times each kernel, and --unchecked saves the time of the
// reference. Those from real models run on the GPU's matrix unit, if it has one.

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <future>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "compiler/base/names.h"
#include "compiler/reference/evaluate.h"
#include "compiler/text/parser.h"
#include "harness/generator/generator.h"
#include "harness/target/target.h"
#include "tools/bench/timing.h"
#include "tools/bench/workloads.h"

namespace lockstep {
namespace {

// Past 2^31 elements, with results that are known without the reference.
constexpr char kHuge[] = R"(
  input half: f32[1] = 0.5
  position = iota(size=3000000000)
  wrapped = cast(position, dtype=u8)
  stored = demo::scale(wrapped)
  backwards = flip(stored)
  last = slice(backwards, stop=1)
  wide = cast(stored, dtype=i64)
  total = sum(wide)
  halves = expand(half, shape=[3000000000])
  average = mean(halves)
  return last, total, average
)";

constexpr int64_t kBytesForWorkload = int64_t{5} << 30;

struct Options {
  bool json, profile, check;
  std::string unit;  // The device's.

  std::string UnitOf(const Workload& workload) const { return workload.on_unit() ? unit : "none"; }
};

struct Prepared {
  Workload workload;
  Graph graph;
  std::vector<Tensor> expected;
};

absl::StatusOr<Prepared> Prepare(const Workload& workload, const Options& options) {
  LS_ASSIGN_OR_RETURN(Graph graph, ParseGraph(workload.graph));
  LS_RETURN_IF_ERROR(FillMissingInputs(graph, 0));
  if (!options.check) return Prepared{workload, std::move(graph)};
  const OpRegistry ops = OpRegistry().On(MatrixUnitNamed(options.UnitOf(workload)));
  LS_ASSIGN_OR_RETURN(const RunResult expected, Evaluate(graph, graph.InputData(), ops));
  return Prepared{workload, std::move(graph), Flatten(expected)};
}

// With the range of its values, so that PyTorch gets ones like them.
std::string Json(const Node& input, bool has_gradient) {
  double low = INFINITY, high = -INFINITY;
  for (int64_t i = 0; i < std::min<int64_t>(input.data.elements(), 1 << 20); ++i) {
    low = std::min(low, input.data.AsDouble(i));
    high = std::max(high, input.data.AsDouble(i));
  }
  return absl::StrFormat(R"({"dtype": "%s", "shape": [%s], "grad": %s, "range": [%g, %g]})",
                         NameOf(input.type().dtype), absl::StrJoin(input.type().shape, ", "),
                         has_gradient ? "true" : "false", low, high);
}

std::string Json(const Prepared& prepared, const Timed& timed, const char* bits) {
  const Graph& graph = prepared.graph;
  std::vector<std::string> inputs;
  int64_t bytes = 0;
  for (int input : graph.Inputs()) {
    inputs.push_back(
        Json(graph.nodes[input], std::ranges::count(graph.GradientInputs(), input) > 0));
    bytes += graph.nodes[input].type().bytes();
  }
  for (const Tensor& result : Flatten(timed.result)) bytes += result.type().bytes();
  return absl::StrFormat(
      R"({"name": "%s", "set": "%s", "kind": "%s", "inputs": [%s], "bytes": %d, "kernels": %d, )"
      R"("microseconds": %.1f, "compile_seconds": %.3f, "bits": "%s"})",
      prepared.workload.name, prepared.workload.set, prepared.workload.kind, Join(inputs), bytes,
      timed.kernels, timed.microseconds, timed.compile_seconds, bits);
}

class Benchmark {
 public:
  Benchmark(Compiler& compiler, Options options)
      : compiler_(compiler), options_(std::move(options)) {}

  // The reference is slow, so as many are prepared at once as memory holds. That of a real model's
  // layer has no such bound, and uses every core by itself. Nothing else runs while kernels are
  // timed.
  absl::Status MeasureAll(const std::vector<Workload>& workloads) {
    const int64_t at_once = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / kBytesForWorkload;
    absl::Status status;
    for (auto next = workloads.begin(); next != workloads.end();) {
      std::vector<std::future<absl::StatusOr<Prepared>>> batch;
      do {
        batch.push_back(std::async(std::launch::async, Prepare, *next++, options_));
      } while (next != workloads.end() && std::ssize(batch) < at_once && !next[-1].on_unit() &&
               !next->on_unit());
      for (const auto& future : batch) future.wait();
      for (auto& future : batch) status.Update(Measure(future.get(), 20));
    }
    return status;
  }

  // A hundred kernels too small to take longer than their launch.
  absl::Status MeasureCapture() {
    std::string text = "input w: f32[8,8]\ninput v0: f32[8,8]\n";
    for (int i = 0; i < 100; ++i)
      absl::StrAppend(&text, "p", i, " = matmul(v", i, ", w)\nv", i + 1, " = tanh(p", i, ")\n");
    for (bool capture : {false, true}) {
      compiler_.options().config.capture = capture;
      LS_RETURN_IF_ERROR(Measure(
          Prepare({.name = capture ? "captured" : "not_captured", .graph = text + "return v100"},
                  options_),
          100));
    }
    return absl::OkStatus();
  }

  absl::Status MeasureHuge() {
    LS_ASSIGN_OR_RETURN(const Graph graph, ParseGraph(kHuge));
    // Each 128 elements are 0, 2, ..., 254.
    return Measure(Prepared{{"huge"},
                            graph,
                            {Tensor::OfInts({DType::kU8, {1}}, {254}),
                             Tensor::OfInts({DType::kI64, {}}, {3'000'000'000 * 127}),
                             Tensor::OfDoubles({DType::kF32, {}}, {0.5})}},
                   1);
  }

 private:
  absl::Status Measure(const absl::StatusOr<Prepared>& prepared, int launches) {
    LS_RETURN_IF_ERROR(prepared.status());
    compiler_.options().config.matrix_unit = options_.UnitOf(prepared->workload);
    LS_ASSIGN_OR_RETURN(const Timed timed,
                        Time(compiler_, prepared->graph, launches, options_.profile));
    const bool wrong =
        options_.check && !std::ranges::equal(Flatten(timed.result), prepared->expected, Identical);
    const char* bits = wrong ? "WRONG" : options_.check ? "exact" : "unchecked";
    const std::string& name = prepared->workload.name;
    if (options_.json) {
      std::puts(Json(*prepared, timed, bits).c_str());
    } else {
      std::printf("%-24s %10.1f us %4zu kernels  compiled in %.2f s  %s\n", name.c_str(),
                  timed.microseconds, timed.kernels, timed.compile_seconds, bits);
    }
    for (const auto& [step, microseconds] : timed.profile)
      std::fprintf(options_.json ? stderr : stdout, "%35.1f us  %s\n", microseconds, step.c_str());
    std::fflush(stdout);
    return wrong ? Internal(name, " has wrong bits") : absl::OkStatus();
  }

  Compiler& compiler_;
  const Options options_;
};

absl::Status CheckNames(const std::vector<std::string>& names) {
  std::vector<std::string> known = {"capture", "huge"};
  for (const Workload& workload : Workloads())
    known.insert(known.end(), {workload.name, workload.set});
  for (const std::string& name : names) {
    if (std::ranges::count(known, name) == 0)
      return Invalid("no workload is named ", Quoted(name), DidYouMean(name, known));
  }
  return absl::OkStatus();
}

absl::Status Main(std::vector<std::string> names) {
  const bool json = std::erase(names, "--json") > 0, profile = std::erase(names, "--profile") > 0,
             check = std::erase(names, "--unchecked") == 0;
  LS_RETURN_IF_ERROR(CheckNames(names));
  LS_ASSIGN_OR_RETURN(Config config, ConfigFromEnvironment());
  config.cache = false;
  // NVRTC has a cache of its own.
  setenv("CUDA_CACHE_DISABLE", "1", /*replace=*/1);
  Compiler compiler({config});
  LS_ASSIGN_OR_RETURN(const std::shared_ptr<Device> device, compiler.OpenDevice(config.backend));
  std::fprintf(json ? stderr : stdout, "%s\n", device->Describe().c_str());
  const auto wanted = [&](const std::string& name) {
    return names.empty() || std::ranges::count(names, name) > 0;
  };
  std::vector<Workload> workloads = Workloads();
  std::erase_if(workloads, [&](const Workload& w) { return !wanted(w.name) && !wanted(w.set); });
  LS_RETURN_IF_ERROR(WarmUp(compiler));
  Benchmark benchmark(compiler, {json, profile, check, device->toolchain().matrix_unit()});
  absl::Status status = benchmark.MeasureAll(workloads);
  if (wanted("capture")) status.Update(benchmark.MeasureCapture());
  if (wanted("huge")) status.Update(benchmark.MeasureHuge());
  return status;
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  const absl::Status status = lockstep::Main({argv + 1, argv + argc});
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}

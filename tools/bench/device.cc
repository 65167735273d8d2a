// Times kernels and graph capture on the fastest backend present, and checks every bit of their
// results against the reference.
//
//   device [--json] [--profile] [NAME|SET]...
//
// Arguments choose from tools/bench/workloads.cc; `capture` and `huge` are two more. --json writes
// an object on each line, and --profile also times each kernel.

#include <unistd.h>

#include <algorithm>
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

struct Prepared {
  Workload workload;
  Graph graph;
  std::vector<Tensor> expected;
};

absl::StatusOr<Prepared> Prepare(const Workload& workload) {
  LS_ASSIGN_OR_RETURN(Graph graph, ParseGraph(workload.graph));
  LS_RETURN_IF_ERROR(FillMissingInputs(graph, 0));
  LS_ASSIGN_OR_RETURN(const RunResult expected, Evaluate(graph, graph.InputData()));
  return Prepared{workload, std::move(graph), Flatten(expected)};
}

std::string Json(const Prepared& prepared, const Timed& timed, bool exact) {
  const Graph& graph = prepared.graph;
  std::vector<std::string> inputs;
  int64_t bytes = 0;
  for (int input : graph.Inputs()) {
    const TensorType& type = graph.nodes[input].type();
    inputs.push_back(
        absl::StrFormat(R"({"dtype": "%s", "shape": [%s], "grad": %s})", NameOf(type.dtype),
                        absl::StrJoin(type.shape, ", "),
                        std::ranges::count(graph.GradientInputs(), input) > 0 ? "true" : "false"));
    bytes += type.bytes();
  }
  for (const Tensor& result : prepared.expected) bytes += result.type().bytes();
  return absl::StrFormat(
      R"({"name": "%s", "set": "%s", "kind": "%s", "inputs": [%s], "bytes": %d, "kernels": %d, )"
      R"("microseconds": %.1f, "compile_seconds": %.3f, "exact": %s})",
      prepared.workload.name, prepared.workload.set, prepared.workload.kind, Join(inputs), bytes,
      timed.kernels, timed.microseconds, timed.compile_seconds, exact ? "true" : "false");
}

class Benchmark {
 public:
  Benchmark(Compiler& compiler, bool json, bool profile)
      : compiler_(compiler), json_(json), profile_(profile) {}

  // The reference is slow, so as many are prepared at once as memory holds. Nothing else runs
  // while kernels are timed.
  absl::Status MeasureAll(const std::vector<Workload>& workloads) {
    const size_t at_once =
        std::max<int64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / kBytesForWorkload, 1);
    absl::Status status;
    for (size_t first = 0; first < workloads.size(); first += at_once) {
      std::vector<std::future<absl::StatusOr<Prepared>>> batch;
      for (size_t i = first; i < std::min(first + at_once, workloads.size()); ++i)
        batch.push_back(std::async(std::launch::async, Prepare, workloads[i]));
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
          Prepare({.name = capture ? "captured" : "not_captured", .graph = text + "return v100"}),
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
    LS_ASSIGN_OR_RETURN(const Timed timed, Time(compiler_, prepared->graph, launches, profile_));
    const bool exact = std::ranges::equal(Flatten(timed.result), prepared->expected, Identical);
    const std::string& name = prepared->workload.name;
    if (json_) {
      std::puts(Json(*prepared, timed, exact).c_str());
    } else {
      std::printf("%-20s %10.1f us %4zu kernels  compiled in %.2f s  %s\n", name.c_str(),
                  timed.microseconds, timed.kernels, timed.compile_seconds,
                  exact ? "exact" : "WRONG");
    }
    for (const auto& [step, microseconds] : timed.profile)
      std::fprintf(json_ ? stderr : stdout, "%31.1f us  %s\n", microseconds, step.c_str());
    std::fflush(stdout);
    return exact ? absl::OkStatus() : Internal(name, " has wrong bits");
  }

  Compiler& compiler_;
  const bool json_, profile_;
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
  const bool json = std::erase(names, "--json") > 0, profile = std::erase(names, "--profile") > 0;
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
  Benchmark benchmark(compiler, json, profile);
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

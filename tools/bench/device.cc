// Times kernels and graph capture on the fastest backend present, and checks their bits against the
// reference. Arguments choose workloads by name; `capture` and `huge` are two more.

#include <algorithm>
#include <cstdio>

#include "compiler/compiler.h"
#include "compiler/reference/evaluate.h"
#include "compiler/text/parser.h"
#include "harness/generator/generator.h"
#include "harness/target/target.h"

namespace lockstep {
namespace {

struct Workload {
  const char* name;
  const char* graph;
};

constexpr Workload kWorkloads[] = {
    {"bias_gelu",
     "input x: f32[16384,4096]\ninput b: f32[4096]\ns = add(x, b)\ny = gelu(s)\nreturn y"},
    {"bias_gelu_bf16",
     "input x: bf16[16384,4096]\ninput b: bf16[4096]\ns = add(x, b)\ny = gelu(s)\nreturn y"},
    {"softmax", "input x: f32[16384,4096]\ny = softmax(x)\nreturn y"},
    {"layer_norm",
     "input x: f32[16384,4096]\ninput w: f32[4096]\ninput b: f32[4096]\ny = layer_norm(x, w, "
     "b)\nreturn y"},
    {"cross_entropy",
     "input x: f32[8192,32000]\ninput t: i64[8192]\ny = cross_entropy(x, t)\nreturn y"},
    {"column_sum", "input x: f32[16384,4096]\ny = sum(x, axes=[0])\nreturn y"},
    {"whole_sum", "input x: f32[16384,4096]\ny = sum(x)\nreturn y"},
    {"transpose_add",
     "input x: f32[8192,8192]\ninput z: f32[8192,8192]\nt = permute(x, perm=[1,0])\ny = add(t, "
     "z)\nreturn y"},
    {"matmul", "input a: f32[4096,4096]\ninput b: f32[4096,4096]\ny = matmul(a, b)\nreturn y"},
};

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

struct Timed {
  double compile_seconds, microseconds;
  size_t kernels;
  RunResult result;
};

// The median over rounds of back-to-back launches, on the wall clock.
absl::StatusOr<Timed> Time(Compiler& compiler, const Graph& graph, int launches) {
  Timed timed = {Now()};
  LS_ASSIGN_OR_RETURN(const auto compiled,
                      compiler.Compile(graph, {.on_plan = [&](const Plan& plan) {
                                         timed.kernels += plan.steps.size();
                                       }}));
  timed.compile_seconds = Now() - timed.compile_seconds;
  auto* program = dynamic_cast<DeviceExecutable*>(compiled.get());
  if (program == nullptr) return Invalid("the reference has no kernels to time");
  LS_RETURN_IF_ERROR(program->SetInputs(graph.InputData()));
  std::vector<double> rounds;
  for (int round = 0; round < 9; ++round) {
    const double start = Now();
    for (int i = 0; i < launches; ++i) LS_RETURN_IF_ERROR(program->Launch());
    LS_RETURN_IF_ERROR(program->device().Synchronize());
    rounds.push_back((Now() - start) * 1e6 / launches);
  }
  std::sort(rounds.begin(), rounds.end());
  timed.microseconds = rounds[rounds.size() / 2];
  LS_ASSIGN_OR_RETURN(timed.result, program->Fetch());
  return timed;
}

absl::Status Report(const char* name, const Timed& timed, const std::vector<Tensor>& expected) {
  const bool exact = std::ranges::equal(Flatten(timed.result), expected, Identical);
  std::printf("%-16s %10.1f us %4zu kernels  compiled in %.2f s  %s\n", name, timed.microseconds,
              timed.kernels, timed.compile_seconds, exact ? "exact" : "WRONG");
  std::fflush(stdout);
  return exact ? absl::OkStatus() : Internal(name, " has wrong bits");
}

absl::Status Measure(Compiler& compiler, const char* name, const std::string& text, int launches) {
  LS_ASSIGN_OR_RETURN(Graph graph, ParseGraph(text));
  LS_RETURN_IF_ERROR(FillMissingInputs(graph, 0));
  LS_ASSIGN_OR_RETURN(const Timed timed, Time(compiler, graph, launches));
  LS_ASSIGN_OR_RETURN(const RunResult expected, Evaluate(graph, graph.InputData()));
  return Report(name, timed, Flatten(expected));
}

// A hundred kernels too small to take longer than their launch.
absl::Status MeasureCapture(Compiler& compiler) {
  std::string text = "input w: f32[8,8]\ninput v0: f32[8,8]\n";
  for (int i = 0; i < 100; ++i)
    absl::StrAppend(&text, "p", i, " = matmul(v", i, ", w)\nv", i + 1, " = tanh(p", i, ")\n");
  for (bool capture : {false, true}) {
    compiler.options().config.capture = capture;
    LS_RETURN_IF_ERROR(
        Measure(compiler, capture ? "captured" : "not_captured", text + "return v100", 100));
  }
  return absl::OkStatus();
}

absl::Status MeasureHuge(Compiler& compiler) {
  LS_ASSIGN_OR_RETURN(const Graph graph, ParseGraph(kHuge));
  LS_ASSIGN_OR_RETURN(const Timed timed, Time(compiler, graph, 1));
  // Each 128 elements are 0, 2, ..., 254.
  return Report("huge", timed,
                {Tensor::OfInts({DType::kU8, {1}}, {254}),
                 Tensor::OfInts({DType::kI64, {}}, {3'000'000'000 * 127}),
                 Tensor::OfDoubles({DType::kF32, {}}, {0.5})});
}

absl::Status Main(const std::vector<std::string>& names) {
  LS_ASSIGN_OR_RETURN(Config config, ConfigFromEnvironment());
  config.cache = false;
  Compiler compiler({config});
  LS_ASSIGN_OR_RETURN(const std::shared_ptr<Device> device, compiler.OpenDevice(config.backend));
  std::puts(device->Describe().c_str());
  const auto wanted = [&](const char* name) {
    return names.empty() || std::ranges::count(names, name) > 0;
  };
  absl::Status status;
  for (const Workload& workload : kWorkloads) {
    if (wanted(workload.name)) status.Update(Measure(compiler, workload.name, workload.graph, 20));
  }
  if (wanted("capture")) status.Update(MeasureCapture(compiler));
  if (wanted("huge")) status.Update(MeasureHuge(compiler));
  return status;
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  const absl::Status status = lockstep::Main({argv + 1, argv + argc});
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}

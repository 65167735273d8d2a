#include "tools/bench/timing.h"

#include <algorithm>

#include "compiler/base/names.h"
#include "compiler/process/cores.h"
#include "compiler/text/parser.h"

namespace lockstep {
namespace {

absl::StatusOr<double> MedianMicroseconds(Device& device, const Action& launch, int launches) {
  std::vector<double> rounds;
  for (int round = 0; round < 9; ++round) {
    const double start = Now();
    for (int i = 0; i < launches; ++i) LS_RETURN_IF_ERROR(launch());
    LS_RETURN_IF_ERROR(device.Synchronize());
    rounds.push_back((Now() - start) * 1e6 / launches);
  }
  std::sort(rounds.begin(), rounds.end());
  return rounds[rounds.size() / 2];
}

}  // namespace

absl::Status WarmUp(Compiler& compiler) {
  std::string text;
  std::vector<std::string> outputs;
  for (int i = 0, cores = UsableCores(); i < cores; ++i) {
    outputs.push_back(absl::StrCat("y", i));
    absl::StrAppend(&text, "input x", i, ": f32[", 1024 + i, ",1024]\ny", i, " = sum(x", i,
                    ", axes=[1])\n");
  }
  LS_ASSIGN_OR_RETURN(const Graph graph, ParseGraph(text + "return " + Join(outputs)));
  return compiler.Compile(graph).status();
}

absl::StatusOr<Timed> Time(Compiler& compiler, const Graph& graph, int launches, bool profile) {
  Timed timed;
  const double start = Now();
  LS_ASSIGN_OR_RETURN(const auto compiled, compiler.Compile(graph));
  timed.compile_seconds = Now() - start;
  auto* program = dynamic_cast<DeviceExecutable*>(compiled.get());
  if (program == nullptr) return Invalid("the reference has no kernels to time");
  LS_RETURN_IF_ERROR(program->SetInputs(graph.InputData()));
  LS_ASSIGN_OR_RETURN(
      timed.microseconds,
      MedianMicroseconds(program->device(), [&] { return program->Launch(); }, launches));
  LS_ASSIGN_OR_RETURN(timed.result, program->Fetch());
  for (const auto& [name, run] : program->Steps()) {
    ++timed.kernels;
    if (!profile) continue;
    LS_ASSIGN_OR_RETURN(const double microseconds,
                        MedianMicroseconds(program->device(), run, launches));
    timed.profile.emplace_back(name, microseconds);
  }
  return timed;
}

}  // namespace lockstep

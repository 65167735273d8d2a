// Uses Lockstep as a library: builds a graph, adds an op and a pass, compiles, and runs.
//
// With the argument `careless`, the pass is wrong for negative numbers. Find it with
//
//   lockstep bisect run -- bazel-bin/tools/examples/extend careless

#include <cstdio>

#include "compiler/compiler.h"
#include "compiler/ir/expr.h"
#include "compiler/passes/pattern.h"

namespace lockstep {
namespace {

absl::StatusOr<bool> ComputesRight(bool careless) {
  CompilerOptions options;
  LS_ASSIGN_OR_RETURN(options.config, ConfigFromEnvironment());
  LS_RETURN_IF_ERROR(options.ops.Register({
      .name = "mylib::cube",
      .decompose = [](const Exprs& in, const Attrs&) { return Exprs{in[0] * in[0] * in[0]}; },
  }));
  const std::vector<Rule> rules = {{"abs_abs", "abs(abs(x))", careless ? "x" : "abs(x)"}};
  options.passes.push_back({"post_grad_passes", "my_rules", std::bind_front(ApplyRules, rules)});

  const TensorType type = {DType::kF32, {3}};
  Builder b(options.ops);
  const Expr cubes = b.Op("mylib::cube", {b.Input("x", type)});
  LS_ASSIGN_OR_RETURN(const Graph graph,
                      b.Finish({Reduce("sum", Apply("abs", Apply("abs", cubes)), {0})}));

  Compiler compiler(options);
  LS_ASSIGN_OR_RETURN(const auto program, compiler.Compile(graph));
  LS_ASSIGN_OR_RETURN(const RunResult result, program->Run({Tensor::OfDoubles(type, {1, -2, 3})}));
  std::printf("%g\n", result.outputs[0].AsDouble(0));
  return result.outputs[0].AsDouble(0) == 1 + 8 + 27;
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  const absl::StatusOr<bool> right =
      lockstep::ComputesRight(argc > 1 && std::string(argv[1]) == "careless");
  if (!right.ok()) std::fprintf(stderr, "%s\n", right.status().ToString().c_str());
  return right.value_or(false) ? 0 : 1;
}

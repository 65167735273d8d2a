// A custom backend of the kind that model servers have: it cuts a model at each attention op, runs
// those itself, and compiles the pieces between. Exits with 0 if the result is the reference's.
// A bisection goes through the backend, and names the piece:
//
//   lockstep bisect run --inject cast_chain -- bazel-bin/tools/examples/model_server

#include <cstdio>

#include "compiler/compiler.h"
#include "compiler/ir/rewriter.h"
#include "compiler/reference/evaluate.h"
#include "compiler/text/parser.h"

namespace lockstep {
namespace {

constexpr char kModel[] = R"(
  input x: f32[2,4] = [0.1, 0.2, 0.3, 0.4, -0.5, 0.6, -0.7, 0.8]
  normal = layer_norm(x)
  first = attention(normal, normal, normal)
  packed = cast(first, dtype=bf16)
  unpacked = cast(packed, dtype=f32)
  active = gelu(unpacked)
  second = attention(active, active, active)
  joined = add(second, x)
  scores = softmax(joined)
  return scores
)";

// For graphs without writes or gradients, whose nodes each have one result.
class PiecewiseProgram : public Executable {
 public:
  static absl::StatusOr<std::unique_ptr<Executable>> Compile(Compiler& compiler,
                                                             const Graph& graph) {
    auto program = std::make_unique<PiecewiseProgram>();
    program->graph_ = graph;
    for (int begin = 0, end = 0; begin < graph.size(); begin = end + 1) {
      for (end = begin; end < graph.size() && !graph.nodes[end].is("attention");) ++end;
      LS_RETURN_IF_ERROR(program->AddPiece(compiler, begin, end));
    }
    return program;
  }

  absl::StatusOr<RunResult> Run(const std::vector<Tensor>& inputs) override {
    std::vector<Tensor> values(graph_.size());
    for (size_t i = 0; i < inputs.size(); ++i) values[graph_.Inputs()[i]] = inputs[i];
    const auto take = [&](const std::vector<Value>& wanted) {
      std::vector<Tensor> tensors;
      for (Value v : wanted) tensors.push_back(values[v.node]);
      return tensors;
    };
    for (const Piece& piece : pieces_) {
      LS_ASSIGN_OR_RETURN(const RunResult result, piece.program->Run(take(piece.inputs)));
      for (size_t i = 0; i < piece.outputs.size(); ++i)
        values[piece.outputs[i]] = result.outputs[i];
      if (piece.end == graph_.size()) break;
      const Node& attention = graph_.nodes[piece.end];
      LS_ASSIGN_OR_RETURN(const auto attended,
                          EvaluateNode(graph_, attention, take(attention.operands)));
      values[piece.end] = attended[0];
    }
    return RunResult{take(graph_.outputs)};
  }

 private:
  struct Piece {
    int end;
    std::vector<Value> inputs;
    std::vector<int> outputs;
    std::unique_ptr<Executable> program;
  };

  bool UsedFrom(int node, int position) const {
    const auto is_it = [&](Value v) { return v.node == node; };
    return std::ranges::any_of(graph_.outputs, is_it) ||
           std::any_of(graph_.nodes.begin() + position, graph_.nodes.end(),
                       [&](const Node& n) { return std::ranges::any_of(n.operands, is_it); });
  }

  absl::Status AddPiece(Compiler& compiler, int begin, int end) {
    Piece piece = {end};
    Rewriter rewriter(graph_);
    Exprs outputs;
    for (int i = begin; i < end; ++i) {
      if (graph_.nodes[i].kind() == OpKind::kInput) continue;
      for (Value v : graph_.nodes[i].operands) {
        if (rewriter.Map(v).valid()) continue;
        rewriter.Remap(v, rewriter.builder().Input(graph_.name(v), graph_.type(v)));
        piece.inputs.push_back(v);
      }
      rewriter.Keep(i);
      if (!UsedFrom(i, end)) continue;
      outputs.push_back(rewriter.Map({i, 0}));
      piece.outputs.push_back(i);
    }
    LS_ASSIGN_OR_RETURN(const Graph graph, rewriter.Finish(outputs));
    LS_ASSIGN_OR_RETURN(piece.program, compiler.CompilePiece(
                                           graph, {.name = absl::StrCat("piece", pieces_.size())}));
    pieces_.push_back(std::move(piece));
    return absl::OkStatus();
  }

  Graph graph_;
  std::vector<Piece> pieces_;
};

absl::StatusOr<bool> ServesRight() {
  LS_ASSIGN_OR_RETURN(const Config config, ConfigFromEnvironment());
  Compiler compiler({.config = config, .custom_backend = PiecewiseProgram::Compile});
  LS_ASSIGN_OR_RETURN(const Graph graph, ParseGraph(kModel));
  LS_ASSIGN_OR_RETURN(const auto program, compiler.Compile(graph));
  LS_ASSIGN_OR_RETURN(const RunResult served, program->Run(graph.InputData()));
  LS_ASSIGN_OR_RETURN(const RunResult expected, Evaluate(graph, graph.InputData()));
  return Identical(served.outputs[0], expected.outputs[0]);
}

}  // namespace
}  // namespace lockstep

int main() {
  const absl::StatusOr<bool> right = lockstep::ServesRight();
  std::puts(!right.ok() ? right.status().ToString().c_str() : *right ? "right" : "wrong");
  return right.value_or(false) ? 0 : 1;
}

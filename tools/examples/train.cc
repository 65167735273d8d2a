// Trains a two-layer transformer with dropout for 100 steps to continue arithmetic progressions,
// and prints a fingerprint of its final weights. That is the same under every backend and setting:
//
//   LOCKSTEP_BACKEND=cuda LOCKSTEP_REORDER_FOR_LOCALITY_IN_TRAINING=1
//   bazel-bin/tools/examples/train

#include <cstdio>

#include "compiler/base/hash.h"
#include "compiler/compiler.h"
#include "compiler/ir/expr.h"

namespace lockstep {
namespace {

constexpr int64_t kBatch = 4, kTokens = 8, kWidth = 16, kHeads = 2, kWords = 16, kLayers = 2;
constexpr int kSteps = 100;
constexpr double kRate = 0.25;

// Builds the loss, and collects a first value for each weight.
class Model {
 public:
  absl::StatusOr<Graph> Build() {
    const Expr tokens = b_.Input("tokens", {DType::kI64, {kBatch, kTokens + 1}});
    seed_ = b_.Input("seed", {DType::kI64, {}});
    Expr x = Apply("embedding", Weight({kWords, kWidth}), Slice(tokens, 1, 0, kTokens));
    x = x + Weight({kTokens, kWidth});
    for (int layer = 0; layer < kLayers; ++layer) {
      x = x + Drop(Attend(Apply("layer_norm", x)));
      x = x + Drop(Linear(Apply("gelu", Linear(Apply("layer_norm", x), 2 * kWidth)), kWidth));
    }
    const Expr logits = Reshape(Linear(Apply("layer_norm", x), kWords), {kBatch * kTokens, kWords});
    const Expr next = Reshape(Slice(tokens, 1, 1, kTokens + 1), {kBatch * kTokens});
    return b_.Finish({Apply("backward", Apply("cross_entropy", logits, next))});
  }

  std::vector<Tensor> weights;

 private:
  Expr Weight(const Shape& shape) {
    const std::string name = absl::StrCat("w", weights.size());
    Tensor& values = weights.emplace_back(TensorType{DType::kF32, shape});
    for (int64_t i = 0; i < values.elements(); ++i) {
      values.mutable_data<float>()[i] =
          static_cast<float>(StableHash(name, i) % 1024) / 2048 - 0.25F;
    }
    return b_.Input(name, values.type(), {{"grad", true}});
  }

  Expr Linear(Expr x, int64_t width) {
    return b_.Op("linear", {x, Weight({width, x.dim(-1)}), Weight({width})});
  }

  Expr Drop(Expr x) { return b_.Op("dropout", {x, seed_}, {{"p", 0.1}}); }

  Expr Attend(Expr x) {
    const auto heads = [&] {
      return SwapAxes(Reshape(Linear(x, kWidth), {kBatch, kTokens, kHeads, kWidth / kHeads}), 1, 2);
    };
    const Expr mixed = b_.Op("attention", {heads(), heads(), heads()}, {{"causal", true}});
    return Linear(Reshape(SwapAxes(mixed, 1, 2), x.shape()), kWidth);
  }

  Builder b_;
  Expr seed_;
};

// Writes w - rate * gradient to each weight.
absl::StatusOr<Graph> UpdateGraph(const std::vector<Tensor>& weights) {
  Builder b;
  Exprs targets;
  for (const Tensor& weight : weights) targets.push_back(b.Input("", weight.type()));
  for (Expr target : targets) Apply("sub_", target, b.Input("", target.type()) * kRate);
  return b.Finish({});
}

Tensor Batch(int step) {
  std::vector<int64_t> tokens;
  for (int64_t row = 0; row < kBatch; ++row) {
    const uint64_t draw = StableHash("batch", step * kBatch + row);
    for (uint64_t i = 0; i <= kTokens; ++i)
      tokens.push_back(static_cast<int64_t>((draw / 2 + i * (1 + draw % 2)) % kWords));
  }
  return Tensor::OfInts({DType::kI64, {kBatch, kTokens + 1}}, tokens);
}

absl::Status Train() {
  LS_ASSIGN_OR_RETURN(const Config config, ConfigFromEnvironment());
  Compiler compiler({config});
  Model model;
  LS_ASSIGN_OR_RETURN(const Graph loss_graph, model.Build());
  LS_ASSIGN_OR_RETURN(const Graph update_graph, UpdateGraph(model.weights));
  LS_ASSIGN_OR_RETURN(const auto loss, compiler.Compile(loss_graph));
  LS_ASSIGN_OR_RETURN(const auto update, compiler.Compile(update_graph));
  std::vector<double> losses;
  for (int step = 0; step < kSteps; ++step) {
    std::vector<Tensor> inputs = {Batch(step), Tensor::OfInts({DType::kI64, {}}, {step})};
    inputs.insert(inputs.end(), model.weights.begin(), model.weights.end());
    LS_ASSIGN_OR_RETURN(const RunResult result, loss->Run(inputs));
    losses.push_back(result.outputs[0].AsDouble(0));
    model.weights.insert(model.weights.end(), result.gradients.begin(), result.gradients.end());
    LS_ASSIGN_OR_RETURN(const RunResult updated, update->Run(model.weights));
    model.weights = updated.mutated;
  }
  std::string bytes;
  for (const Tensor& weight : model.weights) absl::StrAppend(&bytes, weight.raw());
  std::printf("loss %.4f to %.4f, weights %s\n", losses.front(), losses.back(),
              Fingerprint(bytes).c_str());
  return losses.back() < losses.front() / 2 ? absl::OkStatus() : Internal("the loss did not halve");
}

}  // namespace
}  // namespace lockstep

int main() {
  const absl::Status status = lockstep::Train();
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.ToString().c_str());
  return status.ok() ? 0 : 1;
}

// RNN, GRU and LSTM, unrolled over time.

#include <algorithm>

#include "compiler/base/names.h"
#include "compiler/onnx/rules/rules.h"

namespace lockstep::onnx {
namespace {

// An upper bound on the nodes of one step in one direction.
constexpr int64_t kNodesPerStep = 48;

// The weights and settings of one direction.
struct Cell {
  Expr Gate(Expr all, int gate) const {
    return Slice(all, all.rank() - 1, gate * hidden, (gate + 1) * hidden);
  }
  Expr Recur(Expr h) const { return h.builder().Op("linear", {h, weight, bias}); }
  Expr Activate(int which, Expr x) const {
    if (clip) x = x.builder().Op("clamp", {x, ScalarLike(x, -*clip), ScalarLike(x, *clip)});
    return Apply(activations[which], x);
  }

  int64_t hidden = 0;
  Expr weight, bias;
  std::optional<Expr> peepholes;
  std::vector<const char*> activations;
  std::optional<double> clip;
  bool linear_before_reset = false;
};

// Each takes the projected input and the states, and returns the next states.
Exprs RnnStep(const Cell& cell, Expr x, const Exprs& state) {
  return {cell.Activate(0, x + cell.Recur(state[0]))};
}

Exprs GruStep(const Cell& cell, Expr x, const Exprs& state) {
  const Expr h = state[0], recurrent = cell.Recur(h);
  const Expr update = cell.Activate(0, cell.Gate(x, 0) + cell.Gate(recurrent, 0));
  const Expr reset = cell.Activate(0, cell.Gate(x, 1) + cell.Gate(recurrent, 1));
  const Expr memory =
      cell.linear_before_reset
          ? reset * cell.Gate(recurrent, 2)
          : h.builder().Op("linear",
                           {reset * h, Slice(cell.weight, 0, 2 * cell.hidden, 3 * cell.hidden),
                            cell.Gate(cell.bias, 2)});
  return {(1 - update) * cell.Activate(1, cell.Gate(x, 2) + memory) + update * h};
}

Exprs LstmStep(const Cell& cell, Expr x, const Exprs& state) {
  const Expr gates = x + cell.Recur(state[0]);
  const auto gate = [&](int i, Expr memory) {
    return cell.Activate(0, cell.peepholes
                                ? cell.Gate(gates, i) + cell.Gate(*cell.peepholes, i) * memory
                                : cell.Gate(gates, i));
  };
  const Expr kept = gate(2, state[1]) * state[1];
  const Expr memory = kept + gate(0, state[1]) * cell.Activate(1, cell.Gate(gates, 3));
  return {gate(1, memory) * Apply(cell.activations[2], memory), memory};
}

struct Kind {
  int gates;
  int states;
  std::vector<const char*> activations;
  Exprs (*step)(const Cell&, Expr, const Exprs&);
};

std::vector<const char*> ActivationsOf(Call& c, std::vector<const char*> ops, int direction) {
  const std::vector<std::string> given = c.Texts("activations");
  if (!c.Given("activations") ||
      !c.Require(given.size() >= (direction + 1) * ops.size(), "there are too few activations"))
    return ops;
  for (size_t i = 0; i < ops.size(); ++i) {
    const std::string& name = given[direction * ops.size() + i];
    c.Supports(name == "Relu" || name == "Tanh" || name == "Sigmoid", "activation " + Quoted(name));
    ops[i] = name == "Relu" ? "relu" : name == "Tanh" ? "tanh" : "sigmoid";
  }
  return ops;
}

Expr Row(Expr x, int64_t i) { return Squeeze(Slice(x, 0, i, i + 1), 0); }

// Returns the hidden state at every time, and then the last of each state.
Exprs RunDirection(Call& c, const Kind& kind, Expr x, int direction, bool backwards,
                   bool batch_first) {
  Builder& b = c.builder();
  const auto own = [&](int input) { return Row(Widened(c.In(input)), direction); };
  Cell cell = {.hidden = c.In(2).dim(2),
               .weight = own(2),
               .activations = ActivationsOf(c, kind.activations, direction)};
  const int64_t width = kind.gates * cell.hidden, steps = x.dim(0);
  c.Require(c.Int("hidden_size", cell.hidden) == cell.hidden && cell.weight.dim(0) == width &&
                c.In(1).dim(1) == width,
            "the weights do not fit the hidden size");
  const Expr biases = c.Has(3) ? own(3) : Full(b, {x.dtype(), {2 * width}}, 0);
  cell.bias = Slice(biases, 0, width, 2 * width);
  if (c.Given("clip")) cell.clip = c.Real("clip");
  if (kind.states == 2 && c.Has(7)) cell.peepholes = own(7);
  cell.linear_before_reset = c.Flag("linear_before_reset");
  const Shape state_shape = {x.dim(1), cell.hidden};
  Exprs state(kind.states, Full(b, {x.dtype(), state_shape}, 0));
  for (int i = 0; i < kind.states; ++i) {
    if (c.Has(5 + i))
      state[i] =
          ExpandTo(Row(Widened(batch_first ? SwapAxes(c.In(5 + i), 0, 1) : c.In(5 + i)), direction),
                   state_shape);
  }
  const Expr projected = b.Op("linear", {x, own(1), Slice(biases, 0, 0, width)});
  Exprs history(steps, b.Invalid());
  for (int64_t i = 0; i < steps && c.ok(); ++i) {
    const int64_t time = backwards ? steps - 1 - i : i;
    Exprs next = kind.step(cell, Row(projected, time), state);
    history[time] = next[0];
    if (c.Has(4)) {
      const Expr running = Unsqueeze(c.In(4), 1) > static_cast<double>(time);
      history[time] = Where(running, next[0], 0);
      for (int k = 0; k < kind.states; ++k) next[k] = Where(running, next[k], state[k]);
    }
    state = std::move(next);
  }
  state.insert(state.begin(), Stack(b, history, 0));
  return state;
}

Items Recurrent(Call& c, const Kind& kind) {
  c.Ignore("output_sequence");
  c.Supports(!c.Flag("input_forget"), "input_forget");
  const bool batch_first = c.Flag("layout");
  const std::string order = c.Choice("direction", {"forward", "reverse", "bidirectional"});
  const int directions = order == "bidirectional" ? 2 : 1;
  const Expr x = Widened(batch_first ? SwapAxes(c.In(0), 0, 1) : c.In(0));
  c.Require(x.rank() == 3 && c.In(1).dim(0) == directions,
            "takes three axes, and weights for each direction");
  c.Supports(x.dim(0) > 0, "an empty sequence");
  if (c.Has(4)) c.CheckIndex(c.In(4), 0, x.dim(0));
  if (!c.workspace().Expand(x.dim(0) * directions * kNodesPerStep)) return {};
  std::vector<Exprs> parts(1 + kind.states);
  for (int direction = 0; direction < directions; ++direction) {
    const Exprs results =
        RunDirection(c, kind, x, direction, direction == 1 || order == "reverse", batch_first);
    for (size_t i = 0; i < parts.size(); ++i) parts[i].push_back(results[i]);
  }
  Items outputs;
  for (size_t i = 0; i < parts.size(); ++i) {
    const Expr joined = Cast(Stack(c.builder(), parts[i], i == 0 ? 1 : 0), c.In(0).dtype());
    outputs.push_back(batch_first ? MoveAxis(joined, -2, 0) : joined);
  }
  return outputs;
}

}  // namespace

Rules RecurrentRules() {
  return {
      {"GRU", [](Call& c) { return Recurrent(c, {3, 1, {"sigmoid", "tanh"}, GruStep}); }},
      {"LSTM", [](Call& c) { return Recurrent(c, {4, 2, {"sigmoid", "tanh", "tanh"}, LstmStep}); }},
      {"RNN", [](Call& c) { return Recurrent(c, {1, 1, {"tanh"}, RnnStep}); }},
  };
}

}  // namespace lockstep::onnx

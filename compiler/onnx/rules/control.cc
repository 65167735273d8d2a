// Branches, loops, sequences and optionals. A graph has none of them, so they are resolved here.

#include <algorithm>
#include <utility>

#include "compiler/onnx/rules/rules.h"

namespace lockstep::onnx {
namespace {

// Computes both branches and selects. Fails unless they give tensors of the same types.
Items Select(Call& c, Expr condition, const Subgraph& yes, const Subgraph& no) {
  const auto branch = [&](const Subgraph& graph, Expr taken) {
    const std::optional<Expr> outer = c.workspace().taken;
    c.workspace().taken = outer ? *outer & taken : taken;
    Items results = c.Inline(graph, {});
    c.workspace().taken = outer;
    return results;
  };
  Items results = branch(yes, condition);
  const Items others = branch(no, ~condition);
  for (size_t i = 0; i < results.size() && c.ok(); ++i) {
    const Expr a = c.TensorOf(results[i]), b = c.TensorOf(others[i]);
    c.Require(a.type() == b.type(), "the branches differ in type");
    results[i] = Where(condition, a, b);
  }
  return results;
}

Items If(Call& c) {
  const std::optional<Subgraph> yes = c.Body("then_branch"), no = c.Body("else_branch");
  const Expr condition = AsScalar(c.In(0));
  if (!c.ok() ||
      !c.Require(yes->outputs == no->outputs, "the branches differ in their number of outputs"))
    return {};
  if (!c.workspace().folding.IsConstant(condition)) {
    const int size = c.builder().size();
    Items results = Select(c, condition, *yes, *no);
    if (c.ok()) return results;
    c.workspace().RollBack(size);
  }
  return c.Inline(c.KnownInt(condition) != 0 ? *yes : *no, {});
}

// Moves the items of `results` from `first` on to the ends of `collected`.
void Collect(Call& c, Items& results, size_t first, std::vector<Exprs>& collected) {
  for (size_t i = first; i < results.size(); ++i)
    collected[i - first].push_back(c.TensorOf(results[i]));
  results.resize(first);
}

Expr Stacked(Call& c, const Exprs& steps, int64_t axis) {
  if (!c.Supports(!steps.empty(), "collecting the results of no iterations"))
    return c.builder().Invalid();
  return Stack(c.builder(), steps, c.Axis(axis, steps[0].rank() + 1));
}

Items Loop(Call& c) {
  const std::optional<Subgraph> body = c.Body("body");
  const int64_t limit = c.Has(0) ? c.KnownInt(c.In(0)) : INT64_MAX;
  // The condition, and then the carried values.
  Items state = {c.Has(1) ? c.In(1) : c.builder().Scalar(DType::kBool, 1)};
  for (int i = 2; i < c.inputs(); ++i) state.push_back(c.Any(i));
  if (!c.ok() || !c.Require(body->outputs >= state.size(), "its body has too few outputs"))
    return {};
  std::vector<Exprs> collected(body->outputs - state.size());
  for (int64_t i = 0; i < limit && c.ok(); ++i) {
    if (c.Has(1) && c.KnownInt(c.TensorOf(state[0])) == 0) break;
    const size_t carried = state.size();
    state.insert(state.begin(), IntScalar(c.builder(), i));
    state = c.Inline(*body, state);
    Collect(c, state, carried, collected);
  }
  state.erase(state.begin());
  for (const Exprs& steps : collected) state.push_back(Stacked(c, steps, 0));
  return state;
}

Expr At(Expr x, int axis, int64_t i) { return Squeeze(Slice(x, axis, i, i + 1), axis); }

Shape ListOrZeros(Call& c, const char* name, size_t length) {
  Shape values = c.Ints(name);
  c.Require(values.empty() || values.size() == length, absl::StrCat(name, " has the wrong length"));
  values.resize(length);
  return values;
}

// `in` holds the initial states, and then the tensors to scan.
Items ScanOnce(Call& c, const Exprs& in) {
  const std::optional<Subgraph> body = c.Body("body");
  const int64_t scanned = c.Int("num_scan_inputs"), carried = std::ssize(in) - scanned;
  if (!c.ok() ||
      !c.Require(scanned >= 1 && carried >= 0 && std::cmp_less_equal(carried, body->outputs),
                 "num_scan_inputs does not fit the inputs and the body"))
    return {};
  std::vector<Exprs> collected(body->outputs - carried);
  const Shape backwards =
      ListOrZeros(c, c.opset() < 9 ? "directions" : "scan_input_directions", scanned);
  Shape axes = ListOrZeros(c, "scan_input_axes", scanned);
  const int64_t length = in[carried].dim(axes[0]);
  for (int64_t k = 0; k < scanned; ++k) {
    axes[k] = c.Axis(axes[k], in[carried + k].rank());
    c.Require(in[carried + k].dim(axes[k]) == length, "the scanned inputs differ in length");
  }
  Items state(in.begin(), in.begin() + carried);
  for (int64_t i = 0; i < length && c.workspace().Expand(2 * scanned); ++i) {
    for (int64_t k = 0; k < scanned; ++k)
      state.push_back(
          At(in[carried + k], static_cast<int>(axes[k]), backwards[k] ? length - 1 - i : i));
    state = c.Inline(*body, state);
    Collect(c, state, carried, collected);
  }
  const Shape output_axes = ListOrZeros(c, "scan_output_axes", collected.size());
  const Shape prepended = ListOrZeros(c, "scan_output_directions", collected.size());
  for (size_t k = 0; k < collected.size(); ++k) {
    if (prepended[k]) std::reverse(collected[k].begin(), collected[k].end());
    state.push_back(Stacked(c, collected[k], output_axes[k]));
  }
  return state;
}

Items Scan(Call& c) {
  if (c.opset() >= 9) return ScanOnce(c, c.AllIn());
  // The first version has a batch axis in front of everything.
  c.Supports(!c.Has(0), "sequence_lens");
  std::vector<Exprs> collected;
  for (int64_t i = 0; i < c.In(1).dim(0) && c.workspace().Expand(2 * c.inputs()); ++i) {
    Exprs in;
    for (int k = 1; k < c.inputs(); ++k) in.push_back(At(c.In(k), 0, i));
    Items results = ScanOnce(c, in);
    collected.resize(results.size());
    Collect(c, results, 0, collected);
  }
  Items results;
  for (const Exprs& rows : collected) results.push_back(Stacked(c, rows, 0));
  return results;
}

Exprs SequenceOf(Call& c, int input) {
  const Item item = c.Any(input);
  if (!c.Require(item.sequence != nullptr, "expected a sequence") ||
      !c.Spend(std::ssize(*item.sequence)))
    return {};
  return *item.sequence;
}

// A position from 0 to `last` in a sequence of `size` tensors, which defaults to `last`.
int64_t PositionOf(Call& c, int input, int64_t size, int64_t last) {
  int64_t position = c.Has(input) ? c.KnownInt(c.In(input)) : last;
  if (position < 0) position += size;
  c.Require(position >= 0 && position <= last, "the position is outside the sequence");
  return position;
}

Items SequenceAtOrErase(Call& c) {
  Exprs sequence = SequenceOf(c, 0);
  const int64_t position = PositionOf(c, 1, std::ssize(sequence), std::ssize(sequence) - 1);
  if (!c.ok()) return {};
  if (c.op() == "SequenceAt") return {sequence[position]};
  sequence.erase(sequence.begin() + position);
  return {Item::OfSequence(std::move(sequence))};
}

Items SequenceInsert(Call& c) {
  Exprs sequence = SequenceOf(c, 0);
  const int64_t position = PositionOf(c, 2, std::ssize(sequence), std::ssize(sequence));
  if (c.ok()) sequence.insert(sequence.begin() + position, c.In(1));
  return {Item::OfSequence(std::move(sequence))};
}

Items SequenceEmpty(Call& c) {
  c.Ignore("dtype");
  return {Item::OfSequence({})};
}

Items SplitToSequence(Call& c) {
  const Expr x = c.In(0);
  const int axis = c.Axis(c.Int("axis", 0), x.rank());
  const bool squeezed = !c.Flag("keepdims", true) && !c.Has(1),
             listed = c.Has(1) && c.In(1).rank() > 0;
  Shape sizes = c.Has(1) ? c.KnownInts(1) : Shape{1};
  if (!c.ok() || !c.Require(listed || sizes[0] > 0, "the size of the parts must be positive"))
    return {};
  if (!c.workspace().Expand(listed ? std::ssize(sizes) : x.dim(axis) / sizes[0])) return {};
  if (!listed) {
    const int64_t size = sizes[0];
    sizes.assign(x.dim(axis) / size, size);
    if (x.dim(axis) % size != 0) sizes.push_back(x.dim(axis) % size);
  }
  if (sizes.empty()) return {Item::OfSequence({})};
  Exprs parts = c.builder().MultiOp("split", {x}, {{"axis", axis}, {"sizes", sizes}});
  for (size_t i = 0; squeezed && i < parts.size(); ++i) parts[i] = Squeeze(parts[i], axis);
  return {Item::OfSequence(std::move(parts))};
}

Items ConcatFromSequence(Call& c) {
  const Exprs parts = SequenceOf(c, 0);
  if (!c.Require(!parts.empty(), "the sequence is empty") ||
      !c.workspace().Expand(std::ssize(parts)))
    return {};
  if (c.Flag("new_axis")) return {Stacked(c, parts, c.Int("axis"))};
  return {Concat(c.builder(), parts, c.Axis(c.Int("axis"), parts[0].rank()))};
}

Items Optional(Call& c) {
  c.Ignore("type");
  return {c.Any(0)};
}

Items OptionalGetElement(Call& c) {
  c.Require(c.Has(0), "the optional is empty");
  return {c.Any(0)};
}

}  // namespace

Rules ControlRules() {
  return {
      {"ConcatFromSequence", ConcatFromSequence},
      {"If", If},
      {"Loop", Loop},
      {"Optional", Optional},
      {"OptionalGetElement", OptionalGetElement},
      {"OptionalHasElement",
       [](Call& c) { return Items{c.builder().Scalar(DType::kBool, !c.Any(0).absent())}; }},
      {"Scan", Scan},
      {"SequenceAt", SequenceAtOrErase},
      {"SequenceConstruct", [](Call& c) { return Items{Item::OfSequence(c.AllIn())}; }},
      {"SequenceEmpty", SequenceEmpty},
      {"SequenceErase", SequenceAtOrErase},
      {"SequenceInsert", SequenceInsert},
      {"SequenceLength",
       [](Call& c) { return Items{IntScalar(c.builder(), std::ssize(SequenceOf(c, 0)))}; }},
      {"SplitToSequence", SplitToSequence},
  };
}

}  // namespace lockstep::onnx

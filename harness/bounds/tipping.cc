#include "harness/bounds/tipping.h"

#include <algorithm>

#include "compiler/ir/expr.h"
#include "compiler/reference/primitives.h"
#include "harness/bounds/noise.h"

namespace lockstep {
namespace {

using enum ScalarOp;

Tensor RanksOf(const Tensor& x, int axis) {
  const Node node = {OpRegistry().Find("sort_rank"),
                     {},
                     {{"axis", axis}, {"descending", false}},
                     {{"", {DType::kI64, x.shape()}}}};
  return EvaluatePrimitive(node, {x});
}

}  // namespace

bool Jumps(const Node& node, DType operands) {
  const ScalarOp op = node.op->scalar;
  return node.kind() == OpKind::kPointwise && IsFloat(operands) &&
         (!IsFloat(node.type().dtype) || op == kSign || op == kRem ||
          (op >= kFloor && op <= kRound));
}

Estimate WithSwings(Estimate x) {
  if (!IsFloat(x.mid.dtype()) || x.runs.empty()) return x;
  x.radius = x.radius.Clone();
  for (int64_t i = 0; i < x.mid.elements(); ++i) {
    const double swing = x.Swing(i, kTippedUp, kTippedOver);
    if (std::isfinite(swing)) x.set_radius(i, x.radius_at(i) + kSwings * swing);
  }
  return x;
}

Tensor Pushed(const Estimate& x, int k, const std::vector<bool>& close, double sign) {
  Tensor run = x.run(k).Clone();
  const Dither dither(0, 0);
  for (int64_t i = 0; i < run.elements(); ++i) {
    if (!close[i] || x.at(i).exact()) continue;
    const bool up = k == kTippedOver ? dither(static_cast<double>(i)) > 0 : k == kTippedUp;
    run.mutable_data<double>()[i] += (up ? sign : -sign) * x.radius_at(i) * (1 + 2 / kMargin);
  }
  return run;
}

Estimate Shuffled(Estimate x, int axis) {
  if (!IsFloat(x.mid.dtype()) || x.runs.empty()) return x;
  x = WithSwings(std::move(x));
  const Tensor ranks = RanksOf(x.mid, axis);
  for (int k : {kTippedUp, kTippedDown}) {
    Tensor run = x.run(k).Clone();
    for (int64_t i = 0; i < run.elements(); ++i) {
      if (x.at(i).exact() || x.at(i).open()) continue;
      run.mutable_data<double>()[i] += ((ranks.AsInt(i) + k) % 2 == 0 ? 1 : -1) * x.radius_at(i);
    }
    x.set_run(k, std::move(run));
  }
  return x;
}

Tensor TippedRanks(const Node& node, const Estimate& shuffled, int k) {
  const Tensor& x = shuffled.run(k);
  const Tensor stable = EvaluatePrimitive(node, {x});
  Tensor ranks = stable.Clone();
  ForEachSortedRow(stable, node.attrs.axis(), [&](const Shape& order) {
    for (int64_t first = 0, end = 0; first < std::ssize(order); first = end) {
      while (end < std::ssize(order) &&
             Distance(x.AsDouble(order[end]), x.AsDouble(order[first])) == 0)
        ++end;
      for (int64_t place = first; place < end; ++place) {
        const int64_t shift = k == kTippedUp ? 1 : end - first - 1;
        ranks.set_bits(order[place], k == kTippedOver
                                         ? first + end - 1 - place
                                         : first + (place - first + shift) % (end - first));
      }
    }
  });
  return ranks;
}

}  // namespace lockstep

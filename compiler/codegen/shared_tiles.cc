#include "compiler/codegen/shared_tiles.h"

#include <numeric>

namespace lockstep {
namespace {

using enum ScalarOp;

constexpr int kRun = TileLayout::kRun, kWidth = TileLayout::kWidth;

}  // namespace

SharedTiles::SharedTiles(Emitter& e, TermId operand, Nest::Operand order, Axis lines, Axis depth,
                         int stages, PointFn point_at)
    : e_(e),
      terms_(e.terms),
      operand_(operand),
      copies_(order.in_runs && e.spec.copy),
      across_(order.along_k ? lines : depth),
      along_(order.along_k ? depth : lines),
      stages_(stages),
      point_at_(std::move(point_at)),
      layout_{.along_k = order.along_k, .panel = across_.tile * kWidth},
      elements_(static_cast<int>(CeilDivide(along_.tile, kWidth)) * layout_.panel) {
  layout_.memory = e.AddShared(terms_[operand].dtype, int64_t{stages} * elements_);
}

TermId SharedTiles::Start(TermId turn, TermId team) const {
  return terms_.Address(
      {terms_.Remainder(turn, stages_), team == kNoTerm ? terms_.Number(0) : team},
      {elements_, layout_.along_k ? kTeamRows * kWidth : layout_.panel});
}

Point SharedTiles::PointAt(TermId across, TermId along) const {
  return layout_.along_k ? point_at_(across, along) : point_at_(along, across);
}

void SharedTiles::Fetch(TermId turn, TermId line_tile, TermId depth_tile) {
  const int in_row = along_.tile / kRun, runs = across_.tile * in_row;
  const int threads = static_cast<int>(terms_[e_.thread].high) + 1;
  for (int first = 0; first < runs; first += threads) {
    const Emitter::Bounded own = e_.Bound(terms_.Plus(e_.thread, first), runs);
    const TermId row = terms_.Quotient(own.index, in_row),
                 run = terms_.Remainder(own.index, in_row);
    const TermId swizzled = terms_.Clamp(
        terms_.Op(kXor, terms_.Remainder(run, kRun), terms_.Remainder(row, kRun)), 0, kRun - 1);
    const Run place = {terms_.MulAdd(layout_.along_k ? line_tile : depth_tile, across_.tile, row),
                       terms_.MulAdd(layout_.along_k ? depth_tile : line_tile, in_row, run),
                       terms_.Address({Start(turn), terms_.Quotient(run, kRun), row, swizzled},
                                      {1, layout_.panel, kWidth, kRun}),
                       own.inside};
    copies_ ? CopyRun(place) : GatherRun(place);
  }
}

void SharedTiles::CopyRun(const Run& run) {
  const Emitter::Bounded across = e_.Bound(run.across, across_.whole),
                         number = e_.Bound(run.number, CeilDivide(along_.whole, kRun));
  const TermId first = terms_.MulAdd(number.index, kRun, terms_.Number(0));
  Point point = PointAt(across.index, first);
  const MaskedLoad from = AsMaskedLoad(terms_, terms_.Substitute(operand_, point.terms));
  TermId inside = e_.faults(Fault::kUnitTileTail) ? kNoTerm : e_.Both(across.inside, number.inside);
  for (TermId condition : from.conditions) inside = e_.Both(inside, condition);
  const TermId left = terms_.Clamp(terms_.MulAdd(first, -1, terms_.Number(along_.whole)), 0, kRun);
  TermId count = terms_.Cast(left, DType::kI32);
  if (inside != kNoTerm) count = terms_.Op(kWhere, inside, count, terms_.Constant(DType::kI32, 0));
  e_.Copy(layout_.memory, run.address, from.load, count, run.mine);
}

void SharedTiles::GatherRun(const Run& run) {
  const Emitter::Bounded across = e_.Bound(run.across, across_.whole);
  const int width = e_.spec.vectorize ? static_cast<int>(std::gcd(along_.whole, kRun)) : 1;
  const Register zero = e_.Constant(terms_[operand_].dtype, 0);
  std::vector<Register> values;
  for (int i = 0; i < kRun / width; ++i) {
    const TermId number = terms_.MulAdd(run.number, kRun / width, terms_.Number(i));
    if (terms_[number].low >= along_.whole / width) {
      values.insert(values.end(), width, zero);
      continue;
    }
    const Emitter::Bounded vector = e_.Bound(number, along_.whole / width);
    std::vector<Point> points;
    points.reserve(width);
    for (int lane = 0; lane < width; ++lane)
      points.push_back(
          PointAt(across.index, terms_.MulAdd(vector.index, width, terms_.Number(lane))));
    // A line past the end only makes sums that nobody stores.
    const TermId inside = layout_.along_k ? vector.inside : across.inside;
    const bool pads = inside != kNoTerm && !e_.faults(Fault::kUnitTileTail);
    for (Register value : e_.Values(operand_, points))
      values.push_back(pads ? e_.Op(kWhere, e_.Emit(inside), value, zero) : value);
  }
  e_.StoreValues(layout_.memory, run.address, values, run.mine);
}

}  // namespace lockstep

// A row is shared by a power of two of threads, and stays in their registers. Its steps are dealt
// as
//
//   step = ((wave * vectors + vector) * lanes + lane) * width + element
//
// and the tree over them is built a bit at a time, from the lowest. So the sum has the same bits
// whatever these numbers are. Down a column there are no lanes, and each thread counts as a wave.

#include <algorithm>
#include <bit>
#include <map>

#include "compiler/codegen/layouts.h"
#include "compiler/lowering/lower.h"

namespace lockstep {
namespace {

using enum ScalarOp;

constexpr int64_t kMostThreads = 1024;
constexpr int64_t kMostElementsInThread = 32;
constexpr int64_t kColumnsInBlock = 32;
constexpr int64_t kLargeReduction = 1 << 18;

class ReductionLayout {
 public:
  ReductionLayout(Emitter& e, const Tuning& tuning) : e_(e), terms_(e.terms), exact_(tuning.exact) {
    const Nest& nest = e.nest;
    columns_ = nest.columns && nest.steps <= kMostThreads / kColumnsInBlock * kMostElementsInThread;
    width_ = columns_ ? 1 : e.VectorWidth(nest.steps);
    const auto slots = static_cast<int64_t>(std::bit_ceil<uint64_t>(nest.steps / width_));
    const int64_t wanted = tuning.work > 0                            ? tuning.work
                           : nest.rows * nest.steps < kLargeReduction ? 1
                                                                      : 16 / width_;
    int64_t team =
        std::clamp<int64_t>(slots / wanted, 1, tuning.threads / (columns_ ? kColumnsInBlock : 1));
    while (slots / team * width_ > kMostElementsInThread) team *= 2;
    vectors_ = slots / team;
    lanes_ = columns_ ? 1 : std::min<int64_t>(team, e.wave_size());
    waves_ = team / lanes_;
    const int64_t least_rows =
        std::max<int64_t>(e.wave_size() / team, columns_ ? kColumnsInBlock : 1);
    rows_ = std::max(least_rows, std::min(tuning.threads / team,
                                          CeilDivide(nest.rows, least_rows) * least_rows));
    e.SetGrid(CeilDivide(nest.rows, rows_), static_cast<int>(rows_ * team),
              absl::StrCat(columns_ ? "columns" : "rows", " of ", waves_, " waves x ", vectors_,
                           " vectors x ", lanes_, " lanes x ", width_, exact_ ? "" : ", inexact"));
    const std::vector<TermId> place = terms_.Unflatten(
        e.thread, columns_ ? Shape{waves_, rows_, 1} : Shape{rows_, waves_, lanes_});
    wave_ = place[!columns_];
    row_in_block_ = place[columns_];
    lane_ = place[2];
  }

  void Emit() {
    const Emitter::Bounded row =
        e_.Bound(terms_.MulAdd(e_.block, rows_, row_in_block_), e_.nest.rows);
    const TermId first = terms_.MulAdd(wave_, vectors_ * lanes_, lane_);
    const int64_t count = e_.nest.steps / width_;
    for (int64_t vector = 0; vector < vectors_ && vector * lanes_ < count; ++vector) {
      const Emitter::Bounded slot = e_.Bound(terms_.Plus(first, vector * lanes_), count);
      inside_.push_back(slot.inside);
      std::vector<Point>& points = groups_.emplace_back();
      for (int element = 0; element < width_; ++element) {
        points.push_back(e_.At(row.index, terms_.MulAdd(slot.index, width_, terms_.Number(element)),
                               e_.Both(row.inside, slot.inside)));
      }
    }
    Point whole = e_.At(row.index, terms_.Number(0), e_.Both(row.inside, e_.IsZero(first)));
    for (TermId id : e_.TermsOfKind(Term::Kind::kReduce)) {
      const Register result = Reduce(Term(terms_[id]));
      e_.Bind(whole, id, result);
      for (std::vector<Point>& points : groups_) {
        for (Point& point : points) e_.Bind(point, id, result);
      }
    }
    for (std::vector<Point>& points : groups_) e_.Stores(points, true);
    e_.Stores({&whole, 1}, false);
  }

 private:
  Register Tree(ScalarOp op, std::vector<Register> values) {
    for (size_t count = values.size(); count > 1; count /= 2) {
      for (size_t i = 0; i < count / 2; ++i)
        values[i] = e_.Op(op, values[2 * i], values[2 * i + 1]);
    }
    return values[0];
  }

  // Every op here is commutative, so both lanes of a pair get the same bits.
  Register Exchange(ScalarOp op, Register kept, Register sent, int distance) {
    if (distance >= 32 && e_.faults(Fault::kWaveWidthAssumed)) return kept;
    const Register received = e_.Shuffle(sent, distance);
    if (op == kMax && e_.faults(Fault::kMaxDropsNan))
      return e_.Op(kWhere, e_.Op(kGt, received, kept), received, kept);
    return e_.Op(op, kept, received);
  }

  // While a thread has several vectors, a pair of lanes splits them between itself, which halves
  // the work. The lane's low bits then stand for the vector's, and are combined last.
  Register AcrossLanes(ScalarOp op, std::vector<Register> values) {
    int split = 1;
    for (int distance = 1; distance < lanes_; distance *= 2) {
      if (values.size() == 1) {
        values[0] = Exchange(op, values[0], values[0], distance);
        continue;
      }
      const Register even =
          e_.Emit(e_.IsZero(terms_.Remainder(terms_.Quotient(lane_, distance), 2)));
      for (size_t i = 0; i < values.size() / 2; ++i) {
        const Register kept = e_.Op(kWhere, even, values[2 * i], values[2 * i + 1]);
        values[i] =
            Exchange(op, kept, e_.Op(kWhere, even, values[2 * i + 1], values[2 * i]), distance);
      }
      values.resize(values.size() / 2);
      split *= 2;
    }
    for (Register& value : values) {
      for (int distance = 1; distance < split; distance *= 2)
        value = Exchange(op, value, value, distance);
    }
    return Tree(op, std::move(values));
  }

  Register AcrossWaves(ScalarOp op, DType dtype, Register value) {
    if (waves_ == 1) return value;
    const auto [entry, is_new] = shared_.emplace(dtype, 0);
    if (is_new) {
      entry->second = e_.AddShared(dtype, rows_ * waves_);
    } else {
      e_.Barrier();
    }
    const auto slot = [&](TermId wave) {
      return terms_.Address({row_in_block_, wave}, columns_ ? Shape{1, rows_} : Shape{waves_, 1});
    };
    const TermId writes =
        e_.Both(e_.IsZero(lane_), e_.faults(Fault::kSharedHalfSet) ? inside_[0] : kNoTerm);
    e_.StoreValues(entry->second, slot(wave_), {&value, 1}, writes);
    if (!e_.faults(Fault::kMissingBarrier) || columns_) e_.Barrier();
    const int width = columns_ ? 1 : static_cast<int>(std::min<int64_t>(waves_, 4));
    std::vector<Register> partials;
    for (int wave = 0; wave < waves_; wave += width) {
      const Register first = e_.Load(entry->second, slot(terms_.Number(wave)), width);
      for (int i = 0; i < width; ++i) partials.push_back(first + i);
    }
    return Tree(op, std::move(partials));
  }

  Register Reduce(const Term& reduce) {
    const ScalarOp op = reduce.op;
    const Register idle = e_.Constant(
        reduce.dtype, e_.faults(Fault::kIdleLanesZero) ? 0 : ReductionIdentity(op, reduce.dtype));
    std::vector<Register> values(vectors_, idle);
    for (size_t i = 0; i < groups_.size(); ++i) {
      values[i] = Tree(op, e_.Values(reduce.args[0], groups_[i]));
      if (inside_[i] != kNoTerm) values[i] = e_.Op(kWhere, e_.Emit(inside_[i]), values[i], idle);
    }
    if (exact_ && IsFloat(reduce.dtype) && (op == kAdd || op == kMul))
      return AcrossWaves(op, reduce.dtype, AcrossLanes(op, std::move(values)));
    Register value = Tree(op, std::move(values));
    for (int distance = static_cast<int>(lanes_ / 2); distance > 0; distance /= 2)
      value = Exchange(op, value, value, distance);
    return AcrossWaves(op, reduce.dtype, value);
  }

  Emitter& e_;
  Terms& terms_;
  const bool exact_;
  bool columns_;
  int width_;
  int64_t lanes_, vectors_, waves_;  // Of one row.
  int64_t rows_;                     // In a block.
  TermId lane_, wave_, row_in_block_;
  std::vector<std::vector<Point>> groups_;  // For each vector that some thread needs.
  std::vector<TermId> inside_;
  std::map<DType, int> shared_;
};

}  // namespace

void EmitReduction(Emitter& e, const Tuning& tuning) { ReductionLayout(e, tuning).Emit(); }

}  // namespace lockstep

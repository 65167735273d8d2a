// Attention on a matrix unit, with the scores only in registers. A block takes some queries, and
// walks through the keys twice: first for each query's largest score, and then to turn the scores
// into weights and multiply those by the values.

#include <algorithm>
#include <numeric>

#include "compiler/codegen/shared_tiles.h"
#include "compiler/codegen/unit_block.h"

namespace lockstep {
namespace {

using enum ScalarOp;
using Kind = Term::Kind;

struct Tiling {
  int teams, keys, stages;
};

Tiling ChooseTiling(const Nest& nest, const Tuning& tuning) {
  if (nest.unit == MatrixUnit::kCdna3) return {1, 64, 1};
  const int64_t features = std::max(nest.inner, nest.n);
  if (features > 128) return {1, 64, 2};
  constexpr Tiling kAll[] = {{1, 64, 2}, {1, 64, 3},  {2, 64, 2},  {2, 64, 3},
                             {3, 64, 3}, {1, 128, 2}, {2, 128, 2}, {2, 32, 3}};
  if (tuning.work > 0) return kAll[(tuning.work - 1) % std::size(kAll)];
  const bool fills = nest.rows / nest.n >= 2 * kTeamRows * kMultiprocessors && nest.m > kTeamRows;
  return fills ? Tiling{2, 64, 3} : Tiling{1, 64, 2};
}

class Attention {
 public:
  Attention(Emitter& e, Tiling tiling)
      : e_(e),
        terms_(e.terms),
        nest_(e.nest),
        keys_(RoundUp(std::min<int64_t>(tiling.keys, nest_.steps), kUnitDepth)),
        depth_(RoundUp(nest_.inner, kUnitDepth)),
        tiles_(CeilDivide(nest_.steps, keys_)),
        ahead_(tiling.stages - 1),
        product_(e.TermsOfKind(Kind::kInnerDot)[0]),
        largest_(e.TermsOfKind(Kind::kReduce)[0]),
        quotient_(FindQuotient()),
        weighted_(terms_[terms_[quotient_].args[0]]),
        dtype_(terms_[weighted_.args[0]].dtype),
        block_(e, tiling.teams, RoundUp(nest_.n, kUnitDepth),
               absl::StrCat("attention of ", tiling.teams * kTeamRows, " queries to ", keys_,
                            " keys in ", tiling.stages, " stages", nest_.causal ? ", causal" : "")),
        query_(e, terms_[product_].args[0], nest_.operands[0], {block_.rows, nest_.m},
               {depth_, nest_.inner}, 1,
               [this](TermId line, TermId k) { return At(line, kNoTerm, kNoTerm, k); }),
        key_(e, terms_[product_].args[1], nest_.operands[1], {keys_, nest_.steps},
             {depth_, nest_.inner}, tiling.stages,
             [this](TermId line, TermId k) { return At(kNoTerm, kNoTerm, line, k); }),
        value_(e, weighted_.args[1], nest_.operands[2], {block_.columns, nest_.n},
               {keys_, nest_.steps}, tiling.stages,
               [this](TermId line, TermId k) { return At(kNoTerm, line, k, kNoTerm); }),
        ones_(e, terms_[terms_[quotient_].args[1]].args[1], {}, {FewestColumns(), FewestColumns()},
              {keys_, keys_}, 1, [](TermId, TermId) { return Point(); }) {}

  void Emit() {
    const TermId zero = terms_.Number(0);
    query_.Fetch(zero, block_.row_tile, zero);
    ones_.Fetch(zero, zero, zero);
    scores_ = e_.NewSums(block_.sums.SumsFor(keys_));
    const std::vector<Register> largest = FindLargest();
    e_.AwaitCopies(0);
    e_.Barrier();

    const int count = block_.sums.SumsFor(block_.columns);
    const Register sums = e_.NewSums(count),
                   totals = e_.NewSums(block_.sums.SumsFor(FewestColumns()));
    ForEachTile(/*with_values=*/true, [&](TermId tile) {
      // The unit's instruction rounds the weights.
      const std::vector<Register> weights =
          AtScores(terms_[weighted_.args[0]].args[0], tile, largest, e_.Constant(DType::kF32, 0));
      e_.Multiply({dtype_, block_.columns, keys_, false, {}, value_.layout()}, sums,
                  value_.Start(tile), weights);
      e_.Multiply({dtype_, FewestColumns(), keys_, false, {}, ones_.layout()}, totals, zero,
                  weights);
      e_.AwaitProducts(0, {sums, totals});
    });
    std::vector<Register> quotients(count);
    for (int i = 0; i < count; ++i)
      quotients[i] = e_.Op(kDiv, sums + i, totals + RowOf(i) * block_.sums.run());
    block_.Finish(quotient_, quotients, count + block_.sums.SumsFor(keys_) * 3 / 2 + 48);
  }

 private:
  int FewestColumns() const { return 4 * block_.sums.run(); }
  // Which of its rows a thread's sum is in.
  int RowOf(int i) const { return block_.sums.RowOffset(i) / 8; }

  // The sum of the weighted values, over that of the weights.
  TermId FindQuotient() const {
    const std::vector<TermId> ops = e_.TermsOfKind(Kind::kOp);
    return *std::ranges::find_if(
        ops, [&](TermId id) { return terms_[terms_[id].args[0]].kind == Kind::kDot; });
  }

  Point At(TermId row, TermId column, TermId key, TermId feature) {
    Point point = e_.At(block_.NestRow(row, column), key, kNoTerm);
    if (feature != kNoTerm && nest_.inner > 1)
      point.terms[terms_.Var(kInner, nest_.inner)] = feature;
    return point;
  }

  // Runs `body` with the products of the queries and each tile of keys in scores_.
  void ForEachTile(bool with_values, absl::FunctionRef<void(TermId)> body) {
    const TermId zero = terms_.Number(0);
    const auto fetch = [&](TermId tile) {
      key_.Fetch(tile, tile, zero);
      if (with_values) value_.Fetch(tile, zero, tile);
      e_.EndCopies();
    };
    if (ahead_ > 0) {
      fetch(e_.BeginLoop(ahead_));
      e_.EndLoop();
    }
    const TermId seen = terms_.MulAdd(block_.row_tile, block_.rows, terms_.Number(block_.rows));
    const TermId tile = e_.BeginLoop(
        tiles_, nest_.causal
                    ? terms_.Clamp(terms_.Quotient(terms_.Plus(seen, keys_ - 1), keys_), 1, tiles_)
                    : kNoTerm);
    if (ahead_ == 0) {
      e_.Barrier();
      fetch(tile);
    }
    e_.AwaitCopies(std::max(ahead_ - 1, 0));
    e_.Barrier();
    const Register start = e_.Emit(query_.Start(zero, block_.team));
    e_.Multiply({dtype_, keys_, depth_, true, query_.layout(), key_.layout()}, scores_,
                key_.Start(tile), {&start, 1});
    if (ahead_ > 0 && tiles_ > ahead_) {
      fetch(terms_.Plus(tile, ahead_));
    } else {
      e_.EndCopies();
    }
    e_.AwaitProducts(0, {scores_});
    body(tile);
    e_.EndLoop();
  }

  // A term at each of the thread's scores, or `absent` past the last key.
  std::vector<Register> AtScores(TermId term, TermId tile, const std::vector<Register>& largest,
                                 Register absent) {
    const int width = static_cast<int>(std::gcd(nest_.steps, block_.sums.run()));
    std::vector<Register> values;
    for (int i = 0; i < block_.sums.SumsFor(keys_); i += width) {
      const TermId row =
          e_.Bound(terms_.MulAdd(block_.row_tile, block_.rows, block_.Row(i)), nest_.m).index;
      const Emitter::Bounded vector =
          e_.Bound(terms_.Quotient(terms_.MulAdd(tile, keys_, block_.Column(i)), width),
                   nest_.steps / width);
      std::vector<Point> points;
      for (int lane = 0; lane < width; ++lane) {
        Point& point = points.emplace_back(
            At(row, kNoTerm, terms_.MulAdd(vector.index, width, terms_.Number(lane)), kNoTerm));
        e_.Bind(point, product_, scores_ + i + lane);
        if (!largest.empty()) e_.Bind(point, largest_, largest[RowOf(i)]);
      }
      for (Register value : e_.Values(term, points))
        values.push_back(vector.inside == kNoTerm
                             ? value
                             : e_.Op(kWhere, e_.Emit(vector.inside), value, absent));
    }
    return values;
  }

  // For each of the thread's rows.
  std::vector<Register> FindLargest() {
    const Register lowest = e_.Constant(DType::kF32, LowestBits(DType::kF32));
    std::vector<Register> largest(block_.sums.rows_in_thread());
    for (Register& own : largest) own = e_.NewVariable(lowest);
    ForEachTile(/*with_values=*/false, [&](TermId tile) {
      const std::vector<Register> scores = AtScores(terms_[largest_].args[0], tile, {}, lowest);
      std::vector<Register> now = largest;
      for (int i = 0; i < std::ssize(scores); ++i)
        now[RowOf(i)] = e_.Op(kMax, now[RowOf(i)], scores[i]);
      for (size_t row = 0; row < now.size(); ++row) e_.Assign(largest[row], now[row]);
    });
    for (Register& own : largest) {
      for (int distance : {1, 2})
        own = e_.Op(kMax, own, e_.Shuffle(own, distance * block_.sums.column_lanes()));
    }
    return largest;
  }

  Emitter& e_;
  Terms& terms_;
  const Nest& nest_;
  const int keys_, depth_;  // Of a tile.
  const int64_t tiles_;
  const int ahead_;
  const TermId product_, largest_, quotient_;
  const Term weighted_;
  const DType dtype_;
  UnitBlock block_;
  SharedTiles query_, key_, value_, ones_;
  Register scores_ = kNoRegister;
};

}  // namespace

void EmitAttention(Emitter& e, const Tuning& tuning) {
  Attention(e, ChooseTiling(e.nest, tuning)).Emit();
}

}  // namespace lockstep

// A row is shared by some threads. Its steps are dealt as
//
//   step = (((turn * waves + wave) * vectors + vector) * lanes + lane) * width + element
//
// where the last three are powers of two, and the tree over them is built a bit at a time, from the
// lowest. So the sum has the same bits whatever these numbers are. Down a column there are no
// lanes, and each thread counts as a wave.
//
// The last turn, which is usually the only one, stays in registers. Each reduction, and then the
// stores, walk the others in a loop and find them in the cache.
//
// In a nest with bands, the same threads take the rows of a band one after another.

#include <algorithm>
#include <map>
#include <numeric>

#include "compiler/codegen/band_walk.h"
#include "compiler/codegen/layouts.h"
#include "compiler/lowering/lower.h"

namespace lockstep {
namespace {

using enum ScalarOp;

constexpr int64_t kMostThreads = 1024;
constexpr int64_t kMostElementsInThread = 32;
constexpr int64_t kUsualElementsInThread = 16;
// The rest of the registers go to the columns' partial results.
constexpr int64_t kElementsInBandThread = 8;
// Each wave leaves a partial result in shared memory in each turn.
constexpr int64_t kMostTurns = 32;
// More partial results than this are dealt to the lanes of a wave.
constexpr int64_t kMostPartialsInThread = 8;
// What neighbouring lanes must cover to use a whole sector of memory.
constexpr int64_t kSectorElements = 8;

class ReductionLayout {
 public:
  ReductionLayout(Emitter& e, const Tuning& tuning) : e_(e), terms_(e.terms), exact_(tuning.exact) {
    const Nest& nest = e.nest;
    columns_ = nest.columns && nest.steps <= kMostThreads / e.wave_size() * kMostElementsInThread;
    width_ = columns_ ? 1 : e.VectorWidth(nest.steps);
    count_ = nest.steps / width_;
    const int64_t usual = nest.band > 1 ? kElementsInBandThread : kUsualElementsInThread;
    vectors_ = tuning.work > 0 ? tuning.work : e.IsLarge() ? usual / width_ : 1;
    vectors_ = std::min(vectors_, kMostElementsInThread / width_);
    if (!columns_ && nest.steps > e.config.register_elements && count_ > e.wave_size()) {
      DealInTurns();
    } else {
      DealOnce(tuning);
    }
    e.SetGrid(CeilDivide(Bands(), rows_), static_cast<int>(rows_ * waves_ * lanes_),
              absl::StrCat(columns_ ? "columns" : "rows", " of ",
                           turns_ > 1 ? absl::StrCat(turns_, " turns x ") : "", waves_, " waves x ",
                           vectors_, " vectors x ", lanes_, " lanes x ", width_,
                           nest.band > 1 ? absl::StrCat(", in bands of ", nest.band) : "",
                           exact_ ? "" : ", inexact"));
    const std::vector<TermId> place = terms_.Unflatten(
        e.thread, columns_ ? Shape{waves_, rows_, 1} : Shape{rows_, waves_, lanes_});
    wave_ = place[!columns_];
    row_in_block_ = place[columns_];
    lane_ = place[2];
    row_ = e.Bound(terms_.MulAdd(e.block, rows_, row_in_block_), Bands());
  }

  void Emit() {
    const int64_t band = e_.nest.band;
    if (band == 1) {
      MoveTo(row_.index);
      return EmitRow();
    }
    const TermId first = terms_.MulAdd(row_.index, band, terms_.Number(0));
    BandWalk walk(e_, MoveTo(first).vectors);
    const TermId number = e_.BeginLoop(band);
    const TermId next = terms_.Clamp(terms_.Plus(number, 1), 0, band - 1);
    BandWalk::Row next_row = MoveTo(terms_.MulAdd(next, 1, first)).vectors;
    walk.BeginRow(MoveTo(terms_.MulAdd(number, 1, first)).vectors, std::move(next_row));
    EmitRow();
    walk.EndRow(last_turn_.vectors, number);
    e_.EndLoop();
  }

 private:
  // What a thread works on at one time.
  struct Turn {
    TermId share;                             // The number of its wave's part of the row.
    std::vector<std::vector<Point>> vectors;  // Those that some thread needs.
    std::vector<TermId> inside;               // Whether each lies in the row.
  };

  Turn& MoveTo(TermId row) {
    row_.index = row;
    return last_turn_ = MakeTurn(terms_.Number(turns_ - 1));
  }

  void EmitRow() {
    const TermId first = terms_.MulAdd(wave_, lanes_, lane_);
    Point whole = e_.At(row_.index, terms_.Number(0), e_.Both(row_.inside, e_.IsZero(first)));
    for (TermId id : e_.TermsOfKind(Term::Kind::kReduce)) {
      const Register result = Reduce(Term(terms_[id]));
      results_.emplace_back(id, result);
      e_.Bind(whole, id, result);
      Bind(last_turn_, id, result);
    }
    if (std::ranges::any_of(e_.nest.stores, &Store::each_step)) {
      ForEachTurn([&](Turn& turn) {
        for (std::vector<Point>& points : turn.vectors) e_.Stores(points, true);
      });
    }
    e_.Stores({&whole, 1}, false);
  }

  int64_t Bands() const { return e_.nest.rows / e_.nest.band; }
  int64_t WavesNeeded() const { return CeilDivide(count_, vectors_ * lanes_); }

  void DealOnce(const Tuning& tuning) {
    const int64_t slots = CeilToPowerOfTwo(count_);
    const int64_t least_lanes = std::clamp<int64_t>(kSectorElements / width_, 1, slots);
    lanes_ = columns_ ? 1 : std::clamp<int64_t>(slots / vectors_, least_lanes, e_.wave_size());
    vectors_ = std::min(vectors_, slots / lanes_);
    const int64_t least_rows = e_.wave_size() / lanes_;
    // A second wave that is half idle is not worth a barrier.
    if (e_.nest.band == 1 && vectors_ > 1 && WavesNeeded() == 2 &&
        2 * count_ <= 3 * vectors_ * lanes_ && vectors_ * width_ < kMostElementsInThread)
      vectors_ *= 2;
    while (WavesNeeded() * lanes_ * least_rows > 2 * tuning.threads &&
           vectors_ * width_ < kMostElementsInThread && !e_.faults(Fault::kBlockTooLarge))
      vectors_ *= 2;
    waves_ = WavesNeeded();
    rows_ = std::max<int64_t>(1, std::min(tuning.threads / (waves_ * lanes_ * least_rows),
                                          CeilDivide(Bands(), least_rows))) *
            least_rows;
  }

  void DealInTurns() {
    lanes_ = e_.wave_size();
    while (vectors_ > 1 && vectors_ * lanes_ * width_ > e_.config.register_elements) vectors_ /= 2;
    while (WavesNeeded() * lanes_ > kMostTurns * kMostThreads) vectors_ *= 2;
    const int64_t held = e_.config.register_elements / (vectors_ * lanes_ * width_);
    turns_ = std::min(
        CeilDivide(WavesNeeded(), std::clamp<int64_t>(held, 1, kMostThreads / lanes_)), kMostTurns);
    waves_ = CeilDivide(WavesNeeded(), turns_);
    rows_ = 1;
  }

  Turn MakeTurn(TermId number) {
    Turn turn = {terms_.MulAdd(number, waves_, wave_)};
    const TermId first = terms_.MulAdd(turn.share, vectors_ * lanes_, lane_);
    for (int64_t vector = 0; vector < vectors_ && vector * lanes_ < count_; ++vector) {
      const Emitter::Bounded slot = e_.Bound(terms_.Plus(first, vector * lanes_), count_);
      turn.inside.push_back(slot.inside);
      std::vector<Point>& points = turn.vectors.emplace_back();
      for (int element = 0; element < width_; ++element) {
        points.push_back(e_.At(row_.index,
                               terms_.MulAdd(slot.index, width_, terms_.Number(element)),
                               e_.Both(row_.inside, slot.inside)));
      }
    }
    return turn;
  }

  void Bind(Turn& turn, TermId reduce, Register result) {
    for (std::vector<Point>& points : turn.vectors) {
      for (Point& point : points) e_.Bind(point, reduce, result);
    }
  }

  // Every other pass runs backwards, so that it starts on what was read last.
  void ForEachTurn(absl::FunctionRef<void(Turn&)> body) {
    if (turns_ > 1) {
      const TermId counter = e_.BeginLoop(turns_ - 1);
      Turn turn = MakeTurn(results_.size() % 2 == 0
                               ? counter
                               : terms_.MulAdd(counter, -1, terms_.Number(turns_ - 2)));
      for (const auto& [reduce, result] : results_) Bind(turn, reduce, result);
      body(turn);
      e_.EndLoop();
    }
    body(last_turn_);
  }

  // An odd one out moves up a level as it is.
  Register Tree(ScalarOp op, std::vector<Register> values) {
    for (size_t count = values.size(); count > 1; count = (count + 1) / 2) {
      for (size_t i = 0; i < count; i += 2)
        values[i / 2] = i + 1 < count ? e_.Op(op, values[i], values[i + 1]) : values[i];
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

  Register WithinWave(const Term& reduce, Turn& turn, Register idle) {
    const ScalarOp op = reduce.op;
    std::vector<Register> values;
    for (size_t i = 0; i < turn.vectors.size(); ++i) {
      const Register value = Tree(op, e_.Values(reduce.args[0], turn.vectors[i]));
      values.push_back(
          turn.inside[i] == kNoTerm ? value : e_.Op(kWhere, e_.Emit(turn.inside[i]), value, idle));
    }
    if (exact_ && IsFloat(reduce.dtype) && (op == kAdd || op == kMul)) {
      values.resize(vectors_, idle);
      return AcrossLanes(op, std::move(values));
    }
    Register value = Tree(op, std::move(values));
    for (int distance = static_cast<int>(lanes_ / 2); distance > 0; distance /= 2)
      value = Exchange(op, value, value, distance);
    return value;
  }

  // Where the partial result of one share of this thread's row lies in shared memory.
  TermId Slot(TermId share) {
    return terms_.Address({row_in_block_, share},
                          columns_ ? Shape{1, rows_} : Shape{turns_ * waves_, 1});
  }

  Register AcrossShares(ScalarOp op, int memory, Register idle) {
    const int64_t shares = turns_ * waves_;
    std::vector<Register> partials;
    if (columns_ || shares <= kMostPartialsInThread) {
      const int width = columns_ ? 1 : static_cast<int>(std::gcd(shares, 4));
      for (int share = 0; share < shares; share += width) {
        const Register first = e_.Load(memory, Slot(terms_.Number(share)), width);
        for (int i = 0; i < width; ++i) partials.push_back(first + i);
      }
      return Tree(op, std::move(partials));
    }
    const int64_t lanes = std::min(lanes_, CeilToPowerOfTwo(shares)),
                  each = CeilToPowerOfTwo(shares) / lanes;
    for (int64_t i = 0; i < each; ++i) {
      const Emitter::Bounded share =
          e_.Bound(terms_.MulAdd(terms_.Remainder(lane_, lanes), each, terms_.Number(i)), shares);
      const Register value = e_.Load(memory, Slot(share.index));
      partials.push_back(
          share.inside == kNoTerm ? value : e_.Op(kWhere, e_.Emit(share.inside), value, idle));
    }
    Register value = Tree(op, std::move(partials));
    for (int distance = 1; distance < lanes; distance *= 2)
      value = Exchange(op, value, value, distance);
    return value;
  }

  Register Reduce(const Term& reduce) {
    const Register idle = e_.Constant(
        reduce.dtype,
        e_.faults(Fault::kIdleLanesZero) ? 0 : ReductionIdentity(reduce.op, reduce.dtype));
    if (turns_ * waves_ == 1) return WithinWave(reduce, last_turn_, idle);
    // In a band each reduction has its own memory, and another's barrier lies between two uses.
    const bool in_band = e_.nest.band > 1;
    const bool reused =
        in_band ? e_.TermsOfKind(Term::Kind::kReduce).size() == 1 : shared_.contains(reduce.dtype);
    if (in_band || !reused)
      shared_[reduce.dtype] = e_.AddShared(reduce.dtype, rows_ * turns_ * waves_);
    const int memory = shared_[reduce.dtype];
    // The last reduction's partial results must be read before they are overwritten. Without a loop
    // the barrier can wait until this thread has its own.
    if (reused && turns_ > 1) e_.Barrier();
    ForEachTurn([&](Turn& turn) {
      const Register partial = WithinWave(reduce, turn, idle);
      if (reused && turns_ == 1) e_.Barrier();
      const TermId writes = e_.faults(Fault::kSharedHalfSet)
                                ? e_.Both(e_.IsZero(terms_.Plus(lane_, 1 - lanes_)), turn.inside[0])
                                : e_.IsZero(lane_);
      e_.StoreValues(memory, Slot(turn.share), {&partial, 1}, writes);
    });
    if (!e_.faults(Fault::kMissingBarrier) || columns_) e_.Barrier();
    return AcrossShares(reduce.op, memory, idle);
  }

  Emitter& e_;
  Terms& terms_;
  const bool exact_;
  bool columns_;
  int width_;
  int64_t count_;                                // The vectors in a row.
  int64_t lanes_, vectors_, waves_, turns_ = 1;  // Of one row.
  int64_t rows_;                                 // In a block.
  TermId lane_, wave_, row_in_block_;
  Emitter::Bounded row_;
  Turn last_turn_;
  std::vector<std::pair<TermId, Register>> results_;  // Of the reductions so far.
  std::map<DType, int> shared_;
};

}  // namespace

void EmitReduction(Emitter& e, const Tuning& tuning) { ReductionLayout(e, tuning).Emit(); }

}  // namespace lockstep

// A block computes a tile of the result. It walks along k a slab at a time, through shared memory,
// and fetches the next slab while it works on this one. Each sum is still one fma chain in the
// order of k, held by one thread.

#include <algorithm>

#include "compiler/codegen/layouts.h"
#include "compiler/lowering/lower.h"

namespace lockstep {
namespace {

constexpr int kWidth = 4;
struct Tiling {
  int threads, vectors;  // Along each side of the tile.
  int slab;
  int resident_blocks;

  int side() const { return threads * vectors * kWidth; }
};

constexpr Tiling kSmall = {8, 1, 16, 0}, kMedium = {8, 2, 16, 6}, kLarge = {16, 2, 8, 2};
// Eight-byte sums take twice the registers.
constexpr Tiling kWide = {16, 1, 16, 0};

int64_t Blocks(const Nest& nest, const Tiling& tiling) {
  return nest.rows / (nest.m * nest.n) * CeilDivide(nest.m, tiling.side()) *
         CeilDivide(nest.n, tiling.side());
}

// A sum cannot be split along k, so a small result needs small tiles to fill a GPU. The counts are
// where the tilings cross on an H100.
Tiling ChooseTiling(const Nest& nest, DType dtype, const Tuning& tuning) {
  const int64_t least_side = std::min(nest.m, nest.n);
  const bool medium = tuning.work > 0 ? tuning.work > 1
                                      : least_side > kSmall.side() && Blocks(nest, kMedium) >= 190;
  const bool large = tuning.work > 0 ? tuning.work > 4
                                     : least_side > kMedium.side() && nest.steps >= 1024 &&
                                           Blocks(nest, kLarge) >= 1000;
  return !medium ? kSmall : ByteSize(dtype) > 4 ? kWide : large ? kLarge : kMedium;
}

// The rows or the columns of the result, and the operand that runs along them.
struct Side {
  int64_t size;  // In the whole matrix.
  int threads;
  int vectors;  // For each thread.
  TermId operand = kNoTerm;
  TermId start = kNoTerm, thread = kNoTerm;
  bool along_k = false;  // Neighbours in memory are neighbours along k.
  int shared = 0;
  std::vector<Register> fetched;

  int tile() const { return threads * vectors * kWidth; }
  // Padded, so that a transposing store spreads over the banks.
  int pitch() const { return tile() + kWidth; }
};

class TiledMatmul {
 public:
  TiledMatmul(Emitter& e, const Tuning& tuning, TermId dot)
      : e_(e), terms_(e.terms), nest_(e.nest), dot_(dot), dtype_(e.terms[dot].dtype) {
    const Tiling tiling = ChooseTiling(nest_, dtype_, tuning);
    const int threads = tiling.threads, tile = tiling.side();
    slab_ = tiling.slab;
    sides_[0] = {nest_.m, threads, tiling.vectors, terms_[dot].args[0]};
    sides_[1] = {nest_.n, threads, tiling.vectors, terms_[dot].args[1]};
    threads_ = threads * threads;
    e.SetGrid(Blocks(nest_, tiling), threads_,
              absl::StrCat("tiles of ", tile, " x ", tile, " x ", slab_));
    e.set_resident_blocks(tiling.resident_blocks);
    const std::vector<TermId> block = terms_.Unflatten(
        e.block,
        {nest_.rows / (nest_.m * nest_.n), CeilDivide(nest_.m, tile), CeilDivide(nest_.n, tile)});
    // Any four neighbours form a square, so that pairs of them share each read of shared memory.
    const std::vector<TermId> digit =
        terms_.Unflatten(e.thread, {threads / 4, threads / 8, 2, 8, 2});
    const TermId thread[] = {terms_.Address({digit[0], digit[2], digit[4]}, {4, 2, 1}),
                             terms_.MulAdd(digit[1], 8, digit[3])};
    batch_ = block[0];
    for (int s : {0, 1}) {
      sides_[s].start = terms_.MulAdd(block[1 + s], tile, terms_.Number(0));
      sides_[s].thread = thread[s];
      sides_[s].along_k = RunsAlongK(sides_[s].operand);
      sides_[s].shared = e.AddShared(dtype_, int64_t{slab_} * sides_[s].pitch());
    }
  }

  void Emit() {
    const int height = sides_[0].vectors * kWidth, width = sides_[1].vectors * kWidth;
    std::vector<Register> sums(static_cast<size_t>(height) * width);
    for (Register& sum : sums) sum = e_.NewVariable(e_.Constant(dtype_, 0));
    for (int s : {0, 1}) {
      for (Register value : Fetch(s, terms_.Number(0)))
        sides_[s].fetched.push_back(e_.NewVariable(value));
    }
    const int64_t slabs = CeilDivide(nest_.steps, slab_);
    const TermId slab = e_.BeginLoop(slabs);
    for (const Side& side : sides_) Publish(side);
    for (int s : {0, 1}) {
      const std::vector<Register> next = Fetch(s, e_.Bound(terms_.Plus(slab, 1), slabs).index);
      for (size_t i = 0; i < next.size(); ++i) e_.Assign(sides_[s].fetched[i], next[i]);
    }
    e_.Barrier();
    const TermId k = e_.BeginLoop(slab_);
    const std::vector<Register> a = Fragment(sides_[0], k), b = Fragment(sides_[1], k);
    for (int i = 0; i < height * width; ++i)
      e_.Assign(sums[i], e_.MultiplyAdd(a[i / width], b[i % width], sums[i]));
    e_.EndLoop();
    e_.Barrier();
    e_.EndLoop();
    for (int i = 0; i < height * width; i += kWidth) Finish(i / width, i % width, &sums[i]);
  }

 private:
  bool RunsAlongK(TermId operand) {
    const TermId step = terms_.Var(kStep, nest_.steps);
    for (TermId id : terms_.Reachable({operand})) {
      if (terms_[id].kind != Term::Kind::kLoad) continue;
      const TermId rest = terms_.MulAdd(step, -1, terms_[id].args[0]);
      if (std::ranges::count(terms_.Reachable({rest}), step) == 0) return true;
    }
    return false;
  }

  // Where, as {k, position in the tile}, an element of a thread's share of a slab lies.
  std::pair<TermId, TermId> Place(const Side& side, int element) {
    const TermId vector = terms_.Plus(e_.thread, int64_t{element / kWidth} * threads_);
    const int run = (side.along_k ? slab_ : side.tile()) / kWidth;
    const TermId outer = terms_.Quotient(vector, run);
    const TermId inner =
        terms_.MulAdd(terms_.Remainder(vector, run), kWidth, terms_.Number(element % kWidth));
    return side.along_k ? std::pair(inner, outer) : std::pair(outer, inner);
  }

  // Keeps a vector whole where the size allows it.
  Emitter::Bounded BoundVector(TermId index, int64_t size) {
    const TermId element = terms_.Remainder(index, kWidth);
    if (size % kWidth != 0 || !terms_[element].is_number()) return e_.Bound(index, size);
    const Emitter::Bounded vector = e_.Bound(terms_.Quotient(index, kWidth), size / kWidth);
    return {terms_.MulAdd(vector.index, kWidth, element), vector.inside};
  }

  std::vector<Register> Fetch(int s, TermId slab) {
    const Side& side = sides_[s];
    // Past the end of k, the product is -0 * +0, which changes no sum.
    const Register padding =
        e_.Constant(dtype_, s == 0 ? ReductionIdentity(ScalarOp::kAdd, dtype_) : 0);
    std::vector<Register> values;
    for (int first = 0; first < side.tile() * slab_ / threads_; first += kWidth) {
      std::vector<Point> points;
      for (int element = first; element < first + kWidth; ++element) {
        const auto [k, position] = Place(side, element);
        const Emitter::Bounded step = BoundVector(terms_.MulAdd(slab, slab_, k), nest_.steps);
        const TermId line = BoundVector(terms_.MulAdd(position, 1, side.start), side.size).index;
        points.push_back(
            e_.At(terms_.Address({batch_, line}, {nest_.m * nest_.n, s == 0 ? nest_.n : 1}),
                  step.index, step.inside));
      }
      const std::vector<Register> loaded = e_.Values(side.operand, points);
      for (int i = 0; i < kWidth; ++i) {
        const bool pads = points[i].active != kNoTerm && !e_.faults(Fault::kMatmulTileTail);
        values.push_back(
            pads ? e_.Op(ScalarOp::kWhere, e_.Emit(points[i].active), loaded[i], padding)
                 : loaded[i]);
      }
    }
    return values;
  }

  void Publish(const Side& side) {
    const int width = side.along_k ? 1 : kWidth;
    for (int element = 0; element < std::ssize(side.fetched); element += width) {
      const auto [k, position] = Place(side, element);
      e_.StoreValues(side.shared, terms_.MulAdd(k, side.pitch(), position),
                     std::span(side.fetched).subspan(element, width), kNoTerm);
    }
  }

  // The position in the tile of one of the rows or columns that a thread computes.
  TermId Owned(const Side& side, int i) {
    return terms_.MulAdd(side.thread, kWidth,
                         terms_.Number(i / kWidth * side.threads * kWidth + i % kWidth));
  }

  std::vector<Register> Fragment(const Side& side, TermId k) {
    std::vector<Register> values;
    for (int i = 0; i < side.vectors * kWidth; i += kWidth) {
      const Register first =
          e_.Load(side.shared, terms_.MulAdd(k, side.pitch(), Owned(side, i)), kWidth);
      for (int lane = 0; lane < kWidth; ++lane) values.push_back(first + lane);
    }
    return values;
  }

  // Runs the epilogue on one vector of sums, and stores it.
  void Finish(int i, int j, const Register* sums) {
    if (i >= nest_.m || j >= nest_.n) return;
    const Emitter::Bounded row =
        e_.Bound(terms_.MulAdd(Owned(sides_[0], i), 1, sides_[0].start), nest_.m);
    std::vector<Point> points;
    for (int lane = 0; lane < kWidth; ++lane) {
      const Emitter::Bounded column =
          BoundVector(terms_.MulAdd(Owned(sides_[1], j + lane), 1, sides_[1].start), nest_.n);
      points.push_back(
          e_.At(terms_.Address({batch_, row.index, column.index}, {nest_.m * nest_.n, nest_.n, 1}),
                kNoTerm, e_.Both(row.inside, column.inside)));
      e_.Bind(points.back(), dot_, sums[lane]);
    }
    e_.Stores(points, false);
  }

  Emitter& e_;
  Terms& terms_;
  const Nest& nest_;
  const TermId dot_;
  const DType dtype_;
  int slab_, threads_;
  TermId batch_;
  Side sides_[2];
};

}  // namespace

void EmitTiledMatmul(Emitter& e, const Tuning& tuning) {
  TiledMatmul(e, tuning, e.TermsOfKind(Term::Kind::kDot)[0]).Emit();
}

}  // namespace lockstep

// Layouts in which each row belongs to one thread.

#include <algorithm>

#include "compiler/codegen/layouts.h"
#include "compiler/lowering/lower.h"

namespace lockstep {
namespace {

// A longer body has enough loads to wait for, and more copies of it only take registers.
constexpr size_t kMostRepeatedTerms = 256;
// A long scan takes so many steps at once. It has few threads, so each must keep many loads going.
constexpr int64_t kScanSteps = 32;

std::vector<Point> Neighbours(Emitter& e, const Emitter::Bounded& vector, int width, TermId step) {
  std::vector<Point> points;
  points.reserve(width);
  for (int lane = 0; lane < width; ++lane)
    points.push_back(
        e.At(e.terms.MulAdd(vector.index, width, e.terms.Number(lane)), step, vector.inside));
  return points;
}

int SetRowGrid(Emitter& e, const Tuning& tuning, int64_t items, int each, std::string layout) {
  const int threads = static_cast<int>(std::min<int64_t>(
      tuning.threads, CeilDivide(items, int64_t{each} * e.wave_size()) * e.wave_size()));
  e.SetGrid(CeilDivide(items, int64_t{threads} * each), threads, std::move(layout));
  return threads;
}

Emitter::Bounded OneRowEach(Emitter& e, Tuning tuning) {
  // With few rows, small blocks reach more of a GPU.
  if (e.nest.rows < e.config.large_elements && e.IsLarge()) tuning.threads = 64;
  const int threads = SetRowGrid(e, tuning, e.nest.rows, 1, "a loop in each thread");
  return e.Bound(e.terms.MulAdd(e.block, threads, e.thread), e.nest.rows);
}

}  // namespace

void EmitMap(Emitter& e, const Tuning& tuning) {
  const bool is_long = e.spec.terms.size() > kMostRepeatedTerms || e.nest.scatters;
  const int width = std::min(e.VectorWidth(e.nest.rows), is_long ? 4 : 8);
  const int each = is_long           ? 1
                   : tuning.work > 0 ? tuning.work
                   : !e.IsLarge()    ? 1
                   : width == 1      ? 4
                                     : 2;
  const int64_t vectors = e.nest.rows / width;
  const int threads =
      SetRowGrid(e, tuning, vectors, each, absl::StrCat(each, " x ", width, " elements a thread"));
  const TermId first = e.terms.MulAdd(e.block, int64_t{threads} * each, e.thread);
  std::vector<std::vector<Point>> groups;
  for (int64_t offset = 0; offset < std::min<int64_t>(vectors, int64_t{threads} * each);
       offset += threads) {
    const Emitter::Bounded vector = e.Bound(e.terms.Plus(first, offset), vectors);
    e.Prepare(groups.emplace_back(Neighbours(e, vector, width, kNoTerm)), false);
  }
  for (std::vector<Point>& points : groups) e.Stores(points, false);
}

void EmitSerial(Emitter& e, const Tuning& tuning) {
  const Emitter::Bounded row = OneRowEach(e, tuning);
  const std::vector<TermId> scans = e.TermsOfKind(Term::Kind::kScan);
  std::vector<Register> sums;
  for (TermId scan : scans) {
    const DType dtype = e.terms[scan].dtype;
    sums.push_back(e.NewVariable(e.Constant(dtype, ReductionIdentity(ScalarOp::kAdd, dtype))));
  }
  const bool unguarded = e.faults(Fault::kIdleLanesStore) && scans.empty();
  const int width = std::min(e.VectorWidth(e.nest.steps), 4);
  const auto take = [&](TermId first, int64_t count) {
    std::vector<std::vector<Point>> vectors(count / width);
    for (int64_t i = 0; i < count; ++i)
      vectors[i / width].push_back(
          e.At(row.index, e.terms.Plus(first, i), unguarded ? kNoTerm : row.inside));
    for (size_t i = 0; i < scans.size(); ++i) {
      Register sum = sums[i];
      for (std::vector<Point>& points : vectors) {
        const std::vector<Register> values = e.Values(e.terms[scans[i]].args[0], points);
        for (int lane = 0; lane < width; ++lane)
          e.Bind(points[lane], scans[i], sum = e.Op(ScalarOp::kAdd, sum, values[lane]));
      }
      e.Assign(sums[i], sum);
    }
    for (std::vector<Point>& points : vectors) e.Stores(points, true);
  };
  const bool is_long =
      !scans.empty() && e.nest.steps >= kScanSteps && e.spec.terms.size() <= kMostRepeatedTerms / 4;
  const int64_t each = is_long ? kScanSteps : width, turns = e.nest.steps / each;
  take(e.terms.MulAdd(e.BeginLoop(turns), each, e.terms.Number(0)), each);
  e.EndLoop();
  if (e.nest.steps % each != 0) take(e.terms.Number(turns * each), e.nest.steps % each);
}

void EmitFold(Emitter& e, const Tuning& tuning) {
  const std::vector<TermId> folds = e.TermsOfKind(Term::Kind::kFold);
  // Neighbours share a loop if they have the same count.
  const auto count_alike = [&](int width) {
    std::vector<Point> points =
        Neighbours(e, {e.terms.Var(kRow, e.nest.rows / width), kNoTerm}, width, kNoTerm);
    return std::ranges::all_of(folds, [&](TermId fold) {
      const TermId count = e.terms[fold].args[2],
                   first = e.terms.Substitute(count, points[0].terms);
      return std::ranges::all_of(
          points, [&](Point& point) { return e.terms.Substitute(count, point.terms) == first; });
    });
  };
  int width = e.VectorWidth(e.nest.rows);
  while (width > 1 && !count_alike(width)) width /= 2;
  const int64_t vectors = e.nest.rows / width;
  const int threads =
      SetRowGrid(e, tuning, vectors, 1, absl::StrCat("a fold of ", width, " elements a thread"));
  const Emitter::Bounded vector = e.Bound(e.terms.MulAdd(e.block, threads, e.thread), vectors);
  std::vector<Point> results = Neighbours(e, vector, width, kNoTerm);
  for (TermId id : folds) {
    const Term fold = e.terms[id];
    std::vector<Register> sums = e.Values(fold.args[1], results);
    for (Register& sum : sums) sum = e.NewVariable(sum);
    const TermId step =
        e.BeginLoop(e.nest.steps, e.terms.Substitute(fold.args[2], results[0].terms));
    std::vector<Point> points = Neighbours(e, vector, width, step);
    const std::vector<Register> updates = e.Values(fold.args[0], points);
    for (int i = 0; i < width; ++i)
      e.Assign(sums[i],
               fold.op == ScalarOp::kCopy ? updates[i] : e.Op(fold.op, updates[i], sums[i]));
    e.EndLoop();
    for (int i = 0; i < width; ++i) e.Bind(results[i], id, sums[i]);
  }
  e.Stores(results, false);
}

void EmitPlainMatmul(Emitter& e, const Tuning& tuning) {
  const Emitter::Bounded row = OneRowEach(e, tuning);
  Point result = e.At(row.index, kNoTerm, row.inside);
  for (TermId id : e.TermsOfKind(Term::Kind::kDot)) {
    const Term dot = e.terms[id];
    const Register sum = e.NewVariable(e.Constant(dot.dtype, 0));
    Point point = e.At(row.index, e.BeginLoop(e.nest.steps), row.inside);
    const Register a = e.Values(dot.args[0], {&point, 1})[0];
    e.Assign(sum, e.MultiplyAdd(a, e.Values(dot.args[1], {&point, 1})[0], sum));
    e.EndLoop();
    e.Bind(result, id, sum);
  }
  e.Stores({&result, 1}, false);
}

}  // namespace lockstep

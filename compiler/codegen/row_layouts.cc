// Layouts in which each row belongs to one thread.

#include <algorithm>

#include "compiler/codegen/layouts.h"
#include "compiler/lowering/lower.h"

namespace lockstep {
namespace {

int SetRowGrid(Emitter& e, const Tuning& tuning, int64_t items, int each, std::string layout) {
  const int threads = static_cast<int>(std::min<int64_t>(
      tuning.threads, CeilDivide(items, int64_t{each} * e.wave_size()) * e.wave_size()));
  e.SetGrid(CeilDivide(items, int64_t{threads} * each), threads, std::move(layout));
  return threads;
}

Emitter::Bounded OneRowEach(Emitter& e, const Tuning& tuning) {
  const int threads = SetRowGrid(e, tuning, e.nest.rows, 1, "a loop in each thread");
  return e.Bound(e.terms.MulAdd(e.block, threads, e.thread), e.nest.rows);
}

}  // namespace

void EmitMap(Emitter& e, const Tuning& tuning) {
  const int width = e.VectorWidth(e.nest.rows);
  const int each = tuning.work > 0 ? tuning.work : !e.IsLarge() ? 1 : width == 1 ? 4 : 2;
  const int64_t vectors = e.nest.rows / width;
  const int threads =
      SetRowGrid(e, tuning, vectors, each, absl::StrCat(each, " x ", width, " elements a thread"));
  const TermId first = e.terms.MulAdd(e.block, int64_t{threads} * each, e.thread);
  std::vector<std::vector<Point>> groups;
  for (int64_t offset = 0; offset < std::min<int64_t>(vectors, int64_t{threads} * each);
       offset += threads) {
    const Emitter::Bounded vector = e.Bound(e.terms.Plus(first, offset), vectors);
    std::vector<Point>& points = groups.emplace_back();
    for (int lane = 0; lane < width; ++lane)
      points.push_back(
          e.At(e.terms.MulAdd(vector.index, width, e.terms.Number(lane)), kNoTerm, vector.inside));
    e.Prepare(points, false);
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
  Point point = e.At(row.index, e.BeginLoop(e.nest.steps), unguarded ? kNoTerm : row.inside);
  for (size_t i = 0; i < scans.size(); ++i) {
    const Register sum =
        e.Op(ScalarOp::kAdd, sums[i], e.Values(e.terms[scans[i]].args[0], {&point, 1})[0]);
    e.Assign(sums[i], sum);
    e.Bind(point, scans[i], sum);
  }
  e.Stores({&point, 1}, true);
  e.EndLoop();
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

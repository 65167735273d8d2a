// A matmul on a matrix unit. A block walks along k in slabs of 64. While the unit works on one, the
// next few are on their way into a ring of tiles. Each sum stays in one register and takes the
// steps of k in order, so the tiling changes no bit.

#include <algorithm>
#include <numeric>

#include "compiler/codegen/shared_tiles.h"
#include "compiler/codegen/unit_block.h"

namespace lockstep {
namespace {

constexpr int kSlab = 64;

struct Tiling {
  int teams, columns, stages;
  // As measured on an H100: how many blocks share a multiprocessor, and how long they take together
  // over a slab and over the rest, in nanoseconds.
  int resident, slab_time, other_time;
};

constexpr Tiling kHopperTilings[] = {
    {1, 16, 8, 2, 315, 200},   {1, 32, 8, 2, 370, 300},   {1, 64, 6, 2, 450, 750},
    {1, 128, 4, 2, 540, 1750}, {2, 64, 4, 2, 735, 1900},  {2, 128, 3, 2, 890, 4600},
    {2, 128, 5, 1, 420, 3500}, {2, 256, 4, 1, 750, 5400},
};
// What fits in the 64 KiB of a CDNA3 compute unit. Their times are guessed from those above.
constexpr Tiling kCdnaTilings[] = {
    {1, 16, 2, 2, 315, 200}, {1, 64, 2, 2, 450, 750}, {2, 64, 2, 1, 370, 950}};

// A sum cannot be split along k, so a small result needs small tiles to fill a GPU.
Tiling ChooseTiling(const Emitter& e, const Tuning& tuning) {
  const Nest& nest = e.nest;
  const std::span<const Tiling> all = nest.unit == MatrixUnit::kSm90
                                          ? std::span<const Tiling>(kHopperTilings)
                                          : std::span<const Tiling>(kCdnaTilings);
  if (tuning.work > 0) return all[(tuning.work - 1) % all.size()];
  const auto time = [&](const Tiling& t) {
    const int64_t rows = int64_t{t.teams} * kTeamRows;
    const int64_t blocks =
        nest.rows / (nest.m * nest.n) * CeilDivide(nest.m, rows) * CeilDivide(nest.n, t.columns);
    // An operand that threads gather costs time for each line of a slab.
    const auto gathered = [&](int side) { return !e.spec.copy || !nest.operands[side].in_runs; };
    const int64_t slab =
        t.slab_time + 8 * t.resident * (gathered(0) * rows + gathered(1) * t.columns);
    const int64_t round = slab * CeilDivide(nest.steps, kSlab) + t.other_time;
    // A block that has a multiprocessor to itself is faster, though not twice as fast.
    const int64_t turns = CeilDivide(blocks, kMultiprocessors);
    return SaturatingMul(round, 10 * (turns / t.resident) + (turns % t.resident == 0 ? 0 : 7));
  };
  return *std::ranges::min_element(all, {}, time);
}

}  // namespace

void EmitUnitMatmul(Emitter& e, const Tuning& tuning) {
  const Nest& nest = e.nest;
  Terms& terms = e.terms;
  const TermId dot = e.TermsOfKind(Term::Kind::kDot)[0];
  const Tiling tiling = ChooseTiling(e, tuning);
  const int depth = RoundUp(std::min<int64_t>(nest.steps, kSlab), kUnitDepth);
  const int64_t slabs = CeilDivide(nest.steps, depth);
  // With enough stages, one product may still run while the next is started.
  const int running = tiling.stages >= 4 ? 1 : 0;
  const int ahead = static_cast<int>(std::min<int64_t>(tiling.stages - 1 - running, slabs));
  const int stages = slabs > ahead ? tiling.stages : ahead;

  UnitBlock block(e, tiling.teams, tiling.columns,
                  absl::StrCat("tiles of ", tiling.teams * kTeamRows, " x ", tiling.columns, " x ",
                               depth, " in ", stages, " stages"));
  SharedTiles left(
      e, terms[dot].args[0], nest.operands[0], {block.rows, nest.m}, {depth, nest.steps}, stages,
      [&](TermId line, TermId k) { return e.At(block.NestRow(line, kNoTerm), k, kNoTerm); });
  SharedTiles right(
      e, terms[dot].args[1], nest.operands[1], {block.columns, nest.n}, {depth, nest.steps}, stages,
      [&](TermId line, TermId k) { return e.At(block.NestRow(kNoTerm, line), k, kNoTerm); });
  const auto fetch = [&](TermId slab) {
    left.Fetch(slab, block.row_tile, slab);
    right.Fetch(slab, block.column_tile, slab);
    e.EndCopies();
  };
  fetch(e.BeginLoop(ahead));
  e.EndLoop();

  std::vector<Register> sums(block.sums.SumsFor(block.columns));
  std::iota(sums.begin(), sums.end(), e.NewSums(static_cast<int>(sums.size())));
  const TermId slab = e.BeginLoop(slabs);
  e.AwaitCopies((slabs > ahead ? ahead - 1 : 0) +
                (e.spec.copy && e.faults(Fault::kCopyNotAwaited)));
  e.Barrier();
  const Register start = e.Emit(left.Start(slab, block.team));
  e.Multiply(
      {terms[terms[dot].args[0]].dtype, block.columns, depth, false, left.layout(), right.layout()},
      sums[0], right.Start(slab), {&start, 1});
  if (slabs > ahead) fetch(terms.Plus(slab, ahead));
  e.AwaitProducts(running);
  e.EndLoop();
  e.AwaitProducts(0, {sums[0]});
  block.Finish(dot, sums, static_cast<int>(sums.size()) + 64);
}

}  // namespace lockstep

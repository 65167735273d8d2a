#include "compiler/codegen/unit_block.h"

#include <algorithm>
#include <numeric>

namespace lockstep {
namespace {

// Blocks that run at the same time should share their operands in the cache, so they are dealt in
// groups of up to this many along one axis.
constexpr int64_t kMostInGroup = 16;
// A thread loads for so many vectors of the epilogue before it stores one.
constexpr int64_t kVectorsAtOnce = 4;

int64_t GroupOf(int64_t count) {
  int64_t group = std::min(count, 2 * kMostInGroup);
  while (count % group != 0) --group;
  return group;
}

// The loads that the nest's stores need once `result` is known.
std::vector<TermId> LoadsBeside(Terms& terms, const Nest& nest, TermId result) {
  TermMap known = {{result, terms.Constant(DType::kF32, 0)}};
  std::vector<TermId> values;
  values.reserve(nest.stores.size());
  for (const Store& store : nest.stores) values.push_back(terms.Substitute(store.value, known));
  std::vector<TermId> loads = terms.Reachable(std::move(values));
  std::erase_if(loads, [&](TermId id) { return terms[id].kind != Term::Kind::kLoad; });
  // One whose address comes from the result was just made up by that 0.
  std::erase_if(loads, [&](TermId id) { return !known.contains(id) || known[id] != id; });
  return loads;
}

}  // namespace

UnitBlock::UnitBlock(Emitter& e, int teams, int columns, const std::string& layout)
    : sums(e.nest.unit),
      rows(teams * kTeamRows),
      columns(columns),
      e_(e),
      terms_(e.terms),
      nest_(e.nest),
      threads_(teams * sums.team_threads()) {
  const int64_t batches = nest_.rows / (nest_.m * nest_.n), down = CeilDivide(nest_.m, rows),
                across = CeilDivide(nest_.n, columns);
  e.SetGrid(batches * down * across, threads_, absl::StrCat(layout, " on ", NameOf(nest_.unit)));
  if (nest_.causal) {
    const int64_t group = GroupOf(batches);
    const std::vector<TermId> digit =
        terms_.Unflatten(e.block, {batches / group, down, across, group});
    batch = terms_.MulAdd(digit[0], group, digit[3]);
    row_tile = terms_.MulAdd(digit[1], -1, terms_.Number(down - 1));
    column_tile = digit[2];
  } else {
    const bool is_wide = across > std::min(kMostInGroup, e.config.large_elements);
    const int64_t group = is_wide ? GroupOf(down) : 1;
    const std::vector<TermId> digit =
        terms_.Unflatten(e.block, {batches, down / group, across, group});
    batch = digit[0];
    row_tile = terms_.MulAdd(digit[1], group, digit[3]);
    column_tile = digit[2];
  }
  team = terms_.Quotient(e.thread, sums.team_threads());
  first_row_ = terms_.MulAdd(
      terms_.Quotient(e.thread, sums.wave_size()), 16,
      terms_.Remainder(terms_.Quotient(e.thread, sums.row_lanes()), sums.wave_size() / 4));
  first_column_ = terms_.MulAdd(terms_.Remainder(terms_.Quotient(e.thread, sums.column_lanes()), 4),
                                sums.run(), terms_.Number(0));
}

TermId UnitBlock::NestRow(TermId row, TermId column) const {
  const TermId zero = terms_.Number(0);
  return terms_.Address({batch, row == kNoTerm ? zero : row, column == kNoTerm ? zero : column},
                        {nest_.m * nest_.n, nest_.n, 1});
}

void UnitBlock::Finish(TermId result, std::span<const Register> values, int registers) {
  // The padding spreads the rows of a wave over the banks.
  const int pitch = columns + 8;
  e_.AwaitCopies(0);
  e_.Barrier();
  const int memory = e_.AddShared(DType::kF32, int64_t{rows} * pitch, /*overlays=*/true);
  for (int i = 0; i < std::ssize(values); i += sums.run())
    e_.StoreValues(memory, terms_.MulAdd(Row(i), pitch, Column(i)), values.subspan(i, sums.run()),
                   kNoTerm);
  e_.Barrier();
  Epilogue(result, memory, pitch);
  // Each block takes 1 KiB more than it asks for.
  const int64_t resident = std::min({kSharedBytes / (e_.SharedBytes() + 1024),
                                     kRegisters / (int64_t{threads_} * registers), int64_t{4}});
  e_.set_resident_blocks(static_cast<int>(std::max<int64_t>(resident, 1)));
}

void UnitBlock::Epilogue(TermId result, int memory, int pitch) {
  const int width = e_.spec.vectorize ? static_cast<int>(std::gcd(nest_.n, 8)) : 1;
  const int64_t in_row = std::min<int64_t>(columns, nest_.n) / width,
                vectors = std::min<int64_t>(rows, nest_.m) * in_row;
  const int64_t each = std::min(CeilDivide(vectors, threads_), e_.IsLarge() ? kVectorsAtOnce : 1);
  const std::vector<TermId> loads = LoadsBeside(terms_, nest_, result);
  const TermId turn = e_.BeginLoop(CeilDivide(vectors, each * threads_));
  std::vector<std::vector<Point>> groups(each);
  for (int64_t i = 0; i < each; ++i) {
    const Emitter::Bounded own = e_.Bound(
        terms_.MulAdd(turn, each * threads_, terms_.Plus(e_.thread, i * threads_)), vectors);
    const std::vector<TermId> at = terms_.Unflatten(own.index, {vectors / in_row, in_row});
    const Emitter::Bounded row = e_.Bound(terms_.MulAdd(row_tile, rows, at[0]), nest_.m),
                           vector = e_.Bound(terms_.MulAdd(column_tile, columns / width, at[1]),
                                             nest_.n / width);
    const TermId active = e_.Both(own.inside, e_.Both(row.inside, vector.inside));
    const Register sum = e_.Load(memory, terms_.Address(at, {pitch, width}), width);
    for (int lane = 0; lane < width; ++lane) {
      const TermId column = terms_.MulAdd(vector.index, width, terms_.Number(lane));
      e_.Bind(groups[i].emplace_back(e_.At(NestRow(row.index, column), kNoTerm, active)), result,
              sum + lane);
    }
    // A division branches, and no compiler would move these loads ahead of it.
    for (TermId load : loads) e_.Values(load, groups[i]);
  }
  for (std::vector<Point>& points : groups) e_.Stores(points, false);
  e_.EndLoop();
}

}  // namespace lockstep

#include "compiler/lowering/merge_sort.h"

namespace lockstep {
namespace {

using enum ScalarOp;

// How many single elements the first map merges, and how many runs each later one.
constexpr int64_t kFirstFan = 16, kLaterFan = 4;

TermId Less(Terms& terms, TermId a, TermId b) {
  const TermId less = terms.Op(kLt, a, b);
  if (!IsFloat(terms[a].dtype)) return less;
  const TermId a_is_number = terms.Op(kEq, a, a);
  return terms.Op(kOr, less, terms.Op(kAnd, a_is_number, terms.Op(kNe, b, b)));
}

// Lines of `length` elements in sorted runs. Only a line's last run may be shorter than `run`.
struct Level {
  int64_t length, run;
  StepBuilder::RowStepFn key, from;
};

// The element's place among those of `fan` neighbouring runs.
TermId PlaceInGroup(const Lowering& l, const Level& level, int64_t fan, bool descending,
                    TermId line, TermId position) {
  Terms& terms = l.terms;
  const TermId own = level.key(line, position), run = terms.Quotient(position, level.run);
  const TermId group = terms.Quotient(run, fan), number = terms.Remainder(run, fan);
  TermId place = terms.Remainder(position, level.run);
  for (int64_t turn = 1; turn < fan; ++turn) {
    const TermId other = terms.Remainder(terms.Plus(number, turn), fan);
    const TermId lay_before =
        terms.Op(l.context.faults(Fault::kMergeUnstable) ? kGt : kLt, other, number);
    const TermId start = terms.Address({group, other}, {fan * level.run, level.run});
    const TermId before = CountPrefix(terms, level.run, [&](TermId offset) {
      const TermId at = terms.MulAdd(offset, 1, start),
                   inside = terms.Clamp(at, 0, level.length - 1);
      const TermId goes = SortsBefore(terms, level.key(line, inside), own, lay_before, descending);
      return inside == at ? goes : terms.Op(kAnd, goes, terms.Op(kEq, inside, at));
    });
    place = terms.MulAdd(before, 1, place);
  }
  return place;
}

}  // namespace

TermId SortsBefore(Terms& terms, TermId other, TermId own, TermId lay_before, bool descending) {
  if (descending) std::swap(own, other);
  const TermId not_after = terms.Op(kNot, Less(terms, own, other));
  return terms.Op(kWhere, lay_before, not_after, Less(terms, other, own));
}

TermId CountPrefix(Terms& terms, int64_t length, const std::function<TermId(TermId)>& holds) {
  TermId count = terms.Number(0);
  // `count` is at most `rest` short, and no probe passes the end.
  for (int64_t rest = length; rest > 0; rest /= 2) {
    const int64_t step = (rest + 1) / 2;
    count = terms.MulAdd(AsIndex(terms, holds(terms.Plus(count, step - 1)), 1), step, count);
  }
  return count;
}

void MergeSort(const Lowering& l, const Lines& lines, const SortedFn& result) {
  Terms& terms = l.terms;
  Level level = {lines.length, 1, lines.key, [](TermId, TermId position) { return position; }};
  for (int64_t most_fan = kFirstFan;; most_fan = kLaterFan) {
    const int64_t runs = (level.length + level.run - 1) / level.run;
    const int64_t fan = std::min({runs, most_fan, l.context.config.serial_elements + 1});
    const int64_t group = fan * level.run, groups = (runs + fan - 1) / fan;
    const int64_t run = std::min(group, lines.kept);
    const int64_t length = (groups - 1) * run + std::min(level.length - (groups - 1) * group, run);

    const Index at = l.steps.RowIndex({lines.count, level.length});
    const TermId line = at[0], key = level.key(line, at[1]), from = level.from(line, at[1]);
    const TermId place = PlaceInGroup(l, level, fan, lines.descending, line, at[1]);
    const TermId to =
        terms.Clamp(terms.MulAdd(terms.Quotient(at[1], group), run, place), 0, length - 1);
    Nest nest = {.rows = lines.count * level.length, .scatters = true};
    if (groups == 1) {
      nest.stores = result(line, key, from, to);
    } else {
      const int keys = l.steps.AddScratch({terms[key].dtype, {lines.count, length}});
      const DType narrow = PositionType(lines.length);
      const int origins = l.steps.AddScratch({narrow, {lines.count, length}});
      nest.stores = {
          l.steps.StoreTo(l.steps.Element(keys, {line, to}), key),
          l.steps.StoreTo(l.steps.Element(origins, {line, to}), terms.Cast(from, narrow))};
      level = {length, run,
               [&l, keys](TermId i, TermId j) { return l.steps.Element(keys, {i, j}); },
               [&l, origins, most = lines.length - 1](TermId i, TermId j) {
                 return AsIndex(l.terms, l.steps.Element(origins, {i, j}), most);
               }};
    }
    for (Store& store : nest.stores) {
      if (run < group) store.condition = terms.Op(kLt, place, terms.Number(run));
    }
    l.steps.Add({.nest = std::move(nest)});
    if (groups == 1) return;
  }
}

}  // namespace lockstep

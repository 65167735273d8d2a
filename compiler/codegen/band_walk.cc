#include "compiler/codegen/band_walk.h"

#include <algorithm>
#include <bit>

#include "absl/container/flat_hash_set.h"

namespace lockstep {

BandWalk::BandWalk(Emitter& e, Row first) : e_(e) {
  const TermId row_variable = e.terms.Var(kRow, e.nest.rows);
  absl::flat_hash_set<Register> held;
  for (TermId load : e.TermsOfKind(Term::Kind::kLoad)) {
    const std::vector<TermId> parts = e.terms.Reachable({load});
    const auto is_reduce = [&](TermId id) { return e.terms[id].kind == Term::Kind::kReduce; };
    if (std::ranges::any_of(parts, is_reduce)) continue;
    for (size_t vector = 0; vector < first.size(); ++vector) {
      // What is the same in each row stays known inside the loop.
      const std::vector<Register> values = e.Values(load, first[vector]);
      if (!std::ranges::binary_search(parts, row_variable)) continue;
      for (size_t i = 0; i < values.size(); ++i) {
        if (held.insert(values[i]).second)
          prefetches_.push_back({load, vector, i, e.NewVariable(values[i])});
      }
    }
  }
  const size_t levels = std::countr_zero<uint64_t>(e.nest.band);
  for (const Store& store : e.nest.stores) {
    if (!store.is_band()) continue;
    for (size_t i = 0; i < first.size() * first[0].size() * levels; ++i)
      partials_.push_back(e.NewVariable(e.Constant(e.terms[store.value].dtype, 0)));
  }
}

void BandWalk::BeginRow(Row& row, Row next) {
  for (Prefetch& p : prefetches_) p.next = e_.Values(p.load, next[p.vector])[p.element];
  for (const Prefetch& p : prefetches_) e_.Assume(row[p.vector][p.element], p.load, p.variable);
}

// The levels count like the digits of the row's number. A level whose digit is 0 takes what comes
// up from below, which is a whole subtree the last time that happens.
void BandWalk::EndRow(Row& row, TermId number_in_band) {
  Terms& terms = e_.terms;
  const TermId is_last = e_.IsZero(terms.Plus(number_in_band, 1 - e_.nest.band));
  auto partial = partials_.begin();
  for (const Store& store : e_.nest.stores) {
    if (!store.is_band()) continue;
    for (std::vector<Point>& points : row) {
      std::vector<Register> values = e_.Values(store.value, points);
      for (Register& value : values) {
        for (int64_t rows = 1; rows < e_.nest.band; rows *= 2, ++partial) {
          const TermId digit = terms.Remainder(terms.Quotient(number_in_band, rows), 2);
          const Register joined = e_.Op(store.down_band, *partial, value);
          e_.Assign(*partial, e_.Op(ScalarOp::kWhere, e_.Emit(e_.IsZero(digit)), value, *partial));
          value = joined;
        }
      }
      e_.StoreAt(store, points, values, is_last);
    }
  }
  for (const Prefetch& p : prefetches_) e_.Assign(p.variable, p.next);
}

}  // namespace lockstep

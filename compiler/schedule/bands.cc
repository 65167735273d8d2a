#include "compiler/schedule/bands.h"

#include <algorithm>
#include <numeric>

namespace lockstep {
namespace {

using Kind = Term::Kind;

// A band of n rows needs log2(n) partial results for each element, all in registers.
constexpr int64_t kMostBandRows = 16;
constexpr int64_t kMostBandStores = 4;
constexpr int64_t kMostBytesOfOneLevel = 32768;
constexpr int64_t kLongestRow = 4096;
// Up to this many times large_elements, the second read comes from the cache.
constexpr int64_t kCachedSizes = 16;
// How far back to look for the kernel over the rows.
constexpr int kWindow = 8;

class BandFuser {
 public:
  BandFuser(Plan& plan, const Config& config) : plan_(plan), terms_(plan.terms), config_(config) {}

  void Visit(int index, Gate& gate) {
    Step& down = plan_.steps[index];
    if (down.host || down.nest.form != Nest::Form::kReduce ||
        down.nest.rows * down.nest.steps <= kCachedSizes * (config_.large_elements - 1) ||
        std::ranges::any_of(down.nest.stores, &Store::each_step))
      return;
    for (int k = index - 1; k >= std::max(0, index - kWindow); --k) {
      Step& along = plan_.steps[k];
      if (const std::optional<Move> move = FindMove(along, down)) {
        if (gate.Allow("band", down.name())) Apply(*move, along, down);
        return;
      }
      const auto is_read = [&](int id) { return std::ranges::binary_search(down.reads, id); };
      if (std::ranges::any_of(along.writes, is_read)) return;
    }
  }

 private:
  struct Move {
    int64_t band;
    // Each reduction down the columns, and its element in the variables of the other nest.
    std::vector<std::pair<TermId, TermId>> reductions;
  };

  std::vector<TermId> OfKind(Kind kind, std::vector<TermId> roots) const {
    std::vector<TermId> ids = terms_.Reachable(std::move(roots));
    std::erase_if(ids, [&](TermId id) { return terms_[id].kind != kind; });
    return ids;
  }

  bool SavesARead(const Nest& nest, const Move& move) const {
    const std::vector<TermId> loaded = OfKind(Kind::kLoad, nest.Roots());
    for (const auto& [reduce, element] : move.reductions) {
      for (TermId load : OfKind(Kind::kLoad, {element})) {
        if (plan_.buffers[terms_[load].a].elements() >= nest.rows * nest.steps &&
            std::ranges::binary_search(loaded, load))
          return true;
      }
    }
    return false;
  }

  bool FitsInRegisters(const Nest& nest, const Move& move) const {
    std::vector<TermId> values;
    for (const Store& store : nest.stores) {
      if (store.is_band()) values.push_back(store.value);
    }
    for (const auto& [reduce, element] : move.reductions) values.push_back(element);
    int64_t bytes = 0;
    for (TermId value : values) bytes += std::max<int64_t>(ByteSize(terms_[value].dtype), 4);
    return std::ssize(values) <= kMostBandStores && bytes * nest.steps <= kMostBytesOfOneLevel &&
           nest.steps <= std::min(kLongestRow, config_.register_elements);
  }

  // `down` is seen as [groups, its steps, columns], and `along` as [groups * those steps, columns].
  std::optional<Move> FindMove(const Step& along, const Step& down) {
    const Nest &a = along.nest, &d = down.nest;
    if (along.host || a.form != Nest::Form::kReduce || a.columns || along.region != down.region ||
        a.steps == 1 || a.rows * a.steps != d.rows * d.steps || d.rows % a.steps != 0)
      return std::nullopt;
    Move move = {a.band > 1 ? a.band : std::gcd(d.steps, kMostBandRows)};
    if (move.band == 1 || d.steps % move.band != 0) return std::nullopt;
    terms_.set_simplify(a.simplify && d.simplify);
    const TermId row = terms_.Var(kRow, a.rows), column = terms_.Var(kStep, a.steps);
    const TermId its_row = terms_.MulAdd(terms_.Quotient(row, d.steps), a.steps, column);
    const TermId its_step = terms_.Remainder(row, d.steps);
    TermMap renamed = {{terms_.Var(kRow, d.rows), its_row}, {terms_.Var(kStep, d.steps), its_step}};
    for (TermId reduce : OfKind(Kind::kReduce, d.Roots())) {
      const TermId own = terms_[reduce].args[0];
      if (!OfKind(Kind::kReduce, {own}).empty()) return std::nullopt;
      const TermId element = terms_.Substitute(own, renamed);
      std::optional<TermMap> in_registers = StoredValues(terms_, a, {element});
      if (!in_registers) return std::nullopt;
      move.reductions.emplace_back(reduce, terms_.Substitute(element, *in_registers));
    }
    if (!SavesARead(a, move) || !FitsInRegisters(a, move)) return std::nullopt;
    return move;
  }

  void Apply(const Move& move, Step& along, Step& down) {
    Nest &a = along.nest, &d = down.nest;
    a.band = move.band;
    d.steps /= move.band;
    const TermId band = terms_.Quotient(terms_.Var(kRow, a.rows), a.band);
    const TermId written = terms_.MulAdd(band, a.steps, terms_.Var(kStep, a.steps));
    const Shape place = {d.rows / a.steps, a.steps};
    const std::vector<TermId> at = terms_.Unflatten(terms_.Var(kRow, d.rows), place);
    const TermId step = terms_.Var(kStep, d.steps);
    const TermId read = terms_.MulAdd(terms_.MulAdd(at[0], d.steps, step), a.steps, at[1]);
    TermMap replaced;
    for (const auto& [id, element] : move.reductions) {
      Term reduce = terms_[id];
      const int buffer = static_cast<int>(plan_.buffers.size());
      const Shape shape = {a.rows / a.band, a.steps};
      plan_.buffers.push_back({absl::StrCat(down.name(), ":b", replaced.size()),
                               Buffer::Role::kTemporary,
                               {reduce.dtype, shape},
                               DenseStrides(shape)});
      a.stores.push_back({.buffer = buffer,
                          .address = written,
                          .value = element,
                          .each_step = true,
                          .down_band = reduce.op});
      reduce.args[0] = terms_.Load(buffer, reduce.dtype, read);
      replaced[id] = terms_.Intern(std::move(reduce));
    }
    for (Store& store : d.stores) store.value = terms_.Substitute(store.value, replaced);
    down.position = kNoTerm;
    FindAccesses(terms_, along);
    FindAccesses(terms_, down);
  }

  Plan& plan_;
  Terms& terms_;
  const Config& config_;
};

}  // namespace

void FuseBands(Plan& plan, Gate& gate, const Config& config) {
  BandFuser fuser(plan, config);
  for (int i = 0; i < std::ssize(plan.steps); ++i) fuser.Visit(i, gate);
}

}  // namespace lockstep

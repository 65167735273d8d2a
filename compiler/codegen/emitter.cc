// Points, vector accesses and terms. compiler/codegen/instructions.cc has single instructions.

#include "compiler/codegen/emitter.h"

#include <algorithm>

namespace lockstep {

using enum ScalarOp;
using Kind = Term::Kind;

Emitter::Emitter(const KernelSpec& spec, const Config& config, Faults faults)
    : spec(spec),
      nest(spec.nest),
      config(config),
      faults(faults),
      terms(spec.terms, faults),
      kernel_{.wave_size = nest.unit == MatrixUnit::kNone ? static_cast<int>(config.wave_size)
                                                          : SumLayout(nest.unit).wave_size(),
              .memories = spec.parameters,
              .unit = nest.unit},
      narrow_(!spec.narrow                     ? DType::kI64
              : config.narrow_index_bits == 8  ? DType::kI8
              : config.narrow_index_bits == 16 ? DType::kI16
                                               : DType::kI32),
      loads_(TermsOfKind(Kind::kLoad)) {
  terms.set_simplify(nest.simplify);
  kernel_.code.reserve(4 * spec.terms.size());
  known_.terms.reserve(4 * spec.terms.size());
}

void Emitter::SetGrid(int64_t blocks, int threads, std::string layout) {
  kernel_.blocks = blocks;
  kernel_.threads = threads;
  kernel_.layout = std::move(layout);
  kernel_.compact = !IsLarge();
  thread = NewIndex(Append({.kind = Instruction::Kind::kThread}), threads);
  block =
      blocks == 1 ? terms.Number(0) : NewIndex(Append({.kind = Instruction::Kind::kBlock}), blocks);
}

TermId Emitter::NewIndex(Register value, int64_t extent) {
  const TermId index = terms.Var(next_variable_++, extent);
  if (extent > 1) known_.terms[index] = value;
  return index;
}

int Emitter::VectorWidth(int64_t size) const {
  if (!spec.vectorize || size % 2 != 0) return 1;
  if (size % 4 != 0) return 2;
  const bool all_small = std::ranges::all_of(spec.parameters, [&](const KernelMemory& p) {
    return ByteSize(p.dtype) <= 2 || p.elements < nest.rows * nest.steps;
  });
  return all_small && size % 8 == 0 ? 8 : 4;
}

Emitter::Bounded Emitter::Bound(TermId index, int64_t count) {
  const TermId clamped = terms.Clamp(index, 0, count - 1);
  return {clamped, clamped == index ? kNoTerm : terms.Op(kLt, index, terms.Number(count))};
}

TermId Emitter::Both(TermId a, TermId b) {
  return a == kNoTerm ? b : b == kNoTerm ? a : terms.Op(kAnd, a, b);
}

TermId Emitter::IsZero(TermId index) {
  return index == terms.Number(0) ? kNoTerm : terms.Op(kEq, index, terms.Number(0));
}

Point Emitter::At(TermId row, TermId step, TermId active) {
  Point point = {.active = active};
  point.terms.reserve(spec.terms.size() + 2);
  if (nest.rows > 1) point.terms[terms.Var(kRow, nest.rows)] = row;
  if (nest.steps > 1 && step != kNoTerm) point.terms[terms.Var(kStep, nest.steps)] = step;
  return point;
}

std::vector<TermId> Emitter::TermsOfKind(Kind kind) const {
  std::vector<TermId> found;
  for (TermId id = 0; id < std::ssize(spec.terms); ++id) {
    if (spec.terms[id].kind == kind) found.push_back(id);
  }
  return found;
}

void Emitter::Bind(Point& point, TermId term, Register value) {
  point.terms[term] = terms.Intern({.kind = Kind::kRegister, .dtype = TypeOf(value), .a = value});
}

void Emitter::Assume(Point& point, TermId term, Register value) {
  known_.terms[terms.Substitute(term, point.terms)] = value;
}

bool Emitter::IsAlignedRun(const std::vector<TermId>& addresses) {
  const auto width = std::ssize(addresses);
  const Term first = terms[addresses[0]];
  if (width == 1 || !spec.vectorize || first.kind != Kind::kSum) return false;
  if (first.a % width != 0 && !faults(Fault::kMisalignedVector)) return false;
  if (std::ranges::any_of(first.factors, [&](int64_t factor) { return factor % width != 0; }))
    return false;
  for (int64_t i = 1; i < width; ++i) {
    if (addresses[i] != terms.Plus(addresses[0], i)) return false;
  }
  return true;
}

// An idle thread's clamped index belongs to another thread, which may be writing there.
TermId Emitter::ConditionOfLoad(int64_t memory) const {
  return kernel_.memories[memory].written ? active_ : kNoTerm;
}

std::vector<Register> Emitter::Values(TermId term, std::span<Point> points) {
  std::vector<TermId> own;
  for (Point& point : points) own.push_back(terms.Substitute(term, point.terms));
  active_ = points[0].active;
  for (TermId load : points.size() > 1 ? loads_ : std::vector<TermId>{}) {
    const auto first = points[0].terms.find(load);
    if (first == points[0].terms.end() || known_.terms.contains(first->second)) continue;
    std::vector<TermId> addresses;
    for (Point& point : points)
      addresses.push_back(terms.Substitute(terms[load].args[0], point.terms));
    if (!IsAlignedRun(addresses)) continue;
    const int memory = static_cast<int>(terms[load].a);
    Register lane =
        Load(memory, addresses[0], static_cast<int>(points.size()), ConditionOfLoad(memory));
    for (Point& point : points) known_.terms[terms.Substitute(load, point.terms)] = lane++;
  }
  std::vector<Register> values;
  for (size_t i = 0; i < points.size(); ++i) {
    active_ = points[i].active;
    values.push_back(Cast(Emit(own[i]), terms[term].dtype));
  }
  return values;
}

void Emitter::Prepare(std::span<Point> points, bool each_step) {
  for (const Store& store : nest.stores) {
    if (store.each_step == each_step) Values(store.value, points);
  }
}

void Emitter::Stores(std::span<Point> points, bool each_step) {
  for (const Store& store : nest.stores) {
    if (store.each_step == each_step && !store.is_band())
      StoreAt(store, points, Values(store.value, points));
  }
}

void Emitter::StoreAt(const Store& store, std::span<Point> points, std::span<const Register> values,
                      TermId condition) {
  std::vector<TermId> addresses;
  for (Point& point : points) addresses.push_back(terms.Substitute(store.address, point.terms));
  if (points.front().active == points.back().active && IsAlignedRun(addresses))
    return StoreValues(store.buffer, addresses[0], values, Both(points[0].active, condition));
  for (size_t i = 0; i < points.size(); ++i) {
    const TermId own =
        store.condition == kNoTerm ? condition : terms.Substitute(store.condition, points[i].terms);
    StoreValues(store.buffer, addresses[i], {&values[i], 1}, Both(points[i].active, own));
  }
}

// Each index is narrow if its own range allows it, so one huge address does not widen the rest.
DType Emitter::IndexType(int64_t magnitude) const {
  if (faults(Fault::kNarrowIndexOverflow)) magnitude = nest.rows * nest.steps;
  return magnitude <= BitsToInt(narrow_, HighestBits(narrow_)) ? narrow_ : DType::kI64;
}

Register Emitter::EmitSum(const Term& term) {
  int64_t magnitude = std::abs(term.a);
  for (size_t i = 0; i < term.args.size(); ++i) {
    magnitude += std::abs(term.factors[i]) *
                 std::max({-terms[term.args[i]].low, terms[term.args[i]].high, int64_t{1}});
  }
  const DType dtype = IndexType(magnitude);
  if (term.args.empty()) return Constant(dtype, BitsFromInt(dtype, term.a));
  // The part without the constant is shared by neighbouring points.
  if (term.a != 0)
    return IndexOp(kAdd, Cast(Emit(terms.Plus(terms.Intern(term), -term.a)), dtype), term.a);
  Register sum = kNoRegister;
  for (size_t i = 0; i < term.args.size(); ++i) {
    Register part = Cast(Emit(term.args[i]), dtype);
    if (term.factors[i] != 1) part = IndexOp(kMul, part, term.factors[i]);
    sum = i == 0 ? part
                 : Append({.kind = Instruction::Kind::kIndexOp,
                           .dtype = dtype,
                           .op = kAdd,
                           .args = {sum, part}});
  }
  return sum;
}

Register Emitter::EmitNew(const Term& term) {
  switch (term.kind) {
    case Kind::kSum:
      return EmitSum(term);
    case Kind::kDigit:
    case Kind::kClamp: {
      const Term x = terms[term.args[0]];
      const DType dtype =
          x.is_index() ? IndexType(std::max({-x.low, x.high, std::abs(term.a), std::abs(term.b)}))
                       : DType::kI64;
      Register index = Cast(Emit(term.args[0]), dtype);
      const bool is_digit = term.kind == Kind::kDigit;
      if (is_digit ? term.a != 1 : !x.is_index() || x.low < term.a)
        index = IndexOp(is_digit ? kDiv : kMax, index, term.a);
      if (is_digit ? term.b != 0 : !x.is_index() || x.high > term.b)
        index = IndexOp(is_digit ? kRem : kMin, index, term.b);
      return index;
    }
    case Kind::kConstant:
      return Append({.dtype = term.dtype, .value = term.a});
    case Kind::kLoad:
      return Load(static_cast<int>(term.a), term.args[0], 1, ConditionOfLoad(term.a));
    case Kind::kRegister:
      return static_cast<Register>(term.a);
    default:
      LS_CHECK(term.kind == Kind::kOp);
  }
  Register x[3] = {kNoRegister, kNoRegister, kNoRegister};
  for (size_t i = 0; i < term.args.size(); ++i) x[i] = Emit(term.args[i]);
  if (term.op == kCast) return Cast(x[0], term.dtype);
  // Indices are i64 as values, but two of one width compare as they are.
  if (!IsComparison(term.op) || TypeOf(x[0]) != TypeOf(x[1])) {
    for (size_t i = 0; i < term.args.size(); ++i) x[i] = Cast(x[i], terms[term.args[i]].dtype);
  }
  return Op(term.op, x[0], x[1], x[2]);
}

Register Emitter::Emit(TermId term) {
  if (const auto found = known_.terms.find(term); found != known_.terms.end()) return found->second;
  const Register value = EmitNew(Term(terms[term]));
  return known_.terms[term] = value;
}

}  // namespace lockstep

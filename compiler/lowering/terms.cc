// The arena and its values. compiler/lowering/indices.cc has the indices.

#include "compiler/lowering/terms.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "compiler/ir/op.h"

namespace lockstep {
namespace {

using Kind = Term::Kind;

size_t HashOf(const Term& term) {
  uint64_t hash = static_cast<int>(term.kind) << 16 | static_cast<int>(term.dtype) << 8 |
                  static_cast<int>(term.op);
  const auto mix = [&](uint64_t word) { hash = (std::rotl(hash, 23) ^ word) * 0x9E3779B97F4A7C15; };
  for (int64_t word : {term.a, term.b, term.high}) mix(word);
  for (TermId arg : term.args) mix(arg);
  for (int64_t factor : term.factors) mix(factor);
  return hash;
}

}  // namespace

const char* NameOf(ScalarOp op) {
  for (const OpDef& def : BuiltinOps()) {
    if (def.kind == OpKind::kPointwise && def.scalar == op) return def.name.c_str();
  }
  return "philox";
}

MaskedLoad AsMaskedLoad(const Terms& terms, TermId value) {
  MaskedLoad masked;
  for (; terms[value].kind != Kind::kLoad; value = terms[value].args[1]) {
    const Term& select = terms[value];
    if (select.kind != Kind::kOp || select.op != ScalarOp::kWhere) return {};
    if (const Term& other = terms[select.args[2]]; other.kind != Kind::kConstant || other.a != 0)
      return {};
    masked.conditions.push_back(select.args[0]);
  }
  masked.load = value;
  return masked;
}

Terms::Terms(const std::vector<Term>& terms, Faults faults) : faults_(faults) {
  terms_.reserve(4 * terms.size());
  by_hash_.reserve(4 * terms.size());
  for (const Term& term : terms) Intern(term);
  LS_CHECK(terms_.size() == terms.size());
}

TermId Terms::Intern(Term term) {
  for (size_t hash = HashOf(term);; ++hash) {
    const auto [entry, is_new] = by_hash_.emplace(hash, static_cast<TermId>(terms_.size()));
    if (is_new) {
      terms_.push_back(std::move(term));
      return entry->second;
    }
    if (terms_[entry->second] == term) return entry->second;
  }
}

TermId Terms::Constant(DType dtype, Bits bits) {
  return Intern({.kind = Kind::kConstant, .dtype = dtype, .a = static_cast<int64_t>(bits)});
}

TermId Terms::Load(int buffer, DType dtype, TermId address) {
  return Intern({.kind = Kind::kLoad, .dtype = dtype, .a = buffer, .args = {address}});
}

TermId Terms::Op(ScalarOp op, TermId x, TermId y, TermId z) {
  if (op == ScalarOp::kCopy) return x;
  Term term = {.kind = Kind::kOp, .op = op, .args = {x, y, z}};
  term.args.resize(Arity(op));
  term.dtype = IsComparison(op)          ? DType::kBool
               : op == ScalarOp::kPhilox ? DType::kU64
                                         : terms_[term.args.back()].dtype;
  return Intern(std::move(term));
}

TermId Terms::Cast(TermId x, DType dtype) {
  if (terms_[x].dtype == dtype) return x;
  return Intern({.kind = Kind::kOp, .dtype = dtype, .op = ScalarOp::kCast, .args = {x}});
}

TermId Terms::Substitute(TermId id, TermMap& replaced) {
  if (const auto found = replaced.find(id); found != replaced.end()) return found->second;
  if (terms_[id].args.empty()) return id;
  Term term = terms_[id];
  for (TermId& arg : term.args) arg = Substitute(arg, replaced);
  TermId result = id;
  if (term.args == terms_[id].args) {
    // Nothing in it changed.
  } else if (term.kind == Kind::kSum) {
    Linear sum = {term.a};
    for (size_t i = 0; i < term.args.size(); ++i) AddScaled(sum, term.args[i], term.factors[i]);
    result = Sum(std::move(sum));
  } else if (term.kind == Kind::kDigit) {
    result = Quotient(term.args[0], term.a);
    if (term.b != 0) result = Remainder(result, term.b);
  } else if (term.kind == Kind::kClamp) {
    result = Clamp(term.args[0], term.a, term.b);
  } else {
    result = Intern(std::move(term));
  }
  return replaced[id] = result;
}

std::vector<TermId> Terms::Reachable(std::vector<TermId> roots) const {
  absl::flat_hash_set<TermId> seen;
  seen.reserve(48);
  std::vector<TermId> found;
  while (!roots.empty()) {
    const TermId id = roots.back();
    roots.pop_back();
    if (id == kNoTerm || !seen.insert(id).second) continue;
    found.push_back(id);
    roots.insert(roots.end(), terms_[id].args.begin(), terms_[id].args.end());
  }
  std::sort(found.begin(), found.end());
  return found;
}

}  // namespace lockstep

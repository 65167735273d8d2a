// Index terms and their simplification.

#include <algorithm>
#include <numeric>

#include "compiler/lowering/terms.h"

namespace lockstep {
namespace {

using Kind = Term::Kind;

int64_t FloorDivide(int64_t a, int64_t b) { return a / b - (a % b < 0); }

}  // namespace

TermId Terms::Var(int variable, int64_t extent) {
  return extent == 1 ? Number(0)
                     : Intern({.kind = Kind::kVariable, .a = variable, .high = extent - 1});
}

TermId Terms::Number(int64_t value) { return Intern({.a = value, .low = value, .high = value}); }

void Terms::AddScaled(Linear& sum, TermId x, int64_t factor) const {
  const Term& term = terms_[x];
  if (term.kind != Kind::kSum) {
    sum.parts.emplace_back(x, factor);
    return;
  }
  sum.constant += term.a * factor;
  for (size_t i = 0; i < term.args.size(); ++i)
    sum.parts.emplace_back(term.args[i], term.factors[i] * factor);
}

// Neighbouring digits of one number make a wider digit.
bool Terms::JoinDigits(Linear& sum) {
  for (auto& [lower, factor] : sum.parts) {
    if (terms_[lower].kind != Kind::kDigit || terms_[lower].b == 0) continue;
    const TermId whole = terms_[lower].args[0];
    const int64_t divisor = terms_[lower].a, modulus = terms_[lower].b;
    for (auto& [upper, upper_factor] : sum.parts) {
      const Term& u = terms_[upper];
      if (u.kind != Kind::kDigit || u.args[0] != whole || u.a != divisor * modulus ||
          upper_factor != factor * modulus)
        continue;
      const int64_t joined_modulus = modulus * u.b, joined_factor = std::exchange(factor, 0);
      upper_factor = 0;
      const TermId quotient = Quotient(whole, divisor);
      AddScaled(sum, joined_modulus == 0 ? quotient : Remainder(quotient, joined_modulus),
                joined_factor);
      return true;
    }
  }
  return false;
}

TermId Terms::Sum(Linear sum) {
  auto& parts = sum.parts;
  do {
    std::sort(parts.begin(), parts.end());
    for (size_t i = 1; i < parts.size(); ++i) {
      if (parts[i].first == parts[i - 1].first)
        parts[i].second += std::exchange(parts[i - 1].second, 0);
    }
    parts.erase(std::remove_if(parts.begin(), parts.end(), [](auto& p) { return p.second == 0; }),
                parts.end());
  } while (simplify_ && JoinDigits(sum));
  if (sum.constant == 0 && parts.size() == 1 && parts[0].second == 1) return parts[0].first;
  Term term = {.a = sum.constant, .low = sum.constant, .high = sum.constant};
  for (auto [part, factor] : parts) {
    term.args.push_back(part);
    term.factors.push_back(factor);
    term.low += factor * (factor > 0 ? terms_[part].low : terms_[part].high);
    term.high += factor * (factor > 0 ? terms_[part].high : terms_[part].low);
  }
  return Intern(std::move(term));
}

TermId Terms::MulAdd(TermId x, int64_t factor, TermId y) {
  Linear sum;
  AddScaled(sum, x, factor);
  AddScaled(sum, y, 1);
  return Sum(std::move(sum));
}

Terms::Division Terms::Divide(TermId x, int64_t divisor, bool split_parts) {
  Linear all, multiple, rest;
  AddScaled(all, x, 1);
  int64_t least = all.constant;
  for (auto [part, factor] : all.parts) {
    if (split_parts && factor % divisor == 0) {
      multiple.parts.emplace_back(part, factor / divisor);
    } else {
      rest.parts.emplace_back(part, factor);
      least += factor * (factor > 0 ? terms_[part].low : terms_[part].high);
    }
  }
  multiple.constant = FloorDivide(least, divisor);
  rest.constant = all.constant - multiple.constant * divisor;
  return {Sum(std::move(multiple)), Sum(std::move(rest))};
}

int64_t Terms::CommonStep(TermId x, int64_t number) {
  int64_t best = 1;
  const auto factors = terms_[x].factors;
  for (int64_t factor : factors) {
    const int64_t step = std::gcd(factor, number);
    if (step <= best || step == number) continue;
    const TermId rest = Divide(x, step, true).rest;
    if (terms_[rest].high < step) best = step;
  }
  return best;
}

TermId Terms::Digit(TermId x, int64_t divisor, int64_t modulus) {
  const int64_t low = terms_[x].low / divisor, high = terms_[x].high / divisor;
  return Intern({.kind = Kind::kDigit,
                 .a = divisor,
                 .b = modulus,
                 .args = {x},
                 .low = modulus == 0 ? low : 0,
                 .high = modulus == 0 ? high : std::min(high, modulus - 1)});
}

TermId Terms::Quotient(TermId x, int64_t divisor) {
  if (divisor == 1) return x;
  const auto [multiple, rest] = Divide(x, divisor, simplify_);
  const Term r = terms_[rest];
  if (r.is_number() || (simplify_ && r.high < divisor)) return multiple;
  TermId quotient;
  if (const int64_t step = simplify_ ? CommonStep(rest, divisor) : 1; step > 1) {
    quotient = Quotient(Divide(rest, step, true).multiple, divisor / step);
  } else if (simplify_ && r.kind == Kind::kDigit && r.b % divisor == 0) {
    quotient = Digit(r.args[0], r.a * divisor, r.b / divisor);
  } else {
    quotient = Digit(rest, divisor, 0);
  }
  return MulAdd(quotient, 1, multiple);
}

TermId Terms::Remainder(TermId x, int64_t modulus) {
  if (modulus == 1) return Number(0);
  const TermId rest = Divide(x, modulus, simplify_).rest;
  const Term r = terms_[rest];
  if (r.is_number()) return rest;
  if (!simplify_) return Digit(rest, 1, modulus);
  if (r.high < modulus + faults_(Fault::kIndexRangeOffByOne)) return rest;
  if (const int64_t step = CommonStep(rest, modulus); step > 1) {
    const Division parts = Divide(rest, step, true);
    return MulAdd(Remainder(parts.multiple, modulus / step), step, parts.rest);
  }
  if (r.kind == Kind::kDigit && r.b % modulus == 0) return Digit(r.args[0], r.a, modulus);
  return Digit(rest, 1, modulus);
}

TermId Terms::Clamp(TermId x, int64_t low, int64_t high) {
  Term term = {.kind = Kind::kClamp, .a = low, .b = high, .args = {x}, .low = low, .high = high};
  if (const Term& index = terms_[x]; index.is_index()) {
    if (index.low >= low && index.high <= high) return x;
    term.low = std::clamp(index.low, low, high);
    term.high = std::clamp(index.high, low, high);
  }
  return term.low == term.high ? Number(term.low) : Intern(std::move(term));
}

std::vector<TermId> Terms::Unflatten(TermId position, const Shape& shape) {
  std::vector<TermId> index(shape.size());
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
    index[axis] = shape[axis] == 1 ? Number(0) : Remainder(Quotient(position, stride), shape[axis]);
  }
  return index;
}

TermId Terms::Address(const std::vector<TermId>& index, const Shape& strides) {
  Linear sum;
  for (size_t axis = 0; axis < index.size(); ++axis) AddScaled(sum, index[axis], strides[axis]);
  return Sum(std::move(sum));
}

}  // namespace lockstep

#include "harness/generator/attributes.h"

#include <optional>

#include "harness/generator/shapes.h"

namespace lockstep {
namespace {

using Kind = AttrSpec::Kind;

double RandomReal(Choices& c, const Attr& usual) {
  if (usual.key == "eps") return c.Pick<double>({usual.real, usual.real, 1e-3, 1e-12, 0.5, 0});
  if (usual.key == "p") return c.Pick<double>({usual.real, 0.1, 0.25, 0.3, 0.75, 0, 1});
  return c.Pick<double>({usual.real, usual.real, 0.2, 1, 2, -0.5, 0});
}

std::optional<Attr> Draw(Choices& c, const AttrSpec& spec, int rank) {
  const std::string& key = spec.fallback.key;
  switch (spec.kind) {
    case Kind::kFlag:
      return Attr(key, c.Below(2));
    case Kind::kReal:
      return Attr(key, RandomReal(c, spec.fallback));
    case Kind::kChoice:
      return Attr(key, c.Pick(spec.choices));
    case Kind::kAxis:
      return Attr(key, rank - 1 - c.Below(rank));
    case Kind::kAxes:
      return Attr(key, RandomAxes(c, rank));
    case Kind::kInt:
      if (!spec.required) return Attr(key, spec.fallback.integer + c.Pick({0, 0, 1, 1, 2, -1}));
      return std::nullopt;
    default:
      return std::nullopt;
  }
}

Attr Nudged(Choices& c, const AttrSpec& spec, Attr attr, int rank) {
  if (spec.kind == Kind::kInt || spec.kind == Kind::kStream) {
    attr.integer += c.Pick({1, -1});
  } else if (spec.kind == Kind::kDType) {
    attr.text = NameOf(kAllDTypes[c.Below(std::ssize(kAllDTypes))]);
  } else if (spec.kind == Kind::kInts && !attr.ints.empty()) {
    const int64_t i = c.Below(std::ssize(attr.ints)), j = c.Below(std::ssize(attr.ints));
    std::swap(attr.ints[i], attr.ints[j]);
    if (i == j) attr.ints[i] += c.Pick({1, -1});
  } else {
    return Draw(c, spec, rank).value_or(attr);
  }
  return attr;
}

}  // namespace

Attrs RandomAttrs(Choices& choices, const OpDef& op, int rank) {
  Attrs attrs;
  for (const AttrSpec& spec : op.attrs) {
    if (std::optional<Attr> attr = Draw(choices, spec, rank)) attrs.Set(*std::move(attr));
  }
  return attrs;
}

Attrs Perturbed(Choices& choices, const OpDef& op, const Attrs& attrs, int rank) {
  for (int tries = 0; tries < 4 && !op.attrs.empty(); ++tries) {
    const AttrSpec& spec = op.attrs[choices.Below(std::ssize(op.attrs))];
    const Attr& old = *attrs.Find(spec.fallback.key);
    Attr now = Nudged(choices, spec, old, rank);
    if (now != old) return attrs.With(std::move(now));
  }
  return attrs;
}

}  // namespace lockstep

#include "compiler/ir/attrs.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "compiler/base/names.h"

namespace lockstep {
namespace {

using Kind = AttrSpec::Kind;

absl::Status NormalizeAxis(int64_t& axis, int rank) {
  if (axis < -rank || axis >= rank)
    return Invalid("axis ", axis, " is out of range for rank ", rank);
  if (axis < 0) axis += rank;
  return absl::OkStatus();
}

absl::Status CheckKind(Kind kind, Attr& attr) {
  if (kind == Kind::kReal && attr.kind == Attr::Kind::kInt)
    attr = Attr(attr.key, static_cast<double>(attr.integer));
  const auto expect = [&](Attr::Kind wanted, const char* what) {
    return attr.kind == wanted ? absl::OkStatus() : Invalid("'", attr.key, "' must be ", what);
  };
  switch (kind) {
    case Kind::kReal:
      return expect(Attr::Kind::kReal, "a number");
    case Kind::kInts:
    case Kind::kAxes:
      return expect(Attr::Kind::kInts, "a list of integers");
    case Kind::kText:
    case Kind::kChoice:
    case Kind::kDType:
      return expect(Attr::Kind::kText, "a word or a string");
    case Kind::kFlag:
      return expect(Attr::Kind::kInt, "true or false");
    default:
      return expect(Attr::Kind::kInt, "an integer");
  }
}

absl::Status NormalizeOne(const AttrSpec& spec, Attr& attr, int rank) {
  LS_RETURN_IF_ERROR(CheckKind(spec.kind, attr));
  const auto too_large = [](int64_t v) { return v > kMaxAttrMagnitude || v < -kMaxAttrMagnitude; };
  if (too_large(attr.integer) || std::any_of(attr.ints.begin(), attr.ints.end(), too_large)) {
    return Invalid("'", attr.key, "' is past the limit of ", kMaxAttrMagnitude);
  }
  if (spec.kind == Kind::kFlag && attr.integer != 0 && attr.integer != 1) {
    return Invalid("'", attr.key, "' must be true or false");
  }
  if (spec.kind == Kind::kStream && attr.integer < 0)
    return Invalid("'stream' must not be negative");
  if (spec.kind == Kind::kDType && !DTypeNamed(attr.text))
    return Invalid("unknown dtype ", Quoted(attr.text));
  if (spec.kind == Kind::kChoice &&
      std::count(spec.choices.begin(), spec.choices.end(), attr.text) == 0) {
    return Invalid("'", attr.key, "' must be one of ", Join(spec.choices));
  }
  if (spec.kind == Kind::kAxis) return NormalizeAxis(attr.integer, rank);
  if (spec.kind == Kind::kAxes) {
    for (int64_t& axis : attr.ints) LS_RETURN_IF_ERROR(NormalizeAxis(axis, rank));
    std::sort(attr.ints.begin(), attr.ints.end());
    if (std::adjacent_find(attr.ints.begin(), attr.ints.end()) != attr.ints.end()) {
      return Invalid("'", attr.key, "' names an axis twice");
    }
  }
  return absl::OkStatus();
}

}  // namespace

Attr::Attr(std::string key, double value) : key(std::move(key)), kind(Kind::kReal), real(value) {}
Attr::Attr(std::string key, std::string value)
    : key(std::move(key)), kind(Kind::kText), text(std::move(value)) {}
Attr::Attr(std::string key, Shape value)
    : key(std::move(key)), kind(Kind::kInts), ints(std::move(value)) {}
Attr::Attr(std::string key, DType value) : Attr(std::move(key), std::string(NameOf(value))) {}

bool Attr::operator==(const Attr& other) const {
  return key == other.key && kind == other.kind && integer == other.integer &&
         std::bit_cast<uint64_t>(real) == std::bit_cast<uint64_t>(other.real) &&
         text == other.text && ints == other.ints;
}

Attrs::Attrs(std::initializer_list<Attr> attrs) : attrs_(attrs) {}

const Attr* Attrs::Find(absl::string_view key) const {
  for (const Attr& attr : attrs_) {
    if (attr.key == key) return &attr;
  }
  return nullptr;
}

const Attr& Attrs::Get(absl::string_view key) const {
  const Attr* attr = Find(key);
  LS_CHECK(attr != nullptr);
  return *attr;
}

void Attrs::Set(Attr attr) {
  if (const Attr* old = Find(attr.key)) {
    attrs_[old - attrs_.data()] = std::move(attr);
  } else {
    attrs_.push_back(std::move(attr));
  }
}

Attrs Attrs::With(Attr attr) const {
  Attrs copy = *this;
  copy.Set(std::move(attr));
  return copy;
}

AttrSpec AttrSpec::Required(std::string key, Kind kind) {
  return {kind, {std::move(key), 0}, true};
}
AttrSpec AttrSpec::Int(std::string key, int64_t fallback) {
  return {Kind::kInt, {std::move(key), fallback}};
}
AttrSpec AttrSpec::Flag(std::string key, bool fallback) {
  return {Kind::kFlag, {std::move(key), fallback}};
}
AttrSpec AttrSpec::Real(std::string key, double fallback) {
  return {Kind::kReal, {std::move(key), fallback}};
}
AttrSpec AttrSpec::Ints(std::string key) { return {Kind::kInts, {std::move(key), Shape{}}}; }
AttrSpec AttrSpec::Choice(std::string key, std::vector<std::string> choices) {
  return {Kind::kChoice, {std::move(key), choices[0]}, false, choices};
}
AttrSpec AttrSpec::Type(DType fallback) { return {Kind::kDType, {"dtype", fallback}}; }
AttrSpec AttrSpec::Axis(int64_t fallback) { return {Kind::kAxis, {"axis", fallback}}; }
AttrSpec AttrSpec::Axes() { return {Kind::kAxes, {"axes", 0}}; }
AttrSpec AttrSpec::Stream() { return {Kind::kStream, {"stream", -1}}; }

absl::StatusOr<Attrs> Normalize(const std::vector<AttrSpec>& specs, const Attrs& given, int rank,
                                int64_t next_stream) {
  for (const Attr& attr : given) {
    const auto declares = [&](const AttrSpec& spec) { return spec.fallback.key == attr.key; };
    if (std::any_of(specs.begin(), specs.end(), declares)) continue;
    std::vector<std::string> known;
    for (const AttrSpec& spec : specs) known.push_back(spec.fallback.key);
    return Invalid("unknown attribute ", Quoted(attr.key),
                   known.empty() ? "; it takes none" : "; it takes ", Join(known));
  }
  Attrs attrs;
  for (const AttrSpec& spec : specs) {
    const Attr* found = given.Find(spec.fallback.key);
    Attr attr = found ? *found : spec.fallback;
    if (!found && spec.required) return Invalid("needs the attribute '", attr.key, "'");
    if (!found && spec.kind == Kind::kStream) attr.integer = next_stream;
    if (!found && spec.kind == Kind::kAxes) {
      attr = Attr(attr.key, Shape(rank));
      std::iota(attr.ints.begin(), attr.ints.end(), 0);
    }
    LS_RETURN_IF_ERROR(NormalizeOne(spec, attr, rank));
    attrs.Set(std::move(attr));
  }
  return attrs;
}

}  // namespace lockstep

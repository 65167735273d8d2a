// The attributes of a node: named values that are fixed when the graph is built.

#ifndef LOCKSTEP_COMPILER_IR_ATTRS_H_
#define LOCKSTEP_COMPILER_IR_ATTRS_H_

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

#include "compiler/ir/type.h"

namespace lockstep {

// Integers in attributes are at most this large, so sums of a few cannot overflow.
inline constexpr int64_t kMaxAttrMagnitude = int64_t{1} << 40;

struct Attr {
  enum class Kind : uint8_t { kInt, kReal, kText, kInts };

  Attr() = default;
  // Flags are the integers 0 and 1.
  template <std::integral T>
  Attr(std::string key, T value) : key(std::move(key)), integer(static_cast<int64_t>(value)) {}
  Attr(std::string key, double value);
  Attr(std::string key, std::string value);
  Attr(std::string key, Shape value);
  // Held as the type's name.
  Attr(std::string key, DType value);

  // Reals compare by their bits.
  bool operator==(const Attr& other) const;

  std::string key;
  Kind kind = Kind::kInt;
  int64_t integer = 0;
  double real = 0;
  std::string text;
  Shape ints;
};

// In a graph, a node has each attribute that its op declares, in that order, with axes counted
// from the front. Asking for one that is absent is a failed check.
class Attrs {
 public:
  Attrs() = default;
  Attrs(std::initializer_list<Attr> attrs);

  const Attr* Find(absl::string_view key) const;
  // Adds or replaces.
  void Set(Attr attr);
  Attrs With(Attr attr) const;

  int64_t Int(absl::string_view key) const { return Get(key).integer; }
  bool Flag(absl::string_view key) const { return Get(key).integer != 0; }
  double Real(absl::string_view key) const { return Get(key).real; }
  const std::string& Text(absl::string_view key) const { return Get(key).text; }
  const Shape& Ints(absl::string_view key) const { return Get(key).ints; }
  DType Type(absl::string_view key) const { return *DTypeNamed(Text(key)); }
  int axis() const { return static_cast<int>(Int("axis")); }

  auto begin() const { return attrs_.begin(); }
  auto end() const { return attrs_.end(); }
  bool operator==(const Attrs&) const = default;

 private:
  const Attr& Get(absl::string_view key) const;

  std::vector<Attr> attrs_;
};

// What an op accepts for one attribute.
struct AttrSpec {
  enum class Kind : uint8_t {
    kInt,
    kFlag,
    kReal,
    kInts,
    kText,
    kChoice,  // One of `choices`.
    kDType,
    kAxis,    // Of the first operand; negative ones count from the back.
    kAxes,    // A set of those. All of them, if not given.
    kStream,  // A random stream's number. The builder assigns the next, if not given.
  };

  Kind kind;
  Attr fallback;  // Has the key, and the default unless `required`.
  bool required = false;
  std::vector<std::string> choices;

  static AttrSpec Required(std::string key, Kind kind);
  static AttrSpec Int(std::string key, int64_t fallback);
  static AttrSpec Flag(std::string key, bool fallback = false);
  static AttrSpec Real(std::string key, double fallback);
  // Defaults to the empty list.
  static AttrSpec Ints(std::string key);
  // Defaults to the first.
  static AttrSpec Choice(std::string key, std::vector<std::string> choices);
  static AttrSpec Type(DType fallback);
  static AttrSpec Axis(int64_t fallback);
  static AttrSpec Axes();
  static AttrSpec Stream();
};

// Checks `given` against `specs` and returns it in the form that graphs hold. `rank` is the first
// operand's.
absl::StatusOr<Attrs> Normalize(const std::vector<AttrSpec>& specs, const Attrs& given, int rank,
                                int64_t next_stream);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_IR_ATTRS_H_

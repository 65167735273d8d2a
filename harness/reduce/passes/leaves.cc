// Passes that simplify inputs and constants, and keep their types.

#include <algorithm>
#include <cmath>

#include "harness/reduce/measure.h"
#include "harness/reduce/passes.h"

namespace lockstep {
namespace {

// A few elements are tried one by one, and more in a few parts. A part that goes through leaves
// fewer to divide the next time.
constexpr int64_t kMostTriedSingly = 8;
constexpr int64_t kPartsOfMany = 4;

template <typename Applies, typename Edit>
Moves LeafRanges(const Subject& subject, Applies applies, Edit edit) {
  std::vector<int> leaves = LeavesOf(subject.graph());
  std::erase_if(leaves, [&](int i) { return !applies(subject.graph().nodes[i]); });
  return RangesOf(std::move(leaves), [&subject, edit](const std::vector<int>& chosen) {
    Graph graph = subject.graph();
    for (int i : chosen) edit(graph.nodes[i]);
    return subject.With(std::move(graph));
  });
}

Moves ResetInputs(const Subject& subject, const Attr& plain) {
  return LeafRanges(
      subject,
      [&](const Node& n) {
        return n.kind() == OpKind::kInput && *n.attrs.Find(plain.key) != plain;
      },
      [plain](Node& n) { n.attrs.Set(plain); });
}

using Simplify = double (*)(double);

double Zero(double) { return 0; }
double One(double) { return 1; }
double SmallWhole(double x) { return std::clamp(std::round(x), -9.0, 9.0); }

// What the element becomes, if that is simpler.
std::optional<Bits> Simplified(const Tensor& data, int64_t i, Simplify simplify) {
  const Bits bits = BitsFromDouble(data.dtype(), simplify(data.AsDouble(i)));
  if (Intricacy(data.dtype(), bits) >= Intricacy(data.dtype(), data.bits(i))) return std::nullopt;
  return bits;
}

// Counts no further than `limit`.
int64_t CountSimplified(const Tensor& data, Simplify simplify, int64_t limit = INT64_MAX) {
  int64_t count = 0;
  for (int64_t i = 0; i < data.elements() && count < limit; ++i)
    count += Simplified(data, i, simplify).has_value();
  return count;
}

Moves Fill(const Subject& subject, Simplify constant) {
  return LeafRanges(
      subject, [&](const Node& n) { return CountSimplified(n.data, constant, 1) > 0; },
      [constant](Node& n) {
        n.data = Tensor::Filled(n.type(), BitsFromDouble(n.type().dtype, constant(0)));
      });
}

// A range among those elements of a leaf that `simplify` changes.
struct Part {
  int leaf;
  Simplify simplify;
  int64_t begin;
  int64_t end;
};

std::optional<Case> SimplifyPart(const Subject& subject, const Part& part) {
  Graph graph = subject.graph();
  Tensor& data = graph.nodes[part.leaf].data;
  data = data.Clone();
  for (int64_t i = 0, seen = 0; seen < part.end; ++i) {
    const std::optional<Bits> bits = Simplified(data, i, part.simplify);
    if (bits && seen++ >= part.begin) data.set_bits(i, *bits);
  }
  return subject.With(std::move(graph));
}

}  // namespace

Moves DropGradients(const Subject& subject) { return ResetInputs(subject, {"grad", false}); }
Moves DropStrides(const Subject& subject) { return ResetInputs(subject, {"strides", Shape{}}); }
Moves FillWithZeros(const Subject& subject) { return Fill(subject, Zero); }
Moves FillWithOnes(const Subject& subject) { return Fill(subject, One); }

Moves SimplifyElements(const Subject& subject) {
  std::vector<Part> parts;
  for (int leaf : LeavesOf(subject.graph())) {
    for (Simplify simplify : {Zero, One, SmallWhole}) {
      const int64_t count = CountSimplified(subject.graph().nodes[leaf].data, simplify);
      if (count == 0) continue;
      parts.push_back({leaf, simplify, 0, count});
      const int64_t pieces = count <= kMostTriedSingly ? count : kPartsOfMany;
      for (int64_t k = 0; k < pieces; ++k)
        parts.push_back({leaf, simplify, count * k / pieces, count * (k + 1) / pieces});
    }
  }
  return EachOf(std::move(parts),
                [&subject](const Part& part) { return SimplifyPart(subject, part); });
}

}  // namespace lockstep

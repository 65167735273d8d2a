// Steps in which order matters: writes with reads around them, random draws, and custom ops.

#include "harness/generator/idioms.h"

namespace lockstep {
namespace {

using enum Accepts;

// An input or an older value, a new intermediate, or a copy of a constant.
Expr TakeTarget(Draft& d, int min_rank = 1) {
  const Need need = {.accepts = kNumbers, .min_rank = min_rank, .writable = true};
  if (!d.choices().OneIn(2)) return Take(d, need);
  if (!d.choices().OneIn(4)) return Tweak(d, Take(d, {kNumbers, min_rank}));
  const TensorType type = {UsualDType(d, kNumbers), UsualShape(d, min_rank)};
  const Expr constant = d.builder().Constant(RandomTensor(d.choices(), type, Fill::kOrdinary));
  return d.choices().OneIn(2) ? Tweak(d, constant) : Apply("clone", constant);
}

Expr StackViews(Draft& d, Expr x, int count) {
  for (; count > 0 && x.rank() > 0; --count) x = ExtendByAny(d, {"slice", "permute", "reshape"}, x);
  return x;
}

Expr Write(Draft& d, Expr target) {
  if (target.rank() > 0 && d.choices().OneIn(6)) return Extend(d, "scatter_", target);
  return ExtendByAny(d, {"add_", "mul_", "copy_", "sub_"}, target);
}

// The same op over the same operands.
Expr Again(Draft& d, Expr value) {
  if (!value.valid()) return value;
  Exprs operands;
  for (Value operand : value.node().operands) operands.emplace_back(&d.builder(), operand);
  return d.builder().Add(*value.node().op, operands, value.node().attrs)[0];
}

// The first read's user comes after the write, which tempts a compiler to move the read there.
void ReadsAroundWrite(Draft& d) {
  Choices& c = d.choices();
  const Expr base = TakeTarget(d), seen = StackViews(d, base, c.Pick({0, 0, 1}));
  const Expr before =
      c.OneIn(4) ? ExtendByAny(d, {"sum", "flip", "max", "clone"}, seen) : Tweak(d, seen);
  Write(d, StackViews(d, base, c.Pick({0, 0, 1, 1, 2})));
  const Expr after = c.OneIn(2) ? Again(d, before) : seen;
  if (c.OneIn(4)) {
    Tweak(d, before);
    d.Return(after);
  } else {
    Combine(d, before, after);
  }
}

// The write shows only through its base, or through another view that was made before it.
void WriteThroughViews(Draft& d) {
  Choices& c = d.choices();
  const Expr base = TakeTarget(d, c.Pick({1, 2}));
  const Expr other = StackViews(d, base, c.Pick({0, 1, 1}));
  for (int writes = c.Pick({1, 1, 2}); writes > 0; --writes)
    d.Discard(Write(d, StackViews(d, base, c.Pick({1, 1, 2, 3}))));
  d.Return(c.OneIn(3) ? other : Tweak(d, other));
}

void OverlappingWrite(Draft& d) {
  Choices& c = d.choices();
  Expr target = TakeTarget(d), source;
  if (c.OneIn(3)) {
    const int axis = static_cast<int>(c.Below(target.rank()));
    const int64_t size = target.dim(axis), shift = c.Between(1, size / 2);
    source = Slice(target, axis, 0, size - shift);
    target = Slice(target, axis, shift, size);
    if (c.OneIn(2)) std::swap(source, target);
  } else {
    source = c.OneIn(6) ? Reduce("sum", target, RandomAxes(c, target.rank()), true)
                        : AddShuffle(d, target);
  }
  if (c.OneIn(3)) source = Tweak(d, source);
  Apply(c.Pick({"add_", "copy_", "mul_", "sub_"}), target, source);
}

// A no-op is still a copy, so a write to one side must not show on the other.
void CopyThenWrite(Draft& d) {
  Expr written = TakeTarget(d), kept = AddNoOp(d, written);
  if (d.choices().OneIn(3)) std::swap(written, kept);
  Write(d, written);
  d.Return(d.choices().OneIn(2) ? Tweak(d, kept) : kept);
}

// An update that could be made in place, unless the old tensor is still needed.
void FunctionalUpdate(Draft& d) {
  const Expr old = Tweak(d, Take(d, {kNumbers, 1}));
  const Expr updated = ExtendByAny(d, {"slice_update", "scatter"}, old);
  switch (d.choices().Below(5)) {
    case 0:
      Tweak(d, updated);
      break;
    case 1:
      Combine(d, updated, old);
      break;
    case 2:
      Apply("copy_", old, updated);
      break;
    default:
      d.Return(StackViews(d, old, d.choices().OneIn(4)));
  }
}

// Ops that keep their operand and their result in memory, in buffers of the same size.
Expr Barrier(Draft& d, Expr x) {
  return ExtendByAny(
      d, {"demo::host_reverse", "demo::scale", "scan", "demo::host_reverse", "demo::scale.triple"},
      x);
}

// A buffer stays alive, and may be updated, while others of its size come and go.
void LongLivedBuffer(Draft& d) {
  Choices& c = d.choices();
  const Expr x = Take(d, {kNumbers, 1}), kept = Tweak(d, x);
  const int64_t write_at = c.Below(3);
  if (write_at == 0) Write(d, StackViews(d, kept, c.OneIn(3)));
  Expr other = c.OneIn(2) ? kept : x;
  for (int64_t more = c.Between(1, 2); more > 0; --more)
    other = Barrier(d, c.OneIn(2) ? Tweak(d, other) : other);
  if (write_at == 1) Write(d, StackViews(d, kept, c.OneIn(3)));
  if (c.OneIn(3)) {
    d.Return(kept);
  } else {
    Combine(d, Tweak(d, other), kept);
  }
}

// Some draws go unused, and the rest are used in the opposite order.
void SeveralDraws(Draft& d) {
  Choices& c = d.choices();
  const Expr seed = TakeSeed(d);
  const Attrs attrs = {{"shape", UsualShape(d)}, {"dtype", UsualDType(d, kFloats)}};
  Exprs used;
  for (int64_t more = c.Between(2, 3); more > 0; --more) {
    const Expr draw = Apply(c.OneIn(4) ? "randn" : "rand", seed, attrs);
    if ((more > 1 || !used.empty()) && c.OneIn(3)) {
      d.Discard(draw);
    } else {
      used.push_back(draw);
    }
  }
  Expr result = Tweak(d, used.back());
  for (auto draw = used.rbegin() + 1; draw != used.rend(); ++draw)
    result = Combine(d, result, *draw);
}

// The gradient needs values that were computed from an input before it was overwritten.
void TrainingStep(Draft& d) {
  Choices& c = d.choices();
  const TensorType type = {UsualDType(d, kFloats), UsualShape(d, 1)};
  const Expr state = NewLeaf(d, type, Fill::kOrdinary, true);
  const Expr hidden = c.OneIn(3) ? state : Tweak(d, state);
  const Expr loss = c.OneIn(2) ? ExtendByAny(d, {"sin", "square", "tanh"}, hidden)
                               : hidden * TakeExactly(d, type);
  Write(d, StackViews(d, state, c.OneIn(3)));
  Extend(d, "backward", loss);
}

// A view is made before a write to its base, and differentiated after it.
void TrainingThroughWrite(Draft& d) {
  const Expr base = Tweak(d, Take(d, {kFloats, 2})), view = StackViews(d, base, 1);
  Write(d, StackViews(d, base, d.choices().OneIn(2)));
  Extend(d, "backward", Tweak(d, view));
}

// The gradient of a view is the sum of those from its users.
void SharedView(Draft& d) {
  const Expr view =
      ExtendByAny(d, {"permute", "reshape", "slice", "expand"}, Take(d, {kFloats, 1}));
  const Expr left = Tweak(d, view), right = d.choices().OneIn(2) ? Tweak(d, view) : view;
  Extend(d, "backward", Combine(d, left, right));
}

}  // namespace

std::vector<Idiom> EffectIdioms() {
  using enum Family;
  return {
      {kWrite, 28, ReadsAroundWrite},    {kWrite, 18, WriteThroughViews},
      {kWrite, 14, OverlappingWrite},    {kWrite, 14, CopyThenWrite},
      {kIndexing, 16, FunctionalUpdate}, {kCustom, 24, LongLivedBuffer},
      {kRandom, 16, SeveralDraws},       {kTraining, 60, TrainingStep},
      {kTraining, 40, SharedView},       {kTraining, 50, TrainingThroughWrite},
  };
}

}  // namespace lockstep

#include "compiler/runtime/sim_unit.h"

#include <algorithm>

#include "compiler/math/matrix_unit.h"

namespace lockstep {
namespace {

using enum Instruction::Kind;

constexpr int kRun = TileLayout::kRun;

absl::Status Report(const char* what, const char* who, int64_t memory, int64_t element) {
  return Internal("sim: ", what, ": ", who, " m", memory, "[", element, "]");
}

}  // namespace

bool SimUnit::idle() const {
  return open_.empty() && products_.empty() &&
         std::ranges::all_of(copies_, &std::vector<Copy>::empty);
}

absl::Status SimUnit::Run(const Instruction& in, int64_t block) {
  switch (in.kind) {
    case kCopyRun:
      return StartCopies(in, block);
    case kEndCopies:
      copies_.push_back(std::exchange(open_, {}));
      break;
    case kAwaitCopies:
      for (; std::ssize(copies_) > in.value; copies_.pop_front())
        LS_RETURN_IF_ERROR(FinishCopies());
      break;
    case kMultiply:
      return StartProducts(in);
    default:
      for (; std::ssize(products_) > in.value; products_.pop_front()) {
        for (Product& product : products_.front()) LS_RETURN_IF_ERROR(FinishProduct(product));
      }
  }
  return absl::OkStatus();
}

absl::Status SimUnit::StartCopies(const Instruction& in, int64_t block) {
  const Region& source = regions_[in.value];
  Region& target = regions_[in.width];
  for (int t = 0; t < kernel_.threads; ++t) {
    if (in.condition != kNoRegister && Value(in.condition, t) == 0) continue;
    const int64_t to = Index(in.args[0], t), from = Index(in.args[1], t),
                  count = Index(in.args[2], t);
    if (from < 0 || count < 0 || count > kRun || from + count > kernel_.memories[in.value].elements)
      return Report("out of bounds", "a copy reads", in.value, from);
    if (to < 0 || to + kRun > kernel_.memories[in.width].elements)
      return Report("out of bounds", "a copy writes shared", in.width, to);
    if (from % kRun != 0 || to % kRun != 0)
      return Report("misaligned access", "a copy reads", in.value, from);
    open_.push_back({in.width, to, static_cast<uint64_t>(block * kernel_.threads + t)});
    for (int i = 0; i < kRun; ++i) {
      if (i < count && !source.IsDefined<uint16_t>(from + i))
        return Report("uninitialised read", "a copy reads", in.value, from + i);
      if (!target.owners[to + i].Write(open_.back().thread))
        return Report("race", "a copy writes shared", in.width, to + i);
      target.Set<uint16_t>(to + i, i < count ? source.Get<uint16_t>(from + i) : 0,
                           /*is_defined=*/false);
    }
  }
  return absl::OkStatus();
}

absl::Status SimUnit::FinishCopies() {
  for (const Copy& copy : copies_.front()) {
    Region& target = regions_[copy.memory];
    for (int64_t at = copy.at; at < copy.at + kRun; ++at) {
      if (!target.owners[at].Write(copy.thread))
        return Report("race", "a copy writes shared", copy.memory, at);
      target.Set(at, target.Get<uint16_t>(at));
    }
  }
  return absl::OkStatus();
}

absl::Status SimUnit::ReadTile(const TileLayout& tile, int64_t start, int lines, int depth,
                               std::vector<uint16_t>& elements) {
  constexpr char kWho[] = "the matrix unit reads shared";
  Region& region = regions_[tile.memory];
  if (start % (kRun * TileLayout::kWidth) != 0)
    return Report("misaligned access", kWho, tile.memory, start);
  elements.resize(static_cast<size_t>(lines) * depth);
  for (int line = 0; line < lines; ++line) {
    for (int k = 0; k < depth; ++k) {
      const int64_t at = start + tile.Offset(line, k);
      if (at < 0 || at >= std::ssize(region.owners))
        return Report("out of bounds", kWho, tile.memory, at);
      if (!region.IsDefined<uint16_t>(at))
        return Report("uninitialised read", kWho, tile.memory, at);
      if (!region.owners[at].ReadByAll()) return Report("race", kWho, tile.memory, at);
      elements[line * depth + k] = region.Get<uint16_t>(at);
    }
  }
  return absl::OkStatus();
}

absl::Status SimUnit::ReadTiles(Product& product) {
  const TileProduct& p = kernel_.products[product.in->value];
  if (p.left.memory >= 0)
    LS_RETURN_IF_ERROR(ReadTile(p.left, product.left_start, kTeamRows, p.depth, product.left));
  return ReadTile(p.right, product.right_start, p.columns, p.depth, product.right);
}

absl::Status SimUnit::StartProducts(const Instruction& in) {
  const TileProduct& p = kernel_.products[in.value];
  const SumLayout layout(kernel_.unit);
  const int threads = layout.team_threads();
  const bool own = p.left.memory < 0;
  std::vector<Product>& teams = products_.emplace_back();
  for (int first = 0; first < kernel_.threads; first += threads) {
    Product& product = teams.emplace_back(Product{
        &in, first / threads, own ? 0 : Index(in.args[2], first), Index(in.args[1], first)});
    if (own) product.left.resize(static_cast<size_t>(kTeamRows) * p.depth);
    for (int t = 0; t < threads; ++t) {
      if (Index(in.args[1], first + t) != product.right_start ||
          (!own && Index(in.args[2], first + t) != product.left_start))
        return Internal("sim: race: the threads of a team name different tiles");
      for (int i = 0; own && i < layout.SumsFor(p.depth); ++i) {
        const float value = math::F32FromBits(Value(in.args[2 + i], first + t));
        product.left[layout.Row(t, i) * p.depth + layout.Column(t, i)] =
            p.dtype == DType::kBF16 ? math::NarrowBF16(value) : math::NarrowF16(value);
      }
    }
    LS_RETURN_IF_ERROR(ReadTiles(product));
  }
  return absl::OkStatus();
}

// The tiles are read again, since the unit may read them at any time until now.
absl::Status SimUnit::FinishProduct(Product& product) {
  LS_RETURN_IF_ERROR(ReadTiles(product));
  const TileProduct& p = kernel_.products[product.in->value];
  const SumLayout layout(kernel_.unit);
  const auto add = kernel_.unit == MatrixUnit::kSm90 ? math::AddOnSm90 : math::AddOnCdna3;
  for (int t = 0; t < layout.team_threads(); ++t) {
    for (int i = 0; i < layout.SumsFor(p.columns); ++i) {
      Bits& bits = Value(product.in->args[0] + i, product.team * layout.team_threads() + t);
      const uint16_t *a = &product.left[static_cast<size_t>(layout.Row(t, i)) * p.depth],
                     *b = &product.right[static_cast<size_t>(layout.Column(t, i)) * p.depth];
      float sum = p.fresh ? 0 : math::F32FromBits(bits);
      for (int k = 0; k < p.depth; k += kUnitDepth)
        sum = add(p.dtype == DType::kBF16, a + k, b + k, sum);
      bits = math::BitsOfF32(sum);
    }
  }
  return absl::OkStatus();
}

}  // namespace lockstep

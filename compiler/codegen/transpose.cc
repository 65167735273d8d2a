// A block takes one tile. It reads the transposed operands down the tile's columns into shared
// memory, and then does the map along its rows, so that both walks follow memory.

#include "compiler/codegen/transpose.h"

#include <algorithm>

#include "compiler/codegen/layouts.h"

namespace lockstep {
namespace {

constexpr size_t kMostLoads = 4;
constexpr int64_t kLeastTileElements = 64, kMostTileElements = 4096;
// Before padding, which adds at most half.
constexpr int64_t kMostSharedBytes = 24 << 10;

// The digit of the row along which an address takes single steps, if its lowest takes longer ones.
const Term* DigitAlongMemory(const std::vector<Term>& terms, const Term& address) {
  const Term* along = nullptr;
  bool strides = false;
  for (size_t i = 0; i < address.factors.size(); ++i) {
    const Term& digit = terms[address.args[i]];
    if (digit.kind != Term::Kind::kDigit || terms[digit.args[0]].kind != Term::Kind::kVariable)
      continue;
    if (digit.a == 1) strides = std::abs(address.factors[i]) > 1;
    if (digit.a > 1 && std::abs(address.factors[i]) == 1) along = &digit;
  }
  return strides ? along : nullptr;
}

bool IsArithmetic(const std::vector<Term>& terms, const Term& index) {
  return index.is_index() && std::ranges::all_of(index.args, [&](TermId arg) {
           return IsArithmetic(terms, terms[arg]);
         });
}

class TransposingMap {
 public:
  TransposingMap(Emitter& e, const Tuning& tuning, Transpose transpose)
      : e_(e),
        terms_(e.terms),
        loads_(std::move(transpose.loads)),
        size_{transpose.height, transpose.width} {
    int64_t bytes = 0;
    for (TermId load : loads_) bytes += ByteSize(terms_[load].dtype);
    const int64_t most = std::min(
        kMostSharedBytes / bytes,
        std::clamp<int64_t>(e.config.tile_elements, kLeastTileElements, kMostTileElements));
    // As square as the matrices allow.
    for (bool grew = true; grew;) {
      grew = false;
      for (int axis : {1, 0}) {
        if (tile_[axis] >= size_[axis] || 2 * tile_[0] * tile_[1] > most) continue;
        tile_[axis] *= 2;
        grew = true;
      }
    }
    const int widest = std::max(e.VectorWidth(size_[0]), e.VectorWidth(size_[1]));
    // A block is whole waves, also where the matrices are small.
    while (tile_[0] * tile_[1] / widest < e.wave_size()) tile_[tile_[0] > tile_[1]] *= 2;
    threads_ = std::min<int64_t>(2 * tuning.threads, tile_[0] * tile_[1] / widest);
    const Shape grid = {e.nest.rows / (size_[0] * size_[1]), CeilDivide(size_[0], tile_[0]),
                        CeilDivide(size_[1], tile_[1])};
    e.SetGrid(NumElements(grid), static_cast<int>(threads_),
              absl::StrCat("transposed tiles of ", tile_[0], " x ", tile_[1]));
    block_ = terms_.Unflatten(e.block, grid);
  }

  void Emit() {
    std::vector<int> memories;
    for (TermId load : loads_)
      memories.push_back(e_.AddShared(terms_[load].dtype, pitch() * tile_[1]));
    for (Vector& vector : Walk(0)) {
      for (size_t k = 0; k < loads_.size(); ++k) {
        const std::vector<Register> values = e_.Values(loads_[k], vector.points);
        for (size_t i = 0; i < values.size(); ++i)
          e_.StoreValues(memories[k], vector.slots[i], {&values[i], 1}, kNoTerm);
      }
    }
    e_.Barrier();
    std::vector<Vector> vectors = Walk(1);
    for (Vector& vector : vectors) {
      for (size_t k = 0; k < loads_.size(); ++k) {
        for (size_t i = 0; i < vector.points.size(); ++i)
          e_.Bind(vector.points[i], loads_[k], e_.Load(memories[k], vector.slots[i]));
      }
      e_.Prepare(vector.points, false);
    }
    for (Vector& vector : vectors) e_.Stores(vector.points, false);
  }

 private:
  struct Vector {
    std::vector<Point> points;
    std::vector<TermId> slots;  // Where each lies in shared memory.
  };

  // Padded, so that a row of the tile spreads over the banks.
  int64_t pitch() const { return tile_[0] + 1; }

  // This thread's share of the tile, when neighbouring threads are neighbours along `axis`.
  std::vector<Vector> Walk(int axis) {
    const int other = 1 - axis, width = e_.VectorWidth(size_[axis]);
    const int64_t run = tile_[axis] / width;
    std::vector<Vector> vectors;
    for (int64_t first = 0; first < run * tile_[other]; first += threads_) {
      const std::vector<TermId> own =
          terms_.Unflatten(terms_.Plus(e_.thread, first), {tile_[other], run});
      const Emitter::Bounded line =
          e_.Bound(terms_.MulAdd(block_[1 + other], tile_[other], own[0]), size_[other]);
      const Emitter::Bounded place =
          e_.Bound(terms_.MulAdd(block_[1 + axis], run, own[1]), size_[axis] / width);
      Vector& vector = vectors.emplace_back();
      for (int element = 0; element < width; ++element) {
        std::vector<TermId> at(2, line.index), in_tile(2, own[0]);
        at[axis] = terms_.MulAdd(place.index, width, terms_.Number(element));
        in_tile[axis] = terms_.MulAdd(own[1], width, terms_.Number(element));
        const TermId row =
            terms_.Address({block_[0], at[0], at[1]}, {size_[0] * size_[1], size_[1], 1});
        vector.points.push_back(e_.At(row, kNoTerm, e_.Both(line.inside, place.inside)));
        vector.slots.push_back(terms_.Address(in_tile, {1, pitch()}));
      }
    }
    return vectors;
  }

  Emitter& e_;
  Terms& terms_;
  const std::vector<TermId> loads_;
  const int64_t size_[2];
  int64_t tile_[2] = {1, 1};
  int64_t threads_;
  std::vector<TermId> block_;  // The matrix, and the tile's place in it.
};

}  // namespace

std::optional<Transpose> FindTranspose(const KernelSpec& spec, int64_t least_elements) {
  const int64_t rows = spec.nest.rows;
  if (spec.nest.form != Nest::Form::kMap || rows < least_elements) return std::nullopt;

  std::optional<Transpose> found;
  for (TermId id = 0; id < std::ssize(spec.terms); ++id) {
    const Term& load = spec.terms[id];
    if (load.kind != Term::Kind::kLoad || spec.parameters[load.a].written) continue;
    const Term& address = spec.terms[load.args[0]];
    const Term* digit = DigitAlongMemory(spec.terms, address);
    // An address that is read from memory might be read from what another thread writes.
    if (digit == nullptr || !IsArithmetic(spec.terms, address)) continue;
    const int64_t height = digit->high + 1, width = digit->a;
    if (height == 1 || height * width < least_elements || rows % (height * width) != 0) continue;
    if (!found) found = {height, width};
    if (found->height == height && found->width == width && found->loads.size() < kMostLoads)
      found->loads.push_back(id);
  }
  return found;
}

void EmitTransposingMap(Emitter& e, const Tuning& tuning) {
  TransposingMap(e, tuning, FindTranspose(e.spec, e.config.tile_elements).value()).Emit();
}

}  // namespace lockstep

// Turns the terms of a nest into instructions, for whichever rows and steps a layout gives to each
// thread. A term is emitted once, when it is first needed.

#ifndef LOCKSTEP_COMPILER_CODEGEN_EMITTER_H_
#define LOCKSTEP_COMPILER_CODEGEN_EMITTER_H_

#include <span>
#include <vector>

#include "compiler/codegen/spec.h"

namespace lockstep {

// One row and step that a thread works on.
struct Point {
  TermMap terms;            // From the nest's terms to this point's.
  TermId active = kNoTerm;  // False in threads for which the point lies outside the nest.
};

class Emitter {
 public:
  Emitter(const KernelSpec& spec, const Config& config, Faults faults);

  const KernelSpec& spec;
  const Nest& nest;
  const Config& config;
  const Faults faults;
  Terms terms;

  // Call this first. It makes `thread` and `block`.
  void SetGrid(int64_t blocks, int threads, std::string layout);
  TermId thread = kNoTerm, block = kNoTerm;
  void set_resident_blocks(int blocks) { kernel_.resident_blocks = blocks; }
  int wave_size() const { return kernel_.wave_size; }
  // Whether there is more work than a GPU has threads.
  bool IsLarge() const { return nest.rows * nest.steps >= config.large_elements; }
  // How many neighbours along an axis of this size a thread should take.
  int VectorWidth(int64_t size) const;

  // An index limited to [0, count), and whether it was in that range (kNoTerm: always).
  struct Bounded {
    TermId index, inside;
  };
  Bounded Bound(TermId index, int64_t count);
  TermId Both(TermId a, TermId b);
  TermId IsZero(TermId index);
  Point At(TermId row, TermId step, TermId active);
  // The nest's terms of one kind, each after those that it uses.
  std::vector<TermId> TermsOfKind(Term::Kind kind) const;
  // Makes a term of the nest stand for `value` at this point.
  void Bind(Point& point, TermId term, Register value);

  // Says that `value` holds the term there already, also for other points that share the element.
  void Assume(Point& point, TermId term, Register value);

  // A term of the nest at each of these neighbouring points, with vector loads where they fit.
  std::vector<Register> Values(TermId term, std::span<Point> points);
  // Does the nest's stores of one sort at those points. If the nest reads what it writes, call
  // Prepare first, so that no store comes before a load.
  void Prepare(std::span<Point> points, bool each_step);
  void Stores(std::span<Point> points, bool each_step);
  // One store with given values. Stores leaves those of a band to this.
  void StoreAt(const Store& store, std::span<Point> points, std::span<const Register> values,
               TermId condition = kNoTerm);

  // A term that holds no variable of the nest.
  Register Emit(TermId term);
  Register Constant(DType dtype, Bits bits) { return Emit(terms.Constant(dtype, bits)); }
  // These take any dtype, and spell out what kernels cannot do directly.
  Register Op(ScalarOp op, Register a, Register b = kNoRegister, Register c = kNoRegister);
  Register Cast(Register value, DType dtype);
  // sum + a * b, rounded once.
  Register MultiplyAdd(Register a, Register b, Register sum);

  int AddShared(DType dtype, int64_t elements, bool overlays = false);
  int64_t SharedBytes() const { return kernel_.SharedOffsets().back(); }
  // Gives the first of `width` consecutive registers.
  Register Load(int memory, TermId address, int width = 1, TermId condition = kNoTerm);
  void StoreValues(int memory, TermId address, std::span<const Register> values, TermId condition);
  Register Shuffle(Register value, int lanes);
  void Barrier() { Append({.kind = Instruction::Kind::kBarrier}); }
  Register NewVariable(Register initial);
  void Assign(Register variable, Register value);
  // Returns the counter. It stops early at `limit`, if there is one.
  TermId BeginLoop(int64_t count, TermId limit = kNoTerm);
  void EndLoop();

  // For matrix units; see Instruction::Kind.
  Register NewSums(int count);
  void Copy(int to, TermId at, TermId load, TermId count, TermId condition);
  void EndCopies() { Append({.kind = Instruction::Kind::kEndCopies}); }
  void AwaitCopies(int left) { Append({.kind = Instruction::Kind::kAwaitCopies, .value = left}); }
  void Multiply(const TileProduct& product, Register sums, TermId right,
                std::span<const Register> left);
  void AwaitProducts(int left, std::initializer_list<Register> sums = {}) {
    Append({.kind = Instruction::Kind::kAwaitProducts, .value = left, .args = sums});
  }

  Kernel Finish() && { return std::move(kernel_); }

 private:
  struct Known {
    absl::flat_hash_map<TermId, Register> terms;
    absl::flat_hash_map<std::pair<Register, DType>, Register> casts;
  };

  Register Append(Instruction instruction);
  DType TypeOf(Register value) const { return kernel_.code[value].dtype; }
  TermId NewIndex(Register value, int64_t extent);
  DType IndexType(int64_t magnitude) const;
  Register IndexOp(ScalarOp op, Register a, int64_t b);
  Register EmitSum(const Term& term);
  Register EmitNew(const Term& term);
  bool IsAlignedRun(const std::vector<TermId>& addresses);
  TermId ConditionOfLoad(int64_t memory) const;

  Kernel kernel_;
  DType narrow_;
  Known known_;
  std::vector<Known> outside_loops_;
  std::vector<TermId> loads_;  // The nest's.
  TermId active_ = kNoTerm;    // Of the point that is being emitted.
  int next_variable_ = kFirstOwnVariable;
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_CODEGEN_EMITTER_H_

// A graph as steps over buffers. Lowering makes a step of each stored value, and later stages fuse,
// order, partition and place them.

#ifndef LOCKSTEP_COMPILER_LOWERING_PLAN_H_
#define LOCKSTEP_COMPILER_LOWERING_PLAN_H_

#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/graph.h"
#include "compiler/lowering/terms.h"

namespace lockstep {

// No kernel reduces more elements than this into one.
inline constexpr int64_t kMostReducedElements = 131072;

struct Store {
  int buffer = 0;
  TermId address = kNoTerm;
  TermId value = kNoTerm;
  TermId condition = kNoTerm;
  bool each_step = false;  // Otherwise once for each row.
  // Unless it is kCopy, a band's last row stores the pairwise tree of this op over all its rows.
  ScalarOp down_band = ScalarOp::kCopy;

  bool is_band() const { return down_band != ScalarOp::kCopy; }

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(buffer, address, value, condition, each_step, down_band);
  }
};

// Two loops: over independent rows, and in each over steps. Except in a serial nest, a row does all
// its loads before any store, and no row touches an element that another writes.
struct Nest {
  enum class Form : uint8_t {
    kMap,     // One step.
    kReduce,  // Its values may hold kReduce terms.
    kMatmul,  // They hold one kDot. The rows run over [batch, m, n].
    kSerial,  // They may hold kScan terms, and each step sees the stores of those before it.
    kFold,    // They may hold kFold terms.
    // They hold two kDot over keys, of the weights with the values and with 1. The weights are made
    // of a kInnerDot and a kReduce. The rows run over [batch, m, n].
    kAttention,
  };

  // How an operand of a matrix unit lies in memory.
  struct Operand {
    bool along_k = true;  // Neighbours in memory are neighbours along the summed axis.
    // It is a MaskedLoad, and each 8 along that direction are one aligned run under one mask.
    bool in_runs = false;

    template <typename Archive>
    void Fields(Archive& archive) {
      archive(along_k, in_runs);
    }
  };

  Form form = Form::kMap;
  int64_t rows = 1;
  int64_t steps = 1;
  int64_t m = 1, n = 1;
  int64_t band = 1;      // A power of two that divides the rows. Only in a reduction is it above 1.
  bool columns = false;  // Neighbouring rows, not neighbouring steps, are neighbours in memory.
  bool simplify = true;  // Whether its indices may be simplified.
  bool scatters = false;  // A map whose stores go where its values say.
  std::vector<Store> stores;
  MatrixUnit unit = MatrixUnit::kNone;
  std::vector<Operand> operands;  // On a unit: left and right, or queries, keys and values.
  int64_t inner = 1;              // The extent of kInner.
  bool causal = false;  // The steps past a row's place along m change nothing, and may be skipped.

  std::vector<TermId> Roots() const;
  bool multiplies() const { return form == Form::kMatmul || form == Form::kAttention; }

  template <typename Archive>
  void Fields(Archive& archive) {
    archive(form, rows, steps, m, n, band, columns, simplify, scatters, stores, unit, operands,
            inner, causal);
  }
};

struct Buffer {
  enum class Role : uint8_t { kInput, kConstant, kOutput, kTemporary };

  std::string name;
  Role role = Role::kTemporary;
  TensorType type;
  Shape strides;
  Tensor data;         // Of a constant.
  int64_t offset = 0;  // Of a temporary, in the arena.

  int64_t elements() const { return StorageElements(type.shape, strides); }
  int64_t bytes() const { return elements() * ByteSize(type.dtype); }
  bool temporary() const { return role == Role::kTemporary; }
};

// A dense buffer under some shape.
struct BufferView {
  int buffer = 0;
  TensorType type;
};

struct HostCall {
  const OpDef* op = nullptr;
  Attrs attrs;
  std::vector<BufferView> operands;
  int result = 0;
};

// A kernel, or a custom op that runs on the host.
struct Step {
  std::vector<std::string> names;  // Of the values that it stores. The first names its sites.
  Nest nest;
  std::optional<HostCall> host;
  // The row-major position that (row, step) stands for in the tensor that a reduction or scan runs
  // over. With it, a map over that tensor can join the nest.
  TermId position = kNoTerm;
  // The custom or listed op that it is a part of. Steps fuse only with those of the same.
  const OpDef* region = nullptr;
  std::vector<int> reads, writes;  // Buffers, sorted.

  const std::string& name() const { return names[0]; }
  std::vector<int> Touched() const;
};

struct Partition {
  int begin = 0, end = 0;  // Steps.
  bool captured = false;
  std::string reason;  // Why it is not captured.
  // Its signature: the buffers that hold a value when it starts and that it touches, and those that
  // it writes and that outlive it.
  std::vector<int> inputs, outputs;
};

struct Plan {
  Terms terms;
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  std::vector<int> inputs, mutated;  // Buffers.
  std::vector<BufferView> outputs;
  std::vector<Partition> partitions;
  int64_t arena_bytes = 0;
};

// Sets the step's `reads` and `writes`.
void FindAccesses(const Terms& terms, Step& step);

// For each load under `roots` of what `nest` stores, the value that it stores. Nothing, unless each
// reads just the element of its own row and step. `any_index` is a planted fault.
std::optional<TermMap> StoredValues(const Terms& terms, const Nest& nest, std::vector<TermId> roots,
                                    bool any_index = false);

// The first and last step that touches a buffer. Both are -1 if none does.
struct Lifetime {
  int first = -1, last = -1;
};
std::vector<Lifetime> Lifetimes(const Plan& plan);

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_LOWERING_PLAN_H_

#include "compiler/lowering/step_builder.h"

#include <bit>
#include <numeric>

#include "compiler/lowering/lower.h"

namespace lockstep {
namespace {

// A block takes 32 neighbouring columns at once, so it has fewer threads for each.
constexpr int64_t kColumnChunk = 256;
constexpr int64_t kRowChunk = 4096;
// A row is the work of one block. With too few of them to fill a GPU, long ones are split sooner.
constexpr int64_t kEnoughRows = 128;
constexpr int64_t kMostInFewRows = 32768;
constexpr int64_t kWidestVector = 8;
// For one node. A lowering in levels needs a few for each bit of a size, unless it never ends.
constexpr int kMostScratchBuffers = 4096;

}  // namespace

Bits ReductionIdentity(ScalarOp op, DType dtype) {
  switch (op) {
    case ScalarOp::kMin:
      return HighestBits(dtype);
    case ScalarOp::kMax:
      return LowestBits(dtype);
    case ScalarOp::kMul:
      return BitsFromInt(dtype, 1);
    default:
      return IsFloat(dtype) ? Bits{1} << (8 * ByteSize(dtype) - 1) : 0;
  }
}

StepBuilder::StepBuilder(Plan& plan, const Context& context)
    : plan_(plan),
      terms_(plan.terms),
      context_(context),
      simplify_gate_(context.GateOf("simplify_indices")),
      split_gate_(context.GateOf("split_reduction")) {}

void StepBuilder::Begin(std::string name, const OpDef* region) {
  name_ = std::move(name);
  region_ = region;
  steps_ = scratch_ = 0;
  simplify_ = simplify_gate_.Allow("simplify", name_);
  terms_.set_simplify(simplify_);
}

int StepBuilder::AddBuffer(std::string name, TensorType type, Buffer::Role role) {
  Shape strides = DenseStrides(type.shape);
  plan_.buffers.push_back({std::move(name), role, std::move(type), std::move(strides)});
  return static_cast<int>(plan_.buffers.size()) - 1;
}

int StepBuilder::AddScratch(TensorType type) {
  LS_CHECK(scratch_ < kMostScratchBuffers);
  return AddBuffer(absl::StrCat(name_, ":t", scratch_++), std::move(type));
}

Index StepBuilder::RowIndex(const Shape& shape) {
  return terms_.Unflatten(terms_.Var(kRow, NumElements(shape)), shape);
}

TermId StepBuilder::Element(int buffer, const Index& index) {
  return terms_.Load(buffer, plan_.buffers[buffer].type.dtype,
                     terms_.Address(index, plan_.buffers[buffer].strides));
}

Store StepBuilder::StoreTo(TermId load, TermId value) const {
  LS_CHECK(terms_[load].kind == Term::Kind::kLoad);
  return {static_cast<int>(terms_[load].a), terms_[load].args[0], value};
}

void StepBuilder::Add(Step step) {
  step.names = {steps_ == 0 ? name_ : absl::StrCat(name_, ":", steps_)};
  ++steps_;
  step.region = region_;
  step.nest.simplify = simplify_;
  FindAccesses(terms_, step);
  plan_.steps.push_back(std::move(step));
}

void StepBuilder::Fill(int buffer, const ElementFn& element) {
  const TensorType type = plan_.buffers[buffer].type;
  if (type.elements() == 0) return;
  const Index index = RowIndex(type.shape);
  const TermId value = element(index);
  const Shape& strides = plan_.buffers[buffer].strides;
  const TermId address = strides == DenseStrides(type.shape) ? terms_.Var(kRow, type.elements())
                                                             : terms_.Address(index, strides);
  Add({.nest = {.rows = type.elements(), .stores = {{buffer, address, value}}}});
}

// Chunks are a power of two long, which makes each a subtree of the one fixed tree.
int64_t StepBuilder::ChooseChunk(const Reduction& r) {
  const int64_t most = r.columns              ? kColumnChunk
                       : r.rows < kEnoughRows ? kMostInFewRows
                                              : kMostReducedElements;
  const int64_t limit = std::min(context_.config.split_elements, most);
  if (r.steps <= limit) return r.steps;
  if (r.steps <= kMostReducedElements &&
      !split_gate_.Allow("split", absl::StrCat(name_, ":", steps_)))
    return r.steps;
  const auto chunk = static_cast<int64_t>(std::bit_floor<uint64_t>(std::min(limit, kRowChunk)));
  if (!context_.faults(Fault::kSplitUnevenChunks)) return chunk;
  const int64_t chunks = (r.steps + chunk - 1) / chunk;
  return (r.steps + chunks - 1) / chunks;
}

void StepBuilder::Reduce(int buffer, const Reduction& r) {
  const DType dtype = plan_.buffers[buffer].type.dtype;
  const int64_t chunk = ChooseChunk(r), chunks = (r.steps + chunk - 1) / chunk;
  const Shape grid = r.columns ? Shape{chunks, r.rows} : Shape{r.rows, chunks};
  const Index at = RowIndex(grid);
  const TermId row = at[r.columns],
               step = terms_.MulAdd(at[!r.columns], chunk, terms_.Var(kStep, chunk));
  // Whole vectors are clamped, so that they can still be loaded as such.
  const int64_t width =
      r.columns || !simplify_ ? 1 : std::gcd(std::gcd(r.steps, chunk), kWidestVector);
  const TermId vector = terms_.Quotient(step, width),
               last = terms_.Clamp(vector, 0, r.steps / width - 1);
  const TermId clamped =
      last == vector ? step : terms_.MulAdd(last, width, terms_.Remainder(step, width));
  TermId element = r.element(row, clamped);
  if (clamped != step) {
    const TermId inside = terms_.Op(ScalarOp::kEq, last, vector);
    element = terms_.Op(ScalarOp::kWhere, inside, element,
                        terms_.Constant(dtype, ReductionIdentity(r.op, dtype)));
  }
  const TermId value =
      terms_.Intern({.kind = Term::Kind::kReduce, .dtype = dtype, .op = r.op, .args = {element}});
  const int target = chunks == 1 ? buffer : AddScratch({dtype, grid});
  const Store store = {target, terms_.Var(kRow, r.rows * chunks), value};
  Add({.nest = {.form = Nest::Form::kReduce,
                .rows = r.rows * chunks,
                .steps = chunk,
                .columns = r.columns,
                .stores = {store}},
       .position = r.position && clamped == step ? r.position(row, step) : kNoTerm});
  if (chunks == 1) return;
  Reduce(buffer, {r.op, r.rows, chunks, r.columns, [&](TermId i, TermId j) {
                    return Element(target, r.columns ? Index{j, i} : Index{i, j});
                  }});
}

}  // namespace lockstep

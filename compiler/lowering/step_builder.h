// Appends buffers and steps to a plan.

#ifndef LOCKSTEP_COMPILER_LOWERING_STEP_BUILDER_H_
#define LOCKSTEP_COMPILER_LOWERING_STEP_BUILDER_H_

#include <functional>
#include <string>

#include "compiler/gate/context.h"
#include "compiler/lowering/elements.h"

namespace lockstep {

class StepBuilder {
 public:
  using ElementFn = std::function<TermId(const Index&)>;
  using RowStepFn = std::function<TermId(TermId row, TermId step)>;

  struct Reduction {
    ScalarOp op;
    int64_t rows, steps;
    bool columns;
    RowStepFn element;
    RowStepFn position;  // For Step::position. May be null.
  };

  StepBuilder(Plan& plan, const Context& context);

  // The steps from here on belong to this node. Asks whether their indices may be simplified.
  void Begin(std::string name, const OpDef* region);

  const std::string& name() const { return name_; }

  int AddBuffer(std::string name, TensorType type, Buffer::Role role = Buffer::Role::kTemporary);
  // Named after the present node.
  int AddScratch(TensorType type);

  // One index for each axis of `shape`, over the rows of a nest.
  Index RowIndex(const Shape& shape);
  // The kLoad term of an element.
  TermId Element(int buffer, const Index& index);
  Store StoreTo(TermId load, TermId value) const;

  void Add(Step step);
  // Sets each element of the buffer.
  void Fill(int buffer, const ElementFn& element);
  void Reduce(int buffer, const Reduction& reduction);

 private:
  int64_t ChooseChunk(const Reduction& reduction);

  Plan& plan_;
  Terms& terms_;
  const Context& context_;
  Gate simplify_gate_, split_gate_;
  std::string name_;
  const OpDef* region_ = nullptr;
  bool simplify_ = true;
  int steps_ = 0, scratch_ = 0;  // Of the present node.
};

}  // namespace lockstep

#endif  // LOCKSTEP_COMPILER_LOWERING_STEP_BUILDER_H_

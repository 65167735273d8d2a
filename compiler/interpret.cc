#include "compiler/interpret.h"

#include <algorithm>
#include <bit>

#include "compiler/base/names.h"
#include "compiler/reference/evaluate.h"
#include "compiler/reference/matrix_unit.h"
#include "compiler/reference/scalar.h"

namespace lockstep {
namespace {

using Kind = Term::Kind;
using Tensors = std::vector<Tensor>;

class NestInterpreter {
 public:
  NestInterpreter(const Terms& terms, const Nest& nest, Tensors& buffers)
      : terms_(terms), nest_(nest), buffers_(buffers) {
    for (const Store& store : nest.stores)
      touches_[store.buffer].resize(buffers[store.buffer].elements());
  }

  absl::Status Run() {
    const int64_t steps = std::ranges::any_of(nest_.stores, &Store::each_step) ? nest_.steps : 1;
    for (row_ = 0; row_ < nest_.rows && in_range_; ++row_) {
      of_row_.clear();
      std::vector<std::tuple<int, int64_t, Bits>> writes;
      for (int64_t step = 0; step < steps; ++step) {
        Point point = {step};
        for (const Store& store : nest_.stores) {
          if ((step > 0 && !store.each_step) ||
              (store.condition != kNoTerm && Value(store.condition, point) == 0))
            continue;
          const std::optional<Bits> bits = Stored(store, point);
          if (!bits) continue;
          writes.emplace_back(store.buffer,
                              Address(store.buffer, store.address, point, /*writes=*/true), *bits);
        }
        if (nest_.form != Nest::Form::kSerial && step + 1 < steps) continue;
        for (const auto& [buffer, address, bits] : std::exchange(writes, {}))
          buffers_[buffer].set_bits(address, bits);
      }
    }
    if (!in_range_) return Internal("an address is out of range");
    return races_ ? Internal("a row touches what another writes") : absl::OkStatus();
  }

 private:
  struct Point {
    int64_t step, inner = 0;
    absl::flat_hash_map<TermId, Bits> known;
  };

  struct Touch {
    int64_t row = -1;  // The last.
    bool shared = false, written = false;
  };

  int64_t Address(int64_t buffer, TermId id, Point& point, bool writes) {
    const Bits address = Value(id, point);
    in_range_ &= address < static_cast<Bits>(buffers_[buffer].elements());
    if (!in_range_) return 0;
    if (const auto stored = touches_.find(buffer); stored != touches_.end()) {
      Touch& touch = stored->second[address];
      touch = {row_, touch.shared || (touch.row >= 0 && touch.row != row_),
               touch.written || writes};
      races_ |= touch.shared && touch.written;
    }
    return static_cast<int64_t>(address);
  }

  // Nothing, in the rows of a band before its last.
  std::optional<Bits> Stored(const Store& store, Point& point) {
    if (!store.is_band()) return Value(store.value, point);
    std::vector<Bits>& column = bands_[{store.buffer, point.step}];
    column.push_back(Value(store.value, point));
    if (std::ssize(column) < nest_.band) return std::nullopt;
    for (size_t count = column.size() / 2; count > 0; count /= 2) {
      for (size_t i = 0; i < count; ++i)
        column[i] = ApplyScalar(store.down_band, terms_[store.value].dtype, column[2 * i],
                                column[2 * i + 1]);
    }
    return std::exchange(column, {})[0];
  }

  Bits Tree(const Term& term, int64_t first, int64_t count) {
    if (Point point = {first}; count == 1) return Value(term.args[0], point);
    const auto left = static_cast<int64_t>(std::bit_floor<uint64_t>(count - 1));
    return ApplyScalar(term.op, term.dtype, Tree(term, first, left),
                       Tree(term, first + left, count - left));
  }

  // Through kInner at `step`, or else through the steps.
  Bits DotOnUnit(const Term& term, int64_t step) {
    const bool inner = term.kind == Kind::kInnerDot;
    // All elements of a row of the result have the same left operand, which in attention is costly.
    std::vector<uint16_t> own, b;
    std::vector<uint16_t>& a = inner ? own : left_;
    const bool is_known = !inner && std::exchange(left_row_, row_ / nest_.n) == row_ / nest_.n;
    if (!is_known) a.clear();
    for (int64_t k = 0; k < (inner ? nest_.inner : nest_.steps); ++k) {
      Point point = {inner ? step : k, k};
      if (!is_known) a.push_back(Value(term.args[0], point));
      b.push_back(Value(term.args[1], point));
    }
    float sum = 0;
    MultiplyOnUnit(nest_.unit,
                   {terms_[term.args[0]].dtype, 1, std::ssize(a), 1, a.data(), b.data()}, &sum);
    return std::bit_cast<uint32_t>(sum);
  }

  Bits Fold(const Term& term, Point& start) {
    Bits bits = Value(term.args[1], start);
    for (int64_t step = 0; step < static_cast<int64_t>(Value(term.args[2], start)); ++step) {
      Point point = {step};
      bits = ApplyScalar(term.op, term.dtype, Value(term.args[0], point), bits);
    }
    return bits;
  }

  Bits Dot(const Term& term) {
    if (nest_.unit != MatrixUnit::kNone) return DotOnUnit(term, 0);
    Bits sum = 0;
    for (int64_t k = 0; k < nest_.steps; ++k) {
      Point point = {k};
      const Bits a = Value(term.args[0], point), b = Value(term.args[1], point);
      sum = IsFloat(term.dtype) ? ApplyScalar(ScalarOp::kFma, term.dtype, a, b, sum)
                                : BitsFromInt(term.dtype, static_cast<int64_t>(a * b + sum));
    }
    return sum;
  }

  Bits Compute(TermId id, Point& point) {
    const Term& term = terms_[id];
    const auto arg = [&](size_t i) {
      return i < term.args.size() ? Value(term.args[i], point) : 0;
    };
    Bits bits = term.a;
    switch (term.kind) {
      case Kind::kVariable:
        return term.a == kRow ? row_ : term.a == kStep ? point.step : point.inner;
      case Kind::kSum:
        for (size_t i = 0; i < term.args.size(); ++i) bits += term.factors[i] * arg(i);
        return bits;
      case Kind::kDigit:
        return term.b == 0 ? arg(0) / term.a : arg(0) / term.a % term.b;
      case Kind::kClamp:
        return std::clamp(static_cast<int64_t>(arg(0)), term.a, term.b);
      case Kind::kLoad:
        return buffers_[term.a].bits(Address(term.a, term.args[0], point, /*writes=*/false));
      case Kind::kOp:
        if (term.op == ScalarOp::kPhilox) return RandomBits(arg(0), arg(1), arg(2));
        if (term.op == ScalarOp::kCast)
          return ConvertScalar(terms_[term.args[0]].dtype, term.dtype, arg(0));
        return ApplyScalar(term.op, terms_[term.args.back()].dtype, arg(0), arg(1), arg(2));
      case Kind::kScan:
        bits = point.step == 0 ? arg(0)
                               : ApplyScalar(ScalarOp::kAdd, term.dtype, arg(0), Bits{of_row_[id]});
        return of_row_[id] = bits;
      case Kind::kFold:
        return Fold(term, point);
      case Kind::kInnerDot:
        return DotOnUnit(term, point.step);
      case Kind::kReduce:
      case Kind::kDot:
        if (of_row_.contains(id)) return of_row_[id];
        bits = term.kind == Kind::kDot ? Dot(term) : Tree(term, 0, nest_.steps);
        return of_row_[id] = bits;
      default:
        return bits;
    }
  }

  Bits Value(TermId id, Point& point) {
    if (const auto found = point.known.find(id); found != point.known.end()) return found->second;
    const Bits bits = Compute(id, point);
    return point.known[id] = bits;
  }

  const Terms& terms_;
  const Nest& nest_;
  Tensors& buffers_;
  int64_t row_ = 0, left_row_ = -1;
  std::vector<uint16_t> left_;
  std::map<TermId, Bits> of_row_;
  std::map<std::pair<int, int64_t>, std::vector<Bits>> bands_;  // By buffer and step.
  std::map<int64_t, std::vector<Touch>>
      touches_;  // For each element of the buffers that it writes.
  bool in_range_ = true, races_ = false;
};

absl::Status CheckArena(const Plan& plan) {
  const std::vector<Lifetime> lifetimes = Lifetimes(plan);
  std::vector<int> live;
  for (int i = 0; i < std::ssize(plan.steps) && plan.arena_bytes > 0; ++i) {
    std::erase_if(live, [&](int id) { return lifetimes[id].last < i; });
    for (int id : plan.steps[i].Touched()) {
      const Buffer& born = plan.buffers[id];
      if (!born.temporary() || lifetimes[id].first != i) continue;
      for (int other : live) {
        const Buffer& old = plan.buffers[other];
        if (std::max(born.offset, old.offset) <
            std::min(born.offset + born.bytes(), old.offset + old.bytes()))
          return Internal("two live buffers share memory: ", Quoted(born.name), " and ",
                          Quoted(old.name));
      }
      live.push_back(id);
    }
  }
  return absl::OkStatus();
}

Tensors InOrder(RunResult result) {
  for (const Tensors* more : {&result.mutated, &result.gradients})
    result.outputs.insert(result.outputs.end(), more->begin(), more->end());
  return std::move(result.outputs);
}

absl::StatusOr<RunResult> InterpretPlan(const Plan& plan, const Tensors& inputs) {
  LS_RETURN_IF_ERROR(CheckArena(plan));
  Tensors buffers;
  for (const Buffer& buffer : plan.buffers)
    buffers.push_back(buffer.data.has_value() ? buffer.data
                                              : Tensor({buffer.type.dtype, {buffer.elements()}}));
  for (size_t i = 0; i < inputs.size(); ++i)
    buffers[plan.inputs[i]].WriteStrided(inputs[i], plan.buffers[plan.inputs[i]].strides);
  const auto read = [&](const std::vector<BufferView>& views) {
    Tensors tensors;
    for (const BufferView& view : views)
      tensors.push_back(buffers[view.buffer].Clone().Reshaped(view.type.shape));
    return tensors;
  };
  for (const Step& step : plan.steps) {
    if (step.host) {
      LS_ASSIGN_OR_RETURN(const Tensor result,
                          step.host->op->host(read(step.host->operands), step.host->attrs));
      buffers[step.host->result] = result.Clone();
    } else {
      LS_RETURN_IF_ERROR(NestInterpreter(plan.terms, step.nest, buffers).Run());
    }
  }
  RunResult result = {read(plan.outputs)};
  for (int id : plan.mutated)
    result.mutated.push_back(
        buffers[id].ReadStrided(plan.buffers[id].type.shape, plan.buffers[id].strides));
  return result;
}

Tensors TakeSaved(RunResult& forward, size_t count) {
  const Tensors saved(forward.outputs.end() - static_cast<int64_t>(count), forward.outputs.end());
  forward.outputs.resize(forward.outputs.size() - count);
  return saved;
}

}  // namespace

absl::StatusOr<Tensors> InterpretGraphs(const Graphs& graphs, const Tensors& inputs,
                                        const OpRegistry& ops) {
  LS_ASSIGN_OR_RETURN(RunResult result, Evaluate(graphs.forward, inputs, ops));
  if (graphs.backward) {
    LS_ASSIGN_OR_RETURN(const RunResult backward,
                        Evaluate(*graphs.backward, TakeSaved(result, graphs.saved()), ops));
    result.gradients = backward.outputs;
  }
  return InOrder(std::move(result));
}

absl::StatusOr<Tensors> InterpretPlans(const std::vector<Plan>& plans, const Tensors& inputs) {
  LS_ASSIGN_OR_RETURN(RunResult result, InterpretPlan(plans[0], inputs));
  if (plans.size() > 1) {
    LS_ASSIGN_OR_RETURN(const RunResult backward,
                        InterpretPlan(plans[1], TakeSaved(result, plans[1].inputs.size())));
    result.gradients = backward.outputs;
  }
  return InOrder(std::move(result));
}

}  // namespace lockstep

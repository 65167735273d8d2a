// The emitter's single instructions, and what it spells out for f16, bf16 and bool.

#include "compiler/codegen/emitter.h"

namespace lockstep {

using enum ScalarOp;
using enum Instruction::Kind;

Register Emitter::Append(Instruction instruction) {
  kernel_.code.push_back(std::move(instruction));
  return static_cast<Register>(kernel_.code.size()) - 1;
}

Register Emitter::IndexOp(ScalarOp op, Register a, int64_t b) {
  const DType dtype = TypeOf(a);
  return Append({.kind = kIndexOp,
                 .dtype = dtype,
                 .op = op,
                 .args = {a, Constant(dtype, BitsFromInt(dtype, b))}});
}

Register Emitter::Cast(Register value, DType dtype) {
  const DType from = TypeOf(value);
  if (from == dtype) return value;
  if (const auto found = known_.casts.find({value, dtype}); found != known_.casts.end())
    return found->second;
  Register result;
  if ((IsHalf(from) || IsHalf(dtype)) && from != DType::kF32 && dtype != DType::kF32) {
    result = Cast(Cast(value, DType::kF32), dtype);
  } else if (dtype == DType::kBool) {
    result = Op(kNe, value, Constant(from, 0));
  } else {
    result = Append({.kind = kOp, .dtype = dtype, .op = kCast, .args = {value}});
  }
  return known_.casts[{value, dtype}] = result;
}

Register Emitter::Op(ScalarOp op, Register a, Register b, Register c) {
  Instruction instruction = {.kind = kOp, .op = op, .args = {a, b, c}};
  instruction.args.resize(Arity(op));
  const DType dtype = TypeOf(instruction.args.back());
  if (dtype == DType::kBool && op == kNot) return Op(kXor, a, Constant(dtype, 1));
  const bool widens = IsHalf(dtype) && op != kWhere;
  for (Register& arg : instruction.args) arg = widens ? Cast(arg, DType::kF32) : arg;
  instruction.dtype = IsComparison(op) ? DType::kBool
                      : op == kPhilox  ? DType::kU64
                      : widens         ? DType::kF32
                                       : dtype;
  const Register result = Append(std::move(instruction));
  return widens && !IsComparison(op) ? Cast(result, dtype) : result;
}

Register Emitter::MultiplyAdd(Register a, Register b, Register sum) {
  return IsFloat(TypeOf(sum)) ? Op(kFma, a, b, sum) : Op(kAdd, Op(kMul, a, b), sum);
}

int Emitter::AddShared(DType dtype, int64_t elements, bool overlays) {
  kernel_.memories.push_back({dtype, elements, true, true, overlays});
  return static_cast<int>(kernel_.memories.size()) - 1;
}

Register Emitter::Load(int memory, TermId address, int width, TermId condition) {
  const DType dtype = kernel_.memories[memory].dtype;
  const Register first = Append({.kind = kLoad,
                                 .dtype = dtype,
                                 .value = memory,
                                 .args = {Emit(address)},
                                 .condition = condition == kNoTerm ? kNoRegister : Emit(condition),
                                 .width = width});
  for (int lane = 1; lane < width; ++lane) Append({.kind = kLane, .dtype = dtype});
  return first;
}

void Emitter::StoreValues(int memory, TermId address, std::span<const Register> values,
                          TermId condition) {
  Instruction store = {.kind = kStore,
                       .dtype = kernel_.memories[memory].dtype,
                       .value = memory,
                       .args = {Emit(address)},
                       .condition = condition == kNoTerm ? kNoRegister : Emit(condition),
                       .width = static_cast<int>(values.size())};
  store.args.insert(store.args.end(), values.begin(), values.end());
  Append(std::move(store));
}

Register Emitter::Shuffle(Register value, int lanes) {
  return Append({.kind = kShuffle, .dtype = TypeOf(value), .value = lanes, .args = {value}});
}

Register Emitter::NewVariable(Register initial) {
  return Append({.kind = kVariable, .dtype = TypeOf(initial), .args = {initial}});
}

void Emitter::Assign(Register variable, Register value) {
  Append({.kind = kAssign, .dtype = TypeOf(value), .args = {variable, value}});
}

TermId Emitter::BeginLoop(int64_t count, TermId limit) {
  Instruction loop = {
      .kind = kLoop, .dtype = count < INT32_MAX ? DType::kI32 : DType::kI64, .value = count};
  if (limit != kNoTerm) loop.args = {Cast(Emit(limit), loop.dtype)};
  outside_loops_.push_back(known_);
  return NewIndex(Append(std::move(loop)), count);
}

void Emitter::EndLoop() {
  Append({.kind = kEnd});
  known_ = std::move(outside_loops_.back());
  outside_loops_.pop_back();
}

Register Emitter::NewSums(int count) {
  const Register first = Append({.kind = kSums, .dtype = DType::kF32, .width = count});
  for (int lane = 1; lane < count; ++lane) Append({.kind = kLane, .dtype = DType::kF32});
  return first;
}

void Emitter::Copy(int to, TermId at, TermId load, TermId count, TermId condition) {
  const Term from = terms[load];
  Append({.kind = kCopyRun,
          .dtype = from.dtype,
          .value = from.a,
          .args = {Emit(at), Emit(from.args[0]), Cast(Emit(count), DType::kI32)},
          .condition = condition == kNoTerm ? kNoRegister : Emit(condition),
          .width = to});
}

void Emitter::Multiply(const TileProduct& product, Register sums, TermId right,
                       std::span<const Register> left) {
  Instruction multiply = {
      .kind = kMultiply, .value = std::ssize(kernel_.products), .args = {sums, Emit(right)}};
  multiply.args.insert(multiply.args.end(), left.begin(), left.end());
  kernel_.products.push_back(product);
  Append(std::move(multiply));
}

}  // namespace lockstep

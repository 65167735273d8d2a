#include "compiler/ir/op.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "compiler/base/names.h"
#include "compiler/ir/ops/tables.h"

namespace lockstep {
namespace {

const OpDef* FindBuiltin(absl::string_view name) {
  static const auto* const by_name = [] {
    auto* map = new absl::flat_hash_map<absl::string_view, const OpDef*>;
    for (const OpDef& op : BuiltinOps()) LS_CHECK(map->emplace(op.name, &op).second);
    for (const OpDef& op : InternalOps()) LS_CHECK(map->emplace(op.name, &op).second);
    return map;
  }();
  const auto found = by_name->find(name);
  return found == by_name->end() ? nullptr : found->second;
}

bool IsWord(absl::string_view text) {
  return !text.empty() && !absl::ascii_isdigit(text[0]) &&
         std::all_of(text.begin(), text.end(),
                     [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

bool LacksOverload(absl::string_view name) {
  return name.find("::") != name.npos && name.find('.') == name.npos;
}

}  // namespace

bool Accepted(Accepts accepts, DType dtype) {
  switch (accepts) {
    case Accepts::kAny:
      return true;
    case Accepts::kNumbers:
      return dtype != DType::kBool;
    case Accepts::kFloats:
      return IsFloat(dtype);
    case Accepts::kIntegers:
      return IsInteger(dtype);
    case Accepts::kIntegersAndBool:
      return !IsFloat(dtype);
  }
  return false;
}

const std::vector<OpDef>& BuiltinOps() {
  static const auto* const ops = [] {
    auto* all = new std::vector<OpDef>;
    for (auto table : {SourceOps, PointwiseOps, ActivationOps, MovementOps, IndexingOps,
                       ReductionOps, ContractionOps, WindowOps, NetworkOps, EffectOps}) {
      for (OpDef& op : table()) all->push_back(std::move(op));
    }
    return all;
  }();
  return *ops;
}

absl::Status OpRegistry::Register(OpDef op) {
  if (LacksOverload(op.name)) op.name += ".default";
  const absl::string_view name = op.name;
  const size_t colons = name.find("::");
  const size_t dot = name.find('.');
  if (colons == name.npos || dot < colons || !IsWord(name.substr(0, colons)) ||
      !IsWord(name.substr(colons + 2, dot - colons - 2)) || !IsWord(name.substr(dot + 1))) {
    return Invalid("a custom op is named ns::op or ns::op.overload, not ", Quoted(name));
  }
  if (Find(name) != nullptr) return Invalid("there is already an op named ", name);
  const bool on_host = op.host && op.infer && !op.decompose;
  const bool on_device = op.decompose && !op.host && !op.infer;
  if (!on_host && !on_device)
    return Invalid(name, " needs either `decompose`, or `host` and `infer`");
  if (op.mutates)
    return Invalid(name, ": a custom op returns a new tensor; write it back with copy_");
  op.kind = OpKind::kCustom;
  custom_.push_back(std::make_shared<const OpDef>(std::move(op)));
  return absl::OkStatus();
}

const OpDef* OpRegistry::Find(absl::string_view name) const {
  if (const OpDef* op = FindBuiltin(name)) return op;
  if (LacksOverload(name)) return Find(absl::StrCat(name, ".default"));
  for (const auto& op : custom_) {
    if (op->name == name) return op.get();
  }
  return nullptr;
}

std::vector<std::string> OpRegistry::Names() const {
  std::vector<std::string> names;
  for (const OpDef& op : BuiltinOps()) names.push_back(op.name);
  for (const auto& op : custom_) names.push_back(op->name);
  return names;
}

OpRegistry OpRegistry::On(MatrixUnit unit) const {
  OpRegistry ops = *this;
  ops.unit_ = unit;
  return ops;
}

bool NamesOp(absl::string_view pattern, const OpDef& op) {
  absl::string_view rest = op.name;
  return absl::ConsumePrefix(&rest, pattern) && (rest.empty() || rest[0] == '.');
}

absl::StatusOr<TensorType> LikeFirstOperand(const OpDef&, const Types& operands, const Attrs&) {
  return operands[0];
}

}  // namespace lockstep

#include "compiler/runtime/executable.h"

#include "compiler/base/names.h"

namespace lockstep {
namespace {

using Role = Buffer::Role;

bool IsDense(const Buffer& buffer) {
  return buffer.strides == DenseStrides(buffer.type.shape) || buffer.type.elements() == 0;
}

}  // namespace

absl::StatusOr<std::unique_ptr<DeviceExecutable>> DeviceExecutable::Create(
    std::shared_ptr<Device> device, std::vector<LoadedPlan> plans, bool poison) {
  std::unique_ptr<DeviceExecutable> executable(new DeviceExecutable);
  executable->device_ = std::move(device);
  for (LoadedPlan& plan : plans) executable->plans_.push_back({std::move(plan)});
  LS_RETURN_IF_ERROR(executable->Place());
  for (BoundPlan& bound : executable->plans_) Bind(bound, poison);
  return executable;
}

// The plans share one arena, since they never run at once. Every other buffer comes after it.
absl::Status DeviceExecutable::Place() {
  int64_t end = 0;
  for (const BoundPlan& bound : plans_) end = std::max(end, bound.plan.arena_bytes);
  for (BoundPlan& bound : plans_) {
    const bool is_backward = &bound != &plans_[0];
    auto saved = plans_[0].plan.outputs.end() - (is_backward ? std::ssize(bound.plan.inputs) : 0);
    for (const Buffer& buffer : bound.plan.buffers) {
      if (is_backward && buffer.role == Role::kInput) {
        bound.spans.push_back(plans_[0].spans[saved++->buffer]);
        continue;
      }
      bound.spans.push_back({nullptr, buffer.temporary() ? buffer.offset : end, buffer.bytes()});
      if (!buffer.temporary()) end += (buffer.bytes() + 127) / 128 * 128;
    }
  }
  LS_ASSIGN_OR_RETURN(memory_, device_->Allocate(end));
  for (BoundPlan& bound : plans_) {
    for (size_t i = 0; i < bound.spans.size(); ++i) {
      Buffer& buffer = bound.plan.buffers[i];
      bound.spans[i].memory = memory_.get();
      if (buffer.role == Role::kConstant)
        LS_RETURN_IF_ERROR(device_->Upload(bound.spans[i], std::exchange(buffer.data, {}).data()));
    }
  }
  return absl::OkStatus();
}

void DeviceExecutable::Bind(BoundPlan& bound, bool poison) {
  bound.replays.resize(bound.plan.partitions.size());
  for (const KernelCall& call : bound.calls) {
    BoundStep& step = bound.steps.emplace_back();
    for (int buffer : call.buffers) step.arguments.push_back(bound.spans[buffer]);
  }
  if (!poison) return;
  const std::vector<Lifetime> lifetimes = Lifetimes(bound.plan);
  for (size_t i = 0; i < lifetimes.size(); ++i) {
    const Role role = bound.plan.buffers[i].role;
    if (lifetimes[i].first < 0 || role <= Role::kConstant) continue;
    bound.steps[lifetimes[i].first].fresh.push_back(bound.spans[i]);
    if (role == Role::kTemporary) bound.steps[lifetimes[i].last].freed.push_back(bound.spans[i]);
  }
}

absl::Status DeviceExecutable::SetInputs(const std::vector<Tensor>& inputs) {
  const BoundPlan& forward = plans_[0];
  if (inputs.size() != forward.plan.inputs.size())
    return Invalid("the graph takes ", forward.plan.inputs.size(), " inputs, not ", inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Buffer& buffer = forward.plan.buffers[forward.plan.inputs[i]];
    if (!inputs[i].has_value()) return Invalid("input ", Quoted(buffer.name), " has no value");
    if (inputs[i].type() != buffer.type)
      return Invalid("input ", Quoted(buffer.name), " is ", ToString(buffer.type),
                     ", but its value is ", ToString(inputs[i].type()));
    Tensor storage = inputs[i];
    if (!IsDense(buffer)) {
      storage =
          Tensor::Filled({buffer.type.dtype, {buffer.elements()}}, HighestBits(buffer.type.dtype));
      storage.WriteStrided(inputs[i], buffer.strides);
    }
    LS_RETURN_IF_ERROR(device_->Upload(forward.spans[forward.plan.inputs[i]], storage.data()));
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensor> DeviceExecutable::Read(const BoundPlan& bound, const BufferView& view) {
  const Buffer& buffer = bound.plan.buffers[view.buffer];
  LS_RETURN_IF_ERROR(CheckFitsInMemory(buffer.bytes()));
  Tensor storage(IsDense(buffer) ? view.type : TensorType{view.type.dtype, {buffer.elements()}});
  LS_RETURN_IF_ERROR(device_->Download(bound.spans[view.buffer], storage.mutable_data()));
  return IsDense(buffer) ? storage : storage.ReadStrided(view.type.shape, buffer.strides);
}

absl::Status DeviceExecutable::CallHost(const BoundPlan& bound, const HostCall& call) {
  std::vector<Tensor> operands;
  for (const BufferView& view : call.operands) {
    LS_ASSIGN_OR_RETURN(operands.emplace_back(), Read(bound, view));
  }
  LS_ASSIGN_OR_RETURN(const Tensor result, call.op->host(operands, call.attrs));
  const TensorType& type = bound.plan.buffers[call.result].type;
  if (!result.has_value() || result.type() != type)
    return Invalid(call.op->name, " did not return ", ToString(type));
  return device_->Upload(bound.spans[call.result], result.data());
}

absl::Status DeviceExecutable::RunSteps(const BoundPlan& bound, const Partition& partition) {
  for (int i = partition.begin; i < partition.end; ++i) {
    const Step& step = bound.plan.steps[i];
    for (Span span : bound.steps[i].fresh) LS_RETURN_IF_ERROR(device_->Poison(span));
    const absl::Status status =
        step.host ? CallHost(bound, *step.host)
                  : bound.launchers[bound.calls[i].spec](bound.steps[i].arguments);
    if (!status.ok())
      return {status.code(),
              absl::StrCat(status.message(), ", in the step of ", Quoted(step.name()))};
    for (Span span : bound.steps[i].freed) LS_RETURN_IF_ERROR(device_->Poison(span));
  }
  return absl::OkStatus();
}

absl::Status DeviceExecutable::Launch() {
  for (BoundPlan& bound : plans_) {
    for (size_t i = 0; i < bound.replays.size(); ++i) {
      const Partition& partition = bound.plan.partitions[i];
      if (warm_ && partition.captured && !bound.replays[i]) {
        LS_ASSIGN_OR_RETURN(bound.replays[i],
                            device_->Capture([&] { return RunSteps(bound, partition); }));
      }
      LS_RETURN_IF_ERROR(bound.replays[i] ? bound.replays[i]() : RunSteps(bound, partition));
    }
  }
  warm_ = true;
  return absl::OkStatus();
}

std::vector<DeviceExecutable::NamedStep> DeviceExecutable::Steps() {
  std::vector<NamedStep> steps;
  for (const BoundPlan& bound : plans_) {
    for (int i = 0; i < std::ssize(bound.steps); ++i) {
      steps.push_back({Join(bound.plan.steps[i].names, "+"),
                       [this, &bound, i] { return RunSteps(bound, {.begin = i, .end = i + 1}); }});
    }
  }
  return steps;
}

absl::StatusOr<RunResult> DeviceExecutable::Fetch() {
  LS_RETURN_IF_ERROR(device_->Synchronize());
  const BoundPlan &forward = plans_.front(), &backward = plans_.back();
  const size_t saved = plans_.size() > 1 ? backward.plan.inputs.size() : 0;
  RunResult result;
  for (size_t i = 0; i + saved < forward.plan.outputs.size(); ++i) {
    LS_ASSIGN_OR_RETURN(result.outputs.emplace_back(), Read(forward, forward.plan.outputs[i]));
  }
  for (int buffer : forward.plan.mutated) {
    LS_ASSIGN_OR_RETURN(result.mutated.emplace_back(),
                        Read(forward, {buffer, forward.plan.buffers[buffer].type}));
  }
  for (size_t i = 0; plans_.size() > 1 && i < backward.plan.outputs.size(); ++i) {
    LS_ASSIGN_OR_RETURN(result.gradients.emplace_back(), Read(backward, backward.plan.outputs[i]));
  }
  return result;
}

absl::StatusOr<RunResult> DeviceExecutable::Run(const std::vector<Tensor>& inputs) {
  LS_RETURN_IF_ERROR(SetInputs(inputs));
  LS_RETURN_IF_ERROR(Launch());
  return Fetch();
}

}  // namespace lockstep

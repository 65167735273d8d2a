// Runs a block's threads together, an instruction at a time. That hides races from the results, so
// they are found by keeping track of who has touched each element.

#include <algorithm>
#include <numeric>
#include <span>

#include "compiler/runtime/cpu_device.h"
#include "compiler/runtime/sim_ops.h"
#include "compiler/runtime/sim_unit.h"

namespace lockstep {
namespace {

using enum Instruction::Kind;

class Launch {
 public:
  Launch(const Kernel& kernel, std::vector<Bits>& registers)
      : kernel_(kernel),
        threads_(kernel.threads),
        registers_(registers),
        regions_(kernel.memories.size()),
        unit_(kernel, registers, regions_) {
    if (registers.size() < kernel.code.size() * threads_)
      registers.resize(kernel.code.size() * threads_);
  }

  absl::Status Run(const std::vector<Span>& arguments) {
    LS_RETURN_IF_ERROR(CheckLaunchable(kernel_));
    for (size_t i = 0; i < regions_.size(); ++i) {
      const KernelMemory& memory = kernel_.memories[i];
      Region& region = regions_[i];
      const int64_t size = memory.elements * ByteSize(memory.dtype);
      if (memory.written) region.owners.resize(memory.elements);
      if (memory.shared) {
        region.storage.resize(2 * size);
        region.bytes = reinterpret_cast<char*>(region.storage.data());
        region.defined = region.storage.data() + size;
        continue;
      }
      LS_RETURN_IF_ERROR(CheckArgument(arguments, i, size));
      region.bytes = CpuDevice::Bytes(arguments[i]);
      region.defined = CpuDevice::Defined(arguments[i]);
    }
    for (block_ = 0; block_ < kernel_.blocks; ++block_) LS_RETURN_IF_ERROR(RunBlock());
    return absl::OkStatus();
  }

 private:
  absl::Status CheckArgument(const std::vector<Span>& arguments, size_t i, int64_t size) const {
    const Span& own = arguments[i];
    if (own.bytes < size)
      return Internal("sim: out of bounds: m", i, " is given too small a buffer");
    for (size_t k = 0; kernel_.memories[i].written && k < arguments.size(); ++k) {
      const bool overlap = own.address() < arguments[k].address() + arguments[k].bytes &&
                           arguments[k].address() < own.address() + own.bytes;
      if (k != i && overlap) return Internal("sim: race: m", i, " is written, and overlaps m", k);
    }
    return absl::OkStatus();
  }

  Bits* Values(Register r) {
    return r == kNoRegister ? nullptr : &registers_[static_cast<size_t>(r) * threads_];
  }

  void Synchronize() {
    for (Region& region : regions_) {
      if (!region.storage.empty()) std::fill(region.owners.begin(), region.owners.end(), Owner());
    }
  }

  absl::Status RunBlock() {
    Synchronize();
    for (Region& region : regions_) std::fill(region.storage.begin(), region.storage.end(), 0);
    overlaid_ = false;
    std::vector<Register> loops;
    for (Register r = 0; r < std::ssize(kernel_.code); ++r) {
      const Instruction& in = kernel_.code[r];
      Bits* const out = Values(r);
      const auto arg = [&](size_t i) { return i < in.args.size() ? Values(in.args[i]) : nullptr; };
      if (!left_.empty() &&
          (in.kind == kShuffle || in.kind == kBarrier || in.kind == kLoop || in.kind > kEnd))
        return Internal("sim: race: threads meet in a loop that some have left");
      switch (in.kind) {
        case kConstant:
          if (block_ == 0) std::fill_n(out, threads_, in.value);
          break;
        case kThread:
          std::iota(out, out + threads_, 0);
          break;
        case kBlock:
          std::fill_n(out, threads_, block_);
          break;
        case kOp:
        case kIndexOp:
          FindBlockOp(in.op, kernel_.code[in.args.back()].dtype, in.dtype)(out, arg(0), arg(1),
                                                                           arg(2), threads_);
          break;
        case kLoad:
        case kStore:
          LS_RETURN_IF_ERROR(Access(r));
          break;
        case kLane:
          break;
        case kShuffle:
          if (in.value >= kernel_.wave_size || threads_ % kernel_.wave_size != 0)
            return Internal("sim: out of bounds: a shuffle leaves its wave");
          for (int t = 0; t < threads_; ++t) out[t] = arg(0)[t ^ in.value];
          break;
        case kBarrier:
          Synchronize();
          break;
        case kVariable:
          std::copy_n(arg(0), threads_, out);
          break;
        case kAssign:
          for (int t = 0; t < threads_; ++t) {
            if (left_.empty() || !left_[t]) arg(0)[t] = arg(1)[t];
          }
          break;
        case kLoop:
          loops.push_back(r);
          // The body runs even if no thread is in it, because it may hold the first use of a
          // constant.
          BeginTurn(r, 0);
          break;
        case kEnd:
          if (BeginTurn(loops.back(), static_cast<int64_t>(Values(loops.back())[0]) + 1)) {
            r = loops.back();
          } else {
            loops.pop_back();
            left_.clear();
          }
          break;
        case kSums:
          std::fill_n(out, in.width * threads_, 0);
          break;
        default:
          LS_RETURN_IF_ERROR(unit_.Run(in, block_));
      }
    }
    return absl::OkStatus();
  }

  // Whether any thread takes this turn of the loop.
  bool BeginTurn(Register loop, int64_t turn) {
    const Instruction& in = kernel_.code[loop];
    std::fill_n(Values(loop), threads_, turn);
    if (in.args.empty()) return turn < in.value;
    left_.resize(threads_);
    for (int t = 0; t < threads_; ++t)
      left_[t] = turn >= BitsToInt(in.dtype, Values(in.args[0])[t]);
    const auto gone = std::ranges::count(left_, true);
    if (gone == 0) left_.clear();
    return gone < threads_;
  }

  // Nothing may be using the memories that an overlay replaces, and nothing is in them afterwards.
  absl::Status Overlay(int64_t memory) {
    overlaid_ = true;
    for (Region& region : std::span(regions_).first(memory)) {
      if (region.storage.empty()) continue;
      if (!unit_.idle() || std::ranges::any_of(region.owners, &Owner::touched))
        return Internal("sim: race: shared m", memory, " overlays memory that is in use");
      std::ranges::fill(region.storage, 0);
    }
    return absl::OkStatus();
  }

  absl::Status Access(Register r) {
    const int64_t memory = kernel_.code[r].value;
    if (kernel_.memories[memory].overlays && !overlaid_) LS_RETURN_IF_ERROR(Overlay(memory));
    switch (ByteSize(kernel_.code[r].dtype)) {
      case 1:
        return AccessAs<uint8_t>(r);
      case 2:
        return AccessAs<uint16_t>(r);
      case 4:
        return AccessAs<uint32_t>(r);
      default:
        return AccessAs<uint64_t>(r);
    }
  }

  template <typename Word>
  absl::Status AccessAs(Register r) {
    const Instruction& in = kernel_.code[r];
    const bool stores = in.kind == kStore;
    const int64_t elements = kernel_.memories[in.value].elements;
    const int spare_bits = 64 - 8 * ByteSize(kernel_.code[in.args[0]].dtype);
    const Bits *addresses = Values(in.args[0]), *condition = Values(in.condition);
    Region& region = regions_[in.value];
    for (int lane = 0; lane < in.width; ++lane) {
      Bits* const values = Values(stores ? in.args[1 + lane] : r + lane);
      for (int t = 0; t < threads_; ++t) {
        if ((condition != nullptr && condition[t] == 0) || (!left_.empty() && left_[t])) {
          if (!stores) values[t] = 0;
          continue;
        }
        const int64_t at = (static_cast<int64_t>(addresses[t] << spare_bits) >> spare_bits) + lane;
        if (at < 0 || at >= elements) return Report("out of bounds", in, t, at);
        if ((at & (in.width - 1)) != lane) return Report("misaligned access", in, t, at);
        const uint64_t thread = block_ * threads_ + t;
        if (!region.owners.empty() &&
            !(stores ? region.owners[at].Write(thread) : region.owners[at].Read(thread)))
          return Report("race", in, t, at);
        if (stores) {
          region.Set(at, static_cast<Word>(values[t]));
          continue;
        }
        if (!region.IsDefined<Word>(at)) return Report("uninitialised read", in, t, at);
        values[t] = region.Get<Word>(at);
      }
    }
    return absl::OkStatus();
  }

  absl::Status Report(const char* what, const Instruction& in, int thread, int64_t element) const {
    const KernelMemory& memory = kernel_.memories[in.value];
    return Internal("sim: ", what, ": thread ", thread, " of block ", block_,
                    in.kind == kStore ? " writes " : " reads ", memory.shared ? "shared m" : "m",
                    in.value, "[", element, "] of ", memory.elements);
  }

  const Kernel& kernel_;
  const int threads_;
  std::vector<Bits>& registers_;
  std::vector<Region> regions_;
  SimUnit unit_;
  // Which threads have left the innermost loop. Empty while none has.
  std::vector<bool> left_;
  bool overlaid_ = false;
  int64_t block_ = 0;
};

class Sim : public CpuDevice {
 public:
  Sim() : CpuDevice({}, /*track_defined=*/true) {}

  std::string Describe() const override { return "kernel IR, interpreted in process"; }

  absl::StatusOr<std::vector<Launcher>> Load(Module module) override {
    std::vector<Launcher> launchers;
    for (Kernel& kernel : module.kernels) {
      launchers.push_back(Capturable([this, kept = std::make_shared<const Kernel>(std::move(
                                                kernel))](const std::vector<Span>& arguments) {
        return Launch(*kept, registers_).Run(arguments);
      }));
    }
    return launchers;
  }

 private:
  std::vector<Bits> registers_;
};

}  // namespace

std::unique_ptr<Device> OpenSim() { return std::make_unique<Sim>(); }

}  // namespace lockstep

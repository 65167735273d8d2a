#include "compiler/codegen/generate.h"

#include <algorithm>

#include "compiler/codegen/layouts.h"

namespace lockstep {
namespace {

// Fusion may have dropped the stores of the product and kept others.
decltype(&EmitMap) ProductLayout(const Emitter& e) {
  if (e.TermsOfKind(Term::Kind::kDot).empty()) return EmitPlainMatmul;
  if (e.nest.form == Nest::Form::kAttention) return EmitAttention;
  if (e.nest.unit != MatrixUnit::kNone) return EmitUnitMatmul;
  return e.spec.tile ? EmitTiledMatmul : EmitPlainMatmul;
}

Kernel Generate(const KernelSpec& spec, const Config& config, Faults faults, const Tuning& tuning) {
  Emitter emitter(spec, config, faults);
  switch (spec.nest.form) {
    case Nest::Form::kMap:
      (spec.tile ? EmitTransposingMap : EmitMap)(emitter, tuning);
      break;
    case Nest::Form::kReduce:
      EmitReduction(emitter, tuning);
      break;
    case Nest::Form::kMatmul:
    case Nest::Form::kAttention:
      ProductLayout(emitter)(emitter, tuning);
      break;
    case Nest::Form::kFold:
      EmitFold(emitter, tuning);
      break;
    case Nest::Form::kSerial:
      EmitSerial(emitter, tuning);
      break;
  }
  return std::move(emitter).Finish();
}

}  // namespace

std::vector<Kernel> GenerateCandidates(const KernelSpec& spec, const Config& config,
                                       Faults faults) {
  const int threads = static_cast<int>(config.block_size);
  std::vector<Tuning> tunings = {{threads}};
  if (config.autotune)
    tunings.insert(tunings.end(),
                   {{threads, 1}, {threads, 2}, {128, 4}, {512, 8}, {threads, 0, false}});
  if (config.autotune && spec.nest.unit != MatrixUnit::kNone)
    tunings.insert(tunings.end(), {{threads, 3}, {threads, 5}, {threads, 6}, {threads, 7}});
  if (config.deterministic && !faults(Fault::kTunerKeepsInexact))
    std::erase_if(tunings, [](const Tuning& t) { return !t.exact; });
  std::vector<Kernel> candidates;
  for (const Tuning& tuning : tunings) {
    Kernel kernel = Generate(spec, config, faults, tuning);
    const auto same = [&](const Kernel& k) {
      return k.threads == kernel.threads && k.layout == kernel.layout;
    };
    if (std::ranges::none_of(candidates, same)) candidates.push_back(std::move(kernel));
  }
  return candidates;
}

}  // namespace lockstep

#include "compiler/codegen/spec.h"

#include <algorithm>

#include "compiler/base/wire.h"
#include "compiler/codegen/transpose.h"

namespace lockstep {
namespace {

using Form = Nest::Form;

KernelSpec Extract(const Plan& plan, const Step& step, std::vector<int>& buffers) {
  KernelSpec spec = {step.nest};
  const auto parameter = [&](int64_t id) {
    const auto position = std::ranges::find(buffers, id) - buffers.begin();
    if (position == std::ssize(buffers)) {
      buffers.push_back(static_cast<int>(id));
      spec.parameters.push_back({plan.buffers[id].type.dtype, plan.buffers[id].elements(),
                                 std::ranges::binary_search(step.writes, id)});
    }
    return static_cast<int>(position);
  };
  const std::vector<TermId> ids = plan.terms.Reachable(step.nest.Roots());
  const auto renumber = [&](TermId& id) {
    if (id != kNoTerm) id = static_cast<TermId>(std::ranges::lower_bound(ids, id) - ids.begin());
  };
  spec.terms.reserve(ids.size());
  for (TermId id : ids) {
    Term& term = spec.terms.emplace_back(plan.terms[id]);
    for (TermId& arg : term.args) renumber(arg);
    if (term.kind == Term::Kind::kLoad) term.a = parameter(term.a);
  }
  for (Store& store : spec.nest.stores) {
    store.buffer = parameter(store.buffer);
    for (TermId* id : {&store.address, &store.value, &store.condition}) renumber(*id);
  }
  return spec;
}

bool HasVectorAxis(const KernelSpec& spec) {
  const Nest& nest = spec.nest;
  if (spec.tile || nest.unit != MatrixUnit::kNone) return true;
  if (nest.form == Form::kMap || nest.form == Form::kFold)
    return !nest.scatters && nest.rows % 2 == 0;
  const bool scans = std::ranges::count(spec.terms, Term::Kind::kScan, &Term::kind) > 0;
  return (scans || (nest.form == Form::kReduce && !nest.columns)) && nest.steps % 2 == 0;
}

std::string KeyOf(const KernelSpec& spec, Faults faults) {
  if (!faults(Fault::kShareKernelIgnoresConstants)) return Encode(spec);
  KernelSpec blurred = spec;
  for (Term& term : blurred.terms) {
    if (term.kind == Term::Kind::kConstant || term.kind == Term::Kind::kSum)
      term.a = term.low = term.high = 0;
  }
  return Encode(blurred);
}

}  // namespace

PlanKernels SpecifyKernels(const Plan& plan, const Context& context) {
  Gate narrow = context.GateOf("narrow_indices"), vectorize = context.GateOf("vectorize"),
       tile = context.GateOf("tile_matmul"), transpose = context.GateOf("tile_transpose"),
       copy = context.GateOf("async_copy"), share = context.GateOf("share_kernels");
  PlanKernels kernels;
  absl::flat_hash_map<std::string, int> seen;
  for (const Step& step : plan.steps) {
    KernelCall& call = kernels.calls.emplace_back();
    if (step.host) continue;
    KernelSpec spec = Extract(plan, step, call.buffers);
    const int64_t least = context.config.tile_elements;
    const Nest& nest = step.nest;
    if (nest.unit != MatrixUnit::kNone) {
      spec.copy = std::ranges::any_of(nest.operands, &Nest::Operand::in_runs) &&
                  copy.Allow("copy", step.name());
    } else if (nest.form == Form::kMatmul) {
      spec.tile = nest.m * nest.n >= least && tile.Allow("tile", step.name());
    } else if (!nest.scatters) {
      spec.tile = FindTranspose(spec, least) && transpose.Allow("tile", step.name());
    }
    spec.vectorize = HasVectorAxis(spec) && vectorize.Allow("vectorize", step.name());
    spec.narrow = narrow.Allow("narrow", step.name());
    call.spec = static_cast<int>(kernels.specs.size());
    const auto [earlier, is_new] = seen.emplace(KeyOf(spec, context.faults), call.spec);
    if (!is_new && share.Allow("share", step.name())) {
      call.spec = earlier->second;
    } else {
      kernels.specs.push_back(std::move(spec));
    }
  }
  return kernels;
}

}  // namespace lockstep

#include "compiler/lowering/print_plan.h"

#include "compiler/base/names.h"

namespace lockstep {
namespace {

using Kind = Term::Kind;

// Writes a term in place, unless it is used twice or runs through the steps.
class NestPrinter {
 public:
  NestPrinter(const Plan& plan, const Nest& nest) : plan_(plan), nest_(nest) {}

  std::string Print() {
    const std::vector<TermId> ids = plan_.terms.Reachable(nest_.Roots());
    absl::flat_hash_map<TermId, int> uses;
    for (TermId root : nest_.Roots()) ++uses[root];
    for (TermId id : ids) {
      for (TermId arg : plan_.terms[id].args) ++uses[arg];
    }
    std::string text;
    int named = 0;
    for (TermId id : ids) {
      const Term& term = plan_.terms[id];
      std::string written = Write(term);
      if (term.kind >= Kind::kReduce || (uses[id] > 1 && written.size() > 16)) {
        absl::StrAppend(&text, "    t", named, " = ", written, "\n");
        written = absl::StrCat("t", named++);
      }
      written_[id] = std::move(written);
    }
    for (const Store& store : nest_.stores) {
      const std::string value = store.is_band() ? absl::StrCat("band_", NameOf(store.down_band),
                                                               "(", written_[store.value], ")")
                                                : written_[store.value];
      absl::StrAppend(&text, "    ", plan_.buffers[store.buffer].name, "[", written_[store.address],
                      "] = ", value,
                      store.condition == kNoTerm ? "" : " if " + written_[store.condition], "\n");
    }
    return text;
  }

 private:
  std::string WriteSum(const Term& term, const std::vector<std::string>& args) const {
    std::vector<std::string> parts;
    for (size_t i = 0; i < args.size(); ++i)
      parts.push_back(term.factors[i] == 1 ? args[i] : absl::StrCat(term.factors[i], "*", args[i]));
    // Sorted as text, so that it does not depend on the order in which terms were made.
    std::sort(parts.begin(), parts.end());
    if (term.a != 0 || parts.empty()) parts.push_back(absl::StrCat(term.a));
    return Join(parts, " + ");
  }

  std::string Write(const Term& term) {
    std::vector<std::string> args;
    for (TermId arg : term.args) args.push_back(written_[arg]);
    switch (term.kind) {
      case Kind::kVariable:
        return term.a == kRow ? "i" : term.a == kStep ? "j" : "k";
      case Kind::kSum:
        return WriteSum(term, args);
      case Kind::kDigit:
        if (plan_.terms[term.args[0]].kind == Kind::kSum) args[0] = "(" + args[0] + ")";
        return absl::StrCat("(", args[0], term.a == 1 ? "" : absl::StrCat("/", term.a),
                            term.b == 0 ? "" : absl::StrCat("%", term.b), ")");
      case Kind::kClamp:
        return absl::StrCat("clamp(", args[0], ", ", term.a, ", ", term.b, ")");
      case Kind::kConstant:
        return FormatValue(term.dtype, term.a);
      case Kind::kLoad:
        return absl::StrCat(plan_.buffers[term.a].name, "[", args[0], "]");
      case Kind::kReduce:
        return absl::StrCat("reduce_", NameOf(term.op), "(", args[0], ")");
      case Kind::kDot:
        return absl::StrCat("dot(", Join(args), ")");
      case Kind::kInnerDot:
        return absl::StrCat("dot_k(", Join(args), ")");
      case Kind::kFold:
        return absl::StrCat("fold_", NameOf(term.op), "(", Join(args), ")");
      case Kind::kScan:
        return absl::StrCat("scan(", args[0], ")");
      default:
        return absl::StrCat(term.op == ScalarOp::kCast ? NameOf(term.dtype) : NameOf(term.op), "(",
                            Join(args), ")");
    }
  }

  const Plan& plan_;
  const Nest& nest_;
  absl::flat_hash_map<TermId, std::string> written_;
};

std::string Names(const Plan& plan, const std::vector<int>& buffers) {
  std::vector<std::string> names;
  for (int buffer : buffers) names.push_back(plan.buffers[buffer].name);
  return Join(names);
}

std::string PrintStep(const Plan& plan, const Step& step) {
  if (step.host)
    return absl::StrCat("  host ", step.name(), " = ", step.host->op->name, "(",
                        Names(plan, step.reads), ")\n");
  constexpr const char* kForms[] = {"map", "reduce", "matmul", "serial", "fold", "attention"};
  const Nest& nest = step.nest;
  return absl::StrCat(
      "  kernel ", Join(step.names, "+"), ": ", kForms[static_cast<int>(nest.form)], " i < ",
      nest.rows, nest.band == 1 ? "" : absl::StrCat(" in bands of ", nest.band),
      nest.form == Nest::Form::kMap ? "" : absl::StrCat(", j < ", nest.steps),
      nest.form == Nest::Form::kAttention ? absl::StrCat(", k < ", nest.inner) : "",
      nest.causal ? ", causal" : "",
      nest.unit == MatrixUnit::kNone ? "" : absl::StrCat(", on ", NameOf(nest.unit)), "\n",
      NestPrinter(plan, nest).Print());
}

}  // namespace

std::string PrintPlan(const Plan& plan) {
  std::string text;
  auto partition = plan.partitions.begin();
  for (int i = 0; i < std::ssize(plan.steps); ++i) {
    if (partition != plan.partitions.end() && partition->begin == i) {
      absl::StrAppend(
          &text, "partition ", partition - plan.partitions.begin(), " (",
          Names(plan, partition->inputs), ") -> (", Names(plan, partition->outputs),
          "): ", partition->captured ? "captured" : "not captured, " + partition->reason, "\n");
      ++partition;
    }
    text += PrintStep(plan, plan.steps[i]);
  }
  if (plan.arena_bytes == 0) return text;
  absl::StrAppend(&text, "arena ", plan.arena_bytes, " bytes\n");
  const std::vector<Lifetime> lifetimes = Lifetimes(plan);
  for (size_t i = 0; i < plan.buffers.size(); ++i) {
    const Buffer& buffer = plan.buffers[i];
    if (buffer.temporary() && lifetimes[i].first >= 0)
      absl::StrAppend(&text, "  ", buffer.name, ": ", ToString(buffer.type), " at ", buffer.offset,
                      "\n");
  }
  return text;
}

}  // namespace lockstep

#include "harness/lockstep/listing.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "compiler/base/hash.h"
#include "compiler/base/names.h"
#include "compiler/lowering/print_plan.h"

namespace lockstep {
namespace {

using Kind = Term::Kind;
using Lines = std::vector<std::string>;
// What an expression comes to, where each name and each function stands for a hash. Sums and
// products are worked out, so their order does not matter, and a lost bracket shows.
using Meaning = uint64_t;

Meaning Call(absl::string_view function, const std::vector<Meaning>& args) {
  Meaning meaning = StableHash(function);
  for (const Meaning arg : args) meaning = StableHash(absl::StrCat(arg), meaning);
  return meaning;
}

Meaning Word(absl::string_view word) {
  int64_t number = 0;
  return absl::SimpleAtoi(word, &number) ? static_cast<Meaning>(number) : StableHash(word);
}

std::string OpName(ScalarOp op) {
  const auto is_it = [&](const OpDef& x) { return x.kind == OpKind::kPointwise && x.scalar == op; };
  return op == ScalarOp::kPhilox ? "philox" : std::ranges::find_if(BuiltinOps(), is_it)->name;
}

Meaning MeaningOf(const Plan& plan, const Term& term, std::vector<Meaning> args) {
  const auto a = static_cast<Meaning>(term.a), b = static_cast<Meaning>(term.b);
  switch (term.kind) {
    case Kind::kVariable:
      return Word(std::string(1, "ijk"[a]));
    case Kind::kSum:
      for (size_t i = 0; i < args.size(); ++i) args[i] *= static_cast<Meaning>(term.factors[i]);
      return std::accumulate(args.begin(), args.end(), a);
    case Kind::kDigit:
      if (a != 1) args[0] = Call("/", {args[0], a});
      return b == 0 ? args[0] : Call("%", {args[0], b});
    case Kind::kClamp:
      return Call("clamp", {args[0], a, b});
    case Kind::kConstant:
      return Word(FormatValue(term.dtype, a));
    case Kind::kLoad:
      return Call(plan.buffers[a].name + "[", args);
    case Kind::kReduce:
    case Kind::kFold:
      return Call((term.kind == Kind::kFold ? "fold_" : "reduce_") + OpName(term.op), args);
    case Kind::kDot:
    case Kind::kInnerDot:
      return Call(term.kind == Kind::kDot ? "dot" : "dot_k", args);
    case Kind::kScan:
      return Call("scan", args);
    default:
      return Call(term.op == ScalarOp::kCast ? NameOf(term.dtype) : OpName(term.op), args);
  }
}

class Reader {
 public:
  // Nothing for a line that only gives a name to an expression.
  std::optional<std::string> Statement(absl::string_view line) {
    rest_ = line;
    if (const std::string name(line.substr(0, line.find_first_of(" ["))); Take(name + " = ")) {
      const Meaning meaning = Sum();
      names_[name] = meaning;
      return rest_.empty() ? std::nullopt : std::optional(std::string(line));
    }
    const Meaning place = Sum(), value = Take(" = ") ? Sum() : 0;
    const Meaning condition = Take(" if ") ? Sum() : 1;
    return absl::StrCat(Call("store", {place, value, condition}), rest_);
  }

 private:
  bool Take(absl::string_view text) { return absl::ConsumePrefix(&rest_, text); }

  Meaning Sum() {
    Meaning sum = Product();
    while (Take(" + ")) sum += Product();
    return sum;
  }

  Meaning Product() {
    for (Meaning product = Atom();;) {
      if (Take("*")) {
        product *= Atom();
      } else if (Take("/")) {
        product = Call("/", {product, Atom()});
      } else if (Take("%")) {
        product = Call("%", {product, Atom()});
      } else {
        return product;
      }
    }
  }

  Meaning Atom() {
    const std::string word(rest_.substr(0, rest_.find_first_of(" ,*/%()[]")));
    rest_.remove_prefix(word.size());
    const bool loads = Take("[");
    if (!loads && !Take("(")) return names_.contains(word) ? names_[word] : Word(word);
    std::vector<Meaning> args = {Sum()};
    while (Take(", ")) args.push_back(Sum());
    if (!Take(loads ? "]" : ")")) return 0;
    return word.empty() ? args[0] : Call(loads ? word + "[" : word, args);
  }

  absl::string_view rest_;
  absl::flat_hash_map<std::string, Meaning> names_;
};

// The parts of a head line that say no more than a reader would assume.
std::string WithoutDefaults(absl::string_view line) {
  std::string text = absl::StrCat(line, ",");
  for (const std::string part : {" in bands of 1", ", j < 1", ", k < 1", ", on none"}) {
    if (const size_t at = text.find(part + ","); at != text.npos) text.erase(at, part.size());
  }
  return text;
}

std::string Buffers(const Plan& plan, const std::vector<int>& buffers) {
  Lines names;
  for (const int buffer : buffers) names.push_back(plan.buffers[buffer].name);
  return "(" + Join(names) + ")";
}

void AddKernel(const Plan& plan, const Step& step, Lines& lines) {
  const Nest& nest = step.nest;
  const Lines forms = Split("map,reduce,matmul,serial,fold,attention");
  lines.push_back(
      absl::StrCat("  kernel ", Join(step.names, "+"), ": ", forms[static_cast<int>(nest.form)],
                   " i < ", nest.rows, " in bands of ", nest.band, ", j < ", nest.steps, ", k < ",
                   nest.inner, nest.causal ? ", causal" : "", ", on ", NameOf(nest.unit)));
  absl::flat_hash_map<TermId, Meaning> of = {{kNoTerm, 1}};
  for (const TermId id : plan.terms.Reachable(nest.Roots())) {
    std::vector<Meaning> args;
    for (const TermId arg : plan.terms[id].args) args.push_back(of[arg]);
    of[id] = MeaningOf(plan, plan.terms[id], std::move(args));
  }
  for (const Store& store : nest.stores) {
    const Meaning place = Call(plan.buffers[store.buffer].name + "[", {of[store.address]});
    Meaning value = of[store.value];
    if (store.is_band()) value = Call("band_" + OpName(store.down_band), {value});
    lines.push_back(absl::StrCat(Call("store", {place, value, of[store.condition]})));
  }
}

// With each store as its meaning.
Lines ExpectedLines(const Plan& plan) {
  Lines lines;
  for (int i = 0; i < std::ssize(plan.steps); ++i) {
    const Step& step = plan.steps[i];
    if (const auto part = std::ranges::find(plan.partitions, i, &Partition::begin);
        part != plan.partitions.end()) {
      lines.push_back(absl::StrCat("partition ", part - plan.partitions.begin(), " ",
                                   Buffers(plan, part->inputs), " -> ",
                                   Buffers(plan, part->outputs), ": ",
                                   part->captured ? "captured" : "not captured, " + part->reason));
    }
    step.host ? lines.push_back(absl::StrCat("  host ", step.name(), " = ", step.host->op->name,
                                             Buffers(plan, step.reads)))
              : AddKernel(plan, step, lines);
  }
  if (plan.arena_bytes > 0) lines.push_back(absl::StrCat("arena ", plan.arena_bytes, " bytes"));
  for (int i = 0; i < std::ssize(plan.buffers) && plan.arena_bytes > 0; ++i) {
    const Buffer& buffer = plan.buffers[i];
    const auto uses = [&](const Step& step) { return std::ranges::count(step.Touched(), i) > 0; };
    if (buffer.temporary() && std::ranges::any_of(plan.steps, uses))
      lines.push_back(
          absl::StrCat("  ", buffer.name, ": ", ToString(buffer.type), " at ", buffer.offset));
  }
  return lines;
}

}  // namespace

absl::Status CheckListing(const Plan& plan, absl::string_view listing) {
  const Lines expected = ExpectedLines(plan);
  auto next = expected.begin();
  Reader reader;
  for (const absl::string_view line : absl::StrSplit(listing, '\n', absl::SkipEmpty())) {
    if (!line.starts_with("    ")) reader = Reader();
    const std::optional<std::string> read =
        line.starts_with("    ") ? reader.Statement(line.substr(4)) : std::string(line);
    if (read && (next == expected.end() || WithoutDefaults(*next++) != WithoutDefaults(*read)))
      return Internal("listing: a line does not say what the plan does\n", line);
  }
  return next == expected.end() ? absl::OkStatus() : Internal("listing: a line is missing");
}

absl::Status CheckPrinted(Plan plan) {
  for (int i = 0; Buffer & buffer : plan.buffers) buffer.name = absl::StrCat("b", i++);
  for (int i = 0; Step & step : plan.steps) {
    for (std::string& name : step.names) name = absl::StrCat("s", i++);
  }
  return CheckListing(plan, PrintPlan(plan));
}

}  // namespace lockstep

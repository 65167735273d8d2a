#include "harness/generator/grow.h"

#include <array>

namespace lockstep {
namespace {

constexpr int kTries = 12;
// Far more than any recipe needs that can work at all.
constexpr int kTriesOfRecipe = 200;

}  // namespace

Grower::Grower(Draft& draft) : draft_(draft) {
  Choices& c = draft.choices();
  std::array<int, kFamilies> emphasis;
  for (int& factor : emphasis) factor = c.Pick({1, 1, 1, 0, 0, 3});
  emphasis[static_cast<int>(Family::kArithmetic)] = 1;
  emphasis[static_cast<int>(Family::kTraining)] = draft.profile().training;
  // An outside target has one generator, so graphs that draw cannot be compiled together.
  if (draft.profile().portable && !c.OneIn(5)) emphasis[static_cast<int>(Family::kRandom)] = 0;
  const bool with_idioms = !c.OneIn(8);
  Choices bulk = c.Fork();
  const auto weight = [&](Family family, int usual) {
    return bulk.OneIn(4) ? 0 : usual * emphasis[static_cast<int>(family)];
  };
  const auto adding = [](const OpDef& op) { return [&op](Draft& d) { AddOp(d, op); }; };
  // The first move is the one that zeros choose.
  if (draft.Allows("add")) Offer(adding(*draft.builder().ops().Find("add")), 1);
  for (const OpDef& op : BuiltinOps()) {
    const Recipe* recipe = RecipeFor(op);
    if (recipe == nullptr || !draft.profile().Allows(op)) continue;
    allowed_.push_back(&op);
    Offer(adding(op), weight(recipe->family, recipe->weight));
  }
  if (!with_idioms) return;
  // With few ops allowed, most idioms fail, and should not crowd out the single ops.
  const auto share = [&](int w) {
    return static_cast<int>(w * (allowed_.size() + 4) / BuiltinOps().size());
  };
  for (auto table : {AlgebraIdioms, EffectIdioms, StructureIdioms, ModelIdioms, RewriteIdioms}) {
    for (const Idiom& idiom : table())
      Offer(idiom.build, share(weight(idiom.family, idiom.weight)));
  }
}

void Grower::Offer(Move move, int weight) {
  if (weight == 0) return;
  moves_.push_back(std::move(move));
  weights_.push_back(weight);
}

bool Grower::Try(const Move& move, int max_ops, int dull_period) {
  move(draft_);
  // Some dull results must stay: a wrong rewrite of x - x shows nowhere else.
  return draft_.Commit(max_ops, !draft_.choices().OneIn(dull_period));
}

void Grower::Step(int max_ops) {
  for (int tries = 0; tries < kTries && !moves_.empty(); ++tries) {
    if (Try(moves_[draft_.choices().Weighted(weights_)], max_ops, 5)) return;
  }
  StepWithoutChoices(max_ops);
}

void Grower::TryStep(void (*build)(Draft&), int max_ops) {
  for (int tries = 0; tries < 3; ++tries) {
    if (Try(build, max_ops, 2)) return;
  }
}

// Bytes that have run out give the same failing step for ever, so the way out is pseudo-random.
void Grower::StepWithoutChoices(int max_ops) {
  Choices& usual = draft_.choices();
  Choices spare = Choices::FromSeed(usual.Word(), draft_.ops());
  draft_.set_choices(spare);
  for (int tries = 0;; ++tries) {
    LS_CHECK(tries < kTriesOfRecipe * kTriesOfRecipe);
    AddOp(draft_, *spare.Pick(allowed_));
    if (draft_.Commit(max_ops, tries < kTries)) break;
  }
  draft_.set_choices(usual);
}

bool CanGenerate(const OpDef& op, const GeneratorOptions& options) {
  for (int tries = 0; tries < kTriesOfRecipe && RecipeFor(op) != nullptr; ++tries) {
    Choices choices = Choices::FromSeed(0, tries);
    const Profile profile = RandomProfile(choices, options);
    Builder builder;
    Draft draft(builder, choices, profile);
    AddOp(draft, op);
    if (draft.Commit(kMaxGeneratedNodes, false)) return true;
  }
  return false;
}

}  // namespace lockstep

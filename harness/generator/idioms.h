// Steps of several ops, in the patterns that optimisers look for or trip over. Each varies its
// constants and attributes, so that near misses of a pattern are as common as the pattern.

#ifndef LOCKSTEP_HARNESS_GENERATOR_IDIOMS_H_
#define LOCKSTEP_HARNESS_GENERATOR_IDIOMS_H_

#include <vector>

#include "harness/generator/recipes.h"

namespace lockstep {

struct Idiom {
  Family family;
  int weight;
  void (*build)(Draft& d);
};

// Identities, inverses, casts, rounding and repeated expressions.
std::vector<Idiom> AlgebraIdioms();
// Writes, random draws, custom ops and training steps.
std::vector<Idiom> EffectIdioms();
// Chains of views, long reductions, and layers written out by hand.
std::vector<Idiom> StructureIdioms();
// Projections, attention, residual blocks, embeddings and sampling.
std::vector<Idiom> ModelIdioms();
// Stacked no-ops, laws of arithmetic, repeated updates and webs of reductions.
std::vector<Idiom> RewriteIdioms();

// A layer of a model, which has real sizes in a large case.
void AddModelLayer(Draft& d);

// Many pointwise ops on the same edge values, each an output. A chain loses most of those on its
// way.
void AddOpsSideBySide(Draft& d);

// A reduction over 130 to 1100 elements: of rows, of columns or of a whole tensor.
void AddLongReduction(Draft& d);

// An op whose result equals `x`, such as a pad of width 0 or a product with 1.
Expr AddNoOp(Draft& d, Expr x);
// The elements of `x` at other places in the same shape: flipped, transposed or rotated.
Expr AddShuffle(Draft& d, Expr x);
// A table's entries at places that are computed from `x`, and may lie outside the table.
Expr AddLookup(Draft& d, Expr x);

}  // namespace lockstep

#endif  // LOCKSTEP_HARNESS_GENERATOR_IDIOMS_H_

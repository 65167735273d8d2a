// Passes that drop what a case holds beside its graph.

#include <iterator>

#include "harness/reduce/passes.h"

namespace lockstep {
namespace {

// Drops ranges of the container that `of` finds in a case.
template <typename Of>
Moves DropFrom(const Subject& subject, Of of) {
  return {static_cast<int>(of(subject.whole()).size()), true, [&subject, of](int begin, int end) {
            Case c = subject.whole();
            auto& items = of(c);
            items.erase(std::next(items.begin(), begin), std::next(items.begin(), end));
            return c;
          }};
}

}  // namespace

Moves DropExpectations(const Subject& subject) {
  return DropFrom(subject, [](auto& c) -> auto& { return c.expectations; });
}

Moves DropSettings(const Subject& subject) {
  return DropFrom(subject, [](auto& c) -> auto& { return c.conditions.settings; });
}

Moves DropVariations(const Subject& subject) {
  return DropFrom(subject, [](auto& c) -> auto& { return c.conditions.vary; });
}

Moves DropGate(const Subject& subject) {
  return {subject.whole().conditions.gate.empty() ? 0 : 1, false, [&subject](int, int) {
            Case c = subject.whole();
            c.conditions.gate.clear();
            return c;
          }};
}

}  // namespace lockstep

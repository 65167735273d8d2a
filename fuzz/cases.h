// Generated cases for RapidCheck, which shrinks the bytes that the generator chooses by.

#ifndef LOCKSTEP_FUZZ_CASES_H_
#define LOCKSTEP_FUZZ_CASES_H_

#include <rapidcheck.h>

#include <string>

#include "harness/generator/generator.h"

namespace lockstep {

// Draws from RapidCheck. Call it inside a property.
inline Choices DrawChoices() {
  return Choices::FromBytes(*rc::gen::scale(16, rc::gen::container<std::string>(rc::gen::resize(
                                                    rc::kNominalSize, rc::gen::arbitrary<char>())))
                                 .as("choices"));
}

inline Graph DrawGraph() {
  Choices choices = DrawChoices();
  return GenerateGraph(choices);
}

}  // namespace lockstep

#endif  // LOCKSTEP_FUZZ_CASES_H_
